"""Finds a run's source files, from the paths that it names and from rows of metadata."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from operator import eq
from os.path import abspath, isdir, isfile, normpath  # Path's own raise on a name that is too long.
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote

from ..errors import CausalError
from ..graph import Facts
from ..pictures.listing import (
    PICTURE_SUFFIXES,
    find_pictures,
    normalize_name,
    real_path,
    walk_pictures,
)
from ..text.phrasing import join_and
from .metadata import Notify, Row, key_for_name


class SourceFile(NamedTuple):
    """A picture file to edit or score, with what its folders and metadata say of it."""

    path: Path
    name: str  # Relative to the folder that it was found in. Outputs never show more of the path.
    key: int  # Seeds its draws and noise.
    stated: Facts
    columns: Mapping[str, Any] = {}  # The rest of its row of metadata.
    split: str = ""
    class_name: str = ""  # The name of its class folder.
    class_factor: str = ""  # The factor whose values the class folders are, if there is one.


def list_pictures(
    paths: Iterable[Path],
    skip: Notify,
    out: Path | None = None,
    outputs: Container[str | None] = (),
) -> list[Path]:
    """Expand folders to their pictures, each once, less the `outputs` that a run wrote to `out`."""
    found: dict[Path, Path] = {}
    for path in paths:
        files = [path]
        if isdir(path):  # noqa: PTH112
            try:
                files = find_pictures(path, out)
            except CausalError as error:
                skip(str(error))
                continue
            files = [file for file in files if not (out and relative_name(file, [out]) in outputs)]
            if not files:
                raise CausalError(f"{path} holds no pictures ({', '.join(PICTURE_SUFFIXES)}).")
        for file in files:
            found.setdefault(real_path(file), file)
    return list(found.values())


def unlabelled_sources(paths: Sequence[Path], files: Sequence[Path]) -> list[SourceFile]:
    """Make sources with no facts of `files`, which are the pictures among a command's `paths`.

    A file that is named alone has key 0, as it would in ComfyUI and in Python. Other keys come
    from the names, so that a picture's edits depend on neither the order nor the other pictures.
    """
    is_alone, folders = len(paths) == 1 and files == paths, list(filter(isdir, paths))
    named = ((file, relative_name(file, folders) or file.name) for file in files)
    return [
        SourceFile(file, name, 0 if is_alone else key_for_name(name), {}) for file, name in named
    ]


def sources_from_rows(
    rows: Sequence[Row],
    paths: Sequence[Path],
    files: Sequence[Path],
    metadata_folder: Path,
    skip: Notify,
    out: Path | None,
) -> Iterator[SourceFile]:
    """Find each row's file, and report those of `files` that have no row.

    Metadata may come from anybody, so it reaches only its own folder and the command's `paths`.
    """
    folders, without_row = list(filter(isdir, paths)), {real_path(file): file for file in files}
    parents = list(dict.fromkeys(path.parent for path in paths))
    matches = list(_FileFinder(folders, metadata_folder, parents, out).match(rows, skip))
    for row, path in matches:
        is_listed = without_row.pop(real_path(path), None) is not None
        if not (is_listed or folders or not paths):
            continue
        if name := relative_name(path, [*folders, metadata_folder]) or (is_listed and path.name):
            yield SourceFile(path, name, key_for_name(row.file_name), row.facts, row.columns)
        else:
            skip(f"{row.file_name} lies outside the folders of this run. Name its folder too.")
    # A subfolder that no row reaches may hold something else, such as masks.
    reached = {*map(real_path, folders), *(real_path(path.parent) for _, path in matches)}
    for file in without_row.values():
        if file in paths or real_path(file.parent) in reached:
            skip(f"{file} has no good row in the metadata.")


def relative_name(path: Path, folders: Sequence[Path]) -> str | None:
    """Return the path relative to the first folder that holds it. The file may be a link."""
    for absolute in (Path(abspath(path)), real_path(path.parent) / path.name):  # noqa: PTH100
        for folder in folders:
            for root in (abspath(folder), real_path(folder)):  # noqa: PTH100
                if absolute.is_relative_to(root):
                    return absolute.relative_to(root).as_posix()
    return None


@dataclass(frozen=True)
class _FileFinder:
    folders: Sequence[Path]  # Those that the command names.
    metadata_folder: Path
    parents: Sequence[Path]  # Of all the paths that the command names.
    out: Path | None  # Is not searched.

    def match(self, rows: Sequence[Row], skip: Notify) -> Iterator[tuple[Row, Path]]:
        """Pair rows with files. Of several rows that may mean one file, the closest has it."""
        claims = defaultdict(list)
        for row in rows:
            try:
                exact = self._find_exact(row.file_name)
                path = exact or self._find_similar(row.file_name)
            except CausalError as error:
                skip(str(error))
                continue
            if path is None:  # It is reported when it cannot be read.
                yield row, [*self.folders, self.metadata_folder][0] / row.file_name
            else:
                closeness = (1, 0) if exact else (0, _shared_parts(row.file_name, path))
                claims[real_path(path.parent) / path.name].append((closeness, row, path))
        for rivals in claims.values():
            (best, row, path), *others = sorted(rivals, key=lambda claim: claim[0], reverse=True)
            tied = [other for close, other, _ in others if close == best and other[1:] != row[1:]]
            if tied:
                names = join_and(each.file_name for each in (row, *tied))
                skip(f"The rows for {names} could all mean {path}. Keep one.")
            else:
                yield row, path
            for other in (other for close, other, _ in others if close != best):
                skip(f"There is no file {other.file_name}.")

    def _find_exact(self, name: str) -> Path | None:
        beside = [self.metadata_folder]
        is_in_named_folder = relative_name(self.metadata_folder / "_", self.folders) is not None
        for folders in (beside if is_in_named_folder else [], self.folders, beside, self.parents):
            paths = filter(isfile, (Path(normpath(folder / name)) for folder in folders))
            if found := {real_path(path): path for path in paths}:
                return _only_file(name, list(found.values()))
        return None

    def _find_similar(self, name: str) -> Path | None:
        """Allow another ending, letter case or machine's path, or a number without its zeros."""
        for spelling in dict.fromkeys([name, unquote(name)]):
            wanted, ending = _normalized_parts(spelling)
            fits = {
                file: (min(len(wanted), len(parts)), normalize_name(file.suffix) == ending)
                for file, parts in self._files_by_stem.get(wanted[0], ())
                if all(a == b for a, b in zip(wanted, parts, strict=False))
            }
            if fits:
                return _only_file(name, [file for file in fits if fits[file] == max(fits.values())])
        return None

    @cached_property
    def _files_by_stem(self) -> dict[str, list[tuple[Path, list[str]]]]:
        found, seen = defaultdict(list), set()
        for folder in self.folders or [self.metadata_folder]:
            for file in walk_pictures(folder, self.out):
                if real_path(file) not in seen:
                    seen.add(real_path(file))
                    parts, _ = _normalized_parts(file.relative_to(folder).as_posix())
                    found[parts[0]].append((file, parts))
        return found


def _normalized_parts(name: str) -> tuple[list[str], str]:
    """Return a path's parts in comparable form, from its stem outwards, and its ending."""
    path = PurePosixPath(normalize_name(name))
    ending = path.suffix if path.suffix in PICTURE_SUFFIXES else ""
    parts = [path.name.removesuffix(ending), *reversed(path.parts[:-1])]
    return [part.lstrip("0") if part.isdecimal() else part for part in parts], ending


def _shared_parts(name: str, file: Path) -> int:
    ours, theirs = (_normalized_parts(each)[0] for each in (name, real_path(file).as_posix()))
    return len(list(takewhile(bool, map(eq, ours, theirs))))


def _only_file(name: str, files: Sequence[Path]) -> Path:
    if len(files) > 1:
        names = join_and(map(str, files))
        raise CausalError(f"The row for {name} could mean {names}. Write its whole path.")
    return files[0]
