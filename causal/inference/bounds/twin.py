"""A part of a question as a sum over paths: one layer for each mechanism.

A state holds the variables that later layers still need, and whether the query holds so far. An
edge is an event of the layer's mechanism, and a path's chance is the product of its events'.

Maximises P(query | facts) over the models that fit a twin network's chances.

It is a ratio N / E, each multilinear in the mechanisms. E only varies where chances are
missing. Dinkelbach's method handles both cases: maximise N - r E, set r to N / E, and repeat.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod

import numpy as np
from numpy.typing import NDArray

from ..budget import MAX_EDGES, Budget, TooMuchWork, at_most
from ..chances import ChanceRow, Chances
from ..change import Variable
from ..tables.table import Floats, sums
from .counterfactual import Mechanism, Part, Term
from .response_types import Event, Slot, Types, district_types, single_types, slot_row, verb_types

Indices = NDArray[np.intp]
_State = tuple[int, ...]


class Choices:
    """The chances that a mechanism could give to some of its events."""

    def __init__(
        self, chances: Chances, mechanism: Mechanism, events: Sequence[Event], budget: Budget
    ) -> None:
        self._source = chances, mechanism, events, budget
        self.events, self.single = events, len(mechanism.inputs) == 1
        slots = dict.fromkeys(slot for event in events for slot, _ in event) if self.single else {}
        self.rows: dict[Slot, ChanceRow] = {
            slot: slot_row(chances, mechanism, slot) for slot in slots
        }
        self._has_verbs = self.single and mechanism.copies[0].name in chances.verbs
        known = self.single and all(None not in row for row in self.rows.values())
        known &= not self._has_verbs
        self.fixed = known and all(len(event) == 1 for event in events)
        self._greedy = known and len({event[0] for event in events}) == 1

    def only(self, events: Indices) -> "Choices":
        chances, mechanism, _, budget = self._source
        return Choices(chances, mechanism, [self.events[at] for at in events], budget)

    @cached_property
    def types(self) -> Types:
        if self._has_verbs:
            return verb_types(*self._source)
        return (single_types if self.single else district_types)(*self._source)

    @property
    def doubt(self) -> str:
        return "" if self.fixed or self._greedy else self.types.doubt

    def best(self, gains: Floats) -> Floats:
        """For each row of gains, the events' chances that gain the most."""
        if self.fixed:
            return np.broadcast_to(self._last_chances, gains.shape)
        return self._fill(gains) if self._greedy else self.types.polytope.best(gains)

    @cached_property
    def _last_chances(self) -> Floats:
        return np.array([self.rows[slot][value] for *_, (slot, value) in self.events], float)

    def _fill(self, gains: Floats) -> Floats:
        """The greedy optimum: allot the old value's chance to each slot's values, best first."""
        old_slot, old_value = self.events[0][0]
        mass = self.rows[old_slot][old_value] or 0.0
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


@dataclass(frozen=True)
class Fan:
    """States that leave by the same events: `sources[i]` goes by `events[j]` to `targets[i, j]`."""

    sources: Indices
    events: Indices
    targets: Indices


@dataclass(frozen=True)
class Layer:
    mechanism: Mechanism
    choices: Choices
    fans: list[Fan]
    states: int
    next_states: int

    @cached_property
    def edges(self) -> tuple[Indices, Indices, Indices]:
        """The source, event and target of every edge."""
        each = [np.broadcast_arrays(f.sources[:, None], f.events, f.targets) for f in self.fans]
        sources, events, targets = (np.concatenate(p, axis=None) for p in zip(*each, strict=True))
        return sources, events, targets

    @cached_property
    def fan_choices(self) -> list[Choices]:
        """One factor's events from one state make a far smaller problem than the whole layer's."""
        narrow = self.choices.single and len(self.fans) > 1
        return [self.choices.only(fan.events) if narrow else self.choices for fan in self.fans]


@dataclass(frozen=True)
class Twin:
    layers: list[Layer]
    hits: NDArray[np.bool_]
    """Whether the query holds, for each last state. There is none if the facts cannot happen."""


def build_twin(chances: Chances, part: Part, budget: Budget) -> Twin:
    last_use = {variable: at for at, m in enumerate(part) for variable in m.variables}
    live: list[Variable] = []
    states: list[_State] = [(True,)]
    layers, edges = [], 0
    for at, mechanism in enumerate(part):
        kept = [v for v in dict.fromkeys(live + mechanism.variables) if last_use[v] > at]
        step = _LayerBuilder(chances, mechanism, live, kept)
        fans = step.fans(states, MAX_EDGES - edges, budget)
        choices = Choices(chances, mechanism, list(step.events), budget)
        layers.append(Layer(mechanism, choices, fans, len(states), len(step.reached)))
        edges += sum(fan.targets.size for fan in fans)
        live, states = kept, list(step.reached)
    return Twin(layers, np.array([state[-1] for state in states], bool))


class _LayerBuilder:
    """Works out one layer, numbering its events and the states that it reaches."""

    def __init__(
        self, chances: Chances, mechanism: Mechanism, live: list[Variable], kept: list[Variable]
    ) -> None:
        self.chances, self.mechanism = chances, mechanism
        self.read = {v: live.index(v) for v in mechanism.variables if v in live}
        self.new = [v for v in mechanism.variables if v not in live]
        self.carried = [at for at, variable in enumerate(live) if variable in kept]
        self.added = [variable for variable in self.new if variable in kept]
        self.events: dict[Event, int] = {}
        self.reached: dict[_State, int] = {}

    def fans(self, states: list[_State], most_edges: int, budget: Budget) -> list[Fan]:
        sizes = [len(self.chances.values[variable.name]) for variable in self.new]
        at_most(len(states) * prod(sizes), most_edges)
        groups: dict[_State, list[int]] = {}
        for at, state in enumerate(states):
            groups.setdefault(tuple(state[place] for place in self.read.values()), []).append(at)
        fans = []
        for read, sources in groups.items():
            if ways := list(self._ways(read, sizes, budget)):
                events = [self.events.setdefault(event, len(self.events)) for event, _, _ in ways]
                targets = [self._targets(states[source], ways) for source in sources]
                fans.append(Fan(np.array(sources), np.array(events), np.array(targets)))
        return fans

    def _targets(self, state: _State, ways: list[tuple[Event, _State, bool]]) -> list[int]:
        carried = tuple(state[place] for place in self.carried)
        targets = ((*carried, *added, hit and state[-1]) for _, added, hit in ways)
        return [self.reached.setdefault(target, len(self.reached)) for target in targets]

    def _ways(
        self, read: _State, sizes: list[int], budget: Budget
    ) -> Iterator[tuple[Event, _State, bool]]:
        """Each possible event, with the values that it adds and whether the query survives it."""
        copies = self.mechanism.copies
        for new in product(*map(range, sizes)):
            budget.spend(10 * len(copies))
            values: dict[Term, int] = dict(zip([*self.read, *self.new], read + new, strict=True))
            if event := self._event(values):
                hit = all(c.wanted in (None, _value(c.output, values)) for c in copies)
                yield event, tuple(values[variable] for variable in self.added), hit

    def _event(self, values: Mapping[Term, int]) -> Event:
        """Empty if one slot would need two values, or a value has no chance."""
        event: dict[Slot, int] = {}
        single = len(self.mechanism.inputs) == 1
        for copy in self.mechanism.copies:
            slot = Slot(copy.name, tuple(_value(term, values) for term in copy.inputs))
            value = _value(copy.output, values)
            if event.setdefault(slot, value) != value:
                return ()
            if single and slot_row(self.chances, self.mechanism, slot)[value] == 0:
                return ()
        return tuple(event.items())


def _value(term: Term, values: Mapping[Term, int]) -> int:
    return term if isinstance(term, int) else values[term]


AGREEMENT = 1e-9
RESTARTS = 8
MAX_SWEEPS = 100
MAX_CORNER_COMBINATIONS = 256


class RatioSearch:
    def __init__(self, twin: Twin, scoring: NDArray[np.bool_], budget: Budget) -> None:
        self.layers, self.budget = twin.layers, budget
        self.ends = np.column_stack([scoring, np.ones(len(scoring))])
        self.uncertain = [at for at, layer in enumerate(self.layers) if not layer.choices.fixed]

    def run(self) -> tuple[float, float]:
        """A value that the polytopes reach, and one that they cannot pass."""
        if len(self.uncertain) <= 1:
            best = self._climb({}, 0.0, np.random.default_rng(0))
            return best, best
        inner, outer = 0.0, self._outer()
        with suppress(TooMuchWork):
            for seed in range(RESTARTS):
                if inner < outer - AGREEMENT:
                    inner = max(inner, self._climb({}, 0.0, np.random.default_rng(seed)))
            if inner < outer - AGREEMENT:
                inner = outer = self._try_corners(inner)
        return inner, max(inner, outer)

    def _outer(self) -> float:
        """An upper bound, by dynamic programming that lets each mechanism depend on the state."""
        ratio = 0.0
        for _ in range(MAX_SWEEPS):
            worth = self.ends
            for layer in reversed(self.layers):
                worth = self._best_by_state(layer, worth, ratio)
            if (better := _ratio(worth[0])) <= ratio + 1e-13:
                return ratio
            ratio = better
        raise TooMuchWork

    def _best_by_state(self, layer: Layer, after: Floats, ratio: float) -> Floats:
        worth = np.zeros((layer.states, 2))
        for fan, choices in zip(layer.fans, layer.fan_choices, strict=True):
            self.budget.spend(50 + fan.targets.size / 10)
            reached = after[fan.targets]
            chances = _best_for_fan(fan, choices, layer, reached @ (1, -ratio))
            worth[fan.sources] = (chances[..., None] * reached).sum(axis=1)
        return _rescaled(worth)

    def _climb(self, held: Mapping[int, Floats], ratio: float, rng: np.random.Generator) -> float:
        """Coordinate ascent over the mechanisms. It is exact if only one of them is free."""
        chances = [rng.random(len(layer.choices.events)) for layer in self.layers]
        for at, layer in enumerate(self.layers):
            if at in held or layer.choices.fixed:
                chances[at] = held[at] if at in held else layer.choices.best(chances[at][None])[0]
        free = set(self.uncertain).difference(held)
        for _ in range(MAX_SWEEPS):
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
            gains.append(_rescaled(sums(sources, flow, layer.states)))
        mass = np.ones(1)
        for at, layer in enumerate(self.layers):
            sources, events, targets = layer.edges
            self.budget.spend(50 + len(events) / 20)
            after = gains.pop()
            if at in free:
                gain = sums(events, mass[sources] * after[targets])
                chances[at] = layer.choices.best(gain[None])[0]
            flow = mass[sources] * chances[at][events]
            mass = _rescaled(sums(targets, flow, layer.next_states))
        return _ratio(mass @ self.ends)

    def _try_corners(self, ratio: float) -> float:
        """The maximum is at a corner of every polytope, so try all but the largest one's."""
        corners = {}
        for at in self.uncertain:
            with suppress(TooMuchWork):
                corners[at] = self.layers[at].choices.types.polytope.corners
        at_most(len(self.uncertain), len(corners) + 1)
        if len(corners) == len(self.uncertain):
            del corners[max(corners, key=lambda at: len(corners[at]))]
        at_most(prod(map(len, corners.values())), MAX_CORNER_COMBINATIONS)
        rng = np.random.default_rng(0)
        for combination in product(*corners.values()):
            ratio = self._climb(dict(zip(corners, combination, strict=True)), ratio, rng)
        return ratio


def _best_for_fan(fan: Fan, choices: Choices, layer: Layer, gains: Floats) -> Floats:
    if choices is not layer.choices:
        return choices.best(gains)
    spread = np.zeros((len(gains), len(choices.events)))
    np.add.at(spread.T, fan.events, gains.T)
    return choices.best(spread)[:, fan.events]


def _rescaled(values: Floats) -> Floats:
    """A long product of chances would underflow, and the ratio ignores a common factor."""
    return values / (np.abs(values).max(initial=0) or 1)


def _ratio(pair: Floats) -> float:
    return float(pair[0] / pair[1]) if pair[1] > 0 else 0.0
