"""Models that attend to text and picture jointly: unpadded prompts, and reference pictures."""

import zlib

import comfy.supported_models as kinds
import pytest
import torch
from comfy.ldm.flux.model import FluxParams

from causal_edit.causal.planning.catalogue import SCENES
from scripts.host_nodes import call
from scripts.random_models import random_model
from support.host_models import WIDTH, noise, text, watch_calls
from support.host_nodes import BY_REGION, edit, invert

pytestmark = pytest.mark.usefixtures("in_full")
SCENE = SCENES["garden"]
QWEN = {"image_model": "qwen_image", "num_layers": 1, "num_attention_heads": 1}
QWEN |= {"joint_attention_dim": WIDTH, "dtype": torch.float32}
Z_IMAGE = {"image_model": "lumina2", "in_channels": 16, "dim": 256, "n_heads": 2, "n_kv_heads": 2}
Z_IMAGE |= {"n_layers": 1, "n_refiner_layers": 1, "cap_feat_dim": WIDTH, "qk_norm": True}
Z_IMAGE |= {"axes_dims": [32, 48, 48], "axes_lens": [300, 64, 64], "z_image_modulation": True}
Z_IMAGE |= {"dtype": torch.float32}
FLUX = {"image_model": "flux", "in_channels": 16, "out_channels": 16, "patch_size": 2}
FLUX |= {"vec_in_dim": WIDTH, "context_in_dim": WIDTH, "hidden_size": 32, "mlp_ratio": 1.0}
FLUX |= {"num_heads": 2, "depth": 1, "depth_single_blocks": 1, "axes_dim": [4, 6, 6]}
FLUX |= {"theta": 10000, "qkv_bias": True, "guidance_embed": True}
FLUX |= {"txt_ids_dims": []} if "txt_ids_dims" in FluxParams.__annotations__ else {}
FLUX |= {"dtype": torch.float32}
UNPADDED = {
    "Qwen-Image": (kinds.QwenImage, QWEN, (16, 1, 4, 4)),
    "Z-Image": (kinds.ZImage, Z_IMAGE, (16, 4, 4)),
}


class UnpaddedClip:
    """A token for each letter, with a mask of ones, as Z-Image's encoder gives."""

    def tokenize(self, words):
        return words

    def encode_from_tokens_scheduled(self, words):
        tokens = len(words) + 3
        context = noise(zlib.crc32(words.encode()), 1, tokens, WIDTH)
        return [[context, {"pooled_output": None, "attention_mask": torch.ones(1, tokens)}]]


def planned(clip, **inputs):
    graph = call("CausalGraph", text=SCENE.graph)[0]
    asked = {"facts": SCENE.facts, "change": SCENE.change, "variations": 2} | inputs
    return call("BackdoorSet", graph=graph, clip=clip, **asked)


@pytest.mark.parametrize("name", UNPADDED)
def test_unpadded_prompts_reach_the_model_as_they_were_encoded(name):
    kind, config, shape = UNPADDED[name]
    (model, calls), clip = watch_calls(random_model(kind, config)), UnpaddedClip()
    plan, source, target, *_ = planned(clip, variations=4)
    assert target[0][0].shape[1] == max(len(row.target_prompt) for row in plan.rows) + 3
    latent, blank = noise(0, 1, *shape), clip.encode_from_tokens_scheduled("")
    inversion = invert(model, latent, source, blank, skip=0.3)

    calls.clear()
    with pytest.raises(ValueError, match=r"different token counts.*Set search to off"):
        edit(inversion, target)
    assert not calls

    edited = edit(inversion, target, **BY_REGION)
    assert (edited - latent).flatten(1).abs().mean(1).min() > 1e-3
    given = [context for _, _, conds in calls for context in conds["c_crossattn"]]
    for words in (row.target_prompt for row in plan.rows):
        own = clip.encode_from_tokens_scheduled(words)[0][0][0]
        assert any(torch.equal(context, own) for context in given), words
    unmoved = edit(inversion, target, strength=0.0, **BY_REGION)
    torch.testing.assert_close(unmoved, latent.expand_as(unmoved), atol=1e-5, rtol=0)


def test_each_row_gets_its_own_pictures_reference_and_the_target_inherits_it():
    class PaddedClip(UnpaddedClip):
        def encode_from_tokens_scheduled(self, words):
            return text(len(words))

    model, calls = watch_calls(random_model(kinds.Flux, FLUX))
    latent = noise(0, 2, 16, 4, 4)
    _, source, target, *_ = planned(PaddedClip(), pictures=torch.zeros(2, 8, 8, 3))
    source = call("ReferenceLatent", conditioning=source, latent={"samples": latent})[0]
    inversion = invert(model, latent, source, text(0), cfg=1.0, steps=1)
    edit(inversion, target, **BY_REGION)

    def pictures_seen(some):
        scaled = model.model.process_latent_in(latent)
        references = torch.cat([conds["ref_latents"][0] for _, _, conds in some])
        return torch.cdist(references.flatten(1), scaled.flatten(1)).argmin(1)

    stages = pictures_seen(calls).unique_consecutive().view(-1, 2)
    assert stages.tolist() == [[0, 1]] * len(stages)
