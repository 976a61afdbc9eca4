"""An SDXL checkpoint outside ComfyUI. The host's own converters write the file."""

import shutil

import comfy.diffusers_convert
import comfy.utils
import huggingface_hub.constants
import pytest
import torch
from safetensors.torch import save_file

import causal
from support.photos import photo
from support.tiny_sdxl import save_tiny_sdxl

TINY_UNET = {
    "num_res_blocks": [1, 1],
    "channel_mult": [1, 1],
    "transformer_depth": [0, 1],
    "transformer_depth_output": [0, 0, 1, 1],
    "transformer_depth_middle": 1,
}


def as_checkpoint(pipeline):
    convert, names = comfy.diffusers_convert, comfy.utils.unet_to_diffusers(TINY_UNET)
    small = {
        "text_model." + name.removeprefix("text_model."): weight
        for name, weight in pipeline.text_encoder.state_dict().items()
    }
    large = {f"transformer.{k}": v for k, v in pipeline.text_encoder_2.state_dict().items()}
    parts = {
        "model.diffusion_model.": {names[k]: v for k, v in pipeline.unet.state_dict().items()},
        "first_stage_model.": convert.convert_vae_state_dict(pipeline.vae.state_dict()),
        "conditioner.embedders.0.transformer.": small,
        "conditioner.embedders.1.model.": convert.convert_text_enc_state_dict_v20(large),
    }
    return {at + k: v.contiguous() for at, part in parts.items() for k, v in part.items()}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A folder, and the same weights as a checkpoint. Diffusers knows SDXL by text layer 10."""
    folder = tmp_path_factory.mktemp("sdxl")
    return folder, as_checkpoint(save_tiny_sdxl(folder, text_layers=10))


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    """Empty, on a machine with no network."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    return tmp_path / "hub"


@pytest.fixture
def load(saved, hub_cache, tmp_path):
    """Loads weights as a single file, with the tiny model's settings cached in SDXL's place."""
    cached, commit = hub_cache / "models--stabilityai--stable-diffusion-xl-base-1.0", "0" * 40
    weightless = shutil.ignore_patterns("*.safetensors")
    shutil.copytree(saved[0], cached / "snapshots" / commit, ignore=weightless)
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text(commit)

    def load(weights, **options):
        save_file(weights, tmp_path / "model.safetensors")
        return causal.load_model(tmp_path / "model.safetensors", device="cpu", **options)

    return load


def edited(model):
    world = causal.World(causal.read_graph("weather -> umbrella"))
    plan = causal.make_plan(world, "weather = sunny", "weather = rainy")
    # With no search, since on random weights its choices turn on rounding.
    settings = causal.Settings(steps=3, cfg=3, skip=0, method=causal.BDCLS.ddpm_inversion())
    return causal.edit(model, plan, photo("cat", 64), settings).pictures


def test_a_checkpoint_edits_as_its_folder_does(saved, load):
    folder, weights = saved
    model = load(weights)
    expected = edited(causal.load_model(folder, device="cpu"))
    result = edited(model)
    torch.testing.assert_close(result, expected, atol=1 / 255, rtol=0)
    untouched = model.vae.decode(model.vae.encode(photo("cat", 64)))
    assert (result - untouched).abs().mean() > 1 / 255


def test_half_precision_is_for_the_unet_and_never_the_vae(saved, load):
    model = load(saved[1], dtype=torch.float16)
    assert model.backend.unet.dtype == torch.float16
    assert model.vae.encode(photo("cat", 64)).dtype == torch.float32
    exact = load(saved[1])
    expected, untouched = edited(exact), exact.vae.decode(exact.vae.encode(photo("cat", 64)))
    # Rounding differs from one processor to the next, so it is set against the edit's own size.
    rounding, change = ((each - expected).abs().mean() for each in (edited(model), untouched))
    assert rounding < change / 10


@pytest.mark.parametrize(
    ("marks", "predicts_v", "top"),
    [([], False, 14.6), (["v_pred"], True, 14.6), (["v_pred", "ztsnr"], True, 4518)],
)
def test_marker_keys_set_the_schedule(saved, load, marks, predicts_v, top):
    backend = load(saved[1] | {mark: torch.zeros(1) for mark in marks}).backend
    assert backend.predicts_v == predicts_v
    assert backend.trained[-1] == pytest.approx(top, rel=0.01)


@pytest.mark.parametrize("mark", ["edm_mean", "edm_vpred.sigma_max"])
def test_a_checkpoint_with_another_kind_of_noise_is_refused(saved, load, mark):
    with pytest.raises(causal.CausalError, match=r"EDM.*ComfyUI"):
        load(saved[1] | {mark: torch.zeros(1)})


@pytest.mark.parametrize("part", ["conditioner.embedders.1", "first_stage_model", "model.diff"])
def test_a_checkpoint_that_lacks_a_part_is_refused(saved, load, part):
    with pytest.raises(causal.CausalError, match="not a whole SDXL checkpoint"):
        load({name: weight for name, weight in saved[1].items() if not name.startswith(part)})


@pytest.mark.parametrize(
    "ending", ["model.out.2.weight", "decoder.conv_out.weight", "9.mlp.fc1.weight", "ln_final.bias"]
)
def test_a_missing_weight_is_never_left_random(saved, load, ending):
    weights = {name: weight for name, weight in saved[1].items() if not name.endswith(ending)}
    assert len(weights) == len(saved[1]) - 1
    with pytest.raises(causal.CausalError, match=r"model\.safetensors"):
        load(weights)


def test_offline_the_message_says_what_a_first_load_needs(saved, hub_cache, tmp_path):
    save_file(saved[1], tmp_path / "model.safetensors")
    with pytest.raises(causal.CausalError, match=r"settings and tokenizers.*diffusers folder"):
        causal.load_model(tmp_path / "model.safetensors")
