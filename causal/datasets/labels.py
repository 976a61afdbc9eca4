"""Works out which of a source's labels are still true of its edit.

The graph says nothing of a class or a column that is no factor. So such a label is withheld from an
edit if its words, or its distribution over the sources, tie it to a factor that may have changed.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import Any

from ..graph import Factor, Graph
from ..graph.factor import yes_and_no
from ..planning.catalogue import builtin_catalogue
from ..text.phrasing import fold
from .manifest import Entry

CLASS = "\0class"  # Stands for the class folder among the columns, none of which can have this key.
_CLASS_HEADINGS = ("label", "labels", "class", "class name", "category", "target", "y")
_GENERIC_VALUES = frozenset(("yes", "no", "none", "true", "false", "on", "off", "other"))
_MAX_DISTINCT_CELLS = 10_000  # That are counted. A column with more holds names or measurements.
_MAX_DISAGREEMENT = 0.6  # As a share of chance, for one label to predict another. See `_predicts`.

_JointCounts = Counter[tuple[str, str]]


class LabelTransfer:
    """Learns from a data set's entries how its labels go with the factors."""

    def __init__(self, graph: Graph, entries: Iterable[Entry]) -> None:
        self._graph, self._descendants = graph, cache(graph.descendants)
        self._is_tied, self._factor_of = cache(self._find_tie), cache(self._find_factor)
        self._cells: dict[str, dict[str, Any]] = defaultdict(dict)  # By column, then by text.
        # For a column and a factor, how many sources have each cell with each value.
        self._counts: dict[tuple[str, str], _JointCounts] = defaultdict(Counter)
        counted = set()
        for entry in (entry for entry in entries if entry["source"] not in counted):
            counted.add(entry["source"])
            for column, cell in _labels(entry):
                cells, text = self._cells[column], cell_text(cell)
                if len(cells) < _MAX_DISTINCT_CELLS or text in cells:
                    cells[text] = cell
                    for name, value in entry["facts"].items():
                        self._counts[column, name][text, value] += 1

    def changed_labels(self, entry: Entry) -> dict[str, Any]:
        """Return the labels that the edit does not inherit: each one's new cell, or None."""
        old, new = entry["facts"], entry["expected"]
        changed = frozenset(name for name, value in new.items() if old.get(name) != value)
        changed |= {name for name in self._descendants(changed) if name not in new}
        labels = {}
        for column, cell in _labels(entry):
            name, cells = self._factor_of(column)
            if name in changed:
                value = new.get(name)
                labels[column] = cells.get(value, value if isinstance(cell, str) else None)
            elif not name and any(self._depends(column, cell, each) for each in changed):
                labels[column] = None
        return labels

    def _depends(self, column: str, cell: Any, name: str) -> bool:
        return self._is_tied(column, name) or _mentions(cell_text(cell), self._graph.factors[name])

    def _find_tie(self, column: str, name: str) -> bool:
        factor, cells = self._graph.factors[name], self._cells[column]
        counts = self._counts[column, name]
        if _predicts(counts, 0) or _predicts(counts, 1):
            return True
        if not _is_class(column):
            return _mentions(column, factor)
        if 2 * sum(_mentions(text, factor) for text in cells) >= len(cells):
            return True
        # With one class, or one source in each, nothing shows that the class is not the factor.
        has_one_value = len({value for _, value in counts}) == 1
        return len(cells) == 1 if has_one_value else counts.total() == len(cells)

    def _find_factor(self, column: str) -> tuple[str, dict[str | None, Any]]:
        """Return the one factor whose values most of the classes are, and each value's class."""
        found: list[tuple[str, dict[str | None, Any]]] = []
        cells = self._cells[column]
        for name, factor in self._graph.factors.items() if _is_class(column) else ():
            counts = self._counts[column, name]
            factor = factor.with_values(value for _, value in counts)
            values = {text: value for text in cells if (value := value_for_class(factor, text))}
            sources = sum(count for (text, _), count in counts.items() if text in values)
            agreeing = sum(counts[pair] for pair in values.items())
            if 2 * len(values) >= len(cells) and 3 * agreeing > 2 * sources:
                found.append((name, {value: cells[text] for text, value in values.items()}))
        return found[0] if len(found) == 1 else ("", {})


def cell_text(cell: Any) -> str:
    """Return a string as it is, and anything else as JSON."""
    return cell if isinstance(cell, str) else json.dumps(cell, ensure_ascii=False)


def value_for_class(factor: Factor, class_name: str) -> str:
    """Return the value that a class is named for, as `Sun` or `no_umbrella` are, or else ""."""
    if factor.scale:
        return ""  # Classes are often numbered, and those numbers mean something else.
    names = {value: value for value in factor.values}
    if pair := yes_and_no(factor.values):
        name, (yes, no) = factor.name, pair
        names = {name: yes, f"with {name}": yes, f"no {name}": no, f"without {name}": no} | names
    elif found := factor.find(class_name):
        return found
    elif not factor.closed and fold(factor.name) in ("label", "class"):
        return class_name
    normalize = _stems if re.search(r"[^\W\d_]", class_name) else fold  # -1 is not 1.
    values = {value for text, value in names.items() if normalize(text) == normalize(class_name)}
    return values.pop() if len(values) == 1 else ""


def _labels(entry: Entry) -> Iterator[tuple[str, Any]]:
    cells = {CLASS: entry.get("source_class"), **entry.get("columns", {})}
    return ((key, cell) for key, cell in cells.items() if cell is not None and fold(key) != "split")


def _is_class(column: str) -> bool:
    return column == CLASS or fold(column) in _CLASS_HEADINGS


def _predicts(counts: _JointCounts, side: int) -> bool:
    """Whether sources that agree on this side of the pairs differ on the other unusually seldom.

    Pairs of sources are counted, not majorities: in a small class, a majority arises by chance.
    """

    def agreeing_pairs(*sides: int) -> int:
        totals = Counter[tuple[str, ...]]()
        for pair, count in counts.items():
            totals[tuple(pair[each] for each in sides)] += count
        return sum(total * (total - 1) for total in totals.values())

    on_side, on_other, total = agreeing_pairs(side), agreeing_pairs(1 - side), agreeing_pairs()
    if not on_side or on_other == total:
        return False
    return 1 - agreeing_pairs(0, 1) / on_side <= _MAX_DISAGREEMENT * (1 - on_other / total)


def _mentions(text: str, factor: Factor) -> bool:
    """Whether the text has the factor's name, one of its values, or a synonym from the library."""
    words = set(_stems(text))
    return any(term <= words for term in _terms(factor.name, factor.values))


@lru_cache(maxsize=1024)
def _terms(name: str, values: tuple[str, ...]) -> set[frozenset[str]]:
    terms = [name, *values]
    for cause in builtin_catalogue().causes.values():
        if fold(cause.factor) == fold(name):
            terms += [cause.value, cause.header("facts").partition("=")[2], *cause.terms]
    worded = (term for term in terms if re.search(r"[^\W\d_]{2}", term))
    return {frozenset(_stems(term)) for term in worded if fold(term) not in _GENERIC_VALUES}


@lru_cache(maxsize=4096)
def _stems(text: str) -> tuple[str, ...]:
    """Return word stems, which are equal for `sun` and `Sunny`, or `isRaining` and `is_rain`."""
    words = re.findall(r"[^\W\d_]+|\d+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)))
    bare = (re.sub(r"(?<=\D{3})(?:ing|ed|es|[esy])$", "", word) for word in words)
    return tuple(re.sub(r"(?<=\D\D)(\D)\1$", r"\1", word) for word in bare)
