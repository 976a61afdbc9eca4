"""Depth by region: noisier levels that may change only where a changed factor shows.

Noisy levels let large things appear and vanish, and they also move what should stay. The regions
are found as in DiffEdit (Couairon et al. 2023), one for each changed factor.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import torch
import torch.nn.functional as F
from torch import Tensor

from ...errors import CausalError
from ..choices import DEPTH_NAMES
from .conditioning import Conditioning
from .schedule import Level, Schedule
from .state import Costs, Regional, SamplerState
from .steering import RowSteering

DEEP_STRIDE = 1.7
"""Each deep level has this many times the noise of the next cleaner one."""
LOOK_AT = 2.75
"""Regions are found at this many times the noise of the first ordinary level."""
LOOKS = 4
"""Two noises and their negatives."""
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
REGION_NOISE, DEEP_NOISE = 1, 2


@dataclass(frozen=True)
class Depth:
    levels: int = 4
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

    def passes(self, costs: Costs) -> int:
        """At most: rows with no region skip the levels that need one."""
        looks = LOOKS * (1 + costs.steering.maps) if self.needs_regions else 0
        levels = self.deep_levels(costs.setup.schedule)
        return looks * costs.unguided + sum(costs.source(at) + costs.target(at) for at in levels)


DEPTHS: dict[str, Depth | None] = dict(
    zip(
        DEPTH_NAMES,
        (
            None,
            Depth(),
            Depth(levels=5, threshold=0.25, elsewhere=0.6),
            Depth(levels=5, threshold=0.2, elsewhere=1, everywhere=1),
            Depth(levels=5, elsewhere=1, everywhere=5),
        ),
        strict=True,
    )
)
"""From the shallowest to the deepest."""


@dataclass(frozen=True, eq=False)
class Regions:
    deep: Tensor
    """1 where deep levels may change the picture, shaped to multiply the latent."""
    weight: Tensor
    """How much of the noisy levels' change each pixel gets."""
    prompts: Sequence[Conditioning]
    """For each row, the source with only the changes that have a region."""
    found: bool
    """Whether any row has one."""
    expected: Tensor
    """Rows x height x width of the latent: 1 where the picture should change."""
    regional: Sequence[Regional]


def find_regions(state: SamplerState, depth: Depth) -> Regions:
    maps, rows = _maps(state), state.steering.rows
    shares = (maps >= MATTERS).float().flatten(2).mean(2).T.tolist()  # Read back, to pick prompts.
    each = zip(rows, maps.unbind(1), shares, strict=True)
    deep, weights, prompts = zip(*(_row_regions(*row, depth) for row in each), strict=True)
    filled = [prompt or row.source for prompt, row in zip(prompts, rows, strict=True)]
    found = any(prompts), _expected(maps, rows), tuple(map(_regional, rows, shares))
    return Regions(torch.stack(deep), torch.stack(weights), filled, *found)


def _regional(row: RowSteering, shares: Sequence[float]) -> Regional:
    each = {name: share for group, share in zip(row.names, shares, strict=False) for name in group}
    return Regional(
        tuple(name for name, share in each.items() if 0 < share < WIDE),
        tuple(name for name, share in each.items() if share >= WIDE),
        tuple(name for name, share in each.items() if not share),
    )


def deep_mask(state: SamplerState, depth: Depth | None, regions: Regions | None) -> Tensor | None:
    """Rows x height x width of the latent: 1 where the deep levels may change the picture."""
    if depth is None or not depth.levels:
        return None
    deep = regions.deep if regions and not depth.everywhere else 1.0
    mask = torch.ones_like(state.latent[:, :1]) * deep * state.free
    return mask.reshape(len(mask), -1, *mask.shape[-2:]).amax(1)


def _row_regions(
    row: RowSteering, maps: Tensor, shares: Sequence[float], depth: Depth
) -> tuple[Tensor, Tensor, Conditioning | None]:
    """One row's region and weights, and the prompt for its deep levels if it has a region."""
    changed = len(row.only)
    local = [factor for factor in range(changed) if 0 < shares[factor] < WIDE]
    inside = torch.zeros_like(maps[0])
    for factor in local:
        inside = inside.maximum((maps[factor] >= depth.threshold).float())
    if row.with_withheld and shares[changed] < WIDE:
        # A cause's words also bring its consequences, so its region may hold a withheld one's.
        inside = inside * (maps[changed] < WITHHELD)
    matters = (maps[:changed].amax(0) / MATTERS).clamp(max=1) ** 2
    # If the prompts agree about the whole picture, there is nothing to go by.
    elsewhere = depth.elsewhere if any(shares[:changed]) else 1.0
    prompt = _local_changes(row, local, shares[:changed]) if local else None
    return inside, elsewhere + (1 - elsewhere) * matters, prompt


def _expected(maps: Tensor, rows: Sequence[RowSteering]) -> Tensor:
    flat = maps.reshape(*maps.shape[:2], -1, *maps.shape[-2:]).amax(2)
    is_wide = (flat >= MATTERS).float().mean((2, 3), keepdim=True) >= WIDE
    inside = flat >= torch.where(is_wide, STANDS_OUT, MATTERS)
    changed = torch.stack([inside[: len(row.only), at].any(0) for at, row in enumerate(rows)])
    reach = max(1, min(flat.shape[-2:]) // MAP_CELLS)  # A map is blurred, and misses thin ends.
    return F.max_pool2d(changed.float(), 2 * reach + 1, 1, reach)


def _maps(state: SamplerState) -> Tensor:
    """Maps x rows x 1 x latent size: how far each prompt moves D from the source's. Peaks are 1."""
    level, rows = state.setup.schedule.noisier(LOOK_AT), state.steering.rows
    sources = [row.source for row in rows]
    changes = [
        [row.mapped[at] if at < len(row.mapped) else row.source for row in rows]
        for at in range(state.steering.maps)
    ]
    gaps = state.latent.new_zeros(len(changes), *state.latent.shape)
    for noise in islice(_antithetic(state.noise(REGION_NOISE)), LOOKS):
        x = level.signal * state.latent + level.noise * noise
        before = state.model(x, level.sigma, 0.0, 1.0, (sources, sources))
        for gap, changed in zip(gaps, changes, strict=True):
            gap += state.model(x, level.sigma, 1.0, 1.0, (sources, changed)) - before
        state.show(before)
    maps = [_smoothed(gap.norm(dim=1, keepdim=True)) for gap in gaps]
    return torch.stack([each / peak(each).clamp(min=1e-12) for each in maps])


def _local_changes(row: RowSteering, local: Sequence[int], shares: Sequence[float]) -> Conditioning:
    """The prompt with only the local changes. A wide one would show as a patch in the region."""
    if len(local) == 1:
        return row.only[local[0]]
    return row.target if max(shares) < WIDE else row.all_but[shares.index(max(shares))]


def _antithetic(noise: Iterator[Tensor]) -> Iterator[Tensor]:
    for drawn in noise:
        yield drawn
        yield -drawn


def _smoothed(maps: Tensor) -> Tensor:
    reach = min(maps.shape[-2:]) // (2 * MAP_CELLS)
    flat = maps.reshape(-1, 1, *maps.shape[-2:])
    return F.avg_pool2d(flat, 2 * reach + 1, 1, reach, count_include_pad=False).view(maps.shape)


def peak(maps: Tensor) -> Tensor:
    """Each row's largest value, shaped to divide its map."""
    return maps.amax(tuple(range(1, maps.ndim)), keepdim=True)
