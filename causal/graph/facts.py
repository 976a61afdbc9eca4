"""Reads and writes values for some of a graph's factors: facts, changes and queries."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from numbers import Number

import numpy as np

from ..errors import CausalError
from ..text.phrasing import excerpt, fold
from .builder import WordedValue
from .diagram import Graph
from .language.rules import split_clauses
from .language.tokens import Span, Vocabulary, numbered_lines, tokenize
from .language.values import read_comparison
from .names import check_length, clean_name, quote_if_needed

Facts = Mapping[str, str]

_EXAMPLE = "Write each as factor = value, like this: weather = sunny, age = old"


def read_facts(source: str | Facts, graph: Graph, location: str) -> dict[str, str]:
    """Read `weather = sunny, age is old`, or a mapping, into the graph's spellings and order."""
    return spell_facts(parse_pairs(source, graph, location), graph, location)


def facts_text(facts: Facts) -> str:
    """Write facts as `read_facts` reads them."""
    return ", ".join(f"{quote_if_needed(name)} = {quote_if_needed(v)}" for name, v in facts.items())


def parse_pairs(source: str | Facts, graph: Graph, location: str) -> list[tuple[str, str]]:
    """Return each name and value as typed. The graph helps to split them, and refuses none."""
    if not isinstance(source, str | Mapping):
        raise CausalError(
            f'{location}: give text such as "weather = sunny", or a dict, not a '
            f"{type(source).__name__}."
        )
    if not isinstance(source, str):
        for name, value in source.items():
            if not isinstance(name, str) or not isinstance(value, str | Number | np.generic):
                raise CausalError(
                    f"{location}: {excerpt(repr(name))} is set to {excerpt(repr(value))}. Give "
                    "each factor's name one value, as text or a number."
                )
        return [(name, str(value)) for name, value in source.items()]
    check_length(source, location)
    known, pairs = Vocabulary(), list[tuple[str, str]]()
    for factor in graph.factors.values():
        values = [WordedValue(value, scale=factor.scale) for value in factor.values]
        known.add_values(factor.name, values, declared=factor.closed)
    for _, line in numbered_lines(source):
        for item in filter(None, tokenize(line, location, _EXAMPLE).split(",", ";")):
            pairs += (_parse_pair(clause, known) for clause in split_clauses(item, known))
    return pairs


def _parse_pair(clause: Span, known: Vocabulary) -> tuple[str, str]:
    if (found := read_comparison(clause)) and known.is_number(found.name.text):
        return found.name.name(), " or ".join(map(str, found.ranges))
    at = clause.find("=", ":")
    at = clause.find_inside("is", "are") if at is None else at
    if at is None:
        meant = [f"{name} = {value}" for name, value in known.owners(clause.text).items()]
        if (name := known.factor(clause.text)) and name in known.owners("yes"):
            meant.append(f"{name} = yes")
        hint = f' Did you mean "{meant[0]}"?' if meant else ""
        raise clause.error(f'"{excerpt(clause.typed)}" has no =.{hint} {_EXAMPLE}')
    return clause[:at].name(), clause[at + 1 :].value()


def spell_facts(pairs: Iterable[tuple[str, str]], graph: Graph, location: str) -> dict[str, str]:
    """Check typed names and values against the graph, and return them in its spelling and order."""
    facts: dict[str, str] = {}
    for name, typed in pairs:
        factor = graph.factor(name, location)
        if factor.hidden:
            raise CausalError(
                f"{location}: {factor.name} is hidden, so no picture shows it. Leave it out, or "
                "stop marking it as hidden."
            )
        value = factor.spell(clean_name(typed, location), location)
        if fold(facts.setdefault(factor.name, value)) != fold(value):
            raise CausalError(
                f"{location}: {factor.name} is both {facts[factor.name]} and {value}. Keep one."
            )
    return {name: facts[name] for name in graph.ordered(facts)}


def applicable_facts(facts: Facts, graph: Graph) -> dict[str, str]:
    """Return the facts for which this graph has the factor and the value."""
    applicable: dict[str, str] = {}
    for name in filter(graph.find, facts):
        with suppress(CausalError):
            applicable |= read_facts({name: facts[name]}, graph, "Facts")
    return applicable
