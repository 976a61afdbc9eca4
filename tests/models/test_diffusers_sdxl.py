"""SDXL's conditioning and scales, against diffusers' own pipeline on random weights."""

from dataclasses import replace

import diffusers
import pytest
import torch

import causal
from causal.editing.diffusion import BatchPrompts, Setup
from causal.errors import CausalError
from causal.models.loading import load_model
from causal.models.sdxl import sdxl_model
from causal.pictures.batch_index import BatchIndex
from support.second_device import second_device
from support.tiny_sdxl import save_tiny_sdxl
from support.weights import drop_a_weight


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdxl")
    return save_tiny_sdxl(folder), load_model(folder, device="cpu")


def test_one_guided_step_and_its_picture_are_the_pipelines(both):
    pipeline, model = both
    noise = torch.randn(1, 4, 8, 12, generator=torch.Generator().manual_seed(0))
    pipeline.scheduler.register_to_config(timestep_spacing="trailing")
    settings = {"height": 64, "width": 96, "num_inference_steps": 1, "guidance_scale": 4}
    expected, picture = (
        pipeline(
            "a cat", negative_prompt="blur", latents=noise, output_type=kind, **settings
        ).images
        for kind in ("latent", "pt")
    )

    schedule, (prompt, negative) = (
        model.backend.schedule(1),
        map(model.encode_text, ("a cat", "blur")),
    )
    top = schedule.sigmas[0]
    setup = Setup(model.backend, noise, BatchIndex.of(1), prompt, (negative,), 4, schedule)
    batch = setup, BatchPrompts(prompt, prompt, (negative,), (negative,))
    denoised = model.backend.run(*batch, lambda loaded: loaded.denoise(top * noise, top, 0.0, 4))
    torch.testing.assert_close(denoised, expected, atol=1e-3, rtol=1e-3)
    decoded = model.vae.decode(model.backend.unscale(denoised))
    torch.testing.assert_close(decoded, picture.movedim(1, -1), atol=1e-3, rtol=0)
    scaled = model.backend.run(*batch, lambda loaded: loaded.latent)
    torch.testing.assert_close(scaled, 0.13025 * noise)
    assert (model.side, model.multiple) == (64, 64)


def test_a_long_prompt_loses_no_text(both):
    cat, dog = (both[1].encode_text("x" * 100 + f" {animal}") for animal in ("cat", "dog"))
    assert cat.tokens == 154
    assert torch.equal(cat.context[:, :77], dog.context[:, :77])
    assert not torch.allclose(cat.context[:, 77:], dog.context[:, 77:])


@pytest.mark.parametrize(
    ("fault", "message"),
    [("EDM", "EDM's noise"), ("sample", 'predicts "sample"'), ("inpainting", "for inpainting")],
)
def test_kin_that_would_be_misread_are_refused(tmp_path, fault, message):
    pipeline = save_tiny_sdxl(tmp_path)
    if fault == "EDM":  # As Playground 2.5 is.
        pipeline.scheduler = diffusers.EDMDPMSolverMultistepScheduler()
    elif fault == "sample":
        pipeline.scheduler.register_to_config(prediction_type="sample")
    else:
        pipeline.unet = type(pipeline.unet).from_config(pipeline.unet.config, in_channels=9)
    pipeline.save_pretrained(tmp_path)
    with pytest.raises(CausalError, match=f"{message}.*in ComfyUI"):
        load_model(tmp_path)


@pytest.mark.parametrize("part", ["unet", "vae", "text_encoder", "text_encoder_2"])
def test_a_missing_weight_is_named_and_never_left_random(tmp_path, part):
    save_tiny_sdxl(tmp_path)
    with pytest.raises(CausalError, match=f"lacks the weight .*{drop_a_weight(tmp_path / part)}"):
        load_model(tmp_path)


def test_pickled_broken_and_missing_models_are_refused(tmp_path):
    (tmp_path / "model.ckpt").write_bytes(b"")
    (tmp_path / "page.safetensors").write_text("<!doctype html><title>Sign in</title>")
    for name, message in (
        ("model.ckpt", "Pickled checkpoints are not read"),
        ("page.safetensors", "cannot be read.*Download it again"),
        ("absent.safetensors", "does not exist"),
        ("", "could not be loaded"),
    ):
        with pytest.raises(CausalError, match=message):
            load_model(tmp_path / name)


def test_a_folder_with_only_fp16_files_loads(both, tmp_path):
    both[0].save_pretrained(tmp_path, variant="fp16")
    assert all(".fp16." in file.name for file in tmp_path.rglob("*.safetensors"))
    model = load_model(tmp_path, device="cpu")
    assert torch.equal(model.encode_text("a cat").context, both[1].encode_text("a cat").context)
    assert torch.equal(model.backend.unet.conv_in.weight, both[0].unet.conv_in.weight)


def test_only_the_unet_and_the_vae_go_to_the_device_and_the_edit_is_the_same(tmp_path, caplog):
    def edited(model):
        scene = causal.SCENES["garden"]
        world = causal.World(causal.read_graph(scene.graph))
        plan = causal.make_plan(world, scene.facts, scene.change, variations=4)
        picture = torch.linspace(0, 1, 64).expand(1, 3, 64, 64).movedim(1, -1)
        return causal.edit(model, plan, picture, replace(model.settings, steps=2)).pictures

    save_tiny_sdxl(tmp_path)
    expected = edited(load_model(tmp_path))
    assert ("sees no GPU" in caplog.text) != torch.cuda.is_available()
    # diffusers itself loads by way of "meta", so only what follows the loading can run there.
    pipeline = diffusers.StableDiffusionXLPipeline.from_pretrained(tmp_path)
    with second_device() as device:
        model = sdxl_model(pipeline, device, str(tmp_path))
        assert (pipeline.unet.device, pipeline.vae.device) == (device, device)
        assert {pipeline.text_encoder.device.type, pipeline.text_encoder_2.device.type} == {"cpu"}
        torch.testing.assert_close(edited(model), expected, atol=1 / 255, rtol=0)


def test_a_picture_that_does_not_fit_is_decoded_in_tiles(tmp_path):
    def cramped(_, inputs):
        if inputs[0].shape[-1] > 64:
            raise torch.cuda.OutOfMemoryError

    save_tiny_sdxl(tmp_path)
    vae = load_model(tmp_path, device="cpu").vae
    latent = torch.randn(1, 4, 8, 96, generator=torch.Generator().manual_seed(0))
    whole = vae.decode(latent)
    vae.network.decoder.register_forward_pre_hook(cramped)
    assert (vae.decode(latent) - whole).abs().mean() < 0.2 * whole.std()
