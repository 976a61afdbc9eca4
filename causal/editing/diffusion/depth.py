"""Depth by region: noisier levels that may change only where a changed factor shows.

Noisy levels let large things appear and vanish, and they also move what should stay. The regions
are found as in DiffEdit (Couairon et al. 2023), one for each changed factor.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ...errors import CausalError
from ..choices import DEPTH_NAMES
from .conditioning import Conditioning, per_row
from .looking import Glance, looks
from .path import Path
from .schedule import Level, Schedule
from .setup import Setup
from .state import Regional
from .steering import RowSteering, Steering

DEEP_STRIDE = 2.0
"""Each deep level has this many times the noise of the next cleaner one."""
MAP_CELLS = 16
"""Maps are smoothed to about this many cells a side, so that no speck sets their scale."""
MATTERS = 0.4
"""The share of a map's peak from which a factor plainly matters to a pixel."""
WIDE = 0.4
"""A factor that matters to this share of the picture, such as the weather, gets no region."""
WITHHELD = 0.5
"""Where a withheld thing's map reaches this share of its peak, no region extends."""
STANDS_OUT = 0.8
"""Below this share of its map's peak, a wide factor's changes are those of light, which the
check on stray change allows for by itself."""
NEAR = 0.2
"""The share of a thing's map from which a pixel may belong to the subject that it hangs on."""
UNSEEN = 0.2
"""A pixel is unseen if a level misses it by this share of the most that the look missed."""
REGIONAL_NOISE, WHOLE_NOISE = 2, 3


@dataclass(frozen=True)
class Depth:
    levels: int = 3
    """How many deep levels come before the schedule's own."""
    threshold: float = 0.4
    """A factor's region is where its map reaches this share of its peak."""
    elsewhere: float = 0.3
    """The share of the noisy levels' change that is let through where no factor matters."""
    everywhere: int = 0
    """How many of the deep levels, from the cleanest, make the whole edit on the whole picture."""

    def __post_init__(self) -> None:
        counts = 0 <= self.everywhere <= self.levels <= 10
        if not (counts and 0 <= self.threshold <= 1 and 0 <= self.elsewhere <= 1):
            raise CausalError(
                f"{self} is out of range. Use 0 to 10 levels, no more of them everywhere, and "
                "shares from 0 to 1."
            )

    @property
    def needs_regions(self) -> bool:
        return self.everywhere < self.levels or self.elsewhere < 1

    def deep_levels(self, schedule: Schedule) -> list[Level]:
        """Noisiest first. There are fewer if the schedule already starts from pure noise."""
        levels = (schedule.noisier(DEEP_STRIDE**n) for n in range(self.levels, 0, -1))
        return [level for level in dict.fromkeys(levels) if level != schedule.levels[0]]

    def paths(self, schedule: Schedule) -> tuple[Path, Path]:
        """The deep levels that edit only regions, and then those that edit the whole picture."""
        levels = tuple(self.deep_levels(schedule))
        cut = max(len(levels) - self.everywhere, 0)
        return Path(levels[:cut], REGIONAL_NOISE, is_plain=True), Path(levels[cut:], WHOLE_NOISE)


DEPTHS: dict[str, Depth | None] = dict(
    zip(
        DEPTH_NAMES,
        (
            None,
            Depth(),
            Depth(levels=4, threshold=0.25, elsewhere=0.6),
            Depth(levels=4, threshold=0.2, elsewhere=1, everywhere=1),
            Depth(levels=4, elsewhere=1, everywhere=4),
        ),
        strict=True,
    )
)
"""From the shallowest to the deepest."""


@dataclass(frozen=True, eq=False)
class Regions:
    """Of one row. Each tensor has a batch of 1, and is shaped to multiply the latent."""

    deep: Tensor
    """1 where deep levels may change the picture."""
    weight: Tensor
    """How much of the noisy levels' change each pixel gets."""
    held: Tensor
    """Near 1 around a thing that comes or goes, where its subject stands."""
    contrast: Tensor
    """How far the picture's own things stand out from what the words lead the model to expect."""
    start: Tensor
    """The offset that the wide factors start from, since they get no deep levels."""
    prompt: Conditioning | None
    """The source with only the changes that have a region, if any has."""
    expected: Tensor
    """1 x height x width of the latent: 1 where the picture should change."""
    regional: Regional


def find_regions(setup: Setup, steering: Steering, depth: Depth) -> list[Regions]:
    each = zip(steering.rows, looks(setup, steering), strict=True)
    return [_row_regions(row, look, depth) for row, look in each]


def noisy_weights(regions: Sequence[Regions], missed: Tensor) -> Tensor:
    """How much of the noisy levels' change each pixel gets, given what the first of them misses.

    Where that level cannot see the subject, it would draw one anew, and seldom in the same place.
    """
    parts = zip(*((row.weight, row.held, row.contrast) for row in regions), strict=True)
    weight, held, contrast = (torch.cat(part).to(missed.device) for part in parts)
    unseen = (_standing_out(_sizes(missed)) / (UNSEEN * contrast)).clamp(max=1) ** 2
    return weight * (1 - held * unseen)


def _regional(row: RowSteering, shares: Sequence[float]) -> Regional:
    each = {name: share for group, share in zip(row.names, shares, strict=False) for name in group}
    return Regional(
        tuple(name for name, share in each.items() if 0 < share < WIDE),
        tuple(name for name, share in each.items() if share >= WIDE),
        tuple(name for name, share in each.items() if not share),
    )


def _row_regions(row: RowSteering, look: Glance, depth: Depth) -> Regions:
    changed, sizes = len(row.only), _sizes(look.gaps)
    maps = sizes / peak(sizes).clamp(min=1e-12)
    shares = (maps >= MATTERS).float().flatten(1).mean(1).tolist()
    local = [factor for factor in range(changed) if 0 < shares[factor] < WIDE]
    wide = [factor for factor in range(changed) if shares[factor] >= WIDE]
    allowed = torch.ones_like(maps[:1])
    if row.with_withheld and shares[changed] < WIDE:
        # A cause's words also bring its consequences, so its region may hold a withheld one's.
        allowed = allowed * (maps[changed] < WITHHELD)
    matters = (maps[:changed].amax(0, keepdim=True) / MATTERS).clamp(max=1) ** 2
    # If the prompts agree about the whole picture, there is nothing to go by.
    elsewhere = depth.elsewhere if any(shares[:changed]) else 1.0
    # A gap is blurred, and would tint whatever stands out from the picture by more than it does.
    own = _sizes(look.missed)
    plain = 1 / (1 + (own / _some(sizes, wide).clamp(min=1e-6)) ** 4)
    return Regions(
        allowed * (_some(maps, local) >= depth.threshold).any(0),
        elsewhere + (1 - elsewhere) * matters,
        _held(maps, local, row.things) * min(1, 1.5 * (1 - elsewhere)),
        peak(own).clamp(min=1e-6),
        allowed * (plain * _some(look.gaps, wide)).sum(0),
        _local_changes(row, local, shares[:changed]) if local else None,
        _expected(maps[:changed], shares[:changed]),
        _regional(row, shares),
    )


def _held(maps: Tensor, local: Sequence[int], things: Sequence[int]) -> Tensor:
    """The fringe of each thing's map, less where another factor changes what is there."""
    nowhere, above = torch.zeros_like(maps[:1]), _standing_out(maps)
    above = above / peak(above).clamp(min=1e-12)
    thing, other = (
        torch.cat([nowhere, _some(above, [n for n in local if (n in things) == wanted])]).amax(0)
        for wanted in (True, False)
    )
    free = thing.maximum(other / MATTERS).clamp(max=1)
    return ((thing / NEAR).clamp(max=1) * (1 - free**2))[None]


def _some(maps: Tensor, positions: Sequence[int]) -> Tensor:
    return maps[torch.tensor(positions, dtype=torch.long)]


def _standing_out(maps: Tensor) -> Tensor:
    """Less each row's median. A photograph's texture gives every map a floor."""
    floor = maps.flatten(1).median(1).values
    return (maps - per_row(floor, maps)).clamp(min=0)


def _expected(maps: Tensor, shares: Sequence[float]) -> Tensor:
    limits = torch.tensor([STANDS_OUT if share >= WIDE else MATTERS for share in shares])
    changed = (flattened(maps) >= limits[:, None, None]).any(0, keepdim=True)
    reach = max(1, min(maps.shape[-2:]) // MAP_CELLS)  # A map is blurred, and misses thin ends.
    return F.max_pool2d(changed.float(), 2 * reach + 1, 1, reach)


def _local_changes(row: RowSteering, local: Sequence[int], shares: Sequence[float]) -> Conditioning:
    """The prompt with only the local changes. A wide one would show as a patch in the region."""
    if len(local) == 1:
        return row.only[local[0]]
    return row.target if max(shares) < WIDE else row.all_but[shares.index(max(shares))]


def _sizes(gaps: Tensor) -> Tensor:
    sizes = gaps.norm(dim=1, keepdim=True)
    reach = min(sizes.shape[-2:]) // (2 * MAP_CELLS)
    flat = sizes.reshape(-1, 1, *sizes.shape[-2:])
    return F.avg_pool2d(flat, 2 * reach + 1, 1, reach, count_include_pad=False).view(sizes.shape)


def flattened(masks: Tensor) -> Tensor:
    """From the latent's shape to rows x height x width."""
    return masks.reshape(len(masks), -1, *masks.shape[-2:]).amax(1)


def peak(maps: Tensor) -> Tensor:
    """Each row's largest value, shaped to divide its map."""
    return maps.amax(tuple(range(1, maps.ndim)), keepdim=True)
