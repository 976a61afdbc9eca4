"""Words for a value that the artist gave none: `long` for shadows reads "long shadows"."""

import re
from collections.abc import Sequence

from ..text.spelling import fold
from .names import without_article

OPPOSITES = (
    ("yes", "no"),
    ("on", "off"),
    ("true", "false"),
    ("present", "absent"),
    ("with", "without"),
    ("y", "n"),
    ("1", "0"),
    ("1", "-1"),
    ("+1", "-1"),
)
"""Ways to code that something is there, and that it is not."""
_CODES = (
    ("yes", "y", "1", "+1", "true", "wahr", "vrai", "verdadero", "vero", "verdadeiro", "waar"),
    ("no", "n", "0", "-1", "false", "falsch", "faux", "falso", "onwaar"),
)
"""Spreadsheets save TRUE and FALSE in their user's language."""

_DENIAL = re.compile(r"(?:no|without|not) [^,]+", re.IGNORECASE)
_CATEGORY = re.compile(
    r"(?:.* )?(?:weather|time|day|season|era|year|age|gender|sex|place|location|setting|scene|"
    r"surroundings|sport|activity|action|job|gear|pet|animal|species|drink|food|vehicle|object|"
    r"item|subject|person|type|kind|class|category)"
)
"""Factors whose values say what they are of: "rainy", "winter", "skiing"."""
_QUALITY = re.compile(
    r"(?:.*[ -])?(?:red|orange|yellow|green|blue|purple|pink|brown|black|white|gr[ae]y|golden|"
    r"dark|light|bright|dim|pale|long|short|tall|big|small|large|thin|thick|wide|narrow|high|low|"
    r"medium|soft|hard|sharp|heavy|strong|weak|hot|cold|warm|cool|mild|wet|dry|full|empty|open|"
    r"closed|new|clear|clean|dirty|good|bad|fine|normal|early|late|few|many|some|other)"
)
"""Values that could be said of anything."""


def yes_and_no(values: Sequence[str]) -> tuple[str, str] | None:
    """The two values, if they say that something is there and that it is not."""
    spellings = {fold(value): value for value in values}
    pair = next((pair for pair in OPPOSITES if spellings.keys() == set(pair)), None)
    return pair and (spellings[pair[0]], spellings[pair[1]])


def other_codes(values: Sequence[str]) -> dict[str, str]:
    """For two values that say yes and no, the other ways in which files say so.

    Beside a value that is a number, another number is a third value.
    """
    pair = yes_and_no(values)
    if pair is None:
        return {}
    codes = {code: value for each, value in zip(_CODES, pair, strict=True) for code in each}
    return {code: v for code, v in codes.items() if code.isalpha() or pair[0].isalpha()}


def is_present(value: str, values: Sequence[str]) -> bool:
    """Whether a value only says that its factor is there."""
    pair = yes_and_no(values)
    return fold(value) in ("yes", "true", "present") or (pair is not None and pair[0] == value)


def is_absent(value: str, values: Sequence[str], *, closed: bool) -> bool:
    """An open list of two numbers may have more, so there 0 and -1 count only beside 1."""
    key, pair = fold(value), yes_and_no(values)
    if key in ("no", "none", "nothing", "absent") or (pair is not None and pair[1] == value):
        return True
    if key in ("off", "false"):
        return len(values) <= 2
    return closed and len(values) == 2 and (key == "0" or (key == "-1" and "0" not in values))


def is_denial(words: str) -> bool:
    """Whether words only say what is not there, as "no umbrella" does."""
    return bool(_DENIAL.fullmatch(words))


def default_words(name: str, value: str, values: Sequence[str], *, closed: bool) -> str:
    key, thing = fold(value), without_article(name.replace("_", " "))
    if is_absent(value, values, closed=closed):
        return ""
    if key == "yes":
        return name
    if key in ("on", "off"):
        return f"{thing} {key}"
    if is_present(value, values):
        return thing
    if not re.search(r"[^\W\d_]{2}", value) and value.isascii():  # A number or a letter.
        return f"{thing} {value}"
    return f"{value} {thing}" if _needs_name(fold(thing), key) else value


def absence_words(name: str, value: str) -> list[str]:
    """What an absence is the absence of, when the factor has no other value to say it."""
    opposite = next((yes for yes, no in OPPOSITES if no == fold(value)), "yes")
    is_coded = is_absent(value, [value], closed=False)
    return [default_words(name, opposite, [opposite], closed=False)] if is_coded else []


def _needs_name(name: str, value: str) -> bool:
    is_a_word = re.fullmatch(r"[^\W\d_][^\d]{2,}", name)
    if not is_a_word or name.rstrip("s") in value or set(name.split()) & set(value.split()):
        return False
    if _QUALITY.fullmatch(value) and value == without_article(value):
        return True
    return value.isascii() and " " not in value and not _CATEGORY.fullmatch(name)
