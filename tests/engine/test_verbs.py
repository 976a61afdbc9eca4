"""`brings` only adds, `ends` only removes, and what a value brought goes when it does."""

import random
from collections import Counter
from itertools import product

import pytest

from causal import CausalError, World, bound, make_plan, read_graph

NIGHT = """
time: day, dusk, night
night brings: stars (70%), lamps
dusk brings: stars (20%)
night ends: glare (usually), shadows (never)
night may bring: owls
"""


def plan(text, facts, change, variations=100, **options):
    return make_plan(World(read_graph(text)), facts, change, variations=variations, **options)


def mix(made, name):
    return Counter(row.drawn.get(name) for row in made.rows)


@pytest.mark.parametrize(
    ("old", "new", "name", "was", "expected"),
    [
        ("day", "night", "stars", "no", {"yes": 70, "no": 30}),
        ("day", "night", "stars", "yes", {"yes": 100}),
        ("day", "night", "stars", None, {"yes": 70, None: 30}),
        ("day", "night", "glare", "yes", {"no": 90, "yes": 10}),
        ("day", "night", "glare", None, {"no": 90, None: 10}),
        ("day", "night", "shadows", None, {None: 100}),
        ("night", "day", "stars", "yes", {"no": 100}),
        ("night", "day", "stars", None, {"no": 100}),
        ("night", "day", "owls", "yes", {"no": 100}),
        ("dusk", "night", "stars", "yes", {"yes": 100}),
        ("day", "night", "owls", "no", {None: 100}),
        ("day", "night", "owls", "yes", {"yes": 100}),
    ],
)
def test_each_verb_does_what_it_says_and_the_bound_agrees(old, new, name, was, expected):
    facts, change = f"time = {old}" + (f", {name} = {was}" if was else ""), f"time = {new}"
    assert mix(plan(NIGHT, facts, change), name) == expected
    found = bound(World(read_graph(NIGHT)), given=facts, do=change, query=f"{name} = yes")
    ends = expected.get("yes", 0) / 100, 1 - expected.get("no", 0) / 100
    assert (found.lower, found.upper) == pytest.approx(ends)
    assert (found.exact, found.gaps) == (True, ())


@pytest.mark.parametrize("name", ["glare", "shadows"])
def test_what_is_ended_is_never_added_or_even_named_where_it_is_absent(name):
    ways = [("day", "night"), ("night", "day")]
    plans = (plan(NIGHT, f"time = {old}, {name} = no", f"time = {new}") for old, new in ways)
    for row in (row for made in plans for row in made.rows):
        assert row.expected[name] == "no"
        assert name not in row.instruction + row.target_prompt + row.absent


def test_what_is_neither_drawn_nor_known_is_left_alone():
    made = plan("rain brings: puddles (70%), mist (20%)", "", "rain = yes")
    for row in made.rows:
        assert (row.absent, row.free) == ("", ())
        assert "Remove" not in row.instruction
        assert row.instruction.endswith("Keep everything else.")
    assert "left alone in 30 of 100" in str(made.report())


def test_may_bring_neither_asks_nor_forbids():
    (row,) = plan(NIGHT, "time = day, owls = no", "time = night", 1).rows
    assert row.free == ("owls",)
    assert "owls" not in row.target_prompt + row.absent
    assert "Let any owls follow naturally." in row.instruction
    with pytest.raises(CausalError, match="neither a chance"):
        read_graph("rain may bring: owls (10%)")


def test_a_removed_thing_takes_what_it_brought_and_the_way_back_undoes_an_addition():
    text = "dog brings: a shadow, a lead (60%)"
    (row,) = plan(text, "", "dog = no", 1).rows
    assert row.absent == "dog, a lead, a shadow"
    assert row.instruction == "Remove the dog, any lead and any shadow. Keep everything else."
    back = plan(text, "", "dog = yes", 1, descendants="likeliest").rows[0].reverse()
    assert back.absent == row.absent
    assert back.instruction.startswith("Remove the dog, the lead and the shadow.")


def test_causes_combine_and_an_end_wins():
    text = """
    rain brings: headlights (50%)
    night brings: headlights (50%), a moon (40%)
    night, rain ends: a moon
    """
    both = plan(text, "headlights = no", "rain = yes, night = yes")
    assert mix(both, "headlights") == {"yes": 75, "no": 25}
    assert mix(both, "a moon") == {"no": 100}
    still_night = plan(text, "night = yes, headlights = yes, a moon = no", "rain = no")
    assert {row.expected["headlights"] for row in still_night.rows} == {"yes"}
    assert mix(still_night, "a moon") == {"yes": 40, "no": 60}


def test_the_more_specific_line_wins():
    text = "age: old, young\nrain brings: hat (20%)\nrain, old brings: hat (70%)"
    assert mix(plan(text, "age = old", "rain = yes"), "hat")["yes"] == 70
    assert mix(plan(text, "age = young", "rain = yes"), "hat")["yes"] == 20


def test_a_condition_that_is_unknown_is_asked_for_and_one_that_fails_is_not_mentioned():
    text = "rain brings: gloom\nrain, outdoors brings: puddles"
    unknown = plan(text, "", "rain = yes", 1)
    assert (unknown.unknown, unknown.follows) == (("outdoors",), ("gloom",))
    assert "need to know: outdoors" in unknown.warnings[0]
    indoors = plan(text, "outdoors = no, puddles = no", "rain = yes", 1)
    assert indoors.warnings == ()
    assert "puddles" not in indoors.rows[0].instruction + indoors.rows[0].absent


def test_plain_rules_say_what_happens_where_no_verb_does():
    text = "time: day, night\nsky: blue, grey, dark\nnight brings: sky = dark\nsky = blue: 60%"
    text += "\nsky = grey: 40%"
    assert mix(plan(text, "sky = grey", "time = night"), "sky") == {"dark": 100}
    assert mix(plan(text, "sky = dark", "time = day"), "sky") == {"blue": 60, "grey": 40}


def test_two_values_at_once_are_refused_by_their_lines():
    text = "sky: blue, grey, dark\nnight brings: sky = dark\nrain brings: sky = grey"
    with pytest.raises(CausalError, match=r"Line 2.*Line 3.*dark and grey at once"):
        plan(text, "", "night = yes, rain = yes")


@pytest.mark.parametrize(
    "text", ["no dog ends: a lead, a bowl", "dog -> a lead\nno dog ends: a lead"]
)
def test_no_before_a_cause_is_its_absence(text):
    assert plan(text, "", "dog = no", 1).rows[0].drawn["a lead"] == "no"
    assert "no dog" not in read_graph(text).factors


def random_lines(rng):
    """Over a and b, which are set or known, and then x, y and z. No line is within another."""
    lines, names = [], "abxyz"
    for at, effect in enumerate("xyz", 2):
        for cause in rng.sample(names[:at], 2):
            verb = rng.choice(["brings", "brings", "ends"])
            lines.append(
                (cause, rng.choice(["yes", "no"]), verb, effect, rng.choice([30, 70, 100]))
            )
    return lines


def simulated(lines, old, change):
    """Every way that the lines' coins can fall, acted out. Gives each factor's chance of yes."""
    chances = Counter()
    for coins in product((True, False), repeat=len(lines)):
        new, weight = old | change, 1
        for (*_, percent), coin in zip(lines, coins, strict=True):
            weight *= percent / 100 if coin else 1 - percent / 100
        for name in "xyz":
            own = [
                (verb, old[cause] == value, new[cause] == value, coin, percent)
                for (cause, value, verb, effect, percent), coin in zip(lines, coins, strict=True)
                if effect == name
            ]
            brings, ends = ([each[1:] for each in own if each[0] == v] for v in ("brings", "ends"))
            was_barred = any(was and percent == 100 for was, _, _, percent in ends)
            is_barred = any(now and coin for _, now, coin, _ in ends)
            if any(was for was, *_ in brings) and not any(now for _, now, *_ in brings):
                new[name] = "no"
            if any(now and coin and (was_barred or not was) for was, now, coin, _ in brings):
                new[name] = new[name] if is_barred else "yes"
            if any(now and coin and not was for was, now, coin, _ in ends):
                new[name] = "no"
            chances[name] += weight * (new[name] == "yes")
    return chances


@pytest.mark.parametrize("seed", range(40))
def test_draws_and_bounds_agree_with_acting_the_lines_out(seed):
    rng = random.Random(seed)
    lines, old = random_lines(rng), {name: rng.choice(["yes", "no"]) for name in "abxyz"}
    text = (
        "\n".join("{} = {} {}: {} ({}%)".format(*line) for line in lines)
        + "\na: no, yes\nb: no, yes"
    )
    world, change = World(read_graph(text)), {"a": "no" if old["a"] == "yes" else "yes"}
    made, truth = make_plan(world, old, change, variations=500), simulated(lines, old, change)
    hands_over = len({(effect, verb) for _, _, verb, effect, _ in lines if verb == "brings"}) < sum(
        verb == "brings" for _, _, verb, _, _ in lines
    )
    for name in "xyz":
        found = bound(world, given=old, do=change, query={name: "yes"})
        rate = sum(row.expected[name] == "yes" for row in made.rows) / 500
        assert found.lower == pytest.approx(found.upper)
        assert rate == pytest.approx(found.lower, abs=0.01)
        assert hands_over or truth[name] == pytest.approx(found.lower)

    # With facts left out, the bound only widens, and holds whatever is drawn.
    fewer = {name: value for name, value in old.items() if name == "a" or rng.random() < 0.5}
    rows = make_plan(world, fewer, change, variations=500).rows
    for name in "xyz":
        found = bound(world, given=fewer, do=change, query={name: "yes"})
        drawn = Counter(row.expected.get(name) for row in rows)
        assert drawn["yes"] / 500 <= found.upper + 0.01
        assert 1 - drawn["no"] / 500 >= found.lower - 0.01
