"""What to try next when an edit fails: how strongly, and with which instruction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..choices import MAX_RETRIES
from ..editing.planned_edit import DEEPEST, GENTLEST, PlannedEdit
from ..graph import Factor, Graph
from ..judging.verdict import Verdict
from ..planning.instructions import (
    InstructionPattern,
    followed_by,
    is_said_by_the_sentence,
    retry_sentence,
)
from ..planning.plan import Plan

_STRAY_PROGRESS = 0.9
"""A gentler retry is helping if its stray change is below this share of the last attempt's."""
_STRAYED = "Do not move, redraw or recolour anything else."
_SAME_FACES = "Keep every face exactly as it is."
_STRONGER = "Make the change clear and strong.", "Make the change very strong and unmistakable."
_GENTLER = "Change as little as is needed.", "Keep the change very subtle."


@dataclass(frozen=True)
class Attempt:
    """One try at an edit, and how it came out."""

    number: int = 0
    """Seeds its noise. The first attempt's is 0."""
    strength_step: int = 0
    """How many steps stronger than the editor's own settings it is. Below 0 is gentler."""
    verdict: Verdict | None = None
    passes: int = 0
    repaired: tuple[str, ...] = ()
    """The consequences that alone were asked for, if it went on from an earlier attempt."""

    def after(self, action: str) -> "Attempt":
        """Return the attempt that the artist asks for next. Only "again" changes the noise."""
        if action == "again":
            return Attempt(max(self.number, MAX_RETRIES) + 1, self.strength_step)
        step = 1 if action == "stronger" else -1
        return Attempt(self.number, _clamp(self.strength_step + step))


def next_strength_step(attempts: Sequence[Attempt]) -> int | None:
    """Go a step stronger if something is missing, gentler if something moved, and stay if both.

    Stray change counts only once the factors are right, so that it never holds back a stronger
    attempt that is needed. Returns None if there is nothing to mend, or retries are not helping.
    """
    verdict = attempts[-1].verdict
    if verdict is None or not (verdict.shortfalls or verdict.has_strayed):
        return None
    if not _is_helping([attempt.verdict for attempt in attempts if attempt.verdict]):
        return None
    moved = [check.already_shown for check in verdict.shortfalls] or [True]
    return _clamp(attempts[-1].strength_step + (not all(moved)) - any(moved))


def edit_for_attempt(
    plan: Plan, row: PlannedEdit, attempt: Attempt, earlier: Sequence[Attempt] = ()
) -> PlannedEdit:
    """Return a row with the attempt's seed, and an instruction that names the earlier faults.

    Faults that were since mended are still named, so that they do not come back.
    """
    edit = row.for_attempt(attempt.number, attempt.strength_step)
    if not InstructionPattern(plan.request.pattern).says_changes:
        return edit  # It is a description, not an instruction.
    verdicts = [each.verdict for each in earlier if each.verdict]
    corrections = dict.fromkeys(_corrections(graph := plan.world.graph, edit, verdicts))
    sentences = [*corrections, edit.instruction]
    if graph.sentence and edit.instruction.startswith(graph.sentence):
        sentences = [edit.instruction, *corrections]
    if any(verdict.has_strayed for verdict in verdicts):
        sentences.append(_STRAYED)
    if edit.rung:
        sentences.append((_STRONGER if edit.rung > 0 else _GENTLER)[abs(edit.rung) > 1])
    return replace(edit, instruction=followed_by(*sentences))


def _corrections(graph: Graph, edit: PlannedEdit, verdicts: Sequence[Verdict]) -> Iterator[str]:
    for check in (check for verdict in verdicts for check in verdict.shortfalls):
        if (factor := graph.factors.get(check.factor)) is None:
            yield _SAME_FACES
            continue
        if is_said_by_the_sentence(factor, check.expected) and not _is_a_thing(factor):
            continue  # The library's words for a cause may not be what the sentence meant.
        if not any(map(factor.words, factor.values)) and not factor.scale:
            continue  # Its own instruction is there already.
        old = check.expected if check.already_shown else edit.facts.get(check.factor)
        yield retry_sentence(factor, old, check.expected or "")


def _is_a_thing(factor: Factor) -> bool:
    return "yes" in factor.values and len(factor.instructions) == 1


def _is_helping(verdicts: Sequence[Verdict]) -> bool:
    """False if a gentler attempt strayed about as much, or the last two were worse than before.

    The same miss twice is no reason to stop: a thing may appear at the next step, or by chance.
    """
    demerits = [verdict.demerits for verdict in verdicts]
    if len(demerits) > 1 and demerits[-2][:2] == demerits[-1][:2] == (0, 0):
        return demerits[-1][2] < _STRAY_PROGRESS * demerits[-2][2]
    return len(demerits) < 3 or min(demerits[-2:])[:2] <= min(demerits[:-2])[:2]


def _clamp(step: int) -> int:
    return min(max(step, GENTLEST), DEEPEST)
