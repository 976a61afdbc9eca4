"""The sliders that a factor gets: one for each of its rules, and some for rules that it lacks."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product
from typing import NamedTuple

from ..graph import Factor, Facts, Graph, Rule
from ..graph.rules import BRINGS, MAY_BRING, rule_text
from ..graph.wording import yes_and_no
from .stated import shown_values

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
