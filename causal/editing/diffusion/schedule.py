"""The noise levels of an edit.

Depth: how noisy an edit starts, and how far beyond its places it may reach.
"""

import math
from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from ...choices import DEPTH_NAMES
from ...errors import CausalError

MOST_STEPS = 1000
LAYOUT_TIME = 0.3
"""Noisier levels decide what is in the picture, and cleaner ones its detail."""
_BETAS = np.linspace(0.00085**0.5, 0.012**0.5, MOST_STEPS) ** 2
SDXL_RATIOS = np.sqrt(1 / np.cumprod(1 - _BETAS) - 1)
"""Of noise to signal, at each of Stable Diffusion's timesteps."""
ROUNDING = 1e-3
"""More than a model's own sigmas differ from those by, and less than a timestep."""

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

    @property
    def ratio(self) -> float:
        """Of noise to signal, which is the same measure for every kind of model."""
        return self.noise / self.signal if self.signal else math.inf

    @property
    def time(self) -> float:
        """The ratio on SDXL's scale: the share of its timesteps that are less noisy, up to 1.

        Every threshold is stated on this scale, so all models switch at the same noise.
        """
        timestep = np.interp(self.ratio, SDXL_RATIOS, np.arange(MOST_STEPS))
        return round(float(timestep), 2) / (MOST_STEPS - 1)

    def kept(self, cleaner: "Level") -> float:
        """k in the DDPM mean k x + (1 - k) D, with x divided by its signal.

        Written without that division, it is 0 both at a flow model's top and at the last step.
        """
        return (cleaner.noise * self.signal / (self.noise * cleaner.signal)) ** 2

    def spread(self, cleaner: "Level") -> float:
        """The standard deviation of the DDPM step to the cleaner level."""
        return cleaner.noise * math.sqrt(1 - self.kept(cleaner))


CLEAN = Level(sigma=0.0, signal=1.0, noise=0.0)


@dataclass(frozen=True)
class Schedule:
    levels: tuple[Level, ...]
    """Where the model is called, noisiest first. The last step ends at `CLEAN`."""
    trained: Sequence[float] = field(repr=False)
    """The sigmas that the model was trained on, rising."""
    scaling: Scaling = field(repr=False, compare=False)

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
        """The model's top, then its levels with the noise of SDXL's evenly spaced timesteps.

        `trained` are its sigmas, which rise. `sigmas` are levels to take instead. `skip`
        is the share of them to drop from the noisy end. At least one stays.
        """
        if not 1 <= steps <= MOST_STEPS:
            raise CausalError(f"steps is {steps:,}. Use 1 to {MOST_STEPS:,}; 10 to 50 is usual.")
        if not 0 <= skip < 1:
            raise CausalError(f"skip is {skip}. Use a share from 0 up to, but not including, 1.")
        if sigmas is None:
            timesteps = np.linspace(MOST_STEPS - 1, 0, steps + 1).round().astype(int)[1:-1]
            ratios = SDXL_RATIOS[timesteps] * (1 - ROUNDING)
            sigmas = [trained[-1], *(_reaching(ratio, trained, scaling).sigma for ratio in ratios)]
        levels = tuple(_level(sigma, scaling) for sigma in _falling(sigmas))
        schedule = cls(levels, trained, scaling).skipping(skip)
        if schedule.levels[0].signal < 0:
            raise CausalError(
                f"sigmas starts at {schedule.sigmas[0]:.3g}, above this model's top of "
                f"{trained[-1]:.3g}. Make the sigmas with a scheduler for the same model."
            )
        return schedule

    def skipping(self, share: float) -> "Schedule":
        """Less this share of the noisiest levels. At least one stays."""
        return replace(self, levels=self.levels[min(round(share * len(self)), len(self) - 1) :])

    def noisier(self, times: float) -> Level:
        """The level with about so many times the first one's ratio of noise to signal."""
        return self.at_ratio(times * self.levels[0].ratio)

    @property
    def top(self) -> Level:
        return _level(self.trained[-1], self.scaling)

    def at_ratio(self, ratio: float) -> Level:
        """The level with about this ratio of noise to signal.

        Above the model's top, the model is told its top, and the noisy latent is faded until it
        has the variance that the model expects there. That nears text-to-image sampling's start.
        """
        top = self.top
        if ratio > top.ratio:
            signal = math.hypot(top.signal, top.noise) / math.hypot(1, ratio)
            return replace(top, signal=signal, noise=signal * ratio)
        return _reaching(ratio, self.trained, self.scaling)


def _level(sigma: float, scaling: Scaling) -> Level:
    return Level(sigma, *scaling(sigma))


def _reaching(ratio: float, trained: Sequence[float], scaling: Scaling) -> Level:
    """The model's cleanest level with at least this ratio of noise to signal, or else its top."""
    above = bisect(trained, ratio, key=lambda sigma: _level(sigma, scaling).ratio)
    return _level(trained[min(above, len(trained) - 1)], scaling)


def _falling(sigmas: Sequence[float]) -> list[float]:
    """The distinct levels above zero."""
    in_range = all(0 <= sigma < math.inf for sigma in sigmas)
    if not in_range or not any(sigmas) or any(a < b for a, b in pairwise(sigmas)):
        raise CausalError(
            "sigmas must be finite and fall from a noisy level toward 0. "
            "Give a scheduler's sigmas without flipping them, or give none."
        )
    return [sigma for sigma in dict.fromkeys(sigmas) if sigma > 0]


DEEP_STRIDE = 2.0
"""Each deep level has this many times the noise of the next cleaner one."""
FEWEST_DRAWING = 8
FEWEST_INVERTING = 4
"""Stages use a half or a quarter of the schedule's levels, but no fewer than these."""


@dataclass(frozen=True)
class Depth:
    levels: int = 3
    """How many deep levels come before the schedule's own."""
    threshold: float = 0.2
    """A place that the model finds is where its map reaches this share of its peak."""
    elsewhere: float = 0.0
    """The share of a change by inversion that may alter shapes outside its place."""
    everywhere: int = 0
    """Above 0, places are not used, and so many deep levels edit the whole picture."""
    margin: float = 0.0
    """Every place grows by this share of the picture's side."""

    def __post_init__(self) -> None:
        shares = self.threshold, self.elsewhere, self.margin
        if not (0 <= self.everywhere <= self.levels <= 10 and all(0 <= s <= 1 for s in shares)):
            raise CausalError(
                f"{self} is out of range. Use 0 to 10 levels, no more of them everywhere, and "
                "shares from 0 to 1."
            )

    def deep_levels(self, schedule: Schedule) -> list[Level]:
        """Noisiest first. There are fewer if the schedule already starts from pure noise."""
        count = self.everywhere or self.levels
        levels = (schedule.noisier(DEEP_STRIDE**n) for n in range(count, 0, -1))
        return [level for level in dict.fromkeys(levels) if level != schedule.levels[0]]

    def drawing_levels(self, schedule: Schedule) -> list[Level]:
        """Those of ordinary sampling, which never goes above the model's top."""
        top = schedule.top
        deep = (level if level.ratio < top.ratio else top for level in self.deep_levels(schedule))
        return list(dict.fromkeys([*deep, *_thinned(schedule, 2, FEWEST_DRAWING)]))

    def inversion_levels(self, schedule: Schedule) -> list[Level]:
        """Half as many, since an offset from the source needs fewer than a new picture."""
        return [*self.deep_levels(schedule)[::2], *_thinned(schedule, 4, FEWEST_INVERTING)]


def _thinned(schedule: Schedule, times: int, fewest: int) -> list[Level]:
    """Evenly spaced, from the first."""
    stride = min(times, max(1, len(schedule) / fewest))
    return [schedule.levels[round(at * stride)] for at in range(round(len(schedule) / stride))]


DEPTHS: dict[str, Depth | None] = dict(
    zip(
        DEPTH_NAMES,
        (
            None,
            Depth(),
            Depth(threshold=0.15, margin=0.03),
            Depth(threshold=0.1, elsewhere=1, margin=0.06),
            Depth(levels=4, elsewhere=1, everywhere=4),
        ),
        strict=True,
    )
)
"""From the shallowest to the deepest."""
