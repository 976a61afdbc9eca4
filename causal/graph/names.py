"""The names of factors and values: their limits, and their quoting in the graph language."""

import re
from functools import lru_cache

from ..errors import CausalError
from ..text.phrasing import excerpt, fold, tidy

MAX_NAME = 200
MAX_TEXT = 500_000

_PLAIN = re.compile(r"\w+(?:[ .-]\w+)*")
_KEYWORD = re.compile(
    r"\b(?:if|or|and|otherwise)\b|^(?:flowchart|graph|when|not|no) |^flowchart(?:-elk)?$|"
    r" (?:causes?|brings?|is|are|when|unless|then|else) |"
    r"^(?:usually|sometimes|rarely|always|never) | (?:usually|sometimes|rarely|always|never)$",
    re.IGNORECASE,
)
NOT_IN_A_PHRASE = re.compile(
    r"[()%％]|\b(?:if|unless|otherwise|brings|usually|sometimes|rarely|always|never)\b|^ends\b",
    re.IGNORECASE,
)
_ARTICLE = re.compile(r"^(?:an?|the|some|his|her|their|its) (?=\S)", re.IGNORECASE)


def check_length(text: str, what: str) -> None:
    if not isinstance(text, str):
        raise CausalError(f"{what} must be text, not a {type(text).__name__}.")
    if len(text) > MAX_TEXT:
        raise CausalError(
            f"{what} has {len(text):,} characters, and the limit is {MAX_TEXT:,}. Shorten it."
        )


def without_article(phrase: str) -> str:
    return _ARTICLE.sub("", phrase)


def checked_name(name: str, place: str) -> str:
    """The tidy name, unless it is empty or too long."""
    name = tidy(name)
    if not fold(name):
        raise CausalError(f"{place}: a name is empty. Give it at least one letter or digit.")
    if len(name) > MAX_NAME:
        raise CausalError(
            f'{place}: the name "{excerpt(name)}" is over {MAX_NAME} characters long. Shorten it.'
        )
    return name


def in_quotes(text: str) -> str:
    return '"' + re.sub(r'["“”„«»\\]', r"\\\g<0>", text) + '"'


@lru_cache(maxsize=4096)
def quote_if_needed(name: str) -> str:
    """The name as the graph language reads it back: in quotes if it needs them."""
    return name if _PLAIN.fullmatch(name) and not _KEYWORD.search(name) else in_quotes(name)


def quote_in_a_phrase(name: str) -> str:
    """After `brings:`, a few more words would be taken for part of the statement."""
    return in_quotes(name) if NOT_IN_A_PHRASE.search(name) else quote_if_needed(name)
