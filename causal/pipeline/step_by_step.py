"""Checking and retrying edits that are made step by step, at the size that the editor works at."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from torch import Tensor

from ..editing.interface import Editor, as_one_batch, passes_by_picture, run_editor, sources_of
from ..editing.planned_edit import PlannedEdit, picture_numbers
from ..judging.checker import Checker
from ..judging.judge import Judge
from ..pictures.colour import to_rgb
from ..planning.plan import Plan
from .options import Options
from .result import EditResult, Result
from .retry import Retrier


def carry_out(
    editor: Editor,
    plan: Plan,
    pictures: Tensor,
    judge: Judge | None = None,
    retries: int = 0,
    *,
    edited: Tensor | None = None,
) -> Result:
    """The editor's own pictures, not composited. `edited` is the first attempt, if that is made."""
    sources = dict(zip(picture_numbers(plan.rows), to_rgb(pictures), strict=True))

    def make(edits: Sequence[PlannedEdit], attempt: int) -> Tensor:
        return as_one_batch(run_editor(editor, sources_of(edits, sources), edits, attempt))

    checker = None if judge is None else Checker(plan, judge, sources, editor)
    retrier = Retrier(plan, make, checker, partial(passes_by_picture, editor))
    first = None if edited is None else to_rgb(edited)
    drafts = retrier.best(plan.rows, Options(retries=retries).retries, first)
    return Result(
        [
            EditResult(
                each.picture.numpy(),
                changed=np.full(each.picture.shape[:2], 255, np.uint8),
                plan=plan,
                edit=each.edit,
                attempts=each.attempts,
                kept=each.kept,
            )
            for each in drafts
        ]
    )
