"""Inversions and editors as frozen data, and the running of them in batches that fit."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

import torch
from torch import Tensor

from ..errors import CausalError
from .backend import Backend, Batch, Denoiser, Meter
from .job import Job
from .masks import free_region
from .offset import record_path
from .prompt import Prompt, common_length
from .rows import Rows
from .schedule import Schedule

T = TypeVar("T")

OVERSIZE = 3.0
"""How many times its native area a model is given before `Setup.check_size` objects."""


class Method(Protocol):
    """A way to edit: `BDCLS`, `SDEdit` or `DDS`."""

    def calls(self, schedule: Schedule, chained: bool, inverted: bool) -> int:
        """How often it calls the denoiser, with or without a recorded inversion."""

    def __call__(self, job: Job) -> tuple[Tensor, Tensor]:
        """The edited latent, and the theta that it used as rows x steps."""


@dataclass(frozen=True, eq=False)
class Setup:
    """Everything that an inversion is made with."""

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


@dataclass(frozen=True, eq=False)
class Inversion:
    setup: Setup
    recorded: tuple[Tensor, ...]
    """D_i as steps x rows x latent, on the CPU, in the batches that they were computed in."""

    def __str__(self) -> str:
        return f"Inversion of {self.setup.rows} in {len(self.setup.schedule)} steps"


@dataclass(frozen=True, eq=False)
class Edited:
    latent: Tensor
    thetas: Tensor
    passes: int
    """As counted, over all rows."""


@dataclass(frozen=True, eq=False)
class Editor:
    """The recipe of an edit, which metrics and retries run again."""

    setup: Setup
    target: Prompt
    method: Method
    keep: Tensor | None = None

    def __str__(self) -> str:
        return f"{type(self.method).__name__} editor of {self.setup.rows}"

    def passes(self, inverted: bool = False) -> int:
        """What `run` will cost one row, with or without an inversion to start from."""
        setup = self.setup
        inverted = inverted and self._source_keeps_its_length
        return setup.passes(self.method.calls(setup.schedule, setup.chained, inverted))

    def run(self, inversion: Inversion | None = None, meter: Meter | None = None) -> Edited:
        """Edit every row. An inversion of the same setup only saves work."""
        setup, meter = self.setup, meter or Meter()
        if inversion is not None and inversion.setup is not setup:
            raise CausalError("This inversion was made with another setup. Invert editor.setup.")
        reusable = inversion.recorded if inversion and self._source_keeps_its_length else None

        def edit(job: Job) -> tuple[Tensor, Tensor]:
            free = free_region(job.latent, job.rows, setup.noise_mask, self.keep)
            job = replace(job, free=free)
            latent, thetas = self.method(job)
            job.check_steps()
            return setup.backend.unscale(latent).cpu(), thetas.cpu()

        before = meter.passes
        latents, thetas = zip(*_in_batches(setup, self.target, edit, meter, reusable), strict=True)
        return Edited(torch.cat(latents), torch.cat(thetas), meter.passes - before)

    def select(self, positions: Sequence[int]) -> "Editor":
        """The same edit of some rows alone."""
        return replace(self, setup=self.setup.select(positions))

    def on(self, latent: Tensor) -> "Editor":
        """The same edit of other latents, one for each row."""
        return replace(self, setup=replace(self.setup, latent=latent.float().cpu()))

    def attempt(self, number: int) -> "Editor":
        """The same edit with other noise. Attempt 0 is the first."""
        rows = replace(self.setup.rows, attempt=number)
        return replace(self, setup=replace(self.setup, rows=rows))

    def null(self) -> "Editor":
        """f(x, old, old)."""
        return replace(self, target=self.setup.source)

    def reverse(self) -> "Editor":
        """f(x, new, old)."""
        setup = replace(self.setup, source=self.target)
        return replace(self, setup=setup, target=self.setup.source)

    @property
    def _source_keeps_its_length(self) -> bool:
        return common_length(self.setup.source, self.target) == self.setup.source.tokens


def invert(setup: Setup, meter: Meter | None = None) -> Inversion:
    """Edit-friendly DDPM inversion, with its own noise for every row."""

    def record(job: Job) -> Tensor:
        recorded = record_path(job)
        job.check_steps()
        return recorded.cpu()

    return Inversion(setup, tuple(_in_batches(setup, setup.source, record, meter or Meter())))


def _in_batches(
    setup: Setup,
    target: Prompt,
    work: Callable[[Job], T],
    meter: Meter,
    recorded: Sequence[Tensor] | None = None,
) -> Iterator[T]:
    """Run the rows in order, in the inversion's batches if there is one.

    A batch that runs out of memory is halved, and so are the later ones.
    """
    count = len(setup.rows)
    size = recorded[0].shape[1] if recorded else setup.backend.rows_at_once(setup.latent)
    start = 0
    for known in recorded or [None]:
        first, end = start, count if known is None else start + known.shape[1]
        while start < end:
            stop = min(start + size, end)
            part = None if known is None else known[:, start - first : stop - first]
            try:
                result = _run_batch(setup.select(range(start, stop)), target, work, meter, part)
            except torch.cuda.OutOfMemoryError:
                if stop - start == 1:
                    raise
                size = (stop - start) // 2
                continue
            yield result
            start = stop


def _run_batch(
    setup: Setup, target: Prompt, work: Callable[[Job], T], meter: Meter, recorded: Tensor | None
) -> T:
    rows, schedule, seed = setup.rows, setup.schedule, setup.seed

    def with_model(denoise: Denoiser, latent: Tensor) -> T:
        counted = meter.counting(denoise, setup.passes(1))
        known = None if recorded is None else recorded.to(latent.device)
        job = Job(counted, latent, schedule, rows, seed, setup.chained, 1.0, known, meter.show)
        return work(job)

    batch = Batch(
        setup.latent, rows, setup.source, target, setup.negative, setup.cfg, schedule, seed
    )
    return setup.backend.run(batch, with_model)
