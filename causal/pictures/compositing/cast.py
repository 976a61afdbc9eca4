"""The slight colour cast that instruction editors put on all of a picture when they edit a part."""

import numpy as np

from .planes import Planes, resized

SIDE = 64
"""The cast is fitted to pictures this small, in which an editor's noise has averaged out."""
MOST_CAST = 0.035
"""A stronger cast is taken to be meant."""
BOLD, LEAST_BOLD = 0.1, 0.001
"""So is any cast, unless more than the second share of the picture changed by the first."""
MOST_MISFIT = 0.008
"""The median difference that a cast may leave unexplained."""
NO_CAST = np.zeros((3, 1, 1), np.float32)


def cast_of(before: Planes, after: Planes) -> Planes:
    """What to take from the edit so that the parts it left alone have the source's colours."""
    old, new = (resized(each, (SIDE, SIDE)).reshape(3, -1) for each in (before, after))
    terms, shift, weights = _terms(new).astype(float), new - old, np.ones(SIDE**2)
    for _ in range(10):  # Reweighted least squares, which comes to ignore what was edited.
        weighted = terms * weights
        curve = np.linalg.solve(
            weighted @ terms.T + 1e-3 * np.eye(len(terms)), weighted @ shift.T
        ).T
        misfit = abs(shift - curve @ terms).max(0)
        usual = np.median(misfit) + 1e-4
        weights = (1 + np.square(misfit / (2 * usual))) ** -2
    strength = np.quantile(abs(curve @ terms).max(0)[misfit < usual], 0.95)
    if strength > MOST_CAST or usual > MOST_MISFIT or (misfit > BOLD).mean() < LEAST_BOLD:
        return NO_CAST
    cast = np.einsum("ij,j...->i...", curve.astype(np.float32), _terms(after))
    return cast.clip(-MOST_CAST, MOST_CAST, out=cast)


def _terms(picture: Planes) -> Planes:
    """Their sums are the mixes of channels, with a bend in each one's tone curve."""
    return np.concatenate([np.ones_like(picture[:1]), picture, np.square(picture)])
