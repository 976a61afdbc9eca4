from collections import Counter
from itertools import product

import pytest

from causal.errors import CausalError
from causal.graph import read_graph
from causal.inference import (
    ImpossibleFacts,
    World,
    bound,
    bounds_report,
    budget,
    descendant_bounds,
    read_table,
)
from causal.inference.bounds import response_types, twin
from causal.planning.catalogue import SCENES

DIGITS, WEATHER = SCENES["digits"], SCENES["sunny to rainy"]
GREEN_ZERO = "digit = 0, ink = green, bar_color = green, bar_width = thick"


def ask(text, given, do, query):
    return bound(World(read_graph(text)), given=given, do=do, query=query)


def ends(found):
    return pytest.approx((found.lower, found.upper), abs=1e-9)


@pytest.mark.parametrize(
    ("scene", "given", "do", "query", "expected"),
    [
        (WEATHER, WEATHER.facts, WEATHER.change, "umbrella = yes", (16 / 23, 18 / 23)),
        (DIGITS, DIGITS.facts, DIGITS.change, "bar_width = thick", (13 / 18, 5 / 6)),
        (DIGITS, GREEN_ZERO, "ink = red", "bar_color = red", (1 / 3, 1)),
        (DIGITS, GREEN_ZERO, "ink = red", "bar_width = thin", (8 / 9, 1)),
        (DIGITS, GREEN_ZERO, "ink = red", "bar_color = red, bar_width = thin", (8 / 27, 1)),
        # Age is not stated and has no chances, so the lady may be young or old.
        (WEATHER, "weather=sunny, umbrella=no", WEATHER.change, "umbrella=yes", (8 / 49, 18 / 23)),
        (WEATHER, "age = old", WEATHER.change, "umbrella = yes", (0.72, 0.72)),
        (WEATHER, WEATHER.facts, WEATHER.change, "weather = rainy, age = old", (1, 1)),
        (WEATHER, WEATHER.facts, WEATHER.change, "weather = sunny", (0, 0)),
    ],
)
def test_exact_bounds_from_rules_alone(scene, given, do, query, expected):
    found = ask(scene.graph, given, do, query)
    assert expected == ends(found)
    assert found.exact


def test_rules_do_not_make_confounded_factors_independent():
    rules = "x -> y <- a\nx = yes: 50%\na = yes: 30%\ny = yes if x = yes, a = yes\ny = no\n"
    assert ends(ask(rules, "x = no", "x = yes", "y = yes")) == (0.3, 0.3)
    assert ends(ask(rules + "x <-> a", "x = no", "x = yes", "y = yes")) == (0, 0.6)


def test_rules_may_depend_on_a_hidden_factor():
    text = (
        "u (hidden) -> x, y; x -> y\nu = yes: 50%\nx = yes: 80% if u = yes\nx = yes: 20%\n"
        "y = no\ny = yes if u = yes, x = yes"
    )
    assert ends(ask(text, "x = no", "x = yes", "y = yes")) == (0.2, 0.2)


def test_a_missing_chance_widens_the_bound_and_the_report_gives_a_line_that_narrows_it():
    text, question = "x -> y\ny = yes: 72% if x = 1\n", ("x = 0, y = no", "x = 1", "y = yes")
    found = ask(text, *question)
    assert ends(found) == (0, 1)
    line = bounds_report([found]).blocks[-1].text
    assert line == "y = yes: sometimes if x = 0"
    assert ends(ask(text + line, *question)) == (0.44, 1)


def test_a_certain_rule_needs_nothing_about_the_old_situation():
    assert ends(ask("x -> y\ny = soft if x = 1", "x = 0, y = hard", "x = 1", "y = soft")) == (1, 1)


@pytest.mark.parametrize("facts", ["x = 0, m = 1", "x = 0, y = 1"])
def test_impossible_facts_are_refused(facts):
    text = "x -> m -> y\nm: 0, 1\ny: 0, 1\nm = 0 if x = 0\ny = 0 if m = 0"
    with pytest.raises(ImpossibleFacts, match=f"{facts} never happens"):
        ask(text, facts, "x = 1", "y = 1")


def test_a_question_needs_a_change_and_a_query():
    with pytest.raises(CausalError, match="say what to change"):
        ask("x -> y", "", "", "y = 1")
    with pytest.raises(CausalError, match="name an outcome"):
        ask("x -> y", "", "x = 1", " ")


def test_with_no_query_each_descendant_is_bounded():
    scene = SCENES["skiing to surfing"]
    bounds = descendant_bounds(World(read_graph(scene.graph)), given=scene.facts, do=scene.change)
    assert {each.label: each.upper for each in bounds} == pytest.approx(
        {
            "surroundings = waves": 1,
            "gear = ski suit": 0,
            "gear = wetsuit": 0.6,
            "gear = swimwear": 0.4,
        }
    )


def test_arrows_alone_leave_nothing_to_bound():
    bounds = descendant_bounds(World(read_graph("x -> y")), given="x = 0", do="x = 1")
    assert "nothing to bound" in str(bounds_report(bounds))


def chain(length):
    lines = [f"f{n - 1} -> f{n}" for n in range(1, length)]
    for n in range(1, length):
        lines += [f"f{n} = yes: 99.9% if f{n - 1} = yes", f"f{n} = yes: 0.1% if f{n - 1} = no"]
    return "\n".join(lines)


def test_a_chain_of_200_factors_is_bounded_exactly():
    found = ask(chain(200), ",".join(f"f{n} = no" for n in range(200)), "f0 = yes", "f199 = yes")
    assert found.exact
    assert ends(found) == ((0.998 / 0.999) ** 199, 1)


@pytest.mark.parametrize(
    ("module", "limit"),
    [(twin, "MAX_EDGES"), (response_types, "MAX_TYPES"), (budget, "MAX_WORK")],
)
def test_past_a_limit_the_bound_is_wider_and_flagged(monkeypatch, module, limit):
    question = chain(4), "f0 = no, f3 = no", "f0 = yes", "f3 = yes"
    exact = ask(*question)
    monkeypatch.setattr(module, limit, 0)
    wide = ask(*question)
    assert exact.exact
    assert not wide.exact
    assert wide.lower <= exact.lower <= exact.upper <= wide.upper
    assert "too large" in str(bounds_report([wide]))


def test_a_gap_that_stays_open_is_reported_with_both_ranges(monkeypatch, bound_case):
    case, world = bound_case("hard-cycle")
    monkeypatch.setattr(twin, "MAX_CORNER_COMBINATIONS", 0)
    found = bound(world, given=case["given"], do=case["do"], query=case["query"])
    assert not found.exact
    assert found.reached == pytest.approx((case["lower"], case["upper"]))
    assert found.upper - found.lower > case["upper"] - case["lower"] + 0.01
    assert "models reach 3.7% to 64.7%" in str(bounds_report([found]))


def test_a_district_with_too_many_types_keeps_the_settings_that_are_touched():
    graph = read_graph("x -> y <-> x")
    rows = Counter({(x, y): 1 + (x + y) % 3 for x in range(20) for y in range(2)})
    table = "x,y,count\n" + "\n".join(f"{x},{y},{count}" for (x, y), count in rows.items())
    found = bound(World(graph, read_table(table, graph)), given="", do="x = 1", query="y = 1")
    assert (rows[1, 1] / rows.total(), 1 - rows[1, 0] / rows.total()) == ends(found)
    assert not found.exact


@pytest.mark.parametrize(("given", "exact"), [("", True), ("a = 0", False)])
def test_a_chain_of_links_is_only_called_exact_where_the_ancestors_give_a_point(given, exact):
    graph = read_graph("z -> x -> y; x <-> a <-> y")
    rows = [f"{z},{x},{a},{y},{3 if x == y else 1}" for z, x, a, y in product([0, 1], repeat=4)]
    world = World(graph, read_table("\n".join(["z,x,a,y,count", *rows]), graph))
    found = bound(world, given=given, do="x = 1", query="y = 1")
    assert found.lower - 1e-9 <= 0.75 <= found.upper + 1e-9
    assert found.exact == exact == (ends(found) == (0.75, 0.75))


def test_counts_that_no_model_fits_move_to_the_nearest_that_do():
    """The instrumental inequality fails by 0.8, which must leave one cell and enter another."""
    graph = read_graph("z -> x -> y <-> x")
    table = read_table("z,x,y,count\n0,0,0,90\n0,1,0,10\n1,0,1,90\n1,1,1,10", graph)
    found = bound(World(graph, table), given="", do="x = 1", query="y = 1")
    assert 0 <= found.lower <= found.upper <= 1
    assert not found.exact
    assert "L1 distance of 1.6" in found.notes[0]
