"""Holding the edits of some pictures to their plan, attempt after attempt."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from torch import Tensor

from ...editing.planned_edit import PlannedEdit
from ...planning.plan import Plan
from .judge import Judge, Readings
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
    """It may know where each of its edits belongs."""
    masks: Mapping[tuple[int, int], Tensor] = field(default_factory=dict)
    """By picture and variation, white where nothing should change. They win over the editor's."""

    @cached_property
    def before(self) -> dict[int, Readings]:
        seen = self._read(self.sources.values())
        return dict(zip(self.sources, seen, strict=True))

    def __call__(self, edits: Sequence[PlannedEdit], pictures: Iterable[Tensor]) -> list[Verdict]:
        shown = list(pictures)
        found = verdicts(self.plan, edits, self.before, self._read(shown))
        stays = {**where_to_stay(self.editor, edits), **self.masks}
        for at, edit in enumerate(edits):
            if (mask := stays.get((edit.picture, edit.variation))) is not None:
                stray = find_stray(self.sources[edit.picture], shown[at], mask)
                found[at] = replace(found[at], stray=stray)
        return found

    def _read(self, pictures: Iterable[Tensor]) -> list[Readings]:
        """A condition or a consequence that these edits say nothing of is not asked about."""
        graph = self.plan.world.graph
        said = {name for row in self.plan.rows for name in (*row.facts, *row.expected, *row.free)}
        return read(
            self.judge, pictures, graph, self.plan.roles.keys() - (graph.conditional - said)
        )
