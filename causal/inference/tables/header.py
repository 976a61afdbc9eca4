"""Finds a table's header: its line, its separator, and what each column holds."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise

from ...errors import CausalError, did_you_mean, requires
from ...graph import Graph
from ...text.phrasing import excerpt, fold, join_and, strip_invisible

COUNT_HEADINGS = {"count", "counts", "frequency", "freq"}
_PROBABILITY_HEADINGS = {"probability", "probabilities", "prob", "percent", "percentage"}
_TALLY_HEADING = "n"  # heads counts in R and in statistics books, but also row numbers
_SEARCHED_LINES = 50  # in which the header is looked for
_MAX_LINE = 50_000  # characters in each of those lines
_SNIFFED_LENGTH = 5_000  # characters from which the separator is detected
_SEPARATORS = ",;\t|"
_FILE_OR_NUMBER = re.compile(r"\d+|.+\.[A-Za-z]\w{1,3}")


@dataclass(frozen=True)
class Header:
    """Where a table's header is, and what each of its columns holds."""

    line: int  # counted from 1
    separator: str
    headings: tuple[str, ...]
    factors: dict[str, int]  # the column of each factor that has one
    weight: int | None = None  # the column of counts or probabilities
    holds_probabilities: bool = False  # whether that column holds probabilities

    @property
    def unused(self) -> list[int]:
        """The columns that hold neither a factor nor the weights."""
        used = {*self.factors.values(), self.weight}
        return [at for at in range(len(self.headings)) if at not in used]

    @property
    def ignored(self) -> tuple[str, ...]:
        """The headings of the unused columns that have one."""
        return tuple(excerpt(self.headings[at]) for at in self.unused if fold(self.headings[at]))


def lines_of(text: str) -> Iterator[str]:
    """Yield lines with their endings one at a time, so that a large table is not held twice."""
    return (line[0] for line in re.finditer(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n", text))


def find_header(text: str, graph: Graph) -> Header:
    """Find the header and its column of weights, and raise if a needed factor has no column."""
    header, rows = find_columns(text, graph)
    if (at := _weight_column(header, rows, graph)) is not None:
        is_probability = _bare_heading(header.headings[at]) in _PROBABILITY_HEADINGS
        header = replace(header, weight=at, holds_probabilities=is_probability)
    _check_missing(header, graph)
    return header


def find_columns(text: str, graph: Graph) -> tuple[Header, list[list[str]]]:
    """Return the header, which is the early line that names most factors, and the first rows."""
    with requires("clevercsv"):
        import clevercsv
    lines = list(islice(lines_of(text), _SEARCHED_LINES))
    if max(map(len, lines), default=0) > _MAX_LINE:
        raise CausalError(
            f"The table has a line of more than {_MAX_LINE:,} characters, which is the limit. "
            "Remove the columns that are not factors, and give each row a line of its own."
        )
    if not any(line.strip() for line in lines):
        raise CausalError("The table is empty. Start it with a line of factor names.")
    at = max(range(len(lines)), key=lambda at: _score(lines[at], graph))
    sample = strip_invisible("".join(lines[at:])[:_SNIFFED_LENGTH])
    found = clevercsv.Detector().detect(sample, delimiters=list(_SEPARATORS))
    separator = " " if _is_aligned(lines[at], graph) else (found and found.delimiter) or ","
    headings = _cells(lines[at], separator)
    rows = [_cells(line, separator) for line in lines[at + 1 :] if line.strip()]
    if _have_row_names(rows, len(headings)):
        headings.insert(0, "")
    factors = _factor_columns(headings, graph, at + 1)
    return Header(at + 1, separator, tuple(headings), factors), rows


def is_numbering(cells: Sequence[str]) -> bool:
    """Return whether a column counts up by one from row to row."""
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 20]
    steps = {after - before for before, after in pairwise(numbers)}
    return len(numbers) == len(cells) and steps == {1} and (len(cells) > 2 or numbers[0] <= 1)


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line.rstrip()], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []


def _is_aligned(line: str, graph: Graph) -> bool:
    """Return whether only spaces separate the line's headings."""
    return not any(mark in line for mark in _SEPARATORS) and not graph.find(line.strip().strip('"'))


def _score(line: str, graph: Graph) -> tuple[bool, int, bool]:
    """Rank a line as a header. Other bare words count against it, as a title has them."""
    aligned = _is_aligned(line, graph)
    cells = re.findall(r'"[^"]*"|\S+' if aligned else rf' *"[^"]*"|[^{_SEPARATORS}]+', line)
    cells = [cell.strip().strip('"') for cell in cells]
    named = sum(graph.find(cell) is not None for cell in cells)
    known = named + sum(map(_is_weight, cells))
    return named > 0, known - 2 * (len(cells) - known) * aligned, not aligned


def _have_row_names(rows: Sequence[list[str]], width: int) -> bool:
    """Whether each row starts with a name that has no heading, as CelebA's and R's rows do."""
    firsts = {row[0] for row in rows if len(row) == width + 1 and row[-1].strip()}
    return len(firsts) == len(rows) > 0 and all(map(_FILE_OR_NUMBER.fullmatch, firsts))


def _bare_heading(heading: str) -> str:
    return fold(heading).removesuffix("(%)").removesuffix("%").strip()


def _is_weight(heading: str) -> bool:
    return _bare_heading(heading) in COUNT_HEADINGS | _PROBABILITY_HEADINGS


def _factor_columns(headings: list[str], graph: Graph, line: int) -> dict[str, int]:
    columns: dict[str, int] = {}
    for at, heading in enumerate(headings):
        factor = graph.find(heading)
        if factor and not factor.hidden and columns.setdefault(factor.name, at) != at:
            raise CausalError(f"Table line {line}: {factor.name} has two columns. Remove one.")
    if not columns:
        names = [name for name, factor in graph.factors.items() if not factor.hidden]
        raise CausalError(
            f"The table has no header: none of its first {_SEARCHED_LINES} lines names a factor. "
            f"Start it with a line of factor names ({join_and(names)}), with commas between them."
        )
    return {name: columns[name] for name in graph.ordered(columns)}


def _weight_column(header: Header, rows: Sequence[list[str]], graph: Graph) -> int | None:
    headings, line = header.headings, header.line
    columns = [at for at, h in enumerate(headings) if _is_weight(h) and not graph.find(h)]
    counts = [at for at in columns if _bare_heading(headings[at]) in COUNT_HEADINGS]
    columns = counts or columns  # shares beside counts are the same thing, rounded
    if len(columns) > 1:
        both = join_and(excerpt(headings[at]) for at in columns)
        raise CausalError(f"Table line {line}: the columns {both} all weigh the rows. Keep one.")
    for at, heading in enumerate(headings):
        if not columns and fold(heading) == _TALLY_HEADING and not graph.find(heading):
            cells = [row[at].strip() for row in rows if len(row) > at]
            if any(map(str.isdecimal, cells)) and not is_numbering(cells):
                return at
    return columns[0] if columns else None


def _check_missing(header: Header, graph: Graph) -> None:
    """Raise for a factor with no column, if it looks misspelt or causes one with a column."""
    needed = graph.with_ancestors(header.factors)
    for name, factor in graph.factors.items():
        if name in header.factors or factor.hidden:
            continue
        near = did_you_mean(name, header.ignored)
        if name in needed or (near and factor.causes and not factor.rules):
            raise CausalError(
                f"Table line {header.line}: there is no column for {name}.{near} Add or rename a "
                f"column, or write {name} (hidden) in the graph if it was not recorded."
            )
