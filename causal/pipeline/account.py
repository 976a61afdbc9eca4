"""All that a report says of one edit, as plain data, so that it can be stored with the picture."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..editing.planned_edit import rung_name
from ..judging.verdict import NOT_READ, Verdict, VerdictBrief
from ..planning.roles import Role
from ..text.boxes import Box
from .options import MOST_RETRIES
from .result import EditResult
from .retry import Attempt, next_rung


@dataclass(frozen=True)
class Account:
    number: int
    """As the viewer and `again` count the edits, from 1."""
    picture: int
    standing: VerdictBrief | None
    rules: Sequence[str]
    """The outcome of each of the three, and then the verdict's summary."""
    attempts: Sequence[tuple[str, str, int]]
    """How each was made, what came of it, and its passes."""
    kept: int
    is_mended: bool
    settings: str
    boxes: Mapping[str, Box]
    regions: str
    repairs: str
    warnings: Sequence[str]
    wants_retry: bool = False
    """Whether a higher `retries` would make another attempt, and could keep it."""

    @classmethod
    def of(cls, result: EditResult, number: int) -> "Account":
        verdict = result.verdict
        return cls(
            number,
            result.edit.picture,
            VerdictBrief.of(verdict) if verdict else None,
            [*map(verdict.outcome, Role), verdict.summary] if verdict else [],
            [(rung_name(a.rung), _found(a.verdict), a.passes) for a in result.attempts],
            result.kept,
            _mends(verdict, result.attempts[0].verdict),
            str(result.settings or ""),
            dict(result.boxes),
            result.regions,
            " ".join(dict.fromkeys(result.repairs)),
            result.warnings,
            _wants_retry(result.attempts),
        )

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Account":
        standing = stored["standing"] and VerdictBrief(*stored["standing"])
        boxes = {whom: tuple(box) for whom, box in stored["boxes"].items()}
        return cls(**{**stored, "standing": standing, "boxes": boxes})

    @property
    def passes(self) -> int:
        return sum(passes for *_, passes in self.attempts)


def _found(verdict: Verdict | None) -> str:
    return (verdict.faults or verdict.outcome()) if verdict else NOT_READ


def _wants_retry(attempts: Sequence[Attempt]) -> bool:
    """An attempt that the artist asked for is out of sequence, and is kept however it comes out."""
    is_in_sequence = attempts[-1].number == len(attempts) - 1
    return is_in_sequence and attempts[-1].number < MOST_RETRIES and next_rung(attempts) is not None


def _mends(kept: Verdict | None, first: Verdict | None) -> bool:
    """Whether the first attempt had faults, and all now pass. Becoming unsure does not count."""
    if not (kept and first and (first.shortfalls or first.has_strayed)):
        return False
    pairs = zip(first.checks, kept.checks, strict=True)
    return not kept.fails and all(now.passed for was, now in pairs if was in first.shortfalls)
