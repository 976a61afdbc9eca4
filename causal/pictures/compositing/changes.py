"""Where an edit differs from its source by more than the editor's own noise.

Each difference gets a score: its size over the most that noise could explain. Sharp changes are
found pixel by pixel, and fainter ones over wider areas, where noise averages out.

Telling a local edit from all else that its editor redrew on the way.

The edit is the bold patches of change, and the fainter ones that reach out from them, as a shadow
does. Bold and faint are relative to how much this editor changed the picture as a rule.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .losses import Curve, noise_of
from .planes import (
    Planes,
    around,
    band,
    carried_on,
    fine,
    luma,
    mean,
    ramp,
    resized,
    shrunk,
    soft,
    ycc,
)

SIGMAS, SIGMAS_IN_TEXTURE = 5.5, 16
"""How many times the noise a difference must be. A VAE's errors in texture have long tails."""
LOSSES, LOSSES_BESIDE = 1.2, 3.5
"""And how many times the VAE's known error. Beside a change, a decoder makes its errors afresh."""
LEAST, LEAST_SHARE = 0.004, 0.01
"""To that are added the first, and the second times the brightness."""
WIDER = {2: 0.5, 4: 0.22, 8: 0.08}
"""The wider scales in pixels, and the share of a VAE's or a JPEG's noise that is left at each."""
RETEXTURED, LEAST_TEXTURE = 0.5, 0.002
"""Texture has changed if its strength moved by the first, as a share, plus the second."""
BOLD = 0.1
"""Beside the texture, a difference that is too large to be any editor's noise."""
SURE, FAINT = 0.3, 0.04
"""Any difference above the first is a change. Changes below the second are given soft edges."""
LIKELY = 0.55
"""A score above this counts if it touches a sure change, or is the mean of a whole area."""
PEAK, MASS = 0.7, 5
"""A patch is a change if its scores above 1 sum to the first, or above LIKELY to the second."""
FRINGE = 3
"""How many pixels beyond its outline a removed thing may leave traces."""
HOLE = 0.04
"""Unchanged islands up to this share of the changed area are taken to match by chance."""


def changed_share(
    before: Planes, after: Planes, texture: Planes, trust: float, loss: Planes | None
) -> Planes:
    """From 0 to 1. `trust` scales how much may be put down to noise.

    `loss` is the VAE's error in luma and chroma, if that is known.
    """
    difference, grey = ycc(after - before), luma(before)
    seen, floor = abs(soft(difference)), LEAST + LEAST_SHARE * grey
    limit = _noise_limit(difference, seen.max(0) > BOLD + 2 * texture, texture, trust, loss)
    sharp = _filled(_joined((seen / (limit + floor)).max(0)))
    # Plain changes are left out of the wider looks, where they would spread into a halo.
    rest = ~around(sharp & (seen.max(0) > FAINT), np.maximum)
    difference *= rest
    was, now, now_in_rest = map(_contrast, (grey, luma(after), grey + difference[0]))
    faint, score = _faint(difference, rest.astype(np.float32), limit, floor)
    share = np.maximum.reduce(
        [sharp, faint, _fringe(sharp, was, now), resized(_retextured(was, now_in_rest), grey.shape)]
    )
    share = np.maximum(share, _filled(share > 0.5) | _tinted(share < 1, score))
    return np.maximum(share, soft(share))


def _noise_limit(
    difference: Planes, bold: Planes, texture: Planes, trust: float, loss: Planes | None
) -> Planes:
    """For each plane, the largest difference over 3 x 3 pixels that may be noise."""
    thick = around(bold, np.minimum).astype(np.float32)
    near = resized(mean(mean(shrunk(thick, 4), 2), 2), texture.shape)
    # What is smooth in the difference may be light, and is not counted.
    rough = soft(difference) - resized(soft(shrunk(difference, 4)), texture.shape)
    noise = np.stack([noise_of(plane, texture, trust / 2, near < 0.02) for plane in rough])
    limit = np.maximum(SIGMAS * noise, np.minimum(SIGMAS_IN_TEXTURE * noise, 2 * texture))
    if loss is not None:
        times = LOSSES + (LOSSES_BESIDE - LOSSES) * ramp(near, 0, 0.01)
        limit = np.maximum(limit, trust * times * np.sqrt(soft(soft(np.square(soft(loss))))))
    return np.minimum(limit, SURE)


def _faint(difference: Planes, rest: Planes, limit: Planes, floor: Planes) -> tuple[Planes, Planes]:
    """The changes that show only over wider areas, with soft edges, and the widest look's score."""
    share = np.zeros_like(floor)
    for scale, left in WIDER.items():
        seen = abs(soft(shrunk(difference, scale))) / soft(shrunk(rest, scale)).clip(0.5)
        score = (seen / (left * shrunk(limit, scale) + shrunk(floor, scale))).max(0)
        found = ramp(score, 0.15, LIKELY) * around(_joined(score), np.maximum)
        share = np.maximum(share, resized(found, share.shape))
    return share, resized(score, share.shape)


def _contrast(grey: Planes) -> Planes:
    """The strength of the texture, at a third of the size."""
    return np.sqrt(soft(shrunk(np.square(band(grey)), 3)))


def _retextured(was: Planes, now: Planes) -> Planes:
    """Where texture faded or grew, as by a blur or rain. A VAE only rearranges it."""
    score = abs(now - was) / (RETEXTURED * np.maximum(was, now) + LEAST_TEXTURE)
    return _filled(_joined(score, np.inf)).astype(np.float32)


def _fringe(found: Planes, was: Planes, now: Planes) -> Planes:
    """Just outside an edge that is gone. Its stray hairs and its halo would trace it otherwise."""
    gone = resized(ramp(was / (now + 1e-4), 1.5, 2.5), found.shape)
    return gone * around(found, np.maximum, FRINGE)


def _joined(score: Planes, enough: float = MASS) -> Planes:
    """The sure changes with the likely ones that touch them, and long runs of likely ones."""
    (labels, count), sure = ndimage.label(score > LIKELY, np.ones((3, 3))), score > 1
    likely = labels > 0
    peak = np.bincount(labels[sure], score[sure] - 1, count + 1)
    mass = np.bincount(labels[likely], score[likely] - LIKELY, count + 1)
    return ((peak > PEAK) | (mass > enough))[labels]


def _filled(found: Planes) -> Planes:
    """With cracks and small holes closed, lest bits of a removed thing show through them."""
    closed = around(around(found, np.maximum, 2), np.minimum, 2)
    labels, _ = ndimage.label(~closed)
    return closed | (np.bincount(labels.ravel()) < HOLE * closed.sum())[labels]


def _tinted(left: Planes, score: Planes) -> Planes:
    """The areas that differ a little all over. Left as they were, they would show as patches."""
    labels, _ = ndimage.label(left)
    excess = np.bincount(labels.ravel(), (score - LIKELY).ravel())
    return left & (excess > 0)[labels]


MOST_CAST, MOST_MISFIT = (0.12, 0.25), (0.04, 0.06)
"""Beyond these, a change of colour is a new light, and the picture was drawn anew. The second of
each holds where only things were asked for."""
FITS, TIDY = 0.018, 0.008
"""Median misfits: up to the first a cast is well known, and up to the second little was redrawn."""
PLAIN, LEAST_PLAIN = 0.1, 0.001
"""A cast may be the whole point, unless the second share of the picture changed by the first."""
AREA = 160**2
"""The pictures are compared at about this many cells."""
FAINT_FOCUS, FAINT_TIMES = 0.012, 2.5
"""A cell has changed from the first difference on, plus the second times the usual one."""
BOLD_FOCUS, BOLD_TIMES, OF_THE_BOLDEST = 0.035, 5, 0.25
"""The same for a bold change, which is also at least that share of the boldest."""
PATCH, OF_THE_LARGEST = 0.1, 0.15
"""A patch counts if its differences sum to the first, and to that share of the largest's."""
UNTIDY = 0.0005, 0.005
"""Usual differences. Below the first those two shares do not apply, and from the second they do."""
SURELY_BOLD = 0.15
BLURRED, LEAST_BLURRED = 0.25, 0.2
"""A blur was meant if under the first share of the detail is left, in the second of the area."""
BROAD = 3
"""In cells. Change that is faint on average over this distance is followed however far it goes."""
REACH, GAP, MARGIN = 10, 8, 2
"""In cells. An untidy editor's faint change is followed as far as the first, and gaps of twice the
second are closed. The third is added for the seam."""
_AROUND = np.ones((3, 3), bool)


class Focus(NamedTuple):
    cast: Planes = np.zeros((3, 1, 1), np.float32)
    """What to take from the edit so that it has the photograph's colours."""
    weight: Planes | float = 1
    """1 on the edit, and 0 on what is to stay the photograph's."""


def focus_of(before: Planes, after: Planes, is_wide: bool | None) -> Focus:
    """`is_wide` says whether a new light was asked for, if that is known."""
    if is_wide:
        return Focus()
    back, is_local = Curve.between(after, before), is_wide is not None
    misfit = np.median(back.misfit)
    if back.strength > MOST_CAST[is_local] or misfit > MOST_MISFIT[is_local]:
        return Focus()
    if not is_local and any(map(_explains_all, (back, Curve.between(before, after)))):
        return Focus()
    # A new thing may have colours that the rest has not, and the curve says little of those.
    most = 2 * back.strength * (misfit <= FITS)
    cast = (-Curve.between(after, before, stiffness=1).shift(after)).clip(-most, most)
    found = _around_the_edit(before, after - cast, misfit <= TIDY, may_blur=not is_local)
    return Focus(cast + found.cast, found.weight)


def _explains_all(curve: Curve) -> bool:
    return bool((curve.misfit > PLAIN).mean() < LEAST_PLAIN)


def _around_the_edit(before: Planes, after: Planes, is_tidy: bool, may_blur: bool) -> Focus:
    """Its cast is what is left at the seam, carried smoothly across the edit."""
    scale = min(1, np.sqrt(AREA / before[0].size))
    size = [max(1, round(side * scale)) for side in before.shape[1:]]
    old, new = (resized(each, size) for each in (before, after))
    change = _change(np.sqrt(old.clip(0) + 0.02), np.sqrt(new.clip(0) + 0.02))
    usual, smooth = np.quantile(change, 0.5), soft(change)
    untidy = ramp(usual, *UNTIDY)
    least = max(
        BOLD_FOCUS + BOLD_TIMES * usual, untidy * OF_THE_BOLDEST * np.quantile(smooth, 0.998)
    )
    labels, _ = ndimage.label(around(smooth > min(least, SURELY_BOLD), np.maximum), _AROUND)
    mass = np.bincount(labels.ravel(), (change * (labels > 0)).ravel())
    bold = (mass > max(PATCH, untidy * OF_THE_LARGEST * mass.max()))[labels]
    if not bold.any():
        return Focus()
    faint = smooth > FAINT_FOCUS + FAINT_TIMES * usual
    found = ndimage.binary_dilation(bold, _AROUND, 0 if is_tidy else REACH, faint)
    if not is_tidy:  # New stripes or curls change some cells and not others.
        broad = ndimage.gaussian_filter(change, BROAD) > FAINT_FOCUS + FAINT_TIMES * usual
        found = ndimage.binary_propagation(found, _AROUND, broad)
    if may_blur and (blurred := _detail(new) < BLURRED * _detail(old)).mean() > LEAST_BLURRED:
        found |= blurred
    gap = GAP * (not is_tidy)  # An untidy editor's noise hides the quiet middle of a face.
    found = ndimage.binary_fill_holes(around(found, np.maximum, MARGIN + 1 + gap))
    found = around(found, np.minimum, gap)
    weight = ramp(soft(soft(found.astype(np.float32))), 0.1, 0.9)
    calm = (weight < 1) / (1 + np.square(change / (FAINT_FOCUS + usual)))
    offset = carried_on(soft((new - old) * calm), soft(calm))
    return Focus(resized(offset, before.shape[1:]), resized(weight, before.shape[1:]))


def _detail(picture: Planes) -> Planes:
    return mean(np.square(fine(luma(picture))), 5) + 1e-5


def _change(old: Planes, new: Planes) -> Planes:
    """Less what a shift by part of a cell would explain."""

    def beyond(one: Planes, other: Planes) -> Planes:
        low, high = ((other + around(other, extreme)) / 2 for extreme in (np.minimum, np.maximum))
        return abs(one - one.clip(low, high)).max(0)

    return np.maximum(beyond(old, new), beyond(new, old))
