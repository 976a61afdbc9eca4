"""Where only the light changed, and by how much it scaled the source's detail."""

from typing import NamedTuple

import numpy as np

from .losses import noise_of
from .planes import Planes, band, luma, mean, ramp, resized, shrunk, soft

FLAT = 1e-5
"""Below this variance a window has no texture to compare."""
ALIKE = 0.4, 0.7
"""Correlations of texture: below the first a thing is new, and above the second it is the same."""
BROADLY_ALIKE = 0.65, 0.85
"""The same at half the size. A VAE keeps such shapes even where it makes up the finer texture."""
SAME_COLOUR = 0.08
"""A flat area whose colour moved by less than about this is still the same thing."""
MOST_GAIN = 3
JITTER = 2, 4
"""Times the usual error: below the first is the editor's noise, and above the second its work."""
BLURRED = 0.5, 0.7
"""Fine texture's gain over broad texture's: below the first, a thing was blurred on purpose."""
ADDED = 1.6, 3
"""Noise adds little energy. Detail with the second times the source's was drawn, as rain is."""


class Light(NamedTuple):
    same: Planes
    """1 where the edit shows the source's thing, and 0 where it shows a new one."""
    gain: Planes
    """For each channel."""
    nearby_gain: Planes
    """In luma, of the nearest things that stayed. It scales the grain of a new thing."""
    colour: Planes
    """The share of the detail's colour that is left: 0 in a picture made black and white."""


class Moments(NamedTuple):
    """The local covariance of two pictures' detail, and their variances, at half their size."""

    both: Planes
    was: Planes
    now: Planes

    @classmethod
    def of(cls, old: Planes, new: Planes, weight: Planes) -> "Moments":
        both, was, now = (_local(a * b, weight) for a, b in ((old, new), (old, old), (new, new)))
        return cls(both, was.clip(0), now.clip(0))

    def correlation(self) -> Planes:
        both, was, now = map(luma, self)
        return both / np.sqrt(was * now + 1e-14)

    def slope(self) -> Planes:
        """Between least squares, which noise pulls down, and the ratio of contrasts."""
        least_squares = self.both.clip(0) / (self.was + 1e-9)
        return np.sqrt(least_squares * self.contrast_ratio()).clip(0, MOST_GAIN)

    def contrast_ratio(self) -> Planes:
        return np.sqrt(self.now / (self.was + 1e-9))


def light_of(before: Planes, after: Planes, share: Planes) -> Light:
    """Only changed pixels are compared, so that what stayed does not vouch for its neighbours."""
    size, weight = share.shape, share + 0.01
    old, new = band(before), band(after)
    colour = resized(_colour_left(old, new), size)
    fine = Moments.of(with_colour(old, colour), new, weight)
    old, new = (band(shrunk(each, 2)) for each in (with_colour(before, colour), after))
    broad = Moments.of(old, new, shrunk(weight, 2))
    changed, contrast = _local(weight), np.maximum(luma(fine.was), luma(fine.now))
    textured = contrast / (contrast + 4 * FLAT)
    same = np.maximum(
        ramp(fine.correlation(), *ALIKE),
        resized(ramp(broad.correlation(), *BROADLY_ALIKE), changed.shape),
    )
    slope = resized(broad.slope(), changed.shape)
    same *= ramp(luma(fine.contrast_ratio()) / (luma(slope) + 1e-3), *BLURRED)
    slope = 1 + (slope - 1) * ramp(changed, 0.01, 0.1)
    usual = _spread(slope, (same**2 * textured) ** 2)
    # A flat area has nothing to correlate. It goes by its colour, or else by its neighbours.
    near = np.exp(-np.square(_local(abs(after - before).max(0), weight) / SAME_COLOUR))
    neighbours = ramp(_spread(same[None], (changed * textured) ** 2)[0], 0.3, 0.7)
    same = textured**2 * same + (1 - textured**2) * np.maximum(near, neighbours)
    gain = usual + (slope - usual) * fine.was / (fine.was + FLAT)
    return Light(resized(same, size), resized(gain, size), resized(luma(usual), size), colour)


def jitter(before: Planes, after: Planes, light: Light, texture: Planes, trust: float) -> Planes:
    """The detail that the light does not explain, as far as it is only the editor's noise.

    Taking it away leaves the source's lettering, where the editor's was garbled. Rain stays.
    """
    total, gain, relit = np.zeros_like(after), light.gain, light.same > 0.5
    texture = texture * luma(gain)
    for most in (trust, trust / 2):  # The finest detail, and then the next at half the size.
        smooth = soft(soft(before)), soft(soft(after))
        old, new = gain * (before - smooth[0]), after - smooth[1]
        was, now, error = (soft(np.square(each).mean(0)) for each in (old, new, new - old))
        size = np.sqrt(error)
        large = ramp(size / (noise_of(size, texture, most, relit) + 1e-4), *JITTER)
        added = ramp(now / (soft(was) + FLAT), *ADDED)
        total += resized((new - old) * ((1 - large) * (1 - added)), total.shape[1:])
        before, after, gain, texture = (shrunk(each, 2) for each in (*smooth, gain, texture))
        relit = relit[::2, ::2]
    return total


def with_colour(picture: Planes, colour: Planes) -> Planes:
    grey = luma(picture)
    faded = picture - grey
    faded *= colour
    faded += grey
    return faded


def _local(planes: Planes, weight: Planes | None = None) -> Planes:
    """The mean over about 10 x 10 pixels, at half the size."""
    return (
        mean(shrunk(planes, 2), 2) if weight is None else _local(planes * weight) / _local(weight)
    )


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
