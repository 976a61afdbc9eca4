"""What is said of each finished picture: on screen, in its file's name and in its metadata."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..editing.planned_edit import PlannedEdit
from ..graph import facts_text
from ..graph.names import without_article
from ..planning.plan import Plan
from ..soundness.judging.reports import outcome_of_checkable
from ..soundness.judging.verdict import Verdict
from ..text.phrasing import excerpt
from .again import Take


@dataclass(frozen=True)
class Shot:
    number: int
    """Its place among all the edits, from 1."""
    edit: PlannedEdit
    caption: str
    verdict: Verdict | None
    attempts: int
    take: Take

    @property
    def depth(self) -> str:
        rung = self.take.rung
        return f"{'stronger' if rung > 0 else 'gentler'} {abs(rung)}" if rung else ""

    @property
    def file_stem(self) -> str:
        """Letters, digits, dashes and underscores only, so any file system takes it."""
        parts = (facts_text(self.edit.change), str(self.number), self.caption, self.depth)
        return "_".join(re.sub(r"[\W_]+", "-", part)[:40].strip("-") for part in parts if part)

    def as_json(self) -> dict[str, Any]:
        edit, verdict = self.edit, self.verdict
        return {
            "number": self.number,
            "picture": edit.picture,
            "variation": edit.variation,
            "caption": self.caption,
            "change": dict(edit.change),
            "drawn": dict(edit.drawn),
            "prompt": edit.target_prompt,
            "verdict": outcome_of_checkable(verdict) if verdict else "not checked",
            "faults": verdict.faults if verdict else "",
            "attempts": self.attempts,
            "depth": self.depth,
        }


def captions(plan: Plan) -> list[str]:
    """What followed in each edit. What tells the variations apart comes first."""
    varying = [n for n in plan.follows if len({row.drawn.get(n) for row in plan.rows}) > 1]
    names = [*varying, *(name for name in plan.follows if name not in varying)]
    return [_caption(plan, row, names, varying) for row in plan.rows]


def _caption(plan: Plan, row: PlannedEdit, names: Sequence[str], varying: Sequence[str]) -> str:
    factors = plan.world.graph.factors
    said = [
        factors[name].words(row.drawn[name])
        or (f"no {without_article(name)}" if name in varying else "")
        for name in names
        if name in row.drawn
    ]
    changed = (
        factors[name].words(value) or f"no {without_article(name)}"
        for name, value in row.change.items()
    )
    return excerpt(", ".join(filter(None, said)) or ", ".join(changed), 200)
