"""BD-CLS-Edit (Pan and Bareinboim 2025, algorithms 2 and 3) as an offset from the source's path."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, pairwise

import torch
from torch import Tensor

from ..errors import CausalError, chosen
from .depth import DEEP_NOISE, Depth, Regions, find_regions, peak
from .job import Costs, Job, Output, Point
from .schedule import LAYOUT_TIME, Level
from .search import SEARCH_EFFORTS, Search
from .step import Step, denoise_near

FIRST_THETAS: dict[str, Callable[[Level], float]] = {
    "gentle start": lambda level: 0.2 if level.time > 0.7 else 1.0,  # the authors' released code
    "late start": lambda level: 0.0 if level.time > 0.75 else 1.0,  # the paper
    "full": lambda level: 1.0,
}
CHAIN_START_CALLS = 2
HOLD_FREE_SHARE = 0.3


@dataclass(frozen=True)
class BDCLS:
    strength: float = 1.0
    """Multiplies every theta."""
    search: Search = SEARCH_EFFORTS["quick"]
    first_thetas: str = "gentle start"
    hold: bool = False
    """Damp the edit where the two prompts agree about the picture."""
    depth: Depth | None = None
    """Noisier levels before the schedule's, for the regions of the changed factors."""

    def __post_init__(self) -> None:
        if not 0 <= self.strength < math.inf:
            raise CausalError(f"strength is {self.strength}. Use 0 or more; 1 is the full edit.")
        chosen("first_thetas", self.first_thetas, FIRST_THETAS)

    @classmethod
    def ddpm_inversion(cls) -> "BDCLS":
        """The baseline of Huberman-Spiegelglas et al. (2024): the target prompt throughout."""
        return cls(search=SEARCH_EFFORTS["off"], first_thetas="full")

    @property
    def blends(self) -> bool:
        partial = self.strength != 1 or self.first_thetas == "gentle start"
        return self.strength > 0 and (partial or self.search.iterations > 0)

    @property
    def finds_regions(self) -> bool:
        return self.depth is not None and self.depth.needs_regions

    def passes(self, costs: Costs) -> int:
        setup, levels = costs.setup, costs.setup.schedule.levels
        return (
            costs.probe
            + (self.depth.passes(costs) if self.depth else 0)
            + (0 if costs.inverted else sum(map(costs.source, levels)))
            + sum(map(costs.target, levels))
            + self.search.passes(costs)
            + (CHAIN_START_CALLS * costs.target(levels[0]) if setup.chained else 0)
            + sum(costs.target(level) for level in levels if self._holds(level))
        )

    def __call__(self, job: Job) -> Output:
        steps, recorded = len(job.setup.schedule), job.probe()
        searched, nudged = self.search.searched(steps), self.search.nudged(steps, job.setup.seed)
        regions = find_regions(job, self.depth) if self.depth and self.finds_regions else None
        offset, reach, thetas = self._deep_start(job, regions), None, []
        path = chain(job.source_path(recorded), [job.path_end])
        for i, (here, there) in enumerate(pairwise(path)):
            weight = regions.weight if regions and here.level.time > LAYOUT_TIME else 1.0
            if i == 0 and job.setup.chained:
                # Chained noise carries the picture even at the top, so the edit starts displaced.
                for _ in range(CHAIN_START_CALLS):
                    offset = Step(job, here, there, offset, self.strength, weight).change(1.0)
            step = Step(job, here, there, offset, self.strength, weight)
            first = FIRST_THETAS[self.first_thetas](here.level)
            theta = self.search.improve(step, first, i in nudged) if i < searched else first
            offset = step.take(theta)
            if self._holds(here.level):
                reach = _disagreement(job, here, reach)
                offset = offset * _held(reach)
            thetas.append(self.strength * job.for_each_row(theta))
        return Output(job.latent + offset, torch.stack(thetas, 1), self._deep_mask(job, regions))

    def _deep_start(self, job: Job, regions: Regions | None) -> Tensor:
        """The offset that the deep levels leave for the first ordinary one."""
        offset = torch.zeros_like(job.latent)
        if self.depth is None:
            return offset
        schedule, sources = job.setup.schedule, [row.source for row in job.steering.rows]
        deep = self.depth.deep_levels(schedule)
        steps = zip(pairwise([*deep, schedule.levels[0]]), job.noise(DEEP_NOISE), strict=False)
        for i, ((level, cleaner), noise) in enumerate(steps):
            if regions is None or i >= len(deep) - self.depth.everywhere:
                ends, free = None, job.free
            elif regions.found:
                ends, free = (sources, regions.prompts), job.free * regions.deep
            else:
                continue
            x = level.signal * job.latent + level.noise * noise
            before = job.denoise(x, level, 0.0, ends)
            after = job.denoise(x + level.signal * offset, level, float(self.strength), ends)
            offset = offset.lerp(free * (after - before), 1 - level.kept(cleaner))
            job.finish_step(job.latent + offset)
        return offset

    def _deep_mask(self, job: Job, regions: Regions | None) -> Tensor | None:
        if self.depth is None or not self.depth.levels:
            return None
        deep = regions.deep if regions and not self.depth.everywhere else 1.0
        mask = torch.ones_like(job.latent[:, :1]) * deep * job.free
        return mask.reshape(len(mask), -1, *mask.shape[-2:]).amax(1)

    def _holds(self, level: Level) -> bool:
        return self.hold and level.time > LAYOUT_TIME


def _disagreement(job: Job, point: Point, so_far: Tensor | None) -> Tensor:
    """The largest size yet of D(c') - D(c) at each pixel of the source's path."""
    size = (denoise_near(job, point, 0.0, 1.0) - point.denoised).norm(dim=1, keepdim=True)
    return size if so_far is None else torch.maximum(so_far, size)


def _held(reach: Tensor) -> Tensor:
    limit = HOLD_FREE_SHARE * peak(reach)
    return torch.where(limit > 0, reach / limit, 1.0).clamp(max=1)
