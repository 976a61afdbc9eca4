"""The set {x >= 0 : Ax = b}, seen through a linear map to the chances of some events."""

from functools import cached_property
from itertools import combinations
from math import comb

import numpy as np
from scipy import sparse

from ..budget import Budget, TooMuchWork, at_most
from ..tables.table import Floats

NEGLIGIBLE = 1e-12
FEW_BASES = 300  # up to here, listing the corners is quicker than calling the solver
MAX_BASES = 30_000
_BATCH_COLUMNS = 20_000


class Polytope:
    def __init__(
        self, a: sparse.csr_array, b: Floats, to_events: sparse.csr_array, budget: Budget
    ) -> None:
        self._a, self._b, self._to_events, self._budget = a, b, to_events, budget

    def best(self, gains: Floats) -> Floats:
        """For each row of gains, the events' chances at a point that gains the most."""
        if self._bases <= FEW_BASES:
            return self.corners[(gains @ self.corners.T).argmax(axis=1)]
        step = max(1, _BATCH_COLUMNS // self._a.shape[1])
        return np.vstack([self._solve(gains[at : at + step]) for at in range(0, len(gains), step)])

    def make_feasible(self, totals: int) -> float:
        """Move b, except its first `totals` entries, as little as needed. Returns the L1 move."""
        rows, columns = self._a.shape
        slack = sparse.eye(rows, format="csr")[:, totals:]
        costs = np.repeat([0.0, 1.0], [columns, 2 * slack.shape[1]])
        x = _minimise(costs, sparse.hstack([self._a, slack, -slack]), self._b, self._budget)
        self._b = self._a @ x[:columns]
        return float(x[columns:].sum())

    @cached_property
    def corners(self) -> Floats:
        """The events' chances at every vertex, found by trying every basis."""
        at_most(self._bases, MAX_BASES)
        self._budget.spend(200 + 5 * self._bases)
        a, b = self._independent_rows
        bases = np.array(list(combinations(range(a.shape[1]), len(a))))
        squares = a.T[bases].transpose(0, 2, 1)
        regular = np.abs(np.linalg.det(squares)) > NEGLIGIBLE
        points = np.zeros((regular.sum(), a.shape[1]))
        solved = np.linalg.solve(squares[regular], b[None, :, None])[..., 0]
        np.put_along_axis(points, bases[regular], solved, axis=1)
        chances = self._chances(points[(points > -NEGLIGIBLE).all(axis=1)])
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
        """One programme serves many rows of gains, side by side."""
        costs = -(self._to_events.T @ gains.T).T
        costs /= np.abs(costs).max(axis=1, keepdims=True).clip(min=1e-300)
        a = sparse.block_diag([self._a] * len(gains)) if len(gains) > 1 else self._a
        x = _minimise(costs.ravel(), a, np.tile(self._b, len(gains)), self._budget)
        return self._chances(x.reshape(costs.shape))

    def _chances(self, points: Floats) -> Floats:
        # Rounding noise must not pass for a chance: the bound is a ratio, and would magnify it.
        return (self._to_events @ np.where(points > NEGLIGIBLE, points, 0).T).T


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
