"""Measuring how one place differs between a photograph and its lined-up edit, with no model.

The two are compared in coarse cells of log light, where a shadow or a glow adds the same amount to
any surface. Each measure is taken against the rest of the picture, so that an editor's cast and its
redrawn texture do not count.
"""

import math
from collections.abc import Iterable
from functools import cached_property
from itertools import product

import numpy as np
import scipy  # It loads `scipy.signal` at first use, which spares other jobs half a second.
from scipy import ndimage
from torch import Tensor

from ..pictures.compositing.changes import change_beyond_shift
from ..pictures.compositing.planes import (
    EIGHT_CONNECTED,
    Planes,
    as_planes,
    box_blur,
    dilate,
    erode,
    luma,
    resize,
)
from ..pictures.places import Place, Rect
from ..pictures.registration import AffineTransform
from ..pictures.tensors import scaled_size
from .judge import TUNING

_CELLS = 128**2
_BLACK = 0.06  # added before the logarithm, so that noise in the dark is no large change
_MIRRORED_SCALES = (0.7, 0.85, 1.0, 1.2)  # of a reflection against its thing
_FEATURES = (0.15, 0.25, 0.85, 0.9)  # the eyes, nose and mouth, in the box of a face
_FACE_SIDE = 40  # cells
_FACE_SLIP = 2  # cells by which a face may have slipped
_SHADOW_REACH = (-2.0, -1.0, 3.0, 3.5)  # in boxes of its thing


class Difference:
    """A photograph and its edit. A mask here is an array of booleans, one for each cell."""

    def __init__(self, source: Tensor, edit: Tensor, frame: AffineTransform) -> None:
        scale = min(1, math.sqrt(_CELLS / math.prod(source.shape[:2])))
        self.size = scaled_size(source.shape[:2], scale)
        pair = frame.warp_pair(source, edit, [2 * side for side in self.size])
        self.before, self.after = (resize(as_planes(p.numpy()), self.size, "area") for p in pair)
        self._old, self._new = np.log(self.before + _BLACK), np.log(self.after + _BLACK)
        self._cast = np.median(self._new - self._old, (1, 2), keepdims=True)

    def mask(self, rects: Iterable[Rect]) -> Planes:
        """The cells that these rectangles touch."""
        return self.mask_of(Place(tuple(rects)))

    def mask_of(self, place: Place) -> Planes:
        """The cells that a place touches."""
        return place.coverage(self.size).numpy() > 0

    def bounds(self, mask: Planes) -> Rect:
        """The rectangle around a mask, which must not be empty."""
        rows, columns = ndimage.find_objects(mask.astype(int))[0]
        return Rect.of((columns.start, rows.start, columns.stop, rows.stop), self.size)

    @cached_property
    def changed(self) -> Planes:
        """The cells that differ plainly, and by more than this editor's usual noise."""
        return self._amount > TUNING.changed_light + 2 * np.median(self._amount)

    def change_in(self, mask: Planes) -> float:
        """The mean change under a mask in log light, less what is usual in this edit."""
        return float(self._amount[mask].mean() - np.median(self._amount)) if mask.any() else 0

    @property
    def has_changed(self) -> bool:
        """Whether any patch changed that is more than a speck or a redrawn line."""
        return bool(erode(self.changed).any())

    def share_changed(self, mask: Planes) -> float:
        """The share of a mask's cells that changed."""
        return float(self.changed[mask].mean()) if mask.any() else 0

    def outline_gone(self, weights: Planes) -> float:
        """How much of the photograph's edges under a mask is gone, from 0 to 1."""
        was, shared = self._edges

        def left(where: Planes) -> float:
            return float((shared * where).sum() / ((was * where).sum() + 1e-6))

        return 1 - min(1, left(weights) / max(left(~self.changed), 0.5))

    def outline_lost(self, mask: Planes) -> float:
        """The summed strength of the photograph's edges that went where a mask's cells changed."""
        was, shared = self._edges
        return float((np.sqrt(was) - np.sqrt(shared))[mask & dilate(erode(self.changed), 2)].sum())

    def lamp(self, thing: Planes, is_new: bool) -> tuple[Planes, Planes]:
        """The brightest part of a thing in the photograph or the edit, and a ring around it."""
        light = luma(self._new if is_new else self._old)
        core = thing & (light >= np.quantile(light[thing], 0.98) - TUNING.lamp_range)
        core = ndimage.binary_fill_holes(dilate(core))
        away = ndimage.distance_transform_edt(~core)
        stand = dilate(thing & self.changed & ((luma(self._new - self._old) > 0) != is_new))
        return core, (away > 1.5) & (away < 1.2 * max(math.sqrt(core.sum()), 6)) & ~stand

    def glow(self, lamp: Planes, ring: Planes, is_new: bool) -> tuple[bool, bool]:
        """Whether a lamp outshines what is around it, and whether that fades with distance."""
        light = luma(self._new if is_new else self._old)
        away = ndimage.distance_transform_edt(~lamp)[ring]
        near, far = (light[ring][side].mean() for side in _halves(away))
        return light[lamp].mean() - far > TUNING.lit_lamp, near - far > TUNING.lamp_falloff

    def light_followed(self, mask: Planes, is_brighter: bool) -> float:
        """By how much a place grew brighter, or darker, in log light. Bright parts count most.

        A lamp may light the whole room, so a cast in that direction is taken off only as far as
        editors' casts go. One in the other direction is a new exposure, and is taken off whole.
        """
        sign = 1 if is_brighter else -1
        gain = sign * luma(self._new - self._old)
        weights = mask * np.square(np.maximum(luma(self.before), luma(self.after)) + _BLACK)
        cast = min(sign * luma(self._cast).item(), TUNING.usual_cast)
        return float((gain * weights).sum() / (weights.sum() + 1e-9) - cast)

    def tint_followed(self, mask: Planes, lamp: Planes) -> float:
        """How far a place's colour moved the way that a lamp's did, as a share of the lamp's."""
        shift = self._new - self._old
        tint, weights = shift - shift.mean(0), np.square(luma(self.before) + _BLACK)
        own = np.average(tint[:, lamp], 1, np.abs(tint[:, lamp]).sum(0) + 1e-9)
        return float(np.average(tint[:, mask], 1, weights[mask]) @ own / (own @ own + 1e-3))

    def find_reflection(
        self, thing: Planes, is_new: bool = False, mirrors: Planes | bool = False
    ) -> tuple[Planes, float]:
        """The likeliest mirror image of a thing that went or came, and how well it matches.

        The thing's edges are those that only one of the pictures has. They are looked for upside
        down below it, and from left to right in any `mirrors` beside it.
        """
        shown, other = (self._new, self._old) if is_new else (self._old, self._new)
        rows, columns = ndimage.find_objects(thing.astype(int))[0]
        own = (thing & dilate(self.changed))[rows, columns].astype(np.float32)
        pattern, edges = (shown - other)[:, rows, columns], _gradients(shown) * ~thing
        energy, found, best = np.square(edges).sum(0), np.zeros_like(thing), 0.0
        for axis, scale in product((-2, -1), _MIRRORED_SCALES):
            size = [round(own.shape[0] * scale), round(own.shape[1] * (scale if axis == -1 else 1))]
            if min(size) < 4 or (axis == -1 and not np.any(mirrors)):
                continue
            shape = resize(np.flip(own, axis).copy(), size) > 0.5
            wanted = _gradients(resize(np.flip(pattern, axis).copy(), size)) * shape
            scores = _correlate(edges, wanted).sum(0)
            scores /= np.sqrt(_correlate(energy, shape).clip(0) + 1e-3 * shape.sum() + 1e-6)
            scores /= np.linalg.norm(wanted) + 1e-6
            scores *= _mirror_positions(self.size, rows, columns, axis) & (mirrors | (axis == -2))
            if scores.max() > best:
                at = np.zeros(self.size)
                at.flat[scores.argmax()], best = 1, float(scores.max())
                found = (scipy.signal.fftconvolve(at, shape, "same") > 0.5) & ~thing
        return found, best if found.any() else 0

    def find_shadow(self, thing: Planes) -> Planes:
        """A dark patch that still lies where a thing that has gone once touched the ground.

        It must end near the thing and be of its order of size, which a dark wall or floor is not.
        """
        vacated, box = thing & self.changed, self.bounds(thing)
        foot = vacated & self.mask([box.part((0, 0.5, 1, 1))])
        if not foot.any():
            return np.zeros_like(thing)
        light = luma(self._new)
        is_dark = light < np.quantile(light[foot], 0.75) - TUNING.shadow_depth
        labels, _ = ndimage.label(dilate(erode(is_dark)), EIGHT_CONNECTED)
        reach, found = self.mask([box.part(_SHADOW_REACH)]), np.zeros_like(thing)
        for label in set(labels[dilate(foot, 2)].tolist()) - {0}:
            patch = labels == label
            if reach[patch].mean() > 0.9 and patch.sum() < 3 * thing.sum():
                found |= patch & ~self.changed
        return found if found.sum() > TUNING.min_shadow * vacated.sum() else np.zeros_like(thing)

    @cached_property
    def _amount(self) -> Planes:
        return box_blur(change_beyond_shift(self._old, self._new - self._cast))

    @cached_property
    def _edges(self) -> tuple[Planes, Planes]:
        """The strength of the photograph's edges, and how much of that the edit still has."""
        old, new = _gradients(self._old), _gradients(self._new)
        was, shared = (box_blur((old * each).sum(0)) for each in (old, new))
        return was, shared.clip(0, was)


def same_face(source: Tensor, edit: Tensor, frame: AffineTransform, face: Rect) -> bool:
    """Whether a face has the features that it had, in any light. A tiny one cannot be told."""
    left, top, right, bottom = face.part(_FEATURES).in_pixels(source.shape[:2])
    if min(right - left, bottom - top) < _FACE_SIDE * 0.75:
        return True
    pair = frame.warp_pair(source, edit, source.shape[:2])
    greys = (luma(as_planes(each[top:bottom, left:right].numpy())) for each in pair)
    logs = (np.log(resize(grey, (_FACE_SIDE,) * 2, "area") + _BLACK) for grey in greys)
    old, new = (ndimage.gaussian_laplace(each, 1.2) for each in logs)
    old = old[_FACE_SLIP:-_FACE_SLIP, _FACE_SLIP:-_FACE_SLIP]
    windows = np.lib.stride_tricks.sliding_window_view(new, old.shape)
    sizes = np.linalg.norm(windows, axis=(2, 3)) * np.linalg.norm(old) + 1e-9
    return bool(((windows * old).sum((2, 3)) / sizes).max() >= TUNING.same_face)


def _halves(values: Planes) -> tuple[Planes, Planes]:
    middle = np.median(values)
    return values <= middle, values >= middle


def _gradients(planes: Planes) -> Planes:
    return np.concatenate(np.gradient(box_blur(planes), axis=(1, 2)))


def _correlate(planes: Planes, pattern: Planes) -> Planes:
    flipped = pattern[..., ::-1, ::-1].astype(np.float32)
    return np.asarray(scipy.signal.fftconvolve(planes, flipped, "same", axes=(-2, -1)))


def _mirror_positions(size: Iterable[int], rows: slice, columns: slice, axis: int) -> Planes:
    """Where the middle of a thing's mirror image can be: straight below it, or beside it."""
    y, x = np.indices(tuple(size))
    down, across = (
        (at - (span.start + span.stop) / 2) / (span.stop - span.start)
        for at, span in ((y, rows), (x, columns))
    )
    if axis == -2:
        return (down > 0.5) & (abs(across) < 0.15)
    return (abs(across) > 0.5) & (abs(down) < 0.5)
