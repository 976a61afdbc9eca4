"""Filtering and resampling planes: float32 arrays of [channels x] height x width.

Resampling is a product with sparse matrices. Any rows of the result can be made alone, so that a
photograph goes through in strips, and no threads are spent on waiting for each other.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse

Planes = NDArray[Any]

STRIPS_WIDENED = 12
"""Widening takes two slow transposes, so it is done for this many strips at once."""
TO_YCC = np.array([[0.3, 0.59, 0.11], [-0.17, -0.33, 0.5], [0.5, -0.42, -0.08]], np.float32)
KERNELS = {
    "linear": (1, lambda x: 1 - x),
    "cubic": (
        2,
        lambda x: np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, (1 - x) * (x - 2) ** 2 / 2),
    ),
}
"""Each one's radius, and its weight at a distance."""


def as_planes(pixels: NDArray[Any]) -> Planes:
    """Height x width x channels of any depth, as three new planes from 0 to 1."""
    planes = np.array(np.moveaxis(pixels[..., :3], -1, 0), np.float32, order="C")
    if pixels.dtype.kind == "u":
        planes /= np.iinfo(pixels.dtype).max
    return planes


def strips(size: Sequence[int], area: int = 2**16) -> Iterator[slice]:
    step = max(1, area // size[1])
    return (slice(top, min(top + step, size[0])) for top in range(0, size[0], step))


@lru_cache(64)
def resampler(old: int, new: int, kernel: str = "cubic") -> sparse.csr_array:
    """New x old: how much each old pixel of a line weighs in each new one."""
    at = np.arange(new)[:, None]
    if kernel == "area" or old == new:
        taps = at * old // new + np.arange(old // new + 2)
        weights = 1.0 * (taps * new < (at + 1) * old)
    else:
        (radius, weigh), stretch, centre = (
            KERNELS[kernel],
            max(1, old / new),
            (at + 0.5) * old / new,
        )
        taps = (centre - radius * stretch + 0.5) // 1 + np.arange(2 * radius * stretch + 1)
        distance = abs(taps + 0.5 - centre) / stretch
        weights = weigh(distance) * ((distance < radius) & (taps >= 0) & (taps < old))
    weights, used = weights / weights.sum(1, keepdims=True), weights != 0
    places = used.nonzero()[0], taps[used].astype(int)
    return sparse.csr_array((weights[used], places), (new, old), np.float32)


def resampled(planes: Planes, down: sparse.csr_array, across: sparse.csr_array) -> Planes:
    if planes.ndim == 3:
        return np.stack([resampled(plane, down, across) for plane in planes])
    if down.shape[0] > down.shape[1]:  # Transposing is slow, so it is done on the fewer rows.
        return down @ (across @ planes.T).T
    return np.ascontiguousarray((across @ (down @ planes).T).T)


class Enlarger:
    """Resamples planes of one size to another, a few rows at a time."""

    def __init__(self, old: Sequence[int], new: Sequence[int], kernel: str) -> None:
        self.down, self.across = (resampler(old[n], new[n], kernel) for n in (0, 1))

    def __call__(self, planes: Planes, rows: slice) -> Planes:
        some, read = self.reading(rows)
        return resampled(planes[..., read, :], some, self.across)

    def reading(self, rows: slice) -> tuple[sparse.csr_array, slice]:
        """The part of the matrix that makes some rows, and the old rows that it reads."""
        some = self.down[rows]
        read = slice(some.indices.min(), some.indices.max() + 1)
        return some[:, read], read


def enlarged(
    planes: Sequence[Planes], size: Sequence[int], kernel: str, rows: Sequence[slice]
) -> Iterator[Planes]:
    """Planes of one size at another, as one piece for each of some strips from the top down."""
    enlarger, height = Enlarger(planes[0].shape, size, kernel), next(strips(size)).stop
    for _, run in groupby(rows, lambda strip: strip.start // (height * STRIPS_WIDENED)):
        group = list(run)
        top = group[0].start
        down, read = enlarger.reading(slice(top, group[-1].stop))
        lines = np.stack([plane[read] for plane in planes], 1).reshape(-1, planes[0].shape[1])
        if lines.shape[1] != size[1]:
            lines = np.ascontiguousarray((enlarger.across @ lines.T).T)
        lines = lines.reshape(down.shape[1], -1)
        for strip in group:
            piece = down[strip.start - top : strip.stop - top] @ lines
            yield piece.reshape(-1, len(planes), size[1]).swapaxes(0, 1)


def resized(planes: Planes, size: Sequence[int], kernel: str = "linear") -> Planes:
    if planes.shape[-2:] == tuple(size):
        return planes
    down, across = (
        resampler(*sides, kernel) for sides in zip(planes.shape[-2:], size, strict=True)
    )
    return resampled(planes, down, across)


def shrunk(planes: Planes, times: int) -> Planes:
    if times == 1:
        return planes
    return resized(planes, [-(-side // times) for side in planes.shape[-2:]])


def sampled(pixels: NDArray[Any], size: Sequence[int]) -> Planes:
    """Resample a picture of any size and depth, with only a strip of it in floats at a time."""
    planes, reducer = np.empty((3, *size), np.float32), Enlarger(pixels.shape, size, "cubic")
    for rows in strips(size, planes[0].size * 2**19 // pixels[..., 0].size):
        some, read = reducer.reading(rows)
        planes[:, rows] = resampled(as_planes(pixels[read]), some, reducer.across)
    return planes.clip(0, 1, out=planes)


def mean(planes: Planes, radius: int) -> Planes:
    return ndimage.uniform_filter(planes, 2 * radius + 1, axes=(-2, -1))


def around(planes: Planes, combine: np.ufunc, times: int = 1) -> Planes:
    """Each pixel's 3 x 3 neighbours combined, as by np.maximum. The border is repeated."""
    for _ in range(times):
        planes = _with_neighbours(planes, combine)
        planes = _with_neighbours(planes.swapaxes(-1, -2), combine).swapaxes(-1, -2)
    return planes


def _with_neighbours(lines: Planes, combine: np.ufunc) -> Planes:
    """Along the last axis, with no padded copy."""
    result = np.empty_like(lines)
    combine(lines[..., 1:], lines[..., :-1], out=result[..., 1:])
    combine(lines[..., 0], lines[..., 0], out=result[..., 0])
    combine(result[..., :-1], lines[..., 1:], out=result[..., :-1])
    combine(result[..., -1], lines[..., -1], out=result[..., -1])
    return result


def soft(planes: Planes) -> Planes:
    """The mean of each pixel's 3 x 3 neighbours."""
    total = around(planes, np.add)
    return np.multiply(total, 1 / 9, out=total)


def fine(planes: Planes) -> Planes:
    return planes - soft(planes)


def band(planes: Planes) -> Planes:
    """The detail that is compared: fine, but not so fine that a VAE makes it all up."""
    smooth = soft(planes)
    return 0.3 * planes + 0.7 * smooth - soft(smooth)


def ycc(planes: Planes) -> Planes:
    """Luma and two planes of chroma."""
    return np.einsum("ij,j...->i...", TO_YCC, planes)


def luma(planes: Planes) -> Planes:
    return np.einsum("j,j...->...", TO_YCC[0], planes)


def ramp(values: Planes, low: float, high: float) -> Planes:
    return ((values - low) / (high - low)).clip(0, 1)


def carried_on(sums: Planes, weights: Planes) -> Planes:
    """A weighted mean, over an area that widens until it holds enough weight."""
    sums, weights = soft(sums), soft(weights)
    if max(weights.shape) <= 2:
        return sums / (weights + 1e-6)
    wider = resized(carried_on(shrunk(sums, 2), shrunk(weights, 2)), weights.shape)
    trust = ramp(weights, 0, 0.4)
    return trust * sums / (weights + 1e-6) + (1 - trust) * wider
