"""Warnings about a graph, facts or a change that can be read, but may not say what was meant."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from difflib import get_close_matches

from ..text.phrasing import TypoIndex, excerpt, fold, without_article
from .diagram import Graph
from .factor import Factor, yes_and_no
from .names import quote, quote_if_needed

_NEGATION = re.compile(r"(?:^|, |\band |\bbut |\bwith )(?:no|not) ([^,]+)|\bwithout ([^,]+)", re.I)
_NOT_ONE_VALUE = re.compile(
    r"\s(?:or|if|is|are)\s|^(?:not|no|usually|sometimes|rarely|maybe)\s|\s[\d.]+ ?%\)?$", re.I
)

_Locations = Mapping[str, str]


def graph_warnings(graph: Graph, mentions: _Locations, value_lists: _Locations) -> Iterator[str]:
    """Lint a graph, given where each factor is first mentioned and where its values are listed."""
    yield from _similar_names(graph, mentions)
    owners = {fold(value): f.name for f in graph.factors.values() for value in f.values}
    for name, location in mentions.items():
        owner, factor = owners.get(fold(name), name), graph.factors[name]
        if owner != name and not factor.values and not factor.causes:
            yield (
                f"{location}: {name} is read as a factor, but it is also a value of {owner}. For "
                f'what follows from that value, write "{name} brings:", or draw the arrow from '
                f"{owner}."
            )
    for name, factor in graph.factors.items():
        if factor.closed and not factor.scale:
            yield from _negated_words(factor, value_lists[name])
        elif len(factor.values) > 1 and not factor.scale:
            yield from _similar_values(graph, name)
    if len(mentions) > 1 and not (value_lists or graph.arrows or graph.links):
        yield (
            f"{next(iter(mentions.values()))}: the graph has no arrows, so nothing follows from a "
            "change. Write what causes what like this: weather -> umbrella"
        )


def _similar_names(graph: Graph, mentions: _Locations) -> Iterator[str]:
    """Warn of two names one typo apart, unless an arrow joins them or both have worded values."""
    earlier, by_bare_name = TypoIndex(), dict[str, str]()
    for name, location in mentions.items():
        bare = fold(without_article(name))
        other = by_bare_name.get(bare) or by_bare_name.get(earlier.find(bare) or "")
        earlier.add(bare)
        by_bare_name.setdefault(bare, name)
        if other is None:
            continue
        one, two = graph.factors[name], graph.factors[other]
        is_joined = other in (*one.causes, *one.partners) or name in two.causes
        if not is_joined and not (one.wording and two.wording):
            yield (
                f'{location}: "{name}" and "{other}" ({mentions[other].lower()}) are read as two '
                "factors. If they are one, spell them alike. If not, rename one, or give the "
                "values of both their words."
            )


def _similar_values(graph: Graph, name: str) -> Iterator[str]:
    """Warn of two values one typo apart, at the rule with the rarer one or else the later rule."""
    mentions, commoner = graph.value_mentions(name), TypoIndex()
    for value, _ in Counter(value for value, _ in mentions).most_common():
        if meant := commoner.find(value):
            rule = next(rule for each, rule in mentions if each == value)
            yield (
                f'{rule.location_of(value)}: this rule has "{value}" for {name}, and another has '
                f'"{meant}". If they are one value, spell them alike. If not, list the values, as '
                f"in {quote_if_needed(name)}: {meant}, {value}"
            )
        commoner.add(value)


def _negated_words(factor: Factor, location: str) -> Iterator[str]:
    for value in factor.values:
        if found := _NEGATION.search(factor.words(value)):
            said, thing = excerpt(found[0].strip(", ")), quote(excerpt(found[1] or found[2]))
            yield (
                f'{location}: the words of {factor.name} = {value} say "{said}", but SDXL tends to '
                f"draw whatever a prompt names. Take that out, and write not {thing} after the "
                "words."
            )


def value_warnings(graph: Graph, facts: Mapping[str, str], change: Mapping[str, str]) -> list[str]:
    """Lint the facts and the change. An open factor takes any value, so typos can only warn."""
    switches = [f.name for f in graph.factors.values() if yes_and_no(f.values) and not f.causes]
    unset = {fold(name): name for name in switches if name not in facts and name not in change}
    warnings: list[str] = []
    for side, values in (("the facts", facts), ("the change", change)):
        for name, value in values.items():
            if not graph.factors[name].find(value):
                warnings += _new_value(graph, graph.factors[name], value, side)
            if other := unset.get(fold(value)):
                warnings.append(
                    f"{name} = {value} in {side} does not set the graph's own factor {other}. If "
                    f'they are one thing, write "{name} = {value}" in the graph too.'
                )
    return warnings


def _new_value(graph: Graph, factor: Factor, value: str, side: str) -> Iterator[str]:
    """Warn of a value that is new to the graph, if it resembles a rule's value or a sentence."""
    close = get_close_matches(fold(value), map(fold, factor.values), 1, 0.8)
    near = factor.find(TypoIndex(factor.values).find(value) or "".join(close))
    rules = [rule for each, rule in graph.value_mentions(factor.name) if each == near]
    if near and rules and re.findall(r"\d+", near) == re.findall(r"\d+", value):
        yield (
            f'{rules[0].location_of(near)}: this rule has "{near}" for {factor.name}, so it does '
            f'not apply to "{value}" in {side}. If they are one value, correct the rule, unless '
            f"the slip is in {side}."
        )
    elif _NOT_ONE_VALUE.search(value):
        yield (
            f'"{excerpt(value)}" in {side} is read as one value of {factor.name}, and goes into '
            "the prompt as it is. State one plain value, or leave the factor out."
        )
