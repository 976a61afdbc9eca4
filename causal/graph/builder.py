"""Collects what any format says about a graph, then validates it and builds the Graph."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import networkx as nx

from ..errors import CausalError, did_you_mean
from ..numeric import Range, Scale
from ..text.phrasing import excerpt, fold, join_and
from .diagram import Graph
from .factor import ENDS, Factor, Rule, check_value_count
from .lint import graph_warnings
from .names import clean_name, quote, quote_if_needed
from .rulebook import Rulebook, values_in

MAX_FACTORS = 500
MAX_ARROWS = 5_000  # with the <-> links
_MAX_RULES = 5_000
_MAX_RULES_PER_FACTOR = 500
_MAX_WARNINGS = 20
_TEXT_FIELDS = ("wording", "negatives", "questions", "instructions")  # as in Factor.own_texts


class EmptyGraphError(CausalError):
    """The text names no factor."""


class WordedValue(NamedTuple):
    """One item in a list of values, with the texts that follow it, or a range of numbers."""

    value: str
    words: str | None = None
    negative: str = ""
    question: str = ""
    instruction: str = ""
    scale: Scale | None = None


class GraphBuilder:
    """Takes factors, arrows, values and rules in any order and spelling, and builds a Graph."""

    def __init__(self, warnings: list[str] | None = None) -> None:
        self.warnings = [] if warnings is None else warnings
        self.value_lists: list[tuple[str, Sequence[WordedValue], str]] = []  # name, list, location
        self.subjects: list[tuple[str, str, str]] = []  # name, subject, location
        self._names: dict[str, str] = {}  # the first spelling of each folded name
        self._locations: dict[str, str] = {}
        self._hidden: set[str] = set()
        self._arrows: dict[tuple[str, str], str] = {}
        self._links: set[frozenset[str]] = set()
        self._rules: list[tuple[str, Rule]] = []

    def add_factor(self, name: str, location: str, *, hidden: bool = False) -> str:
        """Add a factor if it is new, and return its first spelling."""
        name = self._names.setdefault(fold(name), clean_name(name, location))
        self._locations.setdefault(name, location)
        _check_limit(len(self._names), MAX_FACTORS, "factors", location)
        if hidden:
            self._hidden.add(name)
        return name

    def join(self, lefts: Iterable[str], arrow: str, rights: Iterable[str], location: str) -> None:
        """Join each of `lefts` to each of `rights` by `->`, `<-` or `<->`."""
        others = dict.fromkeys(self.add_factor(name, location) for name in rights)
        for left in dict.fromkeys(self.add_factor(name, location) for name in lefts):
            if left in others:
                raise CausalError(
                    f"{location}: {left} {arrow} {left} is a cycle, as it joins a factor to "
                    "itself. Remove that arrow."
                )
            for right in others:
                pair = (left, right) if arrow == "->" else (right, left)
                if arrow == "<->":
                    self._links.add(frozenset(pair))
                else:
                    self._arrows.setdefault(pair, location)
            _check_limit(len(self._arrows) + len(self._links), MAX_ARROWS, "arrows", location)

    def add_rule(self, name: str, rule: Rule) -> None:
        """Add a rule for a factor. Its names and values are checked by `build`."""
        self._rules.append((name, rule))
        _check_limit(len(self._rules), _MAX_RULES, "rules", rule.location)

    def build(self) -> Graph:
        """Return the graph with its warnings, or raise for the first mistake."""
        declared = self._declared_factors()
        if not self._names:
            example = "Start with an arrow, such as: weather -> umbrella"
            raise EmptyGraphError(f"The graph is empty. {example}")
        graph = self._with_subjects(self._with_rules(self._diagram(declared)))
        for name, factor in graph.factors.items():
            if len(factor.rules) > 1:
                Rulebook(graph, name).check()
        lists = {self._names[fold(name)]: location for name, _, location in self.value_lists}
        found = list(
            dict.fromkeys([*self.warnings, *graph_warnings(graph, self._locations, lists)])
        )
        if len(found) > _MAX_WARNINGS:
            found[_MAX_WARNINGS:] = [f"There are {len(found) - _MAX_WARNINGS:,} more warnings."]
        return replace(graph, warnings=tuple(found))

    def _declared_factors(self) -> dict[str, Factor]:
        with_values = {fold(name) for name, _, _ in self.value_lists}
        without_values = [name for key, name in self._names.items() if key not in with_values]
        declared: dict[str, Factor] = {}
        locations: dict[str, str] = {}
        for typed, values, location in self.value_lists:
            if fold(typed) not in self._names and (near := did_you_mean(typed, without_values)):
                raise CausalError(
                    f'{location}: no arrow names "{typed}".{near} If it is a factor with no '
                    "arrows, also write its name on a line of its own."
                )
            name = self.add_factor(typed, location)
            factor = declare_factor(name, values, location)
            if name in declared:
                factor = _merge(declared[name], factor, f"{locations[name]} and {location}")
            declared[name], locations[name] = factor, location
        return declared

    def _diagram(self, declared: dict[str, Factor]) -> Graph:
        directed = nx.from_edgelist(self._arrows, nx.DiGraph)
        linked = nx.from_edgelist(map(tuple, self._links))
        try:
            return Graph.from_factors(
                replace(
                    declared.get(name) or Factor(name),
                    hidden=name in self._hidden,
                    causes=tuple(sorted(directed.pred.get(name, ()), key=fold)),
                    partners=tuple(sorted(linked.adj.get(name, ()), key=fold)),
                )
                for name in self._names.values()
            )
        except nx.NetworkXUnfeasible:
            cycle = nx.find_cycle(directed)
        last = max(cycle, key=list(self._arrows).index)
        path = " -> ".join([cycle[0][0], *(effect for _, effect in cycle)])
        raise CausalError(
            f"{self._arrows[last]}: {last[0]} -> {last[1]} closes the cycle {path}. Remove one of "
            "those arrows, or use <-> for factors that only go together."
        )

    def _with_rules(self, graph: Graph) -> Graph:
        """Attach the rules, after adding the values that they name to factors with open lists."""
        named: dict[str, list[str]] = defaultdict(list)
        for name, rule in self._rules:
            for other, values in [(name, (rule.value,)), *rule.conditions.items()]:
                named[graph.factor(other, rule.location_of(other)).name] += values
        graph = Graph({name: f.with_values(named[name]) for name, f in graph.factors.items()})
        rules = defaultdict(list)
        for name, rule in self._rules:
            name = graph.factor(name, rule.location).name
            rules[name].append(_spell_rule(graph, graph.factors[name], rule))
            _check_limit(
                len(rules[name]), _MAX_RULES_PER_FACTOR, f"rules for {name}", rule.location
            )
        graph = Graph({n: replace(f, rules=tuple(rules[n])) for n, f in graph.factors.items()})
        return Graph({name: _cut_at_thresholds(graph, f) for name, f in graph.factors.items()})

    def _with_subjects(self, graph: Graph) -> Graph:
        factors, spellings = dict(graph.factors), dict[str, str]()
        for name, subject, location in self.subjects:
            factor = factors[graph.factor(name, location).name]
            subject = spellings.setdefault(fold(subject), subject)
            if factor.subject not in ("", subject):
                raise CausalError(
                    f"{location}: {factor.name} already belongs to {factor.subject}. Give each "
                    "subject a factor with a name of its own."
                )
            factors[factor.name] = replace(factor, subject=subject)
        return Graph(factors)


def declare_factor(name: str, values: Sequence[WordedValue], location: str) -> Factor:
    """Make a closed factor from a list of values, or from one range of numbers."""
    if scale := next((each.scale for each in values if each.scale), None):
        if len(values) > 1:
            raise CausalError(f"{location}: {name} has both a range and other values. Keep one.")
        return Factor(name, tuple(scale.intervals), closed=True, scale=scale)
    check_value_count(f"{location}: {name}", len(values))
    by_key: dict[str, WordedValue] = {}
    for each in values:
        if fold(each.value) in by_key:
            raise CausalError(f'{location}: {name} has the value "{each.value}" twice. Remove one.')
        by_key[fold(each.value)] = each
    return Factor(
        name,
        tuple(each.value for each in values),
        closed=True,
        wording={each.value: each.words for each in values if each.words is not None},
        negatives={each.value: each.negative for each in values if each.negative},
        questions={each.value: each.question for each in values if each.question},
        instructions={each.value: each.instruction for each in values if each.instruction},
    )


def _merge(first: Factor, second: Factor, locations: str) -> Factor:
    """Merge two lists of the same values, which may each give some of the texts."""
    agree = set(map(fold, first.values)) == set(map(fold, second.values))
    merged: dict[str, Any] = {}
    for field, own, others in zip(_TEXT_FIELDS, first.own_texts, second.own_texts, strict=True):
        merged[field] = own | {first.find(value) or value: text for value, text in others.items()}
        agree &= own.items() <= merged[field].items()
    if not agree or first.scale != second.scale:
        raise CausalError(
            f"{locations} give {first.name} different values or words. List them in one place."
        )
    return replace(first, **merged)


def _spell_rule(graph: Graph, factor: Factor, rule: Rule) -> Rule:
    """Return the rule in the graph's own spellings, or raise if it depends on a non-cause."""
    for name in sorted(rule.compared):
        if (compared := graph.factor(name, rule.location)).scale is None:
            raise CausalError(
                f"{rule.location_of(name)}: {compared.name} is compared with a number, but has no "
                f"range. Give it one, in a line such as {quote_if_needed(compared.name)}: 0..100"
            )
    conditions = {}
    for name, values in rule.conditions.items():
        cause = graph.factor(name, rule.location)
        if cause.name == factor.name:
            raise CausalError(
                f"{rule.location_of(name)}: a rule for {factor.name} cannot depend on "
                f"{factor.name} itself. Remove that condition."
            )
        if cause.name not in factor.causes:
            raise CausalError(
                f"{rule.location_of(name)}: the rule depends on {cause.name}, which is not a cause "
                f"of {factor.name}. Add the arrow {quote_if_needed(cause.name)} -> "
                f"{quote_if_needed(factor.name)}, or remove the condition."
            )
        conditions[cause.name] = _spell_values(cause, values, rule)
    (value,) = _spell_values(factor, [rule.value], rule)
    if factor.closed and len(factor.values) == 1 and (rule.chance == 0 or rule.verb == ENDS):
        raise CausalError(
            f"{rule.location}: the rule forbids {value}, the only value of {factor.name}. Declare "
            "another value for it."
        )
    negated = frozenset(graph.factor(name, rule.location).name for name in rule.negated)
    return replace(rule, value=value, conditions=conditions, negated=negated)


def _spell_values(factor: Factor, typed: Sequence[str], rule: Rule) -> tuple[str, ...]:
    """Return a rule's values or ranges of one factor, in the factor's own spelling and order."""
    if (scale := factor.scale) is None:
        spelt = {factor.spell(value, rule.location_of(value)) for value in typed}
        return tuple(value for value in factor.values if value in spelt)
    ranges, location = [], rule.location_of(typed[0])
    whole = " or ".join(typed)  # `55 or over` arrives as two values.
    for text in [whole] if Range.read(whole) else typed:
        if (found := Range.read(text)) is None:
            middle = scale.rounded((scale.low + scale.high) / 2)
            raise CausalError(
                f'{location}: {factor.name} is a number, and "{excerpt(text)}" is neither a number '
                f"nor a range. Write it like this: {quote_if_needed(factor.name)} > {middle}"
            )
        if found.intersect(scale.extent).is_empty:
            raise CausalError(
                f'{location}: {factor.name} is never "{excerpt(text)}", since it runs from '
                f"{scale.low:f} to {scale.high:f}. Correct the rule, or widen that range."
            )
        ranges.append(found)
    return tuple(dict.fromkeys(map(scale.name_of, sorted(ranges))))


def _cut_at_thresholds(graph: Graph, factor: Factor) -> Factor:
    """Give a numeric factor, as its values, the intervals that the rules tell apart."""
    if factor.scale is None:
        return factor
    ranges = (Range.read(value) for value, _ in graph.value_mentions(factor.name))
    scale = factor.scale.cut_by(filter(None, ranges))
    check_value_count(f"Cut at every threshold, {factor.name}", len(scale.intervals))
    factor = replace(factor, scale=scale, values=tuple(scale.intervals))
    for rule in factor.rules:
        if len(parts := values_in(factor, [rule.value])) > 1:
            raise CausalError(
                f'{rule.location}: other thresholds cut "{rule.value}" into '
                f"{join_and(map(quote, parts))}, and it is not known how they share the chance. "
                "Give each a rule of its own, as in: "
                f"{quote_if_needed(factor.name)} = {quote_if_needed(parts[0])}: 50%"
            )
    return factor


def _check_limit(count: int, limit: int, what: str, location: str) -> None:
    if count > limit:
        raise CausalError(
            f"{location}: the graph has more than {limit:,} {what}, which is the limit. "
            "Keep the part that bears on the edit."
        )
