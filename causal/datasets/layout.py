"""Where a run's files go. An edit has a *slot*, and lies there unless what it shows moves it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from ..errors import CausalError
from ..judging.questions import disputes_in
from ..pictures.listing import folded
from .labelled import SPLIT_WORD, own_folders
from .manifest import Manifest
from .sources import SourceFile

SOURCES, FAILED = "sources", "failed"


def without_split_words(name: str) -> str:
    """The `datasets` library takes steam_train.png for a whole split, but not steam_Train.png."""
    return SPLIT_WORD.sub(lambda word: word[0].title(), name)


class FolderLayout:
    def __init__(
        self, manifest: Manifest, sources: Sequence[SourceFile], is_data_set: bool
    ) -> None:
        self._manifest, self._is_data_set = manifest, is_data_set
        self._owners: dict[str, Path] = {}
        self._endings = Counter(_bare(name) for name in {folded(each.name) for each in sources})
        self._classes = {each.stated[each.labels]: each.label for each in sources if each.labels}
        earlier = next(manifest.entries(), None)
        self._has_splits = bool(earlier.get("split") if earlier else sources and sources[0].split)

    def stem(self, source: SourceFile) -> str:
        """What the slots of a source's edits start with."""
        plain = self._earlier_flat_stem(source) or self._plain_stem(source)
        with_ending = f"{plain}-{PurePosixPath(source.name).suffix[1:]}"
        is_shared = self._endings[_bare(folded(source.name))] > 1 or self._first(with_ending)
        is_own = self._first(plain).get("source") == source.name
        stem = with_ending if is_shared and not is_own else plain
        if (first := self._owners.setdefault(stem.casefold(), source.path)) != source.path:
            raise CausalError(
                f"{source.path} and {first} would give edits of the same name. Rename one."
            )
        return stem

    def described(self, source: SourceFile, entry: Mapping[str, Any]) -> dict[str, Any]:
        """What a data set's entry says of its place. A class that is a factor follows the edit."""
        found: dict[str, Any] = {"split": source.split} if self._has_splits else {}
        if source.label:
            value = entry["expected"].get(source.labels)
            label = self._classes.get(value, value) if source.labels else source.label
            found |= {"class": label, "source_class": source.label}
        return found

    @staticmethod
    def file_of(slot: str, entry: Mapping[str, Any]) -> str:
        path = PurePosixPath(slot)
        if entry.get("class") != entry.get("source_class") and len(path.parts) > 1:
            folder = _folder(re.sub(r"[^\w -]", "_", entry["class"] or "unknown").strip())
            path = path.parent.with_name(folder) / f"{path.parent.name}-{path.name}"
        return f"{FAILED}/{without_split_words(str(path))}" if has_failed(entry) else str(path)

    def copy_stem(self, stem: str, entry: Mapping[str, Any]) -> str:
        """A split must hold all that its rows name, and nothing outside it may name a split."""
        if self._has_splits and not has_failed(entry):
            return stem.replace("/", f"/{SOURCES}/", 1)
        return f"{SOURCES}/{without_split_words(stem)}"

    def _plain_stem(self, source: SourceFile) -> str:
        stem = PurePosixPath(source.name).stem
        if not self._is_data_set:
            return stem
        if self._has_splits and not source.split:
            raise CausalError(f"{source.path} is in no split, but this data set has splits.")
        own = own_folders(source if self._has_splits else source._replace(split=""))
        lead = [source.split] if self._has_splits else []
        return "/".join([*lead, *map(_folder, own), without_split_words(stem)])

    def _earlier_flat_stem(self, source: SourceFile) -> str | None:
        """Data sets whose lines have no columns kept no folders."""
        flat = "-".join(PurePosixPath(source.name).with_suffix("").parts)
        stems = (stem for stem in (flat, without_split_words(flat)) if self._first(stem))
        return next((stem for stem in stems if "columns" not in self._first(stem)), None)

    def _first(self, stem: str) -> dict[str, Any]:
        return self._manifest.line_of(self._manifest.file_of(f"{stem}_0.png"))


def has_failed(entry: Mapping[str, Any]) -> bool:
    return entry["verdict"] == "fail"


def is_mislabelled(entry: Mapping[str, Any]) -> bool:
    """Whether the judge is sure that the source does not show one of its stated facts."""
    return bool(disputes_in(entry.get("warnings", ())))


def set_apart(entry: dict[str, Any]) -> dict[str, Any]:
    """A pair fails if its source is mislabelled, however well the edit shows its plan."""
    if has_failed(entry) or not is_mislabelled(entry):
        return entry
    return entry | {"verdict": "fail", "faults": "; ".join(disputes_in(entry["warnings"]))}


def _bare(name: str) -> str:
    return name.rpartition(".")[0]


def _folder(name: str) -> str:
    return without_split_words(name) + "_" * (name.casefold() in (SOURCES, FAILED))
