"""Our latent editor behind the interface that every editor has."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import torch
from torch import Tensor

from ...pictures.tensors import VAE, rgb
from ..planned_edit import PlannedEdit
from .denoiser import Meter
from .escalation import at_rung
from .latent_editor import Inversion, LatentEditor, invert


@dataclass(frozen=True)
class Found:
    """What an editor learns of its sources on the way. A cache may keep it for the next run."""

    expected: dict[Hashable, Tensor] = field(default_factory=dict)
    """Where each edit should change its source."""
    regional: dict[Hashable, str] = field(default_factory=dict)
    """For each attempt at each edit, which factors got a region."""


@dataclass(frozen=True, eq=False)
class DiffusionEditor:
    """An `Editor` for the plan whose prompts `recipe` holds, with a cost and a floor."""

    recipe: LatentEditor
    vae: VAE
    sources: Tensor
    """The RGB pictures that the recipe's latents came from, which need no encoding again."""
    meter: Meter = field(default_factory=Meter)
    found: Found = field(default_factory=Found)
    inversions: dict[Hashable, Any] | None = None
    """Where to keep the first attempts' inversions. Without it, edits invert as they go."""

    def __call__(self, pictures: Tensor, edits: Sequence[PlannedEdit], attempt: int) -> Tensor:
        made, runs = [], list(_runs(edits))
        for run, given in zip(runs, pictures.split([len(run) for run in runs]), strict=True):
            editor = self._editor_of(run).attempt(attempt)
            is_source = torch.equal(given, editor.setup.rows.pick(self.sources, "source"))
            if not is_source:
                editor = editor.on(self.vae.encode(given))
            is_first = is_source and not attempt
            inversion = self._inversion(editor, run) if is_first else None
            self.meter.expect(len(run) * editor.passes(inverted=inversion is not None))
            edited = editor.run(inversion, self.meter)
            if is_first:
                self._remember(run, edited.expected)
            for edit, regional in zip(run, edited.regional or (), strict=False):
                self.found.regional[edit.picture, edit.variation, attempt, edit.rung] = str(
                    regional
                )
            made.append(self.vae.decode(edited.latent).cpu())
        return torch.cat(made).clamp(0, 1)

    @property
    def passes(self) -> int:
        return self.meter.passes

    def forecast(self, edits: Sequence[PlannedEdit]) -> int:
        return sum(len(run) * self._editor_of(run).passes() for run in _runs(edits))

    def regions(self, edits: Sequence[PlannedEdit]) -> list[Tensor]:
        """Variations that drew the same values share one."""
        known = self.found.expected
        unknown = {_key(edit): edit for edit in edits[::-1] if _key(edit) not in known}
        for run in _runs([replace(edit, rung=0) for edit in unknown.values()]):
            self._remember(run, self._editor_of(run).expected_regions(self.meter))
        return [known[_key(edit)] for edit in edits]

    def floor(self, pictures: Tensor) -> Tensor:
        return rgb(self.vae.decode(self.vae.encode(pictures)))

    def _remember(self, edits: Sequence[PlannedEdit], expected: Tensor | None) -> None:
        for edit, region in zip(edits, () if expected is None else expected, strict=False):
            self.found.expected.setdefault(_key(edit), region)

    def _inversion(self, editor: LatentEditor, run: Sequence[PlannedEdit]) -> Inversion | None:
        setup, edit = editor.setup, run[0]
        if self.inversions is None or edit.rung or edit.is_reversed:
            return None
        if setup.rows not in self.inversions:
            self.meter.expect(len(run) * setup.inversion_passes)
            made = invert(setup, self.meter)
            # Not its setup, which would keep the model alive.
            self.inversions[setup.rows] = made.recording, made.batches
        return Inversion(setup, *self.inversions[setup.rows])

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
