"""Counts, lists and excerpts for messages.

Text as people type it: tidied for showing, and folded for comparing.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

LONGEST_COMPARED = 60

# Control characters, lone surrogates and invisible marks that arrive with pasted text.
_UNSEEN = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069"
    "\ud800-\udfff\ufeff]"
)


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


class NearSpellings:
    """Finds a word that is one slip away: a letter added, dropped, changed or swapped.

    Words are filed under each way to drop a letter, so the time is linear in their number.
    """

    def __init__(self, words: Iterable[str] = ()) -> None:
        self._words: dict[str, str] = {}
        self._filed: dict[str, list[str]] = defaultdict(list)
        self._waiting: list[str] = []
        for word in words:
            self.add(word)

    def add(self, word: str) -> None:
        if fold(word) not in self._words and len(word) <= LONGEST_COMPARED:
            self._words[fold(word)] = word
            self._waiting.append(fold(word))

    def find(self, word: str) -> str | None:
        """The first known word that `word` could be a slip for, other than itself."""
        for known in self._waiting:
            for key in _less_a_letter(known):
                self._filed[key].append(known)
        self._waiting.clear()
        word = fold(word[: LONGEST_COMPARED + 2])
        others = (other for key in _less_a_letter(word) for other in self._filed.get(key, ())[:20])
        return next((self._words[other] for other in others if _is_slip(word, other)), None)


def _less_a_letter(word: str) -> list[str]:
    return list(dict.fromkeys([word, *(word[:at] + word[at + 1 :] for at in range(len(word)))]))


def _is_slip(one: str, other: str) -> bool:
    """Not `lamp 1` and `lamp 2`, `hat` and `hot`, or `night` and `light`."""
    marks = [re.findall(r"\d+|\b\w\b", word) for word in (one, other)]
    if one == other or marks[0] != marks[1]:
        return False
    shorter, longer = sorted(map(len, (one, other)))
    if sorted(one) == sorted(other):
        return longer >= 3
    return longer >= 4 if one[:1] == other[:1] else longer >= 6 and shorter < longer


def counted(count: int, noun: str) -> str:
    """`1 picture`, `8 pictures`, `200 passes`."""
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"


def listed(names: Iterable[str], most: int = 12) -> str:
    """`a`, `a and b`, `a, b and c`; a long list ends in `and 5 more`."""
    items = list(names)
    if len(items) > most:
        items[most - 1 :] = [f"{len(items) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def excerpt(text: str, length: int = 60) -> str:
    """The start of a text, short enough for a message."""
    text = tidy(text[: 4 * length])
    return text if len(text) <= length else text[: length - 1] + "…"


def with_spread(values: Sequence[float], places: int) -> str:
    """The mean, and the standard deviation if there are several."""
    mean = f"{np.mean(values):.{places}f}"
    return mean if len(values) < 2 else f"{mean} ± {np.std(values, ddof=1):.{places}f}"
