"""Remembering the stages of the last run, so that a changed dial repeats no more than it must."""

import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from torch import Tensor

from .interface import Editor, run_editor
from .planned_edit import PlannedEdit

T = TypeVar("T")


class IdentityKey:
    """Equal to another only while both refer to one living object. It keeps no model alive."""

    def __init__(self, thing: Any) -> None:
        self._ref = weakref.ref(thing)

    def __eq__(self, other: object) -> bool:
        thing = self._ref()
        return isinstance(other, IdentityKey) and thing is not None and thing is other._ref()


class Cache:
    def __init__(self) -> None:
        self._stages: dict[str, tuple[object, Any]] = {}

    def get(self, stage: str, key: object, make: Callable[[], T]) -> T:
        """The stage's last result, if `key`, which is all that it depends on, is still equal."""
        if stage not in self._stages or self._stages[stage][0] != key:
            self._stages.pop(stage, None)
            self._stages[stage] = key, make()
        return self._stages[stage][1]


def cached(editor: Editor, made: dict[Hashable, Tensor]) -> Editor:
    """Any editor, making each attempt at each edit only once. `made` belongs to one plan."""

    def edit(pictures: Tensor, edits: Sequence[PlannedEdit], attempt: int) -> list[Tensor]:
        keys = [(each.picture, each.variation, each.rung, attempt) for each in edits]
        if new := [at for at, key in enumerate(keys) if key not in made]:
            results = run_editor(editor, pictures[new], [edits[at] for at in new], attempt)
            made.update(zip((keys[at] for at in new), results, strict=True))
        return [made[key] for key in keys]

    return edit
