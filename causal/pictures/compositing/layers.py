"""The small layers that turn a source into its edit, and their enlargement a strip at a time.

The grain and the sharpness that a new thing needs to sit among the source's own pixels.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from ..source import Pixels
from .changes import Focus, changed_share, focus_of
from .light import Light, jitter, light_of, with_colour
from .losses import agreement, patch_lines, softened, texture_of
from .planes import (
    Planes,
    around,
    as_planes,
    enlarged,
    fine,
    luma,
    ramp,
    resampled,
    resampler,
    resized,
    sampled,
    soft,
    strips,
    ycc,
)
from .redactions import must_go, redacted

PATCH, MOST_PATCHES = 16, 32
"""A patch's side in the source's pixels, and how many are looked at along each side."""
GRAIN_TILE = 256
MOST_GRAIN = 0.05
MOST_SHARPENING = 1.5


class Finish(NamedTuple):
    grain: Planes
    """A tile that repeats without a seam: the grain that the source has and the edit lacks."""
    strength: Planes
    """A coarse map of how strong the grain is in each part of the picture."""
    sharpening: float


def finish_of(pixels: NDArray[Any], edited: Planes, unedited: Planes) -> Finish:
    """Measured on patches from all over the source, of which the plainest show only grain."""
    rows, columns = (patch_lines(side, PATCH, MOST_PATCHES) for side in pixels.shape[:2])

    def patches(mosaic: Planes) -> Planes:
        return mosaic.reshape(3, *rows.shape, *columns.shape).transpose(0, 1, 3, 2, 4)

    def enlarged(picture: Planes) -> Planes:
        sides = zip(picture.shape[1:], pixels.shape[:2], (rows, columns), strict=True)
        return patches(resampled(picture, *(resampler(a, b)[at.ravel()] for a, b, at in sides)))

    source = patches(as_planes(pixels[np.ix_(rows.ravel(), columns.ravel())]))
    lost, detail = source - enlarged(unedited), enlarged(fine(unedited))
    sharpening = (lost * detail).sum() / (np.square(detail).sum() + 1e-6)
    grain, strength = _grain(source, enlarged(edited))
    return Finish(grain, strength, float(sharpening.clip(0, MOST_SHARPENING)))


def sharpened(picture: Planes, amount: Planes | float) -> Planes:
    """No pixel goes beyond its neighbours, so there is no halo."""
    sharp = picture + amount * fine(picture)
    return sharp.clip(around(picture, np.minimum), around(picture, np.maximum), out=sharp)


def _grain(source: Planes, edited: Planes) -> tuple[Planes, Planes]:
    """Patches are channels x down x across x height x width."""
    has, had = (each - soft(soft(soft(each))) for each in (edited, source))
    power, brightness = np.square(had).mean((0, 3, 4)), source.mean((0, 3, 4))
    clipped = (brightness < 0.03) | (brightness > 0.97)
    if clipped.all():
        return np.zeros((3, 1, 1), np.float32), np.zeros((1, 1), np.float32)
    plain = ~clipped & (power <= np.quantile(power[~clipped], 0.2))
    had, has, usual = had[:, plain], has[:, plain], power[plain].mean()
    lacking = np.clip(usual - np.median(np.square(has).mean((0, 2, 3))), 0, MOST_GRAIN**2)
    grain = _noise_like(had) * np.sqrt(lacking)
    nearby = ndimage.percentile_filter(np.where(clipped, usual, power), 15, 7)
    return grain.astype(np.float32), soft(np.sqrt(nearby / (usual + 1e-12)).clip(0.5, 1.5))


def _noise_like(samples: Planes) -> Planes:
    """Noise of unit power, as coarse and as colourful as the samples."""
    spectrum = np.square(abs(fft.fft2(samples))).mean((0, 1))
    lines = np.meshgrid(
        *(np.arange(GRAIN_TILE) * n / GRAIN_TILE for n in spectrum.shape), indexing="ij"
    )
    spectrum = ndimage.map_coordinates(spectrum, lines, order=1, mode="grid-wrap")
    white = np.random.default_rng(0).standard_normal((3, GRAIN_TILE, GRAIN_TILE), np.float32)
    channels = samples.reshape(3, -1).astype(float)
    powers, axes = np.linalg.eigh(np.einsum("ap,bp->ab", channels, channels))
    mixed = np.einsum("ab,b...->a...", axes * np.sqrt(powers.clip(0)) @ axes.T, white)
    noise = fft.ifft2(fft.fft2(mixed) * np.sqrt(spectrum)).real
    return noise / (noise.std() + 1e-12)


Strip = tuple[slice, Planes, Planes, Planes | float]
"""Some rows, the edit there at the source's size, how much of it to take, and the gain of the
source's detail in it."""
RELIT = 0.75
"""If this share of the picture changed, so does what the editor cropped away."""
LARGE = 1.25
"""An edit with sides this many times the layers' has detail that they cannot hold."""


class Layers(NamedTuple):
    """The edit is base + gain * source + strength * grain, and `share` of it is taken."""

    share: Planes
    base: Planes
    gain: Planes
    strength: Planes
    grain: Planes
    colour: Planes
    """How much of the source's colour goes into that sum."""
    new: Planes | None
    """How much of the edit itself to add, if it has more detail than `base` can hold."""
    cast: float
    """The usual strength of the cast that was taken off."""
    took_light: bool

    def in_strips(self, pixels: Pixels, edit: Pixels) -> Iterator[Strip]:
        size = pixels.shape[:2]
        grain = self.grain.take(range(size[1]), 2, mode="wrap")
        touched = resized(self.share.max(1, keepdims=True), (size[0], 1))
        wanted = [rows for rows in strips(size) if touched[rows].any()]
        weights = enlarged([self.share, self.strength, self.colour], size, "linear", wanted)
        # These share a kernel, since the base cancels the source's tone times the gain.
        terms = enlarged([*self.gain, *self.base], size, "cubic", wanted)
        drawn = None if self.new is None else _weighted(edit, self.new, size, wanted)
        for rows, (share, strength, colour), term in zip(wanted, weights, terms, strict=True):
            if drawn is not None:
                term[3:] += next(drawn)
            picture = as_planes(pixels[rows])
            if colour.min() < 0.99:
                picture = with_colour(picture, colour)
            picture *= term[:3]
            picture += term[3:]
            picture += strength * grain.take(np.r_[rows], 1, mode="wrap")
            yield rows, picture.clip(0, 1, out=picture), share, term[1]


def _weighted(
    edit: Pixels, weight: Planes, size: Sequence[int], rows: Sequence[slice]
) -> Iterator[Planes]:
    pieces = enlarged(list(np.moveaxis(edit, -1, 0)), size, "cubic", rows)
    return map(np.multiply, pieces, enlarged([weight], size, "cubic", rows))


def layers_of(
    pixels: Pixels,
    fitted: Planes,
    edit: Pixels,
    unedit: Pixels | None,
    is_wide: bool | None,
    shown: Planes | None,
) -> Layers | None:
    """At the size of `fitted`, the reduced source. There are none if nothing changed.

    `shown` is 0 where the editor cropped the frame.
    """
    size = fitted.shape[1:]
    after = sampled(edit, size)
    if unedit is None:
        cast, weight = focus_of(fitted, after, is_wide)
        after -= cast
        before, loss = softened(fitted, after), None
    else:
        before, (cast, weight) = sampled(unedit, size), Focus()
        loss = ycc(before - softened(fitted, before))
    texture, trust = texture_of(before), min(agreement(fitted, before), agreement(before, after))
    share = weight * changed_share(before, after, texture, trust, loss)
    shown = None if shown is None else resized(shown, size)
    if shown is not None and not is_wide and np.average(share, weights=shown) < RELIT:
        share *= shown
    large = bool((np.minimum(pixels.shape[:2], edit.shape[:2]) > LARGE * np.array(size)).any())
    cells = redacted(pixels, edit, before, after, large)
    if not (share.any() or cells.any()):
        # If what looked bold was only noise, a faint change may be the edit.
        was_narrowed = is_wide is None and np.ndim(weight) > 0
        return layers_of(pixels, fitted, edit, unedit, True, shown) if was_narrowed else None
    light, finish = light_of(before, after, share), finish_of(pixels, after, before)
    sharpening: Planes | float = finish.sharpening
    if cells.any():
        hidden = must_go(cells, share, light.same)
        share, light = np.maximum(share, hidden), light._replace(same=light.same * (1 - hidden))
        sharpening = sharpening * (1 - hidden)
    same, before = light.same, with_colour(before, light.colour)
    base = same * (after - light.gain * before - jitter(before, after, light, texture, trust))
    base += (1 - same) * (-cast if large else sharpened(after, sharpening))
    strength = resized(finish.strength, size) * _grain_wanted(luma(after), light)
    new = 1 - same if large else None
    return Layers(
        share,
        base,
        same * light.gain,
        strength,
        finish.grain,
        light.colour,
        new,
        float(np.median(abs(cast).max(0))),
        np.ndim(weight) == 0,
    )


def _grain_wanted(tone: Planes, light: Light) -> Planes:
    """As much as makes up the source's, under the new light. Black and white have none."""
    missing = np.sqrt((1 - light.same**2).clip(0))
    return missing * light.nearby_gain.clip(0, 1.5) * ramp(np.minimum(tone, 1 - tone), 0, 0.04)
