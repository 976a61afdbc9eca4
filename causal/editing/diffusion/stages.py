"""The default edit, in stages: first the light, then alterations, then things that come and go.

Each stage's result is cached under all that it depends on. So the variations of a picture that
have the same weather share that stage, and each pays only for its own things.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .backend import Meter
from .batch import SamplerJob, SamplerState
from .conditioning import THING_KINDS, Conditioning, Kind, RowSteering, Stage, digest_of, per_row
from .regions import Regions
from .schedule import CLEAN, Depth, Level

_NOISE_STREAMS = {Kind.LIGHT: 1, Kind.ALTER: 2, Kind.ADD: 3, Kind.REMOVE: 3}
_MIN_CFG = 3.0  # a distilled model samples at cfg 1, but needs this to add or withhold a thing
_PUSH_RMS = 0.12  # times cfg, in a latent whose own root mean square is about 1
_FULL_PUSH_RATIO = 2.5  # below this noise the push shrinks with it, as ordinary guidance does
# Times cfg - 1. More gain would draw the opposite of a removed thing, and burn a new light.
_MAX_GAIN = {Kind.ADD: 6.0, Kind.ALTER: 1.0, Kind.REMOVE: 0.15, Kind.LIGHT: 0.15}
_TRUSTED_GAP = 0.3  # a gap of this share of what the model misses halves an alteration's gain
_MAX_GUIDED_RATIO = 5.4  # guiding a noisier inversion oversaturates it (Kynkaanniemi et al. 2024)
_CELLS_PER_BLIND_RATIO = 16  # a model sees things up to a noise of its latent's side over this
_SURROUNDINGS_GAIN = 2.0  # on what the last estimate missed of a drawing's surroundings
_OUTLIER_ERRORS = 4.0  # a cell that is missed by so many median errors has a colour of its own
_GRADE_RIDGE = 1e-3  # a variance, which keeps a grade's fit stable in a picture of one colour


class _Call(NamedTuple):
    level: Level
    cfg: float
    repels_lingering: bool  # whether a further pass guides away from `Stage.lingering`


@dataclass(frozen=True, eq=False)
class _Task:
    """One stage of one row."""

    row: int
    stage: Stage
    against: Conditioning  # the stage's own, with the user's negative
    calls: tuple[_Call, ...]
    noise_index: int
    start_key: Hashable | None  # of the cached result that it starts from; None is the source
    path_key: Hashable  # all that its inversion depends on
    key: Hashable  # all that its result depends on

    @property
    def batch_key(self) -> Hashable:
        return self.stage.kind, self.stage.lingering is None


@dataclass(frozen=True, eq=False)
class StagedEdit:
    """Schedules the stages of a job's rows, and runs each one that is not cached."""

    job: SamplerJob
    depth: Depth
    strength: float
    free: Tensor  # rows x height x width of the latent: 0 where the user's masks keep the picture

    def passes(self) -> int:
        """The passes that `run` will take, given the cache."""
        cost, total = self.job.setup.backend.passes_per_call, 0
        for tasks in self._batches():
            for call in tasks[0].calls:
                total += (cost(call.cfg) + call.repels_lingering * cost(1)) * len(tasks)
            total += sum(len(task.calls) * cost(1) for task in self._to_invert(tasks))
        return total

    def run(self, regions: Sequence[Regions], meter: Meter) -> Tensor:
        """Edit each row in its regions, and return the latents in the VAE's scale."""
        for tasks in self._batches():
            if uninverted := self._to_invert(tasks):
                self._run(_StageSampler.record_path, uninverted, regions, meter)
            self._run(_StageSampler.record_result, tasks, regions, meter)
        return torch.stack([self._latent(own[-1].row, own[-1].key) for own in self._tasks])

    def _run(
        self,
        work: Callable[["_StageSampler"], None],
        tasks: Sequence[_Task],
        regions: Sequence[Regions],
        meter: Meter,
    ) -> None:
        job = self.job.without_target().select([task.row for task in tasks])
        rows = job.setup.rows
        own = dict(zip(rows.indices, (task.noise_index for task in tasks), strict=True))
        noises = tuple(own.get(at, 0) for at in range(rows.pictures * rows.variations))
        latent = torch.stack([self._latent(task.row, task.start_key) for task in tasks])
        setup = replace(job.setup, latent=latent, rows=replace(rows, noise_indices=noises))
        prompts = [(t.against, t.stage.after, t.stage.before, t.stage.lingering) for t in tasks]

        def run_batch(state: SamplerState) -> None:
            work(_StageSampler(self, state, [tasks[at] for at in state.positions], regions))

        others = [[prompt for prompt in own if prompt] for own in prompts]
        SamplerJob(setup, self.job.target, job.steering).run(run_batch, meter, others)

    def _batches(self) -> Iterator[list[_Task]]:
        """Yield the tasks that are not cached, each once, in groups that can share their calls."""
        planned: set[Hashable] = set()
        waiting = [
            [t for t in own if t.key not in self.job.setup.disk_cache] for own in self._tasks
        ]
        while any(waiting):
            batch_key = max(waiting, key=len)[0].batch_key
            due = [own.pop(0) for own in waiting if own and own[0].batch_key == batch_key]
            if new := {task.key: task for task in reversed(due) if task.key not in planned}:
                planned |= new.keys()
                yield [*new.values()][::-1]

    def _to_invert(self, tasks: Sequence[_Task]) -> list[_Task]:
        keys = [(task.path_key, task.calls[-1].level) for task in tasks]
        return [
            tasks[at] for at in self.job.setup.disk_cache.missing(keys) if not tasks[at].stage.draws
        ]

    def _latent(self, row: int, key: Hashable | None) -> Tensor:
        return (
            self.job.setup.latent[row] if key is None else self.job.setup.disk_cache.get([key])[0]
        )

    @cached_property
    def _tasks(self) -> list[list[_Task]]:
        """Each row's tasks. Only the last has the row's own noise, so the others are shared."""
        setup, steering = self.job.setup, self.job.steering
        negatives = [entry.pick(setup.rows) for entry in setup.negative if not entry.is_timed]
        timed = tuple(entry.digest for entry in setup.negative if entry.is_timed)
        settings = self.depth, self.strength, setup.cfg, setup.unguided, timed
        concat, tasks = cache(steering.concat), []
        for at, (row, noise) in enumerate(zip(steering.rows, setup.rows.noise_keys, strict=True)):
            words = [each.row(at) for each in negatives if not steering.is_blank(each.row(at))]
            (_, own_index, attempt), own, start_key = noise, [], None
            for stage in row.stages:
                against, calls = reduce(concat, words, stage.against), tuple(self._calls(stage))
                index = own_index if stage is row.stages[-1] else 0
                noises = index, attempt, stage.kind, tuple(call.level for call in calls)
                path_key = start_key or setup.marks[at], stage.before.digest, noises
                prompts = tuple(p.digest for p in (stage.after, against, stage.lingering) if p)
                key = path_key, prompts, _mask_key(row, stage), settings, digest_of(self.free[at])
                own.append(_Task(at, stage, against, calls, index, start_key, path_key, key))
                start_key = key
            tasks.append(own)
        return tasks

    def _calls(self, stage: Stage) -> Iterator[_Call]:
        setup = self.job.setup
        if stage.draws:
            # Below full strength, a place is drawn from less noise, so some of the old one stays.
            drawing = self.depth.drawing_levels(setup.schedule)
            levels = [level for level in drawing if level.time <= self.strength]
            if stage.kind is Kind.REMOVE:
                levels = [level for level in levels if not _is_blind(level, setup.latent)]
            levels = levels or drawing[-1:]
        else:
            levels = self.depth.inversion_levels(setup.schedule)
        cfg = setup.cfg if stage.kind is Kind.LIGHT else max(setup.cfg, _MIN_CFG)
        for level in levels:
            is_early = level.time >= setup.unguided
            if stage.kind is Kind.ALTER:
                # A quality such as age lies in the detail. Deep levels would change whose it is.
                is_guided = level.ratio <= min(_MAX_GUIDED_RATIO, setup.schedule.levels[0].ratio)
            else:
                is_guided = is_early and (stage.draws or level.ratio <= _MAX_GUIDED_RATIO)
            # Lingering words are repelled at the noisiest levels too, which settle what is there.
            yield _Call(level, cfg if is_guided else 1.0, is_early and stage.lingering is not None)


def _mask_key(row: RowSteering, stage: Stage) -> Hashable:
    """All that decides a stage's masks."""
    protected = tuple(place.key for place in row.protected)
    if stage.kind is Kind.LIGHT:
        return protected
    own = tuple(
        (c.kind, c.place.key if c.place else (c.side, *(prompt.digest for prompt in c.contrast)))
        for c in stage.changes
    )
    subject = tuple(prompt.digest for prompt in row.subject or ())
    return protected, own, subject, tuple(place.key for place in row.left_empty)


class _StageSampler:
    """Runs one batch of like tasks on a loaded model, by inversion or by drawing afresh."""

    def __init__(
        self, edit: StagedEdit, state: SamplerState, tasks: list[_Task], regions: Sequence[Regions]
    ) -> None:
        self.edit, self.state, self.tasks, self.regions = edit, state, tasks, regions
        self.stage, self.calls = tasks[0].stage, tasks[0].calls
        self.steps = list(pairwise([*(call.level for call in self.calls), CLEAN]))
        self.noise = state.noise(_NOISE_STREAMS[self.stage.kind])
        self.push_cfg = max(state.setup.cfg, _MIN_CFG)

    def record_path(self) -> None:
        """Cache the edit-friendly DDPM inversion. As in LEDITS++, it has no guidance."""
        state, prompts = self.state, [task.stage.before for task in self.tasks]
        for step, (level, _) in enumerate(self.steps, 1):
            x = level.add_noise(state.latent, next(self.noise))
            denoised = state.unguided(x, level, prompts)
            state.check(denoised, f"step {step} of {len(self.steps)}")
            state.setup.disk_cache.put([(task.path_key, level) for task in self.tasks], denoised)

    def record_result(self) -> None:
        """Cache the edited latents. Whatever may not change is exactly the source."""
        state, free = self.state, self._masks(self.edit.free[task.row] for task in self.tasks)
        offset = self._draw(free) if self.stage.draws else self._edit_by_inversion(free)
        edited = state.unscaled_result(state.latent + offset)
        exact = torch.where(offset.cpu() == 0, state.setup.latent, edited)
        state.setup.disk_cache.put([task.key for task in self.tasks], exact)

    def _edit_by_inversion(self, free: Tensor) -> Tensor:
        """The paper's edit, as an offset from the source's path: see `bdcls.Step`.

        At a level that hides the subject, the model would draw another, in other colours. So
        there a new light only grades the picture, as it always does on what is protected.
        """
        source, setup, strength = self.state.latent, self.state.setup, self.edit.strength
        unprotected = 1 - self._masks(self.regions[task.row].protected for task in self.tasks)
        inside, elsewhere = self._places(Kind.ALTER), self.edit.depth.elsewhere
        offset = torch.zeros_like(source)
        for call, (level, cleaner) in zip(self.calls, self.steps, strict=True):
            denoised, gap = self._estimate(level.add_noise(source + offset, next(self.noise)), call)
            before = setup.disk_cache.get(
                [(task.path_key, level) for task in self.tasks], source.device
            )
            change = denoised - before
            if self.stage.kind is Kind.LIGHT:
                change = change + _MAX_GAIN[Kind.LIGHT] * (setup.cfg - 1) * gap
                shapes = unprotected * (elsewhere if _is_blind(level, source) else 1)
                change = strength * _fit_grade(source, change, before).lerp(change, shapes)
            else:
                change = strength * change * inside.maximum(elsewhere * unprotected)
                change = change + self._guidance(gap, level, missed=source - before)
            offset = offset.lerp(free * change, 1 - level.k(cleaner))
            self.state.finish_step(source + free * change)
        return offset

    def _draw(self, free: Tensor) -> Tensor:
        """Masked ancestral sampling, from a fill of the surroundings in place of the old thing.

        A place that is to be empty keeps that fill at levels where the model could not match it.
        """
        source = self.state.latent
        coming, places = self._places(Kind.ADD), self._places(*THING_KINDS)
        inside = places * free
        wiped = source.lerp(push_pull_fill(source, places), min(1, self.edit.strength) * inside)
        x = self.calls[0].level.add_noise(wiped, next(self.noise))
        for call, (level, cleaner) in zip(self.calls, self.steps, strict=True):
            plain, gap = self._estimate(x, call)
            drawn = inside * coming if _is_blind(level, source) else inside
            denoised = wiped.lerp(plain + self._guidance(gap, level), drawn)
            self.state.finish_step(denoised)
            if level.time >= self.state.setup.unguided:
                missed = (1 - places) * (source - plain)
                denoised = denoised + _SURROUNDINGS_GAIN * level.k(cleaner) ** 0.5 * missed
            x = level.ddpm_step(cleaner, x, denoised, next(self.noise))
        return (inside > 0) * (x - source)

    def _estimate(self, x: Tensor, call: _Call) -> tuple[Tensor, Tensor]:
        """The unguided estimate under `after`, and its gap from those that it is guided against."""
        state, wanted = self.state, [task.stage.after for task in self.tasks]
        if call.cfg == 1:
            plain, gap = state.unguided(x, call.level, wanted), torch.zeros_like(x)
        else:
            against = [task.against for task in self.tasks]
            plain, gap = state.contrast(x, call.level, call.cfg, (wanted, against))
        if call.repels_lingering:
            lingering = [task.stage.lingering for task in self.tasks if task.stage.lingering]
            gap = gap + plain - state.unguided(x, call.level, lingering)
        return plain, gap

    def _guidance(self, gap: Tensor, level: Level, missed: Tensor | None = None) -> Tensor:
        """The push that is added to the estimate.

        Prompts that differ by a phrase may have a large gap or a tiny one, so no one scale serves.
        The push gets a set size in each place instead, within a limit on the gain.

        Where the gap is large beside what the model `missed` of the source, the words settle the
        picture, and a push would overshoot it. So the limit falls for a change that is alone. One
        with consequences to bring or to withhold needs all of its push.
        """
        masks, max_gains, is_alone = self._guided_places
        axes = tuple(range(2, masks.ndim))

        def rms(values: Tensor) -> Tensor:
            energy = values.square().mean(1, keepdim=True)[:, None]
            area = masks.expand(-1, -1, *energy.shape[2:]).sum(axes, keepdim=True).clamp(min=1)
            return ((energy * masks).sum(axes, keepdim=True) / area).sqrt().clamp(min=1e-6)

        size, cfg = rms(gap), self.push_cfg
        if missed is not None:
            max_gains = max_gains / (1 + is_alone * (size / (_TRUSTED_GAP * rms(missed))) ** 2)
        wanted = _PUSH_RMS * cfg * self.edit.strength * min(1, level.ratio / _FULL_PUSH_RATIO)
        return gap * ((wanted / size).minimum(max_gains) * masks).amax(1)

    @cached_property
    def _guided_places(self) -> tuple[Tensor, Tensor, Tensor]:
        """Rows x changes: each one's mask, its greatest gain, and whether it is alone."""
        like, strength = self.state.latent, self.edit.strength
        cfg, ones = self.push_cfg, [1] * (like.ndim - 3)
        shape = len(like), max(len(task.stage.changes) for task in self.tasks)
        masks = torch.zeros(*shape, *ones, *like.shape[-2:])
        max_gains = torch.zeros(*shape, *ones, 1, 1)
        is_alone = torch.zeros_like(max_gains)
        for row, task in enumerate(self.tasks):
            is_alone[row] = task.stage.is_alone
            for at, change in enumerate(task.stage.changes):
                masks[row, at] = self.regions[task.row].masks[change]
                max_gains[row, at] = _MAX_GAIN[change.kind] * (cfg - 1) * strength
        return masks.to(like.device), max_gains.to(like.device), is_alone.to(like.device)

    def _places(self, *kinds: Kind) -> Tensor:
        return self._masks(
            self.regions[task.row].union(c for c in task.stage.changes if c.kind in kinds)
            for task in self.tasks
        )

    def _masks(self, masks: Iterable[Tensor]) -> Tensor:
        return as_latent_masks(torch.stack([*masks]), self.state.latent)


def as_latent_masks(masks: Tensor, like: Tensor) -> Tensor:
    """Shape rows x height x width masks to multiply a latent, and move them to its device."""
    return masks.view(len(masks), *[1] * (like.ndim - 3), *like.shape[-2:]).to(like.device)


def push_pull_fill(latent: Tensor, hole: Tensor) -> Tensor:
    """Fill a hole smoothly from its surroundings, with nothing of what was in it."""
    planes, known = latent.flatten(1, -3), 1 - hole.flatten(1, -3)
    return _push_pull(planes, known).view_as(latent)


def _push_pull(planes: Tensor, known: Tensor) -> Tensor:
    if max(planes.shape[-2:]) == 1:
        return planes * known
    size = (planes.shape[-2] + 1) // 2, (planes.shape[-1] + 1) // 2
    weight, total = (F.adaptive_avg_pool2d(each, size) for each in (known, planes * known))
    coarse = _push_pull(total / weight.clamp(min=1e-6), (4 * weight).clamp(max=1))
    return F.interpolate(coarse, planes.shape[-2:], mode="bilinear").lerp(planes, known)


def _is_blind(level: Level, latent: Tensor) -> bool:
    """Whether the noise hides the picture's own things, so that the model can only guess them."""
    side = (latent.shape[-2] * latent.shape[-1]) ** 0.5
    return level.ratio > max(2, side / _CELLS_PER_BLIND_RATIO)


def _fit_grade(source: Tensor, change: Tensor, estimate: Tensor) -> Tensor:
    """The colour grade nearest to a change: one affine function of each cell's own channels.

    It spares cells whose colours stand out, which are those that the source's estimate misses.
    """
    errors = (source - estimate).norm(dim=1, keepdim=True)
    median = per_row(errors.flatten(1).quantile(0.5, 1), errors)
    weight = 1 / (1 + (errors / (_OUTLIER_ERRORS * median + 1e-6)) ** 4)
    x, y, w = (each.flatten(2) for each in (source, change, weight))
    w = w / w.sum(2, keepdim=True)
    x, shift = x - (x * w).sum(2, keepdim=True), (y * w).sum(2, keepdim=True)
    ridge = _GRADE_RIDGE * torch.eye(x.shape[1], device=x.device)
    mixing = torch.linalg.solve_ex((x * w) @ x.mT + ridge, (x * w) @ y.mT).result
    return weight * (shift + mixing.mT @ x).view_as(change)
