"""Maximises P(query | facts) over the models that fit a twin network's chances.

It is a ratio N / E, each multilinear in the mechanisms. E only varies where chances are
missing. Dinkelbach's method handles both cases: maximise N - r E, set r to N / E, and repeat.
"""

from collections.abc import Mapping
from contextlib import suppress
from itertools import product
from math import prod

import numpy as np
from numpy.typing import NDArray

from ..budget import Budget, TooMuchWork, at_most
from ..tables.table import Floats, sums
from .twin import Choices, Fan, Layer, Twin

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
