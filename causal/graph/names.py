"""The names of factors and values: their limits, and their quoting in the graph language."""

import re
from functools import lru_cache

from ..errors import CausalError
from ..text.phrasing import excerpt
from ..text.spelling import fold, tidy

MAX_NAME = 200

_PLAIN = re.compile(r"\w+(?:[ .-]\w+)*")
_KEYWORD = re.compile(r"\b(?:if|or|and)\b", re.IGNORECASE)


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
