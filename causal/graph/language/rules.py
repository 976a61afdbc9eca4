"""Parses the statements that give chances: rules, `if ... then ...`, and the short form.

Tells the short form, `night ends: shadows`, from a list of values, `split ends: no, yes`.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ...numeric import Range
from ...text.phrasing import NearSpellings, excerpt
from .. import rules
from ..draft import MAX_FACTORS
from ..factor import yes_and_no
from ..names import NOT_IN_A_PHRASE, in_quotes, quote_if_needed
from .tokens import ARROW, QUOTED, Span, Vocabulary
from .values import (
    EXAMPLE as VALUES_EXAMPLE,
    MENTION,
    Chance,
    chance_follows,
    read_chance,
    read_comparison,
    split_chance,
    split_words,
)

EXAMPLE = "Write a rule like this: umbrella = yes: 72% if weather = rainy or snowy, age = old"
SENTENCE_EXAMPLE = "Write it like this: if time is night then sky is dark"
SHORT_EXAMPLE = (
    "Write it like this, with any phrase that holds punctuation in quotes: "
    "night brings: a dark sky, glowing lamps (usually), headlights (70%)"
)
SIGNS, VERBS = ("=", "!="), ("is", "are", "isn't", "aren't")
BRINGS, ENDS = ("brings", "bring"), ("ends", "end")

_BEFORE_A_VALUES_WORD = re.compile(r"!?=|if|or|(?:some|any|every|no)(?:thing|where|one|body)")
"""After these, `otherwise` and `else` are part of a value."""


class Condition(NamedTuple):
    name: Span | None
    """None if values stand alone, as in `night brings`."""
    values: Sequence[Span]
    negated: bool = False
    ranges: Sequence[Range] = ()
    """Those of a comparison, whose one value is the whole clause."""


class Outcome(NamedTuple):
    name: Span
    value: Span | None = None
    """None if `name` is a phrase that stands alone, such as `a dark sky`."""
    chance: Chance = Chance()
    negated: bool = False
    words: str | None = None
    negative: str = ""
    question: str = ""
    typed: str = ""
    """A phrase as it was typed, with its words and chance."""
    compares: Range | None = None


class Statement(NamedTuple):
    """Each outcome has its chance when all of the conditions hold."""

    outcomes: Sequence[Outcome]
    conditions: Sequence[Condition] = ()
    adds_arrows: bool = False
    verb: str = ""
    """That of the short form."""


def parse_rule_or_sentence(span: Span, known: Vocabulary) -> Iterator[Statement]:
    starts_with_a_name = known.factor(span[: span.find(*SIGNS)].text) is not None
    is_sentence = span.keys[0] in ("if", "when") and not starts_with_a_name
    return _parse_sentence(span, known) if is_sentence else parse_rule(span, known)


def parse_rule(span: Span, known: Vocabulary, subject: Span | None = None) -> Iterator[Statement]:
    """`a = b: 70% if c = d`, and any `otherwise`. With a `subject`, it starts at the value."""
    is_a_list = span.find(",") is not None and span.find("if", "when", "otherwise", ":") is None
    span = span.expecting(VALUES_EXAMPLE if is_a_list else EXAMPLE)
    sign = span.find(*SIGNS)
    is_named = sign is not None and known.factor(span[:sign].text) is not None
    start = sign or 0 if is_named else 0  # A known name may hold any word.
    if span.keys[0] == "otherwise" and not is_named:
        span = _without_comma(span[1:])
    span, fallback = _split_otherwise(span, start)
    at = _find_if(span, start)
    outcome = _outcome(span[:at], known, subject)
    if at is None and fallback:
        raise fallback.unreadable()
    yield Statement([outcome], () if at is None else _conditions(span[at + 1 :], known))
    if fallback:
        yield Statement([_outcome(fallback, known, outcome.name, may_be_named=True)])


def _parse_sentence(span: Span, known: Vocabulary) -> Iterator[Statement]:
    """`if time is night then sky is dark and lamps are on`, and any `otherwise`."""
    span = span.expecting(SENTENCE_EXAMPLE).without_full_stop()
    then = span.find("then")
    if then is None:
        raise span.error(f'"{excerpt(span.typed)}" has if but no then. {SENTENCE_EXAMPLE}')
    conditions = _conditions(_without_comma(span[1:then]), known)
    effects, fallback = _split_otherwise(span[then + 1 :], 0)
    outcomes = [_outcome(each, known) for each in _clauses(effects, known)]
    yield Statement(outcomes, conditions, adds_arrows=True)
    if fallback:
        subject = outcomes[0].name if len(outcomes) == 1 else None
        parts = _clauses(fallback, known)
        yield Statement([_outcome(each, known, subject, may_be_named=True) for each in parts])


def parse_short_form(span: Span, verb: int, known: Vocabulary) -> Statement:
    """`night brings: a dark sky, glowing lamps (usually)` or `night ends: sharp shadows`."""
    span = span.expecting(SHORT_EXAMPLE).without_full_stop()
    listed = span[verb + 1 :]
    listed = listed[1:] if listed.keys[:1] == [":"] else listed
    outcomes = [_phrase(item)._replace(typed=item.typed) for item in _phrases(listed)]
    if span.keys[verb - 1 : verb + 1] != ["may", "bring"] or verb < 2:
        meant = rules.ENDS if span.keys[verb] in ENDS else rules.BRINGS
        return Statement(outcomes, _conditions(span[:verb], known), True, meant)
    if odd := next((each for each in outcomes if each.negated or each.chance != Chance()), None):
        raise odd.name.error("may bring takes neither a chance nor a no. Write brings or ends.")
    return Statement(outcomes, _conditions(span[: verb - 1], known), True, rules.MAY_BRING)


def parse_pairs(span: Span, known: Vocabulary) -> Iterator[tuple[str, str]]:
    """The names and values of `weather = sunny, age is old, heat > 30`."""
    for clause in (c for item in span.split(",", ";") if item for c in _clauses(item, known)):
        if (found := read_comparison(clause)) and known.is_number(found.name.text):
            yield found.name.name(), " or ".join(map(str, found.ranges))
            continue
        at = clause.find("=", ":")
        at = clause.find_inside("is", "are") if at is None else at
        if at is None:
            meant = [f"{name} = {value}" for name, value in known.owners(clause.text).items()]
            if (name := known.factor(clause.text)) and name in known.owners("yes"):
                meant.append(f"{name} = yes")
            hint = f' Did you mean "{meant[0]}"?' if meant else ""
            raise clause.error(f'"{excerpt(clause.typed)}" has no =.{hint} {span.line.example}')
        yield clause[:at].name(), clause[at + 1 :].value()


def _without_comma(span: Span) -> Span:
    span = span[1:] if span.keys[:1] in ([","], [":"]) else span
    return span[:-1] if span.keys[-1:] == [","] else span


def _find_if(span: Span, start: int) -> int | None:
    """`when` counts only before a whole condition, since it may be part of a value."""
    at, when = span.find("if", start=start), span.find("when", start=start)
    if at is None and when is not None and span.find(*SIGNS, *VERBS, start=when) is not None:
        return when
    return at


def _split_otherwise(span: Span, start: int) -> tuple[Span, Span | None]:
    """The rule, and what comes after its `otherwise`. That may be nothing."""
    at = span.find("otherwise", start=start + 2)
    if at is None:
        at = span[:-1].find("else", start=start + 2)
    if at is None or _BEFORE_A_VALUES_WORD.fullmatch(span.keys[at - 1]):
        return span, None
    return _without_comma(span[:at]), _without_comma(span[at + 1 :])


def _clauses(span: Span, known: Vocabulary) -> list[Span]:
    """Split at commas, and at each `and` that starts a clause and is no part of a value."""
    clauses = []
    for item in _comma_items(span):
        item = item[1:] if len(item) > 1 and item.keys[0] == "and" else item
        first, *others = item.split("and")
        start, at, sign = 0, len(first), _sign(first)
        for part in others:
            if _starts_clause(first, sign, part, known):
                clauses.append(item[start:at])
                start, first, sign = at + 1, part, _sign(part)
            at += len(part) + 1
        clauses.append(item[start:])
    return clauses


def _starts_clause(before: Span, sign: int | None, part: Span, known: Vocabulary) -> bool:
    if read_comparison(before) or read_comparison(part):
        return True
    own = _sign(part)
    if sign is None:
        return bool(known.owners(before.text) or (own is None and known.owners(part.text)))
    if own is None:
        return False
    is_surely_a_clause = part.keys[own] in SIGNS or before.keys[sign] in VERBS
    return is_surely_a_clause or known.factor(part[:own].text) is not None


def _comma_items(span: Span) -> list[Span]:
    """Like `Span.items`, but the comma of `7,5%` separates nothing."""
    items, start = [], 0
    for at, token in enumerate(span.tokens):
        if token.key != ",":
            continue
        around = span.line.text[max(0, token.start - 1) : token.end + 24]
        if not re.match(r"\d,\d+\s*[%％]", around):
            items.append(span[start:at])
            start = at + 1
    items.append(span[start:])
    return [items[0], *filter(None, items[1:])]


def _sign(span: Span) -> int | None:
    at = span.find(*SIGNS)
    return span.find_inside(*VERBS) if at is None else at


def _after_sign(span: Span, at: int) -> tuple[Span, bool]:
    """What follows a sign, and whether the sign is a negation."""
    if span.keys[at] in ("is", "are") and span.keys[at + 1 : at + 2] == ["not"]:
        return span[at + 2 :], True
    return span[at + 1 :], span.keys[at] in ("!=", "isn't", "aren't")


def _conditions(span: Span, known: Vocabulary) -> list[Condition]:
    clauses = _clauses(span, known)
    if len(clauses) > MAX_FACTORS:
        raise span.error(f"the rule has more than {MAX_FACTORS} conditions. Remove some.")
    return [_condition(clause, known) for clause in clauses]


def _condition(clause: Span, known: Vocabulary) -> Condition:
    at = _sign(clause)
    is_known = known.factor(clause.text) or known.owners(clause.text)
    if not is_known and (found := read_comparison(clause)):
        return Condition(found.name, [clause], ranges=found.ranges)
    if at is None and not is_known and len(clause) > 1 and clause.keys[0] == "no":
        return Condition(None, [clause[1:]], negated=True)
    if at is None or is_known:
        negated = len(clause) > 1 and clause.keys[0] == "not"
        return Condition(None, (clause[1:] if negated else clause).split("or"), negated)
    values, negated = _after_sign(clause, at)
    options = [values] if values.keys in (["or"], [QUOTED]) else values.split("or")
    return Condition(clause[:at], options, negated)


def _outcome(
    span: Span, known: Vocabulary, subject: Span | None = None, *, may_be_named: bool = False
) -> Outcome:
    compared = _compared(span)
    if compared and (subject is None or may_be_named or compared.name.folded == subject.folded):
        return compared
    at = _sign(span) if subject is None or may_be_named else None
    negated = False
    if at is not None:
        subject, (span, negated) = span[:at], _after_sign(span, at)
    if subject is None:
        return _phrase(span)
    colon = span.find(":")
    if colon is not None:
        return Outcome(subject, span[:colon], read_chance(span[colon + 1 :]), negated)
    value, chance = (span, None) if known.declares(subject.text, span.text) else split_chance(span)
    return Outcome(subject, value, read_chance(chance) if chance else Chance(), negated)


def _compared(span: Span) -> Outcome | None:
    """`heat > 30`, and any chance."""
    colon = span.find(":")
    head, chance = split_chance(span) if colon is None else (span[:colon], span[colon + 1 :])
    if (found := read_comparison(head)) is None:
        return None
    if len(found.ranges) > 1:
        raise head.error("a rule gives the chance of one range. Give each a line of its own.")
    amount = Chance() if chance is None else read_chance(chance)
    return Outcome(found.name, head, amount, compares=found.ranges[0])


def _phrases(span: Span) -> Iterator[Span]:
    """Split at commas, and at an `and` that follows a chance."""
    for item in _comma_items(span):
        keys = item.keys
        start = int(len(item) > 1 and keys[0] == "and")
        for at in range(1, len(item) - 1):
            if keys[at] == "and" and keys[at - 1].endswith(")"):
                yield item[start:at]
                start = at + 1
        yield item[start:]


def _phrase(item: Span) -> Outcome:
    """`headlights`, `sky = dark` or `umbrella "holding an umbrella"`, and a chance in brackets."""
    if compared := _compared(item):
        return compared
    item, chance = _split_brackets(item)
    if (at := item.find(*SIGNS)) is not None:
        value, negated = _after_sign(item, at)
        return Outcome(_plain(item[:at]), _plain(value), chance, negated)
    name, words, negative, question = split_words(item)
    negated = len(name) > 1 and name.keys[0] == "no"
    plain = _plain(name[1:] if negated else name)
    return Outcome(plain, None, chance, negated, words, negative, question)


def _split_brackets(item: Span) -> tuple[Span, Chance]:
    opened = item.typed.rfind("(")
    if opened <= 0 or not item.typed.endswith(")"):
        return item, Chance()
    before, after = item.cut(item.start + opened)
    return before, read_chance(after)


def _plain(phrase: Span) -> Span:
    """The phrase, unless it holds something that was not meant for a prompt."""
    found = NOT_IN_A_PHRASE.search(phrase.text)
    if found and not phrase.is_quoted:
        raise phrase.error(
            f'"{excerpt(phrase.text)}" has "{found[0]}" in it, which would reach the prompt. '
            f"A chance goes in brackets after its phrase, and before the comma. {SHORT_EXAMPLE}"
        )
    return phrase


_LIST_VERBS = ("brings", "ends", "causes")
_NEAR_VERBS = NearSpellings(_LIST_VERBS)
MOST_WORDS = 8
"""How far into a line its verb is looked for."""


def find_verb(span: Span) -> int | None:
    """Where `brings` or `ends` stands, if the statement has the short form's shape."""
    colon = span.find(":")
    if colon is None:
        at = span.find_inside(*BRINGS) if span.find(ARROW, "if") is None else None
        return None if at is None or span.keys[at + 1] in (*SIGNS, ",") else at
    is_rule = span[:colon].find(*SIGNS) is not None and chance_follows(span, colon)
    has_verb = colon > 1 and span.keys[colon - 1] in BRINGS + ENDS
    return colon - 1 if has_verb and not is_rule else None


def is_surely_short(span: Span, verb: int, known: Vocabulary) -> bool:
    if span.find(":") is None or span[:verb].find(*SIGNS) is not None:
        return True
    return span.keys[verb] in BRINGS and span[: verb + 1].folded not in known.names


def lists_values(
    span: Span, verb: int, known: Vocabulary, heard: Collection[str], warnings: list[str]
) -> bool:
    """Whether `... ends:` is a factor's name. `heard` is what the rules name, folded."""
    name, cause, listed = span[: verb + 1], span[:verb], span[verb + 2 :]
    if name.folded in known.names or {i[:1].folded for i in listed.items()} == {"yes", "no"}:
        return True
    parts = [part for part in cause.split(",", "or", "and", "no", "not", *VERBS) if part]
    if cause.keys[0] == "no" and len(cause) > 1:
        return False
    if any(known.factor(p.text) or known.owners(p.text) or p.folded in heard for p in parts):
        return False
    if span.keys[verb] == "end" or listed.find(QUOTED) is not None:
        return True
    if known.near(cause.text) or MENTION.search(span.typed) or listed.find(",") is None:
        return False
    warnings.append(
        f'{span.place}: no factor has the value "{excerpt(cause.text)}", so this lists the '
        f"values of a factor named {in_quotes(excerpt(name.text))}. If it says what ends, "
        f'start it with "{quote_if_needed(excerpt(cause.text))} = yes ends:". If not, put the '
        "name in quotes."
    )
    return True


def has_lost_colon(span: Span, known: Vocabulary) -> bool:
    """`night ends sharp shadows`, even with the verb misspelt. Arrows would make it a name."""
    first = span.split(",")[0][:MOST_WORDS]
    verbs = (at for at in range(1, len(first) - 1) if _is_like_a_verb(first.keys[at]))
    return span.find(ARROW) is None and any(known.owners(first[:at].text) for at in verbs)


def _is_like_a_verb(word: str) -> bool:
    return word.startswith(_LIST_VERBS) or _NEAR_VERBS.find(word) is not None


def check_lost_verb(span: Span, known: Vocabulary, warnings: list[str]) -> None:
    """A factor that no arrow names may be the short form, with its verb lost, moved or misspelt."""
    colon = span.find(":") or 0
    name, listed = span[:colon], span[colon + 1 :]
    if name.is_quoted or listed.find(QUOTED) is not None:
        return
    has_verb = any(map(_is_like_a_verb, name.keys[1:])) or bool(MENTION.search(name.text))
    has_verb |= "brings" in listed.folded or not {*name.keys, *listed.keys}.isdisjoint(_LIST_VERBS)
    parts = (name, name[:-1], name[:1], *([name[1:]] if has_verb else []))
    cause = next((p for p in parts if p and known.owners(p.text).keys() - {name.text}), None)
    is_yes_no = yes_and_no([item.text for item in listed.items()])
    if is_yes_no or (cause is None and not has_verb):
        return
    shown = excerpt((cause or name[:-1] or name).text)
    message = (
        f"this lists the values of a factor named {in_quotes(excerpt(name.text))}. For what "
        f'follows from {shown}, start the line with "{shown} brings:" or "{shown} ends:". If it '
        "is a factor, put its name in quotes."
    )
    if sum([cause is not None, has_verb, bool(MENTION.search(listed.typed))]) > 1:
        raise name.error(message)
    warnings.append(f"{name.place}: {message}")
