"""Inversions and editors as frozen data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Protocol

import torch
from torch import Tensor

from ...errors import CausalError
from ...pictures.masks import free_region
from .batches import in_batches, run_batch
from .conditioning import Conditioning
from .denoiser import Meter
from .depth import Depth, find_regions
from .recording import Recording
from .setup import Setup
from .state import Costs, Output, Regional, SamplerState
from .steering import Steering


class Method(Protocol):
    """A way to edit: `BDCLS`, `SDEdit` or `DDS`."""

    @property
    def blends(self) -> bool:
        """Whether it uses any theta but 0 and 1."""

    @property
    def finds_regions(self) -> bool:
        """Whether it uses the prompts in which only some factors have changed."""

    def passes(self, costs: Costs) -> int:
        """The most that it costs one row."""

    def __call__(self, state: SamplerState) -> Output: ...


@dataclass(frozen=True, eq=False)
class Inversion:
    setup: Setup
    recording: Recording
    batches: Mapping[range, bool]
    """The rows that were computed together, and whether with the halves of guidance joined.

    Computed in any other way, they would round differently.
    """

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

    def passes(self, inverted: bool = False) -> int:
        """The most that `run` will cost one row, with or without an inversion to start from."""
        return self.method.passes(Costs(self.setup, self._steering_of(self.setup), inverted))

    def run(self, inversion: Inversion | None = None, meter: Meter | None = None) -> Edited:
        """Edit every row. An inversion of the same setup only saves work."""
        meter = meter or Meter()
        if inversion is not None and inversion.setup is not self.setup:
            raise CausalError("This inversion was made with another setup. Invert editor.setup.")
        before, batches = meter.passes, [*inversion.batches] if inversion else None
        outputs = in_batches(self.setup, partial(self._run_rows, inversion, meter), batches)
        *parts, expected, regional = zip(*outputs, strict=True)
        latent, thetas, regions = map(torch.cat, parts)
        edited = Edited(latent, thetas, meter.passes - before, regions)
        if expected[0] is None:
            return edited
        return replace(edited, expected=torch.cat(expected), regional=tuple(chain(*regional)))

    def expected_regions(self, meter: Meter) -> Tensor:
        """`Edited.expected`, without making the edit."""

        def look(positions: range) -> Tensor:
            setup = self.setup.select(positions)
            return run_batch(
                setup,
                self.target,
                self._steering_of(setup),
                lambda state: find_regions(state, Depth()).expected.cpu(),
                meter,
                partial_prompts=True,
            )

        return torch.cat(list(in_batches(self.setup, look)))

    def passes_to_look(self) -> int:
        """The most that `expected_regions` costs one row."""
        return Depth(levels=0).passes(Costs(self.setup, self._steering_of(self.setup)))

    def select(self, positions: Sequence[int]) -> "LatentEditor":
        """The same edit of some rows alone."""
        return replace(self, setup=self.setup.select(positions))

    def on(self, latent: Tensor) -> "LatentEditor":
        """The same edit of other latents, one for each row."""
        return replace(self, setup=replace(self.setup, latent=latent.float().cpu()))

    def attempt(self, number: int) -> "LatentEditor":
        """The same edit with other noise. Attempt 0 is the first."""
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

    def _steering_of(self, setup: Setup) -> Steering:
        if self.steering is not None:
            return self.steering.select(setup.rows.indices)
        return Steering.between(setup.source.pick(setup.rows), self.target.pick(setup.rows))

    def _run_rows(self, inversion: Inversion | None, meter: Meter, positions: range) -> Output:
        setup = self.setup.select(positions)

        def edit(state: SamplerState) -> Output:
            state = replace(
                state, free=free_region(state.latent, setup.rows, setup.noise_mask, self.keep)
            )
            if inversion is not None and inversion.batches.get(positions) == state.joined:
                read = partial(inversion.recording.read, rows=positions, device=state.latent.device)
                state = replace(state, recorded=read)
            latent, thetas, regions, expected, regional = self.method(state)
            state.check_steps()
            if regions is None:
                regions = torch.zeros(len(latent), *latent.shape[-2:])
            expected = None if expected is None else expected.cpu()
            latent = setup.backend.unscale(latent)
            return Output(latent.cpu(), thetas.cpu(), regions.cpu(), expected, regional)

        return run_batch(
            setup,
            self.target,
            self._steering_of(setup),
            edit,
            meter,
            partial_prompts=self.method.finds_regions,
            blends=self.method.blends,
        )


def invert(setup: Setup, meter: Meter | None = None) -> Inversion:
    """Edit-friendly DDPM inversion: D_i for every level, from which the noise maps follow."""
    recording, counter = Recording(setup.latent.shape), meter or Meter()

    def invert_rows(positions: range) -> tuple[range, bool]:
        def record(state: SamplerState) -> tuple[range, bool]:
            # A model's first answer after loading may differ from its later ones.
            state.denoise(next(state.noisy_latents()), setup.schedule.levels[0], 0.0)
            for step, point in enumerate(state.source_path(None)):
                recording.write(step, positions, point.denoised)
                state.finish_step(point.denoised)
            state.check_steps()
            return positions, state.joined

        some = setup.select(positions)
        source = setup.source.pick(some.rows)
        return run_batch(some, setup.source, Steering.between(source, source), record, counter)

    return Inversion(setup, recording, dict(in_batches(setup, invert_rows)))
