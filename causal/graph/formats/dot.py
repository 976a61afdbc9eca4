"""Reads DOT as Graphviz does (graphviz.org/doc/info/lang.html), and dagitty's dialect of it.

Writes dagitty's model code. dot.py reads it.
"""

import html
import re
from dataclasses import dataclass, field
from itertools import product

from ...errors import CausalError
from ...text.phrasing import excerpt
from ..diagram import Graph
from ..draft import MAX_ARROWS
from .foreign import MAX_MENTIONS, Cursor, Sketch

Attributes = dict[str, str]

_DOT = "DOT graph", "digraph { weather -> umbrella; age -> weather [dir=both] }"
_DAGITTY = "dagitty code", 'dag { weather -> umbrella; age <-> weather; "her mood" [latent] }'
_HIDDEN_MARKS = ("latent", "unobserved", "hidden", "l", "u")
_HEADS = {"forward": (False, True), "back": (True, False), "both": (True, True)}

_LETTER = r"(?:[\w.]|[^\x00-\x7f\s“”←→↔])"
_GAP = re.compile(r"(?:\s|(?:#|//).*(?!.)|/\*(?:[^*]|\*(?!/))*\*/)*")
_BARE = re.compile(rf"-?{_LETTER}+(?:-{_LETTER}+)*")
_QUOTED = re.compile(r""""(?:[^"\\]|\\.)*"|“[^“”]*”|'[^'\n]*'""", re.DOTALL)
_HEADER = re.compile(r"(strict\s+)?(?:digraph|graph|dag|pdag|mag|pag)\b", re.IGNORECASE)
_SUBGRAPH = re.compile(rf"subgraph(?!{_LETTER})", re.IGNORECASE)
_DEFAULTS = re.compile(rf"(node|edge|graph)(?={_GAP.pattern}\[)", re.IGNORECASE)
_EDGE = re.compile(r"[<@]?--?[>@]|[<@]--?|--")
_ANGLE = re.compile("[<>]")


@dataclass
class _Group:
    """A graph or subgraph. Its defaults are for what is made after them, here and further in."""

    parent: "_Group | None" = None
    defaults: dict[str, Attributes] = field(default_factory=lambda: {"node": {}, "edge": {}})
    members: dict[str, None] = field(default_factory=dict)
    named: dict[str, "_Group"] = field(default_factory=dict)

    def inherited(self, kind: str) -> Attributes:
        return (self.parent.inherited(kind) if self.parent else {}) | self.defaults[kind]

    def add(self, node: str) -> None:
        self.members[node] = None
        if self.parent:
            self.parent.add(node)


@dataclass
class _Edge:
    tail: str
    head: str
    typed: str
    attributes: Attributes
    place: str


def read_dot(text: str) -> Sketch:
    return _Reader(text, is_dagitty=False).read()


def read_dagitty(text: str) -> Sketch:
    """Here `node`, `edge` and `graph` are names like any other, and a comma ends a statement."""
    return _Reader(text, is_dagitty=True).read()


class _Reader(Cursor):
    def __init__(self, text: str, *, is_dagitty: bool) -> None:
        super().__init__(text.rstrip(), *(_DAGITTY if is_dagitty else _DOT))
        self.is_dagitty, self.is_strict, self.pairs = is_dagitty, False, 0
        self.nodes: dict[str, Attributes] = {}
        self.places: dict[str, str] = {}
        self.edges: dict[object, _Edge] = {}

    def read(self) -> Sketch:
        self.take(_GAP)
        if "{" in self.text and (header := self.token(_HEADER)):
            self.is_strict = bool(header[1])
            self.identifier()
            self.group(_Group(), depth=1)
            self.mark(";")
        else:
            self.statements(_Group(), depth=1)
        if self.sees(_HEADER):
            raise self.error("a second graph starts here. Keep one of them.")
        if self.position < len(self.text):
            raise self.unreadable()
        return _sketch(self.nodes, self.places, list(self.edges.values()))

    def token(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := self.take(pattern):
            self.take(_GAP)
        return match

    def mark(self, *marks: str) -> bool:
        if found := self.text.startswith(marks, self.position):
            self.move_to(self.position + 1)
            self.take(_GAP)
        return found

    def group(self, group: _Group, depth: int) -> None:
        self.count_mention(depth)
        if not self.mark("{"):
            raise self.unreadable()
        self.statements(group, depth)
        if not self.mark("}"):
            raise self.unreadable()

    def statements(self, group: _Group, depth: int) -> None:
        while self.text[self.position : self.position + 1] not in ("", "}"):
            if self.mark(";", ","):
                continue
            if not self.is_dagitty and (keyword := self.token(_DEFAULTS)):
                self.count_mention(depth)
                group.defaults.get(keyword[1].lower(), {}).update(self.attributes())
            else:
                self.chain(group, depth)

    def chain(self, group: _Group, depth: int) -> None:
        ends, edges = [self.end(group, depth)], []
        while self.sees(_EDGE):
            edges.append((self.place, self.need(_EDGE)[0]))
            self.take(_GAP)
            ends.append(self.end(group, depth))
        attributes = self.attributes()
        if not edges and (self.is_dagitty or isinstance(ends[0], list)):
            for node in ends[0]:
                self.nodes[node].update(attributes)
        for tails, (place, typed), heads in zip(ends, edges, ends[1:], strict=False):
            for tail, head in product(tails, heads):
                self.edge(_Edge(tail, head, typed, group.inherited("edge"), place), attributes)

    def edge(self, edge: _Edge, attributes: Attributes) -> None:
        """In a strict graph, or under one `key`, a repeated edge only adds to the first."""
        self.pairs += 1
        if self.pairs > MAX_MENTIONS:
            raise self.error(f"the graph has more than {MAX_ARROWS:,} arrows, which is the limit.")
        key = None if self.is_strict else attributes.get("key", self.pairs)
        self.edges.setdefault((edge.tail, edge.head, edge.typed, key), edge).attributes.update(
            attributes
        )

    def end(self, group: _Group, depth: int) -> list[str] | dict[str, None]:
        """A list of nodes, or the members of a subgraph. A graph's own `a=b` gives no nodes."""
        if self.token(_SUBGRAPH) or self.text.startswith("{", self.position):
            name, inner = self.identifier(), _Group(group)
            inner = inner if name is None else group.named.setdefault(name, inner)
            self.group(inner, depth + 1)
            return inner.members
        nodes: list[str] = []
        while True:
            self.count_mention(depth)
            place, node = self.place, self.identifier()
            if node is None and not nodes:
                raise self.unreadable()
            if node is None or (self.mark("=") and self.value() is not None):
                return nodes
            while self.mark(":"):  # A port, which only moves the edge's end.
                self.value()
            if node not in self.nodes:
                self.nodes[node], self.places[node] = group.inherited("node"), place
            group.add(node)
            nodes.append(node)
            if (
                self.is_dagitty
                or not self.mark(",")
                or self.sees(_SUBGRAPH)
                or self.sees(_DEFAULTS)
            ):
                return nodes

    def attributes(self) -> Attributes:
        found = {}
        while self.mark("["):
            while not self.mark("]"):
                if not self.mark(";", ","):
                    key = self.value().lower()
                    found[key] = self.value() if self.mark("=") else "true"
        return found

    def value(self) -> str:
        if (found := self.identifier()) is None:
            raise self.unreadable()
        return found

    def identifier(self) -> str | None:
        if bare := self.token(_BARE):
            return bare[0]
        if self.text.startswith("<", self.position) and not self.sees(_EDGE):
            return self.html()
        parts = []
        while quoted := self.token(_QUOTED):
            parts.append(re.sub(r'\\(["“”\\])|\\\n', r"\1", quoted[0][1:-1]))
            if not self.mark("+"):
                break
        return "".join(parts) if parts else None

    def html(self) -> str:
        start, depth = self.position, 0
        for angle in _ANGLE.finditer(self.text, start):
            depth += 1 if angle[0] == "<" else -1
            if depth == 0:
                self.move_to(angle.end())
                self.take(_GAP)
                text = re.sub(
                    r"(?i)</?(?:b|i|u|sub|sup|font)\b[^<>]*>",
                    "",
                    self.text[start + 1 : angle.start()],
                )
                return html.unescape(re.sub(r"<[^<>]*>", " ", text)).strip()
        raise self.unreadable()


def _sketch(nodes: dict[str, Attributes], places: dict[str, str], edges: list[_Edge]) -> Sketch:
    """What is invisible only arranges the drawing, so it is left out."""
    sketch, seen = Sketch(), [edge for edge in edges if not _is_invisible(edge.attributes)]
    joined = {node for edge in seen for node in (edge.tail, edge.head)}
    for node, attributes in nodes.items():
        if node not in joined and "invis" in attributes.get("style", ""):
            continue
        sketch.places[node] = places[node]
        sketch.labels[node] = re.sub(
            r"\\[nlr]", " ", attributes.get("label", "").replace(r"\N", node)
        ).strip()
        marked = any(_is_true(attributes.get(mark, "no")) for mark in _HIDDEN_MARKS)
        if marked or not _is_true(attributes.get("observed", "yes")):
            sketch.hidden.add(node)
    for edge in seen:
        if edge.attributes.get("lhead") or edge.attributes.get("ltail"):
            raise CausalError(
                f"{edge.place}: an edge to a cluster, with lhead or ltail, is not read. Name each "
                f"node instead, as in: {excerpt(edge.tail)} -> {{{excerpt(edge.head)} other}}"
            )
        sketch.join([edge.tail], _arrow(edge), [edge.head], edge.place)
    return sketch


def _is_true(value: str) -> bool:
    return value.lower() not in ("no", "false", "0", "")


def _is_invisible(attributes: Attributes) -> bool:
    colour = attributes.get("color", "").lower()
    return "invis" in attributes.get("style", "") or colour in ("invis", "transparent", "none")


def _arrow(edge: _Edge) -> str:
    """The heads that Graphviz draws. A circle, as in a partial ancestral graph, settles nothing.

    A line with no heads only says something if it is dashed, as confounding is drawn.
    """
    attributes, direction = edge.attributes, edge.attributes.get("dir", "").lower()
    typed = (False, False) if direction == "none" else (edge.typed[0] == "<", edge.typed[-1] == ">")
    drawn = zip(_HEADS.get(direction, typed), ("arrowtail", "arrowhead"), strict=True)
    tail, head = (
        (attributes.get(end) or "normal").lower() if has else "none" for has, end in drawn
    )
    if "@" in edge.typed or "odot" in tail + head:
        return "--"
    if tail == head == "none":
        return "<->" if re.search("dashed|dotted", attributes.get("style", "")) else "--"
    return ("-" if tail == "none" else "<-") + ("" if head == "none" else ">")


def to_dagitty(graph: Graph) -> str:
    """The diagram alone: dagitty has no place for values or rules."""
    lines = [_id(name) + " [latent]" * factor.hidden for name, factor in graph.factors.items()]
    lines += [f"{_id(cause)} -> {_id(effect)}" for cause, effect in graph.arrows]
    lines += [f"{_id(a)} <-> {_id(b)}" for a, b in graph.links]
    return "dag {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _id(name: str) -> str:
    plain = re.fullmatch(r"(?!(?i:subgraph)$)[A-Za-z]\w*", name, re.ASCII)
    return name if plain else '"' + re.sub(r'["\\]', r"\\\g<0>", name) + '"'
