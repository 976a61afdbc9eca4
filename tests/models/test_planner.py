"""A planner's reply becomes a plan, and no reply costs the edit or leaks anything."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import causal
from benchmarks import named_consequences
from causal import CausalError, Planner, World, make_plan, read_graph
from causal.cli import main
from causal.datasets.manifest import Manifest
from causal.graph import to_text
from causal.graph.sentence import Sentence
from causal.models.planners import KEY_VARIABLE
from causal.planning.answers import REQUEST, read_answer
from support.picture_files import PLACE, from_camera
from support.planner_server import ANSWER, GOOD, SENTENCE, SLOW, scripted_server
from support.tiny_sdxl import save_tiny_sdxl

PHOTO = causal.Source(np.full((100, 200, 3), 90, np.uint8))
FELL_BACK = "The library planned this edit, since the planner "


def plan_of(scene, **options):
    world = World(read_graph(scene.graph))
    return make_plan(world, scene.facts, scene.change, scene=scene.scene, **options)


def asked(*replies, sentence=SENTENCE, photo=PHOTO, **options):
    with scripted_server(*replies) as server:
        return causal.say(
            sentence, photo=photo, planner=Planner(server.url, "m", **options)
        ), server


def answer(**changes):
    return json.dumps(ANSWER | changes)


def test_an_answer_is_an_ordinary_graph_with_draws_bounds_and_places():
    scene, server = asked(GOOD)
    plan = plan_of(scene, variations=8)
    assert server.asked[0]["messages"][0]["content"][1]["text"] == REQUEST + SENTENCE
    assert scene.places == {"cup": (50, 0, 150, 75), "cup's shadow": (50, 50, 150, 100)}
    assert [row.drawn["ring"] for row in plan.rows].count("yes") == 6
    bound = causal.bound(plan.world, given=scene.facts, do=scene.change, query="ring = yes")
    assert (bound.lower, bound.upper) == pytest.approx((0.75, 0.75))
    row = next(row for row in plan.rows if row.drawn["ring"] == "yes")
    assert row.instruction == (
        "take away the cup. Remove the cup's shadow from the saucer. Leave a coffee ring on the "
        "saucer. Keep the spoon."
    )
    scenery = "a photo of a saucer on a wooden table"
    assert row.source_prompt == f"{scenery}, a red cup, the spoon, a shadow on the saucer"
    assert row.target_prompt == f"{scenery}, the spoon, a coffee ring"
    assert plan.warnings == ()
    for graph in (
        read_graph(to_text(plan.world.graph)),
        pickle.loads(pickle.dumps(plan.world.graph)),
    ):
        assert (graph.sentence, len(graph.sentence.photograph)) == (SENTENCE, 16)


@pytest.mark.parametrize(
    "reply",
    [
        f"Sure! Here it is:\n```json\n{json.dumps(ANSWER, indent=2)}\n```\nEnjoy {{it}}.",
        f"<think>Perhaps {answer(changes=[])}</think>{GOOD}",
        f'so {{"changes": 5}} would not do.</think>\n{GOOD}',
        GOOD.replace('"the spoon"]', '"the spoon",]'),
        GOOD.replace(": 75,", ': "often",').replace(": 100,", ': "~100%",'),
        GOOD.replace(": 75,", ": 0.75,").replace('"after": ""', '"after": "none"'),
        GOOD.replace("[250, 0, 750, 750]", "[0.25, 0, 0.75, 0.75]"),
    ],
)
def test_a_reply_as_models_really_write_it_reads_as_a_clean_one(reply):
    scene, server = asked(reply)
    assert (scene, len(server.asked)) == (asked(GOOD)[0], 1)


@pytest.mark.parametrize(
    "bad",
    [
        GOOD[:300],
        f"<think>{GOOD}",
        "I am sorry, but I cannot help with that.",
        "",
        None,
        b"<html>It works!</html>",
        b"{}",
        answer(changes="the cup"),
        answer(changes=[{"name": "cup", "before": "a cup", "after": "A cup"}, 7]),
        '{"changes": ' + "[" * 50_000,
        REQUEST,
    ],
    ids=lambda bad: repr(bad)[:30],
)
def test_a_bad_reply_costs_one_more_try_and_then_the_library_plans(bad):
    mended, server = asked(bad, GOOD)
    assert (mended, len(server.asked)) == (asked(GOOD)[0], 2)
    scene, server = asked(bad)
    plan = plan_of(scene)
    assert len(server.asked) == 2
    assert plan.warnings[0].startswith(FELL_BACK)
    assert plan.rows[0].instruction == plan_of(causal.say(SENTENCE)).rows[0].instruction


@pytest.mark.parametrize(
    ("reply", "why"),
    [(SLOW, "within 0.5 seconds"), (401, KEY_VARIABLE), (404, "no such model"), (307, "307")],
)
def test_a_failure_is_named_without_the_key_or_the_address(reply, why):
    scene, server = asked(reply, key="hush-hush", timeout=0.5 if reply is SLOW else 60)
    assert why in plan_of(scene).warnings[0]
    assert [each["Authorization"] for each in server.headers] == ["Bearer hush-hush"]
    assert "hush" not in scene.graph
    assert str(server.server_port) not in scene.graph


def test_a_server_that_takes_no_schema_is_asked_without_one():
    scene, server = asked(400, GOOD)
    assert ["response_format" in each for each in server.asked] == [True, False]
    assert scene.places


def test_the_photograph_goes_small_and_bare_and_no_openai_account_with_it(tmp_path, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "mine-alone")
    monkeypatch.delenv(KEY_VARIABLE, raising=False)
    (file := tmp_path / "a.jpg").write_bytes(from_camera(np.zeros((1500, 3000, 3), np.uint8)))
    assert PLACE.encode() in file.read_bytes()
    _, server = asked(GOOD, photo=file)
    picture = server.picture()
    assert (picture.size, [name for name, _ in picture.applist]) == ((768, 384), ["APP0"])
    assert "mine-alone" not in str(server.headers[0])


def test_it_is_asked_once_for_each_photograph_and_sentence():
    other = causal.Source(PHOTO.pixels + 1)
    with scripted_server(GOOD) as server:
        planner = Planner(server.url.removesuffix("/v1"), "m")
        for sentence, photo in [(SENTENCE, PHOTO), (SENTENCE, other), ("remove it", PHOTO)] * 2:
            causal.say(sentence, photo=photo, planner=planner)
    assert len(server.asked) == 3


def test_nothing_that_a_planner_says_goes_against_the_sentence_or_becomes_syntax():
    scene, _ = asked(GOOD, sentence="take away the cup, but keep its shadow")
    assert plan_of(scene).follows == ("ring",)
    text = 'a "b" -> c; d = e, {f|g} (50%)\n# Drafted from: h brings: i'
    item = dict.fromkeys(("name", "before", "instruction"), text) | {"box": [5, 5, 1, 1]}
    scene, _ = asked(answer(caption=text, consequences=[item], keep=[f"not {text}"]))
    plan = plan_of(scene)
    assert (len(plan.world.graph.factors), list(scene.places)) == (3, ["cup"])
    assert plan.rows[0].instruction.startswith(f"{SENTENCE}. A {' '.join(text.split())[2:]}.")


def test_every_recorded_reply_makes_a_plan_with_places():
    for each in named_consequences.lines_of(named_consequences.RECORDED):
        scene = read_answer(each["reply"], Sentence.typed("edit it", "mark"), (600, 800))
        plan = plan_of(scene, descendants="likeliest")
        assert scene.places.keys() >= plan.change.keys()
        assert len(plan.follows) == len(json.loads(each["reply"])["consequences"])
        assert plan.warnings == ()


@pytest.mark.parametrize(("url", "model"), [("localhost:11434", "m"), ("http://127.0.0.1:1", " ")])
def test_an_address_or_a_model_that_cannot_be_is_refused(url, model):
    with pytest.raises(CausalError, match="address of its server"):
        Planner(url, model)


def test_the_commands_plan_each_photograph_and_a_resumed_run_asks_nothing(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(KEY_VARIABLE, "hush-hush")
    save_tiny_sdxl("sdxl")
    for name, level in (("a.png", 60), ("b.png", 200)):
        Image.new("RGB", (80, 64), (level, 0, 0)).save(name)
    with scripted_server(GOOD, GOOD, GOOD.replace("cup", "mug")) as server:
        flags = ["--say", SENTENCE, "--planner", server.url, "--planner-model", "m"]
        assert main(["plan", *flags]) == 2
        assert main(["plan", *flags, "--photo", "a.png", "--omit", "ring", "--json"]) == 0
        printed = json.loads(capsys.readouterr().out)
        assert printed["drawn"] == [{"cup's shadow": "no"}]
        assert printed["draft"]["places"]["cup"] == [20, 0, 60, 48]
        edit = ["edit", "a.png", "b.png", *flags, "--model", "sdxl", "--steps", "2", "--out", "out"]
        assert main(edit) == main([*edit, "--variations", "2"]) == 0
    assert len(server.asked) == 3
    text = (tmp_path / "out" / "manifest.jsonl").read_text(encoding="utf-8")
    changes = {each["file"]: each["change"] for each in map(json.loads, text.splitlines())}
    assert changes == {
        f"{n}_{v}.png": {c: "no"} for n, c in (("a", "cup"), ("b", "mug")) for v in "01"
    }
    assert "hush" not in text
    assert server.url not in text


def test_a_stored_run_keeps_its_planners_reply_and_a_stored_draft_its_offers(tmp_path, monkeypatch):
    kept = Path(__file__).parents[1] / "data" / "compatibility" / "planned"
    shutil.copytree(kept / "run", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    save_tiny_sdxl("sdxl")
    with scripted_server() as server:
        flags = ["--say", SENTENCE, "--planner", server.url, "--planner-model", "m"]
        flags += ["--model", "sdxl", "--steps", "2", "--out", "out", "--variations", "2"]
        assert main(["edit", "a.png", *flags]) == 0
    assert server.asked == []
    assert Manifest(Path("out")).verified_entry("a_1.png")["places"]["cup"] == [20, 0, 60, 48]

    world = World(read_graph((kept / "offered.graph").read_text(encoding="utf-8")))
    assert world.graph.sentence.offered
    assert make_plan(world, "time = day", "time = night").rows[0].drawn == {}


def test_a_box_may_have_its_numbers_in_quotes():
    change = ANSWER["changes"][0] | {"box": ["250", "0", "750", "750"]}
    scene = read_answer(answer(changes=[change]), Sentence(SENTENCE), (100, 200))
    assert scene.places["cup"] == (50, 0, 150, 75)
