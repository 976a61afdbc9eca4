"""The mechanisms that a factor's verbs allow, as a polytope.

The verbs fix what a change does. They leave open what was there for other reasons, and what
`may bring` adds.
"""

from collections.abc import Sequence

import numpy as np

from ..budget import MAX_TYPES, Budget, at_most
from ..chances import ChanceRow, Chances, rest, span
from ..verbs import Shares
from .counterfactual import Mechanism
from .response_types import Equation, Event, Slot, Types, polytope_of, slot_row

MIXED = "A factor has both verbs and plain rules, so this range may be wider than the true one."

CodedShares = list[tuple[list[int], float]]


def tian_pearl(old: ChanceRow, was: int, new: ChanceRow, wanted: int) -> tuple[float, float]:
    """max(0, (p + q - 1) / p) to min(1, q / p), at the worst case of any chance that is missing."""
    (p, _), (least_q, most_q) = span(old, was), span(new, wanted)
    if p == 0:
        return float(least_q == 1), float(most_q > 0)
    return max(0.0, 1 - (1 - least_q) / p), min(1.0, most_q / p)


def transition(
    chances: Chances, mechanism: Mechanism, old: Slot, was: int, new: Slot
) -> CodedShares:
    """What the factor becomes, as chances of sets of its values."""
    name, values = old.name, range(len(chances.values[old.name]))
    before, after = (dict(zip(mechanism.inputs[name], s.setting, strict=True)) for s in (old, new))
    if (shares := chances.transition(name, before, was, after)) is not None:
        return _coded(chances, name, shares)
    rows = slot_row(chances, mechanism, old), slot_row(chances, mechanism, new)
    ends = [tian_pearl(rows[0], was, rows[1], value) for value in values]
    open_part = [value for value in values if ends[value][1]], 1 - sum(low for low, _ in ends)
    return [*(([value], ends[value][0]) for value in values), open_part]


def verb_types(
    chances: Chances, mechanism: Mechanism, events: Sequence[Event], budget: Budget
) -> Types:
    """A column for each way that an open share can fall, before the change and then after it."""
    equations: list[Equation] = []
    columns: dict[Event, list[int]] = {}
    width = 0

    def spread(start: Event, slot: Slot, shares: CodedShares) -> None:
        """Divide the chance of `start`, or of everything, among this slot's values."""
        nonlocal width
        whole = columns.get(start, [])
        for values, share in shares:
            own = list(range(width, width := width + len(values)))
            at_most(width, MAX_TYPES)
            for value, column in zip(values, own, strict=True):
                columns.setdefault((*start, (slot, value)), []).append(column)
            weights = np.array([1.0] * len(own) + [-share] * len(whole))
            equations.append((np.array(own + whole, np.intp), weights, 0.0 if start else share))

    for slot in dict.fromkeys(event[0][0] for event in events):
        spread((), slot, _prior(chances, mechanism, slot))
    for (old, was), new in dict.fromkeys((e[0], e[1][0]) for e in events if len(e) > 1):
        if ((old, was),) in columns:
            spread(((old, was),), new, transition(chances, mechanism, old, was, new))
    seen = [np.array(columns.get(event, []), np.intp) for event in events]
    polytope = polytope_of(equations, [(each, np.ones(len(each)), 0) for each in seen], budget)
    return Types(polytope, "" if chances.verbs[events[0][0][0].name].is_pure else MIXED)


def _prior(chances: Chances, mechanism: Mechanism, slot: Slot) -> CodedShares:
    """A stated fact is taken as it is, whatever the verbs would have brought or ended."""
    name, row = slot.name, slot_row(chances, mechanism, slot)
    setting = dict(zip(mechanism.inputs[name], slot.setting, strict=True))
    unknown = [value for value, chance in enumerate(row) if chance is None]
    if len(unknown) < len(row):
        known = [([value], chance) for value, chance in enumerate(row) if chance]
        return [*known, (unknown, rest(row))] if unknown else known
    if isinstance(mechanism.copies[0].output, int):
        return [(unknown, 1.0)]
    return _coded(chances, name, chances.verbs[name].prior(chances.facts(setting)))


def _coded(chances: Chances, name: str, shares: Shares) -> CodedShares:
    return [(sorted(map(chances.values[name].index, each)), s) for each, s in shares.items()]
