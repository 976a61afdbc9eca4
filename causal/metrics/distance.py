"""How far apart two pictures are.

How much of a picture changed that should not have.

Composition and reversibility (Monteiro et al. 2023): round trips that should change nothing.

Every edit in a trip takes the last one's result, with a fresh seed.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..editing.interface import Costed, Editor, as_one_batch, run_editor
from ..editing.planned_edit import PlannedEdit
from ..errors import CausalError
from ..pictures.masks import resize_masks
from ..pictures.tensors import resize_pictures


class Distance(Protocol):
    def __call__(self, a: Tensor, b: Tensor, mask: Tensor | None = None, /) -> Tensor:
        """One number for each pair of pictures, over the white of the mask if there is one."""


def l1(a: Tensor, b: Tensor, mask: Tensor | None = None) -> Tensor:
    """The mean absolute difference on a 0 to 255 scale."""
    return masked_mean(255 * (a - b).abs().mean(-1), mask)


def masked_mean(values: Tensor, mask: Tensor | None) -> Tensor:
    """The mean of each map of count x height x width. An all-black mask gives NaN."""
    if mask is None:
        return values.mean((1, 2))
    weights = resize_masks(mask, values.shape[1:]).to(values.device)
    return (values * weights).sum((1, 2)) / weights.sum((1, 2))


FIRST_ATTEMPT = 1_000_000
"""Far from the attempts that retries use, so that no trip shares a seed with an edit."""

Trip = Sequence[Sequence[PlannedEdit]]
"""Each leg has an edit for every picture that makes the trip."""


@dataclass(frozen=True)
class Trips:
    """How many round trips to make. Each is paid for in whole edits."""

    composition: int = 1
    """Null edits in a row."""
    reversibility: int = 1
    """Cycles of an edit there and one back."""
    rows: int = 1
    """How many of the edits make them, spread evenly over the batch."""

    def __post_init__(self) -> None:
        if min(self.composition, self.reversibility) < 0 or self.rows < 1:
            raise CausalError("Round trips need 0 or more rounds and cycles, and 1 or more edits.")

    def chosen(self, count: int) -> list[int]:
        return np.linspace(0, count, min(self.rows, count), endpoint=False, dtype=int).tolist()

    def forecast(self, editor: Editor, edits: Sequence[PlannedEdit]) -> int:
        """The most passes that they take; 0 if the editor counts none."""
        some = [edits[at] for at in self.chosen(len(edits))]
        legs = (
            *composition_trip(some, self.composition),
            *reversibility_trip(some, self.reversibility),
        )
        return sum(map(editor.forecast, legs)) if isinstance(editor, Costed) else 0


def composition_trip(edits: Sequence[PlannedEdit], rounds: int) -> Trip:
    """Null edits, f(., old, old)."""
    return [[edit.null() for edit in edits]] * rounds


def reversibility_trip(edits: Sequence[PlannedEdit], cycles: int) -> Trip:
    """Edits back and there, starting from the edited picture: the first edit is already made."""
    back = [edit.reverse() for edit in edits]
    return [edits if leg % 2 else back for leg in range(2 * cycles - 1)]


def travel(editor: Editor, pictures: Tensor, trip: Trip) -> Tensor:
    for number, leg in enumerate(trip):
        attempt = FIRST_ATTEMPT + number
        edits = [edit.for_attempt(attempt) for edit in leg]
        pictures = as_one_batch(run_editor(editor, pictures, edits, attempt))
    return pictures


ALLOWED_SHARE = 0.25
"""Without a mask, so much of the picture, where it changed most, is taken to be the edit."""
LONGEST_SIDE = 256
REFITS = 3


def drift(source: Tensor, edited: Tensor, keep: Tensor | None = None) -> float:
    """L1 on a 0 to 255 scale, for one pair of aligned batches of one.

    With a mask it is over the white. Without one it is an estimate: the edit's colours are mapped
    onto the source's, which undoes a change of light, and the worst pixels are left out.
    """
    if keep is not None:
        return l1(source, edited, keep).item()
    scale = min(1, LONGEST_SIDE / max(source.shape[1:3]))
    size = [max(1, round(side * scale)) for side in source.shape[1:3]]
    wanted, given = (
        resize_pictures(p, size, "area").flatten(0, 2).double() for p in (source, edited)
    )
    given = F.pad(given, (0, 1), value=1)
    kept = torch.arange(len(given))
    for _ in range(REFITS):  # Least trimmed squares. From edit to source, so a blank fits badly.
        colour_map = torch.linalg.lstsq(given[kept], wanted[kept], rcond=1e-6, driver="gelsd")
        errors = (given @ colour_map.solution - wanted).abs().mean(1)
        kept = errors.argsort(stable=True)[: math.ceil((1 - ALLOWED_SHARE) * len(errors))]
    return 255 * errors[kept].mean().item()
