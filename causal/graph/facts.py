"""Facts, changes and queries: values given to some of a graph's factors."""

from collections.abc import Mapping

from ..errors import CausalError
from .language import read_pairs
from .model import Graph
from .names import checked, fold, written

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
        value = factor.spell(checked(str(typed), place), place)
        if fold(facts.setdefault(factor.name, value)) != fold(value):
            raise CausalError(
                f"{place}: {factor.name} is both {facts[factor.name]} and {value}. Keep one."
            )
    return {name: facts[name] for name in graph.ordered(facts)}


def facts_text(facts: Facts) -> str:
    return ", ".join(f"{written(name)} = {written(value)}" for name, value in facts.items())
