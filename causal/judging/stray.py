"""Stray change: what differs outside the places that an edit should change, apart from the light.

The pictures are lined up and compared in coarse cells, so that grain and texture count little. That
needs no model, though a judge of photographs improves it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from ..editing.interface import HasRegions
from ..editing.planned_edit import PlannedEdit
from ..pictures.compositing.planes import EIGHT_CONNECTED
from ..pictures.masks import resize_masks
from ..pictures.registration import (
    AffineTransform,
    aligned,
    edge_orientations,
    estimate_affine,
    is_small,
)
from ..pictures.tensors import resize_pictures, scaled_size
from .asked import ChangeWords
from .judge import TUNING, ComparingJudge, PatchComparison

_CELLS = 48  # about how many lie along a side
_PATCH = 14  # pixels a side of a judge's patch, which is 2 x 2 cells
_REACH = 6  # cells that a thing's own change spreads from where its words fit
_TO_CHROMA = torch.tensor([[1, -0.5, -0.5], [0, math.sqrt(0.75), -math.sqrt(0.75)]]).double()


@dataclass(frozen=True)
class Stray:
    """How much of a picture changed that should not have, and where."""

    share: float  # of what should have stayed; in a small picture, of the whole
    heat: Tensor = field(repr=False, compare=False)  # a small map; above 0.5 where cells changed
    allowed: float = TUNING.allowed_in_small  # the largest share that passes
    frame: AffineTransform = field(default=AffineTransform(), compare=False)
    own: Tensor | None = field(default=None, repr=False, compare=False)
    """A small mask of the local change that was taken for the edit itself."""

    @property
    def passed(self) -> bool:
        """Whether the rest of the picture stayed."""
        return self.share <= self.allowed

    @property
    def excess(self) -> float:
        """The share as a multiple of what is allowed."""
        return self.share / self.allowed

    @property
    def overlay(self) -> Tensor:
        """The heat map as a translucent RGBA picture, from yellow where it is slight to magenta."""
        opacity = 0.7 * (2 * self.heat - 0.6).clamp(0, 1)
        return torch.stack([torch.ones_like(self.heat), 1 - self.heat, self.heat, opacity], -1)

    def __str__(self) -> str:
        return f"{self.share:.0%} of the picture changed where nothing should"


def stay_masks(editor: object, edits: Sequence[PlannedEdit]) -> dict[tuple[int, int], Tensor]:
    """By picture and variation, masks of what should not change, if the editor knows its regions.

    An edit with a consequence that is left to the model has none, since that may show anywhere.
    """
    planned = [edit for edit in edits if not edit.free]
    if not (planned and isinstance(editor, HasRegions)):
        return {}
    pairs = zip(planned, editor.regions(planned), strict=True)
    return {(edit.picture, edit.variation): 1 - region for edit, region in pairs}


def find_stray(
    source: Tensor,
    edited: Tensor,
    stays: Tensor | None = None,
    asked: ChangeWords = ChangeWords(),  # noqa: B008
    judge: object = None,
    frame: AffineTransform | None = None,
    excused: Tensor | None = None,
) -> Stray:
    """Measure the stray change in one RGB edit. `stays` is white where nothing should change.

    Without that mask, the edit's own place is found from the pictures and from what was `asked`.
    `excused` is a small mask that adds to that place, and `frame` saves lining the two up again.
    """
    if is_small(source) or is_small(edited):
        return _stray_in_small_picture(source, edited, stays, asked)
    frame = frame or estimate_affine(source, edited)
    patches = scaled_size(source.shape[:2], _CELLS / 2 / math.prod(source.shape[:2]) ** 0.5)
    before, after = frame.warp_pair(source, edited, [_PATCH * side for side in patches])
    seen = PatchComparison()
    if isinstance(judge, ComparingJudge):
        seen = judge.compare(before, after, asked.old, asked.new)
    if not frame.is_found and asked.is_wide:  # No light hides the view, so nothing is excused.
        asked, seen = ChangeWords(is_wide=True), PatchComparison(seen.unlike)
    return replace(_stray_in_photograph(before, after, stays, asked, seen, excused), frame=frame)


def _stray_in_small_picture(
    source: Tensor, edited: Tensor, stays: Tensor | None, asked: ChangeWords
) -> Stray:
    before, after, mask = aligned(source, edited, stays)
    size = scaled_size(before.shape[1:3], min(1, _CELLS / max(before.shape[1:3])))
    old, new = (resize_pictures(each[0], size, "area").double() for each in (before, after))
    change, plain = _change_beyond_light(old, new), TUNING.plain_change
    if mask is None:
        labels, shares = _label_patches(change > plain)
        is_speck = (labels > 0) & (shares[labels] < TUNING.speck_share)
        change *= ~(_largest(change > plain, asked.things, TUNING.max_thing_in_small) | is_speck)
    else:
        change *= resize_masks(mask[0], size) > 0.5
    return Stray((change > plain).float().mean().item(), (change / (2 * plain)).clamp(max=1))


def _stray_in_photograph(
    before: Tensor,
    after: Tensor,
    stays: Tensor | None,
    asked: ChangeWords,
    seen: PatchComparison,
    excused: Tensor | None,
) -> Stray:
    size = [2 * side // _PATCH for side in before.shape[:2]]

    def per_cell(values: Tensor) -> Tensor:
        return F.interpolate(values[None, None], size, mode="bilinear")[0, 0]

    old, new = (resize_pictures(each, size, "area").double() for each in (before, after))
    tones, edges = _change_beyond_light(old, new), per_cell(_edge_change(before, after))
    is_wide = asked.is_wide
    if is_wide is None:
        is_wide = tones.median().item() > TUNING.relit_change
    score = _score(tones, edges, None if seen.unlike is None else per_cell(seen.unlike), is_wide)
    recoloured = _changed_hue(old, new) & (edges < 0.4)
    changed = (score > 1) | recoloured
    if stays is not None:
        own = resize_masks(stays, size) <= 0.5
    elif seen.belongs is None:
        own = _largest(changed, min(asked.things, 2), TUNING.max_thing)
    else:
        own = _matching_words(changed, per_cell(seen.belongs), is_wide)
    if stays is None and excused is not None:
        own = own | (resize_masks(excused.float(), size) > 0)
    rest = max((~own).sum().item(), own.numel() / 6)
    heat = torch.maximum(score / 2, recoloured.float()).clamp(max=1) * ~own
    allowed = TUNING.allowed_in_local if stays is None else TUNING.allowed_in_mask
    allowed, intended = (TUNING.allowed_in_wide, None) if is_wide else (allowed, own & changed)
    strays = (
        Stray((cells & ~own).sum().item() / rest, heat, limit, own=intended)
        for cells, limit in ((score > 1, allowed), (recoloured, TUNING.allowed_recoloured))
    )
    return max(strays, key=lambda stray: stray.excess)


def _score(tones: Tensor, edges: Tensor, unlike: Tensor | None, is_wide: bool) -> Tensor:
    """Above 1 where a cell has changed. Each measure alone has false alarms, so they must agree.

    A new light moves the tones, so edges then count for more.
    """
    if is_wide and unlike is None:
        return torch.minimum(edges / 0.7, tones / 0.1)
    if is_wide and unlike is not None:
        return torch.minimum(edges / 0.6, unlike / 0.3)
    agreed = torch.minimum(edges / 0.4, tones / 0.08 if unlike is None else unlike / 0.15)
    if unlike is not None and unlike.quantile(0.3) > TUNING.redrawn_distance:
        return agreed
    return torch.maximum(torch.minimum(agreed, tones / 0.03), tones / 0.15)


def _change_beyond_light(before: Tensor, after: Tensor) -> Tensor:
    """How far each cell is both from what it was, and from what the new light would make of it."""
    # Both ways, since a light that greys every colour would explain a thing that has vanished.
    unlit = torch.maximum(_light_residuals(before, after), _light_residuals(after, before))
    # A cell on an outline is partly its background, and takes part of that one's change.
    change = (after - before).movedim(-1, 0)
    lit = change * (unlit < TUNING.plain_change / 2)
    most, least = (sign * F.max_pool2d(sign * lit, 3, 1, 1).clamp(min=0) for sign in (1, -1))
    return torch.minimum((change - change.clamp(least, most)).abs().amax(0), unlit).float()


def _light_residuals(given: Tensor, wanted: Tensor) -> Tensor:
    """How far each cell is from the light that best fits 70% of them, by least trimmed squares.

    A light mixes the channels, bends the tones, and may grow smoothly across the picture.
    """
    y, x = torch.meshgrid(*(torch.linspace(-1, 1, n) for n in given.shape[:2]), indexing="ij")
    place = torch.stack([torch.ones_like(x), x, y, x * x + y * y], -1).double().flatten(0, 1)
    colours, goals = given.flatten(0, 1), wanted.flatten(0, 1)
    own, shared = colours.T[..., None], torch.cat([colours, place], 1).expand(3, -1, -1)
    terms, kept = torch.cat([shared, own**2, own * place[:, 1:]], 2), torch.arange(len(goals))
    for _ in range(4):
        light = torch.linalg.lstsq(terms[:, kept], goals.T[:, kept, None], 1e-4, driver="gelsd")
        errors = ((terms @ light.solution).clamp(0, 1)[..., 0].T - goals).abs().amax(1)
        kept = errors.argsort(stable=True)[: math.ceil(0.7 * len(errors))]
    return errors.view(given.shape[:2])


def _changed_hue(before: Tensor, after: Tensor) -> Tensor:
    """Whether each cell has taken another hue, which no cast over the whole picture explains."""
    old, new = before.sqrt(), after.sqrt()  # So that dark colours count as light ones do.
    uncast = new - (new - old).flatten(0, 1).median(0).values
    chroma = torch.stack([old, new, uncast]) @ _TO_CHROMA.T
    differs = F.cosine_similarity(chroma[:1], chroma[1:], dim=-1) < TUNING.same_hue
    return (chroma.norm(dim=-1) > TUNING.min_chroma).all(0) & differs.all(0)


def _edge_change(before: Tensor, after: Tensor) -> Tensor:
    """0 where a patch's edges run as they did, and about 1 where they are unrelated."""
    size = [8 * side // _PATCH for side in before.shape[:2]]  # Grain and rain hardly show here.
    old, new = (edge_orientations(resize_pictures(each, size)) for each in (before, after))
    both = torch.stack([2 * (old * new.conj()).real, old.abs().square() + new.abs().square()])
    shared, total = F.avg_pool2d(both, 8) + 0.1
    return 1 - shared / total


def _matching_words(changed: Tensor, belongs: Tensor, is_wide: bool) -> Tensor:
    """The changed cells that the edit's words fit best, and those that are joined to them."""
    if not changed.any():
        return changed
    fit = torch.from_numpy(ndimage.uniform_filter(belongs.numpy(), 5))
    best = fit[changed].quantile(0.9).item()
    seeds = changed & (fit >= (max(0.6 * best, 3) if is_wide else min(0.6 * best, best)))
    near = ndimage.binary_dilation(changed.numpy(), EIGHT_CONNECTED, 2)
    return torch.from_numpy(ndimage.binary_dilation(seeds.numpy(), EIGHT_CONNECTED, _REACH, near))


def _label_patches(changed: Tensor) -> tuple[Tensor, Tensor]:
    """Each cell's patch of change, numbered from 1, and each patch's share of the picture."""
    labels = torch.from_numpy(ndimage.label(changed.numpy(), EIGHT_CONNECTED)[0]).long()
    shares = labels.flatten().bincount() / labels.numel()
    shares[0] = 0
    return labels, shares


def _largest(changed: Tensor, count: int, max_share: float) -> Tensor:
    labels, shares = _label_patches(changed)
    largest = (shares * (shares <= max_share)).topk(min(count, len(shares)))
    return torch.isin(labels, largest.indices[largest.values > 0])
