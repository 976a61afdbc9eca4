"""The interface to a model, which ComfyUI and diffusers each implement, and an edit's setup."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeVar

import torch
from torch import Tensor

from ...errors import CausalError
from ...pictures.batch_index import BatchIndex
from ..cache import DiskTensorCache
from .conditioning import Conditioning, Theta, digest_of
from .schedule import Level, Schedule

OVERSIZE = 3.0  # the most area that a model is given, as a multiple of its native area
MEMORY_MARGIN = 1.5  # estimates of working memory are multiplied by this
_USABLE_MEMORY = 0.8  # the share of a device that may be planned on
_MAX_BATCH_ROWS = 64
_MAX_BATCH_CELLS = 4 * 128 * 128  # past 4 rows of SDXL at 1024 px, a larger batch is no faster
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory")

T = TypeVar("T")
Ends = tuple[Sequence[Conditioning], Sequence[Conditioning]]
"""For each row, two of `BatchPrompts.others` that stand in for the source and the target."""


@dataclass(frozen=True, eq=False)
class BatchPrompts:
    """Every prompt that a batch's calls may use, so that the back end can prepare them."""

    source: Conditioning
    target: Conditioning
    negative: tuple[Conditioning, ...]
    target_negative: tuple[Conditioning, ...]  # the same entries, with any absent words
    others: tuple[Conditioning, ...] = ()  # single prompts that calls may name as their `ends`
    blends: bool = False  # whether theta will be anything but 0 and 1, which some models refuse


class Loaded(NamedTuple):
    """A model that is ready for one batch. The same arguments must give the same answer.

    `denoise(x, sigma, theta, cfg, ends)` is the guided estimate of the clean latent under
    c + theta (c' - c). Theta blends the negatives too, and a plain 0 or 1 takes one end as it is.

    `contrast(x, sigma, cfg, ends)` is the estimate under the first prompts, and its gap from that
    under the second. It is one guided call, so that patches of guidance apply.
    """

    denoise: Callable[[Tensor, float, Theta, float, Ends | None], Tensor]
    contrast: Callable[[Tensor, float, float, Ends], tuple[Tensor, Tensor]]
    latent: Tensor  # the batch's, in the model's scale and on its device


class Backend(Protocol):
    """A diffusion or flow model as the sampler calls it. It holds no tensor between runs."""

    @property
    def native_area(self) -> int:
        """Height x width of the latents that the model was trained on."""

    @property
    def probed(self) -> set[Hashable] | None:
        """The conditions under which it was found stateless. None if it needs no such check."""

    def schedule(
        self, steps: int, skip: float = 0.0, sigmas: Sequence[float] | None = None
    ) -> Schedule:
        """Call `Schedule.make` with the model's own sigmas."""

    def passes_per_call(self, cfg: float) -> int:
        """The passes that one row of one call takes at this guidance."""
        return 1 if math.isclose(cfg, 1) else 2

    def rows_at_once(self, latent: Tensor) -> int:
        """How many rows of this size to denoise together."""

    def is_out_of_memory(self, error: Exception) -> bool:
        """Whether a smaller batch might not raise this error."""
        return torch_ran_out_of_memory(error)

    def run(self, setup: "Setup", prompts: BatchPrompts, work: Callable[[Loaded], T], /) -> T:
        """Call `work` while the model is loaded for all of the setup's rows."""

    def unscale(self, latent: Tensor) -> Tensor:
        """Convert a latent from the model's scale back to the VAE's."""


def rows_that_fit(latent: Tensor, total_bytes: float, weight_bytes: float, row_bytes: float) -> int:
    """The batch size for a device's total memory. Free memory varies, and so would the rounding."""
    fitting = (_USABLE_MEMORY * total_bytes - weight_bytes) / (MEMORY_MARGIN * row_bytes)
    fast = min(_MAX_BATCH_ROWS, _MAX_BATCH_CELLS // math.prod(latent.shape[2:]))
    return max(1, int(min(fitting, fast)))


def torch_ran_out_of_memory(error: Exception) -> bool:
    """Whether torch ran out of memory. Only CUDA's caching allocator has an exception for it."""
    said = isinstance(error, RuntimeError) and any(s in str(error).lower() for s in _OUT_OF_MEMORY)
    return said or isinstance(error, torch.cuda.OutOfMemoryError)


@dataclass(eq=False)
class Meter:
    """Counts passes over any number of runs, and reports progress."""

    on_step: Callable[[int, Tensor], object] = lambda passes, preview: None
    on_run: Callable[[int], object] = lambda most_passes: None
    passes: int = 0
    expected: int = 0  # the most that `passes` will be when this run ends
    by_picture: Counter[int] = field(default_factory=Counter)

    def expect(self, passes: int) -> None:
        """Announce a run of at most so many passes."""
        self.expected = self.passes + passes
        self.on_run(passes)

    def count(self, rows: BatchIndex, passes_each: int) -> None:
        """Record one call of the model on these rows."""
        self.passes += passes_each * len(rows)
        self.by_picture.update([picture for picture, _ in rows.keys] * passes_each)


@dataclass(frozen=True, eq=False)
class Setup:
    """All of an edit that does not depend on its target: the model, the sources and the noise."""

    backend: Backend
    latent: Tensor  # one for each of `rows`, on the CPU, in the VAE's scale
    rows: BatchIndex
    source: Conditioning
    negative: tuple[Conditioning, ...]
    cfg: float
    schedule: Schedule
    seed: int = 0
    chained: bool = False  # whether the levels' noise is one forward diffusion, not independent
    noise_mask: Tensor | None = None
    unguided: float = 0.0  # to save passes, levels whose `time` is below this get no guidance
    reported: Mapping[str, Any] = field(default_factory=dict)  # the settings, for reports
    # Shared with derived setups. It only saves work.
    disk_cache: DiskTensorCache = field(default_factory=DiskTensorCache)
    varied: bool = False  # whether a picture's variations differ in extras, such as control hints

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
        """Refuse a latent that is far larger than those that the model was trained on."""
        times = math.prod(self.latent.shape[-2:]) / self.backend.native_area
        if times > OVERSIZE:
            raise CausalError(
                f"The picture has {times:.1f} times the area that this model was trained on, so "
                "the edit would be slow and poor. Scale it down, or switch on allow_oversize."
            )

    def select(self, positions: Sequence[int]) -> "Setup":
        """The setup of the rows at these positions."""
        if list(positions) == list(range(len(self.rows))):
            return self
        latent = self.latent[torch.tensor(positions, dtype=torch.long)]
        return replace(self, latent=latent, rows=self.rows.select(positions))

    def cfg_at(self, level: Level) -> float:
        """The guidance scale at a level."""
        return 1.0 if level.time < self.unguided else self.cfg

    def passes_at(self, level: Level) -> int:
        """The passes that one row of one call takes at a level."""
        return self.backend.passes_per_call(self.cfg_at(level))

    @cached_property
    def marks(self) -> list[Hashable]:
        """For each row, the part of a cache key that stands for its picture, latent and seed."""
        each = zip(self.rows.keys, self.latent, strict=True)
        return [(key if self.varied else key[0], digest_of(row), self.seed) for key, row in each]
