"""The search for each step's theta: equations 8 and 9 of Pan and Bareinboim (2025)."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from ..choices import SEARCHES
from .job import Costs
from .prompt import Theta
from .step import Step, denoise_near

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

Gradient = Callable[[Step, Tensor, Pull], Tensor]


def forward_gradient(step: Step, theta: Tensor, pull: Pull) -> Tensor:
    """The loss's slope in theta from forward passes alone, which serves as theta is one number."""
    offset = step(theta)
    slope = (offset - step(theta - PROBE)) / PROBE
    return (pull(offset) * slope).flatten(1).sum(1)


def make_pull(step: Step, nudged: bool) -> Pull:
    """v (eps(x + d, c') - eps(ref, c)) / area at the next level, where ref is x or a nudged x.

    The paper prints the nudge and the update with a plus. The minus moves toward the target.
    """
    job, there = step.job, step.there
    sigma = there.level.noise / there.level.signal
    v = 1 / math.sqrt(1 + sigma**2)
    reference = there.denoised
    if nudged:
        nudge = NUDGE * sigma * v * (denoise_near(job, there, 0.0, 1.0) - there.denoised)
        reference = denoise_near(job, there, nudge, 0.0) - nudge
    scale = v / sigma / math.prod(job.latent.shape[2:])

    def pull(offset: Tensor) -> Tensor:
        return scale * (offset - denoise_near(job, there, offset, 1.0) + reference)

    return pull


def rate(step: Step) -> float:
    """The slope grows with the stride, so a longer step takes a smaller rate."""
    return RATE * RATE_STRIDE / max(step.here.level.time - step.there.level.time, RATE_STRIDE)


@dataclass(frozen=True)
class Search:
    share: float
    """The share of the steps that are searched, from the noisy end."""
    iterations: int
    gradient: Gradient = forward_gradient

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

    def improve(self, step: Step, first: Theta, nudged: bool) -> Tensor:
        pull, theta = make_pull(step, nudged), step.job.for_each_row(first)
        for _ in range(self.iterations):
            theta = (theta - rate(step) * self.gradient(step, theta, pull)).clamp(*THETA_RANGE)
        return theta


SEARCH_EFFORTS = dict(zip(SEARCHES, (Search(0, 0), Search(1 / 3, 1), Search(1, 10)), strict=True))
"""Off; once on the noisiest third; and the paper's ten iterations on every step."""
