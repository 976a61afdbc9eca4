"""A chance for the new situation steers, even when nothing is known of the old."""

import math
from collections import Counter

import numpy as np
import pytest

from benchmarks.drawn_rates import drawn_rate
from causal import CausalError, World, bound, make_plan, read_graph

PARTY = "party -> balloons\nballoons = yes: usually if party = yes\n"


def plan(text, facts, change, **options):
    return make_plan(World(read_graph(text)), facts, change, **options)


@pytest.mark.parametrize("facts", ["party = no, balloons = no", "party = no", "balloons = no", ""])
def test_usually_gives_9_of_10(facts):
    made = plan(PARTY, facts, "party = yes", variations=10)
    assert Counter(row.drawn["balloons"] for row in made.rows) == {"yes": 9, "no": 1}
    assert (made.warnings, made.gaps) == ((), ())


def test_one_rule_for_each_link_carries_down_a_chain():
    text = PARTY + "balloons -> cat\ncat = hiding if balloons = yes\ncat = asleep if balloons = no"
    assert drawn_rate(plan(text, "balloons = no", "party = yes"), "cat = hiding") == pytest.approx(
        0.9
    )
    text = "party brings: balloons\nballoons bring: ribbons (70%)"
    assert drawn_rate(plan(text, "ribbons = no", "party = yes"), "ribbons = yes") == pytest.approx(
        0.7
    )


def test_of_many_values_the_stated_one_is_drawn_and_the_rest_is_left_open():
    text = "rain -> gear\ngear: hat, coat, cape\ngear = coat: 70% if rain = yes"
    made = plan(text, "gear = hat", "rain = yes", variations=10)
    assert Counter(row.drawn.get("gear") for row in made.rows) == {"coat": 7, None: 3}
    assert made.gaps


@pytest.mark.parametrize("seed", range(40))
def test_the_rate_lies_in_the_bound_whatever_the_missing_chances_are(seed):
    rng = np.random.default_rng(seed)
    size, other = rng.integers(2, 5), rng.integers(2)
    head = f"x, z -> y\nx: 0, 1, 2\nz: 0, 1\ny: {', '.join(map(str, range(size)))}\n"

    def rules(x, z):
        chances = enumerate(rng.dirichlet([1] * size)[:-1])
        return "".join(f"y = {y}: {100 * p:.9f}% if x = {x}, z = {z}\n" for y, p in chances)

    known, facts = head + rules(1, other), {"x": 0, "z": other, "y": rng.integers(size)}
    query = {"y": rng.integers(size)}
    made = plan(known, facts, "x = 1", variations=200, seed=seed)
    rate = drawn_rate(made, query)
    assert np.mean([row.drawn["y"] == str(query["y"]) for row in made.rows]) == pytest.approx(
        rate,
        abs=math.ceil(math.log2(size)) / 200,  # Each halving of the values is within one.
    )
    missing = [(x, z) for x in range(3) for z in range(2) if (x, z) != (1, other)]
    for text in [known, *(known + "".join(rules(*each) for each in missing) for _ in range(3))]:
        found = bound(World(read_graph(text)), given=facts, do="x = 1", query=query)
        assert found.lower - 1e-7 <= rate <= found.upper + 1e-7


@pytest.mark.parametrize(
    ("text", "change", "old"),
    [
        ("time: day, night", "time = night", "day"),
        ("party -> mess", "party = YES", "no"),
        ("lamp -> glow", "lamp = on", "off"),
        ("w -> a\na = 1 if w = sun\na = 0 if w = rain", "w = rain", "sun"),
    ],
)
def test_the_old_value_of_two_is_inferred_and_reported(text, change, old):
    made = plan(text, "", change)
    assert list(made.rows[0].facts.values()) == [old]
    assert "only other value" in str(made.report())


@pytest.mark.parametrize("text", ["w: sun, rain, snow", "w -> a\na = 1 if w = sun", "w -> a"])
def test_it_is_not_guessed_among_more(text):
    with pytest.raises(CausalError, match="needs the value that it has now"):
        plan(text, "", "w = snow")


def test_the_command_needs_no_facts(command_json):
    assert command_json("plan", PARTY, "--do", "party = yes")["descendants"] == ["balloons"]
