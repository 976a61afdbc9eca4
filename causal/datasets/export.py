"""Writes a run's folder as a data set of pairs, in the layout of Hugging Face's imagefolder."""

import json
import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from pathlib import Path, PurePosixPath
from sys import intern
from typing import Any

from ..errors import CausalError
from ..graph import Graph
from ..pictures.files import atomic_write, read_bytes, write_error
from ..pictures.listing import walk_pictures
from ..text.files import retry_if_locked
from ..text.phrasing import fold
from .labels import CLASS, LabelTransfer, cell_text
from .layout import FAILED, SOURCES, fail_if_mislabelled, file_for, has_failed
from .manifest import Entry, Manifest, graph_digest, slot_of

LabelRow = dict[str, Any]
_CellType = Any  # None while unknown, a type's name, a list of one type, or a dict of types.

FAILED_LABELS = f"{FAILED}.jsonl"
_PATH_COLUMNS = ("file_name", "source_file_name")
_PATH_SUFFIXES = ("file_name", "file_names")  # `datasets` opens the files in such a column.
_RESERVED_COLUMNS = ("image", "source", "verdict", "variation", "prompt", "original_name")
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:]+Z?)?")  # Arrow reads these as timestamps.
_WIDER_TYPES = {frozenset(("int", "float")): "float", frozenset(("date", "str")): "str"}


class DataSet:
    """The label files of a run's folder, and the copies of sources that make it self-contained.

    Rows are kept in *groups* with a file each: a split's name, "" without splits, or `FAILED`.
    """

    def __init__(self, manifest: Manifest, graph: Graph) -> None:
        self._manifest, self._graph, self._folder = manifest, graph, manifest.folder
        self._graph_digest, self._factor_columns = graph_digest(graph), _factor_columns(graph)
        self._spellings: dict[tuple[str, str], str] = {}
        self.copies: dict[str, str] = {}  # The digest of the source behind each copy.
        self._groups = set[str]()  # Those whose files an earlier run may have written.
        for entry in self._pairs():
            self.copies[entry["source_copy"]] = entry["source_sha256"]
            self._groups |= {entry.get("split", ""), FAILED}

    def check_folder(self, metadata: Path | None, splits: Collection[str]) -> None:
        """Refuse a folder in which the labels or the copies could replace the user's own files."""
        for group in {"", FAILED, *splits}:
            path = self._labels_path(group)
            if path.exists() and (
                group not in self._groups or (metadata and path.samefile(metadata))
            ):
                raise CausalError(f"The data set's labels would replace {path}. Use another --out.")
        for sources in {self._folder / split / SOURCES for split in ("", *splits)}:
            for file in walk_pictures(sources) if sources.exists() else ():
                if file.relative_to(self._folder).as_posix() not in self._manifest.copies:
                    raise CausalError(
                        f"A data set copies its sources into {sources}, which already holds "
                        f"{file.name}. Use another --out."
                    )

    def copy_name(self, stem: str, ending: str, sha256: str) -> str:
        """Name a source's copy. If the source has changed, older pairs keep the older copy."""
        is_free = self.copies.setdefault(f"{stem}{ending}", sha256) == sha256
        return f"{stem}{ending}" if is_free else f"{stem}-{sha256[:8]}{ending}"

    def write_labels(self) -> dict[str, LabelRow]:
        """Write a row for every pair, whichever run made it, and return the rows by file."""
        transfer = LabelTransfer(self._graph, filter(self._has_our_graph, self._pairs()))
        changed_columns = self._reclassify(transfer)
        group_of, new_rows, has_splits = {}, {}, False
        for entry in self._pairs():
            has_splits |= "split" in entry
            if (self._folder / (file := entry["file"])).exists():
                group_of[file] = FAILED if has_failed(entry) else entry.get("split", "")
                if self._has_our_graph(entry) and self._manifest.verified_entry(file):
                    labels = {key: entry["columns"].get(key) for key in changed_columns}
                    new_rows[file] = self._row(entry, labels | transfer.changed_labels(entry))
        # Rows keep their order, and those of another graph stay as they are.
        stored = [each for each in {"", FAILED, *self._groups} if self._labels_path(each).exists()]
        old_rows = (row for group in sorted(stored) for row in self._read_rows(group))
        rows = {
            row["file_name"]: new_rows.get(row["file_name"], row) for row in old_rows
        } | new_rows
        rows = {file: row for file, row in rows.items() if file in group_of}
        # With no label file at all, `datasets` would load every picture.
        groups: dict[str, list[LabelRow]] = {
            g: [] for g in (stored if has_splits else ["", *stored])
        }
        for file, row in rows.items():
            groups.setdefault(group_of[file], []).append(row)
        failed = {FAILED: groups.pop(FAILED)} if FAILED in groups else {}
        for group, typed_rows in (unify_types(groups) | unify_types(failed)).items():
            self._write_rows(group, typed_rows)
        return rows

    def _pairs(self) -> Iterator[Entry]:
        return (entry for entry in self._manifest.entries() if "source_copy" in entry)

    def _has_our_graph(self, entry: Entry) -> bool:
        return entry["graph_sha256"] == self._graph_digest

    def _labels_path(self, group: str) -> Path:
        return self._folder / (FAILED_LABELS if group == FAILED else Path(group, "metadata.jsonl"))

    def _read_rows(self, group: str) -> Iterator[LabelRow]:
        """Yield a group's stored rows, with their paths made relative to the data set."""
        path, split = self._labels_path(group), "" if group == FAILED else group
        for number, line in enumerate(read_bytes(path).splitlines(), 1):
            try:
                if line.strip():
                    row = json.loads(line)
                    yield row | {key: str(PurePosixPath(split, row[key])) for key in _PATH_COLUMNS}
            except (ValueError, KeyError, TypeError):
                raise CausalError(
                    f"{path}, line {number}, is not a row of labels. Mend or delete that line, and "
                    "run again: the edits are kept."
                ) from None

    def _write_rows(self, group: str, rows: Iterable[LabelRow]) -> None:
        path, prefix = self._labels_path(group), "" if group == FAILED else f"{group}/"
        rows = (row | {key: row[key].removeprefix(prefix) for key in _PATH_COLUMNS} for row in rows)
        data = b"".join(f"{json.dumps(row)}\n".encode() for row in rows)
        if not path.exists() or read_bytes(path) != data:
            atomic_write(path, data)

    def _reclassify(self, transfer: LabelTransfer) -> set[str]:
        """Move each edit that is in the wrong folder, and return the columns that edits change."""
        changed_columns, moves = set[str](), []
        for entry in filter(self._has_our_graph, self._pairs()):
            labels, updated = transfer.changed_labels(entry), fail_if_mislabelled(entry)
            changed_columns |= labels.keys()
            if "class" in entry and entry["class"] in (None, entry["source_class"]):
                updated = updated | {"class": labels.get(CLASS, entry["source_class"])}
            if updated != entry and self._manifest.verified_entry(entry["file"]):
                moves.append(updated)
        for entry in moves:
            old, new = self._folder / entry["file"], self._folder / file_for(entry)
            if new != old and new.exists():
                raise CausalError(f"{old} belongs at {new}. Move that file, and run again.")
            self._manifest.add(entry | {"file": file_for(entry), "slot": slot_of(entry)})
            try:
                new.parent.mkdir(parents=True, exist_ok=True)
                retry_if_locked(old.replace, new)
            except OSError as error:
                raise write_error(new, error) from error
            with suppress(OSError):
                old.parent.rmdir()
        return changed_columns

    def _row(self, entry: Entry, changed_labels: LabelRow) -> LabelRow:
        """Return a pair's row. For each changed label, the source's goes in a column beside it."""
        row = {"file_name": entry["file"], "source_file_name": entry["source_copy"]}
        for prefix, facts in (("", entry["expected"]), ("source_", entry["facts"])):
            for name, column in self._factor_columns.items():
                row[prefix + column] = self._factor_cell(name, facts.get(name))
        row |= {"variation": entry["variation"], "prompt": entry["target_prompt"]}
        row |= {"verdict": entry["verdict"], "original_name": entry["source"]}
        if "class" in entry:
            name = "label"
            while _with_source_columns([name]) & {*row, *entry["columns"]}:
                name = f"folder_{name}"
            row |= {name: entry["class"], f"source_{name}": entry["source_class"]}
        for key, cell in entry["columns"].items():
            name = _as_text_column(key if key.strip("_") else "index")
            while name in row or name in _RESERVED_COLUMNS:
                name = f"original_{name}"
            row[name] = changed_labels.get(key, cell)
            if key in changed_labels:
                while name in row or name in entry["columns"]:
                    name = f"source_{name}"
                row[name] = cell
        # A million rows mostly repeat a few strings, so they share them.
        return {intern(key): intern(v) if isinstance(v, str) else v for key, v in row.items()}

    def _factor_cell(self, name: str, value: str | None) -> str | float | None:
        if value is None or self._graph.factors[name].scale:
            return value and float(value)
        return self._spellings.setdefault((name, fold(value)), value)


def _factor_columns(graph: Graph) -> dict[str, str]:
    """Name each visible factor's column, avoiding the names that we or `datasets` reserve."""
    columns = {name: name for name, factor in graph.factors.items() if not factor.hidden}
    reserved = [
        name
        for name in columns
        if name in _RESERVED_COLUMNS or name.startswith("source_") or name.endswith(_PATH_SUFFIXES)
    ]
    taken = _with_source_columns(columns.keys() - reserved)
    for name in reserved:
        columns[name] += "_label"
        while taken & _with_source_columns([columns[name]]):
            columns[name] += "_label"
        taken |= _with_source_columns([columns[name]])
    return columns


def _with_source_columns(columns: Iterable[str]) -> set[str]:
    return {prefix + column for column in columns for prefix in ("", "source_")}


def _as_text_column(key: str) -> str:
    return f"{key}_text" if key.endswith(_PATH_SUFFIXES) else key


def unify_types(splits: Mapping[str, Sequence[LabelRow]]) -> dict[str, Iterator[LabelRow]]:
    """Give each column one type in all splits, without which `datasets` loads nothing.

    A column whose type would differ, as when one split leaves it empty, is converted to text.
    """
    keys = dict.fromkeys(key for rows in splits.values() for row in rows for key in row)
    filled = {split: rows for split, rows in splits.items() if rows}
    columns = {key: _unify_column(filled, key) for key in keys}

    def rows_of(split: str) -> Iterator[LabelRow]:
        for cells in zip(*(column.get(split, ()) for column in columns.values()), strict=True):
            yield dict(zip(keys, cells, strict=True))

    return {split: rows_of(split) for split in splits}


def _unify_column(splits: Mapping[str, Sequence[LabelRow]], key: str) -> dict[str, list[Any]]:
    cells = {split: [row.get(key) for row in rows] for split, rows in splits.items()}
    with suppress(TypeError):
        (common,) = reduce(_common_type, map(_type_of, cells.values()))
        cast = {split: [_cast(cell, common) for cell in column] for split, column in cells.items()}
        first, *others = map(_type_of, cast.values())
        if all(each == first for each in others):
            return cast
    return {split: list(map(_as_text, column)) for split, column in cells.items()}


def _type_of(value: Any) -> _CellType:
    """Return the type that Arrow would infer. Raises TypeError if there is none."""
    if isinstance(value, dict):
        return {key: _type_of(each) for key, each in value.items()}
    if isinstance(value, list):
        return [reduce(_common_type, map(_type_of, value), None)]
    if isinstance(value, str):
        return "date" if _DATE.fullmatch(value) else "str"
    if type(value) is int and abs(value) >= 2**63:
        raise TypeError("The integer is too large for Arrow.")
    return None if _is_blank(value) else type(value).__name__


def _common_type(one: _CellType, other: _CellType) -> _CellType:
    if one is None or other is None or one == other:
        return other if one is None else one
    if isinstance(one, dict) and isinstance(other, dict):
        return {key: _common_type(one.get(key), other.get(key)) for key in one | other}
    if isinstance(one, list) and isinstance(other, list):
        return [_common_type(one[0], other[0])]
    if wider := _WIDER_TYPES.get(frozenset((str(one), str(other)))):
        return wider
    raise TypeError(f"{one} and {other} have no common type.")


def _cast(value: Any, kind: _CellType) -> Any:
    if _is_blank(value):
        return None
    if isinstance(kind, dict):
        return {_as_text_column(key): _cast(value.get(key), each) for key, each in kind.items()}
    if isinstance(kind, list):
        return [_cast(each, kind[0]) for each in value]
    return float(value) if kind == "float" else value


def _as_text(value: Any) -> str:
    if isinstance(value, str) and _DATE.fullmatch(value):
        return json.dumps(value, ensure_ascii=False)  # Quoted, or it would be read as a timestamp.
    return "" if _is_blank(value) else cell_text(value)


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, float) and not math.isfinite(value))
