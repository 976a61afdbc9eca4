"""The grade of an edit, which is one colour curve, and giving another edit the same grade."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .colour import convert_colours, to_rgb
from .compositing.changes import ColourCurve
from .compositing.planes import Planes, as_planes, resize_to_planes
from .registration import aligned
from .source import Source
from .tensors import Pixels, scaled_size, strips

_SIDE = 384  # pixels along the longer side, at which an edit is lined up
_TAME = 1.0  # the ridge penalty, which keeps a curve tame at colours that it has not seen
_NO_GRADE = 0.005  # a curve with no larger weight leaves the colours alone

Grade = Sequence[float]  # the weights of a `ColourCurve`, row by row


def measure_grade(photo: Source, edit: Source) -> tuple[float, ...]:
    """The curve from a photograph's colours to its edit's. Things that came or went are ignored."""
    before, after = _lined_up(_small(photo), _small(edit))
    weights = ColourCurve.fit(before, after, ridge=_TAME).weights
    return tuple(round(weight, 4) for weight in weights.ravel().tolist())


def regrade(
    source: Source, edit: Tensor, grade: Grade | None, is_wide: bool | None
) -> tuple[Tensor, bool | None]:
    """Give an sRGB edit this grade in place of its own, unless it is to change only things.

    Also returns whether it now changes the light, as `is_wide` says that it was to.
    """
    if grade is None or is_wide is False or max(map(abs, grade)) < _NO_GRADE:
        return edit, is_wide
    pixels: Pixels = to_rgb(edit.detach()).numpy()
    before, after = _lined_up(_small(source), _small(Source(pixels)))
    own = ColourCurve.fit(before, after, ridge=_TAME)
    wanted = own._replace(weights=np.array(grade, np.float32).reshape(own.weights.shape))
    has, should = ((before + curve.shift(before)).clip(0, 1) for curve in (own, wanted))
    correction, regraded = ColourCurve.fit(has, should, ridge=_TAME), np.empty_like(pixels)
    for rows in strips(pixels.shape):
        planes = as_planes(pixels[rows])
        regraded[rows] = np.moveaxis(planes + correction.shift(planes), 0, -1).clip(0, 1)
    return torch.from_numpy(regraded), True


def _small(picture: Source) -> Tensor:
    size = scaled_size(picture.size, min(1, _SIDE / max(picture.size)))
    small = np.ascontiguousarray(np.moveaxis(resize_to_planes(picture.pixels, size), 0, -1))
    return torch.from_numpy(convert_colours(small, picture.metadata.profile, None))


def _lined_up(photo: Tensor, edit: Tensor) -> tuple[Planes, Planes]:
    before, after, _ = aligned(photo, edit)
    return as_planes(before[0].numpy()), as_planes(after[0].numpy())
