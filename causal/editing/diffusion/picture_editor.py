"""Our latent editor behind the interface that every editor has."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

import torch
from torch import Tensor

from ...pictures.tensors import VAE, rgb
from ..planned_edit import PlannedEdit
from .denoiser import Meter
from .escalation import at_rung
from .latent_editor import LatentEditor


@dataclass(frozen=True, eq=False)
class DiffusionEditor:
    """An `Editor` for the plan whose prompts `recipe` holds, with a cost and a floor."""

    recipe: LatentEditor
    vae: VAE
    sources: Tensor
    """The RGB pictures that the recipe's latents came from, which need no encoding again."""
    meter: Meter = field(default_factory=Meter)
    known_regions: dict[Hashable, Tensor] = field(default_factory=dict)
    """Those of the sources, which a first edit finds on its way."""

    def __call__(self, pictures: Tensor, edits: Sequence[PlannedEdit], attempt: int) -> Tensor:
        made, runs = [], list(_runs(edits))
        for run, given in zip(runs, pictures.split([len(run) for run in runs]), strict=True):
            editor = self._editor_of(run)
            is_source = torch.equal(given, editor.setup.rows.pick(self.sources, "source"))
            if not is_source:
                editor = editor.on(self.vae.encode(given))
            edited = editor.attempt(attempt).run(meter=self.meter)
            if is_source and not attempt:
                self.remember_regions(run, edited.expected)
            made.append(self.vae.decode(edited.latent))
        return torch.cat(made).clamp(0, 1)

    @property
    def passes(self) -> int:
        return self.meter.passes

    def forecast(self, edits: Sequence[PlannedEdit]) -> int:
        return sum(len(run) * self._editor_of(run).passes() for run in _runs(edits))

    def regions(self, edits: Sequence[PlannedEdit]) -> list[Tensor]:
        """Variations that drew the same values share one."""
        unknown = {_key(edit): edit for edit in edits[::-1] if _key(edit) not in self.known_regions}
        for run in _runs([replace(edit, rung=0) for edit in unknown.values()]):
            self.remember_regions(run, self._editor_of(run).expected_regions(self.meter))
        return [self.known_regions[_key(edit)] for edit in edits]

    def remember_regions(self, edits: Sequence[PlannedEdit], found: Tensor | None) -> None:
        for edit, region in zip(edits, () if found is None else found, strict=False):
            self.known_regions.setdefault(_key(edit), region)

    def floor(self, pictures: Tensor) -> Tensor:
        return rgb(self.vae.decode(self.vae.encode(pictures)))

    def _editor_of(self, run: Sequence[PlannedEdit]) -> LatentEditor:
        positions = {key: at for at, key in enumerate(self.recipe.setup.rows.keys)}
        editor = self.recipe.select([positions[edit.picture, edit.variation] for edit in run])
        if run[0].is_reversed:
            editor = editor.reverse()
        return at_rung(editor.null() if run[0].is_null else editor, run[0].rung)


def _key(edit: PlannedEdit) -> Hashable:
    return edit.picture, edit.source_prompt, edit.target_prompt, edit.absent


def _runs(edits: Sequence[PlannedEdit]) -> Iterator[list[PlannedEdit]]:
    """Neighbouring edits that can share a batch."""
    for _, run in groupby(edits, lambda edit: (edit.is_null, edit.is_reversed, edit.rung)):
        yield list(run)
