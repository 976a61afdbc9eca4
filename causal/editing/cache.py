"""Caches of the last run's work, so that a changed setting repeats no more than it must."""

import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Generic, TypeVar

from torch import Tensor

from .interface import Editor, run_editor
from .planned_edit import PlannedEdit

T = TypeVar("T")


class IdentityKey:
    """A key that compares by identity through a weak reference, so it keeps no model alive."""

    def __init__(self, thing: Any) -> None:
        self._ref = weakref.ref(thing)

    def __eq__(self, other: object) -> bool:
        thing = self._ref()
        return isinstance(other, IdentityKey) and thing is not None and thing is other._ref()


class Cache:
    """Keeps the last result of each named stage of a run."""

    def __init__(self) -> None:
        self._stages: dict[str, tuple[object, Any]] = {}

    def get(self, stage: str, key: object, make: Callable[[], T]) -> T:
        """The stage's result, made again only if `key`, which is all it depends on, has changed."""
        if stage not in self._stages or self._stages[stage][0] != key:
            self._stages.pop(stage, None)  # Free the old result before making the new one.
            self._stages[stage] = key, make()
        return self._stages[stage][1]


class Recent(Generic[T]):
    """A cache that keeps only what this run or the last one used."""

    def __init__(self) -> None:
        self._now: dict[Hashable, T] = {}
        self._before: dict[Hashable, T] = {}

    def next_run(self) -> "Recent[T]":
        """Start a run, and evict whatever the one that has ended did not use."""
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
    """Wrap an editor to make each attempt only once. Edits with one `name` share a picture."""

    def edit(pictures: Tensor, edits: Sequence[PlannedEdit], attempt: int) -> list[Tensor]:
        keys = [(name(each), each.strength_step, attempt) for each in edits]
        if new := [at for at, key in enumerate(keys) if key not in made]:
            results = run_editor(editor, pictures[new], [edits[at] for at in new], attempt)
            for at, result in zip(new, results, strict=True):
                made[keys[at]] = result
        return [made[key] for key in keys]

    return edit
