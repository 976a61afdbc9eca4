"""Checking edits that were made step by step: Check and Retry, and Soundness Metrics."""

import json
from dataclasses import replace
from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..causal.editing.diffusion import LatentEditor, Meter
from ..causal.editing.diffusion.editor import confine_to_region, most_passes
from ..causal.errors import CausalError, check_choice
from ..causal.pictures.colour import to_rgb
from ..causal.pictures.fitting import FittedPhotos
from ..causal.pictures.tensors import as_picture
from ..causal.text.phrasing import pluralize
from ..causal.text.report import Report
from . import sockets
from .host.backend import progress_meter
from .host.display import announce, report_ui
from .host.files import model_folders
from .host.miniature import ManagedDistance
from .host.model import StillVAE
from .host.photos import remember_facts
from .plan import complete_plan
from .sockets import advice, integer, menu, optional, output

_DISTANCES = ("L1", "L1 and LPIPS")
_SAME_EDIT = (
    "Wire the pictures that went into VAE Encode, and the editor, decoded edits and plan of the "
    "same edit."
)


class CausalCheckAndRetry(io.ComfyNode):
    """Edits again the pictures that the judge fails: stronger if something is missing, gentler if
    something moved."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        fit = "From Fit Photo. The finished photographs are then judged, and come out restored."
        inputs = [
            *_edit_inputs(needs_judge=True),
            sockets.retries(),
            optional(sockets.Fit, "fit", fit),
        ]
        outputs = [
            output(io.Image, "pictures", "All of them, failing or not."),
            output(io.Image, "sheet", "Each marked pass or fail."),
            sockets.report_output(),
        ]
        return sockets.schema(cls, "Check and Retry", inputs, outputs)

    @classmethod
    def execute(
        cls, editor: LatentEditor, source: Tensor, plan: Any, retries: int, **inputs: Any
    ) -> io.NodeOutput:
        from ..causal.figures.sheet import draw_sheet
        from ..causal.judging.verdict import headline
        from ..causal.pictures.fitting import judge_view
        from ..causal.pipeline.report import result_report

        plan, each = complete_plan(plan), most_passes(editor)
        most = retries * each + editor.passes_to_look()
        announce(
            cls,
            f"A round of retries takes up to {pluralize(each, 'pass')}; at most {most:,} in all.",
        )
        meter = progress_meter(editor.setup.backend, most)
        result = finish_edits(editor, plan, source, retries=retries, meter=meter, **inputs)
        report, views = result_report(result), list(map(judge_view, result.edits))
        sheet = as_picture(
            draw_sheet(to_rgb(source), views, headline(result.verdicts), result.verdicts)
        )
        pictures = result.pictures.as_subclass(Tensor)
        return io.NodeOutput(pictures, sheet, report.markdown(), ui=report_ui(report, sheet))


def finish_edits(
    editor: Any,
    plan: Any,
    source: Tensor,
    edited: Tensor,
    vae: Any,
    fit: FittedPhotos | None = None,
    judge: Any = None,
    retries: int = 0,
    meter: Meter | None = None,
) -> Any:
    """Run the pipeline on from the sampler's first attempts. With `fit`, composite them."""
    from ..causal.pipeline.edit import edit_job, uncomposited_job
    from ..causal.pipeline.editors import RecipeEditor
    from ..causal.pipeline.recipes import editor_from_recipe
    from ..causal.pipeline.result import Result

    with advice(_SAME_EDIT):
        function = editor_from_recipe(editor, StillVAE(vae), source, edited, plan, meter)
    job = uncomposited_job(plan, function.sources, retries)
    if fit is not None:
        if not fit.pictures.shape[:3] == source.shape[:3] == (len(source), *edited.shape[1:3]):
            raise CausalError(
                "These edits are not of Fit Photo's size. Wire the Fit Photo that this edit "
                "started from, and the edits straight from VAE Decode."
            )
        job = replace(job, sources=fit.sources, composites=True)
        round_trips = function.floor(function.sources).clamp(0, 1)
        function = replace(function, unedited=round_trips)
        if editor.reach is not None:
            edited = confine_to_region(
                edited, editor.setup.rows.pick(round_trips, "source"), editor.reach
            )
    space = editor.setup.backend.miniature_space
    result = Result.collect(
        edit_job(job, RecipeEditor(function, edited, space and space.side), judge)
    )
    remember_facts(result.edits)
    return result


class SoundnessMetrics(io.ComfyNode):
    """Shows whether the edit did what was asked, and nothing else."""

    @classmethod
    def define_schema(cls) -> io.Schema:
        null_rounds = (
            "Edits that ask for no change, in a row [composition]. Each costs one edit; 0 skips "
            "the test."
        )
        cycles = (
            "Edits there and back [reversibility]. The first costs one edit and each further one "
            "two; 0 skips the test."
        )
        trips = "How many of the edits make those round trips. All are judged."
        distance = "L1 compares pixels. LPIPS compares looks, and downloads 550 MB once."
        inputs = [
            *_edit_inputs(needs_judge=False),
            integer("null_rounds", 1, (0, 100), null_rounds),
            integer("cycles", 1, (0, 100), cycles),
            integer("trip_pictures", 1, (1, 4096), trips),
            menu("distance", _DISTANCES, distance),
            optional(io.Mask, "mask", "Measure distances only in the white."),
        ]
        return sockets.schema(
            cls, "Soundness Metrics", inputs, score_outputs(), is_output_node=True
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
        from ..causal.pipeline.recipes import editor_from_recipe
        from ..causal.pipeline.scoring import score, unplanned_edits

        distances: dict[str, Distance] = {"L1": l1}
        if "LPIPS" in check_choice("distance", distance, _DISTANCES):
            distances["LPIPS"] = ManagedDistance(LPIPS(place_of(BACKBONE, model_folders()).parent))
        trips = RoundTrips(null_rounds, cycles, trip_pictures)
        made = editor, StillVAE(vae), source, edited, complete_plan(plan)
        with advice(_SAME_EDIT):
            passes = trips.forecast(editor_from_recipe(*made), unplanned_edits(editor))
        announce(cls, f"The round trips take up to {pluralize(passes, 'pass')}.")
        meter = progress_meter(editor.setup.backend, passes)
        scores = score(*made, trips=trips, distances=distances, meter=meter, **inputs)
        (text, sheet, as_json), report = score_values(scores)
        return io.NodeOutput(text, sheet, as_json, ui=report_ui(report, sheet))


def score_outputs() -> list[Any]:
    """Return the outputs of a node that scores edits."""
    return [
        sockets.report_output(),
        output(io.Image, "sheet", "Before, after and scores."),
        output(io.String, "json", "Every score and verdict."),
    ]


def score_values(scores: Any) -> tuple[tuple[Any, ...], Report]:
    """Return the values of `score_outputs`, and the report for a node that shows it."""
    from ..causal.figures.sheet import draw_scores
    from ..causal.metrics.scores import scores_json, scores_report

    report, sheet = scores_report(scores), as_picture(draw_scores(scores))
    as_json = json.dumps(scores_json(scores), indent=2, ensure_ascii=False)
    return (report.markdown(), sheet, as_json), report


def _edit_inputs(needs_judge: bool) -> list[Any]:
    return [
        sockets.Editor.Input("editor", tooltip="From the sampler or a baseline."),
        io.Vae.Input("vae", tooltip="The VAE that encoded the pictures."),
        # The edits come first, since a bypassed node passes on its first picture input.
        io.Image.Input("edited", tooltip="The decoded edits."),
        io.Image.Input("source", tooltip="The pictures that went into VAE Encode."),
        sockets.Plan.Input("plan", optional=not needs_judge, tooltip="What the edits should show."),
        sockets.Judge.Input("judge", optional=not needs_judge, tooltip="Reads what they do show."),
    ]
