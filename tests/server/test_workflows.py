"""The shipped workflows, queued on a real server."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import torch
from PIL import Image

from causal.models import garden
from causal.planning.catalogue import SCENES
from scripts.demo import run_demo
from scripts.server import WorkflowError
from scripts.workflow import only, to_prompt
from support.prompts import pictures, prompt_of, report_text, saving, small_demo

KEPT = Path(__file__).parents[1] / "data" / "compatibility"
RANDOM_SDXL = {
    "CheckpointLoaderSimple": {"ckpt_name": "random.ckpt"},
    "CausalFitPhoto": {"megapixels": 0.01},
    "DDPMInvertNoise": {"steps": 2},
}


def test_the_demo_makes_it_rain_with_umbrellas_at_the_right_rate_and_nobody_moves(
    server, object_info, garden_model
):
    assert Image.open(run_demo(server, server.base / "output")).width > 800
    prompt = saving(prompt_of("garden_demo", object_info), "CausalEdit")
    edited = pictures(server, server.run(prompt)["saved"])

    assert edited.shape == (32, 32, 32, 3)
    assert np.abs(np.median(edited[:, :3], (1, 2)) - (128, 135, 153)).max() < 12  # A grey sky.
    red = (edited[:, :12, :, 0] - edited[:, :12, :, 1] > 80).sum((1, 2))
    assert ((red == 0) | (red > 30)).all()
    assert abs((red > 0).mean() - 16 / 23) < 0.1
    unnamed = garden_model.judge.measure_unnamed(torch.tensor(edited / 255).float())
    assert (unnamed - garden.sample_unnamed(4, 0).repeat_interleave(8, 0)).abs().mean() < 0.05


def test_the_released_demo_still_turns_1s_into_7s_and_thickens_the_bar(server, object_info):
    released = json.loads((KEPT / "workflows" / "digits_demo.json").read_text(encoding="utf-8"))
    prompt = saving(to_prompt(released, object_info), "VAEDecode")
    prompt[only(prompt, "BDCLSEditSampler")]["inputs"]["depth"] = "off"  # As the editor opens it.
    shown = server.run(prompt)
    edited = pictures(server, shown["saved"])

    assert edited.shape == (32, 32, 32, 3)
    red, green = edited[..., 0], edited[..., 1]
    assert (red[:, :2].mean((1, 2)) > 200).all()
    assert (green.mean((1, 2)) < 10).all()
    assert abs((red[:, 2:5].mean((1, 2)) > 128).mean() - 13 / 18) < 0.1
    for first in range(0, 32, 8):
        variations = edited[first : first + 8, 5:]  # Below the bar, which the draws set anyway.
        apart = np.abs(variations[:, None] - variations).max((2, 3, 4))
        is_thick = red[first : first + 8, 2:5].mean((1, 2)) > 128
        same_draw = (is_thick[:, None] == is_thick) & ~np.eye(8, dtype=bool)
        assert (apart[same_draw] > 50).all()  # The others share their noise.
    scores = shown[only(prompt, "SoundnessMetrics")]["causal_report"]
    effectiveness = {row[0]: row[2:4] for row in scores[1]["rows"]}
    assert effectiveness["digit"] == ["100%", "0%"]
    assert "'72.2% to 83.3%'" in report_text(shown[only(prompt, "CounterfactualBound")])


def test_the_sdxl_workflow_runs_through_the_stock_loader(server, object_info):
    original = np.array(Image.fromarray(skimage.data.coffee()).resize((400, 300)).convert("RGBA"))
    original[100:200, 100:200, 3] = 0  # Load Image gives this as the mask.
    Image.fromarray(original).save(server.base / "input" / "photo.png")
    changes = RANDOM_SDXL | {"LoadImage": {"image": "photo.png"}}
    prompt = prompt_of("sdxl_step_by_step", object_info, **changes)
    shown = server.run(prompt)

    (edited,) = pictures(server, shown[only(prompt, "CausalSavePhoto")])
    changed = (edited != original)[..., :3].any(-1)
    assert (edited[100:200, 100:200] == (128, 128, 128, 0)).all()
    assert changed.mean() > 0.9
    assert "69.6% to 78.3%" in report_text(shown[only(prompt, "CounterfactualBound")])
    thetas = pictures(server, shown[only(prompt, "BDCLSEditSampler")])
    assert thetas.std() > 0
    assert prompt[only(prompt, "BDCLSEditSampler")]["inputs"]["depth"] == "regions"
    assert pictures(server, shown[only(prompt, "MaskPreview")]).shape == (1, 64, 128, 3)


def test_in_their_template_the_lora_and_the_controlnet_each_change_the_edit(server, object_info):
    def edited(lora, control):
        changes = RANDOM_SDXL | {
            "LoraLoader": {"lora_name": "random.ckpt", "strength_model": lora},
            "ControlNetLoader": {"control_net_name": "random.ckpt"},
            "ControlNetApplyAdvanced": {"strength": control},
            "DDPMInvertNoise": {"steps": 1, "cfg": 1},
            "BDCLSEditSampler": {"depth": "off"},
        }
        prompt = prompt_of("sdxl_lora_controlnet", object_info, **changes)
        # The LoRA has no text part. With the checkpoint's own encoder, prompts are encoded once.
        for node in prompt.values():
            if node["inputs"].get("clip") == [only(prompt, "LoraLoader"), 1]:
                node["inputs"]["clip"] = [only(prompt, "CheckpointLoaderSimple"), 1]
        return pictures(server, server.run(prompt)[only(prompt, "CausalSavePhoto")])

    both = edited(lora=10, control=1)
    assert both.shape == (1, 512, 512, 3)
    for without_one in (edited(lora=10, control=0), edited(lora=0, control=1)):
        assert np.abs(both - without_one).max() > 2


@pytest.mark.parametrize("name", ["sdxl_baselines", "sdxl_read_check_retry"])
def test_other_templates_run_with_the_demo_model_standing_in(server, object_info, name):
    prompt, demo = prompt_of(name, object_info), prompt_of("garden_demo", object_info)
    prompt[only(prompt, "CheckpointLoaderSimple")] = demo[only(demo, "CausalDemoLoader")]
    cheap = {"steps": 1, "cfg": 1, "dds_rounds": 1, "variations": 1, "retries": 1}
    cheap |= {"depth": "off", "change": "weather = rainy"}
    prompt[only(prompt, "CausalGraph")]["inputs"]["text"] = SCENES["garden"].graph
    for node in prompt.values():
        node["inputs"] |= {key: value for key, value in cheap.items() if key in node["inputs"]}
        if node["class_type"] in ("CausalReadPicture", "BackdoorSet"):
            node["inputs"]["facts"] = "weather = sunny"
        if "judge" in node["inputs"]:
            node["inputs"]["judge"] = [only(prompt, "CausalDemoLoader"), 3]
    shown = server.run(prompt)
    assert pictures(server, shown[only(prompt, "CausalSavePhoto")]).shape == (1, 512, 512, 3)
    assert shown.keys() >= {k for k, n in prompt.items() if n["class_type"] == "PreviewImage"}


def test_the_wired_workflow_plans_as_its_typed_twin_does(server, object_info):
    prompt = prompt_of("sdxl_wired_graph", object_info)
    kept = ("CausalFactor", "CausalGraph", "BackdoorSet")
    wired = {k: node for k, node in prompt.items() if node["class_type"] in kept}
    demo, plan = prompt_of("garden_demo", object_info), only(wired, "BackdoorSet")
    wired["demo"] = demo[only(demo, "CausalDemoLoader")]
    wired[plan]["inputs"] |= {"clip": ["demo", 1], "pictures": ["demo", 4], "variations": 10}
    from_wires = report_text(server.run(wired)[plan])

    typed = json.loads(json.dumps(wired))
    graph = typed[only(typed, "CausalGraph")]
    graph["inputs"] = {k: v for k, v in graph["inputs"].items() if not k.startswith("factor")}
    graph["inputs"]["text"] = """
        habits (hidden)
        habits -> weather, age
        weather -> umbrella, shadows
        age -> umbrella
        pose
        weather: sunny "on a sunny day", rainy "on a rainy day"
        age: old "an old lady", young "a young lady"
        umbrella: no "", yes "holding an umbrella"
        shadows: sharp "sharp shadows", soft "soft diffuse light"
        umbrella = yes: rarely if weather = sunny
        umbrella = yes: sometimes if weather = rainy
        umbrella = yes: usually if weather = rainy, age = old
        shadows = sharp: usually if weather = sunny
        shadows = soft if weather = rainy
    """
    assert "holding an umbrella" in from_wires
    assert report_text(server.run(typed)[plan]) == from_wires


def test_changing_strength_or_search_repeats_no_inversion(server, object_info):
    server.run(small_demo(object_info))
    for change in ({"strength": 0.5}, {"search": "quick"}):
        prompt = small_demo(object_info, BDCLSEditSampler=change)
        events = dict(server.wait(server.queue(prompt))["status"]["messages"])
        cached = events["execution_cached"]["nodes"]
        assert only(prompt, "DDPMInvertNoise") in cached
        assert only(prompt, "BDCLSEditSampler") not in cached


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"CausalGraph": {"text": "a -> b\nb -> a"}}, r"(?i)line.*2.*(cycle|circle|loop)"),
        ({"CausalGraph": {"text": "a -> b\nb = yes: 120% if a = yes"}}, r"Line 2.*100%"),
        ({"BackdoorSet": {"change": "digti = 7"}}, 'Did you mean "digit"'),
        ({"BackdoorSet": {"change": "ink = gren"}}, 'Did you mean "green"'),
        ({"BDCLSEditSampler": {"search": "quik"}}, "quick"),
        ({"CausalGraph": {"table_file": "missing.csv"}}, "missing.csv.* is not in"),
    ],
)
def test_bad_input_is_explained_and_the_server_goes_on(server, object_info, changes, message):
    with pytest.raises(WorkflowError, match=message):
        server.run(small_demo(object_info, **changes))
    assert server.run(small_demo(object_info))


def test_a_table_is_read_from_the_input_folder_and_nowhere_else(server, object_info):
    def lower_bound(name):
        graph = {"text": "digit -> bar_width", "table_file": name}
        prompt = small_demo(object_info, CausalGraph=graph, BackdoorSet={"facts": facts})
        return report_text(server.run(prompt)[only(prompt, "CounterfactualBound")])

    facts, table = "digit = 1, bar_width = thin", "digit;bar_width;count\n1;thin;10\n7;thin;{}\n"
    inside, outside = server.base / "input" / "bars.csv", server.base / "secret.csv"
    for path in (inside, outside):
        path.write_text(table.format(3) + "7;thick;7\n", encoding="utf-16")
    assert "'70.0%'" in lower_bound("bars.csv")
    inside.write_text(table.format(21) + "7;thick;7\n")
    assert "'25.0%'" in lower_bound("bars.csv")
    with suppress(OSError):  # Windows allows links only in developer mode.
        (server.base / "input" / "link.csv").symlink_to(outside)
    for name in ("../secret.csv", str(outside), "link.csv"):
        with pytest.raises(WorkflowError, match="no other place is read"):
            lower_bound(name)


def test_cancel_stops_a_run_and_the_next_is_right(server, object_info):
    prompt = saving(small_demo(object_info), "VAEDecode")
    expected = pictures(server, server.run(prompt)["saved"])
    running = server.queue(small_demo(object_info, DDPMInvertNoise={"steps": 999, "skip": 0}))
    for _ in server.polling(120):
        if "steps 999" in server.log:
            break
    server.request("/interrupt", {})
    with pytest.raises(WorkflowError, match="BDCLSEditSampler: cancelled"):
        server.wait(running)
    assert (pictures(server, server.run(prompt)["saved"]) == expected).all()
