"""Batches of pictures: count x height x width x channels in [0, 1], as in ComfyUI.

Transparency: nobody gets the colours that it hides, and an editor sees a cut-out on grey.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import DTypeLike, NDArray
from torch import Tensor

from ..errors import Mismatch
from .colour import Pixels, converted, is_srgb

LARGEST_VAE_STRIDE = 64
BACKDROP = 0.5
"""The grey that stands behind a cut-out."""
STRIP = 32
"""How many rows of a large picture are converted at a time, to spare memory."""

Pictures = Tensor | Sequence[Tensor]
"""A batch, or single pictures that may differ in size."""


class VAE(Protocol):
    """One latent for each picture, and back."""

    def encode(self, pictures: Tensor, /) -> Tensor: ...

    def decode(self, latent: Tensor, /) -> Tensor: ...


def rgb(pictures: Tensor) -> Tensor:
    """What a model sees: three channels of sRGB, in front of the backdrop, with no metadata."""
    profile = getattr(getattr(pictures, "metadata", None), "profile", None)
    pictures = pictures.as_subclass(Tensor).float().cpu()
    colours = pictures[..., :3] if pictures.shape[-1] >= 3 else pictures[..., :1]
    colours = colours.expand(*pictures.shape[:-1], 3)
    if not is_srgb(profile):
        rows = colours.detach().reshape(-1, *colours.shape[-2:]).numpy()
        colours = torch.from_numpy(converted(rows, profile, None)).view(colours.shape)
    if pictures.shape[-1] == 4 and pictures[..., 3].min() < 1:
        return BACKDROP + pictures[..., 3:] * (colours - BACKDROP)
    return colours


def to_pixels(pictures: Tensor) -> Tensor:
    """As a VAE's network takes them: channels first, in [-1, 1]."""
    return pictures.movedim(-1, 1) * 2 - 1


def from_pixels(pixels: Tensor) -> Tensor:
    return ((pixels + 1) / 2).clamp(0, 1).movedim(1, -1)


def cropped_like(original: Tensor, edited: Tensor) -> Tensor:
    """Cut pictures or masks as a VAE does: evenly from both sides, to a multiple of its stride."""
    for axis in (1, 2):
        spare = original.shape[axis] - edited.shape[axis]
        if not 0 <= spare < LARGEST_VAE_STRIDE:
            raise Mismatch(
                f"The source pictures are {_size(original)} but the edited ones are "
                f"{_size(edited)}. Give the very pictures that were encoded and decoded."
            )
    top, left = ((original.shape[axis] - edited.shape[axis]) // 2 for axis in (1, 2))
    return original[:, top : top + edited.shape[1], left : left + edited.shape[2]]


def resize_pictures(pictures: Tensor, size: Sequence[int], mode: str = "bicubic") -> Tensor:
    if pictures.shape[1:3] == tuple(size):
        return pictures
    pixels = F.interpolate(pictures.movedim(-1, 1), size, mode=mode, antialias=mode == "bicubic")
    return pixels.clamp(0, 1).movedim(1, -1)


def turned_upright(pixels: NDArray[Any], orientation: int) -> NDArray[Any]:
    """A view of a picture or a mask, height first, turned as an EXIF orientation says."""
    flips = {2: [1], 3: [0, 1], 4: [0], 6: [1], 7: [0, 1], 8: [0]}.get(orientation, [])
    turned = pixels.swapaxes(0, 1) if 5 <= orientation <= 8 else pixels
    return np.flip(turned, tuple(flips))


def to_levels(pictures: Tensor, dtype: DTypeLike) -> NDArray[Any]:
    """Floats from 0 to 1 as the nearest levels of uint8, uint16 or float32."""
    levels = pictures.detach().float().cpu().numpy().clip(0, 1)
    if np.issubdtype(dtype, np.integer):
        np.rint(np.multiply(levels, white_level(dtype), out=levels), out=levels)
    return levels.astype(dtype, copy=False)


def to_bytes(pictures: Tensor) -> NDArray[np.uint8]:
    return to_levels(pictures, np.uint8)


def as_floats(levels: NDArray[Any]) -> Tensor:
    """The inverse of `to_levels`."""
    return torch.from_numpy(np.divide(levels, white_level(levels.dtype), dtype=np.float32))


def as_stored(picture: Tensor, depth: DTypeLike | None = None) -> NDArray[Any]:
    """At this depth. Without one, in 8 or 16 bits if its values are such levels, or as floats."""
    for dtype in (np.uint8, np.uint16, np.float32) if depth is None else (depth,):
        stored, is_settled = np.empty(picture.shape, dtype), dtype in (depth, np.float32)
        for top in range(0, len(stored), STRIP):
            strip = picture[top : top + STRIP].detach().float().cpu()
            stored[top : top + STRIP] = levels = to_levels(strip, dtype)
            if not (is_settled or np.array_equal(as_floats(levels), strip)):
                break
        else:
            break
    return stored


def as_picture(pixels: NDArray[Any]) -> Tensor:
    """A batch of one, from height x width x channels levels."""
    return as_floats(pixels)[None]


def white_level(dtype: Any) -> int:
    return np.iinfo(dtype).max if np.issubdtype(dtype, np.integer) else 1


def _size(pictures: Tensor) -> str:
    return f"{pictures.shape[2]}x{pictures.shape[1]}"


def without_hidden(pixels: Pixels) -> Pixels:
    """With the backdrop in place of whatever lies under full transparency."""
    if pixels.shape[-1] < 4 or pixels[..., 3].all():
        return pixels
    cleared, white = pixels.copy(), white_level(pixels.dtype)
    cleared[pixels[..., 3] == 0, :3] = round(BACKDROP * white) if white > 1 else BACKDROP
    return cleared


def flattened(pixels: Pixels) -> Pixels:
    """RGB at the same depth, as the picture looks in front of the backdrop."""
    white = white_level(pixels.dtype)
    if pixels.shape[-1] < 4 or pixels[..., 3].min() == white:
        return pixels[..., :3]
    flat = np.empty((*pixels.shape[:2], 3), pixels.dtype)
    for top in range(0, len(pixels), STRIP):
        strip = pixels[top : top + STRIP].astype(np.float32)
        mixed = BACKDROP * white + (strip[..., :3] - BACKDROP * white) * (strip[..., 3:] / white)
        flat[top : top + STRIP] = np.rint(mixed) if white > 1 else mixed
    return flat
