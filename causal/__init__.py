"""Causal image editing: change a cause, let its effects follow, keep the rest.

    world = causal.World(causal.read_graph("weather -> umbrella"))
    plan = causal.make_plan(world, "weather = sunny", "weather = rainy", variations=4)
    result = causal.edit(causal.load_model("sdxl.safetensors"), plan, pictures)

The names in `__all__` are the stable API. Each loads its module on first use, so graphs, plans
and bounds never import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .editing import BDCLS, DDS, DEPTHS, SEARCH_EFFORTS, Depth, SDEdit
    from .errors import CausalError
    from .graph import read_graph
    from .inference import World, bound, read_table
    from .model import Settings
    from .models.diffusers_models import load_model
    from .models.siglip import load_siglip
    from .photos import fit
    from .pipeline import edit, make_editor
    from .plan import make_plan
    from .scenes import SCENES
    from .soundness.scores import score

__all__ = [
    "BDCLS",
    "DDS",
    "DEPTHS",
    "SCENES",
    "SEARCH_EFFORTS",
    "CausalError",
    "Depth",
    "SDEdit",
    "Settings",
    "World",
    "bound",
    "edit",
    "fit",
    "load_model",
    "load_siglip",
    "make_editor",
    "make_plan",
    "read_graph",
    "read_table",
    "score",
]

_MODULES = {
    ".editing": ("BDCLS", "DDS", "DEPTHS", "SEARCH_EFFORTS", "Depth", "SDEdit"),
    ".errors": ("CausalError",),
    ".graph": ("read_graph",),
    ".inference": ("World", "bound", "read_table"),
    ".model": ("Settings",),
    ".models.diffusers_models": ("load_model",),
    ".models.siglip": ("load_siglip",),
    ".photos": ("fit",),
    ".pipeline": ("edit", "make_editor"),
    ".plan": ("make_plan",),
    ".scenes": ("SCENES",),
    ".soundness.scores": ("score",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(module, __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
