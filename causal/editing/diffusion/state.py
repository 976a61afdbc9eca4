"""What every editing method is given: a denoiser, the latents, and the path of their inversion."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor

from ...errors import CausalError
from ...text.phrasing import listed
from .conditioning import Theta, is_exactly, per_row
from .denoiser import Denoiser, Ends
from .schedule import CLEAN, LAYOUT_TIME, Level
from .setup import Setup
from .steering import Steering

PROBE_CALLS = 3
STATE_TOLERANCE = 1e-3
STATEFUL_MODEL = (
    "The model gives different answers to the same question, so a patch on it keeps state "
    "between calls. Caches (EasyCache, LazyCache, TeaCache) and APG with momentum do that, and "
    "an edit through them would be wrong. Take that patch off the model."
)
ABSENCE_WEIGHT = 2.0
"""The least weight that absent words get. As a negative they have cfg - 1."""

Recorded = Callable[[int], Tensor]
"""An inversion's D_i, by step."""


class PathPoint(NamedTuple):
    """A point of the source's path: x_i and D_i."""

    level: Level
    x: Tensor
    denoised: Tensor


@dataclass(frozen=True)
class Regional:
    """The changed factors of one row, by whether each got a region for the deep levels."""

    regions: tuple[str, ...] = ()
    wide: tuple[str, ...] = ()
    """These matter to too much of the picture to have a region, as the weather does."""
    unseen: tuple[str, ...] = ()
    """Their words make no difference to the model."""

    def __str__(self) -> str:
        kinds = {
            "a region was found for {}": self.regions,
            "no region was needed for {}, whose effects are all over the picture": self.wide,
            "the model saw no difference in {}": self.unseen,
        }
        said = "; ".join(words.format(listed(names)) for words, names in kinds.items() if names)
        return f"{said[0].upper()}{said[1:]}." if said else "Nothing was asked to change."


class Output(NamedTuple):
    """What a method returns."""

    latent: Tensor
    thetas: Tensor
    """Rows x steps."""
    regions: Tensor | None = None
    """Rows x height x width of the latent: 1 where the edit went deep."""
    expected: Tensor | None = None
    """Likewise, 1 where the picture should change, if the method has looked."""
    regional: Sequence[Regional] | None = None


@dataclass(frozen=True, eq=False)
class Costs:
    """What each kind of call costs one row of an edit, in network passes."""

    setup: Setup
    steering: Steering
    inverted: bool = False

    def source(self, level: Level) -> int:
        return self.setup.passes_at(level)

    def target(self, level: Level) -> int:
        pushed = _absence_push(self.setup, self.steering, level) > 0
        return self.source(level) + (2 * self.unguided if pushed else 0)

    @property
    def unguided(self) -> int:
        return self.setup.backend.passes_per_call(1)

    @property
    def probe(self) -> int:
        if not (self.inverted or self.setup.backend.may_keep_state):
            return 0
        return PROBE_CALLS * self.source(self.setup.schedule.levels[_probed_step(self.setup)])


@dataclass(frozen=True, eq=False)
class SamplerState:
    model: Denoiser
    latent: Tensor
    """In the model's scale, on its device."""
    setup: Setup
    """Of this batch's rows alone, as is `steering`."""
    steering: Steering
    joined: bool = True
    free: Tensor | float = 1.0
    """1 where the picture may change, 0 where it stays."""
    recorded: Recorded | None = None
    """Without them, the D_i are computed along the way."""
    show: Callable[[Tensor], None] = lambda preview: None
    _finite: list[Tensor] = field(default_factory=list, init=False)

    def denoise(self, x: Tensor, level: Level, theta: Theta, ends: Ends | None = None) -> Tensor:
        """D(x, level, c + theta (c' - c)), with the guidance that this level gets.

        Where guidance is too weak to carry the absent words, as at cfg 1, two more passes push
        the estimate away from them.
        """
        denoised = self.model(x, level.sigma, theta, self.setup.cfg_at(level), ends)
        push = _absence_push(self.setup, self.steering, level)
        if not push or is_exactly(theta, 0):
            return denoised
        absence = self.steering.absence_prompts()
        blank, absent = (self.model(x, level.sigma, end, 1.0, absence) for end in (0.0, 1.0))
        return denoised + push * per_row(theta, x) * (blank - absent)

    def for_each_row(self, theta: Theta) -> Tensor:
        if isinstance(theta, Tensor):
            return theta
        return self.latent.new_full((len(self.latent),), theta)

    def noise(self, stream: int = 0) -> Iterator[Tensor]:
        return self.setup.rows.noise(self.setup.seed, self.latent, stream)

    def noisy_latents(self) -> Iterator[Tensor]:
        """The x_i, noisiest first. They are drawn again when needed, never stored.

        Chained noise has the law of one forward diffusion. Drawing it from the noisy end, each
        level given the last and the clean latent, keeps a single level in memory.
        """
        before: tuple[Level, Tensor] | None = None
        noise = self.noise()
        for level in self.setup.schedule.levels:
            if before is None:
                added = level.noise * next(noise)
            else:
                noisier, carried = before
                carry = level.noise / noisier.noise * noisier.kept(level) ** 0.5
                added = carry * carried + noisier.spread(level) * next(noise)
            before = (level, added) if self.setup.chained else None
            yield level.signal * self.latent + added

    def source_path(self, recorded: Recorded | None) -> Iterator[PathPoint]:
        """The inversion, level by level."""
        levels = zip(self.setup.schedule.levels, self.noisy_latents(), strict=True)
        for i, (level, x) in enumerate(levels):
            yield PathPoint(level, x, recorded(i) if recorded else self.denoise(x, level, 0.0))

    @property
    def path_end(self) -> PathPoint:
        return PathPoint(CLEAN, self.latent, self.latent)

    def probe(self) -> Recorded | None:
        """Refuse a model that keeps state; return the recorded D_i if it still gives them.

        A model's very first answer may differ with no such fault, as when a LoRA is rounded into
        fp8 weights, so a failed probe is repeated. If the model no longer rounds as it did in the
        inversion, which half precision turns into visible drift, the D_i are computed again.
        """
        if self.recorded is None and not self.setup.backend.may_keep_state:
            return None
        at = _probed_step(self.setup)
        level, x = self.setup.schedule.levels[at], next(islice(self.noisy_latents(), at, None))

        def there_and_back() -> tuple[Tensor, Tensor]:
            cfg = self.setup.cfg_at(level)
            first, _, again = (self.model(x, level.sigma, theta, cfg) for theta in (0.0, 1.0, 0.0))
            return first, again

        first, settled = there_and_back()
        if _differ(first, settled) and any(_differ(settled, each) for each in there_and_back()):
            raise CausalError(STATEFUL_MODEL)
        if self.recorded is not None and torch.equal(settled, self.recorded(at)):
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


def _probed_step(setup: Setup) -> int:
    """The middle one, when caches are awake, unless guidance and its patches have ended by then."""
    levels = setup.schedule.levels
    guided = sum(setup.cfg_at(level) == setup.cfg for level in levels)
    return min(len(levels) // 2, max(guided - 1, 0))


def _absence_push(setup: Setup, steering: Steering, level: Level) -> float:
    """The weight that absent words lack as a negative at this level."""
    if level.time < max(LAYOUT_TIME, setup.unguided) or not steering.has_absent_words:
        return 0.0
    return max(0.0, ABSENCE_WEIGHT - (setup.cfg - 1))


def _differ(a: Tensor, b: Tensor) -> bool:
    return bool((a - b).abs().mean() > STATE_TOLERANCE * a.abs().mean())
