"""A photograph as it came: its pixels at their own size and depth, and all that belongs to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .metadata import Metadata
from .tensors import as_floats, as_stored, resize_pictures

Pixels = NDArray[Any]
"""Height x width x RGB or RGBA: uint8, uint16, or float32 from 0 to 1."""


@dataclass(frozen=True, eq=False)
class Source:
    pixels: Pixels
    metadata: Metadata = field(default_factory=Metadata)
    keep: Tensor | None = None
    """Height x width, of any size: white on what must come back pixel for pixel."""
    facts: Mapping[str, str] = field(default_factory=dict)
    """What is known to be true of this picture. It wins over the plan's facts."""
    key: int | None = None
    """What its draws and its noise come from. None is its position among the pictures."""

    @classmethod
    def of(cls, picture: Tensor) -> "Source":
        """From one picture of height x width x channels, in the fewest bits that lose nothing."""
        picture = picture.expand(-1, -1, 3) if picture.shape[-1] == 1 else picture
        return cls(as_stored(picture))

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def has_alpha(self) -> bool:
        return self.pixels.shape[-1] == 4

    def resized(self, size: Sequence[int], mode: str = "bicubic") -> Tensor:
        """Height x width x channels as floats. It goes channel by channel, to spare memory."""
        channels = (as_floats(each[None, ..., None]) for each in np.moveaxis(self.pixels, -1, 0))
        return torch.cat([resize_pictures(each, size, mode)[0] for each in channels], -1)


def as_batch(sources: Sequence[Source]) -> Tensor:
    """Sources of one size as count x height x width x channels."""
    batch = torch.empty(len(sources), *sources[0].pixels.shape)
    for row, source in zip(batch, sources, strict=True):
        row.copy_(as_floats(source.pixels))
    return batch
