"""Putting an edit back into its source's frame, and filling in what the editor cropped away.

Keeping a cut-out's edge free of its backdrop, and of the colours that it hides.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from ...errors import Unplaceable
from ..alignment import LEAST_LIKENESS, find_small_frame, outlines, shown_window
from ..registration import Frame, find_cut_out, find_frame, is_small
from ..source import Pixels
from ..tensors import (
    BACKDROP,
    as_floats,
    resize_pictures,
    to_levels,
    turned_upright,
    without_hidden,
)
from .losses import Curve
from .planes import Planes, around, as_planes, carried_on, ramp, resized, sampled, shrunk, soft

SEAM = 0.012
"""An edit fades into the part that it does not show over this share of the shorter side."""
NARROW = 0.1
"""Of the shorter side. A thing that runs off the edit is drawn out no further than this."""
SAME_SCENE, CUT_SHORT = 0.04, (0.06, 0.12)
"""Differences in colour: the most that is usual in a local edit, and a change's at the edge."""
DOUBTFUL, CONVINCING = 0.5, 0.3
"""Shares of the blocks that line up. Below the first, other placements are tried. One of those
needs the second, and half as many again as the plain one."""
FAR = 0.25
"""A frame that moved by more than this must be convincing too."""
SAME_LAYOUT = 0.5
"""The correlation of broad tones from which a picture that was drawn afresh shows the same view."""
LAYOUT_SIDE = 12
UNPLACEABLE = (
    "The edit does not line up with any part of the photograph, so it cannot be put into it."
)


class Placement(NamedTuple):
    frame: Frame
    turn: int = 1
    """The EXIF orientation that sets the edit upright. The frame is that of the upright edit."""


class Framed(NamedTuple):
    edit: Pixels
    shown: Planes
    """Of the same size: 1 on the editor's own work, and 0 where the source fills in."""


def placement_of(size: tuple[int, int], fitted: Planes, edit: Pixels) -> Placement:
    """`fitted` is a smaller copy, which may be stretched, of a source of that size.

    An edit that was drawn afresh has no frame, but it may still have the source's layout.
    """
    scale = max(own / whole for own, whole in zip(fitted.shape[1:], size, strict=True))
    true_to_shape = resized(fitted, [max(1, round(side * scale)) for side in size], "cubic")
    source, edited = torch.from_numpy(true_to_shape).movedim(0, -1), torch.from_numpy(edit)
    frame = _frame_of(size, source, edited)
    if frame.agreeing >= DOUBTFUL:
        return Placement(frame)
    layouts = _layout_likenesses(source, edited)
    others = [Placement(find_cut_out(source, edited))]
    for turn in sorted(layouts, key=layouts.__getitem__)[-2:]:
        if layouts[turn] > layouts[1]:
            turned = torch.from_numpy(turned_upright(edit, turn).copy())
            others.append(Placement(_frame_of(size, source, turned), turn))
    best = max(others, key=lambda each: each.frame.agreeing)
    if best.frame.agreeing >= max(CONVINCING, 1.5 * frame.agreeing):
        return best
    if frame.is_found and (frame.moved <= FAR or frame.agreeing >= CONVINCING):
        return Placement(frame)
    is_alike = outlines(source[None])[0] @ outlines(edited[None])[0] >= LEAST_LIKENESS
    is_blank = edited.std((0, 1)).max() < 0.01
    if not (is_alike or is_blank or layouts[1] >= max(SAME_LAYOUT, *layouts.values())):
        raise Unplaceable(UNPLACEABLE)
    return Placement(Frame(is_found=False) if frame.is_found else frame)


def _layout_likenesses(source: Tensor, edit: Tensor) -> dict[int, float]:
    """By EXIF orientation of the edit."""
    old, new = (
        resize_pictures(each[None], (LAYOUT_SIDE, LAYOUT_SIDE), "area")[0].mean(-1).numpy()
        for each in (source, edit)
    )
    old, new = ((each - each.mean()) / (each.std() + 1e-6) for each in (old, new))
    return {turn: float((old * turned_upright(new, turn)).mean()) for turn in range(1, 9)}


def _frame_of(size: tuple[int, int], source: Tensor, edited: Tensor) -> Frame:
    frame = find_frame(source, edited)
    if frame.moved or (frame.is_found and not (is_small(source) or is_small(edited))):
        return frame
    crop = Frame.of_crop(shown_window(size, source, edited), size, frame.is_found)
    crop = replace(crop, agreeing=frame.agreeing)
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
    as_it_is, misfit = (np.median(abs(own - each).max(0)[shown > 0]) for each in (source, relit))
    # The curve says little of colours that the shown part lacks, so it must be plainly needed.
    if as_it_is <= 2 * misfit:
        relit, misfit = source, as_it_is
    calm = shown
    if misfit <= SAME_SCENE:
        is_new = ramp(abs(own - relit).max(0), *CUT_SHORT)
        calm, shown = shown * (1 - is_new), np.maximum(shown, _running_off(is_new, shown))
    own += (1 - shown) * (_matched(relit, own, calm) - own)
    return Framed(np.moveaxis(own, 0, -1), shown)


def _running_off(is_new: Planes, shown: Planes) -> Planes:
    """Where a change touches the edge of the editor's frame, and the source would cut it short.

    The edit's last line of pixels is drawn out there, which passes unnoticed in a narrow margin.
    """
    away, edge = ndimage.distance_transform_edt(shown == 0, return_indices=True)
    inner = ndimage.distance_transform_edt(shown < 1, return_indices=True)[1]
    touches = np.minimum(is_new[tuple(edge)], is_new[tuple(inner)])
    thick = around(around(touches, np.minimum, 2), np.maximum, 2)
    return soft(thick * (away <= NARROW * min(away.shape)))


def _matched(source: Planes, edit: Planes, shown: Planes) -> Planes:
    """The source, with what still differs at the edge of the shown part carried on over it."""
    times = max(1, min(shown.shape) // 128)
    rest = carried_on(shrunk((edit - source) * shown, times), shrunk(shown, times))
    return (source + resized(rest, shown.shape)).clip(0, 1)


LEAST_OPACITY = 0.5
"""A change behind less than this is not magnified to make up for it, since its noise would be."""
SCALING_REACH = 3
"""In pixels. Lanczos's kernel is the widest."""


def without_backdrop(pixels: Pixels, edit: Pixels) -> Pixels:
    """The edit as the source's own colours plus what changed. The two must be lined up.

    An editor flattens a cut-out on any colour, or only drops its alpha. The likelier is undone.
    """
    if pixels.shape[-1] < 4 or (alpha := as_floats(pixels[..., 3]).numpy()).min() == 1:
        return edit
    size, drawn = edit.shape[:2], as_planes(edit)
    own = resized(as_planes(pixels), size, "cubic")
    opacity = resized(alpha, size, "cubic").clip(0, 1)
    is_clear, is_edge = opacity < 1e-3, (opacity > 1e-3) & (opacity < 0.99)
    behind = np.median(drawn[:, is_clear], 1)[:, None, None] if is_clear.any() else BACKDROP

    def change(cover: Planes) -> Planes:
        flat = behind + resized((as_planes(pixels) - behind) * cover, size, "cubic")
        return (drawn - flat.clip(0, 1)) / resized(cover, size, "cubic").clip(LEAST_OPACITY, 1)

    changes = map(change, (alpha, np.sign(alpha)))
    likeliest = min(changes, key=lambda each: abs(each[:, is_edge]).sum())
    return np.moveaxis((own + likeliest * ~is_clear).clip(0, 1), 0, -1)


def with_alpha_of(cut_out: Pixels, copy: Pixels) -> Pixels:
    """An opaque copy, which may be scaled or recoloured, with the cut-out's transparency.

    Scaling has mixed hidden colours into its rim. That gets the cut-out's own, changed as the copy
    is nearby.
    """
    size, alpha = copy.shape[:2], as_floats(cut_out[..., 3]).numpy()
    opacity, colours = resized(alpha, size, "area"), as_planes(copy)
    if size != alpha.shape:
        hidden = around(1 - np.sign(alpha), np.maximum, SCALING_REACH)
        is_rim = around(resized(hidden, size) > 0, np.maximum, SCALING_REACH)
        own = resized(as_planes(cut_out) * alpha, size) / resized(alpha, size).clip(1e-6)
        change = carried_on((colours - own) * ~is_rim, (~is_rim).astype(np.float32))
        colours = np.where(is_rim, own + change, colours)
    planes = torch.from_numpy(np.concatenate([colours, opacity[None]]))
    return without_hidden(np.ascontiguousarray(to_levels(planes.movedim(0, -1), copy.dtype)))
