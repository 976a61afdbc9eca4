"""Where an edit differs from its source by more than the editor's own noise.

Each difference gets a score: its size over the most that noise could explain. Sharp changes are
found pixel by pixel, and fainter ones over wider areas, where noise averages out.
"""

import numpy as np
from scipy import ndimage

from .losses import noise_of
from .planes import Planes, around, band, luma, mean, ramp, resized, shrunk, soft, ycc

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
