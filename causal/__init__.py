"""Causal image editing: change a cause, let its effects follow, keep the rest.

    world = causal.World(causal.read_graph("weather -> umbrella"))
    plan = causal.make_plan(world, "weather = sunny", "weather = rainy", variations=4)
    result = causal.edit(causal.load_model("sdxl.safetensors"), plan, "photo.jpg")

The stable API is listed once, in `__init__.pyi`, where type checkers and editors read it too. Each
name loads its module on first use, so graphs, plans and bounds never import torch.
"""

import ast
from importlib import import_module
from pathlib import Path
from typing import Any

_MODULES = {
    alias.name: f".{statement.module}"
    for statement in ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body
    if isinstance(statement, ast.ImportFrom)
    for alias in statement.names
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
