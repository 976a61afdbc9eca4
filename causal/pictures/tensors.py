"""The two forms of a picture, conversion between them, resizing and transparency.

Tensors are floats from 0 to 1 of [count x] height x width x channels, as in ComfyUI. `Pixels` are
NumPy arrays at a file's own bit depth.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import DTypeLike, NDArray
from torch import Tensor

from ..errors import MismatchError

Pixels = NDArray[Any]  # height x width x RGB or RGBA: uint8, uint16, or float32 from 0 to 1
Pictures = Tensor | Sequence[Tensor]  # a batch, or single pictures that may differ in size

MAX_VAE_STRIDE = 64  # pixels
BACKDROP = 0.5  # the grey that models see behind a transparent picture
STRIP_ROWS = 32  # of a large picture that are converted at a time, to spare memory


class VAE(Protocol):
    """An autoencoder between pictures and latents."""

    def encode(self, pictures: Tensor, /) -> Tensor:
        """One latent for each picture."""

    def decode(self, latent: Tensor, /) -> Tensor:
        """One picture for each latent."""


def to_vae_input(pictures: Tensor) -> Tensor:
    """Pictures as a VAE's network takes them: channels first, from -1 to 1."""
    return pictures.movedim(-1, 1) * 2 - 1


def from_vae_output(pixels: Tensor) -> Tensor:
    """The inverse of `to_vae_input`, clamped."""
    return ((pixels + 1) / 2).clamp(0, 1).movedim(1, -1)


def crop_like_vae(original: Tensor, edited: Tensor) -> Tensor:
    """Crop a batch of pictures or masks to the size of `edited`, evenly from both sides."""
    (height, width), (rows, columns) = original.shape[1:3], edited.shape[1:3]
    if not (0 <= height - rows < MAX_VAE_STRIDE and 0 <= width - columns < MAX_VAE_STRIDE):
        raise MismatchError(
            f"The source pictures are {width}x{height} but the edited ones are "
            f"{columns}x{rows}. Give the very pictures that were encoded and decoded."
        )
    return original.narrow(1, (height - rows) // 2, rows).narrow(2, (width - columns) // 2, columns)


def white_level(dtype: Any) -> int:
    """The value of white at this bit depth: 255, 65535, or 1 for floats."""
    return np.iinfo(dtype).max if np.issubdtype(dtype, np.integer) else 1


def to_levels(pictures: Tensor, dtype: DTypeLike) -> Pixels:
    """Floats from 0 to 1 as the nearest levels of uint8, uint16 or float32."""
    levels = pictures.detach().float().cpu().numpy().clip(0, 1)
    if np.issubdtype(dtype, np.integer):
        np.rint(np.multiply(levels, white_level(dtype), out=levels), out=levels)
    return levels.astype(dtype, copy=False)


def to_uint8(pictures: Tensor) -> NDArray[np.uint8]:
    """Floats from 0 to 1 as the nearest of 256 levels."""
    return to_levels(pictures, np.uint8)


def to_stored_depth(picture: Tensor, depth: DTypeLike | None = None) -> Pixels:
    """One picture at `depth`, or else at the least of 8, 16 and 32 bits that loses nothing."""
    for dtype in (np.uint8, np.uint16, np.float32) if depth is None else (depth,):
        pixels, is_final = np.empty(picture.shape, dtype), dtype in (depth, np.float32)
        for rows in strips(pixels.shape):
            strip = picture[rows].detach().float().cpu()
            pixels[rows] = levels = to_levels(strip, dtype)
            if not (is_final or np.array_equal(as_floats(levels), strip)):
                break
        else:
            break
    return pixels


def as_floats(levels: Pixels) -> Tensor:
    """Levels of any depth as floats from 0 to 1: the inverse of `to_levels`."""
    return torch.from_numpy(np.divide(levels, white_level(levels.dtype), dtype=np.float32))


def as_picture(pixels: Pixels) -> Tensor:
    """Pixels as a float batch of one."""
    return as_floats(pixels)[None]


def strips(size: Sequence[int], area: int = 2**16) -> Iterator[slice]:
    """Split the rows of a picture of this height and width into strips of about `area` pixels."""
    step = max(1, area // size[1])
    return (slice(top, min(top + step, size[0])) for top in range(0, size[0], step))


def scaled_size(size: Sequence[int], scale: float) -> tuple[int, ...]:
    """Each side times `scale`, rounded, and at least 1."""
    return tuple(max(1, round(side * scale)) for side in size)


def resize_pictures(pictures: Tensor, size: Sequence[int], mode: str = "bicubic") -> Tensor:
    """Resize one picture or a batch to a height and width. Bicubic is antialiased."""
    if pictures.shape[-3:-1] == tuple(size):
        return pictures
    if pictures.ndim == 3:
        return resize_pictures(pictures[None], size, mode)[0]
    planes = F.interpolate(pictures.movedim(-1, 1), size, mode=mode, antialias=mode == "bicubic")
    return planes.clamp(0, 1).movedim(1, -1)


def apply_orientation(pixels: Pixels, orientation: int) -> Pixels:
    """A view of a picture or a mask, turned and mirrored as an EXIF orientation says."""
    flips = {2: [1], 3: [0, 1], 4: [0], 6: [1], 7: [0, 1], 8: [0]}.get(orientation, [])
    return np.flip(pixels.swapaxes(0, 1) if 5 <= orientation <= 8 else pixels, tuple(flips))


def clear_hidden_colours(pixels: Pixels) -> Pixels:
    """Replace the colours under full transparency by the backdrop, so that nobody sees them."""
    if pixels.shape[-1] < 4 or pixels[..., 3].all():
        return pixels
    cleared, white = pixels.copy(), white_level(pixels.dtype)
    cleared[pixels[..., 3] == 0, :3] = round(BACKDROP * white) if white > 1 else BACKDROP
    return cleared


def flatten_alpha(pixels: Pixels) -> Pixels:
    """RGB at the same depth, as the picture looks in front of the backdrop."""
    white = white_level(pixels.dtype)
    if pixels.shape[-1] < 4 or pixels[..., 3].min() == white:
        return pixels[..., :3]
    flat = np.empty((*pixels.shape[:2], 3), pixels.dtype)
    for rows in strips(pixels.shape):
        strip = pixels[rows].astype(np.float32)
        mixed = BACKDROP * white + (strip[..., :3] - BACKDROP * white) * (strip[..., 3:] / white)
        flat[rows] = np.rint(mixed) if white > 1 else mixed
    return flat
