"""Lists of values: `weather: sunny "on a sunny day", rainy "on a rainy day" not "sunshine"`."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ....numeric.scale import EXAMPLE as RANGE_EXAMPLE, PLACE, Scale, checked_scale
from ....text.phrasing import excerpt
from ...draft import WordedValue
from ...names import in_quotes
from .chances import MENTION, WORDS, split_chance
from .tokens import QUOTED, Span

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
