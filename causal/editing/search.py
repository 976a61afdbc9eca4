"""The search for each step's theta: equations 8 and 9 of Pan and Bareinboim (2025)."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from ..choices import SEARCHES
from .step import Step, denoise_near

RATE = 200.0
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
        nudge = NUDGE * sigma * v * (denoise_near(job, there, 0.0, job.theta(1)) - there.denoised)
        reference = denoise_near(job, there, nudge, job.theta(0)) - nudge
    scale = v / sigma / math.prod(job.latent.shape[2:])

    def pull(offset: Tensor) -> Tensor:
        return scale * (offset - denoise_near(job, there, offset, job.theta(1)) + reference)

    return pull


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

    def calls(self, steps: int) -> int:
        """Denoiser calls that the forward-only search adds to an edit."""
        return 3 * self.iterations * self.searched(steps) + 2 * len(self.nudged(steps, 0))

    def improve(self, step: Step, theta: Tensor, nudged: bool) -> Tensor:
        pull = make_pull(step, nudged)
        for _ in range(self.iterations):
            theta = (theta - RATE * self.gradient(step, theta, pull)).clamp(*THETA_RANGE)
        return theta


SEARCH_EFFORTS = dict(zip(SEARCHES, (Search(0, 0), Search(1 / 3, 1), Search(1, 10)), strict=True))
"""Off; once on the noisiest third; and the paper's ten iterations on every step."""
