"""Checking each edit, and making the failures again in the way that their faults call for."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from .editing import Editor, Meter
from .editing.ladder import DEEPEST, GENTLEST, at_rung
from .errors import CausalError
from .pictures import VAE, rgb
from .plan import Plan
from .soundness.judge import Judge
from .soundness.scores import aligned_sources, check_plan
from .soundness.verdict import Attempt, Verdict, read_for, verdicts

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
    vae: VAE,
    plan: Plan,
    judge: Judge,
    source: Tensor,
    edited: Tensor,
    retries: int,
    meter: Meter | None = None,
) -> Result:
    """Edit the rows that the judge fails, or finds half done, again, up to `retries` times each.

    A row keeps its prompts and so its drawn values: redrawing them would favour the outcomes
    that the model finds easy. A row that never passes keeps its attempt with the fewest faults.
    """
    rows = editor.setup.rows
    check_plan(plan, rows)
    planned = [plan.rows[rows.first_picture * rows.variations + index] for index in rows.indices]
    seen = read_for(plan, judge, aligned_sources(rows, source, edited))
    before = dict(enumerate(seen, rows.first_picture))

    def judged(positions: Sequence[int], pictures: Tensor) -> list[Verdict]:
        after = read_for(plan, judge, pictures)
        return verdicts(plan, [planned[at] for at in positions], before, after)

    pictures, passes = rgb(edited).clone(), 0
    history = [[Attempt(0, found)] for found in judged(range(len(pictures)), pictures)]
    for number in range(1, retries + 1):
        waiting = defaultdict(list)
        for at, tried in enumerate(history):
            if tried[-1].verdict.shortfalls:
                waiting[next_rung(tried[-1])].append(at)
        for rung, failing in waiting.items():
            again = at_rung(editor.select(failing), rung).attempt(number).run(meter=meter)
            decoded, passes = rgb(vae.decode(again.latent)), passes + again.passes
            for at, picture, found in zip(failing, decoded, judged(failing, decoded), strict=True):
                history[at].append(Attempt(rung, found, round(again.passes / len(failing))))
                if _best(history[at]) == number:
                    pictures[at] = picture
    chosen = [_best(tried) for tried in history]
    best = [tried[number].verdict for tried, number in zip(history, chosen, strict=True)]
    return Result(pictures, best, chosen, passes, history)


def next_rung(last: Attempt) -> int:
    """Deeper if something is missing, gentler if something moved, and as before if both."""
    moved = [check.already_shown for check in last.verdict.shortfalls]
    step = (not all(moved)) - any(moved)
    return min(max(last.rung + step, GENTLEST), DEEPEST)


def most_passes(editor: Editor) -> int:
    """What one retry of one row costs on the dearest rung."""
    return max(at_rung(editor, rung).passes() for rung in range(GENTLEST, DEEPEST + 1))


def _best(tried: Sequence[Attempt]) -> int:
    faults = [(len(each.verdict.failures), len(each.verdict.shortfalls)) for each in tried]
    return faults.index(min(faults))
