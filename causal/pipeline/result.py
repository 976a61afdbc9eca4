"""What comes out of the pipeline: each finished picture, with all that is known of it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from ..editing.diffusion import Settings
from ..editing.planned_edit import PlannedEdit
from ..graph import Facts
from ..judging.verdict import NOT_READ, Verdict
from ..pictures.fitting import keep_warnings
from ..pictures.places import Place
from ..pictures.source import Source, as_batch
from ..pictures.tensors import as_floats
from ..planning.earlier_facts import lasting_facts
from ..planning.plan import Plan
from ..text.boxes import Box
from ..text.phrasing import join_and
from .facts import Seen
from .retry import Attempt


@dataclass(frozen=True, eq=False, kw_only=True)
class EditResult(Source):
    """One finished picture. It is also a source, whose facts are those after the edit."""

    changed: NDArray[np.uint8]
    """Height x width. Wherever it is 0, the pixels are those of the picture that was edited."""
    plan: Plan
    """As it was carried out, with any facts that the judge read."""
    edit: PlannedEdit
    attempts: Sequence[Attempt]
    kept: int
    """The position in `attempts` of the one that this picture is from."""
    settings: Settings | None = None
    """What our sampler used. None for another editor."""
    regions: str = ""
    """A sentence on what placed each change, if the editor used places."""
    repairs: Sequence[str] = ()
    """Sentences on what compositing put right, such as a frame that the editor moved."""
    source_warnings: Sequence[str] = ()
    """About this picture, such as a fact that the judge denies."""
    plan_warnings: Sequence[str] = ()
    read: Facts = field(default_factory=dict)
    """What the judge was sure of in the picture that was edited."""
    boxes: Mapping[str, Box] = field(default_factory=dict)
    """The crops that the editor saw, by subject."""
    place_boxes: Mapping[str, Box] = field(default_factory=dict)
    """Around each factor's place, unless only the model's map gave it."""

    @property
    def warnings(self) -> list[str]:
        return [*self.source_warnings, *self.plan_warnings]

    @property
    def verdict(self) -> Verdict | None:
        """None without a judge."""
        return self.attempts[self.kept].verdict

    @property
    def passes(self) -> int:
        return sum(attempt.passes for attempt in self.attempts)

    def told(self, plan: Plan, source: Source, seen: Seen, of_plan: Sequence[str]) -> "EditResult":
        """With the whole plan, and what was found out about the source before it was edited."""
        own = [*seen.warnings, *keep_warnings(source), *self.source_warnings]
        known = source.shows
        earlier = {n: value for n, value in known.items() if not plan.world.graph.find(n)}
        return replace(
            self,
            facts=self._undisputed(self.facts if self.changed.any() else self.edit.facts, seen),
            earlier=self._undisputed(earlier, seen),
            plan=plan,
            read=seen.facts,
            place_boxes={
                n: place.outline.in_pixels(source.size)
                for n, place in source.places.items()
                if isinstance(place, Place)
            },
            source_warnings=own,
            plan_warnings=of_plan,
        )

    def _undisputed(self, facts: Facts, seen: Seen) -> Facts:
        """Those that the judge denied neither before the edit nor after it."""
        after = self.verdict.seen if self.verdict else {}
        return {
            name: value
            for name, value in lasting_facts(facts).items()
            if seen.doubted.get(name) != value and not (name in after and after[name].denies(value))
        }

    def as_json(self) -> dict[str, Any]:
        """What was planned, and how it came out."""
        edit, verdict = self.edit, self.verdict
        texts = ("picture", "variation", "source_prompt", "target_prompt", "absent")
        return {
            **{name: getattr(edit, name) for name in texts},
            **{n: dict(getattr(edit, n)) for n in ("facts", "change", "drawn", "expected")},
            "verdict": verdict.outcome() if verdict else NOT_READ,
            "faults": verdict.faults if verdict else "",
            "summary": verdict.summary if verdict else "",
            "seen": {check.factor: check.seen for check in verdict.checks} if verdict else {},
            "attempt": self.kept,
            "passes": self.passes,
            "regions": self.regions,
            **({"boxes": dict(self.boxes)} if self.boxes else {}),
            **({"places": dict(self.place_boxes)} if self.place_boxes else {}),
            "warnings": self.warnings,
        }


@dataclass(frozen=True, eq=False)
class Result:
    """All the edits of one call, picture by picture. Each sequence has an entry for each."""

    edits: Sequence[EditResult]
    can_retry: bool = True
    """False if their editor cannot be run again."""

    @cached_property
    def pictures(self) -> Tensor:
        """Count x height x width x channels, at the size of the pictures that were edited."""
        return as_batch(self.edits)

    @property
    def plan(self) -> Plan:
        return self.edits[0].plan

    @property
    def changed(self) -> Tensor:
        """Count x height x width, from 0 to 1: the masks of what changed."""
        return as_floats(np.stack([each.changed for each in self.edits]))

    @property
    def verdicts(self) -> list[Verdict]:
        """Empty without a judge."""
        return [each.verdict for each in self.edits if each.verdict]

    @property
    def attempts(self) -> list[int]:
        """Which attempt each picture is from; 0 is the first."""
        return [each.kept for each in self.edits]

    @property
    def history(self) -> list[Sequence[Attempt]]:
        """Every attempt at each picture."""
        return [each.attempts for each in self.edits]

    @property
    def passes(self) -> int:
        """What this call cost. What a cache had is free."""
        return sum(each.passes for each in self.edits)

    @property
    def warnings(self) -> list[str]:
        return by_picture((each.edit.picture, each.warnings) for each in self.edits)

    @property
    def numbers(self) -> list[int]:
        """Each edit's place among the plan's rows, from 1."""
        places = {row.label: number for number, row in enumerate(self.plan.rows, 1)}
        return [places[each.edit.label] for each in self.edits]


def by_picture(warnings: Iterable[tuple[int, Sequence[str]]]) -> list[str]:
    """Each warning once. One that is not about all the pictures says which it is about."""
    about: dict[str, dict[int, None]] = {}
    everyone = set()
    for picture, texts in warnings:
        everyone.add(picture + 1)
        for text in texts:
            about.setdefault(text, {})[picture + 1] = None
    return [
        text if set(numbers) == everyone else f"Picture {join_and(map(str, numbers))}: {text}"
        for text, numbers in about.items()
    ]
