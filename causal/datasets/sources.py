"""Finds a run's source files, and their labels: metadata files, class folders and splits."""

import re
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
from ..graph import Factor, Facts, Graph
from ..pictures.listing import (
    PICTURE_SUFFIXES,
    find_pictures,
    normalize_name,
    real_path,
    walk_pictures,
)
from ..text.phrasing import fold, join_and
from .labels import value_for_class
from .metadata import Notify, Row, key_for_name, read_metadata

METADATA_NAMES = ("metadata.csv", "metadata.jsonl")
_SPLITS = r"train(?:ing)?|val(?:id(?:ation)?)?|dev|test(?:ing)?|eval(?:uation)?"
SPLIT_WORD = re.compile(rf"(?<![^-._ 0-9/])(?:{_SPLITS})(?![^-._ 0-9/])")  # As `datasets` finds it.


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
            files = [file for file in files if not (out and _relative_name(file, [out]) in outputs)]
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
    named = ((file, _relative_name(file, folders) or file.name) for file in files)
    return [
        SourceFile(file, name, 0 if is_alone else key_for_name(name), {}) for file, name in named
    ]


def is_labelled(paths: Sequence[Path], files: Sequence[Path]) -> bool:
    """Whether a folder among `paths` has a metadata file, or has its `files` in subfolders."""
    folders = list(filter(isdir, paths))
    is_nested = any(
        "/" in (_relative_name(file, folders) or "") for file in set(files) - set(paths)
    )
    return is_nested or any(map(_metadata_in, folders))


def labelled_sources(
    paths: Sequence[Path],
    files: Sequence[Path],
    metadata: Path | None,
    graph: Graph,
    skip: Notify,
    warn: Notify,
    out: Path | None = None,
) -> list[SourceFile]:
    """Make sources with facts, splits and classes of `files`, the pictures among `paths`.

    Without `metadata`, each picture takes the nearest metadata file above it, if there is one.
    """
    folders = list(filter(isdir, paths))
    if metadata is not None:
        rows = read_metadata(metadata, graph, skip, warn)
        sources = list(_sources_from_rows(rows, paths, files, metadata.parent, skip, out))
    else:
        nearest = {each: _nearest_metadata(each, folders) for each in {f.parent for f in files}}
        sources = unlabelled_sources(paths, [file for file in files if not nearest[file.parent]])
        by_metadata = defaultdict(list)
        for file in files:
            if path := nearest[file.parent]:
                by_metadata[path].append(file)
        for path, own in by_metadata.items():
            rows = read_metadata(path, graph, skip, warn)
            for source in _sources_from_rows(rows, [path.parent], own, path.parent, skip, out):
                name = _relative_name(source.path, folders) or source.name
                sources.append(source._replace(name=name, key=key_for_name(name)))
    return _with_classes(_with_splits(_with_folder_names(sources, folders), warn), graph, warn)


def subfolders(source: SourceFile) -> list[str]:
    """Return the folders in a source's name, except the one that names its split."""
    split, others = _split_off(source.name)
    return others if split == source.split else list(PurePosixPath(source.name).parent.parts)


def _relative_name(path: Path, folders: Sequence[Path]) -> str | None:
    """Return the path relative to the first folder that holds it. The file may be a link."""
    for absolute in (Path(abspath(path)), real_path(path.parent) / path.name):  # noqa: PTH100
        for folder in folders:
            for root in (abspath(folder), real_path(folder)):  # noqa: PTH100
                if absolute.is_relative_to(root):
                    return absolute.relative_to(root).as_posix()
    return None


def _metadata_in(folder: Path) -> Path | None:
    found = [folder / name for name in METADATA_NAMES if (folder / name).is_file()]
    if len(found) > 1:
        raise CausalError(f"{folder} has both {join_and(METADATA_NAMES)}. Give --metadata FILE.")
    return next(iter(found), None)


def _nearest_metadata(folder: Path, roots: Sequence[Path]) -> Path | None:
    above = (each for each in (folder, *folder.parents) if _relative_name(each / "_", roots))
    return next(filter(None, map(_metadata_in, above)), None)


def _with_folder_names(sources: list[SourceFile], folders: Sequence[Path]) -> list[SourceFile]:
    """If the sources come from several folders, such as train and val, prefix those names."""
    homes = [next((f for f in folders if _relative_name(s.path, [f])), None) for s in sources]
    if len(set(homes) - {None}) < 2:
        return sources
    return [
        source._replace(name=f"{real_path(home).name}/{source.name}") if home else source
        for source, home in zip(sources, homes, strict=True)
    ]


def _split_off(name: str) -> tuple[str, list[str]]:
    """Return the first split that a path's folders name, or "", and its other folders."""
    folders = list(PurePosixPath(name).parent.parts)
    for at, folder in enumerate(folders):
        if word := SPLIT_WORD.search(folder.lower()):
            return word[0], [*folders[:at], *folders[at + 1 :]]
    return "", folders


def _with_splits(sources: list[SourceFile], warn: Notify) -> list[SourceFile]:
    """Take splits from folders or a column, but only if all have one: a class may be `train`."""

    def from_column(source: SourceFile) -> str:
        cells = (cell for key, cell in source.columns.items() if fold(key) == "split")
        return word if re.fullmatch(_SPLITS, word := fold(str(next(cells, "")))) else ""

    for splits in ([_split_off(each.name)[0] for each in sources], list(map(from_column, sources))):
        if all(splits):
            return [each._replace(split=split) for each, split in zip(sources, splits, strict=True)]
        if len(set(splits)) > 2:
            warn(f"{sources[splits.index('')].name} is in no split, so the splits are not kept.")
    return sources


def _with_classes(sources: list[SourceFile], graph: Graph, warn: Notify) -> list[SourceFile]:
    """Take classes from folders. If most are values of one factor, they also state that fact."""
    classified = [each._replace(class_name="".join(subfolders(each)[-1:])) for each in sources]
    classes = {source.class_name for source in classified} - {""}

    def fits(factor: Factor) -> bool:
        values = {name: value for name in classes if (value := value_for_class(factor, name))}
        pairs = ((each.stated.get(factor.name), values.get(each.class_name)) for each in classified)
        return 2 * len(values) > len(classes) and all(a in (None, b) for a, b in pairs if b)

    factors = [factor for factor in graph.factors.values() if not factor.hidden and fits(factor)]
    if len(factors) > 1:
        names = join_and(factor.name for factor in factors)
        warn(f"The class folders could give {names}, so they give no facts. Add --metadata.")
    if len(factors) != 1:
        return classified if len(classes) > 1 else sources
    (factor,) = factors
    return [
        source._replace(stated={**source.stated, factor.name: value}, class_factor=factor.name)
        if source.class_name and (value := value_for_class(factor, source.class_name))
        else source
        for source in classified
    ]


def _sources_from_rows(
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
        if name := _relative_name(path, [*folders, metadata_folder]) or (is_listed and path.name):
            yield SourceFile(path, name, key_for_name(row.file_name), row.facts, row.columns)
        else:
            skip(f"{row.file_name} lies outside the folders of this run. Name its folder too.")
    # A subfolder that no row reaches may hold something else, such as masks.
    reached = {*map(real_path, folders), *(real_path(path.parent) for _, path in matches)}
    for file in without_row.values():
        if file in paths or real_path(file.parent) in reached:
            skip(f"{file} has no good row in the metadata.")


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
        is_in_named_folder = _relative_name(self.metadata_folder / "_", self.folders) is not None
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
