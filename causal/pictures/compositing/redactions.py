"""Finding where an editor destroyed detail, as by a blur, a pixelation or an erasure.

None of the source may show there, or print that was hidden on purpose could be read again. A VAE
garbles detail but leaves about as much of it, so only the amount is compared: its roughness. Arrays
of roughness are sizes x two scales x two measures x cells down x cells across.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ..tensors import Pixels, as_floats, strips
from ..tuning import TUNING
from .planes import (
    EIGHT_CONNECTED,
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
    resize,
    resize_rows,
)

_CELL = 2  # pixels of the reduced pictures, a side
_LINE = 13  # cells along a line of print
_MIN_PATCH = 32  # cells
_GAP = 3  # cells; gaps of twice this are closed
_REDUCED = 1.5  # only a source with so many times the reduced side can hold print too fine for it


def find_redactions(
    source: Pixels, edit: Pixels, before: Planes, after: Planes, is_large: bool
) -> Planes:
    """True in the cells whose detail was destroyed.

    `before` and `after` are the reduced source and edit. If the edit `is_large`, the two are also
    compared at the largest size that they share.
    """
    old, new = luma(before), luma(after)
    cells = [-(-side // _CELL) for side in old.shape]
    sizes = [[_roughness(each, cells) for each in (old, new)]]
    if is_large:
        shared = np.minimum(source.shape[:2], edit.shape[:2]).tolist()
        sizes.append([_roughness_in_strips(each, shared, cells) for each in (source, edit)])
    was, now = (np.stack(each) for each in zip(*sizes, strict=True))
    expected = was * resize(_contrast_gain(old, new), cells)
    usual = _usual_retention(expected, now)
    if usual[0, 0].mean() >= TUNING.erased_picture:
        is_credible = usual >= TUNING.min_expected_retention
        expected *= np.where(is_credible, usual.clip(max=1), 1)[..., None, None]
    elif (expected[0, 0, 0] > TUNING.visible_roughness).mean() > TUNING.min_rough_area:
        left = _retention(local_mean(expected[0, 0], 2), local_mean(now[0, 0], 2))
        return np.isinf(left) | (left < TUNING.intact)
    labels, left = _suspect_patches(expected, now)
    if not labels.any():
        return labels > 0
    # An outline that an editor moved a little leaves much of its patch's roughness. So does fine
    # print, of which the edit could show little. That is known by staying rough at full size.
    finest = box_blur(_full_size_roughness(source, cells))
    least = max(TUNING.print_roughness, TUNING.print_over_grain * np.quantile(finest, 0.1))
    is_print = (finest > least) & (2 * finest > box_blur(was[0, 0, 0]))
    is_print &= len(source) > _REDUCED * len(old)
    had, has = (_patch_means(each[:, 0], labels) for each in (expected, now))
    is_gone = ((has < TUNING.erased_patch * had) & (had > TUNING.visible_roughness)).any(0)
    sure = (is_gone | (_patch_means(is_print, labels)[0] > 0.5))[labels] & (labels > 0)
    close = _retention(box_blur(expected[:, 0]), box_blur(now[:, 0])).min(0)
    is_intact = np.isfinite(close) & (close > TUNING.intact)
    found = dilate(sure) & (left < TUNING.erased_nearby) & ~is_intact
    # Print may be too small to show in the edit at all. It goes with what is lost beside it.
    likely = found | (is_print & (np.isinf(left) | (left < TUNING.erased_nearby)))
    joined = ndimage.binary_propagation(found, EIGHT_CONNECTED, dilate(likely))
    return erode(dilate(joined & likely, _GAP), _GAP)


def redaction_mask(cells: Planes, mask: Planes, same: Planes) -> Planes:
    """From 0 to 1: where nothing of the source may stay, given the layers' `mask` and `same`.

    A patch of redacted cells in which the source would show goes whole, with a margin. A removed
    thing has mostly been replaced already, and its surroundings are left alone.
    """
    showing = resize(1 - mask * (1 - same), cells.shape, "area")
    labels, _ = ndimage.label(cells, EIGHT_CONNECTED)
    core = erode(cells, _GAP)
    inner = core | ~dilate(core, 3 * _GAP)  # A thin patch counts as a whole.
    shown, whole = _patch_means(np.stack([showing * inner, inner]), labels)
    leaks = (shown > TUNING.max_leak * whole)[labels] & cells
    replaced = erode(cells) * (resize(mask, cells.shape, "area") > 0.99)
    return resize(np.where(dilate(leaks), np.float32(1), replaced), mask.shape)


def _suspect_patches(expected: Planes, now: Planes) -> tuple[Planes, Planes]:
    """The patches that lost roughness, numbered from 1, and the least retention at each cell."""
    finer, coarser = _retention(local_mean(expected, 2), local_mean(now, 2)).swapaxes(0, 1)
    # A soft editor loses the finest scale alone. Whoever hides something takes the next one too.
    broad = ((finer < TUNING.erased_area) & (coarser < TUNING.erased_nearby)).any(0)
    # A line or two of small print has no next scale. Such a loss counts if it is a rare one.
    lines = (
        _retention(*(ndimage.uniform_filter1d(each[:, 0], _LINE, axis) for each in (expected, now)))
        for axis in (-1, -2)
    )
    along = np.minimum(*lines).min(0)
    narrow = along < TUNING.erased_line
    is_rare = (narrow & ~dilate(broad, _GAP)).mean() < TUNING.max_erased_lines
    labels, _ = ndimage.label(broad | (narrow & is_rare), EIGHT_CONNECTED)
    is_large = np.bincount(labels.ravel()) >= _MIN_PATCH
    return labels * is_large[labels], np.minimum(finer.min(0), along)


def _patch_means(planes: Planes, labels: Planes) -> Planes:
    """Planes x labels."""
    sums = [np.bincount(labels.ravel(), plane) for plane in planes.reshape(-1, labels.size)]
    return np.stack(sums) / np.bincount(labels.ravel()).clip(1)


def _contrast_gain(old: Planes, new: Planes) -> Planes:
    """By how much the light has scaled contrast, from shapes so broad that they outlast a blur."""
    was, now = (local_mean(abs(band_pass(downsample(each, 16))), 8) for each in (old, new))
    return ((now + 1e-4) / (was + 1e-4)).clip(TUNING.min_expected_retention, 1)


def _usual_retention(expected: Planes, now: Planes) -> Planes:
    """For each size, scale and measure, the share that is left in the picture's better half."""
    shares = np.ones(expected.shape[:-2], np.float32)
    for at in np.ndindex(shares.shape):
        if (is_visible := expected[at] > TUNING.visible_roughness).any():
            shares[at] = np.quantile(now[at][is_visible] / expected[at][is_visible], 0.6)
    return shares


def _retention(expected: Planes, now: Planes) -> Planes:
    """The share that is left, by the lesser measure. Infinite where the source has no detail."""
    return np.where(expected > TUNING.visible_roughness, now / (expected + 1e-9), np.inf).min(-3)


def _roughness(grey: Planes, cells: Sequence[int]) -> Planes:
    """At one size. The second measure is of diagonal detail, which a pixelation's blocks lack."""

    def measures(plane: Planes) -> Planes:
        corners = np.diff(np.diff(np.pad(plane, ((0, 1), (0, 1)), "edge"), axis=0), axis=1)
        return resize(abs(np.stack([high_pass(plane), corners / 2])), cells, "area")

    return np.stack([measures(grey), measures(downsample(grey, 2))])


def _roughness_in_strips(pixels: Pixels, size: Sequence[int], cells: Sequence[int]) -> Planes:
    rough = np.empty((2, 2, *cells), np.float32)
    for rows in strips(cells, cells[0] * cells[1] * 2**20 // (size[0] * size[1])):
        lines = slice(*(row * size[0] // cells[0] for row in (rows.start, rows.stop)))
        grey = resize_rows(pixels, size, "cubic", lines, lambda strip: luma(as_planes(strip)))
        rough[..., rows, :] = _roughness(grey, (rows.stop - rows.start, cells[1]))
    return rough


def _full_size_roughness(pixels: Pixels, cells: Sequence[int]) -> Planes:
    """For speed it is read from green alone, along three rows of each cell."""
    rows = np.linspace(0, len(pixels) - 1, 3 * cells[0]).round().astype(int)
    bends = ndimage.correlate1d(as_floats(pixels[rows, :, 1]).numpy(), np.array([-1, 2, -1]) / 3)
    return resize(np.abs(bends, out=bends), cells, "area")
