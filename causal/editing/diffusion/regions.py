"""From a row's places and the model's maps to the masks that its changes are made in.

The model's own maps: where in a picture two prompts disagree (DiffEdit, Couairon et al. 2023).

DiffEdit averages over ten noises. Here the model is shown their mean, which is the picture itself.
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

from ...pictures.places import Place
from ...text.phrasing import listed
from .backend import Meter, Setup
from .batch import Job, SamplerState
from .conditioning import THING_KINDS, Change, Conditioning, Kind, PromptPair, RowSteering, Steering
from .schedule import Depth

MAP_NOISES = (2.5, 6.0)
"""Ratios of noise to signal. The first sees outlines, and the second heeds the words more."""
SMOOTHING = 1 / 32
"""The radius that a map is averaged over, as a share of the side. It is at least one cell."""
FEWEST_AT_ONCE = 8


def record_maps(job: Job, wanted: Sequence[Iterable[PromptPair]], meter: Meter) -> None:
    """Shelve the model's estimate under each prompt of each row's pairs, unless it is there."""
    at_once = max(len(job), FEWEST_AT_ONCE)  # More would take more memory than the edits do.
    _lacking(job, wanted).run(_estimate, meter, lambda row: [row.target], most_rows=at_once)


def map_passes(job: Job, wanted: Sequence[Iterable[PromptPair]]) -> int:
    return len(MAP_NOISES) * len(_lacking(job, wanted)) * job.setup.backend.passes_per_call(1)


def map_of(setup: Setup, row: int, pair: PromptPair) -> Tensor:
    """Height x width of the latent, with a peak of 1. It is all 0 if the prompts agree.

    Texture gives every gap a floor, so the median is taken off before it is scaled.
    """
    one, other = setup.shelf.get([_key(setup.marks[row], prompt) for prompt in pair])
    sizes = (one - other).flatten(1, -3).norm(dim=1, keepdim=True)
    reach = max(1, round(SMOOTHING * min(sizes.shape[-2:])))
    smooth = F.avg_pool2d(sizes, 2 * reach + 1, 1, reach, count_include_pad=False)[:, 0]
    floor = smooth.flatten(1).median(1).values[:, None, None]
    is_even = smooth.amax((1, 2), keepdim=True) < 2 * floor  # It is all over the picture.
    return peaked(peaked((smooth - floor * ~is_even).clamp(min=0)).sum(0))


def peaked(maps: Tensor) -> Tensor:
    return maps / maps.amax((-2, -1), keepdim=True).clamp(min=1e-12)


def _lacking(job: Job, wanted: Sequence[Iterable[PromptPair]]) -> Job:
    """A row for each estimate to make, with its prompt as the target."""
    asked = [(at, prompt) for at, pairs in enumerate(wanted) for pair in pairs for prompt in pair]
    keys = [_key(job.setup.marks[at], prompt) for at, prompt in asked]
    new = [asked[at] for at in job.setup.shelf.lacking(keys)]
    rows = tuple(RowSteering(prompt, prompt) for _, prompt in new)
    return replace(job.of_source().select([at for at, _ in new]), steering=Steering(rows))


def _estimate(state: SamplerState) -> None:
    setup, prompts = state.setup, [row.target for row in state.steering.rows]
    estimates = [
        state.unguided(level.signal * state.latent, level, prompts)
        for level in map(setup.schedule.at_ratio, MAP_NOISES)
    ]
    state.check(sum(estimates[1:], estimates[0]) / len(estimates), "its first look at the picture")
    setup.shelf.put(list(map(_key, setup.marks, prompts)), torch.stack(estimates, 1))


def _key(mark: Hashable, prompt: Conditioning) -> Hashable:
    return "map", mark, prompt.digest


WIDE_KINDS = (Kind.LIGHT, Kind.FREE)
FINE = 4
"""Places are laid out at this many points to a cell of the latent, each way."""
SPARE = 1 / 64
"""Every given or detected place grows by this share of the side, for blur and stray hairs."""
TOUCHED = 0.2
"""A cell may change if a place covers this share of it."""
COVERED = 0.6
"""A cell is protected if what stays covers this share of it."""
PLAINLY = 1.5
"""Times the threshold: where a map plainly shows a subject, or the middle of a thing to come."""
HALF = 0.5
"""No threshold for a thing is higher than this."""
OUTWEIGHED = 0.5
"""A cell is the subject's if a thing's map is under this share of the subject's there."""
ROOM = 1 / 16
"""A map only hints at what is altered, so its place grows by this share of the side."""
STANDS_OUT = 0.8
"""Above this share of its map's peak, light does more than tint, as when a sun appears."""


@dataclass(frozen=True)
class Regional:
    """The changed factors of one row, by what placed each."""

    found_by: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Phrases such as "by the detector", each with its factors."""

    def __str__(self) -> str:
        said = "; ".join(f"{listed(names)} {how}" for how, names in self.found_by)
        return f"Places: {said}." if said else "Nothing was asked to change."


@dataclass(frozen=True, eq=False)
class Regions:
    """Of one row. Masks are height x width of the latent, from 0 to 1."""

    masks: dict[Change, Tensor]
    """Where each change may alter shapes."""
    protected: Tensor
    reach: Tensor
    """`FINE` times larger: where any pixel may change."""
    regional: Regional

    @property
    def union(self) -> Tensor:
        return torch.stack([torch.zeros_like(self.protected), *self.masks.values()]).amax(0)


def wanted_maps(row: RowSteering, of_light: bool = False) -> list[PromptPair]:
    """The pairs of prompts that `find_regions` reads, and `expected_region` too if `of_light`."""
    unplaced = [each for each in row.changes if each.place is None]
    pairs = [each.contrast for each in unplaced if of_light or each.kind not in WIDE_KINDS]
    has_things = any(each.kind in THING_KINDS for each in unplaced)
    return [*pairs, row.subject] if row.subject and has_things else pairs


def find_regions(setup: Setup, at: int, row: RowSteering, depth: Depth) -> Regions:
    """For the row at this position, once its maps are recorded."""
    height, width = setup.latent.shape[-2:]
    size = FINE * height, FINE * width
    protected, empty = _covered(row.protected, size), _covered(row.left_empty, size)
    masks, reach, found_by = {}, torch.zeros(size), dict[str, tuple[str, ...]]()
    for change in row.changes:
        if change.kind in WIDE_KINDS:
            masks[change], how = torch.zeros(height, width), "all over the picture"
            reach = torch.ones(size)
        else:
            if change.place:
                fine = _grown(change.place.coverage(size), SPARE + depth.margin)
                spared, how = protected, change.place.origin
            else:
                cells = _from_map(setup, at, row, change, depth.threshold)
                fine, spared = _grown(_enlarged(cells), depth.margin), protected.maximum(empty)
                how = "by the model" if cells.any() else "nowhere, as the model saw no difference"
            spared = _spared(spared, fine)
            masks[change] = ((_cells(fine) > TOUCHED) & (_cells(spared) < COVERED)).float()
            reach = reach.maximum(fine * (1 - spared) * _enlarged(masks[change]))
            if change.kind is Kind.ALTER and depth.elsewhere:
                reach = reach.maximum(1 - spared)
        found_by[how] = (*found_by.get(how, ()), *change.names)
    return Regions(
        masks, (_cells(protected) >= COVERED).float(), reach, Regional((*found_by.items(),))
    )


def expected_region(setup: Setup, at: int, row: RowSteering) -> Tensor:
    """1 where the row's edit should change the picture by more than a tint."""
    region = find_regions(setup, at, row, Depth()).union
    for change in (each for each in row.changes if each.kind in WIDE_KINDS):
        striking = (map_of(setup, at, change.contrast) >= STANDS_OUT).float()
        region = region.maximum(_grown(striking, ROOM))
    return region


def _from_map(setup: Setup, at: int, row: RowSteering, change: Change, threshold: float) -> Tensor:
    """A quality may show in several patches. A thing is one patch, on the side of its subject
    where the library expects it, and keeps clear of that subject."""
    values = map_of(setup, at, change.contrast)
    if change.kind is Kind.ALTER:
        return _grown((values > threshold).float(), ROOM)
    # Smoothing spreads a coarse map over its neighbours, so only its middle is trusted, and grown.
    spread = max(1, 1 / (SMOOTHING * min(values.shape)))
    threshold = min(threshold * spread, HALF)
    subject = map_of(setup, at, row.subject) if row.subject else torch.zeros_like(values)
    body = _heaviest_patch(subject, PLAINLY * threshold)
    if change.side and body.any():
        rows = body.any(1).nonzero()
        below_middle = torch.arange(len(body))[:, None] - (rows.min() + rows.max()) / 2
        values = peaked(values * (change.side * below_middle > -1))
    if change.kind is Kind.REMOVE:  # The subject's map takes in what it holds, if more faintly.
        is_own = values >= (OUTWEIGHED * subject).clamp(max=HALF)
        return _grown(_heaviest_patch(values * is_own, threshold), ROOM * (spread > 1)) * is_own
    place = _grown(_heaviest_patch(values, PLAINLY * threshold), SMOOTHING * spread)
    return place * (1 - _spared(body, place))


def _heaviest_patch(values: Tensor, threshold: float) -> Tensor:
    labels, count = ndimage.label((values > threshold).numpy())
    if not count:
        return torch.zeros_like(values)
    weights = ndimage.sum_labels(values.square().numpy(), labels, range(1, count + 1))
    return torch.from_numpy(ndimage.binary_fill_holes(labels == 1 + weights.argmax())).float()


def _spared(staying: Tensor, place: Tensor) -> Tensor:
    """Nothing, if the place lies mostly on what stays, as glasses do on a face."""
    return staying * ((place * staying).sum() < place.sum() / 2)


def _covered(places: Iterable[Place], size: Sequence[int]) -> Tensor:
    return torch.stack([torch.zeros(*size), *(place.coverage(size) for place in places)]).amax(0)


def _grown(mask: Tensor, share: float) -> Tensor:
    reach = round(share * math.sqrt(mask.numel()))
    return torch.from_numpy(ndimage.maximum_filter(mask.numpy(), 2 * reach + 1))


def _cells(fine: Tensor) -> Tensor:
    return F.avg_pool2d(fine[None], FINE)[0]


def _enlarged(cells: Tensor) -> Tensor:
    return cells.repeat_interleave(FINE, 0).repeat_interleave(FINE, 1)
