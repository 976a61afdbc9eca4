"""Checking each edit, and making the failures again in the way that their faults call for."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from torch import Tensor

from ..editing.escalation import DEEPEST, GENTLEST
from ..editing.interface import Editor, passes_made, run_editor, sources_of
from ..editing.planned_edit import PlannedEdit
from ..errors import CausalError
from ..pictures.tensors import resize_pictures, rgb
from ..planning.plan import Plan
from ..soundness.judging.judge import Judge
from ..soundness.judging.stray import where_to_stay
from ..soundness.judging.verdict import Attempt, Verdict, read_for, verdicts, with_strays

MOST_RETRIES = 50


@dataclass(frozen=True, eq=False)
class Result:
    """Edited pictures. Every sequence has an entry for each edited row, in order."""

    pictures: Tensor
    verdicts: Sequence[Verdict]
    """Empty without a judge."""
    attempts: Sequence[int]
    """Which attempt each picture is from; 0 is the first."""
    passes: int
    history: Sequence[Sequence[Attempt]] = ()
    """Every attempt at each picture. Empty without a judge."""


def check_retries(retries: int) -> None:
    if not 0 <= retries <= MOST_RETRIES:
        raise CausalError(f"retries is {retries}. Use 0 to {MOST_RETRIES}; 4 reach every depth.")


def check_and_retry(
    editor: Editor,
    plan: Plan,
    judge: Judge,
    edits: Sequence[PlannedEdit],
    sources: Mapping[int, Tensor],
    edited: Tensor,
    retries: int,
) -> Result:
    """Make the edits that the judge fails, or finds half done, again, up to `retries` times each.

    An edit keeps its drawn values: redrawing them would favour the outcomes that the editor finds
    easy. One that never passes keeps its attempt with the fewest faults.
    """
    before = dict(zip(sources, read_for(plan, judge, sources.values()), strict=True))
    start = passes_made(editor)
    stays = where_to_stay(editor, plan, edits)

    def judged(positions: Sequence[int], pictures: Tensor) -> list[Verdict]:
        after = read_for(plan, judge, pictures)
        found = verdicts(plan, [edits[at] for at in positions], before, after)
        return with_strays(found, sources, pictures, stays)

    pictures = rgb(edited).clone()
    history = [[Attempt(0, found)] for found in judged(range(len(pictures)), pictures)]
    for number in range(1, retries + 1):
        waiting = defaultdict(list)
        for at, tried in enumerate(history):
            if tried[-1].verdict.shortfalls or tried[-1].verdict.has_strayed:
                waiting[next_rung(tried[-1])].append(at)
        for rung, failing in waiting.items():
            again, spent = [edits[at] for at in failing], passes_made(editor)
            made = run_editor(editor, sources_of(again, sources), again, number, rung)
            made = resize_pictures(made, pictures.shape[1:3])
            each = round((passes_made(editor) - spent) / len(failing))
            for at, picture, found in zip(failing, made, judged(failing, made), strict=True):
                history[at].append(Attempt(rung, found, each))
                if _best(history[at]) == number:
                    pictures[at] = picture
    chosen = [_best(tried) for tried in history]
    best = [tried[number].verdict for tried, number in zip(history, chosen, strict=True)]
    return Result(pictures, best, chosen, passes_made(editor) - start, history)


def next_rung(last: Attempt) -> int:
    """Deeper if something is missing, gentler if something moved, and as before if both.

    Stray change counts once the factors are right, so that it never holds back a needed rung.
    """
    moved = [check.already_shown for check in last.verdict.shortfalls] or [True]
    step = (not all(moved)) - any(moved)
    return min(max(last.rung + step, GENTLEST), DEEPEST)


def _best(tried: Sequence[Attempt]) -> int:
    return min(range(len(tried)), key=lambda number: tried[number].verdict.demerits)
