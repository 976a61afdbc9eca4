"""A denoiser that is known in closed form, and textbook inversion and sampling to compare with."""

from dataclasses import dataclass, field
from functools import partial

import torch

from causal.editing.diffusion import (
    BDCLS,
    SEARCH_EFFORTS,
    Conditioning,
    Meter,
    Schedule,
    Setup,
)
from causal.editing.diffusion.backend import Loaded, torch_ran_out_of_memory
from causal.editing.diffusion.batch import SamplerJob
from causal.editing.diffusion.bdcls import SourcePath
from causal.editing.diffusion.conditioning import mix, per_row, stack
from causal.pictures.batch_index import BatchIndex

_ALPHAS = torch.cumprod(1 - torch.linspace(0.00085**0.5, 0.012**0.5, 1000).double() ** 2, 0)
SIGMAS = ((1 - _ALPHAS) / _ALPHAS).sqrt().tolist()
VARIANCE = 0.3
searching = partial(BDCLS, search=SEARCH_EFFORTS["quick"], first_thetas="gentle start", depth=None)
"""The authors' method, which blends prompts and has one depth for the whole picture."""


def posterior_mean(x, signal, noise, centre):
    """E[clean | x], when each element of clean is normal around centre - 1 or centre + 1."""
    total = signal**2 * VARIANCE + noise**2
    residual = x - signal * centre
    side = torch.tanh(signal * residual / total)
    return centre + side + signal * VARIANCE / total * (residual - signal * side)


def guided(x, signal, noise, centre, cfg):
    negative = posterior_mean(x, signal, noise, 0.0)
    return negative + cfg * (posterior_mean(x, signal, noise, centre) - negative)


def plain_edit(clean, noisy, levels, source, targets):
    """Algorithm 2, then DDPM sampling with its noise maps, with nothing simplified.

    `levels` holds (signal, noise) pairs, noisiest first; `noisy` holds x_t at each. `source` and
    each step's entry in `targets` map (x, signal, noise) to the estimate of the clean latent.
    """
    levels, noisy = [*levels, (1.0, 0.0)], [x.double() for x in (*noisy, clean)]

    def posterior(denoise, x, t):
        (a_t, s_t), (a_s, s_s) = levels[t], levels[t + 1]
        alpha = a_t / a_s
        beta = s_t**2 - alpha**2 * s_s**2
        mean = alpha * s_s**2 / s_t**2 * x + a_s * beta / s_t**2 * denoise(x, a_t, s_t)
        return mean, (beta * s_s**2 / s_t**2) ** 0.5 or 1.0  # The last residual is kept unscaled.

    maps = []
    for t in range(len(targets)):
        mean, deviation = posterior(source, noisy[t], t)
        maps.append((noisy[t + 1] - mean) / deviation)
    x = noisy[0]
    for t, target in enumerate(targets):
        mean, deviation = posterior(target, x, t)
        x = mean + deviation * maps[t]
    return x.float()


def prompt(*centres, tokens=2):
    return Conditioning(torch.tensor(centres).view(-1, 1, 1).repeat(1, tokens, 1))


@dataclass(frozen=True)
class AnalyticBackend:
    limit: int = 64
    spoil: object = None
    """Wraps the denoiser, to plant a fault."""
    batches: list = field(default_factory=list)
    probed: set = field(default_factory=set)
    native_area = 64
    is_out_of_memory = staticmethod(torch_ran_out_of_memory)

    def schedule(self, steps, skip=0.0, sigmas=None):
        return Schedule.make(SIGMAS, steps, skip, sigmas)

    def passes_per_call(self, cfg):
        return 1 if cfg == 1 else 2

    def rows_at_once(self, latent):
        return self.limit

    def unscale(self, latent):
        return latent

    def run(self, setup, batch, work):
        def denoise(x, sigma, theta, cfg, ends=None):
            def estimate(pair):
                centre = mix(*(each.context.mean((1, 2)) for each in pair), theta)
                return posterior_mean(x, 1.0, sigma, per_row(centre, x))

            wanted = estimate(map(stack, ends) if ends else (batch.source, batch.target))
            unwanted = estimate((*batch.negative, *batch.target_negative))
            return wanted if cfg == 1 else unwanted + cfg * (wanted - unwanted)

        self.batches.append(len(setup.rows))
        return work(loaded(self.spoil(denoise) if self.spoil else denoise, setup.latent))


def loaded(denoise, latent):
    def contrast(x, sigma, cfg, ends):
        wanted, unwanted = (denoise(x, sigma, 1.0, 1.0, (end, end)) for end in ends)
        return wanted, wanted - unwanted

    return Loaded(denoise, contrast, latent)


def analytic_setup(pictures=2, variations=1, steps=10, skip=0.0, backend=None, **settings):
    backend, rows = backend or AnalyticBackend(), BatchIndex.of(pictures, variations)
    latent = torch.randn(pictures, 4, 6, 8, generator=torch.Generator().manual_seed(5))
    given = {"source": prompt(-0.5), "negative": (prompt(0.0),), "cfg": 2.0, "seed": 3} | settings
    schedule = backend.schedule(steps, skip)
    return Setup(backend, rows.pick(latent, "latent"), rows, schedule=schedule, **given)


def source_path(setup):
    return SourcePath(setup.schedule.levels)


def state_for(setup, target=None):
    """What a method would be handed, for all the rows."""
    job = SamplerJob.of(setup, target or setup.source)
    source_path(setup).record(job, Meter())
    return job.run(lambda state: state, Meter())[0]


def invert(setup):
    """Cache the source's path, as the paper's loop does first. Returns the passes."""
    source_path(setup).record(SamplerJob.of(setup, setup.source), meter := Meter())
    return meter.passes


def recorded(setup):
    """The source's path under a setup or an inversion: steps x rows x latent."""
    setup = getattr(setup, "setup", setup)
    return torch.stack([point.denoised for point in source_path(setup).points(state_for(setup))])


class InFull(BDCLS):
    """Runs the loop even for rows that ask for nothing."""

    def changing(self, job):
        return range(len(job))
