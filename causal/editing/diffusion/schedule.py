"""Noise levels, the schedule of an edit, and its depth: how noisy it starts and how far it goes."""

import math
from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from torch import Tensor

from ...choices import DEPTH_NAMES
from ...errors import CausalError

LAYOUT_TIME = 0.3  # levels above this `time` decide what is in the picture; the rest, its detail
_TIMESTEPS = 1000
_BETAS = np.linspace(0.00085**0.5, 0.012**0.5, _TIMESTEPS) ** 2
_SDXL_RATIOS = np.sqrt(1 / np.cumprod(1 - _BETAS) - 1)  # of noise to signal, by timestep
_RATIO_TOLERANCE = 1e-3  # more than a model's rounding of those, and less than one timestep
_MIN_DRAWING_LEVELS = 8
_MIN_INVERSION_LEVELS = 4

Scaling = Callable[[float], tuple[float, float]]  # a model's sigma -> (signal, noise)


@dataclass(frozen=True)
class Level:
    """A noise level, at which a latent is `signal * clean + noise * e`."""

    sigma: float  # what the model is told
    signal: float
    noise: float

    @property
    def ratio(self) -> float:
        """The ratio of noise to signal, which means the same for diffusion and flow models."""
        return self.noise / self.signal if self.signal else math.inf

    @property
    def time(self) -> float:
        """The share of SDXL's timesteps that are less noisy. It makes thresholds suit any model."""
        timestep = np.interp(self.ratio, _SDXL_RATIOS, np.arange(_TIMESTEPS))
        return round(float(timestep), 2) / (_TIMESTEPS - 1)

    def add_noise(self, clean: Tensor, e: Tensor) -> Tensor:
        """The latent at this level, given unit normal noise `e`."""
        return self.signal * clean + self.noise * e

    def k(self, cleaner: "Level") -> float:
        """The weight k in the DDPM mean, k x + (1 - k) D. It is 0 from pure noise and to none."""
        return (cleaner.noise * self.signal / (self.noise * cleaner.signal)) ** 2

    def sigma_up(self, cleaner: "Level") -> float:
        """The standard deviation of the noise that a DDPM step to the cleaner level adds."""
        return cleaner.noise * math.sqrt(1 - self.k(cleaner))

    def ddpm_step(self, cleaner: "Level", x: Tensor, denoised: Tensor, e: Tensor) -> Tensor:
        """Sample the latent at the cleaner level (Ho et al. 2020, equations 6 and 7)."""
        k = self.k(cleaner)
        carried = k / self.signal * x if k else 0.0
        return cleaner.signal * (carried + (1 - k) * denoised) + self.sigma_up(cleaner) * e


CLEAN = Level(sigma=0.0, signal=1.0, noise=0.0)


@dataclass(frozen=True)
class Schedule:
    """The levels at which a model is called, noisiest first. The last step ends at `CLEAN`."""

    levels: tuple[Level, ...]
    trained: Sequence[float] = field(repr=False)  # the model's training sigmas, rising
    scaling: Scaling = field(repr=False, compare=False)

    @classmethod
    def make(
        cls,
        trained: Sequence[float],
        steps: int,
        skip: float = 0.0,
        sigmas: Sequence[float] | None = None,
        scaling: Scaling = lambda sigma: (1.0, sigma),
    ) -> "Schedule":
        """Match the noise of SDXL's evenly spaced timesteps, or take `sigmas`, and then skip."""
        if not 1 <= steps <= _TIMESTEPS:
            raise CausalError(f"steps is {steps:,}. Use 1 to {_TIMESTEPS:,}; 10 to 50 is usual.")
        if not 0 <= skip < 1:
            raise CausalError(f"skip is {skip}. Use a share from 0 up to, but not including, 1.")
        empty = cls((), trained, scaling)
        if sigmas is None:
            timesteps = np.linspace(_TIMESTEPS - 1, 0, steps + 1).round().astype(int)[1:-1]
            ratios = _SDXL_RATIOS[timesteps] * (1 - _RATIO_TOLERANCE)
            sigmas = [trained[-1], *(empty._trained_level(ratio).sigma for ratio in ratios)]
        in_range = all(0 <= sigma < math.inf for sigma in sigmas)
        if not in_range or not any(sigmas) or any(a < b for a, b in pairwise(sigmas)):
            raise CausalError(
                "sigmas must be finite and fall from a noisy level toward 0. "
                "Give a scheduler's sigmas without flipping them, or give none."
            )
        levels = tuple(empty._level(sigma) for sigma in dict.fromkeys(sigmas) if sigma > 0)
        schedule = replace(empty, levels=levels).skipping(skip)
        if schedule.levels[0].signal < 0:
            raise CausalError(
                f"sigmas starts at {schedule.sigmas[0]:.3g}, above this model's top of "
                f"{trained[-1]:.3g}. Make the sigmas with a scheduler for the same model."
            )
        return schedule

    def __len__(self) -> int:
        return len(self.levels)

    @property
    def sigmas(self) -> list[float]:
        """The levels' sigmas and a final 0, as samplers take them."""
        return [level.sigma for level in (*self.levels, CLEAN)]

    @property
    def top(self) -> Level:
        """The noisiest level that the model was trained on."""
        return self._level(self.trained[-1])

    def skipping(self, share: float) -> "Schedule":
        """The schedule without this share of its noisiest levels. At least one stays."""
        return replace(self, levels=self.levels[min(round(share * len(self)), len(self) - 1) :])

    def noisier(self, times: float) -> Level:
        """The level with about so many times the first level's ratio of noise to signal."""
        return self.at_ratio(times * self.levels[0].ratio)

    def at_ratio(self, ratio: float) -> Level:
        """The level with about this ratio of noise to signal.

        Above its top, the model is told its top, and the latent is scaled to the variance there.
        """
        top = self.top
        if ratio <= top.ratio:
            return self._trained_level(ratio)
        signal = math.hypot(top.signal, top.noise) / math.hypot(1, ratio)
        return replace(top, signal=signal, noise=signal * ratio)

    def _level(self, sigma: float) -> Level:
        return Level(sigma, *self.scaling(sigma))

    def _trained_level(self, ratio: float) -> Level:
        """The cleanest training level that is noisier than this ratio, or else the top."""
        above = bisect(self.trained, ratio, key=lambda sigma: self._level(sigma).ratio)
        return self._level(self.trained[min(above, len(self.trained) - 1)])


@dataclass(frozen=True)
class Depth:
    """How far an edit reaches: into noisier levels, and beyond the places of its changes."""

    levels: int = 3  # how many deep levels come before the schedule's own
    threshold: float = 0.2  # the model puts a change where its map passes this share of its peak
    elsewhere: float = 0.0  # the share of an inversion's change that applies outside its place
    everywhere: int = 0  # above 0, places are ignored and so many deep levels edit everything
    margin: float = 0.0  # every place grows by this share of the picture's side

    def __post_init__(self) -> None:
        shares = self.threshold, self.elsewhere, self.margin
        if not (0 <= self.everywhere <= self.levels <= 10 and all(0 <= s <= 1 for s in shares)):
            raise CausalError(
                f"{self} is out of range. Use 0 to 10 levels, no more of them everywhere, and "
                "shares from 0 to 1."
            )

    def deep_levels(self, schedule: Schedule) -> list[Level]:
        """The levels before the schedule's, each twice as noisy as the next, up to pure noise."""
        levels = (schedule.noisier(2.0**n) for n in range(self.everywhere or self.levels, 0, -1))
        return [level for level in dict.fromkeys(levels) if level != schedule.levels[0]]

    def drawing_levels(self, schedule: Schedule) -> list[Level]:
        """The levels for drawing a thing: deep ones up to the model's top, and half of the rest."""
        top = schedule.top
        deep = (level if level.ratio < top.ratio else top for level in self.deep_levels(schedule))
        return list(dict.fromkeys([*deep, *_subsample(schedule, 2, _MIN_DRAWING_LEVELS)]))

    def inversion_levels(self, schedule: Schedule) -> list[Level]:
        """Half as many levels, since an offset from the source needs fewer than a new picture."""
        return [*self.deep_levels(schedule)[::2], *_subsample(schedule, 4, _MIN_INVERSION_LEVELS)]


def _subsample(schedule: Schedule, max_stride: int, min_count: int) -> list[Level]:
    stride = min(max_stride, max(1, len(schedule) / min_count))
    return [schedule.levels[round(at * stride)] for at in range(round(len(schedule) / stride))]


_SHALLOW_TO_DEEP = (
    None,
    Depth(),
    Depth(threshold=0.15, margin=0.03),
    Depth(threshold=0.1, elsewhere=1, margin=0.06),
    Depth(levels=4, elsewhere=1, everywhere=4),
)
DEPTHS = dict(zip(DEPTH_NAMES, _SHALLOW_TO_DEEP, strict=True))
GENTLER_DEPTHS = {-1: Depth(2, threshold=0.3), -2: Depth(1, threshold=0.45)}  # by strength step


def deeper(depth: Depth | None, steps: int) -> Depth:
    """The entry of `DEPTHS` that is so many steps deeper than this, or as deep as there is."""
    named = list(filter(None, DEPTHS.values()))
    if depth:
        reach = depth.everywhere, -depth.threshold
        named = [each for each in named if (each.everywhere, -each.threshold) > reach] or [depth]
    return named[min(steps, len(named)) - 1]
