"""Facts, changes and queries: values given to some of a graph's factors."""

from collections.abc import Iterable, Mapping
from numbers import Number

import numpy as np

from ..errors import CausalError
from ..text.phrasing import excerpt, fold
from .diagram import Graph
from .language.reading import read_pairs
from .names import checked_name, quote_if_needed

Facts = Mapping[str, str]


def read_facts(source: str | Facts, graph: Graph, place: str) -> dict[str, str]:
    """`weather = sunny, age = old`, or a mapping, in the graph's own spellings and order."""
    return spelt(typed_pairs(source, graph, place), graph, place)


def typed_pairs(source: str | Facts, graph: Graph, place: str) -> list[tuple[str, str]]:
    """Each name and value as it was typed."""
    if isinstance(source, str):
        return list(read_pairs(source, place, graph))
    if not isinstance(source, Mapping):
        raise CausalError(
            f'{place}: give text such as "weather = sunny", or a dict, not a '
            f"{type(source).__name__}."
        )
    for name, value in source.items():
        if not isinstance(name, str) or not isinstance(value, str | Number | np.generic):
            raise CausalError(
                f"{place}: {excerpt(repr(name))} is set to {excerpt(repr(value))}. Give each "
                "factor's name one value, as text or a number."
            )
    return [(name, str(value)) for name, value in source.items()]


def spelt(pairs: Iterable[tuple[str, str]], graph: Graph, place: str) -> dict[str, str]:
    facts: dict[str, str] = {}
    for name, typed in pairs:
        factor = graph.factor(name, place)
        if factor.hidden:
            raise CausalError(
                f"{place}: {factor.name} is hidden, so no picture shows it. Leave it out, or stop "
                "marking it as hidden."
            )
        value = factor.spell(checked_name(typed, place), place)
        if fold(facts.setdefault(factor.name, value)) != fold(value):
            raise CausalError(
                f"{place}: {factor.name} is both {facts[factor.name]} and {value}. Keep one."
            )
    return {name: facts[name] for name in graph.ordered(facts)}


def facts_text(facts: Facts) -> str:
    return ", ".join(
        f"{quote_if_needed(name)} = {quote_if_needed(value)}" for name, value in facts.items()
    )
