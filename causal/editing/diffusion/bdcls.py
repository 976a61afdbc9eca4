"""BD-CLS-Edit (Pan and Bareinboim 2025, algorithms 2 and 3): inversion, loop and theta search.

The paper inverts a picture to noise maps, and samples with them under a blend of the source and
target prompts, c + theta (c' - c). Here the edit is kept as an offset d from the source's own path.
That is the same sampler, and lets all the edits of a picture share the path.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only
from typing_extensions import override

from ...choices import SEARCHES
from ...errors import CausalError, check_choice
from .backend import Meter, Setup
from .batch import Method, Output, SamplerJob, SamplerState
from .conditioning import Theta, same
from .schedule import CLEAN, DEPTHS, LAYOUT_TIME, Depth, Level

FIRST_THETAS: dict[str, Callable[[Level], float]] = {
    "gentle start": lambda level: 0.2 if level.time > 0.7 else 1.0,  # the authors' released code
    "late start": lambda level: 0.0 if level.time > 0.75 else 1.0,  # the paper
    "full": lambda level: 1.0,
}
PROBE = 0.2  # the finite difference in theta; far less is lost in fp16, and 1 would overshoot
_THETA_RANGE = (-0.2, 1.5)
_AUTHORS_RATE = 200.0
_AUTHORS_STRIDE = 1 / 200  # the share of the timesteps that each of their steps covers
_NUDGE = 0.1  # the step size of equation 9, which moves the search's reference toward the target
_NUDGED_SHARE = 0.2  # of the searched steps
_BACKPROP_ROWS = 8  # a backpropagated row takes about the memory of so many plain ones
_OWN_NOISE_TIME = 0.5  # at cleaner levels, all the edits of a picture share their noise
_DEEP_NOISE_STREAM = 4
_CHAIN_START_CALLS = 2
_HOLD_THRESHOLD = 0.3  # hold damps where the prompts' gap is below this share of its peak

_Pull = Callable[[Tensor], Tensor]  # the next offset -> the gradient of the search's loss in it


class PathPoint(NamedTuple):
    """The noisy source x_i at one level, and the model's estimate D_i from it."""

    level: Level
    x: Tensor
    denoised: Tensor

    def denoise_near(self, state: SamplerState, offset: Tensor | float, theta: Theta) -> Tensor:
        """D(x_i + d, c + theta (c' - c)), for an offset d in units of the clean latent."""
        return state.denoise(self.x + self.level.signal * offset, self.level, theta)


@dataclass(frozen=True)
class SourcePath:
    """Edit-friendly DDPM inversion (Huberman-Spiegelglas et al. 2024). No target enters it."""

    levels: tuple[Level, ...]
    stream: int = 0  # of the noise; only the schedule's, which is 0, may be chained

    def latents(self, state: SamplerState) -> Iterator[Tensor]:
        """Yield the x_i, noisiest first. They are drawn again from their seed, never stored.

        Chained noise is drawn from the noisy end too, so that one level is in memory at a time.
        """
        setup, before, added = state.setup, self.levels[:1], None
        shared = setup.rows.first_variations().noise(setup.seed, state.latent, self.stream)
        own = state.noise(self.stream)
        for (noisier, level), e in zip(pairwise(before + self.levels), shared, strict=False):
            e = next(own) if self._has_own_noise(setup, level) else e
            if added is not None and self._is_chained(setup):
                carry = level.noise / noisier.noise * noisier.k(level) ** 0.5
                added = carry * added + noisier.sigma_up(level) * e
            else:
                added = level.noise * e
            yield level.signal * state.latent + added

    def points(self, state: SamplerState) -> Iterator[PathPoint]:
        """Yield each level's point from the cache, once the path is recorded."""
        for step, x in enumerate(self.latents(state)):
            denoised = state.setup.disk_cache.get(self._keys(state.setup, step), x.device)
            yield PathPoint(self.levels[step], x, denoised)

    def record(self, job: SamplerJob, meter: Meter) -> None:
        """Compute and cache the D_i that are not cached yet."""
        for rows, steps in self._missing(job.setup).items():
            job.select(rows).without_target().run(partial(self._record, steps), meter)

    def passes(self, job: SamplerJob) -> int:
        """The passes that `record` will take."""
        missing, costs = self._missing(job.setup), [*map(job.setup.passes_at, self.levels)]
        return sum(len(rows) * costs[step] for rows, steps in missing.items() for step in steps)

    def _record(self, steps: Sequence[int], state: SamplerState) -> None:
        for step, x in enumerate(self.latents(state)):
            if step in steps:
                denoised = state.denoise(x, self.levels[step], 0.0)
                state.check(denoised, f"step {step + 1} of {len(self.levels)}")
                state.setup.disk_cache.put(self._keys(state.setup, step), denoised)

    def _missing(self, setup: Setup) -> dict[tuple[int, ...], list[int]]:
        """The steps to record, grouped by the rows that must be run at those steps."""
        steps = defaultdict(list)
        for step in range(len(self.levels)):
            if rows := setup.disk_cache.missing(self._keys(setup, step)):
                steps[rows].append(step)
        return steps

    def _keys(self, setup: Setup, step: int) -> list[Hashable]:
        rows, level = setup.rows, self.levels[step]
        prompts = (prompt.digests(rows) for prompt in (setup.source, *setup.negative))
        noises = (rows if self._has_own_noise(setup, level) else rows.first_variations()).noise_keys
        levels = self.levels[: step + 1] if self._is_chained(setup) else level
        call = self.stream, step, levels, setup.cfg_at(level)
        return [(call, row) for row in zip(setup.marks, noises, *prompts, strict=True)]

    def _is_chained(self, setup: Setup) -> bool:
        return setup.chained and not self.stream

    def _has_own_noise(self, setup: Setup, level: Level) -> bool:
        """The first level always has, so variations differ however many levels are skipped."""
        return level.time > _OWN_NOISE_TIME or level == self.levels[0] or self._is_chained(setup)


@dataclass(frozen=True, eq=False)
class Step:
    """One step: d_{i+1} = k d_i + (1 - k) (D(x_i + d_i, c + theta (c' - c)) - D_i).

    This is DDPM sampling with the inversion's noise, less the source's own path.
    """

    state: SamplerState
    here: PathPoint
    there: PathPoint
    offset: Tensor  # d_i
    strength: float = 1.0

    def __call__(self, theta: Theta, is_final: bool = False) -> Tensor:
        """The next offset. If theta `is_final`, and not a trial, the step is also previewed."""
        change, k = self.change(theta), self.here.level.k(self.there.level)
        if is_final:
            self.state.finish_step(self.here.denoised + change)
        return k * self.offset + (1 - k) * change

    def change(self, theta: Theta) -> Tensor:
        """How far the model's estimate has moved from the source's, where the masks allow it."""
        moved = self.here.denoise_near(self.state, self.offset, self.strength * theta)
        return self.state.free * (moved - self.here.denoised)

    @property
    def rate(self) -> float:
        """The search's learning rate. The slope grows with the stride, so a long step gets less."""
        stride = self.here.level.time - self.there.level.time
        return _AUTHORS_RATE * _AUTHORS_STRIDE / max(stride, _AUTHORS_STRIDE)

    def pull(self, nudged: bool) -> _Pull:
        """The function d -> v (eps(x + d, c') - eps(ref, c)) / area, at the next level.

        The paper prints the nudge of ref, and the update, with a plus. A minus nears the target.
        """
        state, there, reference = self.state, self.there, self.there.denoised
        sigma = there.level.ratio
        v = 1 / math.sqrt(1 + sigma**2)
        if nudged:
            nudge = _NUDGE * sigma * v * (there.denoise_near(state, 0.0, 1.0) - there.denoised)
            reference = there.denoise_near(state, nudge, 0.0) - nudge
        scale = v / sigma / math.prod(state.latent.shape[2:])
        return lambda d: scale * (d - there.denoise_near(state, d, 1.0) + reference)


@dataclass(frozen=True)
class ThetaSearch:
    """Gradient descent on each step's theta: the paper's equations 8 and 9."""

    share: float  # of the steps that are searched, from the noisy end
    iterations: int
    backpropagates: bool = False
    summed_rate: float | None = None  # a fixed rate on the summed loss, in place of `Step.rate`

    def improve(self, step: Step, first: Theta, nudged: bool) -> Tensor:
        """Search from the `first` theta, and return each row's."""
        pull, theta = step.pull(nudged), step.state.for_each_row(first)
        area = math.prod(step.state.latent.shape[2:])
        rate = step.rate if self.summed_rate is None else self.summed_rate * area
        for _ in range(self.iterations):
            theta = (theta - rate * self.gradient(step, theta, pull)).clamp(*_THETA_RANGE)
        return theta

    def gradient(self, step: Step, theta: Tensor, pull: _Pull) -> Tensor:
        """Each row's slope of the loss in theta: backpropagated, or else a finite difference."""
        if self.backpropagates:
            return _backpropagate(step, theta, pull)
        offset = step(theta)
        slope = (offset - step(theta - PROBE)) / PROBE
        return (pull(offset) * slope).flatten(1).sum(1)

    def searched(self, steps: int) -> int:
        """How many steps are searched. The last never is, as it leaves no noise to predict."""
        return min(round(self.share * steps), steps - 1) if self.iterations else 0

    def nudged(self, steps: int, seed: int) -> set[int]:
        """A random fifth of the searched steps, the same for all rows so that they batch."""
        order = np.random.default_rng(seed).permutation(self.searched(steps))
        return set(order[: round(_NUDGED_SHARE * len(order))].tolist())

    def passes(self, job: SamplerJob) -> int:
        """The forward passes that the search adds to the edits."""
        levels = job.setup.schedule.levels
        count = self.searched(len(levels))
        slopes = levels[:count] * (1 if self.backpropagates else 2)
        iteration = job.target_passes(slopes + levels[1 : count + 1])
        nudged = [levels[i + 1] for i in self.nudged(len(levels), job.setup.seed)]
        return self.iterations * iteration + job.source_passes(nudged) + job.target_passes(nudged)


_EFFORTS = (
    ThetaSearch(0, 0),
    ThetaSearch(1 / 3, 1),
    ThetaSearch(1, 10),
    ThetaSearch(1, 10, backpropagates=True, summed_rate=0.01),  # as published
)
SEARCH_EFFORTS = dict(zip(SEARCHES, _EFFORTS, strict=True))


@dataclass(frozen=True)
class BDCLS(Method):
    """Our method and its settings. Calling it runs the paper's loop; the default runs in stages."""

    strength: float = 1.0  # multiplies every theta
    search: ThetaSearch = SEARCH_EFFORTS["off"]
    first_thetas: str = "full"
    hold: bool = False  # damp the edit where the two prompts agree about the picture
    depth: Depth | None = DEPTHS["regions"]  # None edits the whole picture alike, as in the paper

    def __post_init__(self) -> None:
        if not 0 <= self.strength < math.inf:
            raise CausalError(f"strength is {self.strength}. Use 0 or more; 1 is the full edit.")
        check_choice("first_thetas", self.first_thetas, FIRST_THETAS)

    @classmethod
    def ddpm_inversion(cls) -> "BDCLS":
        """The baseline of Huberman-Spiegelglas et al. (2024): the target prompt throughout."""
        return cls(depth=None)

    def __call__(self, state: SamplerState) -> Output:
        """Follow the source's path from noisy to clean, moving the offset toward the target."""
        setup, search, steps = state.setup, self.search, len(state.setup.schedule)
        searched, nudged = search.searched(steps), search.nudged(steps, setup.seed)
        offset, peak_gap, thetas = self.deep_offset(state), state.latent.new_zeros(()), []
        path = SourcePath(setup.schedule.levels).points(state)
        end = PathPoint(CLEAN, state.latent, state.latent)
        for i, (here, there) in enumerate(pairwise(chain(path, [end]))):
            step = Step(state, here, there, offset, self.strength)
            if i == 0 and setup.chained:
                # Chained noise carries the picture even at the top, so the edit starts displaced.
                for _ in range(_CHAIN_START_CALLS):
                    step = replace(step, offset=step.change(1.0))
            theta: Theta = FIRST_THETAS[self.first_thetas](here.level)
            if i < searched:
                theta = search.improve(step, theta, i in nudged)
            offset = step(theta, is_final=True)
            if self._holds(here.level):
                gap = here.denoise_near(state, 0.0, 1.0) - here.denoised
                peak_gap = peak_gap.maximum(gap.norm(dim=1, keepdim=True))
                limit = _HOLD_THRESHOLD * peak_gap.amax(tuple(range(1, gap.ndim)), keepdim=True)
                offset = offset * torch.where(limit > 0, peak_gap / limit, 1.0).clamp(max=1)
            thetas.append(self.strength * state.for_each_row(theta))
        return Output(state.latent + offset, torch.stack(thetas, 1))

    def deep_offset(self, state: SamplerState) -> Tensor:
        """The offset after any deep levels, which come before the schedule's."""
        offset, path = torch.zeros_like(state.latent), self._deep_path(state.setup)
        cleaner = dict(pairwise([*path.levels, state.setup.schedule.levels[0]]))
        for point in path.points(state):
            change = point.denoise_near(state, offset, float(self.strength)) - point.denoised
            k = point.level.k(cleaner[point.level])
            offset = offset.lerp(state.free * state.free_when_deep * change, 1 - k)
            state.finish_step(state.latent + offset)
        return offset

    @property
    @override
    def blends(self) -> bool:
        is_partial = self.strength not in (0, 1) or self.first_thetas == "gentle start"
        return is_partial or self.search.iterations > 0

    @property
    @override
    def tunes_theta(self) -> bool:
        return self.search.iterations > 0 or self.first_thetas != "full" or self.hold

    def to_dict(self) -> dict[str, Any]:
        """Its settings as JSON values. A search or a depth that has a name is given by it."""
        values = super().to_dict()
        for key, choices in (("search", SEARCH_EFFORTS), ("depth", DEPTHS)):
            names = (name for name, choice in choices.items() if choice == getattr(self, key))
            values[key] = next(names, values[key])
        return values

    def changing(self, job: SamplerJob) -> Sequence[int]:
        """The positions of the rows whose prompts differ, or that have absent words."""
        source, rows = job.setup.source, job.setup.rows
        extras_differ = not same(source.extras, job.target.extras)
        each = zip(source.digests(rows), job.target.digests(rows), job.steering.rows, strict=True)
        differs = (extras_differ or old != new or row.absent for old, new, row in each)
        return [at for at, is_asked in enumerate(differs) if is_asked and self.strength]

    @override
    def batch_keys(self, job: SamplerJob) -> Sequence[Hashable]:
        size = len(job)
        if size and self.search.backpropagates:
            size = max(1, job.setup.backend.rows_at_once(job.setup.latent) // _BACKPROP_ROWS)
        return [(needs, at // size) for at, needs in enumerate(job.needs_absence_calls)]

    @override
    def prepare(self, job: SamplerJob, meter: Meter) -> None:
        job.probe(meter, self.blends)
        self._deep_path(job.setup).record(job, meter)
        SourcePath(job.setup.schedule.levels).record(job, meter)

    @override
    def passes(self, job: SamplerJob) -> int:
        levels, deep = job.setup.schedule.levels, self._deep_path(job.setup)
        chain_start = levels[:1] * _CHAIN_START_CALLS * job.setup.chained
        loop = [*deep.levels, *chain_start, *levels, *filter(self._holds, levels)]
        inversion = deep.passes(job) + SourcePath(levels).passes(job)
        return job.probe_passes() + inversion + self.search.passes(job) + job.target_passes(loop)

    def _deep_path(self, setup: Setup) -> SourcePath:
        depth = self.depth
        levels = depth.deep_levels(setup.schedule) if depth and depth.everywhere else ()
        return SourcePath(tuple(levels), _DEEP_NOISE_STREAM)

    def _holds(self, level: Level) -> bool:
        return self.hold and level.time > LAYOUT_TIME


def _backpropagate(step: Step, theta: Tensor, pull: _Pull) -> Tensor:
    """The gradient of sum(pull * step(theta)) in theta, with the pull taken as a constant."""
    tensors = _NormalTensorMode() if torch.is_inference_mode_enabled() else nullcontext()
    with torch.inference_mode(False), torch.enable_grad():
        theta = theta.detach().clone().requires_grad_()
        with tensors:
            offset = step(theta)
    direction = pull(offset.detach())
    with torch.inference_mode(False):
        return torch.autograd.grad(offset, theta, direction.clone())[0]


class _NormalTensorMode(TorchFunctionMode):
    """Gives operations normal views of ComfyUI's inference tensors, which autograd cannot save."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.__name__ not in ("__get__", "__set__"):
            args, kwargs = tree_map_only(Tensor, self._normal_view, (args, kwargs))
        return func(*args, **kwargs or {})

    def _normal_view(self, tensor: Tensor) -> Tensor:
        if not tensor.is_inference():
            return tensor
        layout = tensor.storage_offset(), tensor.shape, tensor.stride()
        empty = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
        return empty.set_(tensor.untyped_storage(), *layout)
