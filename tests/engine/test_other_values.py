"""`weather = other` and `age = +30`: changes that depend on each picture's own facts."""

from collections import Counter

import pytest

from causal import SCENES, CausalError, World, bound, make_plan, read_graph


def changes(graph, facts, change, pictures=500):
    plan = make_plan(World(read_graph(graph)), facts, change, pictures=pictures)
    return Counter(value for row in plan.rows for value in row.change.values())


@pytest.mark.parametrize("graph", ["x: 1, 2, 3, 4, 5", "x: 1..5"])
def test_it_is_always_another_value_and_each_comes_as_often(graph):
    counts = changes(graph, "x = 2", "x = other")
    assert counts.keys() == {"1", "3", "4", "5"}
    assert min(counts.values()) > 100


@pytest.mark.parametrize(
    ("graph", "old", "new"),
    [("x -> y", "yes", "no"), ("x: some, other, more", "some", "other")],
    ids=["an opposite", "a value of that name"],
)
def test_the_only_value_that_it_can_mean(graph, old, new):
    assert changes(graph, {"x": old}, "x = other", 5) == {new: 5}


def test_with_no_listed_values_it_is_refused_rather_than_put_in_a_prompt():
    with pytest.raises(CausalError, match="List its values"):
        changes("weather -> umbrella", "weather = sunny", "weather = other")


def test_each_picture_counts_from_its_own_facts():
    facts = [{"age": 30, "hat": "no"}, "age = 45, hat = yes"]
    plan = make_plan(World(read_graph("age: 18..90\nhat")), facts, "age = +30, hat = other")
    assert [row.change for row in plan.rows] == [
        {"age": "60", "hat": "yes"},
        {"age": "75", "hat": "no"},
    ]


def test_a_bound_takes_it_if_there_is_one_other_value():
    scene = SCENES["garden"]
    asked = {"given": scene.facts, "query": "umbrella = yes"}
    world = World(read_graph(scene.graph))
    assert bound(world, do="weather = other", **asked).lower == pytest.approx(16 / 23)
    with pytest.raises(CausalError, match="several other values"):
        bound(
            World(read_graph(SCENES["digits"].graph)),
            given="digit = 1",
            do="digit = other",
            query="ink = red",
        )
