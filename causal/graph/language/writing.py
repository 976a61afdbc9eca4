"""Writes a graph in the long form of the graph language."""

from collections.abc import Iterable, Iterator

from ..diagram import Graph
from ..factor import Factor
from ..names import in_quotes, quote_if_needed
from ..rules import rule_text


def to_text(graph: Graph) -> str:
    """The whole graph in the graph language: arrows, then values, then rules."""
    factors = graph.factors.values()
    diagram = [line for factor in factors for line in _diagram_lines(graph, factor)]
    diagram += [f"{quote_if_needed(a)} <-> {quote_if_needed(b)}" for a, b in graph.links]
    values = [values_line(factor) for factor in factors if factor.closed]
    rules = [rule_text(factor.name, rule) for factor in factors for rule in factor.rules]
    parts = diagram, values, rules, list(subject_lines(factors))
    return "\n\n".join("\n".join(part) for part in parts if part) + "\n"


def subject_lines(factors: Iterable[Factor]) -> Iterator[str]:
    owned: dict[str, list[str]] = {}
    for factor in (factor for factor in factors if factor.subject):
        owned.setdefault(factor.subject, []).append(quote_if_needed(factor.name))
    return (f"{in_quotes(subject)} has: {', '.join(names)}" for subject, names in owned.items())


def _diagram_lines(graph: Graph, factor: Factor) -> Iterator[str]:
    name = quote_if_needed(factor.name) + (" (hidden)" if factor.hidden else "")
    effects = list(graph.directed.successors(factor.name))
    if effects:
        yield f"{name} -> {', '.join(map(quote_if_needed, effects))}"
    elif factor.hidden or not (factor.causes or factor.partners):
        yield name


def values_line(factor: Factor) -> str:
    def item(value: str) -> str:
        parts = [quote_if_needed(value)]
        if value in factor.wording:
            parts.append(in_quotes(factor.wording[value]))
        if value in factor.negatives:
            parts += ["not", in_quotes(factor.negatives[value])]
        if value in factor.questions:
            parts += ["ask", in_quotes(factor.questions[value])]
        if value in factor.instructions:
            parts += [in_quotes(factor.words(value))] * (len(parts) == 1)
            parts += ["say", in_quotes(factor.instructions[value])]
        return " ".join(parts)

    name = quote_if_needed(factor.name)
    if scale := factor.scale:
        return f"{name}: {scale} {in_quotes(scale.words)}" if scale.words else f"{name}: {scale}"
    return f"{name}: {', '.join(map(item, factor.values))}"
