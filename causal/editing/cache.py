"""Remembering the stages of the last run, so that a changed dial repeats no more than it must."""

import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Generic, TypeVar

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


class Recent(Generic[T]):
    """Keeps what this run and the last one used, so that it does not grow with the runs."""

    def __init__(self) -> None:
        self._now: dict[Hashable, T] = {}
        self._before: dict[Hashable, T] = {}

    def next_run(self) -> "Recent[T]":
        self._before, self._now = self._now, {}
        return self

    def __contains__(self, key: Hashable) -> bool:
        return key in self._now or key in self._before

    def __getitem__(self, key: Hashable) -> T:
        if key not in self._now:
            self._now[key] = self._before.pop(key)
        return self._now[key]

    def __setitem__(self, key: Hashable, value: T) -> None:
        self._now[key] = value


def cached(editor: Editor, made: Recent[Tensor], name: Callable[[PlannedEdit], Hashable]) -> Editor:
    """Any editor, making each attempt only once. Edits of the same `name` give the same picture."""

    def edit(pictures: Tensor, edits: Sequence[PlannedEdit], attempt: int) -> list[Tensor]:
        keys = [(name(each), each.rung, attempt) for each in edits]
        if new := [at for at, key in enumerate(keys) if key not in made]:
            results = run_editor(editor, pictures[new], [edits[at] for at in new], attempt)
            for at, result in zip(new, results, strict=True):
                made[keys[at]] = result
        return [made[key] for key in keys]

    return edit
