"""What an editor loses when it changes nothing, estimated from a source and its edit.

A change of colour that is the same all over a picture, such as an editor's cast.
"""

from typing import NamedTuple

import numpy as np

from .planes import TO_YCC, Planes, band, fine, luma, ramp, resized, shrunk, soft, ycc

TILE, MOST_TILES = 12, 32
"""A tile's side, and how many of them are looked at along each side of the picture."""
ALIKE = 0.5
"""The correlation of texture above which a tile shows the same thing in both pictures."""
LINED_UP = 0.75, 0.87
"""The correlation of the better tiles, at half size: from a moved frame's to a steady one's."""
SOFTEST = 0.6
"""An editor that leaves less than this share of the detail has blurred the picture on purpose."""
MOST_NOISE, MOST_JITTER = 0.02, 0.6
"""No editor's noise is taken to be more than the first, plus the second times the texture."""


def softened(fitted: Planes, edited: Planes) -> Planes:
    """The fitted source, as soft or as sharp as the editor left what it did not touch."""
    before, after = ycc(fitted), ycc(edited)
    for plane, target in zip(before, after, strict=True):
        slopes = _slopes(plane)
        weights = _filter_weights(np.stack([_tiles(each) for each in (plane, *slopes, target)], 1))
        for weight, slope in zip(weights, slopes, strict=True):
            plane += float(weight) * slope
    if band(before[0]).std() < SOFTEST * band(luma(fitted)).std():
        return fitted
    return np.einsum("ij,j...->i...", np.linalg.inv(TO_YCC), before).clip(0, 1)


def _slopes(plane: Planes) -> list[Planes]:
    """Their sums are the small filters: a blur, a sharpening or a shift by part of a pixel."""
    wide = np.pad(plane, 1, "edge")
    up, down, left, right = wide[:-2, 1:-1], wide[2:, 1:-1], wide[1:-1, :-2], wide[1:-1, 2:]
    detail = fine(plane)
    return [
        down - up,
        right - left,
        up + down - 2 * plane,
        left + right - 2 * plane,
        detail,
        soft(detail),
    ]


def _tiles(plane: Planes) -> Planes:
    """Tiles x pixels: the fine detail of tiles from all over the plane."""
    rows, columns = (patch_lines(side, TILE, MOST_TILES) for side in plane.shape)
    tiles = plane[rows[:, None, :, None], columns[:, None]].reshape(
        -1, rows.shape[1], columns.shape[1]
    )
    return fine(tiles).reshape(len(tiles), -1)


def patch_lines(length: int, side: int, most: int) -> Planes:
    """Patches x side: the rows or columns of patches that are spread evenly over a length."""
    side = min(side, length)
    starts = np.linspace(0, length - side, min(most, length // side)).astype(int)
    return starts[:, None] + np.arange(side)


def _filter_weights(tiles: Planes) -> Planes:
    """Robust least squares for the slopes' weights. Each tile is allowed a gain of its own."""
    products = np.einsum("tap,tbp->tab", tiles, tiles).astype(float) / tiles.shape[-1]
    gram, both, target = products[:, :-1, :-1], products[:, :-1, -1], products[:, -1, -1] + 1e-12
    weights = np.eye(gram.shape[1])[0]
    for _ in range(8):
        shared, energy = both @ weights, gram @ weights @ weights + 1e-12
        gain, likeness = shared / energy, shared / np.sqrt(energy * target)
        trust = ramp(likeness, ALIKE, 0.9) / (target * (1.002 - likeness**2) + 1e-6)
        if (trust > 0).mean() < 0.05:
            return 0 * weights[1:]
        left = np.einsum("t,tab->ab", trust * gain**2, gram) + 1e-2 * np.eye(len(weights))
        weights[1:] = np.linalg.solve(left[1:, 1:], ((trust * gain) @ both - left[0])[1:])
    return weights[1:]


def agreement(one: Planes, other: Planes) -> float:
    """1 if much of the texture lines up, and 0 if the frame moved or all was drawn afresh."""
    first, second = (_tiles(soft(shrunk(luma(each), 2))) for each in (one, other))
    was, now = np.square(first).sum(1), np.square(second).sum(1)
    likeness = ((first * second).sum(1) + 1e-9) / (np.sqrt(was * now) + 1e-9)
    return float(ramp(np.quantile(likeness[was >= np.median(was)], 0.75), *LINED_UP))


def texture_of(picture: Planes) -> Planes:
    """The strength of the detail about each pixel. An editor's errors reach beyond an edge."""
    energy = np.square(picture - soft(soft(picture))).mean(0)
    return np.sqrt(resized(soft(soft(shrunk(energy, 3))), energy.shape) + soft(energy) / 4)


def noise_of(error: Planes, texture: Planes, most: float, calm: Planes) -> Planes:
    """The usual size of the error where the texture is as strong, among the `calm` pixels."""
    some = (slice(None, None, 1 + int(np.sqrt(error.size) / 200)),) * 2
    errors, textures = (each[some][calm[some]] for each in (error, texture))
    if len(errors) < 32:
        return np.zeros_like(error)
    edges = np.array([10, 30, 50, 70, 85, 95]) * len(errors) // 100
    groups = np.split(textures.argsort(kind="stable"), edges)
    levels = np.array([textures[each].mean() for each in groups])
    low, high = np.transpose([np.quantile(abs(errors[each]), (0.38, 0.9)) for each in groups])
    sizes = np.minimum(np.minimum(high / 1.64, 4 * low), most * (MOST_NOISE + MOST_JITTER * levels))
    sizes = np.maximum.accumulate(sizes)
    strengths = np.arange(1024) / 2048
    table = np.interp(strengths, levels, sizes) * np.maximum(1, strengths / (levels[-1] + 0.01))
    return table.astype(np.float32).take((texture * 2048).astype(np.int32), mode="clip")


SIDE = 64
"""A curve is fitted to pictures this small, in which an editor's noise has averaged out."""


class Curve(NamedTuple):
    """A mix of the channels, with a bend in each one's tones."""

    weights: Planes
    misfit: Planes
    """What it leaves unexplained in each cell."""
    strength: float
    """About the most that it shifts the cells which it explains."""

    @classmethod
    def between(
        cls, given: Planes, wanted: Planes, counts: Planes | None = None, stiffness: float = 1e-3
    ) -> "Curve":
        """`stiffness` is a ridge penalty. At 1 the curve stays tame at colours that are new."""
        old, new = (resized(each, (SIDE, SIDE)).reshape(3, -1) for each in (given, wanted))
        if counts is not None and (used := resized(counts, (SIDE, SIDE)).ravel() > 0.99).any():
            old, new = old[:, used], new[:, used]
        terms, shift, trust = _terms(old).astype(float), new - old, np.ones(old.shape[1])
        for _ in range(10):  # Reweighted least squares, which comes to ignore what was edited.
            weighted = terms * trust
            weights = np.linalg.solve(
                weighted @ terms.T + stiffness * np.eye(len(terms)), weighted @ shift.T
            ).T
            misfit = abs(shift - weights @ terms).max(0)
            usual = np.median(misfit) + 1e-4
            trust = (1 + np.square(misfit / (2 * usual))) ** -2
        strength = np.quantile(abs(weights @ terms).max(0)[misfit < usual], 0.95)
        return cls(weights.astype(np.float32), misfit, float(strength))

    def __call__(self, picture: Planes) -> Planes:
        return picture + self.shift(picture)

    def shift(self, picture: Planes) -> Planes:
        return np.einsum("ij,j...->i...", self.weights, _terms(picture))


def _terms(picture: Planes) -> Planes:
    return np.concatenate([np.ones_like(picture[:1]), picture, np.square(picture)])
