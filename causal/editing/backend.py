"""What editing asks of a model. ComfyUI and diffusers each supply it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from torch import Tensor

from .prompt import Prompt
from .rows import Rows
from .schedule import Schedule

T = TypeVar("T")

MOST_ROWS, MOST_AREA = 64, 4 * 128 * 128

Denoiser = Callable[[Tensor, float, Tensor], Tensor]
"""D(x, sigma, theta): the guided estimate of the clean latent under c + theta (c' - c).

Theta has one number a row. The same arguments must give the same result.
"""


@dataclass(frozen=True, eq=False)
class Batch:
    """The rows that a model denoises together. The prompts are those of the whole plan."""

    latent: Tensor
    rows: Rows
    source: Prompt
    target: Prompt
    negative: tuple[Prompt, ...]
    cfg: float
    schedule: Schedule
    seed: int


class Backend(Protocol):
    """A diffusion or flow model. It holds nothing from one run to the next."""

    @property
    def native_area(self) -> int:
        """Height x width of the latents that the model was trained on."""

    def schedule(
        self, steps: int, skip: float = 0.0, sigmas: Sequence[float] | None = None
    ) -> Schedule:
        """`Schedule.make` on the model's own sigmas."""

    def passes_per_call(self, cfg: float) -> int:
        """Network passes for each row of one denoiser call."""

    def rows_at_once(self, latent: Tensor) -> int:
        """How many rows of this size to denoise together."""

    def run(self, batch: Batch, work: Callable[[Denoiser, Tensor], T]) -> T:
        """Call `work` with a denoiser and the batch's latent, in the model's scale and device."""

    def unscale(self, latent: Tensor) -> Tensor:
        """From the model's scale back to the VAE's."""


def batch_limit(latent: Tensor) -> int:
    """Rows past which a larger batch is no faster: for SDXL at 1024 px, 4 guided rows."""
    return max(1, min(MOST_ROWS, MOST_AREA // math.prod(latent.shape[2:])))


class Meter:
    """Counts network passes over any number of runs, and tells a watcher after each step."""

    def __init__(self, watch: Callable[[int, Tensor], object] | None = None) -> None:
        self.passes = 0
        self._watch = watch

    def counting(self, denoise: Denoiser, passes_per_call: int) -> Denoiser:
        def counted(x: Tensor, sigma: float, theta: Tensor) -> Tensor:
            self.passes += passes_per_call * len(x)
            return denoise(x, sigma, theta)

        return counted

    def show(self, preview: Tensor) -> None:
        if self._watch is not None:
            self._watch(self.passes, preview)
