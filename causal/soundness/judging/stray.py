"""Stray change: what differs outside the regions that an edit should change, light apart."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from torch import Tensor

from ...editing.interface import HasRegions
from ...editing.planned_edit import PlannedEdit
from ...pictures.alignment import aligned
from ...pictures.masks import resize_masks
from ...pictures.tensors import resize_pictures

SIDE = 48
"""Pictures are compared at up to this many cells a side, so that grain and texture count little."""
PLAIN = 0.12
"""From this difference in some channel, of 1, a cell has plainly changed."""
MOST_SHARE = 0.04
"""An edit passes while no more of the picture than this has plainly changed."""
FITTED_SHARE, REFITS = 0.7, 4


@dataclass(frozen=True)
class Stray:
    share: float
    """Of the whole picture."""
    heat: Tensor = field(repr=False, compare=False)
    """Height x width, small. From 0 to 1, and above a half where a cell has plainly changed."""

    @property
    def passed(self) -> bool:
        return self.share <= MOST_SHARE

    @property
    def overlay(self) -> Tensor:
        """The heat map as a see-through picture, from yellow where it is slight to magenta."""
        heat = self.heat[..., None]
        return torch.cat(
            [torch.ones_like(heat), 1 - heat, heat, 0.7 * (2 * heat - 0.6).clamp(0, 1)], -1
        )

    def __str__(self) -> str:
        return f"{self.share:.0%} of the picture changed where nothing should"


def where_to_stay(editor: object, edits: Sequence[PlannedEdit]) -> dict[tuple[int, int], Tensor]:
    """By picture and variation, masks that are white where nothing should change.

    Nothing is known of an edit with a consequence that is left to the model: it may show anywhere.
    """
    whole = [edit for edit in edits if not edit.free]
    if not (whole and isinstance(editor, HasRegions)):
        return {}
    pairs = zip(whole, editor.regions(whole), strict=True)
    return {(edit.picture, edit.variation): 1 - region for edit, region in pairs}


def find_stray(source: Tensor, edited: Tensor, stays: Tensor) -> Stray:
    """For one RGB picture and its edit. `stays` is white where nothing should change.

    A cell is unchanged if it is as it was, or as the light has left the rest of the picture.
    """
    before, after, mask = aligned(source, edited, stays)
    assert mask is not None
    scale = min(1, SIDE / max(before.shape[1:3]))
    size = tuple(max(1, round(side * scale)) for side in before.shape[1:3])
    before, after = (resize_pictures(each, size, "area")[0].double() for each in (before, after))
    # Both ways, since a light that greys every colour would explain a thing that has vanished.
    unlit = torch.maximum(_misfit(before, after), _misfit(after, before))
    change = torch.minimum(_beyond_mixing(after - before, unlit < PLAIN / 2), unlit).float()
    change *= resize_masks(mask, size)[0] > 0.5
    return Stray((change > PLAIN).float().mean().item(), (change / (2 * PLAIN)).clamp(max=1))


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
