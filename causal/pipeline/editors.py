"""Our sampler, or anybody's function, made ready to edit some sources of one size."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from ..editing.cache import Cache, Recent, cached
from ..editing.diffusion import Conditioning, DiffusionEditor, Meter, Settings, Shelf
from ..editing.diffusion.conditioning import digest_of
from ..editing.interface import Editor, HasFloor
from ..editing.planned_edit import takes_of
from ..models.model import Model
from ..pictures.colour import to_rgb
from ..pictures.fitting import fit
from ..pictures.source import Source, as_batch
from ..planning.plan import Plan
from .options import Options
from .sampler import recipe_of

PIXELS_AT_ONCE = 2**24
"""A function is handed pictures at their own size, and at most so many pixels in one call."""


@dataclass(frozen=True)
class ReadyEditor:
    editor: Editor
    """It may also count its passes, and know where its edits belong."""
    call: Editor
    """The same, behind any cache."""
    pictures: Tensor
    """The sources as it takes them."""
    unedited: Tensor | None
    """What it makes of those with no edit, if that is known."""
    rows_at_once: int
    settings: Settings | None = None
    regional: Mapping[Hashable, str] = field(default_factory=dict)
    """By each edit's request, a sentence on what placed its changes."""

    @property
    def can_change(self) -> bool:
        return self.editor is not _unchanged


def ready_function(
    function: Editor, plan: Plan, sources: Sequence[Source], cache: Cache | None
) -> ReadyEditor:
    pictures = to_rgb(as_batch([Source(source.seen) for source in sources]))
    unedited = to_rgb(function.floor(pictures)) if isinstance(function, HasFloor) else None
    call = function
    if cache is not None:
        made = cache.get("edits", (_digest(pictures), plan.rows), Recent[Tensor]).next_run()
        call = cached(function, made, lambda edit: edit.label)
    at_once = max(1, PIXELS_AT_ONCE // math.prod(sources[0].size))
    return ReadyEditor(function, call, pictures, unedited, at_once)


def ready_sampler(
    model: Model,
    plan: Plan,
    sources: Sequence[Source],
    options: Options,
    meter: Meter,
    cache: Cache | None,
    *,
    is_whole: bool = True,
) -> ReadyEditor:
    """With a cache, each stage is made again only if something that it depends on has changed.

    Only a run of the whole plan tells the cache which edits are no longer wanted.
    """
    settings, stages = options.applied_to(model.settings), cache or Cache()
    area = math.prod(sources[0].size) if settings.allow_oversize else model.side**2
    fitted = fit(sources, area, model.multiple)
    pictures, photos = fitted.pictures, _digest(fitted.pictures)
    if getattr(settings.method, "strength", 1) == 0:  # Nothing would change, so no model runs.
        return ReadyEditor(_unchanged, _unchanged, pictures, pictures, 1, settings)
    latent = stages.get("latent", photos, lambda: model.vae.encode(pictures).cpu())
    unedited = stages.get("unedited", photos, lambda: to_rgb(model.vae.decode(latent)).clamp(0, 1))
    seed = plan.seed if options.seed is None else options.seed
    encode = _remembering(model.encode_text, stages.get("prompts", None, Recent[Conditioning]))
    places = [source.places for source in sources]
    asked = plan, latent, settings, fitted.keep, seed, places
    recipe = recipe_of(replace(model, encode_text=encode), *asked)
    shelf = stages.get("shelf", (photos, seed), Shelf)
    recipe = replace(recipe, setup=replace(recipe.setup, shelf=shelf))
    where = [{name: place.key for name, place in own.items()} for own in places]
    alike = photos, seed, settings, _digest(fitted.keep), where
    said = stages.get("said", alike, dict[Hashable, str])
    editor = DiffusionEditor(recipe, model.vae, pictures, meter, said, unedited)
    call: Editor = editor
    if cache is not None:
        takes = dict(zip((row.label for row in plan.rows), takes_of(plan.rows), strict=True))
        made = cache.get("edits", alike, Recent[Tensor])
        made = made.next_run() if is_whole else made
        call = cached(editor, made, lambda edit: (edit.request, takes[edit.label]))
    at_once = model.backend.rows_at_once(latent)
    return ReadyEditor(editor, call, pictures, unedited, at_once, settings, editor.regional)


def _unchanged(pictures: Tensor, *_: object) -> Tensor:
    return pictures


def _remembering(
    encode: Callable[[str], Conditioning], known: Recent[Conditioning]
) -> Callable[[str], Conditioning]:
    known.next_run()

    def remembered(text: str) -> Conditioning:
        if text not in known:
            known[text] = encode(text)
        return known[text]

    return remembered


def _digest(batch: Tensor | None) -> tuple[bytes, torch.Size] | None:
    return None if batch is None else (digest_of(batch), batch.shape)
