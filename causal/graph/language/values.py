"""Lists of values: `weather: sunny "on a sunny day", rainy "on a rainy day" not "sunshine"`.

Chances as people write them: `72%` or `usually`, after a colon, in brackets or bare.

Comparisons with numbers: `age > 55`, `30 < age <= 55` and `age < 18 or age > 65`.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ...errors import did_you_mean
from ...numeric import EXAMPLE as RANGE_EXAMPLE, NUMBER, PLACE, Range, Scale, checked_scale
from ...text.phrasing import excerpt
from ..draft import WordedValue
from ..names import in_quotes
from ..rules import CHANCE_WORDS
from .tokens import QUOTED, Span

WORDS = CHANCE_WORDS | {"always": 1.0, "never": 0.0}
MENTION = re.compile(rf"[%％]|\b(?:{'|'.join(WORDS)})\b", re.IGNORECASE)

_CODED = ("yes", "no", "on", "true", "false")
_NUMBER = re.compile(r"(-?(?:\d{1,9}(?:[.,]\d{1,20})?|\.\d{1,20}))\s*(%?)")
_AT_THE_END = re.compile(
    rf"\(?\s*(?:[\d.,]{{1,30}}\s*[%％]|{'|'.join(WORDS)})\s*\)?", re.IGNORECASE
)


class Chance(NamedTuple):
    amount: float = 1.0
    word: str = ""
    """The key of CHANCE_WORDS that gave it, if one did."""

    def opposite(self) -> "Chance":
        amount = round(1 - self.amount, 14)
        words = (word for word, each in CHANCE_WORDS.items() if self.word and each == amount)
        return Chance(amount, next(words, ""))


def read_chance(span: Span) -> Chance:
    if not span:
        raise span.unreadable()
    typed = unicodedata.normalize("NFKC", span.text).lower().strip("() ")
    if typed in WORDS:
        return Chance(WORDS[typed], typed if typed in CHANCE_WORDS else "")
    number = _NUMBER.fullmatch(typed)
    if not number:
        raise span.error(
            f'"{excerpt(typed)}" is not a chance.{did_you_mean(excerpt(typed), WORDS)} '
            "Write a percentage such as 72%, or usually, sometimes, rarely or never."
        )
    amount = float(number[1].replace(",", "."))
    if not number[2]:
        meant = amount * 100 if amount <= 1 else amount
        raise span.error(f"the chance {typed} needs a % sign, as in {meant:g}%.")
    if not 0 <= amount <= 100:
        raise span.error(f"the chance {typed} is impossible. Use 0% to 100%.")
    return Chance(round(amount / 100, 14))


def chance_follows(span: Span, colon: int) -> bool:
    """Whether a chance alone stands between this colon and any conditions."""
    after = span[colon + 1 :].split("if", "when", "otherwise")[0]
    return bool(_AT_THE_END.fullmatch(after.typed.rstrip(", ")))


def split_chance(span: Span) -> tuple[Span, Span | None]:
    """A value and the chance beside it: `yes 70%`, `yes (usually)`, `usually yes` or `70% yes`."""
    for length in (3, 2, 1):
        rest, last = span[:-length], span[-length:]
        is_adverb = last.folded in WORDS and rest.folded not in (*_CODED, "off")  # very rarely
        if len(span) > length and _AT_THE_END.fullmatch(last.typed) and not is_adverb:
            return rest, last
    first, rest = span[:1], span[1:]
    if rest and _AT_THE_END.fullmatch(first.typed):
        is_an_amount = first.folded not in WORDS and rest.folded not in _CODED  # 50% off
        return (span, None) if is_an_amount else (rest, first)
    return span, None


MARK = re.compile(r"[<>≤≥]")

_SIGN = r"[<>]=?|[≤≥]"
_COMPARISON = re.compile(
    rf"(?:(?P<left>{NUMBER})\s*(?P<before>{_SIGN})\s*)?"
    r"(?P<name>[\"“„«].{1,999}[\"“”»]|[^<>≤≥=]{1,999}?)"
    rf"(?:\s*(?P<after>{_SIGN})\s*(?P<right>{NUMBER}))?"
)
_TURNED = str.maketrans("<>≤≥", "><≥≤")


class Inequality(NamedTuple):
    name: Span
    ranges: tuple[Range, ...]
    """Any of them will do."""


def read_comparison(clause: Span) -> Inequality | None:
    if not MARK.search(clause.typed):
        return None
    if whole := _one(clause):
        return whole
    parts = [_one(part) for part in clause.split("or")]
    found = [part for part in parts if part]
    if len(found) < len(parts):
        return None
    if len({part.name.folded for part in found}) > 1:
        raise clause.error("or joins ranges of one factor. Give each factor a rule of its own.")
    return Inequality(found[0].name, tuple(each for part in found for each in part.ranges))


def _one(clause: Span) -> Inequality | None:
    found = _COMPARISON.fullmatch(clause.typed)
    if not found or not (found["before"] or found["after"]):
        return None
    start, end = (clause.start + at for at in found.span("name"))
    name = clause.cut(end)[0].cut(start)[1]
    if not (name.is_quoted or name.is_words) or name.find("is", "are", "or") is not None:
        return None
    if re.match(r",\d", clause.line.text[clause.end :]):
        raise clause.error("a comma ends a condition. Write decimals with a point, as in 0.5.")
    sides = [((found["before"] or "").translate(_TURNED), found["left"])]
    sides.append((found["after"], found["right"]))
    asked = Range()
    for sign, number in sides:
        asked = asked.within(Range.read(f"{sign} {number}") or asked)
    if asked.is_empty:
        raise clause.error(f"no number fits {clause.typed}. Turn a sign round.")
    return Inequality(name, (asked,))


EXAMPLE = 'Write values like this: weather: sunny "on a sunny day", rainy'

_OPEN_ENDED = re.compile(
    r"more|less|fewer|over|under|above|below|older|younger|higher|lower|later|earlier|so"
)
"""`18 or over` is one value."""
_RULE_WORDS = re.compile(r"\s(?:if|when|unless|then|otherwise)\b|^(?:if|when|unless)\s", re.I)


def read_values(span: Span, warnings: list[str]) -> list[WordedValue]:
    listed = span.items()
    items = [c for item in listed for c in _choices(item, is_last=item is listed[-1])]
    values = []
    for item in items:
        item, instruction = _split_instruction(item)
        value, words, negative, question = split_words(item)
        scale = Scale.read(value.text) if len(items) == 1 and value.is_words else None
        if scale:
            return [WordedValue(value.text, scale=_worded(scale, item))]
        values.append(WordedValue(value.value(), words, negative, question, None, instruction))
        if PLACE in (words or ""):
            warnings.append(
                f"{value.place}: these words have {PLACE} for a number, but the factor is read as "
                f"a list of values. {RANGE_EXAMPLE}"
            )
        if words is None and not value.is_quoted:
            warnings += _doubts(value, alone=len(items) == 1)
    return values


def _worded(scale: Scale, item: Span) -> Scale:
    _, words, negative, question = split_words(item)
    if negative or question:
        raise item.error(f"a range takes neither not nor ask. {RANGE_EXAMPLE}")
    return checked_scale(replace(scale, words=words or ""), item.place)


def split_words(item: Span) -> tuple[Span, str | None, str, str]:
    """A value, its words if it has any, its negative words, and the judge's question."""
    negative = question = ""
    if len(item) > 2 and item.keys[-2:] == ["ask", QUOTED] and _is_question(item):
        item, question = item[:-2], item[-1:].text
    if len(item) > 2 and item.keys[-2:] == ["not", QUOTED]:
        item, negative = item[:-2], item[-1:].text
    if len(item) > 1 and item.keys[-1] == QUOTED:
        return item[:-1], item[-1:].text, negative, question
    return item, None, negative, question


def _split_instruction(item: Span) -> tuple[Span, str]:
    """`say` counts only after words in quotes, so it may be part of a value."""
    is_said = len(item) > 3 and item.keys[-3:] == [QUOTED, "say", QUOTED]
    return (item[:-2], item[-1:].text) if is_said else (item, "")


def _is_question(item: Span) -> bool:
    """In `to ask "asking a favour"`, ask is part of the value."""
    return item.keys[-3] == QUOTED or item[-1:].text.endswith(("?", "？"))


def _choices(item: Span, *, is_last: bool) -> list[Span]:
    """`sunny or rainy`, and the `or snowy` that ends a list."""
    if is_last and len(item) > 1 and item.keys[0] in ("or", "and") and item[1:2].is_words:
        item = item if _OPEN_ENDED.fullmatch(item.keys[1]) else item[1:]
    parts = item.split("or")
    values = [split_words(part)[0] for part in parts]
    is_one = any(not v or _OPEN_ENDED.fullmatch(v.folded) for v in values[1:]) or not values[0]
    return [item] if is_one else parts


def _doubts(value: Span, *, alone: bool) -> Iterator[str]:
    quoted = in_quotes(excerpt(value.text))
    rest, chance = split_chance(value)
    if chance and chance.typed.startswith("(") and chance.folded.strip("() ") in WORDS:
        raise chance.error(
            "a list of values cannot hold a chance. For consequences, write brings before the "
            "colon, as in: night brings: glowing lamps (usually)"
        )
    if _RULE_WORDS.search(value.text) or (len(rest) < len(value) and MENTION.search(value.text)):
        yield (
            f"{value.place}: {quoted} looks like part of a rule, but is read as a value. A rule "
            "has a line of its own, such as: umbrella = yes: 70% if weather = rainy. If it is a "
            "value, put it in quotes."
        )
    elif alone and re.search(r"[\s/|]", value.text):
        yield (
            f"{value.place}: {quoted} is read as one value, the only one. Put commas between "
            "values, or put this one in quotes."
        )
