"""Two of Pan and Bareinboim's editors of the digits, as plain functions for `score_editor`.

Both paint with the digits' diffusion model, unguided and from fresh noise.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

import causal
from causal.editing.diffusion import Settings
from causal.graph import Facts
from causal.models import digits
from causal.models.model import Model

from ..tasks import DIAGRAM
from .editors import Afresh
from .ncm import STEPS, train_ncm

SAMPLING = Settings(16, cfg=1, skip=0, method=Afresh())
BAR = max(digits.BAR_HEIGHTS)


def _painted(model: Model, values: Sequence[Facts], seed: int) -> Tensor:
    """A new picture of each set of values."""
    world, blank = causal.World(causal.read_graph(DIAGRAM)), (model.side, model.side, 3)
    plan = causal.make_plan(world, values, {"digit": values[0]["digit"]}, seed=seed)
    plan = replace(plan, rows=tuple(row.null() for row in plan.rows))
    return causal.edit(model, plan, torch.zeros(len(values), *blank), SAMPLING).pictures


def _parts(pictures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The shape, the texture and the background."""
    below = (torch.arange(digits.SIDE) >= BAR).view(-1, 1, 1)
    ink = (pictures * below).sum((1, 2), keepdim=True)
    texture = (ink == ink.amax(-1, keepdim=True)).float()
    return (pictures * below).amax(-1, keepdim=True), texture, pictures * ~below


def cgn(model: Model) -> causal.Editor:
    """Sauer and Geiger (2021): three independent parts, of which an edit redraws its own."""

    def editor(pictures: Tensor, edits: Sequence[causal.PlannedEdit], attempt: int) -> Tensor:
        def redrawn(name: str) -> Tensor:
            moves = [edit.facts[name] != edit.expected[name] for edit in edits]
            return torch.tensor(moves).view(-1, 1, 1, 1)

        labels = [{name: edit.expected[name] for name in ("digit", "ink")} for edit in edits]
        new_shape, new_texture, _ = _parts(_painted(model, labels, edits[0].seed))
        shape, texture, background = _parts(pictures)
        shape = torch.where(redrawn("digit"), new_shape, shape)
        return shape * torch.where(redrawn("ink"), new_texture, texture) + (1 - shape) * background

    return editor


def ncm(model: Model, steps: int = STEPS) -> causal.Editor:
    """A trained causal model finds the labels after the change, and they are painted anew."""
    labels = train_ncm(causal.read_graph(DIAGRAM), steps)

    def editor(pictures: Tensor, edits: Sequence[causal.PlannedEdit], attempt: int) -> Tensor:
        after = [labels.counterfactual(edit.facts, edit.change) for edit in edits]
        return _painted(model, after, edits[0].seed)

    return editor


RIVALS: dict[str, Callable[[Model], causal.Editor]] = {"CGN": cgn, "Neural causal model": ncm}
