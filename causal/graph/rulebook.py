"""Resolves a factor's rules into chances: which wins in a situation, and where two conflict."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from itertools import islice, product
from operator import and_

from ..errors import CausalError
from ..numeric import Range
from ..text.phrasing import join_and
from .diagram import Graph
from .factor import TOLERANCE, Factor, Rule
from .writing import condition_text, percent

MAX_SITUATIONS = 1024  # ways to fill in the unknown causes that are tried for one factor
_ROUNDING = 0.0101  # three times 33% counts as 100%

StatedChances = Mapping[str, float]
"""The chances that are known, by value. They may add up to less than 1."""


class Rulebook:
    """One factor's plain rules (those with no verb). A set of rules is a bit mask over `rules`."""

    def __init__(self, graph: Graph, name: str) -> None:
        def on_intervals(rule: Rule) -> Rule:
            conditions = {c: values_in(graph.factors[c], v) for c, v in rule.conditions.items()}
            return replace(rule, value=values_in(factor, [rule.value])[0], conditions=conditions)

        factor = graph.factors[name]
        self.factor = replace(factor, rules=tuple(map(on_intervals, factor.rules)))
        self.rules = [rule for rule in self.factor.rules if not rule.verb]
        mentioned = {cause for rule in self.rules for cause in rule.conditions}
        self._cause_values = {c: graph.factors[c].values for c in factor.causes if c in mentioned}
        self._allowing_cache: dict[tuple[str, str | None], int] = {}
        self._narrower_cache: dict[int, int] = {}
        self._chances_cache: dict[int, StatedChances] = {}

    def possible_chances(self, known: Mapping[str, str]) -> list[StatedChances]:
        """Return the chances in each situation that agrees with `known`, or [{}] if too many do."""
        situations = list(islice(self._situations(known), MAX_SITUATIONS + 1))
        if len(situations) > MAX_SITUATIONS:
            return [{}]
        return [self._chances(rules) for rules in dict.fromkeys(situations)]

    def check(self) -> list[StatedChances]:
        """Return the chances in the first MAX_SITUATIONS situations, raising for any conflict."""
        return [self._chances(rules) for rules in islice(self._situations({}), MAX_SITUATIONS)]

    @cached_property
    def needs_another_value(self) -> bool:
        """Whether the rules leave some chance for a value that nobody has named."""
        count = len(self.factor.values)
        return not self.factor.closed and (
            count < 2
            or any(len(row) == count and sum(row.values()) < 1 - TOLERANCE for row in self.check())
        )

    def _situations(self, known: Mapping[str, str]) -> Iterator[int]:
        """Yield the rules that hold, for each way to fill in the causes that `known` leaves out."""
        holding = (1 << len(self.rules)) - 1
        for cause in self._cause_values.keys() & known.keys():
            holding &= self._allowing(cause, known[cause])
        choices = []
        for cause, values in self._cause_values.items():
            if cause not in known:
                options = values if len(values) > 1 else [*values, None]
                choices.append(dict.fromkeys(holding & self._allowing(cause, v) for v in options))
        return (reduce(and_, choice, holding) for choice in product(*choices))

    def _allowing(self, cause: str, value: str | None) -> int:
        if (cause, value) not in self._allowing_cache:
            bits = (1 << at for at, rule in enumerate(self.rules) if rule.allows(cause, value))
            self._allowing_cache[cause, value] = sum(bits)
        return self._allowing_cache[cause, value]

    def _narrowest(self, rules: int) -> int:
        """Return those of the rules that no other of them is narrower than."""
        if rules.bit_count() == 1:
            return rules
        for index in _bit_indices(rules):
            if index not in self._narrower_cache:
                narrower = (rule.is_narrower_than(self.rules[index]) for rule in self.rules)
                self._narrower_cache[index] = sum(bit << at for at, bit in enumerate(narrower))
        return sum(1 << at for at in _bit_indices(rules) if not self._narrower_cache[at] & rules)

    def _tiers(self, holding: int) -> Iterator[list[Rule]]:
        """Group the rules from specific to general, dropping any that a narrower one overrides."""
        by_value: dict[str, int] = {}
        for at in _bit_indices(holding):
            by_value[self.rules[at].value] = by_value.get(self.rules[at].value, 0) | 1 << at
        left = sum(map(self._narrowest, by_value.values()))
        while left:
            tier = self._narrowest(left)
            yield [self.rules[at] for at in _bit_indices(tier)]
            left &= ~tier

    def _chances(self, holding: int) -> StatedChances:
        """Apply the most specific rules first. More general ones share the chance that is left."""
        if holding in self._chances_cache:
            return self._chances_cache[holding]
        chances: dict[str, float] = {}
        firsts: dict[str, Rule] = {}
        for tier in self._tiers(holding):
            for rule in tier:
                first = firsts.setdefault(rule.value, rule)
                if abs(first.chance - rule.chance) > TOLERANCE:
                    raise self._conflict([first, rule], f"give {rule.value} different chances")
            chances |= self._scale([rule for rule in tier if firsts[rule.value] is rule], chances)
            rest = 1 - sum(chances.values())
            unlisted = [value for value in self.factor.values if value not in chances]
            if rest <= TOLERANCE or len(unlisted) <= 1:
                chances |= dict.fromkeys(unlisted, rest if rest > TOLERANCE else 0.0)
                break
        return self._chances_cache.setdefault(holding, chances)

    def _scale(self, tier: Sequence[Rule], earlier: StatedChances) -> StatedChances:
        """Scale a tier's chances to the room that more specific rules have left."""
        complete = len(earlier) + len(tier) == len(self.factor.values) > 1
        chances = _scale_chance_words(tier, complete and not earlier)
        total, room = sum(chances.values()), 1 - sum(earlier.values())
        short = complete and not earlier and total < 1 - _ROUNDING
        if total > 1 + TOLERANCE or (short and self.factor.closed):
            raise self._conflict(tier, f"give chances that add up to {percent(total)}, not 100%")
        if total > room or (complete and not short and total > 0):
            return {value: chance * room / total for value, chance in chances.items()}
        return chances

    def _conflict(self, rules: Sequence[Rule], problem: str) -> CausalError:
        shared = {}
        for cause in dict.fromkeys(cause for rule in rules for cause in rule.conditions):
            values = self._cause_values[cause]
            if allowed := [v for v in values if all(rule.allows(cause, v) for rule in rules)]:
                shared[cause] = allowed
        same = all(rule.has_conditions_of(rules[0]) for rule in rules)
        locations = join_and(dict.fromkeys(rule.location for rule in rules))
        return CausalError(
            f"{locations}: the rules for {self.factor.name} {problem}{condition_text(shared)}. "
            + ("Change one of them." if same else "Change one, or add a rule for just that case.")
        )


def values_in(factor: Factor, typed: Sequence[str]) -> tuple[str, ...]:
    """Return the values that a rule's values cover: themselves, or the intervals inside ranges."""
    if factor.scale is None:
        return tuple(typed)
    ranges, intervals = list(filter(None, map(Range.read, typed))), factor.scale.intervals
    return tuple(n for n, one in intervals.items() if any(r.intersect(one) == one for r in ranges))


def _scale_chance_words(tier: Sequence[Rule], complete: bool) -> dict[str, float]:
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


def _bit_indices(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest
