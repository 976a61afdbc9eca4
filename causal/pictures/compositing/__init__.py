"""Putting an edit back into its photograph, at the photograph's own size and quality.

The two are compared at about a megapixel. That gives a few small layers, which are enlarged and
blended into the photograph a strip at a time.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..colour import returned
from ..registration import Frame
from ..source import Pixels, Source
from ..tensors import flattened, rgb, turned_upright
from .framing import Placement, in_frame, placement_of, without_backdrop
from .layers import Strip, layers_of
from .losses import Curve
from .planes import Enlarger, Planes, as_planes, sampled, strips

ROUNDING = 1e-3
"""Pictures that differ by less are the same but for the rounding of floats, even of halves."""
NOTICED_CAST, PLAIN_CAST = 0.01, 0.03
MIRRORING = (2, 4, 5, 7)
"""Of the EXIF orientations."""
SMALL_PART = 0.4
"""An edit that shows less than this share of its photograph was cut out on purpose."""
LARGEST_COMPARED, SMALLEST_COMPARED = 1100 * 1024, 64 * 64


class Composite(NamedTuple):
    pixels: Pixels
    """Of the source's size, depth and channels."""
    changed: NDArray[np.uint8]
    """Height x width. Where it is 0 the pixels are the source's own, and at 255 the edit's."""
    repairs: tuple[str, ...] = ()
    """Sentences on what the editor had done besides, and what became of it."""
    took_light: bool | None = None
    """Whether it has the edit's light as well as its things, if the two were told apart."""
    is_refused: bool = False
    """Whether the edit lined up with no part of the source, so that none of it was used."""


class _Work(NamedTuple):
    """What is to be blended into a source."""

    strips: Iterable[Strip] = ()
    repairs: Iterable[str] = ()
    took_light: bool | None = None


def composite(
    source: Source,
    edited: Tensor,
    unedited: Tensor | None = None,
    is_wide: bool | None = None,
    lines_up: bool = True,
    keep: Tensor | None = None,
) -> Composite:
    """`edited` is height x width x RGB, of any size and in sRGB.

    `unedited` is what the editor gives back for no change, if that is known: for our sampler, the
    fitted source after its VAE. `keep`, or else the source's own, is 1 on what comes back exactly.
    `is_wide` says whether light or weather was to change, if that is known.
    """
    pixels, edit = source.in_srgb, rgb(edited.detach()).numpy()
    unedit = None if unedited is None else rgb(unedited.detach()).numpy()
    work = _work(pixels, edit, unedit, is_wide, lines_up)
    kept = None if pixels is source.pixels else np.zeros(source.size, np.uint8)
    new, changed = _blended(pixels, work.strips, source.keep if keep is None else keep, kept)
    if kept is not None:
        new = returned(source.pixels, source.metadata.profile, pixels, new, kept)
    return Composite(new, changed, tuple(work.repairs), work.took_light)


def _work(
    pixels: Pixels, given: Pixels, unedit: Pixels | None, is_wide: bool | None, lines_up: bool
) -> _Work:
    edit, size = without_backdrop(pixels, given), pixels.shape[:2]
    unedit = None if unedit is None else without_backdrop(pixels, unedit)
    if _equal(edit, pixels if unedit is None else unedit):
        return _Work()
    if _lost_nothing(pixels, edit, unedit):
        return _Work(_as_it_is(pixels, edit))
    fitted, placement, shown = _fitted(pixels, edit), Placement(Frame()), None
    if unedit is None and lines_up:
        placement = placement_of(size, fitted, given)
    if placement.turn != 1:
        given = turned_upright(given, placement.turn).copy()
        edit, fitted = without_backdrop(pixels, given), _fitted(pixels, given)
    if unedit is None and size == fitted.shape[1:] and fitted[0].size <= SMALLEST_COMPARED:
        return _miniature(pixels, edit, placement, is_wide)
    if placement.frame.moved:
        edit, shown = in_frame(flattened(pixels), given, placement.frame)
        edit, fitted = without_backdrop(pixels, edit), _fitted(pixels, edit)
    if not (layers := layers_of(pixels, fitted, edit, unedit, is_wide, shown)):
        return _Work((), _repairs(placement, 0))
    return _Work(
        layers.in_strips(pixels, edit), _repairs(placement, layers.cast), layers.took_light
    )


def _miniature(pixels: Pixels, edit: Pixels, placement: Placement, is_wide: bool | None) -> _Work:
    """Noise cannot be told from detail here, so only the frame and a plain cast are put right."""
    edit, cast = placement.frame.lined_up(torch.from_numpy(edit), pixels.shape[:2])[0].numpy(), 0.0
    if is_wide is False:
        back = Curve.between(as_planes(edit), as_planes(pixels))
        if back.strength >= PLAIN_CAST:
            shift = back.shift(as_planes(edit)).clip(-back.strength, back.strength)
            edit, cast = edit + np.moveaxis(shift, 0, -1), back.strength
    return _Work(_as_it_is(pixels, edit), _repairs(placement, cast))


def _repairs(placement: Placement, cast: float) -> Iterator[str]:
    frame = placement.frame
    if placement.turn != 1:
        how = "mirrored" if placement.turn in MIRRORING else "turned"
        yield f"The edit was {how}, and it was set right."
    if not frame.is_found:
        yield "The edit was drawn afresh, so its details do not line up with the photograph's."
    elif (part := 1 / math.prod(frame.spans)) < SMALL_PART:
        yield f"The edit shows {part:.0%} of the photograph, and it was put in its place."
    elif frame.moved:
        amount = f"{frame.moved:.{int(frame.moved < 0.01)}%}"
        yield f"The editor moved the frame by {amount}, and it was put back."
    if cast >= NOTICED_CAST:
        yield f"A colour cast of {cast:.0%} was taken off."


def _equal(one: Pixels, other: Pixels) -> bool:
    gaps = (abs(as_planes(one[rows]) - as_planes(other[rows])).max() for rows in strips(one.shape))
    return one.shape[:2] == other.shape[:2] and all(gap <= ROUNDING for gap in gaps)


def _lost_nothing(pixels: Pixels, edit: Pixels, unedit: Pixels | None) -> bool:
    """Without `unedited`, an editor shows that it is lossless by leaving texture exactly alone."""
    if pixels.shape[:2] != edit.shape[:2]:
        return False
    if unedit is not None:
        return _equal(pixels, unedit)
    before, after = (as_planes(each[:: 1 + len(edit) // 128]) for each in (pixels, edit))
    textured = abs(np.diff(before)).max(0) > 0.01
    exact = abs(after - before).max(0)[:, 1:] <= ROUNDING
    return bool((exact & textured).sum() >= 0.3 * textured.sum())


def _as_it_is(pixels: Pixels, edit: Pixels) -> Iterator[Strip]:
    for rows in strips(edit.shape):
        picture = as_planes(edit[rows]).clip(0, 1)
        differs = _in_levels(picture.copy(), pixels) != np.moveaxis(pixels[rows, :, :3], -1, 0)
        yield rows, picture, differs.any(0).astype(np.float32), 0


def _fitted(pixels: Pixels, edit: Pixels) -> Planes:
    """At the size of the comparison: the smaller picture's, up to about a megapixel."""
    size = np.minimum(pixels.shape[:2], edit.shape[:2])
    scale = min(1, math.sqrt(LARGEST_COMPARED / size.prod()))
    return sampled(pixels, [math.ceil(side * scale) for side in size])


def _blended(
    source: Pixels, parts: Iterable[Strip], keep: Tensor | None, own: NDArray[np.uint8] | None
) -> tuple[Pixels, NDArray[np.uint8]]:
    """The source, with the strips blended into it as far as the keep mask allows.

    Also gives how much each pixel took of them. `own` is filled with how much of its detail stays.
    """
    result, taken = source.copy(), np.zeros(source.shape[:2], np.uint8)
    held = None if keep is None else keep.detach().float().cpu().numpy()
    enlarge = None if held is None else Enlarger(held.shape, source.shape[:2], "area")
    for rows, picture, share, gain in parts:
        pixels, changed = result[rows], taken[rows]
        if enlarge and held is not None:
            share *= 1 - enlarge(held, rows)
        if source.shape[-1] == 4:
            share *= pixels[..., 3] > 0
        if own is not None:
            own[rows] = 255 * (1 - share * (1 - np.clip(gain, 0, 1)))
        changed[:] = np.rint(255 * share)
        if partly := changed.min() < 255:
            picture *= share
            picture += (1 - share) * as_planes(pixels)
        for channel, plane in enumerate(_in_levels(picture, pixels)):
            np.copyto(pixels[..., channel], plane, "unsafe", changed > 0 if partly else True)
    return result, taken


def _in_levels(picture: Planes, like: Pixels) -> Planes:
    """Scaled and rounded in place."""
    if like.dtype.kind == "u":
        picture *= np.iinfo(like.dtype).max
        np.rint(picture, out=picture)
    return picture
