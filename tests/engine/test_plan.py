import re
from collections import Counter

import numpy as np
import pytest

from benchmarks.drawn_rates import drawn_rate
from causal.errors import CausalError
from causal.graph import facts_text, read_graph
from causal.inference import World, budget
from causal.inference.consequences.network import carried_over
from causal.planning.catalogue import EXAMPLES, SCENES
from causal.planning.planner import make_plan

DIGITS, WEATHER = SCENES["digits"], SCENES["sunny to rainy"]
EXAMPLE = """
weather -> umbrella, shadows
age -> umbrella
age <-> weather
pose
weather: sunny "on a sunny day", rainy "on a rainy day"
age: old "an old lady", young "a young lady"
umbrella: no "empty hands", yes "holding an umbrella"
shadows = soft if weather = rainy
umbrella = yes: rarely if weather = sunny
umbrella = yes: 72% if weather = rainy, age = old
"""
SUNNY = "weather = sunny, age = old, umbrella = no"


def plan(text=EXAMPLE, facts=SUNNY, change="weather = rainy", **settings):
    return make_plan(World(read_graph(text)), facts, change, **settings)


def digits(**settings):
    return plan(DIGITS.graph, DIGITS.facts, DIGITS.change, **settings)


def mix(made, name):
    return Counter(row.drawn.get(name) for row in made.rows)


def test_roles_and_prompts():
    made = plan(scene="photo of {Age} in a garden {weather}", descendants="likeliest")
    (row,) = made.rows
    assert (made.follows, made.stays) == (("shadows", "umbrella"), ("age", "pose"))
    assert row.source_prompt == "photo of an old lady in a garden on a sunny day, empty hands"
    assert row.target_prompt == (
        "photo of an old lady in a garden on a rainy day, soft shadows, holding an umbrella"
    )
    assert row.drawn == {"shadows": "soft", "umbrella": "yes"}
    assert row.expected == {"age": "old", "weather": "rainy", **row.drawn}
    assert drawn_rate(made, "umbrella = yes") == 1
    assert '"rarely" is 10%' in str(made.report())


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_example_is_steered_and_has_a_backdoor_set(name):
    scene = SCENES[name]
    made = plan(scene.graph, scene.facts, scene.change, scene=scene.scene, variations=2)
    assert made.backdoor.valid
    assert (made.warnings, made.gaps) == ((), ())
    assert tuple(made.rows[0].drawn) == made.follows


def test_left_to_the_model_names_no_descendant():
    made = plan(descendants="left to the model")
    assert made.rows[0].target_prompt == "an old lady, on a rainy day"
    assert drawn_rate(made, "umbrella = yes") is None
    assert drawn_rate(made, "age = old, weather = rainy") == 1


def test_arrows_alone_are_enough():
    made = plan("weather -> hat, puddles; age", "Weather=Sunny, age=old, hat=yes, puddles=no")
    assert made.rows[0].source_prompt == "old, Sunny"  # The hat is left to the model.
    assert made.rows[0].target_prompt == "old, rainy"
    assert made.world.graph.factors["weather"].values == ("rainy", "Sunny")


def test_without_a_valid_set_it_still_plans_and_names_what_to_state():
    made = plan(facts="weather = sunny")
    assert made.backdoor.factors is None
    assert made.rows[0].target_prompt == "on a rainy day, soft shadows"
    assert re.search(
        "do not name all that must be held.*State age in the facts", str(made.report())
    )
    assert "Set y too" in str(plan("x -> y <-> x", "x = 0", "x = 1").report())


def test_the_lines_that_the_report_offers_make_a_descendant_drawn():
    facts = "weather = sunny, age = young, umbrella = no"
    made = plan(facts=facts)
    assert made.rows[0].drawn == {"shadows": "soft"}
    (lines,) = (block.text for block in made.report().blocks if getattr(block, "kind", 0) == "code")
    assert drawn_rate(plan(EXAMPLE + lines, facts), "umbrella = yes") == pytest.approx(4 / 9)


def test_a_rule_that_needs_an_unstated_cause_asks_for_it():
    made = plan(WEATHER.graph, "weather = sunny, umbrella = no")
    assert "The rules for umbrella depend on age" in str(made.report())


def test_a_certain_rule_steers_past_a_cause_that_is_left_open():
    made = plan("x -> m -> y <- x\ny = soft if x = 1", "x = 0, m = a, y = hard", "x = 1")
    assert made.rows[0].drawn == {"y": "soft"}


def test_a_factor_whose_causes_did_not_change_keeps_its_value():
    text = "x -> m -> y\nm = yes: 50% if x = 1\nm = no if x = 0"
    made = plan(text, "x = 0, m = no, y = blue", "x = 1", variations=8)
    assert Counter(facts_text(row.drawn) for row in made.rows) == {
        "m = no, y = blue": 4,
        "m = yes": 4,
    }


@pytest.mark.parametrize("mode", ["drawn", "likeliest", "left to the model"])
def test_a_change_to_the_old_value_changes_nothing(mode):
    made = plan(WEATHER.graph, WEATHER.facts, "weather = sunny", descendants=mode)
    assert made.rows[0].target_prompt == made.rows[0].source_prompt
    assert "nothing to change" in made.warnings[0]


def test_impossible_facts_are_warned_of_and_the_edit_goes_ahead():
    made = plan(facts="weather = rainy, age = old, shadows = hard", change="weather = sunny")
    assert "shadows = hard cannot happen" in made.warnings[0]
    assert "umbrella" in made.rows[0].drawn


@pytest.mark.parametrize("variations", [8, 32])
def test_the_mix_is_within_one_picture_of_the_rate(variations):
    assert drawn_rate(digits(), {"bar_width": "thick"}) == pytest.approx(13 / 18)
    for seed in range(20):
        thick = mix(digits(variations=variations, seed=seed), "bar_width")["thick"]
        assert abs(thick - variations * 13 / 18) < 1


def test_the_mix_holds_when_a_cause_is_drawn_too_and_stays_out_of_the_prompts():
    text, facts = WEATHER.graph + "age = old: 50%", "weather = sunny, umbrella = no"
    rate = (0.64 + 0.16) / (0.92 + 0.98)
    for seed in range(20):
        made = plan(text, facts, variations=32, seed=seed)
        assert abs(mix(made, "umbrella")["yes"] - 32 * rate) < 1
    assert drawn_rate(made, "umbrella = yes") == pytest.approx(rate)
    assert not any("lady" in row.source_prompt + row.target_prompt for row in made.rows)


def test_a_single_draw_is_unbiased():
    assert mix(digits(pictures=600), "bar_width")["thick"] / 600 == pytest.approx(13 / 18, abs=0.05)


def test_draws_depend_only_on_seed_picture_and_variations():
    few, many = (digits(pictures=n, variations=8, seed=2**64 - 1).rows for n in (2, 5))
    assert few == many[:16]
    assert [(row.picture, row.variation) for row in few] == [divmod(n, 8) for n in range(16)]
    assert few != digits(pictures=2, variations=8, seed=1).rows


def test_draws_stay_right_when_there_are_too_many_outcomes_to_list():
    lines = ["x -> m", "m = yes: 80% if x = 1", "m = no if x = 0"]
    lines += [f"m -> f{n}; f{n} = yes: 50% if m = yes; f{n} = no if m = no" for n in range(30)]
    made = plan("\n".join(lines), "x = 0", "x = 1", variations=500)
    assert drawn_rate(made, "f28 = yes, f29 = yes") == pytest.approx(0.2)
    both = [row.drawn["f8"] == row.drawn["f9"] == "yes" for row in made.rows]
    assert np.mean(both) == pytest.approx(0.2, abs=0.04)


@pytest.mark.parametrize(
    "name", ["cholestyramine-other-arm", "hard-open-district", "tian-pearl-pn"]
)
def test_confounded_descendants_are_drawn_inside_their_bound(bound_case, name):
    case, world = bound_case(name)
    made = make_plan(world, facts_text(case["given"]), facts_text(case["do"]))
    assert case["lower"] - 2e-3 <= drawn_rate(made, case["query"]) <= case["upper"] + 2e-3


def test_the_coupling_matches_gumbel_noise():
    old, new = (0.5, 0.3, 0.2, 0.0), (0.1, 0.0, 0.5, 0.4)
    noise = np.random.default_rng(0).exponential(size=(200_000, 4))
    before, after = ((np.array(row) / noise).argmax(axis=1) for row in (old, new))
    for was in range(3):
        seen = np.bincount(after[before == was], minlength=4) / (before == was).sum()
        assert carried_over(old, was, new) == pytest.approx(seen, abs=0.01)


def test_over_budget_descendants_are_left_to_the_model(monkeypatch):
    monkeypatch.setattr(budget, "MAX_WORK", 0)
    assert digits().rows[0].drawn == {}
    assert "too much work" in digits().warnings[0]


def test_each_picture_may_have_its_own_facts():
    facts = ["digit = 1, ink = red", {"digit": "7", "ink": "red", "bar_color": "green"}]
    made = plan(DIGITS.graph, facts, "digit = 7", pictures=9)
    assert [row.source_prompt for row in made.rows] == [
        "digit 1, red ink",
        "digit 7, red ink, green bar",
    ]
    assert made.backdoor.factors == ("ink",)
    assert "in picture 2" in made.warnings[0]


def test_scene_text_with_no_choice_or_lora_tag_is_kept_as_it_is():
    scene = "(masterpiece:1.2), <b>, {} {{ %s \\(x\\) [a:b:0.5]"
    made = plan(scene=scene)
    assert made.rows[0].source_prompt.startswith(scene + ", an old lady")
    assert made.rows[0].target_prompt.startswith(scene + ", an old lady")
    assert made.warnings == ()


@pytest.mark.parametrize(
    ("scene", "start"),
    [("a {pose} cat", "a cat"), ("a cat, {pose}, hd", "a cat, hd"), ("{pose}, a cat,", "a cat")],
)
def test_a_place_with_nothing_to_say_leaves_no_trace(scene, start):
    assert plan(scene=scene).rows[0].source_prompt.startswith(start + ", an old lady")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"scene": "a (Sunny:1.2) street"}, 'says "sunny" in both prompts'),
        ({"scene": "with an umbrella"}, "umbrella is to change"),
        ({"scene": "{wether}"}, "Did you mean {weather}?"),
        ({"facts": SUNNY + ", shadows = softt"}, 'has "soft" for shadows, so it does not apply'),
        ({"text": 'weather: sunny "", rainy ""', "facts": "weather = sunny"}, "are the same"),
    ],
)
def test_warnings(settings, message):
    assert message in plan(**settings).warnings[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"text": "weather: sunny, rainy, snowy", "facts": ""}, "like this: weather = sunny"),
        ({"change": ""}, "say what to change"),
        ({"change": "weather = rany"}, 'Did you mean "rainy"?'),
        ({"variations": 0}, "at least one of each"),
        ({"facts": []}, "at least one of each"),
        ({"variations": 5000}, "at most 4,096"),
        ({"seed": -1}, "out of range"),
        ({"descendants": "draw"}, 'Did you mean "drawn"?'),
    ],
)
def test_bad_plans_name_the_cause(settings, message):
    with pytest.raises(CausalError, match=re.escape(message)):
        plan(**settings)


@pytest.mark.parametrize("name", ["garden", "digits", "rain"])
def test_more_variations_leave_the_earlier_ones_as_they_were(name):
    scene = SCENES[name]
    asked = World(read_graph(scene.graph)), scene.facts, scene.change
    for seed in range(5):
        most = make_plan(*asked, variations=9, seed=seed).rows
        for count in (1, 4, 5):
            assert make_plan(*asked, variations=count, seed=seed).rows == most[:count]
