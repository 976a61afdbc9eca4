"""Reads each picture's facts and other columns from a table, JSON Lines or JSON file."""

import hashlib
import json
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import CausalError, did_you_mean
from ..graph import Factor, Facts, Graph, read_facts
from ..inference.tables.header import find_columns, lines_of
from ..inference.tables.reading import (
    MAX_TABLE_BYTES,
    MISSING_MARKS,
    cell_value,
    check_codes,
    numbered_rows,
)
from ..pictures.listing import PICTURE_SUFFIXES
from ..text.files import read_text
from ..text.phrasing import excerpt, fold, join_and, strip_invisible

Notify = Callable[[str], object]  # Shows the user a warning, or why something was skipped.
Cells = dict[str, Any]
_Record = tuple[str, Cells | str]  # A position in the file, with its cells or its fault.

_FILE_NAME = "file_name"
_FILE_HEADING = re.compile(r"(?:(?:im(?:g|age)|photo|picture|file) ?)+(?:name|path|id)?|path")
_VAGUE_FILE_HEADINGS = {"name": 3, "id": 2, "": 1}  # By priority. CelebA's names have no heading.
_JSON_START = re.compile(r"(?:\s*(?:```|#|//).*\n)*\s*[{\[]")  # After any comments or code fence.
# A number or a collection whose text loses nothing by being parsed, as 007 would.
_LITERAL = re.compile(r"-?(?:0|[1-9]\d{0,17})(?:\.\d+(?:e[-+]?\d+)?)?|\[.*\]|\{.*\}", re.DOTALL)


class Row(NamedTuple):
    """What a metadata file says of one picture."""

    file_name: str
    facts: Facts
    columns: Cells  # The cells that belong to no factor.


def key_for_name(name: str) -> int:
    """Return the key that seeds a picture's draws and noise, however its accents are encoded."""
    normalized = unicodedata.normalize("NFC", name).encode(errors="surrogatepass")
    return int(hashlib.sha256(normalized).hexdigest()[:12], 16)


def read_metadata(path: Path, graph: Graph, skip: Notify, warn: Notify) -> list[Row]:
    """Return a row for each picture, and report bad rows to `skip`. NaN states no fact."""
    text = read_text(path, "The metadata", MAX_TABLE_BYTES)
    is_json = _JSON_START.match(text)
    records = _json_records(text) if is_json else list(_table_records(text, graph))
    readable = [cells for _, cells in records if isinstance(cells, dict)]
    headings, spellings = _file_headings(readable, graph), _value_spellings(readable, graph)
    by_file: dict[str, list[Row]] = defaultdict(list)
    first_positions, conflicting = dict[str, str](), set[str]()
    for position, cells in records:
        try:
            row = _parse_row(cells, graph, headings, spellings)
        except CausalError as error:
            skip(f"{path}, {position}: {error}")
            continue
        group, first = by_file[row.file_name], first_positions.setdefault(row.file_name, position)
        if group and group[0].facts != row.facts:
            conflicting.add(row.file_name)
            skip(f"{path}, {position}: {first} gives {row.file_name} other facts. Remove one.")
        elif row not in group:
            group.append(row)
    groups = [group for name, group in by_file.items() if name not in conflicting]
    if not groups:
        raise CausalError(f"{path} has no row that can be used.")
    if not is_json:
        _parse_literal_columns([row.columns for group in groups for row in group])
    rows = _merge_groups(groups)
    _warn_of_unused_columns(path, rows, graph, warn)
    return rows


def _json_records(text: str) -> list[_Record]:
    def checked(value: Any) -> Cells | str:
        return value if isinstance(value, dict) else "it is not one JSON object."

    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:  # It may be JSON Lines.
        lines = ((n, _try_json(line)) for n, line in enumerate(lines_of(text), 1) if line.strip())
        records = [(f"line {number}", checked(value)) for number, value in lines if value != {}]
        if 2 * sum(isinstance(cells, dict) for _, cells in records) < len(records):
            raise CausalError(f"The metadata is not JSON: {error}. Mend it there.") from None
        return records
    return [(f"entry {n}", checked(each)) for n, each in enumerate(_json_items(document), 1)]


def _try_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _json_items(document: Any) -> list[Any]:
    """Find the list of records in a JSON document of any of the usual shapes."""
    if isinstance(document, list):
        return document
    names = [cells for key, cells in document.items() if _FILE_HEADING.fullmatch(fold(key))]
    if names and not isinstance(names[0], list | dict):  # A single record.
        return [document]
    if names:  # Columns, as pandas saves them.
        columns = {
            key: dict(enumerate(cells)) if isinstance(cells, list) else cells
            for key, cells in document.items()
            if isinstance(cells, list | dict)
        }
        rows = dict.fromkeys(row for cells in columns.values() for row in cells)
        return [{key: cells.get(row) for key, cells in columns.items()} for row in rows]
    lists = {key: each for key, each in document.items() if isinstance(each, list)}
    if "images" in lists:  # COCO.
        annotations = defaultdict(list)
        for each in lists.get("annotations", []):
            annotations[str(isinstance(each, dict) and each.get("image_id"))].append(each)
        for image in lists["images"]:
            if annotations and isinstance(image, dict):
                image["annotations"] = annotations[str(image.get("id"))]
        return lists["images"]
    if len(lists) == 1 and all(isinstance(each, dict) for each in next(iter(lists.values()))):
        return next(iter(lists.values()))
    if all(isinstance(each, dict) for each in document.values()):  # Records by file name.
        return [{_FILE_NAME: name, **each} for name, each in document.items()]
    return [document]


def _table_records(text: str, graph: Graph) -> Iterator[_Record]:
    # The header is found by its factors' names, so headings of file columns pose as factors.
    first_cells = map(fold, re.split(r"[,;\t|\"\r\n]", text[:5000]))
    hints = {fold(_FILE_NAME), *filter(_FILE_HEADING.fullmatch, first_cells)}
    posing = [Factor(name) for name in hints if not graph.find(name)]
    header, _ = find_columns(text, Graph.from_factors([*graph.factors.values(), *posing]))
    headings, keys = [heading.strip() for heading in header.headings], list[str]()
    for key in headings:
        while key in keys:
            key += "_"
        keys.append(key)
    width = max(at for at, heading in enumerate(headings) if heading) + 1
    for line, cells in numbered_rows(text, header):
        is_ruling = not "".join(cells).strip(" \t-:`")
        if is_ruling or list(map(fold, cells)) == list(map(fold, headings)):
            continue
        if len(cells) < width or any(cell.strip() for cell in cells[len(headings) :]):
            yield f"line {line}", f"it has {len(cells)} cells, but the header has {len(headings)}."
        else:
            yield f"line {line}", dict(zip(keys, map(str.strip, cells), strict=False))


def _file_headings(records: Sequence[Cells], graph: Graph) -> list[str]:
    """Return the headings of the columns that may name a row's file, the likeliest first."""
    picture_counts = Counter[str]()
    for record in records:
        for key, cell in record.items():
            picture_counts[key] += isinstance(cell, str) and cell.lower().endswith(PICTURE_SUFFIXES)

    def is_usual(key: str) -> bool:
        return bool(_FILE_HEADING.fullmatch(fold(key)))

    def rank(key: str) -> tuple[int, ...]:
        has_pictures = 2 * picture_counts[key] > len(records)
        priority = _VAGUE_FILE_HEADINGS.get(fold(key), 0)
        return fold(key) == fold(_FILE_NAME), has_pictures, is_usual(key), priority

    candidates = (key for key in picture_counts if any(rank(key)) and not graph.find(key))
    ranked = sorted(candidates, key=rank, reverse=True)
    if records and not ranked:
        raise CausalError(f"The metadata has no {_FILE_NAME} column. Add one, with that heading.")
    best = [key for key in ranked if rank(key) == rank(ranked[0])]
    if len(best) > 1 and not is_usual(best[0]):
        raise CausalError(
            f"The metadata's columns {join_and(map(excerpt, best))} all name pictures. Give the "
            f"one to edit the heading {_FILE_NAME}."
        )
    return [key for key in ranked if key == ranked[0] or is_usual(key)]


def _visible_factor(graph: Graph, heading: str) -> Factor | None:
    factor = graph.find(heading)
    return factor if factor and not factor.hidden else None


def _factor_cells(record: Cells, graph: Graph) -> Iterator[tuple[Factor, Any]]:
    """Yield each factor's cell, even one that is nested in a group like BDD100K's attributes."""
    for key, cell in record.items():
        if factor := _visible_factor(graph, key):
            yield factor, cell
        elif isinstance(cell, dict):
            plain = {name: each for name, each in cell.items() if not isinstance(each, list | dict)}
            yield from _factor_cells(plain, graph)


def _value_spellings(records: Sequence[Cells], graph: Graph) -> dict[tuple[str, str], str]:
    """Choose one spelling for `Old` and `old`, whatever the rows' order. Lower case wins."""
    cells = defaultdict(set)
    for record in records:
        for factor, cell in _factor_cells(record, graph):
            cells[factor.name].add(str(cell))
    spellings: dict[tuple[str, str], str] = {}
    for name, texts in cells.items():
        check_codes(texts, graph.factors[name])
        values = sorted(cell_value(text, graph.factors[name]) for text in texts)
        spellings |= {(name, fold(value)): value for value in values}
    return spellings


def _parse_row(
    cells: Cells | str, graph: Graph, headings: Sequence[str], spellings: dict[tuple[str, str], str]
) -> Row:
    if isinstance(cells, str):
        raise CausalError(cells)
    heading = next((key for key in headings if key in cells), None)
    name = None if heading is None else cells[heading]
    name = strip_invisible(str(name)).strip() if type(name) in (str, int) else ""
    if not name:
        raise CausalError(f"it has no {_FILE_NAME}. Give the picture's file under that heading.")
    facts: dict[str, str] = {}
    for factor, cell in _factor_cells(cells, graph):
        if isinstance(cell, list | dict):
            raise CausalError(f"{factor.name} has several values. Give it one.")
        value = "" if cell is None else cell_value(str(cell), factor)
        if value and (factor.find(value) or fold(value) not in MISSING_MARKS):
            value = spellings[factor.name, fold(value)]
            if facts.setdefault(factor.name, value) != value:
                raise CausalError(f"{factor.name} has several values. Give it one.")
    columns = {
        key: cell
        for key, cell in cells.items()
        if key != heading and (key.strip("_") or cell) and not _visible_factor(graph, key)
    }
    return Row(name.replace("\\", "/").removeprefix("./"), read_facts(facts, graph, name), columns)


def _parse_literal_columns(rows: Sequence[Cells]) -> None:
    """Convert, in place, each column of text whose cells are all numbers or collections."""
    for key in dict.fromkeys(key for row in rows for key in row):
        texts = {row[key] for row in rows if row.get(key) and fold(row[key]) not in MISSING_MARKS}
        parsed = {text: _try_json(text) if _LITERAL.fullmatch(text) else None for text in texts}
        is_literal = parsed and None not in parsed.values()
        for row in rows:
            row[key] = parsed.get(row.get(key)) if is_literal else row.get(key) or None


def _merge_groups(groups: Sequence[Sequence[Row]]) -> list[Row]:
    """Merge each file's rows, such as one for each box. Columns that differ become lists."""
    varying = {
        key
        for first, *others in groups
        for row in others
        for key in {*first.columns, *row.columns}
        if first.columns.get(key) != row.columns.get(key)
    }
    for group in groups:
        group[0].columns.update({key: [row.columns.get(key) for row in group] for key in varying})
    return [group[0] for group in groups]


def _warn_of_unused_columns(path: Path, rows: Sequence[Row], graph: Graph, warn: Notify) -> None:
    stated = {name for row in rows for name in row.facts}
    unstated = [name for name, f in graph.factors.items() if not f.hidden and name not in stated]
    unused = list(dict.fromkeys(key for row in rows for key in row.columns))
    if unused and not stated:
        warn(f"{path} has only columns that name no factor: {join_and(map(excerpt, unused))}.")
    for heading in unused:
        if suggestion := did_you_mean(heading, unstated):
            warn(f'The column "{excerpt(heading)}" gives no facts.{suggestion}')
