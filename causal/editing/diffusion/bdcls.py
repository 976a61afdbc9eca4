"""BD-CLS-Edit (Pan and Bareinboim 2025, algorithms 2 and 3), from the loop down to its settings.

The paper inverts a picture to noise maps, and samples with them under a blend of the source and
target prompts, c + theta (c' - c). Here the edit is kept as an offset from the source's own path.
That is the same sampler, and lets all the edits of a picture share the path.

The source's path: the picture under noise at each level, and what the model makes of it.

No target enters it. So it is computed once, and serves every edit that has the same noise.

The slope in theta by backpropagation, as the paper has it. It stores a pass's activations.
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

from ...choices import SEARCHES
from ...errors import CausalError, chosen
from .backend import Meter, Setup
from .batch import Job, Method, Output, SamplerState, probe, probe_passes
from .conditioning import Theta
from .schedule import CLEAN, DEPTHS, LAYOUT_TIME, Depth, Level

OWN_NOISE = 0.5
"""Above this time, each take and attempt has its own noise. Below, a picture's edits share it."""


class PathPoint(NamedTuple):
    """x_i and D_i."""

    level: Level
    x: Tensor
    denoised: Tensor


@dataclass(frozen=True)
class Path:
    levels: tuple[Level, ...]
    stream: int = 0
    """Of the noise. Only stream 0, the schedule's, may be chained."""

    def points(self, state: SamplerState) -> Iterator[PathPoint]:
        """Once it is recorded."""
        keys, shelf = self._keys(state.setup), state.setup.shelf
        for level, x, rows in zip(self.levels, self.latents(state), keys, strict=True):
            yield PathPoint(level, x, shelf.get(rows, x.device))

    def latents(self, state: SamplerState) -> Iterator[Tensor]:
        """The x_i, noisiest first. They are drawn again when needed, never stored.

        Chained noise has the law of one forward diffusion. Drawing it from the noisy end, each
        level given the last and the clean latent, keeps a single level in memory.
        """
        setup = state.setup
        own, common = state.noise(self.stream), state.common_noise(self.stream)
        before: tuple[Level, Tensor] | None = None
        for level in self.levels:
            shared = next(common)
            noise = next(own) if self._is_own(setup, level) else shared
            if before is None:
                added = level.noise * noise
            else:
                noisier, carried = before
                carry = level.noise / noisier.noise * noisier.kept(level) ** 0.5
                added = carry * carried + noisier.spread(level) * noise
            before = (level, added) if self._is_chained(setup) else None
            yield level.signal * state.latent + added

    def record(self, job: Job, meter: Meter) -> None:
        """Edit-friendly DDPM inversion, of whatever the shelf lacks."""
        for rows, steps in self._lacking(job).items():
            work = partial(self._record, steps)
            job.select(rows).of_source().run(work, meter)

    def passes(self, job: Job) -> int:
        """What `record` would cost."""
        lacking = self._lacking(job).items()
        costs = [job.setup.passes_at(level) for level in self.levels]
        return sum(len(rows) * costs[step] for rows, steps in lacking for step in steps)

    def _record(self, steps: Sequence[int], state: SamplerState) -> None:
        keys = self._keys(state.setup)
        for step, (level, x) in enumerate(zip(self.levels, self.latents(state), strict=True)):
            if step in steps:
                denoised = state.denoise(x, level, 0.0)
                state.check(denoised, f"step {step + 1} of {len(self.levels)}")
                state.setup.shelf.put(keys[step], denoised)

    def _lacking(self, job: Job) -> dict[tuple[int, ...], list[int]]:
        """The steps to record, by the rows that stand for all at those steps."""
        steps = defaultdict(list)
        for step, keys in enumerate(self._keys(job.setup)):
            if rows := job.setup.shelf.lacking(keys):
                steps[rows].append(step)
        return steps

    def _keys(self, setup: Setup) -> list[list[Hashable]]:
        """By step, and then by row."""
        rows = setup.rows
        prompts = setup.source.digests(rows)
        negatives = zip(*(entry.digests(rows) for entry in setup.negative), strict=True)
        asked = list(zip(setup.marks, prompts, negatives, strict=True))

        def at(step: int, level: Level) -> list[Hashable]:
            levels = self.levels[: step + 1] if self._is_chained(setup) else level
            noises = (rows if self._is_own(setup, level) else rows.first_takes()).noise_keys
            place = self.stream, step, levels, setup.cfg_at(level)
            return [(row, noise, place) for row, noise in zip(asked, noises, strict=True)]

        return [at(step, level) for step, level in enumerate(self.levels)]

    def _is_chained(self, setup: Setup) -> bool:
        return setup.chained and not self.stream

    def _is_own(self, setup: Setup, level: Level) -> bool:
        """The first level always is, so that takes differ however many levels are skipped."""
        return level.time > OWN_NOISE or level == self.levels[0] or self._is_chained(setup)


def source_path(setup: Setup) -> Path:
    return Path(setup.schedule.levels)


MEMORY_IN_ROWS = 8
"""A row that is backpropagated takes about the memory of so many that are not."""


def backpropagated(
    step: Callable[[Tensor], Tensor], theta: Tensor, pull: Callable[[Tensor], Tensor]
) -> Tensor:
    """The gradient of sum(pull * step(theta)) in theta, with the pull taken as a constant."""
    tensors = _OrdinaryTensors() if torch.is_inference_mode_enabled() else nullcontext()
    with torch.inference_mode(False), torch.enable_grad():
        theta = theta.detach().clone().requires_grad_()
        with tensors:
            offset = step(theta)
    direction = pull(offset.detach())
    with torch.inference_mode(False):
        return torch.autograd.grad(offset, theta, direction.clone())[0]


class _OrdinaryTensors(TorchFunctionMode):
    """ComfyUI makes its weights in inference mode, and autograd refuses to save such tensors.

    So each operation is handed ordinary tensors that share their memory.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.__name__ not in ("__get__", "__set__"):
            args, kwargs = tree_map_only(Tensor, _ordinary, (args, kwargs))
        return func(*args, **kwargs or {})


def _ordinary(tensor: Tensor) -> Tensor:
    if not tensor.is_inference():
        return tensor
    empty = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
    layout = tensor.storage_offset(), tensor.shape, tensor.stride()
    return empty.set_(tensor.untyped_storage(), *layout)


FIRST_THETAS: dict[str, Callable[[Level], float]] = {
    "gentle start": lambda level: 0.2 if level.time > 0.7 else 1.0,  # the authors' released code
    "late start": lambda level: 0.0 if level.time > 0.75 else 1.0,  # the paper
    "full": lambda level: 1.0,
}
CHAIN_START_CALLS = 2
WHOLE_NOISE = 4
"""The stream of the deep levels' noise."""
HOLD_FREE_SHARE = 0.3

RATE, RATE_STRIDE = 200.0, 1 / 200
"""The authors' rate, and the share of the timesteps that each of their 200 steps covers."""
PAPER_RATE = 0.01
"""For a loss that is summed over the latent. On SDXL's 128 x 128, the authors' comes to 0.012."""
THETA_RANGE = (-0.2, 1.5)
NUDGE = 0.1
NUDGED_SHARE = 0.2
PROBE = 0.2
"""The finite difference in theta. Much narrower, and half precision measures only its rounding;
the whole chord from 0 to 1 overshoots and undoes edits."""

Pull = Callable[[Tensor], Tensor]
"""The gradient of the search's loss in the next offset."""


def sample_bdcls(state: SamplerState, method: "BDCLS") -> Output:
    """Follow the source's path from noisy to clean, moving the offset toward the target."""
    setup, search, steps = state.setup, method.search, len(state.setup.schedule)
    searched, nudged = search.searched(steps), search.nudged(steps, setup.seed)
    offset, disagreement, thetas = deep_start(state, method), None, []

    path = chain(source_path(setup).points(state), [PathPoint(CLEAN, state.latent, state.latent)])
    for i, (here, there) in enumerate(pairwise(path)):
        step = Step(state, here, there, offset, method.strength)
        if i == 0 and setup.chained:
            # Chained noise carries the picture even at the top, so the edit starts displaced.
            for _ in range(CHAIN_START_CALLS):
                step = replace(step, offset=step.change(1.0))
        theta: Theta = FIRST_THETAS[method.first_thetas](here.level)
        if i < searched:
            theta = search.improve(step, theta, i in nudged)
        offset = step.take(theta)
        if method.holds(here.level):
            disagreement = prompt_disagreement(state, here, disagreement)
            offset = offset * hold_weight(disagreement)
        thetas.append(method.strength * state.for_each_row(theta))
    return Output(state.latent + offset, torch.stack(thetas, 1))


@dataclass(frozen=True, eq=False)
class Step:
    """d_{i+1} = k d_i + (1 - k) (D(x_i + d_i, c + theta (c' - c)) - D_i).

    This is DDPM sampling with the inversion's noise, less the source's own path. Offsets are in
    units of the clean latent, which lets diffusion and flow models share the rule.
    """

    state: SamplerState
    here: PathPoint
    there: PathPoint
    offset: Tensor
    strength: float = 1.0

    def __call__(self, theta: Theta) -> Tensor:
        return self._advance(self.change(theta))

    def take(self, theta: Theta) -> Tensor:
        """The next offset, for the theta that was settled on."""
        change = self.change(theta)
        self.state.finish_step(self.here.denoised + change)
        return self._advance(change)

    def change(self, theta: Theta) -> Tensor:
        """How far the model's estimate has moved from the source's, where it may."""
        moved = denoise_near(self.state, self.here, self.offset, self.strength * theta)
        return self.state.free * (moved - self.here.denoised)

    def _advance(self, change: Tensor) -> Tensor:
        kept = self.here.level.kept(self.there.level)
        return kept * self.offset + (1 - kept) * change


def denoise_near(
    state: SamplerState, point: PathPoint, offset: Tensor | float, theta: Theta
) -> Tensor:
    return state.denoise(point.x + point.level.signal * offset, point.level, theta)


@dataclass(frozen=True)
class ThetaSearch:
    """Gradient descent on each step's theta: equations 8 and 9."""

    share: float
    """The share of the steps that are searched, from the noisy end."""
    iterations: int
    backpropagates: bool = False
    summed_rate: float | None = None
    """A fixed rate on the loss's sum, in place of one that suits the stride, on its mean."""

    def improve(self, step: Step, first: Theta, nudged: bool) -> Tensor:
        pull, theta = make_pull(step, nudged), step.state.for_each_row(first)
        area = math.prod(step.state.latent.shape[2:])
        speed = rate(step) if self.summed_rate is None else self.summed_rate * area
        for _ in range(self.iterations):
            theta = (theta - speed * self.gradient(step, theta, pull)).clamp(*THETA_RANGE)
        return theta

    def gradient(self, step: Step, theta: Tensor, pull: Pull) -> Tensor:
        """The loss's slope in theta. A finite difference needs no more memory than sampling."""
        if self.backpropagates:
            return backpropagated(step, theta, pull)
        offset = step(theta)
        slope = (offset - step(theta - PROBE)) / PROBE
        return (pull(offset) * slope).flatten(1).sum(1)

    def searched(self, steps: int) -> int:
        """The last step is never searched: at sigma 0 there is no noise to predict."""
        return min(round(self.share * steps), steps - 1) if self.iterations else 0

    def nudged(self, steps: int, seed: int) -> set[int]:
        """A random fifth of the searched steps, the same for all rows so that they batch."""
        searched = self.searched(steps)
        order = np.random.default_rng(seed).permutation(searched)
        return set(order[: round(NUDGED_SHARE * searched)].tolist())

    def passes(self, job: Job) -> int:
        """The forward passes that the search adds to the edits."""
        levels = job.setup.schedule.levels
        searched = levels[: self.searched(len(levels))]
        slopes = searched if self.backpropagates else [*searched, *searched]
        each = job.target_passes([*slopes, *levels[1 : len(searched) + 1]])
        nudged = [levels[i + 1] for i in self.nudged(len(levels), job.setup.seed)]
        on_source = len(job) * sum(map(job.setup.passes_at, nudged))
        return self.iterations * each + on_source + job.target_passes(nudged)


_EFFORTS = (
    ThetaSearch(0, 0),
    ThetaSearch(1 / 3, 1),
    ThetaSearch(1, 10),
    ThetaSearch(1, 10, True, PAPER_RATE),
)
SEARCH_EFFORTS = dict(zip(SEARCHES, _EFFORTS, strict=True))
"""Off; once on the noisiest third; the paper's ten iterations on every step; and those as they are
published, by backpropagation and at the paper's rate."""


def rate(step: Step) -> float:
    """The slope grows with the stride, so a longer step takes a smaller rate."""
    return RATE * RATE_STRIDE / max(step.here.level.time - step.there.level.time, RATE_STRIDE)


def make_pull(step: Step, nudged: bool) -> Pull:
    """v (eps(x + d, c') - eps(ref, c)) / area at the next level, where ref is x or a nudged x.

    The paper prints the nudge and the update with a plus. The minus moves toward the target.
    """
    state, there = step.state, step.there
    sigma = there.level.noise / there.level.signal
    v = 1 / math.sqrt(1 + sigma**2)
    reference = there.denoised
    if nudged:
        nudge = NUDGE * sigma * v * (denoise_near(state, there, 0.0, 1.0) - there.denoised)
        reference = denoise_near(state, there, nudge, 0.0) - nudge
    scale = v / sigma / math.prod(state.latent.shape[2:])

    def pull(offset: Tensor) -> Tensor:
        return scale * (offset - denoise_near(state, there, offset, 1.0) + reference)

    return pull


def deep_start(state: SamplerState, method: "BDCLS") -> Tensor:
    """The offset after any deep levels, which come before the schedule's."""
    offset, path = torch.zeros_like(state.latent), method.deep_path(state.setup)
    after = dict(pairwise([*path.levels, state.setup.schedule.levels[0]]))
    for point in path.points(state):
        change = denoise_near(state, point, offset, float(method.strength)) - point.denoised
        offset = offset.lerp(
            state.free * state.deep * change, 1 - point.level.kept(after[point.level])
        )
        state.finish_step(state.latent + offset)
    return offset


def prompt_disagreement(state: SamplerState, point: PathPoint, so_far: Tensor | None) -> Tensor:
    """The largest size yet of D(c') - D(c) at each pixel of the source's path."""
    size = (denoise_near(state, point, 0.0, 1.0) - point.denoised).norm(dim=1, keepdim=True)
    return size if so_far is None else torch.maximum(so_far, size)


def hold_weight(disagreement: Tensor) -> Tensor:
    """1 where the prompts disagree about the picture, falling to 0 where they agree."""
    limit = HOLD_FREE_SHARE * disagreement.amax(tuple(range(1, disagreement.ndim)), keepdim=True)
    return torch.where(limit > 0, disagreement / limit, 1.0).clamp(max=1)


@dataclass(frozen=True)
class BDCLS(Method):
    """The settings of our editor. By default it is made in stages, by `placed.PlacedEdit`."""

    strength: float = 1.0
    """Multiplies every theta."""
    search: ThetaSearch = SEARCH_EFFORTS["off"]
    first_thetas: str = "full"
    hold: bool = False
    """Damp the edit where the two prompts agree about the picture."""
    depth: Depth | None = DEPTHS["regions"]
    """None edits the whole picture alike, from the schedule's first level, as the paper does."""

    def __post_init__(self) -> None:
        if not 0 <= self.strength < math.inf:
            raise CausalError(f"strength is {self.strength}. Use 0 or more; 1 is the full edit.")
        chosen("first_thetas", self.first_thetas, FIRST_THETAS)

    @classmethod
    def ddpm_inversion(cls) -> "BDCLS":
        """The baseline of Huberman-Spiegelglas et al. (2024): the target prompt throughout."""
        return cls(depth=None)

    @property
    def blends(self) -> bool:
        partial = self.strength not in (0, 1) or self.first_thetas == "gentle start"
        return partial or self.search.iterations > 0

    @property
    def tunes_theta(self) -> bool:
        """Whether it asks for something that only the paper's loop has."""
        return self.search.iterations > 0 or self.first_thetas != "full" or self.hold

    def changing(self, job: Job) -> Sequence[int]:
        return job.asking if self.strength else ()

    def prepare(self, job: Job, meter: Meter) -> None:
        probe(job, meter, self.blends)
        self.deep_path(job.setup).record(job, meter)
        source_path(job.setup).record(job, meter)

    def kinds(self, job: Job) -> Sequence[Hashable]:
        at_once = len(job)
        if at_once and self.search.backpropagates:
            at_once = max(1, job.setup.backend.rows_at_once(job.setup.latent) // MEMORY_IN_ROWS)
        return [(is_pushed, at // at_once) for at, is_pushed in enumerate(job.pushed)]

    def passes(self, job: Job) -> int:
        setup, levels, deep = job.setup, job.setup.schedule.levels, self.deep_path(job.setup)
        extra = [*levels[:1] * CHAIN_START_CALLS * setup.chained, *filter(self.holds, levels)]
        return (
            probe_passes(job)
            + sum(path.passes(job) for path in (deep, source_path(setup)))
            + self.search.passes(job)
            + job.target_passes([*deep.levels, *levels, *extra])
        )

    def deep_path(self, setup: Setup) -> Path:
        depth = self.depth
        levels = depth.deep_levels(setup.schedule) if depth and depth.everywhere else ()
        return Path(tuple(levels), WHOLE_NOISE)

    def holds(self, level: Level) -> bool:
        return self.hold and level.time > LAYOUT_TIME

    def __call__(self, state: SamplerState) -> Output:
        return sample_bdcls(state, self)
