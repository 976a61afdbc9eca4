"""A distribution over many variables, built up one variable at a time.

It lists every outcome with its exact chance for as long as they are few, and after that carries
on with a sample of them.
"""

from collections.abc import Callable, Sequence
from copy import copy

import numpy as np
from numpy.typing import NDArray

from ..tables.table import Codes, Floats, distinct_rows, sums

FEW = 64  # up to here, a dictionary finds repeats sooner than sorting does

Outcomes = Callable[[tuple[int, ...]], Sequence[float]]
"""From the values of some variables to a weight for each value of another."""


class Population:
    def __init__(self, start: Codes, size: int, rng: np.random.Generator) -> None:
        self.members = start[None].copy()
        self.weights: Floats = np.ones(1)
        self.size, self.rng = size, rng
        self.exact = True

    def fork(self, rng: np.random.Generator) -> "Population":
        """A copy of an exact population. They can share arrays: only samples are written to."""
        twin = copy(self)
        twin.rng = rng
        return twin

    def draw(self, column: int, inputs: list[int], outcomes: Outcomes, lowest: int) -> None:
        """Fill in a variable, whose values count up from `lowest`."""
        chances = self._each(inputs, outcomes)
        if self.exact:
            rows, values = chances.nonzero()
            self.members = self.members[rows]
            self.weights = self.weights[rows] * chances[rows, values]
        else:
            edges = chances.cumsum(axis=1)
            points = self.rng.permutation(self._strata(len(edges)))
            values = (edges <= points[:, None] * edges[:, -1:]).sum(axis=1)
        self.members[:, column] = values + lowest

    def observe(self, inputs: list[int], likelihood: Outcomes) -> bool:
        """Weigh the members by a fact. If none of them allows it, do nothing and return False."""
        weights = self.weights * self._each(inputs, likelihood)[:, 0]
        if not weights.any():
            return False
        self.weights = weights / weights.sum()
        if self.exact:
            self.members, self.weights = self.members[weights > 0], self.weights[weights > 0]
        elif (self.weights**2).sum() > 2 / self.size:
            self.thin(self.size)
        return True

    def keep_likeliest(self, column: int) -> None:
        """Of values that tie, the first wins."""
        values, groups = np.unique(self.members[:, column], return_inverse=True)
        winner = values[sums(groups, self.weights).round(12).argmax()]
        self.observe([column], lambda value: [value[0] == winner])

    def forget(self, needed: NDArray[np.bool_], sample_size: int) -> None:
        """If there are too many members, merge those that differ only in what is not needed."""
        if self.exact and len(self.members) > self.size:
            groups = distinct_rows(self.members[:, needed])[1]
            self.members = self.members[np.unique(groups, return_index=True)[1]]
            self.weights = sums(groups, self.weights)
            if len(self.members) > self.size:
                self.thin(sample_size)

    def thin(self, count: int) -> None:
        """Keep a systematic sample: evenly spaced along the members, from a random offset."""
        edges = self.weights.cumsum()
        chosen = np.searchsorted(edges, self._strata(count) * edges[-1], side="right")
        self.members = self.members[self.rng.permutation(chosen)]
        self.weights, self.exact = np.full(count, 1 / count), False

    def _strata(self, count: int) -> Floats:
        return ((np.arange(count) + self.rng.random()) / count).clip(max=1 - 1e-15)

    def _each(self, inputs: list[int], outcomes: Outcomes) -> Floats:
        if len(self.members) <= FEW:
            rows = list(map(tuple, self.members.take(inputs, axis=1).tolist()))
            found = {values: outcomes(values) for values in dict.fromkeys(rows)}
            return np.array([found[values] for values in rows], float)
        distinct, groups = distinct_rows(self.members[:, inputs])
        return np.array([outcomes(tuple(values)) for values in distinct.tolist()], float)[groups]
