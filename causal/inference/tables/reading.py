"""Reads a table of observations, counts or probabilities as people save it, and lints it."""

import csv
import re
import unicodedata
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from itertools import chain, islice
from pathlib import Path

import numpy as np

from ...errors import CausalError
from ...graph import Factor, Graph
from ...graph.factor import check_value_count, yes_and_no
from ...graph.names import clean_name
from ...text.files import read_text
from ...text.phrasing import TypoIndex, excerpt, fold, join_and, tidy
from ...text.report import unescape_formulas
from ..chances import Codes, Floats, Table, distinct_rows
from .header import Header, find_header, is_numbering, lines_of

MAX_TABLE_BYTES = 200 * 10**6
MAX_TABLE_ROWS = 5_000_000
_LINTED_ROWS = 200  # that are looked at to tell what an unused column holds
_MAX_CACHED_CELLS = 10_000  # distinct spellings in one column

MISSING_MARKS = {"na", "n/a", "#n/a", "nan", "null", "?", "-", "<na>", "#value!", "#ref!", "#nv"}
_CONDITIONAL_FIX = (
    "Write them as rules, such as umbrella = yes: 80% if weather = rainy, or give every "
    "combination a row with its share of all cases."
)
_AMOUNT = re.compile(r"\+?[.,]?\d[\d.,'’ ]*(?:e[-+]?\d{1,2})? ?%?", re.IGNORECASE)
_NOT_A_WEIGHT = re.compile(r"(?:.* )?(?:id|index|row|year|seed|date|time|timestamp|width|height)")
_NUMBER = re.compile(r"\+?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d{1,2})?", re.IGNORECASE)
_GROUPED = re.compile(r"[1-9]\d{0,2}([,. '’])\d{3}(?:\1\d{3})*(?P<fraction>(?!\1)[.,]\d+)?")
_RULING = re.compile(r"(?::?-{2,}:?|```)?")  # a blank cell, or a rule or fence of Markdown
_END = "\uffff"  # no text holds this, so as a last line it shows a quotation that was left open


def read_table(source: str | bytes | Path, graph: Graph) -> Table:
    """Read a table of the graph's factors from pasted text, a file's bytes or a file."""
    if not isinstance(source, str | bytes | Path):
        raise CausalError(
            f"The table must be text, bytes or a Path, not a {type(source).__name__}."
        )
    text = source if isinstance(source, str) else read_text(source, "The table", MAX_TABLE_BYTES)
    if len(text) > MAX_TABLE_BYTES or max(map(text.count, "\r\n")) > MAX_TABLE_ROWS + 1:
        raise CausalError(
            f"The table is over the limit of {MAX_TABLE_ROWS:,} rows or "
            f"{MAX_TABLE_BYTES // 10**6} MB. Give each combination once, with a count column."
        )
    text = unescape_formulas(text)
    header = find_header(text, graph)
    columns = [_Column(graph.factors[name]) for name in header.factors]
    codes, weights = _read_rows(text, header, columns)
    cells = np.frombuffer(codes, np.int8).reshape(len(weights), len(columns))
    for column, own in zip(columns, cells.T, strict=True):
        check_codes(column, column.factor)
        column.sort(own)
    table = Table(
        values={column.factor.name: tuple(column.spellings) for column in columns},
        codes=cells,
        weights=_normalise(np.frombuffer(weights), header),
        ignored=header.ignored,
    )
    first_rows = [cells for _, cells in islice(numbered_rows(text, header), _LINTED_ROWS)]
    return replace(table, warnings=tuple(_lint(table, header, first_rows, graph)))


def cell_value(cell: str, factor: Factor) -> str:
    """Return the value that a cell stands for, or "" for a blank cell or a rule of Markdown."""
    value = tidy(cell).replace("\u2212", "-")
    if _RULING.fullmatch(value):
        return ""
    if found := factor.find(value):
        return value if factor.scale else found
    # People end a cell with a full stop, and spreadsheets write 1 as 1.0.
    if factor.scale:
        return value.removesuffix(".")
    value = re.sub(r"^([-+]?\d+)[.,]0+$|^([^.]+)\.$", r"\1\2", value)
    return factor.find(value) or value


def check_codes(cells: Iterable[str], factor: Factor) -> None:
    """Raise if a yes/no column has both 0 and -1, since only one of them can stand for no."""
    numbers = {re.sub(r"[.,]0+$", "", tidy(cell)) for cell in cells}
    if {"0", "-1"} <= numbers and yes_and_no(factor.values) and not factor.scale:
        raise CausalError(
            f"The column for {factor.name} has both 0 and -1. Write {join_and(factor.values)} in "
            "their place, or declare a third value."
        )


class _Column(dict[str, int]):
    """Maps a factor's cells to codes, learning new values and caching each spelling."""

    def __init__(self, factor: Factor) -> None:
        self.factor = factor
        self.spellings = list(factor.values)
        self._codes = {fold(value): code for code, value in enumerate(self.spellings)}

    def __missing__(self, cell: str) -> int:
        name, value = self.factor.name, cell_value(cell, self.factor)
        if not value:
            raise CausalError(f"the cell for {name} is empty. Fill it in, or remove the row.")
        if self.factor.scale:
            value = self.factor.class_of(self.factor.spell(value, f"column {name}"))
        if fold(value) not in self._codes:
            value = self.factor.spell(clean_name(value, f"column {name}"), f"column {name}")
            check_value_count(name, len(self.spellings) + 1)
            self._codes[fold(value)] = len(self.spellings)
            self.spellings.append(value)
        code = self._codes[fold(value)]
        if len(self) < _MAX_CACHED_CELLS:
            self[cell] = code
        return code

    def sort(self, codes: Codes) -> None:
        """Put learnt values in order, so that the order of the rows changes no result."""
        if not self.factor.closed:
            values = sorted(self.spellings, key=fold)
            codes[:] = np.array([values.index(value) for value in self.spellings], np.int8)[codes]
            self.spellings = values


def numbered_rows(text: str, header: Header) -> Iterator[tuple[int, list[str]]]:
    """Yield each row after the header, with the number of the line that it starts on."""
    lines = chain(islice(lines_of(text), header.line, None), [_END])
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True)
    line = header.line + 1
    with suppress(csv.Error):  # a cell that is too long
        for cells in reader:
            if cells == [_END]:
                return
            if cells and cells[-1].endswith(_END):
                break
            yield line, cells
            line = header.line + reader.line_num + 1
    raise CausalError(
        f"Table line {line} cannot be read. Look for a quotation mark that is never closed."
    )


def _read_rows(text: str, header: Header, columns: list[_Column]) -> tuple[array, array]:
    codes, weights = array("b"), array("d")
    places = list(zip(columns, header.factors.values(), strict=True))
    width, last = len(header.headings), max(header.weight or 0, *header.factors.values())
    first, headings = places[0][1], list(map(fold, header.headings))
    for line, cells in numbered_rows(text, header):
        try:
            if len(cells) != width:
                cells = _fit_to_width(cells, width, last)
            if fold(cells[first]) == headings[first] and list(map(fold, cells)) == headings:
                continue  # Files joined end to end repeat their header.
            weight = 1.0 if header.weight is None else _read_weight(cells[header.weight], header)
            codes.extend([column[cells[at]] for column, at in places])
            weights.append(weight)
        except CausalError as error:
            if not all(_RULING.fullmatch(tidy(cell)) for cell in set(cells)):
                raise CausalError(f"Table line {line}: {error}") from None
    return codes, weights


def _fit_to_width(cells: list[str], width: int, last_used: int) -> list[str]:
    """Pad a row that omits empty cells at its end. Extra cells are allowed only if empty."""
    if any(map(tidy, cells[width:])):
        raise CausalError(
            f"it has {len(cells)} cells and the header has {width}. Remove the extra ones, or "
            "put quotation marks around a cell that holds the separator."
        )
    return cells + [""] * (last_used + 1 - len(cells))


def _read_weight(cell: str, header: Header) -> float:
    if cell.isdecimal() and len(cell) < 20:
        return float(cell)
    text = unicodedata.normalize("NFKC", tidy(cell))
    number = text.removesuffix("%").rstrip()
    holds_counts = not header.holds_probabilities
    if holds_counts and (grouped := _GROUPED.fullmatch(number)):
        number = _ungrouped(grouped, header.separator)
    if len(number) > 60 or not _NUMBER.fullmatch(number):
        kind, example = ("count", "12") if holds_counts else ("probability", "0.25 or 25%")
        problem = f'"{excerpt(text)}" is not a {kind}' if text else f"the {kind} is empty"
        raise CausalError(f"{problem}. Write zero or a positive number, like {example}.")
    return float(number.replace(",", ".")) / (100 if text.endswith("%") else 1)


def _ungrouped(grouped: re.Match[str], separator: str) -> str:
    """Drop the thousands separators of a count, or raise if it is ambiguous, like `1.234`."""
    number, mark = grouped[0], grouped[1]
    whole = number.replace(mark, "")
    if mark in ",." and mark != separator and number.count(mark) == 1 and not grouped["fraction"]:
        raise CausalError(
            f'the count "{number}" could be {whole} or a little over {number.split(mark)[0]}. '
            f"Write it as {whole}. If it is a fraction, round it to two decimal places."
        )
    return whole


def _normalise(weights: Floats, header: Header) -> Floats:
    total = weights.sum()
    if total == 0:
        raise CausalError(
            f"The table has no observations under its header, on line {header.line}. Add rows, "
            "with counts above zero if there is a count column."
        )
    if header.holds_probabilities and not any(abs(total / whole - 1) <= 0.05 for whole in (1, 100)):
        raise CausalError(
            f"The table's probabilities add up to {total:g}, not 1 or 100%. If they are only "
            f'weights, name the column "count". If they are conditional chances: {_CONDITIONAL_FIX}'
        )
    return weights / total


def _lint(table: Table, header: Header, rows: Sequence[list[str]], graph: Graph) -> Iterator[str]:
    """Yield warnings of likely mistakes, and raise for certain ones. `rows` are the first rows."""
    if header.weight is None:
        yield from _unnamed_weights(table, header, rows)
    for name in table.values:
        codes, shares = table.marginal([name])
        seen = {table.values[name][code]: p for (code,), p in zip(codes, shares, strict=True)}
        yield from _conditional_chances(table, header, name, graph.factors[name].causes, list(seen))
        if not graph.factors[name].closed:
            yield from _stray_values(name, seen)
            yield from _unseen_in_rules(graph, name, list(seen))


def _unnamed_weights(table: Table, header: Header, rows: Sequence[list[str]]) -> Iterator[str]:
    """Warn of an unused column of numbers, which may be counts under an unknown heading."""
    for at in header.unused:
        heading = header.headings[at]
        cells = [tidy(row[at]) for row in rows if len(row) > at]
        cells = [cell for cell in cells if re.search(r"\w", cell) and cell != tidy(heading)]
        amounts = sum(bool(_AMOUNT.fullmatch(cell)) for cell in cells)
        is_label = is_numbering(cells) or _NOT_A_WEIGHT.fullmatch(fold(heading))
        if 2 * amounts <= len(cells) or is_label or any(cell.startswith("-") for cell in cells):
            continue
        column = f'the column "{excerpt(heading)}"' if fold(heading) else f"column {at + 1}"
        fix = 'Name it "count" or "probability" if it weighs the rows, or remove it.'
        is_last = at == len(header.headings) - 1 and amounts == len(cells)
        each_once = len(distinct_rows(table.codes)[0]) == len(table.codes)
        if is_last and each_once:
            raise CausalError(f"Table line {header.line}: {column} looks like counts. {fix}")
        if each_once or not set(cells) <= {"0", "1"}:
            yield f"The table's rows all count once, but {column} may hold counts. {fix}"


def _conditional_chances(
    table: Table, header: Header, name: str, causes: Sequence[str], seen: Sequence[str]
) -> Iterator[str]:
    """Warn of a table that looks like P(factor | causes), and not like a joint distribution."""
    given = [cause for cause in causes if cause in table.values]
    situations = len(table.marginal(given)[0]) if given else 0
    if situations < 2:
        return
    one_each = header.holds_probabilities and situations == len(table.codes)
    if one_each and len(seen) == 1:
        raise CausalError(
            f"Every row of the table has {name} = {seen[0]}, so its probabilities look like "
            f"conditional chances. {_CONDITIONAL_FIX}"
        )
    if len(seen) == 1:
        yield (
            f"Every row of the table has {name} = {seen[0]}, so that is taken as certain. Add "
            "the rows where it has another value."
        )
    elif one_each:
        yield (
            f"The table has one row for each situation, so {name} is taken as certain in each. "
            f"If its probabilities are conditional chances: {_CONDITIONAL_FIX}"
        )


def _stray_values(name: str, shares: dict[str, float]) -> Iterator[str]:
    """Warn of a missing-data mark, or of a rare value that resembles a common one."""
    for value, share in shares.items():
        common = [fold(other) for other in shares if shares[other] > 10 * share and len(other) > 2]
        near = any(other in fold(value) for other in common) or get_close_matches(
            fold(value), common, cutoff=0.75
        )
        if near or fold(value) in MISSING_MARKS:
            yield (
                f'The table counts "{excerpt(value)}" as a value of {name}. If it is a slip, '
                "correct those rows. If not, declare the factor's values in the graph."
            )


def _unseen_in_rules(graph: Graph, name: str, seen: Sequence[str]) -> Iterator[str]:
    near = TypoIndex(seen)
    for value, rule in graph.value_mentions(name):
        if value not in seen and (meant := near.find(value)):
            yield (
                f'{rule.location_of(value)}: this rule has "{value}" for {name}, and the table has '
                f'"{meant}". If they are one value, correct the rule.'
            )
