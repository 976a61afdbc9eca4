"""Parses the statements that give chances: rules, `if ... then ...`, and `brings` or `ends`."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ...numeric import Range
from ...text.phrasing import excerpt
from ..builder import MAX_FACTORS
from ..factor import BRINGS, ENDS, MAY_BRING
from ..names import RESERVED_IN_PHRASES
from .tokens import QUOTED, Span, Vocabulary
from .values import VALUES_EXAMPLE, Chance, read_chance, read_comparison, split_chance, split_words

RULE_EXAMPLE = "Write a rule like this: umbrella = yes: 72% if weather = rainy or snowy, age = old"
SHORT_EXAMPLE = (
    "Write it like this, with any phrase that holds punctuation in quotes: "
    "night brings: a dark sky, glowing lamps (usually), headlights (70%)"
)
_SENTENCE_EXAMPLE = "Write it like this: if time is night then sky is dark"
SIGNS = ("=", "!=")
COPULAS = ("is", "are", "isn't", "aren't")
# After these words, `otherwise` and `else` are part of a value, as in `something else`.
_BEFORE_A_VALUE = re.compile(r"!?=|if|or|(?:some|any|every|no)(?:thing|where|one|body)")


class Condition(NamedTuple):
    """One condition as it was typed: `weather = rainy or snowy`, `age > 30`, or just `night`."""

    name: Span | None  # None if the values stand alone
    values: Sequence[Span]  # for a comparison, the whole clause
    negated: bool = False
    ranges: Sequence[Range] = ()  # those of a comparison


class Outcome(NamedTuple):
    """What a statement gives a chance to: `umbrella = yes`, `heat > 30`, or just `a dark sky`."""

    name: Span
    value: Span | None = None  # None if `name` is a phrase that stands alone
    chance: Chance = Chance()
    negated: bool = False
    words: str | None = None
    negative: str = ""
    question: str = ""
    typed: str = ""  # in the short form, the whole item as it was typed
    range: Range | None = None  # that of a comparison


class Statement(NamedTuple):
    """A parsed rule: each outcome has its chance when all of the conditions hold."""

    outcomes: Sequence[Outcome]
    conditions: Sequence[Condition] = ()
    adds_arrows: bool = False  # from each condition to each outcome
    verb: str = ""  # that of the short form


def parse_rule(span: Span, known: Vocabulary, subject: Span | None = None) -> Iterator[Statement]:
    """Parse `a = b: 70% if c = d`, and any `otherwise`. With a `subject`, there is no `a =`."""
    is_list = span.has(",") and not span.has("if", "when", "otherwise", ":")
    span = span.expecting(VALUES_EXAMPLE if is_list else RULE_EXAMPLE)
    sign = span.find(*SIGNS)
    is_named = sign is not None and known.factor(span[:sign].text) is not None
    start = sign or 0 if is_named else 0  # A known name may hold any keyword.
    if span.keys[0] == "otherwise" and not is_named:
        span = _strip_commas(span[1:])
    span, fallback = _split_otherwise(span, start)
    at, when = span.find("if", start=start), span.find("when", start=start)
    if at is None and when is not None and span[when:].has(*SIGNS, *COPULAS):
        at = when  # Without a whole condition after it, `when` is part of a value.
    outcome = _parse_outcome(span[:at], known, subject)
    if at is None and fallback:
        raise fallback.syntax_error()
    yield Statement([outcome], () if at is None else _parse_conditions(span[at + 1 :], known))
    if fallback:
        yield Statement([_parse_outcome(fallback, known, outcome.name, may_be_named=True)])


def parse_if_then(span: Span, known: Vocabulary) -> Iterator[Statement]:
    """Parse `if time is night then sky is dark and lamps are on`, and any `otherwise`."""
    span = span.expecting(_SENTENCE_EXAMPLE).without_full_stop()
    if (then := span.find("then")) is None:
        raise span.error(f'"{excerpt(span.typed)}" has if but no then. {_SENTENCE_EXAMPLE}')
    conditions = _parse_conditions(_strip_commas(span[1:then]), known)
    effects, fallback = _split_otherwise(span[then + 1 :], 0)
    outcomes = [_parse_outcome(each, known) for each in split_clauses(effects, known)]
    yield Statement(outcomes, conditions, adds_arrows=True)
    if fallback:
        subject = outcomes[0].name if len(outcomes) == 1 else None
        parts = split_clauses(fallback, known)
        yield Statement([_parse_outcome(each, known, subject, may_be_named=True) for each in parts])


def parse_short_form(span: Span, verb: int, known: Vocabulary) -> Statement:
    """Parse `night brings: a dark sky, glowing lamps (usually)`, given the index of its verb."""
    span = span.expecting(SHORT_EXAMPLE).without_full_stop()
    outcomes = []
    for item in _comma_items(span[verb + 1 + span[verb + 1 : verb + 2].has(":") :]):
        # `and` separates phrases only after a chance, since `black and white` is one.
        ands = (at for at in range(1, len(item) - 1) if item.keys[at] == "and")
        cuts = [at for at in ands if item.keys[at - 1].endswith(")")]
        for start, end in pairwise([item.strip_word("and")[1] - 1, *cuts, len(item)]):
            phrase = item[start + 1 : end]
            outcomes.append(_parse_phrase(phrase)._replace(typed=phrase.typed))
    if span.keys[verb - 1 : verb + 1] != ["may", "bring"] or verb < 2:
        meant = ENDS if span.keys[verb] in ("ends", "end") else BRINGS
        return Statement(outcomes, _parse_conditions(span[:verb], known), True, meant)
    if odd := next((each for each in outcomes if each.negated or each.chance != Chance()), None):
        raise odd.name.error("may bring takes neither a chance nor a no. Write brings or ends.")
    return Statement(outcomes, _parse_conditions(span[: verb - 1], known), True, MAY_BRING)


def _parse_conditions(span: Span, known: Vocabulary) -> list[Condition]:
    clauses = split_clauses(span, known)
    if len(clauses) > MAX_FACTORS:
        raise span.error(f"the rule has more than {MAX_FACTORS} conditions. Remove some.")
    return [_parse_condition(clause, known) for clause in clauses]


def _parse_condition(clause: Span, known: Vocabulary) -> Condition:
    at, is_known = _find_sign(clause), known.knows(clause)
    if not is_known and (found := read_comparison(clause)):
        return Condition(found.name, [clause], ranges=found.ranges)
    if at is None and not is_known and clause.strip_word("no")[1]:
        return Condition(None, [clause[1:]], negated=True)
    if at is None or is_known:
        values, negated = clause.strip_word("not")
        return Condition(None, values.split("or"), negated)
    values, negated = _after_sign(clause, at)
    options = [values] if values.keys in (["or"], [QUOTED]) else values.split("or")
    return Condition(clause[:at], options, negated)


def _parse_outcome(
    span: Span, known: Vocabulary, subject: Span | None = None, *, may_be_named: bool = False
) -> Outcome:
    """Parse an outcome. It is a value of `subject`, unless it `may_be_named` and names a factor."""
    may_be_named, negated = may_be_named or subject is None, False
    compared = _parse_compared(span)
    if compared and (may_be_named or (subject and compared.name.folded == subject.folded)):
        return compared
    if may_be_named and (at := _find_sign(span)) is not None:
        subject, (span, negated) = span[:at], _after_sign(span, at)
    if subject is None:
        return _parse_phrase(span)
    is_declared = subject.folded in known.declared and span.folded in known.values[subject.folded]
    value, chance = (span, None) if is_declared and not span.has(":") else _split_off_chance(span)
    return Outcome(subject, value, read_chance(chance), negated)


def _parse_compared(span: Span) -> Outcome | None:
    """Parse `heat > 30` and any chance, or return None."""
    head, chance = _split_off_chance(span)
    if (found := read_comparison(head)) is None:
        return None
    if len(found.ranges) > 1:
        raise head.error("a rule gives the chance of one range. Give each a line of its own.")
    return Outcome(found.name, head, read_chance(chance), range=found.ranges[0])


def _parse_phrase(item: Span) -> Outcome:
    """Parse `headlights`, `sky = dark` or `umbrella "holding one"`, and any chance in brackets."""
    if compared := _parse_compared(item):
        return compared
    bracket, opened = None, item.typed.rfind("(")
    if opened > 0 and item.typed.endswith(")"):
        item, bracket = item.cut(item.start + opened)
    chance = read_chance(bracket)
    if (at := item.find(*SIGNS)) is not None:
        value, negated = _after_sign(item, at)
        return Outcome(_check_phrase(item[:at]), _check_phrase(value), chance, negated)
    name, words, negative, question = split_words(item)
    name, negated = name.strip_word("no")
    return Outcome(_check_phrase(name), None, chance, negated, words, negative, question)


def _check_phrase(phrase: Span) -> Span:
    """Return the phrase, or raise if it holds a keyword or a chance, which no prompt should get."""
    if not phrase.is_quoted and (found := RESERVED_IN_PHRASES.search(phrase.text)):
        raise phrase.error(
            f'"{excerpt(phrase.text)}" has "{found[0]}" in it, which would reach the prompt. '
            f"A chance goes in brackets after its phrase, and before the comma. {SHORT_EXAMPLE}"
        )
    return phrase


def split_clauses(span: Span, known: Vocabulary) -> list[Span]:
    """Split at commas, and at each `and` that starts a clause and is no part of a value."""
    clauses = []
    for item in (item.strip_word("and")[0] for item in _comma_items(span)):
        first, *others = item.split("and")
        start, at, sign = 0, len(first), _find_sign(first)
        for part in others:
            if _starts_clause(first, sign, part, known):
                clauses.append(item[start:at])
                start, first, sign = at + 1, part, _find_sign(part)
            at += len(part) + 1
        clauses.append(item[start:])
    return clauses


def _starts_clause(before: Span, sign: int | None, part: Span, known: Vocabulary) -> bool:
    if read_comparison(before) or read_comparison(part):
        return True
    own = _find_sign(part)
    if sign is None:
        return bool(known.owners(before.text) or (own is None and known.owners(part.text)))
    if own is None:
        return False
    is_surely_a_clause = part.keys[own] in SIGNS or before.keys[sign] in COPULAS
    return is_surely_a_clause or known.factor(part[:own].text) is not None


def _comma_items(span: Span) -> list[Span]:
    """Like `Span.items`, but the comma of `7,5%` separates nothing."""
    cuts, text = [], span.line.text
    for at, (key, start, end) in enumerate(span.tokens):
        if key == "," and not re.match(r"\d,\d+\s*[%％]", text[max(0, start - 1) : end + 24]):
            cuts.append(at)
    first, *rest = (span[start + 1 : end] for start, end in pairwise([-1, *cuts, len(span)]))
    return [first, *filter(None, rest)]


def _split_otherwise(span: Span, start: int) -> tuple[Span, Span | None]:
    """Split a rule at an `otherwise` or `else` that comes at least two tokens after `start`."""
    at = span.find("otherwise", start=start + 2) or span[:-1].find("else", start=start + 2)
    if at is None or _BEFORE_A_VALUE.fullmatch(span.keys[at - 1]):
        return span, None
    return _strip_commas(span[:at]), _strip_commas(span[at + 1 :])


def _split_off_chance(span: Span) -> tuple[Span, Span | None]:
    colon = span.find(":")
    return split_chance(span) if colon is None else (span[:colon], span[colon + 1 :])


def _strip_commas(span: Span) -> Span:
    span = span[1:] if span[:1].has(",", ":") else span
    return span[:-1] if span[-1:].has(",") else span


def _find_sign(span: Span) -> int | None:
    return span.find(*SIGNS) if span.has(*SIGNS) else span.find_inside(*COPULAS)


def _after_sign(span: Span, at: int) -> tuple[Span, bool]:
    """Return what follows a sign or a copula, and whether that is a negation."""
    if span.keys[at] in ("is", "are") and span.keys[at + 1 : at + 2] == ["not"]:
        return span[at + 2 :], True
    return span[at + 1 :], span.keys[at] in ("!=", "isn't", "aren't")
