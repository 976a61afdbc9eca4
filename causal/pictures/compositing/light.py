"""Where only the light changed, and by how much it scaled the source's detail."""

from typing import NamedTuple

import numpy as np

from .losses import noise_of
from .planes import Planes, luma, mean, ramp, resized, shrunk, soft

FLAT = 1e-5
"""Below this variance a window has no texture to compare."""
UNLIKE, ALIKE = 0.4, 0.7
"""Correlations of texture: below the first a thing is new, and above the second it is the same."""
SAME_COLOUR = 0.08
MOST_GAIN = 3
JITTER, DRAWN = 2, 4
"""Times the usual error: detail below the first is the editor's noise, and above the second its
work."""


class Light(NamedTuple):
    same: Planes
    """1 where the edit shows the source's thing, and 0 where it shows a new one."""
    gain: Planes
    """For each channel. On a new thing it is that of the surroundings."""
    colour: Planes
    """The share of the detail's colour that is left: 0 in a picture made black and white."""


def band(picture: Planes) -> Planes:
    """The detail that is compared: fine, but not so fine that a VAE makes it up."""
    smooth = soft(picture)
    return 0.3 * picture + 0.7 * smooth - soft(smooth)


def with_colour(picture: Planes, colour: Planes) -> Planes:
    grey = luma(picture)
    return grey + colour * (picture - grey)


def light_of(before: Planes, after: Planes, share: Planes) -> Light:
    """Only changed pixels are compared, so that what stayed does not vouch for its neighbours."""
    size, weight = share.shape, share + 0.01
    total = mean(shrunk(weight, 2), 2)

    def local(planes: Planes) -> Planes:
        return mean(shrunk(planes * weight, 2), 2) / total

    old, new = band(before), band(after)
    colour = resized(_colour_left(old, new), size)
    old = with_colour(old, colour)
    both, was, now = local(old * new), local(old * old).clip(0), local(new * new).clip(0)
    del old, new
    likeness = luma(both) / np.sqrt(luma(was) * luma(now) + 1e-14)
    known = total * np.maximum(luma(was), luma(now)) / (np.maximum(luma(was), luma(now)) + 4 * FLAT)
    same = ramp(likeness, UNLIKE, ALIKE)
    slope = np.sqrt(both.clip(0) / (was + 1e-9) * np.sqrt(now / (was + 1e-9))).clip(0, MOST_GAIN)
    slope = 1 + (slope - 1) * ramp(total, 0.01, 0.1)
    usual = _spread(slope, (same**2 * known / total) ** 2)
    near = np.exp(-np.square(local(abs(after - before).max(0)) / SAME_COLOUR))
    likely = np.maximum(near, ramp(_spread(same[None], known**2)[0], 0.3, 0.7))
    sure = (known / total) ** 2
    same = sure * same + (1 - sure) * likely
    gain = usual + (slope - usual) * same * was / (was + FLAT)
    return Light(resized(same, size), resized(gain, size), colour)


def relit_jitter(
    before: Planes, after: Planes, gain: Planes, texture: Planes, same: Planes, trust: float
) -> Planes:
    """The part of what the light does not explain that is only the editor's noise.

    Taking it away leaves the source's lettering, where the editor's was garbled. Rain stays.
    """
    detail = after - soft(soft(after)) - gain * (before - soft(soft(before)))
    size = np.sqrt(soft(np.square(detail).mean(0)))
    usual = noise_of(size, texture * luma(gain), trust, same > 0.5)
    return detail * (1 - ramp(size / (usual + 1e-4), JITTER, DRAWN))


def _colour_left(old: Planes, new: Planes) -> Planes:
    def chroma_and_luma(detail: Planes) -> Planes:
        grey = luma(detail)
        return soft(shrunk(np.stack([np.square(detail - grey).mean(0), grey * grey]), 16))

    was, now = chroma_and_luma(old), chroma_and_luma(new)
    return ramp(np.sqrt((now[0] * was[1] + 1e-14) / (was[0] * now[1] + 1e-14)), 0.15, 0.8)


def _spread(values: Planes, weights: Planes) -> Planes:
    """The weighted mean of the nearest values that have weight. It is 1 if none has."""
    sums = shrunk(np.concatenate([values * weights, weights[None]]), 4)
    total = 1e-6 + np.sum([mean(mean(sums, 3**n), 3**n) / 30**n for n in range(3)], 0).clip(0)
    return resized(total[:-1] / total[-1], weights.shape)
