"""The names of factors and values: their limits, and their quoting in the graph language.

Throughout this package, a `location` such as "Line 3, column 5" starts each error message.
"""

import re
from functools import lru_cache

from ..errors import CausalError
from ..text.phrasing import excerpt, fold, tidy

MAX_NAME = 200  # characters
MAX_TEXT = 500_000  # characters

_PLAIN = re.compile(r"\w+(?:[ .-]\w+)*")
_KEYWORD = re.compile(
    r"\b(?:if|or|and|otherwise)\b|^(?:flowchart|graph|when|not|no) |^flowchart(?:-elk)?$|"
    r" (?:causes?|brings?|is|are|when|unless|then|else) |"
    r"^(?:usually|sometimes|rarely|always|never) | (?:usually|sometimes|rarely|always|never)$",
    re.IGNORECASE,
)
RESERVED_IN_PHRASES = re.compile(
    r"[()%％]|\b(?:if|unless|otherwise|brings|usually|sometimes|rarely|always|never)\b|^ends\b",
    re.IGNORECASE,
)


def check_length(text: str, what: str) -> None:
    """Raise unless `text` is a string of at most MAX_TEXT characters. Errors start with `what`."""
    if not isinstance(text, str):
        raise CausalError(f"{what} must be text, not a {type(text).__name__}.")
    if len(text) > MAX_TEXT:
        raise CausalError(
            f"{what} has {len(text):,} characters, and the limit is {MAX_TEXT:,}. Shorten it."
        )


def clean_name(name: str, location: str) -> str:
    """Return the name normalised for display, or raise if it is empty or too long."""
    name = tidy(name)
    if not fold(name):
        raise CausalError(f"{location}: a name is empty. Give it at least one letter or digit.")
    if len(name) > MAX_NAME:
        raise CausalError(
            f'{location}: the name "{excerpt(name)}" is over {MAX_NAME} characters long. '
            "Shorten it."
        )
    return name


def quote(text: str) -> str:
    """Put text in double quotes, escaping the quotation marks and backslashes in it."""
    return '"' + re.sub(r'["“”„«»\\]', r"\\\g<0>", text) + '"'


@lru_cache(maxsize=4096)
def quote_if_needed(name: str) -> str:
    """Quote a name if it holds punctuation or a keyword of the graph language."""
    return name if _PLAIN.fullmatch(name) and not _KEYWORD.search(name) else quote(name)


def quote_in_a_phrase(name: str) -> str:
    """Like `quote_if_needed`, for the list after `brings:`, where more words are reserved."""
    return quote(name) if RESERVED_IN_PHRASES.search(name) else quote_if_needed(name)
