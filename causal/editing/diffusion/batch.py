"""The edits of some rows: what a call costs them, and running them in batches that fit.

What every editing method is given, and what it returns.

What every way of editing does: `BDCLS`, `SDEdit` and `DDS`.

Refusing a model that keeps state between calls. An edit is the difference of two answers.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from ...errors import CausalError
from .backend import BatchPrompts, Contrast, Denoiser, Loaded, Meter, Setup
from .conditioning import Conditioning, RowSteering, Steering, Theta, is_exactly, per_row, same
from .schedule import LAYOUT_TIME, Level

ABSENCE_WEIGHT = 2.0
"""The least weight that absent words get. As a negative they have cfg - 1."""


class Output(NamedTuple):
    """What a method returns."""

    latent: Tensor
    thetas: Tensor
    """Rows x steps."""


@dataclass(frozen=True, eq=False)
class SamplerState:
    model: Denoiser
    contrast: Contrast
    latent: Tensor
    """In the model's scale, on its device."""
    setup: Setup
    """Of this batch's rows alone, as is `steering`."""
    steering: Steering
    free: Tensor | float = 1.0
    """1 where the picture may change, 0 where it stays."""
    deep: Tensor | float = 1.0
    """Likewise, for any deep levels."""
    show: Callable[[Tensor], None] = lambda preview: None
    _finite: list[Tensor] = field(default_factory=list, init=False)

    def unguided(self, x: Tensor, level: Level, prompts: Sequence[Conditioning]) -> Tensor:
        """The estimate with no guidance, under one prompt for each row."""
        return self.model(x, level.sigma, 1.0, 1.0, (prompts, prompts))

    def denoise(self, x: Tensor, level: Level, theta: Theta) -> Tensor:
        """D(x, level, c + theta (c' - c)), with the guidance that this level gets.

        Where guidance is too weak to carry the absent words, as at cfg 1, two more passes push
        the estimate away from them.
        """
        denoised = self.model(x, level.sigma, theta, self.setup.cfg_at(level))
        push = absence_push(self.setup, level)
        if not (push and self.steering.has_absent_words) or is_exactly(theta, 0):
            return denoised
        absence = self.steering.absence_prompts()
        blank, absent = (self.model(x, level.sigma, end, 1.0, absence) for end in (0.0, 1.0))
        return denoised + push * per_row(theta, x) * (blank - absent)

    def for_each_row(self, theta: Theta) -> Tensor:
        if isinstance(theta, Tensor):
            return theta
        return self.latent.new_full((len(self.latent),), theta)

    def noise(self, stream: int = 0) -> Iterator[Tensor]:
        """Each take and attempt has its own."""
        return self.setup.rows.noise(self.setup.seed, self.latent, stream)

    def common_noise(self, stream: int) -> Iterator[Tensor]:
        """All the edits of a picture have the same: that of its first take."""
        return self.setup.rows.first_takes().noise(self.setup.seed, self.latent, stream)

    def check(self, estimate: Tensor, where: str) -> None:
        """Show an estimate that is about to be shelved, and refuse it if it is not finite."""
        if not estimate.isfinite().all():
            raise _not_finite(where)
        self.show(estimate)

    def finish_step(self, preview: Tensor) -> None:
        """Show the step and note whether it is finite, without waiting for the device."""
        self._finite.append(preview.isfinite().all())
        self.show(preview)

    def check_steps(self) -> None:
        finite = torch.stack(self._finite).tolist() if self._finite else []
        if not all(finite):
            raise _not_finite(f"step {finite.index(False) + 1} of {len(finite)}")


def absence_push(setup: Setup, level: Level) -> float:
    """The weight that absent words lack as a negative at this level."""
    if level.time < max(LAYOUT_TIME, setup.unguided):
        return 0.0
    return max(0.0, ABSENCE_WEIGHT - (setup.cfg - 1))


def _not_finite(where: str) -> CausalError:
    return CausalError(
        f"The model gave non-finite values at {where}. Lower cfg, strength or a LoRA's weight, or "
        "run the model in bf16 or fp32 (in ComfyUI, start with --bf16-unet or --fp32-unet)."
    )


T = TypeVar("T")
Others = Callable[[RowSteering], Iterable[Conditioning]]
"""Which of a row's prompts its calls will name as their `ends`."""


@dataclass(frozen=True, eq=False)
class Job:
    setup: Setup
    target: Conditioning
    steering: Steering
    """Of the setup's rows alone."""

    @classmethod
    def of(cls, setup: Setup, target: Conditioning, steering: Steering | None = None) -> "Job":
        """`steering` has an entry for every row of the plan, if the prompts came from one."""
        source, new = (prompt.pick(setup.rows) for prompt in (setup.source, target))
        ends = [(source.row(at), new.row(at)) for at in range(len(setup.rows))]
        if steering is None:
            return cls(setup, target, Steering(tuple(RowSteering.between(*each) for each in ends)))
        planned = zip(steering.select(setup.rows.indices).rows, ends, strict=True)
        rows = tuple(row.as_wired(*each) for row, each in planned)
        return cls(setup, target, replace(steering, rows=rows))

    def __len__(self) -> int:
        return len(self.setup.rows)

    def select(self, positions: Sequence[int]) -> "Job":
        return Job(self.setup.select(positions), self.target, self.steering.select(positions))

    @cached_property
    def asking(self) -> list[int]:
        """The positions of the rows that ask for any change."""
        old, new = self.setup.source, self.target
        pairs = zip(old.digests(self.setup.rows), new.digests(self.setup.rows), strict=True)
        is_alike = same(old.extras, new.extras)
        return [
            at
            for at, ((before, after), row) in enumerate(zip(pairs, self.steering.rows, strict=True))
            if before != after or row.absent is not None or not is_alike
        ]

    def of_source(self) -> "Job":
        """For calls that need neither the target nor the absent words."""
        rows = tuple(replace(row, absent=None) for row in self.steering.rows)
        return Job(self.setup, self.setup.source, replace(self.steering, rows=rows))

    @cached_property
    def pushed(self) -> list[bool]:
        """For each row, whether its absent words take passes of their own."""
        is_needed = absence_push(self.setup, self.setup.schedule.levels[0]) > 0
        return [is_needed and row.absent is not None for row in self.steering.rows]

    def target_passes(self, levels: Iterable[Level]) -> int:
        """What a call toward the target at each of these levels costs, over all rows."""
        setup, pushes = self.setup, 2 * self.setup.backend.passes_per_call(1) * sum(self.pushed)
        return sum(
            len(self) * setup.passes_at(level) + pushes * (absence_push(setup, level) > 0)
            for level in levels
        )

    def run(
        self,
        work: Callable[[SamplerState], T],
        meter: Meter,
        others: Others = lambda row: (),
        blends: bool = False,
        most_rows: int | None = None,
    ) -> list[T]:
        """Call `work` for each batch of consecutive rows, with the model loaded for them.

        A batch that runs out of memory is halved, and so are the later ones.
        """
        backend, waiting, results = self.setup.backend, range(len(self)), []
        size = (
            min(most_rows or len(self), backend.rows_at_once(self.setup.latent)) if waiting else 0
        )
        while waiting:
            some = waiting[:size]
            try:
                results.append(self.select(some)._run_batch(work, meter, others, blends))
            except Exception as error:
                if len(some) == 1 or not backend.is_out_of_memory(error):
                    raise
                size = len(some) // 2
                continue
            waiting = waiting[size:]
        return results

    def _run_batch(
        self, work: Callable[[SamplerState], T], meter: Meter, others: Others, blends: bool
    ) -> T:
        setup, steering, rows = self.setup, self.steering, self.setup.rows

        def with_model(loaded: Loaded) -> T:
            pictures = [picture for picture, _ in rows.keys]
            counted = meter.counting(loaded, setup.backend.passes_per_call, pictures)
            return work(SamplerState(*counted, setup, steering, show=meter.show))

        negative = target_negative = tuple(entry.pick(rows) for entry in setup.negative)
        named = [prompt for row in steering.rows for prompt in others(row)]
        if steering.has_absent_words:
            target_negative = tuple(map(steering.added_to, negative))
            named += [prompt for side in steering.absence_prompts() for prompt in side]
        ends = setup.source.pick(rows), self.target.pick(rows)
        prompts = BatchPrompts(*ends, negative, target_negative, (*dict.fromkeys(named),), blends)
        return setup.backend.run(setup, prompts, with_model)


class Method(ABC):
    @property
    def blends(self) -> bool:
        """Whether it uses any theta but 0 and 1."""
        return False

    def changing(self, job: Job) -> Sequence[int]:
        """The positions of the rows that it would not return as they are. Only those are run."""
        return range(len(job))

    def prepare(self, job: Job, meter: Meter) -> None:  # noqa: B027
        """Shelve what the rows have in common, before any is edited."""

    def kinds(self, job: Job) -> Sequence[Hashable]:
        """Only rows of one kind share a batch, since they need like calls."""
        return job.pushed

    @abstractmethod
    def passes(self, job: Job) -> int:
        """The most that preparing and editing these rows will cost, given what is shelved."""

    @abstractmethod
    def __call__(self, state: SamplerState) -> Output: ...


CALLS = 3
TOLERANCE = 1e-3
STATEFUL_MODEL = (
    "The model gives different answers to the same question, so a patch on it keeps state "
    "between calls. Caches (EasyCache, LazyCache, TeaCache) and APG with momentum do that, and "
    "an edit through them would be wrong. Take that patch off the model."
)


def probe(job: Job, meter: Meter, blends: bool = False) -> None:
    """On one row, and only if the model has not passed before."""
    if probe_passes(job) and (passed := job.setup.backend.probed) is not None:
        job.select([0]).run(_there_and_back, meter, blends=blends)
        passed.add(_kind(job.setup))


def probe_passes(job: Job) -> int:
    setup, passed = job.setup, job.setup.backend.probed
    is_due = len(job) and passed is not None and _kind(setup) not in passed
    return CALLS * setup.passes_at(_level(setup)) if is_due else 0


def _there_and_back(state: SamplerState) -> None:
    """A model's very first answer may differ with no such fault, as when a LoRA is rounded into
    fp8 weights, so a failed probe is repeated."""
    level = _level(state.setup)
    x = level.signal * state.latent + level.noise * next(state.noise())
    cfg = state.setup.cfg_at(level)

    def answers() -> list[Tensor]:
        return [state.model(x, level.sigma, theta, cfg) for theta in (0.0, 1.0, 0.0)][::2]

    first, settled = answers()
    if _differ(first, settled) and any(_differ(settled, each) for each in answers()):
        raise CausalError(STATEFUL_MODEL)


def _kind(setup: Setup) -> Hashable:
    """A patch may act only under guidance, or only at some levels."""
    level = _level(setup)
    return level, setup.cfg_at(level) == 1


def _level(setup: Setup) -> Level:
    """The middle one, when caches are awake, unless guidance and its patches have ended by then."""
    levels = setup.schedule.levels
    guided = sum(setup.cfg_at(level) == setup.cfg for level in levels)
    return levels[min(len(levels) // 2, max(guided - 1, 0))]


def _differ(a: Tensor, b: Tensor) -> bool:
    return bool((a - b).abs().mean() > TOLERANCE * a.abs().mean())
