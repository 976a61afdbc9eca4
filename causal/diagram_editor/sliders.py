"""A factor's sliders, and how moving one changes its rules.

There is a slider for each of the factor's rules, and a few more for rules that it could have.
"""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import accumulate, islice, pairwise, product
from typing import NamedTuple

from ..graph import CHANCE_WORDS, Factor, Facts, Graph, Rule
from ..graph.factor import BRINGS, MAY_BRING, TOLERANCE, yes_and_no
from ..graph.writing import rule_text
from ..numeric import Scale
from .document import shown_values

_MAX_UNSET_SLIDERS = 8


class Slider(NamedTuple):
    """A rule that the factor has or could have, with its chance if it has been given one."""

    rule: Rule
    percent: int | None = None


def chance_sliders(graph: Graph, factor: Factor, facts: Facts, change: Facts) -> dict[str, Slider]:
    """Return a factor's sliders by key. They keep their order as their chances are set."""
    existing = {}
    for rule in factor.rules:
        percent = None if rule.verb == MAY_BRING else round(100 * rule.chance)
        existing[slider_key(factor.name, rule)] = Slider(rule, percent)
    possible = _possible_rules(graph, factor, facts, change)
    offers = islice(possible, _MAX_UNSET_SLIDERS + len(existing))
    return {slider_key(factor.name, rule): Slider(rule) for rule in offers} | existing


def slider_key(name: str, rule: Rule) -> str:
    """Return the rule's text without its chance, by which the browser names its slider."""
    conditions = dict(sorted(rule.conditions.items()))
    return rule_text(name, replace(rule, chance=1, conditions=conditions))


def _possible_rules(graph: Graph, factor: Factor, facts: Facts, change: Facts) -> Iterator[Rule]:
    """Situations after the change come first. None is offered that could clash with a rule."""

    def values_of(name: str) -> list[str]:
        values = shown_values(graph.factors[name], facts, change)
        first = change.get(name) or (yes_and_no(values) or (facts.get(name),))[0]
        return sorted(values, key=lambda value: value != graph.factors[name].class_of(first or ""))

    used = [c for c in factor.causes if any(c in rule.conditions for rule in factor.rules)]
    unused = [c for c in factor.causes if c not in used and not graph.factors[c].hidden]
    unused.sort(key=lambda cause: (cause not in change, cause))
    outcomes = shown_values(factor, facts, change)
    if len(outcomes) == 2:  # One chance settles both.
        present = (yes_and_no(outcomes) or outcomes[::-1])[0]
        outcomes = (factor.rules[0].value if factor.rules else present,)
    if factor.rules and all(rule.verb for rule in factor.rules):  # Only a new cause is open.
        pairs = ((cause, value) for cause in unused for value in values_of(cause))
        for (cause, value), outcome in product(pairs, outcomes):
            yield Rule(outcome, conditions={cause: (value,)}, verb=BRINGS)
        return
    for causes in filter(None, [used, *([*used, cause] for cause in unused)]):
        for setting in product(*map(values_of, causes)):
            conditions = {cause: (value,) for cause, value in zip(causes, setting, strict=True)}
            ruled = [rule.value for rule in factor.rules if rule.conditions == conditions]
            for value in ruled if ruled and len(outcomes) == 1 else outcomes:
                yield Rule(value, conditions=conditions)


def cuts_of(scale: Scale) -> list[Decimal]:
    """Return the boundaries between a number's bins, in rising order."""
    return sorted({each.start.at for each in scale.intervals.values()} - {scale.low, scale.high})


def set_chance(factor: Factor, rule: Rule, chance: float | None) -> tuple[Rule, ...]:
    """Return the factor's rules with this one set, added or, for None, deleted."""
    rules = list(factor.rules if rule in factor.rules else (*factor.rules, rule))
    alike = [at for at, r in enumerate(rules) if r.verb == rule.verb and r.has_conditions_of(rule)]
    own = [at for at in alike if rules[at].value == rule.value]
    if chance is None:
        return tuple(each for at, each in enumerate(rules) if at not in own)
    verb = BRINGS if rule.verb == MAY_BRING else rule.verb  # Given a chance, it is asked for.
    for at in own:
        word = rules[at].word if CHANCE_WORDS.get(rules[at].word) == chance else ""
        rules[at] = replace(rules[at], chance=chance, word=word, verb=verb)
    # The other values in that situation share what is left, in their old proportions.
    others = [at for at in alike if at not in own and rule.verb in ("", BRINGS)]
    room, total = 1 - chance, sum(rules[at].chance for at in others)
    is_complete = not rule.verb and len(others) + 1 == len(factor.values)
    if abs(total - room) > TOLERANCE and (total > room or is_complete):
        shares = [rules[at].chance / total if total else 1 / len(others) for at in others]
        percents = [0, *(round(100 * room * share) for share in accumulate(shares))]
        for at, (start, end) in zip(others, pairwise(percents), strict=True):
            rules[at] = replace(rules[at], chance=(end - start) / 100, word="")
    return tuple(rules)
