"""Families as the nodes tell them, the noise at which they switch, and extra model folders."""

import shutil
from types import SimpleNamespace

import comfy.supported_models as kinds
import folder_paths
import pytest
import torch
from utils.extra_config import load_extra_path_config

from causal_edit.causal.models import garden
from causal_edit.causal.models.model import SDXL_SETTINGS
from causal_edit.nodes.host.backend import HostBackend
from causal_edit.nodes.host.files import local_judges
from causal_edit.nodes.host.model import default_settings, model_files
from scripts.host_nodes import call
from support.analytic import SIGMAS
from support.host_models import MODELS, sdxl, with_lora

FAST = "sdxl_lightning_4step_lora.safetensors"


def prompt_with(checkpoint="base.safetensors", **between):
    nodes = {
        "loader": {"ckpt_name": checkpoint},
        "other": {"ckpt_name": "turbo.safetensors"},
        "off": {"value": False},
        "lora": {"model": ["loader", 0], "lora_name": FAST, "strength_model": 1},
        "between": {"model": ["loader", 0], "clip": ["other", 1]} | between,
        "ours": {"model": ["between", 0], "vae": ["other", 2]},
    }
    return {name: {"inputs": inputs} for name, inputs in nodes.items()}


@pytest.mark.parametrize(
    ("between", "loras"),
    [
        ({}, []),
        ({"lora_name": FAST, "strength_model": 1.0}, [FAST]),
        ({"lora_name": FAST, "strength_model": 0.0, "strength_clip": 1.0}, []),
        ({"lora_1": {"on": True, "lora": FAST, "strength": 1}}, [FAST]),
        ({"lora_1": {"on": False, "lora": FAST, "strength": 1}}, []),
        ({"lora_01": FAST, "strength_01": 0}, []),
        ({"switch": True, "on_true": ["lora", 0]}, [FAST]),
        ({"switch": ["off", 0], "on_true": ["lora", 0]}, []),
    ],
)
def test_only_the_files_behind_the_model_wire_count(between, loras):
    assert model_files(prompt_with(**between), "ours") == (["base.safetensors"], loras)


def test_a_distilled_checkpoint_or_lora_gets_few_steps_and_no_guidance():
    def family(model, prompt):
        node = SimpleNamespace(hidden=SimpleNamespace(prompt=prompt, unique_id="ours"))
        settings = default_settings(node, model)
        return settings.family, settings.cfg, settings.steps

    model, distilled = sdxl(), ("distilled SDXL", 1, 4)
    assert family(model, prompt_with()) == ("SDXL", 7.5, 19)
    assert family(model, prompt_with("sd_xl_turbo_1.0.safetensors")) == distilled
    assert family(with_lora(model), prompt_with(lora_name=FAST)) == distilled
    assert family(MODELS["distilled"](), prompt_with()) == distilled


@pytest.mark.parametrize(
    ("name", "unet", "family"),
    [
        ("Flux", {"guidance_embed": True}, "Flux"),
        ("Flux2", {"guidance_embed": True}, "Flux"),
        ("Flux2", {"guidance_embed": False}, "distilled Flux.2 Klein"),
        ("Chroma", {}, "Chroma"),
        ("ChromaRadiance", {}, "Chroma"),
        ("ZImage", {}, "distilled Z-Image"),
        ("QwenImage", {}, "flow model"),
    ],
)
def test_the_hosts_own_classes_are_told_apart(name, unet, family):
    config = getattr(kinds, name)(unet | {"disable_unet_model_creation": True, "hidden_size": 3072})
    base = config.get_model({})
    model = SimpleNamespace(model=base, patches={}, model_options={"transformer_options": {}})
    model.get_model_object = lambda part: getattr(base, part)
    assert default_settings(SimpleNamespace(hidden=None), model).family == family


@pytest.mark.parametrize("name", ["SDXL", "Playground", "flow"])
def test_every_model_starts_and_drops_guidance_at_the_noise_at_which_sdxl_does(name):
    usual = SDXL_SETTINGS
    levels = HostBackend(MODELS[name]()).schedule(usual.steps, usual.skip).levels
    timesteps = torch.linspace(999, 0, 20).round()[4:-1].int().tolist()
    within = 1e-4 if name == "SDXL" else 0.015
    assert [at.ratio for at in levels] == pytest.approx([SIGMAS[t] for t in timesteps], rel=within)
    assert [at.time < usual.unguided for at in levels] == [t < 350 for t in timesteps]


def test_judges_and_miniatures_in_extra_model_paths_are_found(tmp_path, monkeypatch):
    monkeypatch.setattr(folder_paths, "folder_names_and_paths", {})
    for judge, file in (("four", "preprocessor_config.json"), ("five", "processor_config.json")):
        (tmp_path / "shared" / judge).mkdir(parents=True)
        (tmp_path / "shared" / judge / file).write_text("{}")
    shutil.copy(garden.MODEL_FILE, tmp_path / "shared/mine.safetensors")
    (tmp_path / "paths.yaml").write_text(f"mine:\n  base_path: {tmp_path}\n  causal_edit: shared\n")
    load_extra_path_config(str(tmp_path / "paths.yaml"))
    assert {"four", "five"} <= set(local_judges())
    assert "weather" in str(call("CausalMiniatureLoader", miniature="mine.safetensors")[3])
