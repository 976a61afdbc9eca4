"""Writes dagitty's model code. dot.py reads it."""

import re

from ..diagram import Graph


def to_dagitty(graph: Graph) -> str:
    """The diagram alone: dagitty has no place for values or rules."""
    lines = [_id(name) + " [latent]" * factor.hidden for name, factor in graph.factors.items()]
    lines += [f"{_id(cause)} -> {_id(effect)}" for cause, effect in graph.arrows]
    lines += [f"{_id(a)} <-> {_id(b)}" for a, b in graph.links]
    return "dag {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _id(name: str) -> str:
    plain = re.fullmatch(r"(?!(?i:subgraph)$)[A-Za-z]\w*", name, re.ASCII)
    return name if plain else '"' + re.sub(r'["\\]', r"\\\g<0>", name) + '"'
