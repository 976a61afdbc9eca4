"""Finding the frame of a picture that has too few outlines for `registration` to go by.

Where two pictures line up, any light leaves each small neighbourhood of one in proportion to the
other's. So this walks from no movement towards the zoom and shift at which that holds best.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from .registration import Frame, resized

SMALLEST = 16
STEPS, MOST_MOVES = (0.4, 0.2, 0.1, 0.05), 5
"""In pixels at the picture's edge, and how often each step may be taken."""
MOST_MISFIT, CLEARLY = 0.4, 0.8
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
    is_clear = least < min(MOST_MISFIT, CLEARLY * steady)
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
