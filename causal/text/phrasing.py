"""English for messages and prompts, and the normalising and matching of names that people type."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

_MAX_TYPO_LENGTH = 60  # characters; longer phrases are not checked for typos
_MAX_TYPO_CANDIDATES = 20  # compared for each deleted letter

# Control characters, lone surrogates and invisible marks that arrive with pasted text.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069"
    "\ud800-\udfff\ufeff]"
)
# The inflect package is no help here: it takes over a second to import, and writes "a 18".
_ARTICLE = re.compile(r"^(?:an?|the|some|his|her|their|its) (?=\S)", re.IGNORECASE)
_PLURAL = re.compile(r"(?:[^sui]s|skis|taxis|people|men|children)$", re.IGNORECASE)
_VOWEL_SOUND = re.compile(r"[aeiou8]|1[18](?:\d{3})*(?!\d)", re.IGNORECASE)


def without_article(phrase: str) -> str:
    """Drop a leading article or possessive: "her red hat" gives "red hat"."""
    return _ARTICLE.sub("", phrase)


def indefinite_article(phrase: str) -> str:
    """Return "a" or "an", whichever goes before the phrase: "an owl", "an 80 year old"."""
    return "an" if _VOWEL_SOUND.match(phrase) else "a"


def is_plural(noun: str) -> bool:
    """Guess from its ending whether a noun, or the last word of a phrase, is plural."""
    return bool(_PLURAL.search(noun))


def pluralize(count: int, noun: str) -> str:
    """Return a count with its regular noun: "1 picture", "8 pictures", "200 passes"."""
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"


def join_and(names: Iterable[str], most: int = 12) -> str:
    """Join names as "a, b and c". A list longer than `most` ends in "and 5 more"."""
    items = list(names)
    if len(items) > most:
        items[most - 1 :] = [f"{len(items) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def excerpt(text: str, length: int = 60) -> str:
    """Return the start of a text on one line, short enough to quote in a message."""
    text = tidy(text[: 4 * length])
    return text if len(text) <= length else text[: length - 1] + "…"


def format_mean_std(values: Sequence[float], places: int) -> str:
    """Format the mean, followed by ± the standard deviation if there are several values."""
    mean = f"{np.mean(values):.{places}f}"
    return mean if len(values) < 2 else f"{mean} ± {np.std(values, ddof=1):.{places}f}"


def strip_invisible(text: str) -> str:
    """Remove control characters and zero-width marks, but keep line breaks and tabs."""
    return _INVISIBLE.sub("", text)


@lru_cache(maxsize=4096)
def tidy(text: str) -> str:
    """Normalise text for display: NFC, no invisible characters, and single spaces."""
    return " ".join(unicodedata.normalize("NFC", strip_invisible(text)).split())


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """Case-fold a name for comparison, so that `Bar_Color` and `bar  color` are equal."""
    plain = unicodedata.normalize("NFKC", strip_invisible(name)).replace("’", "'")
    return " ".join(plain.casefold().replace("_", " ").split())


class TypoIndex:
    """Finds a known word one typo away: a letter added, dropped, changed or swapped.

    Words are indexed by each way to delete a letter, as in SymSpell, so the time is linear.
    """

    def __init__(self, words: Iterable[str] = ()) -> None:
        self._spellings: dict[str, str] = {}
        self._by_deletion: dict[str, list[str]] = defaultdict(list)
        self._unindexed: list[str] = []
        for word in words:
            self.add(word)

    def add(self, word: str) -> None:
        """Add a known word. Indexing waits for the next search, which often never comes."""
        if fold(word) not in self._spellings and len(word) <= _MAX_TYPO_LENGTH:
            self._spellings[fold(word)] = word
            self._unindexed.append(fold(word))

    def find(self, word: str) -> str | None:
        """Return the first known word, other than itself, that `word` could be a typo for."""
        for known in self._unindexed:
            for key in _deletions(known):
                self._by_deletion[key].append(known)
        self._unindexed.clear()
        word = fold(word[: _MAX_TYPO_LENGTH + 2])
        for key in _deletions(word):
            for other in self._by_deletion.get(key, ())[:_MAX_TYPO_CANDIDATES]:
                if _is_typo(word, other):
                    return self._spellings[other]
        return None


def _deletions(word: str) -> list[str]:
    return list(dict.fromkeys([word, *(word[:at] + word[at + 1 :] for at in range(len(word)))]))


def _is_typo(one: str, other: str) -> bool:
    """Rule out similar words that are meant: `lamp 1` and `lamp 2`, or `night` and `light`."""
    labels = [re.findall(r"\d+|\b\w\b", word) for word in (one, other)]
    if one == other or labels[0] != labels[1]:
        return False
    shorter, longer = sorted(map(len, (one, other)))
    if sorted(one) == sorted(other):
        return longer >= 3
    return longer >= 4 if one[:1] == other[:1] else longer >= 6 and shorter < longer
