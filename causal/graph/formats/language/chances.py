"""Chances as people write them: `72%` or `usually`, after a colon, in brackets or bare."""

import re
import unicodedata
from typing import NamedTuple

from ....errors import did_you_mean
from ....text.phrasing import excerpt
from ...rules import CHANCE_WORDS
from .tokens import Span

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
