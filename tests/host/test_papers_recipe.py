"""The paper's recipe on the sampler node, which must backpropagate under inference mode."""

import pytest
import torch

from causal_edit.causal.editing.diffusion import ThetaSearch
from causal_edit.causal.editing.diffusion.bdcls import PROBE
from scripts.host_nodes import call
from support.host_models import latent_for, sdxl, text, with_lora
from support.host_nodes import report_text


def sample(model, **settings):
    inputs = {"model": model, "source": text(1), "negative": text(0)}
    inputs["latent"] = {"samples": latent_for(model)}
    inversion = call("DDPMInvertNoise", **inputs, steps=2)[0]
    return call("BDCLSEditSampler", inversion=inversion, target=text(2), recipe="paper", **settings)


@pytest.mark.parametrize("patched", [lambda model: model, with_lora])
def test_the_gradient_through_the_hosts_model_is_that_of_a_narrow_difference(monkeypatch, patched):
    found, exact = [], ThetaSearch.gradient

    def both(search, step, theta, pull):
        slope = (step(theta + PROBE / 10) - step(theta - PROBE / 10)) / (PROBE / 5)
        found.append((exact(search, step, theta, pull), (pull(step(theta)) * slope).sum()[None]))
        return found[-1][0]

    monkeypatch.setattr(ThetaSearch, "gradient", both)
    said = report_text(sample(patched(sdxl()), first_thetas="gentle start"))
    assert "steps 2, guidance 7.5, skip 0, strength 1, search backprop" in said
    assert "first thetas gentle start, depth off" in said
    ours, theirs = map(torch.cat, zip(*found, strict=True))
    assert len(ours) == 10
    assert (ours - theirs).norm() < 0.02 * theirs.norm()
