"""Factors whose values are numbers: their text, their intervals, their bounds and their plans."""

import random
from decimal import Decimal
from pathlib import Path

import pytest

from benchmarks.drawn_rates import drawn_rate
from causal import CausalError, World, bound, make_plan, read_graph, read_table
from causal.graph import WiredFactor, to_text
from causal.inference import descendant_bounds
from causal.numeric import Range

AGEING = """
age -> hair
age: 18..90 "a {} year old"
hair: brown, grey
"""
GREYING = AGEING + "hair = grey: 70% if age > 55\nhair = grey: 5% if age <= 55\n"
HEAT = """
sky -> heat -> drink
sky: cloudy, clear
heat: -10..40 "at {} degrees"
heat > 25: 20% if sky = cloudy
heat > 25: 80% if sky = clear
drink = yes: 90% if heat > 25
drink = yes: 10% if heat <= 25
"""


def world(text, table=None):
    graph = read_graph(text)
    return World(graph, table and read_table(table, graph))


def greys(text, given, do, table=None):
    found = bound(world(text, table), given=given, do=do, query="hair = grey")
    return found.lower, found.upper


@pytest.mark.parametrize("change", ["age = 60", "age = +30", "age += 25.5", "age = over 55"])
def test_brown_hair_at_30_greys_by_60_within_the_bound(change):
    assert greys(GREYING, "age = 30, hair = brown", change) == pytest.approx((13 / 19, 14 / 19))


def test_the_draws_meet_that_bound_and_every_text_has_the_number():
    plan = make_plan(world(GREYING), "age = 30, hair = brown", "age = +50", variations=190)
    assert 130 <= sum(row.drawn == {"hair": "grey"} for row in plan.rows) <= 140
    row = next(row for row in plan.rows if row.drawn["hair"] == "grey")
    assert row.source_prompt == "a 30 year old, brown hair"
    assert row.target_prompt == "an 80 year old, grey hair"
    assert row.instruction.startswith("Make it an 80 year old. Make the hair grey.")
    assert (row.change, row.reverse().change) == ({"age": "80"}, {"age": "30"})
    assert drawn_rate(plan, "hair = grey") == pytest.approx(13 / 19)


def test_the_graph_the_plan_and_the_bound_say_how_the_number_is_cut():
    said = "age as 2 intervals, cut at the rules' thresholds: up to 55; over 55"
    asked = {"given": "age = 30", "do": "age = 60"}
    texts = world(GREYING).report(), make_plan(world(GREYING), *asked.values()).report()
    for text in (*texts, *descendant_bounds(world(GREYING), **asked)):
        assert said in " ".join(str(text).split())


@pytest.mark.parametrize(
    ("condition", "ages"),
    [
        ("age > 55", "55.5 56 90"),
        ("age>=55", "55 55.5 56 90"),
        ("age ≥ 55", "55 55.5 56 90"),
        ("55 < age", "55.5 56 90"),
        ("age is over 55", "55.5 56 90"),
        ("age over 55", "55.5 56 90"),
        ("Age at most 30", "18 30"),
        ("age is 55 or older", "55 55.5 56 90"),
        ("age is not under 55", "55 55.5 56 90"),
        ("age < 30", "18"),
        ("age = 55", "55"),
        ("age != 55", "18 30 55.5 56 90"),
        ("age = 30..55", "30 55"),
        ("age is between 30 and 55", "30 55"),
        ("30 < age <= 56", "55 55.5 56"),
        ("age > 30, age < 56", "55 55.5"),
        ("age > 30 and age < 56", "55 55.5"),
        ("age < 30 or age > 56", "18 90"),
        ("age >= 18", "18 30 55 55.5 56 90"),
    ],
)
@pytest.mark.parametrize(
    "form", ["hair = grey if {}", "if {} then hair is grey", "{} brings: hair = grey"]
)
def test_a_condition_holds_for_just_its_numbers(form, condition, ages):
    graph = read_graph(f"{AGEING}{form.format(condition)}\nhair = brown")
    assert not graph.warnings
    assert read_graph(to_text(graph)) == graph
    tried = ["18", "30", "55", "55.5", "56", "90"]
    found = (bound(World(graph), given="", do={"age": a}, query="hair = grey") for a in tried)
    assert [age for age, each in zip(tried, found, strict=True) if each.lower] == ages.split()


def test_the_narrowest_of_random_thresholds_wins():
    rng = random.Random(0)
    for _ in range(30):
        cuts = sorted(rng.sample(range(19, 90), 4))
        rules = [(cut, rng.choice((">", ">=")), rng.randrange(101)) for cut in cuts]
        lines = [f"hair = grey: {p}% if age {sign} {cut}" for cut, sign, p in rules]
        text = AGEING + "\n".join(rng.sample([*lines, "hair = grey: 1%"], 5))
        for age in (*cuts, rng.uniform(18, 90)):
            held = [p for cut, sign, p in rules if age > cut or (age == cut and sign == ">=")]
            assert greys(text, "", {"age": age}) == pytest.approx(([1, *held][-1] / 100,) * 2)


def test_a_change_inside_an_interval_holds_what_the_rules_cover_and_frees_the_rest():
    wrinkling = world(GREYING + "age -> wrinkles\nwrinkles: no, yes")
    asked = {"given": "age = 30, hair = brown, wrinkles = no", "do": "age = 50"}
    plan = make_plan(wrinkling, *asked.values())
    assert plan.rows[0].expected == {"age": "50", "hair": "brown"}
    assert any('"up to 55", so the change does not affect hair' in text for text in plan.warnings)
    assert [(b.lower, b.upper) for b in descendant_bounds(wrinkling, **asked)] == [(0, 0), (0, 1)]
    assert drawn_rate(plan, "wrinkles = yes") is None


def test_a_number_that_follows_keeps_its_place_in_its_interval():
    plan = make_plan(
        world(HEAT), "sky = cloudy, heat = 18, drink = no", "sky = clear", variations=8
    )
    assert sorted(row.expected["heat"] for row in plan.rows) == ["18"] * 2 + ["37"] * 6
    assert all(f"at {row.expected['heat']} degrees" in row.target_prompt for row in plan.rows)
    assert {row.expected["drink"] for row in plan.rows if row.drawn["heat"] == "18"} == {"no"}
    hot = bound(plan.world, given="sky = cloudy, heat = 18", do="sky = clear", query="heat > 25")
    assert (hot.label, hot.lower, hot.upper) == ("heat = over 25", pytest.approx(0.75), 1)


def test_a_number_with_no_chances_is_left_to_the_model():
    plan = make_plan(world("sun -> tan\ntan: 0..1"), "sun = no, tan = 0.25", "sun = yes")
    assert (plan.rows[0].source_prompt, plan.rows[0].target_prompt) == ("", "sun")


@pytest.mark.parametrize("marks", ["18..55..90", "18 … 55 … 90"])
def test_a_tables_numbers_fall_into_the_stated_bins(marks):
    rows = ["18;grey;1", "54,9;brown;19", "55.0;grey;14", "9e1;brown;6"]
    text, table = AGEING.replace("18..90", marks), "\n".join(["age;hair;count", *rows])
    found = greys(text, "age = 30, hair = brown", "age = 55", table)
    assert found == pytest.approx((13 / 19, 14 / 19))


@pytest.mark.parametrize(
    ("text", "intervals"),
    [
        (AGEING, "under 40; 40 to under 60; 60 to under 80; from 80"),
        ("age: 0..3", "under 1; 1 to under 2; from 2"),
        ("age: -0.5..0.1..0.5", "under 0.1; from 0.1"),
        (GREYING.replace("..", "..30..55.."), "under 30; 30 to 55; over 55"),
    ],
)
def test_where_the_cuts_come_from(text, intervals):
    assert "; ".join(read_graph(text).factors["age"].values) == intervals


def test_any_range_has_intervals_that_read_back_and_hold_their_examples():
    rng = random.Random(1)
    for _ in range(200):
        size = Decimal(10) ** rng.randrange(-4, 5)
        low, cut, high = (n * size for n in sorted(rng.sample(range(-30, 30), 3)))
        rule = rng.choice(("", f"y = yes if x > {cut:f}", f"y = yes if x = {cut:f}"))
        factor = read_graph(f"x -> y\nx: {low:f}..{high:f}\n{rule}").factors["x"]
        assert len(factor.values) > 1
        for value in factor.values:
            assert str(Range.read(value)) == value
            for was in (None, f"{low:f}", f"{cut:f}", f"{high:f}"):
                assert factor.class_of(factor.example_of(value, was)) == value


def test_factor_nodes_take_ranges_and_comparisons():
    age = WiredFactor("age", '18..90 "a {} year old"')
    rules = "grey: 70% if age > 55\ngrey: 5% if age <= 55"
    assert read_graph("", [WiredFactor("hair", "brown, grey", rules, causes=(age,))]) == (
        read_graph(GREYING)
    )


@pytest.mark.parametrize("values", ["<18, >65", "18..30, 31..60", '"18..90"', "18-90"])
def test_lists_that_only_look_like_numbers_stay_lists(values):
    first = values.split(",")[0]
    graph = read_graph(f"age -> hair\nage: {values}\nhair = grey: 5% if age = {first}")
    assert graph.factors["age"].scale is None
    assert graph.factors["hair"].rules[0].conditions == {"age": (first.strip('"'),)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("age: 90..18", "must rise"),
        ('age: 18..90 "old"', "need {} where the number goes"),
        ("age -> hair\nhair = grey if age > 55", "has no range.*age: 0..100"),
        (AGEING + "hair = grey if age > 95", 'never "over 95".*18 to 90'),
        (AGEING + "hair = grey if age = old", "neither a number nor a range"),
        (AGEING + "hair = grey if age > 60, age < 30", "no number fits"),
        (AGEING + "age > 55,5 brings: a cane", "decimals with a point"),
        (AGEING + "an age of over 55 brings: a cane", "age is a number. Compare it"),
        (AGEING + "age 55 or older brings: a cane", "age is a number. Compare it"),
        (AGEING + "a curse brings: age over 55", "age is a number. Compare it"),
        (AGEING + "age brings: a cane", "Compare it with one"),
        (HEAT + "drink = yes if heat > 30", 'cut "over 25" into.*a rule of its own'),
    ],
)
def test_a_bad_graph_is_explained(text, message):
    with pytest.raises(CausalError, match=message):
        read_graph(text)


@pytest.mark.parametrize(
    ("facts", "change", "message"),
    [
        ("age = 70", "age = +30", "18 to 90, so it cannot be 100"),
        ("age = 70", "age = -30", "age -= 30"),
        ("age = thirty", "age = 60", "not a plain number"),
        ("age = nan", "age = 60", "not a plain number"),
        ("age > 55", "age = 30", "needs one number.*age = 72"),
        ("age = 30", "age > 60", "not one of the intervals"),
        ("hair = brown", "age = 60", "like this: age = 36"),
    ],
)
def test_a_bad_number_is_explained(facts, change, message):
    with pytest.raises(CausalError, match=message):
        make_plan(world(GREYING), facts, change)


@pytest.mark.parametrize("cell", ["1,000", "17", "old", "inf"])
def test_a_bad_cell_is_named(cell):
    with pytest.raises(CausalError, match=f"line 3: column age: .*{cell}"):
        world(AGEING.replace("18..90", "20..2000"), f"age;hair\n30;grey\n{cell};grey")


def test_a_kept_graph_with_numbers_means_what_it_did():
    text = (Path(__file__).parents[1] / "data/compatibility/numbers.graph").read_text()
    factors = read_graph(text).factors
    assert factors["age"].values == ("under 30", "30 to 55", "over 55 to under 75", "from 75")
    assert factors["stoop"].values == ("under 0.5", "from 0.5")
    assert greys(text, "age = 30, hair = brown", "age = 60") == pytest.approx((13 / 19, 14 / 19))
    assert bound(world(text), given="", do="age = 75", query="stoop >= 0.5").lower == 0.9
