"""Names a run's files, and decides which folder each goes in.

An edit's *slot* is STEM_N.png, where the stem comes from its source and N is its variation. In a
data set, its file may then move to the folder of its new class, or to failed/.
"""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from ..errors import CausalError
from ..pictures.listing import normalize_name
from .manifest import Entry, Manifest, slot_of
from .sources import SPLIT_WORD, SourceFile, subfolders

SOURCES = "sources"  # The folder of a data set's copies of its sources.
FAILED = "failed"  # The folder of the edits that failed their check.
_DISPUTE = re.compile(r"(The facts say .+, but the judge sees .+?)\. The")  # As a warning has it.


class FolderLayout:
    """The names for one run. A source that the manifest knows keeps the name that it has there."""

    def __init__(
        self,
        manifest: Manifest,
        sources: Sequence[SourceFile],
        is_data_set: bool,
        ending: str = ".png",
    ) -> None:
        self.is_data_set, self.ending, self._copies = is_data_set, ending, manifest.copies
        first = next(manifest.entries(), None)
        self._has_splits = bool(first.get("split") if first else sources and sources[0].split)
        self._known_stems = {
            (entry.get("split", ""), entry["source"]): _stem_of(entry)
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

    def as_pair(self, entry: Entry, source: SourceFile, copy_suffix: str) -> Entry:
        """Add a data set's fields to a new entry. A class that is a factor follows the edit."""
        entry = fail_if_mislabelled(entry)
        fields: Entry = {"split": source.split} if self._has_splits else {}
        if source.class_name:
            fields |= {"class": source.class_name, "source_class": source.class_name}
        if source.class_factor:
            value = entry["expected"].get(source.class_factor)
            fields["class"] = self._classes.get(value, value)
        fields["source_copy"] = self._copy_name(entry, copy_suffix)
        return relocated(entry | fields | {"columns": dict(source.columns)})

    def _copy_name(self, entry: Entry, suffix: str) -> str:
        stem, sha256 = _stem_of(entry), entry["source_sha256"]
        # A split must hold all the files that its rows name, and no other path may name a split.
        if self._has_splits and not has_failed(entry):
            stem = stem.replace("/", f"/{SOURCES}/", 1)
        else:
            stem = f"{SOURCES}/{_mask_split_words(stem)}"
        # If the source has changed, older pairs keep the older copy.
        is_free = self._copies.get(stem + suffix, sha256) == sha256
        return stem + suffix if is_free else f"{stem}-{sha256[:8]}{suffix}"

    def _new_stem(self, source: SourceFile) -> str:
        if self._has_splits and not source.split:
            raise CausalError(f"{source.path} is in no split, but this data set has splits.")
        name = PurePosixPath(source.name)
        stem = name.stem
        if self.is_data_set:
            parts = [source.split, *map(_safe_folder, subfolders(source)), _mask_split_words(stem)]
            stem = "/".join(filter(None, parts))
        has_namesake = self._namesakes[normalize_name(source.name).rpartition(".")[0]] > 1
        return f"{stem}-{name.suffix[1:]}" if has_namesake else stem


def relocated(entry: Entry) -> Entry:
    """Return a pair's entry with the file at which it belongs, given its class and its verdict."""
    path = PurePosixPath(slot := slot_of(entry))
    if entry.get("class") != entry.get("source_class") and len(path.parts) > 1:
        folder = _safe_folder(re.sub(r"[^\w -]", "_", entry["class"] or "unknown").strip())
        path = path.parent.with_name(folder) / f"{path.parent.name}-{path.name}"
    file = f"{FAILED}/{_mask_split_words(str(path))}" if has_failed(entry) else str(path)
    return entry if file == entry["file"] else entry | {"file": file, "slot": slot}


def has_failed(entry: Entry) -> bool:
    """Whether the edit failed its check."""
    return entry["verdict"] == "fail"


def disputed_facts(entry: Entry) -> list[str]:
    """Describe each stated fact that the judge is sure the source does not show."""
    return [match[1] for match in map(_DISPUTE.match, entry.get("warnings", ())) if match]


def fail_if_mislabelled(entry: Entry) -> Entry:
    """Mark a pair as failed if its source is mislabelled, however well the edit shows its plan."""
    if has_failed(entry) or not (disputes := disputed_facts(entry)):
        return entry
    return entry | {"verdict": "fail", "faults": "; ".join(disputes)}


def _stem_of(entry: Entry) -> str:
    return slot_of(entry).rpartition("_")[0]


def _mask_split_words(name: str) -> str:
    """The `datasets` library takes steam_train.png for a whole split, but not steam_Train.png."""
    return SPLIT_WORD.sub(lambda word: word[0].title(), name)


def _safe_folder(name: str) -> str:
    is_reserved = name.casefold() in (SOURCES, FAILED)
    return _mask_split_words(name) + ("_" if is_reserved else "")
