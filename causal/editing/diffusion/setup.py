"""A model, and what an inversion or an edit runs it on. ComfyUI and diffusers each supply one."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor

from ...errors import CausalError
from ...pictures.batch_index import BatchIndex
from .conditioning import Conditioning, digest_of
from .denoiser import BatchPrompts, Loaded
from .schedule import Level, Schedule
from .shelf import Shelf

OVERSIZE = 3.0
"""How many times its native area a model is given before `Setup.check_size` objects."""

T = TypeVar("T")


class Backend(Protocol):
    """A diffusion or flow model. It holds no tensor from one run to the next."""

    @property
    def native_area(self) -> int:
        """Height x width of the latents that the model was trained on."""

    @property
    def probed(self) -> set[Hashable] | None:
        """The probes that it has passed. None if no others' code runs in its calls."""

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

    def run(self, setup: "Setup", prompts: BatchPrompts, work: Callable[[Loaded], T]) -> T:
        """Call `work` while the model is loaded for all of the setup's rows."""

    def unscale(self, latent: Tensor) -> Tensor:
        """From the model's scale back to the VAE's."""


@dataclass(frozen=True, eq=False)
class Setup:
    backend: Backend
    latent: Tensor
    """One for each of `rows`, on the CPU, in the VAE's scale."""
    rows: BatchIndex
    source: Conditioning
    negative: tuple[Conditioning, ...]
    cfg: float
    schedule: Schedule
    seed: int = 0
    chained: bool = False
    noise_mask: Tensor | None = None
    unguided: float = 0.0
    """Guidance is dropped, to save passes, at levels whose `time` is below this."""
    described: Mapping[str, Any] = field(default_factory=dict)
    """The settings that it was made from, for reports."""
    shelf: Shelf = field(default_factory=Shelf)
    """It only saves work. Setups that are derived from this one share it."""
    varied: bool = False
    """Whether a picture's variations differ in their extras, such as a ControlNet's hints."""

    def __post_init__(self) -> None:
        if not self.latent.isfinite().all():
            raise CausalError(
                "The latent has non-finite values. SDXL's stock VAE overflows in fp16: use the "
                "fp16-fix VAE, or run the VAE in fp32 (in ComfyUI, start with --fp32-vae)."
            )
        if not 0 <= self.cfg < math.inf:
            raise CausalError(f"cfg is {self.cfg}. Use 0 or more; 1 turns guidance off.")
        if not 0 <= self.unguided <= 1:
            raise CausalError(f"unguided is {self.unguided}. Use a share from 0 to 1.")
        if self.seed < 0:
            raise CausalError(f"seed is {self.seed}. Use 0 or more.")

    def check_size(self) -> None:
        times = math.prod(self.latent.shape[-2:]) / self.backend.native_area
        if times > OVERSIZE:
            raise CausalError(
                f"The picture has {times:.1f} times the area that this model was trained on, so "
                "the edit would be slow and poor. Scale it down, or switch on allow_oversize."
            )

    def select(self, positions: Sequence[int]) -> "Setup":
        if list(positions) == list(range(len(self.rows))):
            return self
        latent = self.latent[torch.tensor(positions, dtype=torch.long)]
        return replace(self, latent=latent, rows=self.rows.select(positions))

    def cfg_at(self, level: Level) -> float:
        return 1.0 if level.time < self.unguided else self.cfg

    def passes_at(self, level: Level) -> int:
        """What one denoiser call costs one row, each half of guidance counted."""
        return self.backend.passes_per_call(self.cfg_at(level))

    @cached_property
    def marks(self) -> list[Hashable]:
        """For each row, what its calls depend on besides prompts, levels and takes."""
        each = zip(self.rows.keys, self.latent, strict=True)
        return [(key if self.varied else key[0], digest_of(row), self.seed) for key, row in each]
