"""Putting an edit back into its photograph, at the photograph's own size and quality."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from .masks import resize_masks
from .source import Pixels, Source
from .tensors import as_floats, resize_pictures, to_levels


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
    picture = resize_pictures(edited[None], source.size)[0]
    if source.keep is not None:
        keep = resize_masks(source.keep[None], source.size)[0, ..., None]
        picture = keep * as_floats(source.pixels[..., :3]) + (1 - keep) * picture
    pixels = source.pixels.copy()
    pixels[..., :3] = to_levels(picture, pixels.dtype)
    return Composite(pixels, 255 * (pixels != source.pixels).any(-1).astype(np.uint8))
