from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..causal.editing import Editor
from ..causal.pictures import as_picture, cropped_like, rgb
from ..causal.report import Report, counted, paragraph
from . import sockets
from .host.display import announce, shown
from .host.sampling import progress
from .host.vae import StillVAE


class CausalCheckAndRetry(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="CausalCheckAndRetry",
            display_name="Check and Retry",
            category=sockets.CATEGORY,
            description="Edits again the pictures that the judge fails: deeper if something is "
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
        cls, editor: Editor, vae: Any, source: Tensor, retries: int, **inputs: Any
    ) -> io.NodeOutput:
        from ..causal.figures.sheet import draw_sheet
        from ..causal.retries import check_and_retry, most_passes
        from ..causal.soundness.reports import headline, retry_report

        each = most_passes(editor)
        most = retries * len(editor.setup.rows) * each
        cost = f"A retry takes up to {counted(each, 'pass')}; at most {most:,} in all."
        announce(cls, Report(paragraph(cost)))
        meter = progress(editor.setup.backend, most)
        result = check_and_retry(
            editor, StillVAE(vae), source=source, retries=retries, meter=meter, **inputs
        )
        report = retry_report(result.history, result.attempts, result.passes)
        before, title = cropped_like(rgb(source), result.pictures), headline(result.verdicts)
        sheet = as_picture(draw_sheet(before, result.pictures, title, result.verdicts))
        return io.NodeOutput(result.pictures, sheet, report.markdown(), ui=shown(report, sheet))
