"""Numbers, and stretches of the number line, as people write them."""

import re
import unicodedata
from decimal import Decimal
from typing import NamedTuple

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
