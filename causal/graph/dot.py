"""Reads DOT as Graphviz does (graphviz.org/doc/info/lang.html); reads and writes dagitty's dialect.

No DOT library reads that dialect, or reports the line and column of a node.
"""

import html
import re
from collections import ChainMap
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from ..errors import CausalError
from ..text.phrasing import excerpt
from .builder import MAX_ARROWS
from .diagram import Graph
from .foreign import MAX_MENTIONS, ForeignGraph, Scanner

_DOT = "DOT graph", "digraph { weather -> umbrella; age -> weather [dir=both] }"
_DAGITTY = "dagitty code", 'dag { weather -> umbrella; age <-> weather; "her mood" [latent] }'
_HIDDEN_MARKS = ("latent", "unobserved", "hidden", "l", "u")
_FALSE = ("no", "false", "0", "")
_NO_COLOUR = ("invis", "transparent", "none")
_HEADS_BY_DIR = {"forward": (0, 1), "back": (1, 0), "both": (1, 1), "none": (0, 0)}  # tail, head

_LETTER = r"(?:[\w.]|[^\x00-\x7f\s“”←→↔])"
_GAP = r"(?:\s|(?:#|//).*(?!.)|/\*(?:[^*]|\*(?!/))*\*/)*"
_BARE = rf"-?{_LETTER}+(?:-{_LETTER}+)*"
_QUOTED = r"""(?s)"(?:[^"\\]|\\.)*"|“[^“”]*”|'[^'\n]*'"""
_HEADER = r"(?i)(strict\s+)?(?:digraph|graph|dag|pdag|mag|pag)\b"
_SUBGRAPH = rf"(?i)subgraph(?!{_LETTER})"
_DEFAULTS = rf"(?i)(node|edge|graph)(?={_GAP}\[)"
_EDGE = r"[<@]?--?[>@]|[<@]--?|--"


@dataclass
class _Subgraph:
    """A graph or subgraph, with the default attributes of what is made in it from here on."""

    node_defaults: ChainMap[str, str] = field(default_factory=ChainMap)
    edge_defaults: ChainMap[str, str] = field(default_factory=ChainMap)
    members: dict[str, None] = field(default_factory=dict)
    named: dict[str, "_Subgraph"] = field(default_factory=dict)


class _Edge(NamedTuple):
    tail: str
    head: str
    operator: str
    attributes: dict[str, str]
    location: str


def read_dot(text: str, *, is_dagitty: bool = False) -> ForeignGraph:
    """Read DOT. In dagitty, `node`, `edge` and `graph` are names, and `,` is the same as `;`."""
    return _Parser(text, is_dagitty).parse()


class _Parser(Scanner):
    """A recursive descent parser, whose methods follow the productions of DOT's grammar."""

    def __init__(self, text: str, is_dagitty: bool) -> None:
        super().__init__(text, *(_DAGITTY if is_dagitty else _DOT))
        self.is_dagitty, self.is_strict, self.edge_count = is_dagitty, False, 0
        self.nodes: dict[str, dict[str, str]] = {}
        self.locations: dict[str, str] = {}
        self.edges: dict[object, _Edge] = {}

    def take(self, pattern: str) -> re.Match[str] | None:
        """Also skip the spaces and comments after a match."""
        if match := super().take(pattern):
            super().take(_GAP)
        return match

    def parse(self) -> ForeignGraph:
        self.take("")
        if "{" in self.text and (header := self.take(_HEADER)):
            self.is_strict = bool(header[1])
            self.identifier()
            self.block(_Subgraph(), depth=1)
            self.take(";")
        else:
            self.statements(_Subgraph(), depth=1)
        if self.peek(_HEADER):
            raise self.error("a second graph starts here. Keep one of them.")
        self.expect(r"\Z")
        return self.visible_graph()

    def block(self, graph: _Subgraph, depth: int) -> None:
        self.count_mention(depth)
        self.expect("{")
        self.statements(graph, depth)
        self.expect("}")

    def statements(self, graph: _Subgraph, depth: int) -> None:
        while not self.peek(r"}|\Z"):
            if not self.is_dagitty and (keyword := self.take(_DEFAULTS)):
                self.count_mention(depth)
                defaults = {"node": graph.node_defaults, "edge": graph.edge_defaults}
                defaults.get(keyword[1].lower(), ChainMap()).update(self.attributes())
            elif not self.take("[;,]"):
                self.chain(graph, depth)

    def chain(self, graph: _Subgraph, depth: int) -> None:
        ends, operators = [self.end(graph, depth)], []
        while self.peek(_EDGE):
            operators.append((self.location, self.expect(_EDGE)[0]))
            ends.append(self.end(graph, depth))
        attributes = self.attributes()
        if not operators and (self.is_dagitty or isinstance(ends[0], list)):
            for node in ends[0]:
                self.nodes[node].update(attributes)
        for tails, (location, operator), heads in zip(ends, operators, ends[1:], strict=False):
            for tail, head in product(tails, heads):
                self.edge_count += 1
                if self.edge_count > MAX_MENTIONS:
                    limit = f"more than {MAX_ARROWS:,} arrows, which is the limit"
                    raise self.error(f"the graph has {limit}.")
                # In a strict graph, or under one `key`, a repeated edge only adds to the first.
                key = None if self.is_strict else attributes.get("key", self.edge_count)
                edge = _Edge(tail, head, operator, dict(graph.edge_defaults), location)
                self.edges.setdefault((*edge[:3], key), edge).attributes.update(attributes)

    def end(self, graph: _Subgraph, depth: int) -> list[str] | dict[str, None]:
        """Parse an edge's end: a list of nodes, or a subgraph, whose members are returned."""
        if self.take(_SUBGRAPH) or self.peek("{"):
            inner = _Subgraph(graph.node_defaults.new_child(), graph.edge_defaults.new_child())
            if (name := self.identifier()) is not None:
                inner = graph.named.setdefault(name, inner)
            self.block(inner, depth + 1)
            graph.members |= inner.members
            return inner.members
        nodes: list[str] = []
        while True:
            self.count_mention(depth)
            location, node = self.location, self.identifier() if nodes else self.value()
            if node is None or (self.take("=") and self.value() is not None):  # `rankdir = LR`
                return nodes
            while self.take(":"):  # A port, which only moves the edge's end.
                self.value()
            if node not in self.nodes:
                self.nodes[node], self.locations[node] = dict(graph.node_defaults), location
            graph.members[node] = None
            nodes.append(node)
            is_list = not self.is_dagitty and self.take(",")
            if not is_list or self.peek(_SUBGRAPH) or self.peek(_DEFAULTS):
                return nodes

    def attributes(self) -> dict[str, str]:
        found = {}
        while self.take(r"\["):
            while not self.take("]"):
                if not self.take("[;,]"):
                    key = self.value().lower()
                    found[key] = self.value() if self.take("=") else "true"
        return found

    def value(self) -> str:
        if (found := self.identifier()) is None:
            raise self.syntax_error()
        return found

    def identifier(self) -> str | None:
        if bare := self.take(_BARE):
            return bare[0]
        if self.peek("<") and not self.peek(_EDGE):
            return self.html_label()
        parts = []
        while quoted := self.take(_QUOTED):
            parts.append(re.sub(r'\\(["“”\\])|\\\n', r"\1", quoted[0][1:-1]))
            if not self.take(r"\+"):
                break
        return "".join(parts) if parts else None

    def html_label(self) -> str:
        depth = 0
        for angle in re.compile("[<>]").finditer(self.text, self.position):
            depth += 1 if angle[0] == "<" else -1
            if depth == 0:
                markup, self.position = self.text[self.position + 1 : angle.start()], angle.start()
                self.take(">")
                text = re.sub(r"(?i)</?(?:b|i|u|sub|sup|font)\b[^<>]*>", "", markup)
                return html.unescape(re.sub(r"<[^<>]*>", " ", text)).strip()
        raise self.syntax_error()

    def visible_graph(self) -> ForeignGraph:
        """Leave out invisible edges and nodes, which only arrange the drawing."""
        graph, joined = ForeignGraph(), set()
        for edge in self.edges.values():
            has_no_colour = edge.attributes.get("color", "").lower() in _NO_COLOUR
            if not has_no_colour and "invis" not in edge.attributes.get("style", ""):
                graph.edges.append(([edge.tail], _arrow(edge), [edge.head], edge.location))
                joined |= {edge.tail, edge.head}
        for node, attributes in self.nodes.items():
            if node in joined or "invis" not in attributes.get("style", ""):
                label = attributes.get("label", "").replace(r"\N", node)
                graph.labels[node] = re.sub(r"\\[nlr]", " ", label).strip()
                graph.locations[node] = self.locations[node]
            marked = any(attributes.get(mark, "").lower() not in _FALSE for mark in _HIDDEN_MARKS)
            if marked or attributes.get("observed", "yes").lower() in _FALSE:
                graph.hidden.add(node)
        return graph


def _arrow(edge: _Edge) -> str:
    """Return `->`, `<-` or `<->` by the heads that Graphviz would draw, or else `--`.

    A dashed line with no heads is how confounding is drawn. A circle, as in a partial ancestral
    graph, leaves the direction open.
    """
    attributes, typed = edge.attributes, (edge.operator[0] == "<", edge.operator[-1] == ">")
    if attributes.get("lhead") or attributes.get("ltail"):
        raise CausalError(
            f"{edge.location}: an edge to a cluster, with lhead or ltail, is not read. Name each "
            f"node instead, as in: {excerpt(edge.tail)} -> {{{excerpt(edge.head)} other}}"
        )
    has_tail, has_head = _HEADS_BY_DIR.get(attributes.get("dir", "").lower(), typed)
    tail = (attributes.get("arrowtail") or "normal").lower() if has_tail else "none"
    head = (attributes.get("arrowhead") or "normal").lower() if has_head else "none"
    if "@" in edge.operator or "odot" in tail + head:
        return "--"
    if tail == head == "none":
        return "<->" if re.search("dashed|dotted", attributes.get("style", "")) else "--"
    return ("-" if tail == "none" else "<-") + ("" if head == "none" else ">")


def to_dagitty(graph: Graph) -> str:
    """Write the diagram as dagitty's model code, which has no place for values or rules."""
    lines = [_id(name) + " [latent]" * factor.hidden for name, factor in graph.factors.items()]
    lines += [f"{_id(cause)} -> {_id(effect)}" for cause, effect in graph.arrows]
    lines += [f"{_id(a)} <-> {_id(b)}" for a, b in graph.links]
    return "dag {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _id(name: str) -> str:
    plain = re.fullmatch(r"(?!(?i:subgraph)$)[A-Za-z]\w*", name, re.ASCII)
    return name if plain else '"' + re.sub(r'["\\]', r"\\\g<0>", name) + '"'
