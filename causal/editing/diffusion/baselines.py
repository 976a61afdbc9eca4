"""The editors that the paper compares with. DDPM inversion is `BDCLS.ddpm_inversion`.

Text to image, for when the share of pictures that show a thing must be the model's own.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from ...errors import CausalError
from .backend import Meter, Setup
from .batch import Job, Method, Output, SamplerState, probe, probe_passes
from .schedule import CLEAN, Level


@dataclass(frozen=True)
class SDEdit(Method):
    """Meng et al. (2022): noise to the first level, then sample under the target, afresh."""

    def passes(self, job: Job) -> int:
        return job.target_passes(job.setup.schedule.levels)

    def __call__(self, state: SamplerState) -> Output:
        noise, top = state.noise(), state.setup.schedule.levels[0]
        return sample_from(state, top.signal * state.latent + top.noise * next(noise), noise)


def sample_from(state: SamplerState, x: Tensor, noise: Iterator[Tensor]) -> Output:
    """DDPM sampling under the target, from `x` at the first level."""
    levels = state.setup.schedule.levels
    for level, cleaner in pairwise((*levels, CLEAN)):
        denoised = state.denoise(x, level, 1.0)
        denoised = state.latent + state.free * (denoised - state.latent)
        kept = level.kept(cleaner)
        carried = kept / level.signal * x if kept else 0.0
        mean = cleaner.signal * (carried + (1 - kept) * denoised)
        x = mean + level.spread(cleaner) * next(noise)
        state.finish_step(denoised)
    return Output(x, x.new_ones(len(x), len(levels)))


@dataclass(frozen=True)
class DDS(Method):
    """Delta denoising score, Hertz et al. (2023): z -= rate (eps(z, c') - eps(x, c)).

    Each round takes one of the schedule's levels at random, and one noise for both latents.
    """

    rounds: int = 100
    rate: float = 0.2

    def __post_init__(self) -> None:
        if self.rounds < 1 or not 0 <= self.rate < math.inf:
            raise CausalError("DDS needs 1 round or more, and a rate of 0 or more.")

    def prepare(self, job: Job, meter: Meter) -> None:
        probe(job, meter)

    def passes(self, job: Job) -> int:
        levels = self._levels(job.setup)
        on_source = len(job) * sum(map(job.setup.passes_at, levels))
        return probe_passes(job) + on_source + job.target_passes(levels)

    def __call__(self, state: SamplerState) -> Output:
        offset = torch.zeros_like(state.latent)
        for level, noise in zip(self._levels(state.setup), state.noise(), strict=False):
            x = level.signal * state.latent + level.noise * noise
            source = state.denoise(x, level, 0.0)
            target = state.denoise(x + level.signal * offset, level, 1.0)
            eps_difference = level.signal / level.noise * (offset - (target - source))
            offset = offset - self.rate * state.free * eps_difference
            state.finish_step(state.latent + offset)
        return Output(state.latent + offset, offset.new_ones(len(offset), self.rounds))

    def _levels(self, setup: Setup) -> list[Level]:
        order = np.random.default_rng(setup.seed).integers(len(setup.schedule), size=self.rounds)
        return [setup.schedule.levels[at] for at in order]


SETTLING_STEPS, CARRIED = 8, 0.6


@dataclass(frozen=True)
class Generate(Method):
    """DDPM sampling, after Langevin steps at the top level.

    That level still holds a trace of the picture (Lin et al. 2024). A start from pure noise reads
    as the trace of a grey one, so bright things come too seldom. The steps put a trace back.
    """

    def passes(self, job: Job) -> int:
        settling = job.target_passes(job.setup.schedule.levels[:1] * SETTLING_STEPS)
        return settling + SDEdit().passes(job)

    def __call__(self, state: SamplerState) -> Output:
        top, noise = state.setup.schedule.levels[0], state.noise()
        x = top.noise * next(noise)
        for _ in range(SETTLING_STEPS):
            trace = top.signal * state.denoise(x, top, 1.0)
            x = trace + CARRIED * (x - trace) + math.sqrt(1 - CARRIED**2) * top.noise * next(noise)
        return sample_from(state, x, noise)
