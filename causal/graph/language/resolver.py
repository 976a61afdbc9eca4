"""Resolves parsed statements into rules, finding the factor behind each value that stands alone."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from ...numeric import Range
from ...text.phrasing import excerpt, fold, join_and
from ..builder import GraphBuilder, WordedValue
from ..factor import BRINGS, ENDS, Rule, yes_and_no
from ..names import quote, quote_if_needed
from .rules import RULE_EXAMPLE, Condition, Outcome, Statement
from .tokens import Span, Vocabulary
from .values import ALL_CHANCE_WORDS, CHANCE_MENTION, split_chance

_MAX_SEARCHED_WORDS = 20  # of a phrase, for the name of a numeric factor
_NO_AND_YES = (WordedValue("no"), WordedValue("yes"))
_RULE_WORDS = re.compile(
    r"\b(?:if|when|unless|except|then|because|otherwise|or|is|are)\b"
    r"|^(?:not|often|mostly|probably|maybe|likely|seldom)\s|^(?:yes|no)\s\W|\(\s*[\d.]+\s*\)|[.!]$",
    re.IGNORECASE,
)


class Resolver:
    """Turns statements into rules, adding the factors and arrows that they imply to a builder."""

    def __init__(self, known: Vocabulary, builder: GraphBuilder) -> None:
        self.known, self.builder = known, builder

    def add_rules(self, statements: Sequence[Statement]) -> None:
        """Add all of a text's rules to the builder."""
        for statement in statements:
            named = [(o.name, o.value) for o in statement.outcomes if o.value and not o.range]
            for each in (each for each in statement.conditions if not each.ranges):
                named += [(each.name, value) for value in each.values if each.name is not None]
            for name, value in named:
                if (factor := self.known.factor(name.name())) or statement.adds_arrows:
                    values = [WordedValue(value.value())]
                    self.known.add_values(factor or name.name(), values, declared=False)
        # Outcomes come first, since what one line brings may be the condition of another.
        outcomes = [(s, o, self.outcome(o, s.adds_arrows)) for s in statements for o in s.outcomes]
        for statement, outcome, (factor, spelling) in outcomes:
            rule = self.rule(statement, outcome, spelling)
            if statement.adds_arrows:
                self.builder.join(rule.conditions, "->", [factor], rule.location)
            self.builder.add_rule(factor, rule)

    def outcome(self, outcome: Outcome, adds_arrows: bool) -> tuple[str, str]:
        """Return the factor and the value that an outcome stands for."""
        if outcome.value is not None:
            name = self._factor(outcome.name, adds_arrows)
            return name, str(outcome.range or self._value(name, outcome.value))
        found = self._look_up(outcome.name)
        if found is None and not adds_arrows:
            problem = f'"{excerpt(outcome.name.text)}" has no = in it.'
            raise outcome.name.error(f"{problem} {RULE_EXAMPLE}")
        name, value = found or self._new_factor(outcome.name)
        if outcome.words is not None or outcome.negative or outcome.question:
            worded = WordedValue(value, outcome.words, outcome.negative, outcome.question)
            values = [worded if v.value == value else v for v in self._values_of(name)]
            self.builder.value_lists.append((name, values, outcome.name.location))
        return name, value

    def rule(self, statement: Statement, outcome: Outcome, value: str) -> Rule:
        """Return the rule that gives `value`, from one outcome of a statement, its chance."""
        conditions: dict[str, tuple[str, ...]] = {}
        negated, compared = set(), {outcome.name.text} if outcome.range else set()
        spans, seen = [outcome.value], set()
        for condition in _intersect_ranges(list(map(self._as_comparison, statement.conditions))):
            cause, values = self._condition(condition, statement.adds_arrows)
            if fold(cause) in seen:
                raise condition.values[0].error(
                    f"the rule has two conditions on {cause}. For either value, write "
                    f"{cause} = a or b."
                )
            seen.add(fold(cause))
            conditions[cause] = values
            spans += [condition.name, *condition.values]
            if condition.ranges:
                compared.add(cause)
            if condition.negated:
                negated.add(cause)
        verb, chance = statement.verb, outcome.chance
        if outcome.negated and verb:
            verb = BRINGS if verb == ENDS else ENDS
        elif outcome.negated:
            chance = chance.opposite()
        locations = {span.folded: span.location for span in spans if span}
        rule = Rule(
            value, *chance, conditions, outcome.name.location, frozenset(negated), locations
        )
        return replace(rule, compared=frozenset(compared), verb=verb)

    def _as_comparison(self, condition: Condition) -> Condition:
        """Read `heat over 30`, which has no sign, as a comparison if heat is a number."""
        span, *others = condition.values
        if condition.name is None and not others and (name := self._numeric_factor_in(span)):
            rest = span.cut(name.end)[1]
            if name.start == span.start and (found := Range.read(rest.typed)):
                return condition._replace(name=name, values=[rest], ranges=[found])
        return condition

    def _numeric_factor_in(self, span: Span) -> Span | None:
        if span.is_quoted or not re.search(r"\d", span.text):
            return None
        ends = combinations(range(min(len(span), _MAX_SEARCHED_WORDS) + 1), 2)
        return next((span[a:b] for a, b in ends if self.known.is_number(span[a:b].text)), None)

    def _condition(self, condition: Condition, adds_arrows: bool) -> tuple[str, tuple[str, ...]]:
        if condition.name is not None:
            name = self._factor(condition.name, adds_arrows)
            values = (self._value(name, value) for value in condition.values)
            return name, tuple(map(str, condition.ranges) if condition.ranges else values)
        pairs = [self._look_up(v) or self._new_cause(v, adds_arrows) for v in condition.values]
        if len(names := dict(pairs)) > 1:
            raise condition.values[0].error(
                f"or joins the values of one factor, but these are of {join_and(names)}. Give each "
                "a line of its own."
            )
        return pairs[0][0], tuple(value for _, value in pairs)

    def _factor(self, span: Span, adds_arrows: bool) -> str:
        name = self.known.factor(span.name()) or span.name()
        return self.builder.add_factor(name, span.location) if adds_arrows else name

    def _value(self, name: str, span: Span) -> str:
        """Return a factor's value. Refuse, or warn of, one that seems to hold part of a rule."""
        value = span.value()
        if span.is_quoted or fold(name) in self.known.declared:
            return value
        if (chance := split_chance(span)[1]) and chance.start > span.start:
            raise chance.error(f"a chance goes after the value that the rule sets. {RULE_EXAMPLE}")
        # A lone percentage is a fair value if the factor has others like it, and no yes or no.
        known = self.known.values.get(fold(name), {})
        is_odd = len(span) > 1 or len(known) <= 1 or "yes" in known or "no" in known
        is_chance = span.folded in ALL_CHANCE_WORDS or (is_odd and CHANCE_MENTION.search(value))
        if is_chance or _RULE_WORDS.search(value):
            self.builder.warnings.append(
                f"{span.location}: {quote(excerpt(value))} is read as a value of {name}, but "
                f"looks like part of a rule. If it is a value, put it in quotes. {RULE_EXAMPLE}"
            )
        return value

    def _values_of(self, name: str) -> list[WordedValue]:
        return list(self.known.values.get(fold(name), {}).values())

    def _look_up(self, span: Span) -> tuple[str, str] | None:
        """Return the factor and value that `night` or `a dark sky` stands for, if it is known."""
        text = span.name()
        name, meanings = self.known.factor(text), dict(self.known.owners(text))
        if name is not None and self.known.is_number(name):
            raise span.error(f"{name} is a number. Compare it with one, as in {span.typed} > 10")
        if name is not None and name not in meanings:  # A factor's bare name means its yes.
            values = [each.value for each in self._values_of(name)]
            if fold(name) not in self.known.declared and set(map(fold, values)) <= {"yes", "no"}:
                self.known.add_values(name, _NO_AND_YES, declared=False)
                meanings[name] = "yes"
            elif pair := yes_and_no(values):
                meanings[name] = pair[0]
            elif not meanings:
                options = _either([(name, value) for value in values])
                raise span.error(f"say which value of {name}: {options}.")
        if len(meanings) > 1:
            options = _either(list(meanings.items()))
            raise span.error(f'"{excerpt(text)}" could mean several things. Write {options}.')
        return next(iter(meanings.items()), None)

    def _new_factor(self, span: Span) -> tuple[str, str]:
        """Make an unknown phrase a yes/no factor."""
        if number := self._numeric_factor_in(span):
            raise span.error(
                f"{number.text} is a number. Compare it with a sign, as in {number.typed} > 10, or "
                "put the phrase in quotes if it is a thing of its own."
            )
        name = self.builder.add_factor(span.name(), span.location)
        self.known.add_values(name, _NO_AND_YES, declared=True)
        self.builder.value_lists.append((name, _NO_AND_YES, span.location))
        return name, "yes"

    def _new_cause(self, span: Span, adds_arrows: bool) -> tuple[str, str]:
        """Make the rain of `rain brings:` a factor, unless it resembles something known."""
        known_ends = (part.text for part in (span[:1], span[-1:]) if self.known.owners(part.text))
        meant = self.known.typos.find(span.text) or next(known_ends, None)
        if adds_arrows and not meant and not (span.is_words and CHANCE_MENTION.search(span.text)):
            return self._new_factor(span)
        hint = f' Did you mean "{meant}"?' if meant else ""
        raise span.error(
            f'no factor has the name or the value "{excerpt(span.text)}".{hint} Write it as factor '
            f"= value, or as {quote_if_needed(excerpt(span.text))} = yes if it is a factor of "
            "its own."
        )


def _intersect_ranges(conditions: Sequence[Condition]) -> list[Condition]:
    """Join comparisons of one factor, so that `age > 30, age <= 55` is one condition."""
    found: dict[object, Condition] = {}
    for at, each in enumerate(conditions):
        key = each.name.folded if each.name and each.ranges else at
        if key in found:
            both = (one.intersect(other) for one in found[key].ranges for other in each.ranges)
            each = each._replace(ranges=[one for one in dict.fromkeys(both) if not one.is_empty])
            if not each.ranges:
                raise each.values[0].error("no number fits both conditions. For either, write or.")
        found[key] = each
    return list(found.values())


def _either(pairs: Sequence[tuple[str, str]]) -> str:
    return " or ".join(f"{quote_if_needed(n)} = {quote_if_needed(v)}" for n, v in pairs[:6])
