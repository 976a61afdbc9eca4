"""What other programs' formats have in common: nodes with ids, and edges between them.

Reads GML, as networkx and DoWhy write it.
"""

import re
from dataclasses import dataclass, field

import networkx as nx

from ...errors import CausalError
from ...text.phrasing import excerpt, fold
from ..draft import MAX_ARROWS, Draft

MAX_NESTING = 20
MAX_MENTIONS = 4 * MAX_ARROWS


@dataclass
class Sketch:
    """A diagram by node id. A label may come after a node's edges, so names are given last."""

    places: dict[str, str] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    hidden: set[str] = field(default_factory=set)
    edges: list[tuple[list[str], str, list[str], str]] = field(default_factory=list)

    def join(self, lefts: list[str], arrow: str, rights: list[str], place: str) -> None:
        self.edges.append((lefts, arrow, rights, place))

    def copy_to(self, draft: Draft) -> None:
        names = {node: self.labels.get(node) or node for node in self.places}
        owners: dict[str, str] = {}
        for node, place in self.places.items():
            draft.factor(names[node], place, hidden=node in self.hidden)
            if (first := owners.setdefault(fold(names[node]), node)) != node:
                same = names[first] == names[node]
                why = "they have the same label" if same else "letter case is ignored"
                raise CausalError(
                    f'{place}: the nodes "{excerpt(first)}" and "{excerpt(node)}" would both be '
                    f'the factor "{names[node]}", as {why}. Rename one.'
                )
        for lefts, arrow, rights, place in self.edges:
            ends = [[names[node] for node in side] for side in (lefts, rights)]
            if arrow not in ("->", "<-", "<->"):
                between = " and ".join(excerpt(", ".join(side)) for side in ends)
                raise CausalError(
                    f"{place}: the edge between {between} does not say which is the cause. Give "
                    "it a settled direction: one arrowhead, or one at each end if they only go "
                    "together."
                )
            draft.join(ends[0], arrow, ends[1], place)


class Cursor:
    """A position in a text, which moves on as patterns match."""

    def __init__(self, text: str, form: str, example: str) -> None:
        self.text, self._form, self._example = text, form, example
        self.position, self._line, self._line_start, self._mentions = 0, 1, 0, 0

    @property
    def place(self) -> str:
        return f"Line {self._line}, column {self.position - self._line_start + 1}"

    def move_to(self, position: int) -> None:
        if breaks := self.text.count("\n", self.position, position):
            self._line += breaks
            self._line_start = self.text.rfind("\n", 0, position) + 1
        self.position = position

    def sees(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self.text, self.position)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := self.sees(pattern):
            self.move_to(match.end())
        return match

    def need(self, pattern: re.Pattern[str]) -> re.Match[str]:
        if match := self.take(pattern):
            return match
        raise self.unreadable()

    def count_mention(self, depth: int) -> None:
        """Refuse a text that is too deep or too long, before time is spent on it."""
        self._mentions += 1
        if depth > MAX_NESTING:
            raise self.error(f"the graph has groups more than {MAX_NESTING} deep. Remove some.")
        if self._mentions > MAX_MENTIONS:
            raise self.error(
                f"the graph names nodes and groups more than {MAX_MENTIONS:,} times, which is "
                "the limit. Keep the part that bears on the edit."
            )

    def error(self, message: str) -> CausalError:
        return CausalError(f"{self.place}: {message}")

    def unreadable(self) -> CausalError:
        rest = excerpt(self.text[self.position :].split("\n")[0], 30)
        problem = f'cannot be read from "{rest}" on' if rest else "stops short"
        return self.error(f"this {self._form} {problem}. It should look like: {self._example}")


_PLACE = "The GML graph"


def read_gml(text: str) -> Sketch:
    try:
        graph = nx.parse_gml(text, label="id")
    except (nx.NetworkXError, RecursionError, LookupError, TypeError, AttributeError) as error:
        raise CausalError(
            f"{_PLACE} cannot be read: {excerpt(str(error), 120)}. Export it again, or write its "
            "arrows like this: weather -> umbrella"
        ) from None
    if not graph.is_directed():
        raise CausalError(f'{_PLACE} is undirected. Add "directed 1" if each source is a cause.')
    sketch = Sketch()
    for node, attributes in graph.nodes(data=True):
        sketch.places[str(node)] = _PLACE
        sketch.labels[str(node)] = str(attributes.get("label", attributes.get("name", "")))
        if str(attributes.get("observed", "yes")).lower() in ("no", "false", "0"):
            sketch.hidden.add(str(node))
    for cause, effect in graph.edges():
        sketch.join([str(cause)], "->", [str(effect)], _PLACE)
    return sketch
