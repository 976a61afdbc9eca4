"""Calling the host's nodes and ours by id, with defaults filled in. Import after `load_host`."""

import asyncio
import importlib
from functools import cache
from pathlib import Path
from typing import Any

from .in_process import PACK

EXTRAS = (
    "apg",
    "custom_sampler",
    "easycache",
    "edit_model",
    "freelunch",
    "hooks",
    "model_advanced",
    "pag",
)


@cache
def registry() -> dict[str, Any]:
    host: Any = importlib.import_module("nodes")
    for name in EXTRAS:
        path = Path(host.__file__).parent / "comfy_extras" / f"nodes_{name}.py"
        if not asyncio.run(host.load_custom_node(str(path))):
            raise ImportError(f"ComfyUI could not load {path}.")
    extension = asyncio.run(importlib.import_module(PACK).comfy_entrypoint())
    ours = {node.GET_SCHEMA().node_id: node for node in asyncio.run(extension.get_node_list())}
    return host.NODE_CLASS_MAPPINGS | ours


def call(node_id: str, **inputs: Any) -> Any:
    """The node's result, which can be indexed. Ours also have `.ui`."""
    node = registry()[node_id]
    # The server does this to each prompt as it is queued.
    importlib.import_module(f"{PACK}.causal.migrations.workflows").migrate_inputs(node_id, inputs)
    for name, (_, *options) in node.INPUT_TYPES()["required"].items():
        if options and "default" in options[0]:
            inputs.setdefault(name, options[0]["default"])
    return getattr(node(), node.FUNCTION)(**inputs)
