"""The default edit: first the light, then what is altered, and then the things that come and go.

Each stage's result is shelved under all that it depends on. So the variations of a picture that
have the same weather share that stage, and each pays only for its own things.

The two ways to make a stage's changes: by inversion, and by drawing their places afresh.

Guidance of a change against the prompt that lacks it, inside its place.

Two prompts that differ by a phrase may have a large gap or a tiny one, so no one scale serves. The
push is given a size in each place instead, within a limit on how far the gap may be magnified.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor

from .backend import Meter, Setup
from .batch import Job, SamplerState
from .conditioning import (
    THING_KINDS,
    Conditioning,
    Kind,
    RowSteering,
    Stage,
    Steering,
    digest_of,
    per_row,
)
from .regions import Regions, find_regions, map_passes, record_maps, wanted_maps
from .schedule import CLEAN, Depth, Level

LEAST_CFG = 3.0
"""A distilled model samples at cfg 1, but needs this much to add or withhold a thing."""
PUSH_SIZE = 0.12
"""Times cfg: the push's root mean square in the latent, whose own is about 1."""
FULL_PUSH_NOISE = 2.5
"""Below this ratio of noise to signal the push shrinks with it, as ordinary guidance does."""
MOST_GAIN = {Kind.ADD: 6.0, Kind.ALTER: 1.0, Kind.REMOVE: 0.15, Kind.LIGHT: 0.15}
"""Times cfg - 1: the most that a gap is multiplied by. More would draw the opposite of a removed
thing, and burn a new light."""
NOISIEST_GUIDED_INVERSION = 5.4
"""Above this noise, guidance oversaturates SDXL (Kynkaanniemi et al. 2024)."""
SEEING_SIDE = 16
"""A model sees where things stand up to a noise of its latent's side over this, and at least 2."""


def is_blind(level: Level, latent: Tensor) -> bool:
    """Whether the noise hides the picture's own things, so that the model can only guess them."""
    return level.ratio > max(2, (latent.shape[-2] * latent.shape[-1]) ** 0.5 / SEEING_SIDE)


@dataclass(frozen=True, eq=False)
class PlacedGuidance:
    masks: Tensor
    """Rows x changes x the latent's other dimensions, with one channel."""
    most_gains: Tensor
    """Rows x changes, shaped to multiply the masks."""
    size: float

    @classmethod
    def of(
        cls,
        rows: Sequence[Sequence[tuple[Kind, Tensor]]],
        cfg: float,
        strength: float,
        like: Tensor,
    ) -> "PlacedGuidance":
        """From each row's changes, with their masks of height x width."""
        count, ones = max(map(len, rows)), [1] * (like.ndim - 3)
        masks, gains = (
            torch.zeros(len(rows), count, *like.shape[-2:]),
            torch.zeros(len(rows), count),
        )
        for row, changes in enumerate(rows):
            for at, (kind, mask) in enumerate(changes):
                masks[row, at], gains[row, at] = mask, MOST_GAIN[kind] * (cfg - 1) * strength
        return cls(
            masks.view(*gains.shape, *ones, *like.shape[-2:]).to(like.device),
            gains.view(*gains.shape, *ones, 1, 1).to(like.device),
            PUSH_SIZE * cfg * strength,
        )

    def push(self, gap: Tensor, level: Level) -> Tensor:
        """What to add to the estimate, given how far it lies from that under the other prompt."""
        energy = gap.square().mean(1, keepdim=True)[:, None]
        within = tuple(range(2, energy.ndim))
        area = self.masks.expand(-1, -1, *energy.shape[2:]).sum(within, keepdim=True)
        sizes = ((energy * self.masks).sum(within, keepdim=True) / area.clamp(min=1)).sqrt()
        wanted = self.size * min(1, level.ratio / FULL_PUSH_NOISE)
        gains = (wanted / sizes.clamp(min=1e-6)).minimum(self.most_gains)
        return gap * (gains * self.masks).amax(1)


NOISE_STREAMS = {Kind.LIGHT: 1, Kind.ALTER: 2, Kind.ADD: 3, Kind.REMOVE: 3}
SURROUNDINGS_GAIN = 2.0
"""How many times over the model is shown what its last estimate missed of the surroundings."""
STRIKING = 4.0
"""A cell is a subject's own colour if a level misses it by so many times what it usually misses."""
GRADE_RIDGE = 1e-3
"""Keeps the fit of a grade stable in a picture of one colour. It is a variance of the latent."""


@dataclass(frozen=True, eq=False)
class StageRow:
    """One row's part in a stage."""

    stage: Stage
    against: Conditioning
    """The stage's own, with the user's negative."""
    regions: Regions
    free: Tensor
    """Height x width of the latent: 0 where the user's masks keep the picture."""
    path_key: Hashable
    """All that the source's path depends on."""
    key: Hashable
    """All that the stage's result depends on."""

    def placed(self, *kinds: Kind) -> list[tuple[Kind, Tensor]]:
        return [(c.kind, self.regions.masks[c]) for c in self.stage.changes if c.kind in kinds]

    def within(self, *kinds: Kind) -> Tensor:
        masks = (mask for _, mask in self.placed(*kinds))
        return torch.stack([torch.zeros_like(self.free), *masks]).amax(0)


@dataclass(frozen=True)
class StageSampler:
    kind: Kind
    depth: Depth
    strength: float
    has_lingering: bool
    """Whether its stages have a second prompt to be guided against."""

    @classmethod
    def of(cls, stage: Stage, depth: Depth, strength: float) -> "StageSampler":
        return cls(stage.kind, depth, strength, stage.lingering is not None)

    @property
    def draws(self) -> bool:
        return self.kind in THING_KINDS

    def levels(self, setup: Setup) -> list[Level]:
        """Below full strength, a place is drawn from less noise, so some of the old one stays."""
        if not self.draws:
            return self.depth.inversion_levels(setup.schedule)
        levels = self.depth.drawing_levels(setup.schedule)
        wanted = [level for level in levels if level.time <= self.strength]
        if self.kind is Kind.REMOVE:
            wanted = [level for level in wanted if not is_blind(level, setup.latent)]
        return wanted or levels[-1:]

    def cfg_at(self, setup: Setup, level: Level) -> float:
        if not self.draws and level.ratio > NOISIEST_GUIDED_INVERSION:
            return 1.0
        if self.kind is Kind.LIGHT:
            return setup.cfg_at(level)
        return 1.0 if level.time < setup.unguided else max(setup.cfg, LEAST_CFG)

    def passes(self, setup: Setup) -> int:
        """For one row, apart from the source's path."""
        levels = self.levels(setup)
        cfgs = [self.cfg_at(setup, level) for level in levels]
        cfgs += [1.0 for level in levels if self._guards_against_lingering(setup, level)]
        return sum(map(setup.backend.passes_per_call, cfgs))

    def path_passes(self, setup: Setup) -> int:
        return 0 if self.draws else len(self.levels(setup)) * setup.backend.passes_per_call(1)

    def record_path(self, state: SamplerState, rows: Sequence[StageRow]) -> None:
        """Edit-friendly DDPM inversion. As in LEDITS++, the source's own path has no guidance."""
        prompts, levels = [row.stage.before for row in rows], self.levels(state.setup)
        noises = state.noise(NOISE_STREAMS[self.kind])
        for step, (level, noise) in enumerate(zip(levels, noises, strict=False), 1):
            x = level.signal * state.latent + level.noise * noise
            denoised = state.unguided(x, level, prompts)
            state.check(denoised, f"step {step} of {len(levels)}")
            state.setup.shelf.put([(row.path_key, level) for row in rows], denoised)

    def __call__(self, state: SamplerState, rows: Sequence[StageRow]) -> Tensor:
        """What to add to the latent. It is exactly 0 wherever nothing may change."""
        return self._draw(state, rows) if self.draws else self._invert(state, rows)

    def _invert(self, state: SamplerState, rows: Sequence[StageRow]) -> Tensor:
        """The paper's edit, as an offset from the source's path: see `bdcls.Step`.

        Where a level cannot see the subject, it would draw another one, in other colours. So there
        a new light only grades the picture, as it always does on what is protected.
        """
        source, setup, elsewhere = state.latent, state.setup, self.depth.elsewhere
        free = as_latent_masks([row.free for row in rows], source)
        inside = as_latent_masks([row.within(Kind.ALTER) for row in rows], source)
        unprotected = 1 - as_latent_masks([row.regions.protected for row in rows], source)
        guidance, offset = self._guidance(state, rows), torch.zeros_like(source)
        steps, noises = (
            pairwise([*self.levels(setup), CLEAN]),
            state.noise(NOISE_STREAMS[self.kind]),
        )
        for (level, cleaner), noise in zip(steps, noises, strict=False):
            x = level.signal * (source + offset) + level.noise * noise
            denoised, gap = self._estimates(state, rows, x, level)
            before = setup.shelf.get([(row.path_key, level) for row in rows], x.device)
            change = denoised - before
            if self.kind is Kind.LIGHT:
                change = change + MOST_GAIN[Kind.LIGHT] * (setup.cfg - 1) * gap
                shapes = unprotected * (elsewhere if is_blind(level, source) else 1)
                grade = _graded(source, change, _ordinary(source - before))
                change = self.strength * grade.lerp(change, shapes)
            else:
                change = self.strength * change * inside.maximum(elsewhere * unprotected)
                change = change + guidance.push(gap, level)
            offset = offset.lerp(free * change, 1 - level.kept(cleaner))
            state.finish_step(source + free * change)
        return offset

    def _draw(self, state: SamplerState, rows: Sequence[StageRow]) -> Tensor:
        """Masked ancestral sampling, from a fill of the surroundings in place of the old thing.

        A place that is to be empty keeps that fill for as long as the model could not match it.
        """
        source, levels = state.latent, self.levels(state.setup)
        coming = as_latent_masks([row.within(Kind.ADD) for row in rows], source)
        places = as_latent_masks([row.within(*THING_KINDS) for row in rows], source)
        inside = places * as_latent_masks([row.free for row in rows], source)
        wiped = source.lerp(push_pull_fill(source, places), min(1, self.strength) * inside)
        guidance, noises = self._guidance(state, rows), state.noise(NOISE_STREAMS[self.kind])
        x = levels[0].signal * wiped + levels[0].noise * next(noises)
        for level, cleaner in pairwise([*levels, CLEAN]):
            plain, gap = self._estimates(state, rows, x, level)
            drawn = inside * coming if is_blind(level, source) else inside
            denoised = wiped.lerp(plain + guidance.push(gap, level), drawn)
            state.finish_step(denoised)
            kept = level.kept(cleaner)
            if level.time >= state.setup.unguided:
                missed = (1 - places) * (source - plain)
                denoised = denoised + SURROUNDINGS_GAIN * kept**0.5 * missed
            carried = kept / level.signal * x if kept else 0.0
            mean = cleaner.signal * (carried + (1 - kept) * denoised)
            x = mean + level.spread(cleaner) * next(noises)
        return (inside > 0) * (x - source)

    def _estimates(
        self, state: SamplerState, rows: Sequence[StageRow], x: Tensor, level: Level
    ) -> tuple[Tensor, Tensor]:
        """The estimate under the stage's new prompt, and its gap from the one it is against."""
        wanted, cfg = [row.stage.after for row in rows], self.cfg_at(state.setup, level)
        if cfg == 1:
            plain, gap = state.unguided(x, level, wanted), torch.zeros_like(x)
        else:
            plain, gap = state.contrast(x, level.sigma, cfg, (wanted, [r.against for r in rows]))
        if self._guards_against_lingering(state.setup, level):
            lingering = [row.stage.lingering for row in rows if row.stage.lingering]
            with_words = state.unguided(x, level, lingering)
            gap = gap + plain - with_words
        return plain, gap

    def _guards_against_lingering(self, setup: Setup, level: Level) -> bool:
        """Also at the noisiest levels, since those settle whether a thing is there."""
        return self.has_lingering and level.time >= setup.unguided

    def _guidance(self, state: SamplerState, rows: Sequence[StageRow]) -> PlacedGuidance:
        changes, cfg = [row.placed(*MOST_GAIN) for row in rows], max(state.setup.cfg, LEAST_CFG)
        return PlacedGuidance.of(changes, cfg, self.strength, state.latent)


def push_pull_fill(latent: Tensor, hole: Tensor) -> Tensor:
    """The hole filled smoothly from its surroundings, with nothing of what was in it."""

    def filled(planes: Tensor, known: Tensor) -> Tensor:
        if max(planes.shape[-2:]) == 1:
            return planes * known
        size = (planes.shape[-2] + 1) // 2, (planes.shape[-1] + 1) // 2
        weight, total = (F.adaptive_avg_pool2d(each, size) for each in (known, planes * known))
        coarse = filled(total / weight.clamp(min=1e-6), (4 * weight).clamp(max=1))
        return F.interpolate(coarse, planes.shape[-2:], mode="bilinear").lerp(planes, known)

    return filled(latent.flatten(1, -3), 1 - hole.flatten(1, -3)).view_as(latent)


def _ordinary(missed: Tensor) -> Tensor:
    """1 where a cell is of the picture's usual colours, falling to 0 where it is striking."""
    sizes = missed.norm(dim=1, keepdim=True)
    usual = per_row(sizes.flatten(1).quantile(0.5, 1), sizes)
    return 1 / (1 + (sizes / (STRIKING * usual + 1e-6)) ** 4)


def _graded(source: Tensor, change: Tensor, weight: Tensor) -> Tensor:
    """The nearest change that is one affine function of each cell's own channels, times weight."""
    terms, wanted, shares = (each.flatten(2) for each in (source, change, weight))
    shares = shares / shares.sum(2, keepdim=True)
    centre, shift = ((each * shares).sum(2, keepdim=True) for each in (terms, wanted))
    terms, ridge = terms - centre, GRADE_RIDGE * torch.eye(terms.shape[1], device=terms.device)
    weighted = terms * shares
    mixing = torch.linalg.solve_ex(weighted @ terms.mT + ridge, weighted @ wanted.mT).result
    return weight * (shift + mixing.mT @ terms).view_as(change)


def as_latent_masks(masks: Sequence[Tensor], like: Tensor) -> Tensor:
    """Masks of height x width, shaped to multiply the latent and on its device."""
    shape = len(masks), *[1] * (like.ndim - 3), *like.shape[-2:]
    return torch.stack([*masks]).view(shape).to(like.device)


@dataclass(frozen=True, eq=False)
class _Task:
    """One stage of one row."""

    row: int
    stage: Stage
    against: Conditioning
    take: int
    start_key: Hashable | None
    """Of the result that it starts from. None is the source."""
    path_key: Hashable
    key: Hashable


@dataclass(frozen=True, eq=False)
class PlacedEdit:
    job: Job
    depth: Depth
    strength: float
    free: Tensor
    """Rows x height x width of the latent: 0 where the user's masks keep the picture."""

    def passes(self) -> int:
        """What `run` will cost, given what is shelved."""
        setup, total = self.job.setup, self.map_passes()
        for sampler, tasks in self._rounds():
            total += sampler.passes(setup) * len(tasks)
            total += sampler.path_passes(setup) * len(self._without_paths(sampler, tasks))
        return total

    def map_passes(self) -> int:
        return map_passes(self.job, self._wanted_maps)

    def regions(self, meter: Meter) -> list[Regions]:
        record_maps(self.job, self._wanted_maps, meter)
        setup, rows = self.job.setup, self.job.steering.rows
        return [find_regions(setup, at, row, self.depth) for at, row in enumerate(rows)]

    def run(self, regions: Sequence[Regions], meter: Meter) -> Tensor:
        """The edited latents, in the VAE's scale."""
        for sampler, tasks in self._rounds():
            if not sampler.draws:
                self._run(sampler.record_path, self._without_paths(sampler, tasks), regions, meter)
            self._run(self._shelving(sampler), tasks, regions, meter)
        ends = (own[-1].key if own else None for own in self._tasks)
        return torch.stack([self._latent(at, key) for at, key in enumerate(ends)])

    def _shelving(self, sampler: StageSampler) -> Callable[[SamplerState, list[StageRow]], None]:
        def work(state: SamplerState, rows: list[StageRow]) -> None:
            offset, setup = sampler(state, rows), state.setup
            state.check_steps()
            edited = setup.backend.unscale(state.latent + offset).float().cpu()
            exact = torch.where(offset.cpu() == 0, setup.latent, edited)
            setup.shelf.put([row.key for row in rows], exact)

        return work

    def _run(
        self,
        work: Callable[[SamplerState, list[StageRow]], None],
        tasks: Sequence[_Task],
        regions: Sequence[Regions],
        meter: Meter,
    ) -> None:
        if not tasks:
            return
        job = self.job.of_source().select([task.row for task in tasks])
        batch = job.setup.rows
        own_takes = dict(zip(batch.indices, (task.take for task in tasks), strict=True))
        takes = tuple(own_takes.get(at, 0) for at in range(batch.pictures * batch.variations))
        latent = torch.stack([self._latent(task.row, task.start_key) for task in tasks])
        setup = replace(job.setup, latent=latent, rows=replace(batch, takes=takes))
        rows = {
            RowSteering(t.against, t.stage.after, (t.stage,)): StageRow(
                t.stage, t.against, regions[t.row], self.free[t.row], t.path_key, t.key
            )
            for t in tasks
        }
        Job(setup, self.job.target, Steering((*rows,))).run(
            lambda state: work(state, [rows[row] for row in state.steering.rows]),
            meter,
            lambda row: filter(
                None, (row.source, row.target, row.stages[0].before, row.stages[0].lingering)
            ),
        )

    def _rounds(self) -> Iterator[tuple[StageSampler, list[_Task]]]:
        """The stages that are not shelved, each once, in groups that can share their calls."""
        shelf, planned = self.job.setup.shelf, set[Hashable]()
        waiting = [[task for task in own if task.key not in shelf] for own in self._tasks]
        while any(waiting):
            sampler = self._sampler(max(waiting, key=len)[0].stage)
            due = [own.pop(0) for own in waiting if own and self._sampler(own[0].stage) == sampler]
            new = {task.key: task for task in reversed(due) if task.key not in planned}
            planned |= new.keys()
            yield sampler, [*new.values()][::-1]

    def _sampler(self, stage: Stage) -> StageSampler:
        return StageSampler.of(stage, self.depth, self.strength)

    def _without_paths(self, sampler: StageSampler, tasks: Sequence[_Task]) -> list[_Task]:
        setup = self.job.setup
        keys = [(task.path_key, sampler.levels(setup)[-1]) for task in tasks]
        return [tasks[at] for at in setup.shelf.lacking(keys)]

    def _latent(self, row: int, key: Hashable | None) -> Tensor:
        setup = self.job.setup
        return setup.latent[row] if key is None else setup.shelf.get([key])[0]

    @cached_property
    def _wanted_maps(self) -> list[list[tuple[Conditioning, Conditioning]]]:
        return [wanted_maps(row) for row in self.job.steering.rows]

    @cached_property
    def _tasks(self) -> list[list[_Task]]:
        """Each row's. Only its last stage has its take's own noise, so the others are shared."""
        setup, steering = self.job.setup, self.job.steering
        negatives = [entry.pick(setup.rows) for entry in setup.negative if not entry.is_timed]
        timed = [entry.digest for entry in setup.negative if entry.is_timed]
        alike = self.depth, self.strength, setup.cfg, setup.unguided, (*timed,)
        joined, tasks = cache(steering.joined), []
        for at, (row, noise) in enumerate(zip(steering.rows, setup.rows.noise_keys, strict=True)):
            words = [each.row(at) for each in negatives if not steering.is_blank(each.row(at))]
            (_, take, attempt), own, start_key = noise, [], None
            for stage in row.stages:
                against, own_take = stage.against, take if stage is row.stages[-1] else 0
                for each in words:
                    against = joined(against, each)
                levels = (*self._sampler(stage).levels(setup),)
                noises = own_take, attempt, stage.kind, levels
                path_key = start_key or setup.marks[at], stage.before.digest, noises
                guides = (each.digest for each in (stage.after, against, stage.lingering) if each)
                asked = *guides, _where(row, stage)
                key = path_key, asked, alike, digest_of(self.free[at])
                own.append(_Task(at, stage, against, own_take, start_key, path_key, key))
                start_key = key
            tasks.append(own)
        return tasks


def _where(row: RowSteering, stage: Stage) -> Hashable:
    """All that decides a stage's masks."""
    protected = tuple(place.key for place in row.protected)
    if stage.kind is Kind.LIGHT:
        return protected
    own = (
        (c.kind, c.place.key if c.place else (c.side, *(prompt.digest for prompt in c.contrast)))
        for c in stage.changes
    )
    subject = tuple(prompt.digest for prompt in row.subject or ())
    return protected, (*own,), subject, tuple(place.key for place in row.left_empty)
