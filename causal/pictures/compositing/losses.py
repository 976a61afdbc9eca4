"""Estimating what an editor does to pixels that it should leave alone: blur, noise and a cast."""

from typing import NamedTuple

import numpy as np

from ..tuning import TUNING
from .planes import (
    TO_YCC,
    Planes,
    band_pass,
    box_blur,
    downsample,
    high_pass,
    luma,
    mix_channels,
    ramp,
    resize,
)

_TILE = 12  # pixels a side
_MAX_TILES = 32  # along each side of the picture
_CURVE_SIZE = (64, 64)  # pixels; small enough for an editor's noise to have averaged out


def match_softness(source: Planes, edit: Planes) -> Planes:
    """Filter the source until it is as soft or as sharp as the parts that the editor left alone."""
    before, after = mix_channels(TO_YCC, source), mix_channels(TO_YCC, edit)
    for plane, target in zip(before, after, strict=True):
        basis = _filter_basis(plane)
        weights = _fit_filter(np.stack([_tiles(each) for each in (plane, *basis, target)], 1))
        for weight, term in zip(weights, basis, strict=True):
            plane += float(weight) * term
    if band_pass(before[0]).std() < TUNING.max_softening * band_pass(luma(source)).std():
        return source
    return mix_channels(np.linalg.inv(TO_YCC), before).clip(0, 1)


def _filter_basis(plane: Planes) -> list[Planes]:
    """Derivatives whose weighted sums make any small blur, sharpening or subpixel shift."""
    wide, detail = np.pad(plane, 1, "edge"), high_pass(plane)
    up, down, left, right = wide[:-2, 1:-1], wide[2:, 1:-1], wide[1:-1, :-2], wide[1:-1, 2:]
    curvatures = up + down - 2 * plane, left + right - 2 * plane
    return [down - up, right - left, *curvatures, detail, box_blur(detail)]


def _fit_filter(tiles: Planes) -> Planes:
    """Robust least squares for the weights of the basis. Each tile may have a gain of its own."""
    products = np.einsum("tap,tbp->tab", tiles, tiles).astype(float) / tiles.shape[-1]
    gram, both, target = products[:, :-1, :-1], products[:, :-1, -1], products[:, -1, -1] + 1e-12
    weights = np.eye(gram.shape[1])[0]
    for _ in range(8):
        shared, energy = both @ weights, gram @ weights @ weights + 1e-12
        gain, correlation = shared / energy, shared / np.sqrt(energy * target)
        trust = ramp(correlation, *TUNING.same_tile) / (target * (1.002 - correlation**2) + 1e-6)
        if (trust > 0).mean() < 0.05:
            return 0 * weights[1:]
        left = np.einsum("t,tab->ab", trust * gain**2, gram) + 1e-2 * np.eye(len(weights))
        weights[1:] = np.linalg.solve(left[1:, 1:], ((trust * gain) @ both - left[0])[1:])
    return weights[1:]


def _tiles(plane: Planes) -> Planes:
    """Tiles x pixels: the fine detail of tiles from all over the plane."""
    rows, columns = (tile_lines(side, _TILE) for side in plane.shape)
    tiles = plane[rows[:, None, :, None], columns[:, None]]
    return high_pass(tiles).reshape(len(rows) * len(columns), -1)


def tile_lines(length: int, side: int) -> Planes:
    """Tiles x side: the row or column numbers of tiles that are spread evenly over a length."""
    side = min(side, length)
    starts = np.linspace(0, length - side, min(_MAX_TILES, length // side)).astype(int)
    return starts[:, None] + np.arange(side)


def texture_agreement(one: Planes, other: Planes) -> float:
    """1 if much of the texture lines up, and 0 if the frame moved or all was drawn afresh."""
    first, second = (_tiles(box_blur(downsample(luma(each), 2))) for each in (one, other))
    was, now = np.square(first).sum(1), np.square(second).sum(1)
    correlation = ((first * second).sum(1) + 1e-9) / (np.sqrt(was * now) + 1e-9)
    better = np.quantile(correlation[was >= np.median(was)], 0.75)
    return float(ramp(better, *TUNING.aligned_texture))


def texture_strength(picture: Planes) -> Planes:
    """The RMS detail around each pixel, spread out since an editor's errors reach past an edge."""
    energy = np.square(picture - box_blur(picture, 2)).mean(0)
    return np.sqrt(resize(box_blur(downsample(energy, 3), 2), energy.shape) + box_blur(energy) / 4)


def estimate_noise(error: Planes, texture: Planes, trust: float, sampled: Planes) -> Planes:
    """For each pixel, the standard deviation of `error` among `sampled` pixels of like texture.

    `trust`, from 0 to 1, scales the most that may be put down to noise.
    """
    grid = (slice(None, None, 1 + int(np.sqrt(error.size) / 200)),) * 2
    errors, textures = (each[grid][sampled[grid]] for each in (error, texture))
    if len(errors) < 32:
        return np.zeros_like(error)
    edges = np.array([10, 30, 50, 70, 85, 95]) * len(errors) // 100
    groups = np.split(textures.argsort(kind="stable"), edges)
    levels = np.array([textures[each].mean() for each in groups])
    low, high = np.transpose([np.quantile(abs(errors[each]), (0.38, 0.9)) for each in groups])
    limit = trust * (TUNING.max_noise + TUNING.max_texture_noise * levels)
    sigmas = np.maximum.accumulate(np.minimum(np.minimum(high / 1.64, 4 * low), limit))
    strengths = np.arange(1024) / 2048  # A look-up table is faster than interpolating each pixel.
    table = np.interp(strengths, levels, sigmas) * np.maximum(1, strengths / (levels[-1] + 0.01))
    return table.astype(np.float32).take((texture * 2048).astype(np.int32), mode="clip")


class ColourCurve(NamedTuple):
    """One change of colour for a whole picture, as a quadratic in its three channels."""

    weights: Planes
    residuals: Planes  # what it leaves unexplained in each cell
    strength: float  # about the largest shift among the cells that it explains

    @classmethod
    def fit(
        cls, given: Planes, wanted: Planes, mask: Planes | None = None, ridge: float = 1e-3
    ) -> "ColourCurve":
        """Fit by reweighted least squares, which comes to ignore what was edited.

        With a `ridge` penalty of 1, the curve stays tame at colours that it has not seen.
        """
        old, new = (resize(each, _CURVE_SIZE).reshape(3, -1) for each in (given, wanted))
        if mask is not None and (used := resize(mask, _CURVE_SIZE).ravel() > 0.99).any():
            old, new = old[:, used], new[:, used]
        terms, shift, trust = _quadratic_terms(old).astype(float), new - old, np.ones(old.shape[1])
        for _ in range(10):
            weighted = terms * trust
            gram = weighted @ terms.T + ridge * np.eye(len(terms))
            weights = np.linalg.solve(gram, weighted @ shift.T).T
            residuals = abs(shift - weights @ terms).max(0)
            usual = np.median(residuals) + 1e-4
            trust = (1 + np.square(residuals / (2 * usual))) ** -2
        strength = np.quantile(abs(weights @ terms).max(0)[residuals < usual], 0.95)
        return cls(weights.astype(np.float32), residuals, float(strength))

    def shift(self, picture: Planes) -> Planes:
        """What the curve adds to each pixel."""
        return mix_channels(self.weights, _quadratic_terms(picture))


def _quadratic_terms(picture: Planes) -> Planes:
    return np.concatenate([np.ones_like(picture[:1]), picture, np.square(picture)])
