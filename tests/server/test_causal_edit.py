"""The one-node edit and the diagram's routes, on a real server."""

import json
import re
import shutil
import urllib.error
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from causal.models import garden
from causal.pictures.tensors import to_uint8
from causal.planning.catalogue import SCENES
from scripts.server import WorkflowError
from scripts.workflow import only
from support.prompts import pictures, prompt_of, report_text

KEPT_HISTORY = Path(__file__).parents[1] / "data" / "compatibility" / "0.2" / "history"
SUNNY = {"weather": "sunny", "age": "old", "umbrella": "no"}


def demo(object_info, plan=None, **dials):
    changes = {"CausalDemoLoader": {"count": 1}, "CausalPlan": {"variations": 3} | (plan or {})}
    return prompt_of("garden_demo", object_info, **changes, CausalEdit=dials)


def edited(server, prompt, saver="SaveImage"):
    """The pictures, what the node showed, and the passes that it says that it took."""
    outputs = server.run(prompt)
    shown = outputs[only(prompt, "CausalEdit")]
    passes = int(re.search(r"This run took (\d+) pass", report_text(shown))[1])
    return pictures(server, outputs[only(prompt, saver)]), shown, passes


def from_file(object_info, name):
    prompt = demo(object_info, {"variations": 1})
    prompt["file"] = {"class_type": "LoadImage", "inputs": {"image": name}}
    prompt[only(prompt, "CausalEdit")]["inputs"] |= {"photo": ["file", 0], "keep_mask": ["file", 1]}
    return prompt


def lady(size):
    return Image.fromarray(to_uint8(garden.pictures(SUNNY, 1)[0])).resize(size, Image.NEAREST)


def test_a_changed_dial_repeats_no_more_than_it_must(server, object_info):
    def run(**dials):
        return edited(server, demo(object_info, **{"seed": 11, "retries": 0} | dials))

    first, _, everything = run()
    same, _, nothing = run(retries=1)
    assert nothing == 0
    assert (same == first).all()
    again, _, one = run(again="2 stronger")
    assert 0 < one < everything / 2
    assert (again != first).any((1, 2, 3)).tolist() == [False, True, False]
    assert run(again="2 stronger, 1 again")[2] < 1.5 * one  # The second is not made again.
    weaker, _, no_inversion = run(strength=0.5)
    assert no_inversion < everything
    run(seed=12)
    afresh, _, with_inversion = run(strength=0.5)
    assert with_inversion > no_inversion
    assert (afresh == weaker).all()


def test_a_wire_carries_each_variations_facts_to_the_next_edit(server, object_info):
    prompt = demo(object_info, {"variations": 4})
    edit, plan = (only(prompt, kind) for kind in ("CausalEdit", "CausalPlan"))
    later = {"facts": "", "change": "age = young", "variations": 1}
    prompt["plan"] = {**prompt[plan], "inputs": prompt[plan]["inputs"] | later}
    prompt["some"] = {
        "class_type": "ImageFromBatch",
        "inputs": {"image": [edit, 0], "batch_index": 2, "length": 2},
    }
    wires = {"photo": ["some", 0], "plan": ["plan", 0]}
    prompt["edit"] = {**prompt[edit], "inputs": prompt[edit]["inputs"] | wires}
    del prompt["edit"]["inputs"]["judge"]
    prompt["save"] = {
        "class_type": "CausalSavePhoto",
        "inputs": {"pictures": ["edit", 0], "filename_prefix": "chain"},
    }
    shown = server.run(prompt)
    first, second = (shown[name]["causal_results"] for name in (edit, "edit"))
    assert [each["facts"] for each in second] == [each["expected"] for each in first[2:]]
    assert {each["facts"]["umbrella"] for each in second} == {"yes", "no"}
    file = Image.open(server.base / "output" / shown["save"]["images"][0]["filename"])
    assert json.loads(file.text["causal_facts"]) == second[0]["expected"]


def test_the_history_is_found_by_a_server_that_did_not_make_it(server, object_info):
    """Routes and nodes keep nothing in memory, so the folder is all that a restart needs."""
    shutil.rmtree(server.base / "user" / "causal_edit", ignore_errors=True)
    shutil.copytree(KEPT_HISTORY, server.base / "user" / "causal_edit")
    run = server.request("/causal_edit/history/run?node=node")["run"]
    assert [take["starred"] for take in run["takes"]] == [False, True, False]
    sent = {"run": run["id"], "number": 2}
    name = server.request("/causal_edit/history/go_on", sent)["name"]
    (server.base / "input" / name).write_bytes(b"retouched")
    assert server.request("/causal_edit/history/go_on", sent)["name"] != name
    assert (server.base / "input" / name).read_bytes() == b"retouched"
    for route, body in (("picture?name=../history&size=full", None), ("star", {}), ("limit", [])):
        with pytest.raises(urllib.error.HTTPError, match=r"40[04]"):
            server.request(f"/causal_edit/history/{route}", body)


def test_with_a_judge_a_weak_edit_is_retried_and_says_so(server, object_info):
    _, shown, _ = edited(server, demo(object_info, strength=0.1, retries=1))
    assert max(shot["attempts"] for shot in shown["causal_results"]) == 2
    prompt = demo(object_info, strength=0.1, retries=1)
    del prompt[only(prompt, "CausalEdit")]["inputs"]["judge"]
    unjudged = edited(server, prompt)[1]["causal_results"]
    assert {(shot["verdict"], shot["attempts"]) for shot in unjudged} == {("not checked", 1)}


def test_a_factor_with_no_values_does_not_spoil_the_headline(server, object_info):
    prompt = demo(object_info)
    prompt[only(prompt, "CausalPlan")]["inputs"]["graph"] += "pose\n"
    headline = report_text(edited(server, prompt)[1]).splitlines()[0]
    assert headline == "3 of 3 pass all that could be checked; not checked: pose"


def test_a_cut_out_keeps_its_size_and_transparency(server, object_info):
    cut_out = np.array(lady((96, 90)).convert("RGBA"))
    cut_out[:, :20] = 0
    cut_out[:, 20:24, 3] = 128
    Image.fromarray(cut_out).save(server.base / "input" / "cut_out.png")
    (result,), shown, _ = edited(server, from_file(object_info, "cut_out.png"))
    assert np.abs(result[..., 3] - cut_out[..., 3]).max() <= 1
    assert np.abs(result[:6, 40:60, :3] - cut_out[:6, 40:60, :3]).mean() > 30  # The sky changed.
    assert "mask" not in report_text(shown)


def test_paint_at_the_default_opacity_on_a_turned_photograph_is_kept_upright(server, object_info):
    stored, exif = lady((96, 128)).transpose(Image.Transpose.ROTATE_90), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    stored.save(server.base / "input" / "phone.jpg", exif=exif, quality=95)
    # What the mask editor saves: the stored pixels, no tag, and 70% paint as alpha.
    painted = np.array(Image.open(server.base / "input" / "phone.jpg").convert("RGBA"))
    painted[:40, :20, 3] = 77
    (server.base / "input" / "clipspace").mkdir(exist_ok=True)
    Image.fromarray(painted).save(server.base / "input" / "clipspace" / "clipspace-painted.png")
    prompt = from_file(object_info, "clipspace/clipspace-painted.png [input]")
    (result,), _, _ = edited(server, prompt)

    upright = np.rot90(painted, -1)
    changed = (result != upright[..., :3]).any(-1)
    assert not changed[upright[..., 3] < 255].any()
    assert changed[upright[..., 3] == 255].mean() > 0.8


def test_the_first_sdxl_template_runs_with_the_demo_model_standing_in(server, object_info):
    """SDXL's own size is too slow on a CPU. tests/host edits with it at a small one."""
    changes = {
        "CausalPlan": vars(SCENES["garden"]) | {"variations": 1},
        "CausalEdit": {"retries": 0},
    }
    prompt = prompt_of("sdxl_any_photo", object_info, **changes)
    loader = demo(object_info)
    prompt[only(prompt, "CheckpointLoaderSimple")] = loader[only(loader, "CausalDemoLoader")]
    assert edited(server, prompt, "CausalSavePhoto")[0].shape == (1, 512, 512, 3)


@pytest.mark.parametrize(
    ("dials", "message"),
    [({"again": "the third"}, "3 stronger"), ({"reach": "everywhere"}, "the whole picture")],
)
def test_a_bad_dial_is_explained(server, object_info, dials, message):
    with pytest.raises(WorkflowError, match=message):
        server.run(demo(object_info, **dials))


@pytest.mark.parametrize(
    ("sent", "message"),
    [
        ([], "Send a JSON object"),
        ({"document": "a -> b"}, "named texts"),
        ({"document": {"graph": 5}}, "The graph"),
        ({"document": {"graph": "a" * 2_000_000}}, "The graph"),
        ({"document": {"wired": [{"causes": [0]}]}}, "earlier ones"),
        ({"document": {}, "gesture": {"kind": "__init__"}}, "The gesture"),
    ],
)
def test_the_board_route_refuses_what_is_not_its_text(server, sent, message):
    assert message in server.request("/causal_edit/board", sent)["error"]


def test_the_board_route_reads_no_file_and_no_huge_body(server):
    secret = server.base / "input" / "secret.csv"
    secret.write_text("a,b\nhidden,words\n")
    answer = server.request(
        "/causal_edit/board", {"document": {"graph": "a", "table": str(secret)}}
    )
    assert "hidden" not in json.dumps(answer["view"]["problems"])
    assert answer["view"]["factors"] is None
    with pytest.raises((urllib.error.URLError, ConnectionError), match=r"413|reset|pipe"):
        server.request("/causal_edit/board", {"document": {"graph": "#" * 5 * 10**6}})


def test_a_survey_reads_a_folder_of_the_input_folder_and_sees_it_change(server, object_info):
    folder = server.base / "input" / "ladies"
    folder.mkdir()
    with suppress(OSError):  # Windows allows links only in developer mode.
        (server.base / "input" / "elsewhere").symlink_to(server.base / "output")
    prompt = prompt_of(
        "garden_survey", object_info, CausalPlan=None, CausalEdit=None, SaveImage=None
    )
    survey = only(prompt, "CausalSurvey")
    inputs = prompt[survey]["inputs"]
    inputs["folder"] = "ladies"
    with pytest.raises(WorkflowError, match="one source"):
        server.run(
            prompt
            | {survey: {**prompt[survey], "inputs": inputs | {"pictures": [inputs["model"][0], 4]}}}
        )
    for count in (1, 2):
        lady((64, 64)).save(folder / f"{count}.png")
        assert f"old,sunny,no,{count}" in server.run(prompt)[survey]["causal_table"][0]
    for name in ("../output", "elsewhere"):
        inputs["folder"] = name
        with pytest.raises(WorkflowError, match=r"Use one of|not in"):
            server.run(prompt)


def test_a_survey_says_its_cost_first_and_can_be_cancelled(server, object_info):
    running = server.queue(prompt_of("garden_survey", object_info, CausalSurvey={"count": 9000}))
    for _ in server.polling(120):
        if "9,000 pictures for each of 4 settings of the causes: 1,152,000 passes" in server.log:
            break
    server.request("/interrupt", {})
    with pytest.raises(WorkflowError, match="CausalSurvey: cancelled"):
        server.wait(running)
