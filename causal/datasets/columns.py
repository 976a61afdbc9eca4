"""Rows whose columns each have one type in every split, without which `datasets` loads nothing."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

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
