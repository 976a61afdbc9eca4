"""Every way in which a mechanism could respond, as a polytope (Balke and Pearl's response types).

A slot is a factor under one setting of its causes. A type gives every slot a value, a mechanism
is a distribution over types, and each known chance is a linear constraint on that distribution.

The set {x >= 0 : Ax = b}, seen through a linear map to the chances of some events.

The mechanisms that a factor's verbs allow, as a polytope.

The verbs fix what a change does. They leave open what was there for other reasons, and what
`may bring` adds.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise, product
from math import comb, prod
from typing import NamedTuple

import networkx as nx
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..budget import MAX_CELLS, MAX_TYPES, TOO_LARGE, Budget, TooMuchWork, at_most
from ..chances import ChanceRow, Chances, rest, span
from ..tables.table import Floats
from ..verbs import Shares
from .counterfactual import Mechanism

NEGLIGIBLE = 1e-12
FEW_BASES = 300  # up to here, listing the corners is quicker than calling the solver
MAX_BASES = 30_000
_BATCH_COLUMNS = 20_000


class Polytope:
    def __init__(
        self, a: sparse.csr_array, b: Floats, to_events: sparse.csr_array, budget: Budget
    ) -> None:
        self._a, self._b, self._to_events, self._budget = a, b, to_events, budget

    def best(self, gains: Floats) -> Floats:
        """For each row of gains, the events' chances at a point that gains the most."""
        if self._bases <= FEW_BASES:
            return self.corners[(gains @ self.corners.T).argmax(axis=1)]
        step = max(1, _BATCH_COLUMNS // self._a.shape[1])
        return np.vstack([self._solve(gains[at : at + step]) for at in range(0, len(gains), step)])

    def make_feasible(self, totals: int) -> float:
        """Move b, except its first `totals` entries, as little as needed. Returns the L1 move."""
        rows, columns = self._a.shape
        slack = sparse.eye(rows, format="csr")[:, totals:]
        costs = np.repeat([0.0, 1.0], [columns, 2 * slack.shape[1]])
        x = _minimise(costs, sparse.hstack([self._a, slack, -slack]), self._b, self._budget)
        self._b = self._a @ x[:columns]
        return float(x[columns:].sum())

    @cached_property
    def corners(self) -> Floats:
        """The events' chances at every vertex, found by trying every basis."""
        at_most(self._bases, MAX_BASES)
        self._budget.spend(200 + 5 * self._bases)
        a, b = self._independent_rows
        bases = np.array(list(combinations(range(a.shape[1]), len(a))))
        squares = a.T[bases].transpose(0, 2, 1)
        regular = np.abs(np.linalg.det(squares)) > NEGLIGIBLE
        points = np.zeros((regular.sum(), a.shape[1]))
        solved = np.linalg.solve(squares[regular], b[None, :, None])[..., 0]
        np.put_along_axis(points, bases[regular], solved, axis=1)
        chances = self._chances(points[(points > -NEGLIGIBLE).all(axis=1)])
        if not len(chances):
            raise TooMuchWork
        return chances[np.unique(chances.round(12), axis=0, return_index=True)[1]]

    @cached_property
    def _bases(self) -> float:
        columns = self._a.shape[1]
        return np.inf if columns > 40 else comb(columns, len(self._independent_rows[0]))

    @cached_property
    def _independent_rows(self) -> tuple[Floats, Floats]:
        left, sizes, right = np.linalg.svd(self._a.toarray(), full_matrices=False)
        kept = sizes > 1e-10
        return right[kept], (left.T @ self._b)[kept] / sizes[kept]

    def _solve(self, gains: Floats) -> Floats:
        """One programme serves many rows of gains, side by side."""
        costs = -(self._to_events.T @ gains.T).T
        costs /= np.abs(costs).max(axis=1, keepdims=True).clip(min=1e-300)
        a = sparse.block_diag([self._a] * len(gains)) if len(gains) > 1 else self._a
        x = _minimise(costs.ravel(), a, np.tile(self._b, len(gains)), self._budget)
        return self._chances(x.reshape(costs.shape))

    def _chances(self, points: Floats) -> Floats:
        # Rounding noise must not pass for a chance: the bound is a ratio, and would magnify it.
        return (self._to_events @ np.where(points > NEGLIGIBLE, points, 0).T).T


def _minimise(costs: Floats, a: sparse.csr_array, b: Floats, budget: Budget) -> Floats:
    from scipy.optimize import linprog  # slow to import, and most bounds never need it

    budget.spend(2000 + a.shape[1] + a.nnz / 2)
    each_iteration = 10 + a.nnz / 100
    options = {
        "maxiter": int(budget.left / each_iteration),
        "presolve": False,
        "primal_feasibility_tolerance": 1e-10,
        "dual_feasibility_tolerance": 1e-10,
    }
    result = linprog(costs, A_eq=a, b_eq=b, method="highs-ds", options=options)
    budget.spend(result.nit * each_iteration)
    if not result.success:
        raise TooMuchWork
    return result.x.clip(min=0)


MAX_SLOTS = 30

NOT_A_CLIQUE = (
    "Some factors are tied by a chain of <-> but not directly, so this range may be wider than "
    "the true one."
)
TIED_VERBS = (
    "A factor that is brought or ended is tied by <->, so its verbs do not narrow this range."
)


class Slot(NamedTuple):
    name: str
    setting: tuple[int, ...]


Event = tuple[tuple[Slot, int], ...]
"""The types that give these slots these values."""

Equation = tuple[NDArray[np.intp], Floats, float]
"""Columns, their coefficients, and the right-hand side."""


@dataclass(frozen=True)
class Types:
    polytope: Polytope
    doubt: str
    """Why some points may be mechanisms that the diagram forbids; empty if none is."""
    misfit: float = 0.0
    """How far the chances had to move, in L1, before any mechanism fitted them."""


def slot_row(chances: Chances, mechanism: Mechanism, slot: Slot) -> ChanceRow:
    return chances.row(slot.name, dict(zip(mechanism.inputs[slot.name], slot.setting, strict=True)))


class _TypeBlock:
    """The types over some slots, as a run of columns."""

    def __init__(self, options: Mapping[Slot, Sequence[int]], start: int) -> None:
        self.size, self.start = prod(map(len, options.values())), start
        at_most(start + self.size, MAX_TYPES)
        self.values, stride = {}, 1
        for slot, values in options.items():
            self.values[slot] = np.array(values, np.int8)[
                np.arange(self.size) // stride % len(values)
            ]
            stride *= len(values)

    def holds(self, event: Event) -> NDArray[np.bool_]:
        holds = np.ones(self.size, bool)
        for slot, value in event:
            holds &= self.values[slot] == value
        return holds

    def equation(self, coefficients: NDArray[np.bool_] | Floats, total: float) -> Equation:
        columns = coefficients.nonzero()[0]
        return columns + self.start, coefficients[columns].astype(float), total

    def chance(self, event: Event, chance: float, given: Event = ()) -> Equation:
        """P(event | given) = chance, in a form that holds when `given` never happens."""
        if not given:
            return self.equation(self.holds(event), chance)
        return self.equation(self.holds(given) * (self.holds(event) - chance), 0)


def polytope_of(equations: list[Equation], events: list[Equation], budget: Budget) -> Polytope:
    budget.spend(sum(30 + len(columns) / 20 for columns, _, _ in (*equations, *events)))
    width = 1 + max(columns.max(initial=0) for columns, _, _ in equations)

    def matrix(rows: list[Equation]) -> sparse.csr_array:
        columns, coefficients, _ = zip(*rows, strict=True)
        starts = np.cumsum([0, *map(len, columns)])
        cells = (np.concatenate(coefficients), np.concatenate(columns), starts)
        return sparse.csr_array(cells, shape=(len(rows), width))

    totals = np.array([total for _, _, total in equations], float)
    return Polytope(matrix(equations), totals, matrix(events), budget)


def single_types(
    chances: Chances, mechanism: Mechanism, events: Sequence[Event], budget: Budget
) -> Types:
    """Types only over the slots that the events touch, and jointly only where pairs form cycles."""
    touched = [frozenset(slot for slot, _ in event) for event in events]
    rows = {slot: slot_row(chances, mechanism, slot) for event in events for slot, _ in event}
    options = {slot: [v for v, p in enumerate(row) if p != 0] for slot, row in rows.items()}
    groups, faithful = _slot_groups(list(dict.fromkeys(touched)), options)
    equations, start = [], 0
    homes: dict[Slot, list[_TypeBlock]] = defaultdict(list)
    for group in groups:
        block = _TypeBlock({slot: options[slot] for slot in group}, start)
        start += block.size
        equations.append(block.chance((), 1))
        for slot in group:
            homes[slot].append(block)
    for slot, blocks in homes.items():
        equations += _slot_equations(slot, rows[slot], blocks)
    home = {s: next(b for b in homes[min(s)] if s <= b.values.keys()) for s in set(touched)}
    seen = [home[slots].chance(event, 0) for slots, event in zip(touched, events, strict=True)]
    return Types(polytope_of(equations, seen, budget), "" if faithful else TOO_LARGE)


def _slot_groups(
    touched: list[frozenset[Slot]], options: Mapping[Slot, Sequence[int]]
) -> tuple[list[list[Slot]], bool]:
    """Groups that meet in single slots can always be glued together. Mere pairs may not be."""
    pairs = nx.Graph()
    pairs.add_nodes_from(options)
    pairs.add_edges_from(sorted(slots) for slots in touched if len(slots) == 2)
    groups = [sorted(group) for group in nx.biconnected_components(pairs)]
    alone = [[slot] for slot in nx.isolates(pairs)]
    if sum(prod(len(options[slot]) for slot in group) for group in groups + alone) <= MAX_TYPES:
        return groups + alone, True
    return [list(pair) for pair in pairs.edges] + alone, False


def _slot_equations(slot: Slot, row: ChanceRow, blocks: list[_TypeBlock]) -> Iterator[Equation]:
    """A known chance holds in each block that has the slot; on an unknown one, they all agree."""
    for value, chance in enumerate(row):
        event = ((slot, value),)
        if chance:
            yield from (block.chance(event, chance) for block in blocks)
        elif chance is None:
            for (a, ones, _), (b, more, _) in pairwise(block.chance(event, 0) for block in blocks):
                yield np.concatenate([a, b]), np.concatenate([ones, -more]), 0


def district_types(
    chances: Chances, mechanism: Mechanism, events: Sequence[Event], budget: Budget
) -> Types:
    """Types over every slot, since untouched ones carry information; failing that, the touched."""
    every = _every_slot(chances, mechanism)
    slots = every or _touched_slots(mechanism, events)
    at_most(len(slots), MAX_SLOTS)
    block = _TypeBlock({slot: range(len(chances.values[slot.name])) for slot in slots}, 0)
    at_most(len(events) * block.size, MAX_CELLS)
    equations = [block.chance((), 1)]
    loners = _loners(chances, mechanism)
    for known in (_observed(chances, mechanism, slots), _independent(chances, loners, slots)):
        for event, chance, given in known:
            equations.append(block.chance(event, chance, given))
            at_most(len(equations) * block.size, MAX_CELLS)
    polytope = polytope_of(equations, [block.chance(event, 0) for event in events], budget)
    has_verbs = not chances.verbs.keys().isdisjoint(mechanism.inputs)
    doubt = "" if _is_one_clique_but_for(loners, chances, mechanism) else NOT_A_CLIQUE
    doubt = TIED_VERBS if has_verbs else doubt
    return Types(polytope, doubt if every else TOO_LARGE, polytope.make_feasible(totals=1))


def _touched_slots(mechanism: Mechanism, events: Sequence[Event]) -> list[Slot]:
    """With the members that start a path inside the district, which later chances rest on."""
    causes = {cause for each in mechanism.inputs.values() for cause in each}
    firsts = {Slot(name, ()) for name in causes if mechanism.inputs.get(name) == ()}
    return sorted(firsts.union(slot for event in events for slot, _ in event))


def _every_slot(chances: Chances, mechanism: Mechanism) -> list[Slot]:
    """Nothing, if there would be too many types."""
    sizes = {n: [len(chances.values[c]) for c in causes] for n, causes in mechanism.inputs.items()}
    if sum(map(prod, sizes.values())) > MAX_SLOTS:
        return []
    slots = [Slot(name, s) for name in sizes for s in product(*map(range, sizes[name]))]
    return slots if prod(len(chances.values[slot.name]) for slot in slots) <= MAX_TYPES else []


_Known = tuple[Event, float, Event]


def _observed(chances: Chances, mechanism: Mechanism, slots: list[Slot]) -> Iterator[_Known]:
    """Each member's chances given the members before it. An unseen setting is left free."""
    for name in mechanism.inputs:
        members = chances.before(name, mechanism.inputs)
        given = chances.given(name, mechanism.inputs)
        for event, setting in _histories(chances, mechanism, members, slots):
            chance = chances.row(name, {other: setting[other] for other in given})[setting[name]]
            if chance is not None:
                yield event[-1:], chance, event[:-1]


def _histories(
    chances: Chances, mechanism: Mechanism, members: Sequence[str], slots: list[Slot]
) -> Iterator[tuple[Event, dict[str, int]]]:
    """Each way that these members and their causes can turn out in one world."""
    if not members:
        yield (), {}
        return
    name = members[-1]
    for event, setting in _histories(chances, mechanism, members[:-1], slots):
        for slot in (slot for slot in slots if slot.name == name):
            causes = dict(zip(mechanism.inputs[name], slot.setting, strict=True))
            if all(setting.get(cause, value) == value for cause, value in causes.items()):
                for value in range(len(chances.values[name])):
                    yield (*event, (slot, value)), {**setting, **causes, name: value}


def _loners(chances: Chances, mechanism: Mechanism) -> dict[str, set[str]]:
    """Members with no causes and known chances, each with the members that it is not joined to."""
    apart = {
        name: set(mechanism.inputs) - {name, *chances.graph.factors[name].partners}
        for name, causes in mechanism.inputs.items()
        if not causes and None not in chances.row(name, {})
    }
    return {name: others for name, others in apart.items() if others}


def _independent(
    chances: Chances, loners: Mapping[str, set[str]], slots: list[Slot]
) -> Iterator[_Known]:
    """A loner is independent of the others' types, which is linear as its chances are known."""
    for own in (slot for slot in slots if slot.name in loners):
        others = [slot for slot in slots if slot.name in loners[own.name]]
        for values in product(*(range(len(chances.values[slot.name])) for slot in others)):
            for value, chance in enumerate(chances.row(own.name, {})[1:], 1):
                yield ((own, value),), chance or 0.0, tuple(zip(others, values, strict=True))


def _is_one_clique_but_for(
    loners: Mapping[str, set[str]], chances: Chances, mechanism: Mechanism
) -> bool:
    """Whether the constraints hold all that the missing `<->` edges say.

    They do if each missing edge has a loner at one end, whose partners are joined to everything.
    """
    members, factors = mechanism.inputs, chances.graph.factors
    missing = [{a, b} for a, b in combinations(members, 2) if b not in factors[a].partners]
    outsiders = set().union(*missing)
    clear = {name for name in loners if outsiders.isdisjoint(factors[name].partners)}
    return all(pair & clear for pair in missing)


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
