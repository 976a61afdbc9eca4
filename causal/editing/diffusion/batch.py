"""Running an editing `Method` on rows, in batches that fit in memory."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, is_dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from ...errors import CausalError
from .backend import BatchPrompts, Ends, Loaded, Meter, Setup
from .conditioning import Conditioning, RowSteering, Steering, Theta, is_exactly, per_row
from .schedule import LAYOUT_TIME, Depth, Level

STATEFUL_MODEL = (
    "The model gives different answers to the same question, so a patch on it keeps state "
    "between calls. Caches (EasyCache, LazyCache, TeaCache) and APG with momentum do that, and "
    "an edit through them would be wrong. Take that patch off the model."
)
_NOT_FINITE = (
    "The model gave non-finite values at {}. Lower cfg, strength or a LoRA's weight, or "
    "run the model in bf16 or fp32 (in ComfyUI, start with --bf16-unet or --fp32-unet)."
)
_MIN_ABSENCE_WEIGHT = 2.0  # of absent words, which as a negative prompt have only cfg - 1
_PROBE_THETAS = (0.0, 1.0, 0.0)
_PROBE_TOLERANCE = 1e-3  # the relative difference within which two answers count as the same

T = TypeVar("T")
_Work = Callable[["SamplerState"], T]


class Output(NamedTuple):
    """A method's edited latents, and the thetas that it used: rows x steps."""

    latent: Tensor
    thetas: Tensor


class Method(ABC):
    """An editing algorithm, such as `BDCLS`, `SDEdit` or `DDS`, with its settings."""

    strength: float = 1.0  # at 0, nothing changes
    depth: Depth | None = None  # with one, changes are made in their places

    @property
    def blends(self) -> bool:
        """Whether it uses any theta but 0 and 1."""
        return False

    @property
    def tunes_theta(self) -> bool:
        """Whether it adjusts theta or the offset step by step, which stages cannot do."""
        return False

    def to_dict(self) -> dict[str, Any]:
        """Its name and its settings, as JSON values."""
        return {"method": type(self).__name__} | (asdict(self) if is_dataclass(self) else {})

    def changing(self, job: "SamplerJob") -> Sequence[int]:
        """The positions of the rows to run. The others come back as they are."""
        return range(len(job))

    def batch_keys(self, job: "SamplerJob") -> Sequence[Hashable]:
        """A key for each row. Only rows with equal keys share a batch."""
        return job.needs_absence_calls

    def prepare(self, job: "SamplerJob", meter: Meter) -> None:  # noqa: B027
        """Cache what the rows have in common, before any is edited."""

    @abstractmethod
    def passes(self, job: "SamplerJob") -> int:
        """The most passes that preparing and editing these rows will take, given the cache."""

    @abstractmethod
    def __call__(self, state: "SamplerState") -> Output:
        """Edit one batch."""


@dataclass(frozen=True, eq=False)
class SamplerState:
    """One batch with its loaded model, as a method is given it. It counts every call."""

    model: Loaded
    latent: Tensor  # in the model's scale, on its device
    setup: Setup  # of this batch's rows alone, as is `steering`
    steering: Steering
    positions: Sequence[int]  # of those rows in the job that was run
    meter: Meter
    free: Tensor | float = 1.0  # 1 where the picture may change, and 0 where it stays
    free_when_deep: Tensor | float = 1.0  # a further mask, for deep levels
    _finite: list[Tensor] = field(default_factory=list, init=False)

    def call(
        self, x: Tensor, level: Level, theta: Theta, cfg: float, ends: Ends | None = None
    ) -> Tensor:
        """The model's estimate at this guidance, from one call of `Loaded.denoise`."""
        self.meter.count(self.setup.rows, self.setup.backend.passes_per_call(cfg))
        return self.model.denoise(x, level.sigma, theta, cfg, ends)

    def contrast(self, x: Tensor, level: Level, cfg: float, ends: Ends) -> tuple[Tensor, Tensor]:
        """The estimate under the first prompts, and its gap from that under the second."""
        self.meter.count(self.setup.rows, self.setup.backend.passes_per_call(cfg))
        return self.model.contrast(x, level.sigma, cfg, ends)

    def unguided(self, x: Tensor, level: Level, prompts: Sequence[Conditioning]) -> Tensor:
        """The estimate with no guidance, under one prompt for each row."""
        return self.call(x, level, 1.0, 1.0, (prompts, prompts))

    def denoise(self, x: Tensor, level: Level, theta: Theta) -> Tensor:
        """D(x, c + theta (c' - c)). Where guidance is weak, two more calls repel absent words."""
        denoised = self.call(x, level, theta, self.setup.cfg_at(level))
        push, ends = _absence_push(self.setup, level), self.steering.absent_words
        if not (push and ends) or is_exactly(theta, 0):
            return denoised
        blank, absent = (self.call(x, level, end, 1.0, ends) for end in (0.0, 1.0))
        return denoised + push * per_row(theta, x) * (blank - absent)

    def for_each_row(self, theta: Theta) -> Tensor:
        """Theta as a tensor with a number for each row."""
        if isinstance(theta, Tensor):
            return theta
        return self.latent.new_full((len(self.latent),), theta)

    def noise(self, stream: int = 0) -> Iterator[Tensor]:
        """Yield endless noise in the latent's shape. Each noise index and attempt has its own."""
        return self.setup.rows.noise(self.setup.seed, self.latent, stream)

    def check(self, estimate: Tensor, where: str) -> None:
        """Refuse an estimate that is not finite, or else preview it. This waits for the device."""
        if not estimate.isfinite().all():
            raise CausalError(_NOT_FINITE.format(where))
        self.meter.on_step(self.meter.passes, estimate)

    def finish_step(self, preview: Tensor) -> None:
        """Preview a step and note whether it is finite, without waiting for the device."""
        self._finite.append(preview.isfinite().all())
        self.meter.on_step(self.meter.passes, preview)

    def unscaled_result(self, latent: Tensor) -> Tensor:
        """The final latent in the VAE's scale on the CPU. Raises if any step was not finite."""
        finite = torch.stack(self._finite).tolist() if self._finite else []
        if not all(finite):
            where = f"step {finite.index(False) + 1} of {len(finite)}"
            raise CausalError(_NOT_FINITE.format(where))
        return self.setup.backend.unscale(latent).float().cpu()


def _absence_push(setup: Setup, level: Level) -> float:
    """The weight that absent words need at this level, beyond what they have as a negative."""
    if level.time < max(LAYOUT_TIME, setup.unguided):
        return 0.0
    return max(0.0, _MIN_ABSENCE_WEIGHT - (setup.cfg - 1))


@dataclass(frozen=True, eq=False)
class SamplerJob:
    """Some rows to edit, with their target prompt and the steering of those rows alone."""

    setup: Setup
    target: Conditioning
    steering: Steering

    @classmethod
    def of(
        cls, setup: Setup, target: Conditioning, steering: Steering | None = None
    ) -> "SamplerJob":
        """Make the job of a setup's rows. Any `steering` covers every row of the plan."""
        old, new = setup.source.pick(setup.rows), target.pick(setup.rows)
        rows = []
        for at, index in enumerate(setup.rows.indices):
            steer = steering.rows[index].with_prompts if steering else RowSteering.between
            rows.append(steer(old.row(at), new.row(at)))
        return cls(setup, target, Steering(tuple(rows), steering.blank if steering else None))

    def __len__(self) -> int:
        return len(self.setup.rows)

    def select(self, positions: Sequence[int]) -> "SamplerJob":
        """The job of the rows at these positions."""
        steering = replace(self.steering, rows=tuple(self.steering.rows[at] for at in positions))
        return SamplerJob(self.setup.select(positions), self.target, steering)

    def without_target(self) -> "SamplerJob":
        """The job for calls that need neither the target nor the absent words."""
        rows = tuple(replace(row, absent=None) for row in self.steering.rows)
        return SamplerJob(self.setup, self.setup.source, replace(self.steering, rows=rows))

    @cached_property
    def needs_absence_calls(self) -> list[bool]:
        """For each row, whether its absent words take passes of their own."""
        is_weak = _absence_push(self.setup, self.setup.schedule.levels[0]) > 0
        return [is_weak and row.absent is not None for row in self.steering.rows]

    def source_passes(self, levels: Iterable[Level]) -> int:
        """The passes, over all rows, of a call under the source prompt at each level."""
        return len(self) * sum(map(self.setup.passes_at, levels))

    def target_passes(self, levels: Sequence[Level]) -> int:
        """The passes of a call toward the target at each level. Absent words may add two more."""
        calls = 2 * sum(_absence_push(self.setup, level) > 0 for level in levels)
        extra = calls * self.setup.backend.passes_per_call(1) * sum(self.needs_absence_calls)
        return self.source_passes(levels) + extra

    def run(
        self,
        work: _Work[T],
        meter: Meter,
        others: Sequence[Iterable[Conditioning]] = (),
        blends: bool = False,
        max_rows: int | None = None,
    ) -> list[T]:
        """Call `work` on each batch of consecutive rows, halving batches that run out of memory.

        `others` lists, for each row, any further prompts that its calls will name.
        """
        backend, waiting, results = self.setup.backend, range(len(self)), []
        size = min(max_rows or len(self), backend.rows_at_once(self.setup.latent)) if self else 0
        while batch := waiting[:size]:
            named = [prompt for at in batch if others for prompt in others[at]]
            try:
                results.append(self.select(batch)._run_batch(work, meter, batch, named, blends))
                waiting = waiting[size:]
            except Exception as error:
                if len(batch) == 1 or not backend.is_out_of_memory(error):
                    raise
                size = len(batch) // 2
        return results

    def _run_batch(
        self, work: _Work[T], meter: Meter, rows: range, others: list[Conditioning], blends: bool
    ) -> T:
        setup, steering = self.setup, self.steering
        source, target = setup.source.pick(setup.rows), self.target.pick(setup.rows)
        negative = target_negative = tuple(entry.pick(setup.rows) for entry in setup.negative)
        if ends := steering.absent_words:
            target_negative = tuple(map(steering.with_absent_words, negative))
            others = [*others, *ends[0], *ends[1]]
        distinct = tuple(dict.fromkeys(others))
        prompts = BatchPrompts(source, target, negative, target_negative, distinct, blends)

        def with_model(model: Loaded) -> T:
            return work(SamplerState(model, model.latent, setup, steering, rows, meter))

        return setup.backend.run(setup, prompts, with_model)

    def probe(self, meter: Meter, blends: bool = False) -> None:
        """Raise an error if the model gives different outputs for the same input.

        An edit subtracts two outputs, so any hidden state would spoil it. The check runs on one
        row, and its success is remembered in `Backend.probed`.
        """
        if self.probe_passes() and (passed := self.setup.backend.probed) is not None:
            self.select([0]).run(_check_stateless, meter, blends=blends)
            passed.add(_probe_conditions(self.setup))

    def probe_passes(self) -> int:
        """The passes that `probe` will take."""
        passed = self.setup.backend.probed
        if not self or passed is None or (conditions := _probe_conditions(self.setup)) in passed:
            return 0
        return len(_PROBE_THETAS) * self.setup.passes_at(conditions[0])


def _probe_conditions(setup: Setup) -> tuple[Level, bool]:
    """The level to probe, and whether it is unguided. A patch may act under only some of these.

    It is the middle level, where caches are active, unless guidance has ended by then.
    """
    levels = setup.schedule.levels
    guided = sum(setup.cfg_at(level) == setup.cfg for level in levels)
    level = levels[min(len(levels) // 2, max(guided - 1, 0))]
    return level, setup.cfg_at(level) == 1


def _check_stateless(state: SamplerState) -> None:
    level, _ = _probe_conditions(state.setup)
    x, cfg = level.add_noise(state.latent, next(state.noise())), state.setup.cfg_at(level)

    def source_answers() -> list[Tensor]:
        return [state.call(x, level, theta, cfg) for theta in _PROBE_THETAS][::2]

    def differ(a: Tensor, b: Tensor) -> bool:
        return bool((a - b).abs().mean() > _PROBE_TOLERANCE * a.abs().mean())

    # A sound model's very first answer may differ, as when a LoRA is rounded into fp8 weights.
    first, settled = source_answers()
    if differ(first, settled) and any(differ(settled, each) for each in source_answers()):
        raise CausalError(STATEFUL_MODEL)
