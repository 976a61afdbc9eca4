"""Collects what any format says about a graph, then checks it and makes the Graph."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import networkx as nx

from ..errors import CausalError, did_you_mean
from ..numeric import Scale
from ..text.phrasing import fold
from .diagram import Graph
from .factor import Factor, check_value_count
from .lint import find_slips
from .names import checked_name, quote_if_needed
from .rulebook import cut_at_thresholds, spelt_ranges
from .rules import ENDS, Rule

MAX_FACTORS = 500
MAX_ARROWS = 5_000
MAX_RULES = 5_000
MAX_FACTOR_RULES = 500
MOST_WARNINGS = 20


class EmptyGraph(CausalError):
    """The text names no factor."""


class WordedValue(NamedTuple):
    value: str
    words: str | None = None
    negative: str = ""
    question: str = ""
    scale: Scale | None = None
    """If it is a range of numbers, which is then the factor's only item."""
    instruction: str = ""


WordedValues = Sequence[WordedValue]


class Draft:
    """Every method takes a `place`, such as "Line 3", which starts the message of an error."""

    def __init__(self, warnings: list[str] | None = None) -> None:
        self.warnings = [] if warnings is None else warnings
        self._names: dict[str, str] = {}
        self._places: dict[str, str] = {}
        self._hidden: set[str] = set()
        self._arrows: dict[tuple[str, str], str] = {}
        self._links: set[frozenset[str]] = set()
        self._values: list[tuple[str, WordedValues, str]] = []
        self._rules: list[tuple[str, Rule]] = []
        self._subjects: list[tuple[str, str, str]] = []

    def factor(self, name: str, place: str, *, hidden: bool = False) -> str:
        """Add a factor if it is new. Returns its first spelling."""
        name = self._names.setdefault(fold(name), checked_name(name, place))
        self._places.setdefault(name, place)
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

    def subject(self, name: str, subject: str, place: str) -> None:
        self._subjects.append((name, subject, place))

    def finish(self) -> Graph:
        declared = self._declared()
        if not self._names:
            raise EmptyGraph(
                "The graph is empty. Start with an arrow, such as: weather -> umbrella"
            )
        graph = _with_subjects(_with_rules(self._diagram(declared), self._rules), self._subjects)
        for name, factor in graph.factors.items():
            if len(factor.rules) > 1:
                graph.rulebook(name).check()
        worded = {self._names[fold(name)]: place for name, _, place in self._values}
        warnings = list(dict.fromkeys([*self.warnings, *find_slips(graph, self._places, worded)]))
        if len(warnings) > MOST_WARNINGS:
            warnings[MOST_WARNINGS:] = [
                f"There are {len(warnings) - MOST_WARNINGS:,} more warnings."
            ]
        return replace(graph, warnings=tuple(warnings))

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
    if scale := next((each.scale for each in values if each.scale), None):
        if len(values) > 1:
            raise CausalError(f"{place}: {name} has both a range and other values. Keep one.")
        return Factor(name, tuple(scale.intervals), closed=True, scale=scale)
    check_value_count(f"{place}: {name}", len(values))
    spellings: dict[str, str] = {}
    for value, *_ in values:
        if fold(value) in spellings:
            raise CausalError(f'{place}: {name} has the value "{value}" twice. Remove one.')
        spellings[fold(value)] = checked_name(value, place)
    wording = {spellings[fold(v.value)]: v.words for v in values if v.words is not None}
    negatives = {spellings[fold(v.value)]: v.negative for v in values if v.negative}
    questions = {spellings[fold(v.value)]: v.question for v in values if v.question}
    instructions = {spellings[fold(v.value)]: v.instruction for v in values if v.instruction}
    listed = Factor(name, tuple(spellings.values()), wording=wording, closed=True)
    return replace(listed, negatives=negatives, questions=questions, instructions=instructions)


def _merged(first: Factor, second: Factor, places: str) -> Factor:
    """Two lists of the same values may each give some of the words."""
    clash = CausalError(
        f"{places} give {first.name} different values or words. List them in one place."
    )

    def both(own: Mapping[str, str], others: Mapping[str, str]) -> dict[str, str]:
        others = {first.find(value) or value: words for value, words in others.items()}
        if any(others.get(value, words) != words for value, words in own.items()):
            raise clash
        return {**own, **others}

    if set(map(fold, first.values)) != set(map(fold, second.values)) or first.scale != second.scale:
        raise clash
    return replace(
        first,
        wording=both(first.wording, second.wording),
        negatives=both(first.negatives, second.negatives),
        questions=both(first.questions, second.questions),
        instructions=both(first.instructions, second.instructions),
    )


def _with_subjects(graph: Graph, typed: Sequence[tuple[str, str, str]]) -> Graph:
    factors, spellings = dict(graph.factors), dict[str, str]()
    for name, subject, place in typed:
        factor = factors[graph.factor(name, place).name]
        subject = spellings.setdefault(fold(subject), subject)
        if factor.subject not in ("", subject):
            raise CausalError(
                f"{place}: {factor.name} already belongs to {factor.subject}. Give each subject "
                "a factor with a name of its own."
            )
        factors[factor.name] = replace(factor, subject=subject)
    return Graph(factors)


def _with_rules(graph: Graph, typed: Sequence[tuple[str, Rule]]) -> Graph:
    named: dict[str, list[str]] = defaultdict(list)
    for name, rule in typed:
        for other, values in [(name, (rule.value,)), *rule.conditions.items()]:
            named[graph.factor(other, rule.place_of(other)).name] += values
    graph = Graph({name: f.with_values(named[name]) for name, f in graph.factors.items()})
    rules = defaultdict(list)
    for name, rule in typed:
        factor = graph.factor(name, rule.place)
        rules[factor.name].append(_respelt(graph, factor, rule))
        _limit(len(rules[factor.name]), MAX_FACTOR_RULES, f"rules for {factor.name}", rule.place)
    ruled = {name: replace(f, rules=tuple(rules[name])) for name, f in graph.factors.items()}
    return Graph({factor.name: factor for factor in cut_at_thresholds(ruled)})


def _respelt(graph: Graph, factor: Factor, rule: Rule) -> Rule:
    """The rule in the graph's own spellings, if it only speaks of the factor's causes."""
    conditions, negated = {}, set()
    for name in sorted(rule.compared):
        if (compared := graph.factor(name, rule.place)).scale is None:
            raise CausalError(
                f"{rule.place_of(name)}: {compared.name} is compared with a number, but has no "
                f"range. Give it one, in a line such as {quote_if_needed(compared.name)}: 0..100"
            )
    for name, values in rule.conditions.items():
        cause = graph.factor(name, rule.place)
        if cause.name == factor.name:
            raise CausalError(
                f"{rule.place_of(name)}: a rule for {factor.name} cannot depend on {factor.name} "
                "itself. Remove that condition."
            )
        if cause.name not in factor.causes:
            raise CausalError(
                f"{rule.place_of(name)}: the rule depends on {cause.name}, which is not a cause of "
                f"{factor.name}. Add the arrow {quote_if_needed(cause.name)} -> "
                f"{quote_if_needed(factor.name)}, "
                "or remove the condition."
            )
        conditions[cause.name] = _spelt(cause, values, rule)
        if name in rule.negated:
            negated.add(cause.name)
    (value,) = _spelt(factor, [rule.value], rule)
    if factor.closed and len(factor.values) == 1 and (rule.chance == 0 or rule.verb == ENDS):
        raise CausalError(
            f"{rule.place}: the rule forbids {value}, the only value of {factor.name}. Declare "
            "another value for it."
        )
    return replace(rule, value=value, conditions=conditions, negated=frozenset(negated))


def _spelt(factor: Factor, values: Sequence[str], rule: Rule) -> tuple[str, ...]:
    if factor.scale:
        return spelt_ranges(factor, values, rule.place_of(values[0]))
    listed = {factor.spell(value, rule.place_of(value)) for value in values}
    return tuple(value for value in factor.values if value in listed)
