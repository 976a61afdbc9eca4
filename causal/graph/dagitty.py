"""Reads and writes dagitty's model code."""

import re
from functools import cache
from typing import Any

from lark import Lark, Token, UnexpectedInput

from .foreign import Sketch, unreadable
from .model import Graph

_GRAMMAR = r"""
start: _HEADER statements "}" | statements
statements: (chain | setting | ";" | ",")*
setting: ID "=" ID
chain: end (EDGE end)* [attributes]
?end: ID | "{" statements "}"
attributes: "[" (attribute | ";" | ",")* "]"
attribute: ID ["=" ID]

_HEADER.2: /(?:dag|pdag|mag|pag)\s*(?:[\w.]+\s*)?\{/i
ID: /"(?:[^"\\\n]|\\.)*"/ | /'[^'\n]*'/ | /-?[\w.]+(?:-[\w.]+)*/
EDGE: /[<@]?--?[>@]|[<@]--?|--/
%ignore /\s+/
%ignore /(?:#|\/\/).*/
"""
_EXAMPLE = 'dag { weather -> umbrella; age <-> weather; "her mood" [latent] }'


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr")


def read_dagitty(text: str) -> Sketch:
    try:
        tree = _parser().parse(text)
    except UnexpectedInput as error:
        ended = getattr(getattr(error, "token", None), "type", "") == "$END"
        position = len(text.rstrip()) if ended else error.pos_in_stream or 0
        raise unreadable("dagitty code", text.rstrip(), position, _EXAMPLE) from None
    sketch = Sketch()
    _add(tree.children[0], sketch)
    return sketch


def _add(end: Any, sketch: Sketch) -> list[str]:
    """Add a node, or a group in braces. Returns the nodes in it."""
    if isinstance(end, Token):
        name = re.sub(r"\\(.)", r"\1", end[1:-1]) if end[0] in "\"'" else str(end)
        return [sketch.node(name, f"Line {end.line}")]
    chains = (statement for statement in end.children if statement.data == "chain")
    return [node for chain in chains for node in _add_chain(chain, sketch)]


def _add_chain(chain: Any, sketch: Sketch) -> list[str]:
    *parts, attributes = chain.children
    groups = [_add(end, sketch) for end in parts[::2]]
    for lefts, edge, rights in zip(groups, parts[1::2], groups[1:], strict=False):
        sketch.join(lefts, edge.replace("--", "-"), rights, f"Line {edge.line}")
    marks = {item.children[0].lower() for item in attributes.children} if attributes else set()
    if len(groups) == 1 and marks & {"latent", "unobserved", "l", "u"}:
        sketch.hidden.update(groups[0])
    return [node for group in groups for node in group]


def to_dagitty(graph: Graph) -> str:
    """The diagram alone: dagitty has no place for values or rules."""
    lines = [_id(name) + " [latent]" * factor.hidden for name, factor in graph.factors.items()]
    lines += [f"{_id(cause)} -> {_id(effect)}" for cause, effect in graph.arrows]
    lines += [f"{_id(a)} <-> {_id(b)}" for a, b in graph.links]
    return "dag {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _id(name: str) -> str:
    plain = re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII)
    return name if plain else '"' + re.sub(r'["\\]', r"\\\g<0>", name) + '"'
