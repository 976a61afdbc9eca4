"""Holding the edits of some pictures to their plan, attempt after attempt."""

from collections.abc import Iterable, Mapping, Sequence

from torch import Tensor

from ...editing.planned_edit import PlannedEdit
from ...planning.plan import Plan
from .judge import Judge
from .stray import where_to_stay
from .verdict import Verdict, read_for, verdicts, with_strays


class Checker:
    def __init__(
        self, plan: Plan, judge: Judge, sources: Mapping[int, Tensor], editor: object
    ) -> None:
        """`sources` are RGB, by key. The editor may know where each of its edits belongs."""
        self._plan, self._judge, self._sources, self._editor = plan, judge, sources, editor
        self._before = dict(zip(sources, read_for(plan, judge, sources.values()), strict=True))

    def __call__(self, edits: Sequence[PlannedEdit], pictures: Iterable[Tensor]) -> list[Verdict]:
        plan, shown = self._plan, list(pictures)
        found = verdicts(plan, edits, self._before, read_for(plan, self._judge, shown))
        return with_strays(found, self._sources, shown, where_to_stay(self._editor, plan, edits))
