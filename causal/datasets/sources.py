"""The pictures of a run, each with its stated facts and the key that its draws come from."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from os.path import isdir, isfile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ..graph import Facts
from .folders import real_path
from .manifest import Manifest, digest
from .metadata import Row


class SourceFile(NamedTuple):
    path: Path
    stem: str
    """What the names of its edits start with."""
    key: int
    stated: Facts


def by_position(files: Sequence[Path], facts: Facts, manifest: Manifest) -> list[SourceFile]:
    """Keys are positions, as in ComfyUI. A picture that a run has begun keeps its own, and a
    new one whose position is taken gets a free one, so no two share their noise."""
    begun = {
        entry["file"].rpartition("_")[0]: entry["picture"]
        for entry in manifest.entries()
        if isinstance(entry.get("picture"), int) and entry["picture"] >= 0
    }
    taken = set(begun.values())
    free = (key for key in count(len(files)) if key not in taken)

    def key_of(position: int, file: Path) -> int:
        if file.stem in begun:
            return begun[file.stem]
        return next(free) if position in taken else position

    return [SourceFile(file, file.stem, key_of(at, file), facts) for at, file in enumerate(files)]


def by_name(
    rows: Sequence[Row],
    given: Facts,
    named: Sequence[Path],
    files: Sequence[Path],
    beside: Path,
    skip: Callable[[str], object],
) -> Iterator[SourceFile]:
    """A key comes from the row's file name, so neither order nor other pictures matter.

    `named` are the command's files and folders, and `files` the pictures among them. A row's file
    is looked for in those folders, and then `beside` the metadata.
    """
    folders = [path for path in named if isdir(path)]  # noqa: PTH112
    unlisted = {real_path(file): file for file in files}
    places = [*folders, beside, *dict.fromkeys(path.parent for path in named)]
    for row in rows:
        paths = (place / row.file_name for place in places)
        path = next((path for path in paths if isfile(path)), places[0] / row.file_name)  # noqa: PTH113
        if unlisted.pop(real_path(path), None) or folders or not named:
            name = unicodedata.normalize("NFC", row.file_name)
            parts = PurePosixPath(name).parts
            is_inside = len(parts) > 1 and not (
                name.startswith("/") or ":" in name or ".." in parts
            )
            stem = "-".join([*parts[:-1], path.stem]) if is_inside else path.stem
            yield SourceFile(
                path, stem, int(digest(name.encode())[:12], 16), {**given, **row.facts}
            )
    for file in unlisted.values():
        skip(f"{file} has no good row in the metadata.")
