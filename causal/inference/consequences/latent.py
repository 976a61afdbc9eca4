"""A model of a confounded district, with a hidden cause for each `<->` clique, fitted by EM."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from math import prod
from weakref import WeakKeyDictionary

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from ..budget import Budget
from ..chances import Chances
from ..tables.table import Codes, Floats, Table, distinct_rows, sums

STATE_COUNTS = (6, 16)
GOOD_FIT = 1e-4
MAX_CLIQUES = 12
MAX_FIT_CELLS = 500_000
EM_STEPS, POLISH_STEPS = 300, 100
MAX_EM_CELLS = 100_000_000
MAX_JACOBIAN = 100_000
TINY = 1e-250

_Tables = Mapping[str, Floats]
"""For each factor, a row of chances under each setting of its causes."""


@dataclass(frozen=True)
class FittedFactor:
    """A member of the district, or a hidden cause."""

    causes: tuple[str, ...]
    size: int
    rows: Mapping[tuple[int, ...], tuple[float, ...]]
    """The chances under each setting of the causes that the table has seen."""


@dataclass(frozen=True)
class DistrictFit:
    factors: Mapping[str, FittedFactor]
    """The hidden causes, then the members."""
    misfit: float
    """The L1 distance between the model's distribution and the table's."""
    work: float
    """What fitting cost, in the units of `Budget`."""


_FITS: WeakKeyDictionary[Chances, dict[tuple[str, ...], DistrictFit | None]] = WeakKeyDictionary()


def fit_district(
    chances: Chances, table: Table, members: tuple[str, ...], budget: Budget
) -> DistrictFit | None:
    """None if the district is too large to fit. The seed is fixed, so the model is too.

    A remembered fit is charged like a new one, so that no result depends on what ran before.
    """
    if not budget.left:
        return None
    fits = _FITS.setdefault(chances, {})
    if members not in fits:
        fits[members] = _best_fit(chances, table, members)
    if fit := fits[members]:
        budget.spent += fit.work
    return fit


def _best_fit(chances: Chances, table: Table, members: Sequence[str]) -> DistrictFit | None:
    linked = nx.from_edgelist(chances.graph.links).subgraph(members)
    cliques = sorted(map(sorted, islice(nx.find_cliques(linked), MAX_CLIQUES + 1)))
    names = chances.graph.ordered(chances.graph.causes_of(members).union(members))
    codes, shares = table.margin(names)
    most = int((MAX_FIT_CELLS / len(codes)) ** (1 / len(cliques)))
    if most < 2 or len(cliques) > MAX_CLIQUES:
        return None
    seen = dict(zip(names, codes.T, strict=True))
    target = np.prod([_table_chances(chances, name, seen, shares) for name in members], axis=0)
    fits: list[DistrictFit] = []
    for states in dict.fromkeys(min(count, most) for count in STATE_COUNTS):
        fits.append(_Mixture(chances, members, cliques, states, seen).fit(shares, target))
        if fits[-1].misfit <= GOOD_FIT:
            break
    return replace(min(fits, key=lambda fit: fit.misfit), work=sum(fit.work for fit in fits))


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

    def fit(self, shares: Floats, target: Floats) -> DistrictFit:
        rng = np.random.default_rng(0)
        tables: _Tables = {
            n: rng.dirichlet([2] * k, len(self.settings[n])) for n, k in self.sizes.items()
        }

        def errors(tables: _Tables) -> Floats:
            return np.abs(1 - self._joint(tables).sum(axis=1) / target)

        cells = prod(self.shape) * len(tables)
        steps = min(EM_STEPS, MAX_EM_CELLS // cells)
        work = steps * (20 * len(tables) + cells / 100)
        for _ in range(steps):
            tables = self._em_step(tables, shares)
        if errors(tables).max() > 1e-7 and len(shares) * _count(tables) <= MAX_JACOBIAN:
            work += POLISH_STEPS * (1000 + len(shares) * _count(tables) / 5)
            polished = self._polished(tables, shares, target)
            tables = min(tables, polished, key=lambda each: shares @ errors(each))
        fitted = {name: self._fitted(name, table) for name, table in tables.items()}
        return DistrictFit(fitted, float(shares @ errors(tables)), work)

    def _joint(self, tables: _Tables) -> Floats:
        factors = [tables[name].ravel()[cells] for name, cells in self.cells.items()]
        return np.prod(factors, axis=0).reshape(self.shape).clip(min=TINY)

    def _em_step(self, tables: _Tables, shares: Floats) -> _Tables:
        blame = (_normalised(self._joint(tables)) * shares[:, None]).ravel()
        return {
            name: _normalised(sums(self.cells[name], blame, table.size).reshape(table.shape))
            for name, table in tables.items()
        }

    def _polished(self, tables: _Tables, shares: Floats, target: Floats) -> _Tables:
        """Refine by least squares on the logits, since EM converges slowly on chances of zero."""
        from scipy.optimize import least_squares  # slow to import, and seldom needed

        weights = np.sqrt(shares)
        ends = np.cumsum([table.size for table in tables.values()])

        def unpacked(logits: Floats) -> _Tables:
            pieces = zip(tables.items(), np.split(np.exp(logits.clip(-99, 99)), ends), strict=False)
            return {
                name: _normalised(piece.reshape(table.shape)) for (name, table), piece in pieces
            }

        result = least_squares(
            lambda logits: weights * np.log(self._joint(unpacked(logits)).sum(axis=1) / target),
            np.log(np.concatenate([table.ravel() for table in tables.values()]).clip(min=1e-30)),
            lambda logits: weights[:, None] * self._slopes(unpacked(logits)),
            gtol=1e-15,
            max_nfev=POLISH_STEPS,
        )
        return unpacked(result.x)

    def _slopes(self, tables: _Tables) -> Floats:
        """How the logarithm of each combination's chance changes with each logit."""
        posterior = _normalised(self._joint(tables)).ravel()
        count = self.shape[0]
        combinations = np.arange(count).repeat(self.shape[1])
        slopes = []
        for name, table in tables.items():
            used = sums(combinations * table.size + self.cells[name], posterior, count * table.size)
            used = used.reshape(count, *table.shape)
            slopes.append((used - table * used.sum(axis=2, keepdims=True)).reshape(count, -1))
        return np.hstack(slopes)

    def _fitted(self, name: str, table: Floats) -> FittedFactor:
        table = np.where(table > 1e-12, table, 0)
        settings, rows = (map(tuple, array.tolist()) for array in (self.settings[name], table))
        return FittedFactor(
            self.causes[name], self.sizes[name], dict(zip(settings, rows, strict=True))
        )


def _normalised(rows: Floats) -> Floats:
    rows = rows.clip(min=TINY)
    return rows / rows.sum(axis=1, keepdims=True)


def _count(tables: _Tables) -> int:
    return sum(table.size for table in tables.values())
