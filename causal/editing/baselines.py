"""The editors that the paper compares with. DDPM inversion is `BDCLS.ddpm_inversion`."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from ..errors import CausalError
from .job import PROBE_CALLS, Job
from .schedule import CLEAN, Schedule


@dataclass(frozen=True)
class SDEdit:
    """Meng et al. (2022): noise to the first level, then sample under the target, afresh."""

    def calls(self, schedule: Schedule, chained: bool, inverted: bool) -> int:
        return len(schedule)

    def __call__(self, job: Job) -> tuple[Tensor, Tensor]:
        noise = job.noise()
        top = job.schedule.levels[0]
        x = top.signal * job.latent + top.noise * next(noise)
        for level, cleaner in pairwise((*job.schedule.levels, CLEAN)):
            denoised = job.denoise(x, level.sigma, job.theta(1))
            denoised = job.latent + job.free * (denoised - job.latent)
            kept = level.kept(cleaner)
            carried = kept / level.signal * x if kept else 0.0
            mean = cleaner.signal * (carried + (1 - kept) * denoised)
            x = mean + level.spread(cleaner) * next(noise)
            job.finish_step(denoised)
        return x, x.new_ones(len(x), len(job.schedule))


@dataclass(frozen=True)
class DDS:
    """Delta denoising score, Hertz et al. (2023): z -= rate (eps(z, c') - eps(x, c)).

    Each round takes one of the schedule's levels at random, and one noise for both latents.
    """

    rounds: int = 100
    rate: float = 0.2

    def __post_init__(self) -> None:
        if self.rounds < 1 or not 0 <= self.rate < math.inf:
            raise CausalError("DDS needs 1 round or more, and a rate of 0 or more.")

    def calls(self, schedule: Schedule, chained: bool, inverted: bool) -> int:
        return PROBE_CALLS + 2 * self.rounds

    def __call__(self, job: Job) -> tuple[Tensor, Tensor]:
        job.probe()
        offset = torch.zeros_like(job.latent)
        order = np.random.default_rng(job.seed).integers(len(job.schedule), size=self.rounds)
        for at, noise in zip(order, job.noise(), strict=False):
            level = job.schedule.levels[at]
            x = level.signal * job.latent + level.noise * noise
            source = job.denoise(x, level.sigma, job.theta(0))
            target = job.denoise(x + level.signal * offset, level.sigma, job.theta(1))
            eps_difference = level.signal / level.noise * (offset - (target - source))
            offset = offset - self.rate * job.free * eps_difference
            job.finish_step(job.latent + offset)
        return job.latent + offset, offset.new_ones(len(offset), self.rounds)
