"""Our latent editor behind the interface that every editor has."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import torch
from torch import Tensor

from ...pictures.tensors import VAE, rgb
from ...planned_edit import PlannedEdit
from .denoiser import Meter
from .ladder import at_rung
from .latent_editor import LatentEditor


@dataclass(frozen=True, eq=False)
class DiffusionEditor:
    """An `Editor` for the plan whose prompts `recipe` holds, with a cost and a floor."""

    recipe: LatentEditor
    vae: VAE
    sources: Tensor
    """The RGB pictures that the recipe's latents came from, which need no encoding again."""
    meter: Meter = field(default_factory=Meter)

    def __call__(self, pictures: Tensor, edits: Sequence[PlannedEdit], attempt: int) -> Tensor:
        made, runs = [], list(_runs(edits))
        for run, given in zip(runs, pictures.split([len(run) for run in runs]), strict=True):
            editor = self._editor_of(run)
            if not torch.equal(given, editor.setup.rows.pick(self.sources, "source")):
                editor = editor.on(self.vae.encode(given))
            made.append(self.vae.decode(editor.attempt(attempt).run(meter=self.meter).latent))
        return torch.cat(made).clamp(0, 1)

    @property
    def passes(self) -> int:
        return self.meter.passes

    def forecast(self, edits: Sequence[PlannedEdit]) -> int:
        return sum(len(run) * self._editor_of(run).passes() for run in _runs(edits))

    def floor(self, pictures: Tensor) -> Tensor:
        return rgb(self.vae.decode(self.vae.encode(pictures)))

    def _editor_of(self, run: Sequence[PlannedEdit]) -> LatentEditor:
        positions = {key: at for at, key in enumerate(self.recipe.setup.rows.keys)}
        editor = self.recipe.select([positions[edit.picture, edit.variation] for edit in run])
        if run[0].is_reversed:
            editor = editor.reverse()
        return at_rung(editor.null() if run[0].is_null else editor, run[0].rung)


def _runs(edits: Sequence[PlannedEdit]) -> Iterator[list[PlannedEdit]]:
    """Neighbouring edits that can share a batch."""
    for _, run in groupby(edits, lambda edit: (edit.is_null, edit.is_reversed, edit.rung)):
        yield list(run)
