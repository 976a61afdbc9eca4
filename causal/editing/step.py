"""One step of an edit, as a function of theta."""

from dataclasses import dataclass

from torch import Tensor

from .job import Job, Point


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

    def __call__(self, theta: Tensor) -> Tensor:
        return self.advance(self.change(theta))

    def change(self, theta: Tensor) -> Tensor:
        """How far the model's estimate has moved from the source's, where it may."""
        moved = denoise_near(self.job, self.here, self.offset, self.strength * theta)
        return self.job.free * (moved - self.here.denoised)

    def advance(self, change: Tensor) -> Tensor:
        kept = self.here.level.kept(self.there.level)
        return kept * self.offset + (1 - kept) * change


def denoise_near(job: Job, point: Point, offset: Tensor | float, theta: Tensor) -> Tensor:
    return job.denoise(point.x + point.level.signal * offset, point.level.sigma, theta)
