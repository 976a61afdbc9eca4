"""The files of a run, each with its stated facts and the key that its draws come from."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from os.path import isdir
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import CausalError
from ..graph import Facts
from ..pictures.listing import ENDINGS, pictures_of, real_path
from ..text.phrasing import listed
from .manifest import Manifest
from .metadata import FileFinder, Row, inside, key_of, likeness

Tell = Callable[[str], object]


class SourceFile(NamedTuple):
    path: Path
    name: str
    """Its path inside the folder that it was found in. Nothing that is written says more."""
    key: int
    stated: Facts
    columns: Mapping[str, Any] = {}
    """The rest of its row."""
    split: str = ""
    label: str = ""
    """Its class folder."""
    labels: str = ""
    """The factor whose values the class folders are, if any."""


def list_sources(named: Iterable[Path], manifest: Manifest | None, skip: Tell) -> list[Path]:
    """Each file once. A folder gives its pictures by name, less those that a run wrote into it."""
    out, found = manifest.path.parent if manifest else None, dict[Path, Path]()

    def is_ours(file: Path) -> bool:
        return manifest is not None and inside(file, [manifest.path.parent]) in manifest.files

    for path in named:
        files = [path]
        if isdir(path):  # noqa: PTH112  (Path's raises on a name that is too long.)
            try:
                files = [file for file in pictures_of(path, out) if not is_ours(file)]
            except CausalError as error:
                skip(str(error))
                continue
            if not files:
                raise CausalError(f"{path} holds no pictures ({', '.join(ENDINGS)}).")
        for file in files:
            found.setdefault(real_path(file), file)
    return list(found.values())


def named_files(named: Sequence[Path], files: Sequence[Path]) -> list[SourceFile]:
    """`named` are the command's files and folders, and `files` the pictures among them.

    A file that is named alone is picture 0, as it is in ComfyUI and in Python. Any other's key
    comes from its name, so that neither order nor other pictures matter.
    """
    is_alone, folders = len(named) == 1 and files == named, list(filter(isdir, named))
    names = (inside(file, folders) or file.name for file in files)
    pairs = zip(files, names, strict=True)
    return [SourceFile(file, name, 0 if is_alone else key_of(name), {}) for file, name in pairs]


def files_of_rows(
    rows: Sequence[Row],
    named: Sequence[Path],
    files: Sequence[Path],
    beside: Path,
    skip: Tell,
    out: Path | None = None,
) -> Iterator[SourceFile]:
    """A row's file is looked for in the named folders and `beside` the metadata, and no other."""
    folders, unlisted = list(filter(isdir, named)), {real_path(file): file for file in files}
    finder = FileFinder(folders, beside, list(dict.fromkeys(path.parent for path in named)), out)
    matched = list(_matched(rows, finder, skip))
    for row, path in matched:
        is_named = unlisted.pop(real_path(path), None) is not None
        if not (is_named or folders or not named):
            continue
        if name := inside(path, [*folders, beside]) or (is_named and path.name):
            yield SourceFile(path, name, key_of(row.file_name), row.facts, row.columns)
        else:
            skip(f"{row.file_name} lies outside the folders of this run. Name its folder too.")
    # A subfolder that no row reaches may hold something else, such as masks.
    reached = {*map(real_path, folders), *(real_path(path.parent) for _, path in matched)}
    for file in unlisted.values():
        if file in named or real_path(file.parent) in reached:
            skip(f"{file} has no good row in the metadata.")


def _matched(rows: Sequence[Row], finder: FileFinder, skip: Tell) -> Iterator[tuple[Row, Path]]:
    """Where several rows may mean one file, the nearest has it."""
    claims: dict[Path, list[tuple[tuple[bool, int], Row, Path]]] = defaultdict(list)
    for row in rows:
        try:
            exact = finder.exactly(row.file_name)
            path = exact or finder.roughly(row.file_name)
        except CausalError as error:
            skip(str(error))
            continue
        if path is None:
            yield row, [*finder.folders, finder.beside][0] / row.file_name
        else:
            nearness = exact is not None, 0 if exact else likeness(row.file_name, path)
            claims[real_path(path.parent) / path.name].append((nearness, row, path))
    for each in claims.values():
        (nearest, row, path), *others = sorted(each, key=lambda claim: claim[0], reverse=True)
        rivals = [other for near, other, _ in others if near == nearest and other[1:] != row[1:]]
        if rivals:
            names = listed(other.file_name for other in (row, *rivals))
            skip(f"The rows for {names} could all mean {path}. Keep one.")
        else:
            yield row, path
        for other in (other for near, other, _ in others if near != nearest):
            skip(f"There is no file {other.file_name}.")
