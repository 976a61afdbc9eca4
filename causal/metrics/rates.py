"""How often a batch shows a consequence, against the bound on how often it should."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from statistics import fmean

from scipy.stats import binomtest
from torch import Tensor

from ..editing.planned_edit import PlannedEdit
from ..graph import facts_text
from ..inference import Bound, ImpossibleFacts, bound, bounds_report, descendant_bounds
from ..judging.judge import Judge, Readings
from ..judging.verdict import check_count, read_for
from ..planning.plan import Plan
from ..text.phrasing import counted
from ..text.report import Block, Report, heading, paragraph, table, warning

WIDEST_INTERVAL = 0.35
"""A 95% interval wider than this says too little. About 30 pictures always suffice."""


@dataclass(frozen=True)
class Rate:
    """A measured share. Pictures that the judge is unsure of widen the interval both ways."""

    shown: int
    total: int
    unsure: int = 0

    def __add__(self, other: "Rate") -> "Rate":
        return Rate(self.shown + other.shown, self.total + other.total, self.unsure + other.unsure)

    @property
    def value(self) -> float:
        return self.shown / (self.total - self.unsure)

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%."""
        return self.interval_by("wilson")

    def interval_by(self, method: str) -> tuple[float, float]:
        least, most = (
            binomtest(count, self.total).proportion_ci(method=method)
            for count in (self.shown, self.shown + self.unsure)
        )
        return float(least.low), float(most.high)


@dataclass(frozen=True)
class Comparison:
    bounds: tuple[Bound, ...]
    """One for each edit. The batch's bound is their mean."""
    measured: Rate | None = None

    def __add__(self, other: "Comparison") -> "Comparison":
        counts = (c.measured or Rate(0, len(c.bounds), len(c.bounds)) for c in (self, other))
        measured = reduce(add, counts) if self.measured or other.measured else None
        return Comparison(self.bounds + other.bounds, measured)

    @property
    def label(self) -> str:
        return self.bounds[0].label

    @property
    def lower(self) -> float:
        return fmean(each.lower for each in self.bounds)

    @property
    def upper(self) -> float:
        return fmean(each.upper for each in self.bounds)

    @property
    def verdict(self) -> str:
        if self.measured is None:
            return "not checked"
        low, high = self.measured.interval
        if is_few := high - low > WIDEST_INTERVAL:  # Wilson's is then too narrow to convict.
            low, high = self.measured.interval_by("exact")
        if self.measured.total > 1 and (high < self.lower - 1e-9 or low > self.upper + 1e-9):
            return "outside"
        return "too few" if is_few else "consistent"


def measure_rates(
    plan: Plan, query: str = "", judge: Judge | None = None, edited: Tensor | None = None
) -> tuple[list[Comparison], Report]:
    """The bounds and, given a judge and the edits, the rates that they show."""
    seen: Sequence[Readings] = ()
    notes = Report()
    if judge is not None and edited is not None:
        check_count(plan, edited)
        seen = read_for(plan, judge, edited)
    elif judge is not None or edited is not None:
        notes = Report(warning("No rate was measured: that takes both a judge and the edits."))
    try:
        comparisons = PlanBounds(plan, query).compare(plan.rows, seen)
    except ImpossibleFacts as error:  # The edit went ahead, so its run should finish too.
        return [], Report(warning(str(error)))
    return comparisons, notes + _report(plan, comparisons, seen)


class PlanBounds:
    """A plan's bounds for the query, or with none for each descendant. Each is computed once."""

    def __init__(self, plan: Plan, query: str = "") -> None:
        self._world, first = plan.world, plan.rows[0]
        if query.strip():
            self._first = [bound(plan.world, given=first.facts, do=first.change, query=query)]
        else:
            self._first = descendant_bounds(plan.world, given=first.facts, do=first.change)
        self._known = {_situation(first): self._first}

    def compare(self, edits: Sequence[PlannedEdit], seen: Sequence[Readings]) -> list[Comparison]:
        """`seen` is read from the edited pictures. It may be empty."""
        columns = zip(*map(self._of, edits), strict=True)
        return [Comparison(bounds, _rate(bounds[0].query, seen)) for bounds in columns]

    def _of(self, edit: PlannedEdit) -> list[Bound]:
        if (key := _situation(edit)) not in self._known:
            asked = partial(bound, self._world, given=edit.facts, do=edit.change)
            self._known[key] = [asked(query=each.query) for each in self._first]
        return self._known[key]


def _situation(edit: PlannedEdit) -> tuple[str, str]:
    return facts_text(edit.facts), facts_text(edit.change)


def rate_rows(comparisons: Sequence[Comparison]) -> list[tuple[str, ...]]:
    return [("Outcome", "Bound", "Measured", "95% interval", "Verdict"), *map(_cells, comparisons)]


def _report(plan: Plan, comparisons: Sequence[Comparison], seen: Sequence[Readings]) -> Report:
    blocks: list[Block] = [heading(line) for line in _obedience(plan, seen)]
    if seen and comparisons:
        header, *rows = rate_rows(comparisons)
        blocks.append(table(header, rows))
    if any(each.verdict == "too few" for each in comparisons):
        limit = f"{100 * WIDEST_INTERVAL:.0f} points"
        blocks.append(paragraph(f"Too few: the interval is over {limit} wide. Add variations."))
    situations = len(set(map(_situation, plan.rows)))
    if situations > 1:
        blocks.append(
            paragraph(
                f"The pictures have {counted(situations, 'set')} of facts. The outputs and the "
                "plot give the mean of their bounds; below are the first picture's."
            )
        )
    return Report(*blocks) + bounds_report([each.bounds[0] for each in comparisons])


def _shows(readings: Readings, values: Mapping[str, str]) -> bool | None:
    found = [readings[k].shows(v) if k in readings else None for k, v in values.items()]
    return False if False in found else None if None in found else True


def _rate(query: Mapping[str, str], seen: Sequence[Readings]) -> Rate | None:
    counts = Counter(_shows(readings, query) for readings in seen)
    return None if counts[None] == len(seen) else Rate(counts[True], len(seen), counts[None])


def _obedience(plan: Plan, seen: Sequence[Readings]) -> list[str]:
    """How many edits show their drawn values. The draws have the right mix by construction."""
    pairs = zip(plan.rows, seen, strict=False)
    counts = Counter(_shows(readings, row.drawn) for row, readings in pairs if row.drawn)
    if not counts:
        return []
    unsure = f"; {counts[None]} could not be judged" if counts[None] else ""
    return [f"{counts[True]} of {counts.total()} show what was drawn{unsure}"]


def _cells(each: Comparison) -> tuple[str, ...]:
    allowed = f"{each.lower:.1%} to {each.upper:.1%}"
    if each.measured is None:
        return each.label, allowed, "", "", each.verdict
    low, high = each.measured.interval
    return (
        each.label,
        allowed,
        f"{each.measured.value:.1%}",
        f"{low:.0%} to {high:.0%}",
        each.verdict,
    )
