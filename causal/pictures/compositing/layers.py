"""Describing an edit by small layers, which turn the full-size source into the full-size result.

Where only the light changed, the source's own detail is kept and scaled by a gain. A new thing gets
the grain and the sharpness that it needs to sit among the source's pixels.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from ..tensors import Pixels, strips
from ..tuning import TUNING
from .changes import (
    Hints,
    change_mask,
    estimate_noise,
    find_local_edit,
    match_softness,
    texture_agreement,
    texture_strength,
    tile_lines,
)
from .planes import (
    TO_YCC,
    Planes,
    as_planes,
    band_pass,
    box_blur,
    dilate,
    downsample,
    erode,
    high_pass,
    local_mean,
    luma,
    mix_channels,
    ramp,
    resample,
    resampling_matrix,
    resize,
    resize_in_strips,
    resize_to_planes,
)
from .redactions import find_redactions, redaction_mask

_PATCH = 16  # side in the source's pixels of the patches in which grain is measured
_GRAIN_TILE = 256  # pixels a side
_LARGE_EDIT = 1.25  # an edit with so many times the layers' side has detail that they cannot hold


class Strip(NamedTuple):
    """Some rows of an edit at the source's size, ready to be blended into it."""

    rows: slice
    picture: Planes
    mask: Planes  # how much of `picture` to take
    gain: Planes | float  # of the source's detail in `picture`


class Layers(NamedTuple):
    """The edit as base + gain * source + grain_strength * grain, to be taken under `mask`."""

    mask: Planes
    base: Planes
    gain: Planes
    grain: Planes  # a tile that repeats without a seam
    grain_strength: Planes
    saturation: Planes  # how much of the source's colour goes into the sum
    edit_weight: Planes | None  # how much to add of an edit that is too large for `base`
    cast: float  # the median strength of the colour cast that was removed
    took_light: bool  # whether the whole edit counted, and not only a local part

    def render(self, source: Pixels, edit: Pixels) -> Iterator[Strip]:
        """Enlarge the layers and apply them, in each strip that the mask touches."""
        size = source.shape[:2]
        grain = self.grain.take(range(size[1]), 2, mode="wrap")
        touched = resize(self.mask.max(1, keepdims=True), (size[0], 1))
        wanted = [rows for rows in strips(size) if touched[rows].any()]

        def enlarge(kernel: str, *planes: Planes) -> Iterator[Planes]:
            return resize_in_strips(planes, size, kernel, wanted)

        weights = enlarge("linear", self.mask, self.grain_strength, self.saturation)
        # These share a kernel, since the base cancels the source's tone times the gain.
        terms = enlarge("cubic", *self.gain, *self.base)
        if self.edit_weight is not None:
            drawn = enlarge("cubic", *np.moveaxis(edit, -1, 0))
            drawn = map(np.multiply, drawn, enlarge("cubic", self.edit_weight))
        for rows, (mask, strength, saturation), term in zip(wanted, weights, terms, strict=True):
            if self.edit_weight is not None:
                term[3:] += next(drawn)
            picture = as_planes(source[rows])
            if saturation.min() < 0.99:
                picture = _desaturate(picture, saturation)
            picture *= term[:3]
            picture += term[3:]
            picture += strength * grain.take(np.r_[rows], 1, mode="wrap")
            yield Strip(rows, picture.clip(0, 1, out=picture), mask, term[1])


def estimate_layers(
    source: Pixels,
    reduced: Planes,
    edit: Pixels,
    unedited: Pixels | None,
    hints: Hints,
    covered: Planes | None,
) -> Layers | None:
    """Compare a lined-up edit with its source at the size of `reduced`. None if nothing changed.

    `covered` is 0 where the editor cropped the frame. For the rest, see `composite_edit`.
    """
    size, is_wide = reduced.shape[1:], hints.is_wide
    after = resize_to_planes(edit, size)
    cast, local = find_local_edit(reduced, after, hints if unedited is None else Hints(True))
    if unedited is None:
        after -= cast
        before, vae_error = match_softness(reduced, after), None
    else:
        before = resize_to_planes(unedited, size)
        vae_error = mix_channels(TO_YCC, before - match_softness(reduced, before))
    texture = texture_strength(before)
    trust = min(texture_agreement(reduced, before), texture_agreement(before, after))
    if hints.taken is None:
        mask = change_mask(before, after, texture, trust, vae_error)
        mask = mask if local is None else mask * local
    else:
        mask = dilate(resize(hints.taken, size, "area") > 0, 2).astype(np.float32)
    if covered is not None and not is_wide and hints.taken is None:
        covered = resize(covered, size)
        mask *= covered if np.average(mask, weights=covered) < TUNING.relit_share else 1
    shared = np.minimum(source.shape[:2], edit.shape[:2])
    is_large = bool((shared > _LARGE_EDIT * np.array(size)).any())
    redacted = find_redactions(source, edit, before, after, is_large)
    if not (mask.any() or redacted.any()):
        # If what looked like a local edit was only noise, a faint change of light may be the edit.
        retries = is_wide is None and local is not None
        return (
            estimate_layers(source, reduced, edit, unedited, Hints(True), covered)
            if retries
            else None
        )

    light = _estimate_light(before, after, mask)
    grain, strength, sharpening = _measure_grain_and_sharpness(source, after, before)
    if redacted.any():
        hidden = redaction_mask(redacted, mask, light.same)
        mask, sharpening = np.maximum(mask, hidden), sharpening * (1 - hidden)
        light = light._replace(same=light.same * (1 - hidden))
    same, before = light.same, _desaturate(before, light.saturation)
    base = same * (after - light.gain * before - _jitter(before, after, light, texture, trust))
    base += (1 - same) * (-cast if is_large else _sharpen(after, sharpening))
    return Layers(
        mask,
        base,
        gain=same * light.gain,
        grain=grain,
        grain_strength=resize(strength, size) * _missing_grain(luma(after), light),
        saturation=light.saturation,
        edit_weight=1 - same if is_large else None,
        cast=float(np.median(abs(cast).max(0))),
        took_light=local is None,
    )


class _Light(NamedTuple):
    same: Planes  # 1 where the edit shows the source's thing, and 0 where it shows a new one
    gain: Planes  # of the source's detail, for each channel
    nearby_gain: Planes  # in luma, of the nearest things that stayed
    saturation: Planes  # share of the detail's colour that is left: 0 in black and white


def _estimate_light(before: Planes, after: Planes, mask: Planes) -> _Light:
    """Where only the light changed, and by how much it scaled the source's detail.

    Only changed pixels are compared, so that what stayed does not vouch for its neighbours.
    """
    size, weight = mask.shape, mask + 0.01
    old, new = band_pass(before), band_pass(after)
    saturation = resize(_saturation_left(old, new), size)
    correlation, ratio, _, was, now = _compare_detail(_desaturate(old, saturation), new, weight)
    old, new = (band_pass(downsample(each, 2)) for each in (_desaturate(before, saturation), after))
    broad_correlation, broad_ratio, fit, *_ = _compare_detail(old, new, downsample(weight, 2))
    changed, contrast = _window_mean(weight), np.maximum(luma(was), luma(now))
    textured = contrast / (contrast + 4 * TUNING.flat_variance)
    same = resize(ramp(broad_correlation, *TUNING.same_shapes), changed.shape)
    same = np.maximum(ramp(correlation, *TUNING.same_texture), same)
    # Noise pulls the least-squares slope down and the ratio of contrasts up.
    slope = resize(np.sqrt(fit * broad_ratio).clip(0, TUNING.max_gain), changed.shape)
    same *= ramp(luma(ratio) / (luma(slope) + 1e-3), *TUNING.unblurred_gain)
    slope = 1 + (slope - 1) * ramp(changed, 0.01, 0.1)
    usual = _spread(slope, (same**2 * textured) ** 2)
    # A flat area has nothing to correlate. It goes by its colour, or else by its neighbours.
    moved = _window_mean(abs(after - before).max(0) * weight) / changed
    by_colour = np.exp(-np.square(moved / TUNING.same_colour))
    by_neighbours = ramp(_spread(same[None], (changed * textured) ** 2)[0], 0.3, 0.7)
    same = textured**2 * same + (1 - textured**2) * np.maximum(by_colour, by_neighbours)
    gain = usual + (slope - usual) * was / (was + TUNING.flat_variance)
    return _Light(resize(same, size), resize(gain, size), resize(luma(usual), size), saturation)


def _compare_detail(old: Planes, new: Planes, weight: Planes) -> tuple[Planes, ...]:
    """In each window: the correlation, ratio of contrasts, least-squares slope and variances."""
    total, pairs = _window_mean(weight), ((old, new), (old, old), (new, new))
    both, was, now = (_window_mean(one * other * weight) / total for one, other in pairs)
    was, now = was.clip(0), now.clip(0)
    correlation = luma(both) / np.sqrt(luma(was) * luma(now) + 1e-14)
    return correlation, np.sqrt(now / (was + 1e-9)), both.clip(0) / (was + 1e-9), was, now


def _window_mean(planes: Planes) -> Planes:
    """The mean over about 10 x 10 pixels, at half the size."""
    return local_mean(downsample(planes, 2), 2)


def _spread(values: Planes, weights: Planes) -> Planes:
    """The weighted mean of the nearest values that have weight. It is 1 if none has."""
    sums = downsample(np.concatenate([values * weights, weights[None]]), 4)
    scales = [local_mean(local_mean(sums, 3**n), 3**n) / 30**n for n in range(3)]
    total = 1e-6 + np.sum(scales, 0).clip(0)
    return resize(total[:-1] / total[-1], weights.shape)


def _saturation_left(old: Planes, new: Planes) -> Planes:
    def chroma_and_luma(detail: Planes) -> Planes:
        grey = luma(detail)
        return box_blur(downsample(np.stack([np.square(detail - grey).mean(0), grey * grey]), 16))

    was, now = chroma_and_luma(old), chroma_and_luma(new)
    return ramp(np.sqrt((now[0] * was[1] + 1e-14) / (was[0] * now[1] + 1e-14)), 0.15, 0.8)


def _desaturate(picture: Planes, saturation: Planes) -> Planes:
    grey = luma(picture)
    faded = picture - grey
    faded *= saturation
    faded += grey
    return faded


def _jitter(before: Planes, after: Planes, light: _Light, texture: Planes, trust: float) -> Planes:
    """The detail that the light does not explain, as far as it is only the editor's noise.

    Taking it away leaves the source's lettering where the editor's was garbled. Rain stays.
    """
    total, gain, relit = np.zeros_like(after), light.gain, light.same > 0.5
    texture = texture * luma(gain)
    for limit in (trust, trust / 2):  # The finest detail, and then the next at half the size.
        smooth = box_blur(before, 2), box_blur(after, 2)
        old, new = gain * (before - smooth[0]), after - smooth[1]
        was, now, error = (box_blur(np.square(each).mean(0)) for each in (old, new, new - old))
        error = np.sqrt(error)
        noise = estimate_noise(error, texture, limit, relit) + 1e-4
        is_large = ramp(error / noise, *TUNING.drawn_error)
        is_added = ramp(now / (box_blur(was) + TUNING.flat_variance), *TUNING.drawn_energy)
        total += resize((new - old) * ((1 - is_large) * (1 - is_added)), total.shape[1:])
        before, after, gain, texture = (downsample(each, 2) for each in (*smooth, gain, texture))
        relit = relit[::2, ::2]
    return total


def _measure_grain_and_sharpness(
    source: Pixels, edited: Planes, unedited: Planes
) -> tuple[Planes, Planes, Planes | float]:
    """A tile of the grain that the edit lacks, a map of its strength, and how much to sharpen."""
    rows, columns = (tile_lines(side, _PATCH) for side in source.shape[:2])

    def patches(mosaic: Planes) -> Planes:
        """Channels x down x across x height x width."""
        return mosaic.reshape(3, *rows.shape, *columns.shape).transpose(0, 1, 3, 2, 4)

    def enlarged_patches(picture: Planes) -> Planes:
        sides = zip(picture.shape[1:], source.shape[:2], (rows, columns), strict=True)
        matrices = (resampling_matrix(old, new)[lines.ravel()] for old, new, lines in sides)
        return patches(resample(picture, *matrices))

    original = patches(as_planes(source[np.ix_(rows.ravel(), columns.ravel())]))
    lost, detail = original - enlarged_patches(unedited), enlarged_patches(high_pass(unedited))
    sharpening = (lost * detail).sum() / (np.square(detail).sum() + 1e-6)
    grain, strength = _grain(original, enlarged_patches(edited))
    return grain, strength, float(sharpening.clip(0, TUNING.max_sharpening))


def _grain(source: Planes, edited: Planes) -> tuple[Planes, Planes]:
    """Measured in the plainest patches, which show nothing but grain."""
    has, had = (each - box_blur(each, 3) for each in (edited, source))
    power, brightness = np.square(had).mean((0, 3, 4)), source.mean((0, 3, 4))
    clipped = (brightness < 0.03) | (brightness > 0.97)
    if clipped.all():
        return np.zeros((3, 1, 1), np.float32), np.zeros((1, 1), np.float32)
    plain = ~clipped & (power <= np.quantile(power[~clipped], 0.2))
    had, has, usual = had[:, plain], has[:, plain], power[plain].mean()
    lacking = np.clip(usual - np.median(np.square(has).mean((0, 2, 3))), 0, TUNING.max_grain**2)
    grain = _noise_like(had) * np.sqrt(lacking)
    nearby = ndimage.percentile_filter(np.where(clipped, usual, power), 15, 7)
    return grain.astype(np.float32), box_blur(np.sqrt(nearby / (usual + 1e-12)).clip(0.5, 1.5))


def _noise_like(samples: Planes) -> Planes:
    """Noise of unit power, with the samples' spectrum and their correlation between channels."""
    spectrum = np.square(abs(fft.fft2(samples))).mean((0, 1))
    lines = (np.arange(_GRAIN_TILE) * side / _GRAIN_TILE for side in spectrum.shape)
    grid = np.meshgrid(*lines, indexing="ij")
    spectrum = ndimage.map_coordinates(spectrum, grid, order=1, mode="grid-wrap")
    white = np.random.default_rng(0).standard_normal((3, _GRAIN_TILE, _GRAIN_TILE), np.float32)
    channels = samples.reshape(3, -1).astype(float)
    powers, axes = np.linalg.eigh(np.einsum("ap,bp->ab", channels, channels))
    mixed = mix_channels(axes * np.sqrt(powers.clip(0)) @ axes.T, white)
    noise = fft.ifft2(fft.fft2(mixed) * np.sqrt(spectrum)).real
    return noise / (noise.std() + 1e-12)


def _missing_grain(tone: Planes, light: _Light) -> Planes:
    """How much grain makes up the source's, under the new light. Black and white have none."""
    missing = np.sqrt((1 - light.same**2).clip(0))
    return missing * light.nearby_gain.clip(0, 1.5) * ramp(np.minimum(tone, 1 - tone), 0, 0.04)


def _sharpen(picture: Planes, amount: Planes | float) -> Planes:
    """An unsharp mask in which no pixel goes beyond its neighbours, so that there is no halo."""
    sharp = picture + amount * high_pass(picture)
    return sharp.clip(erode(picture), dilate(picture), out=sharp)
