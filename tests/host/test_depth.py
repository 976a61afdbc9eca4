"""Absent words and depth by region, through the nodes on the trained garden model."""

from types import SimpleNamespace

import comfy.model_management
import pytest
import torch

from causal_edit.causal.models import garden
from causal_edit.causal.models.miniature.files import load_miniature
from causal_edit.causal.models.model import MINIATURE_SETTINGS, SDXL_SETTINGS
from causal_edit.causal.planning.catalogue import SCENES
from causal_edit.nodes.host.miniature import host_model
from scripts.host_nodes import call
from support.analytic import recorded
from support.host_models import watch_calls
from support.host_nodes import BY_REGION, edit, invert, levels_of, report_text

SUNNY = {"weather": "sunny", "age": "old", "umbrella": "no"}
RAINY = {"weather": "rainy", "age": "old", "umbrella": "yes"}


def scene(facts, change, count=4, negative="", **planning):
    model, clip, vae, _, pictures = call("CausalDemoLoader", world="garden", count=count, **facts)
    stated = ", ".join(f"{name} = {value}" for name, value in facts.items())
    graph = call("CausalGraph", text=SCENES["garden"].graph)[0]
    asked = {"facts": stated, "change": change, "pictures": pictures} | planning
    plan, source, target, *_ = call("BackdoorSet", graph=graph, clip=clip, **asked)
    negative, latent = call("CLIPTextEncode", clip=clip, text=negative)[0], vae.encode(pictures)

    def inverted(model=model, **settings):
        return invert(model, latent, source, negative, **settings)

    return SimpleNamespace(**locals())


def red_pixels(pictures):
    sky = pictures[:, :12]
    return sky[..., 0] - sky[..., 1:].amax(-1) > 0.3


def umbrellas(pictures):
    return int((red_pixels(pictures).sum((1, 2)) > 10).sum())


@pytest.mark.parametrize(
    ("cfg", "negative", "most"), [(1.0, "", 1), (1.5, "", 1), (4.0, "", 1), (4.0, "photo", 2)]
)
def test_absent_words_alone_withhold_an_umbrella(cfg, negative, most):
    """With no regions. A negative of the user's own shares the attention with the absent words,
    which then hold back fewer. The next test shows that the default edit withholds them all."""
    it = scene(SUNNY, "weather = rainy, umbrella = no", count=8, negative=negative)
    inversion = it.inverted(steps=8, cfg=cfg)
    same_words = call("CLIPTextEncode", clip=it.clip, text=it.plan.rows[0].target_prompt)[0]
    steered, unsteered = (
        it.vae.decode(edit(inversion, target, search="off", first_thetas="full"))
        for target in (it.target, same_words)
    )
    assert umbrellas(unsteered) >= 3
    assert umbrellas(steered) <= min(most, umbrellas(unsteered) / 3)


def test_the_default_edit_withholds_every_umbrella_beside_a_negative():
    it = scene(SUNNY, "weather = rainy, umbrella = no", count=8, negative="photo")
    inversion = it.inverted(**levels_of(MINIATURE_SETTINGS))
    assert umbrellas(it.vae.decode(edit(inversion, it.target, **BY_REGION))) == 0


def test_the_targets_negative_is_the_users_and_the_absent_words_and_the_sources_is_the_users():
    it = scene(SUNNY, "weather = rainy, umbrella = no", count=1, negative="young lady")
    model, calls = watch_calls(it.model)
    edit(it.inverted(model, steps=1), it.target, search="off", first_thetas="full")
    users, absent = it.negative[0][0][0], it.clip.encoder.encode("holding an umbrella").context[0]
    inverting, editing = calls[0][2]["c_crossattn"], calls[-1][2]["c_crossattn"]
    assert any(torch.equal(row, users) for row in inverting)
    assert any(torch.equal(row, torch.cat([users, absent])) for row in editing)


def test_an_umbrella_is_removed_and_the_mask_shows_where():
    it = scene(RAINY, "weather = sunny, umbrella = no")
    inversion = it.inverted(**levels_of(MINIATURE_SETTINGS))
    latent, _, _, regions = call(
        "BDCLSEditSampler", inversion=inversion, target=it.target, **BY_REGION
    )
    shallow = edit(inversion, it.target, **BY_REGION | {"depth": "off"})
    assert (umbrellas(it.vae.decode(latent["samples"])), umbrellas(it.vae.decode(shallow))) == (
        0,
        4,
    )
    assert regions.shape == (4, 32, 32)
    assert regions[:, :12][red_pixels(it.pictures)].mean() > 0.6
    assert regions[:, 18:].mean() < 0.02


def test_the_report_has_the_passes_that_the_network_made():
    it = scene(SUNNY, "weather = rainy", count=1, descendants="likeliest")
    model, calls = watch_calls(it.model)
    inversion = it.inverted(model, **levels_of(SDXL_SETTINGS))
    result = call("BDCLSEditSampler", inversion=inversion, target=it.target, **BY_REGION)
    assert result[3].any()
    assert f"{sum(len(x) for x, _, _ in calls)} passes in all" in report_text(result)
    assert max(sigma.max() for _, sigma, _ in calls) == model.model.model_sampling.sigma_max


@pytest.mark.usefixtures("in_full")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_a_null_edit_and_strength_0_are_exact_in_every_precision(dtype):
    model = host_model(load_miniature(garden.MODEL_FILE), dtype)
    settings = levels_of(SDXL_SETTINGS) | {"steps": 2}
    null, real = (scene(RAINY, c, 1, "photo") for c in ("weather = rainy", "umbrella = no"))
    assert real.plan.rows[0].absent
    for it, strength in ((null, 1.0), (real, 0.0)):
        inversion = it.inverted(model, **settings)
        assert torch.equal(edit(inversion, it.target, strength=strength, **BY_REGION), it.latent)
    assert (edit(inversion, real.target, **BY_REGION) - real.latent).abs().max() > 0.5


@pytest.mark.usefixtures("in_full")
def test_guidance_is_joined_or_split_for_a_whole_batch(monkeypatch):
    """The host chooses by the memory free at each call, and in fp16 the two ways differ."""
    it = scene(SUNNY, "weather = sunny", count=1)
    model, calls = watch_calls(host_model(load_miniature(garden.MODEL_FILE), torch.float16))
    real, tight = comfy.model_management.get_free_memory, [False]

    def fickle(*arguments, **options):
        scarce = calls and not options and len(arguments) < 2 and (len(calls) % 2 or tight[0])
        return 1 if scarce else real(*arguments, **options)

    monkeypatch.setattr(comfy.model_management, "get_free_memory", fickle)
    recorded(inversion := it.inverted(model, cfg=7.5, steps=2))
    assert {len(x) for x, _, _ in calls} == {2}
    tight[0], inverting = True, len(calls)
    assert torch.equal(edit(inversion, it.target, search="off"), it.latent)
    assert {len(x) for x, _, _ in calls[inverting:]} == {1}


def test_the_nodes_and_diffusers_make_the_same_edit(garden_model):
    import causal

    it = scene(RAINY, "weather = sunny", count=2, variations=2)
    inside = edit(it.inverted(**levels_of(MINIATURE_SETTINGS)), it.target, **BY_REGION)
    world = causal.World(causal.read_graph(SCENES["garden"].graph))
    plan = causal.make_plan(world, it.stated, it.change, pictures=2, variations=2)
    outside = causal.edit(garden_model, plan, it.pictures).pictures
    torch.testing.assert_close(it.vae.decode(inside), outside, atol=2 / 255, rtol=0)


def test_the_demo_model_is_cast_as_it_loads(monkeypatch):
    """With dynamic VRAM, newer hosts' layers adopt the file's fp16 tensors as they are."""
    if memory := getattr(comfy, "memory_management", None):
        monkeypatch.setattr(memory, "aimdo_enabled", True)
    model = call("CausalDemoLoader", world="garden")[0]
    assert {weight.dtype for weight in model.model.diffusion_model.parameters()} == {torch.float32}


def test_words_that_the_demo_model_cannot_read_are_named():
    clip = call("CausalDemoLoader", world="digits")[1]
    graph, asked = call("CausalGraph", text=SCENES["garden"].graph)[0], SCENES["garden"]
    with pytest.raises(ValueError, match='cannot change weather: it cannot read "rainy"'):
        call("BackdoorSet", graph=graph, clip=clip, facts=asked.facts, change=asked.change)


def test_the_six_nodes_as_they_are_added_give_causal_edits_edit_and_say_how():
    it = scene(RAINY, "weather = sunny, umbrella = no", count=2)
    given = {"latent": {"samples": it.latent}, "source": it.source, "negative": it.negative}
    inverted = call("DDPMInvertNoise", model=it.model, **given)
    result = call("BDCLSEditSampler", inversion=inverted[0], target=it.target)
    loaded = {"model": it.model, "clip": it.clip, "vae": it.vae}
    whole = call("CausalEdit", **loaded, photo=it.pictures, plan=it.plan)[0]
    # Causal Edit puts the photograph's own pixels back where little changed.
    by_steps = it.vae.decode(result[0]["samples"])
    assert (by_steps - whole).abs().mean() < 0.05 * (by_steps - it.pictures).abs().mean()
    assert umbrellas(by_steps) == 0
    assert "Miniature: steps 13, guidance 4, skip 0.4, unguided 0.35." in report_text(inverted)
    assert str(MINIATURE_SETTINGS) in report_text(result)
    assert "2 edits: Places: weather all over the picture; umbrella by the model." in report_text(
        result
    )


def test_a_seed_of_0_is_the_plans():
    it = scene(SUNNY, "weather = rainy", count=1, seed=5)
    assert [it.inverted(seed=seed, steps=1).setup.seed for seed in (0, 9)] == [5, 9]
