"""Numbers as values. Judges and models use them too, so they need none of the graph's libraries.

Numbers, and stretches of the number line, as people write them.

A factor whose values are numbers, and the intervals that its chances are given for.
"""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from .errors import CausalError

NUMBER = r"[-+−]?(?:[0-9]{1,15}(?:\.[0-9]{1,20})?|\.[0-9]{1,20})(?:[eE][-+]?[0-9]{1,2})?"
DOTS = r"\s*(?:\.{2,3}|…)\s*"
ENDLESS = Decimal("Infinity")

_LOWER = r"(?:(?P<over>>|over|above|more than)|>=|≥|from|at least|between)?"
_UPPER = r"(?:(?P<under><|under|below|less than)|<=|≤|up to|at most)"
_BETWEEN = re.compile(
    rf"{_LOWER} ?(?P<low>{NUMBER})(?:{DOTS}| to | and | up to |-){_UPPER}? ?(?P<high>{NUMBER})"
)
_FROM = re.compile(rf"(?=\D){_LOWER} ?(?P<low>{NUMBER})")
_OR_MORE = re.compile(rf"(?P<low>{NUMBER})(?:\+| (?:or|and) (?:more|over|above|older|higher))")
_UP_TO = re.compile(rf"{_UPPER} ?(?P<high>{NUMBER})")
_OR_LESS = re.compile(rf"(?P<high>{NUMBER}) (?:or|and) (?:less|fewer|under|below|younger|lower)")


def read_number(text: str) -> Decimal | None:
    """A decimal comma is read, unless it could part the thousands, as in 1,500."""
    text = unicodedata.normalize("NFKC", text).strip()
    if not re.fullmatch(r"\D?[1-9]\d{0,2},\d{3}", text):
        text = text.replace(",", ".")
    return Decimal(text.replace("−", "-")) if re.fullmatch(NUMBER, text) else None


def number_text(number: Decimal) -> str:
    return f"{number.normalize() + 0:f}"


class Cut(NamedTuple):
    """A place between numbers: just below `at`, or just above it."""

    at: Decimal
    is_above: bool


BOTTOM, TOP = Cut(-ENDLESS, False), Cut(ENDLESS, True)


class Range(NamedTuple):
    """The numbers between two cuts. Its text reads back as itself."""

    start: Cut = BOTTOM
    end: Cut = TOP

    @classmethod
    def only(cls, number: Decimal) -> "Range":
        return cls(Cut(number, False), Cut(number, True))

    @classmethod
    def read(cls, text: str) -> "Range | None":
        """`30`, `> 55`, `over 55`, `55 or over`, `30..55` or `30 to under 55`."""
        if (number := read_number(text)) is not None:
            return cls.only(number)
        forms = (_BETWEEN, _FROM, _OR_MORE, _UP_TO, _OR_LESS)
        found = next(filter(None, (form.fullmatch(text.lower()) for form in forms)), None)
        if found is None:
            return None
        said = found.groupdict()
        low, high = (read_number(said.get(end) or "") for end in ("low", "high"))
        return cls(
            BOTTOM if low is None else Cut(low, bool(said.get("over"))),
            TOP if high is None else Cut(high, not said.get("under")),
        )

    @property
    def is_empty(self) -> bool:
        return self.start >= self.end

    def within(self, other: "Range") -> "Range":
        return Range(max(self.start, other.start), min(self.end, other.end))

    def holds(self, other: "Range") -> bool:
        return self.within(other) == other

    def __str__(self) -> str:
        low, high = number_text(self.start.at), number_text(self.end.at)
        if self.start == BOTTOM:
            return f"up to {high}" if self.end.is_above else f"under {high}"
        if self.end == TOP:
            return f"over {low}" if self.start.is_above else f"from {low}"
        if low == high and not self.is_empty:
            return low
        return f"{'over ' * self.start.is_above}{low} to {'under ' * (not self.end.is_above)}{high}"


PLACE = "{}"
EXAMPLE = 'Write a number like this: age: 18..90 "a {} year old"'
MOST_BINS = 100
USUAL_BINS = 6
"""At most so many, at round numbers, where neither rules nor bins say where to cut."""

_MARKS = re.compile(rf"{NUMBER}(?:{DOTS}{NUMBER})+")
_STARTS_WITH_A_VOWEL = re.compile(r"8|1[18](?:\d{3})*(?!\d)")


@dataclass(frozen=True)
class Scale:
    marks: tuple[Decimal, ...]
    """The least number, the edges of any stated bins, and the greatest."""
    words: str = ""
    """With `PLACE` for the number."""
    thresholds: frozenset[Cut] = frozenset()
    """Where the rules cut it."""

    @classmethod
    def read(cls, text: str) -> "Scale | None":
        """`18..90`, or `18..30..55..90` with bins."""
        marks = [read_number(each) for each in re.split(DOTS, text)]
        is_whole = _MARKS.fullmatch(text) and None not in marks
        return cls(tuple(mark for mark in marks if mark is not None)) if is_whole else None

    @property
    def low(self) -> Decimal:
        return self.marks[0]

    @property
    def high(self) -> Decimal:
        return self.marks[-1]

    @cached_property
    def whole(self) -> Range:
        return Range(Cut(self.low, False), Cut(self.high, True))

    @cached_property
    def step(self) -> Decimal:
        """What sliders move by, and drawn numbers are rounded to. `0.0..5.0` asks for fractions."""
        span = self.high - self.low
        if span >= 3 and not any("." in f"{mark:f}" for mark in self.marks):
            return Decimal(1)
        return Decimal(1).scaleb((span / 50).adjusted())

    @cached_property
    def intervals(self) -> dict[str, Range]:
        """By their names, in rising order. A bin's edge yields to a threshold at that number."""
        taken = {cut.at for cut in self.thresholds}
        edges = self.marks[1:-1] or (() if taken else self._round_edges())
        cuts = sorted(self.thresholds | {Cut(edge, False) for edge in edges if edge not in taken})
        ranges = (Range(*ends) for ends in pairwise([BOTTOM, *cuts, TOP]))
        return {str(each): each.within(self.whole) for each in ranges}

    @property
    def how_cut(self) -> str:
        ways = {"the rules' thresholds": self.thresholds, "the stated bins": self.marks[1:-1]}
        return " and ".join(way for way, cuts in ways.items() if cuts) or "round numbers"

    def cut_by(self, ranges: Iterable[Range]) -> "Scale":
        inside = (cut for each in ranges for cut in each if self.whole.start < cut < self.whole.end)
        return replace(self, thresholds=frozenset(inside))

    def number(self, text: str) -> Decimal | None:
        """If the text is one of its numbers."""
        number = read_number(text)
        return number if number is not None and self.low <= number <= self.high else None

    def name_of(self, asked: Range) -> str:
        """As an interval is named: without an end that is the scale's own."""
        start = asked.start if asked.start > self.whole.start else BOTTOM
        end = asked.end if asked.end < self.whole.end else TOP
        return str(Range(self.whole.start if (start, end) == (BOTTOM, TOP) else start, end))

    def intervals_in(self, asked: Range) -> tuple[str, ...]:
        return tuple(name for name, each in self.intervals.items() if asked.holds(each))

    def interval_of(self, value: str) -> str:
        """The interval that holds a number. An interval's own name stands for itself."""
        if (number := self.number(value)) is None:
            return value
        return next(name for name, each in self.intervals.items() if each.holds(Range.only(number)))

    def number_in(self, interval: str, was: str | None = None) -> str:
        """As far along the interval as the old number was along its own, or else its middle."""
        share, to = Decimal("0.5"), self.intervals[interval]
        if was is not None and (old := self.number(was)) is not None:
            start, end = own = self.intervals[self.interval_of(was)]
            if own == to:
                return was
            share = (old - start.at) / (end.at - start.at) if end.at > start.at else share
        exact = to.start.at + share * (to.end.at - to.start.at)
        near = (self.rounded(exact) + self.step * nudge for nudge in (0, 1, -1))
        middle = (to.start.at + to.end.at) / 2
        return number_text(next((n for n in near if to.holds(Range.only(n))), middle))

    def rounded(self, number: Decimal) -> Decimal:
        return min(max(round(number / self.step) * self.step, self.low), self.high)

    def said(self, value: str) -> str:
        """A number for a prompt, without the long tail that a computed one may have."""
        number, finest = self.number(value), self.step / 100
        return value if number is None else number_text(round(number / finest) * finest)

    def filled(self, value: str) -> str:
        """Its words for a number: "a 60 year old", but "an 80 year old"."""
        number, words = self.said(value), self.words
        if _STARTS_WITH_A_VOWEL.match(number):
            words = re.sub(r"\b([Aa])(?= \{\})", r"\1n", words)
        return words.replace(PLACE, number)

    def _round_edges(self) -> list[Decimal]:
        least = (self.high - self.low) / USUAL_BINS
        widths = (Decimal(digit).scaleb(least.adjusted()) for digit in (1, 2, 5, 10))
        width = max(next(each for each in widths if each >= least), self.step)
        first = int(self.low // width)
        edges = (width * at for at in range(first, first + USUAL_BINS + 2))
        return [edge for edge in edges if self.low + width / 2 <= edge <= self.high - width / 2]

    def __str__(self) -> str:
        return "..".join(f"{mark:f}" for mark in self.marks)


def checked_scale(scale: Scale, place: str) -> Scale:
    if any(low >= high for low, high in pairwise(scale.marks)):
        raise CausalError(f"{place}: the numbers of a range must rise. {EXAMPLE}")
    if len(scale.marks) > MOST_BINS + 1:
        raise CausalError(f"{place}: the range has more than {MOST_BINS} bins. Use fewer.")
    if scale.words and PLACE not in scale.words:
        raise CausalError(f"{place}: the words need {PLACE} where the number goes. {EXAMPLE}")
    return scale
