"""What only a CUDA device shows: half precision's kernels, and memory that really runs out."""

import comfy.model_management
import comfy.supported_models
import pytest
import torch

from causal_edit.causal.models.miniature import WORLDS
from causal_edit.causal.models.miniature.files import load_miniature
from causal_edit.causal.planning.catalogue import SCENES
from causal_edit.nodes.host.miniature import host_model
from scripts.environment import ON_GPU
from scripts.host_nodes import call
from scripts.random_models import random_model
from support.host_models import SDXL_UNET, latent_for, text, watch_calls
from support.host_nodes import BY_REGION, edit, invert

pytestmark = [
    pytest.mark.skipif(not ON_GPU, reason="needs a CUDA device"),
    pytest.mark.usefixtures("in_full"),
]

SOURCE, TARGET, NEGATIVE = text(1), text(2), text(3)
HALVES = [torch.float16, torch.bfloat16]


def sdxl_in(dtype):
    return random_model(comfy.supported_models.SDXL, SDXL_UNET | {"dtype": dtype})


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("settings", [{}, {"search": "off"}, BY_REGION], ids=str)
@pytest.mark.parametrize("rows", [1, 5])
def test_at_1024_px_an_unchanged_prompt_returns_the_latent(dtype, settings, rows):
    model, calls = watch_calls(sdxl_in(dtype))
    latent = latent_for(model, rows, (128, 128))
    inversion = invert(model, latent, SOURCE, NEGATIVE, steps=20, cfg=7.5)

    torch.testing.assert_close(edit(inversion, text(1), **settings), latent, atol=1e-3, rtol=0)
    assert (edit(inversion, TARGET, **settings) - latent).abs().mean() > 0.01
    assert {x.device.type for x, _, _ in calls} == {"cuda"}
    assert model.model_dtype() == dtype


@pytest.mark.parametrize("dtype", HALVES)
def test_the_trained_model_obeys_the_plan_in_half_precision(dtype):
    _, clip, vae, judge, pictures = call("CausalDemoLoader", world="garden", count=8)
    model = host_model(load_miniature(WORLDS["garden"].MODEL_FILE), dtype)
    plan = call("CausalPlan", **vars(SCENES["garden"]), variations=8)[0]
    loaded = {"model": model, "clip": clip, "vae": vae, "judge": judge}
    shots = call("CausalEdit", **loaded, photo=pictures, plan=plan).ui["causal_results"]
    assert sum(shot["verdict"] == "pass" for shot in shots) >= 0.9 * len(shots)


def test_a_batch_that_runs_out_of_memory_is_halved_and_gives_the_same_edit(monkeypatch):
    # Each batch size gets its own kernels, and random weights magnify the rounding of TF32's.
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    model, calls = watch_calls(sdxl_in(torch.float32))
    latent = latent_for(model, 4, (128, 128))

    def edited():
        calls.clear()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        return edit(invert(model, latent, SOURCE, NEGATIVE), TARGET, search="off")

    expected = edited()
    whole, peak = len(calls[-1][0]), torch.cuda.max_memory_allocated()
    torch.cuda.empty_cache()
    idle = torch.cuda.memory_reserved()  # The weights, and whatever cannot be given back.
    total = torch.cuda.mem_get_info(comfy.model_management.get_torch_device())[1]
    try:
        # cuDNN first gives up its workspace, so how little room forces a split depends on the card.
        for share in (0.7, 0.55, 0.45, 0.35, 0.25):
            torch.cuda.set_per_process_memory_fraction((idle + share * (peak - idle)) / total)
            cramped = edited()
            if len(calls[-1][0]) < whole:
                break
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert len(calls[-1][0]) < whole
    torch.testing.assert_close(cramped, expected, atol=0.05, rtol=0)
