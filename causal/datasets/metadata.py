"""Each picture's own facts, from a CSV or JSON Lines file that has a `file_name` for each."""

import hashlib
import json
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import CausalError, did_you_mean
from ..graph import Factor, Facts, Graph, read_facts
from ..graph.wording import yes_and_no
from ..inference.tables.header import find_columns, lines_of
from ..inference.tables.reading import MAX_TABLE_BYTES, cell_value, numbered_rows
from ..text.files import read_text
from ..text.phrasing import excerpt, listed
from ..text.spelling import fold, visible

FILE_NAME = "file_name"
OTHER_HEADINGS = ("filename", "file", "image", "image_id", "path", "")
"""Tried in this order. CelebA's column of names has no heading."""

Record = Mapping[str, Any]


class Row(NamedTuple):
    file_name: str
    facts: Facts


def key_of(name: str) -> int:
    """What a picture's draws and noise come from: its name, however its accents are stored."""
    spelt = unicodedata.normalize("NFC", name).encode(errors="surrogatepass")
    return int(hashlib.sha256(spelt).hexdigest()[:12], 16)


def read_metadata(
    path: Path, graph: Graph, skip: Callable[[str], object], warn: Callable[[str], object]
) -> list[Row]:
    """`skip` is told of each bad row. An empty cell leaves its fact unstated."""
    text = read_text(path, "The metadata", MAX_TABLE_BYTES)
    is_json = text.lstrip().startswith(("{", "["))
    rows: dict[str, tuple[int, Row]] = {}
    clashing, unused = set[str](), dict[str, None]()
    for line, record in _json_records(text) if is_json else _table_records(text, graph):
        try:
            if isinstance(record, str):
                raise CausalError(record)
            row = _row(record, graph, unused)
            first, earlier = rows.setdefault(row.file_name, (line, row))
            if earlier != row:
                clashing.add(row.file_name)
                raise CausalError(f"line {first} gives {row.file_name} other facts. Remove one.")
        except CausalError as error:
            skip(f"{path}, line {line}: {error}")
    if unused:
        warn(f"{path} has columns that name no factor: {listed(map(excerpt, unused))}.")
        for heading in unused:
            if near := did_you_mean(heading, graph.factors):
                warn(f'The column "{excerpt(heading)}" is not used.{near}')
    if not rows.keys() - clashing:
        raise CausalError(f"{path} has no row that can be used.")
    return [row for name, (_, row) in rows.items() if name not in clashing]


def _row(record: Record, graph: Graph, unused: dict[str, None]) -> Row:
    keys = {fold(key): key for key in record}
    named = (keys[fold(h)] for h in (FILE_NAME, *OTHER_HEADINGS) if fold(h) in keys)
    column = next((key for key in named if not graph.find(key)), None)
    name = None if column is None else record[column]
    if not isinstance(name, str) or not (name := visible(name).strip()) or "\0" in name:
        raise CausalError(f"it has no {FILE_NAME}. Give the picture's file under that heading.")
    facts = {}
    for key, cell in record.items():
        factor = graph.find(key)
        if factor is None or factor.hidden:
            unused.update({key: None} if key != column and key.strip() else {})
        elif value := _value(cell, factor):
            facts[key] = value
    return Row(name.replace("\\", "/").removeprefix("./"), read_facts(facts, graph, name))


def _value(cell: Any, factor: Factor) -> str:
    if isinstance(cell, list | dict):
        raise CausalError(f"{factor.name} has several values. Give it one.")
    value = "" if cell is None else cell_value(str(cell), factor)
    pair = yes_and_no(factor.values)
    if pair and not factor.find(value) and fold(value) in ("true", "false"):
        return pair[fold(value) == "false"]
    return value


def _json_records(text: str) -> Iterator[tuple[int, Record | str]]:
    if text.lstrip().startswith("["):
        raise CausalError("The metadata is a JSON list. Write one object a line, with no commas.")
    for number, line in enumerate(lines_of(text), 1):
        try:
            record = json.loads(line) if line.strip() else {}
        except (ValueError, RecursionError):
            record = None
        if record != {}:
            yield number, record if isinstance(record, dict) else "it is not one JSON object."


def _table_records(text: str, graph: Graph) -> Iterator[tuple[int, Record | str]]:
    """The file's column counts as a factor here, so that it helps to find the header."""
    header, _ = find_columns(text, Graph.of([*graph.factors.values(), Factor(FILE_NAME)]))
    headings = [heading.strip() for heading in header.headings]
    if not {fold(h) for h in (FILE_NAME, *OTHER_HEADINGS)}.intersection(map(fold, headings)):
        raise CausalError(f"The metadata has no {FILE_NAME} column. Add one, with that heading.")
    width = max(at for at, heading in enumerate(headings) if heading) + 1
    for line, cells in numbered_rows(text, header):
        is_ruling = not "".join(cells).strip(" \t-:`")
        if is_ruling or [fold(cell) for cell in cells] == [fold(each) for each in headings]:
            continue
        if len(cells) < width or any(cell.strip() for cell in cells[len(headings) :]):
            yield line, f"it has {len(cells)} cells, but the header has {len(headings)}."
        else:
            yield line, dict(zip(headings, cells, strict=False))
