"""An editor that repeats its mistake is asked for the leftover alone, in real ComfyUI."""

import json
import re

import numpy as np
import pytest

from benchmarks.staged import Stage
from causal.pictures.tensors import to_uint8
from scripts.workflow import only
from support.photos import sand
from support.planner_server import scripted_server
from support.prompts import pictures, prompt_of, report_text

KEPT = "CausalPlan", "CausalHandOutEdits", "CausalCheckEdits", "CausalSavePhoto"


@pytest.fixture(scope="module")
def ground(tmp_path_factory):
    path = tmp_path_factory.mktemp("staged") / "ground.npy"
    np.save(path, sand((600, 1000)).numpy())
    return str(path)


def staged(object_info, ground, kind, seed=0):
    whole = prompt_of("qwen_image_edit", object_info)
    plan, hand, check, save = ids = [only(whole, each) for each in KEPT]
    prompt = {each: whole[each] for each in ids}
    stage = Stage(sand((600, 1000)), kind, seed)
    staging = {"kind": kind, "photo": ground, "seed": seed}
    editing = {"stage": ["stage", 2], "instruction": [hand, 0], "picture": [hand, 1]}
    prompt["stage"] = {"class_type": "StagedPhoto", "inputs": staging}
    prompt["editor"] = {"class_type": "StickyEditor", "inputs": editing}
    source, judge = ["stage", 0], ["stage", 1]
    prompt[plan]["inputs"].update(say=f"remove the {stage.noun}", pictures=source, judge=judge)
    prompt[plan]["inputs"].update(variations=1)
    prompt[hand]["inputs"].update(pictures=source)
    prompt[check]["inputs"].update(source=source, edited=["editor", 0], judge=judge)
    prompt[check]["inputs"].pop("keep_mask", None)
    return prompt, stage, check, save


def run(server, prompt, check, save):
    start, shown = len(server.log), server.run(prompt)
    asked = re.findall(r"Sticky editor got (\d+) px: (.*)", server.log[start:])
    return pictures(server, shown[save])[0].astype(int), report_text(shown[check]), asked


@pytest.mark.parametrize("kind", ["shadow", "reflection"])
def test_a_repair_finishes_in_a_crop_and_leaves_the_rest_exact(server, object_info, ground, kind):
    prompt, stage, *nodes = staged(object_info, ground, kind)
    result, report, asked = run(server, prompt, *nodes)
    left, clean = (to_uint8(stage.render(None, effect)).astype(int) for effect in (0, None))
    assert f"The crate's {kind} is still there" in report.replace("the crate", "The crate")
    assert "1 of 1 pass" in report
    assert [width for width, _ in asked] == ["1000", "768"]
    assert asked[1][1].startswith(f"Remove the {kind} that was left behind")
    assert np.square(result - clean).sum() < 0.01 * np.square(left - clean).sum()
    x0, y0, x1, y1 = stage.effect_box().part((-0.4, -0.4, 1.4, 1.4)).in_pixels(left.shape[:2])
    result[y0:y1, x0:x1] = left[y0:y1, x0:x1]
    assert np.array_equal(result, left)


def test_an_editor_that_is_wired_to_the_photograph_is_only_retried(server, object_info, ground):
    prompt, _, *nodes = staged(object_info, ground, "shadow", seed=1)
    prompt["editor"]["inputs"]["picture"] = ["stage", 0]
    _, report, asked = run(server, prompt, *nodes)
    assert "0 of 1 pass" in report
    assert len(asked) > 1
    assert all(text.startswith("remove the crate") for _, text in asked)


def test_the_planner_in_the_settings_is_shown_the_place(server, object_info, ground):
    prompt, stage, *nodes = staged(object_info, ground, "shadow", seed=2)
    prompt[nodes[0]]["inputs"]["retries"] = 0
    names = "CausalEdit.Planner.Address", "CausalEdit.Planner.Model"
    crate = {"name": "crate", "before": "a crate", "after": ""}
    shadow = {"name": "shadow", "cause": "crate", "before": "a shadow", "after": "", "chance": 100}
    crate["box"], shadow["box"] = (
        [round(1000 * edge) for edge in box] for box in (stage.box(), stage.effect_box())
    )
    plan = {"caption": "sand", "changes": [crate], "consequences": [shadow], "keep": []}
    with scripted_server(json.dumps(plan), "No.") as planner:
        server.request("/settings", dict(zip(names, (planner.url, "m"), strict=True)))
        try:
            run(server, prompt, *nodes)
        finally:
            server.request("/settings", dict.fromkeys(names, ""))
    assert "the crate's shadow is gone?" in planner.asked[1]["messages"][0]["content"][1]["text"]


def test_composite_edit_checks_against_a_sentence(server, ground):
    staging = {"kind": "shadow", "photo": ground, "seed": 0}
    editing = {"stage": ["stage", 2], "instruction": "remove the crate", "picture": ["stage", 0]}
    asked = {"edit": ["editor", 0], "photo": ["stage", 0], "change": "automatic", "line_up": True}
    prompt = {
        "stage": {"class_type": "StagedPhoto", "inputs": staging},
        "editor": {"class_type": "StickyEditor", "inputs": editing},
        "it": {"class_type": "CausalCompositeEdit", "inputs": asked | {"say": "remove the crate"}},
        "shown": {"class_type": "PreviewImage", "inputs": {"images": ["it", 0]}},
    }
    assert "wire Load Judge" in report_text(server.run(prompt)["it"])
    prompt["it"]["inputs"]["judge"] = ["stage", 1]
    assert "Fail. The crate's shadow is still there." in report_text(server.run(prompt)["it"])


def test_a_reference_reaches_a_local_editor_in_every_round(server, object_info, ground):
    prompt, _, *nodes = staged(object_info, ground, "shadow", seed=3)
    hand, size = only(prompt, "CausalHandOutEdits"), {"width": 48, "height": 32, "batch_size": 1}
    prompt["hat"] = {"class_type": "EmptyImage", "inputs": size | {"color": 0}}
    prompt[hand]["inputs"]["reference_1"] = ["hat", 0]
    assert "does not get every reference" in run(server, prompt, *nodes)[1]
    prompt["editor"]["inputs"]["reference"] = [hand, 6]
    _, report, asked = run(server, prompt, *nodes)
    assert "reference" not in report
    assert [text.endswith("image 2 is the reference. With 48 px.") for _, text in asked] == [
        True
    ] * 2
