"""Stock nodes edit from our lists, and their pictures come back to be checked."""

import json

import numpy as np
import pytest

from scripts.server import WorkflowError
from scripts.workflow import only
from support.prompts import pictures, prompt_of, report_text, saving, small_demo

LOADERS = {
    "UNETLoader": 0,
    "LoraLoaderModelOnly": 0,
    "CLIPLoader": 1,
    "DualCLIPLoader": 1,
    "VAELoader": 2,
}


def showing(prompt, **outputs):
    shown = {k: {"class_type": "PreviewAny", "inputs": {"source": v}} for k, v in outputs.items()}
    return prompt | shown


def checked(server, prompt):
    """The JSON of Check Edits, the pictures that it kept, and all that was shown."""
    shown = server.run(showing(prompt, json=[only(prompt, "CausalCheckEdits"), 3]))
    kept = pictures(server, shown[only(prompt, "CausalSavePhoto")])
    return json.loads(shown["json"]["text"][0]), kept, shown


def has_umbrella(edited):
    return ((edited[:, :12, :, 0] - edited[:, :12, :, 1] > 80).sum((1, 2)) > 20).tolist()


def test_a_stock_sampler_makes_it_rain_in_the_garden_at_the_drawn_rate(server, object_info):
    prompt = prompt_of("garden_any_editor", object_info)
    scores, kept, shown = checked(server, prompt)

    assert kept.shape == (16, 32, 32, 3)
    assert len(np.unique(kept, axis=0)) == 16  # Each had a seed of its own.
    assert np.abs(np.median(kept[:, :3], (1, 2)) - (128, 135, 153)).max() < 12  # A grey sky.
    seen = [each["factors"]["umbrella"] for each in scores["pictures"]]
    assert [each["seen"] == "yes" for each in seen] == has_umbrella(kept)
    assert sum(each["passed"] is True for each in seen) >= 14
    (rate,) = scores["rates"]
    assert (rate["lower"], rate["upper"]) == pytest.approx((16 / 23, 18 / 23))
    assert rate["measured"] == pytest.approx(16 / 23, abs=0.13)
    assert sum(each["outcome"] == "pass" for each in scores["pictures"]) >= 12
    assert "Retries mended" in report_text(shown[only(prompt, "CausalCheckEdits")])


def test_candidates_mend_a_weak_editor_and_keep_the_drawn_mix(server, object_info):
    def run(candidates):
        changes = {"CausalDemoLoader": {"count": 1}, "KSampler": {"denoise": 0.7, "cfg": 2}}
        changes["CausalHandOutEdits"] = {"candidates": candidates}
        changes["CausalCheckEdits"] = {"retries": 0}
        scores, kept, _ = checked(server, prompt_of("garden_any_editor", object_info, **changes))
        drawn = [each["factors"]["umbrella"]["expected"] for each in scores["pictures"]]
        return sum(each["outcome"] == "pass" for each in scores["pictures"]), drawn, len(kept)

    (once, *mix), (best, *same_mix) = run(1), run(4)
    assert once < best
    assert mix == same_mix


def test_a_list_of_the_wrong_length_is_refused_with_advice(server, object_info):
    prompt = prompt_of("garden_any_editor", object_info)
    check = prompt[only(prompt, "CausalCheckEdits")]["inputs"]
    check["edited"] = check["source"]
    with pytest.raises(WorkflowError, match=r"16 edits, but 2 pictures came in.*Wire the"):
        server.run(prompt)


def test_causal_plan_serves_our_sampler_as_backdoor_set_does(server, object_info):
    prompt = saving(small_demo(object_info), "VAEDecode")
    expected = pictures(server, server.run(prompt)["saved"])
    planner, graph = only(prompt, "BackdoorSet"), only(prompt, "CausalGraph")
    asked = prompt[planner]["inputs"] | {"graph": prompt[graph]["inputs"]["text"], "pattern": ""}
    encoding = {"plan": [planner, 0], "clip": asked.pop("clip")}
    prompt[planner] = {"class_type": "CausalPlan", "inputs": asked}
    prompt[graph] = {"class_type": "CausalEncodePlan", "inputs": encoding}
    prompt[only(prompt, "DDPMInvertNoise")]["inputs"]["source"] = [graph, 0]
    prompt[only(prompt, "BDCLSEditSampler")]["inputs"]["target"] = [graph, 1]
    assert (pictures(server, server.run(prompt)["saved"]) == expected).all()


@pytest.mark.parametrize("name", ["qwen_image_edit", "flux_kontext"])
def test_an_instruction_editors_template_runs_on_a_small_random_model(server, object_info, name):
    def run(**plan):
        changes = {"CausalPlan": plan, "KSampler": {"steps": 1}, "CausalJudgeLoader": None}
        prompt = prompt_of(name, object_info, **changes)
        prompt["random"] = {"class_type": "RandomEditor", "inputs": {"name": name}}
        for kind in ("CausalCheckEdits", "CausalPlan"):
            del prompt[only(prompt, kind)]["inputs"]["judge"]
        # A quarter of the size each way: at the template's 1024 px, an edit takes half a minute.
        scale = prompt[only(prompt, "FluxKontextImageScale")]
        scale["class_type"] = "ImageScaleBy"
        scale["inputs"] |= {"upscale_method": "area", "scale_by": 0.5}
        stand_ins = {
            k: LOADERS[n["class_type"]] for k, n in prompt.items() if n["class_type"] in LOADERS
        }
        for node in prompt.values():
            for key, wire in node["inputs"].items():
                if isinstance(wire, list) and wire[0] in stand_ins:
                    node["inputs"][key] = ["random", stand_ins[wire[0]]]
        # A random model draws noise, which is refused, so its own pictures are looked at.
        raw = {"images": prompt[only(prompt, "CausalCheckEdits")]["inputs"]["edited"]}
        prompt["raw"] = {"class_type": "PreviewImage", "inputs": raw}
        scores, kept, shown = checked(server, {k: prompt[k] for k in prompt.keys() - stand_ins})
        assert kept.shape[1:] == (512, 512, 3)  # The photograph's size, and not the editor's.
        assert "is not edited" in report_text(shown[only(prompt, "CausalCheckEdits")])
        return scores, pictures(server, shown["raw"])

    scores, two = run(variations=2, descendants="likeliest")
    assert len(scores["drift"]) == 2
    assert np.abs(two[0] - two[1]).mean() > 1  # One instruction, and two seeds.
    _, (reworded,) = run(variations=1, descendants="likeliest", pattern="Only {change}, please.")
    assert 0 < np.abs(reworded - two[0]).mean() < np.abs(two[0] - two[1]).mean()
