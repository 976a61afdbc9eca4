"""Reads Graphviz DOT, through pydot."""

import html
import re
from collections.abc import Mapping
from typing import Any

from ..errors import CausalError
from .foreign import Sketch, unreadable

MAX_DOT_TEXT = 100_000  # pydot reads far more slowly than the other parsers

_PLACE = "DOT graph"
_EXAMPLE = "digraph { weather -> umbrella; age -> weather [dir=both] }"
_ARROWS = {"forward": "->", "back": "<-", "both": "<->"}


def read_dot(text: str) -> Sketch:
    # pydot builds its grammar on import, which other formats need not wait for.
    from pydot.dot_parser import graphparser
    from pyparsing import ParseBaseException

    if len(text) > MAX_DOT_TEXT:
        raise CausalError(
            f"The DOT graph has {len(text):,} characters, and the limit is {MAX_DOT_TEXT:,}. "
            "Remove its layout and styling."
        )
    try:
        graph = graphparser.parse_string(text, parse_all=True)[0]
    except ParseBaseException as error:
        raise unreadable(_PLACE, text.expandtabs(), error.loc, _EXAMPLE) from None
    sketch = Sketch()
    _add(graph.obj_dict, {"dir": "forward" if graph.get_type() == "digraph" else "none"}, sketch)
    return sketch


def _add(part: Any, edge_defaults: Mapping[str, str], sketch: Sketch) -> list[str]:
    """Add a node's id, a graph or a subgraph. Returns the nodes in it."""
    if not isinstance(part, Mapping):
        node = re.match(r'"(?:[^"\\]|\\.)*"|[^:]*', str(part), re.DOTALL)  # without its port
        return [sketch.node(_text(node[0] if node else part), _PLACE)]
    nodes: list[str] = []
    for item in _statements(part):
        attributes = {key: _text(value or "true") for key, value in item["attributes"].items()}
        if item["type"] == "edge":
            lefts, rights = (_add(end, edge_defaults, sketch) for end in item["points"])
            sketch.join(lefts, _arrow({**edge_defaults, **attributes}), rights, _PLACE)
            nodes += lefts + rights
        elif item["type"] != "node":
            nodes += _add(item, edge_defaults, sketch)
        elif item["name"].lower() == "edge":
            edge_defaults = {**edge_defaults, **attributes}
        elif item["name"].lower() not in ("node", "graph"):
            nodes += _add(item["name"], edge_defaults, sketch)
            _describe(nodes[-1], attributes, sketch)
    return list(dict.fromkeys(nodes))


def _statements(graph: Mapping[str, Any]) -> list[Any]:
    groups = (group for kind in ("nodes", "edges", "subgraphs") for group in graph[kind].values())
    return sorted((item for group in groups for item in group), key=lambda i: i["sequence"] or 0)


def _arrow(attributes: Mapping[str, str]) -> str:
    dashed_line = attributes["dir"] == "none" and "dashed" in attributes.get("style", "")
    return "<->" if dashed_line else _ARROWS.get(attributes["dir"], "--")


def _describe(node: str, attributes: Mapping[str, str], sketch: Sketch) -> None:
    if "label" in attributes:
        sketch.labels[node] = re.sub(r"\\[nlr]", " ", attributes["label"].replace(r"\N", node))
    marked = any(attributes.get(key, "false").lower() != "false" for key in ("latent", "hidden"))
    if marked or attributes.get("observed", "").lower() in ("no", "false"):
        sketch.hidden.add(node)


def _text(token: str) -> str:
    if token.startswith("<"):
        return html.unescape(re.sub(r"<[^<>]*>", " ", token[1:-1])).strip()
    return token[1:-1].replace(r"\"", '"') if token.startswith('"') else token
