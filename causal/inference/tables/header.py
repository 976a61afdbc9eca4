"""Finds a table's header: its line, its separator, and what each column holds."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise

from ...errors import CausalError, did_you_mean, requires
from ...graph import Graph
from ...text.phrasing import excerpt, fold, join_and, strip_invisible

SEARCHED_LINES = 50
MAX_HEADER = 50_000
COUNT_HEADINGS = {"count", "counts", "frequency", "freq"}
TALLY_HEADING = "n"
"""As R and statistics books head counts. It also heads row numbers."""
PROBABILITY_HEADINGS = {"probability", "probabilities", "prob", "percent", "percentage"}

SAMPLE = 5_000
"""How many characters the separator is found from."""

_SEPARATORS = ",;\t|"
_FILE_OR_NUMBER = re.compile(r"\d+|.+\.[A-Za-z]\w{1,3}")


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
        return self.weight is not None and not self.holds_probabilities

    @property
    def holds_probabilities(self) -> bool:
        return self.weight is not None and _kind(self.headings[self.weight]) in PROBABILITY_HEADINGS

    @property
    def spare(self) -> list[int]:
        """The columns that are not used."""
        used = {*self.factors.values(), self.weight}
        return [at for at in range(len(self.headings)) if at not in used]

    @property
    def ignored(self) -> tuple[str, ...]:
        return tuple(excerpt(self.headings[at]) for at in self.spare if fold(self.headings[at]))


def lines_of(text: str) -> Iterator[str]:
    """One line at a time, so that a large table is not held twice."""
    return (line[0] for line in re.finditer(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n", text))


def find_header(text: str, graph: Graph) -> Header:
    header, rows = find_columns(text, graph)
    header = replace(header, weight=_weight_column(list(header.headings), rows, graph, header.line))
    _check_missing(header, graph)
    return header


def find_columns(text: str, graph: Graph) -> tuple[Header, list[list[str]]]:
    """The header is the early line that names the most factors. Also gives the first rows."""
    with requires("clevercsv"):
        import clevercsv
    lines = list(islice(lines_of(text), SEARCHED_LINES))
    if max(map(len, lines), default=0) > MAX_HEADER:
        raise CausalError(
            f"The table has a line of more than {MAX_HEADER:,} characters, which is the limit. "
            "Remove the columns that are not factors, and give each row a line of its own."
        )
    if not any(line.strip() for line in lines):
        raise CausalError("The table is empty. Start it with a line of factor names.")
    at = max(range(len(lines)), key=lambda at: _score(lines[at], graph))
    sample = strip_invisible("".join(lines[at:])[:SAMPLE])
    found = clevercsv.Detector().detect(sample, delimiters=list(_SEPARATORS))
    separator = " " if _is_aligned(lines[at], graph) else (found and found.delimiter) or ","
    headings = _cells(lines[at], separator)
    rows = [_cells(line, separator) for line in lines[at + 1 :] if line.strip()]
    if _have_names(rows, len(headings)):
        headings.insert(0, "")
    factors = _factor_columns(headings, graph, at + 1)
    return Header(at + 1, separator, tuple(headings), factors, None), rows


def is_numbering(cells: Sequence[str]) -> bool:
    """Whether a column counts up by one from row to row."""
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 20]
    steps = {after - before for before, after in pairwise(numbers)}
    return len(numbers) == len(cells) and steps == {1} and (len(cells) > 2 or numbers[0] <= 1)


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line.rstrip()], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []


def _is_aligned(line: str, graph: Graph) -> bool:
    """Whether only spaces part its headings."""
    return not any(mark in line for mark in _SEPARATORS) and not graph.find(line.strip().strip('"'))


def _score(line: str, graph: Graph) -> tuple[bool, int, bool]:
    """A title can name factors too, so among words every other one counts against the line."""
    aligned = _is_aligned(line, graph)
    cells = re.findall(r'"[^"]*"|\S+' if aligned else rf' *"[^"]*"|[^{_SEPARATORS}]+', line)
    cells = [cell.strip().strip('"') for cell in cells]
    named = sum(graph.find(cell) is not None for cell in cells)
    known = named + sum(map(_is_weight, cells))
    return named > 0, known - 2 * (len(cells) - known) * aligned, not aligned


def _have_names(rows: Sequence[list[str]], width: int) -> bool:
    """Whether each row starts with a name that has no heading, as CelebA's and R's rows do."""
    firsts = {row[0] for row in rows if len(row) == width + 1 and row[-1].strip()}
    return len(firsts) == len(rows) > 0 and all(map(_FILE_OR_NUMBER.fullmatch, firsts))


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
            f"Start it with a line of factor names ({join_and(names)}), with commas between them."
        )
    return {name: columns[name] for name in graph.ordered(columns)}


def _weight_column(
    headings: list[str], rows: Sequence[list[str]], graph: Graph, line: int
) -> int | None:
    columns = [at for at, h in enumerate(headings) if _is_weight(h) and not graph.find(h)]
    counts = [at for at in columns if _kind(headings[at]) in COUNT_HEADINGS]
    columns = counts or columns  # shares beside counts are the same thing, rounded
    if len(columns) > 1:
        both = join_and(excerpt(headings[at]) for at in columns)
        raise CausalError(f"Table line {line}: the columns {both} all weigh the rows. Keep one.")
    for at, heading in enumerate(headings):
        if not columns and fold(heading) == TALLY_HEADING and not graph.find(heading):
            cells = [row[at].strip() for row in rows if len(row) > at]
            if any(map(str.isdecimal, cells)) and not is_numbering(cells):
                return at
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
