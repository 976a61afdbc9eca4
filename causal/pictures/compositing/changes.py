"""Where an edit differs from its source by more than the editor's own noise."""

import numpy as np
from scipy import ndimage

from .losses import noise_of
from .planes import Planes, around, luma, ramp, resized, shrunk, soft, ycc

SIGMAS, SIGMAS_IN_TEXTURE = 6, 20
"""How many times the noise a difference must be. A VAE's errors in texture have long tails."""
LEAST, LEAST_SHARE = 0.006, 0.012
"""A difference must also exceed the first, plus the second times the brightness."""
SCALES = {2: 0.55, 4: 0.25, 8: 0.1}
"""The wider scales, in pixels, and how much of the noise in a pixel can be left at each."""
HOLE = 0.003
"""Unchanged islands up to this share of the picture are taken to match by chance."""


def changed_share(before: Planes, after: Planes, texture: Planes, noisiest: float) -> Planes:
    """From 0 to 1. Sharp changes are found pixel by pixel, and fainter ones over wider areas."""
    difference, brightness = ycc(after - before), luma(before)
    floor, size = LEAST + LEAST_SHARE * brightness, brightness.shape
    score = _score(soft(difference), texture, floor, noisiest, 1)
    share = _filled(_joined(score)).astype(np.float32)
    for scale, left in SCALES.items():
        unfound = difference * (1 - around(share, np.maximum))
        small = soft(shrunk(unfound, scale)), soft(shrunk(texture, scale)), shrunk(floor, scale)
        score = _score(*small, noisiest, left)
        found = ramp(score, 0.3, 0.7) * around(_joined(score), np.maximum)
        share = np.maximum(share, resized(found, size))
    rest = 1 - share
    drift = abs((difference * rest).sum((1, 2))).max()
    if drift > ((0.001 + LEAST_SHARE * brightness) * rest).sum():
        return np.ones_like(share)
    share = np.maximum(share, _filled(share > 0.5))
    return np.maximum(share, soft(share))


def _score(
    difference: Planes, texture: Planes, floor: Planes, noisiest: float, left: float
) -> Planes:
    """Above 1 where the difference is surely a change."""
    score = np.zeros_like(floor)
    for plane in difference:
        noise = noise_of(1.5 * (plane - soft(soft(plane))), texture, noisiest * left / 2)
        tail = np.minimum(SIGMAS_IN_TEXTURE * noise, 2.5 * left * texture)
        score = np.maximum(score, abs(plane) / np.maximum(np.maximum(SIGMAS * noise, tail), floor))
    return score


def _joined(score: Planes) -> Planes:
    """The sure changes, with the likely ones that touch them."""
    labels, count = ndimage.label(score > 0.55, np.ones((3, 3)))
    return (np.bincount(labels[score > 1], minlength=count + 1) > 0)[labels]


def _filled(found: Planes) -> Planes:
    """With cracks and small holes closed, lest bits of a removed thing show through them."""
    closed = around(around(found, np.maximum, 2), np.minimum, 2)
    labels, _ = ndimage.label(~closed)
    return closed | (np.bincount(labels.ravel()) < HOLE * found.size)[labels]
