"""Lining up an edit with its source, when the editor has scaled it and perhaps cropped it."""

import math
from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor

from .masks import resize_masks
from .tensors import LARGEST_VAE_STRIDE, resize_pictures

GLANCE = 64
"""The side in pixels at which the ways to line up are compared."""

Window = tuple[slice, slice]


def aligned(
    source: Tensor, edited: Tensor, mask: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor | None]:
    """One source, its edit and its mask, as batches of one that show the same view at one size.

    The edit may show all of the source, its middle scaled, or its middle as a VAE crops it. The
    closest of those is taken, and the larger picture is averaged down to the smaller.
    """
    source, edited = source[None], edited[None]
    window = _window(source, edited)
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


def _window(source: Tensor, edited: Tensor) -> Window:
    whole, (height, width) = source.shape[1:3], edited.shape[1:3]
    scale = min(whole[0] / height, whole[1] / width)
    sizes = [tuple(whole), (max(1, round(height * scale)), max(1, round(width * scale)))]
    if 0 <= whole[0] - height < LARGEST_VAE_STRIDE and 0 <= whole[1] - width < LARGEST_VAE_STRIDE:
        sizes.append((height, width))
    windows = [_middle(whole, size) for size in dict.fromkeys(sizes)]
    if len(windows) == 1:
        return windows[0]

    def glance(picture: Tensor) -> Tensor:
        small = resize_pictures(picture, (GLANCE, GLANCE), "area")
        return small - small.mean((1, 2), keepdim=True)  # So that a change of light counts less.

    seen = glance(edited)
    return min(windows, key=lambda w: (glance(source[:, w[0], w[1]]) - seen).abs().mean().item())


def _middle(whole: Sequence[int], size: Sequence[int]) -> Window:
    top, left = (whole[0] - size[0]) // 2, (whole[1] - size[1]) // 2
    return slice(top, top + size[0]), slice(left, left + size[1])
