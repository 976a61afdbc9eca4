"""Checks on a table that can be read, but may not mean what its author meant."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from ...errors import CausalError
from ...graph import Graph
from ...graph.lint import rules_naming
from ...text.phrasing import excerpt
from ...text.spelling import NearSpellings, fold, tidy
from .header import Header, is_numbering
from .table import Table, distinct_rows

CONDITIONAL_FIX = (
    "Write them as rules, such as umbrella = yes: 80% if weather = rainy, or give every "
    "combination a row with its share of all cases."
)

MISSING_MARKS = {"na", "n/a", "#n/a", "nan", "null", "?", "-", "<na>", "#value!", "#ref!", "#nv"}
_AMOUNT = re.compile(r"\+?[.,]?\d[\d.,'’ ]*(?:e[-+]?\d{1,2})? ?%?", re.IGNORECASE)
_LABEL = re.compile(r"(?:.* )?(?:id|index|row|year|seed|date|time|timestamp|width|height)")
"""Headings of numbers that weigh nothing."""


def find_doubts(
    table: Table, header: Header, rows: Sequence[list[str]], graph: Graph
) -> Iterator[str]:
    """Warnings. Raises for what is surely wrong. `rows` are the first ones, as they were typed."""
    if header.weight is None:
        yield from _unnamed_weights(table, header, rows)
    for name in table.values:
        codes, shares = table.margin([name])
        seen = {
            table.values[name][code]: share for (code,), share in zip(codes, shares, strict=True)
        }
        if graph.factors[name].causes:
            yield from _conditional(table, header, name, graph.factors[name].causes, list(seen))
        if not graph.factors[name].closed:
            yield from _stray_values(name, seen)
            yield from _unseen_in_rules(graph, name, list(seen))


def _unnamed_weights(table: Table, header: Header, rows: Sequence[list[str]]) -> Iterator[str]:
    """A column of numbers may be counts, under a heading that we do not know."""
    for at in header.spare:
        heading = header.headings[at]
        cells = [tidy(row[at]) for row in rows if len(row) > at]
        cells = [cell for cell in cells if re.search(r"\w", cell) and cell != tidy(heading)]
        amounts = sum(bool(_AMOUNT.fullmatch(cell)) for cell in cells)
        is_label = is_numbering(cells) or _LABEL.fullmatch(fold(heading))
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


def _conditional(
    table: Table, header: Header, name: str, causes: Sequence[str], seen: Sequence[str]
) -> Iterator[str]:
    """Chances given the causes add up to 100% now and then, and would then pass for shares."""
    given = [cause for cause in causes if cause in table.values]
    situations = len(table.margin(given)[0]) if given else 0
    if situations < 2:
        return
    one_each = header.holds_probabilities and situations == len(table.codes)
    if one_each and len(seen) == 1:
        raise CausalError(
            f"Every row of the table has {name} = {seen[0]}, so its probabilities look like "
            f"conditional chances. {CONDITIONAL_FIX}"
        )
    if len(seen) == 1:
        yield (
            f"Every row of the table has {name} = {seen[0]}, so that is taken as certain. Add "
            "the rows where it has another value."
        )
    elif one_each:
        yield (
            f"The table has one row for each situation, so {name} is taken as certain in each. "
            f"If its probabilities are conditional chances: {CONDITIONAL_FIX}"
        )


def _stray_values(name: str, shares: dict[str, float]) -> Iterator[str]:
    """Any value is allowed where none are declared, but a rare one near a common one is suspect."""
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
    near = NearSpellings(seen)
    for value, rule in rules_naming(graph, name):
        if value not in seen and (meant := near.find(value)):
            yield (
                f'{rule.place_of(value)}: this rule has "{value}" for {name}, and the table has '
                f'"{meant}". If they are one value, correct the rule.'
            )
