"""A part of a question as a sum over paths: one layer for each mechanism.

A state holds the variables that later layers still need, and whether the query holds so far. An
edge is an event of the layer's mechanism, and a path's chance is the product of its events'.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod

import numpy as np
from numpy.typing import NDArray

from ..budget import MAX_EDGES, Budget, at_most
from ..chances import ChanceRow, Chances
from ..change import Variable
from ..tables.table import Floats
from .counterfactual import Mechanism, Part, Term
from .response_types import Event, Slot, Types, district_types, single_types, slot_row
from .verb_types import verb_types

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
