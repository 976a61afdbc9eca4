"""Reads Graphviz DOT and dagitty's model code, which is a dialect of it. Writes dagitty."""

import html
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from lark import Lark, Token, UnexpectedInput

from ...errors import CausalError
from ..diagram import Graph
from .foreign import Sketch, unreadable

MAX_NESTING = 20

_DOT_EXAMPLE = "digraph { weather -> umbrella; age -> weather [dir=both] }"
_DAGITTY_EXAMPLE = 'dag { weather -> umbrella; age <-> weather; "her mood" [latent] }'
_DIRECTIONS = {"forward": "->", "back": "<-", "both": "<->"}
_HIDDEN_MARKS = ("latent", "unobserved", "hidden", "l", "u")

_Attributes = Mapping[str, str]


def read_dot(text: str) -> Sketch:
    return _DotReader(has_defaults=True).read(text, "DOT graph", _DOT_EXAMPLE)


def read_dagitty(text: str) -> Sketch:
    return _DotReader(has_defaults=False).read(text, "dagitty code", _DAGITTY_EXAMPLE)


@cache
def _parser() -> Lark:
    return Lark.open("dot.lark", rel_to=__file__, parser="lalr")


class _DotReader:
    """In DOT, `node`, `edge` and `graph` set defaults. In dagitty they are names like any other."""

    def __init__(self, *, has_defaults: bool) -> None:
        self.keywords = ("node", "edge", "graph") if has_defaults else ()
        self.sketch = Sketch()

    def read(self, text: str, form: str, example: str) -> Sketch:
        try:
            tree = _parser().parse(text)
        except UnexpectedInput as error:
            ended = getattr(getattr(error, "token", None), "type", "") == "$END"
            position = len(text.rstrip()) if ended else error.pos_in_stream or 0
            raise unreadable(form, text, position, example) from None
        self._group(tree.children[0], {}, depth=1)
        return self.sketch

    def _group(self, group: Any, edge_defaults: _Attributes, depth: int) -> list[str]:
        """Add the statements in a pair of braces. Returns the nodes that they name."""
        if depth > MAX_NESTING:
            raise CausalError(f"The graph has braces more than {MAX_NESTING} deep. Remove some.")
        nodes = []
        for chain in (statement for statement in group.children if statement.data == "chain"):
            *parts, listed = chain.children
            attributes = dict(_attribute(*item.children) for item in listed.children)
            keyword = parts[0].children[0].lower() if parts[0].data == "node" else ""
            if len(parts) > 1 or keyword not in self.keywords:
                nodes += self._chain(parts, attributes, edge_defaults, depth)
            elif keyword == "edge":
                edge_defaults = {**edge_defaults, **attributes}
        return list(dict.fromkeys(nodes))

    def _chain(
        self, parts: list[Any], attributes: _Attributes, edge_defaults: _Attributes, depth: int
    ) -> list[str]:
        ends = [
            [self.sketch.node(_text(end.children[0]), f"Line {end.children[0].line}")]
            if end.data == "node"
            else self._group(end, edge_defaults, depth + 1)
            for end in parts[::2]
        ]
        for lefts, edge, rights in zip(ends, parts[1::2], ends[1:], strict=False):
            arrow = _arrow(edge, {**edge_defaults, **attributes})
            self.sketch.join(lefts, arrow, rights, f"Line {edge.line}")
        for node in ends[0] if len(ends) == 1 else ():
            self._describe(node, attributes)
        return [node for end in ends for node in end]

    def _describe(self, node: str, attributes: _Attributes) -> None:
        if label := attributes.get("label"):
            self.sketch.labels[node] = re.sub(r"\\[nlr]", " ", label.replace(r"\N", node))
        marked = any(_is_true(attributes.get(mark, "no")) for mark in _HIDDEN_MARKS)
        if marked or not _is_true(attributes.get("observed", "yes")):
            self.sketch.hidden.add(node)


def _attribute(key: Token, value: Token | None = None) -> tuple[str, str]:
    return _text(key).lower(), "true" if value is None else _text(value)


def _is_true(value: str) -> bool:
    return value.lower() not in ("no", "false", "0")


def _arrow(edge: str, attributes: _Attributes) -> str:
    """A line with no arrowheads only says something if it is dashed, as confounding is drawn."""
    direction = attributes.get("dir", "").lower()
    if direction in _DIRECTIONS or (direction != "none" and edge != "--"):
        return _DIRECTIONS.get(direction, edge.replace("--", "-"))
    return "<->" if "dashed" in attributes.get("style", "") else "--"


def _text(token: Token) -> str:
    if token.type == "HTML":
        return html.unescape(re.sub(r"<[^<>]*>", " ", token[1:-1])).strip()
    if token.type == "QUOTED":
        return re.sub(r'\\(["“”\\])|\\\n', r"\1", token[1:-1])
    return str(token)


def to_dagitty(graph: Graph) -> str:
    """The diagram alone: dagitty has no place for values or rules."""
    lines = [_id(name) + " [latent]" * factor.hidden for name, factor in graph.factors.items()]
    lines += [f"{_id(cause)} -> {_id(effect)}" for cause, effect in graph.arrows]
    lines += [f"{_id(a)} <-> {_id(b)}" for a, b in graph.links]
    return "dag {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _id(name: str) -> str:
    plain = re.fullmatch(r"(?!(?i:subgraph)$)[A-Za-z]\w*", name, re.ASCII)
    return name if plain else '"' + re.sub(r'["\\]', r"\\\g<0>", name) + '"'
