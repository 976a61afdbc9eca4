"""What a node remembers from its last run. The host's own cache keeps only whole outputs."""

from functools import lru_cache
from typing import Any

from ...causal.editing.cache import Cache


def cache_of(node: Any) -> Cache:
    return _cache_at(node.hidden and node.hidden.unique_id)


@lru_cache(maxsize=4)
def _cache_at(_node_id: str | None) -> Cache:
    return Cache()
