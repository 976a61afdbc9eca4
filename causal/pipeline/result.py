"""What comes out of the pipeline: each finished picture, with all that is known of it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from ..choices import MAX_RETRIES
from ..editing.diffusion import Settings
from ..editing.planned_edit import PlannedEdit, strength_step_name
from ..graph import Facts
from ..judging.verdict import NOT_READ, Verdict, VerdictBrief
from ..pictures.compositing import Composite
from ..pictures.crops import Crop
from ..pictures.fitting import keep_warnings
from ..pictures.places import Place, Rect
from ..pictures.source import Source, as_batch
from ..pictures.tensors import as_floats
from ..planning.earlier_facts import lasting_facts
from ..planning.instructions import as_sentence
from ..planning.plan import Plan
from ..planning.roles import Role
from ..text.boxes import Box
from ..text.phrasing import join_and
from .facts import Findings
from .retry import Attempt, next_strength_step

EditRecord = dict[str, Any]
"""What `EditResult.to_record` returns."""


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
    chosen: Mapping[str, Box] = field(default_factory=dict)
    """Around each subject itself."""
    place_boxes: Mapping[str, Box] = field(default_factory=dict)
    """Around each factor's place, unless only the model's map gave it."""

    @property
    def warnings(self) -> list[str]:
        """Those about this picture, and then those about the plan."""
        return [*self.source_warnings, *self.plan_warnings]

    @property
    def verdict(self) -> Verdict | None:
        """Of the attempt that was kept. None without a judge."""
        return self.attempts[self.kept].verdict

    @property
    def passes(self) -> int:
        """The model passes of all its attempts. What came from a cache is free."""
        return sum(attempt.passes for attempt in self.attempts)

    def as_json(self) -> dict[str, Any]:
        """Return what was planned and how it came out, as a line of a manifest has it."""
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

    def to_record(self, number: int) -> EditRecord:
        """Return the one stored form of a result: `as_json`, with all else that a report needs.

        The history, the viewer and a saved PNG hold this. `number` counts the run's edits from 1.
        """
        verdict, kept = self.verdict, self.attempts[self.kept]
        return self.as_json() | {
            "number": number,
            "prompt": self.edit.target_prompt,
            "attempts": len(self.attempts),
            "depth": _how_asked(kept) if kept.strength_step or kept.repaired else "",
            "settings": self.settings and self.settings.described(),
            "settings_text": str(self.settings or ""),
            "standing": VerdictBrief.of(verdict) if verdict else None,
            "rules": [*map(verdict.outcome, Role), verdict.summary] if verdict else [],
            "attempt_log": [(_how_asked(a), _found(a.verdict), a.passes) for a in self.attempts],
            "is_mended": _is_mended(self.attempts[0].verdict, verdict),
            "wants_retry": _wants_retry(self.attempts),
            "outlines": [[as_sentence(t), *r] for t, r in verdict.outlines] if verdict else [],
            "repairs": " ".join(dict.fromkeys(self.repairs)),
        }

    def in_context(
        self, plan: Plan, source: Source, findings: Findings, plan_warnings: Sequence[str]
    ) -> "EditResult":
        """Return a copy with the whole plan, and with what was known of its source beforehand."""
        earlier = {n: value for n, value in source.shows.items() if not plan.world.graph.find(n)}
        places = {n: place for n, place in source.places.items() if isinstance(place, Place)}
        return replace(
            self,
            facts=self._undisputed(self.facts if self.changed.any() else self.edit.facts, findings),
            earlier=self._undisputed(earlier, findings),
            plan=plan,
            read=findings.facts,
            boxes=findings.boxes,
            chosen=findings.chosen,
            place_boxes={
                name: each.outline.in_pixels(source.size) for name, each in places.items()
            },
            source_warnings=[*findings.warnings, *keep_warnings(source), *self.source_warnings],
            plan_warnings=plan_warnings,
        )

    def _undisputed(self, facts: Facts, findings: Findings) -> Facts:
        """Return the facts that the judge denied neither before the edit nor after it."""
        after = self.verdict.seen if self.verdict else {}
        return {
            name: value
            for name, value in lasting_facts(facts).items()
            if findings.doubted.get(name) != value
            and not (name in after and after[name].denies(value))
        }


def _how_asked(attempt: Attempt) -> str:
    return "repair" if attempt.repaired else strength_step_name(attempt.strength_step)


def _found(verdict: Verdict | None) -> str:
    return (verdict.faults or verdict.outcome()) if verdict else NOT_READ


def _wants_retry(attempts: Sequence[Attempt]) -> bool:
    """Whether a higher `retries` would make another attempt. Never after the artist's own."""
    last = attempts[-1].number
    is_in_sequence = last == len(attempts) - 1
    return is_in_sequence and last < MAX_RETRIES and next_strength_step(attempts) is not None


def _is_mended(first: Verdict | None, kept: Verdict | None) -> bool:
    """Whether the first attempt had faults, and all now pass. Becoming unsure does not count."""
    if not (kept and first and (first.shortfalls or first.has_strayed)):
        return False
    short = {check.factor for check in first.shortfalls}
    return not kept.fails and all(now.passed for now in kept.checks if now.factor in short)


@dataclass(frozen=True, eq=False)
class Result:
    """All the edits of one call, picture by picture. Each sequence has an entry for each."""

    edits: Sequence[EditResult]
    can_retry: bool = True
    """False if their editor cannot be run again."""

    @classmethod
    def collect(cls, edits: Iterable[EditResult], can_retry: bool = True) -> "Result":
        """Gather edits as they finish, and put them in the plan's order."""
        unordered = cls(list(edits))
        by_number = dict(zip(unordered.numbers, unordered.edits, strict=True))
        return cls([by_number[number] for number in sorted(by_number)], can_retry)

    @cached_property
    def pictures(self) -> Tensor:
        """Count x height x width x channels, at the size of the pictures that were edited."""
        return as_batch(self.edits)

    @property
    def plan(self) -> Plan:
        """As it was carried out, with any facts that the judge read."""
        return self.edits[0].plan

    @property
    def changed(self) -> Tensor:
        """Count x height x width, from 0 to 1: the masks of what changed."""
        return as_floats(np.stack([each.changed for each in self.edits]))

    @property
    def verdicts(self) -> list[Verdict]:
        """Of the attempts that were kept. Empty without a judge."""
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
        """The model passes that this call took. What came from a cache is free."""
        return sum(each.passes for each in self.edits)

    @property
    def warnings(self) -> list[str]:
        """All the edits' warnings, each once."""
        return merge_warnings((each.edit.picture, each.warnings) for each in self.edits)

    @property
    def numbers(self) -> list[int]:
        """Each edit's position among the plan's rows, from 1."""
        positions = {row.label: number for number, row in enumerate(self.plan.rows, 1)}
        return [positions[each.edit.label] for each in self.edits]

    @cached_property
    def records(self) -> list[EditRecord]:
        """Each edit in its stored form."""
        return list(map(EditResult.to_record, self.edits, self.numbers))


def merge_warnings(warnings: Iterable[tuple[int, Sequence[str]]]) -> list[str]:
    """Return each warning once. One that is not about all the pictures says which it is about."""
    about: dict[str, dict[int, None]] = {}
    pictures = set()
    for picture, texts in warnings:
        pictures.add(picture + 1)
        for text in texts:
            about.setdefault(text, {})[picture + 1] = None
    return [
        text if set(numbers) == pictures else f"Picture {join_and(map(str, numbers))}: {text}"
        for text, numbers in about.items()
    ]


class SubjectAssembly:
    """One variation of a photograph, as its subjects' edits are pasted into it one by one."""

    def __init__(self, source: Source, crops: Mapping[str, Crop]) -> None:
        self._source, self._crops = source, crops
        self._whole = Composite(source.pixels.copy(), np.zeros(source.size, np.uint8))
        self._parts: list[EditResult] = []

    def source_for(self, subject: str) -> Source:
        """Return the subject's crop of the picture as it now stands."""
        return self._crop(subject).of(replace(self._source, pixels=self._whole.pixels))

    def add(self, subject: str, part: EditResult) -> None:
        """Paste in the finished edit of a subject's crop."""
        crop = self._crop(subject)
        pasted = Composite(part.pixels, part.changed, layers=tuple(part.layers))
        layers = crop.paste(pasted, self._whole)
        if subject:
            layers = [each._replace(name=f"{each.name} ({subject})") for each in layers]
        attempts = [replace(a, verdict=self._uncropped(a.verdict, crop)) for a in part.attempts]
        self._parts.append(replace(part, attempts=attempts, layers=layers))

    def result(self, edit: PlannedEdit) -> EditResult:
        """Return the whole. Its attempts are the worst part's, with the others' checks and cost."""
        parts = self._parts
        worst = max(parts, key=lambda p: (p.verdict and p.verdict.demerits, len(p.attempts)))
        others = [part for part in parts if part is not worst]
        verdicts = [part.verdict for part in others if part.verdict]
        attempts = [replace(a, verdict=_join(a.verdict, verdicts, edit)) for a in worst.attempts]
        passes = attempts[0].passes + sum(part.passes for part in others)
        failed = {name for part in parts for name in part.edit.expected.keys() - part.facts}
        return replace(
            worst,
            pixels=self._whole.pixels,
            metadata=self._source.metadata.after(self._whole.changed),
            changed=self._whole.changed,
            layers=[layer for part in parts for layer in part.layers],
            facts={name: value for name, value in edit.expected.items() if name not in failed},
            edit=edit,
            attempts=[replace(attempts[0], passes=passes), *attempts[1:]],
            regions=" ".join(filter(None, (part.regions for part in parts))),
            repairs=[text for part in parts for text in part.repairs],
            source_warnings=[*dict.fromkeys(text for p in parts for text in p.source_warnings)],
        )

    def _crop(self, subject: str) -> Crop:
        return self._crops.get(subject) or Crop((0, 0, *self._source.size[::-1]))

    def _uncropped(self, verdict: Verdict | None, crop: Crop) -> Verdict | None:
        """Move a verdict's places and stray change from the crop's frame to the photograph's."""
        if verdict is None or verdict.stray is None:
            return verdict
        heat = crop.uncrop_map(verdict.stray.heat, self._source.size)
        frame = Rect.of(crop.box, self._source.size)
        checks = tuple(replace(c, place=c.place and frame.part(c.place)) for c in verdict.checks)
        return replace(verdict, checks=checks, stray=replace(verdict.stray, heat=heat, own=None))


def _join(own: Verdict | None, others: Sequence[Verdict], edit: PlannedEdit) -> Verdict | None:
    if own is None:
        return None
    verdicts = [own, *others]
    strays = [verdict.stray for verdict in verdicts if verdict.stray]
    return Verdict(
        edit,
        tuple(check for verdict in verdicts for check in verdict.checks),
        {name: reading for verdict in verdicts for name, reading in verdict.seen.items()},
        max(strays, key=lambda stray: stray.excess, default=None),
    )
