"""The noise levels of an edit."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..errors import CausalError

Scaling = Callable[[float], tuple[float, float]]
"""A model's sigma -> (signal, noise), where a noisy latent is signal * clean + noise * e."""


def diffusion_scaling(sigma: float) -> tuple[float, float]:
    return 1.0, sigma


@dataclass(frozen=True)
class Level:
    sigma: float
    """What the denoiser is told."""
    signal: float
    noise: float
    time: float
    """The share of the model's training timesteps that are less noisy: 1 at the top."""

    def kept(self, cleaner: "Level") -> float:
        """k in the DDPM mean k x + (1 - k) D, with x divided by its signal.

        Written without that division, it is 0 both at a flow model's top and at the last step.
        """
        return (cleaner.noise * self.signal / (self.noise * cleaner.signal)) ** 2

    def spread(self, cleaner: "Level") -> float:
        """The standard deviation of the DDPM step to the cleaner level."""
        return cleaner.noise * math.sqrt(1 - self.kept(cleaner))


CLEAN = Level(sigma=0.0, signal=1.0, noise=0.0, time=0.0)


@dataclass(frozen=True)
class Schedule:
    levels: tuple[Level, ...]
    """Where the model is called, noisiest first. The last step ends at `CLEAN`."""

    def __len__(self) -> int:
        return len(self.levels)

    @property
    def sigmas(self) -> list[float]:
        return [level.sigma for level in (*self.levels, CLEAN)]

    @classmethod
    def make(
        cls,
        trained: Sequence[float],
        steps: int,
        skip: float = 0.0,
        sigmas: Sequence[float] | None = None,
        scaling: Scaling = diffusion_scaling,
    ) -> "Schedule":
        """Evenly spaced levels from the model's `trained` sigmas, which rise, or else `sigmas`.

        `skip` is the share of them to drop from the noisy end. At least one stays.
        """
        if steps < 1:
            raise CausalError(f"steps is {steps}. Use 1 or more.")
        if not 0 <= skip < 1:
            raise CausalError(f"skip is {skip}. Use a share from 0 up to, but not including, 1.")
        if sigmas is None:
            timesteps = np.linspace(len(trained) - 1, 0, steps + 1).round()[:-1]
            sigmas = [trained[int(timestep)] for timestep in timesteps]
        noisy = _falling(sigmas)
        noisy = noisy[min(round(skip * len(noisy)), len(noisy) - 1) :]
        times = np.interp(noisy, trained, np.linspace(0, 1, len(trained))).tolist()
        levels = tuple(Level(s, *scaling(s), time) for s, time in zip(noisy, times, strict=True))
        if levels[0].signal < 0:
            raise CausalError(
                f"sigmas starts at {noisy[0]:.3g}, above this model's top of {trained[-1]:.3g}. "
                "Make the sigmas with a scheduler that is wired to the same model."
            )
        return cls(levels)


def _falling(sigmas: Sequence[float]) -> list[float]:
    """The distinct levels above zero."""
    in_range = all(0 <= sigma < math.inf for sigma in sigmas)
    if not in_range or not any(sigmas) or any(a < b for a, b in pairwise(sigmas)):
        raise CausalError(
            "sigmas must be finite and fall from a noisy level toward 0. "
            "Wire a scheduler's output as it is, without FlipSigmas, or leave sigmas unwired."
        )
    return [sigma for sigma in dict.fromkeys(sigmas) if sigma > 0]
