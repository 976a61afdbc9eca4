"""Gathering the things that can share a batch."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import TypeVar

T = TypeVar("T")


def grouped(things: Iterable[T], kinds: Iterable[Hashable]) -> list[list[T]]:
    """A list for each kind, in the order in which the kinds first come."""
    groups = defaultdict(list)
    for thing, kind in zip(things, kinds, strict=True):
        groups[kind].append(thing)
    return list(groups.values())
