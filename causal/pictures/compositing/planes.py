"""Filtering and resampling planes: float32 arrays of [channels x] height x width.

Resampling has the kernels of `resize_pictures`, but is a product with sparse matrices. So any rows
of the result can be made alone, and a large photograph goes through in strips.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse

from ..tensors import Pixels, strips, white_level

Planes = NDArray[Any]

TO_YCC = np.array([[0.3, 0.59, 0.11], [-0.17, -0.33, 0.5], [0.5, -0.42, -0.08]], np.float32)
EIGHT_CONNECTED = np.ones((3, 3), bool)
_STRIPS_AT_ONCE = 12  # Widening takes two slow transposes, so it is done for several strips.


def as_planes(pixels: Pixels, channels: int = 3) -> Planes:
    """Copy the first channels of a picture of any depth into planes from 0 to 1."""
    planes = np.array(np.moveaxis(pixels[..., :channels], -1, 0), np.float32, order="C")
    if pixels.dtype.kind == "u":
        planes /= white_level(pixels.dtype)
    return planes


@lru_cache(64)
def resampling_matrix(old: int, new: int, kernel: str = "cubic") -> sparse.csr_array:
    """New x old: each old pixel's weight in each new one, for "area", "linear" or "cubic"."""
    at = np.arange(new)[:, None]
    if kernel == "area" or old == new:
        taps = at * old // new + np.arange(old // new + 2)
        weights = 1.0 * (taps * new < (at + 1) * old)
    else:
        radius = 2 if kernel == "cubic" else 1
        stretch, centre = max(1, old / new), (at + 0.5) * old / new
        taps = (centre - radius * stretch + 0.5) // 1 + np.arange(2 * radius * stretch + 1)
        x = abs(taps + 0.5 - centre) / stretch
        cubic = np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, (1 - x) * (x - 2) ** 2 / 2)
        is_inside = (x < radius) & (taps >= 0) & (taps < old)
        weights = (cubic if kernel == "cubic" else 1 - x) * is_inside
    weights, used = weights / weights.sum(1, keepdims=True), weights != 0
    places = used.nonzero()[0], taps[used].astype(int)
    return sparse.csr_array((weights[used], places), (new, old), np.float32)


def resample(planes: Planes, down: sparse.csr_array, across: sparse.csr_array) -> Planes:
    """Apply one resampling matrix to the columns of each plane, and another to its rows."""
    if planes.ndim == 3:
        return np.stack([resample(plane, down, across) for plane in planes])
    if down.shape[0] > down.shape[1]:  # Transposing is slow, so it is done on the fewer rows.
        return down @ (across @ planes.T).T
    return np.ascontiguousarray((across @ (down @ planes).T).T)


def resize(planes: Planes, size: Sequence[int], kernel: str = "linear") -> Planes:
    """Resample to a height and width, with antialiasing."""
    if planes.shape[-2:] == tuple(size):
        return planes
    sides = zip(planes.shape[-2:], size, strict=True)
    return resample(planes, *(resampling_matrix(old, new, kernel) for old, new in sides))


def downsample(planes: Planes, factor: int) -> Planes:
    """Divide each side by `factor`, rounding up."""
    return resize(planes, [-(-side // factor) for side in planes.shape[-2:]])


def resize_rows(
    picture: NDArray[Any],
    size: Sequence[int],
    kernel: str,
    rows: slice,
    to_planes: Callable[[NDArray[Any]], Planes] = np.asarray,
) -> Planes:
    """Some rows of a picture or mask at `size`. Only the rows that they need are converted."""
    if picture.shape[:2] == tuple(size):
        return to_planes(picture[rows])
    down, needed = _strip_matrix(len(picture), size[0], kernel, rows)
    across = resampling_matrix(picture.shape[1], size[1], kernel)
    return resample(to_planes(picture[needed]), down, across)


def resize_to_planes(
    pixels: Pixels, size: Sequence[int], kernel: str = "cubic", channels: int = 3
) -> Planes:
    """Resize a picture of any depth into planes, with only a strip in floats at a time."""
    planes = np.empty((channels, *size), np.float32)
    for rows in strips(size, planes[0].size * 2**19 // pixels[..., 0].size):
        planes[:, rows] = resize_rows(
            pixels, size, kernel, rows, partial(as_planes, channels=channels)
        )
    return planes.clip(0, 1, out=planes)


def resize_in_strips(
    planes: Sequence[Planes], size: Sequence[int], kernel: str, wanted: Sequence[slice]
) -> Iterator[Planes]:
    """Yield the resized planes for each wanted strip. Faster than `resize_rows` for each."""
    (height, width), step = planes[0].shape, next(strips(size)).stop * _STRIPS_AT_ONCE
    for _, run in groupby(wanted, lambda strip: strip.start // step):
        group = list(run)
        top = group[0].start
        down, needed = _strip_matrix(height, size[0], kernel, slice(top, group[-1].stop))
        lines = np.stack([plane[needed] for plane in planes], 1).reshape(-1, width)
        if width != size[1]:
            lines = np.ascontiguousarray((resampling_matrix(width, size[1], kernel) @ lines.T).T)
        lines = lines.reshape(down.shape[1], -1)
        for strip in group:
            piece = down[strip.start - top : strip.stop - top] @ lines
            yield piece.reshape(-1, len(planes), size[1]).swapaxes(0, 1)


def _strip_matrix(old: int, new: int, kernel: str, rows: slice) -> tuple[sparse.csr_array, slice]:
    """The part of a resampling matrix that makes these rows, and the old rows that it reads."""
    matrix = resampling_matrix(old, new, kernel)[rows]
    needed = slice(matrix.indices.min(), matrix.indices.max() + 1)
    return matrix[:, needed], needed


def local_mean(planes: Planes, radius: int) -> Planes:
    """The mean over a square of side 2 * radius + 1."""
    return ndimage.uniform_filter(planes, 2 * radius + 1, axes=(-2, -1))


def box_blur(planes: Planes, times: int = 1) -> Planes:
    """The mean over 3 x 3 pixels, taken so many times."""
    for _ in range(times):
        planes = _combine_neighbours(planes, np.add, 1)
        planes *= 1 / 9
    return planes


def dilate(planes: Planes, radius: int = 1) -> Planes:
    """The maximum over a square of side 2 * radius + 1."""
    return _combine_neighbours(planes, np.maximum, radius)


def erode(planes: Planes, radius: int = 1) -> Planes:
    """The minimum over a square of side 2 * radius + 1."""
    return _combine_neighbours(planes, np.minimum, radius)


def _combine_neighbours(planes: Planes, combine: np.ufunc, times: int) -> Planes:
    """A separable 3 x 3 filter that repeats the border. It is much faster than ndimage's."""
    for _ in range(2 * times):
        result = np.empty_like(planes)
        combine(planes[..., 1:], planes[..., :-1], out=result[..., 1:])
        combine(planes[..., 0], planes[..., 0], out=result[..., 0])
        combine(result[..., :-1], planes[..., 1:], out=result[..., :-1])
        combine(result[..., -1], planes[..., -1], out=result[..., -1])
        planes = result.swapaxes(-1, -2)
    return planes


def high_pass(planes: Planes) -> Planes:
    """The finest detail: what a 3 x 3 blur removes."""
    return planes - box_blur(planes)


def band_pass(planes: Planes) -> Planes:
    """Detail that is fine, but not so fine that a VAE makes it all up."""
    smooth = box_blur(planes)
    return 0.3 * planes + 0.7 * smooth - box_blur(smooth)


def mix_channels(matrix: NDArray[Any], planes: Planes) -> Planes:
    """Multiply each pixel's vector of channels by the matrix."""
    return np.einsum("ij,j...->i...", matrix, planes)


def luma(planes: Planes) -> Planes:
    """The brightness of RGB planes."""
    return np.einsum("j,j...->...", TO_YCC[0], planes)


def ramp(values: Planes, low: float, high: float) -> Planes:
    """0 up to `low`, 1 from `high` on, and linear between them."""
    return ((values - low) / (high - low)).clip(0, 1)


def push_pull_fill(sums: Planes, weights: Planes) -> Planes:
    """Fill gaps with a weighted mean, over an area that widens until it holds enough weight."""
    sums, weights = box_blur(sums), box_blur(weights)
    if max(weights.shape) <= 2:
        return sums / (weights + 1e-6)
    wider = resize(push_pull_fill(downsample(sums, 2), downsample(weights, 2)), weights.shape)
    trust = ramp(weights, 0, 0.4)
    return trust * sums / (weights + 1e-6) + (1 - trust) * wider
