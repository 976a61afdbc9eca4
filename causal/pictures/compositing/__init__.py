"""Putting an edit back into its photograph, at the photograph's own size and quality.

The two are compared at about a megapixel. That gives a few small layers, which are enlarged a
strip at a time:  result = source + share * (base + gain * source + grain - source).
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..alignment import Window, shown_window
from ..source import Pixels, Source
from ..tensors import rgb
from .changes import changed_share
from .finish import finish_of, sharpened
from .light import light_of, with_colour
from .losses import noise_of, softened, texture_of
from .planes import (
    Enlarger,
    Planes,
    as_planes,
    luma,
    ramp,
    resampler,
    resized,
    sampled,
    soft,
    strips,
)

ROUNDING = 1e-3
"""Pictures that differ by less are the same but for the rounding of floats, even of halves."""
LARGEST_COMPARED, SMALLEST_COMPARED = 1100 * 1024, 64 * 64
STRIP = 2**17

Strip = tuple[slice, Planes, Planes]
"""Some rows, the edit there at the source's size, and how much of it to take."""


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
    result = Composite(source.pixels.copy(), np.zeros(source.size, np.uint8))
    edit, unedit = _array(edited), None if unedited is None else _array(unedited)
    if unedit is not None and _equal(edit, unedit):
        return result
    window: Window = (slice(None), slice(None))
    if _lost_nothing(source.pixels, edit, unedit):
        parts = _as_it_is(source.pixels, edit)
    else:
        before = _fitted(source.pixels, edit)
        if unedit is None:
            glance = torch.from_numpy(before).movedim(0, -1)
            window = shown_window(source.size, glance, rgb(edited.detach()))
        pixels = source.pixels[window]
        before = before if pixels.shape == source.pixels.shape else _fitted(pixels, edit)
        parts = _enlarged(_layers(pixels, before, edit, unedit), edit, pixels)
    free = _Free(source, window)
    for rows, picture, share in parts:
        _blend(
            result.pixels[window][rows], result.changed[window][rows], picture, share * free(rows)
        )
    return result


def _array(picture: Tensor) -> NDArray[Any]:
    return rgb(picture.detach()).numpy()


def _differences(one: NDArray[Any], other: NDArray[Any]) -> Iterator[Planes]:
    for rows in strips(one.shape, STRIP):
        yield abs(as_planes(one[rows]) - as_planes(other[rows])).max(0)


def _equal(one: NDArray[Any], other: NDArray[Any]) -> bool:
    alike = one.shape[:2] == other.shape[:2]
    return alike and all(each.max() <= ROUNDING for each in _differences(one, other))


def _lost_nothing(pixels: Pixels, edit: NDArray[Any], unedit: NDArray[Any] | None) -> bool:
    """Without `unedited`, an editor shows that it is lossless by leaving texture exactly alone."""
    if pixels.shape[:2] != edit.shape[:2]:
        return False
    if unedit is not None:
        return _equal(pixels, unedit)
    if math.prod(edit.shape[:2]) <= SMALLEST_COMPARED:
        return not _equal(pixels, edit)
    step = 1 + len(edit) // 128
    before, after = as_planes(pixels[::step]), as_planes(edit[::step])
    textured = abs(np.diff(before)).max(0) > 0.01
    exact = abs(after - before).max(0)[:, 1:] <= ROUNDING
    return bool((exact & textured).sum() >= 0.3 * textured.sum()) and not _equal(pixels, edit)


def _as_it_is(pixels: Pixels, edit: NDArray[Any]) -> Iterator[Strip]:
    for rows in strips(edit.shape, STRIP):
        picture = as_planes(edit[rows]).clip(0, 1)
        differs = _levels(picture.copy(), pixels.dtype) != np.moveaxis(pixels[rows, :, :3], -1, 0)
        yield rows, picture, differs.any(0).astype(np.float32)


def _fitted(pixels: NDArray[Any], edit: NDArray[Any]) -> Planes:
    """At the size of the comparison: the smaller picture's, up to about a megapixel."""
    size = np.minimum(pixels.shape[:2], edit.shape[:2])
    size = np.ceil(size * min(1, math.sqrt(LARGEST_COMPARED / size.prod()))).astype(int)
    return _sampled(pixels, size)


def _sampled(pixels: NDArray[Any], size: Any) -> Planes:
    return sampled(pixels, resampler(pixels.shape[0], size[0]), resampler(pixels.shape[1], size[1]))


class _Layers(NamedTuple):
    share: Planes
    base: Planes
    gain: Planes
    colour: Planes | None
    new: Planes | None
    """How much of the edit itself to add, where it has more detail than `base` can hold."""
    strength: Planes
    grain: Planes


def _layers(
    pixels: Pixels, fitted: Planes, edit: NDArray[Any], unedit: NDArray[Any] | None
) -> _Layers | None:

    size = fitted.shape[1:]
    after = _sampled(edit, size)
    before = softened(fitted, after) if unedit is None else _sampled(unedit, size)
    texture = texture_of(before)
    share = changed_share(before, after, texture, 1)
    if not share.any():
        return None
    same, gain, colour = light_of(before, after, share)
    finish = finish_of(pixels, after, before)
    before = with_colour(before, colour)
    jitter = after - soft(soft(after)) - gain * (before - soft(soft(before)))
    misfit = np.sqrt(soft(np.square(jitter).mean(0)))
    noise = noise_of(misfit, texture) / 2
    jitter *= 1 - ramp(misfit / (noise + 1e-4), 2.5, 5)
    base = same * (after - jitter - gain * before)
    large = (np.minimum(pixels.shape[:2], edit.shape[:2]) > 1.25 * np.array(size)).any()
    if not large:
        base += (1 - same) * sharpened(after, finish.sharpening)
    tone = luma(after)
    strength = (
        resized(finish.strength, size) * luma(gain).clip(0, 1.5) * np.sqrt(1 - same.clip(0, 1) ** 2)
    )
    strength *= ramp(np.minimum(tone, 1 - tone), 0, 0.04)
    return _Layers(
        share,
        base,
        same * gain,
        colour if colour.min() < 0.99 else None,
        1 - same if large else None,
        strength,
        finish.grain,
    )


def _enlarged(layers: _Layers | None, edit: NDArray[Any], pixels: Pixels) -> Iterator[Strip]:
    if layers is None:
        return

    size = pixels.shape[:2]
    cubic, linear = (Enlarger(layers.share.shape, size, kernel) for kernel in ("cubic", "linear"))
    whole = Enlarger(edit.shape[:2], size, "cubic")
    grain = layers.grain.take(np.arange(size[1]), 2, mode="wrap")
    for rows in strips(size, STRIP * 2):
        share = linear(layers.share, rows)
        if not share.any():
            continue
        picture = as_planes(pixels[rows])
        if layers.colour is not None:
            picture = with_colour(picture, linear(layers.colour, rows))
        picture *= cubic(layers.gain, rows)
        picture += cubic(layers.base, rows)
        picture += linear(layers.strength, rows) * grain.take(
            np.arange(rows.start, rows.stop), 1, mode="wrap"
        )
        if layers.new is not None:
            picture += cubic(layers.new, rows) * whole(np.moveaxis(edit, -1, 0), rows)
        yield rows, picture.clip(0, 1, out=picture), share


class _Free:
    """What the keep mask leaves free to change, in some rows of a window."""

    def __init__(self, source: Source, window: Window) -> None:

        self.keep = None if source.keep is None else source.keep.detach().cpu().numpy()
        if self.keep is not None:
            self.enlarged = Enlarger(self.keep.shape, source.size, "area", window)

    def __call__(self, rows: slice) -> Planes | float:
        return 1.0 if self.keep is None else 1 - self.enlarged(self.keep, rows)


def _blend(pixels: Pixels, changed: NDArray[np.uint8], picture: Planes, share: Planes) -> None:
    """Into some rows of the result, which hold the source's pixels until now."""
    changed[:] = np.rint(255 * share)
    partly = changed.min() < 255
    if partly:
        picture *= share
        picture += (1 - share) * as_planes(pixels)
    where = changed > 0 if partly else True
    for channel, plane in enumerate(_levels(picture, pixels.dtype)):
        np.copyto(pixels[..., channel], plane, "unsafe", where)


def _levels(picture: Planes, dtype: np.dtype[Any]) -> Planes:
    if dtype.kind == "u":
        picture *= np.iinfo(dtype).max
        np.rint(picture, out=picture)
    return picture
