"""Parses the parts of statements: lists of values, chances, and comparisons with numbers."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ...errors import did_you_mean
from ...numeric import NUMBER, PLACEHOLDER, SCALE_EXAMPLE, Range, Scale, check_scale
from ...text.phrasing import excerpt
from ..builder import WordedValue
from ..factor import CHANCE_WORDS
from ..names import quote
from .tokens import QUOTED, Span

VALUES_EXAMPLE = 'Write values like this: weather: sunny "on a sunny day", rainy'
ALL_CHANCE_WORDS = CHANCE_WORDS | {"always": 1.0, "never": 0.0}
CHANCE_MENTION = re.compile(rf"[%％]|\b(?:{'|'.join(ALL_CHANCE_WORDS)})\b", re.IGNORECASE)

_LOOSE_CHANCE_WORDS = (
    ALL_CHANCE_WORDS
    | dict.fromkeys(("certain", "certainly", "definitely"), 1.0)
    | dict.fromkeys(("often", "likely", "probably", "mostly", "frequently", "typically"), 0.75)
    | dict.fromkeys(("maybe", "possibly", "perhaps", "possible"), 0.5)
    | dict.fromkeys(("occasionally", "seldom", "unlikely", "rare"), 0.2)
)
_CHANCE = re.compile(rf"\(?\s*(?:[\d.,]{{1,30}}\s*[%％]|{'|'.join(ALL_CHANCE_WORDS)})\s*\)?", re.I)
_PERCENTAGE = re.compile(r"(-?(?:\d{1,9}(?:[.,]\d{1,20})?|\.\d{1,20}))\s*(%?)")
_YES_NO_WORDS = ("yes", "no", "on", "true", "false")
_RULE_WORDS = re.compile(r"\s(?:if|when|unless|then|otherwise)\b|^(?:if|when|unless)\s", re.I)
_OPEN_ENDED = re.compile(  # `18 or over` is one value.
    r"more|less|fewer|over|under|above|below|older|younger|higher|lower|later|earlier|so"
)
_SIGN = r"[<>]=?|[≤≥]"
_COMPARISON = re.compile(
    rf"(?:(?P<left>{NUMBER})\s*(?P<before>{_SIGN})\s*)?"
    r"(?P<name>[\"“„«].{1,999}[\"“”»]|[^<>≤≥=]{1,999}?)"
    rf"(?:\s*(?P<after>{_SIGN})\s*(?P<right>{NUMBER}))?"
)
_MIRRORED_SIGNS = str.maketrans("<>≤≥", "><≥≤")


def read_values(span: Span, warnings: list[str]) -> list[WordedValue]:
    """Parse `sunny "on a sunny day", rainy not "sunshine"`, or a range such as `18..90`."""
    listed, values = span.items(), []
    items = [c for item in listed for c in _split_at_or(item, is_last=item is listed[-1])]
    for item in items:
        instruction = ""
        if len(item) > 3 and item.keys[-3:] == [QUOTED, "say", QUOTED]:  # Else `say` is a word.
            item, instruction = item[:-2], item[-1:].text
        value, words, negative, question = split_words(item)
        if len(items) == 1 and value.is_words and (scale := Scale.read(value.text)):
            if negative or question:
                raise item.error(f"a range takes neither not nor ask. {SCALE_EXAMPLE}")
            scale = check_scale(replace(scale, words=words or ""), item.location)
            return [WordedValue(value.text, scale=scale)]
        values.append(WordedValue(value.value(), words, negative, question, instruction))
        if PLACEHOLDER in (words or ""):
            warnings.append(
                f"{value.location}: these words have {PLACEHOLDER} for a number, but the factor is "
                f"read as a list of values. {SCALE_EXAMPLE}"
            )
        if words is None and not value.is_quoted:
            warnings += _lint_value(value, is_alone=len(items) == 1)
    return values


def split_words(item: Span) -> tuple[Span, str | None, str, str]:
    """Split `value "words" not "negative" ask "question"` into its four parts."""
    negative = question = ""
    # In `to ask "asking a favour"`, ask is part of the value.
    is_asking = len(item) > 2 and item.keys[-2:] == ["ask", QUOTED]
    if is_asking and (item.keys[-3] == QUOTED or item[-1:].text.endswith(("?", "？"))):
        item, question = item[:-2], item[-1:].text
    if len(item) > 2 and item.keys[-2:] == ["not", QUOTED]:
        item, negative = item[:-2], item[-1:].text
    if len(item) > 1 and item.keys[-1] == QUOTED:
        return item[:-1], item[-1:].text, negative, question
    return item, None, negative, question


def _split_at_or(item: Span, *, is_last: bool) -> list[Span]:
    """Split `sunny or rainy`, and drop the `or` or `and` before a list's last value."""
    if is_last and item[1:2].is_words and not _OPEN_ENDED.fullmatch(item.keys[1]):
        item = item.strip_word("or", "and")[0]
    parts = item.split("or")
    values = [split_words(part)[0] for part in parts]
    is_one = not all(values) or any(_OPEN_ENDED.fullmatch(value.folded) for value in values[1:])
    return [item] if is_one else parts


def _lint_value(value: Span, *, is_alone: bool) -> Iterator[str]:
    quoted, chance = quote(excerpt(value.text)), split_chance(value)[1]
    if chance and chance.typed.startswith("(") and chance.folded.strip("() ") in ALL_CHANCE_WORDS:
        raise chance.error(
            "a list of values cannot hold a chance. For consequences, write brings before the "
            "colon, as in: night brings: glowing lamps (usually)"
        )
    if _RULE_WORDS.search(value.text) or (chance and CHANCE_MENTION.search(value.text)):
        yield (
            f"{value.location}: {quoted} looks like part of a rule, but is read as a value. A rule "
            "has a line of its own, such as: umbrella = yes: 70% if weather = rainy. If it is a "
            "value, put it in quotes."
        )
    elif is_alone and re.search(r"[\s/|]", value.text):
        yield (
            f"{value.location}: {quoted} is read as one value, the only one. Put commas between "
            "values, or put this one in quotes."
        )


class Chance(NamedTuple):
    """A probability, with the key of CHANCE_WORDS that gave it if one did."""

    amount: float = 1.0
    word: str = ""

    def opposite(self) -> "Chance":
        """Return one minus this chance: `usually` gives `rarely`."""
        amount = round(1 - self.amount, 14)
        words = (word for word, each in CHANCE_WORDS.items() if self.word and each == amount)
        return Chance(amount, next(words, ""))


def read_chance(span: Span | None) -> Chance:
    """Parse `72%` or `usually`, in brackets or not. None stands for certainty."""
    if span is None:
        return Chance()
    if not span:
        raise span.syntax_error()
    typed = unicodedata.normalize("NFKC", span.text).lower().strip("() ")
    if typed in ALL_CHANCE_WORDS:
        return Chance(ALL_CHANCE_WORDS[typed], typed if typed in CHANCE_WORDS else "")
    if not (number := _PERCENTAGE.fullmatch(typed)):
        raise span.error(
            f'"{excerpt(typed)}" is not a chance.{did_you_mean(excerpt(typed), ALL_CHANCE_WORDS)} '
            "Write a percentage such as 72%, or usually, sometimes, rarely or never."
        )
    amount = float(number[1].replace(",", "."))
    if not number[2]:
        meant = amount * 100 if amount <= 1 else amount
        raise span.error(f"the chance {typed} needs a % sign, as in {meant:g}%.")
    if not 0 <= amount <= 100:
        raise span.error(f"the chance {typed} is impossible. Use 0% to 100%.")
    return Chance(round(amount / 100, 14))


def estimate_chance(text: str) -> float | None:
    """Read a chance as a language model may write it: `80`, `0.8`, `~80%`, `70-80%` or `often`."""
    if numbers := [float(each) for each in re.findall(r"\d*\.?\d+", text[:40])]:
        amount = sum(numbers) / len(numbers)
        share = amount if amount <= 1 and "%" not in text else amount / 100
        return round(share, 3) if share <= 1 else None
    words = re.findall(r"[a-z]+", text.lower())
    return next((_LOOSE_CHANCE_WORDS[w] for w in words[::-1] if w in _LOOSE_CHANCE_WORDS), None)


def chance_follows(span: Span, colon: int) -> bool:
    """Return whether a chance alone stands between the colon at this index and any conditions."""
    after = span[colon + 1 :].split("if", "when", "otherwise")[0]
    return bool(_CHANCE.fullmatch(after.typed.rstrip(", ")))


def split_chance(span: Span) -> tuple[Span, Span | None]:
    """Split `yes 70%`, `yes (usually)`, `usually yes` or `70% yes` into value and chance."""
    for length in (3, 2, 1):
        rest, last = span[:-length], span[-length:]
        is_adverb = last.folded in ALL_CHANCE_WORDS and rest.folded not in (*_YES_NO_WORDS, "off")
        if rest and _CHANCE.fullmatch(last.typed) and not is_adverb:  # `very rarely` is a value.
            return rest, last
    first, rest = span[:1], span[1:]
    is_amount = first.folded not in ALL_CHANCE_WORDS and rest.folded not in _YES_NO_WORDS  # 50% off
    is_chance = rest and _CHANCE.fullmatch(first.typed) and not is_amount
    return (rest, first) if is_chance else (span, None)


class Comparison(NamedTuple):
    """A factor's name, and the ranges that its number may lie in."""

    name: Span
    ranges: tuple[Range, ...]


def read_comparison(clause: Span) -> Comparison | None:
    """Parse `age > 55`, `30 < age <= 55` or `age < 18 or age > 65`, or return None."""
    if not re.search(_SIGN, clause.typed):
        return None
    if whole := _read_one_comparison(clause):
        return whole
    parts = clause.split("or")
    found = list(filter(None, map(_read_one_comparison, parts)))
    if len(found) < len(parts):
        return None
    if len({part.name.folded for part in found}) > 1:
        raise clause.error("or joins ranges of one factor. Give each factor a rule of its own.")
    return Comparison(found[0].name, tuple(part.ranges[0] for part in found))


def _read_one_comparison(clause: Span) -> Comparison | None:
    found = _COMPARISON.fullmatch(clause.typed)
    if not found or not (found["before"] or found["after"]):
        return None
    start, end = (clause.start + at for at in found.span("name"))
    name = clause.cut(end)[0].cut(start)[1]
    if not (name.is_quoted or name.is_words) or name.has("is", "are", "or"):
        return None
    if re.match(r",\d", clause.line.text[clause.end :]):
        raise clause.error("a comma ends a condition. Write decimals with a point, as in 0.5.")
    left = Range.read(f"{found['before']} {found['left']}".translate(_MIRRORED_SIGNS)) or Range()
    both = left.intersect(Range.read(f"{found['after']} {found['right']}") or Range())
    if both.is_empty:
        raise clause.error(f"no number fits {clause.typed}. Turn a sign round.")
    return Comparison(name, (both,))
