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
    from .editing.diffusion import BDCLS, DDS, DEPTHS, SEARCH_EFFORTS, Depth, SDEdit, Settings
    from .editing.interface import Editor
    from .errors import CausalError
    from .graph import read_graph
    from .inference import World, bound, read_table
    from .models.judges.loading import load_judge, load_siglip
    from .models.loading import load_model
    from .pictures.files import load_picture, save_picture
    from .pictures.fitting import fit
    from .pipeline import edit, make_editor
    from .planned_edit import PlannedEdit
    from .planning.making import make_plan
    from .planning.plan import Plan
    from .planning.scenes import SCENES
    from .scoring import score, score_editor, stray_changes
    from .soundness.distance import Distance
    from .soundness.judge import Judge, NumberQuestion, Question
    from .soundness.reports import scores_json, scores_report
    from .soundness.retries import Result
    from .soundness.scores import Scores
    from .soundness.verdict import Verdict
    from .surveying.running import survey

__all__ = [
    "BDCLS",
    "DDS",
    "DEPTHS",
    "SCENES",
    "SEARCH_EFFORTS",
    "CausalError",
    "Depth",
    "Distance",
    "Editor",
    "Judge",
    "NumberQuestion",
    "Plan",
    "PlannedEdit",
    "Question",
    "Result",
    "SDEdit",
    "Scores",
    "Settings",
    "Verdict",
    "World",
    "bound",
    "edit",
    "fit",
    "load_judge",
    "load_model",
    "load_picture",
    "load_siglip",
    "make_editor",
    "make_plan",
    "read_graph",
    "read_table",
    "save_picture",
    "score",
    "score_editor",
    "scores_json",
    "scores_report",
    "stray_changes",
    "survey",
]

_MODULES = {
    ".editing.diffusion": (
        "BDCLS",
        "DDS",
        "DEPTHS",
        "SEARCH_EFFORTS",
        "Depth",
        "SDEdit",
        "Settings",
    ),
    ".editing.interface": ("Editor",),
    ".errors": ("CausalError",),
    ".graph": ("read_graph",),
    ".inference": ("World", "bound", "read_table"),
    ".models.loading": ("load_model",),
    ".models.judges.loading": ("load_judge", "load_siglip"),
    ".pictures.files": ("load_picture", "save_picture"),
    ".pictures.fitting": ("fit",),
    ".pipeline": ("edit", "make_editor"),
    ".planned_edit": ("PlannedEdit",),
    ".planning.making": ("make_plan",),
    ".planning.plan": ("Plan",),
    ".planning.scenes": ("SCENES",),
    ".scoring": ("score", "score_editor", "stray_changes"),
    ".soundness.distance": ("Distance",),
    ".soundness.judge": ("Judge", "NumberQuestion", "Question"),
    ".soundness.reports": ("scores_json", "scores_report"),
    ".soundness.retries": ("Result",),
    ".soundness.scores": ("Scores",),
    ".soundness.verdict": ("Verdict",),
    ".surveying.running": ("survey",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(module, __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
