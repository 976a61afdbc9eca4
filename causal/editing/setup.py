"""What an inversion, and so an edit, is made with."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from ..errors import CausalError
from .backend import Backend
from .prompt import Prompt
from .rows import Rows
from .schedule import Schedule

OVERSIZE = 3.0
"""How many times its native area a model is given before `Setup.check_size` objects."""


@dataclass(frozen=True, eq=False)
class Setup:
    backend: Backend
    latent: Tensor
    """One for each of `rows`, on the CPU, in the VAE's scale."""
    rows: Rows
    source: Prompt
    negative: tuple[Prompt, ...]
    cfg: float
    schedule: Schedule
    seed: int = 0
    chained: bool = False
    noise_mask: Tensor | None = None

    def __post_init__(self) -> None:
        if not self.latent.isfinite().all():
            raise CausalError(
                "The latent has non-finite values. SDXL's stock VAE overflows in fp16: use the "
                "fp16-fix VAE, or run the VAE in fp32 (in ComfyUI, start with --fp32-vae)."
            )
        if not 0 <= self.cfg < math.inf:
            raise CausalError(f"cfg is {self.cfg}. Use 0 or more; 1 turns guidance off.")
        if self.seed < 0:
            raise CausalError(f"seed is {self.seed}. Use 0 or more.")

    def check_size(self) -> None:
        times = math.prod(self.latent.shape[-2:]) / self.backend.native_area
        if times > OVERSIZE:
            raise CausalError(
                f"The picture has {times:.1f} times the area that this model was trained on, so "
                "the edit would be slow and poor. Put Fit Photo before VAE Encode and Restore "
                "Photo after VAE Decode, or switch on allow_oversize."
            )

    def select(self, positions: Sequence[int]) -> "Setup":
        return replace(self, latent=self.latent[list(positions)], rows=self.rows.select(positions))

    def passes(self, calls: int) -> int:
        """What so many denoiser calls cost one row, each half of guidance counted."""
        return calls * self.backend.passes_per_call(self.cfg)

    @property
    def inversion_passes(self) -> int:
        return self.passes(len(self.schedule))
