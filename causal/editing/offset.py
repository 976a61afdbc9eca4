"""BD-CLS-Edit (Pan and Bareinboim 2025, algorithms 2 and 3) as an offset from the source's path."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice, pairwise

import torch
from torch import Tensor

from ..errors import CausalError, chosen
from .job import PROBE_CALLS, Job, Point
from .schedule import Level, Schedule
from .search import SEARCH_EFFORTS, Search
from .step import Step, denoise_near

FIRST_THETAS: dict[str, Callable[[Level], float]] = {
    "gentle start": lambda level: 0.2 if level.time > 0.7 else 1.0,  # the authors' released code
    "late start": lambda level: 0.0 if level.time > 0.75 else 1.0,  # the paper
    "full": lambda level: 1.0,
}
CHAIN_START_CALLS = 2
HOLD_ABOVE_TIME = 0.3
HOLD_FREE_SHARE = 0.3


def record_path(job: Job) -> Tensor:
    """The inversion: D_i for every level, from which the paper's noise maps follow."""
    recorded = job.latent.new_empty(len(job.schedule), *job.latent.shape)
    for i, point in enumerate(islice(job.source_path(None), len(job.schedule))):
        recorded[i] = point.denoised
        job.finish_step(point.denoised)
    return recorded


@dataclass(frozen=True)
class BDCLS:
    strength: float = 1.0
    """Multiplies every theta."""
    search: Search = SEARCH_EFFORTS["quick"]
    first_thetas: str = "gentle start"
    hold: bool = False
    """Damp the edit where the two prompts agree about the picture."""

    def __post_init__(self) -> None:
        if not 0 <= self.strength < math.inf:
            raise CausalError(f"strength is {self.strength}. Use 0 or more; 1 is the full edit.")
        chosen("first_thetas", self.first_thetas, FIRST_THETAS)

    @classmethod
    def ddpm_inversion(cls) -> "BDCLS":
        """The baseline of Huberman-Spiegelglas et al. (2024): the target prompt throughout."""
        return cls(search=SEARCH_EFFORTS["off"], first_thetas="full")

    def calls(self, schedule: Schedule, chained: bool, inverted: bool) -> int:
        steps = len(schedule)
        return (
            PROBE_CALLS
            + (steps if inverted else 2 * steps)
            + self.search.calls(steps)
            + chained * CHAIN_START_CALLS
            + sum(map(self._holds, schedule.levels))
        )

    def __call__(self, job: Job) -> tuple[Tensor, Tensor]:
        steps = len(job.schedule)
        searched, nudged = self.search.searched(steps), self.search.nudged(steps, job.seed)
        offset = torch.zeros_like(job.latent)
        reach = torch.zeros_like(job.latent[:, :1])
        thetas = []
        for i, (here, there) in enumerate(pairwise(job.source_path(job.probe()))):
            if i == 0 and job.chained:
                offset = self._chain_start(job, here, there)
            step = Step(job, here, there, offset, self.strength)
            theta = job.theta(FIRST_THETAS[self.first_thetas](here.level))
            if i < searched:
                theta = self.search.improve(step, theta, i in nudged)
            change = step.change(theta)
            offset = step.advance(change)
            if self._holds(here.level):
                reach = torch.maximum(reach, _disagreement(job, here))
                offset = offset * _held(reach)
            thetas.append(self.strength * theta)
            job.finish_step(here.denoised + change)
        return job.latent + offset, torch.stack(thetas, 1)

    def _holds(self, level: Level) -> bool:
        return self.hold and level.time > HOLD_ABOVE_TIME

    def _chain_start(self, job: Job, here: Point, there: Point) -> Tensor:
        """Chained noise carries the picture even at the top, so the edit must start displaced."""
        offset = torch.zeros_like(job.latent)
        for _ in range(CHAIN_START_CALLS):
            offset = Step(job, here, there, offset, self.strength).change(job.theta(1))
        return offset


def _disagreement(job: Job, point: Point) -> Tensor:
    """The size of D(c') - D(c) at each pixel of the source's path."""
    difference = denoise_near(job, point, 0.0, job.theta(1)) - point.denoised
    return difference.norm(dim=1, keepdim=True)


def _held(reach: Tensor) -> Tensor:
    limit = HOLD_FREE_SHARE * reach.amax(tuple(range(1, reach.ndim)), keepdim=True)
    return torch.where(limit > 0, reach / limit, 1.0).clamp(max=1)
