"""`causal-edit plan --photo`: the plan for one photograph. This alone loads torch."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

from ..graph import facts_text
from ..models.loading import load_model
from ..models.miniature.worlds import WORLDS
from ..pictures.inputs import as_sources
from ..pipeline.facts import plan_sources
from ..pipeline.report import box_notes
from ..planning.plan import Plan
from ..planning.request import Request
from ..text.report import Report, paragraph, warning
from .judges import named_judge
from .within import read_masks


def plan_photo(options: Namespace, request: Request) -> tuple[Plan, Report, dict[str, Any]]:
    """The plan, and what was read and found in the photograph, as a report and as JSON."""
    source = replace(as_sources(options.photo)[0], within=read_masks(options))
    is_a_world = options.judge in WORLDS
    judge = load_model(options.judge).judge if is_a_world else named_judge(options.judge, None)
    plan, (seen,) = plan_sources(request, [source], judge)
    boxes = {subject: crop.box for subject, crop in seen.crops.items()}
    read = [paragraph(f"The judge read: {facts_text(seen.facts)}.")] if seen.facts else []
    fields = {"read": seen.facts, "boxes": boxes, "warnings": [*seen.warnings, *plan.warnings]}
    return plan, Report(*map(warning, seen.warnings), *read, *box_notes([boxes])), fields
