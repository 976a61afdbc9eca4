"""A table of observations, and the chances that it implies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Codes = NDArray[np.int8]
"""Values as their places in a factor's list of values."""


@dataclass(frozen=True, eq=False)
class Table:
    values: Mapping[str, tuple[str, ...]]
    """The values of each factor that has a column, in the order of `codes`."""
    codes: Codes = field(repr=False)
    weights: Floats = field(repr=False)
    """The share of each row. They add up to 1."""
    ignored: tuple[str, ...] = ()
    """The headings of the columns that were not used."""
    warnings: tuple[str, ...] = ()
    _margins: dict[tuple[str, ...], tuple[Codes, Floats]] = field(default_factory=dict, repr=False)

    def margin(self, names: Sequence[str]) -> tuple[Codes, Floats]:
        """The combinations of these factors' values that occur, and the share of each."""
        key = tuple(names)
        if key not in self._margins:
            columns = list(self.values)
            codes = self.codes[:, [columns.index(name) for name in names]]
            distinct, groups = distinct_rows(codes)
            shares = sums(groups, self.weights)
            self._margins[key] = distinct[shares > 0], shares[shares > 0]
        return self._margins[key]

    def chances(self, name: str, given: Mapping[str, int]) -> Floats | None:
        """The chance of each value of `name` in the rows that match; None if no row does."""
        codes, shares = self.margin([*given, name])
        matching = (codes[:, :-1] == list(given.values())).all(axis=1)
        if not matching.any():
            return None
        counts = sums(codes[matching, -1], shares[matching], len(self.values[name]))
        return counts / counts.sum()


def sums(groups: NDArray[np.integer], amounts: Floats, count: int = 0) -> Floats:
    """The total amount in each of at least `count` groups."""
    return np.asarray(np.bincount(groups, amounts, count), float)


def distinct_rows(codes: Codes) -> tuple[Codes, NDArray[np.intp]]:
    """The distinct rows in sorted order, and which of them each row is."""
    if not codes.shape[1]:
        return codes[:1], np.zeros(len(codes), np.intp)
    order = np.lexsort(codes.T[::-1])  # a radix sort for int8, so linear in the rows
    ordered = codes[order]
    first = np.ones(len(codes), bool)
    first[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    groups = np.empty(len(codes), np.intp)
    groups[order] = first.cumsum() - 1
    return ordered[first], groups
