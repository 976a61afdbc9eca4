"""Ways in which the cells of two lined-up pictures differ. None of them needs weights."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ...pictures.registration import directions, resized

FITTED_SHARE, REFITS = 0.7, 4
PIXELS_A_CELL = 8
"""Outlines are compared at this size, at which grain and rain hardly show."""
COLOURED, OTHER_HUE = 0.07, 0.2
"""A cell has a hue from this chroma on. Two hues differ below this cosine."""
_CHROMA = torch.tensor([[1, -0.5, -0.5], [0, math.sqrt(0.75), -math.sqrt(0.75)]]).double()


def unlit_change(before: Tensor, after: Tensor, noticeable: float) -> Tensor:
    """How far each cell is both from what it was, and from what the new light would make of it."""
    # Both ways, since a light that greys every colour would explain a thing that has vanished.
    unlit = torch.maximum(_misfit(before, after), _misfit(after, before))
    return torch.minimum(_beyond_mixing(after - before, unlit < noticeable), unlit).float()


def recoloured(before: Tensor, after: Tensor) -> Tensor:
    """Whether each cell has taken another hue, which no cast over the whole picture explains."""
    old, new = before.sqrt(), after.sqrt()  # So that dark colours count as light ones do.
    uncast = new - (new - old).flatten(0, 1).median(0).values
    was, *readings = (each @ _CHROMA.T for each in (old, new, uncast))
    differs = [
        (now.norm(dim=-1) > COLOURED) & (F.cosine_similarity(was, now, dim=-1) < OTHER_HUE)
        for now in readings
    ]
    return (was.norm(dim=-1) > COLOURED) & differs[0] & differs[1]


def redrawn(before: Tensor, after: Tensor, grid: Sequence[int]) -> Tensor:
    """0 where a cell's outlines run as they did, and about 1 where they are unrelated."""
    size = [PIXELS_A_CELL * side for side in grid]
    old, new = (directions(resized(each, size)) for each in (before, after))
    both = torch.stack([2 * (old * new.conj()).real, old.abs().square() + new.abs().square()])
    shared, total = F.adaptive_avg_pool2d(both, (grid[0], grid[1])) + 0.1
    return 1 - shared / total


def _beyond_mixing(change: Tensor, is_lit: Tensor) -> Tensor:
    """A cell on an outline is partly its background, and takes part of that one's change."""
    lit = (change * is_lit[..., None]).movedim(-1, 0)
    most, least = (sign * F.max_pool2d(sign * lit, 3, 1, 1).clamp(min=0) for sign in (1, -1))
    return (change - change.clamp(least.movedim(0, -1), most.movedim(0, -1))).abs().amax(-1)


def _misfit(given: Tensor, wanted: Tensor) -> Tensor:
    """How far each cell is from the light that best fits most cells, by least trimmed squares.

    A light mixes the channels, bends the tones, and may grow smoothly across the picture.
    """
    height, width = given.shape[:2]
    y, x = torch.meshgrid(*(torch.linspace(-1, 1, n) for n in (height, width)), indexing="ij")
    place = torch.stack([torch.ones_like(x), x, y, x * x + y * y], -1).double().flatten(0, 1)
    colours, goals = given.flatten(0, 1), wanted.flatten(0, 1)
    own = colours.T[..., None]
    terms = torch.cat(
        [torch.cat([colours, place], 1).expand(3, -1, -1), own**2, own * place[:, 1:]], 2
    )
    kept = torch.arange(len(goals))
    for _ in range(REFITS):
        light = torch.linalg.lstsq(terms[:, kept], goals.T[:, kept, None], 1e-4, driver="gelsd")
        errors = ((terms @ light.solution).clamp(0, 1)[..., 0].T - goals).abs().amax(1)
        kept = errors.argsort(stable=True)[: math.ceil(FITTED_SHARE * len(errors))]
    return errors.view(height, width)
