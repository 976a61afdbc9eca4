"""Inversions and editors as frozen data.

Our latent editor behind the interface that every editor has.

Escalation: the same edit, made so many steps stronger or gentler for a retry.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, groupby

import torch
import torch.nn.functional as F
from torch import Tensor

from ...pictures.masks import free_region
from ...pictures.tensors import VAE, rgb
from ..interface import grouped
from ..planned_edit import DEEPEST, GENTLEST, PlannedEdit
from .backend import Meter, Setup, Shelf
from .batch import Job, Method, Output, SamplerState, probe, probe_passes
from .bdcls import BDCLS, SEARCH_EFFORTS
from .conditioning import Conditioning, Kind, Steering
from .regions import FINE, Regional, Regions, expected_region, map_passes, record_maps, wanted_maps
from .schedule import DEPTHS, Depth
from .stages import PlacedEdit, as_latent_masks


@dataclass(frozen=True, eq=False)
class Inversion:
    """A setup that edits share. The source's path goes onto its shelf when one first needs it,
    since which levels are needed depends on the change, and a thing drawn afresh needs none."""

    setup: Setup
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
    """Rows x height x width of the latent: 1 where shapes could be redrawn."""
    reach: Tensor | None = None
    """Finer masks, with 1 where any pixel should change. None if no places were used."""
    regional: tuple[Regional, ...] | None = None
    """For each row, what placed its changes."""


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
        looped, placed = self._job.select(self._looped), self._placed
        passes = self._loop_method.passes(looped)
        if placed is None:
            return passes
        if self._needs_loop:
            return passes + placed.map_passes()
        return passes + placed.passes() + (0 if self._looped else probe_passes(placed.job))

    def run(self, meter: Meter | None = None) -> Edited:
        """Edit every row. One that asks for no change comes back as it is, at no cost."""
        meter, placed, latent = meter or Meter(), self._placed, self.setup.latent.clone()
        before, found = meter.passes, dict[int, Regions]()
        thetas = torch.zeros(len(latent), len(self.setup.schedule))
        if placed is not None:
            probe(placed.job, meter, self.method.blends and self._needs_loop)
            found = dict(zip(self._placeable, placed.regions(meter), strict=True))
            if not self._needs_loop:
                latent[[*found]] = placed.run([*found.values()], meter)
                thetas[[*found]] = placed.strength
        if self._looped:
            rows, made = self._run_loop(found, meter)
            thetas = thetas if found else thetas.new_zeros(len(latent), made.thetas.shape[1])
            latent[rows], thetas[rows] = made
        regions = torch.zeros(len(latent), *latent.shape[-2:])
        reach = regions.repeat(1, FINE, FINE)
        regions[self._looped] = float(bool(self._depth and self._depth.everywhere))
        reach[self._looped] = 1
        for at, own in found.items():
            regions[at], reach[at] = own.union, own.reach
        edited = Edited(latent, thetas, meter.passes - before, regions)
        said = (found[at].regional if at in found else Regional() for at in range(len(latent)))
        return replace(edited, reach=reach, regional=tuple(said)) if found else edited

    def expected_regions(self, meter: Meter) -> Tensor:
        """Rows x height x width of the latent: 1 where the edit should do more than tint."""
        rows = self._job.steering.rows
        record_maps(self._job, [wanted_maps(row, of_light=True) for row in rows], meter)
        return torch.stack([expected_region(self.setup, at, row) for at, row in enumerate(rows)])

    def passes_to_look(self) -> int:
        """What `expected_regions` will cost."""
        wanted = [wanted_maps(row, of_light=True) for row in self._job.steering.rows]
        return map_passes(self._job, wanted)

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
    def _depth(self) -> Depth | None:
        return self.method.depth if isinstance(self.method, BDCLS) else None

    @cached_property
    def _placeable(self) -> list[int]:
        """The rows whose changes all have a known kind, if places are to be used."""
        rows, depth = self._job.steering.rows, self._depth
        strength = getattr(self.method, "strength", 0)
        if not (depth and strength) or depth.everywhere:
            return []
        kinds = {at: {c.kind for c in rows[at].changes} for at in self.method.changing(self._job)}
        return [at for at, own in kinds.items() if own and Kind.FREE not in own]

    @property
    def _needs_loop(self) -> bool:
        """Whether even rows with places go through the paper's loop, which then keeps to them."""
        return self.setup.chained or getattr(self.method, "tunes_theta", True)

    @cached_property
    def _looped(self) -> list[int]:
        """The rows that the method's own loop makes. The others are made in stages."""
        staged = () if self._needs_loop else self._placeable
        return sorted({*self.method.changing(self._job)}.difference(staged))

    @property
    def _loop_method(self) -> Method:
        """With deep levels if there are places for them."""
        method, depth = self.method, self._depth
        if depth and self._placeable and self._needs_loop and isinstance(method, BDCLS):
            return replace(method, depth=replace(depth, everywhere=depth.levels))
        return method

    @cached_property
    def _free(self) -> Tensor:
        """Rows x height x width of the latent: 0 where the user's masks keep the picture."""
        setup = self.setup
        free = free_region(setup.latent, setup.rows, setup.noise_mask, self.keep)
        return (torch.ones_like(setup.latent[:, :1]) * free).flatten(1, -3)[:, 0]

    @cached_property
    def _placed(self) -> PlacedEdit | None:
        rows, depth = self._placeable, self._depth
        if not (rows and depth and isinstance(self.method, BDCLS)):
            return None
        return PlacedEdit(self._job.select(rows), depth, self.method.strength, self._free[rows])

    def _run_loop(self, found: Mapping[int, Regions], meter: Meter) -> tuple[list[int], Output]:
        """Returns the rows in the order in which they were made."""
        method, job = self._loop_method, self._job.select(self._looped)
        free, deep = self._free.clone(), torch.full_like(self._free, float(not found))
        for at, own in found.items():
            free[at] *= F.max_pool2d(own.reach[None], FINE)[0]
            deep[at] = own.union
        positions = {index: at for at, index in enumerate(self.setup.rows.indices)}

        def edit(state: SamplerState) -> Output:
            rows = [positions[index] for index in state.setup.rows.indices]
            masks = (as_latent_masks([*each[rows]], state.latent) for each in (free, deep))
            made = method(state := replace(state, free=next(masks), deep=next(masks)))
            state.check_steps()
            return Output(self.setup.backend.unscale(made.latent).float().cpu(), made.thetas.cpu())

        method.prepare(job, meter)
        groups = grouped(self._looped, method.kinds(job))
        jobs = map(self._job.select, groups)
        made = [batch for each in jobs for batch in each.run(edit, meter, blends=method.blends)]
        return list(chain(*groups)), Output(*map(torch.cat, zip(*made, strict=True)))


GUIDANCE = {-2: 0.4, -1: 0.7, 1: 1.2, 2: 1.2, 3: 1.2, 4: 1.5}
"""What each step multiplies cfg - 1 by, so that a distilled model stays at cfg 1."""
GENTLER = {-1: Depth(2, threshold=0.3), -2: Depth(1, threshold=0.45)}
GENTLER_START = 0.15
"""The share of the noisiest levels that each gentler step leaves out."""


def at_rung(editor: LatentEditor, rung: int) -> LatentEditor:
    """The editor `rung` steps stronger, or below 0 gentler. SDEdit and DDS stay as they are."""
    method, setup = editor.method, editor.setup
    if rung == 0 or not isinstance(method, BDCLS):
        return editor
    if rung > 0:
        # A gentle start or a search would hold back the very levels that a stronger edit needs.
        deeper = _deeper(method.depth, rung)
        method = replace(method, depth=deeper, first_thetas="full", search=SEARCH_EFFORTS["off"])
    else:
        # Levels are dropped only from a schedule with no places, where they move everything.
        dropped = 0 if method.depth else -rung * GENTLER_START
        setup = replace(setup, schedule=setup.schedule.skipping(dropped))
        method = replace(method, depth=method.depth and GENTLER[rung])
    cfg = 1 + (setup.cfg - 1) * GUIDANCE[rung]
    return replace(editor, method=method, setup=replace(setup, cfg=cfg))


def _deeper(depth: Depth | None, steps: int) -> Depth:
    """So many of the named depths further on, and never shallower than it is."""

    def reach(each: Depth) -> tuple[int, float]:
        return each.everywhere, -each.threshold

    named = [each for each in DEPTHS.values() if each is not None]
    if depth is not None:
        named = [each for each in named if reach(each) > reach(depth)] or [depth]
    return named[min(steps, len(named)) - 1]


def most_passes(editor: LatentEditor) -> int:
    """What one retry of every row costs, at the costliest step of escalation."""
    retry = editor.attempt(1).unshared()
    return max(at_rung(retry, rung).passes() for rung in range(GENTLEST, DEEPEST + 1))


@dataclass(frozen=True, eq=False)
class DiffusionEditor:
    """An `Editor` for the plan whose prompts `recipe` holds, with a cost and a floor."""

    recipe: LatentEditor
    vae: VAE
    sources: Tensor
    """The RGB pictures that the recipe's latents came from, which need no encoding again."""
    meter: Meter = field(default_factory=Meter)
    regional: dict[Hashable, str] = field(default_factory=dict)
    """For each edit that it has made, by its `request`, what placed its changes."""
    unedited: Tensor | None = None
    """The sources after the VAE. With them, a picture is exactly theirs outside its places."""

    def __call__(self, pictures: Tensor, edits: Sequence[PlannedEdit], attempt: int) -> Tensor:
        made, runs = [], list(_runs(edits))
        for run, given in zip(runs, pictures.split([len(run) for run in runs]), strict=True):
            editor = self._editor_of(run).attempt(attempt)
            rows = editor.setup.rows
            if not (is_source := torch.equal(given, rows.pick(self.sources, "source"))):
                editor = editor.on(self.vae.encode(given))
            self.meter.expect(editor.passes())
            edited = editor.run(self.meter)
            for edit, regional in zip(run, edited.regional or (), strict=False):
                self.regional[edit.request] = str(regional)
            decoded = self.vae.decode(edited.latent).cpu()
            if is_source and self.unedited is not None and edited.reach is not None:
                decoded = _confined(decoded, rows.pick(self.unedited, "source"), edited.reach)
            made.append(decoded)
        return torch.cat(made).clamp(0, 1)

    @property
    def passes(self) -> int:
        return self.meter.passes

    @property
    def passes_by_picture(self) -> Mapping[int, int]:
        return self.meter.by_picture

    def forecast(self, edits: Sequence[PlannedEdit]) -> int:
        return sum(self._editor_of(run).unshared().passes() for run in _runs(edits))

    def regions(self, edits: Sequence[PlannedEdit]) -> list[Tensor]:
        editors = map(self._editor_of, _runs([replace(edit, rung=0) for edit in edits]))
        return [region for editor in editors for region in editor.expected_regions(self.meter)]

    def floor(self, pictures: Tensor) -> Tensor:
        return rgb(self.vae.decode(self.vae.encode(pictures)))

    def _editor_of(self, run: Sequence[PlannedEdit]) -> LatentEditor:
        positions = {key: at for at, key in enumerate(self.recipe.setup.rows.keys)}
        editor = self.recipe.select([positions[edit.picture, edit.variation] for edit in run])
        if run[0].is_reversed:
            editor = editor.reverse()
        return at_rung(editor.null() if run[0].is_null else editor, run[0].rung)


def _confined(decoded: Tensor, unedited: Tensor, reach: Tensor) -> Tensor:
    """A decoder spreads any change faintly over the whole picture, so the rest is put back."""
    if decoded.shape[1] < reach.shape[1]:  # A miniature's blocks of pixels are decoded apart.
        return decoded
    soft = F.avg_pool2d(reach[:, None], 3, 1, 1, count_include_pad=False)
    share = F.interpolate(soft, decoded.shape[1:3], mode="bilinear")
    return unedited.lerp(rgb(decoded), share.movedim(1, -1))


def _runs(edits: Sequence[PlannedEdit]) -> Iterator[list[PlannedEdit]]:
    """Neighbouring edits that can share a batch."""
    for _, run in groupby(edits, lambda edit: (edit.is_null, edit.is_reversed, edit.rung)):
        yield list(run)
