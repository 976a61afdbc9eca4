"""Still pictures through a video model, whose VAE takes a batch for the frames of one clip."""

import json

import comfy.ldm.wan.vae
import comfy.sd
import comfy.supported_models
import pytest
import torch

from causal_edit.causal.planning.catalogue import SCENES
from scripts.host_nodes import call
from scripts.random_models import random_model, randomise
from support.host_models import WIDTH, text
from support.host_nodes import invert

WAN = {"dim": 48, "ffn_dim": 48, "num_heads": 2, "num_layers": 1, "text_dim": WIDTH}
WAN |= {"image_model": "wan2.1", "model_type": "t2v", "dtype": torch.float32}


@pytest.fixture
def wired():
    """What the judging nodes take, for an edit of two pictures."""
    model = random_model(comfy.supported_models.WAN21_T2V, WAN)
    network = comfy.ldm.wan.vae.WanVAE(dim=8, z_dim=16, temperal_downsample=[False, True, True])
    vae = comfy.sd.VAE(randomise(network).state_dict())
    _, clip, _, judge, source = call("CausalDemoLoader", count=2)
    latent = torch.cat([vae.encode(picture[None]) for picture in source])
    inversion = invert(model, latent, text(1), text(3), steps=2)
    edit = call("BDCLSEditSampler", inversion=inversion, target=text(2), search="off", depth="off")
    scene = SCENES["digits"]
    asked = {"facts": scene.facts, "change": scene.change, "variations": 1, "pictures": source}
    plan = call("BackdoorSet", graph=call("CausalGraph", text=scene.graph)[0], clip=clip, **asked)
    inputs = {"editor": edit[1], "vae": vae, "source": source, "plan": plan[0], "judge": judge}
    return inputs | {"edited": call("VAEDecode", vae=vae, samples=edit[0])[0]}


def test_metrics_take_each_picture_through_the_vae_alone(wired):
    scores = json.loads(call("SoundnessMetrics", trip_pictures=2, **wired)[2])
    vae, source = wired["vae"], wired["source"]
    alone = torch.cat([vae.decode(vae.encode(picture[None]))[0] for picture in source])
    floor = 255 * (alone - source).abs().mean().item()
    size, composition, _ = scores["distances"]
    assert size["vae"] == pytest.approx(floor, abs=0.01)
    assert composition["editor"] == pytest.approx(floor, abs=0.01)


def test_retry_gives_back_still_pictures(wired):
    result = call("CausalCheckAndRetry", retries=1, **wired)
    assert result[0].shape == wired["source"].shape
    assert result[2].count("\n| 1 ") >= 2  # Both of its attempts are listed.
