"""A model, and what an inversion or an edit runs it on. ComfyUI and diffusers each supply one.

A loaded model as a function of a noisy latent, and the count of its passes.

How many rows to denoise together, and how torch says that it was too many.

What the model has said of the sources, in a temporary file so that memory does not grow.
"""

import math
import os
import tempfile
import weakref
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import IO, Any, NamedTuple, Protocol, TypeVar

import torch
from torch import Tensor

from ...errors import CausalError
from ...pictures.batch_index import BatchIndex
from .conditioning import Conditioning, Theta, digest_of
from .schedule import Level, Schedule


class Shelf:
    """A key holds all that its tensor depends on. The file goes when this object does."""

    def __init__(self) -> None:
        self._places: dict[Hashable, tuple[int, torch.Size]] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._places

    def lacking(self, keys: Sequence[Hashable]) -> tuple[int, ...]:
        """The first position of each key that is not here yet."""
        firsts: dict[Hashable, int] = {}
        for at, key in enumerate(keys):
            firsts.setdefault(key, at)
        return tuple(at for key, at in firsts.items() if key not in self)

    def put(self, keys: Sequence[Hashable], rows: Tensor) -> None:
        with _explained():
            for key, row in zip(keys, rows.float().cpu().contiguous(), strict=True):
                place = self._file.seek(0, os.SEEK_END)
                self._file.write(row.numpy().data)
                self._file.flush()
                self._places[key] = place, row.shape

    def get(self, keys: Sequence[Hashable], device: torch.device | str = "cpu") -> Tensor:
        pinned = torch.device(device).type == "cuda"  # So that the copy does not wait for the GPU.
        shape = len(keys), *self._places[keys[0]][1]
        rows = torch.empty(shape, dtype=torch.float32, pin_memory=pinned)
        for key, row in zip(keys, rows.numpy(), strict=True):
            self._file.seek(self._places[key][0])
            self._file.readinto(row.data)  # type: ignore[attr-defined]
        return rows.to(device, non_blocking=pinned)

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CausalError(
            f"The inversion cannot be kept in the temporary folder: {error.strerror}. Make room "
            "there, or set the TMPDIR variable to another folder."
        ) from error


Ends = tuple[Sequence[Conditioning], Sequence[Conditioning]]
"""Stand-ins for the source and the target: for each row, one of the batch's `others`."""


class Denoiser(Protocol):
    def __call__(
        self, x: Tensor, sigma: float, theta: Theta, cfg: float, ends: Ends | None = None, /
    ) -> Tensor:
        """The guided estimate of the clean latent under c + theta (c' - c).

        Theta blends the two negatives likewise. A plain 0 or 1 takes one end just as it is. The
        same arguments must give the same result.
        """


class Contrast(Protocol):
    def __call__(self, x: Tensor, sigma: float, cfg: float, ends: Ends, /) -> tuple[Tensor, Tensor]:
        """The estimate under the first prompts, and how far it lies from that under the second.

        It is one guided call with the second as the negative, so patches of guidance apply.
        """


@dataclass(frozen=True, eq=False)
class BatchPrompts:
    """Every prompt that a denoiser may be asked about, so that the back end can prepare them."""

    source: Conditioning
    target: Conditioning
    negative: tuple[Conditioning, ...]
    target_negative: tuple[Conditioning, ...]
    """The same entries, with any absent words."""
    others: tuple[Conditioning, ...] = ()
    """The one-row prompts that calls may name as their `ends`."""
    blends: bool = False
    """Whether theta will be anything but 0 and 1, which some models cannot follow."""


class Loaded(NamedTuple):
    """A model that is ready for one batch."""

    denoise: Denoiser
    contrast: Contrast
    latent: Tensor
    """The batch's, in the model's scale and on its device."""


class Meter:
    """Counts network passes over any number of runs, and tells a watcher after each step."""

    def __init__(
        self,
        watch: Callable[[int, Tensor], object] | None = None,
        announce: Callable[[int], object] | None = None,
    ) -> None:
        self.passes = self.expected = 0
        self.by_picture = Counter[int]()
        self._watch, self._announce = watch, announce

    def expect(self, passes: int) -> None:
        """Note that a run of at most so many passes is about to start."""
        self.expected = self.passes + passes
        if self._announce is not None:
            self._announce(passes)

    def counting(
        self, loaded: Loaded, passes_per_call: Callable[[float], int], pictures: list[int]
    ) -> Loaded:
        """`pictures` has the key of each row's picture."""

        def count(cfg: float) -> None:
            self.passes += passes_per_call(cfg) * len(pictures)
            self.by_picture.update(pictures * passes_per_call(cfg))

        def denoise(
            x: Tensor, sigma: float, theta: Theta, cfg: float, ends: Ends | None = None
        ) -> Tensor:
            count(cfg)
            return loaded.denoise(x, sigma, theta, cfg, ends)

        def contrast(x: Tensor, sigma: float, cfg: float, ends: Ends) -> tuple[Tensor, Tensor]:
            count(cfg)
            return loaded.contrast(x, sigma, cfg, ends)

        return Loaded(denoise, contrast, loaded.latent)

    def show(self, preview: Tensor) -> None:
        if self._watch is not None:
            self._watch(self.passes, preview)


MOST_ROWS, MOST_AREA = 64, 4 * 128 * 128
USABLE_MEMORY, MEMORY_MARGIN = 0.8, 1.5
"""The share of a device that may be planned on, and what estimates are multiplied by."""
OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory")
"""How CUDA and MPS, and the CPU on Linux and on Windows, word it in a RuntimeError."""


def rows_that_fit(latent: Tensor, total: float, weights: float, guided_row: float) -> int:
    """From the device's total bytes, not its free ones: a batch size that varied would vary the
    rounding. Past `MOST_AREA`, which is 4 rows of SDXL at 1024 px, a larger batch is no faster."""
    fitting = (USABLE_MEMORY * total - weights) / (MEMORY_MARGIN * guided_row)
    return max(1, int(min(fitting, MOST_ROWS, MOST_AREA // math.prod(latent.shape[2:]))))


def torch_ran_out_of_memory(error: Exception) -> bool:
    """Only CUDA's caching allocator has an exception class for it."""
    said = isinstance(error, RuntimeError) and any(s in str(error).lower() for s in OUT_OF_MEMORY)
    return said or isinstance(error, torch.cuda.OutOfMemoryError)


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
