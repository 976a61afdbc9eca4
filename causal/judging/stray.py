"""Stray change: what differs outside the places that an edit should change, light apart.

Ways in which the cells of two lined-up pictures differ. None of them needs weights.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from ..editing.interface import HasRegions
from ..editing.planned_edit import PlannedEdit
from ..pictures.alignment import aligned
from ..pictures.masks import resize_masks
from ..pictures.registration import Frame, directions, find_frame, is_small, resized
from ..pictures.tensors import resize_pictures
from .asked import Asked
from .judge import Compares, Look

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


SIDE = 48
"""Pictures are compared at about this many cells a side, so that grain and texture count little."""
PLAIN = 0.12
"""From this difference in some channel, of 1, a cell has plainly changed."""
MOST_SMALL, MOST_MASKED, MOST_LOCAL, MOST_WIDE, MOST_RECOLOURED = 0.04, 0.05, 0.12, 0.13, 0.03
"""The share of the rest that may change: in a small picture; under a mask; beside a local change;
under a new light; and in hue alone."""
SPECK, LARGEST_IN_SMALL, LARGEST_THING = 0.025, 0.22, 0.45
"""Shares of the picture, for patches of change that nothing but their size can explain."""
REACH = 6
"""A thing's own change spreads so many cells from where its words fit."""
REDRAWN = 0.09
"""If even the least changed patches are so unlike, all was drawn anew, if in the same tones."""
RELIT = 0.02
"""Where words do not say, a change is wide if no smooth light explains most cells this well."""

_AROUND = np.ones((3, 3), bool)


@dataclass(frozen=True)
class Stray:
    share: float
    """Of what should have stayed. In a small picture, of the whole."""
    heat: Tensor = field(repr=False, compare=False)
    """Height x width, small. From 0 to 1, and above a half where a cell has plainly changed."""
    allowed: float = MOST_SMALL
    frame: Frame = field(default=Frame(), compare=False)
    own: Tensor | None = field(default=None, repr=False, compare=False)
    """As `heat`, and true where a local change was found."""

    @property
    def passed(self) -> bool:
        return self.share <= self.allowed

    @property
    def excess(self) -> float:
        """Above 1 if it fails."""
        return self.share / self.allowed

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


def find_stray(
    source: Tensor,
    edited: Tensor,
    stays: Tensor | None = None,
    asked: Asked = Asked(),  # noqa: B008
    judge: object = None,
) -> Stray:
    """For one RGB picture and its edit. `stays` is white where nothing should change.

    Without it, the edit's own place is found from the pictures and from what was `asked`.
    """
    if is_small(source) or is_small(edited):
        return _in_a_small_picture(source, edited, stays, asked)
    frame = find_frame(source, edited)
    scale = SIDE / 2 / (source.shape[0] * source.shape[1]) ** 0.5
    coarse = [max(1, round(side * scale)) for side in source.shape[:2]]
    before, after = frame.side_by_side(source, edited, [14 * side for side in coarse])
    look = (
        judge.compare(before, after, asked.old, asked.new)
        if isinstance(judge, Compares)
        else Look()
    )
    if not frame.is_found and asked.is_wide:  # No light hides the view, so nothing is excused.
        asked, look = Asked(is_wide=True), Look(look.unlike)
    return replace(_in_a_photograph(before, after, coarse, stays, asked, look), frame=frame)


def _in_a_small_picture(
    source: Tensor, edited: Tensor, stays: Tensor | None, asked: Asked
) -> Stray:
    """A cell is unchanged if it is as it was, or as the light has left the rest of the picture."""
    before, after, mask = aligned(source, edited, stays)
    scale = min(1, SIDE / max(before.shape[1:3]))
    size = tuple(max(1, round(side * scale)) for side in before.shape[1:3])
    before, after = (resize_pictures(each, size, "area")[0].double() for each in (before, after))
    change = unlit_change(before, after, PLAIN / 2)
    if mask is None:
        changed = change > PLAIN
        change *= ~(_largest(changed, asked.things, LARGEST_IN_SMALL) | _specks(changed))
    else:
        change *= resize_masks(mask, size)[0] > 0.5
    return Stray((change > PLAIN).float().mean().item(), (change / (2 * PLAIN)).clamp(max=1))


def _in_a_photograph(
    before: Tensor,
    after: Tensor,
    coarse: Sequence[int],
    stays: Tensor | None,
    asked: Asked,
    look: Look,
) -> Stray:
    size = 2 * coarse[0], 2 * coarse[1]

    def cells(values: Tensor) -> Tensor:
        return F.interpolate(values[None, None], size, mode="bilinear")[0, 0]

    old, new = (resize_pictures(each[None], size, "area")[0].double() for each in (before, after))
    tones, lines = unlit_change(old, new, PLAIN / 2), cells(redrawn(before, after, coarse))
    is_wide = tones.median().item() > RELIT if asked.is_wide is None else asked.is_wide
    unlike = None if look.unlike is None else cells(look.unlike)
    strength = _strength(tones, lines, unlike, is_wide)
    other_hue = recoloured(old, new) & (lines < 0.4)
    changed = (strength > 1) | other_hue
    if stays is not None:
        own = resize_masks(stays[None], size)[0] <= 0.5
    elif look.belongs is None:
        own = _largest(changed, min(asked.things, 2), LARGEST_THING)
    else:
        own = _named(changed, cells(look.belongs), is_wide)
    rest = max((~own).sum().item(), own.numel() / 6)
    heat = torch.maximum(strength / 2, other_hue.float()).clamp(max=1) * ~own
    allowed = MOST_WIDE if is_wide else MOST_LOCAL if stays is None else MOST_MASKED
    found = (
        Stray((each & ~own).sum().item() / rest, heat, most, own=None if is_wide else own & changed)
        for each, most in ((strength > 1, allowed), (other_hue, MOST_RECOLOURED))
    )
    return max(found, key=lambda stray: stray.excess)


def _strength(tones: Tensor, lines: Tensor, unlike: Tensor | None, is_wide: bool) -> Tensor:
    """Above 1 where a cell has changed. A new light moves tones, and so only outlines then count.

    Each measure alone has false alarms, so they must agree.
    """
    if is_wide:
        return (
            torch.minimum(lines / 0.7, tones / 0.1)
            if unlike is None
            else torch.minimum(lines / 0.6, unlike / 0.3)
        )
    if unlike is not None and unlike.quantile(0.3) > REDRAWN:
        return torch.minimum(lines / 0.4, unlike / 0.15)
    agreed = torch.minimum(lines / 0.4, tones / 0.03)
    agreed = torch.minimum(agreed, tones / 0.08 if unlike is None else unlike / 0.15)
    return torch.maximum(agreed, tones / 0.15)


def _named(changed: Tensor, belongs: Tensor, is_wide: bool) -> Tensor:
    """The changed cells that the words fit best, and those that are joined to them."""
    if not changed.any():
        return changed
    fit = torch.from_numpy(ndimage.uniform_filter(belongs.numpy(), 5))
    best = fit[changed].quantile(0.9).item()
    seeds = changed & (fit >= (max(0.6 * best, 3) if is_wide else min(0.6 * best, best)))
    within = ndimage.binary_dilation(changed.numpy(), _AROUND, 2)
    return torch.from_numpy(ndimage.binary_dilation(seeds.numpy(), _AROUND, REACH, within))


def _patches(changed: Tensor) -> tuple[Tensor, Tensor]:
    """Each cell's patch of change, from 1, and each patch's share of the picture."""
    labels = torch.from_numpy(ndimage.label(changed.numpy(), _AROUND)[0]).long()
    shares = labels.flatten().bincount() / labels.numel()
    shares[0] = 0
    return labels, shares


def _largest(changed: Tensor, count: int, most: float) -> Tensor:
    labels, shares = _patches(changed)
    largest = (shares * (shares <= most)).topk(min(count, len(shares)))
    return torch.isin(labels, largest.indices[largest.values > 0])


def _specks(changed: Tensor) -> Tensor:
    labels, shares = _patches(changed)
    return changed & (shares[labels] < SPECK)
