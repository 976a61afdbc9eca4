"""The files of a run, each with its stated facts and the key that its draws come from."""

import os
from collections.abc import Callable, Iterator, Sequence
from os.path import isdir, isfile
from pathlib import Path
from typing import NamedTuple

from ..graph import Facts
from .folders import real_path
from .metadata import Row, key_of


class SourceFile(NamedTuple):
    path: Path
    name: str
    """Its path inside the folder that it was found in. Nothing that is written says more."""
    key: int
    stated: Facts


def named_files(named: Sequence[Path], files: Sequence[Path]) -> list[SourceFile]:
    """`named` are the command's files and folders, and `files` the pictures among them.

    A file that is named alone is picture 0, as it is in ComfyUI and in Python. Any other's key
    comes from its name, so that neither order nor other pictures matter.
    """
    is_alone = len(named) == 1 and files == named
    return [SourceFile(file, file.name, 0 if is_alone else key_of(file.name), {}) for file in files]


def files_of_rows(
    rows: Sequence[Row],
    named: Sequence[Path],
    files: Sequence[Path],
    beside: Path,
    skip: Callable[[str], object],
) -> Iterator[SourceFile]:
    """A row's file is looked for in the named folders, and then `beside` the metadata.

    Metadata may come from anybody, so a row reaches no other folder.
    """
    folders = [path for path in named if isdir(path)]  # noqa: PTH112
    unlisted = {real_path(file): file for file in files}
    places = [*folders, beside, *dict.fromkeys(path.parent for path in named)]
    for row in rows:
        paths = (Path(os.path.normpath(place / row.file_name)) for place in places)
        path = next(filter(isfile, paths), Path(os.path.normpath(places[0] / row.file_name)))
        is_named = unlisted.pop(real_path(path), None) is not None
        if not (is_named or folders or not named):
            continue
        name = _inside(path, [*folders, beside]) or (is_named and path.name)
        if name:
            yield SourceFile(path, name, key_of(row.file_name), row.facts)
        else:
            skip(f"{row.file_name} lies outside the folders of this run. Name its folder too.")
    for file in unlisted.values():
        skip(f"{file} has no good row in the metadata.")


def _inside(path: Path, folders: Sequence[Path]) -> str | None:
    """The path from the first folder that holds it. The file itself may be a link."""
    for whole in (Path(os.path.abspath(path)), real_path(path.parent) / path.name):  # noqa: PTH100
        for folder in folders:
            for root in (os.path.abspath(folder), real_path(folder)):  # noqa: PTH100
                if whole.is_relative_to(root):
                    return whole.relative_to(root).as_posix()
    return None
