"""Brush strokes that take the edit or keep the photograph, and the masks that they paint."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from ..errors import CausalError
from .layer_stack import Mask

_MAX_POINTS = 200_000  # in all of a take's strokes
_RADII = (1e-4, 0.5)
_DRAWN_RADIUS = 16  # pixels; a larger brush is drawn at this size, and then enlarged
_SOFTNESS = 0.25  # the sigma of its edge, in radii. web/results/brush.mjs previews the same.
_REACH = 2  # radii; beyond this, the soft edge is below one level


class Stroke(NamedTuple):
    """One drag of a round, soft brush."""

    takes: bool  # whether it takes the edit; otherwise it keeps the photograph
    radius: float  # as a share of the picture's longer side
    points: list[tuple[float, float]]  # x and y, as shares of the width and the height


def read_strokes(sent: Any) -> list[Stroke]:
    """Convert strokes from JSON, where each is an object with the fields of a `Stroke`."""
    strokes = [
        Stroke(bool(s["takes"]), float(s["radius"]), [(float(x), float(y)) for x, y in s["points"]])
        for s in sent
    ]
    if sum(len(stroke.points) for stroke in strokes) > _MAX_POINTS:
        raise CausalError("This take has too many strokes. Save it as a PSD, and paint on there.")
    for _, radius, points in strokes:
        if not (_RADII[0] <= radius <= _RADII[1] and points and (np.abs(points) <= 2).all()):
            raise CausalError("A stroke has no size, or lies far outside the picture.")
    return strokes


def stroke_masks(strokes: Sequence[Stroke], size: Sequence[int]) -> tuple[Mask, Mask]:
    """The masks of what to take and of what to keep. A later stroke covers an earlier one."""
    take, keep = np.zeros((2, *size), np.uint8)
    for stroke in strokes:
        radius, points = max(1, stroke.radius * max(size)), np.multiply(stroke.points, size[::-1])
        left, top = np.floor(points.min(0) - _REACH * radius).clip(0, size[::-1]).astype(int)
        right, bottom = np.ceil(points.max(0) + _REACH * radius).clip(0, size[::-1]).astype(int)
        if left < right and top < bottom:
            cover = _draw(points - (left, top), radius, (right - left, bottom - top))
            taken, kept = take[top:bottom, left:right], keep[top:bottom, left:right]
            own = taken if stroke.takes else kept
            own += ((255 - own) * cover // 255).astype(np.uint8)
            if stroke.takes:  # Keeping is applied last, so it covers what was taken anyway.
                kept[:] = kept * (255 - cover) // 255
    return take, keep


def _draw(points: Any, radius: float, size: tuple[int, int]) -> Any:
    scale = min(1, _DRAWN_RADIUS / radius)
    small = Image.new("L", (math.ceil(size[0] * scale), math.ceil(size[1] * scale)))
    pen, radius = ImageDraw.Draw(small), radius * scale
    path = [(x * scale - 0.5, y * scale - 0.5) for x, y in points]
    pen.line(path, 255, round(2 * radius))
    for point in path:
        pen.circle(point, radius, 255)
    soft = small.filter(ImageFilter.GaussianBlur(_SOFTNESS * radius))
    frame = 0, 0, size[0] * scale, size[1] * scale
    return np.asarray(soft.resize(size, Image.Resampling.BILINEAR, frame), np.uint16)
