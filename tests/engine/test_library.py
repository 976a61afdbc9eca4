"""The library of causes, and plans that fit the facts of a photograph."""

import re
from itertools import combinations

import pytest

from causal import SCENES, CausalError, World, make_plan, read_graph
from causal.cli import main
from causal.diagram_editor.document import Document
from causal.diagram_editor.gestures import apply_gesture
from causal.graph import read_facts
from causal.planning.catalogue import EXAMPLES, builtin_catalogue, read_catalogue, scene_of

EVERYDAY = {name: scene for name, scene in SCENES.items() if name not in EXAMPLES}
RELEASED = """day to night, golden hour, rain, snow, fog, wind, seasons, growing older, cold to hot,
hot to cold, after a party, lamp switched on, decay, after a fire, under water"""
KITCHEN = {"setting": "indoors", "window": "yes", "people": "yes", "furniture": "yes"}
PARK = {"setting": "outdoors", "people": "yes", "trees": "yes", "ground": "yes", "sky": "yes"}


def plan(scene, facts=(), back=False, variations=20):
    graph = read_graph(scene.graph)
    old, new = (scene.change, scene.facts) if back else (scene.facts, scene.change)
    known = {name: value for name, value in dict(facts).items() if graph.find(name)}
    known |= read_facts(old, graph, "Facts")
    return make_plan(World(graph), known, new, scene=scene.scene, variations=variations)


def said(made):
    return " ".join(f"{row.instruction} {row.target_prompt} {row.absent}" for row in made.rows)


def picked(*names, start=None):
    start = start or Document()
    for name in names:
        start = apply_gesture(start, {"kind": "scene", "name": name})
    return start


def everything_there(graph):
    roots = (f for f in graph.factors.values() if not f.causes)
    return {
        f.name: f.values[-1] for f in roots if f.name in ("setting", "sky") or "yes" in f.values
    }


def test_it_is_large_and_keeps_the_released_names():
    graphs = [read_graph(scene.graph) for scene in EVERYDAY.values()]
    consequences = {name for graph in graphs for name, f in graph.factors.items() if f.causes}
    assert len(graphs) >= 40
    assert len(consequences) >= 250
    assert set(re.split(r",\s", RELEASED)) <= EVERYDAY.keys()
    assert [graph.warnings for graph in graphs if graph.warnings] == []
    for cause in builtin_catalogue().causes.values():
        assert {*cause.related("with"), *cause.related("not with")} <= EVERYDAY.keys()


@pytest.mark.parametrize("name", EVERYDAY)
def test_each_cause_has_its_way_back(name):
    scene = EVERYDAY[name]
    facts = everything_there(read_graph(scene.graph))
    there = plan(scene, facts).rows
    brought = {n for row in there for n, value in row.drawn.items() if value == "yes"}
    (back,) = plan(scene, facts, back=True, variations=1).rows
    assert brought
    assert {back.drawn[name] for name in brought} == {"no"}
    assert (back.free, bool(back.absent)) == ((), True)
    assert not re.search(r"[(){}]|Let any|\b(\w+) \1\b", back.instruction + there[0].instruction)


def test_rain_fits_a_kitchen_and_a_park():
    kitchen, park = (said(plan(SCENES["rain"], facts)) for facts in (KITCHEN, PARK))
    assert "streaks of rain on the window" in kitchen
    assert not re.search("puddles|umbrella|wet|headlights", kitchen)
    assert re.search(r"umbrella.*puddles|puddles.*umbrella", park)
    assert not re.search("window|headlights", park)
    assert "headlights" in said(plan(SCENES["rain"], PARK | {"vehicles": "yes"}))
    assert "Remove the puddles" not in said(plan(SCENES["rain"], PARK | {"puddles": "yes"}))


@pytest.mark.parametrize("name", ["rain", "day to night"])
def test_with_nothing_stated_only_what_fits_any_picture_is_asked_for(name):
    made = plan(SCENES[name])
    assert not re.search("puddles|raindrops|moonlight|umbrella", said(made))
    assert {"setting", "people"} <= set(made.unknown)


def test_night_winter_and_decay_know_who_and_what_is_there():
    assert not re.search("moonlight|stars", said(plan(SCENES["day to night"], KITCHEN)))
    boy = plan(SCENES["winter"], PARK)
    assert all("warm coat" in row.instruction for row in boy.rows)
    assert "falling snowflakes" in said(boy)
    assert "people" not in plan(SCENES["decay"], KITCHEN).follows  # Nobody asked for them to go.


def test_a_rainy_night_is_one_description_with_no_moon():
    both = picked("rain", "day to night", start=Document(scene="my street"))
    assert (both.change, both.scene) == ("weather = rainy, time = night", "my street")
    for row in plan(both, PARK).rows:
        assert re.search(r"at night.*in rainy weather", row.target_prompt)
        assert not re.search(r"\bday|moon|stars", row.target_prompt)


def test_every_pair_of_causes_gives_a_coherent_plan_unless_it_is_refused():
    library = builtin_catalogue()
    pairs = [
        (a, b) for a, b in combinations(library.causes.values(), 2) if b not in library.rivals(a)
    ]
    assert len(pairs) > 1000
    for one, other in pairs:
        graph = read_graph(library.graph_text([*one.graph_lines, *other.graph_lines]))
        change = {cause.factor: cause.value for cause in (one, other)}
        old = read_facts(f"{one.header('facts')}, {other.header('facts')}", graph, "Facts")
        (row,) = make_plan(World(graph), everything_there(graph) | old, change).rows
        assert (graph.warnings, row.free) == ((), ()), (one.name, other.name)
        assert set(row.absent.split(", ")).isdisjoint(row.target_prompt.split(", "))


def test_causes_that_cannot_both_hold_are_refused_and_nothing_is_lost():
    with pytest.raises(CausalError, match=r'"summer" and "winter" cannot both.*Clear'):
        picked("winter", "summer")
    with pytest.raises(CausalError, match=r'"rain" cannot be added.*weather.*Clear'):
        picked("rain", start=Document("weather: hot, cold"))
    assert picked("garden", "rain").graph == SCENES["rain"].graph


OWN = """# change: tide = low
# facts: tide = high
# say: let the tide go out | low water
tide: high "", low "at low tide"
low, outdoors, water brings: wet sand, seaweed (70%)
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_artists_own_file_joins_the_library(tmp_path, encoding):
    pasted = OWN.replace("# ", "#\N{NO-BREAK SPACE} ")
    (tmp_path / "Low-tide.graph.txt").write_text(pasted, encoding, newline="\r\n")
    library = read_catalogue([tmp_path])
    made = plan(scene_of(library.cause("low tide"), library), PARK | {"water": "yes"})
    assert "wet sand" in made.rows[0].instruction
    (tmp_path / "odd.graph").write_text("rain brings: mud")
    with_odd = read_catalogue([tmp_path])
    assert with_odd.causes == library.causes
    assert re.search(r"odd\.graph.*# change:", *with_odd.skipped)


def test_the_command_lists_the_library_and_prints_a_graph_that_plans(tmp_path, capsys):
    (tmp_path / "low-tide.graph").write_text(OWN)
    assert main(["library", "--library", str(tmp_path)]) == 0
    assert re.search(r"low tide +tide = low +let the tide go out", capsys.readouterr().out)
    assert main(["library", "golden", "hour"]) == 0
    assert read_graph(capsys.readouterr().out) == read_graph(SCENES["golden hour"].graph)
    assert main(["library", "rian"]) == 2
    assert "rain" in capsys.readouterr().err
