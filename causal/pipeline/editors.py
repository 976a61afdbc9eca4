"""The editors that the loop works with: other people's nodes, any function, and our sampler."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle, islice
from typing import Any
from weakref import WeakKeyDictionary

from cachetools import LRUCache, cached
from torch import Tensor

from ..editing.cache import StageCache
from ..editing.diffusion import DiffusionEditor, DiskTensorCache, Meter, Settings
from ..editing.diffusion.conditioning import digest_of
from ..editing.interface import Editor, HasFloor, grouped, passes_by_picture, run_editor
from ..editing.planned_edit import PlannedEdit
from ..errors import CausalError
from ..judging.effects import destinations
from ..judging.stray import stay_masks
from ..models.model import Model
from ..pictures.colour import to_rgb
from ..pictures.fitting import fit
from ..pictures.source import Source, as_batch
from .job import Options
from .placement import check_moves
from .places import PlaceFinder, given_places
from .recipes import build_recipe, check_words
from .takes import EditOutput, EditRequest, SourceBatch
from .tasks import Task

MAX_PIXELS_AT_ONCE = 2**24
"""Pictures at full size are handled together only up to this total."""
CACHED_PROMPTS = 256
"""Encoded prompts that are kept for reuse. One of SDXL's takes 0.6 MB."""
_CACHED_BATCHES = 4
"""For so many batches or subjects, the latents and the inversion are kept for the next run."""
_EDITOR_AREA = 1024**2
"""In pixels, at which most editors work. A smaller crop would gain no detail."""
_BLURRED_AREA = 10
"""Times a miniature's area. A larger picture is probably a photograph, given to it by mistake."""


class PipelineEditor:
    """What the loop needs to know of an editor. As it stands, one that Python cannot call."""

    can_retry = True
    """False if a further attempt could not come out any differently."""
    can_repair = True
    """False if it cannot be given another picture than the photograph."""
    takes_crops = True
    """False if it knows things at only one size."""
    takes_captions = False
    """Whether to have the judge describe each photograph for the prompts. Other nodes have made
    their first pictures by then, and new prompts would have those made again."""

    def prepare(self, task: Task) -> Task:
        """Return the task with whatever this editor adds to it, such as places or warnings."""
        graph, boxes = task.plan.world.graph, {**task.plan.request.boxes, **task.source.within}
        if graph.sentence and len(task.plan.subjects) > 1 and not boxes:
            # The editor gets the whole sentence, so it must see all whom that speaks of.
            whole = task.findings._replace(crops={})
            task = replace(task, job=replace(task.job, detector=None), findings=whole)
        places, warnings = given_places(task.plan, task.source)
        check_moves(task.plan, places)
        source, findings = replace(task.source, places=places), task.findings
        row = task.plan.rows[0]
        if task.job.detector and destinations(graph, row, places).keys() & row.change.keys():
            finder = PlaceFinder(task.plan, source, None, findings.crops)
            findings = findings._replace(crops=finder.crops_for(_EDITOR_AREA))
        return replace(task, source=source, findings=findings.with_warnings(warnings))

    def begin(self, tasks: Sequence[Task]) -> None:
        """Learn of all the prepared tasks, before the first request."""

    def may_retry(self, request: EditRequest) -> bool:
        """Return whether this retry or repair is to be made. If so, it will be asked for."""
        return True

    def batch_size(self, batch: SourceBatch) -> int | None:
        """Return how many edits to ask for at once. None asks for a whole round of the job."""
        return None

    def cache_key(self, request: EditRequest) -> Hashable:
        """Return all that the picture depends on, so that equal requests are made only once."""
        edit = request.edit
        source = request.batch.fingerprints[edit.picture]
        return source, edit.request, edit.instruction, edit.seed, edit.rung


@dataclass(frozen=True, eq=False)
class BoundEditor:
    """An editor function that is ready for one batch of sources."""

    function: Editor
    pictures: Tensor
    """The sources, at the size at which the function takes them."""
    vae_round_trips: Tensor | None = None
    settings: Settings | None = None
    regions: Mapping[Hashable, str] = field(default_factory=dict)
    """For each edit that has been made, by its `request`, a sentence on what placed its changes."""
    warnings: Sequence[str] = ()
    batch_size: int | None = None
    cache_key: Hashable = None


class CallableEditor(PipelineEditor):
    """An editor that Python can call. A subclass says how it gets ready for a batch of sources."""

    takes_captions = True

    def __init__(self) -> None:
        self._bound = WeakKeyDictionary[SourceBatch, BoundEditor]()

    def edit(self, requests: Sequence[EditRequest]) -> list[EditOutput]:
        """Make a picture for each request, with one call for each batch and kind of attempt."""
        outputs: dict[EditRequest, EditOutput] = {}
        for group in grouped(requests, ((each.batch, each.attempt) for each in requests)):
            outputs.update(zip(group, self._call(group), strict=True))
        return [outputs[request] for request in requests]

    def batch_size(self, batch: SourceBatch) -> int:
        """Return the model's own batch size, or else as many as fit `MAX_PIXELS_AT_ONCE`."""
        bound = self._bind_once(batch)
        return bound.batch_size or max(1, MAX_PIXELS_AT_ONCE // bound.pictures[0, ..., 0].numel())

    def _bind(self, batch: SourceBatch) -> BoundEditor:
        raise NotImplementedError

    def _bind_once(self, batch: SourceBatch) -> BoundEditor:
        if batch not in self._bound:
            self._bound[batch] = self._bind(batch)
        return self._bound[batch]

    def _make(
        self, bound: BoundEditor, pictures: Tensor, requests: Sequence[EditRequest]
    ) -> list[Tensor]:
        edits = [request.edit for request in requests]
        return run_editor(bound.function, pictures, edits, requests[0].attempt.number)

    def _call(self, requests: Sequence[EditRequest]) -> list[EditOutput]:
        batch, rows = requests[0].batch, [request.row for request in requests]
        bound, keys = self._bind_once(batch), list(batch.sources)
        positions = [keys.index(row.picture) for row in rows]
        before = passes_by_picture(bound.function)
        made = self._make(bound, bound.pictures[positions], requests)
        regions = stay_masks(bound.function, rows) if batch.needs_regions else {}
        passes = _share_passes(passes_by_picture(bound.function) - before, rows)
        return [
            EditOutput(
                made[at],
                None if bound.vae_round_trips is None else bound.vae_round_trips[positions[at]],
                regions.get((row.picture, row.variation)),
                passes[at],
                bound.settings,
                bound.regions.get(row.request, ""),
                bound.warnings,
            )
            for at, row in enumerate(rows)
        ]


class FunctionEditor(CallableEditor):
    """Anybody's function. It gets the pictures at their own size, in sRGB."""

    def __init__(self, function: Editor) -> None:
        super().__init__()
        self._function = function

    def _bind(self, batch: SourceBatch) -> BoundEditor:
        function = self._function
        pictures = to_rgb(as_batch([Source(source.seen) for source in batch.sources.values()]))
        if batch.composites and isinstance(function, HasFloor):
            return BoundEditor(function, pictures, to_rgb(function.floor(pictures)))
        return BoundEditor(function, pictures)


class SamplerEditor(CallableEditor):
    """Our sampler on a model. With a cache, a stage is repeated only if its inputs changed."""

    def __init__(
        self,
        model: Model,
        options: Options,
        meter: Meter | None = None,
        cache: StageCache | None = None,
    ) -> None:
        super().__init__()
        self._model, self._meter, self._cache = model, meter or Meter(), cache
        self._settings, self._seed = options.sampler_settings(model.settings), options.seed
        self.can_retry = getattr(self._settings.method, "strength", 1) != 0
        self.takes_crops = not model.is_miniature

    def prepare(self, task: Task) -> Task:
        """Add the source's places, and the crops that hold them.

        A miniature's words mean only what it was taught, and it knows its things at only one size.
        So the detector is not asked for it, and the picture is not cropped.
        """
        model, crops = self._model, task.findings.crops
        warnings = [*task.plan_warnings, *check_words(task.plan, model.knows)]
        detector = None if model.is_miniature else task.job.detector
        finder = PlaceFinder(task.plan, task.source, detector, crops)
        check_moves(task.plan, finder.places)
        crops = finder.crops_for(model.side**2) if detector else crops
        findings = task.findings.with_warnings(finder.warnings)._replace(crops=crops)
        source = replace(task.source, places=finder.places)
        return replace(task, source=source, findings=findings, plan_warnings=warnings)

    def cache_key(self, request: EditRequest) -> Hashable:
        """Key on the settings, the prompts and the noise. The sampler reads no instruction."""
        batch, row = request.batch, request.row
        setup = self._bind_once(batch).cache_key, batch.needs_regions
        return setup, row.request, batch.noise_indices[row.label], request.attempt

    def _bind(self, batch: SourceBatch) -> BoundEditor:
        model, settings, sources = self._model, self._settings, list(batch.sources.values())
        fitted = fit(
            sources, batch.area if settings.allow_oversize else model.side**2, model.multiple
        )
        pictures, digest = fitted.pictures, _digest(fitted.pictures)
        seed = batch.plan.seed if self._seed is None else self._seed
        places = [source.places for source in sources]
        place_keys = tuple(tuple((n, place.key) for n, place in own.items()) for own in places)
        bound = BoundEditor(
            _unchanged,
            pictures,
            pictures,
            settings,
            warnings=_blur_warnings(batch, model.side if model.knows else None),
            cache_key=(digest, seed, settings, _digest(fitted.keep), place_keys),
        )
        if not self.can_retry:  # At strength 0 nothing would change, so no model runs.
            return bound
        cache = self._cache or StageCache()
        batches = cache.get("batches", None, lambda: LRUCache[Hashable, Any](_CACHED_BATCHES))
        stages = batches.setdefault((batch.subject, *batch.sources), StageCache())
        latent = stages.get("latent", digest, lambda: model.vae.encode(pictures).cpu())
        decoded = stages.get(
            "decoded", digest, lambda: to_rgb(model.vae.decode(latent)).clamp(0, 1)
        )
        prompts = cache.get("prompts", None, lambda: LRUCache[Hashable, Any](CACHED_PROMPTS))
        model = replace(model, encode_text=cached(prompts)(model.encode_text))
        recipe = build_recipe(model, batch.plan, latent, settings, fitted.keep, seed, places)
        disk_cache = stages.get("inversion", (digest, seed), DiskTensorCache)
        recipe = replace(recipe, setup=replace(recipe.setup, disk_cache=disk_cache))
        editor = DiffusionEditor(recipe, model.vae, pictures, self._meter, unedited=decoded)
        return replace(
            bound,
            function=editor,
            vae_round_trips=decoded,
            regions=editor.regional,
            batch_size=model.backend.rows_at_once(latent),
        )


class RecipeEditor(CallableEditor):
    """Our sampler as the step-by-step nodes have set it up. They have made the first attempts."""

    can_repair = False

    def __init__(
        self, function: DiffusionEditor, first_attempts: Tensor, miniature_side: int | None = None
    ) -> None:
        super().__init__()
        self._function, self._miniature_side = function, miniature_side
        keys = function.recipe.setup.rows.keys
        self._first_attempts = dict(zip(keys, to_rgb(first_attempts), strict=True))

    def prepare(self, task: Task) -> Task:
        """Add nothing, since the places are already in the recipe."""
        return task

    def _bind(self, batch: SourceBatch) -> BoundEditor:
        function, keys = self._function, list(batch.sources)
        return BoundEditor(
            function,
            function.sources[keys],
            None if function.unedited is None else function.unedited[keys],
            regions=function.regional,
            warnings=_blur_warnings(batch, self._miniature_side),
        )

    def _make(
        self, bound: BoundEditor, pictures: Tensor, requests: Sequence[EditRequest]
    ) -> list[Tensor]:
        if requests[0].attempt.number:
            return super()._make(bound, pictures, requests)
        return [self._first_attempts[each.row.picture, each.row.variation] for each in requests]


def editor_for(
    model: Model | Editor, options: Options, meter: Meter | None = None
) -> CallableEditor:
    """Return the editor for a loaded model, or for a function of (pictures, edits, attempt)."""
    if isinstance(model, Model):
        return SamplerEditor(model, options, meter)
    if not callable(model):
        raise CausalError(
            "Give a model from load_model, or a function of (pictures, edits, attempt)."
        )
    options.refuse_sampler_options()
    return FunctionEditor(model)


def _blur_warnings(batch: SourceBatch, miniature_side: int | None) -> list[str]:
    if miniature_side is None or batch.area <= _BLURRED_AREA * miniature_side**2:
        return []
    return [
        f"The picture is edited at {miniature_side} px, this miniature's size, so what is new in "
        "it is blurred. For photographs, use an SDXL checkpoint."
    ]


def _share_passes(spent: Counter[int | None], rows: Sequence[PlannedEdit]) -> Counter[int]:
    """Divide each picture's passes evenly among its edits, which share their work."""
    shares = Counter[int]()
    for picture, passes in spent.items():
        owners = [at for at, row in enumerate(rows) if picture in (None, row.picture)]
        shares.update(islice(cycle(owners), passes))
    return shares


def _unchanged(pictures: Tensor, *_: object) -> Tensor:
    return pictures


def _digest(batch: Tensor | None) -> Hashable:
    return None if batch is None else (digest_of(batch), batch.shape)
