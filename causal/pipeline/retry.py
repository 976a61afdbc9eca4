"""Making edits, checking each one, and making the failures again as their faults call for."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import cycle, islice

from torch import Tensor

from ..editing.planned_edit import DEEPEST, GENTLEST, PlannedEdit
from ..judging.verdict import Verdict
from ..pictures.tensors import Pictures
from ..planning.plan import Plan
from .corrections import corrected
from .options import MOST_RETRIES

LESS_STRAY = 0.9


@dataclass(frozen=True)
class Attempt:
    number: int = 0
    """What its noise comes from. The first attempt's is 0."""
    rung: int = 0
    """How many steps stronger than the editor's own settings it is. Below 0 is gentler."""
    verdict: Verdict | None = None
    passes: int = 0

    @property
    def name(self) -> tuple[int, int]:
        """What tells it from the edit's other attempts."""
        return self.number, self.rung

    def after(self, request: str) -> "Attempt":
        """What a user asks for next. A stronger or gentler one keeps its noise, and so its look."""
        if request == "again":
            return Attempt(max(self.number, MOST_RETRIES) + 1, self.rung)
        return Attempt(self.number, _clamped(self.rung + (1 if request == "stronger" else -1)))


@dataclass(eq=False)
class WorkingEdit:
    """One edit while it is being worked on."""

    edit: PlannedEdit
    attempts: list[Attempt] = field(default_factory=list)
    kept: int = 0
    picture: Tensor = field(init=False)
    """What the editor made at the attempt that is kept."""

    def asked(self, plan: Plan, attempt: Attempt) -> PlannedEdit:
        """What the editor is given for that attempt."""
        edit = self.edit.for_attempt(attempt.number, attempt.rung)
        verdicts = [each.verdict for each in self.attempts if each.verdict]
        return replace(edit, instruction=corrected(plan, edit, verdicts))

    def add(
        self, attempt: Attempt, picture: Tensor, verdict: Verdict | None, is_final: bool = False
    ) -> None:
        best = self.attempts[self.kept].verdict if self.attempts else None
        if is_final or not (best and verdict) or verdict.demerits < best.demerits:
            self.kept, self.picture = len(self.attempts), picture
        self.attempts.append(replace(attempt, verdict=verdict))

    def after(self, requests: Sequence[str]) -> Attempt:
        """Follow a user's requests in turn. Only the last is to be made, and kept as it comes."""
        return reduce(Attempt.after, requests, self.attempts[self.kept])


@dataclass(frozen=True)
class Retrier:
    plan: Plan
    make: Callable[[Sequence[PlannedEdit], int], Pictures]
    """The editor's pictures for these edits at this attempt."""
    check: Callable[[Sequence[PlannedEdit], list[Tensor]], Sequence[Verdict | None]] | None
    passes: Callable[[], Counter[int | None]]
    """Those that the editor has made so far, as `passes_by_picture` gives them."""

    def best(
        self, edits: Sequence[PlannedEdit], retries: int, made: Tensor | None = None
    ) -> list[WorkingEdit]:
        """Make the edits, unless they are `made`, and those that fail up to `retries` more times.

        An edit keeps its drawn values: redrawing them would favour the outcomes that the editor
        finds easy. One that never passes keeps its attempt with the fewest faults.
        """
        drafts = [WorkingEdit(edit) for edit in edits]
        self._attempt(drafts, Attempt(), made)
        for number in range(1, retries + 1):
            waiting = defaultdict(list)
            for draft in drafts:
                if (rung := next_rung(draft.attempts)) is not None:
                    waiting[rung].append(draft)
            for rung, failing in waiting.items():
                self._attempt(failing, Attempt(number, rung))
        return drafts

    def again(self, draft: WorkingEdit, requests: Sequence[str]) -> None:
        self._attempt([draft], draft.after(requests), is_final=True)

    def _attempt(
        self,
        drafts: Sequence[WorkingEdit],
        wanted: Attempt,
        made: Pictures | None = None,
        is_final: bool = False,
    ) -> None:
        edits = [draft.edit for draft in drafts]
        before, asked = self.passes(), [draft.asked(self.plan, wanted) for draft in drafts]
        made = self.make(asked, wanted.number) if made is None else made
        verdicts = self.check(edits, list(made)) if self.check else [None] * len(edits)
        shares = _shared_out(self.passes() - before, edits)
        for at, (draft, verdict) in enumerate(zip(drafts, verdicts, strict=True)):
            draft.add(replace(wanted, passes=shares[at]), made[at], verdict, is_final)


def _shared_out(spent: Counter[int | None], edits: Sequence[PlannedEdit]) -> Counter[int]:
    """By position. A picture's edits share their work, so each bears an equal part."""
    shares = Counter[int]()
    for picture, passes in spent.items():
        owners = [at for at, edit in enumerate(edits) if picture in (None, edit.picture)]
        shares.update(islice(cycle(owners), passes))
    return shares


def next_rung(attempts: Sequence[Attempt]) -> int | None:
    """Stronger if something is missing, gentler if something moved, and as before if both.

    Stray change counts only once the factors are right, so that it never holds back a stronger
    attempt that is needed. None if there is nothing to mend, or if retries are not helping.
    """
    verdict = attempts[-1].verdict
    if verdict is None or not (verdict.shortfalls or verdict.has_strayed):
        return None
    if not _is_helping([attempt.verdict for attempt in attempts if attempt.verdict]):
        return None
    moved = [check.already_shown for check in verdict.shortfalls] or [True]
    return _clamped(attempts[-1].rung + (not all(moved)) - any(moved))


def _is_helping(verdicts: Sequence[Verdict]) -> bool:
    """Not if a gentler attempt strayed about as much, nor if the last two were worse than before.

    The same miss twice is no reason to stop: a thing may come at the next step, or by chance.
    """
    demerits = [verdict.demerits for verdict in verdicts]
    if len(demerits) > 1 and demerits[-2][:2] == demerits[-1][:2] == (0, 0):
        return demerits[-1][2] < LESS_STRAY * demerits[-2][2]
    return len(demerits) < 3 or min(demerits[-2:])[:2] <= min(demerits[:-2])[:2]


def _clamped(rung: int) -> int:
    return min(max(rung, GENTLEST), DEEPEST)
