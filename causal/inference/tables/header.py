"""Finds a table's header: its line, its separator, and what each column holds."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from ...errors import CausalError, did_you_mean
from ...graph import Graph
from ...text.phrasing import excerpt, listed
from ...text.spelling import fold

SEARCHED_LINES = 50
MAX_HEADER = 50_000
COUNT_HEADINGS = {"count", "counts", "frequency", "freq"}
PROBABILITY_HEADINGS = {"probability", "probabilities", "prob", "percent", "percentage"}

_SEPARATORS = ",;\t| "


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    headings: tuple[str, ...]
    factors: dict[str, int]
    """The column of each factor that has one."""
    weight: int | None
    """The column of counts or probabilities."""

    @property
    def holds_counts(self) -> bool:
        return self.weight is not None and _kind(self.headings[self.weight]) in COUNT_HEADINGS

    @property
    def ignored(self) -> tuple[str, ...]:
        used = {*self.factors.values(), self.weight}
        return tuple(excerpt(h) for at, h in enumerate(self.headings) if at not in used and fold(h))


def lines_of(text: str) -> Iterator[str]:
    """One line at a time, so that a large table is not held twice."""
    return (line[0] for line in re.finditer(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n", text))


def find_header(text: str, graph: Graph) -> Header:
    """The header is the early line that, cut at some separator, names the most factors."""
    lines = list(islice(lines_of(text), SEARCHED_LINES))
    if max(map(len, lines), default=0) > MAX_HEADER:
        raise CausalError(
            f"The table has a line of more than {MAX_HEADER:,} characters, which is the limit. "
            "Remove the columns that are not factors, and give each row a line of its own."
        )
    candidates = [
        (number, separator, _cells(line, separator))
        for number, line in enumerate(lines, 1)
        for separator in _SEPARATORS
        if line.strip() and (separator != " " or not re.search("[,;\t|]", line))
    ]
    if not candidates:
        raise CausalError("The table is empty. Start it with a line of factor names.")
    number, separator, headings = max(candidates, key=lambda c: _score(c[2], c[1], graph))
    factors = _factor_columns(headings, graph, number)
    weight = _weight_column(headings, graph, number)
    header = Header(number, separator, tuple(headings), factors, weight)
    _check_missing(header, graph)
    return header


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line.rstrip()], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []


def _score(cells: list[str], separator: str, graph: Graph) -> tuple[float, bool]:
    """Cut at spaces, a title can name factors too, so there every other word counts against it."""
    known = sum(bool(graph.find(cell)) or _is_weight(cell) for cell in cells)
    return known - 2 * (len(cells) - known) * (separator == " "), separator != " "


def _kind(heading: str) -> str:
    return fold(heading).removesuffix("(%)").removesuffix("%").strip()


def _is_weight(heading: str) -> bool:
    return _kind(heading) in COUNT_HEADINGS | PROBABILITY_HEADINGS


def _factor_columns(headings: list[str], graph: Graph, line: int) -> dict[str, int]:
    columns: dict[str, int] = {}
    for at, heading in enumerate(headings):
        factor = graph.find(heading)
        if factor and not factor.hidden and columns.setdefault(factor.name, at) != at:
            raise CausalError(f"Table line {line}: {factor.name} has two columns. Remove one.")
    if not columns:
        names = [name for name, factor in graph.factors.items() if not factor.hidden]
        raise CausalError(
            f"The table has no header: none of its first {SEARCHED_LINES} lines names a factor. "
            f"Start it with a line of factor names ({listed(names)}), with commas between them."
        )
    return {name: columns[name] for name in graph.ordered(columns)}


def _weight_column(headings: list[str], graph: Graph, line: int) -> int | None:
    columns = [at for at, h in enumerate(headings) if _is_weight(h) and not graph.find(h)]
    counts = [at for at in columns if _kind(headings[at]) in COUNT_HEADINGS]
    columns = counts or columns  # shares beside counts are the same thing, rounded
    if len(columns) > 1:
        both = listed(excerpt(headings[at]) for at in columns)
        raise CausalError(f"Table line {line}: the columns {both} all weigh the rows. Keep one.")
    return columns[0] if columns else None


def _check_missing(header: Header, graph: Graph) -> None:
    """A factor may go without a column, unless it looks misspelt or causes one that has one."""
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
