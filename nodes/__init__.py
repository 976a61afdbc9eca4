"""The nodes: thin wrappers over `causal`.

Each imports the graph, plotting and judging libraries only when it runs, so that ComfyUI starts
quickly and a missing library disables only the nodes that need it.
"""

from comfy_api.latest import ComfyExtension, io

from .check_edits import CausalCheckEdits, CausalCheckRound
from .edit import CausalEdit
from .graph import CausalFactor, CausalFactorGroup, CausalGraph, CounterfactualBound
from .hand_out import CausalHandOutEdits, CausalHandOutRound
from .host.paid import CausalKeepPaid
from .host.photos import register_heic_opener
from .host.routes import add_routes
from .loaders import CausalDemoLoader, CausalJudgeLoader, CausalMiniatureLoader
from .photo import (
    CausalCompositeEdit,
    CausalFitPhoto,
    CausalReadPicture,
    CausalRestorePhoto,
    CausalSavePhoto,
)
from .plan import BackdoorSet, CausalEncodePlan, CausalPlan
from .sampler import BDCLSEditSampler, CausalBaselineEditor, DDPMInvertNoise
from .scoring import CausalCheckAndRetry, SoundnessMetrics
from .survey import CausalSurvey


class CausalEditExtension(ComfyExtension):
    """Registers the pack's nodes and routes with ComfyUI."""

    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        register_heic_opener()
        add_routes()  # Older hosts never call `on_load`.
        return [
            CausalGraph,
            BackdoorSet,
            DDPMInvertNoise,
            BDCLSEditSampler,
            CounterfactualBound,
            SoundnessMetrics,
            CausalDemoLoader,
            CausalFactor,
            CausalFactorGroup,
            CausalJudgeLoader,
            CausalReadPicture,
            CausalCheckAndRetry,
            CausalBaselineEditor,
            CausalFitPhoto,
            CausalRestorePhoto,
            CausalPlan,
            CausalEncodePlan,
            CausalHandOutEdits,
            CausalCheckEdits,
            CausalEdit,
            CausalSurvey,
            CausalMiniatureLoader,
            CausalSavePhoto,
            CausalCompositeEdit,
            CausalHandOutRound,
            CausalCheckRound,
            CausalKeepPaid,
        ]
