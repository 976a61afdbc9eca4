"""A twin network as a layered sum over paths, and the search for its greatest P(query | facts).

Each mechanism is a layer. A state holds the variables that later layers still need, and whether
the query holds so far. An edge is an event of the layer's mechanism, and a path's chance is the
product of its events' chances.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..budget import Budget, TooMuchWork, check_limit
from ..chances import Floats, group_sums
from ..change import Variable
from .counterfactual import Mechanism, Part, Slot, Term
from .response_types import TOO_LARGE, Event, Polytope, response_polytope

AGREEMENT = 1e-9  # chances that differ by no more than this are equal
MAX_EDGES = 100_000  # in all of the layers of one part
MAX_CORNER_COMBINATIONS = 256
_RESTARTS = 8  # of coordinate ascent, each from a random point
_MAX_SWEEPS = 100  # iterations of Dinkelbach's method

Indices = NDArray[np.intp]
_State = tuple[int, ...]


class FeasibleSet:
    """The chances that a mechanism could give to some of its events."""

    def __init__(self, mechanism: Mechanism, events: Sequence[Event], budget: Budget) -> None:
        self.mechanism, self.events, self._budget = mechanism, events, budget
        self.slots = list(dict.fromkeys(slot for event in events for slot, _ in event))
        is_plain = mechanism.is_single and not mechanism.has_verbs
        known = is_plain and all(None not in mechanism.row(slot) for slot in self.slots)
        self.fixed = known and all(len(event) == 1 for event in events)  # It is one point.
        self._greedy = known and len({event[0] for event in events}) == 1

    def only(self, events: Indices) -> "FeasibleSet":
        """Return the set for just some of the events."""
        return FeasibleSet(self.mechanism, [self.events[at] for at in events], self._budget)

    @cached_property
    def polytope(self) -> Polytope:
        """The set as a polytope, which is built only if no simpler method applies."""
        return response_polytope(self.mechanism, self.events, self._budget)

    @property
    def caveat(self) -> str:
        """Why the set may hold points that no causal model has, or "" if it holds none."""
        try:
            return "" if self.fixed or self._greedy else self.polytope.caveat
        except TooMuchWork:
            return TOO_LARGE

    def best(self, gains: Floats) -> Floats:
        """Return, for each row of gains, the events' chances that maximise the total gain."""
        if self.fixed:
            return np.broadcast_to(self._last_chances, gains.shape)
        return self._greedy_best(gains) if self._greedy else self.polytope.best(gains)

    @cached_property
    def _last_chances(self) -> Floats:
        rows = {slot: self.mechanism.row(slot) for slot in self.slots}
        return np.array([rows[slot][value] for *_, (slot, value) in self.events], float)

    def _greedy_best(self, gains: Floats) -> Floats:
        """Allot the old value's chance to each slot's values, in order of gain. It is exact."""
        old_slot, old_value = self.events[0][0]
        mass = self.mechanism.row(old_slot)[old_value] or 0.0
        chances = np.empty(gains.shape)
        for events in self._by_new_slot:
            order = events[np.argsort(-gains[:, events], axis=1, kind="stable")]
            room = self._last_chances[order]
            poured = (mass - (room.cumsum(axis=1) - room)).clip(0, room)
            np.put_along_axis(chances, order, np.where(poured > 1e-14 * mass, poured, 0), axis=1)
        return chances

    @cached_property
    def _by_new_slot(self) -> list[Indices]:
        groups: dict[Slot, list[int]] = {}
        for at, event in enumerate(self.events):
            groups.setdefault(event[-1][0], []).append(at)
        return [np.array(group) for group in groups.values()]


class Fan(NamedTuple):
    """States that leave by the same events: `sources[i]` goes by `events[j]` to `targets[i, j]`."""

    sources: Indices
    events: Indices
    targets: Indices


@dataclass(frozen=True)
class Layer:
    """The edges that one mechanism adds between states, and the chances that they may have."""

    feasible: FeasibleSet
    fans: list[Fan]
    states: int  # how many it starts from
    next_states: int

    @cached_property
    def edges(self) -> tuple[Indices, Indices, Indices]:
        """The source, event and target of every edge."""
        each = [np.broadcast_arrays(f.sources[:, None], f.events, f.targets) for f in self.fans]
        sources, events, targets = (np.concatenate(p, axis=None) for p in zip(*each, strict=True))
        return sources, events, targets

    @cached_property
    def fan_sets(self) -> list[FeasibleSet]:
        """A feasible set for each fan. For one factor, it is far smaller than the layer's."""
        narrow = self.feasible.mechanism.is_single and len(self.fans) > 1
        return [self.feasible.only(fan.events) if narrow else self.feasible for fan in self.fans]


def build_layers(part: Part, budget: Budget) -> tuple[list[Layer], NDArray[np.bool_]]:
    """Return the layers, and whether the query holds in each last state.

    There is no last state if the facts cannot happen.
    """
    last_use = {variable: at for at, m in enumerate(part) for variable in m.variables}
    live: list[Variable] = []
    states: list[_State] = [(True,)]
    layers, edges = [], 0
    for at, mechanism in enumerate(part):
        kept = [v for v in dict.fromkeys(live + mechanism.variables) if last_use[v] > at]
        step = _LayerBuilder(mechanism, live, kept)
        fans = step.fans(states, MAX_EDGES - edges, budget)
        feasible = FeasibleSet(mechanism, list(step.events), budget)
        layers.append(Layer(feasible, fans, len(states), len(step.reached)))
        edges += sum(fan.targets.size for fan in fans)
        live, states = kept, list(step.reached)
    return layers, np.array([state[-1] for state in states], bool)


class _LayerBuilder:
    """Works out one layer, numbering its events and the states that it reaches."""

    def __init__(self, mechanism: Mechanism, live: list[Variable], kept: list[Variable]) -> None:
        self.mechanism = mechanism
        self.read = {v: live.index(v) for v in mechanism.variables if v in live}
        self.new = [v for v in mechanism.variables if v not in live]
        self.carried = [at for at, variable in enumerate(live) if variable in kept]
        self.added = [variable for variable in self.new if variable in kept]
        self.events: dict[Event, int] = {}
        self.reached: dict[_State, int] = {}

    def fans(self, states: list[_State], most_edges: int, budget: Budget) -> list[Fan]:
        sizes = [len(self.mechanism.chances.values[variable.name]) for variable in self.new]
        check_limit(len(states) * prod(sizes), most_edges)
        groups: dict[_State, list[int]] = {}
        for at, state in enumerate(states):
            groups.setdefault(tuple(state[place] for place in self.read.values()), []).append(at)
        fans = []
        for read, sources in groups.items():
            if transitions := list(self._transitions(read, sizes, budget)):
                events = [
                    self.events.setdefault(event, len(self.events)) for event, _, _ in transitions
                ]
                targets = [self._targets(states[source], transitions) for source in sources]
                fans.append(Fan(np.array(sources), np.array(events), np.array(targets)))
        return fans

    def _targets(self, state: _State, transitions: list[tuple[Event, _State, bool]]) -> list[int]:
        carried = tuple(state[place] for place in self.carried)
        targets = ((*carried, *added, hit and state[-1]) for _, added, hit in transitions)
        return [self.reached.setdefault(target, len(self.reached)) for target in targets]

    def _transitions(
        self, read: _State, sizes: list[int], budget: Budget
    ) -> Iterator[tuple[Event, _State, bool]]:
        """Yield each possible event, the values that it adds, and whether the query holds."""
        copies = self.mechanism.copies
        for new in product(*map(range, sizes)):
            budget.spend(10 * len(copies))
            values: dict[Term, int] = dict(zip([*self.read, *self.new], read + new, strict=True))
            if event := self._event(values):
                hit = all(c.wanted in (None, _value(c.output, values)) for c in copies)
                yield event, tuple(values[variable] for variable in self.added), hit

    def _event(self, values: Mapping[Term, int]) -> Event:
        """Return the slots' values, or () if one slot needs two values or an impossible one."""
        event: dict[Slot, int] = {}
        for copy in self.mechanism.copies:
            slot = Slot(copy.name, tuple(_value(term, values) for term in copy.inputs))
            value = _value(copy.output, values)
            if event.setdefault(slot, value) != value:
                return ()
            if self.mechanism.is_single and self.mechanism.row(slot)[value] == 0:
                return ()
        return tuple(event.items())


def _value(term: Term, values: Mapping[Term, int]) -> int:
    return term if isinstance(term, int) else values[term]


class RatioSearch:
    """Maximises the chance of the `scoring` last states, given the facts, over all models.

    That is a ratio N / E, each multilinear in the mechanisms. E only varies where chances are
    missing. Dinkelbach's method handles both cases: maximise N - r E, set r to N / E, and repeat.
    """

    def __init__(self, layers: list[Layer], scoring: NDArray[np.bool_], budget: Budget) -> None:
        self.layers, self.budget = layers, budget
        self.ends = np.column_stack([scoring, np.ones(len(scoring))])
        self.uncertain = [at for at, layer in enumerate(self.layers) if not layer.feasible.fixed]

    def run(self) -> tuple[float, float]:
        """Return the greatest chance that was found, and an upper bound on the maximum."""
        if len(self.uncertain) <= 1:
            best = self._ascend({}, 0.0, np.random.default_rng(0))
            return best, best
        inner, outer = 0.0, self._upper_bound()
        with suppress(TooMuchWork):
            for seed in range(_RESTARTS):
                if inner < outer - AGREEMENT:
                    inner = max(inner, self._ascend({}, 0.0, np.random.default_rng(seed)))
            if inner < outer - AGREEMENT:
                inner = outer = self._try_corners(inner)
        return inner, max(inner, outer)

    def _upper_bound(self) -> float:
        """Solve, by dynamic programming, a relaxation where mechanisms may depend on the state."""
        ratio = 0.0
        for _ in range(_MAX_SWEEPS):
            worth = self.ends
            for layer in reversed(self.layers):
                worth = self._best_by_state(layer, worth, ratio)
            if (better := _ratio(worth[0])) <= ratio + 1e-13:
                return ratio
            ratio = better
        raise TooMuchWork

    def _best_by_state(self, layer: Layer, after: Floats, ratio: float) -> Floats:
        worth = np.zeros((layer.states, 2))
        for fan, feasible in zip(layer.fans, layer.fan_sets, strict=True):
            self.budget.spend(50 + fan.targets.size / 10)
            reached = after[fan.targets]
            gains = reached @ (1, -ratio)
            if feasible is layer.feasible:  # It takes a gain for each of the layer's events.
                spread = np.zeros((len(gains), len(feasible.events)))
                np.add.at(spread.T, fan.events, gains.T)
                chances = feasible.best(spread)[:, fan.events]
            else:
                chances = feasible.best(gains)
            worth[fan.sources] = (chances[..., None] * reached).sum(axis=1)
        return _rescaled(worth)

    def _ascend(self, held: Mapping[int, Floats], ratio: float, rng: np.random.Generator) -> float:
        """Run coordinate ascent over the mechanisms not `held`. It is exact if there is one."""
        chances = [rng.random(len(layer.feasible.events)) for layer in self.layers]
        for at, layer in enumerate(self.layers):
            if layer.feasible.fixed:
                chances[at] = layer.feasible.best(chances[at][None])[0]
            chances[at] = held.get(at, chances[at])
        free = set(self.uncertain).difference(held)
        for _ in range(_MAX_SWEEPS):
            if (better := self._sweep(chances, free, ratio)) <= ratio + 1e-13:
                return ratio
            ratio = better
        if len(free) <= 1:
            raise TooMuchWork
        return ratio

    def _sweep(self, chances: list[Floats], free: set[int], ratio: float) -> float:
        """Replace each free layer's chances, in order, by its best. Returns the new ratio."""
        gains = [self.ends @ (1, -ratio)]
        for layer, own in zip(self.layers[:0:-1], chances[:0:-1], strict=True):
            sources, events, targets = layer.edges
            flow = own[events] * gains[-1][targets]
            gains.append(_rescaled(group_sums(sources, flow, layer.states)))
        mass = np.ones(1)
        for at, layer in enumerate(self.layers):
            sources, events, targets = layer.edges
            self.budget.spend(50 + len(events) / 20)
            after = gains.pop()
            if at in free:
                gain = group_sums(events, mass[sources] * after[targets])
                chances[at] = layer.feasible.best(gain[None])[0]
            flow = mass[sources] * chances[at][events]
            mass = _rescaled(group_sums(targets, flow, layer.next_states))
        return _ratio(mass @ self.ends)

    def _try_corners(self, ratio: float) -> float:
        """The maximum is at a corner of every polytope, so try all but the largest one's."""
        corners = {}
        for at in self.uncertain:
            with suppress(TooMuchWork):
                corners[at] = self.layers[at].feasible.polytope.corners
        check_limit(len(self.uncertain), len(corners) + 1)
        if len(corners) == len(self.uncertain):
            del corners[max(corners, key=lambda at: len(corners[at]))]
        check_limit(prod(map(len, corners.values())), MAX_CORNER_COMBINATIONS)
        rng = np.random.default_rng(0)
        for combination in product(*corners.values()):
            ratio = self._ascend(dict(zip(corners, combination, strict=True)), ratio, rng)
        return ratio


def _rescaled(values: Floats) -> Floats:
    """Scale to a maximum of 1, so that long products do not underflow. Ratios are unchanged."""
    return values / (np.abs(values).max(initial=0) or 1)


def _ratio(pair: Floats) -> float:
    return float(pair[0] / pair[1]) if pair[1] > 0 else 0.0
