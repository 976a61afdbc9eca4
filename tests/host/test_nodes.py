"""Plans, wiring, judges and photographs, through the nodes."""

import json
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import pytest
import torch

from causal_edit.causal.planning.catalogue import SCENES
from causal_edit.nodes.host.files import model_folders
from scripts.environment import ROOT
from scripts.host_nodes import call
from support.host_models import latent_for, noise, sdxl, text, with_controlnet
from support.host_nodes import edit, invert, report_text
from support.vgg import provide_backbone

SCENE = SCENES["digits"]


@pytest.fixture
def demo():
    model, clip, vae, judge, pictures = call("CausalDemoLoader", count=2)
    graph = call("CausalGraph", text=SCENE.graph)[0]

    def plan(**inputs):
        usual = {"facts": SCENE.facts, "change": SCENE.change, "pictures": pictures, "clip": clip}
        return call("BackdoorSet", graph=graph, **usual | {"variations": 2} | inputs)

    negative = call("CLIPTextEncode", clip=clip, text="")[0]

    def inverted(source, negative=negative):
        return invert(model, vae.encode(pictures), source, negative, steps=8, cfg=1.5)

    return SimpleNamespace(**locals())


def test_conditioning_has_a_batch_row_for_each_row_of_the_plan(demo):
    plan, source, target, source_text, target_text, _ = demo.plan(variations=4)
    assert [(row.picture, row.variation) for row in plan.rows] == [divmod(n, 4) for n in range(8)]
    assert (len(source), len(target), len(source_text.splitlines())) == (1, 1, 2)
    assert len(set(target_text.splitlines())) == 2
    for context, words in zip(target[0][0], target_text.splitlines(), strict=True):
        assert torch.equal(context, call("CLIPTextEncode", clip=demo.clip, text=words)[0][0][0][0])


def test_prompts_of_unequal_length_share_a_batch_and_the_inversion(demo):
    class ByLength:
        def tokenize(self, words):
            return words

        def encode_from_tokens_scheduled(self, words):
            return text(sum(map(ord, words)), tokens=154 if "thick" in words else 77)

    plan, source, target, *_ = demo.plan(clip=ByLength(), variations=4, pictures=None)
    assert source[0][0].shape == target[0][0].shape == (4, 154, 64)
    model = sdxl()
    inversion = invert(model, latent_for(model), source, text(3))
    twins = max(Counter(row.target_prompt for row in plan.rows).values()) - 1
    assert f"{8 + 6 * twins + 38} passes in all" in report_text(
        call("BDCLSEditSampler", inversion=inversion, target=target, search="off", depth="off")
    )


def test_miswiring_is_caught(demo):
    _, source, target, *_ = demo.plan()
    controlled, _ = with_controlnet(target, demo.negative, noise(0, 1, 8, 8, 3))
    for wrong in (target, controlled):
        with pytest.raises(ValueError, match="target output is wired to the source input"):
            demo.inverted(wrong)
    with pytest.raises(ValueError, match="source output is wired to the negative input"):
        demo.inverted(source, negative=source)
    with pytest.raises(ValueError, match="plan is for 1 picture, but the latent holds 2"):
        demo.inverted(demo.plan(pictures=None)[1])
    inversion = demo.inverted(source, call("ConditioningZeroOut", conditioning=source)[0])
    with pytest.raises(ValueError, match="source output is wired to the target input"):
        edit(inversion, source)
    with pytest.raises(ValueError, match="target is for 2 pictures x 3 variations"):
        edit(inversion, demo.plan(variations=3)[2])
    with pytest.raises(ValueError, match="no text encoder"):
        demo.plan(clip=None)


def test_with_no_valid_set_it_still_plans_and_names_what_to_state(demo):
    result = demo.plan(facts="digit = 1")
    assert "do not name all that must be held" in report_text(result)
    assert result[0].backdoor.unlabelled == ("ink",)
    assert "digit 7" in result[4]


def test_factor_groups_give_any_number_of_causes():
    causes = [call("CausalFactor", name=name)[0] for name in "abcdef"]
    group = call("CausalFactorGroup", **{f"factor_{n}": causes[n - 1] for n in range(1, 5)})[0]
    effect = call("CausalFactor", name="z", cause_1=group, cause_2=causes[4], cause_4=causes[5])[0]
    world, _, mermaid, dagitty = call("CausalGraph", text="z -> y", factor_3=effect)
    assert world.graph.factors["z"].causes == tuple("abcdef")
    for exported in (mermaid, dagitty):
        assert call("CausalGraph", text=exported)[0].graph == world.graph


def test_read_edit_retry_and_score(demo):
    reading = {"graph": demo.graph, "judge": demo.judge, "pictures": demo.pictures}
    read = call("CausalReadPicture", **reading)[0]
    assert demo.plan(facts="", read=read)[0].rows == demo.plan()[0].rows
    assert "judge sees red in 2" in report_text(demo.plan(facts="ink = green", read=read))

    plan, source, target, *_ = demo.plan(facts="", read=read, pictures=None)
    settings = {"search": "off", "first_thetas": "full"}
    latent, editor, *_ = call(
        "BDCLSEditSampler", inversion=demo.inverted(source), target=target, **settings
    )
    edited = demo.vae.decode(latent["samples"])
    edited[1] = demo.pictures[0]
    inputs = {
        "editor": editor,
        "vae": demo.vae,
        "source": demo.pictures,
        "plan": plan,
        "judge": demo.judge,
    }
    retried = call("CausalCheckAndRetry", edited=edited, **inputs)
    assert "Retries mended 1 picture" in report_text(retried)
    for pictures, second in ((edited, "fail"), (retried[0], "pass")):
        scores = json.loads(call("SoundnessMetrics", edited=pictures, **inputs)[2])
        assert [each["outcome"] for each in scores["pictures"]] == ["pass", second, "pass", "pass"]
    provide_backbone(model_folders()[0])
    quick = {"distance": "L1 and LPIPS", "null_rounds": 0, "cycles": 0}
    distances = json.loads(call("SoundnessMetrics", edited=edited, **inputs, **quick)[2])[
        "distances"
    ]
    assert [(d["distance"], d["editor"] > 100 * d["vae"]) for d in distances] == [
        ("L1", True),
        ("LPIPS", True),
    ]
    lower, upper, *_ = call("CounterfactualBound", plan=plan, query="bar_width = thick")
    assert (lower, upper) == pytest.approx((13 / 18, 5 / 6))


def test_a_4000_by_3000_photo_comes_back_with_its_face(demo):
    photo, face = noise(0, 1, 3000, 4000, 3).sigmoid(), torch.zeros(1, 3000, 4000)
    face[:, 1001:1502, 1003:1504] = 1
    small, keep, fit = call("CausalFitPhoto", pictures=photo, keep_mask=face, megapixels=0.01)
    words = [call("CLIPTextEncode", clip=demo.clip, text=t)[0] for t in ("red ink", "green bar")]
    inversion = invert(
        demo.model, demo.vae.encode(small), words[0], words[0], cfg=1, steps=1, allow_oversize=True
    )
    edited = demo.vae.decode(edit(inversion, words[1], keep_mask=keep))
    unchanged = (call("CausalRestorePhoto", fit=fit, edited=edited)[0] == photo).all(-1)
    assert torch.equal(unchanged, face > 0)


@pytest.mark.xdist_group("photographs")
def test_a_judge_outside_the_list_is_refused():
    with pytest.raises(ValueError, match="Use one of: HuggingFaceTB"):
        call("CausalJudgeLoader", name="../../elsewhere")


def test_the_pack_starts_without_any_of_its_own_requirements(tmp_path):
    """Which also keeps start-up short, and lets the sampling nodes run when one is missing."""
    script = """
import sys, pathlib
from scripts.in_process import load_host
load_host(pathlib.Path(sys.argv[1]))
import nodes
sys.modules.update(dict.fromkeys(["cachetools", "networkx", "matplotlib", "lpips", "diffusers"]))
from scripts.host_nodes import call
model, clip, vae, _, pictures = call("CausalDemoLoader", count=1)
words = call("CLIPTextEncode", clip=clip, text="")[0]
latent = {"samples": vae.encode(pictures)}
print(call("DDPMInvertNoise", model=model, latent=latent, source=words, negative=words, steps=1)[0])
"""
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path], cwd=ROOT, text=True)
    assert "Inversion of 1 picture" in printed
