"""Reads labelled folders as people keep them: with metadata files, class folders or splits."""

import re
from collections import defaultdict
from collections.abc import Sequence
from os.path import isdir
from pathlib import Path, PurePosixPath

from ..errors import CausalError
from ..graph import Factor, Graph
from ..pictures.listing import real_path
from ..text.phrasing import fold, join_and
from .labels import value_for_class
from .metadata import Notify, key_for_name, read_metadata
from .sources import SourceFile, relative_name, sources_from_rows, unlabelled_sources

METADATA_NAMES = ("metadata.csv", "metadata.jsonl")
_SPLITS = r"train(?:ing)?|val(?:id(?:ation)?)?|dev|test(?:ing)?|eval(?:uation)?"
SPLIT_WORD = re.compile(rf"(?<![^-._ 0-9/])(?:{_SPLITS})(?![^-._ 0-9/])")  # As `datasets` finds it.


def is_labelled(paths: Sequence[Path], files: Sequence[Path]) -> bool:
    """Whether a folder among `paths` has a metadata file, or has its `files` in subfolders."""
    folders = list(filter(isdir, paths))
    is_nested = any("/" in (relative_name(file, folders) or "") for file in set(files) - set(paths))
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
        sources = list(sources_from_rows(rows, paths, files, metadata.parent, skip, out))
    else:
        nearest = {each: _nearest_metadata(each, folders) for each in {f.parent for f in files}}
        sources = unlabelled_sources(paths, [file for file in files if not nearest[file.parent]])
        by_metadata = defaultdict(list)
        for file in files:
            if path := nearest[file.parent]:
                by_metadata[path].append(file)
        for path, own in by_metadata.items():
            rows = read_metadata(path, graph, skip, warn)
            for source in sources_from_rows(rows, [path.parent], own, path.parent, skip, out):
                name = relative_name(source.path, folders) or source.name
                sources.append(source._replace(name=name, key=key_for_name(name)))
    return _with_classes(_with_splits(_with_folder_names(sources, folders), warn), graph, warn)


def subfolders(source: SourceFile) -> list[str]:
    """Return the folders in a source's name, except the one that names its split."""
    split, others = _split_off(source.name)
    return others if split == source.split else list(PurePosixPath(source.name).parent.parts)


def _metadata_in(folder: Path) -> Path | None:
    found = [folder / name for name in METADATA_NAMES if (folder / name).is_file()]
    if len(found) > 1:
        raise CausalError(f"{folder} has both {join_and(METADATA_NAMES)}. Give --metadata FILE.")
    return next(iter(found), None)


def _nearest_metadata(folder: Path, roots: Sequence[Path]) -> Path | None:
    above = (each for each in (folder, *folder.parents) if relative_name(each / "_", roots))
    return next(filter(None, map(_metadata_in, above)), None)


def _with_folder_names(sources: list[SourceFile], folders: Sequence[Path]) -> list[SourceFile]:
    """If the sources come from several folders, such as train and val, prefix those names."""
    homes = [next((f for f in folders if relative_name(s.path, [f])), None) for s in sources]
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
