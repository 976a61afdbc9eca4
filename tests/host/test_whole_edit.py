"""Causal Edit on a random SDXL checkpoint, at a size that suits a CPU."""

import comfy.sd
import skimage.data
import torch

from causal_edit.causal.pictures.tensors import as_picture
from scripts import random_models
from scripts.host_nodes import call
from support.host_nodes import report_text


def test_a_photograph_comes_back_at_its_size_with_its_mask_kept(tmp_path, monkeypatch):
    random_models.save_sdxl_checkpoint(tmp_path / "random.ckpt")
    model, clip, vae, _ = comfy.sd.load_checkpoint_guess_config(str(tmp_path / "random.ckpt"))
    monkeypatch.setattr("causal_edit.nodes.host.backend.NATIVE_SIDE", 96)
    photo, keep = as_picture(skimage.data.coffee()), torch.zeros(1, 400, 600)
    keep[:, 100:200, 100:200] = 1
    plan = call("CausalPlan", graph="night brings: darkness", change="night = yes")[0]
    loaded = {"model": model, "clip": clip, "vae": vae}
    result = call("CausalEdit", **loaded, photo=photo, plan=plan, keep_mask=keep, steps=2)

    changed = (result[0] != photo).any(-1)
    assert not changed[keep == 1].any()
    assert changed[keep == 0].float().mean() > 0.9
    assert report_text(result).startswith("1 edit, not checked")
    assert "darkness" in result.ui["causal_results"][0]["caption"]
