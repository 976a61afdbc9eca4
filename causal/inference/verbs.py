"""What `brings`, `ends` and `may bring` do to a factor when its causes change.

A plain rule says how often a value is seen. A verb says what happens: `brings` only adds, `ends`
only removes, and what a value brought goes when it does. Draws and bounds both use this one
transition, so they agree.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from math import prod

from ..errors import CausalError
from ..graph import Factor, Rule
from ..graph.factor import BRINGS, ENDS, MAY_BRING, TOLERANCE, is_absent
from ..text.phrasing import join_and

Known = Mapping[str, str]  # the values of those causes that are known
SetChances = Mapping[frozenset[str], float]
"""Chances that add up to 1, each of a set of values. Nothing says which of a set it will be."""


class Verbs:
    """One factor's `brings`, `ends` and `may bring` rules."""

    def __init__(self, factor: Factor, values: Sequence[str]) -> None:
        self.name, self.values = factor.name, frozenset(values)
        self.absences = {v for v in values if is_absent(v, values, closed=factor.closed)}
        self.rules = [
            each for rule in factor.rules if rule.verb for each in self._without_absences(rule)
        ]
        self.has_only_verbs = all(rule.verb for rule in factor.rules)
        self.causes = {cause for rule in self.rules for cause in rule.conditions}

    def applies(self, old: Known, new: Known) -> bool:
        """Return whether the verbs decide this change. If not, the factor's plain rules do."""
        if any(rule.holds(side) is not False for rule in self.rules for side in (old, new)):
            return True
        return self.has_only_verbs and all(old.get(c) == new[c] for c in new.keys() - self.causes)

    def prior(self, known: Known) -> SetChances:
        """Return what the verbs alone imply in this situation. Other causes may add more."""
        in_force = self._in_force(known)
        return self._apply_ends(self._apply_brings({self.values: 1.0}, in_force, []), in_force)

    def after(
        self, old: Known, was: str, new: Known, usual: Mapping[str, float] | None
    ) -> SetChances:
        """Return what the value `was` becomes. `usual` has the plain rules' new chances, if any."""
        before, now = self._in_force(old), self._in_force(new)
        fresh = [rule for rule in now if rule not in before]
        lasting = [rule for rule in now if rule in before]
        removal = self._chance_of_removal(was, old, new)
        if usual is not None and not now and (removal or not usual[was]):
            return {frozenset([value]): chance for value, chance in usual.items() if chance}
        shares = self._remove({frozenset([was]): 1.0}, was, removal)
        for rule in (rule for rule in fresh if rule.verb == MAY_BRING):
            shares = _sum_by_set(
                (values | {rule.value}, chance) for values, chance in shares.items()
            )
        return self._apply_ends(self._apply_brings(shares, fresh, lasting), fresh)

    def acting(self, old: Known, was: str | None, new: Known, moving: Collection[str]) -> set[str]:
        """Return the verbs that may act, if the `moving` causes may take any new value."""

        def may_hold(rule: Rule) -> bool:
            return rule.holds(new) is not False and rule.conditions.keys() <= {*new, *moving}

        before, ended = self._in_force(old), self._surely_ended(new)
        acting = set()
        for rule in self.rules:
            is_moved = not rule.conditions.keys().isdisjoint(moving)
            could_be_there = was in (None, rule.value)
            if may_hold(rule) and (is_moved or rule not in before):
                is_news = is_moved or rule.holds(old) is not True or rule in self._in_force(new)
                has_work = could_be_there if rule.verb == ENDS else rule.value not in ended
                acting |= {rule.verb} if is_news and has_work else set()
            if rule.verb != ENDS and could_be_there and rule.holds(old) is not False:
                acting |= {ENDS} if is_moved or rule.holds(new) is False else set()
        return acting

    def waiting_for(self, old: Known, new: Known, moving: Collection[str]) -> set[str]:
        """Return the unknown causes that keep a rule from being applied."""
        undecided = (
            rule
            for rule in self.rules
            if rule.holds(new) is None
            and (rule.holds(old) is False or not rule.conditions.keys().isdisjoint(moving))
        )
        return {cause for rule in undecided for cause in rule.conditions} - {*new, *moving}

    def unknown_origins(self, old: Known, new: Known) -> set[str]:
        """Return the unknown causes that would tell whether there is anything to remove."""
        ended = (r for r in self.rules if r.verb != ENDS and r.holds(new) is False)
        return {c for rule in ended if rule.holds(old) is None for c in rule.conditions} - {*old}

    def surely_brought(self, known: Known) -> bool:
        """Return whether a rule brings a value for certain in this situation."""
        return any(rule.verb == BRINGS and rule.chance == 1 for rule in self._in_force(known))

    def _without_absences(self, rule: Rule) -> list[Rule]:
        """Restate a rule about an absence: to bring it ends the thing, and the reverse."""
        others = sorted(self.values - self.absences)
        if rule.value not in self.absences or rule.verb == MAY_BRING:
            return [rule]
        if rule.verb == BRINGS:
            return [replace(rule, value=value, verb=ENDS) for value in others]
        verb = BRINGS if len(others) == 1 else MAY_BRING
        return [replace(rule, value=value, verb=verb) for value in others]

    def _in_force(self, known: Known) -> list[Rule]:
        """Return the most specific rules that hold, less any that bring what is surely ended."""
        ended = self._surely_ended(known)
        return [r for r in self._most_specific(known) if r.verb == ENDS or r.value not in ended]

    def _surely_ended(self, known: Known) -> set[str]:
        return {r.value for r in self._most_specific(known) if r.verb == ENDS and r.chance == 1}

    def _most_specific(self, known: Known) -> list[Rule]:
        def overrides(rule: Rule, other: Rule) -> bool:
            is_rival = rule.value == other.value and (rule.verb != ENDS or other.verb == ENDS)
            return is_rival and rule.is_narrower_than(other)

        holding: list[Rule] = []
        for rule in self.rules:
            holding += [rule] if rule.holds(known) and rule not in holding else []
        return [rule for rule in holding if not any(overrides(each, rule) for each in holding)]

    def _chance_of_removal(self, value: str, old: Known, new: Known) -> float:
        """Return the chance that a value goes with what brought it, before any brings it anew.

        If another cause now brings it less often, it is left at that lower rate.
        """
        own = [r for r in self.rules if r.value == value and r.verb != ENDS]
        held = [rule for rule in own if rule.holds(old) is not False]
        before, now = ([r for r in self._most_specific(side) if r in own] for side in (old, new))
        lasts = any(rule.holds(new) is None or (rule in before and rule in now) for rule in held)
        if not held or lasts:
            return 0.0
        rate, old_rate = _noisy_or(now), _noisy_or(before) or 1.0
        return (1 - rate / old_rate) / (1 - rate) if rate < old_rate else 0.0

    def _apply_brings(
        self, shares: SetChances, rules: Sequence[Rule], lasting: Sequence[Rule]
    ) -> SetChances:
        chances = {
            value: _chance_of(rules, BRINGS, value) * (1 - _chance_of(lasting, ENDS, value))
            for value in sorted(self.values)
        }
        if (rest := 1 - sum(chances.values())) < -TOLERANCE:
            clashing = [rule for rule in rules if rule.verb == BRINGS]
            raise CausalError(
                f"{join_and(dict.fromkeys(rule.location for rule in clashing))}: these bring "
                f"{join_and(dict.fromkeys(rule.value for rule in clashing))} at once, and "
                f"{self.name} has one value. Lower a chance, or add a line that ends one of them."
            )
        kept = ((values, chance * rest) for values, chance in shares.items())
        return _sum_by_set([*kept, *((frozenset([v]), chance) for v, chance in chances.items())])

    def _apply_ends(self, shares: SetChances, rules: Sequence[Rule]) -> SetChances:
        for value in sorted(self.values):
            shares = self._remove(shares, value, _chance_of(rules, ENDS, value))
        return shares

    def _remove(self, shares: SetChances, value: str, chance: float) -> SetChances:
        instead = frozenset((self.absences or self.values) - {value}) or self.values
        kept = [(v, share * (1 - chance * (value in v))) for v, share in shares.items()]
        gone = [(v - {value} | instead, s * chance) for v, s in shares.items() if value in v]
        return _sum_by_set([*kept, *gone])


def _chance_of(rules: Iterable[Rule], verb: str, value: str) -> float:
    return _noisy_or(rule for rule in rules if (rule.verb, rule.value) == (verb, value))


def _noisy_or(rules: Iterable[Rule]) -> float:
    """Return the chance that at least one of the rules acts, if each does so independently."""
    return 1 - prod(1 - rule.chance for rule in rules)


def _sum_by_set(pairs: Iterable[tuple[frozenset[str], float]]) -> SetChances:
    shares: dict[frozenset[str], float] = defaultdict(float)
    for values, chance in pairs:
        shares[values] += chance
    return {values: chance for values, chance in shares.items() if chance > TOLERANCE}
