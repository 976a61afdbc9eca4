"""The defaults of each family, how they are stated, and the digest of a model's files."""

import json
import shutil
from dataclasses import replace

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from causal import BDCLS, DDS, CausalError, Depth, SDEdit, load_model
from causal.models import digits, pretrained
from causal.models.miniature.files import load_miniature
from causal.models.model import SDXL_SETTINGS, family_settings
from scripts.digits_data import PHRASES

DISTILLED = [
    "sd_xl_turbo_1.0_fp16",
    "sdxl_lightning_4step",
    "dreamshaperXL_v21TurboDPMSDE",
    "juggernautXL_v9Rdphoto2Lightning",
    "RealVisXL_V5.0_Lightning_fp16",
    "Juggernaut-X-Hyper",
    "realisticVisionV60B1_v51HyperVAE",
    "dmd2_sdxl_4step_unet",
    "someModel_v40DMD2",
    "sdxlturbo",
    "turbovisionxlSuperFastXL",
    "XL\\pixelwave_LCM",
    "stabilityai/sdxl-turbo/model",
]
ORDINARY = [
    "sd_xl_base_1.0",
    "hyperrealistic_v3",
    "HyperRealism_v3",
    "Hyper-Realistic-XL",
    "hyper_detailed",
    "turbocharged_xl",
    "turbo/juggernautXL_v9",
    "welcome_v2",
]
SPEED_LORAS = [
    "sdxl_lightning_4step_lora",
    "Hyper-SDXL-8steps-lora",
    "dmd2_sdxl_4step_lora_fp16",
    "lcm-lora-sdxl",
    "lcm-lora-sdxl/pytorch_lora_weights",
    "sd_xl_turbo_lora_v1",
    "TCD-SDXL-LoRA",
    "pcm_sdxl_smallcfg_4step_converted",
]
OTHER_LORAS = [
    "lightning_bolts_sdxl",
    "LightningVFX",
    "lightning",
    "Lightning_McQueen_XL",
    "porsche_911_turbo_sdxl",
    "hyper_detail_xl",
    "hyperrealism",
    "Hyper-SDXL-8steps-CFG-lora",
]


def named(names):
    return [f"{name}.safetensors" for name in names]


def test_distilled_sdxl_is_told_by_its_files_names():
    files, loras = named(DISTILLED + ORDINARY), named(SPEED_LORAS + OTHER_LORAS)
    assert [n for n in files if family_settings(["SDXL"], [n]).cfg == 1] == named(DISTILLED)
    assert [n for n in loras if family_settings(["SDXL"], [], [n]).cfg == 1] == named(SPEED_LORAS)
    assert family_settings(["SDXL"], named(ORDINARY), named(OTHER_LORAS)) == SDXL_SETTINGS


@pytest.mark.parametrize(
    ("kinds", "file", "cfg", "steps"),
    [
        ("SDXL LCM", "model", 1, 4),
        ("Flux CONST", "flux1-dev", 1, 19),
        ("Flux CONST", "flux1-schnell", 1, 4),
        ("Flux Chroma CONST", "Chroma1-HD", 3.5, 19),
        ("Flux LongCatImage CONST", "longcat_image_bf16", 4, 19),
        ("Flux Klein CONST", "flux-2-klein-base-4b", 5, 19),
        ("Flux Klein CONST", "flux-2-klein-4b", 1, 4),
        ("ZImage CONST", "z_image_turbo_bf16", 1, 4),
        ("ZImage CONST", "z_image_bf16", 4, 19),
        ("ZImage CONST", "z_image_de_turbo_v1", 4, 19),
        ("SD3 CONST", "sd3.5_large", 4.5, 19),
        ("SD15", "v1-5-pruned", 7.5, 19),
    ],
)
def test_each_family_has_its_guidance(kinds, file, cfg, steps):
    settings = family_settings(kinds.split(), named([file]))
    assert (settings.cfg, settings.steps, settings.method) == (cfg, steps, BDCLS())


@pytest.mark.parametrize(
    ("method", "said"),
    [
        (BDCLS(), "strength 1, search off, depth regions"),
        (BDCLS(0.5, hold=True, depth=Depth(2)), "hold on, depth (levels 2, threshold 0.2,"),
        (SDEdit(), "method SDEdit"),
        (DDS(8), "method DDS, rounds 8, rate 0.2"),
    ],
)
def test_settings_state_themselves(method, said):
    settings = replace(SDXL_SETTINGS, method=method, negative="blur,\ntext")
    levels = 'SDXL: steps 19, guidance 7.5, skip 0.2, unguided 0.35, negative "blur, text", '
    assert str(settings).startswith(levels)
    assert said in str(settings)
    assert json.loads(json.dumps(settings.described())) == settings.described()


def test_a_model_must_be_named():
    with pytest.raises(CausalError, match=r"No model was named.*SDXL.*garden"):
        load_model()


@pytest.mark.parametrize("read_whole", [0, pretrained._MAX_WHOLE_BYTES])
def test_the_digest_follows_every_tensor_and_not_the_place(tmp_path, monkeypatch, read_whole):
    monkeypatch.setattr(pretrained, "_MAX_WHOLE_BYTES", read_whole)
    weights, found = {name: torch.zeros(5000) for name in "abc"}, set()
    (tmp_path / "model/unet").mkdir(parents=True)
    for changed in ({}, *({name: torch.ones(5000)} for name in weights)):
        save_file(weights | changed, tmp_path / "model/unet/w.safetensors", {"shape": "any"})
        found.add(last := pretrained.weights_digest(tmp_path / "model"))
    assert len(found) == 4
    assert pretrained.weights_digest(shutil.copytree(tmp_path / "model", tmp_path / "copy")) == last


def test_each_model_has_its_own_digest(garden_model, digits_model):
    assert len({garden_model.weights(), digits_model.weights(), ""}) == 3


def test_a_copy_of_the_digits_file_from_before_it_named_its_judge_opens_whole(tmp_path):
    with safe_open(digits.MODEL_FILE, "pt") as file:
        about = {key: file.metadata()[key] for key in ("vocabulary", "unet")}
    save_file(load_file(digits.MODEL_FILE), tmp_path / "old", about)
    for path in (tmp_path / "old", digits.MODEL_FILE):
        assert load_miniature(path).judge.phrases == PHRASES
