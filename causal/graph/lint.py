"""Warnings about a graph that can be read, but may not say what its author meant."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from difflib import get_close_matches

from ..text.phrasing import NearSpellings, excerpt, fold
from .diagram import Graph
from .factor import Factor, yes_and_no
from .names import in_quotes, quote_if_needed, without_article
from .rules import Rule

_NEGATION = re.compile(r"(?:^|, |\band |\bbut |\bwith )(?:no|not) ([^,]+)|\bwithout ([^,]+)", re.I)
_NOT_ONE_VALUE = re.compile(
    r"\s(?:or|if|is|are)\s|^(?:not|no|usually|sometimes|rarely|maybe)\s|\s[\d.]+ ?%\)?$", re.I
)


def find_slips(graph: Graph, places: Mapping[str, str], worded: Mapping[str, str]) -> Iterator[str]:
    """`places` has each factor's first mention, in order, and `worded` its list of values."""
    yield from _near_names(graph, places)
    yield from _values_as_names(graph, places)
    for name, factor in graph.factors.items():
        if factor.closed and not factor.scale:
            yield from _negations(factor, worded[name])
        elif len(factor.values) > 1 and not factor.scale:
            yield from _near_values(graph, factor)
    lone = [name for name in places if not graph.factors[name].closed]
    if len(lone) == len(places) > 1 and not (graph.arrows or graph.links):
        yield (
            f"{places[lone[0]]}: the graph has no arrows, so nothing follows from a change. Write "
            "what causes what like this: weather -> umbrella"
        )


def value_warnings(graph: Graph, facts: Mapping[str, str], change: Mapping[str, str]) -> list[str]:
    """Likely slips in the facts and the change. An open list takes any value, so they only warn."""
    sides = {"the facts": facts, "the change": change}
    pairs = [(side, *pair) for side, values in sides.items() for pair in values.items()]
    switches = [f.name for f in graph.factors.values() if yes_and_no(f.values) and not f.causes]
    unset = {fold(name): name for name in switches if name not in facts and name not in change}
    warnings: list[str] = []
    for side, name, value in pairs:
        factor = graph.factors[name]
        if not factor.find(value):
            warnings += _unnamed_value(graph, factor, value, side)
        if other := unset.get(fold(value)):
            warnings.append(
                f"{name} = {value} in {side} does not set the graph's own factor {other}. If they "
                f'are one thing, write "{name} = {value}" in the graph too.'
            )
    return warnings


def _unnamed_value(graph: Graph, factor: Factor, value: str, side: str) -> Iterator[str]:
    near = NearSpellings(factor.values).find(value) or next(
        iter(get_close_matches(fold(value), map(fold, factor.values), 1, 0.8)), None
    )
    named = factor.find(near or "")
    rules = [rule for each, rule in rules_naming(graph, factor.name) if each == named]
    if named and rules and re.findall(r"\d+", named) == re.findall(r"\d+", value):
        yield (
            f'{rules[0].place_of(named)}: this rule has "{named}" for {factor.name}, so it does '
            f'not apply to "{value}" in {side}. If they are one value, correct the rule, unless '
            f"the slip is in {side}."
        )
    elif _NOT_ONE_VALUE.search(value):
        yield (
            f'"{excerpt(value)}" in {side} is read as one value of {factor.name}, and goes into '
            "the prompt as it is. State one plain value, or leave the factor out."
        )


def rules_naming(graph: Graph, name: str) -> Iterator[tuple[str, Rule]]:
    """Each mention of one of a factor's values in a rule."""
    yield from ((rule.value, rule) for rule in graph.factors[name].rules)
    for effect in graph.directed.successors(name):
        for rule in graph.factors[effect].rules:
            yield from ((value, rule) for value in rule.conditions.get(name, ()))


def _near_names(graph: Graph, places: Mapping[str, str]) -> Iterator[str]:
    """Two factors that each have a list of values, or that an arrow joins, are surely two."""
    earlier, bare = NearSpellings(), dict[str, str]()
    for name, place in places.items():
        own = fold(without_article(name))
        other = bare.get(own) or bare.get(earlier.find(own) or "")
        earlier.add(own)
        bare.setdefault(own, name)
        if other is None:
            continue
        one, two = graph.factors[name], graph.factors[other]
        is_joined = other in (*one.causes, *one.partners) or name in two.causes
        if not is_joined and not (one.wording and two.wording):
            yield (
                f'{place}: "{name}" and "{other}" ({places[other].lower()}) are read as two '
                "factors. If they are one, spell them alike. If not, rename one, or give the "
                "values of both their words."
            )


def _values_as_names(graph: Graph, places: Mapping[str, str]) -> Iterator[str]:
    owners = {fold(v): f.name for f in graph.factors.values() for v in f.values}
    for name, place in places.items():
        owner = owners.get(fold(name), name)
        if owner != name and not graph.factors[name].values and not graph.factors[name].causes:
            yield (
                f"{place}: {name} is read as a factor, but it is also a value of {owner}. For "
                f'what follows from that value, write "{name} brings:", or draw the arrow from '
                f"{owner}."
            )


def _near_values(graph: Graph, factor: Factor) -> Iterator[str]:
    """Of two spellings, the rule with the rarer one is blamed, or else the later rule."""
    mentions = list(rules_naming(graph, factor.name))
    counts, commoner = Counter(value for value, _ in mentions), NearSpellings()
    for value, _ in counts.most_common():
        if meant := commoner.find(value):
            rule = next(rule for each, rule in mentions if each == value)
            yield (
                f'{rule.place_of(value)}: this rule has "{value}" for {factor.name}, and another '
                f'has "{meant}". If they are one value, spell them alike. If not, list the '
                f"values, as in {quote_if_needed(factor.name)}: {meant}, {value}"
            )
        commoner.add(value)


def _negations(factor: Factor, place: str) -> Iterator[str]:
    for value in factor.values:
        if found := _NEGATION.search(factor.words(value)):
            said, thing = excerpt(found[0].strip(", ")), in_quotes(excerpt(found[1] or found[2]))
            yield (
                f'{place}: the words of {factor.name} = {value} say "{said}", but SDXL tends to '
                f"draw whatever a prompt names. Take that out, and write not {thing} after the "
                "words."
            )
