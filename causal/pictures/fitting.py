"""Fitting a photograph to a model's size, and bringing the edit back to the photograph's."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ..errors import Mismatch
from .alignment import outlines
from .batch_index import BatchIndex
from .masks import as_masks, resize_masks, same_shape, shape_warnings
from .tensors import resize_pictures, rgb

LEAST_LIKENESS = 0.1
"""The correlation of outlines. Between 120 unrelated photographs it was at most 0.07."""


@dataclass(frozen=True, eq=False)
class FittedPhotos:
    pictures: Tensor
    keep: Tensor | None
    """The keep mask at the fitted size."""
    original: Tensor
    original_keep: Tensor | None
    warnings: tuple[str, ...] = ()

    def __str__(self) -> str:
        before, after = (f"{p.shape[2]}x{p.shape[1]}" for p in (self.original, self.pictures))
        return f"{before} fitted to {after}"

    def restore(self, edited: Tensor) -> Tensor:
        """The edits at the original size, with its own pixels wherever the keep mask is white.

        There may be any number of variations of each picture. Alpha comes from the original.
        """
        count, (height, width) = len(self.original), self.original.shape[1:3]
        if len(edited) % count:
            raise Mismatch(
                f"{len(edited)} edited pictures cannot be variations of the {count} that were "
                "fitted. Give the same number of edits for each."
            )
        self._check_size(edited)
        alpha = self.original.shape[-1] == 4
        restored = torch.empty(len(edited), height, width, 3 + alpha)
        rows = BatchIndex.of(count, len(edited) // count)
        for at in range(len(edited)):  # One by one: a 12-megapixel picture takes 140 MB.
            row = rows.select([at])
            original = row.pick(self.original, "photograph")
            picture = resize_pictures(rgb(edited[at : at + 1]), (height, width))
            if self.original_keep is not None:
                keep = row.pick(self.original_keep, "keep mask")[..., None]
                picture = keep * rgb(original) + (1 - keep) * picture
            restored[at] = torch.cat([picture, original[..., 3:]], -1)[0] if alpha else picture[0]
        return restored

    def _check_size(self, edited: Tensor) -> None:
        """Edits of another size must still show the photograph, as upscaled ones do."""
        size, fitted = edited.shape[1:3], self.pictures.shape[1:3]
        if size == fitted:
            return
        shapes = (fitted, self.original.shape[1:3])
        if not any(same_shape(size, shape) for shape in shapes) or not self.resembles(edited):
            raise Mismatch(
                f"These {size[1]}x{size[0]} pictures are not edits of the photograph that was "
                f"fitted to {fitted[1]}x{fitted[0]}."
            )

    def resembles(self, edited: Tensor) -> bool:
        """Whether the edits have the photographs' layout, on average."""
        sources = outlines(self.pictures).repeat_interleave(len(edited) // len(self.pictures), 0)
        return (sources * outlines(rgb(edited))).sum(1).mean().item() >= LEAST_LIKENESS


def fit(
    pictures: Tensor, area: float, multiple: int = 64, keep: Tensor | None = None
) -> FittedPhotos:
    """Scale to about `area` pixels, with sides that are multiples of `multiple`.

    Nothing is cropped. The slight stretch that this takes is undone by `FittedPhotos.restore`.
    """
    pictures, (height, width) = pictures.cpu(), pictures.shape[1:3]
    scale = math.sqrt(area / (height * width))
    size = tuple(max(1, round(side * scale / multiple)) * multiple for side in (height, width))
    if keep is None:
        return FittedPhotos(resize_pictures(rgb(pictures), size), None, pictures, None)
    keep = as_masks(keep, "keep mask")
    warnings = tuple(shape_warnings(keep, (height, width), "keep mask"))
    small, large = resize_masks(keep, size), resize_masks(keep, (height, width))
    return FittedPhotos(resize_pictures(rgb(pictures), size), small, pictures, large, warnings)
