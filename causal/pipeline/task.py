"""One source with its plan, and which others it can share a batch with."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from ..pictures.source import Source
from ..planning.plan import Plan
from .facts import Seen
from .result import EditResult


@dataclass(frozen=True, eq=False)
class Task:
    source: Source
    seen: Seen
    plan: Plan
    """Of this source alone."""
    wanted: tuple[int, ...]
    """The variations to make."""
    whole_plan: Plan
    """Of all the sources that were planned with it."""
    plan_warnings: Sequence[str]

    @property
    def key(self) -> int:
        return self.plan.rows[0].picture

    @property
    def kind(self) -> Hashable:
        """Tasks of one kind differ only in their pixels and their rows' values."""
        plan, rows = self.plan, self.plan.rows
        values = tuple(factor.values for factor in plan.world.graph.factors.values())
        said = frozenset(name for row in rows for name in (*row.facts, *row.expected, *row.free))
        return self.source.pixels.shape, self.wanted, values, tuple(plan.roles.items()), said

    def told(self, result: EditResult) -> EditResult:
        return result.told(self.whole_plan, self.source, self.seen, self.plan_warnings)


def joint_plan(tasks: Sequence[Task]) -> Plan:
    rows = tuple(row for task in tasks for row in task.plan.rows)
    return replace(tasks[0].plan, rows=rows, stated=tuple(task.plan.stated[0] for task in tasks))
