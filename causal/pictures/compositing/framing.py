"""Putting an edit back into its source's frame, and filling in what the editor cropped away."""

from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage

from ..alignment import shown_window
from ..registration import Frame, find_frame, is_small
from ..small_frames import find_small_frame
from ..source import Pixels
from .cast import Curve
from .planes import Planes, as_planes, carried_on, ramp, resized, sampled, shrunk, soft

SEAM = 0.012
"""An edit fades into the part that it does not show over this share of the shorter side."""
NARROW = 0.1
"""Of the shorter side. A mirror image of the edit fills no more than this."""
SAME_SCENE, CUT_SHORT = 0.04, (0.06, 0.12)
"""Differences in colour: the most that is usual in a local edit, and a change's at the edge."""


class Framed(NamedTuple):
    edit: Pixels
    shown: Planes
    """Of the same size: 1 on the editor's own work, and 0 where the source fills in."""


def frame_of(size: tuple[int, int], fitted: Planes, edit: Pixels) -> Frame:
    """`fitted` is a smaller copy, which may be stretched, of a source of that size."""
    scale = max(own / whole for own, whole in zip(fitted.shape[1:], size, strict=True))
    true_to_shape = resized(fitted, [max(1, round(side * scale)) for side in size], "cubic")
    source, edited = torch.from_numpy(true_to_shape).movedim(0, -1), torch.from_numpy(edit)
    frame = find_frame(source, edited)
    if frame.moved or (frame.is_found and not (is_small(source) or is_small(edited))):
        return frame
    crop = Frame.of_crop(shown_window(size, source, edited), size, frame.is_found)
    return crop if crop.moved or not crop.is_found else find_small_frame(source, edited)


def in_frame(pixels: Pixels, edit: Pixels, frame: Frame) -> Framed:
    """The edit keeps its own resolution, up to the source's."""
    sides = zip(pixels.shape[:2], edit.shape[:2], frame.spans, strict=True)
    size = [max(1, min(whole, round(own * span))) for whole, own, span in sides]
    lined_up, _ = frame.lined_up(torch.from_numpy(edit), size)
    shown = ramp(frame.inset(size).numpy(), 0, max(1, SEAM * min(size)))
    if shown.min() == 1:
        return Framed(lined_up.numpy(), shown)
    own = as_planes(lined_up.numpy())
    source = sampled(pixels, size)
    light = Curve.between(source, own, shown)
    relit = light(source).clip(0, 1)
    if np.median(light.misfit) <= SAME_SCENE:
        shown = np.maximum(shown, _running_off(relit, own, shown))
    own += (1 - shown) * (_matched(relit, own, shown) - own)
    return Framed(np.moveaxis(own, 0, -1), shown)


def _running_off(source: Planes, edit: Planes, shown: Planes) -> Planes:
    """Where a change runs off the editor's frame, and the source would cut it short.

    The edit is mirrored there, which passes unnoticed in a narrow margin.
    """
    times = max(1, min(shown.shape) // 128)
    differs = soft(abs(shrunk(edit, times) - shrunk(source, times)).max(0))
    cut_away = shrunk(shown, times) < 0.99
    away, nearest = ndimage.distance_transform_edt(cut_away, return_indices=True)
    is_narrow = away <= NARROW * min(away.shape)
    return resized(soft(ramp(differs, *CUT_SHORT)[tuple(nearest)] * is_narrow), shown.shape)


def _matched(source: Planes, edit: Planes, shown: Planes) -> Planes:
    """The source, with what still differs at the edge of the shown part carried on over it."""
    times = max(1, min(shown.shape) // 128)
    rest = carried_on(shrunk((edit - source) * shown, times), shrunk(shown, times))
    return (source + resized(rest, shown.shape)).clip(0, 1)
