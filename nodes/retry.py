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
            description="Edits again, with fresh noise, only the pictures that the judge fails.",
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
        from ..causal.pipeline import check_and_retry
        from ..causal.soundness.reports import headline, retry_report

        most = retries * len(editor.setup.rows) * editor.passes()
        cost = f"Each retry takes {counted(editor.passes(), 'pass')}; at most {most:,} in all."
        announce(cls, Report(paragraph(cost)))
        meter = progress(editor.setup.backend, most)
        result = check_and_retry(
            editor, StillVAE(vae), source=source, retries=retries, meter=meter, **inputs
        )
        report = retry_report(result.verdicts, result.attempts, result.passes)
        before, title = cropped_like(rgb(source), result.pictures), headline(result.verdicts)
        sheet = as_picture(draw_sheet(before, result.pictures, title, result.verdicts))
        return io.NodeOutput(result.pictures, sheet, report.markdown(), ui=shown(report, sheet))
