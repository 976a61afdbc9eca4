"""Writes a run's folder as a data set of pairs, in the layout of Hugging Face's imagefolder.

Rows are kept in *groups* with a label file each: a split's name, "" without splits, or `FAILED`.
"""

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
from .layout import FAILED, SOURCES, fail_if_mislabelled, has_failed, relocated
from .manifest import Entry, Manifest, graph_digest

LabelRow = dict[str, Any]
_CellType = Any  # None while unknown, a type's name, a list of one type, or a dict of types.

FAILED_LABELS = f"{FAILED}.jsonl"
_PATH_COLUMNS = ("file_name", "source_file_name")
_PATH_SUFFIXES = ("file_name", "file_names")  # `datasets` opens the files in such a column.
_RESERVED_COLUMNS = ("image", "source", "verdict", "variation", "prompt", "original_name")
_RESERVED_FOR_FACTORS = re.compile("|".join([*_RESERVED_COLUMNS, "source_.*", ".*file_names?"]))
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:]+Z?)?")  # Arrow reads these as timestamps.
_WIDER_TYPES = {frozenset(("int", "float")): "float", frozenset(("date", "str")): "str"}


def check_output_folder(manifest: Manifest, metadata: Path | None, splits: Collection[str]) -> None:
    """Refuse a folder in which the labels or the copies could replace the user's own files."""
    folder, ours = manifest.folder, manifest.splits and {*manifest.splits, FAILED}
    for group in {"", FAILED, *splits}:
        path = _labels_path(folder, group)
        if path.exists() and (group not in ours or (metadata and path.samefile(metadata))):
            raise CausalError(f"The data set's labels would replace {path}. Use another --out.")
    for sources in {folder / split / SOURCES for split in ("", *splits)}:
        for file in walk_pictures(sources) if sources.exists() else ():
            if file.relative_to(folder).as_posix() not in manifest.copies:
                raise CausalError(
                    f"A data set copies its sources into {sources}, which already holds "
                    f"{file.name}. Use another --out."
                )


def write_labels(manifest: Manifest, graph: Graph) -> dict[str, LabelRow]:
    """Write a row for every pair, whichever run made it, and return the rows by file."""
    folder, splits = manifest.folder, manifest.splits - {"", FAILED}
    new_rows, group_of = {}, {}
    for entry, new_row in _Labeller(manifest, graph).rows():
        if new_row:
            new_rows[entry["file"]] = new_row
        if new_row or (folder / entry["file"]).exists():
            group_of[entry["file"]] = FAILED if has_failed(entry) else entry.get("split", "")
    stored = [each for each in sorted({"", FAILED, *splits}) if _labels_path(folder, each).exists()]
    # Rows keep their order, and those of another graph stay as they are.
    old_rows = (row for group in stored for row in _read_rows(folder, group))
    rows = {row["file_name"]: new_rows.get(row["file_name"], row) for row in old_rows} | new_rows
    rows = {file: row for file, row in rows.items() if file in group_of}
    # With no label file at all, `datasets` would load every picture.
    groups = {group: list[LabelRow]() for group in (stored if splits else ["", *stored])}
    for file, row in rows.items():
        groups.setdefault(group_of[file], []).append(row)
    failed = {FAILED: groups.pop(FAILED)} if FAILED in groups else {}
    for group, typed_rows in (unify_types(groups) | unify_types(failed)).items():
        _write_rows(folder, group, typed_rows)
    return rows


def _labels_path(folder: Path, group: str) -> Path:
    return folder / (FAILED_LABELS if group == FAILED else Path(group, "metadata.jsonl"))


def _read_rows(folder: Path, group: str) -> Iterator[LabelRow]:
    """Yield a group's stored rows, with their paths made relative to the data set."""
    path, split = _labels_path(folder, group), "" if group == FAILED else group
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


def _write_rows(folder: Path, group: str, rows: Iterable[LabelRow]) -> None:
    path, prefix = _labels_path(folder, group), "" if group == FAILED else f"{group}/"
    rows = (row | {key: row[key].removeprefix(prefix) for key in _PATH_COLUMNS} for row in rows)
    data = b"".join(f"{json.dumps(row)}\n".encode() for row in rows)
    if not path.exists() or read_bytes(path) != data:
        atomic_write(path, data)


class _Labeller:
    """Makes the rows of the pairs that were made with one graph."""

    def __init__(self, manifest: Manifest, graph: Graph) -> None:
        self._manifest, self._graph, self._columns = manifest, graph, _factor_columns(graph)
        self._sha256 = graph_digest(graph)
        self._transfer = LabelTransfer(graph, self._pairs())
        self._spellings: dict[tuple[str, str], str] = {}

    def rows(self) -> Iterator[tuple[Entry, LabelRow]]:
        """Move each edit that is in the wrong folder, and then yield every pair with its row.

        A pair of another graph, or whose file has changed, gets an empty row.
        """
        changed_columns, moves = set[str](), []
        for entry in self._pairs():
            labels, updated = self._transfer.changed_labels(entry), fail_if_mislabelled(entry)
            changed_columns |= labels.keys()
            if "class" in entry and entry["class"] in (None, entry["source_class"]):
                updated = updated | {"class": labels.get(CLASS, entry["source_class"])}
            if updated != entry and self._manifest.is_intact(entry):
                moves.append(updated)
        for entry in moves:
            self._move(entry)
        for entry in self._manifest.pairs():
            if entry["graph_sha256"] == self._sha256 and self._manifest.is_intact(entry):
                labels = {key: entry["columns"].get(key) for key in changed_columns}
                yield entry, self._row(entry, labels | self._transfer.changed_labels(entry))
            else:
                yield entry, {}

    def _pairs(self) -> Iterator[Entry]:
        return (each for each in self._manifest.pairs() if each["graph_sha256"] == self._sha256)

    def _move(self, entry: Entry) -> None:
        moved, folder = relocated(entry), self._manifest.folder
        old, new = folder / entry["file"], folder / moved["file"]
        if new != old and new.exists():
            raise CausalError(f"{old} belongs at {new}. Move that file, and run again.")
        self._manifest.add(moved)
        try:
            new.parent.mkdir(parents=True, exist_ok=True)
            retry_if_locked(old.replace, new)
        except OSError as error:
            raise write_error(new, error) from error
        with suppress(OSError):
            old.parent.rmdir()

    def _row(self, entry: Entry, changed_labels: LabelRow) -> LabelRow:
        """Return a pair's row. For each changed label, the source's goes in a column beside it."""
        row = {"file_name": entry["file"], "source_file_name": entry["source_copy"]}
        for prefix, facts in (("", entry["expected"]), ("source_", entry["facts"])):
            for name, column in self._columns.items():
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
    visible = [name for name, factor in graph.factors.items() if not factor.hidden]
    columns = {name: name for name in visible if not _RESERVED_FOR_FACTORS.fullmatch(name)}
    for name in (name for name in visible if name not in columns):
        column = f"{name}_label"
        while _with_source_columns(columns.values()) & _with_source_columns([column]):
            column += "_label"
        columns[name] = column
    return {name: columns[name] for name in visible}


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
