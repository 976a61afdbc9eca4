"""Scores as counts and means that add, so that those of separate shards merge with `+`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add
from statistics import fmean
from typing import TypeVar

from ...pictures.tensors import Pictures
from ...planning.roles import Role
from ..judging.questions import Dispute, dispute_warnings
from ..judging.verdict import Check, Verdict
from .rates import Comparison

T = TypeVar("T")

SWAPPED = (
    "These look swapped: the sources already show the change, and the edits show what was there "
    "before it. Exchange the source and the edited pictures."
)


@dataclass(frozen=True)
class Distances:
    """Mean distances from the source. The do-nothing editor's are 0; None is "not checked"."""

    score: str
    distance: str
    editor: float | None = None
    vae: float | None = None
    count: int = 0

    def __add__(self, other: "Distances") -> "Distances":
        editor = _pooled((self.editor, self.count), (other.editor, other.count))
        vae = _pooled((self.vae, self.count), (other.vae, other.count))
        return replace(self, editor=editor, vae=vae, count=self.count + other.count)


@dataclass(frozen=True)
class Effectiveness:
    """For one factor, the share of judged pictures that show what they should."""

    factor: str
    rule: Role
    checked: int
    editor: float | None
    do_nothing: float | None
    sources_checked: int
    """The count behind `do_nothing`."""


@dataclass(frozen=True)
class AbsoluteError:
    """For one number, the mean distance between what was measured and what was planned."""

    factor: str
    rule: Role
    editor: float | None
    do_nothing: float | None
    count: int


@dataclass(frozen=True)
class Drift:
    """How much one edit changed outside what should change, in L1."""

    picture: int
    variation: int
    value: float
    masked: bool
    """Whether a mask said what should stay. If not, the value is an estimate."""


@dataclass(frozen=True, eq=False)
class Scores:
    distances: Sequence[Distances] = ()
    verdicts: Sequence[Verdict] = ()
    untouched: Sequence[Verdict] = field(default=(), repr=False)
    """The verdicts that the sources would get, if handed back as the edits."""
    rates: Sequence[Comparison] = ()
    drift: Sequence[Drift] = ()
    disputes: Sequence[Dispute] = ()
    notes: Sequence[str] = ()
    tripped: int = 0
    """How many edits made the round trips."""
    passes: int = 0
    """What the round trips took, if the editor counts."""
    paper_passes: int = 0
    """What the paper's 10 rounds and 5 cycles would cost on the same edits."""
    source: Pictures = field(default=(), repr=False)
    edited: Pictures = field(default=(), repr=False)

    @property
    def effectiveness(self) -> list[Effectiveness]:
        found = []
        for (factor, rule), pairs in self._checks().items():
            editor, checked = _mean(made.passed for made, _ in pairs)
            do_nothing, sources = _mean(idle.passed for _, idle in pairs)
            found.append(Effectiveness(factor, rule, checked, editor, do_nothing, sources))
        return found

    @property
    def errors(self) -> list[AbsoluteError]:
        found = []
        for (factor, rule), pairs in self._checks().items():
            editor, count = _mean(made.error for made, _ in pairs)
            do_nothing, _ = _mean(idle.error for made, idle in pairs if made.error is not None)
            found += [AbsoluteError(factor, rule, editor, do_nothing, count)] if count else []
        return found

    @property
    def warnings(self) -> list[str]:
        of_bounds = (text for rate in self.rates for b in rate.bounds for text in b.warnings)
        if self._look_swapped:
            return [SWAPPED]
        return [*dict.fromkeys([*self.notes, *of_bounds]), *dispute_warnings(self.disputes)]

    @property
    def _look_swapped(self) -> bool:
        """Whether most sources show the change, and their edits what was there before it."""

        def shows(verdict: Verdict, values: Mapping[str, str]) -> bool:
            names = [
                name for name, new in verdict.row.change.items() if verdict.row.facts[name] != new
            ]
            seen = [
                verdict.seen[name].shows(values[name]) for name in names if name in verdict.seen
            ]
            return any(seen) and False not in seen

        pairs = zip(self.verdicts, self.untouched, strict=False)
        swapped = sum(shows(a, a.row.facts) and shows(b, b.row.change) for a, b in pairs)
        return swapped > len(self.verdicts) / 2

    @property
    def mean_drift(self) -> float:
        return fmean(each.value for each in self.drift)

    def __add__(self, other: "Scores") -> "Scores":
        return Scores(
            _merged([*self.distances, *other.distances], lambda d: (d.score, d.distance)),
            [*self.verdicts, *other.verdicts],
            [*self.untouched, *other.untouched],
            _merged([*self.rates, *other.rates], lambda rate: rate.label),
            [*self.drift, *other.drift],
            [*self.disputes, *other.disputes],
            [*self.notes, *other.notes],
            self.tripped + other.tripped,
            self.passes + other.passes,
            self.paper_passes + other.paper_passes,
            [*self.source, *other.source],
            [*self.edited, *other.edited],
        )

    def _checks(self) -> dict[tuple[str, Role], list[tuple[Check, Check]]]:
        """For each factor, its check in every edit beside that in the edit's untouched source."""
        pairs = defaultdict(list)
        for verdict, untouched in zip(self.verdicts, self.untouched, strict=True):
            idle = {check.factor: check for check in untouched.checks}
            for made in verdict.checks:
                pairs[made.factor, made.rule].append((made, idle[made.factor]))
        return pairs


def _mean(values: Iterable[float | None]) -> tuple[float | None, int]:
    """Of those that are known, and their count."""
    known = [value for value in values if value is not None]
    return fmean(known) if known else None, len(known)


def _pooled(*means: tuple[float | None, int]) -> float | None:
    known = [(mean, count) for mean, count in means if mean is not None]
    total = sum(count for _, count in known)
    return sum(mean * count for mean, count in known) / total if total else None


def _merged(items: Iterable[T], key: Callable[[T], object]) -> list[T]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return [reduce(add, group) for group in groups.values()]
