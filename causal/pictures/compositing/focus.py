"""Telling a local edit from all else that its editor redrew on the way.

The edit is the bold patches of change, and the fainter ones that reach out from them, as a shadow
does. Bold and faint are relative to how much this editor changed the picture as a rule.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .cast import Curve
from .planes import Planes, around, carried_on, fine, luma, mean, ramp, resized, soft

MOST_CAST, MOST_MISFIT = (0.12, 0.25), (0.04, 0.06)
"""Beyond these, a change of colour is a new light, and the picture was drawn anew. The second of
each holds where only things were asked for."""
FITS, TIDY = 0.018, 0.008
"""Median misfits: up to the first a cast is well known, and up to the second little was redrawn."""
PLAIN, LEAST_PLAIN = 0.1, 0.001
"""A cast may be the whole point, unless the second share of the picture changed by the first."""
AREA = 160**2
"""The pictures are compared at about this many cells."""
FAINT, FAINT_TIMES = 0.012, 2.5
"""A cell has changed from the first difference on, plus the second times the usual one."""
BOLD, BOLD_TIMES, OF_THE_BOLDEST = 0.035, 5, 0.25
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
    least = max(BOLD + BOLD_TIMES * usual, untidy * OF_THE_BOLDEST * np.quantile(smooth, 0.998))
    labels, _ = ndimage.label(around(smooth > min(least, SURELY_BOLD), np.maximum), _AROUND)
    mass = np.bincount(labels.ravel(), (change * (labels > 0)).ravel())
    bold = (mass > max(PATCH, untidy * OF_THE_LARGEST * mass.max()))[labels]
    if not bold.any():
        return Focus()
    faint = smooth > FAINT + FAINT_TIMES * usual
    found = ndimage.binary_dilation(bold, _AROUND, 0 if is_tidy else REACH, faint)
    if not is_tidy:  # New stripes or curls change some cells and not others.
        broad = ndimage.gaussian_filter(change, BROAD) > FAINT + FAINT_TIMES * usual
        found = ndimage.binary_propagation(found, _AROUND, broad)
    if may_blur and (blurred := _detail(new) < BLURRED * _detail(old)).mean() > LEAST_BLURRED:
        found |= blurred
    gap = GAP * (not is_tidy)  # An untidy editor's noise hides the quiet middle of a face.
    found = ndimage.binary_fill_holes(around(found, np.maximum, MARGIN + 1 + gap))
    found = around(found, np.minimum, gap)
    weight = ramp(soft(soft(found.astype(np.float32))), 0.1, 0.9)
    calm = (weight < 1) / (1 + np.square(change / (FAINT + usual)))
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
