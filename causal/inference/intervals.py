"""The bound on one part of a question, by the simplest method that fits it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import cast

from .chances import Chances, Gap, Row, span
from .effort import Deadline, TooMuchWork
from .question import Copy, Mechanism, Part, Variable
from .response_types import Slot, slot_row
from .search import AGREEMENT, Search
from .twin import Twin, build_twin

MAX_SETTINGS = 1024

TOO_LARGE = (
    "The question is too large to solve exactly, so this range may be wider than the true one. "
    "State more facts, or ask about an effect nearer to the change."
)
NOT_A_CLIQUE = (
    "Some factors are tied by a chain of <-> but not directly, or are too many to treat together, "
    "so this range may be wider than the true one."
)
UNSETTLED = "The search could not close the gap, so this range may be wider than the true one."


@dataclass(frozen=True)
class Interval:
    lower: float
    upper: float
    method: str
    reached: tuple[float, float] | None = None
    """The range that explicit models are known to reach."""
    doubts: tuple[str, ...] = ()
    """Why the range may be wider than the true one."""
    misfit: float = 0.0
    gaps: tuple[Gap, ...] = ()

    @property
    def exact(self) -> bool:
        """A valid range that is a single point cannot be too wide."""
        return self.misfit <= 1e-7 and (not self.doubts or self.upper - self.lower <= AGREEMENT)


def multiplied(intervals: Sequence[Interval]) -> Interval:
    reached = [interval.reached for interval in intervals if interval.reached]
    ends = prod(low for low, _ in reached), prod(high for _, high in reached)
    return Interval(
        lower=prod(interval.lower for interval in intervals),
        upper=prod(interval.upper for interval in intervals),
        method=", ".join(dict.fromkeys(interval.method for interval in intervals)),
        reached=ends if len(reached) == len(intervals) else None,
        doubts=tuple(dict.fromkeys(doubt for interval in intervals for doubt in interval.doubts)),
        misfit=sum(interval.misfit for interval in intervals),
        gaps=tuple(gap for interval in intervals for gap in interval.gaps),
    )


def part_interval(chances: Chances, part: Part, deadline: Deadline) -> Interval:
    if len(part) == 1 and _has_closed_form(part[0]):
        return _closed_form(chances, part[0])
    try:
        return _searched(chances, build_twin(chances, part, deadline), deadline)
    except TooMuchWork:
        return _last_step_alone(chances, part)


def tian_pearl(old: Row, was: int, new: Row, wanted: int) -> tuple[float, float]:
    """max(0, (p + q - 1) / p) to min(1, q / p), at the worst case of any chance that is missing."""
    (p, _), (least_q, most_q) = span(old, was), span(new, wanted)
    if p == 0:
        return float(least_q == 1), float(most_q > 0)
    return max(0.0, 1 - (1 - least_q) / p), min(1.0, most_q / p)


def _has_closed_form(mechanism: Mechanism) -> bool:
    """One factor with no `<->`, where all is known but the value that the query asks about."""
    *old, new = mechanism.copies
    asked_alone = mechanism.variables == [new.output] and all(c.wanted is None for c in old)
    return len(mechanism.inputs) == 1 and asked_alone


def _slot(copy: Copy) -> Slot:
    return Slot(copy.name, cast("tuple[int, ...]", copy.inputs))


def _closed_form(chances: Chances, mechanism: Mechanism) -> Interval:
    old, new = mechanism.copies[0], mechanism.copies[-1]
    before, after = (slot_row(chances, mechanism, _slot(copy)) for copy in (old, new))
    was, wanted = cast(int, old.output), cast(int, new.wanted)
    if old is new:
        ends = span(after, wanted)
    elif old.inputs == new.inputs:
        ends = float(was == wanted), float(was == wanted)
    else:
        ends = tian_pearl(before, was, after, wanted)
    gaps = _gaps(chances, mechanism, [_slot(new), _slot(old)])
    return Interval(*ends, method="closed form", reached=ends, gaps=gaps)


def _searched(chances: Chances, twin: Twin, deadline: Deadline) -> Interval:
    if not len(twin.hits):  # the facts passed an earlier check, so chances too small to hold
        raise TooMuchWork
    search = Search(twin, twin.hits, deadline)
    (reached_high, upper), (reached_miss, miss) = (
        search.run(),
        Search(twin, ~twin.hits, deadline).run(),
    )
    if upper + miss < 1 - 1e-6:  # no model that fits the chances allows the facts
        raise TooMuchWork
    closed = max(upper - reached_high, miss - reached_miss) <= AGREEMENT
    interval = Interval(
        lower=min(1 - miss, upper),
        upper=upper,
        method="linear programme" if len(search.uncertain) <= 1 else "outer and inner search",
        reached=(1 - reached_miss, reached_high)
        if reached_high + reached_miss > 1 - 1e-6
        else None,
        doubts=() if closed else (UNSETTLED,),
        misfit=sum(layer.choices.types.misfit for layer in twin.layers if not layer.choices.single),
        gaps=_twin_gaps(chances, twin),
    )
    doubt = _doubt(twin)
    return replace(interval, reached=None, doubts=(doubt,)) if doubt else interval


def _doubt(twin: Twin) -> str:
    """Why the polytopes may hold points that no model has; empty if they hold none."""
    try:
        loose = [layer.choices for layer in twin.layers if not layer.choices.faithful]
    except TooMuchWork:
        return TOO_LARGE
    return "" if not loose else TOO_LARGE if loose[0].single else NOT_A_CLIQUE


def _twin_gaps(chances: Chances, twin: Twin) -> tuple[Gap, ...]:
    gaps: list[Gap] = []
    for layer in reversed(twin.layers):
        slots = dict.fromkeys(slot for event in layer.choices.events for slot, _ in event)
        if not layer.choices.single:
            slots = {slot: None for slot in slots if slot.name not in chances.tabled}
        gaps += _gaps(chances, layer.mechanism, list(slots)[:MAX_SETTINGS])
    return tuple(gaps)


def _gaps(chances: Chances, mechanism: Mechanism, slots: Iterable[Slot]) -> tuple[Gap, ...]:
    return tuple(
        chances.gap(slot.name, dict(zip(mechanism.inputs[slot.name], slot.setting, strict=True)))
        for slot in slots
        if None in slot_row(chances, mechanism, slot)
    )


def _last_step_alone(chances: Chances, part: Part) -> Interval:
    """The closed form under whichever new values of its causes are worst, where that applies."""
    asked = [m for m in part if any(copy.wanted is not None for copy in m.copies)]
    mechanism, anything = asked[0], Interval(0.0, 1.0, "no method", doubts=(TOO_LARGE,))
    *old, new = mechanism.copies
    options = [
        range(len(chances.values[term.name])) if isinstance(term, Variable) else [term]
        for term in new.inputs
    ]
    if len(asked) > 1 or prod(map(len, options)) > MAX_SETTINGS or not _is_after(new):
        return anything
    cases = [
        replace(mechanism, copies=(*old, new._replace(inputs=inputs)))
        for inputs in product(*options)
    ]
    if not _has_closed_form(cases[0]):
        return anything
    each = [_closed_form(chances, case) for case in cases]
    lower, upper = min(i.lower for i in each), max(i.upper for i in each)
    return Interval(lower, upper, "closed form on the last step", doubts=(TOO_LARGE,))


def _is_after(copy: Copy) -> bool:
    return isinstance(copy.output, Variable) and copy.output.after
