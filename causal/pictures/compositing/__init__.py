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

from ..registration import Frame
from ..source import Pixels, Source
from ..tensors import rgb
from .cast import Curve
from .framing import frame_of, in_frame
from .layers import Strip, layers_of
from .planes import Enlarger, Planes, as_planes, sampled, strips

ROUNDING = 1e-3
"""Pictures that differ by less are the same but for the rounding of floats, even of halves."""
NOTICED_CAST, PLAIN_CAST = 0.01, 0.03
LARGEST_COMPARED, SMALLEST_COMPARED = 1100 * 1024, 64 * 64


class Composite(NamedTuple):
    pixels: Pixels
    """Of the source's size, depth and channels."""
    changed: NDArray[np.uint8]
    """Height x width. Where it is 0 the pixels are the source's own, and at 255 the edit's."""
    repairs: tuple[str, ...] = ()
    """Sentences on what the editor had done besides, and what became of it."""


def composite(
    source: Source,
    edited: Tensor,
    unedited: Tensor | None = None,
    is_wide: bool | None = None,
    lines_up: bool = True,
) -> Composite:
    """`edited` is height x width x RGB, of any size.

    `unedited` is what the editor gives back for no change, if that is known: for our sampler, the
    fitted source after its VAE. The source's keep mask is 1 on what comes back exactly.
    `is_wide` says whether light or weather was to change, if that is known.
    """
    pixels, edit = source.pixels, rgb(edited.detach()).numpy()
    unedit = None if unedited is None else rgb(unedited.detach()).numpy()
    if _equal(edit, pixels if unedit is None else unedit):
        return _blended(source, ())
    if _lost_nothing(pixels, edit, unedit):
        return _blended(source, _as_it_is(pixels, edit))
    fitted, frame, shown = _fitted(pixels, edit), Frame(), None
    if unedit is None and lines_up:
        frame = frame_of(source.size, fitted, edit)
    if unedit is None and source.size == edit.shape[:2] and fitted[0].size <= SMALLEST_COMPARED:
        return _miniature(source, edit, frame, is_wide)
    if frame.moved:
        edit, shown = in_frame(pixels, edit, frame)
        fitted = _fitted(pixels, edit)
    layers = layers_of(pixels, fitted, edit, unedit, is_wide, shown)
    result = _blended(source, layers.in_strips(pixels, edit) if layers else ())
    return result._replace(repairs=tuple(_repairs(frame, layers.cast if layers else 0)))


def _miniature(source: Source, edit: Pixels, frame: Frame, is_wide: bool | None) -> Composite:
    """Noise cannot be told from detail here, so only the frame and a plain cast are put right."""
    if frame.moved:
        edit = frame.lined_up(torch.from_numpy(edit), source.size)[0].numpy()
    cast = 0.0
    if is_wide is False:
        back = Curve.between(as_planes(edit), as_planes(source.pixels))
        if back.strength >= PLAIN_CAST:
            shift = back.shift(as_planes(edit)).clip(-back.strength, back.strength)
            edit, cast = edit + np.moveaxis(shift, 0, -1), back.strength
    result = _blended(source, _as_it_is(source.pixels, edit))
    return result._replace(repairs=tuple(_repairs(frame, cast)))


def _repairs(frame: Frame, cast: float) -> Iterator[str]:
    if not frame.is_found:
        yield "The edit cannot be lined up with the photograph."
    elif frame.moved:
        amount = f"{frame.moved:.{int(frame.moved < 0.01)}%}"
        yield f"The editor moved the frame by {amount}, and it was put back."
    if cast >= NOTICED_CAST:
        yield f"A colour cast of {cast:.0%} was taken off."


def _equal(one: Pixels, other: Pixels) -> bool:
    gaps = (abs(as_planes(one[rows]) - as_planes(other[rows])).max() for rows in strips(one.shape))
    return one.shape[:2] == other.shape[:2] and all(gap <= ROUNDING for gap in gaps)


def _lost_nothing(pixels: Pixels, edit: Pixels, unedit: Pixels | None) -> bool:
    """Without `unedited`, an editor shows that it is lossless by leaving texture exactly alone."""
    if pixels.shape[:2] != edit.shape[:2]:
        return False
    if unedit is not None:
        return _equal(pixels, unedit)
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


def _blended(source: Source, parts: Iterable[Strip]) -> Composite:
    """The source, with the strips blended into it as far as the keep mask allows."""
    result = Composite(source.pixels.copy(), np.zeros(source.size, np.uint8))
    if source.keep is not None:
        keep = source.keep.detach().float().cpu().numpy()
        kept = Enlarger(keep.shape, source.size, "area")
    for rows, picture, share in parts:
        pixels, changed = result.pixels[rows], result.changed[rows]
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
