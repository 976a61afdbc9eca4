"""Places on the nodes, and the six main nodes on a trained model in SDXL's latent space."""

import random
import shutil

import pytest
import torch
from PIL import Image

from benchmarks.photo_worlds.folders import crop
from benchmarks.photo_worlds.referee import referee
from benchmarks.photo_worlds.worlds import OUTDOORS, Case
from causal_edit.causal.pictures.places import Rect
from causal_edit.causal.pictures.tensors import to_uint8
from causal_edit.causal.planning.catalogue import SCENES
from causal_edit.nodes.host.files import model_folders
from scripts.host_nodes import call
from support.host_models import text
from support.host_nodes import report_text
from support.photos import photo

GARDEN = SCENES["garden"]
RAINY = {"weather": "rainy", "age": "old", "umbrella": "yes"}
ASKED = {"facts": "weather = rainy, age = old, umbrella = yes", "change": "umbrella = no"}


def test_typed_and_wired_places_reach_both_samplers():
    model, clip, vae, _, pictures = call("CausalDemoLoader", world="garden", count=1, **RAINY)
    mask = torch.zeros(1, 32, 32)
    mask[:, :9] = 1
    made = []
    for given in (
        {"places": "umbrella = 0,0,32,9"},
        {"place_mask": mask},
        {"places": "umbrella = mask 2; age = mask", "place_mask": torch.cat([mask.flip(1), mask])},
    ):
        plan = call("CausalPlan", graph=GARDEN.graph, **ASKED, pictures=pictures, **given)[0]
        made.append(call("CausalEdit", model=model, clip=clip, vae=vae, photo=pictures, plan=plan))
        assert made[-1].ui["causal_seen"][0]["places"]["umbrella"] == (0, 0, 32, 9)
    assert all(torch.equal(made[0][0], each[0]) for each in made)

    with pytest.raises(ValueError, match="Wire it into pictures"):
        call("CausalEncodePlan", plan=plan, clip=clip)
    source, target = call("CausalEncodePlan", plan=plan, clip=clip, pictures=pictures)
    negative, latent = call("CLIPTextEncode", clip=clip, text="")[0], vae.encode(pictures)
    given = {"latent": {"samples": latent}, "source": source, "negative": negative}
    inversion = call("DDPMInvertNoise", model=model, **given)[0]
    edited = call("BDCLSEditSampler", inversion=inversion, target=target)[0]["samples"]
    torch.testing.assert_close(vae.decode(edited), made[0][0], atol=2 / 255, rtol=0)


def test_a_place_for_no_factor_is_refused_by_the_plan():
    with pytest.raises(ValueError, match="parasol"):
        call("CausalPlan", graph=GARDEN.graph, **ASKED, places="parasol = 0,0,9,9")


@pytest.mark.xdist_group("photographs")
def test_backdoor_set_asks_the_detector_for_a_model_of_photographs():
    class Clip:
        tokenize = staticmethod(len)

        def encode_from_tokens_scheduled(self, length):
            return text(length)

    graph = call("CausalGraph", text='spoon: no "", yes "a spoon"')[0]
    asked = {"graph": graph, "facts": "spoon = yes", "change": "spoon = no"}
    target = call("BackdoorSet", **asked, clip=Clip(), pictures=photo("coffee"))[2]
    (change,) = target[0][1]["causal_edit"].steering.rows[0].changes
    found, spoon = change.place.bounds, Rect.of((322, 65, 425, 328), (400, 600))
    assert found.shared_with(spoon).area > max(0.9 * spoon.area, 0.5 * found.area)


@pytest.mark.xdist_group("photographs")
def test_the_six_nodes_remove_a_shadow_and_add_an_umbrella_with_sdxls_vae_and_defaults():
    model_folders()[0].mkdir(parents=True, exist_ok=True)
    shutil.copy(OUTDOORS.model_file, model_folders()[0])
    model, clip, vae, judge = call("CausalMiniatureLoader", miniature=OUTDOORS.model_file.name)
    case = Case("added", (0, 1, 0, 1), (1, 1, 1, 0))
    ground = crop(Image.fromarray(to_uint8(photo("cat")[0])), random.Random(0), 0.9)
    picture, masks = OUTDOORS.render(ground, case.old, 3)
    pictures = picture.movedim(0, 2)[None]

    rules = "umbrella = yes if weather = rainy\nshadow = no if weather = rainy\n"
    rules += "umbrella = no if weather = sunny\nshadow = yes if weather = sunny"
    graph = call("CausalGraph", text=OUTDOORS.graph + rules)[0]
    places = "; ".join(f"{name} = {box}" for name, box in OUTDOORS.boxes(masks).items())
    facts = ", ".join(map(" = ".join, OUTDOORS.facts(case.old).items()))
    asked = {"facts": facts, "change": "weather = rainy", "pictures": pictures, "places": places}
    plan, source, target, *_ = call("BackdoorSet", graph=graph, clip=clip, **asked)
    given = {"latent": {"samples": vae.encode(pictures)}, "source": source}
    negative = call("CLIPTextEncode", clip=clip, text="")[0]
    inversion = call("DDPMInvertNoise", model=model, negative=negative, **given)[0]
    result = call("BDCLSEditSampler", inversion=inversion, target=target)
    edited = vae.decode(result[0]["samples"])

    assert "steps 19, guidance 7.5" in report_text(result)
    assert referee(OUTDOORS, case, ground, 3, edited[0].movedim(2, 0)).right == [True] * 4
    bound = call(
        "CounterfactualBound", plan=plan, query="umbrella = yes", judge=judge, edited=edited
    )
    assert "1 of 1" in report_text(bound)
