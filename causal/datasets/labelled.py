"""A labelled folder as people keep one: with metadata files, class folders or splits.

What the words of a class or a column say about a graph's factors.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from os.path import isdir
from pathlib import Path, PurePosixPath

from ..errors import CausalError
from ..graph import Factor, Graph
from ..graph.factor import yes_and_no
from ..pictures.listing import real_path
from ..planning.catalogue import built_in
from ..text.phrasing import fold, listed
from .metadata import inside, key_of, read_metadata
from .sources import SourceFile, Tell, files_of_rows, named_files

_SAY_NOTHING = frozenset(("yes", "no", "none", "true", "false", "on", "off", "other"))


@lru_cache(maxsize=4096)
def stems(text: str) -> tuple[str, ...]:
    """The same for sun and Sunny, or for isRaining and is_rain."""
    words = re.findall(r"[^\W\d_]+|\d+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)))
    bare = (re.sub(r"(?<=\D{3})(?:ing|ed|es|[esy])$", "", word) for word in words)
    return tuple(re.sub(r"(?<=\D\D)(\D)\1$", r"\1", word) for word in bare)


def value_named(factor: Factor, label: str) -> str:
    """A class is named for a value, or as umbrella and no_umbrella are. Else this is empty."""
    if factor.scale:
        return ""  # Classes are often numbered, and those numbers mean something else.
    if pair := yes_and_no(factor.values):
        name, (yes, no) = factor.name, pair
        said = {name: yes, f"with {name}": yes, f"no {name}": no, f"without {name}": no}
        said |= {value: value for value in pair}
    elif found := factor.find(label):
        return found
    elif not factor.closed and fold(factor.name) in ("label", "class"):
        return label
    else:
        said = {value: value for value in factor.values}
    spelt = stems if re.search(r"[^\W\d_]", label) else fold  # -1 is not 1.
    values = {value for words, value in said.items() if spelt(words) == spelt(label)}
    return values.pop() if len(values) == 1 else ""


def mentions(text: str, factor: Factor) -> bool:
    """Whether it has the factor's name, one of its values, or the library's word for either."""
    words = set(stems(text))
    return any(term <= words for term in _terms(factor.name, factor.values))


@lru_cache(maxsize=1024)
def _terms(name: str, values: tuple[str, ...]) -> set[frozenset[str]]:
    terms = [name, *values]
    for cause in built_in().causes.values():
        if fold(cause.factor) == fold(name):
            terms += [cause.value, cause.one("facts").partition("=")[2], *cause.terms]
    worded = (term for term in terms if re.search(r"[^\W\d_]{2}", term))
    return {frozenset(stems(term)) for term in worded if fold(term) not in _SAY_NOTHING}


USUAL_METADATA = ("metadata.csv", "metadata.jsonl")
SPLIT_WORDS = r"train(?:ing)?|val(?:id(?:ation)?)?|dev|test(?:ing)?|eval(?:uation)?"
SPLIT_WORD = re.compile(rf"(?<![^-._ 0-9/])(?:{SPLIT_WORDS})(?![^-._ 0-9/])")
"""As the `datasets` library finds them in names."""


def is_labelled(named: Sequence[Path], files: Sequence[Path]) -> bool:
    """Whether a named folder has its pictures in subfolders, or has a metadata file."""
    folders = list(filter(isdir, named))
    is_nested = any("/" in (inside(file, folders) or "") for file in set(files) - set(named))
    return is_nested or any(map(_metadata_in, folders))


def labelled_files(
    named: Sequence[Path],
    files: Sequence[Path],
    metadata: Path | None,
    graph: Graph,
    skip: Tell,
    warn: Tell,
    out: Path | None = None,
) -> list[SourceFile]:
    """`files` are the pictures among `named`. Without `metadata`, each folder's own is used."""
    folders, sources = list(filter(isdir, named)), list[SourceFile]()
    if metadata is not None:
        rows = read_metadata(metadata, graph, skip, warn)
        sources += files_of_rows(rows, named, files, metadata.parent, skip, out)
    else:
        by_metadata: dict[Path | None, list[Path]] = {}
        nearest = {each: _nearest_metadata(each, folders) for each in {f.parent for f in files}}
        for file in files:
            by_metadata.setdefault(nearest[file.parent], []).append(file)
        sources += named_files(named, by_metadata.pop(None, []))
        for path, own in by_metadata.items():
            assert path is not None
            rows = read_metadata(path, graph, skip, warn)
            for source in files_of_rows(rows, [path.parent], own, path.parent, skip, out):
                name = inside(source.path, folders) or source.name
                sources.append(source._replace(name=name, key=key_of(name)))
    return _with_classes(_with_splits(_told_apart(sources, folders), warn), graph, warn)


def _metadata_in(folder: Path) -> Path | None:
    found = [folder / name for name in USUAL_METADATA if (folder / name).is_file()]
    if len(found) > 1:
        raise CausalError(f"{folder} has both {listed(USUAL_METADATA)}. Give --metadata FILE.")
    return next(iter(found), None)


def _nearest_metadata(folder: Path, named: Sequence[Path]) -> Path | None:
    above = (each for each in (folder, *folder.parents) if inside(each / "_", named))
    return next(filter(None, map(_metadata_in, above)), None)


def _told_apart(sources: list[SourceFile], folders: Sequence[Path]) -> list[SourceFile]:
    """Pictures from several named folders, such as train and val, keep those folders' names."""
    homes = [next((f for f in folders if inside(each.path, [f])), None) for each in sources]
    if len(set(homes) - {None}) < 2:
        return sources
    return [
        each._replace(name=f"{real_path(home).name}/{each.name}") if home else each
        for each, home in zip(sources, homes, strict=True)
    ]


def split_in(name: str) -> tuple[str, list[str]]:
    """The split that a path's first such folder names, and its other folders."""
    folders = list(PurePosixPath(name).parent.parts)
    for at, folder in enumerate(folders):
        if word := SPLIT_WORD.search(folder.lower()):
            return word[0], [*folders[:at], *folders[at + 1 :]]
    return "", folders


def _with_splits(sources: list[SourceFile], warn: Tell) -> list[SourceFile]:
    """Only if every picture has one, since a class may be called train."""

    def stated(source: SourceFile) -> str:
        cells = (cell for key, cell in source.columns.items() if fold(key) == "split")
        return word if re.fullmatch(SPLIT_WORDS, word := fold(str(next(cells, "")))) else ""

    for splits in ([split_in(each.name)[0] for each in sources], list(map(stated, sources))):
        if all(splits):
            return [a._replace(split=b) for a, b in zip(sources, splits, strict=True)]
        if len(set(splits)) > 2:
            warn(f"{sources[splits.index('')].name} is in no split, so the splits are not kept.")
    return sources


def own_folders(source: SourceFile) -> list[str]:
    """Those of its name, less its split's."""
    split, others = split_in(source.name)
    return others if split == source.split else list(PurePosixPath(source.name).parent.parts)


def _with_classes(sources: list[SourceFile], graph: Graph, warn: Tell) -> list[SourceFile]:
    """If most class folders are a factor's values, those state that fact."""
    labels = ["".join(own_folders(source)[-1:]) for source in sources]
    pairs = [(source, label) for source, label in zip(sources, labels, strict=True) if label]

    def fits(factor: Factor) -> bool:
        values = {label: value_named(factor, label) for label in set(labels) - {""}}
        known = ((source.stated.get(factor.name), values[label]) for source, label in pairs)
        is_most = 2 * sum(map(bool, values.values())) > len(values)
        return is_most and all(old in (None, new) for old, new in known if new)

    factors = [each for each in graph.factors.values() if pairs and not each.hidden and fits(each)]
    if len(factors) > 1:
        names = listed(each.name for each in factors)
        warn(f"The class folders could give {names}, so they give no facts. Add --metadata.")
    if len(factors) != 1:
        is_class = len(set(labels) - {""}) > 1
        return [a._replace(label=b * is_class) for a, b in zip(sources, labels, strict=True)]
    (factor,) = factors
    return [
        each._replace(stated={**each.stated, factor.name: value}, label=label, labels=factor.name)
        if label and (value := value_named(factor, label))
        else each._replace(label=label)
        for each, label in zip(sources, labels, strict=True)
    ]
