"""Which photograph a picture is, so that what was said of it holds for no other.

The browser follows the same rule in web/diagram_editor/photographs.mjs, to know before any run.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ...causal.errors import CausalError
from ...causal.history.album import name_of
from ...causal.pictures.decoding import read_source
from ...causal.pictures.files import read_bytes
from ...causal.pictures.source import Source
from .files import input_file, version_of
from .photos import original_at
from .prompt import loads_behind

MARK_LENGTH = 16


class Tied(NamedTuple):
    sources: list[Source]
    corrections: list[Any]
    """Each source's, or None."""
    mark: str
    """The first source's."""


def _mark_of(node: Any, name: str, source: Source) -> str:
    """That of the one file behind this input, whatever nodes lie between. Else its own pixels'."""
    files = [load.file for load in loads_behind(node, name) if load.is_picture]
    return (len(files) == 1 and mark_of_file(files[0])) or name_of(source.pixels)[:MARK_LENGTH]


def mark_of_file(name: str) -> str:
    """Empty if it cannot be read. A copy with a painted mask has the mark of its original."""
    with suppress(OSError, CausalError):
        if path := input_file(name.removesuffix(" [input]")):
            return _mark_of_version(path, *version_of(path))
    return ""


@lru_cache(maxsize=256)
def _mark_of_version(path: Path, *_version: int) -> str:
    try:
        source = original_at(path).source
    except FileNotFoundError:
        source = read_source(read_bytes(path), path.name)
    return name_of(source.pixels)[:MARK_LENGTH]


def tied(node: Any, name: str, plan: Any, sources: Sequence[Source]) -> Tied:
    """The sources of this input, each with what the plan's diagram says of it alone."""
    request = getattr(plan, "request", plan)
    known = getattr(request, "corrections", {})
    marks = [_mark_of(node, name, each) for each in (sources if known else sources[:1])]
    found = [known.get(mark) for mark in marks] if known else [None] * len(sources)
    applied = [
        own.applied(source, request.world.graph, request.place_masks) if own else source
        for source, own in zip(sources, found, strict=True)
    ]
    return Tied(applied, found, next(iter(marks), ""))
