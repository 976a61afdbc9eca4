"""Text to image, for when the share of pictures that show a thing must be the model's own."""

import math
from dataclasses import dataclass

from .baselines import SDEdit, sample_from
from .job import Job
from .method import Method
from .state import Output, SamplerState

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
