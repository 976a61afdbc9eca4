"""What the readers of other programs' formats share, and the reader of GML."""

import re
from bisect import bisect
from dataclasses import dataclass, field

import networkx as nx

from ..errors import CausalError
from ..text.phrasing import excerpt, fold
from .builder import MAX_ARROWS, GraphBuilder

MAX_MENTIONS = 4 * MAX_ARROWS  # of nodes and subgraphs, in one text
_MAX_NESTING = 20  # subgraphs inside each other


@dataclass
class ForeignGraph:
    """A diagram by node id. A label may come after a node's edges, so names are given last."""

    locations: dict[str, str] = field(default_factory=dict)  # each node's first mention
    labels: dict[str, str] = field(default_factory=dict)
    hidden: set[str] = field(default_factory=set)
    edges: list[tuple[list[str], str, list[str], str]] = field(default_factory=list)
    """The nodes on the left, the arrow, the nodes on the right, and the location."""

    def add_to(self, builder: GraphBuilder) -> None:
        """Add each node as a factor named by its label, and each edge as an arrow."""
        names = {node: self.labels.get(node) or node for node in self.locations}
        owners: dict[str, str] = {}
        for node, location in self.locations.items():
            builder.add_factor(names[node], location, hidden=node in self.hidden)
            if (first := owners.setdefault(fold(names[node]), node)) != node:
                same = names[first] == names[node]
                why = "they have the same label" if same else "letter case is ignored"
                raise CausalError(
                    f'{location}: the nodes "{excerpt(first)}" and "{excerpt(node)}" would both be '
                    f'the factor "{names[node]}", as {why}. Rename one.'
                )
        for lefts, arrow, rights, location in self.edges:
            ends = [[names[node] for node in side] for side in (lefts, rights)]
            if arrow not in ("->", "<-", "<->"):
                between = " and ".join(excerpt(", ".join(side)) for side in ends)
                raise CausalError(
                    f"{location}: the edge between {between} does not say which is the cause. Give "
                    "it a settled direction: one arrowhead, or one at each end if they only go "
                    "together."
                )
            builder.join(ends[0], arrow, ends[1], location)


class Scanner:
    """A position in a text, which advances as patterns match. Errors show the `example`."""

    def __init__(self, text: str, format_name: str, example: str) -> None:
        self.text, self._format_name, self._example = text.rstrip(), format_name, example
        self._line_starts = [line.start() for line in re.finditer("^", text, re.MULTILINE)]
        self.position = self._mentions = 0

    @property
    def location(self) -> str:
        """The line and column of the position."""
        line = bisect(self._line_starts, self.position)
        return f"Line {line}, column {self.position - self._line_starts[line - 1] + 1}"

    def peek(self, pattern: str) -> re.Match[str] | None:
        """Match a regular expression at the position, without advancing."""
        return re.compile(pattern).match(self.text, self.position)

    def take(self, pattern: str) -> re.Match[str] | None:
        """Like `peek`, and advance past any match."""
        if match := self.peek(pattern):
            self.position = match.end()
        return match

    def expect(self, pattern: str) -> re.Match[str]:
        """Like `take`, but raise if the pattern does not match."""
        if match := self.take(pattern):
            return match
        raise self.syntax_error()

    def count_mention(self, depth: int) -> None:
        """Count a node or a subgraph, and refuse a text that is too deep or too long."""
        self._mentions += 1
        if depth > _MAX_NESTING:
            raise self.error(f"the graph has groups more than {_MAX_NESTING} deep. Remove some.")
        if self._mentions > MAX_MENTIONS:
            raise self.error(
                f"the graph names nodes and groups more than {MAX_MENTIONS:,} times, which is "
                "the limit. Keep the part that bears on the edit."
            )

    def error(self, message: str) -> CausalError:
        """Make an error that starts with the location."""
        return CausalError(f"{self.location}: {message}")

    def syntax_error(self) -> CausalError:
        """Make an error that quotes the text from the position on, and shows the example."""
        rest = excerpt(self.text[self.position :].split("\n")[0], 30)
        problem = f'cannot be read from "{rest}" on' if rest else "stops short"
        return self.error(
            f"this {self._format_name} {problem}. It should look like: {self._example}"
        )


def read_gml(text: str) -> ForeignGraph:
    """Read GML, as networkx and DoWhy write it."""
    location = "The GML graph"
    try:
        graph = nx.parse_gml(text, label="id")
    except (nx.NetworkXError, RecursionError, LookupError, TypeError, AttributeError) as error:
        raise CausalError(
            f"{location} cannot be read: {excerpt(str(error), 120)}. Export it again, or write its "
            "arrows like this: weather -> umbrella"
        ) from None
    if not graph.is_directed():
        raise CausalError(f'{location} is undirected. Add "directed 1" if each source is a cause.')
    found = ForeignGraph(edges=[([str(a)], "->", [str(b)], location) for a, b in graph.edges()])
    for node, attributes in graph.nodes(data=True):
        found.locations[str(node)] = location
        found.labels[str(node)] = str(attributes.get("label", attributes.get("name", "")))
        if str(attributes.get("observed", "yes")).lower() in ("no", "false", "0"):
            found.hidden.add(str(node))
    return found
