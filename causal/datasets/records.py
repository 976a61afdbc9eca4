"""A metadata file as records: a table, JSON Lines, or JSON in any of its usual shapes."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ..errors import CausalError
from ..graph import Factor, Graph
from ..inference.tables.header import find_columns, lines_of
from ..inference.tables.reading import numbered_rows
from ..text.spelling import fold

FILE_NAME = "file_name"
FILE_HEADING = re.compile(r"(?:(?:im(?:g|age)|photo|picture|file) ?)+(?:name|path|id)?|path")
"""Folded. Such a column names the files even if they have no endings."""
_LITERAL = re.compile(r"-?(?:0|[1-9]\d{0,17})(?:\.\d+(?:e[-+]?\d+)?)?|\[.*\]|\{.*\}", re.DOTALL)

Cells = dict[str, Any]
Placed = tuple[str, Cells | str]
"""Where a record is in its file, and the record or what is wrong with it."""


def is_json(text: str) -> bool:
    return text.lstrip().startswith(("{", "["))


def read_records(text: str, graph: Graph) -> list[Placed]:
    if not is_json(text):
        return list(_table_records(text, graph))
    try:
        whole = json.loads(text)
    except (ValueError, RecursionError) as error:
        lines = list(_json_lines(text))
        if 2 * sum(isinstance(record, dict) for _, record in lines) < len(lines):
            raise CausalError(f"The metadata is not JSON: {error}. Mend it there.") from None
        return lines
    return [(f"entry {at}", _checked(each)) for at, each in enumerate(_listed(whole), 1)]


def is_literal(cell: str) -> bool:
    """Whether a table's cell reads as a number or a list and loses nothing, as 007 would."""
    with suppress(ValueError, RecursionError):
        return bool(_LITERAL.fullmatch(cell)) and json.loads(cell) is not None
    return False


def _checked(record: Any) -> Cells | str:
    return record if isinstance(record, dict) else "it is not one JSON object."


def _json_lines(text: str) -> Iterator[Placed]:
    for number, line in enumerate(lines_of(text), 1):
        try:
            record = json.loads(line) if line.strip() else {}
        except (ValueError, RecursionError):
            record = None
        if record != {}:
            yield f"line {number}", _checked(record)


def _listed(whole: Any) -> list[Any]:
    """From a list, one record, columns as pandas saves them, COCO's lists, or records by file."""
    if isinstance(whole, list):
        return whole
    named = [cells for key, cells in whole.items() if FILE_HEADING.fullmatch(fold(key))]
    if named and not isinstance(named[0], list | dict):
        return [whole]
    if named:
        columns = {
            key: dict(enumerate(cells)) if isinstance(cells, list) else cells
            for key, cells in whole.items()
            if isinstance(cells, list | dict)
        }
        rows = dict.fromkeys(at for cells in columns.values() for at in cells)
        return [{key: cells.get(at) for key, cells in columns.items()} for at in rows]
    lists = {key: each for key, each in whole.items() if isinstance(each, list)}
    if "images" in lists:
        return _joined(lists["images"], lists.get("annotations", []))
    if len(lists) == 1 and all(isinstance(each, dict) for each in next(iter(lists.values()))):
        return next(iter(lists.values()))
    if all(isinstance(each, dict) for each in whole.values()):
        return [{FILE_NAME: name, **each} for name, each in whole.items()]
    return [whole]


def _joined(images: list[Any], annotations: list[Any]) -> list[Any]:
    own = defaultdict(list)
    for each in annotations:
        own[str(isinstance(each, dict) and each.get("image_id"))].append(each)
    return [
        image | {"annotations": own[str(image.get("id"))]}
        if own and isinstance(image, dict)
        else image
        for image in images
    ]


def _table_records(text: str, graph: Graph) -> Iterator[Placed]:
    """The usual headings of files count as factors here, so that they help to find the header."""
    first_words = re.split(r"[,;\t|\"\r\n]", text[:5000])
    helping = {fold(word) for word in first_words if FILE_HEADING.fullmatch(fold(word))}
    helping = {name for name in {*helping, fold(FILE_NAME)} if not graph.find(name)}
    header, _ = find_columns(text, Graph.of([*graph.factors.values(), *map(Factor, helping)]))
    headings, keys = [heading.strip() for heading in header.headings], list[str]()
    for key in headings:
        while key in keys:
            key += "_"
        keys.append(key)
    width = max(at for at, heading in enumerate(headings) if heading) + 1
    for line, cells in numbered_rows(text, header):
        is_ruling = not "".join(cells).strip(" \t-:`")
        if is_ruling or [fold(cell) for cell in cells] == [fold(each) for each in headings]:
            continue
        if len(cells) < width or any(cell.strip() for cell in cells[len(headings) :]):
            yield f"line {line}", f"it has {len(cells)} cells, but the header has {len(headings)}."
        else:
            yield f"line {line}", dict(zip(keys, map(str.strip, cells), strict=False))
