"""The sampler's entry points: its `Settings`, the editor of latents, and the editor of pictures."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ...pictures.batch_index import BatchIndex
from ...pictures.colour import to_rgb
from ...pictures.masks import editable_region, mask_warnings, shape_warnings
from ...pictures.tensors import VAE
from ...text.phrasing import excerpt, pluralize
from ...text.report import Report, paragraph, warning
from ..cache import DiskTensorCache
from ..interface import grouped
from ..planned_edit import DEEPEST, GENTLEST, PlannedEdit
from .backend import Backend, Meter, Setup
from .batch import Method, Output, SamplerJob, SamplerState
from .bdcls import BDCLS, SEARCH_EFFORTS
from .conditioning import Conditioning, Kind, Steering
from .regions import OVERSAMPLING, Regions, expected_region, find_regions, map_passes, record_maps
from .schedule import GENTLER_DEPTHS, deeper
from .stages import StagedEdit, as_latent_masks

# By strength step. It multiplies cfg - 1, so that a distilled model stays at cfg 1.
_GUIDANCE_FACTORS = {-2: 0.4, -1: 0.7, 1: 1.2, 2: 1.2, 3: 1.2, 4: 1.5}
_GENTLER_SKIP = 0.15  # the share of the noisiest levels that each gentler step leaves out
_PLAIN_RUN_PASSES = 60  # 30 guided steps
_OMITTED_DEFAULTS = {"method": "BDCLS", "first_thetas": "full", "negative": "", "unguided": 0}


@dataclass(frozen=True)
class Settings:
    """The sampler's settings. Each family of models has its own defaults."""

    steps: int
    cfg: float
    skip: float  # the share of the noisiest levels to leave out
    method: Method
    chained: bool = False
    negative: str = ""
    unguided: float = 0.0  # the cleanest share of SDXL's timesteps, which gets no guidance
    allow_oversize: bool = False
    family: str = ""  # that these are the defaults of, such as "distilled SDXL"

    def __str__(self) -> str:
        return settings_line(self.described())

    def described(self) -> dict[str, Any]:
        """All the settings that decide the edit, as JSON values."""
        return self._without_method() | self.method.to_dict()

    def setup(
        self,
        backend: Backend,
        latent: Tensor,
        rows: BatchIndex,
        source: Conditioning,
        negative: tuple[Conditioning, ...],
        seed: int,
        *,
        sigmas: Sequence[float] | None = None,
        noise_mask: Tensor | None = None,
    ) -> Setup:
        """Make the `Setup` of an edit with these settings, from one latent for each picture."""
        latent = rows.pick(latent.float().cpu(), "latent")
        schedule = backend.schedule(self.steps, self.skip, sigmas)
        reported = self._without_method() | ({} if sigmas is None else {"steps": len(sigmas) - 1})
        return Setup(
            backend,
            latent,
            rows,
            source,
            negative,
            self.cfg,
            schedule,
            seed,
            self.chained,
            noise_mask,
            self.unguided,
            reported,
        )

    def _without_method(self) -> dict[str, Any]:
        names = "family", "steps", "cfg", "skip", "unguided", "chained", "negative"
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True, eq=False)
class Inversion:
    """A `Setup` that several edits share. Each level is inverted when an edit first needs it."""

    setup: Setup
    under: Callable[..., Setup] | None = None  # remakes the setup from other default settings

    def __str__(self) -> str:
        return f"Inversion of {self.setup.rows} in {len(self.setup.schedule)} steps"


@dataclass(frozen=True, eq=False)
class Edited:
    """The result of `LatentEditor.run`. The last two fields are None if it used no places."""

    latent: Tensor
    thetas: Tensor  # rows x steps
    passes: int  # over all rows
    regions: Tensor  # rows x height x width of the latent: 1 where shapes could be redrawn
    reach: Tensor | None = None  # finer masks: 1 where any pixel may change
    regional: tuple[str, ...] | None = None  # for each row, a sentence on what placed its changes


@dataclass(frozen=True, eq=False)
class LatentEditor:
    """The recipe of an edit: frozen data that metrics and retries can vary and run again.

    Rows whose changes can be placed are made in stages, and the rest by the method's own loop.
    """

    setup: Setup
    target: Conditioning
    method: Method
    keep: Tensor | None = None
    steering: Steering | None = None  # of every row of the plan, if the prompts came from one

    def __str__(self) -> str:
        return f"{type(self.method).__name__} editor of {self.setup.rows}"

    def passes(self) -> int:
        """The most passes that `run` will take over all rows, given the cache."""
        passes, staged = self._loop_method.passes(self._job.select(self._loop_rows)), self._staged
        if staged:
            passes += map_passes(staged.job) + (0 if self._needs_loop else staged.passes())
            passes += 0 if self._loop_rows else staged.job.probe_passes()
        return passes

    def run(self, meter: Meter | None = None) -> Edited:
        """Edit every row. One that asks for no change comes back as it is, at no cost."""
        meter, latent = meter or Meter(), self.setup.latent.clone()
        passes_before, thetas = meter.passes, torch.zeros(len(latent), len(self.setup.schedule))
        found = self._find_regions(meter)
        if self._staged and not self._needs_loop:
            latent[[*found]] = self._staged.run([*found.values()], meter)
            thetas[[*found]] = self._staged.strength
        if self._loop_rows:
            rows, made = self._run_loop(found, meter)
            thetas = thetas if found else thetas.new_zeros(len(latent), made.thetas.shape[1])
            latent[rows], thetas[rows] = made
        return Edited(latent, thetas, meter.passes - passes_before, *self._describe_regions(found))

    def expected_regions(self, meter: Meter) -> Tensor:
        """Rows x height x width of the latent: 1 where the edit should do more than tint."""
        record_maps(self._job, meter, of_light=True)
        rows = enumerate(self._job.steering.rows)
        return torch.stack([expected_region(self.setup, at, row) for at, row in rows])

    def passes_to_look(self) -> int:
        """The passes that `expected_regions` will take."""
        return map_passes(self._job, of_light=True)

    def select(self, positions: Sequence[int]) -> "LatentEditor":
        """The same edit of the rows at these positions alone."""
        return replace(self, setup=self.setup.select(positions))

    def on(self, latent: Tensor) -> "LatentEditor":
        """The same edit of other latents, one for each row."""
        return self._with_setup(latent=latent.float().cpu(), disk_cache=DiskTensorCache())

    def unshared(self) -> "LatentEditor":
        """The same edit with an empty cache, as if every row were another picture."""
        return self._with_setup(disk_cache=DiskTensorCache(), varied=True)

    def attempt(self, number: int) -> "LatentEditor":
        """The same edit with the noise of another attempt. Attempt 0 is the first."""
        return self._with_setup(rows=replace(self.setup.rows, attempt=number))

    def null(self) -> "LatentEditor":
        """The edit that asks for no change."""
        return replace(self, target=self.setup.source, steering=None)

    def reverse(self) -> "LatentEditor":
        """The edit from the target prompt back to the source's."""
        steering = self.steering
        if steering:
            steering = replace(steering, rows=tuple(row.reverse() for row in steering.rows))
        swapped = replace(self, target=self.setup.source, steering=steering)
        return swapped._with_setup(source=self.target)

    def _with_setup(self, **changes: Any) -> "LatentEditor":
        return replace(self, setup=replace(self.setup, **changes))

    @cached_property
    def _job(self) -> SamplerJob:
        return SamplerJob.of(self.setup, self.target, self.steering)

    @cached_property
    def _placeable_rows(self) -> list[int]:
        """The rows whose changes all have a known kind, if the method uses places."""
        if not self.method.depth or self.method.depth.everywhere:
            return []
        rows = self._job.steering.rows
        kinds = {at: {c.kind for c in rows[at].changes} for at in self.method.changing(self._job)}
        return [at for at, own in kinds.items() if own and Kind.FREE not in own]

    @cached_property
    def _staged(self) -> StagedEdit | None:
        rows, depth = self._placeable_rows, self.method.depth
        if not (rows and depth and self.method.strength):
            return None
        return StagedEdit(self._job.select(rows), depth, self.method.strength, self._editable[rows])

    @property
    def _needs_loop(self) -> bool:
        """Whether even placeable rows go through the paper's loop, which keeps to their places."""
        return self.setup.chained or self.method.tunes_theta

    @cached_property
    def _loop_rows(self) -> list[int]:
        """The rows that change and are not made in stages."""
        staged = self._placeable_rows if self._staged and not self._needs_loop else ()
        return sorted({*self.method.changing(self._job)}.difference(staged))

    @property
    def _loop_method(self) -> Method:
        """The method, with its deep levels switched on if places will confine them."""
        method, staged = self.method, self._staged
        if staged and self._needs_loop and isinstance(method, BDCLS):
            return replace(method, depth=replace(staged.depth, everywhere=staged.depth.levels))
        return method

    @cached_property
    def _editable(self) -> Tensor:
        """Rows x height x width of the latent: 0 where the user's masks keep the picture."""
        free = editable_region(self.setup.latent, self.setup.rows, self.setup.noise_mask, self.keep)
        return (torch.ones_like(self.setup.latent[:, :1]) * free).flatten(1, -3)[:, 0]

    def _find_regions(self, meter: Meter) -> dict[int, Regions]:
        """The masks of each placeable row, by its position."""
        if not (staged := self._staged):
            return {}
        staged.job.probe(meter, self.method.blends and self._needs_loop)
        record_maps(staged.job, meter)
        rows = self._job.steering.rows
        return {
            at: find_regions(self.setup, at, rows[at], staged.depth) for at in self._placeable_rows
        }

    def _describe_regions(
        self, found: Mapping[int, Regions]
    ) -> tuple[Tensor, Tensor | None, tuple[str, ...] | None]:
        """The last three fields of `Edited`."""
        regions = torch.zeros(len(self.setup.latent), *self.setup.latent.shape[-2:])
        regions[self._loop_rows] = float(bool(self.method.depth and self.method.depth.everywhere))
        if not found:
            return regions, None, None
        reach = torch.zeros_like(regions).repeat(1, OVERSAMPLING, OVERSAMPLING)
        reach[self._loop_rows], summaries = 1, ["Nothing was asked to change."] * len(regions)
        for at, own in found.items():
            regions[at], reach[at], summaries[at] = own.union(own.masks), own.reach, own.summary
        return regions, reach, tuple(summaries)

    def _run_loop(self, found: Mapping[int, Regions], meter: Meter) -> tuple[list[int], Output]:
        """Run the method's own loop. Also returns the rows, in the order of their outputs."""
        method, job, order = self._loop_method, self._job.select(self._loop_rows), list[int]()
        free, deep = self._editable.clone(), torch.full_like(self._editable, float(not found))
        for at, own in found.items():
            free[at] *= F.max_pool2d(own.reach[None], OVERSAMPLING)[0]
            deep[at] = own.union(own.masks)

        def edit(state: SamplerState) -> Output:
            rows = [group[at] for at in state.positions]
            masks = [as_latent_masks(each[rows], state.latent) for each in (free, deep)]
            state = replace(state, free=masks[0], free_when_deep=masks[1])
            made = method(state)
            return Output(state.unscaled_result(made.latent), made.thetas.cpu())

        method.prepare(job, meter)
        outputs = []
        for group in grouped(self._loop_rows, method.batch_keys(job)):
            outputs += self._job.select(group).run(edit, meter, blends=method.blends)
            order += group
        return order, Output(*map(torch.cat, zip(*outputs, strict=True)))


def at_strength_step(editor: LatentEditor, step: int) -> LatentEditor:
    """The edit so many steps stronger, or below 0 gentler. SDEdit and DDS stay as they are."""
    method, schedule = editor.method, editor.setup.schedule
    if step == 0 or not isinstance(method, BDCLS):
        return editor
    if step > 0:
        # A gentle start or a search would hold back the very levels that a stronger edit needs.
        depth = deeper(method.depth, step)
        method = replace(method, depth=depth, first_thetas="full", search=SEARCH_EFFORTS["off"])
    elif method.depth:
        method = replace(method, depth=GENTLER_DEPTHS[step])
    else:
        schedule = schedule.skipping(-step * _GENTLER_SKIP)
    cfg = 1 + (editor.setup.cfg - 1) * _GUIDANCE_FACTORS[step]
    return replace(editor, method=method, setup=replace(editor.setup, cfg=cfg, schedule=schedule))


def most_passes(editor: LatentEditor) -> int:
    """The passes that one retry of every row takes, at the costliest strength step."""
    retry = editor.attempt(1).unshared()
    return max(at_strength_step(retry, step).passes() for step in range(GENTLEST, DEEPEST + 1))


@dataclass(frozen=True, eq=False)
class DiffusionEditor:
    """A `LatentEditor` and its VAE as an `Editor` of pictures, for the plan that it was made of."""

    recipe: LatentEditor
    vae: VAE
    sources: Tensor  # the RGB pictures of the recipe's latents, which need no encoding again
    meter: Meter = field(default_factory=Meter)
    regional: dict[Hashable, str] = field(default_factory=dict)  # by each edit's `request`
    unedited: Tensor | None = None  # the sources after the VAE, which are kept outside places

    def __call__(self, pictures: Tensor, edits: Sequence[PlannedEdit], attempt: int) -> Tensor:
        """Apply each edit to the picture at its position."""
        made, runs = [], list(self._runs(edits))
        batches = pictures.split([len(run) for run, _ in runs])
        for (run, editor), given in zip(runs, batches, strict=True):
            editor, rows = editor.attempt(attempt), editor.setup.rows
            if not (is_source := torch.equal(given, rows.pick(self.sources, "source"))):
                editor = editor.on(self.vae.encode(given))
            self.meter.expect(editor.passes())
            edited = editor.run(self.meter)
            self.regional.update(zip((e.request for e in run), edited.regional or (), strict=False))
            decoded = self.vae.decode(edited.latent).cpu()
            if is_source and self.unedited is not None and edited.reach is not None:
                decoded = confine_to_region(
                    decoded, rows.pick(self.unedited, "source"), edited.reach
                )
            made.append(decoded)
        return torch.cat(made).clamp(0, 1)

    @property
    def passes(self) -> int:
        """The passes made so far."""
        return self.meter.passes

    @property
    def passes_by_picture(self) -> Mapping[int, int]:
        """The passes made so far, by picture number."""
        return self.meter.by_picture

    def forecast(self, edits: Sequence[PlannedEdit]) -> int:
        """The most passes that these edits would take."""
        return sum(editor.unshared().passes() for _, editor in self._runs(edits))

    def regions(self, edits: Sequence[PlannedEdit]) -> list[Tensor]:
        """For each edit, a mask that is 1 on what should change."""
        runs = self._runs([edit.for_attempt(0) for edit in edits])
        return [region for _, editor in runs for region in editor.expected_regions(self.meter)]

    def floor(self, pictures: Tensor) -> Tensor:
        """The pictures after a round trip through the VAE, with no edit."""
        return to_rgb(self.vae.decode(self.vae.encode(pictures)))

    def _runs(
        self, edits: Sequence[PlannedEdit]
    ) -> Iterator[tuple[list[PlannedEdit], LatentEditor]]:
        """Yield each run of neighbouring edits that one `LatentEditor` can make, with it."""
        positions = {key: at for at, key in enumerate(self.recipe.setup.rows.keys)}
        for _, group in groupby(edits, lambda e: (e.is_null, e.is_reversed, e.rung)):
            run = list(group)
            editor = self.recipe.select([positions[edit.picture, edit.variation] for edit in run])
            editor = editor.reverse() if run[0].is_reversed else editor
            editor = editor.null() if run[0].is_null else editor
            yield run, at_strength_step(editor, run[0].rung)


def confine_to_region(decoded: Tensor, unedited: Tensor, reach: Tensor) -> Tensor:
    """Keep `decoded` where the mask `reach` is 1, and blend back to `unedited` elsewhere.

    A VAE's decoder spreads any change faintly over the whole picture, which this undoes.
    """
    if decoded.shape[1] < reach.shape[1]:  # A miniature decodes each block of pixels apart.
        return decoded
    soft = F.avg_pool2d(reach[:, None], 3, 1, 1, count_include_pad=False)
    share = F.interpolate(soft, decoded.shape[1:3], mode="bilinear")
    return unedited.lerp(to_rgb(decoded), share.movedim(1, -1))


def settings_line(settings: Mapping[str, Any]) -> str:
    """Format settings as `SDXL: steps 19, guidance 7.5, ...`, leaving out some usual values."""
    parts = []
    for key, value in settings.items():
        is_off = key in ("hold", "chained") and not value
        if key == "family" or is_off or (key, value) in _OMITTED_DEFAULTS.items():
            continue
        if key == "negative":
            value = f'"{excerpt(value)}"'
        elif isinstance(value, dict):
            value = f"({settings_line(value)})"
        text = "on" if value is True else f"{value:g}" if isinstance(value, float) else value
        parts.append(f"{'guidance' if key == 'cfg' else key.replace('_', ' ')} {text}")
    family, line = settings.get("family"), ", ".join(parts)
    return f"{family[0].upper()}{family[1:]}: {line}" if family else line


def inversion_report(setup: Setup) -> Report:
    """Report the rows and the settings of an inversion."""
    ready = f"Ready for {setup.rows}. The sampler makes only the passes that its edit needs."
    return Report(paragraph(ready), paragraph(f"{settings_line(setup.reported)}."))


def edit_report(editor: LatentEditor, edited: Edited | None = None) -> Report:
    """Report an edit's settings and forecast or, given its result, its real cost and places."""
    setup, passes = editor.setup, edited.passes if edited else editor.passes()
    summaries = Counter(edited.regional if edited else None)
    return Report(
        paragraph(
            f"{'' if edited else 'Up to '}{pluralize(passes, 'pass')} in all for {setup.rows}, "
            f"or {passes / (_PLAIN_RUN_PASSES * len(setup.rows)):.1f} plain sampler runs each."
        ),
        paragraph(f"{settings_line({**setup.reported, **editor.method.to_dict()})}."),
        *(paragraph(f"{pluralize(count, 'edit')}: {each}") for each, count in summaries.items()),
        *map(warning, mask_warnings(setup.noise_mask, editor.keep)),
        *map(warning, shape_warnings(editor.keep, setup.latent.shape[-2:], "keep mask")),
    )
