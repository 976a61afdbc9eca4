"""The pipeline for an editor that cannot be called, such as a chain of nodes.

Its work is handed out a round at a time. The first round has every edit, and each later one has
the retries and the next subjects.
"""

from collections.abc import Generator, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

from torch import Tensor

from ..editing.cache import Recent
from ..editing.planned_edit import PlannedEdit, picture_numbers
from ..errors import MismatchError
from ..judging.judge import Judge
from ..judging.verdict import Verdict
from ..models.detector import find_subject
from ..pictures.crops import Crop
from ..pictures.source import Source
from ..planning.plan import Plan
from ..planning.request import Request
from ..text.phrasing import pluralize
from .again import read_requests
from .assembly import Assembly
from .facts import plan_sources
from .finishing import Finisher
from .options import Options
from .placing import unused_places
from .result import EditResult, Result
from .retry import Attempt, WorkingEdit, next_rung
from .subjects import Finder

T = TypeVar("T")


class Order(NamedTuple):
    """One picture that the editor is to make."""

    source: Source
    edit: PlannedEdit


class Take(NamedTuple):
    picture: Tensor
    verdict: Verdict | None


Waiting = Generator[list[Order], Sequence[Tensor], T]
"""Work that stops to give orders, and goes on when it is sent their pictures."""


@dataclass(frozen=True)
class Terms:
    """How the work is handed out and checked."""

    judge: Judge | None = None
    options: Options = field(default_factory=Options)
    candidates: int = 1
    """First attempts at each edit, of which the best is kept."""
    find: Finder | None = find_subject
    """With None, the editor has made whole pictures, whatever the plan's subjects."""
    takes: dict[str, Recent[Take]] = field(default_factory=dict)
    """By label, what each edit's last two runs used. None of it is ordered or judged again."""
    only: int | None = None
    """The number of the one edit to finish. The others get no further than the first round."""
    can_retry: bool = True
    """False if the editor cannot be run again, whatever the options say."""


class Rounds:
    def __init__(self, asked: Plan | Request, sources: Sequence[Source], terms: Terms) -> None:
        # The judge reads no facts here, since the first round may have been made without it.
        plan, seen = plan_sources(asked, sources, None, find=terms.find)
        for source, own in zip(sources, seen, strict=True):
            own.warnings.extend(unused_places(plan, source))
        self.sources, self.seen, self.terms, self.number = sources, seen, terms, 1
        self.plan, self._requests, self._unmatched = read_requests(terms.options.again, plan)
        if terms.only is not None:
            self.plan.row_by_number(terms.only)
        self._parts = {"": self.plan}
        if terms.find and self.plan.subjects != ("",):
            self._parts = {whom: self.plan.select_subject(whom) for whom in self.plan.subjects}
        first, self._finished = next(iter(self._parts)), dict[int, EditResult | None]()
        self._waiting: dict[int, tuple[Waiting[EditResult | None], list[Order]]] = {}
        for key, source, own in zip(picture_numbers(self.plan.rows), sources, seen, strict=True):
            start = self._finisher(
                first, key, own.crops[first].of(source) if first in own.crops else source
            )
            for at in (at for at, row in enumerate(self.plan.rows) if row.picture == key):
                work = self._variation(at, source, own.crops, start)
                self._waiting[at] = work, next(work)

    @property
    def orders(self) -> list[Order]:
        """This round's. There are none once all is finished."""
        return [order for _, orders in self._waiting.values() for order in orders]

    def take(self, made: Sequence[Tensor]) -> None:
        """Judge a picture for each order, and go on to the next round."""
        if len(made) != len(self.orders):
            raise MismatchError(
                f"Round {self.number} has {pluralize(len(self.orders), 'edit')}, but "
                f"{pluralize(len(made), 'picture')} came in as edited."
            )
        pictures, self.number = iter(made), self.number + 1
        for at, (work, orders) in list(self._waiting.items()):
            try:
                self._waiting[at] = work, work.send([next(pictures) for _ in orders])
            except StopIteration as end:
                self._finished[at] = end.value
                del self._waiting[at]

    def result(self) -> Result:
        of_plan = [*(each.text for each in self.plan.report().warnings), *self._unmatched]
        of_rows = filter(None, (self._finished[at] for at in range(len(self.plan.rows))))
        origins = dict(
            zip(
                picture_numbers(self.plan.rows),
                zip(self.sources, self.seen, strict=True),
                strict=True,
            )
        )
        edits = [each.told(self.plan, *origins[each.edit.picture], of_plan) for each in of_rows]
        return Result(edits, can_retry=self.terms.can_retry)

    def _finisher(self, subject: str, key: int, source: Source) -> Finisher:
        return Finisher(self._parts[subject], {key: source}, self.terms.judge)

    def _variation(
        self, at: int, source: Source, crops: dict[str, Crop], start: Finisher
    ) -> Waiting[EditResult | None]:
        """Each subject is edited in its crop of what the edits before it have made."""
        (first, *others), row = self._parts, start.plan.rows[at]
        is_wanted = self.terms.only in (None, at + 1)
        if row.replaces or not is_wanted:  # The first round is handed out whole, and as drawn.
            yield [Order(start.sources[row.picture], row.replaces or row)] * self.terms.candidates
        if not is_wanted:
            return None
        self.terms.takes.setdefault(row.label, Recent()).next_run()
        part = yield from self._best(start, row, ())
        if not (others or crops):
            return replace(part, edit=self.plan.rows[at])
        assembly = Assembly(source, crops)
        assembly.add(first, part)
        for subject in others:
            if (row := self._parts[subject].rows[at]).expected != row.facts:
                finisher = self._finisher(subject, row.picture, assembly.seen_by(subject))
                before = tuple(each.attempts[each.kept].name for each in assembly.parts)
                assembly.add(subject, (yield from self._best(finisher, row, before)))
        return assembly.result(self.plan, self.plan.rows[at])

    def _best(self, finisher: Finisher, row: PlannedEdit, before: Hashable) -> Waiting[EditResult]:
        """`before` tells which attempts of other subjects are already in the picture."""
        draft, tries = WorkingEdit(row), self.terms.candidates
        first = [Attempt(number) for number in range(tries)]
        takes = yield from self._made(finisher, draft, first, before)
        for attempt, take in zip(first, takes, strict=True):
            draft.add(attempt, *take)
        draft.kept = min(range(tries), key=lambda at: _rank(takes[at].verdict))
        draft.picture, chosen = takes[draft.kept].picture, draft.attempts[draft.kept]
        for number in range(tries, tries + self.terms.options.retries):
            if (rung := next_rung([chosen, *draft.attempts[tries:]])) is None:
                break
            (take,) = yield from self._made(finisher, draft, [Attempt(number, rung)], before)
            draft.add(Attempt(number, rung), *take)
        if requests := self._requests.get(row.label):
            wanted = draft.after(requests)
            (take,) = yield from self._made(finisher, draft, [wanted], before)
            draft.add(wanted, *take, is_final=True)
        return finisher.result(draft)

    def _made(
        self, finisher: Finisher, draft: WorkingEdit, attempts: Sequence[Attempt], before: Hashable
    ) -> Waiting[list[Take]]:
        takes = self.terms.takes[draft.edit.label]
        edits = [draft.asked(finisher.plan, each) for each in attempts]
        keys = [(before, e.seed, e.rung, e.instruction, e.request) for e in edits]
        is_known = all(key in takes for key in keys)
        is_first_round = not (before or draft.attempts or draft.edit.replaces)
        if is_first_round or not is_known:
            made = yield [Order(finisher.sources[edit.picture], edit) for edit in edits]
        if not is_known:
            verdicts = finisher.check([draft.edit] * len(made), made)
            for key, picture, verdict in zip(keys, made, verdicts, strict=True):
                takes[key] = Take(picture, verdict)
        return [takes[key] for key in keys]


def _rank(verdict: Verdict | None) -> tuple[float, ...]:
    """Doing nothing has the least stray change, so that counts only after the change is seen."""
    if verdict is None:
        return ()
    return (
        *verdict.demerits,
        verdict.outcome() != "pass",
        verdict.stray.share if verdict.stray else 0,
    )
