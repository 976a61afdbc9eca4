"""A change of colour that is the same all over a picture, such as an editor's cast."""

from typing import NamedTuple

import numpy as np

from .planes import Planes, resized

SIDE = 64
"""A curve is fitted to pictures this small, in which an editor's noise has averaged out."""


class Curve(NamedTuple):
    """A mix of the channels, with a bend in each one's tones."""

    weights: Planes
    misfit: Planes
    """What it leaves unexplained in each cell."""
    strength: float
    """About the most that it shifts the cells which it explains."""

    @classmethod
    def between(
        cls, given: Planes, wanted: Planes, counts: Planes | None = None, stiffness: float = 1e-3
    ) -> "Curve":
        """`stiffness` is a ridge penalty. At 1 the curve stays tame at colours that are new."""
        old, new = (resized(each, (SIDE, SIDE)).reshape(3, -1) for each in (given, wanted))
        if counts is not None and (used := resized(counts, (SIDE, SIDE)).ravel() > 0.99).any():
            old, new = old[:, used], new[:, used]
        terms, shift, trust = _terms(old).astype(float), new - old, np.ones(old.shape[1])
        for _ in range(10):  # Reweighted least squares, which comes to ignore what was edited.
            weighted = terms * trust
            weights = np.linalg.solve(
                weighted @ terms.T + stiffness * np.eye(len(terms)), weighted @ shift.T
            ).T
            misfit = abs(shift - weights @ terms).max(0)
            usual = np.median(misfit) + 1e-4
            trust = (1 + np.square(misfit / (2 * usual))) ** -2
        strength = np.quantile(abs(weights @ terms).max(0)[misfit < usual], 0.95)
        return cls(weights.astype(np.float32), misfit, float(strength))

    def __call__(self, picture: Planes) -> Planes:
        return picture + self.shift(picture)

    def shift(self, picture: Planes) -> Planes:
        return np.einsum("ij,j...->i...", self.weights, _terms(picture))


def _terms(picture: Planes) -> Planes:
    return np.concatenate([np.ones_like(picture[:1]), picture, np.square(picture)])
