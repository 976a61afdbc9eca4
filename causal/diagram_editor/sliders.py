"""The sliders that a factor gets: one for each of its rules, and some for rules that it lacks.

Moving the places where a number is cut into intervals. Its chances move with them.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from itertools import islice, product
from typing import NamedTuple

from ..errors import CausalError
from ..graph import Factor, Facts, Graph, Rule
from ..graph.factor import yes_and_no
from ..graph.rules import BRINGS, MAY_BRING, rule_text
from ..numeric import Cut, Range, Scale, number_text, read_number
from .document import shown_values

MOST_OFFERED = 8


class Slider(NamedTuple):
    rule: Rule
    is_set: bool

    @property
    def percent(self) -> int | None:
        return (
            round(100 * self.rule.chance) if self.is_set and self.rule.verb != MAY_BRING else None
        )

    @property
    def situation(self) -> str:
        """Such as "time is night and weather is not dry"."""
        parts = (
            f"{cause} is {'not ' if cause in self.rule.negated else ''}{' or '.join(values)}"
            for cause, values in self.rule.conditions.items()
        )
        return " and ".join(parts)


def chance_rows(graph: Graph, factor: Factor, facts: Facts, change: Facts) -> dict[str, Slider]:
    """By the rule's text without its chance. Rows keep their order as their chances are set."""
    rows = {row_key(factor.name, rule): Slider(rule, is_set=True) for rule in factor.rules}
    offered = {
        row_key(factor.name, rule): rule
        for rule in islice(_offers(graph, factor, facts, change), MOST_OFFERED + len(rows))
    }
    return {key: Slider(rule, is_set=False) for key, rule in offered.items()} | rows


def row_key(name: str, rule: Rule) -> str:
    conditions = dict(sorted(rule.conditions.items()))
    return rule_text(name, replace(rule, chance=1, conditions=conditions))


def _offers(graph: Graph, factor: Factor, facts: Facts, change: Facts) -> Iterator[Rule]:
    """Situations after the change come first. None is offered that could clash with a rule."""

    def likeliest_first(name: str) -> list[str]:
        values = shown_values(graph.factors[name], facts, change)
        first = change.get(name) or (yes_and_no(values) or (facts.get(name),))[0]
        return sorted(values, key=lambda value: value != graph.factors[name].class_of(first or ""))

    used = [c for c in factor.causes if any(c in rule.conditions for rule in factor.rules)]
    visible = (c for c in factor.causes if c not in used and not graph.factors[c].hidden)
    others = sorted(visible, key=lambda c: (c not in change, c))
    outcomes = _outcomes(factor, shown_values(factor, facts, change))
    if factor.rules and all(rule.verb for rule in factor.rules):  # Only a new cause is open.
        pairs = ((cause, value) for cause in others for value in likeliest_first(cause))
        for (cause, value), outcome in product(pairs, outcomes):
            yield Rule(outcome, conditions={cause: (value,)}, verb=BRINGS)
        return
    for causes in [*([used] if used else []), *([*used, cause] for cause in others)]:
        for setting in product(*map(likeliest_first, causes)):
            conditions = {cause: (value,) for cause, value in zip(causes, setting, strict=True)}
            said = [rule.value for rule in factor.rules if rule.conditions == conditions]
            for value in said if said and len(outcomes) == 1 else outcomes:
                yield Rule(value, conditions=conditions)


def _outcomes(factor: Factor, values: tuple[str, ...]) -> tuple[str, ...]:
    """Of two values, one chance settles both."""
    if len(values) != 2:
        return values
    return (factor.rules[0].value,) if factor.rules else (yes_and_no(values) or values[::-1])[:1]


def cuts_of(scale: Scale) -> list[Decimal]:
    return sorted({each.start.at for each in scale.intervals.values()} - {scale.low, scale.high})


def move_cut(graph: Graph, factor: Factor, old: str, new: str) -> Graph:
    scale, at, to = factor.scale, read_number(old), read_number(new)
    if scale is None or at is None or at not in (cuts := cuts_of(scale)):
        raise CausalError(f"{factor.name} is not cut at {old}. Move one of its cuts.")
    low, _, high = [scale.low, *cuts, scale.high][cuts.index(at) :][:3]
    if to is None or not low < to < high:
        between = f"{number_text(low)} and {number_text(high)}"
        raise CausalError(f"That cut can move to a number between {between}.")
    edges = scale.marks[1:-1] or (() if scale.thresholds else cuts)
    marks = scale.low, *(to if edge == at else edge for edge in edges), scale.high
    return with_cuts_moved(graph, factor, replace(scale, marks=marks), {at: to})


def with_cuts_moved(
    graph: Graph, factor: Factor, scale: Scale, moves: Mapping[Decimal, Decimal]
) -> Graph:
    """The number gets this scale, and every rule that names one of `moves` follows it."""

    def cut(old: Cut) -> Cut:
        return old._replace(at=moves.get(old.at, old.at))

    def value(text: str) -> str:
        old = Range.read(text)
        return text if old is None or (new := Range(*map(cut, old))) == old else str(new)

    def rule(old: Rule, is_own: bool) -> Rule:
        conditions = {
            cause: tuple(map(value, values)) if cause == factor.name else values
            for cause, values in old.conditions.items()
        }
        return replace(old, value=value(old.value) if is_own else old.value, conditions=conditions)

    thresholds = frozenset(map(cut, factor.scale.thresholds if factor.scale else ()))
    scale = scale.cut_by(Range(each) for each in thresholds)
    own = replace(factor, scale=scale, values=tuple(scale.intervals))
    return Graph.of(
        replace(each, rules=tuple(rule(old, each is own) for old in each.rules))
        for each in {**graph.factors, factor.name: own}.values()
    )
