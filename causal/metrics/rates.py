"""How often a batch of edits shows a consequence, against the bound on how often it should."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean

import scipy  # It loads `scipy.stats` at first use.
from torch import Tensor

from ..editing.planned_edit import PlannedEdit
from ..graph import facts_text
from ..inference import Bound, ImpossibleFacts, bound, bounds_report, descendant_bounds
from ..judging.judge import Judge, Readings
from ..judging.verdict import check_count, read_plan_factors
from ..planning.plan import Plan
from ..text.phrasing import pluralize
from ..text.report import Block, Report, heading, paragraph, table, warning

_MAX_WIDTH = 0.35  # A wider 95% interval says too little. About 30 pictures always suffice.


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
        """The share among the pictures that the judge was sure of."""
        return self.shown / (self.total - self.unsure)

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% confidence interval."""
        return self._interval("wilson")

    def _interval(self, method: str) -> tuple[float, float]:
        least, most = (
            scipy.stats.binomtest(count, self.total).proportion_ci(method=method)
            for count in (self.shown, self.shown + self.unsure)
        )
        return float(least.low), float(most.high)


@dataclass(frozen=True)
class Comparison:
    """The bound on one outcome's chance, with the rate that was measured, if any."""

    bounds: tuple[Bound, ...]  # one for each edit
    measured: Rate | None = None

    def __add__(self, other: "Comparison") -> "Comparison":
        own, others = (c.measured or Rate(0, len(c.bounds), len(c.bounds)) for c in (self, other))
        measured = own + others if self.measured or other.measured else None
        return Comparison(self.bounds + other.bounds, measured)

    @property
    def label(self) -> str:
        """The outcome, such as "umbrella = yes"."""
        return self.bounds[0].label

    @property
    def lower(self) -> float:
        """The mean of the edits' lower bounds."""
        return fmean(each.lower for each in self.bounds)

    @property
    def upper(self) -> float:
        """The mean of the edits' upper bounds."""
        return fmean(each.upper for each in self.bounds)

    @property
    def verdict(self) -> str:
        """Whether the rate fits the bound: consistent, outside, too few or not checked."""
        if self.measured is None:
            return "not checked"
        low, high = self.measured.interval
        if is_few := high - low > _MAX_WIDTH:  # Wilson's is then too narrow to convict.
            low, high = self.measured._interval("exact")
        if self.measured.total > 1 and (high < self.lower - 1e-9 or low > self.upper + 1e-9):
            return "outside"
        return "too few" if is_few else "consistent"


def measure_rates(
    plan: Plan, query: str = "", judge: Judge | None = None, edited: Tensor | None = None
) -> tuple[list[Comparison], Report]:
    """Compute a plan's bounds and, given a judge and the edits, the rates that those show."""
    seen: Sequence[Readings] = ()
    notes = Report()
    if judge is not None and edited is not None:
        check_count(plan, edited)
        seen = read_plan_factors(plan, judge, edited)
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
        """Compare these edits' bounds with the readings of their pictures, if there are any."""
        columns = zip(*map(self._bounds_of, edits), strict=True)
        return [Comparison(bounds, _rate(bounds[0].query, seen)) for bounds in columns]

    def _bounds_of(self, edit: PlannedEdit) -> list[Bound]:
        if (key := _situation(edit)) not in self._known:
            asked = partial(bound, self._world, given=edit.facts, do=edit.change)
            self._known[key] = [asked(query=each.query) for each in self._first]
        return self._known[key]


def _situation(edit: PlannedEdit) -> tuple[str, str]:
    return facts_text(edit.facts), facts_text(edit.change)


def rate_rows(comparisons: Sequence[Comparison]) -> list[tuple[str, ...]]:
    """The rows of a table of rates against bounds, starting with its header."""
    rows: list[tuple[str, ...]] = [("Outcome", "Bound", "Measured", "95% interval", "Verdict")]
    for each in comparisons:
        rate, allowed = each.measured, f"{each.lower:.1%} to {each.upper:.1%}"
        value = f"{rate.value:.1%}" if rate else ""
        interval = " to ".join(f"{end:.0%}" for end in rate.interval) if rate else ""
        rows.append((each.label, allowed, value, interval, each.verdict))
    return rows


def _report(plan: Plan, comparisons: Sequence[Comparison], seen: Sequence[Readings]) -> Report:
    blocks: list[Block] = []
    # The draws have the right mix by construction, so it is enough that each edit shows its own.
    pairs = zip(plan.rows, seen, strict=False)
    if counts := Counter(_shows(readings, row.drawn) for row, readings in pairs if row.drawn):
        unsure = f"; {counts[None]} could not be judged" if counts[None] else ""
        blocks.append(heading(f"{counts[True]} of {counts.total()} show what was drawn{unsure}"))
    if seen and comparisons:
        header, *rows = rate_rows(comparisons)
        blocks.append(table(header, rows))
    if any(each.verdict == "too few" for each in comparisons):
        limit = f"{100 * _MAX_WIDTH:.0f} points"
        blocks.append(paragraph(f"Too few: the interval is over {limit} wide. Add variations."))
    if (situations := len(set(map(_situation, plan.rows)))) > 1:
        note = (
            f"The pictures have {pluralize(situations, 'set')} of facts. The outputs and the "
            "plot give the mean of their bounds; below are the first picture's."
        )
        blocks.append(paragraph(note))
    return Report(*blocks) + bounds_report([each.bounds[0] for each in comparisons])


def _shows(readings: Readings, values: Mapping[str, str]) -> bool | None:
    found = [readings[k].shows(v) if k in readings else None for k, v in values.items()]
    return False if False in found else None if None in found else True


def _rate(query: Mapping[str, str], seen: Sequence[Readings]) -> Rate | None:
    counts = Counter(_shows(readings, query) for readings in seen)
    return None if counts[None] == len(seen) else Rate(counts[True], len(seen), counts[None])
