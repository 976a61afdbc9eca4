"""What is said of one photograph holds for no other, and what f5ad64a stored opens whole."""

import json
import shutil
import sqlite3
import urllib.request
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image

from benchmarks.shared_history import ROUTE, quick_edit
from scripts.workflow import only, to_prompt
from support.prompts import finished, prompt_of, report_text

KEPT = Path(__file__).parents[1] / "data" / "compatibility" / "f5ad64a"


@pytest.fixture
def kept(server):
    folder = server.base / "user" / "causal_edit"
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(KEPT / "history", folder)
    shutil.copytree(KEPT / "input", server.base / "input", dirs_exist_ok=True)
    yield folder
    shutil.rmtree(folder)


def workflow(name):
    return json.loads((KEPT / "workflows" / f"{name}.json").read_text(encoding="utf-8"))


def test_a_correction_follows_the_pixels_through_nodes_and_names(server):
    def edited(*files):
        prompt = quick_edit("", 0)
        prompt["plan"]["inputs"] |= {"graph": "hat\nage", "corrections": said, "variations": 1}
        prompt["plan"]["inputs"]["facts"] = "hat = no, age = old"
        for name, file in zip("ab", files, strict=False):
            prompt[name] = {"class_type": "LoadImage", "inputs": {"image": file}}
        both = {"class_type": "ImageBatch", "inputs": {"image1": ["a", 0], "image2": ["b", 0]}}
        one = {"class_type": "ImageInvert", "inputs": {"image": ["a", 0]}}
        prompt["photo"] = both if files[1:] else one
        shown = finished(server.run(prompt)["check"])["causal_results"]
        return [(each["facts"]["age"], each.get("boxes")) for each in shown]

    folder, own = server.base / "input", ("young", {"": [0, 0, 32, 32]})
    first, second = (Image.effect_noise((48, 48), 50).convert("RGB") for _ in range(2))
    first.save(folder / "first.png")
    first.save(folder / "copy.bmp")
    second.save(folder / "second.png")
    mark = server.request("/causal_edit/photograph?file=first.png")["mark"]
    said = json.dumps({mark: {"own": "age = young, of another graph = yes", "box": "0,0,32,32"}})
    assert edited("copy.bmp") == [own]
    assert edited("second.png", "first.png") == [("old", None), own]
    second.save(folder / "first.png")
    assert edited("first.png") == [("old", None)]
    assert server.request("/causal_edit/photograph?file=../server.log") == {"mark": ""}


def test_a_kept_history_has_every_take_with_its_star_and_its_workflow(server, kept):
    listing = server.request(f"{ROUTE}/takes")
    assert (len(listing["takes"]), listing["limit"], listing["damage"]) == (6, 3 * 10**9, "")
    assert sum(take["starred"] for take in listing["takes"]) == 1
    for take in listing["takes"]:
        address = f"{ROUTE}/file?run={take['run']}&number={take['number']}&part=after"
        with urllib.request.urlopen(server.url + address) as file:
            assert Image.open(file).text.keys() >= {"workflow", "causal_facts"}


def test_a_history_of_whole_records_opens(server, kept):
    shutil.rmtree(kept)
    shutil.copytree(KEPT.with_name("one_loop") / "history", kept)
    run = server.request(f"{ROUTE}/run?node=node")["run"]
    for take in run["takes"]:
        address = f"{ROUTE}/file?run={run['id']}&number={take['number']}&part=after"
        with urllib.request.urlopen(server.url + address) as file:
            record = json.loads(Image.open(file).text["causal_edit"])
        assert (record["number"], record["change"]) == (take["number"], {"hat": "yes"})
    assert run["takes"]


@pytest.mark.parametrize(
    ("name", "kind", "asked"),
    [
        ("corrected_boxed_and_again", "CausalEdit", {"depth": "stronger 1"}),
        ("switched_on_check_edits", "CausalCheckEdits", {"drawn": {"umbrella": "no"}}),
    ],
)
def test_a_kept_request_still_holds_for_its_result(server, object_info, kept, name, kind, asked):
    prompt = to_prompt(workflow(name), object_info)
    prompt[only(prompt, "CausalPlan")]["inputs"] |= {"places": "", "corrections": ""}
    node = only(prompt, kind)
    number = int(prompt[node]["inputs"]["again"][0])
    shown = finished(server.run(prompt)[node])["causal_results"]
    assert asked.items() <= shown[number - 1].items()


def test_a_history_that_fails_in_any_way_costs_no_edit(server, kept):
    prompt = quick_edit("node", 0, 32)
    server.run(prompt)
    with closing(sqlite3.connect(kept / "history.sqlite")) as db, db:
        db.execute("UPDATE takes SET json = json_set(json, '$.record', 5)")
    prompt["check"]["inputs"] |= {"history": "node#1", "again": "1 again"}
    prompt["saved"] = {"class_type": "PreviewImage", "inputs": {"images": ["check", 0]}}
    shown = server.run(prompt)
    assert "only in the output" in report_text(shown["check"])
    assert len(shown["saved"]["images"]) == 1


def test_a_place_is_one_photographs_and_the_plans_judge_disputes_for_the_edit(server, object_info):
    plan = {"variations": 1, "facts": "weather = sunny, age = young, umbrella = no"}
    changes = {"CausalDemoLoader": {"count": 2}, "CausalEdit": {"steps": 2}}
    prompt = prompt_of("garden_demo", object_info, CausalPlan=plan, **changes)
    edit, plan = only(prompt, "CausalEdit"), prompt[only(prompt, "CausalPlan")]["inputs"]
    wires = prompt[edit]["inputs"]
    plan |= {"judge": wires.pop("judge"), "pictures": wires["photo"]}
    wires["history"] = "disputed"
    (seen,) = server.run(prompt)[edit]["causal_seen"]
    plan["corrections"] = json.dumps({seen["mark"]: {"places": "umbrella = 0,0,20,9"}})
    shown = server.run(prompt)[edit]["causal_results"]
    assert [each.get("places") for each in shown] == [{"umbrella": [0, 0, 20, 9]}, None]
    for take in server.request(f"{ROUTE}/run?node=disputed")["run"]["takes"]:
        assert take["shows"].keys() == {"weather", "umbrella"}
