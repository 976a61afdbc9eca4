"""Our sampler as an editor that never makes the same thing twice."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..editing.cache import Memo
from ..editing.diffusion import (
    BDCLS,
    Conditioning,
    DiffusionEditor,
    Inversion,
    LatentEditor,
    Meter,
    invert,
)
from ..editing.diffusion.escalation import most_passes
from ..editing.diffusion.recording import Recording
from ..editing.planned_edit import PlannedEdit
from ..models.model import Model
from ..pictures.tensors import VAE
from ..planning.plan import Plan
from .again import Take
from .edit import make_editor


@dataclass(frozen=True)
class Sources:
    """What tells that an input is the one of the last run. Each is compared with `==`."""

    model: object
    text_encoder: object
    vae: object
    photos: object
    keep: object


@dataclass(frozen=True)
class _RememberingVAE:
    vae: VAE
    latent: Callable[[], Tensor]

    def encode(self, _: Tensor, /) -> Tensor:
        return self.latent()

    def decode(self, latent: Tensor, /) -> Tensor:
        return self.vae.decode(latent)


class RememberingEditor:
    """Our sampler, which makes each take of each variation once, and inverts once for them all."""

    def __init__(
        self,
        model: Model,
        plan: Plan,
        pictures: Tensor,
        keep: Tensor | None,
        memo: Memo,
        sources: Sources,
        progress: Callable[[int], Meter],
    ) -> None:
        self.passes, self._vae, self._pictures = 0, model.vae, pictures
        self._memo, self._progress = memo, progress
        self._recipe = self._make_recipe(model, plan, keep, sources)
        prompts = [row.source_prompt for row in plan.rows], self._recipe.setup.source.tokens
        levels = replace(model.settings, method=BDCLS())
        self._inverted = replace(sources, keep=None), prompts, plan.seed, levels
        self.key = self._inverted, sources.keep, plan.rows, plan.scene, model.settings.method
        self._made: dict[tuple[int, int, Take], Tensor] = memo.get("made", self.key, dict)
        self._regions: dict[Hashable, Tensor] = memo.get("regions", self.key, dict)

    def __call__(self, pictures: Tensor, edits: Sequence[PlannedEdit], attempt: int) -> Tensor:
        keys = [(edit.picture, edit.variation, Take(attempt, edit.rung)) for edit in edits]
        new = [at for at, key in enumerate(keys) if key not in self._made]
        if len(new) == len(self._recipe.setup.rows) and keys[0][2] == Take():
            self._made.update(zip(keys, self._first_takes(edits), strict=True))
        elif new:
            meter = self._progress(len(new) * most_passes(self._recipe))
            made = self._editor(meter)(pictures[new], [edits[at] for at in new], attempt)
            self._made.update(zip((keys[at] for at in new), made.cpu(), strict=True))
            self.passes += meter.passes
        return torch.stack([self._made[key] for key in keys])

    def forecast(self, edits: Sequence[PlannedEdit]) -> int:
        return len(edits) * most_passes(self._recipe)

    def regions(self, edits: Sequence[PlannedEdit]) -> list[Tensor]:
        meter = Meter()
        found = self._editor(meter).regions(edits)
        self.passes += meter.passes
        return found

    def _editor(self, meter: Meter) -> DiffusionEditor:
        return DiffusionEditor(self._recipe, self._vae, self._pictures, meter, self._regions)

    def _make_recipe(
        self, model: Model, plan: Plan, keep: Tensor | None, sources: Sources
    ) -> LatentEditor:
        memo = self._memo
        known: dict[str, Conditioning] = memo.get("prompts", sources.text_encoder, dict)
        used: dict[str, Conditioning] = {}

        def encode_text(text: str) -> Conditioning:
            used[text] = known[text] if text in known else model.encode_text(text)
            return used[text]

        def latent() -> Tensor:
            key = sources.vae, sources.photos, self._pictures.shape
            return memo.get("latent", key, lambda: model.vae.encode(self._pictures).cpu())

        remembering = replace(
            model, encode_text=encode_text, vae=_RememberingVAE(model.vae, latent)
        )
        recipe = make_editor(remembering, plan, self._pictures, keep=keep)
        known.clear()
        known.update(used)
        return recipe

    def _first_takes(self, edits: Sequence[PlannedEdit]) -> Tensor:
        setup = self._recipe.setup

        def inverted() -> tuple[Recording, Mapping[range, bool]]:
            meter = self._progress(len(setup.rows) * setup.inversion_passes)
            inversion = invert(setup, meter)
            self.passes += meter.passes
            return inversion.recording, inversion.batches  # Not its setup, which holds the model.

        inversion = Inversion(setup, *self._memo.get("inversion", self._inverted, inverted))
        meter = self._progress(len(setup.rows) * self._recipe.passes(inverted=True))
        edited = self._recipe.run(inversion, meter)
        self._editor(meter).remember_regions(edits, edited.expected)
        self.passes += meter.passes
        return self._vae.decode(edited.latent).clamp(0, 1).cpu()
