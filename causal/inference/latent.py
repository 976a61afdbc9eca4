"""A model of a confounded district, with a hidden cause for each `<->` clique, fitted by EM."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from math import prod

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from .chances import Chances
from .table import Codes, Floats, Table, distinct_rows, sums

STATE_COUNTS = (6, 16)
GOOD_FIT = 1e-4
MAX_CLIQUES = 12
MAX_CELLS = 500_000
MAX_STEPS = 3_000
MAX_WORK = 100_000_000
MAX_STRIDE = 4096
TINY = 1e-250


@dataclass(frozen=True)
class Fitted:
    """A member of the district, or a hidden cause."""

    causes: tuple[str, ...]
    size: int
    rows: Mapping[tuple[int, ...], tuple[float, ...]]
    """The chances under each setting of the causes that the table has seen."""


@dataclass(frozen=True)
class Fit:
    factors: Mapping[str, Fitted]
    """The hidden causes, then the members."""
    misfit: float
    """The L1 distance between the model's distribution and the table's."""


def fit_district(chances: Chances, table: Table, members: Sequence[str]) -> Fit | None:
    """None if the district is too large to fit. The seed is fixed, so the model is too."""
    linked = nx.Graph(chances.graph.links).subgraph(members)
    cliques = sorted(map(sorted, islice(nx.find_cliques(linked), MAX_CLIQUES + 1)))
    names = chances.graph.ordered(chances.graph.causes_of(members).union(members))
    codes, shares = table.margin(names)
    most = int((MAX_CELLS / len(codes)) ** (1 / len(cliques)))
    if most < 2 or len(cliques) > MAX_CLIQUES:
        return None
    seen = dict(zip(names, codes.T, strict=True))
    target = np.prod([_table_chances(chances, name, seen, shares) for name in members], axis=0)
    fits: list[Fit] = []
    for states in dict.fromkeys(min(count, most) for count in STATE_COUNTS):
        fits.append(_Mixture(chances, members, cliques, states, seen).fit(shares, target))
        if fits[-1].misfit <= GOOD_FIT:
            break
    return min(fits, key=lambda fit: fit.misfit)


def _table_chances(
    chances: Chances, name: str, seen: Mapping[str, Codes], shares: Floats
) -> Floats:
    """For each combination, the table's chance of this member's value given what precedes it."""

    def total(names: Sequence[str]) -> Floats:
        groups = distinct_rows(_stacked([seen[other] for other in names], len(shares)))[1]
        return sums(groups, shares)[groups]

    given = chances.given(name, chances.tabled)
    return total([*given, name]) / total(given)


def _stacked(columns: Sequence[Codes], length: int) -> Codes:
    return np.array(columns, np.int8).reshape(len(columns), length).T


class _Mixture:
    """Every combination in the table, crossed with every state of the hidden causes."""

    def __init__(
        self,
        chances: Chances,
        members: Sequence[str],
        cliques: Sequence[Sequence[str]],
        states: int,
        seen: Mapping[str, Codes],
    ) -> None:
        # A tab cannot be part of a factor's name.
        hidden = {"\t".join(clique): clique for clique in cliques}
        self.sizes = dict.fromkeys(hidden, states) | {n: len(chances.values[n]) for n in members}
        self.causes: dict[str, tuple[str, ...]] = dict.fromkeys(hidden, ())
        for name in members:
            shared = (cause for cause, clique in hidden.items() if name in clique)
            self.causes[name] = (*chances.graph.factors[name].causes, *shared)
        grid = np.indices([states] * len(hidden), np.int8).reshape(len(hidden), -1)
        self.shape = len(seen[members[0]]), grid.shape[1]
        columns = {name: column.repeat(self.shape[1]) for name, column in seen.items()}
        columns |= dict(zip(hidden, np.tile(grid, self.shape[0]), strict=True))
        self.settings: dict[str, Codes] = {}
        self.cells: dict[str, NDArray[np.intp]] = {}
        for name, causes in self.causes.items():
            stacked = _stacked([columns[cause] for cause in causes], prod(self.shape))
            self.settings[name], rows = distinct_rows(stacked)
            self.cells[name] = rows * self.sizes[name] + columns[name]

    def fit(self, shares: Floats, target: Floats) -> Fit:
        """Plain EM crawls towards chances of zero, so steps lengthen for as long as that pays."""
        rng = np.random.default_rng(0)
        tables = {n: rng.dirichlet([2] * k, len(self.settings[n])) for n, k in self.sizes.items()}
        joint, stride = self._joint(tables), 1.0
        for _ in range(min(MAX_STEPS, MAX_WORK // (prod(self.shape) * len(tables)))):
            modelled = joint.sum(axis=1)
            if np.abs(1 - modelled / target).max() < 1e-7:
                break
            blame = (joint * (shares / modelled)[:, None]).ravel()
            tried = {n: self._stepped(n, table, blame, stride) for n, table in tables.items()}
            tried_joint = self._joint(tried)
            if stride == 1 or shares @ np.log(tried_joint.sum(axis=1) / modelled) > 0:
                tables, joint, stride = tried, tried_joint, min(2 * stride, MAX_STRIDE)
            else:
                stride = 1.0
        misfit = float(shares @ np.abs(1 - joint.sum(axis=1) / target))
        return Fit({name: self._fitted(name, table) for name, table in tables.items()}, misfit)

    def _joint(self, tables: Mapping[str, Floats]) -> Floats:
        factors = [tables[name].ravel()[cells] for name, cells in self.cells.items()]
        return np.prod(factors, axis=0).reshape(self.shape).clip(min=TINY)

    def _stepped(self, name: str, table: Floats, blame: Floats, stride: float) -> Floats:
        """`stride` times the EM step, taken in logarithms."""
        counts = sums(self.cells[name], blame, table.size).reshape(table.shape)
        old, new = np.log(table.clip(min=TINY)), np.log(counts.clip(min=TINY))
        logs = old + stride * (new - old)
        stepped = np.exp(logs - logs.max(axis=1, keepdims=True))
        return stepped / stepped.sum(axis=1, keepdims=True)

    def _fitted(self, name: str, table: Floats) -> Fitted:
        table = np.where(table > 1e-12, table, 0)
        settings, rows = (map(tuple, array.tolist()) for array in (self.settings[name], table))
        return Fitted(self.causes[name], self.sizes[name], dict(zip(settings, rows, strict=True)))
