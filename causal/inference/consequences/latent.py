"""A model of a confounded district, with a hidden cause for each `<->` clique, fitted by EM."""

from collections.abc import Mapping, Sequence
from itertools import islice
from math import prod
from typing import NamedTuple
from weakref import WeakKeyDictionary

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from ..budget import Budget
from ..chances import Chances, Codes, Floats, Table, distinct_rows, group_sums

_STATE_COUNTS = (6, 16)  # of each hidden cause; the next is tried if the fit is poor
_GOOD_FIT = 1e-4  # L1 distance
_MAX_CLIQUES = 12
_MAX_FIT_CELLS = 500_000  # combinations in the table, times joint states of the hidden causes
_EM_STEPS = 300
_MAX_EM_CELLS = 100_000_000  # visited by all of the steps together
_POLISH_STEPS = 100  # evaluations by least squares
_MAX_JACOBIAN = 100_000  # entries; a larger model is not polished
_TINY = 1e-250  # the least chance, so that logarithms and ratios stay finite

_Tables = Mapping[str, Floats]  # for each factor, a row of chances under each setting of its causes


class FittedFactor(NamedTuple):
    """A member of the district, or a hidden cause, with its fitted chances."""

    causes: tuple[str, ...]
    size: int  # how many values it has
    rows: Mapping[tuple[int, ...], tuple[float, ...]]  # by each setting that the table has seen


class DistrictFit(NamedTuple):
    """A fitted model of one district."""

    factors: Mapping[str, FittedFactor]  # the hidden causes, then the members
    misfit: float  # the L1 distance between the model's distribution and the table's
    work: float  # what fitting cost, in the units of `Budget`


_FITS: WeakKeyDictionary[Chances, dict[tuple[str, ...], DistrictFit | None]] = WeakKeyDictionary()


def fit_district(
    chances: Chances, table: Table, members: tuple[str, ...], budget: Budget
) -> DistrictFit | None:
    """Fit a district to the table from a fixed seed, or return None if it is too large.

    A cached fit is charged like a new one, so that no result depends on what ran before.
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
    cliques = sorted(map(sorted, islice(nx.find_cliques(linked), _MAX_CLIQUES + 1)))
    names = chances.graph.ordered(chances.graph.causes_of(members).union(members))
    codes, shares = table.marginal(names)
    most = int((_MAX_FIT_CELLS / len(codes)) ** (1 / len(cliques)))
    if most < 2 or len(cliques) > _MAX_CLIQUES:
        return None
    seen = dict(zip(names, codes.T, strict=True))
    target = np.prod([_table_chances(chances, name, seen, shares) for name in members], axis=0)
    fits: list[DistrictFit] = []
    for states in dict.fromkeys(min(count, most) for count in _STATE_COUNTS):
        fits.append(_Mixture(chances, members, cliques, states, seen).fit(shares, target))
        if fits[-1].misfit <= _GOOD_FIT:
            break
    return min(fits, key=lambda fit: fit.misfit)._replace(work=sum(fit.work for fit in fits))


def _table_chances(
    chances: Chances, name: str, seen: Mapping[str, Codes], shares: Floats
) -> Floats:
    """Return, for each combination, the chance of this member's value given what precedes it."""

    def total(names: Sequence[str]) -> Floats:
        groups = distinct_rows(_stacked([seen[other] for other in names], len(shares)))[1]
        return group_sums(groups, shares)[groups]

    given = chances.conditioning_set(name, chances.tabled)
    return total([*given, name]) / total(given)


def _stacked(columns: Sequence[Codes], length: int) -> Codes:
    return np.array(columns, np.int8).reshape(len(columns), length).T


class _Mixture:
    """A latent class model. Its cells cross the table's combinations with the hidden states."""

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
        steps = min(_EM_STEPS, _MAX_EM_CELLS // cells)
        work = steps * (20 * len(tables) + cells / 100)
        for _ in range(steps):
            tables = self._em_step(tables, shares)
        jacobian_size = len(shares) * sum(table.size for table in tables.values())
        if errors(tables).max() > 1e-7 and jacobian_size <= _MAX_JACOBIAN:
            work += _POLISH_STEPS * (1000 + jacobian_size / 5)
            polished = self._polished(tables, shares, target)
            tables = min(tables, polished, key=lambda each: shares @ errors(each))
        fitted = {name: self._fitted(name, table) for name, table in tables.items()}
        return DistrictFit(fitted, float(shares @ errors(tables)), work)

    def _joint(self, tables: _Tables) -> Floats:
        factors = [tables[name].ravel()[cells] for name, cells in self.cells.items()]
        return np.prod(factors, axis=0).reshape(self.shape).clip(min=_TINY)

    def _em_step(self, tables: _Tables, shares: Floats) -> _Tables:
        posterior = (_normalised(self._joint(tables)) * shares[:, None]).ravel()
        return {
            name: _normalised(
                group_sums(self.cells[name], posterior, table.size).reshape(table.shape)
            )
            for name, table in tables.items()
        }

    def _polished(self, tables: _Tables, shares: Floats, target: Floats) -> _Tables:
        """Refine by least squares on the logits, since EM converges slowly on chances of zero."""
        from scipy.optimize import least_squares  # slow to import, and seldom needed

        weights = np.sqrt(shares)
        ends = np.cumsum([table.size for table in tables.values()])

        def unpacked(logits: Floats) -> _Tables:
            pieces = zip(tables, np.split(np.exp(logits.clip(-99, 99)), ends), strict=False)
            return {name: _normalised(piece.reshape(tables[name].shape)) for name, piece in pieces}

        result = least_squares(
            lambda logits: weights * np.log(self._joint(unpacked(logits)).sum(axis=1) / target),
            np.log(np.concatenate([table.ravel() for table in tables.values()]).clip(min=1e-30)),
            lambda logits: weights[:, None] * self._jacobian(unpacked(logits)),
            gtol=1e-15,
            max_nfev=_POLISH_STEPS,
        )
        return unpacked(result.x)

    def _jacobian(self, tables: _Tables) -> Floats:
        """Return the derivative of each combination's log chance with respect to each logit."""
        posterior = _normalised(self._joint(tables)).ravel()
        count = self.shape[0]
        combinations = np.arange(count).repeat(self.shape[1])
        slopes = []
        for name, table in tables.items():
            used = group_sums(
                combinations * table.size + self.cells[name], posterior, count * table.size
            )
            used = used.reshape(count, *table.shape)
            slopes.append((used - table * used.sum(axis=2, keepdims=True)).reshape(count, -1))
        return np.hstack(slopes)

    def _fitted(self, name: str, table: Floats) -> FittedFactor:
        table = np.where(table > 1e-12, table, 0)
        settings, rows = (map(tuple, array.tolist()) for array in (self.settings[name], table))
        by_setting = dict(zip(settings, rows, strict=True))
        return FittedFactor(self.causes[name], self.sizes[name], by_setting)


def _normalised(rows: Floats) -> Floats:
    rows = rows.clip(min=_TINY)
    return rows / rows.sum(axis=1, keepdims=True)
