"""What a factor's rules say in a given situation: which rule wins, and where two conflict.

Rules about numbers. They keep their ranges as written, and hold on the intervals inside.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from itertools import islice, product
from operator import and_

from ..errors import CausalError
from ..numeric import Range
from ..text.phrasing import excerpt, listed
from .factor import Factor, check_value_count
from .names import quote_if_needed
from .rules import TOLERANCE, Rule, condition_text, percent

ROUNDING = 0.0101  # three times 33% counts as 100%
MOST_SITUATIONS = 1024
Stated = Mapping[str, float]
"""The chances that are known, by value. They may add up to less than 1."""


class Rulebook:
    """One factor's plain rules. A set of rules is an integer with a bit for each."""

    def __init__(self, factor: Factor, cause_values: Mapping[str, Sequence[str]]) -> None:
        self.factor, self.rules = factor, [rule for rule in factor.rules if not rule.verb]
        mentioned = {cause for rule in self.rules for cause in rule.conditions}
        self._values = {name: values for name, values in cause_values.items() if name in mentioned}
        self._holding: dict[tuple[str, str | None], int] = {}
        self._resolved: dict[int, Stated] = {}
        self._narrower: dict[int, int] = {}

    def possible(self, known: Mapping[str, str]) -> list[Stated]:
        """The chances in each situation that agrees with `known`. Too many count as unknown."""
        if not self.rules or self._values.keys() <= known.keys():
            return [self._resolve(self._all_hold(known))]
        situations = list(islice(self._situations(known), MOST_SITUATIONS + 1))
        if len(situations) > MOST_SITUATIONS:
            return [{}]
        return [self._resolve(rules) for rules in dict.fromkeys(situations)]

    def check(self) -> list[Stated]:
        """Raise for a conflict in the first MOST_SITUATIONS situations; else give their chances."""
        return [self._resolve(rules) for rules in islice(self._situations({}), MOST_SITUATIONS)]

    @cached_property
    def needs_another_value(self) -> bool:
        """Whether the rules leave some chance for a value that nobody has named."""
        count = len(self.factor.values)
        return not self.factor.closed and (
            count < 2
            or any(len(row) == count and sum(row.values()) < 1 - TOLERANCE for row in self.check())
        )

    def _situations(self, known: Mapping[str, str]) -> Iterator[int]:
        """The rules that hold, for each way to fill in the causes that `known` leaves out."""
        holding = self._all_hold(known)
        choices = [
            dict.fromkeys(holding & self._hold(cause, value) for value in _or_another(values))
            for cause, values in self._values.items()
            if cause not in known
        ]
        return (reduce(and_, choice, holding) for choice in product(*choices))

    def _all_hold(self, known: Mapping[str, str]) -> int:
        holding = (1 << len(self.rules)) - 1
        for cause in self._values.keys() & known.keys():
            holding &= self._hold(cause, known[cause])
        return holding

    def _hold(self, cause: str, value: str | None) -> int:
        if (cause, value) not in self._holding:
            self._holding[cause, value] = sum(
                1 << index for index, rule in enumerate(self.rules) if rule.allows(cause, value)
            )
        return self._holding[cause, value]

    def _narrower_than(self, index: int) -> int:
        if index not in self._narrower:
            rule = self.rules[index]
            self._narrower[index] = sum(
                1 << at
                for at, other in enumerate(self.rules)
                if other.is_within(rule) and not rule.is_within(other)
            )
        return self._narrower[index]

    def _resolve(self, holding: int) -> Stated:
        if holding not in self._resolved:
            self._resolved[holding] = self._chances(holding)
        return self._resolved[holding]

    def _chances(self, holding: int) -> Stated:
        """Apply the most specific rules first. More general ones share the chance that is left."""
        chances: dict[str, float] = {}
        spoken: dict[str, Rule] = {}
        for tier in self._tiers(holding):
            new = [rule for rule in tier if self._is_new(rule, spoken)]
            chances |= self._fitted(new, chances)
            rest = 1 - sum(chances.values())
            unlisted = [value for value in self.factor.values if value not in chances]
            if rest <= TOLERANCE:
                return chances | dict.fromkeys(unlisted, 0.0)
            if len(unlisted) <= 1:
                return chances | dict.fromkeys(unlisted, rest)
        return chances

    def _tiers(self, holding: int) -> Iterator[list[Rule]]:
        """Group the rules from specific to general, dropping any that a narrower one overrides."""
        if holding.bit_count() == 1:
            yield [self.rules[holding.bit_length() - 1]]
            return
        by_value: dict[str, int] = {}
        for index in _members(holding):
            value = self.rules[index].value
            by_value[value] = by_value.get(value, 0) | 1 << index
        left = sum(self._narrowest(rules) for rules in by_value.values())
        while left:
            tier = self._narrowest(left)
            yield [self.rules[index] for index in _members(tier)]
            left &= ~tier

    def _narrowest(self, rules: int) -> int:
        if rules.bit_count() == 1:
            return rules
        return sum(1 << i for i in _members(rules) if not self._narrower_than(i) & rules)

    def _is_new(self, rule: Rule, spoken: dict[str, Rule]) -> bool:
        first = spoken.setdefault(rule.value, rule)
        if abs(first.chance - rule.chance) > TOLERANCE:
            raise self._conflict([first, rule], f"give {rule.value} different chances")
        return first is rule

    def _fitted(self, tier: Sequence[Rule], earlier: Stated) -> Stated:
        """The tier's chances, scaled to the room that more specific rules have left."""
        complete = len(earlier) + len(tier) == len(self.factor.values) > 1
        chances = _with_words_fitted(tier, complete and not earlier)
        total, room = sum(chances.values()), 1 - sum(earlier.values())
        short = complete and not earlier and total < 1 - ROUNDING
        if total > 1 + TOLERANCE or (short and self.factor.closed):
            raise self._conflict(tier, f"give chances that add up to {percent(total)}, not 100%")
        if total > room or (complete and not short and total > 0):
            return {value: chance * room / total for value, chance in chances.items()}
        return chances

    def _conflict(self, rules: Sequence[Rule], problem: str) -> CausalError:
        causes = dict.fromkeys(cause for rule in rules for cause in rule.conditions)
        where = {
            cause: [v for v in self._values[cause] if all(r.allows(cause, v) for r in rules)]
            for cause in causes
        }
        where = {cause: values for cause, values in where.items() if values}
        same = all(rule.has_conditions_of(rules[0]) for rule in rules)
        places = listed(dict.fromkeys(rule.place for rule in rules))
        return CausalError(
            f"{places}: the rules for {self.factor.name} {problem}{condition_text(where)}. "
            + ("Change one of them." if same else "Change one, or add a rule for just that case.")
        )


def _with_words_fitted(tier: Sequence[Rule], complete: bool) -> dict[str, float]:
    """Scale the chance words (usually, rarely) of one situation so that its chances total 100%."""
    chances = {rule.value: rule.chance for rule in tier}
    worded = {rule.value: rule.chance for rule in tier if rule.word}
    if not worded or not all(rule.has_conditions_of(tier[0]) for rule in tier):
        return chances
    total = sum(worded.values())
    room = 1 - (sum(chances.values()) - total)
    if room > TOLERANCE and (complete or total > room):
        chances |= {value: chance * room / total for value, chance in worded.items()}
    return chances


def _or_another(values: Sequence[str]) -> Sequence[str | None]:
    return values if len(values) > 1 else [*values, None]


def _members(rules: int) -> Iterator[int]:
    while rules:
        lowest = rules & -rules
        yield lowest.bit_length() - 1
        rules ^= lowest


def spelt_ranges(factor: Factor, typed: Sequence[str], place: str) -> tuple[str, ...]:
    """The ranges in their one spelling. `55 or over` arrives in two parts."""
    scale, name = factor.scale, quote_if_needed(factor.name)
    assert scale is not None
    found = []
    for text in [whole] if Range.read(whole := " or ".join(typed)) else typed:
        asked = Range.read(text)
        if asked is None:
            middle = scale.rounded((scale.low + scale.high) / 2)
            raise CausalError(
                f'{place}: {factor.name} is a number, and "{excerpt(text)}" is neither a number '
                f"nor a range. Write it like this: {name} > {middle}"
            )
        if asked.within(scale.whole).is_empty:
            raise CausalError(
                f'{place}: {factor.name} is never "{excerpt(text)}", since it runs from '
                f"{scale.low:f} to {scale.high:f}. Correct the rule, or widen that range."
            )
        found.append(asked)
    return tuple(dict.fromkeys(map(scale.name_of, sorted(found))))


def cut_at_thresholds(factors: Mapping[str, Factor]) -> Iterator[Factor]:
    """Each number gets the intervals that the rules tell apart, as its values."""
    named: dict[str, list[str]] = {name: [] for name in factors}
    for name, factor in factors.items():
        for rule in factor.rules:
            for other, values in [(name, (rule.value,)), *rule.conditions.items()]:
                named[other] += values
    for name, factor in factors.items():
        if factor.scale is not None:
            scale = factor.scale.cut_by(filter(None, map(Range.read, named[name])))
            check_value_count(f"Cut at every threshold, {name}", len(scale.intervals))
            factor = replace(factor, scale=scale, values=tuple(scale.intervals))
            _check_outcomes(factor)
        yield factor


def on_intervals(factor: Factor, causes: Mapping[str, Factor]) -> Factor:
    """The factor with each range in its rules replaced by the intervals that it holds."""

    def resolved(rule: Rule) -> Rule:
        conditions = {name: _held(causes[name], each) for name, each in rule.conditions.items()}
        return replace(rule, value=_held(factor, [rule.value])[0], conditions=conditions)

    return replace(factor, rules=tuple(map(resolved, factor.rules)))


def _held(factor: Factor, values: Sequence[str]) -> tuple[str, ...]:
    if (scale := factor.scale) is None:
        return tuple(values)
    held = {
        name for each in filter(None, map(Range.read, values)) for name in scale.intervals_in(each)
    }
    return tuple(name for name in factor.values if name in held)


def _check_outcomes(factor: Factor) -> None:
    for rule in factor.rules:
        if len(parts := _held(factor, [rule.value])) > 1:
            quoted = listed(f'"{part}"' for part in parts)
            raise CausalError(
                f'{rule.place}: other thresholds cut "{rule.value}" into {quoted}, and it is not '
                "known how they share the chance. Give each a rule of its own, as in: "
                f"{quote_if_needed(factor.name)} = {quote_if_needed(parts[0])}: 50%"
            )
