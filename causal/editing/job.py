"""One batch on its way through a model: what every editing method is given."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor

from ..errors import CausalError
from .backend import Denoiser
from .rows import Rows
from .schedule import CLEAN, Level, Schedule

PROBE_CALLS = 3
STATE_TOLERANCE = 1e-3
STATEFUL_MODEL = (
    "The model gives different answers to the same question, so a patch on it keeps state "
    "between calls. Caches (EasyCache, LazyCache, TeaCache) and APG with momentum do that, and "
    "an edit through them would be wrong. Bypass that node for the model wired to this edit."
)


class Point(NamedTuple):
    """A point of the source's path: x_i and D_i."""

    level: Level
    x: Tensor
    denoised: Tensor


@dataclass(frozen=True, eq=False)
class Job:
    denoise: Denoiser
    latent: Tensor
    schedule: Schedule
    rows: Rows
    seed: int
    chained: bool = False
    free: Tensor | float = 1.0
    """1 where the picture may change, 0 where it stays."""
    recorded: Tensor | None = None
    """An inversion's D_i. Without them, they are computed along the way."""
    show: Callable[[Tensor], None] = lambda preview: None
    _finite: list[Tensor] = field(default_factory=list, init=False)

    def theta(self, value: float) -> Tensor:
        return self.latent.new_full((len(self.latent),), value)

    def noise(self) -> Iterator[Tensor]:
        return self.rows.noise(self.seed, self.latent)

    def noisy_latents(self) -> Iterator[Tensor]:
        """The x_i, noisiest first. They are drawn again when needed, never stored.

        Chained noise has the law of one forward diffusion. Drawing it from the noisy end, each
        level given the last and the clean latent, keeps a single level in memory.
        """
        before: tuple[Level, Tensor] | None = None
        for level, fresh in zip(self.schedule.levels, self.noise(), strict=False):
            added = level.noise * fresh
            if self.chained and before is not None:
                noisier, carried = before
                carry = level.noise / noisier.noise * noisier.kept(level) ** 0.5
                added = carry * carried + noisier.spread(level) * fresh
            before = level, added
            yield level.signal * self.latent + added

    def source_path(self, recorded: Tensor | None) -> Iterator[Point]:
        """The inversion, ending at the clean latent."""
        levels = zip(self.schedule.levels, self.noisy_latents(), strict=True)
        for i, (level, x) in enumerate(levels):
            if recorded is None:
                yield Point(level, x, self.denoise(x, level.sigma, self.theta(0)))
            else:
                yield Point(level, x, recorded[i])
        yield Point(CLEAN, self.latent, self.latent)

    def probe(self) -> Tensor | None:
        """Refuse a model that keeps state; return the recorded D_i if it still gives them.

        Another batch or prompt length rounds differently, which half precision turns into
        visible drift. The source's path must then be computed again.
        """
        middle = len(self.schedule) // 2
        x = next(islice(self.noisy_latents(), middle, None))
        sigma = self.schedule.levels[middle].sigma
        first, _, again = (self.denoise(x, sigma, self.theta(theta)) for theta in (0, 1, 0))
        if (first - again).abs().mean() > STATE_TOLERANCE * first.abs().mean():
            raise CausalError(STATEFUL_MODEL)
        if self.recorded is not None and torch.equal(first, self.recorded[middle]):
            return self.recorded
        return None

    def finish_step(self, preview: Tensor) -> None:
        """Show the step and note whether it is finite, without waiting for the device."""
        self._finite.append(preview.isfinite().all())
        self.show(preview)

    def check_steps(self) -> None:
        finite = torch.stack(self._finite).tolist() if self._finite else []
        if not all(finite):
            raise CausalError(
                f"The model gave non-finite values at step {finite.index(False) + 1} of "
                f"{len(finite)}. Lower cfg, strength or a LoRA's weight, or run the model in "
                "bf16 or fp32 (in ComfyUI, start with --bf16-unet or --fp32-unet)."
            )
