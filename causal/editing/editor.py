"""Inversions and editors as frozen data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import torch
from torch import Tensor

from ..errors import CausalError
from .backend import Meter
from .batches import in_batches
from .job import Job
from .masks import free_region
from .offset import record_path
from .prompt import Prompt, common_length
from .schedule import Schedule
from .setup import Setup


class Method(Protocol):
    """A way to edit: `BDCLS`, `SDEdit` or `DDS`."""

    def calls(self, schedule: Schedule, chained: bool, inverted: bool) -> int:
        """How often it calls the denoiser, with or without a recorded inversion."""

    def __call__(self, job: Job) -> tuple[Tensor, Tensor]:
        """The edited latent, and the theta that it used as rows x steps."""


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
        latents, thetas = zip(*in_batches(setup, self.target, edit, meter, reusable), strict=True)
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

    return Inversion(setup, tuple(in_batches(setup, setup.source, record, meter or Meter())))
