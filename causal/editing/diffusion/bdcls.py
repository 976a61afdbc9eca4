"""BD-CLS-Edit (Pan and Bareinboim 2025, algorithms 2 and 3), from the loop down to its settings.

The paper inverts a picture to noise maps, and samples with them under a blend of the source and
target prompts, c + theta (c' - c). Here the edit is kept as an offset from the source's own path.
That is the same sampler, and makes an edit that changes nothing exact.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np
import torch
from torch import Tensor

from ...errors import CausalError, chosen
from ..choices import SEARCHES
from .conditioning import Theta
from .depth import DEEP_NOISE, DEPTHS, Depth, Regions, deep_mask, find_regions, peak
from .schedule import LAYOUT_TIME, Level
from .state import Costs, Output, PathPoint, SamplerState

FIRST_THETAS: dict[str, Callable[[Level], float]] = {
    "gentle start": lambda level: 0.2 if level.time > 0.7 else 1.0,  # the authors' released code
    "late start": lambda level: 0.0 if level.time > 0.75 else 1.0,  # the paper
    "full": lambda level: 1.0,
}
CHAIN_START_CALLS = 2
HOLD_FREE_SHARE = 0.3

RATE, RATE_STRIDE = 200.0, 1 / 200
"""The authors' rate, and the share of the timesteps that each of their 200 steps covers."""
THETA_RANGE = (-0.2, 1.5)
NUDGE = 0.1
NUDGED_SHARE = 0.2
PROBE = 0.2
"""The finite difference in theta. Much narrower, and half precision measures only its rounding;
the whole chord from 0 to 1 overshoots and undoes edits."""

Pull = Callable[[Tensor], Tensor]
"""The gradient of the search's loss in the next offset."""


def sample_bdcls(state: SamplerState, method: "BDCLS") -> Output:
    """Follow the source's path from noisy to clean, moving the offset toward the target."""
    setup, search = state.setup, method.search
    steps, recorded = len(setup.schedule), state.probe()
    searched, nudged = search.searched(steps), search.nudged(steps, setup.seed)
    regions = find_regions(state, method.depth) if method.depth and method.finds_regions else None
    offset, disagreement, thetas = deep_start(state, method, regions), None, []

    path = chain(state.source_path(recorded), [state.path_end])
    for i, (here, there) in enumerate(pairwise(path)):
        weight = regions.weight if regions and here.level.time > LAYOUT_TIME else 1.0
        step = Step(state, here, there, offset, method.strength, weight)
        if i == 0 and setup.chained:
            # Chained noise carries the picture even at the top, so the edit starts displaced.
            for _ in range(CHAIN_START_CALLS):
                step = replace(step, offset=step.change(1.0))
        theta: Theta = FIRST_THETAS[method.first_thetas](here.level)
        if i < searched:
            theta = search.improve(step, theta, i in nudged)
        offset = step.take(theta)
        if method.holds(here.level):
            disagreement = prompt_disagreement(state, here, disagreement)
            offset = offset * hold_weight(disagreement)
        thetas.append(method.strength * state.for_each_row(theta))
    went_deep = deep_mask(state, method.depth, regions)
    found = (regions.expected, regions.regional) if regions else (None, None)
    return Output(state.latent + offset, torch.stack(thetas, 1), went_deep, *found)


@dataclass(frozen=True, eq=False)
class Step:
    """d_{i+1} = k d_i + (1 - k) (D(x_i + d_i, c + theta (c' - c)) - D_i).

    This is DDPM sampling with the inversion's noise, less the source's own path. Offsets are in
    units of the clean latent, which lets diffusion and flow models share the rule.
    """

    state: SamplerState
    here: PathPoint
    there: PathPoint
    offset: Tensor
    strength: float = 1.0
    weight: Tensor | float = 1.0
    """How much of the change each pixel gets, beside the masks."""

    def __call__(self, theta: Theta) -> Tensor:
        return self._advance(self.change(theta))

    def take(self, theta: Theta) -> Tensor:
        """The next offset, for the theta that was settled on."""
        change = self.change(theta)
        self.state.finish_step(self.here.denoised + change)
        return self._advance(change)

    def change(self, theta: Theta) -> Tensor:
        """How far the model's estimate has moved from the source's, where it may."""
        blend = self.strength * theta if self.strength else 0.0
        moved = denoise_near(self.state, self.here, self.offset, blend)
        return self.state.free * self.weight * (moved - self.here.denoised)

    def _advance(self, change: Tensor) -> Tensor:
        kept = self.here.level.kept(self.there.level)
        return kept * self.offset + (1 - kept) * change


def denoise_near(
    state: SamplerState, point: PathPoint, offset: Tensor | float, theta: Theta
) -> Tensor:
    return state.denoise(point.x + point.level.signal * offset, point.level, theta)


@dataclass(frozen=True)
class ThetaSearch:
    """Gradient descent on each step's theta: equations 8 and 9."""

    share: float
    """The share of the steps that are searched, from the noisy end."""
    iterations: int

    def improve(self, step: Step, first: Theta, nudged: bool) -> Tensor:
        pull, theta = make_pull(step, nudged), step.state.for_each_row(first)
        for _ in range(self.iterations):
            theta = (theta - rate(step) * self.gradient(step, theta, pull)).clamp(*THETA_RANGE)
        return theta

    def gradient(self, step: Step, theta: Tensor, pull: Pull) -> Tensor:
        """The loss's slope in theta, by a finite difference, which needs no backpropagation."""
        offset = step(theta)
        slope = (offset - step(theta - PROBE)) / PROBE
        return (pull(offset) * slope).flatten(1).sum(1)

    def searched(self, steps: int) -> int:
        """The last step is never searched: at sigma 0 there is no noise to predict."""
        return min(round(self.share * steps), steps - 1) if self.iterations else 0

    def nudged(self, steps: int, seed: int) -> set[int]:
        """A random fifth of the searched steps, the same for all rows so that they batch."""
        searched = self.searched(steps)
        order = np.random.default_rng(seed).permutation(searched)
        return set(order[: round(NUDGED_SHARE * searched)].tolist())

    def passes(self, costs: Costs) -> int:
        """What the forward-only search adds to an edit."""
        levels = costs.setup.schedule.levels
        searched = range(self.searched(len(levels)))
        each = sum(2 * costs.target(levels[i]) + costs.target(levels[i + 1]) for i in searched)
        nudged = (levels[i + 1] for i in self.nudged(len(levels), costs.setup.seed))
        return self.iterations * each + sum(costs.source(at) + costs.target(at) for at in nudged)


SEARCH_EFFORTS = dict(
    zip(SEARCHES, (ThetaSearch(0, 0), ThetaSearch(1 / 3, 1), ThetaSearch(1, 10)), strict=True)
)
"""Off; once on the noisiest third; and the paper's ten iterations on every step."""


def rate(step: Step) -> float:
    """The slope grows with the stride, so a longer step takes a smaller rate."""
    return RATE * RATE_STRIDE / max(step.here.level.time - step.there.level.time, RATE_STRIDE)


def make_pull(step: Step, nudged: bool) -> Pull:
    """v (eps(x + d, c') - eps(ref, c)) / area at the next level, where ref is x or a nudged x.

    The paper prints the nudge and the update with a plus. The minus moves toward the target.
    """
    state, there = step.state, step.there
    sigma = there.level.noise / there.level.signal
    v = 1 / math.sqrt(1 + sigma**2)
    reference = there.denoised
    if nudged:
        nudge = NUDGE * sigma * v * (denoise_near(state, there, 0.0, 1.0) - there.denoised)
        reference = denoise_near(state, there, nudge, 0.0) - nudge
    scale = v / sigma / math.prod(state.latent.shape[2:])

    def pull(offset: Tensor) -> Tensor:
        return scale * (offset - denoise_near(state, there, offset, 1.0) + reference)

    return pull


def deep_start(state: SamplerState, method: "BDCLS", regions: Regions | None) -> Tensor:
    """The offset after the deep levels, which come before the schedule's and edit only regions."""
    offset, depth = torch.zeros_like(state.latent), method.depth
    if depth is None:
        return offset
    schedule, sources = state.setup.schedule, [row.source for row in state.steering.rows]
    deep = depth.deep_levels(schedule)
    steps = zip(pairwise([*deep, schedule.levels[0]]), state.noise(DEEP_NOISE), strict=False)
    for i, ((level, cleaner), noise) in enumerate(steps):
        if regions is None or i >= len(deep) - depth.everywhere:
            ends, free = None, state.free
        elif regions.found:
            ends, free = (sources, regions.prompts), state.free * regions.deep
        else:
            continue
        x = level.signal * state.latent + level.noise * noise
        before = state.denoise(x, level, 0.0, ends)
        after = state.denoise(x + level.signal * offset, level, float(method.strength), ends)
        offset = offset.lerp(free * (after - before), 1 - level.kept(cleaner))
        state.finish_step(state.latent + offset)
    return offset


def prompt_disagreement(state: SamplerState, point: PathPoint, so_far: Tensor | None) -> Tensor:
    """The largest size yet of D(c') - D(c) at each pixel of the source's path."""
    size = (denoise_near(state, point, 0.0, 1.0) - point.denoised).norm(dim=1, keepdim=True)
    return size if so_far is None else torch.maximum(so_far, size)


def hold_weight(disagreement: Tensor) -> Tensor:
    """1 where the prompts disagree about the picture, falling to 0 where they agree."""
    limit = HOLD_FREE_SHARE * peak(disagreement)
    return torch.where(limit > 0, disagreement / limit, 1.0).clamp(max=1)


@dataclass(frozen=True)
class BDCLS:
    """The settings of `sample_bdcls`, and what it costs."""

    strength: float = 1.0
    """Multiplies every theta."""
    search: ThetaSearch = SEARCH_EFFORTS["off"]
    first_thetas: str = "full"
    hold: bool = False
    """Damp the edit where the two prompts agree about the picture."""
    depth: Depth | None = DEPTHS["regions"]
    """Noisier levels before the schedule's, for the regions of the changed factors."""

    def __post_init__(self) -> None:
        if not 0 <= self.strength < math.inf:
            raise CausalError(f"strength is {self.strength}. Use 0 or more; 1 is the full edit.")
        chosen("first_thetas", self.first_thetas, FIRST_THETAS)

    @classmethod
    def ddpm_inversion(cls) -> "BDCLS":
        """The baseline of Huberman-Spiegelglas et al. (2024): the target prompt throughout."""
        return cls(depth=None)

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
            + sum(costs.target(level) for level in levels if self.holds(level))
        )

    def holds(self, level: Level) -> bool:
        return self.hold and level.time > LAYOUT_TIME

    def __call__(self, state: SamplerState) -> Output:
        return sample_bdcls(state, self)
