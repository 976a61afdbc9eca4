"""Factors whose values are numbers: parsing numbers and ranges, and cutting a scale into intervals.

Judges and models use these too, so this module needs none of the graph's libraries.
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

PLACEHOLDER = "{}"  # stands for the number in a scale's words
SCALE_EXAMPLE = 'Write a number like this: age: 18..90 "a {} year old"'
_MAX_BINS = 100
_DEFAULT_BINS = 6  # at most; used where neither rules nor stated bins say where to cut

NUMBER = r"[-+−]?(?:[0-9]{1,15}(?:\.[0-9]{1,20})?|\.[0-9]{1,20})(?:[eE][-+]?[0-9]{1,2})?"
_DOTS = r"\s*(?:\.{2,3}|…)\s*"
_LOWER = r"(?:(?P<over>>|over|above|more than)|>=|≥|from|at least|between)?"
_UPPER = r"(?:(?P<under><|under|below|less than)|<=|≤|up to|at most)"
_RANGE_FORMS = (
    rf"{_LOWER} ?(?P<low>{NUMBER})(?:{_DOTS}| to | and | up to |-){_UPPER}? ?(?P<high>{NUMBER})",
    rf"(?=\D){_LOWER} ?(?P<low>{NUMBER})",
    rf"(?P<low>{NUMBER})(?:\+| (?:or|and) (?:more|over|above|older|higher))",
    rf"{_UPPER} ?(?P<high>{NUMBER})",
    rf"(?P<high>{NUMBER}) (?:or|and) (?:less|fewer|under|below|younger|lower)",
)


def read_number(text: str) -> Decimal | None:
    """Parse a number, or return None. A decimal comma is allowed, except as in the unsure 1,500."""
    text = unicodedata.normalize("NFKC", text).strip()
    if not re.fullmatch(r"\D?[1-9]\d{0,2},\d{3}", text):
        text = text.replace(",", ".")
    return Decimal(text.replace("−", "-")) if re.fullmatch(NUMBER, text) else None


def number_text(number: Decimal) -> str:
    """Format a number with no exponent, trailing zeros or minus zero."""
    return f"{number.normalize() + 0:f}"


class Cut(NamedTuple):
    """The open or closed end of a range: a point just below `at`, or just above it."""

    at: Decimal
    is_above: bool


_BOTTOM = Cut(Decimal("-Infinity"), False)
_TOP = Cut(Decimal("Infinity"), True)


class Range(NamedTuple):
    """The numbers between two cuts. `str()` gives words that `read` parses back."""

    start: Cut = _BOTTOM
    end: Cut = _TOP

    @classmethod
    def read(cls, text: str) -> "Range | None":
        """Parse `30`, `> 55`, `55 or over`, `30..55` or `30 to under 55`, or return None."""
        if (number := read_number(text)) is not None:
            return cls(Cut(number, False), Cut(number, True))
        found = next(filter(None, (re.fullmatch(f, text.lower()) for f in _RANGE_FORMS)), None)
        if found is None:
            return None
        groups = found.groupdict()
        low, high = (read_number(groups.get(end) or "") for end in ("low", "high"))
        return cls(
            _BOTTOM if low is None else Cut(low, bool(groups.get("over"))),
            _TOP if high is None else Cut(high, not groups.get("under")),
        )

    @property
    def is_empty(self) -> bool:
        """Whether no number lies in the range."""
        return self.start >= self.end

    def intersect(self, other: "Range") -> "Range":
        """Return the numbers that lie in both ranges."""
        return Range(max(self.start, other.start), min(self.end, other.end))

    def contains(self, number: Decimal) -> bool:
        """Return whether the number lies in the range."""
        return self.start <= Cut(number, False) < self.end

    def __str__(self) -> str:
        low, high = number_text(self.start.at), number_text(self.end.at)
        if self.start == _BOTTOM:
            return f"up to {high}" if self.end.is_above else f"under {high}"
        if self.end == _TOP:
            return f"over {low}" if self.start.is_above else f"from {low}"
        if low == high and not self.is_empty:
            return low
        return f"{'over ' * self.start.is_above}{low} to {'under ' * (not self.end.is_above)}{high}"


@dataclass(frozen=True)
class Scale:
    """The numbers that a factor may take, cut into the intervals that its chances are given for."""

    marks: tuple[Decimal, ...]  # the least number, the edges of any stated bins, and the greatest
    words: str = ""  # for prompts, with PLACEHOLDER for the number
    thresholds: frozenset[Cut] = frozenset()  # where the rules cut it

    @classmethod
    def read(cls, text: str) -> "Scale | None":
        """Parse `18..90`, or `18..30..55..90` with bins, or return None."""
        marks = [read_number(each) for each in re.split(_DOTS, text)]
        is_scale = re.fullmatch(rf"{NUMBER}(?:{_DOTS}{NUMBER})+", text) and None not in marks
        return cls(tuple(mark for mark in marks if mark is not None)) if is_scale else None

    @property
    def low(self) -> Decimal:
        """The least number."""
        return self.marks[0]

    @property
    def high(self) -> Decimal:
        """The greatest number."""
        return self.marks[-1]

    @cached_property
    def extent(self) -> Range:
        """All of the scale's numbers."""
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
        """The intervals by name, rising. A threshold replaces a bin's edge at the same number."""
        taken = {cut.at for cut in self.thresholds}
        edges = self.marks[1:-1] or (() if taken else self._default_edges())
        cuts = sorted(self.thresholds | {Cut(edge, False) for edge in edges if edge not in taken})
        ranges = (Range(*ends) for ends in pairwise([_BOTTOM, *cuts, _TOP]))
        return {str(each): each.intersect(self.extent) for each in ranges}

    def cut_by(self, ranges: Iterable[Range]) -> "Scale":
        """Return the scale with the ends of these ranges as its thresholds."""
        start, end = self.extent
        inside = (cut for each in ranges for cut in each if start < cut < end)
        return replace(self, thresholds=frozenset(inside))

    def number(self, text: str) -> Decimal | None:
        """Parse a number, or return None if the text is not a number on this scale."""
        number = read_number(text)
        return number if number is not None and self.low <= number <= self.high else None

    def name_of(self, part: Range) -> str:
        """Name a range as intervals are named, leaving out an end that is the scale's own."""
        start = part.start if part.start > self.extent.start else _BOTTOM
        end = part.end if part.end < self.extent.end else _TOP
        return str(Range(self.extent.start if (start, end) == (_BOTTOM, _TOP) else start, end))

    def interval_of(self, value: str) -> str:
        """Return the name of the interval that holds a number. Other text is returned as it is."""
        if (number := self.number(value)) is None:
            return value
        return next(name for name, each in self.intervals.items() if each.contains(number))

    def number_in(self, interval: str, was: str | None = None) -> str:
        """Pick a number as far along an interval as `was` is along its own, or else its middle."""
        share, target = Decimal("0.5"), self.intervals[interval]
        if was is not None and (old := self.number(was)) is not None:
            start, end = own = self.intervals[self.interval_of(was)]
            if own == target:
                return was
            share = (old - start.at) / (end.at - start.at) if end.at > start.at else share
        exact = target.start.at + share * (target.end.at - target.start.at)
        near = (self.rounded(exact) + self.step * nudge for nudge in (0, 1, -1))
        middle = (target.start.at + target.end.at) / 2
        return number_text(next(filter(target.contains, near), middle))

    def rounded(self, number: Decimal) -> Decimal:
        """Round a number to the step, and clamp it to the scale."""
        return min(max(round(number / self.step) * self.step, self.low), self.high)

    def prompt_number(self, value: str) -> str:
        """Round a number to a hundredth of the step, so that prompts get no long decimals."""
        number, finest = self.number(value), self.step / 100
        return value if number is None else number_text(round(number / finest) * finest)

    def _default_edges(self) -> list[Decimal]:
        """Space edges by 1, 2 or 5 times a power of ten, with no sliver at either end."""
        least = (self.high - self.low) / _DEFAULT_BINS
        widths = (Decimal(digit).scaleb(least.adjusted()) for digit in (1, 2, 5, 10))
        width = max(next(each for each in widths if each >= least), self.step)
        first = int(self.low // width)
        edges = (width * at for at in range(first, first + _DEFAULT_BINS + 2))
        return [edge for edge in edges if self.low + width / 2 <= edge <= self.high - width / 2]

    def __str__(self) -> str:
        return "..".join(f"{mark:f}" for mark in self.marks)


def check_scale(scale: Scale, location: str) -> Scale:
    """Return the scale, or raise if its marks or its words cannot be used."""
    if any(low >= high for low, high in pairwise(scale.marks)):
        raise CausalError(f"{location}: the numbers of a range must rise. {SCALE_EXAMPLE}")
    if len(scale.marks) > _MAX_BINS + 1:
        raise CausalError(f"{location}: the range has more than {_MAX_BINS} bins. Use fewer.")
    if scale.words and PLACEHOLDER not in scale.words:
        raise CausalError(f"{location}: the words need {{}} where the number goes. {SCALE_EXAMPLE}")
    return scale
