"""Lining up an edit with its source, so that the two can be compared pixel by pixel.

Finding the frame of a picture that has too few outlines for `registration` to go by.

Where two pictures line up, any light leaves each small neighbourhood of one in proportion to the
other's. So this walks from no movement towards the zoom and shift at which that holds best.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from torch import Tensor

from .masks import resize_masks
from .registration import Frame, find_frame, is_small, resized
from .tensors import LARGEST_VAE_STRIDE, resize_pictures, rgb

GLANCE = 64
"""The side in pixels at which outlines are compared."""
LEAST_LIKENESS = 0.1
"""The correlation of outlines. Between 120 unrelated photographs it was at most 0.07."""
CLOSE_LOOK = 256
"""The side in pixels at which the ways to line up are compared."""
CLEARLY = 0.85
"""A crop is believed if it leaves less than this share of the whole frame's misfit."""

Window = tuple[slice, slice]


def aligned(
    source: Tensor, edited: Tensor, mask: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor | None]:
    """One source, its edit and its mask, as batches of one that show the same view at one size.

    The larger picture is averaged down to the smaller. An edit that fills the frame, or the middle
    of it, is not resampled to line it up.
    """
    whole, frame = source.shape[:2], find_frame(rgb(source), rgb(edited))
    window = shown_window(whole, rgb(source), rgb(edited))
    if (
        frame.is_found
        and (frame.moved or not is_small(edited))
        and not frame.is_a_crop(window, whole)
    ):
        edited, shown = frame.lined_up(edited, whole)
        window = _inside(shown)
        edited = edited[window]
    source, edited = source[None], edited[None]
    if mask is not None:
        mask = resize_masks(mask[None], source.shape[1:3])[:, window[0], window[1]]
    source = source[:, window[0], window[1]]
    size = min(source.shape[1:3], edited.shape[1:3], key=math.prod)
    source, edited = (resize_pictures(each, size, "area") for each in (source, edited))
    return source, edited, None if mask is None else resize_masks(mask, size)


def outlines(pictures: Tensor) -> Tensor:
    """Where each picture has edges, as a unit vector. A dot product of two is their correlation."""
    grey = resize_pictures(pictures, (GLANCE, GLANCE), "area").mean(-1)
    edges = (grey.diff(dim=1)[:, :, 1:].abs() + grey.diff(dim=2)[:, 1:].abs()).sqrt()
    fine = (edges - F.avg_pool2d(edges, 7, 1, 3, count_include_pad=False)).flatten(1)
    return F.normalize(fine - fine.mean(1, keepdim=True))


def shown_window(whole: Sequence[int], source: Tensor, edited: Tensor) -> Window:
    """The part of a source of size `whole` that its edit shows. `source` may be a smaller copy.

    That is all of it, stretched, unless its middle is clearly more like the edit: either scaled,
    or as a VAE crops it.
    """
    height, width = edited.shape[:2]
    scale = min(whole[0] / height, whole[1] / width)
    sizes = [tuple(whole), (max(1, round(height * scale)), max(1, round(width * scale)))]
    if 0 <= whole[0] - height < LARGEST_VAE_STRIDE and 0 <= whole[1] - width < LARGEST_VAE_STRIDE:
        sizes.append((height, width))
    everything, *crops = (_middle(whole, size) for size in dict.fromkeys(sizes))
    if not crops:
        return everything
    size = min(width, source.shape[1], CLOSE_LOOK), min(height, source.shape[0], CLOSE_LOOK)
    before, after = (Image.fromarray(each[..., 1].numpy()) for each in (source, edited))
    seen = _detail(after.resize(size))

    def misfit(window: Window) -> float:
        rows, columns = window
        box = np.array([columns.start, rows.start, columns.stop, rows.stop])
        box = box * np.tile(before.size, 2) / np.tile(whole[::-1], 2)
        return 1 - float((_detail(before.resize(size, box=tuple(box))) * seen).sum())

    crop = min(crops, key=misfit)
    return crop if misfit(crop) < CLEARLY * misfit(everything) - 1e-3 else everything


def _inside(shown: Tensor) -> Window:
    """The rows and columns that are mostly shown. The frame may be turned a little."""
    rows, columns = (shown.float().mean(axis) for axis in (1, 0))
    top, left = ((each > each.max() / 2).nonzero().flatten().tolist() for each in (rows, columns))
    return slice(top[0], top[-1] + 1), slice(left[0], left[-1] + 1)


def _detail(grey: Image.Image) -> NDArray[np.float32]:
    """Fine detail as a unit vector, evened out so that no one bold edge decides."""
    values = np.asarray(grey)
    detail = values - ndimage.uniform_filter(values, 5)
    detail /= np.sqrt(ndimage.uniform_filter(detail**2, 9).clip(0) + 1e-4)
    return detail / (np.sqrt(np.square(detail).sum()) + 1e-6)


def _middle(whole: Sequence[int], size: Sequence[int]) -> Window:
    top, left = (whole[0] - size[0]) // 2, (whole[1] - size[1]) // 2
    return slice(top, top + size[0]), slice(left, left + size[1])


SMALLEST = 16
STEPS, MOST_MOVES = (0.4, 0.2, 0.1, 0.05), 5
"""In pixels at the picture's edge, and how often each step may be taken."""
MOST_MISFIT, CLEARLY_SMALL_FRAMES = 0.4, 0.8
"""A frame is believed if its misfit is below the first, and below that share of a steady one's."""
STEADY = 0.25
"""A frame whose corners move fewer pixels has not moved."""
FLAT = 1e-3
"""The variance of a neighbourhood that has no outline."""


def find_small_frame(source: Tensor, edit: Tensor) -> Frame:
    """For two RGB pictures of one shape. Only a zoom and a shift of a few pixels are found."""
    size = min(source.shape[:2], edit.shape[:2])
    if min(size) < SMALLEST:
        return Frame()
    before, after = (resized(each, size).movedim(-1, 0)[None] for each in (source, edit))
    moves = torch.cat([torch.eye(3), -torch.eye(3)]) * 2 / max(size)
    best = torch.zeros(3)
    steady = least = _misfits(before, after, best[None]).item()
    for step in STEPS:
        for _ in range(MOST_MOVES):
            misfit, at = _misfits(before, after, best + step * moves).min(0)
            if misfit >= least:
                break
            best, least = best + step * moves[at], misfit.item()
        if not best.any():
            return Frame()
    frame = Frame(torch.linalg.inv(_matrices(best[None])[0])[:2])
    is_clear = least < min(MOST_MISFIT, CLEARLY_SMALL_FRAMES * steady)
    return frame if is_clear and frame.moved * max(size) >= STEADY else Frame()


def _matrices(trials: Tensor) -> Tensor:
    """From rows of zoom, x and y. Each takes a point of the edit to the source."""
    matrices = torch.eye(3).repeat(len(trials), 1, 1)
    matrices[:, :2, :2] *= 1 + trials[:, :1, None]
    matrices[:, :2, 2] = trials[:, 1:]
    return matrices


def _misfits(before: Tensor, after: Tensor, trials: Tensor) -> Tensor:
    """A thing that is in just one of the pictures counts for nothing."""
    sources = before.expand(len(trials), -1, -1, -1)
    grid = F.affine_grid(_matrices(trials)[:, :2], list(sources.shape), align_corners=False)
    moved = F.grid_sample(sources, grid, "bilinear", "border", align_corners=False)

    def covariance(one: Tensor, other: Tensor) -> Tensor:
        first, second, both = (F.avg_pool2d(each, 3, 1) for each in (one, other, one * other))
        return both - first * second

    old, new = covariance(moved, moved).clamp(min=0), covariance(after, after).clamp(min=0)
    unlike = 1 - covariance(moved, after).square() / (old * new + 1e-10)
    weights = old / (old + FLAT) * new / (new + FLAT)
    return (weights * unlike.clamp(min=1e-3).sqrt()).sum((1, 2, 3)) / (weights.sum((1, 2, 3)) + 1)
