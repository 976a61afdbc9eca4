"""What artists plug in changes the edit; what cannot work is refused."""

import comfy.hooks
import pytest
import torch

from scripts.host_nodes import call
from support.host_models import (
    latent_for,
    lora_weights,
    noise,
    sd3,
    sdxl,
    text,
    with_controlnet,
    with_lora,
)
from support.host_nodes import edit, invert

pytestmark = pytest.mark.usefixtures("in_full")
SOURCE, TARGET, NEGATIVE = text(1), text(2), text(3)
HINTS = noise(4, 2, 64, 64, 3).sigmoid()


def patch(node_id, **settings):
    return lambda model: call(node_id, model=model, **settings)[0]


def edited(model, source=SOURCE, target=TARGET, negative=NEGATIVE):
    return edit(invert(model, latent_for(model), source, negative), target)


@pytest.mark.parametrize(
    "apply",
    [
        with_lora,
        patch("FreeU_V2"),
        patch("PerturbedAttentionGuidance"),
        patch("RescaleCFG"),
        patch("APG", momentum=0.0, eta=0.3),
    ],
    ids=["LoRA", "FreeU", "PAG", "RescaleCFG", "APG without momentum"],
)
def test_a_patch_changes_the_edit_and_keeps_the_null_edit(apply):
    plain, model = edited(sdxl()), apply(sdxl())
    assert (edited(model) - plain).abs().mean() > 0.01
    torch.testing.assert_close(edited(model, target=text(1)), latent_for(model), atol=1e-5, rtol=0)


def test_the_target_inherits_the_sources_controlnet_and_its_range():
    model = sdxl()
    results = [edited(model)]
    for end in (1.0, 0.4):
        source, negative = with_controlnet(SOURCE, NEGATIVE, HINTS[:1], end_percent=end)
        null = edited(model, source, text(1), negative)
        torch.testing.assert_close(null, latent_for(model), atol=1e-5, rtol=0)
        results.append(edited(model, source, TARGET, negative))
    assert torch.pdist(torch.cat(results).flatten(1)).min() > 0.1


def test_each_picture_keeps_its_own_hints_in_any_batch():
    model = sdxl()

    def editor(hints):
        source, negative = with_controlnet(*with_controlnet(SOURCE, NEGATIVE, hints), hints)
        inversion = invert(model, latent_for(model, 2), source, negative)
        return call(
            "BDCLSEditSampler", inversion=inversion, target=TARGET, search="off", depth="off"
        )[1]

    both = editor(HINTS)
    second_alone = both.select([1]).run().latent
    torch.testing.assert_close(both.run().latent[1:], second_alone, atol=2e-3, rtol=0)
    one_for_all = editor(HINTS[1:]).select([1]).run().latent
    torch.testing.assert_close(one_for_all, second_alone, atol=2e-3, rtol=0)
    assert (editor(HINTS[:1]).select([1]).run().latent - second_alone).abs().mean() > 0.01
    with pytest.raises(ValueError, match="ControlNet image is a batch of 4"):
        editor(HINTS.repeat(2, 1, 1, 1))


@pytest.mark.parametrize(
    "apply", [patch("APG", momentum=0.5), patch("APG", momentum=-0.3), patch("EasyCache")]
)
def test_a_patch_that_keeps_state_is_refused(apply):
    with pytest.raises(ValueError, match="keeps state between calls"):
        edited(apply(sdxl()))


def test_the_negative_may_be_combined_and_ranged():
    negative = text(3, end_percent=0.3) + text(4, start_percent=0.3)
    assert (edited(sdxl(), negative=negative) - edited(sdxl())).abs().mean() > 0.01


@pytest.mark.parametrize("role", ["source", "target"])
@pytest.mark.parametrize(
    ("conditioning", "message"),
    [
        (text(4) + text(5), r"combines 2 entries.*Concat"),
        (text(4, area=(4, 4, 0, 0)), r"limited to an area.*keep mask"),
        (text(4, mask=torch.ones(1, 8, 8)), "limited to an area"),
        (text(4, start_percent=0.5, end_percent=1.0), "covers only some steps"),
        (text(4, rows=3), "batch of 3"),
        (text(4, cross_attn_controlnet=noise(1, 1, 77, 64)), 'differ in "crossattn_controlnet"'),
    ],
)
def test_conditioning_that_cannot_be_mixed_is_refused(role, conditioning, message):
    with pytest.raises(ValueError, match=message):
        edited(sdxl(), **{role: conditioning})


def test_a_controlnet_on_the_target_alone_is_refused():
    target, _ = with_controlnet(TARGET, NEGATIVE, HINTS[:1])
    with pytest.raises(ValueError, match="a ControlNet that the source lacks"):
        edited(sdxl(), target=target)


def test_joint_attention_refuses_prompts_of_unequal_length():
    with pytest.raises(ValueError, match="different token counts"):
        edited(sd3(), target=text(2, tokens=154))


def test_a_lora_hook_changes_the_edit_and_one_with_keyframes_is_refused():
    model = sdxl()
    hook = comfy.hooks.create_hook_lora(lora_weights(), 1.0, 0.0)
    hooked = text(1, hooks=hook)
    assert (edited(model, hooked) - edited(model)).abs().mean() > 0.01
    torch.testing.assert_close(edited(model, hooked, text(1)), latent_for(model), atol=1e-5, rtol=0)

    frames = call("CreateHookKeyframe", strength_mult=0.0, start_percent=0.0)[0]
    frames = call("CreateHookKeyframe", start_percent=0.5, prev_hook_kf=frames)[0]
    timed = call("SetHookKeyframes", hooks=hook, hook_kf=frames)[0]
    with pytest.raises(ValueError, match="hook with keyframes"):
        edited(model, text(1, hooks=timed))


def test_regions_and_deep_levels_run_under_a_controlnet():
    model = sdxl()
    source, negative = with_controlnet(SOURCE, NEGATIVE, HINTS)
    inversion = invert(model, latent_for(model, 2), source, negative, skip=0.3)
    shallow, deep = (edit(inversion, TARGET, depth=d) for d in ("off", "beyond regions"))
    assert (deep - shallow).abs().mean() > 0.01
    null = edit(inversion, text(1), depth="beyond regions")
    torch.testing.assert_close(null, latent_for(model, 2), atol=1e-5, rtol=0)


def test_variations_with_hints_of_their_own_share_nothing():
    model, clip, vae, _, pictures = call("CausalDemoLoader", world="garden", count=1)
    graph = call("CausalGraph", text='weather: sunny "a sunny day", rainy "a rainy day"')[0]
    asked = {"facts": "weather = sunny", "change": "weather = rainy", "variations": 2}
    _, source, *_ = call("BackdoorSet", graph=graph, clip=clip, **asked)
    blank = call("CLIPTextEncode", clip=clip, text="")[0]
    marks = []
    for count in (1, 2):
        extras = source[0][1] | {"concat_mask": torch.rand(count, 1, 16, 16)}
        inversion = invert(model, vae.encode(pictures), [[source[0][0], extras]], blank, steps=1)
        marks.append(len(set(inversion.setup.marks)))
    assert marks == [1, 2]
