"""Names a run's files, and decides which folder each goes in."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from ..errors import CausalError
from ..pictures.listing import normalize_name
from .labelled import SPLIT_WORD, subfolders
from .manifest import Entry, Manifest, slot_of
from .sources import SourceFile

SOURCES = "sources"  # The folder of a data set's copies of its sources.
FAILED = "failed"  # The folder of the edits that failed their check.


class FolderLayout:
    """The names for one run. A source that the manifest knows keeps the name that it has there."""

    def __init__(
        self, manifest: Manifest, sources: Sequence[SourceFile], is_data_set: bool
    ) -> None:
        self._is_data_set = is_data_set
        first = next(manifest.entries(), None)
        self._has_splits = bool(first.get("split") if first else sources and sources[0].split)
        self._known_stems = {
            (entry.get("split", ""), entry["source"]): slot_of(entry).rpartition("_")[0]
            for entry in manifest.entries()
            if ("source_copy" in entry) == is_data_set
        }
        self._stem_owners: dict[str, Path] = {}
        names = {normalize_name(source.name) for source in sources}
        self._namesakes = Counter(name.rpartition(".")[0] for name in names)
        self._classes = {s.stated[s.class_factor]: s.class_name for s in sources if s.class_factor}

    def stem(self, source: SourceFile) -> str:
        """Return what the slots of a source's edits start with. `_0.png` and so on are added."""
        if not self._has_splits:
            source = source._replace(split="")
        stem = self._known_stems.get((source.split, source.name)) or self._new_stem(source)
        if (owner := self._stem_owners.setdefault(stem.casefold(), source.path)) != source.path:
            raise CausalError(
                f"{source.path} and {owner} would give edits of the same name. Rename one."
            )
        return stem

    def split_and_class(self, source: SourceFile, entry: Entry) -> Entry:
        """Return those fields of a pair's entry. A class that is a factor follows the edit."""
        fields: Entry = {"split": source.split} if self._has_splits else {}
        if source.class_name:
            fields |= {"class": source.class_name, "source_class": source.class_name}
        if source.class_factor:
            value = entry["expected"].get(source.class_factor)
            fields["class"] = self._classes.get(value, value)
        return fields

    def copy_stem(self, stem: str, entry: Entry) -> str:
        """Return the path, less its ending, of the source's copy for a pair."""
        # A split must hold all the files that its rows name, and no other path may name a split.
        if self._has_splits and not has_failed(entry):
            return stem.replace("/", f"/{SOURCES}/", 1)
        return f"{SOURCES}/{_mask_split_words(stem)}"

    def _new_stem(self, source: SourceFile) -> str:
        if self._has_splits and not source.split:
            raise CausalError(f"{source.path} is in no split, but this data set has splits.")
        name = PurePosixPath(source.name)
        stem = name.stem
        if self._is_data_set:
            parts = [source.split, *map(_safe_folder, subfolders(source)), _mask_split_words(stem)]
            stem = "/".join(filter(None, parts))
        has_namesake = self._namesakes[normalize_name(source.name).rpartition(".")[0]] > 1
        return f"{stem}-{name.suffix[1:]}" if has_namesake else stem


def file_for(entry: Entry) -> str:
    """Return where a pair's edit belongs, given its class and its verdict."""
    path = PurePosixPath(slot_of(entry))
    if entry.get("class") != entry.get("source_class") and len(path.parts) > 1:
        folder = _safe_folder(re.sub(r"[^\w -]", "_", entry["class"] or "unknown").strip())
        path = path.parent.with_name(folder) / f"{path.parent.name}-{path.name}"
    return f"{FAILED}/{_mask_split_words(str(path))}" if has_failed(entry) else str(path)


def has_failed(entry: Entry) -> bool:
    """Whether the edit failed its check."""
    return entry["verdict"] == "fail"


def is_mislabelled(entry: Entry) -> bool:
    """Whether the judge is sure that the source does not show one of its stated facts."""
    return bool(entry.get("disputes"))


def fail_if_mislabelled(entry: Entry) -> Entry:
    """Mark a pair as failed if its source is mislabelled, however well the edit shows its plan."""
    if has_failed(entry) or not is_mislabelled(entry):
        return entry
    return entry | {"verdict": "fail", "faults": "; ".join(entry["disputes"])}


def _mask_split_words(name: str) -> str:
    """The `datasets` library takes steam_train.png for a whole split, but not steam_Train.png."""
    return SPLIT_WORD.sub(lambda word: word[0].title(), name)


def _safe_folder(name: str) -> str:
    is_reserved = name.casefold() in (SOURCES, FAILED)
    return _mask_split_words(name) + ("_" if is_reserved else "")
