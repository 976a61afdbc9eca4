"""The facts of edited pictures, found again by their pixels. A wire carries nothing else."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace

from ...causal.pictures.source import FACTS_TEXT, Pixels, Source
from ...causal.pictures.tensors import as_floats, to_bytes

MOST_REMEMBERED, SAMPLED = 16384, 512
_facts: dict[bytes, Mapping[str, str]] = {}


def remember(pixels: Pixels, facts: Mapping[str, str]) -> None:
    _facts.pop(mark := _mark(pixels), None)
    _facts[mark] = facts
    if len(_facts) > MOST_REMEMBERED:
        del _facts[next(iter(_facts))]


def with_facts(source: Source) -> Source:
    """If it is one of our edits, and no node has changed it since."""
    if (facts := _facts.get(_mark(source.pixels))) is None:
        return source
    return replace(source, facts=facts, metadata=replace(source.metadata, is_edited=True))


def facts_texts(source: Source) -> dict[str, str]:
    """For a PNG of it, so that a later edit starts from its facts."""
    facts = _facts.get(_mark(source.pixels))
    return {FACTS_TEXT: json.dumps(facts)} if facts else {}


def _mark(pixels: Pixels) -> bytes:
    step = max(pixels.shape[:2]) // SAMPLED + 1
    return hashlib.sha256(to_bytes(as_floats(pixels[::step, ::step, :3])).tobytes()).digest()
