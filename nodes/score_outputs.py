"""The outputs of the nodes that score edits."""

import json
from typing import Any

from comfy_api.latest import io

from ..causal.pictures.tensors import as_picture
from ..causal.text.report import Report
from . import sockets


def score_outputs() -> list[Any]:
    return [
        sockets.report_output(),
        io.Image.Output(display_name="sheet", tooltip="Before, after and scores."),
        io.String.Output(display_name="json", tooltip="Every score and verdict."),
    ]


def score_results(scores: Any) -> tuple[tuple[Any, ...], Report]:
    """The values of those outputs, and the report for a node that shows it."""
    from ..causal.figures.sheet import draw_scores
    from ..causal.soundness.metrics.reports import scores_json, scores_report

    report, sheet = scores_report(scores), as_picture(draw_scores(scores))
    as_json = json.dumps(scores_json(scores), indent=2, ensure_ascii=False)
    return (report.markdown(), sheet, as_json), report
