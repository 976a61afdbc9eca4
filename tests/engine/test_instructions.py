import pytest

from causal import SCENES, CausalError, World, make_plan, read_graph

GARDEN = SCENES["garden"]
DESK = """
lamp -> room, moths, curtains
lamp: off "an unlit lamp", on "a glowing lamp"
room: dark "a dark room", bright "a bright room"
moths: no "", yes "moths"
room = bright if lamp = on
room = dark if lamp = off
moths = yes if lamp = on
moths = no if lamp = off
desk
"""


def garden(facts=GARDEN.facts, change=GARDEN.change, **options):
    return make_plan(World(read_graph(GARDEN.graph)), facts, change, variations=10, **options)


def by_umbrella(plan):
    return {row.expected["umbrella"]: row for row in plan.rows}


def test_an_instruction_says_what_to_change_add_withhold_remove_and_keep():
    rain = by_umbrella(garden())
    keep = "Keep the old lady and everything else."
    assert rain["yes"].instruction == f"Make it a rainy day. Add an umbrella in hand. {keep}"
    assert rain["no"].instruction == f"Make it a rainy day. Do not add an umbrella. {keep}"
    sun = by_umbrella(garden("weather = rainy, age = old, umbrella = yes", "weather = sunny"))
    assert sun["no"].instruction == f"Make it a sunny day. Remove the umbrella. {keep}"


def test_a_consequence_with_no_chances_is_left_free_and_nothing_else_is_frozen():
    plan = make_plan(World(read_graph(DESK)), "lamp = off, room = dark, moths = no", "lamp = on")
    said = plan.rows[0].instruction
    assert "Add moths." in said
    assert "Let the curtains follow naturally." in said
    assert said.endswith("Keep the desk.")


def test_the_null_edit_asks_for_nothing_and_the_reverse_undoes():
    edit = by_umbrella(garden())["yes"]
    null, back = edit.null(), edit.reverse()
    assert (null.expected, null.change) == (edit.facts, {"weather": "sunny"})
    assert null.target_prompt == edit.source_prompt
    assert null.instruction.startswith("Keep ")
    assert null.instruction.count(".") == 1
    assert (back.facts, back.expected) == (edit.expected, edit.facts)
    assert back.instruction.startswith("Make it a sunny day. Remove the umbrella.")
    assert back.absent == "holding an umbrella"
    assert "rainy" in back.null().instruction
    assert back.reverse() == edit


def test_every_picture_variation_and_attempt_has_its_own_seed():
    seeds = [row.for_attempt(n).seed for row in garden(pictures=3).rows for n in range(3)]
    assert len(set(seeds)) == 90
    assert max(seeds) < 2**32


@pytest.mark.parametrize(
    ("pattern", "added", "withheld"),
    [
        (
            "Turn this into {change}, with {add}, without {withhold}!",
            "Turn this into a rainy day, with an umbrella in hand!",
            "Turn this into a rainy day, without an umbrella!",
        ),
        (
            "Oil painting. 改为{change}。加上{ADD}。",
            "Oil painting. 改为a rainy day。加上an umbrella in hand。",
            "Oil painting. 改为a rainy day。",
        ),
        ("{prompt}", "an old lady, a rainy day, holding an umbrella", "an old lady, a rainy day"),
    ],
)
def test_the_artist_can_change_the_pattern(pattern, added, withheld):
    rows = by_umbrella(garden(pattern=pattern))
    assert (rows["yes"].instruction, rows["no"].instruction) == (added, withheld)


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("Make it rain.", "no place in braces"),
        ("Make it {chnage}.", "chnage.*change"),
        ("Swap {remove} for {add}.", "one clause"),
    ],
)
def test_a_pattern_that_cannot_work_is_refused(pattern, message):
    with pytest.raises(CausalError, match=message):
        garden(pattern=pattern)


def test_words_that_look_like_places_stay_text():
    graph = read_graph(r'sign: old "a sign", new "a sign saying {keep} \1"')
    plan = make_plan(World(graph), "sign = old", "sign = new")
    assert r"a sign saying {keep} \1" in plan.rows[0].instruction


def test_the_command_gives_the_plans_instructions_and_seeds(command_json):
    asked = ["--given", GARDEN.facts, "--do", GARDEN.change, "--variations", "10"]
    found = command_json("plan", GARDEN.graph, *asked, "--pictures", "2", "--pattern", "Add {add}.")
    rows = garden(pictures=2, pattern="Add {add}.").rows
    assert found["instructions"] == [row.instruction for row in rows]
    assert found["seeds"] == [row.seed for row in rows]
    assert "Add an umbrella in hand." in found["instructions"]
