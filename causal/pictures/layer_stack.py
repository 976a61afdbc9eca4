"""A result as a stack of layers over its photograph: taking it apart, and painting its masks.

A result holds only what each layer covered and how much of it was taken. The rest of a layer, which
its mask hides, is made from the editor's picture when it is needed.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import AlignmentError
from .compositing import composite_edit
from .source import EditLayer, Source
from .tensors import Pixels, as_floats, strips, white_level

Mask = NDArray[np.uint8]  # height x width, from 0 to 255


class MaskedLayer(NamedTuple):
    """A layer as a picture editor has it."""

    name: str
    left: int
    top: int
    pixels: Pixels  # RGB
    mask: Mask


def history_of_pixels(result: Source) -> list[Pixels]:
    """The photograph, and then the picture after each of the result's layers."""
    pictures = [result.pixels]
    for layer in reversed(result.layers):
        if layer.under.shape[:2] == result.size:
            pictures.append(layer.under)
        else:
            pictures.append(pictures[-1].copy())
            pictures[-1][layer.window] = layer.under
    return pictures[::-1]


def masked_layers(result: Source, pictures: Sequence[Pixels]) -> Iterator[MaskedLayer]:
    """Yield layers that give exactly the result, when they are blended over the photograph.

    Each is as near to the lined-up edit as that allows, so its mask can be painted wider.
    `pictures` are the result after each layer, as `history_of_pixels` has them.
    """
    for layer, picture in zip(result.layers, pictures, strict=True):
        shown, mask = picture[layer.window], layer.mask.copy()
        pixels = _lined_up(result, layer, shown, np.ones((1, 1), np.uint8))[..., :3].copy()
        for rows in strips(mask.shape):
            if (shown[rows] != layer.under[rows]).any() or mask[rows].any():
                _solve(layer.under[rows, :, :3], shown[rows, :, :3], pixels[rows], mask[rows])
        yield MaskedLayer(layer.name, *layer.box[:2], pixels, mask)


def _solve(under: Pixels, shown: Pixels, pixels: Pixels, mask: Mask) -> None:
    """Change a layer in place, as little as is needed for its blend to round to `shown`."""
    white, old = white_level(under.dtype), under.astype(np.float32)
    step = shown - old
    needed = (abs(step) / np.where(step > 0, white - old, old).clip(1)).max(-1)
    np.maximum(mask, np.ceil(255 * needed - 1e-3).astype(np.uint8), out=mask)
    share = mask[..., None] / np.float32(255)
    # Rounding the layer itself takes up the rest of the half level that is allowed.
    slack, divisor = 0.45 * (1 - share), share.clip(1e-6)
    nearest = np.clip(pixels, old + (step - slack) / divisor, old + (step + slack) / divisor)
    pixels[:] = np.rint(nearest).clip(0, white)


def paint(result: Source, take: Mask, keep: Mask) -> Source:
    """Take the edit under one mask, and then keep the photograph under the other.

    Both have the result's size. Repairs stay on top of an edit that is taken.
    """
    old, layers = history_of_pixels(result), []
    picture = old[0]
    for layer, was in zip(result.layers, old[1:], strict=True):
        window, mask = layer.window, layer.mask.copy()
        under, was_shown, kept = picture[window], was[window], keep[window]
        taken = np.zeros_like(mask) if layer.is_repair else take[window]
        if result.has_alpha:
            taken = taken * (under[..., 3] > 0)
        edit = _lined_up(result, layer, was_shown, taken) if taken.any() else was_shown
        picture = picture.copy()
        shown = picture[window]
        shown[:] = was_shown
        for rows in strips(mask.shape):
            if not (take[window][rows].any() or kept[rows].any()):
                continue
            own, more, less = (m[rows, :, None] / np.float32(255) for m in (mask, taken, kept))
            below = under[rows].astype(np.float32)
            blend = was_shown[rows] + (1 - own) * (below - layer.under[rows])
            blend += more * (edit[rows] - blend)
            blend += less * (below - blend)
            blend = blend.clip(0, white_level(shown.dtype))
            shown[rows] = np.rint(blend) if shown.dtype.kind == "u" else blend
            mask[rows] = np.rint(255 * (own + more * (1 - own)) * (1 - less))[..., 0]
        layers.append(layer._replace(under=under, mask=mask))
    return replace(result, pixels=picture, layers=tuple(layers))


def changed_mask(result: Source) -> Mask:
    """Where any of a result's layers shows."""
    changed = np.zeros(result.size, np.uint8)
    for layer in result.layers:
        np.maximum(changed[layer.window], layer.mask, out=changed[layer.window])
    return changed


def _lined_up(result: Source, layer: EditLayer, shown: Pixels, where: Mask) -> Pixels:
    """All of the editor's work under a mask, with the photograph's detail where that fits.

    Without the editor's picture, there is only what is `shown`.
    """
    if layer.edit is not None:
        under, edit = Source(layer.under, result.metadata), as_floats(layer.edit)
        with suppress(AlignmentError):
            asked = under, edit, None, layer.took_light, layer.lines_up
            return composite_edit(*asked, taken=where).pixels
    return shown
