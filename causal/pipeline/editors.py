"""Our sampler, or anybody's function, made ready to edit some sources of one size."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from ..editing.cache import Cache, cached
from ..editing.diffusion import Conditioning, DiffusionEditor, Meter, Settings
from ..editing.diffusion.picture_editor import Found
from ..editing.interface import Editor, HasFloor
from ..models.model import Model
from ..pictures.fitting import fit
from ..pictures.source import Source, as_batch
from ..pictures.tensors import rgb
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
    found: Found = field(default_factory=Found)

    @property
    def can_change(self) -> bool:
        return self.editor is not _unchanged


def ready_function(
    function: Editor, plan: Plan, sources: Sequence[Source], cache: Cache | None
) -> ReadyEditor:
    pictures = rgb(as_batch(sources))
    unedited = rgb(function.floor(pictures)) if isinstance(function, HasFloor) else None
    call = function
    if cache is not None:
        call = cached(function, cache.get("edits", (_digest(pictures), plan.rows), dict))
    at_once = max(1, PIXELS_AT_ONCE // math.prod(sources[0].size))
    return ReadyEditor(function, call, pictures, unedited, at_once)


def ready_sampler(
    model: Model,
    plan: Plan,
    sources: Sequence[Source],
    options: Options,
    meter: Meter,
    cache: Cache | None,
) -> ReadyEditor:
    """With a cache, each stage is made again only if something that it depends on has changed."""
    settings, stages = options.applied_to(model.settings), cache or Cache()
    area = math.prod(sources[0].size) if settings.allow_oversize else model.side**2
    fitted = fit(sources, area, model.multiple)
    pictures, photos = fitted.pictures, _digest(fitted.pictures)
    if getattr(settings.method, "strength", 1) == 0:  # Nothing would change, so no model runs.
        return ReadyEditor(_unchanged, _unchanged, pictures, pictures, 1, settings)
    latent = stages.get("latent", photos, lambda: model.vae.encode(pictures).cpu())
    unedited = stages.get("unedited", photos, lambda: rgb(model.vae.decode(latent)).clamp(0, 1))
    seed = plan.seed if options.seed is None else options.seed
    encode = _remembering(model.encode_text, stages.get("prompts", None, dict))
    recipe = recipe_of(
        replace(model, encode_text=encode), plan, latent, settings, fitted.keep, seed
    )
    editor = DiffusionEditor(recipe, model.vae, pictures, meter)
    call: Editor = editor
    if cache is not None:
        prompts = [row.source_prompt for row in plan.rows], recipe.setup.source.tokens
        inverted = photos, prompts, seed, replace(settings, method=model.settings.method)
        edited = inverted, _digest(fitted.keep), plan.rows, plan.request.scene, settings.method
        editor = replace(
            editor,
            found=cache.get("findings", edited, Found),
            inversions=cache.get("inversions", inverted, dict),
        )
        call = cached(editor, cache.get("edits", edited, dict))
    at_once = model.backend.rows_at_once(latent)
    return ReadyEditor(editor, call, pictures, unedited, at_once, settings, editor.found)


def _unchanged(pictures: Tensor, *_: object) -> Tensor:
    return pictures


def _remembering(
    encode: Callable[[str], Conditioning], known: dict[str, Conditioning]
) -> Callable[[str], Conditioning]:
    """`known` has the last run's prompts, and is left with this run's."""
    earlier = known.copy()
    known.clear()

    def remembered(text: str) -> Conditioning:
        known[text] = known.get(text) or earlier.get(text) or encode(text)
        return known[text]

    return remembered


def _digest(batch: Tensor | None) -> tuple[bytes, torch.Size] | None:
    if batch is None:
        return None
    return hashlib.sha256(batch.contiguous().numpy().data).digest(), batch.shape
