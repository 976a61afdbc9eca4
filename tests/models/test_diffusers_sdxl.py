"""SDXL's conditioning and scales, against diffusers' own pipeline on random weights."""

import pytest
import torch
from safetensors.torch import save_file

from causal.editing import Batch, Rows
from causal.errors import CausalError
from causal.models.diffusers_models import SD_SCHEDULE, load_model, marked_schedule, trained_sigmas
from support.tiny_sdxl import save_tiny_sdxl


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
    ("marks", "prediction", "top"),
    [
        ([], None, 14.6),
        (["v_pred"], "v_prediction", 14.6),
        (["v_pred", "ztsnr"], "v_prediction", 4518),
    ],
)
def test_a_single_files_marker_keys_set_its_schedule(tmp_path, marks, prediction, top):
    save_file({key: torch.zeros(1) for key in ["weight", *marks]}, tmp_path / "model")
    settings = SD_SCHEDULE | marked_schedule(tmp_path / "model")
    assert settings.get("prediction_type") == prediction
    assert trained_sigmas(settings)[-1] == pytest.approx(top, rel=0.01)


def test_pickles_and_missing_models_are_refused(tmp_path):
    (tmp_path / "model.ckpt").write_bytes(b"")
    for name, message in (
        ("model.ckpt", "Pickled checkpoints are not read"),
        ("absent.safetensors", "does not exist"),
        ("", "could not be loaded"),
    ):
        with pytest.raises(CausalError, match=message):
            load_model(tmp_path / name)
