"""Editors in one table, the paper's recipe, and held consequences."""

import json
from pathlib import Path

import pytest

import causal
from causal.cli import main
from causal.datasets.manifest import Manifest
from causal.models import digits, garden
from causal.pipeline.scoring import keep_regions_by_model

GARDEN = causal.SCENES["garden"]
WORLD = causal.World(causal.read_graph(GARDEN.graph))
SUNNY = {"weather": "sunny", "age": "old", "umbrella": "no"}


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("graph").write_text(GARDEN.graph)
    causal.save_picture(garden.pictures(SUNNY, 1), "a.png")


def test_our_published_rows_keep_their_order_beside_a_users_editor(capsys):
    Path("graph").write_text(causal.SCENES["digits"].graph)
    facts = {"digit": "1", "ink": "red", "bar_color": "red", "bar_width": "thin"}
    rows = [{"file_name": f"{at}.png"} | facts for at in range(3)]
    for row, picture in zip(rows, digits.pictures(facts, 3), strict=True):
        causal.save_picture(picture, f"in/{row['file_name']}")
    Path("in/metadata.jsonl").write_text("\n".join(map(json.dumps, rows)))
    Path("mine.py").write_text("def dim(pictures, edits, attempt):\n    return pictures * 0.9\n")
    asked = ["compare", "in", "--graph", "graph", "--model", "digits", "--do", "digit = 7"]
    asked += ["--seeds", "2", "--out", "out", "--editors", "ours", "ddpm-inversion", "sdedit"]
    assert main([*asked, "mine.py:dim"]) == 0
    assert capsys.readouterr().out == Path("out/comparison.md").read_text(encoding="utf-8")
    found = json.loads(Path("out/comparison.json").read_text())["editors"]

    def means(column):
        return [each[column]["mean"] for each in found.values() if column in each]

    assert [round(share) for share in means("set")] == [1, 1, 1, 0]
    assert max(means("composition")[:2]) < 1e-4 < min(means("composition")[2:])
    assert max(means("reversibility")[:2]) < means("reversibility")[2]
    assert means("passes")[1:] == [64, 32]
    assert found["sdedit"]["composition"]["spread"] > 0
    assert found["ours"]["rates"]["bar_width = thick"]["bound"] == pytest.approx([13 / 18, 5 / 6])
    assert main(asked) == 2
    assert "comparison.md exists" in capsys.readouterr().err


def test_every_editor_gets_the_same_random_changes_from_each_pictures_own_facts(garden_model):
    for at, weather in enumerate(["sunny", "rainy"] * 6):
        picture = garden.pictures(SUNNY | {"weather": weather}, 1, at)
        causal.save_picture(picture, f"in/{weather}/{at}.png")
    rows = "".join(f"{at}.png,old,no\n" for at in range(12))
    Path("in/metadata.csv").write_text(f"file_name,age,umbrella\n{rows}")
    asked = {"true": [], "idle": []}

    def editor(name):
        def function(pictures, edits, attempt):
            asked[name] += [] if attempt else [(e.picture, dict(e.change)) for e in edits]
            return [garden.pictures(e.expected if name == "true" else e.facts, 1)[0] for e in edits]

        return function

    found = causal.compare("in", WORLD, {n: editor(n) for n in asked}, judge=garden_model.judge)
    assert asked["true"] == asked["idle"]
    assert {name for _, change in asked["true"] for name in change} == SUNNY.keys()
    assert (found.figures["true"]["set"], found.figures["idle"]["set"]) == ([1] * 3, [0] * 3)


def test_a_known_truth_gives_an_error_and_a_sheet_and_idle_pictures_are_left_out(capsys):
    """The judge is a miniature's file, with no model. One picture is mislabelled."""
    labels = ["sunny", "sunny", "rainy", "sunny"]
    for at, weather in enumerate(["sunny", "sunny", "rainy", "rainy"]):
        causal.save_picture(garden.pictures(SUNNY | {"weather": weather}, 1), f"in/{at}.png")
    rows = "".join(f"{at}.png,{weather},old,no\n" for at, weather in enumerate(labels))
    Path("in/metadata.csv").write_text(f"file_name,weather,age,umbrella\n{rows}")
    Path("mine.py").write_text(
        "from causal.models import garden\n"
        "def true(pictures, edits, _): return [garden.pictures(e.expected, 1)[0] for e in edits]\n"
        "def dim(*asked): return [picture * 0.9 for picture in true(*asked)]\n"
        "def broken(*asked): raise KeyError('hue')\n"
    )
    asked = ["compare", "in", "--graph", "graph", "--judge", str(garden.MODEL_FILE), "--seeds", "1"]
    asked += ["--editors", "mine.py:true", "mine.py:dim", "identity", "--do", "weather = rainy"]
    assert main([*asked, "--truth", "mine.py:true", "--out", "out"]) == 0
    said = capsys.readouterr().out
    assert "3 pictures, 1 seed" in said
    assert "another weather than the facts say in 1 picture: 3.png" in said
    found = json.loads(Path("out/comparison.json").read_text())["editors"]
    exact, dim, idle = (each["from the truth"]["mean"] for each in found.values())
    rainy = garden.pictures(SUNNY | {"weather": "rainy"}, 1)
    assert exact < 0.5
    assert dim == pytest.approx(25.5 * rainy.mean().item(), rel=0.1)
    assert idle > dim
    _, height, width, _ = causal.load_picture("out/sheet.png").shape
    assert width / height == pytest.approx(5 / 3, rel=0.25)

    assert main([*asked, "--truth", "mine.py:broken"]) == 2
    assert "The truth failed: KeyError('hue')" in capsys.readouterr().err
    assert main([*asked[:-1], "age = old"]) == 2
    assert "shows that change already" in capsys.readouterr().err


def test_regions_that_are_found_in_a_batch_are_those_of_each_picture_alone(garden_model):
    pictures = garden.pictures(SUNNY, 3, 77)
    plan = causal.make_plan(WORLD, SUNNY, GARDEN.change, pictures=3, variations=2)
    together = keep_regions_by_model(garden_model, plan, plan.rows, dict(enumerate(pictures)))
    assert len({mask.numpy().tobytes() for mask in together.values()}) >= 3
    for number, picture in enumerate(pictures):
        alone = keep_regions_by_model(garden_model, plan, plan.rows, {number: picture})
        assert alone.keys() == {(number, 0), (number, 1)}
        assert all(mask.equal(together[key]) for key, mask in alone.items())


def test_two_prompts_need_no_graph_and_flags_change_single_settings_of_the_papers(capsys):
    asked = ["edit", "a.png", "--model", "garden", "--source-prompt", "an old lady, a sunny day"]
    assert main([*asked, "--out", "out"]) == 2
    assert "both --source-prompt and --target-prompt" in capsys.readouterr().err
    asked += ["--target-prompt", "an old lady, a rainy day", "--recipe", "paper", "--steps", "4"]
    assert main([*asked, "--out", "out"]) == 0
    assert "first thetas late start" in capsys.readouterr().out
    wanted = {"steps": 4, "cfg": 7.5, "skip": 0, "search": "backprop", "depth": "off"}
    wanted |= {"target_prompt": "an old lady, a rainy day", "absent": "", "recipe": "paper"}
    assert wanted.items() <= Manifest(Path("out")).verified_entry("a_0.png").items()


def test_left_to_the_model_neither_prompt_names_a_descendant():
    facts = SUNNY | {"weather": "rainy", "umbrella": "yes"}
    plan = causal.make_plan(WORLD, facts, "weather = sunny", descendants="left to the model")
    (row,) = plan.rows
    texts = row.source_prompt, row.target_prompt, row.absent, plan.prompt(row.values_with([]))
    assert not any("umbrella" in text for text in texts)


def test_a_held_consequence_keeps_its_value_and_so_does_all_that_follows_only_from_it(capsys):
    graph = "rain brings: umbrella, puddles\numbrella brings: shade"
    facts = "rain = no, umbrella = no, puddles = no, shade = no"
    world = causal.World(causal.read_graph(graph))
    (row,) = causal.make_plan(world, facts, "rain = yes", hold="Umbrella").rows
    assert row.expected == {"rain": "yes", "umbrella": "no", "puddles": "yes", "shade": "no"}
    for hold, said in {
        "rain": "the change sets",
        "umbrela": "Did you mean",
        "shade": "has now",
    }.items():
        with pytest.raises(causal.CausalError, match=said):
            causal.make_plan(world, "rain = no", "rain = yes", hold=hold)
    asked = ["--graph", "graph", "--given", GARDEN.facts, "--do", GARDEN.change]
    assert main(["plan", *asked, "--hold", "umbrella"]) == 0
    assert "umbrella  held" in capsys.readouterr().out


def test_the_papers_recipe_leaves_a_null_edit_exact(garden_model):
    plan = causal.make_plan(WORLD, SUNNY, "weather = sunny")
    result = causal.edit(garden_model, plan, "a.png", recipe="paper")
    assert result.pictures.equal(causal.load_picture("a.png"))
