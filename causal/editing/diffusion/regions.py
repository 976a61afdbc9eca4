"""The masks in which a row's changes are made: from their places, or else from the model's maps.

A *map* shows where the model's estimates under two prompts disagree (DiffEdit, Couairon et al.
2023). DiffEdit averages over ten noises. Here the model is shown their mean: the picture itself.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from ...text.phrasing import join_and
from .backend import Meter, Setup
from .batch import SamplerJob, SamplerState
from .conditioning import THING_KINDS, Change, Conditioning, Kind, PromptPair, RowSteering
from .schedule import Depth

OVERSAMPLING = 4  # fine masks have this many points to a cell of the latent, each way
_WHOLE_PICTURE_KINDS = (Kind.LIGHT, Kind.FREE)
_MAP_NOISE_RATIOS = (2.5, 6.0)  # the first sees outlines, and the second heeds the words more
_MAP_BATCH_ROWS = 8  # unless the edit has more, so that maps take no more memory than it does
_MAP_SMOOTHING = 1 / 32  # a radius, as a share of the side; at least one cell
_THING_FLOOR = 0.5  # the quantile of a map that is mere texture, as a thing fills less than half
_ALTERATION_FLOOR = 0.1  # the same for an alteration, which may fill a portrait, as age does
_MAP_MARGIN = 1 / 16  # of the side, as a map only hints at what is altered
_PLACE_MARGIN = 1 / 64  # of the side, for blur and stray hairs around a given or detected place
_MIN_CHANGING_COVER = 0.2  # a cell may change if a place covers this share of it
_MIN_PROTECTED_COVER = 0.6  # a cell is protected if what stays covers this share of it
_CORE_THRESHOLD_FACTOR = 1.5  # finds a subject, or the middle of a thing to come
_MAX_THING_THRESHOLD = 0.5
_SUBJECT_RATIO = 0.5  # a cell is the subject's if a thing's map is below this share of its map
_STRIKING_LIGHT = 0.8  # above this share of its map's peak, light does more than tint


@dataclass(frozen=True, eq=False)
class Regions:
    """The masks of one row, from 0 to 1, at the latent's height x width."""

    masks: dict[Change, Tensor]  # where each change may alter shapes
    protected: Tensor
    reach: Tensor  # a fine mask of where any pixel may change
    summary: str  # a sentence on what placed each change

    def union(self, changes: Iterable[Change]) -> Tensor:
        """Where any of these changes may alter shapes."""
        return _union((self.masks[change] for change in changes), self.protected.shape)


def record_maps(job: SamplerJob, meter: Meter, of_light: bool = False) -> None:
    """Cache the estimates that `find_regions` reads, and if `of_light`, `expected_region` too."""
    missing = _missing_estimates(job, of_light)

    def estimate(state: SamplerState) -> None:
        setup, prompts = state.setup, [missing[at][1] for at in state.positions]
        levels = map(setup.schedule.at_ratio, _MAP_NOISE_RATIOS)
        first, second = (state.unguided(at.signal * state.latent, at, prompts) for at in levels)
        state.check((first + second) / 2, "its first look at the picture")
        setup.disk_cache.put([*map(_key, setup.marks, prompts)], torch.stack([first, second], 1))

    rows, others = [at for at, _ in missing], [[prompt] for _, prompt in missing]
    max_rows = max(len(job), _MAP_BATCH_ROWS)
    job.without_target().select(rows).run(estimate, meter, others, max_rows=max_rows)


def map_passes(job: SamplerJob, of_light: bool = False) -> int:
    """The passes that `record_maps` will take."""
    calls = len(_MAP_NOISE_RATIOS) * len(_missing_estimates(job, of_light))
    return calls * job.setup.backend.passes_per_call(1)


def find_regions(setup: Setup, at: int, row: RowSteering, depth: Depth) -> Regions:
    """Make the masks of the row at this position, once its maps are recorded."""
    height, width = setup.latent.shape[-2:]
    size = OVERSAMPLING * height, OVERSAMPLING * width
    protected = _union((place.coverage(size) for place in row.protected), size)
    empty = _union((place.coverage(size) for place in row.left_empty), size)
    masks, reach, placed_by = {}, torch.zeros(size), defaultdict[str, list[str]](list)
    for change in row.changes:
        if change.kind in _WHOLE_PICTURE_KINDS:
            masks[change], reach = torch.zeros(height, width), torch.ones(size)
            placed_by["all over the picture"] += change.names
            continue
        if change.place:
            fine = _dilate(change.place.coverage(size), _PLACE_MARGIN + depth.margin)
            spared, how = _spared(protected, fine), change.place.origin
        else:
            cells = _mask_from_map(setup, at, row, change, depth.threshold)
            fine = _dilate(_to_fine(cells), depth.margin)
            spared = _spared(protected.maximum(empty), fine)
            how = "by the model" if cells.any() else "nowhere, as the model saw no difference"
        placed_by[how] += change.names
        is_touched = _to_cells(fine) > _MIN_CHANGING_COVER
        masks[change] = (is_touched & (_to_cells(spared) < _MIN_PROTECTED_COVER)).float()
        reach = reach.maximum(fine * (1 - spared) * _to_fine(masks[change]))
        if change.kind is Kind.ALTER and depth.elsewhere:
            reach = reach.maximum(1 - spared)
    summary = "; ".join(f"{join_and(names)} {how}" for how, names in placed_by.items())
    is_protected = _to_cells(protected) >= _MIN_PROTECTED_COVER
    return Regions(masks, is_protected.float(), reach, f"Places: {summary}.")


def expected_region(setup: Setup, at: int, row: RowSteering) -> Tensor:
    """A mask of where the row at position `at` should change, from the maps recorded for it."""
    region = find_regions(setup, at, row, Depth()).union(row.changes)
    for change in (each for each in row.changes if each.kind in _WHOLE_PICTURE_KINDS):
        striking = (_map(setup, at, change.contrast) >= _STRIKING_LIGHT).float()
        region = region.maximum(_dilate(striking, _MAP_MARGIN))
    return region


def _missing_estimates(job: SamplerJob, of_light: bool) -> list[tuple[int, Conditioning]]:
    """The row's position and the prompt of each estimate that maps need and the cache lacks."""
    wanted = []
    for at, row in enumerate(job.steering.rows):
        unplaced = [change for change in row.changes if change.place is None]
        pairs = [c.contrast for c in unplaced if of_light or c.kind not in _WHOLE_PICTURE_KINDS]
        if row.subject and any(change.kind in THING_KINDS for change in unplaced):
            pairs.append(row.subject)
        wanted += [(at, prompt) for pair in pairs for prompt in pair]
    keys = [_key(job.setup.marks[at], prompt) for at, prompt in wanted]
    return [wanted[at] for at in job.setup.disk_cache.missing(keys)]


def _key(row_key: Hashable, prompt: Conditioning) -> Hashable:
    return "map", row_key, prompt.digest


def _map(setup: Setup, at: int, pair: PromptPair, quantile: float = _THING_FLOOR) -> Tensor:
    """The smoothed gap between two prompts' estimates, less texture's floor, with a peak of 1."""
    one, other = setup.disk_cache.get([_key(setup.marks[at], prompt) for prompt in pair])
    sizes = (one - other).flatten(1, -3).norm(dim=1, keepdim=True)
    radius = max(1, round(_MAP_SMOOTHING * min(sizes.shape[-2:])))
    smooth = F.avg_pool2d(sizes, 2 * radius + 1, 1, radius, count_include_pad=False)[:, 0]
    floor = smooth.flatten(1).quantile(quantile, 1, interpolation="lower")[:, None, None]
    is_everywhere = smooth.amax((1, 2), keepdim=True) < 2 * floor
    return _normalize(_normalize((smooth - floor * ~is_everywhere).clamp(min=0)).sum(0))


def _mask_from_map(
    setup: Setup, at: int, row: RowSteering, change: Change, threshold: float
) -> Tensor:
    """An alteration may show in several patches. A thing is one patch, clear of its subject."""
    if change.kind is Kind.ALTER:
        values = _map(setup, at, change.contrast, _ALTERATION_FLOOR)
        return _dilate((values > threshold).float(), _MAP_MARGIN)
    values = _map(setup, at, change.contrast)
    # Smoothing spreads a coarse map over its neighbours, so only its middle is trusted, and grown.
    spread = max(1, 1 / (_MAP_SMOOTHING * min(values.shape)))
    threshold = min(threshold * spread, _MAX_THING_THRESHOLD)
    subject = _map(setup, at, row.subject) if row.subject else torch.zeros_like(values)
    body = _heaviest_patch(subject, _CORE_THRESHOLD_FACTOR * threshold)
    if change.side and body.any():
        rows = body.any(1).nonzero()
        below_middle = torch.arange(len(body))[:, None] - (rows.min() + rows.max()) / 2
        values = _normalize(values * (change.side * below_middle > -1))
    if change.kind is Kind.REMOVE:  # The subject's map takes in what it holds, if more faintly.
        is_own = values >= (_SUBJECT_RATIO * subject).clamp(max=_MAX_THING_THRESHOLD)
        patch = _heaviest_patch(values * is_own, threshold)
        return _dilate(patch, _MAP_MARGIN * (spread > 1)) * is_own
    core = _heaviest_patch(values, _CORE_THRESHOLD_FACTOR * threshold)
    place = _dilate(core, _MAP_SMOOTHING * spread)
    return place * (1 - _spared(body, place))


def _heaviest_patch(values: Tensor, threshold: float) -> Tensor:
    """The connected component above the threshold that has most energy, with its holes filled."""
    labels, count = ndimage.label((values > threshold).numpy())
    if not count:
        return torch.zeros_like(values)
    weights = ndimage.sum_labels(values.square().numpy(), labels, range(1, count + 1))
    return torch.from_numpy(ndimage.binary_fill_holes(labels == 1 + weights.argmax())).float()


def _spared(staying: Tensor, place: Tensor) -> Tensor:
    """The mask of what stays, or nothing if the place lies mostly on it, like glasses on a face."""
    return staying * ((place * staying).sum() < place.sum() / 2)


def _normalize(maps: Tensor) -> Tensor:
    return maps / maps.amax((-2, -1), keepdim=True).clamp(min=1e-12)


def _union(masks: Iterable[Tensor], size: Sequence[int]) -> Tensor:
    return torch.stack([torch.zeros(*size), *masks]).amax(0)


def _dilate(mask: Tensor, share_of_side: float) -> Tensor:
    radius = round(share_of_side * math.sqrt(mask.numel()))
    return torch.from_numpy(ndimage.maximum_filter(mask.numpy(), 2 * radius + 1))


def _to_cells(fine: Tensor) -> Tensor:
    return F.avg_pool2d(fine[None], OVERSAMPLING)[0]


def _to_fine(cells: Tensor) -> Tensor:
    return cells.repeat_interleave(OVERSAMPLING, 0).repeat_interleave(OVERSAMPLING, 1)
