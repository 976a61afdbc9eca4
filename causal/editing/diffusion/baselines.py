"""The editors that the paper compares with, and plain text-to-image sampling for surveys."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from typing_extensions import override

from ...errors import CausalError
from .backend import Meter, Setup
from .batch import Method, Output, SamplerJob, SamplerState
from .schedule import CLEAN, Level

SETTLING_STEPS = 8
_LANGEVIN_RHO = 0.6  # the correlation of the noise before and after each of those steps


@dataclass(frozen=True)
class SDEdit(Method):
    """Noise the picture to the first level, then sample under the target (Meng et al. 2022)."""

    @override
    def passes(self, job: SamplerJob) -> int:
        return job.target_passes(job.setup.schedule.levels)

    @override
    def __call__(self, state: SamplerState) -> Output:
        noise, top = state.noise(), state.setup.schedule.levels[0]
        return _sample_ddpm(state, top.add_noise(state.latent, next(noise)), noise)


@dataclass(frozen=True)
class DDS(Method):
    """Delta denoising score (Hertz et al. 2023): z -= rate (eps(z, c') - eps(x, c)).

    Each round takes one of the schedule's levels at random, and one noise for both latents.
    """

    rounds: int = 100
    rate: float = 0.2

    def __post_init__(self) -> None:
        if self.rounds < 1 or not 0 <= self.rate < math.inf:
            raise CausalError("DDS needs 1 round or more, and a rate of 0 or more.")

    @override
    def prepare(self, job: SamplerJob, meter: Meter) -> None:
        job.probe(meter)

    @override
    def passes(self, job: SamplerJob) -> int:
        levels = self._levels(job.setup)
        return job.probe_passes() + job.source_passes(levels) + job.target_passes(levels)

    @override
    def __call__(self, state: SamplerState) -> Output:
        offset = torch.zeros_like(state.latent)
        for level, e in zip(self._levels(state.setup), state.noise(), strict=False):
            x = level.add_noise(state.latent, e)
            source = state.denoise(x, level, 0.0)
            target = state.denoise(x + level.signal * offset, level, 1.0)
            eps_difference = level.signal / level.noise * (offset - (target - source))
            offset = offset - self.rate * state.free * eps_difference
            state.finish_step(state.latent + offset)
        return Output(state.latent + offset, offset.new_ones(len(offset), self.rounds))

    def _levels(self, setup: Setup) -> list[Level]:
        order = np.random.default_rng(setup.seed).integers(len(setup.schedule), size=self.rounds)
        return [setup.schedule.levels[at] for at in order]


@dataclass(frozen=True)
class Generate(Method):
    """Sample a new picture by DDPM, after some Langevin steps at the top level.

    In training, that level still holds a little of the picture (Lin et al. 2024), so the model
    reads pure noise as a grey picture and seldom draws bright things. The steps remove that bias.
    """

    @override
    def passes(self, job: SamplerJob) -> int:
        levels = job.setup.schedule.levels
        return job.target_passes(levels[:1] * SETTLING_STEPS + levels)

    @override
    def __call__(self, state: SamplerState) -> Output:
        top, noise, rho = state.setup.schedule.levels[0], state.noise(), _LANGEVIN_RHO
        x = top.noise * next(noise)
        for _ in range(SETTLING_STEPS):
            trace = top.signal * state.denoise(x, top, 1.0)
            x = trace + rho * (x - trace) + math.sqrt(1 - rho**2) * top.noise * next(noise)
        return _sample_ddpm(state, x, noise)


def _sample_ddpm(state: SamplerState, x: Tensor, noise: Iterator[Tensor]) -> Output:
    levels = state.setup.schedule.levels
    for level, cleaner in pairwise((*levels, CLEAN)):
        denoised = state.latent + state.free * (state.denoise(x, level, 1.0) - state.latent)
        x = level.ddpm_step(cleaner, x, denoised, next(noise))
        state.finish_step(denoised)
    return Output(x, x.new_ones(len(x), len(levels)))
