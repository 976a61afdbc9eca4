from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..causal.editing.diffusion import LatentEditor
from ..causal.editing.diffusion.escalation import most_passes
from ..causal.pictures.tensors import as_picture
from ..causal.text.phrasing import counted
from ..causal.text.report import Report, paragraph
from . import sockets
from .advice import STEP_BY_STEP, advice
from .host.display import announce, shown
from .host.sampling import progress
from .host.vae import StillVAE
from .planning import complete


class CausalCheckAndRetry(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CausalCheckAndRetry",
            display_name="Check and Retry",
            category=sockets.CATEGORY,
            description="Edits again the pictures that the judge fails: stronger if something is "
            "missing, gentler if something moved.",
            inputs=[
                *sockets.judged_inputs(optional=False),
                io.Int.Input(
                    "retries",
                    default=2,
                    min=0,
                    max=50,
                    tooltip="The most new attempts for each failing picture. 0 only checks.",
                ),
            ],
            outputs=[
                io.Image.Output(display_name="pictures", tooltip="All of them, failing or not."),
                io.Image.Output(display_name="sheet", tooltip="Each marked pass or fail."),
                sockets.report_output(),
            ],
            hidden=[io.Hidden.unique_id],
        )

    @classmethod
    def execute(
        cls,
        editor: LatentEditor,
        vae: Any,
        source: Tensor,
        edited: Tensor,
        plan: Any,
        judge: Any,
        retries: int,
    ) -> io.NodeOutput:
        from ..causal.figures.sheet import draw_sheet
        from ..causal.pipeline.report import result_report
        from ..causal.pipeline.sampler import editor_that_made
        from ..causal.pipeline.step_by_step import carry_out
        from ..causal.soundness.judging.reports import headline

        plan = complete(plan)
        each = most_passes(editor)
        most = retries * each + editor.passes_to_look()
        cost = f"A round of retries takes up to {counted(each, 'pass')}; at most {most:,} in all."
        announce(cls, Report(paragraph(cost)))
        meter = progress(editor.setup.backend, most)
        with advice(STEP_BY_STEP):
            maker = editor_that_made(editor, StillVAE(vae), source, edited, plan, meter)
        result = carry_out(maker, plan, maker.sources, judge, retries, edited=edited)
        report = result_report(result)
        before, after = maker.sources, result.pictures.as_subclass(Tensor)
        sheet = as_picture(draw_sheet(before, after, headline(result.verdicts), result.verdicts))
        return io.NodeOutput(after, sheet, report.markdown(), ui=shown(report, sheet))
