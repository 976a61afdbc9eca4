"""Where an edit differs from its source by more than the editor's own noise."""

import numpy as np
from scipy import ndimage

from .losses import noise_of
from .planes import Planes, around, luma, mean, ramp, resized, shrunk, soft, ycc

SIGMAS, SIGMAS_IN_TEXTURE = 5.5, 16
"""How many times the noise a difference must be. A VAE's errors in texture have long tails."""
LEAST, LEAST_SHARE = 0.004, 0.012
"""To that are added the first, and the second times the brightness."""
SCALES = {1: 1.0, 2: 0.55, 4: 0.25, 8: 0.1}
"""The scales in pixels, and how much of the noise at the first can be left at each."""
BOLD = 0.1
"""Beside the texture, a difference that is too large to be any editor's noise."""
SURE, FAINT = 0.3, 0.04
"""Any difference above the first is a change. Changes below the second are given soft edges."""
HOLE = 0.003
"""Unchanged islands up to this share of the picture are taken to match by chance."""


def changed_share(
    before: Planes, after: Planes, texture: Planes, trust: float, loss: Planes | None
) -> Planes:
    """From 0 to 1. Sharp changes are found pixel by pixel, and fainter ones over wider areas.

    `trust` scales how much may be put down to noise. `loss` is the VAE's error, if that is known:
    beside a change, a decoder makes its errors afresh.
    """
    difference, brightness = ycc(after - before), luma(before)
    floor = LEAST + LEAST_SHARE * brightness
    bold = abs(soft(difference)).max(0) > BOLD + 2 * texture
    near = resized(mean(mean(shrunk(bold.astype(np.float32), 4), 2), 2), floor.shape)
    share = np.zeros_like(floor)
    for scale, left in SCALES.items():
        seen, rough = soft(shrunk(difference, scale)), shrunk(texture, scale)
        close = shrunk(near, scale)
        noise = _noise(seen, rough, trust * left, close < 0.02)
        limit = np.maximum(SIGMAS * noise, np.minimum(SIGMAS_IN_TEXTURE * noise, 2 * left * rough))
        if loss is not None:
            afresh = np.sqrt(soft(soft(np.square(soft(shrunk(loss, scale))))))
            limit = np.maximum(limit, 3.5 * trust * afresh * ramp(close, 0, 0.01))
        limit = np.minimum(limit, left * SURE) + shrunk(floor, scale)
        score = (abs(seen) / limit).max(0)
        if scale == 1:
            floor += noise.min(0)  # Noise that is clipped at black or white shifts the tone.
            found = _filled(_joined(score))
            share = found.astype(np.float32)
            difference *= ~around(found & (abs(seen).max(0) > FAINT), np.maximum)
        else:
            found = ramp(score, 0.15, 0.6) * around(_joined(score), np.maximum)
            share = np.maximum(share, resized(found, share.shape))
    rest = 1 - share
    drift = abs((difference * rest).sum((1, 2))).max()
    if drift > ((0.001 + LEAST_SHARE * brightness) * rest).sum():
        return np.ones_like(share)
    share = np.maximum(share, _filled(share > 0.5))
    return np.maximum(share, soft(share))


def _noise(difference: Planes, texture: Planes, most: float, calm: Planes) -> Planes:
    """For each plane. What is smooth in the difference may be light, and is not counted."""
    smooth = resized(soft(shrunk(difference, 4)), texture.shape)
    return np.stack([noise_of(each, texture, most / 2, calm) for each in difference - smooth])


def _joined(score: Planes) -> Planes:
    """The sure changes, with the likely ones that touch them."""
    (labels, count), sure = ndimage.label(score > 0.55, np.ones((3, 3))), score > 1
    return (np.bincount(labels[sure], score[sure] - 1, count + 1) > 0.7)[labels]


def _filled(found: Planes) -> Planes:
    """With cracks and small holes closed, lest bits of a removed thing show through them."""
    closed = around(around(found, np.maximum, 2), np.minimum, 2)
    labels, _ = ndimage.label(~closed)
    return closed | (np.bincount(labels.ravel()) < HOLE * found.size)[labels]
