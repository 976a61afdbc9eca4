"""The bound on one part of a question, by the simplest method that fits it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import cast

from ..budget import TOO_LARGE, Budget, TooMuchWork
from ..chances import Chances, Gap, span
from ..change import Variable
from .counterfactual import Copy, Mechanism, Part
from .response_types import Slot, slot_row, tian_pearl, transition
from .twin import AGREEMENT, RatioSearch, Twin, build_twin

MAX_SETTINGS = 1024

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


ANYTHING = Interval(0.0, 1.0, "none in reach", doubts=(TOO_LARGE,))
_NO_MODEL = replace(ANYTHING, doubts=("No model was found that gives these facts any chance.",))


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


def part_interval(chances: Chances, part: Part, budget: Budget) -> Interval:
    if len(part) == 1 and _has_closed_form(part[0]):
        return _closed_form(chances, part[0])
    try:
        return _searched(chances, build_twin(chances, part, budget), budget)
    except TooMuchWork:
        return _last_step_alone(chances, part)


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
    elif new.name in chances.verbs:
        shares = transition(chances, mechanism, _slot(old), was, _slot(new))
        ends = (
            sum(share for values, share in shares if values == [wanted]),
            sum(share for values, share in shares if wanted in values),
        )
    else:
        ends = tian_pearl(before, was, after, wanted)
    gaps = _gaps(chances, mechanism, [_slot(new), _slot(old)])
    return Interval(*ends, method="closed form", reached=ends, gaps=gaps)


def _searched(chances: Chances, twin: Twin, budget: Budget) -> Interval:
    """The lower end is one minus the upper end for the query's opposite."""
    if not len(twin.hits):
        return _NO_MODEL
    hit_reached, hit = RatioSearch(twin, twin.hits, budget).run()
    miss_reached, miss = RatioSearch(twin, ~twin.hits, budget).run()
    if hit + miss < 1 - 1e-6:
        return _NO_MODEL
    doubt = _doubt(twin)
    settled = max(hit - hit_reached, miss - miss_reached) <= AGREEMENT
    witnessed = not doubt and hit_reached + miss_reached > 1 - 1e-6
    uncertain = [layer.choices for layer in twin.layers if not layer.choices.fixed]
    return Interval(
        lower=min(1 - miss, hit),
        upper=hit,
        method="linear programme" if len(uncertain) <= 1 else "outer and inner search",
        reached=(1 - miss_reached, hit_reached) if witnessed else None,
        doubts=(doubt or UNSETTLED,) if doubt or not settled else (),
        misfit=sum(choices.types.misfit for choices in uncertain if not choices.single),
        gaps=_twin_gaps(chances, twin),
    )


def _doubt(twin: Twin) -> str:
    """Why the polytopes may hold points that no model has; empty if they hold none."""
    try:
        return next(filter(None, (layer.choices.doubt for layer in twin.layers)), "")
    except TooMuchWork:
        return TOO_LARGE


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
        if None in slot_row(chances, mechanism, slot) and slot.name not in chances.verbs
    )


def _last_step_alone(chances: Chances, part: Part) -> Interval:
    """The closed form under whichever new values of its causes are worst, where that applies."""
    asked = [m for m in part if any(copy.wanted is not None for copy in m.copies)]
    mechanism = asked[0]
    *old, new = mechanism.copies
    options = [
        range(len(chances.values[term.name])) if isinstance(term, Variable) else [term]
        for term in new.inputs
    ]
    is_after = isinstance(new.output, Variable) and new.output.after
    if len(asked) > 1 or prod(map(len, options)) > MAX_SETTINGS or not is_after:
        return ANYTHING
    cases = [
        replace(mechanism, copies=(*old, new._replace(inputs=inputs)))
        for inputs in product(*options)
    ]
    if not _has_closed_form(cases[0]):
        return ANYTHING
    each = [_closed_form(chances, case) for case in cases]
    lower, upper = min(i.lower for i in each), max(i.upper for i in each)
    return Interval(lower, upper, "closed form on the last step", doubts=(TOO_LARGE,))
