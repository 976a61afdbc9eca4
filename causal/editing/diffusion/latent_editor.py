"""Inversions and editors as frozen data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import torch
from torch import Tensor

from ...pictures.masks import free_region
from ..grouping import grouped
from .conditioning import Conditioning
from .denoiser import Meter
from .depth import Depth, find_regions
from .job import Job
from .looking import look, look_passes
from .method import Method
from .path import source_path
from .setup import Setup
from .shelf import Shelf
from .state import Output, Regional, SamplerState
from .steering import RowSteering, Steering


@dataclass(frozen=True, eq=False)
class Inversion:
    """A setup whose source path is on its shelf."""

    setup: Setup
    passes: int
    under: Callable[..., Setup] | None = None
    """Gives the same setup with other `usual` settings for whatever the user left automatic."""

    def __str__(self) -> str:
        return f"Inversion of {self.setup.rows} in {len(self.setup.schedule)} steps"


@dataclass(frozen=True, eq=False)
class Edited:
    latent: Tensor
    thetas: Tensor
    passes: int
    """As counted, over all rows."""
    regions: Tensor
    """Rows x height x width of the latent: 1 where the edit went deep."""
    expected: Tensor | None = None
    """Likewise, 1 where the picture should change, if the method has looked."""
    regional: tuple[Regional, ...] | None = None
    """For each row, which changed factors got a region. None if no regions were sought."""


@dataclass(frozen=True, eq=False)
class LatentEditor:
    """The recipe of an edit, which metrics and retries run again."""

    setup: Setup
    target: Conditioning
    method: Method
    keep: Tensor | None = None
    steering: Steering | None = None
    """With an entry for every row of the plan, if the prompts came from one."""

    def __str__(self) -> str:
        return f"{type(self.method).__name__} editor of {self.setup.rows}"

    def passes(self) -> int:
        """The most that `run` will cost over all rows, given what is already shelved."""
        return self.method.passes(self._job.select(self._changing))

    def run(self, meter: Meter | None = None) -> Edited:
        """Edit every row. One that asks for no change comes back as it is, at no cost."""
        meter, method = meter or Meter(), self.method
        before, job = meter.passes, self._job.select(self._changing)
        method.prepare(job, meter)
        groups = grouped(self._changing, method.kinds(job))
        rows, asked = list(chain(*groups)), (self._edit, meter, self._named_prompts, method.blends)
        made = [batch for group in groups for batch in self._job.select(group).run(*asked)]
        latent, steps = self.setup.latent, len(made[0].thetas.T if made else self.setup.schedule)
        nowhere = torch.zeros(len(latent), *latent.shape[-2:])

        def filled(blank: Tensor, parts: Sequence[Tensor | None]) -> Tensor:
            found = [part for part in parts if part is not None]
            positions = torch.tensor(rows)
            return blank.index_copy(0, positions, torch.cat(found).cpu()) if found else blank

        edited = Edited(
            filled(latent, [each.latent for each in made]),
            filled(torch.zeros(len(latent), steps), [each.thetas for each in made]),
            meter.passes - before,
            filled(nowhere, [each.regions for each in made]),
        )
        if not method.finds_regions:
            return edited
        said = dict(zip(rows, (r for each in made for r in each.regional or ()), strict=False))
        return replace(
            edited,
            expected=filled(nowhere, [each.expected for each in made]),
            regional=tuple(said.get(at, Regional()) for at in range(len(latent))),
        )

    def expected_regions(self, meter: Meter) -> Tensor:
        """`Edited.expected`, without making the edit."""
        look(self._job, meter)
        found = find_regions(self.setup, self._job.steering, Depth())
        return torch.cat([row.expected for row in found])

    def passes_to_look(self) -> int:
        """What `expected_regions` will cost."""
        return look_passes(self._job)

    def select(self, positions: Sequence[int]) -> "LatentEditor":
        """The same edit of some rows alone."""
        return replace(self, setup=self.setup.select(positions))

    def on(self, latent: Tensor) -> "LatentEditor":
        """The same edit of other latents, one for each row."""
        return replace(self, setup=replace(self.setup, latent=latent.float().cpu(), shelf=Shelf()))

    def unshared(self) -> "LatentEditor":
        """The same edit with nothing shelved or shared, as if every row were another picture."""
        return replace(self, setup=replace(self.setup, shelf=Shelf(), varied=True))

    def attempt(self, number: int) -> "LatentEditor":
        """The same edit with other noise at the noisy levels. Attempt 0 is the first."""
        rows = replace(self.setup.rows, attempt=number)
        return replace(self, setup=replace(self.setup, rows=rows))

    def null(self) -> "LatentEditor":
        """f(x, old, old)."""
        return replace(self, target=self.setup.source, steering=None)

    def reverse(self) -> "LatentEditor":
        """f(x, new, old)."""
        setup = replace(self.setup, source=self.target)
        steering = self.steering.reverse() if self.steering else None
        return replace(self, setup=setup, target=self.setup.source, steering=steering)

    @cached_property
    def _job(self) -> Job:
        return Job.of(self.setup, self.target, self.steering)

    @property
    def _changing(self) -> Sequence[int]:
        return self.method.changing(self._job)

    def _named_prompts(self, row: RowSteering) -> Iterator[Conditioning]:
        if self.method.finds_regions:
            yield from (row.source, row.target, *row.only, *row.all_but)

    def _edit(self, state: SamplerState) -> Output:
        free = free_region(state.latent, state.setup.rows, self.setup.noise_mask, self.keep)
        state = replace(state, free=free)
        made = self.method(state)
        state.check_steps()
        return made._replace(latent=self.setup.backend.unscale(made.latent).float().cpu())


def invert(setup: Setup, meter: Meter | None = None) -> Inversion:
    """Edit-friendly DDPM inversion: D_i for every level, from which the noise maps follow."""
    passes = inversion_passes(setup)
    source_path(setup).record(Job.of(setup, setup.source), meter or Meter())
    return Inversion(setup, passes)


def inversion_passes(setup: Setup) -> int:
    return source_path(setup).passes(Job.of(setup, setup.source))
