"""The outputs of the nodes that score edits."""

import json
from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..causal.editing.diffusion import LatentEditor
from ..causal.editing.diffusion.editor import most_passes
from ..causal.errors import check_choice
from ..causal.pictures.tensors import as_picture
from ..causal.text.phrasing import pluralize
from ..causal.text.report import Report, paragraph
from . import sockets
from .host.display import announce, shown
from .host.files import model_folders
from .host.miniature import ManagedDistance
from .host.model import StillVAE
from .host.sampling import progress
from .planning import complete
from .sockets import STEP_BY_STEP, advice


def score_outputs() -> list[Any]:
    return [
        sockets.report_output(),
        io.Image.Output(display_name="sheet", tooltip="Before, after and scores."),
        io.String.Output(display_name="json", tooltip="Every score and verdict."),
    ]


def score_results(scores: Any) -> tuple[tuple[Any, ...], Report]:
    """The values of those outputs, and the report for a node that shows it."""
    from ..causal.figures.sheet import draw_scores
    from ..causal.metrics.scores import scores_json, scores_report

    report, sheet = scores_report(scores), as_picture(draw_scores(scores))
    as_json = json.dumps(scores_json(scores), indent=2, ensure_ascii=False)
    return (report.markdown(), sheet, as_json), report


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
        from ..causal.judging.verdict import headline
        from ..causal.pipeline.report import result_report
        from ..causal.pipeline.sampler import editor_that_made
        from ..causal.pipeline.step_by_step import carry_out

        plan = complete(plan)
        each = most_passes(editor)
        most = retries * each + editor.passes_to_look()
        cost = f"A round of retries takes up to {pluralize(each, 'pass')}; at most {most:,} in all."
        announce(cls, Report(paragraph(cost)))
        meter = progress(editor.setup.backend, most)
        with advice(STEP_BY_STEP):
            maker = editor_that_made(editor, StillVAE(vae), source, edited, plan, meter)
        result = carry_out(maker, plan, maker.sources, judge, retries, edited=edited)
        report = result_report(result)
        before, after = maker.sources, result.pictures.as_subclass(Tensor)
        sheet = as_picture(draw_sheet(before, after, headline(result.verdicts), result.verdicts))
        return io.NodeOutput(after, sheet, report.markdown(), ui=shown(report, sheet))


DISTANCES = ("L1", "L1 and LPIPS")


class SoundnessMetrics(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="SoundnessMetrics",
            display_name="Soundness Metrics",
            category=sockets.CATEGORY,
            description="Shows whether the edit did what was asked, and nothing else.",
            inputs=[
                *sockets.judged_inputs(optional=True),
                io.Int.Input(
                    "null_rounds",
                    default=1,
                    min=0,
                    max=100,
                    tooltip="Edits that ask for no change, in a row [composition]. Each costs one "
                    "edit; 0 skips the test.",
                ),
                io.Int.Input(
                    "cycles",
                    default=1,
                    min=0,
                    max=100,
                    tooltip="Edits there and back [reversibility]. The first costs one edit and "
                    "each further one two; 0 skips the test.",
                ),
                io.Int.Input(
                    "trip_pictures",
                    default=1,
                    min=1,
                    max=4096,
                    tooltip="How many of the edits make those round trips. All are judged.",
                ),
                io.Combo.Input(
                    "distance",
                    list(DISTANCES),
                    default=DISTANCES[0],
                    tooltip="L1 compares pixels. LPIPS compares looks, and downloads 550 MB once.",
                ),
                io.Mask.Input(
                    "mask", optional=True, tooltip="Measure distances only in the white."
                ),
            ],
            outputs=score_outputs(),
            hidden=[io.Hidden.unique_id],
            is_output_node=True,
        )

    @classmethod
    def execute(
        cls,
        editor: LatentEditor,
        vae: Any,
        source: Tensor,
        edited: Tensor,
        null_rounds: int,
        cycles: int,
        trip_pictures: int,
        distance: str,
        plan: Any = None,
        **inputs: Any,
    ) -> io.NodeOutput:
        from ..causal.metrics.measuring import Distance, RoundTrips, l1
        from ..causal.models.lpips import BACKBONE, LPIPS
        from ..causal.models.pretrained import place_of
        from ..causal.pipeline.evaluate import score, unplanned_edits
        from ..causal.pipeline.sampler import editor_that_made

        distances: dict[str, Distance] = {"L1": l1}
        if "LPIPS" in check_choice("distance", distance, DISTANCES):
            folder = place_of(BACKBONE, model_folders()).parent
            distances["LPIPS"] = ManagedDistance(LPIPS(folder))
        trips = RoundTrips(null_rounds, cycles, trip_pictures)
        made = editor, StillVAE(vae), source, edited, complete(plan)
        with advice(STEP_BY_STEP):
            passes = trips.forecast(editor_that_made(*made), unplanned_edits(editor))
        announce(cls, Report(paragraph(f"The round trips take up to {pluralize(passes, 'pass')}.")))
        meter = progress(editor.setup.backend, passes)
        scores = score(*made, trips=trips, distances=distances, meter=meter, **inputs)
        (text, sheet, as_json), report = score_results(scores)
        return io.NodeOutput(text, sheet, as_json, ui=shown(report, sheet))
