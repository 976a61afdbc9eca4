"""Collects what any format says about a graph, then checks it and makes the Graph."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import networkx as nx

from ..errors import CausalError, did_you_mean
from ..text.spelling import fold
from .diagram import Graph
from .factor import Factor, check_value_count
from .names import checked_name, quote_if_needed
from .rules import Rule

MAX_FACTORS = 500
MAX_ARROWS = 5_000
MAX_RULES = 5_000
MAX_FACTOR_RULES = 500

WordedValues = Sequence[tuple[str, str | None]]
"""Each value with its words, if it has any."""


class Draft:
    """Every method takes a `place`, such as "Line 3", which starts the message of an error."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._hidden: set[str] = set()
        self._arrows: dict[tuple[str, str], str] = {}
        self._links: set[frozenset[str]] = set()
        self._values: list[tuple[str, WordedValues, str]] = []
        self._rules: list[tuple[str, Rule]] = []

    def factor(self, name: str, place: str, *, hidden: bool = False) -> str:
        """Add a factor if it is new. Returns its first spelling."""
        name = self._names.setdefault(fold(name), checked_name(name, place))
        _limit(len(self._names), MAX_FACTORS, "factors", place)
        if hidden:
            self._hidden.add(name)
        return name

    def join(self, lefts: Iterable[str], arrow: str, rights: Iterable[str], place: str) -> None:
        """Join each of `lefts` to each of `rights` by `->`, `<-` or `<->`."""
        others = dict.fromkeys(self.factor(name, place) for name in rights)
        for left in dict.fromkeys(self.factor(name, place) for name in lefts):
            for right in others:
                if left == right:
                    raise CausalError(
                        f"{place}: {left} {arrow} {right} is a cycle, as it joins a factor to "
                        "itself. Remove that arrow."
                    )
                if arrow == "<->":
                    self._links.add(frozenset((left, right)))
                else:
                    self._arrows.setdefault(
                        (left, right) if arrow == "->" else (right, left), place
                    )
            _limit(len(self._arrows) + len(self._links), MAX_ARROWS, "arrows", place)

    def values(self, name: str, values: WordedValues, place: str) -> None:
        self._values.append((name, values, place))

    def rule(self, name: str, rule: Rule) -> None:
        self._rules.append((name, rule))
        _limit(len(self._rules), MAX_RULES, "rules", rule.place)

    def finish(self) -> Graph:
        declared = self._declared()
        if not self._names:
            raise CausalError(
                "The graph is empty. Start with an arrow, such as: weather -> umbrella"
            )
        graph = _with_rules(self._diagram(declared), self._rules)
        for name, factor in graph.factors.items():
            if len(factor.rules) > 1:
                graph.rulebook(name).check()
        return graph

    def _declared(self) -> dict[str, Factor]:
        """The factors that have a list of values."""
        with_values = {fold(name) for name, _, _ in self._values}
        without_values = [name for key, name in self._names.items() if key not in with_values]
        declared: dict[str, Factor] = {}
        places: dict[str, str] = {}
        for typed, values, place in self._values:
            if fold(typed) not in self._names and (near := did_you_mean(typed, without_values)):
                raise CausalError(
                    f'{place}: no arrow names "{typed}".{near} If it is a factor with no arrows, '
                    "also write its name on a line of its own."
                )
            name = self.factor(typed, place)
            factor = factor_with_values(name, values, place)
            if name in declared:
                factor = _merged(declared[name], factor, f"{places[name]} and {place}")
            declared[name], places[name] = factor, place
        return declared

    def _diagram(self, declared: dict[str, Factor]) -> Graph:
        directed = nx.from_edgelist(self._arrows, nx.DiGraph)
        linked = nx.from_edgelist(map(tuple, self._links))
        factors = [
            replace(
                declared.get(name) or Factor(name),
                hidden=name in self._hidden,
                causes=tuple(sorted(directed.pred.get(name, ()), key=fold)),
                partners=tuple(sorted(linked.adj.get(name, ()), key=fold)),
            )
            for name in self._names.values()
        ]
        try:
            return Graph.of(factors)
        except nx.NetworkXUnfeasible:
            raise self._cycle(nx.find_cycle(directed)) from None

    def _cycle(self, cycle: list[tuple[str, str]]) -> CausalError:
        last = max(cycle, key=list(self._arrows).index)
        path = " -> ".join([cycle[0][0], *(effect for _, effect in cycle)])
        return CausalError(
            f"{self._arrows[last]}: {last[0]} -> {last[1]} closes the cycle {path}. Remove one of "
            "those arrows, or use <-> for factors that only go together."
        )


def _limit(count: int, most: int, what: str, place: str) -> None:
    if count > most:
        raise CausalError(
            f"{place}: the graph has more than {most:,} {what}, which is the limit. "
            "Keep the part that bears on the edit."
        )


def factor_with_values(name: str, values: WordedValues, place: str) -> Factor:
    check_value_count(f"{place}: {name}", len(values))
    spellings: dict[str, str] = {}
    for value, _ in values:
        if fold(value) in spellings:
            raise CausalError(f'{place}: {name} has the value "{value}" twice. Remove one.')
        spellings[fold(value)] = checked_name(value, place)
    wording = {spellings[fold(value)]: words for value, words in values if words is not None}
    return Factor(name, tuple(spellings.values()), wording=wording, closed=True)


def _merged(first: Factor, second: Factor, places: str) -> Factor:
    """Two lists of the same values may each give some of the words."""
    wording = {first.find(value) or value: words for value, words in second.wording.items()}
    same_values = set(map(fold, first.values)) == set(map(fold, second.values))
    if not same_values or any(wording.get(v, words) != words for v, words in first.wording.items()):
        raise CausalError(
            f"{places} give {first.name} different values or words. List them in one place."
        )
    return replace(first, wording={**first.wording, **wording})


def _with_rules(graph: Graph, typed: Sequence[tuple[str, Rule]]) -> Graph:
    named: dict[str, list[str]] = defaultdict(list)
    for name, rule in typed:
        for other, values in [(name, (rule.value,)), *rule.conditions.items()]:
            named[graph.factor(other, rule.place).name] += values
    graph = Graph({name: f.with_values(named[name]) for name, f in graph.factors.items()})
    rules = defaultdict(list)
    for name, rule in typed:
        factor = graph.factor(name, rule.place)
        rules[factor.name].append(_respelt(graph, factor, rule))
        _limit(len(rules[factor.name]), MAX_FACTOR_RULES, f"rules for {factor.name}", rule.place)
    return Graph({name: replace(f, rules=tuple(rules[name])) for name, f in graph.factors.items()})


def _respelt(graph: Graph, factor: Factor, rule: Rule) -> Rule:
    """The rule in the graph's own spellings, if it only speaks of the factor's causes."""
    conditions = {}
    for name, values in rule.conditions.items():
        cause = graph.factor(name, rule.place)
        if cause.name == factor.name:
            raise CausalError(
                f"{rule.place}: a rule for {factor.name} cannot depend on {factor.name} itself. "
                "Remove that condition."
            )
        if cause.name not in factor.causes:
            raise CausalError(
                f"{rule.place}: the rule depends on {cause.name}, which is not a cause of "
                f"{factor.name}. Add the arrow {quote_if_needed(cause.name)} -> "
                f"{quote_if_needed(factor.name)}, "
                "or remove the condition."
            )
        allowed = {cause.spell(value, rule.place) for value in values}
        conditions[cause.name] = tuple(value for value in cause.values if value in allowed)
    return replace(rule, value=factor.spell(rule.value, rule.place), conditions=conditions)
