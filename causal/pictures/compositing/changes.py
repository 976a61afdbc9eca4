"""Telling what an edit changed from what its editor does to every picture: a cast, blur and noise.

`find_local_edit` separates a local edit from a colour cast and from all else that was redrawn.
`change_mask` then finds, pixel by pixel, what differs by more than the editor's own noise.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..places import Place
from ..tensors import scaled_size
from ..tuning import TUNING
from .planes import (
    EIGHT_CONNECTED,
    TO_YCC,
    Planes,
    band_pass,
    box_blur,
    dilate,
    downsample,
    erode,
    high_pass,
    local_mean,
    luma,
    mix_channels,
    push_pull_fill,
    ramp,
    resize,
)

_CURVE_SIZE = (64, 64)  # pixels; small enough for an editor's noise to have averaged out
_TILE = 12  # pixels a side of the tiles in which an editor's blur is measured
_MAX_TILES = 32  # along each side of the picture
_CELLS = 160**2  # about how many cells a local edit is looked for in
_REACH = 10  # cells; how far an untidy editor's faint change is followed from a bold one
_GAP = 8  # cells; an untidy editor's gaps of twice this are closed
_NEAR = 4  # cells; soft light within this of a bold change touches it
_MARGIN = 3  # cells added for the seam
_FRINGE = 3  # pixels beyond its outline in which a removed thing may leave traces
_NOISE_BY_SCALE = {2: 0.5, 4: 0.22, 8: 0.08}  # share of a VAE's noise left by each downsampling


class Hints(NamedTuple):
    """What is known of an edit beforehand. See `composite_edit`."""

    is_wide: bool | None = None
    places: Sequence[Place] = ()
    has_a_lamp: bool = False
    taken: Planes | None = None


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


def find_local_edit(before: Planes, after: Planes, hints: Hints) -> tuple[Planes, Planes | None]:
    """The colour cast to subtract from the edit, and a mask of the edit if it is a local one."""
    no_cast, is_wide = np.zeros((3, 1, 1), np.float32), hints.is_wide
    if is_wide:
        return no_cast, None
    back, is_local = ColourCurve.fit(after, before), is_wide is not None
    misfit = np.median(back.residuals)
    max_cast = TUNING.max_local_cast if is_local else TUNING.max_cast
    max_misfit = TUNING.max_local_misfit if is_local else TUNING.max_misfit
    if back.strength > max_cast or misfit > max_misfit:
        return no_cast, None
    if not is_local and (_is_grade(back) or _is_grade(ColourCurve.fit(before, after))):
        return no_cast, None
    # A new thing may have colours that the rest has not, and the curve says little of those.
    limit = 2 * back.strength * (misfit <= TUNING.known_cast_misfit)
    cast = (-ColourCurve.fit(after, before, ridge=1).shift(after)).clip(-limit, limit)
    if hints.taken is not None:
        return cast, None

    whole = before.shape[1:]
    size = scaled_size(whole, min(1, np.sqrt(_CELLS / before[0].size)))
    old, new = resize(before, size), resize(after - cast, size)
    was, now = (np.sqrt(each.clip(0) + 0.02) for each in (old, new))
    change, planned = change_beyond_shift(was, now), np.zeros(size, bool)
    for place in hints.places:
        planned |= place.coverage(size).numpy() > 0
    if not (bold := _bold_patches(change)).any() and not planned.any():
        return cast, None
    blurred = _detail_energy(new) < TUNING.blurred_detail * _detail_energy(old)
    blurred &= not is_local and blurred.mean() > TUNING.blurred_area
    soft = planned | _soft_light(now - was, bold, is_anywhere=hints.has_a_lamp)
    mask = _grow_edit(bold, blurred | soft, change, is_tidy=misfit <= TUNING.tidy_misfit)
    # What still differs at the seam is part of the cast, and is carried smoothly across the edit.
    calm = (mask < 1) / (1 + np.square(change / (TUNING.faint_floor + np.quantile(change, 0.5))))
    offset = push_pull_fill(box_blur((new - old) * calm), box_blur(calm))
    return cast + resize(offset, whole), resize(mask, whole)


def _is_grade(curve: ColourCurve) -> bool:
    """If one colour curve explains nearly every cell, it is the edit, and not a cast."""
    return bool((curve.residuals > TUNING.grade_outlier).mean() < TUNING.grade_outliers)


def change_beyond_shift(old: Planes, new: Planes) -> Planes:
    """Each cell's difference, less what a shift by half a cell would explain."""

    def excess(one: Planes, other: Planes) -> Planes:
        return abs(one - one.clip((other + erode(other)) / 2, (other + dilate(other)) / 2)).max(0)

    return np.maximum(excess(old, new), excess(new, old))


def _bold_patches(change: Planes) -> Planes:
    """The patches that changed far more than this editor changed the picture as a rule."""
    usual = np.quantile(change, 0.5)
    threshold = min(TUNING.bold_floor + TUNING.bold_gain * usual, TUNING.always_bold)
    labels, _ = ndimage.label(dilate(box_blur(change) > threshold), EIGHT_CONNECTED)
    mass = np.bincount(labels.ravel(), (change * (labels > 0)).ravel())
    enough = ramp(usual, *TUNING.untidy_change) * TUNING.share_of_largest * mass.max()
    return (mass > enough)[labels]


def _soft_light(difference: Planes, bold: Planes, is_anywhere: bool) -> Planes:
    """The glows and soft shadows that belong to an edit. A lamp's need not touch it.

    They are faint but of one sign over a wide area, in which an editor's noise averages out.
    """
    rest = (~dilate(bold)).astype(np.float32)
    sums, weights = (
        ndimage.gaussian_filter(x, 3, axes=(-2, -1)) for x in (difference * rest, rest)
    )
    broad = abs(sums).max(0) / weights.clip(0.2)
    usual = np.quantile(broad[rest > 0], 0.35) if rest.any() else 0
    if is_anywhere:
        return broad > min(TUNING.soft_floor + TUNING.lamp_gain * usual, TUNING.always_lamplight)
    is_soft = broad > TUNING.soft_floor + TUNING.soft_gain * usual
    # Light fades with distance from what casts it, where an editor's drift goes on unchanged.
    away = ndimage.distance_transform_edt(~bold)
    labels, count = ndimage.label(is_soft & (rest > 0), EIGHT_CONNECTED)
    near = (away <= _NEAR) & (labels > 0)
    at_thing = np.asarray(ndimage.mean(broad, labels * near, np.unique(labels[near])))
    belongs = np.zeros(count + 1, bool)
    belongs[np.unique(labels[near])] = at_thing > TUNING.soft_at_thing
    return belongs[labels]


def _grow_edit(bold: Planes, also: Planes, change: Planes, is_tidy: bool) -> Planes:
    """A soft mask of the bold patches, the faint change that joins them, and `also`."""
    faint = TUNING.faint_floor + TUNING.faint_gain * np.quantile(change, 0.5)
    reach, gap = (0, 0) if is_tidy else (_REACH, _GAP)  # To scipy, a reach of 0 is unlimited.
    found = ndimage.binary_dilation(bold, EIGHT_CONNECTED, reach, box_blur(change) > faint)
    if not is_tidy:  # New stripes or curls change some cells and not others.
        broad = ndimage.gaussian_filter(change, 3) > faint
        found = ndimage.binary_propagation(found, EIGHT_CONNECTED, broad)
    # Gaps are closed because an untidy editor's noise hides the quiet middle of a face.
    found = erode(ndimage.binary_fill_holes(dilate(found | also, _MARGIN + gap)), gap)
    return ramp(box_blur(found.astype(np.float32), 2), 0.1, 0.9)


def _detail_energy(picture: Planes) -> Planes:
    return local_mean(np.square(high_pass(luma(picture))), 5) + 1e-5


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


def change_mask(
    before: Planes, after: Planes, texture: Planes, trust: float, vae_error: Planes | None
) -> Planes:
    """From 0 to 1: where the edit differs from its source by more than noise.

    Sharp changes are found pixel by pixel, and fainter ones over wider areas, where noise averages
    out. `trust` scales how much may be put down to noise. `vae_error` is in luma and chroma.
    """
    difference, grey = mix_channels(TO_YCC, after - before), luma(before)
    size = abs(box_blur(difference))
    floor = TUNING.min_change + TUNING.min_relative_change * grey
    is_bold = size.max(0) > TUNING.bold_change + 2 * texture
    limit = _noise_limit(difference, is_bold, texture, trust, vae_error)
    sharp = _fill_holes(_hysteresis((size / (limit + floor)).max(0)))
    # Plain changes are left out of the wider scales, where they would spread into a halo.
    rest = ~dilate(sharp & (size.max(0) > TUNING.soft_change))
    difference *= rest
    faint, score = _faint_changes(difference, rest.astype(np.float32), limit, floor)
    was, now, now_in_rest = map(_contrast, (grey, luma(after), grey + difference[0]))
    # Stray hairs and a halo would trace the outline of a removed thing.
    fringe = resize(ramp(was / (now + 1e-4), 1.5, 2.5), grey.shape) * dilate(sharp, _FRINGE)
    retextured = resize(_retextured(was, now_in_rest), grey.shape)
    mask = np.maximum.reduce([sharp, faint, fringe, retextured])
    # An area that differs a little all over would show as a patch if it were left as it was.
    labels, _ = ndimage.label(mask < 1)
    is_tinted = np.bincount(labels.ravel(), (score - TUNING.likely_score).ravel()) > 0
    mask = np.maximum(mask, _fill_holes(mask > 0.5) | ((mask < 1) & is_tinted[labels]))
    return np.maximum(mask, box_blur(mask))


def _noise_limit(
    difference: Planes, is_bold: Planes, texture: Planes, trust: float, vae_error: Planes | None
) -> Planes:
    """For each plane, the largest difference over 3 x 3 pixels that may be noise."""
    thick = downsample(erode(is_bold).astype(np.float32), 4)
    near = resize(local_mean(local_mean(thick, 2), 2), texture.shape)
    # What is smooth in the difference may be light, and is not counted.
    rough = box_blur(difference) - resize(box_blur(downsample(difference, 4)), texture.shape)
    noise = np.stack([estimate_noise(plane, texture, trust / 2, near < 0.02) for plane in rough])
    in_texture = np.minimum(TUNING.texture_sigmas * noise, 2 * texture)
    limit = np.maximum(TUNING.noise_sigmas * noise, in_texture)
    if vae_error is not None:
        extra = (TUNING.vae_errors_near_change - TUNING.vae_errors) * ramp(near, 0, 0.01)
        known = np.sqrt(box_blur(np.square(box_blur(vae_error)), 2))
        limit = np.maximum(limit, trust * (TUNING.vae_errors + extra) * known)
    return np.minimum(limit, TUNING.certain_change)


def _faint_changes(
    difference: Planes, rest: Planes, limit: Planes, floor: Planes
) -> tuple[Planes, Planes]:
    """A soft mask of changes that show only over wider areas, and the widest scale's scores."""
    mask = np.zeros_like(floor)
    for scale, noise_left in _NOISE_BY_SCALE.items():
        weight = box_blur(downsample(rest, scale)).clip(0.5)
        size = abs(box_blur(downsample(difference, scale))) / weight
        score = (size / (noise_left * downsample(limit, scale) + downsample(floor, scale))).max(0)
        found = ramp(score, 0.15, TUNING.likely_score) * dilate(_hysteresis(score))
        mask = np.maximum(mask, resize(found, mask.shape))
    return mask, resize(score, mask.shape)


def _contrast(grey: Planes) -> Planes:
    """The strength of the texture, at a third of the size."""
    return np.sqrt(box_blur(downsample(np.square(band_pass(grey)), 3)))


def _retextured(was: Planes, now: Planes) -> Planes:
    """Where texture faded or grew, as by a blur or rain. A VAE only rearranges it."""
    limit = TUNING.texture_change * np.maximum(was, now) + TUNING.min_texture_change
    return _fill_holes(_hysteresis(abs(now - was) / limit, np.inf)).astype(np.float32)


def _hysteresis(score: Planes, min_mass: float = TUNING.min_mass) -> Planes:
    """The sure changes with the likely ones that touch them, and long runs of likely ones."""
    likely, sure = score > TUNING.likely_score, score > 1
    labels, count = ndimage.label(likely, EIGHT_CONNECTED)
    peak = np.bincount(labels[sure], score[sure] - 1, count + 1)
    mass = np.bincount(labels[likely], score[likely] - TUNING.likely_score, count + 1)
    return ((peak > TUNING.min_peak) | (mass > min_mass))[labels]


def _fill_holes(mask: Planes) -> Planes:
    """Close cracks and small holes, through which bits of a removed thing would show."""
    closed = erode(dilate(mask, 2), 2)
    labels, _ = ndimage.label(~closed)
    return closed | (np.bincount(labels.ravel()) < TUNING.max_hole * closed.sum())[labels]
