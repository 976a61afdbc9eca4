"""Scores as counts and means that add, so that those of separate shards merge with `+`."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add
from statistics import fmean
from typing import TypeVar

from ...pictures.tensors import Pictures
from ...planning.roles import Role
from ..judging.questions import Dispute, dispute_warnings
from ..judging.verdict import Verdict
from .rates import Comparison

T = TypeVar("T")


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

    def __add__(self, other: "Effectiveness") -> "Effectiveness":
        return Effectiveness(
            self.factor,
            self.rule,
            self.checked + other.checked,
            _pooled(*((each.editor, each.checked) for each in (self, other))),
            _pooled(*((each.do_nothing, each.sources_checked) for each in (self, other))),
            self.sources_checked + other.sources_checked,
        )


@dataclass(frozen=True)
class AbsoluteError:
    """For one number, the mean distance between what was measured and what was planned."""

    factor: str
    rule: Role
    editor: float | None
    do_nothing: float | None
    count: int

    def __add__(self, other: "AbsoluteError") -> "AbsoluteError":
        editor = _pooled((self.editor, self.count), (other.editor, other.count))
        idle = _pooled((self.do_nothing, self.count), (other.do_nothing, other.count))
        return replace(self, editor=editor, do_nothing=idle, count=self.count + other.count)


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
    effectiveness: Sequence[Effectiveness] = ()
    verdicts: Sequence[Verdict] = ()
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
    errors: Sequence[AbsoluteError] = ()

    @property
    def warnings(self) -> list[str]:
        of_bounds = (text for rate in self.rates for b in rate.bounds for text in b.warnings)
        return [*dict.fromkeys([*self.notes, *of_bounds]), *dispute_warnings(self.disputes)]

    @property
    def mean_drift(self) -> float:
        return fmean(each.value for each in self.drift)

    def __add__(self, other: "Scores") -> "Scores":
        return Scores(
            _merged([*self.distances, *other.distances], lambda d: (d.score, d.distance)),
            _merged([*self.effectiveness, *other.effectiveness], lambda e: (e.factor, e.rule)),
            [*self.verdicts, *other.verdicts],
            _merged([*self.rates, *other.rates], lambda rate: rate.label),
            [*self.drift, *other.drift],
            [*self.disputes, *other.disputes],
            [*self.notes, *other.notes],
            self.tripped + other.tripped,
            self.passes + other.passes,
            self.paper_passes + other.paper_passes,
            [*self.source, *other.source],
            [*self.edited, *other.edited],
            _merged([*self.errors, *other.errors], lambda e: (e.factor, e.rule)),
        )


def effectiveness_of(
    judged: Sequence[Verdict], untouched: Sequence[Verdict]
) -> list[Effectiveness]:
    """`untouched` are the verdicts that the sources would get, if handed back as the edits."""

    def share(of: Sequence[Verdict], at: int) -> tuple[float | None, int]:
        results = [passed for verdict in of if (passed := verdict.checks[at].passed) is not None]
        return (fmean(results) if results else None), len(results)

    found = []
    for at, check in enumerate(judged[0].checks):
        editor, checked = share(judged, at)
        found.append(
            Effectiveness(check.factor, check.rule, checked, editor, *share(untouched, at))
        )
    return found


def errors_of(judged: Sequence[Verdict], untouched: Sequence[Verdict]) -> list[AbsoluteError]:
    checks = (
        [check for verdict in each for check in verdict.checks] for each in (judged, untouched)
    )
    found = (
        AbsoluteError(made.factor, made.rule, made.error, idle.error, 1)
        for made, idle in zip(*checks, strict=True)
        if made.error is not None
    )
    return _merged(found, lambda each: each.factor)


def _pooled(*means: tuple[float | None, int]) -> float | None:
    known = [(mean, count) for mean, count in means if mean is not None]
    total = sum(count for _, count in known)
    return sum(mean * count for mean, count in known) / total if total else None


def _merged(items: Iterable[T], key: Callable[[T], object]) -> list[T]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return [reduce(add, group) for group in groups.values()]
