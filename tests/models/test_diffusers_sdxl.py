"""SDXL's conditioning and scales, against diffusers' own pipeline on random weights."""

import diffusers
import pytest
import torch

from causal.editing import Batch, Rows
from causal.errors import CausalError
from causal.models.diffusers_models import load_model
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
    batch = Batch(noise, Rows.of(1), prompt, prompt, (negative,), 4, schedule, 0)
    denoised = model.backend.run(
        batch, lambda denoise, _: denoise(top * noise, top, torch.zeros(1))
    )
    torch.testing.assert_close(denoised, expected, atol=1e-3, rtol=1e-3)
    decoded = model.vae.decode(model.backend.unscale(denoised))
    torch.testing.assert_close(decoded, picture.movedim(1, -1), atol=1e-3, rtol=0)
    scaled = model.backend.run(batch, lambda _, latent: latent)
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
