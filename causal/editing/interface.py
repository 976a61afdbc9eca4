"""An editor is a function (Monteiro et al. 2023). Scores and retries know nothing else of it."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeVar, runtime_checkable

import torch
from torch import Tensor

from ..errors import CausalError
from ..pictures.inputs import as_pictures
from ..pictures.tensors import resize_pictures
from ..text.phrasing import pluralize
from .planned_edit import PlannedEdit

T = TypeVar("T")


class Editor(Protocol):
    """Any callable that edits pictures. It may also implement the protocols below."""

    def __call__(self, pictures: Tensor, edits: Sequence[PlannedEdit], attempt: int, /) -> Any:
        """Apply each edit to the picture at its position. `attempt` is 0 for the first try.

        Returns a picture of any size for each edit: a batch, or a list of tensors or PIL images.
        """


@runtime_checkable
class Costed(Protocol):
    """An editor that counts its model passes."""

    @property
    def passes(self) -> int:
        """The passes made so far."""

    def forecast(self, edits: Sequence[PlannedEdit]) -> int:
        """The most passes that these edits would take."""


@runtime_checkable
class HasFloor(Protocol):
    """An editor with a VAE, whose losses can then be told from its edits."""

    def floor(self, pictures: Tensor) -> Tensor:
        """The pictures after a round trip through the VAE, with no edit."""


@runtime_checkable
class HasRegions(Protocol):
    """An editor that knows where its edits belong, so that the rest can be checked for change."""

    def regions(self, edits: Sequence[PlannedEdit]) -> Sequence[Tensor]:
        """For each edit, a mask of any size over its source that is white on what should change."""


def passes_made(editor: Editor) -> int:
    """The editor's model passes so far, or 0 if it does not count them."""
    return editor.passes if isinstance(editor, Costed) else 0


def passes_by_picture(editor: Editor) -> Counter[int | None]:
    """The editor's passes by picture number, or all under None if it does not count them so."""
    return Counter(getattr(editor, "passes_by_picture", {None: passes_made(editor)}))


def run_editor(
    editor: Editor, pictures: Tensor, edits: Sequence[PlannedEdit], attempt: int
) -> list[Tensor]:
    """Call an editor and check its result. Returns RGB pictures, each at its own size."""
    made = as_pictures(editor(pictures, edits, attempt), "The editor's result")
    if len(made) != len(edits):
        raise CausalError(
            f"The editor was given {pluralize(len(edits), 'edit')}, and returned "
            f"{pluralize(len(made), 'picture')}. Return one for each edit, in order."
        )
    return made


def as_one_batch(pictures: Sequence[Tensor]) -> Tensor:
    """Stack pictures into a batch at the size of the largest."""
    size = max((picture.shape[:2] for picture in pictures), key=math.prod)
    return torch.cat([resize_pictures(picture[None], size) for picture in pictures])


def sources_of(edits: Sequence[PlannedEdit], sources: Mapping[int, Tensor]) -> Tensor:
    """Stack each edit's source into a new batch, given the sources by picture number."""
    return torch.stack([sources[edit.picture] for edit in edits])


def grouped(items: Iterable[T], keys: Iterable[Hashable]) -> list[list[T]]:
    """Group items by their keys, in the order in which the keys first occur."""
    groups = defaultdict(list)
    for item, key in zip(items, keys, strict=True):
        groups[key].append(item)
    return list(groups.values())
