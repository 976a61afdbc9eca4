from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..causal.editing.diffusion import BDCLS, DDS, SDEdit
from ..causal.editing.diffusion.latent_editor import Method
from ..causal.errors import chosen
from . import sockets
from .host.conditioning import read_editor
from .host.display import shown
from .host.running import run_edit
from .sampler_inputs import (
    edit_outputs,
    keep_input,
    make_setup,
    setup_inputs,
    target_input,
    unguided_input,
)

METHODS = ("DDPM inversion", "SDEdit", "DDS")


class CausalBaselineEditor(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CausalBaselineEditor",
            display_name="Baseline Editor",
            category=sockets.CATEGORY,
            description="The editors that the paper compares with, to score beside ours.",
            inputs=[
                io.Combo.Input(
                    "method",
                    list(METHODS),
                    tooltip="DDPM inversion swaps the prompt, SDEdit is img2img, and DDS nudges "
                    "the picture by the difference between the prompts.",
                ),
                *setup_inputs(),
                target_input(),
                io.Int.Input(
                    "dds_rounds", default=DDS.rounds, min=1, max=2000, tooltip="DDS's nudges."
                ),
                io.Float.Input(
                    "dds_rate",
                    default=DDS.rate,
                    min=0,
                    max=2,
                    step=0.05,
                    round=0.01,
                    tooltip="The size of each of DDS's nudges.",
                ),
                keep_input(),
                unguided_input(),
            ],
            outputs=edit_outputs(),
            hidden=[io.Hidden.unique_id, io.Hidden.prompt],
        )

    @classmethod
    def execute(
        cls,
        method: str,
        target: Any,
        dds_rounds: int,
        dds_rate: float,
        keep_mask: Tensor | None = None,
        **inputs: Any,
    ) -> io.NodeOutput:
        made: list[Method] = [BDCLS.ddpm_inversion(), SDEdit(), DDS(dds_rounds, dds_rate)]
        picked = made[METHODS.index(chosen("method", method, METHODS))]
        editor = read_editor(make_setup(cls, **inputs), target, picked, keep_mask)
        edited, report = run_edit(cls, editor)
        return io.NodeOutput({"samples": edited.latent}, editor, ui=shown(report))
