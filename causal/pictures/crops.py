"""Cropping a subject out of a photograph, and blending its edit back in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from ..errors import CausalError
from ..text.boxes import Box, box_text
from .compositing import Composite
from .compositing.planes import resize_rows
from .masks import painted_pixels, resize_masks
from .places import Place, Rect
from .source import EditLayer, Source
from .tensors import scaled_size, strips

_MARGIN = 0.25  # around a mask, as a share of its longer side: room for an umbrella or a shadow
_CONTEXT = 1.8  # a crop around places has so many times their longer side, for the model to match
_FEATHER = 0.02  # share of the crop's shorter side over which an edit fades out
_MIN_SIDE = 8  # pixels
_REACH_SIDE = 128  # cells along the longer side of `Crop.reach`


@dataclass(frozen=True, eq=False)
class Crop:
    """The part of a photograph that an editor is shown. A `size` is the photograph's."""

    box: Box
    reach: Tensor | None = None  # a small mask over the box of where the edit may show
    subject: Box | None = None  # around the mask that it was made for

    @classmethod
    def from_box(cls, box: Sequence[int], size: Sequence[int]) -> "Crop":
        """Crop to exactly this box, which must lie inside the photograph."""
        left, top, right, bottom = whole = (box[0], box[1], box[2], box[3])
        fits = min(left, top) >= 0 and right <= size[1] and bottom <= size[0]
        if not fits or min(right - left, bottom - top) < _MIN_SIDE:
            raise CausalError(
                f"The box {box_text(whole)} must lie inside this {size[1]}x{size[0]} picture, "
                f"and be at least {_MIN_SIDE} pixels each way. Write left, top, right, bottom."
            )
        return cls(whole)

    @classmethod
    def from_mask(cls, mask: Tensor, size: Sequence[int], others: Tensor | None = None) -> "Crop":
        """Crop to a subject's mask with a margin, which leaves out what `others` covers."""
        painted = painted_pixels(mask, "subject's mask")
        if not painted.any():
            raise CausalError("The subject's mask is empty. Paint white on what is to be edited.")
        spans = [_painted_span(painted.any(1 - axis), size[axis]) for axis in (0, 1)]
        margin = max(_MIN_SIDE, _MARGIN * max(high - low for low, high in spans))
        (top, bottom), (left, right) = (
            (max(0, math.floor(low - margin)), min(side, math.ceil(high + margin)))
            for (low, high), side in zip(spans, size, strict=True)
        )
        crop, scale = cls((left, top, right, bottom)), _REACH_SIDE / max(right - left, bottom - top)
        cells = scaled_size((bottom - top, right - left), scale)

        def coarse(whole: Tensor) -> Tensor:
            return (resize_masks(crop._crop_mask(whole.float(), size)[None], cells) > 0).float()

        own, radius = coarse(painted), math.ceil(margin * scale)
        reach = F.max_pool2d(own, 2 * radius + 1, 1, radius)
        reach = reach if others is None else own.maximum(reach - coarse(others))
        fade = F.avg_pool2d(reach, 7, 1, 3, count_include_pad=False)
        (y0, y1), (x0, x1) = (map(round, span) for span in spans)
        return cls(crop.box, own.maximum(2 * fade - 1).mul(reach)[0], (x0, y0, x1, y1))

    @classmethod
    def from_rect(cls, rect: Rect, size: Sequence[int], least_area: int) -> "Crop":
        """Crop to a rectangle and its surroundings, as near a square as the photograph allows."""
        left, top, right, bottom = rect.in_pixels(size)
        side = max(math.sqrt(least_area), _CONTEXT * max(right - left, bottom - top))
        width, height = (min(math.ceil(side), whole) for whole in size[::-1])
        x = min(max((left + right - width) // 2, 0), size[1] - width)
        y = min(max((top + bottom - height) // 2, 0), size[0] - height)
        return cls((x, y, x + width, y + height))

    def of(self, source: Source) -> Source:
        """Crop a source with its places and keep mask. What lies beyond `reach` is kept too."""
        keep = None if source.keep is None else self._crop_mask(source.keep, source.size)
        if self.reach is not None and not self.reach.all():
            size = self.reach.shape if keep is None else keep.shape
            beyond = (resize_masks(self.reach, size) == 0).float()
            keep = beyond if keep is None else keep.maximum(beyond)
        pixels, frame = source.pixels[self._window], Rect.of(self.box, source.size)
        places = {n: p.seen_from(frame) for n, p in source.places.items() if isinstance(p, Place)}
        return Source(pixels, source.metadata, keep, source.facts, source.key, places=places)

    def paste(self, edited: Composite, into: Composite) -> list[EditLayer]:
        """Blend the edited crop into the whole picture, in place, wherever the edit changed it.

        Returns the crop's layers as they lie in the whole.
        """
        pixels, changed = into.pixels[self._window], into.changed[self._window]
        layers = [each._replace(box=self._in_whole(each.box)) for each in edited.layers]
        if layers:
            layers[0] = layers[0]._replace(under=pixels.copy(), mask=layers[0].mask.copy())
        down, across = map(self._feather, self._window, into.changed.shape)
        for rows in strips(pixels.shape):
            share = down[rows, None] * across
            if self.reach is not None:
                share = share * resize_rows(self.reach.numpy(), changed.shape, "linear", rows)
            own = np.rint(share * edited.changed[rows]).astype(np.uint8)
            old = pixels[rows].astype(np.float32)
            new = old + share[..., None] * (edited.pixels[rows] - old)
            new = np.rint(new) if pixels.dtype.kind == "u" else new
            np.copyto(pixels[rows], new, "unsafe", own[..., None] > 0)
            np.maximum(changed[rows], own, out=changed[rows])
            if layers:
                layers[0].mask[rows] = np.rint(share * layers[0].mask[rows])
        return layers

    def uncrop_map(self, small: Tensor, size: Sequence[int]) -> Tensor:
        """Turn a small map of the crop into one of the whole photograph, black elsewhere."""
        scale = 2 * _REACH_SIDE / max(size)
        whole = torch.zeros([math.ceil(side * scale) for side in size])
        part = self._crop_mask(whole, size)
        part[:] = resize_masks(small, part.shape)
        return whole

    @property
    def _window(self) -> tuple[slice, slice]:
        return slice(self.box[1], self.box[3]), slice(self.box[0], self.box[2])

    def _in_whole(self, box: Box) -> Box:
        x, y = self.box[:2]
        return box[0] + x, box[1] + y, box[2] + x, box[3] + y

    def _crop_mask(self, mask: Tensor, size: Sequence[int]) -> Tensor:
        """A view of the box's part of a mask of any size that lies over the photograph."""
        left, top, right, bottom = Rect.of(self.box, size).in_pixels(mask.shape)
        return mask[top:bottom, left:right]

    def _feather(self, part: slice, side: int) -> NDArray[np.float32]:
        """The fade along one axis. At the photograph's own edge there is no seam to hide."""
        width = _FEATHER * min(each.stop - each.start for each in self._window)
        steps = np.arange(1, part.stop - part.start + 1, dtype=np.float32) / max(1, width)
        ends = steps if part.start else np.inf, steps[::-1] if part.stop < side else np.inf
        return np.minimum(np.ones_like(steps), np.minimum(*ends))


def _painted_span(is_painted: Tensor, side: int) -> tuple[float, float]:
    lines, scale = is_painted.nonzero()[:, 0], side / len(is_painted)
    return int(lines[0]) * scale, (int(lines[-1]) + 1) * scale
