"""A run's folder as a data set of pairs, in the layout of Hugging Face's imagefolder.

Which of a source's labels are still true of its edit.

The graph says nothing of a class or a column that is no factor. So one is withheld from an edit if
its words, or its spread over the sources, tie it to a factor that the edit may have changed.

Rows whose columns each have one type in every split, without which `datasets` loads nothing.
"""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, reduce
from pathlib import Path, PurePosixPath
from sys import intern
from typing import Any

from ..errors import CausalError
from ..graph import Facts, Graph
from ..pictures.files import read_bytes, write_error, write_whole
from ..pictures.listing import pictures_under
from ..text.files import patiently
from ..text.phrasing import fold
from .labelled import mentions, value_named
from .layout import FAILED, SOURCES, FolderLayout, has_failed, set_apart
from .manifest import Manifest, graph_digest

CLASS = "\0class"
"""The key of the class folder, which no column can have."""
CLASS_HEADINGS = ("label", "labels", "class", "class name", "category", "target", "y")
MOST_CELLS = 10_000
"""Of one column that are counted. One with more is a name or a measurement."""
TIED = 0.6
"""Sources that agree in one of two things differ in the other at most this often, as a share of
how often any two sources do."""


class CarriedLabels:
    def __init__(self, graph: Graph, entries: Iterable[Mapping[str, Any]]) -> None:
        self._graph, self._descendants = graph, cache(graph.descendants)
        self._cells: dict[str, dict[str, Any]] = defaultdict(dict)
        """For each column, its cells by their text."""
        self._counts: dict[tuple[str, str], Counter[tuple[str, str]]] = defaultdict(Counter)
        """For a column and a factor, how many sources have each cell with each value."""
        counted = set()
        for entry in (entry for entry in entries if entry["source"] not in counted):
            counted.add(entry["source"])
            for key, cell in _cells_of(entry):
                if len(cells := self._cells[key]) < MOST_CELLS or _text(cell) in cells:
                    cells[text := _text(cell)] = cell
                    for name, value in entry["facts"].items():
                        self._counts[key, name][text, value] += 1
        self._is_tied: Callable[[str, str], bool] = cache(self._find_tie)
        self._factor_of = cache(self._find_factor)

    def after(self, entry: Mapping[str, Any]) -> dict[str, Any]:
        """The cells that are not the source's: of the class that is now shown, or None."""
        moved, found = self._moved(entry), dict[str, Any]()
        for key, cell in _cells_of(entry):
            name, classes = self._factor_of(key)
            if name in moved:
                new = entry["expected"].get(name)
                found[key] = classes.get(new, new if isinstance(cell, str) else None)
            elif not name and any(self._depends(key, cell, each) for each in moved):
                found[key] = None
        return found

    def _moved(self, entry: Mapping[str, Any]) -> set[str]:
        """Also the consequences whose old or new value is not known."""
        old, new = entry["facts"], entry["expected"]
        changed = frozenset(name for name, value in new.items() if old.get(name) != value)
        reached = changed | self._descendants(changed)
        return {name for name in reached if name in changed or name not in new}

    def _depends(self, key: str, cell: Any, name: str) -> bool:
        return self._is_tied(key, name) or mentions(_text(cell), self._graph.factors[name])

    def _find_tie(self, key: str, name: str) -> bool:
        factor, cells, counts = self._graph.factors[name], self._cells[key], self._counts[key, name]
        if not _is_class(key):
            return mentions(key, factor) or _predicts(counts) or _predicts(_swapped(counts))
        if 2 * sum(mentions(text, factor) for text in cells) >= len(cells):
            return True
        # With one class, or one source to each, nothing shows that the class is not the factor.
        values = len({value for _, value in counts})
        is_untold = len(cells) == 1 if values == 1 else counts.total() == len(cells)
        return is_untold or _predicts(counts) or _predicts(_swapped(counts))

    def _find_factor(self, key: str) -> tuple[str, dict[str, Any]]:
        """The one factor whose values most of a column's classes are, and each value's class."""
        found, cells = [], self._cells[key]
        for name, factor in self._graph.factors.items() if _is_class(key) else ():
            counts = self._counts[key, name]
            factor = factor.with_values(value for _, value in counts)
            values = {text: value for text in cells if (value := value_named(factor, text))}
            named = sum(count for (text, _), count in counts.items() if text in values)
            borne_out = sum(counts[pair] for pair in values.items())
            if 2 * len(values) >= len(cells) and 3 * borne_out > 2 * named:
                found.append((name, {value: cells[text] for text, value in values.items()}))
        return found[0] if len(found) == 1 else ("", {})


def _cells_of(entry: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    cells = {CLASS: entry.get("source_class"), **entry.get("columns", {})}
    return ((k, cell) for k, cell in cells.items() if cell is not None and fold(k) != "split")


def _is_class(key: str) -> bool:
    return key == CLASS or fold(key) in CLASS_HEADINGS


def _text(cell: Any) -> str:
    return cell if isinstance(cell, str) else json.dumps(cell, ensure_ascii=False)


def _swapped(counts: Counter[tuple[str, str]]) -> Counter[tuple[str, str]]:
    return Counter({(second, first): count for (first, second), count in counts.items()})


def _predicts(counts: Counter[tuple[str, str]]) -> bool:
    """Whether the first of each pair predicts the second. Pairs of sources are counted, and not
    majorities, since in a small class some value is the majority by chance."""

    def agreeing(part: Callable[[tuple[str, str]], Hashable]) -> int:
        totals = Counter[Hashable]()
        for pair, count in counts.items():
            totals[part(pair)] += count
        return sum(total * (total - 1) for total in totals.values())

    in_first, in_both = agreeing(lambda pair: pair[0]), agreeing(lambda pair: pair)
    everyone, in_second = agreeing(lambda _: None), agreeing(lambda pair: pair[1])
    if not in_first or everyone == in_second:
        return False
    return 1 - in_both / in_first <= TIED * (1 - in_second / everyone)


LabelRow = dict[str, Any]
Shape = Any
"""None while no value shows it, a name, a list of one shape, or a dict of them."""

_MIXED = "mixed"
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:]+Z?)?")
"""Arrow reads a column of these as times."""
_WIDER = {frozenset(("int", "float")): "float", frozenset(("date", "str")): "str"}


def conformed(splits: Mapping[str, Sequence[LabelRow]]) -> dict[str, Iterator[LabelRow]]:
    """A column whose type would differ, as when one split leaves it empty, is written as text."""
    columns = {
        key: _column(
            {split: [row.get(key) for row in rows] for split, rows in splits.items() if rows}
        )
        for key in dict.fromkeys(key for rows in splits.values() for row in rows for key in row)
    }

    def rows_of(split: str) -> Iterator[LabelRow]:
        for at in range(len(splits[split])):
            yield {key: cells[split][at] for key, cells in columns.items()}

    return {split: rows_of(split) for split in splits}


def not_a_picture(key: str) -> str:
    """`datasets` would open the cells under a heading that ends so."""
    return f"{key}_text" if key.endswith(("file_name", "file_names")) else key


def _column(cells: Mapping[str, list[Any]]) -> dict[str, list[Any]]:
    whole = _shape([cell for column in cells.values() for cell in column])[0]
    if not _is_mixed(whole):
        made = {split: [_cast(cell, whole) for cell in column] for split, column in cells.items()}
        first, *others = map(_shape, made.values())
        if all(shape == first for shape in others):
            return made
    return {split: list(map(_as_text, column)) for split, column in cells.items()}


def _shape(value: Any) -> Shape:
    if isinstance(value, dict):
        return {key: _shape(each) for key, each in value.items()}
    if isinstance(value, list):
        return [reduce(_merged, (_shape(each) for each in value), None)]
    if isinstance(value, str):
        return "date" if _DATE.fullmatch(value) else "str"
    if type(value) is int and abs(value) >= 2**63:
        return _MIXED
    is_blank = value is None or (isinstance(value, float) and not math.isfinite(value))
    return None if is_blank else type(value).__name__


def _merged(one: Shape, other: Shape) -> Shape:
    if one is None or other is None or one == other:
        return other if one is None else one
    if isinstance(one, dict) and isinstance(other, dict):
        return {key: _merged(one.get(key), other.get(key)) for key in one | other}
    if isinstance(one, list) and isinstance(other, list):
        return [_merged(one[0], other[0])]
    return _WIDER.get(frozenset(map(str, (one, other))), _MIXED)


def _is_mixed(shape: Shape) -> bool:
    parts = shape.values() if isinstance(shape, dict) else shape if isinstance(shape, list) else ()
    return shape == _MIXED or any(map(_is_mixed, parts))


def _cast(value: Any, shape: Shape) -> Any:
    if _shape(value) is None:
        return None
    if isinstance(shape, dict):
        return {not_a_picture(key): _cast(value.get(key), each) for key, each in shape.items()}
    if isinstance(shape, list):
        return [_cast(each, shape[0]) for each in value]
    return float(value) if shape == "float" else value


def _as_text(value: Any) -> str:
    if _shape(value) in (None, "str"):  # A date is quoted, or it would be read as a time.
        return value if isinstance(value, str) else ""
    return json.dumps(value, ensure_ascii=False)


LABELS, FAILED_LABELS = "metadata.jsonl", f"{FAILED}.jsonl"
_PATHS = ("file_name", "source_file_name")
_OWN_COLUMNS = ("image", "source", "verdict", "variation", "prompt", "original_name")


class DataSet:
    """The copies of the sources, which make the folder whole by itself, and the labels."""

    def __init__(self, manifest: Manifest, graph: Graph) -> None:
        self._manifest, self._graph, self._folder = manifest, graph, manifest.path.parent
        self._spellings: dict[tuple[str, str], str] = {}
        self.copies: dict[str, str] = {}
        """The digest of the source behind each."""
        self._splits = set[str]()
        for entry in (entry for entry in manifest.entries() if "source_copy" in entry):
            self.copies[entry["source_copy"]] = entry["source_sha256"]
            self._splits.add(entry.get("split", ""))

    def check_folder(self, metadata: Path | None, splits: Collection[str]) -> None:
        """Refuse a folder in which the labels or the copies could replace somebody's own."""
        for split in {"", *splits}:
            labels, sources = self._folder / split / LABELS, self._folder / split / SOURCES
            for path in (labels, self._folder / FAILED_LABELS):
                is_ours = split in self._splits if path == labels else bool(self._splits)
                if path.exists() and (not is_ours or (metadata and path.samefile(metadata))):
                    raise CausalError(
                        f"The data set's labels would replace {path}. Use another --out."
                    )
            for file in pictures_under(sources) if sources.exists() else ():
                name = file.relative_to(self._folder).as_posix()
                if name not in self._manifest.copies:
                    raise CausalError(
                        f"A data set copies its sources into {sources}, which already holds "
                        f"{file.name}. Use another --out."
                    )

    def copy_name(self, stem: str, ending: str, sha256: str) -> str:
        """Other pairs keep their copy if the source has changed since."""
        is_free = self.copies.setdefault(f"{stem}{ending}", sha256) == sha256
        return f"{stem}{ending}" if is_free else f"{stem}-{sha256[:8]}{ending}"

    def write_labels(self) -> dict[str, LabelRow]:
        """Every pair in the folder keeps a row, whichever run made it. Returns the rows by file.

        A failed pair's row is kept apart, so that the usual load has only sound ones.
        """
        carried = CarriedLabels(self._graph, self._own_entries())
        altered = self._settle(carried)
        paths = {key: self._labels_of(key) for key in ("", FAILED, *self._splits)}
        before = {key: read_bytes(path) for key, path in paths.items() if path.exists()}
        earlier = (row for k, data in before.items() for row in _rows_in(data, paths[k], k))
        placed = self._placed(earlier, carried, altered)
        groups: dict[str, list[LabelRow]] = {key: [] for key in before}
        for key, row in placed.values():
            groups.setdefault(key, []).append(row)
        if not any(entry.get("split") for entry in self._manifest.entries()):
            groups.setdefault("", [])  # With no labels at all, `datasets` would load every picture.
        failed = conformed({FAILED: groups.pop(FAILED)} if FAILED in groups else {})
        for key, rows in (conformed(groups) | failed).items():
            lead = "" if key in ("", FAILED) else f"{key}/"
            own = (row | {name: row[name].removeprefix(lead) for name in _PATHS} for row in rows)
            lines = b"".join(f"{json.dumps(row)}\n".encode() for row in own)
            if lines != before.get(key):
                write_whole(self._labels_of(key), lines)
        return {file: row for file, (_, row) in placed.items()}

    def _labels_of(self, group: str) -> Path:
        return self._folder / (FAILED_LABELS if group == FAILED else Path(group, LABELS))

    def _own_entries(self) -> Iterator[dict[str, Any]]:
        ours = graph_digest(self._graph)
        return (e for e in self._manifest.entries() if "columns" in e and e["graph_sha256"] == ours)

    def _settle(self, carried: CarriedLabels) -> set[str]:
        """Move each edit whose folder is no longer true of it, now that all sources are known.

        Returns the columns in which some edit does not have its source's cell.
        """
        altered, moves = set[str](), []
        for entry in self._own_entries():
            cells, new = carried.after(entry), set_apart(entry)
            altered |= cells.keys()
            if "class" in entry and entry["class"] in (None, entry["source_class"]):
                new = new | {"class": cells.get(CLASS, entry["source_class"])}
            if new != entry and self._manifest.entry_of(entry["file"]):
                moves.append(new)
        for entry in moves:
            slot, old = entry.get("slot", entry["file"]), self._folder / entry["file"]
            file = FolderLayout.file_of(slot, entry)
            if (path := self._folder / file) != old and path.exists():
                raise CausalError(f"{old} belongs at {path}. Move that file, and run again.")
            self._manifest.add(entry | {"file": file, "slot": slot})
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                patiently(old.replace, path)
            except OSError as error:
                raise write_error(path, error) from error
            with suppress(OSError):
                old.parent.rmdir()
        return altered

    def _placed(
        self, earlier: Iterable[LabelRow], carried: CarriedLabels, altered: Collection[str]
    ) -> dict[str, tuple[str, LabelRow]]:
        """Each row with its group, in their earlier order. Another graph's stays as it is."""
        ours, columns = graph_digest(self._graph), _columns(self._graph)
        made, groups = {}, {}
        for entry in self._manifest.entries():
            if "source_copy" in entry and (self._folder / (file := entry["file"])).exists():
                groups[file] = FAILED if has_failed(entry) else entry.get("split", "")
                if entry["graph_sha256"] == ours and self._manifest.entry_of(file):
                    cells = {key: entry.get("columns", {}).get(key) for key in altered}
                    made[file] = _shared(self._row(entry, columns, cells | carried.after(entry)))
        rows = {row["file_name"]: made.get(row["file_name"]) or row for row in earlier} | made
        return {file: (groups[file], row) for file, row in rows.items() if file in groups}

    def _row(self, entry: dict[str, Any], columns: dict[str, str], after: LabelRow) -> LabelRow:
        """A column that is in `after` has that cell, and the source's goes beside it."""

        def label(name: str, value: str | None) -> str | float | None:
            if value is None or self._graph.factors[name].scale:
                return value and float(value)
            return self._spellings.setdefault((name, fold(value)), value)

        def labels(values: Facts, prefix: str = "") -> LabelRow:
            return {prefix + c: label(name, values.get(name)) for name, c in columns.items()}

        row = {
            "file_name": entry["file"],
            "source_file_name": entry["source_copy"],
            **labels(entry["expected"]),
            **labels(entry["facts"], "source_"),
            "variation": entry["variation"],
            "prompt": entry["target_prompt"],
            "verdict": entry["verdict"],
        }
        if "columns" not in entry:
            return row
        row["original_name"] = entry["source"]
        if "class" in entry:
            name = "label"
            while not _both([name]).isdisjoint({*row, *entry["columns"]}):
                name = f"folder_{name}"
            row |= {name: entry["class"], f"source_{name}": entry["source_class"]}
        for key, cell in entry["columns"].items():
            name = not_a_picture(key if key.strip("_") else "index")
            while name in row or name in _OWN_COLUMNS:
                name = f"original_{name}"
            row[name] = after.get(key, cell)
            if key in after:
                while name in row or name in entry["columns"]:
                    name = f"source_{name}"
                row[name] = cell
        return row


def _shared(row: LabelRow) -> LabelRow:
    """Most of a million rows' texts are the same few."""
    return {intern(key): intern(v) if isinstance(v, str) else v for key, v in row.items()}


def _rows_in(labels: bytes, path: Path, group: str) -> Iterator[LabelRow]:
    split = "" if group == FAILED else group
    for number, line in enumerate(labels.splitlines(), 1):
        try:
            if line.strip():
                row = json.loads(line)
                yield row | {name: str(PurePosixPath(split, row[name])) for name in _PATHS}
        except (ValueError, KeyError, TypeError):
            raise CausalError(
                f"{path}, line {number}, is not a row of labels. Mend or delete that line, and "
                "run again: the edits are kept."
            ) from None


def _columns(graph: Graph) -> dict[str, str]:
    """Each visible factor's column. Its value before the edit is under source_ and the same."""
    visible = [name for name, factor in graph.factors.items() if not factor.hidden]
    columns = {name: name for name in visible if not _is_reserved(name)}
    for name in (name for name in visible if name not in columns):
        column = f"{name}_label"
        while not _both(columns.values()).isdisjoint(_both([column])):
            column += "_label"
        columns[name] = column
    return {name: columns[name] for name in visible}


def _both(columns: Iterable[str]) -> set[str]:
    return {prefix + column for column in columns for prefix in ("", "source_")}


def _is_reserved(name: str) -> bool:
    return (
        name in _OWN_COLUMNS
        or name.startswith("source_")
        or name.endswith(("file_name", "file_names"))
    )
