"""Fit, invert, edit, check, retry and restore, with each stage remembered for the next run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from torch import Tensor

from ..editing.cache import Memo, Same
from ..editing.diffusion import Meter
from ..editing.interface import run_editor
from ..models.model import Model
from ..pictures.fitting import fit
from ..pictures.masks import mask_warnings
from ..planning.making import for_pictures
from ..planning.plan import Plan
from ..soundness.judging.judge import Judge
from ..soundness.judging.reports import headline, retry_report
from ..text.phrasing import counted, listed
from ..text.report import Report, heading, paragraph, warning
from .again import Take, read_requests
from .edit import carry_out
from .remembering import RememberingEditor, Sources
from .result import Shot, captions
from .retry import Result


@dataclass(frozen=True)
class Finished:
    pictures: Tensor
    """At the photographs' own size, with their alpha."""
    shots: Sequence[Shot]
    report: Report
    passes: int
    """What this run cost. What was remembered costs nothing."""


def edit_photos(
    model: Model,
    plan: Plan,
    photos: Tensor,
    *,
    keep: Tensor | None,
    judge: Judge | None,
    seed: int,
    retries: int,
    again: str,
    memo: Memo,
    sources: Sources,
    progress: Callable[[int], Meter],
) -> Finished:
    """`progress` is told the most passes that a stage may take, and gives a meter for them."""
    requests, plan = read_requests(again), replace(for_pictures(plan, len(photos)), seed=seed)
    fitted = fit(photos, model.side**2, model.multiple, keep)
    editor = RememberingEditor(model, plan, fitted.pictures, fitted.keep, memo, sources, progress)
    retries = retries if judge else 0
    checked = memo.get(
        "checked",
        (editor.key, plan.world.graph, Same(judge), retries),
        lambda: carry_out(editor, plan, fitted.pictures, judge, retries),
    )
    pictures, shots = checked.pictures.clone(), _shots(plan, checked)
    for at, shot in enumerate(shots):
        if asked := requests.pop(shot.number, None):
            take, source = (
                reduce(Take.after, asked, shot.take),
                fitted.pictures[[shot.edit.picture]],
            )
            made = run_editor(editor, source, [shot.edit], *take)
            seen = carry_out(editor, plan, source, judge, edits=[shot.edit], edited=made).verdicts
            pictures[at], verdict = made[0], seen[0] if seen else None
            shots[at] = replace(
                shot, take=take, verdict=verdict, attempts=shot.attempts + len(asked)
            )
    warnings = [*fitted.warnings, *mask_warnings(None, keep)]
    if requests:
        warnings.append(f"There is no variation {listed(map(str, requests))} to make again.")
    report = _report(shots, checked, warnings, editor.passes)
    return Finished(fitted.restore(pictures), shots, report, editor.passes)


def _shots(plan: Plan, result: Result) -> list[Shot]:
    shots = []
    for at, (edit, caption) in enumerate(zip(plan.rows, captions(plan), strict=True)):
        tried, kept = result.history[at] if result.history else (), result.attempts[at]
        verdict, take = (
            (tried[kept].verdict, Take(kept, tried[kept].rung)) if tried else (None, Take())
        )
        shots.append(Shot(at + 1, edit, caption, verdict, len(tried) or 1, take))
    return shots


def _report(shots: Sequence[Shot], first: Result, warnings: Sequence[str], passes: int) -> Report:
    verdicts = [shot.verdict for shot in shots if shot.verdict]
    title = f"{counted(len(shots), 'edit')}, not checked: that takes a judge"
    retried = any(len(tried) > 1 for tried in first.history)
    return Report(
        heading(headline(verdicts) if verdicts else title),
        *map(warning, warnings),
        *(retry_report(first.history, first.attempts, first.passes).blocks[1:] if retried else ()),
        paragraph(f"This run took {counted(passes, 'pass')} of the model."),
    )
