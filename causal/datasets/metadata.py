"""Each picture's own facts and other columns, from a file that has a record for each.

A metadata file as records: a table, JSON Lines, or JSON in any of its usual shapes.

Which file a row of metadata means. Metadata may come from anybody, so it reaches few folders.
"""

import hashlib
import json
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from os.path import isfile
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote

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
from ..pictures.listing import ENDINGS, folded, pictures_under, real_path
from ..text.files import read_text
from ..text.phrasing import excerpt, fold, listed, visible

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


@dataclass(frozen=True)
class FileFinder:
    folders: Sequence[Path]
    """Those that the command names."""
    beside: Path
    """The metadata's own."""
    others: Sequence[Path] = ()
    """Those of files that the command names."""
    out: Path | None = None

    def exactly(self, name: str) -> Path | None:
        """Beside the metadata first, if that is in a named folder."""
        is_home = inside(self.beside / "_", self.folders) is not None
        for places in ([self.beside] * is_home, self.folders, [self.beside], self.others):
            paths = (Path(os.path.normpath(place / name)) for place in places)
            if found := {real_path(path): path for path in paths if isfile(path)}:  # noqa: PTH113
                return _only(name, list(found.values()))
        return None

    def roughly(self, name: str) -> Path | None:
        """With another ending, letter case or machine's path, or with a number's zeros lost."""
        for spelt in dict.fromkeys([name, unquote(name)]):
            wanted, ending = _parts(spelt)
            fits = {
                file: (min(len(wanted), len(own)), folded(file.suffix) == ending)
                for file, own in self._by_stem.get(wanted[-1] if wanted else "", ())
                if all(a == b for a, b in zip(wanted[::-1], own[::-1], strict=False))
            }
            if fits:
                return _only(name, [file for file in fits if fits[file] == max(fits.values())])
        return None

    @cached_property
    def _by_stem(self) -> dict[str, list[tuple[Path, list[str]]]]:
        found, seen = defaultdict(list), set()
        for folder in self.folders or [self.beside]:
            for file in pictures_under(folder, self.out):
                if real_path(file) not in seen:
                    seen.add(real_path(file))
                    parts, _ = _parts(file.relative_to(folder).as_posix())
                    found[parts[-1]].append((file, parts))
        return found


def likeness(name: str, file: Path) -> int:
    """How many parts a row's path and a file's have in common, from their ends."""
    ours, theirs = (_parts(each)[0][::-1] for each in (name, real_path(file).as_posix()))
    same = [a == b for a, b in zip(ours, theirs, strict=False)]
    return [*same, False].index(False)


def _parts(name: str) -> tuple[list[str], str]:
    path = PurePosixPath(folded(name))
    ending = path.suffix if path.suffix in ENDINGS else ""
    parts = [*path.parts[:-1], path.name.removesuffix(ending)]
    return [part.lstrip("0") if part.isdecimal() else part for part in parts], ending


def _only(name: str, files: Sequence[Path]) -> Path:
    if len(files) > 1:
        raise CausalError(
            f"The row for {name} could mean {listed(map(str, files))}. Write its whole path."
        )
    return files[0]


def inside(path: Path, folders: Sequence[Path]) -> str | None:
    """The path from the first folder that holds it. The file itself may be a link."""
    for whole in (Path(os.path.abspath(path)), real_path(path.parent) / path.name):  # noqa: PTH100
        for folder in folders:
            for root in (os.path.abspath(folder), real_path(folder)):  # noqa: PTH100
                if whole.is_relative_to(root):
                    return whole.relative_to(root).as_posix()
    return None


VAGUE_HEADINGS = ("name", "id", "")
"""Tried last, in this order. CelebA's column of names has no heading."""


class Row(NamedTuple):
    file_name: str
    facts: Facts
    columns: Cells
    """Those that name no factor."""


def key_of(name: str) -> int:
    """What a picture's draws and noise come from: its name, however its accents are stored."""
    spelt = unicodedata.normalize("NFC", name).encode(errors="surrogatepass")
    return int(hashlib.sha256(spelt).hexdigest()[:12], 16)


def read_metadata(
    path: Path, graph: Graph, skip: Callable[[str], object], warn: Callable[[str], object]
) -> list[Row]:
    """`skip` is told of each bad row. An empty cell, or one such as NaN, states no fact."""
    text = read_text(path, "The metadata", MAX_TABLE_BYTES)
    placed = read_records(text, graph)
    records = [record for _, record in placed if isinstance(record, dict)]
    headings, spellings = _file_columns(records, graph), _spellings(records, graph)
    found: dict[str, list[Row]] = {}
    firsts, clashing = dict[str, str](), set[str]()
    for place, record in placed:
        try:
            if isinstance(record, str):
                raise CausalError(record)
            row = _row(record, graph, headings, spellings)
            same, first = found.setdefault(row.file_name, []), firsts.setdefault(row[0], place)
            if same and same[0].facts != row.facts:
                clashing.add(row.file_name)
                raise CausalError(f"{first} gives {row.file_name} other facts. Remove one.")
            same += [] if row in same else [row]
        except CausalError as error:
            skip(f"{path}, {place}: {error}")
    groups = [same for name, same in found.items() if name not in clashing]
    if not groups:
        raise CausalError(f"{path} has no row that can be used.")
    if not is_json(text):
        _read_literals([row.columns for same in groups for row in same])
    rows = _merged(groups)
    for text in _doubts(path, rows, graph):
        warn(text)
    return rows


def _file_columns(records: Sequence[Cells], graph: Graph) -> list[str]:
    """The headings that may name a row's file, the likeliest first."""
    keys = [k for k in dict.fromkeys(k for each in records for k in each) if not graph.find(k)]
    pictures = Counter(
        key
        for record in records
        for key, cell in record.items()
        if isinstance(cell, str) and cell.lower().endswith(ENDINGS)
    )

    def rank(key: str) -> tuple[bool, bool, bool, int]:
        name = fold(key)
        vague = VAGUE_HEADINGS[::-1].index(name) + 1 if name in VAGUE_HEADINGS else 0
        is_ours, is_plain = name == fold(FILE_NAME), bool(FILE_HEADING.fullmatch(name))
        return is_ours, 2 * pictures[key] > len(records), is_plain, vague

    ranked = sorted((key for key in keys if any(rank(key))), key=rank, reverse=True)
    if records and not ranked:
        raise CausalError(f"The metadata has no {FILE_NAME} column. Add one, with that heading.")
    best = [key for key in ranked if rank(key) == rank(ranked[0])]
    if len(best) > 1 and not rank(best[0])[2]:
        raise CausalError(
            f"The metadata's columns {listed(map(excerpt, best))} all name pictures. Give the one "
            f"to edit the heading {FILE_NAME}."
        )
    return [key for key in ranked if key == ranked[0] or rank(key)[2]]


def _cells(record: Cells, graph: Graph) -> Iterator[tuple[Factor, Any]]:
    """A factor's cell may lie in a group, such as BDD100K's attributes."""
    for key, cell in record.items():
        if (factor := graph.find(key)) and not factor.hidden:
            yield factor, cell
        elif isinstance(cell, dict):
            inner = ((graph.find(name), each) for name, each in cell.items())
            yield from (
                (factor, each)
                for factor, each in inner
                if factor and not factor.hidden and not isinstance(each, list | dict)
            )


def _spellings(records: Sequence[Cells], graph: Graph) -> dict[tuple[str, str], str]:
    """One for Old and old, whatever the order of the rows. Lower case wins."""
    cells: dict[str, set[str]] = {}
    for record in records:
        for factor, cell in _cells(record, graph):
            cells.setdefault(factor.name, set()).add(str(cell))
    found: dict[tuple[str, str], str] = {}
    for name, texts in cells.items():
        check_codes(texts, graph.factors[name])
        values = sorted(cell_value(text, graph.factors[name]) for text in texts)
        found |= {(name, fold(value)): value for value in values}
    return found


def _row(
    record: Cells, graph: Graph, headings: Sequence[str], spellings: dict[tuple[str, str], str]
) -> Row:
    column = next((key for key in headings if key in record), None)
    name = None if column is None else record[column]
    name = str(name) if type(name) is int else name
    if not isinstance(name, str) or not (name := visible(name).strip()) or "\0" in name:
        raise CausalError(f"it has no {FILE_NAME}. Give the picture's file under that heading.")
    facts: dict[str, str] = {}
    for factor, cell in _cells(record, graph):
        if isinstance(cell, list | dict):
            raise CausalError(f"{factor.name} has several values. Give it one.")
        value = "" if cell is None else cell_value(str(cell), factor)
        if value and (factor.find(value) or fold(value) not in MISSING_MARKS):
            value = spellings[factor.name, fold(value)]
            if facts.setdefault(factor.name, value) != value:
                raise CausalError(f"{factor.name} has several values. Give it one.")
    others = {
        key: cell
        for key, cell in record.items()
        if key != column and (key.strip("_") or cell) and not _is_shown(graph.find(key))
    }
    return Row(name.replace("\\", "/").removeprefix("./"), read_facts(facts, graph, name), others)


def _is_shown(factor: Factor | None) -> bool:
    return factor is not None and not factor.hidden


def _read_literals(rows: Sequence[Cells]) -> None:
    """A table's column of numbers or of lists becomes one, if all of it is."""
    for key in dict.fromkeys(key for row in rows for key in row):
        given = [row for row in rows if row.get(key) and fold(row[key]) not in MISSING_MARKS]
        is_typed = bool(given) and all(is_literal(row[key]) for row in given)
        values = {id(row): json.loads(row[key]) for row in given} if is_typed else {}
        for row in rows:
            row[key] = values.get(id(row)) if is_typed else row.get(key) or None


def _merged(groups: Sequence[Sequence[Row]]) -> list[Row]:
    """A file may have a row for each of its boxes. The columns that then differ become lists."""
    several = {
        key
        for first, *others in groups
        for row in others
        for key in {*first.columns, *row.columns}
        if first.columns.get(key) != row.columns.get(key)
    }
    lists = ({key: [row.columns.get(key) for row in same] for key in several} for same in groups)
    pairs = zip(groups, lists, strict=True)
    return [same[0]._replace(columns=same[0].columns | each) for same, each in pairs]


def _doubts(path: Path, rows: Sequence[Row], graph: Graph) -> Iterator[str]:
    """Of columns that may have been meant for a factor that has none."""
    stated = {name for row in rows for name in row.facts}
    lacking = [name for name, f in graph.factors.items() if not f.hidden and name not in stated]
    others = list(dict.fromkeys(key for row in rows for key in row.columns))
    if others and not stated:
        yield f"{path} has only columns that name no factor: {listed(map(excerpt, others))}."
    for heading in others:
        if near := did_you_mean(heading, lacking):
            yield f'The column "{excerpt(heading)}" gives no facts.{near}'
