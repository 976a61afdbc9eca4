"""Putting an edit back into its photograph, at the photograph's own size and quality.

The two are compared at about a megapixel. That gives a few small layers, which are enlarged and
blended into the photograph a strip at a time.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..alignment import Window, shown_window
from ..source import Pixels, Source
from ..tensors import rgb
from .layers import Strip, layers_of
from .planes import WHOLE, Enlarger, Planes, as_planes, sampled, strips

ROUNDING = 1e-3
"""Pictures that differ by less are the same but for the rounding of floats, even of halves."""
LARGEST_COMPARED, SMALLEST_COMPARED = 1100 * 1024, 64 * 64


class Composite(NamedTuple):
    pixels: Pixels
    """Of the source's size, depth and channels."""
    changed: NDArray[np.uint8]
    """Height x width. Where it is 0 the pixels are the source's own, and at 255 the edit's."""


def composite(source: Source, edited: Tensor, unedited: Tensor | None = None) -> Composite:
    """`edited` is height x width x RGB, of any size.

    `unedited` is what the editor gives back for no change, if that is known: for our sampler, the
    fitted source after its VAE. The source's keep mask is 1 on what comes back exactly.
    """
    pixels, edit = source.pixels, rgb(edited.detach()).numpy()
    unedit = None if unedited is None else rgb(unedited.detach()).numpy()
    if _equal(edit, pixels if unedit is None else unedit):
        return _blended(source, WHOLE, ())
    if _lost_nothing(pixels, edit, unedit):
        return _blended(source, WHOLE, _as_it_is(pixels, edit))
    fitted, window = _fitted(pixels, edit), WHOLE
    if unedit is None:
        reduced = torch.from_numpy(fitted).movedim(0, -1)
        window = shown_window(source.size, reduced, torch.from_numpy(edit))
    if pixels[window].shape != pixels.shape:
        fitted = _fitted(pixels[window], edit)
    layers = layers_of(pixels[window], fitted, edit, unedit)
    return _blended(source, window, layers.in_strips(pixels[window], edit) if layers else ())


def _equal(one: Pixels, other: Pixels) -> bool:
    gaps = (abs(as_planes(one[rows]) - as_planes(other[rows])).max() for rows in strips(one.shape))
    return one.shape[:2] == other.shape[:2] and all(gap <= ROUNDING for gap in gaps)


def _lost_nothing(pixels: Pixels, edit: Pixels, unedit: Pixels | None) -> bool:
    """Without `unedited`, an editor shows that it is lossless by leaving texture exactly alone."""
    if pixels.shape[:2] != edit.shape[:2]:
        return False
    if unedit is not None:
        return _equal(pixels, unedit)
    if math.prod(edit.shape[:2]) <= SMALLEST_COMPARED:
        return True
    before, after = (as_planes(each[:: 1 + len(edit) // 128]) for each in (pixels, edit))
    textured = abs(np.diff(before)).max(0) > 0.01
    exact = abs(after - before).max(0)[:, 1:] <= ROUNDING
    return bool((exact & textured).sum() >= 0.3 * textured.sum())


def _as_it_is(pixels: Pixels, edit: Pixels) -> Iterator[Strip]:
    for rows in strips(edit.shape):
        picture = as_planes(edit[rows]).clip(0, 1)
        differs = _in_levels(picture.copy(), pixels) != np.moveaxis(pixels[rows, :, :3], -1, 0)
        yield rows, picture, differs.any(0).astype(np.float32)


def _fitted(pixels: Pixels, edit: Pixels) -> Planes:
    """At the size of the comparison: the smaller picture's, up to about a megapixel."""
    size = np.minimum(pixels.shape[:2], edit.shape[:2])
    scale = min(1, math.sqrt(LARGEST_COMPARED / size.prod()))
    return sampled(pixels, [math.ceil(side * scale) for side in size])


def _blended(source: Source, window: Window, parts: Iterable[Strip]) -> Composite:
    """The source, with the strips blended into a window of it as far as the keep mask allows."""
    result = Composite(source.pixels.copy(), np.zeros(source.size, np.uint8))
    if source.keep is not None:
        keep = source.keep.detach().float().cpu().numpy()
        kept = Enlarger(keep.shape, source.size, "area", window)
    for rows, picture, share in parts:
        pixels, changed = (each[window][rows] for each in result)
        if source.keep is not None:
            share *= 1 - kept(keep, rows)
        if source.has_alpha:  # What is fully transparent keeps the colours that it hides.
            share *= pixels[..., 3] > 0
        changed[:] = np.rint(255 * share)
        if partly := changed.min() < 255:
            picture *= share
            picture += (1 - share) * as_planes(pixels)
        for channel, plane in enumerate(_in_levels(picture, pixels)):
            np.copyto(pixels[..., channel], plane, "unsafe", changed > 0 if partly else True)
    return result


def _in_levels(picture: Planes, like: Pixels) -> Planes:
    """Scaled and rounded in place."""
    if like.dtype.kind == "u":
        picture *= np.iinfo(like.dtype).max
        np.rint(picture, out=picture)
    return picture
