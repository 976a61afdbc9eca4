"""One step of an edit, as a function of theta."""

from dataclasses import dataclass

from torch import Tensor

from .job import Job, Point
from .prompt import Theta


@dataclass(frozen=True, eq=False)
class Step:
    """d_{i+1} = k d_i + (1 - k) (D(x_i + d_i, c + theta (c' - c)) - D_i).

    This is DDPM sampling with the inversion's noise, less the source's own path. Offsets are in
    units of the clean latent, which lets diffusion and flow models share the rule.
    """

    job: Job
    here: Point
    there: Point
    offset: Tensor
    strength: float = 1.0
    weight: Tensor | float = 1.0
    """How much of the change each pixel gets, beside the job's masks."""

    def __call__(self, theta: Theta) -> Tensor:
        return self._advance(self.change(theta))

    def take(self, theta: Theta) -> Tensor:
        """The next offset, for the theta that was settled on."""
        change = self.change(theta)
        self.job.finish_step(self.here.denoised + change)
        return self._advance(change)

    def change(self, theta: Theta) -> Tensor:
        """How far the model's estimate has moved from the source's, where it may."""
        blend = self.strength * theta if self.strength else 0.0
        moved = denoise_near(self.job, self.here, self.offset, blend)
        return self.job.free * self.weight * (moved - self.here.denoised)

    def _advance(self, change: Tensor) -> Tensor:
        kept = self.here.level.kept(self.there.level)
        return kept * self.offset + (1 - kept) * change


def denoise_near(job: Job, point: Point, offset: Tensor | float, theta: Theta) -> Tensor:
    return job.denoise(point.x + point.level.signal * offset, point.level, theta)
