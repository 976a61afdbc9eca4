"""Every way in which a mechanism could respond, as a polytope (Balke and Pearl's response types).

A slot is a factor under one setting of its causes. A type gives every slot a value, a mechanism
is a distribution over types, and each known chance is a linear constraint on that distribution.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, combinations, islice, pairwise, product
from math import comb, prod

import networkx as nx
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..budget import Budget, TooMuchWork, check_limit
from ..chances import ChanceRow, Chances, Floats, remainder
from .counterfactual import CodedSetChances, Mechanism, Slot

MAX_TYPES = 40_000  # columns of one linear programme
_MAX_CELLS = 20_000_000  # its rows times its columns
_MAX_SLOTS = 30  # of one district
_MAX_BASES = 30_000  # that are tried to list a polytope's corners
_FEW_BASES = 300  # up to here, listing the corners is quicker than calling the solver
_BATCH_COLUMNS = 20_000  # that are given to the solver at once
_NEGLIGIBLE = 1e-12  # a smaller chance or determinant is rounding noise

TOO_LARGE = (
    "The question is too large to solve exactly, so this range may be wider than the true one. "
    "State more facts, or ask about an effect nearer to the change."
)
_NOT_A_CLIQUE = (
    "Some factors are tied by a chain of <-> but not directly, so this range may be wider than "
    "the true one."
)
_TIED_VERBS = (
    "A factor that is brought or ended is tied by <->, so its verbs do not narrow this range."
)
_MIXED = "A factor has both verbs and plain rules, so this range may be wider than the true one."

Event = tuple[tuple[Slot, int], ...]  # the types that give these slots these values
_Equation = tuple[NDArray[np.intp], Floats, float]  # columns, coefficients and right-hand side
_Known = tuple[Event, float, Event]  # P(first | last) is the number


class Polytope:
    """The set {x >= 0 : Ax = b}, with a linear map from x to the chances of some events."""

    def __init__(
        self, equations: list[_Equation], events: list[_Equation], budget: Budget, caveat: str
    ) -> None:
        budget.spend(sum(30 + len(columns) / 20 for columns, _, _ in (*equations, *events)))
        width = 1 + max(columns.max(initial=0) for columns, _, _ in equations)
        self._a, self._to_events = _matrix(equations, width), _matrix(events, width)
        self._b, self._budget = np.array([total for _, _, total in equations], float), budget
        self.caveat = caveat  # why some points may be mechanisms that the graph forbids, or ""
        self.misfit = 0.0  # how far `make_feasible` moved the chances, in L1

    def best(self, gains: Floats) -> Floats:
        """Return, for each row of gains, the events' chances that maximise the total gain."""
        if self._bases <= _FEW_BASES:
            return self.corners[(gains @ self.corners.T).argmax(axis=1)]
        step = max(1, _BATCH_COLUMNS // self._a.shape[1])
        return np.vstack([self._solve(gains[at : at + step]) for at in range(0, len(gains), step)])

    def make_feasible(self) -> "Polytope":
        """Move b as little as needed to have a solution, but keep its first entry, the total."""
        rows, columns = self._a.shape
        slack = sparse.eye(rows, format="csr")[:, 1:]
        costs = np.repeat([0.0, 1.0], [columns, 2 * slack.shape[1]])
        x = _minimise(costs, sparse.hstack([self._a, slack, -slack]), self._b, self._budget)
        self._b, self.misfit = self._a @ x[:columns], float(x[columns:].sum())
        return self

    @cached_property
    def corners(self) -> Floats:
        """The events' chances at every vertex, found by trying every basis."""
        check_limit(self._bases, _MAX_BASES)
        self._budget.spend(200 + 5 * self._bases)
        a, b = self._independent_rows
        bases = np.array(list(combinations(range(a.shape[1]), len(a))))
        squares = a.T[bases].transpose(0, 2, 1)
        regular = np.abs(np.linalg.det(squares)) > _NEGLIGIBLE
        points = np.zeros((regular.sum(), a.shape[1]))
        solved = np.linalg.solve(squares[regular], b[None, :, None])[..., 0]
        np.put_along_axis(points, bases[regular], solved, axis=1)
        chances = self._chances(points[(points > -_NEGLIGIBLE).all(axis=1)])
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
        """Solve for many rows of gains in one block-diagonal linear programme."""
        costs = -(self._to_events.T @ gains.T).T
        costs /= np.abs(costs).max(axis=1, keepdims=True).clip(min=1e-300)
        a = sparse.block_diag([self._a] * len(gains)) if len(gains) > 1 else self._a
        x = _minimise(costs.ravel(), a, np.tile(self._b, len(gains)), self._budget)
        return self._chances(x.reshape(costs.shape))

    def _chances(self, points: Floats) -> Floats:
        # Rounding noise must not pass for a chance: the bound is a ratio, and would magnify it.
        return (self._to_events @ np.where(points > _NEGLIGIBLE, points, 0).T).T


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


def _matrix(rows: list[_Equation], width: int) -> sparse.csr_array:
    columns, coefficients, _ = zip(*rows, strict=True)
    starts = np.cumsum([0, *map(len, columns)])
    cells = (np.concatenate(coefficients), np.concatenate(columns), starts)
    return sparse.csr_array(cells, shape=(len(rows), width))


def response_polytope(mechanism: Mechanism, events: Sequence[Event], budget: Budget) -> Polytope:
    """Return the polytope of the chances that a mechanism could give to these events."""
    if not mechanism.is_single:
        return _district_types(mechanism, events, budget)
    return (_verb_types if mechanism.has_verbs else _single_types)(mechanism, events, budget)


class _TypeBlock:
    """All response types over some slots, as consecutive columns from `start` on."""

    def __init__(self, options: Mapping[Slot, Sequence[int]], start: int) -> None:
        self.size, self.start = prod(map(len, options.values())), start
        check_limit(start + self.size, MAX_TYPES)
        self.values, stride = {}, 1
        for slot, values in options.items():
            digits = np.arange(self.size) // stride % len(values)
            self.values[slot] = np.array(values, np.int8)[digits]
            stride *= len(values)

    def holds(self, event: Event) -> NDArray[np.bool_]:
        holds = np.ones(self.size, bool)
        for slot, value in event:
            holds &= self.values[slot] == value
        return holds

    def chance(self, event: Event, chance: float, given: Event = ()) -> _Equation:
        """Write P(event | given) = chance, in a form that holds if `given` never happens."""
        row = self.holds(given) * (self.holds(event) - chance) if given else self.holds(event)
        columns = row.nonzero()[0]
        return columns + self.start, row[columns].astype(float), 0 if given else chance


def _single_types(mechanism: Mechanism, events: Sequence[Event], budget: Budget) -> Polytope:
    """Use only the slots that the events touch, and join them only where pairs form cycles."""
    touched = [frozenset(slot for slot, _ in event) for event in events]
    rows = {slot: mechanism.row(slot) for event in events for slot, _ in event}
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
    return Polytope(equations, seen, budget, "" if faithful else TOO_LARGE)


def _slot_groups(
    touched: list[frozenset[Slot]], options: Mapping[Slot, Sequence[int]]
) -> tuple[list[list[Slot]], bool]:
    """Return the slots to model jointly, and whether that grouping loses no constraint.

    Groups that meet in single slots can always be glued together. Mere pairs may not be.
    """
    pairs = nx.Graph()
    pairs.add_nodes_from(options)
    pairs.add_edges_from(sorted(slots) for slots in touched if len(slots) == 2)
    groups = [sorted(group) for group in nx.biconnected_components(pairs)]
    alone = [[slot] for slot in nx.isolates(pairs)]
    if sum(prod(len(options[slot]) for slot in group) for group in groups + alone) <= MAX_TYPES:
        return groups + alone, True
    return [list(pair) for pair in pairs.edges] + alone, False


def _slot_equations(slot: Slot, row: ChanceRow, blocks: list[_TypeBlock]) -> Iterator[_Equation]:
    """A known chance holds in each block that has the slot; on an unknown one, they all agree."""
    for value, chance in enumerate(row):
        event = ((slot, value),)
        if chance:
            yield from (block.chance(event, chance) for block in blocks)
        elif chance is None:
            for (a, ones, _), (b, more, _) in pairwise(block.chance(event, 0) for block in blocks):
                yield np.concatenate([a, b]), np.concatenate([ones, -more]), 0


def _district_types(mechanism: Mechanism, events: Sequence[Event], budget: Budget) -> Polytope:
    """Use every slot, as untouched ones carry information; if too many, only the touched ones."""
    slots = _every_slot(mechanism)
    roots = _detached_roots(mechanism)
    caveat = "" if _captures_missing_links(mechanism, roots) else _NOT_A_CLIQUE
    caveat = _TIED_VERBS if mechanism.has_verbs else caveat
    if not slots:
        # Keep the members that start a path inside the district, which later chances rest on.
        causes = {cause for each in mechanism.inputs.values() for cause in each}
        firsts = {Slot(name, ()) for name in causes if mechanism.inputs.get(name) == ()}
        slots, caveat = sorted(firsts.union(s for event in events for s, _ in event)), TOO_LARGE
    check_limit(len(slots), _MAX_SLOTS)
    block = _TypeBlock({slot: mechanism.chances.codes(slot.name) for slot in slots}, 0)
    check_limit(len(events) * block.size, _MAX_CELLS)
    equations = [block.chance((), 1)]
    for known in chain(_observed(mechanism, slots), _independent(mechanism.chances, roots, slots)):
        equations.append(block.chance(*known))
        check_limit(len(equations) * block.size, _MAX_CELLS)
    seen = [block.chance(event, 0) for event in events]
    return Polytope(equations, seen, budget, caveat).make_feasible()


def _every_slot(mechanism: Mechanism) -> list[Slot]:
    """Return each member under each setting of its inputs, or [] if that makes too many types."""
    codes = mechanism.chances.codes
    every = (Slot(n, s) for n, c in mechanism.inputs.items() for s in product(*map(codes, c)))
    slots = list(islice(every, _MAX_SLOTS + 1))
    is_small = len(slots) <= _MAX_SLOTS and prod(len(codes(s.name)) for s in slots) <= MAX_TYPES
    return slots if is_small else []


def _observed(mechanism: Mechanism, slots: list[Slot]) -> Iterator[_Known]:
    """Yield each member's known chances, given the members before it."""
    chances = mechanism.chances
    for name in mechanism.inputs:
        members = chances.predecessors(name, mechanism.inputs)
        given = chances.conditioning_set(name, mechanism.inputs)
        for event, setting in _histories(mechanism, members, slots):
            chance = chances.row(name, {other: setting[other] for other in given})[setting[name]]
            if chance is not None:
                yield event[-1:], chance, event[:-1]


def _histories(
    mechanism: Mechanism, members: Sequence[str], slots: list[Slot]
) -> Iterator[tuple[Event, dict[str, int]]]:
    """Yield each way that these members and their causes can turn out in one world."""
    if not members:
        yield (), {}
        return
    name = members[-1]
    for event, setting in _histories(mechanism, members[:-1], slots):
        for slot in (slot for slot in slots if slot.name == name):
            causes = mechanism.setting(slot)
            if all(setting.get(cause, value) == value for cause, value in causes.items()):
                for value in mechanism.chances.codes(name):
                    yield (*event, (slot, value)), {**setting, **causes, name: value}


def _detached_roots(mechanism: Mechanism) -> dict[str, set[str]]:
    """Map each member with no causes and known chances to the members that it has no `<->` to."""
    apart = {
        name: set(mechanism.inputs) - {name, *mechanism.chances.graph.factors[name].partners}
        for name, causes in mechanism.inputs.items()
        if not causes and None not in mechanism.row(Slot(name, ()))
    }
    return {name: others for name, others in apart.items() if others}


def _independent(
    chances: Chances, roots: Mapping[str, set[str]], slots: list[Slot]
) -> Iterator[_Known]:
    """Yield that each root is independent of the types of the members it is detached from."""
    for own in (slot for slot in slots if slot.name in roots):
        others = [slot for slot in slots if slot.name in roots[own.name]]
        for values in product(*(chances.codes(slot.name) for slot in others)):
            for value, chance in enumerate(chances.row(own.name, {})[1:], 1):
                yield ((own, value),), chance or 0.0, tuple(zip(others, values, strict=True))


def _captures_missing_links(mechanism: Mechanism, roots: Mapping[str, set[str]]) -> bool:
    """Return whether the constraints hold all that the missing `<->` edges say.

    They do if each missing edge has a root at one end, whose partners are joined to everything.
    """
    members, factors = mechanism.inputs, mechanism.chances.graph.factors
    missing = [{a, b} for a, b in combinations(members, 2) if b not in factors[a].partners]
    outsiders = set().union(*missing)
    clear = {name for name in roots if outsiders.isdisjoint(factors[name].partners)}
    return all(pair & clear for pair in missing)


def _verb_types(mechanism: Mechanism, events: Sequence[Event], budget: Budget) -> Polytope:
    """Give a column to each value of each set that verbs allow, before and after the change.

    The verbs leave open what was there for other reasons, and what `may bring` adds.
    """
    equations: list[_Equation] = []
    columns: dict[Event, list[int]] = {}
    width = 0

    def spread(start: Event, slot: Slot, shares: CodedSetChances) -> None:
        """Divide the chance of `start`, or of everything, among this slot's values."""
        nonlocal width
        whole = columns.get(start, [])
        for values, share in shares:
            own = list(range(width, width := width + len(values)))
            check_limit(width, MAX_TYPES)
            for value, column in zip(values, own, strict=True):
                columns.setdefault((*start, (slot, value)), []).append(column)
            weights = np.array([1.0] * len(own) + [-share] * len(whole))
            equations.append((np.array(own + whole, np.intp), weights, 0.0 if start else share))

    for slot in dict.fromkeys(event[0][0] for event in events):
        spread((), slot, _prior(mechanism, slot))
    for (old, was), new in dict.fromkeys((e[0], e[1][0]) for e in events if len(e) > 1):
        if ((old, was),) in columns:
            spread(((old, was),), new, mechanism.transition(old, was, new))
    seen = [np.array(columns.get(event, []), np.intp) for event in events]
    caveat = "" if mechanism.chances.verbs[mechanism.copies[0].name].has_only_verbs else _MIXED
    return Polytope(equations, [(each, np.ones(len(each)), 0) for each in seen], budget, caveat)


def _prior(mechanism: Mechanism, slot: Slot) -> CodedSetChances:
    """Return a slot's chances before the change. A stated fact stands, whatever the verbs say."""
    name, row = slot.name, mechanism.row(slot)
    unknown = [value for value, chance in enumerate(row) if chance is None]
    if len(unknown) < len(row):
        known = [([value], chance) for value, chance in enumerate(row) if chance]
        return [*known, (unknown, remainder(row))] if unknown else known
    if isinstance(mechanism.copies[0].output, int):
        return [(unknown, 1.0)]
    causes = mechanism.chances.decode(mechanism.setting(slot))
    return mechanism.encode(name, mechanism.chances.verbs[name].prior(causes))
