"""Remembers each stage of the last edit, without keeping any model alive."""

import weakref
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


class Same:
    """Equal to another only while both refer to one living object, such as a model or a batch."""

    def __init__(self, thing: Any) -> None:
        self._ref = None if thing is None else weakref.ref(thing)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Same):
            return NotImplemented
        if self._ref is None or other._ref is None:
            return self._ref is other._ref
        return self._ref() is not None and self._ref() is other._ref()


class Memo:
    def __init__(self) -> None:
        self._stages: dict[str, tuple[object, Any]] = {}

    def get(self, stage: str, key: object, make: Callable[[], T]) -> T:
        """The stage's last result, if all that it depends on is the same."""
        if stage not in self._stages or self._stages[stage][0] != key:
            self._stages.pop(stage, None)
            self._stages[stage] = key, make()
        return self._stages[stage][1]
