"""Short ways to call the nodes that most host tests need."""

from scripts.host_nodes import call
from support import prompts

BY_REGION = {"search": "off", "first_thetas": "full", "depth": "regions"}
SEARCHING = {"search": "quick", "first_thetas": "gentle start", "depth": "off"}


def levels_of(settings):
    return {name: getattr(settings, name) for name in ("steps", "cfg", "skip", "unguided")}


def report_text(result):
    return prompts.report_text(result.ui)


def invert(model, latent, source, negative, **settings):
    settings = {"steps": 4, "cfg": 3.0, "skip": 0.0, "unguided": 0.0} | settings
    latent = latent if isinstance(latent, dict) else {"samples": latent}
    inputs = {"model": model, "latent": latent, "source": source, "negative": negative}
    return call("DDPMInvertNoise", **inputs, **settings)[0]


def edit(inversion, target, **settings):
    """With the authors' method, which blends prompts and so asks the most of a model."""
    settings = SEARCHING | settings
    return call("BDCLSEditSampler", inversion=inversion, target=target, **settings)[0]["samples"]
