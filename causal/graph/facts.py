"""Facts, changes and queries: values given to some of a graph's factors."""

from collections.abc import Mapping

from ..errors import CausalError
from ..text.spelling import fold
from .diagram import Graph
from .formats.language import read_pairs
from .names import checked_name, quote_if_needed

Facts = Mapping[str, str]


def read_facts(source: str | Facts, graph: Graph, place: str) -> dict[str, str]:
    """`weather = sunny, age = old`, or a mapping, in the graph's own spellings and order."""
    facts: dict[str, str] = {}
    for name, typed in read_pairs(source, place) if isinstance(source, str) else source.items():
        factor = graph.factor(name, place)
        if factor.hidden:
            raise CausalError(
                f"{place}: {factor.name} is hidden, so no picture shows it. Leave it out, or stop "
                "marking it as hidden."
            )
        value = factor.spell(checked_name(str(typed), place), place)
        if fold(facts.setdefault(factor.name, value)) != fold(value):
            raise CausalError(
                f"{place}: {factor.name} is both {facts[factor.name]} and {value}. Keep one."
            )
    return {name: facts[name] for name in graph.ordered(facts)}


def facts_text(facts: Facts) -> str:
    return ", ".join(
        f"{quote_if_needed(name)} = {quote_if_needed(value)}" for name, value in facts.items()
    )
