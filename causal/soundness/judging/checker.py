"""Holding the edits of some pictures to their plan, attempt after attempt."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from torch import Tensor

from ...editing.planned_edit import PlannedEdit
from ...pictures.registration import is_small
from ...planning.plan import Plan
from ...planning.roles import Role
from .asked import Asked
from .comparing import Comparer
from .judge import Compares, Judge, Readings
from .questions import read
from .stray import find_stray, where_to_stay
from .verdict import Verdict, verdicts


@dataclass(frozen=True, eq=False)
class Checker:
    plan: Plan
    judge: Judge
    sources: Mapping[int, Tensor]
    """RGB, by key."""
    editor: object = None
    """It may know where each of its edits belongs. Only in small pictures is that relied on."""
    masks: Mapping[tuple[int, int], Tensor] = field(default_factory=dict)
    """By picture and variation, white where nothing should change. They win over the editor's."""

    @cached_property
    def before(self) -> dict[int, Readings]:
        seen = self._read(self.sources.values())
        return dict(zip(self.sources, seen, strict=True))

    def __call__(self, edits: Sequence[PlannedEdit], pictures: Iterable[Tensor]) -> list[Verdict]:
        shown = list(pictures)
        found = verdicts(self.plan, edits, self.before, self._read(shown))
        small = [edit for edit in edits if is_small(self.sources[edit.picture])]
        stays = {**where_to_stay(self.editor, small), **self.masks}
        return [
            self._compared(verdict, picture, stays.get((edit.picture, edit.variation)))
            for edit, verdict, picture in zip(edits, found, shown, strict=True)
        ]

    def _compared(self, verdict: Verdict, picture: Tensor, stays: Tensor | None) -> Verdict:
        graph, edit, checks = self.plan.world.graph, verdict.row, verdict.checks
        source = self.sources[edit.picture]
        stray = find_stray(source, picture, stays, Asked.of(graph, edit), self.judge)
        if isinstance(self.judge, Compares):
            compare = Comparer(self.judge, graph, edit, source, picture, stray)
            checks = tuple(compare(c, self.before[edit.picture], verdict.seen) for c in checks)
        return replace(verdict, checks=checks, stray=stray)

    def _read(self, pictures: Iterable[Tensor]) -> list[Readings]:
        return read(self.judge, pictures, self.plan.world.graph, self._worth_asking)

    @cached_property
    def _worth_asking(self) -> set[str]:
        """Not a condition or a consequence that these edits say nothing of. Nor, in photographs,
        whether there is still a sky or a car: the dark hides them, and stray change covers it."""
        graph, roles = self.plan.world.graph, self.plan.roles
        said = {name for row in self.plan.rows for name in (*row.facts, *row.expected, *row.free)}
        if isinstance(self.judge, Compares):
            said -= {
                n for n in said if roles.get(n) is Role.STAYS and "no" in graph.factors[n].values
            }
        return roles.keys() - (graph.conditional - said)
