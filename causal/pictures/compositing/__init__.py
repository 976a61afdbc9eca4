"""Putting an edit back into its photograph, at the photograph's own size and quality.

The edit is lined up, and the two are compared at about a megapixel. That gives a few small layers,
which are enlarged and blended into the photograph a strip at a time.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor

from ..colour import return_to_profile, to_rgb
from ..masks import paint_strength
from ..places import Place
from ..registration import AffineTransform, locate_edit
from ..source import EditLayer, Source
from ..tensors import (
    BACKDROP,
    Pixels,
    apply_orientation,
    as_floats,
    clear_hidden_colours,
    flatten_alpha,
    scaled_size,
    strips,
    to_levels,
    to_stored_depth,
)
from ..tuning import TUNING
from .changes import ColourCurve, Hints
from .layers import Strip, estimate_layers
from .planes import (
    Planes,
    as_planes,
    box_blur,
    dilate,
    downsample,
    erode,
    push_pull_fill,
    ramp,
    resize,
    resize_rows,
    resize_to_planes,
)
from .watermarks import find_watermark

_ROUNDING = 1e-3  # pictures that differ by less are equal but for rounding, even to half floats
_MAX_COMPARED = 1100 * 1024  # pixels
_MAX_TINY = 64 * 64  # pixels; up to here noise cannot be told from detail
_CUT_OUT_SHARE = 0.4  # an edit that shows less of its photograph is reported as a part of it
_MIRRORED = (2, 4, 5, 7)  # EXIF orientations
_KERNEL_RADIUS = 3  # pixels; of Lanczos's, the widest kernel that a host scales with


class Composite(NamedTuple):
    """A photograph with an edit blended into it."""

    pixels: Pixels  # of the source's size, depth and channels
    changed: NDArray[np.uint8]  # 0 where the pixels are the source's own, and 255 the edit's
    repairs: tuple[str, ...] = ()  # sentences on what else the editor did, and what was undone
    took_light: bool | None = None  # whether it has the edit's light, if that was decided
    is_refused: bool = False  # whether the edit fitted nowhere, so that none of it was used
    layers: tuple[EditLayer, ...] = ()
    warnings: tuple[str, ...] = ()  # of a watermark


class _Comparison(NamedTuple):
    parts: Iterable[Strip] = ()  # to blend into the source
    repairs: Iterable[str] = ()
    took_light: bool | None = None
    warnings: tuple[str, ...] = ()


def composite_edit(
    source: Source,
    edited: Tensor,
    unedited: Tensor | None = None,
    is_wide: bool | None = None,
    lines_up: bool = True,
    places: Sequence[Place] = (),
    has_a_lamp: bool = False,
    taken: Planes | None = None,
) -> Composite:
    """Blend what an edit changed into its source, except under the source's keep mask.

    `edited` is height x width x RGB, of any size. `unedited` is what the editor gives back for no
    change, such as its VAE's round trip, and `is_wide` says whether light or weather was to change;
    either may be unknown. In `places` the editor's work is taken however faint it is, and so is
    soft light around the change if that `has_a_lamp`. With a mask of what is to be `taken`, nothing
    is looked for: the result is the lined-up edit there, and is of no use elsewhere.
    Raises AlignmentError if the edit `lines_up` with no part of the source.
    """
    pixels, edit = source.in_srgb, to_rgb(edited.detach()).numpy()
    round_trip = None if unedited is None else to_rgb(unedited.detach()).numpy()
    hints = Hints(is_wide, places, has_a_lamp, taken)
    parts, repairs, took_light, warnings = _compare(pixels, edit, round_trip, hints, lines_up)
    detail = None if pixels is source.pixels else np.zeros(source.size, np.uint8)
    blended, changed = _blend(pixels, parts, source.keep, detail)
    if detail is not None:
        blended = return_to_profile(source.pixels, source.metadata.profile, pixels, blended, detail)
    layer = EditLayer(
        (0, 0, *source.size[::-1]),
        source.pixels,
        changed,
        to_stored_depth(torch.from_numpy(edit), np.uint8),
        took_light=bool(is_wide if took_light is None else took_light),
        lines_up=lines_up and unedited is None,
    )
    return Composite(blended, changed, tuple(repairs), took_light, False, (layer,), warnings)


def _compare(
    source: Pixels, given: Pixels, unedited: Pixels | None, hints: Hints, lines_up: bool
) -> _Comparison:
    edit, size = _remove_backdrop(source, given), source.shape[:2]
    unedited = None if unedited is None else _remove_backdrop(source, unedited)
    if _equal(edit, source if unedited is None else unedited):
        return _Comparison()
    if _is_lossless(source, edit, unedited):
        return _Comparison(_unaltered_strips(source, edit))
    reduced, frame, turn, covered = _reduce(source, edit), AffineTransform(), 1, None
    if unedited is None and lines_up:
        frame, turn = locate_edit(_unstretch(reduced, size), torch.from_numpy(given), size)
    if turn != 1:
        given = apply_orientation(given, turn).copy()
        edit, reduced = _remove_backdrop(source, given), _reduce(source, given)
    if unedited is None and size == reduced.shape[1:] and math.prod(size) <= _MAX_TINY:
        edit, cast = frame.warp(torch.from_numpy(edit), size)[0].numpy(), 0.0
        if hints.is_wide is False:
            edit, cast = _remove_plain_cast(source, edit)
        return _Comparison(_unaltered_strips(source, edit), _repairs(frame, turn, cast))
    marks = () if unedited is not None else find_watermark(reduced, given, frame)
    if frame.moved:
        edit, covered = _reframe(flatten_alpha(source), given, frame)
        edit, reduced = _remove_backdrop(source, edit), _reduce(source, edit)
    if not (layers := estimate_layers(source, reduced, edit, unedited, hints, covered)):
        return _Comparison((), _repairs(frame, turn, 0), None, marks)
    repairs = _repairs(frame, turn, layers.cast)
    return _Comparison(layers.render(source, edit), repairs, layers.took_light, marks)


def _blend(
    source: Pixels, parts: Iterable[Strip], keep: Tensor | None, detail: NDArray[np.uint8] | None
) -> tuple[Pixels, NDArray[np.uint8]]:
    """The blended pixels and their mask. `detail` is filled with how much source detail stays."""
    result, taken = source.copy(), np.zeros(source.shape[:2], np.uint8)
    held = None if keep is None else paint_strength(keep.detach().float().cpu()).numpy()
    for rows, picture, mask, gain in parts:
        pixels, changed = result[rows], taken[rows]
        if held is not None:
            mask *= 1 - resize_rows(held, source.shape[:2], "area", rows)
        if source.shape[-1] == 4:
            mask *= pixels[..., 3] > 0
        if detail is not None:
            detail[rows] = 255 * (1 - mask * (1 - np.clip(gain, 0, 1)))
        changed[:] = np.rint(255 * mask)
        if is_partial := changed.min() < 255:
            picture *= mask
            picture += (1 - mask) * as_planes(pixels)
        for channel, plane in enumerate(_quantize_in_place(picture, pixels)):
            np.copyto(pixels[..., channel], plane, "unsafe", changed > 0 if is_partial else True)
    return result, taken


def _quantize_in_place(picture: Planes, like: Pixels) -> Planes:
    if like.dtype.kind == "u":
        picture *= np.iinfo(like.dtype).max
        np.rint(picture, out=picture)
    return picture


def _unaltered_strips(source: Pixels, edit: Pixels) -> Iterator[Strip]:
    for rows in strips(edit.shape):
        picture, old = as_planes(edit[rows]).clip(0, 1), np.moveaxis(source[rows, :, :3], -1, 0)
        differs = _quantize_in_place(picture.copy(), source) != old
        yield Strip(rows, picture, differs.any(0).astype(np.float32), 0)


def _equal(one: Pixels, other: Pixels) -> bool:
    gaps = (abs(as_planes(one[rows]) - as_planes(other[rows])).max() for rows in strips(one.shape))
    return one.shape[:2] == other.shape[:2] and all(gap <= _ROUNDING for gap in gaps)


def _is_lossless(source: Pixels, edit: Pixels, unedited: Pixels | None) -> bool:
    """Without `unedited`, an editor shows that it is lossless by leaving texture exactly alone."""
    if source.shape[:2] != edit.shape[:2]:
        return False
    if unedited is not None:
        return _equal(source, unedited)
    before, after = (as_planes(each[:: 1 + len(edit) // 128]) for each in (source, edit))
    textured = abs(np.diff(before)).max(0) > 0.01
    exact = abs(after - before).max(0)[:, 1:] <= _ROUNDING
    return bool((exact & textured).sum() >= 0.3 * textured.sum())


def _reduce(source: Pixels, edit: Pixels) -> Planes:
    """The source at the size of the comparison: the smaller picture's, up to about a megapixel."""
    size = np.minimum(source.shape[:2], edit.shape[:2])
    scale = min(1, math.sqrt(_MAX_COMPARED / size.prod()))
    return resize_to_planes(source, [math.ceil(side * scale) for side in size])


def _unstretch(reduced: Planes, size: tuple[int, ...]) -> Tensor:
    """The reduced source in its true shape, as height x width x RGB."""
    scale = max(own / whole for own, whole in zip(reduced.shape[1:], size, strict=True))
    return torch.from_numpy(resize(reduced, scaled_size(size, scale), "cubic")).movedim(0, -1)


def _remove_plain_cast(source: Pixels, edit: Pixels) -> tuple[Pixels, float]:
    back = ColourCurve.fit(as_planes(edit), as_planes(source))
    if back.strength < TUNING.min_tiny_cast:
        return edit, 0
    shift = back.shift(as_planes(edit)).clip(-back.strength, back.strength)
    return edit + np.moveaxis(shift, 0, -1), back.strength


def _repairs(frame: AffineTransform, turn: int, cast: float) -> Iterator[str]:
    if turn != 1:
        yield f"The edit was {'mirrored' if turn in _MIRRORED else 'turned'}, and it was set right."
    if not frame.is_found:
        yield "The edit was drawn afresh, so its details do not line up with the photograph's."
    elif (part := 1 / math.prod(frame.spans)) < _CUT_OUT_SHARE:
        yield f"The edit shows {part:.0%} of the photograph, and it was put in its place."
    elif frame.moved:
        amount = f"{frame.moved:.1%}" if frame.moved < 0.01 else f"{frame.moved:.0%}"
        yield f"The editor moved the frame by {amount}, and it was put back."
    if cast >= TUNING.reported_cast:
        yield f"A colour cast of {cast:.0%} was taken off."


def _reframe(source: Pixels, edit: Pixels, frame: AffineTransform) -> tuple[Pixels, Planes]:
    """Warp the edit into the source's frame, and fill what it lacks from the relit source.

    Also returns a mask of the editor's own work. The edit keeps its resolution, up to the source's.
    """
    sides = zip(source.shape[:2], edit.shape[:2], frame.spans, strict=True)
    size = [max(1, min(whole, round(own * span))) for whole, own, span in sides]
    warped = frame.warp(torch.from_numpy(edit), size)[0].numpy()
    covered = ramp(frame.distance_to_crop(size).numpy(), 0, max(1, TUNING.seam_width * min(size)))
    if covered.min() == 1:
        return warped, covered
    after, before = as_planes(warped), resize_to_planes(source, size)
    relit = (before + ColourCurve.fit(before, after, covered).shift(before)).clip(0, 1)
    unlit, misfit = (np.median(abs(after - each).max(0)[covered > 0]) for each in (before, relit))
    # The curve says little of colours that the covered part lacks, so it must be plainly needed.
    if unlit <= 2 * misfit:
        relit, misfit = before, unlit
    calm = covered
    if misfit <= TUNING.max_misfit:
        is_new = ramp(abs(after - relit).max(0), *TUNING.cut_off_change)
        calm, covered = covered * (1 - is_new), np.maximum(covered, _cut_off(is_new, covered))
    # What still differs at the seam is carried on over the margin.
    factor = max(1, min(size) // 128)
    offset = push_pull_fill(downsample((after - relit) * calm, factor), downsample(calm, factor))
    after += (1 - covered) * ((relit + resize(offset, size)).clip(0, 1) - after)
    return np.moveaxis(after, 0, -1), covered


def _cut_off(is_new: Planes, covered: Planes) -> Planes:
    """The margin beside a new thing that touches the edit's edge, where the source would cut it.

    The edit's last line of pixels is repeated there, which passes unnoticed in a narrow margin.
    """
    away, edge = ndimage.distance_transform_edt(covered == 0, return_indices=True)
    inner = ndimage.distance_transform_edt(covered < 1, return_indices=True)[1]
    touches = dilate(erode(np.minimum(is_new[tuple(edge)], is_new[tuple(inner)]), 2), 2)
    return box_blur(touches * (away <= TUNING.max_extension * min(away.shape)))


def _remove_backdrop(source: Pixels, edit: Pixels) -> Pixels:
    """The lined-up edit of a transparent source, as the source's colours plus what changed.

    An editor flattens a cut-out on any colour, or only drops its alpha. The likelier is undone.
    """
    if source.shape[-1] < 4 or (alpha := as_floats(source[..., 3]).numpy()).min() == 1:
        return edit
    size, drawn, colours = edit.shape[:2], as_planes(edit), as_planes(source)
    own, opacity = resize(colours, size, "cubic").copy(), resize(alpha, size, "cubic").clip(0, 1)
    is_clear, is_edge = opacity < 1e-3, (opacity > 1e-3) & (opacity < 0.99)
    behind = np.median(drawn[:, is_clear], 1)[:, None, None] if is_clear.any() else BACKDROP
    colours -= behind

    def change(cover: Planes) -> Planes:
        flat = behind + resize(colours * cover, size, "cubic")
        # A change behind little opacity is not magnified in full, since its noise would be too.
        return (drawn - flat.clip(0, 1)) / resize(cover, size, "cubic").clip(0.5, 1)

    changes = map(change, (alpha, np.sign(alpha)))
    likeliest = min(changes, key=lambda each: abs(each[:, is_edge]).sum())
    return np.moveaxis((own + likeliest * ~is_clear).clip(0, 1), 0, -1)


def transfer_alpha(cut_out: Pixels, copy: Pixels) -> Pixels:
    """Give a cut-out's transparency to an opaque copy of it, which may be scaled or recoloured.

    Scaling has mixed hidden colours into the copy's rim. That gets the cut-out's own colours,
    changed as the copy is nearby.
    """
    size, alpha = copy.shape[:2], as_floats(cut_out[..., 3]).numpy()
    opacity, colours = resize(alpha, size, "area"), as_planes(copy)
    if size != alpha.shape:
        hidden = dilate(1 - np.sign(alpha), _KERNEL_RADIUS)
        is_rim = dilate(resize(hidden, size) > 0, _KERNEL_RADIUS)
        own = resize(as_planes(cut_out) * alpha, size) / resize(alpha, size).clip(1e-6)
        change = push_pull_fill((colours - own) * ~is_rim, (~is_rim).astype(np.float32))
        colours = np.where(is_rim, own + change, colours)
    planes = torch.from_numpy(np.concatenate([colours, opacity[None]]))
    return clear_hidden_colours(np.ascontiguousarray(to_levels(planes.movedim(0, -1), copy.dtype)))
