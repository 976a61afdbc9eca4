"""An editor is a function (Monteiro et al. 2023). Scores and retries know nothing else of it.

Gathering the things that can share a batch.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeVar, runtime_checkable

import torch
from torch import Tensor

from ..errors import CausalError
from ..pictures.inputs import as_pictures
from ..pictures.tensors import resize_pictures
from ..text.phrasing import counted
from .planned_edit import PlannedEdit


class Editor(Protocol):
    def __call__(self, pictures: Tensor, edits: Sequence[PlannedEdit], attempt: int, /) -> Any:
        """Apply each edit to the picture at its position. `attempt` is 0 for the first try.

        Returns a picture of any size for each edit: a batch, or a list of tensors or PIL images.
        """


@runtime_checkable
class Costed(Protocol):
    """An editor may also count its model passes."""

    @property
    def passes(self) -> int:
        """Those made so far."""

    def forecast(self, edits: Sequence[PlannedEdit]) -> int:
        """The most that these edits would take."""


@runtime_checkable
class HasFloor(Protocol):
    """An editor may also say what it cannot help losing, as in a VAE."""

    def floor(self, pictures: Tensor) -> Tensor: ...


@runtime_checkable
class HasRegions(Protocol):
    """An editor may also say where its edits should change a picture, so the rest is checked."""

    def regions(self, edits: Sequence[PlannedEdit]) -> Sequence[Tensor]:
        """For each edit, a mask of any size over its source that is white on what should change."""


def passes_made(editor: Editor) -> int:
    return editor.passes if isinstance(editor, Costed) else 0


def passes_by_picture(editor: Editor) -> Counter[int | None]:
    """All are under None, unless the editor counts each picture's apart, as our sampler does."""
    return Counter(getattr(editor, "passes_by_picture", {None: passes_made(editor)}))


def run_editor(
    editor: Editor, pictures: Tensor, edits: Sequence[PlannedEdit], attempt: int
) -> list[Tensor]:
    """Call an editor. Returns its pictures, checked, in RGB and each at its own size."""
    returned = editor(pictures, edits, attempt)
    made = as_pictures(returned, "The editor's result")
    if len(made) != len(edits):
        raise CausalError(
            f"The editor was given {counted(len(edits), 'edit')}, and returned "
            f"{counted(len(made), 'picture')}. Return one for each edit, in order."
        )
    return made


def as_one_batch(pictures: Sequence[Tensor]) -> Tensor:
    """At the size of the largest."""
    size = max((picture.shape[:2] for picture in pictures), key=math.prod)
    return torch.cat([resize_pictures(picture[None], size) for picture in pictures])


def sources_of(edits: Sequence[PlannedEdit], sources: Mapping[int, Tensor]) -> Tensor:
    """A new batch with each edit's source, from the sources by picture number."""
    return torch.stack([sources[edit.picture] for edit in edits])


T = TypeVar("T")


def grouped(things: Iterable[T], kinds: Iterable[Hashable]) -> list[list[T]]:
    """A list for each kind, in the order in which the kinds first come."""
    groups = defaultdict(list)
    for thing, kind in zip(things, kinds, strict=True):
        groups[kind].append(thing)
    return list(groups.values())
