"""Comparisons with numbers: `age > 55`, `30 < age <= 55` and `age < 18 or age > 65`."""

import re
from typing import NamedTuple

from ....numeric.ranges import NUMBER, Range
from .tokens import Span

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
