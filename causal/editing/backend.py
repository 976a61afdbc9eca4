"""What editing asks of a model. ComfyUI and diffusers each supply it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

import torch
from torch import Tensor

from .prompt import Prompt, Theta
from .rows import Rows
from .schedule import Schedule

T = TypeVar("T")

MOST_ROWS, MOST_AREA = 64, 4 * 128 * 128
OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory")
"""How CUDA and MPS, and the CPU on Linux and on Windows, word it in a RuntimeError."""

Ends = tuple[Sequence[Prompt], Sequence[Prompt]]
"""Stand-ins for the source and the target: for each row, one of the batch's `others`."""


class Denoiser(Protocol):
    def __call__(
        self, x: Tensor, sigma: float, theta: Theta, cfg: float, ends: Ends | None = None, /
    ) -> Tensor:
        """The guided estimate of the clean latent under c + theta (c' - c).

        Theta blends the two negatives likewise. A plain 0 or 1 takes one end just as it is. The
        same arguments must give the same result.
        """


@dataclass(frozen=True, eq=False)
class Batch:
    """The rows that a model denoises together, and their prompts."""

    latent: Tensor
    rows: Rows
    source: Prompt
    target: Prompt
    negative: tuple[Prompt, ...]
    target_negative: tuple[Prompt, ...]
    """The same entries, with any absent words."""
    schedule: Schedule
    seed: int
    others: tuple[Prompt, ...] = ()
    """The one-row prompts that calls may name as their `ends`."""
    blends: bool = False
    """Whether theta will be anything but 0 and 1, which some models cannot follow."""


class Loaded(NamedTuple):
    """A model that is ready for one batch."""

    denoise: Denoiser
    latent: Tensor
    """The batch's, in the model's scale and on its device."""
    joined: bool = True
    """Whether both halves of guidance share a pass. The two ways round differently."""


class Backend(Protocol):
    """A diffusion or flow model. It holds nothing from one run to the next."""

    @property
    def native_area(self) -> int:
        """Height x width of the latents that the model was trained on."""

    @property
    def may_keep_state(self) -> bool:
        """Whether others' code runs in its calls, so that each batch must be probed."""

    def schedule(
        self, steps: int, skip: float = 0.0, sigmas: Sequence[float] | None = None
    ) -> Schedule:
        """`Schedule.make` on the model's own sigmas."""

    def passes_per_call(self, cfg: float) -> int:
        """Network passes for each row of one denoiser call."""

    def rows_at_once(self, latent: Tensor) -> int:
        """How many rows of this size to denoise together."""

    def is_out_of_memory(self, error: Exception) -> bool:
        """Whether a smaller batch might not raise this error."""

    def run(self, batch: Batch, work: Callable[[Loaded], T]) -> T:
        """Call `work` while the model is loaded for this batch."""

    def unscale(self, latent: Tensor) -> Tensor:
        """From the model's scale back to the VAE's."""


def batch_limit(latent: Tensor) -> int:
    """Rows past which a larger batch is no faster: for SDXL at 1024 px, 4 guided rows."""
    return max(1, min(MOST_ROWS, MOST_AREA // math.prod(latent.shape[2:])))


def torch_ran_out_of_memory(error: Exception) -> bool:
    """Only CUDA's caching allocator has an exception class for it."""
    said = isinstance(error, RuntimeError) and any(s in str(error).lower() for s in OUT_OF_MEMORY)
    return said or isinstance(error, torch.cuda.OutOfMemoryError)


class Meter:
    """Counts network passes over any number of runs, and tells a watcher after each step."""

    def __init__(self, watch: Callable[[int, Tensor], object] | None = None) -> None:
        self.passes = 0
        self._watch = watch

    def counting(self, denoise: Denoiser, backend: Backend) -> Denoiser:
        def counted(
            x: Tensor, sigma: float, theta: Theta, cfg: float, ends: Ends | None = None
        ) -> Tensor:
            self.passes += backend.passes_per_call(cfg) * len(x)
            return denoise(x, sigma, theta, cfg, ends)

        return counted

    def show(self, preview: Tensor) -> None:
        if self._watch is not None:
            self._watch(self.passes, preview)
