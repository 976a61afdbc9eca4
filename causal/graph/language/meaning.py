"""Turns parsed rules into a graph's own: finds the factor behind each value that stands alone."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from ...numeric import Range
from ...text.phrasing import excerpt, fold, listed
from ..draft import Draft, WordedValue
from ..factor import yes_and_no
from ..names import in_quotes, quote_if_needed
from ..rules import BRINGS, ENDS, Rule
from .rules import EXAMPLE, Condition, Outcome, Statement
from .tokens import Span, Vocabulary
from .values import MENTION, WORDS, split_chance

LONGEST_PHRASE = 20
"""How many of a phrase's words are searched for the name of a number."""

_RULE_WORDS = re.compile(
    r"\b(?:if|when|unless|except|then|because|otherwise|or|is|are)\b"
    r"|^(?:not|often|mostly|probably|maybe|likely|seldom)\s|^(?:yes|no)\s\W|\(\s*[\d.]+\s*\)|[.!]$",
    re.IGNORECASE,
)


def read_statements(statements: Sequence[Statement], known: Vocabulary, draft: Draft) -> None:
    for statement in statements:
        for name, value in _named_values(statement):
            if statement.adds_arrows or known.factor(name.name()):
                factor = known.factor(name.name()) or name.name()
                known.add_values(factor, [WordedValue(value.value())], declared=False)
    reader = _Reader(known, draft)
    # Outcomes come first, since what one line brings may set off another.
    outcomes = [[reader.outcome(o, s.adds_arrows) for o in s.outcomes] for s in statements]
    for statement, each in zip(statements, outcomes, strict=True):
        reader.add(statement, each)


def to_rule(statement: Statement, known: Vocabulary, warnings: list[str]) -> Rule:
    """A factor node's rule, which is read before the graph's other factors are known."""
    reader, (outcome,) = _Reader(known, Draft(warnings)), statement.outcomes
    return reader.rule(statement, outcome, reader.outcome(outcome, adds_arrows=False)[1])


def words_heard(statement: Statement) -> Iterator[str]:
    """Every name and value in a statement, folded."""
    spans = [span for outcome in statement.outcomes for span in (outcome.name, outcome.value)]
    spans += [span for each in statement.conditions for span in (each.name, *each.values)]
    return (span.folded for span in spans if span)


def _named_values(statement: Statement) -> Iterator[tuple[Span, Span]]:
    for outcome in statement.outcomes:
        if outcome.value is not None and outcome.compares is None:
            yield outcome.name, outcome.value
    for condition in statement.conditions:
        if condition.name is not None and not condition.ranges:
            yield from ((condition.name, value) for value in condition.values)


def _narrowed(conditions: Sequence[Condition]) -> list[Condition]:
    """`age > 30, age <= 55` is one condition."""
    found: dict[object, Condition] = {}
    for at, each in enumerate(conditions):
        key = each.name.folded if each.name and each.ranges else at
        if key in found:
            both = (one.within(other) for one in found[key].ranges for other in each.ranges)
            ranges: list[Range] = [one for one in dict.fromkeys(both) if not one.is_empty]
            if not ranges:
                raise each.values[0].error("no number fits both conditions. For either, write or.")
            each = each._replace(ranges=ranges)
        found[key] = each
    return list(found.values())


class _Reader:
    def __init__(self, known: Vocabulary, draft: Draft) -> None:
        self.known, self.draft = known, draft

    def outcome(self, outcome: Outcome, adds_arrows: bool) -> tuple[str, str]:
        """The factor and the value."""
        if outcome.value is not None:
            name = self._factor(outcome.name, adds_arrows)
            return name, str(outcome.compares or self._value(name, outcome.value))
        found = self._alone(outcome.name)
        if found is None and not adds_arrows:
            raise outcome.name.error(f'"{excerpt(outcome.name.text)}" has no = in it. {EXAMPLE}')
        name, value = found or self._new_factor(outcome.name)
        if outcome.words is not None or outcome.negative or outcome.question:
            values = self.known.values[fold(name)].values()
            worded = WordedValue(value, outcome.words, outcome.negative, outcome.question)
            self.draft.values(
                name, [worded if v.value == value else v for v in values], outcome.name.place
            )
        return name, value

    def add(self, statement: Statement, outcomes: Sequence[tuple[str, str]]) -> None:
        for outcome, (name, value) in zip(statement.outcomes, outcomes, strict=True):
            rule = self.rule(statement, outcome, value)
            if statement.adds_arrows:
                self.draft.join(rule.conditions, "->", [name], outcome.name.place)
            self.draft.rule(name, rule)

    def rule(self, statement: Statement, outcome: Outcome, value: str) -> Rule:
        conditions: dict[str, tuple[str, ...]] = {}
        negated, seen = set(), set()
        places = {outcome.value.folded: outcome.value.place} if outcome.value else {}
        compared = {outcome.name.text} if outcome.compares else set()
        for condition in _narrowed([self._compared(each) for each in statement.conditions]):
            cause, values = self._condition(condition, statement.adds_arrows)
            if condition.ranges:
                compared.add(cause)
            if fold(cause) in seen:
                raise condition.values[0].error(
                    f"the rule has two conditions on {cause}. For either value, write "
                    f"{cause} = a or b."
                )
            seen.add(fold(cause))
            conditions[cause] = values
            if condition.negated:
                negated.add(cause)
            spans = filter(None, [condition.name, *condition.values])
            places |= {span.folded: span.place for span in spans}
        verb, (amount, word) = statement.verb, outcome.chance
        if outcome.negated and verb:
            verb = BRINGS if verb == ENDS else ENDS
        elif outcome.negated:
            amount, word = outcome.chance.opposite()
        rule = Rule(value, amount, word, conditions, outcome.name.place, frozenset(negated), places)
        return replace(rule, compared=frozenset(compared), verb=verb)

    def _compared(self, condition: Condition) -> Condition:
        """`heat over 30`, with no verb, compares if heat is a number."""
        (span, *others) = condition.values
        if condition.name is None and not others and (name := self._number_in(span)):
            rest = span.cut(name.end)[1]
            if name.start == span.start and (asked := Range.read(rest.typed)):
                return condition._replace(name=name, values=[rest], ranges=[asked])
        return condition

    def _number_in(self, span: Span) -> Span | None:
        """The number that a phrase with a digit in it names."""
        if span.is_quoted or not re.search(r"\d", span.text):
            return None
        ends = combinations(range(min(len(span), LONGEST_PHRASE) + 1), 2)
        parts = (span[start:end] for start, end in ends)
        return next((part for part in parts if self.known.is_number(part.text)), None)

    def _condition(self, condition: Condition, adds_arrows: bool) -> tuple[str, tuple[str, ...]]:
        if condition.name is not None:
            name = self._factor(condition.name, adds_arrows)
            if condition.ranges:
                return name, tuple(map(str, condition.ranges))
            return name, tuple(self._value(name, value) for value in condition.values)
        pairs = [
            self._alone(span) or self._new_cause(span, adds_arrows) for span in condition.values
        ]
        names = dict.fromkeys(name for name, _ in pairs)
        if len(names) > 1:
            raise condition.values[0].error(
                f"or joins the values of one factor, but these are of {listed(names)}. Give each "
                "a line of its own."
            )
        return pairs[0][0], tuple(value for _, value in pairs)

    def _factor(self, span: Span, adds_arrows: bool) -> str:
        name = self.known.factor(span.name()) or span.name()
        return self.draft.factor(name, span.place) if adds_arrows else name

    def _value(self, name: str, span: Span) -> str:
        """The value. One that holds part of a rule is refused, or else doubted."""
        value = span.value()
        if span.is_quoted or fold(name) in self.known.declared:
            return value
        if (chance := split_chance(span)[1]) and chance.start > span.start:
            raise chance.error(f"a chance goes after the value that the rule sets. {EXAMPLE}")
        is_bare_chance = span.folded in WORDS or (MENTION.search(value) and self._is_yes_no(name))
        if _RULE_WORDS.search(value) or is_bare_chance or (len(span) > 1 and MENTION.search(value)):
            self.draft.warnings.append(
                f"{span.place}: {in_quotes(excerpt(value))} is read as a value of {name}, but "
                f"looks like part of a rule. If it is a value, put it in quotes. {EXAMPLE}"
            )
        return value

    def _is_yes_no(self, name: str) -> bool:
        """Whether it has no values but yes, no and percentages."""
        values = self.known.values.get(fold(name), {})
        others = [value for value in values if value not in ("yes", "no")]
        return len(others) <= 1 or len(others) < len(values)

    def _alone(self, span: Span) -> tuple[str, str] | None:
        """The factor and value that `night` or `a dark sky` stands for, if it is known."""
        text = span.name()
        name, owners = self.known.factor(text), self.known.owners(text)
        pairs = list(owners.items())
        if name is not None and self.known.is_number(name):
            raise span.error(f"{name} is a number. Compare it with one, as in {span.typed} > 10")
        if name is not None and name not in owners:
            values = [each.value for each in self.known.values.get(fold(name), {}).values()]
            if yes := self._present_value(name, values):
                pairs.append((name, yes))
            elif not owners:
                pairs = [(name, value) for value in values]
                raise span.error(f"say which value of {name}: {_either(pairs)}.")
        if len(pairs) > 1:
            raise span.error(
                f'"{excerpt(text)}" could mean several things. Write {_either(pairs)}.'
            )
        return pairs[0] if pairs else None

    def _present_value(self, name: str, values: Sequence[str]) -> str | None:
        if fold(name) in self.known.declared or not set(map(fold, values)) <= {"yes", "no"}:
            pair = yes_and_no(values)
            return pair and pair[0]
        self.known.add_values(name, [WordedValue("no"), WordedValue("yes")], declared=False)
        return "yes"

    def _new_factor(self, span: Span) -> tuple[str, str]:
        if number := self._number_in(span):
            raise span.error(
                f"{number.text} is a number. Compare it with a sign, as in {number.typed} > 10, or "
                "put the phrase in quotes if it is a thing of its own."
            )
        name, values = self.draft.factor(span.name(), span.place), ("no", "yes")
        self.known.add_values(name, map(WordedValue, values), declared=True)
        self.draft.values(name, list(map(WordedValue, values)), span.place)
        return name, "yes"

    def _new_cause(self, span: Span, adds_arrows: bool) -> tuple[str, str]:
        """`rain brings:` makes rain a factor, unless it looks like a slip for something known."""
        near = self.known.near(span.text)
        parts = [part for part in (span[:1], span[-1:]) if self.known.owners(part.text)]
        if adds_arrows and not (near or parts or (span.is_words and MENTION.search(span.text))):
            return self._new_factor(span)
        meant = near or (parts and parts[0].text)
        raise span.error(
            f'no factor has the name or the value "{excerpt(span.text)}".'
            + (f' Did you mean "{meant}"?' if meant else "")
            + f" Write it as factor = value, or as {quote_if_needed(excerpt(span.text))} = yes if "
            "it is a factor of its own."
        )


def _either(pairs: Sequence[tuple[str, str]]) -> str:
    return " or ".join(f"{quote_if_needed(n)} = {quote_if_needed(v)}" for n, v in pairs[:6])
