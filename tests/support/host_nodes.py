"""Calling the host's nodes and ours by id, with their defaults filled in."""

import asyncio
from functools import cache
from pathlib import Path

import nodes

EXTRAS = ("apg", "custom_sampler", "easycache", "freelunch", "model_advanced", "pag")


@cache
def registry():
    extras = Path(nodes.__file__).parent / "comfy_extras"
    for name in EXTRAS:
        assert asyncio.run(nodes.load_custom_node(str(extras / f"nodes_{name}.py")))
    from causal_edit import comfy_entrypoint

    ours = asyncio.run(asyncio.run(comfy_entrypoint()).get_node_list())
    return nodes.NODE_CLASS_MAPPINGS | {node.GET_SCHEMA().node_id: node for node in ours}


def call(node_id, **inputs):
    """The node's result, which can be indexed. Ours also have `.ui`."""
    node = registry()[node_id]
    for name, (_, *options) in node.INPUT_TYPES()["required"].items():
        if options and "default" in options[0]:
            inputs.setdefault(name, options[0]["default"])
    return getattr(node(), node.FUNCTION)(**inputs)


def report_text(result):
    blocks = result.ui["causal_report"]
    return "\n".join(block.get("text") or str(block["rows"]) for block in blocks)


def invert(model, latent, source, negative, **settings):
    settings = {"steps": 4, "cfg": 3.0, "skip": 0.0} | settings
    latent = latent if isinstance(latent, dict) else {"samples": latent}
    inputs = {"model": model, "latent": latent, "source": source, "negative": negative}
    return call("DDPMInvertNoise", **inputs, **settings)[0]


def edit(inversion, target, **settings):
    return call("BDCLSEditSampler", inversion=inversion, target=target, **settings)[0]["samples"]
