"""Names as people type them: tidied for showing, folded for comparing, quoted for writing."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from ..errors import CausalError

MAX_NAME = 200

# Control characters, lone surrogates and invisible marks that arrive with pasted text.
_UNSEEN = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069"
    "\ud800-\udfff\ufeff]"
)
_PLAIN = re.compile(r"\w+(?:[ .-]\w+)*")
_KEYWORD = re.compile(r"\b(?:if|or|and)\b", re.IGNORECASE)


def visible(text: str) -> str:
    return _UNSEEN.sub("", text)


@lru_cache(maxsize=4096)
def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", visible(text)).split())


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """The same for every spelling of a name: `Bar_Color`, `bar color`, `BAR  COLOR`."""
    plain = unicodedata.normalize("NFKC", visible(name)).replace("’", "'")
    return " ".join(plain.casefold().replace("_", " ").split())


def checked(name: str, place: str) -> str:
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
def written(name: str) -> str:
    """The name as the graph language reads it back: in quotes if it needs them."""
    return name if _PLAIN.fullmatch(name) and not _KEYWORD.search(name) else in_quotes(name)


def excerpt(text: str, length: int = 60) -> str:
    """The start of a text, short enough for a message."""
    text = tidy(text[: 4 * length])
    return text if len(text) <= length else text[: length - 1] + "…"


def listed(names: Iterable[str], most: int = 12) -> str:
    """`a`, `a and b`, `a, b and c`; a long list ends in `and 5 more`."""
    items = list(names)
    if len(items) > most:
        items[most - 1 :] = [f"{len(items) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
