"""What a sentence keeps, forbids or settles itself, so that no suggestion goes against it.

Words are grouped into *aspects* of a picture, such as people or light, in library/aspects.txt. A
consequence is left out if it touches an aspect that the artist has spoken of. A constraint that has
a word of no aspect is not understood, and so rules out every consequence.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache

from ..catalogue import library_lines
from . import grammar
from .topics import stems_of

_FUNCTION_WORDS = "function words"  # The line of aspects.txt whose words say nothing of a picture.
AMBIENT_ASPECTS = {"light", "colour", "sky", "time"}  # A change to one shows in the others.
_EXCEPTION = re.compile(r"except|apart from|other than|not ", re.I)  # It limits the change itself.
_KEEPING = re.compile(
    r"(?:keep(?:ing)?|leav(?:e|ing)|retain|preserv(?:e|ing)|"
    r"(?:don't|do not|never) (?:remove|touch)) "
    r"(?:the|his|her|their) ([a-z]+)(?: alone| as it is| unchanged)?"
)


@cache
def _aspects_by_stem() -> dict[str, set[str]]:
    aspects = defaultdict(set)
    for aspect, _, words in (line.partition(": ") for line in library_lines("aspects.txt")):
        for stem in stems_of(words):
            aspects[stem].add(aspect)
    return dict(aspects)


def aspect_words(aspect: str) -> list[str]:
    """Return the words that the library lists for one aspect."""
    rows = (line.partition(": ") for line in library_lines("aspects.txt"))
    return [word for name, _, words in rows if name == aspect for word in words.split()]


def content_stems(text: str) -> set[str]:
    """Return the stems of a text's words, without those such as "the" and "keep"."""
    known = _aspects_by_stem()
    return {stem for stem in stems_of(text) if _FUNCTION_WORDS not in known.get(stem, ())}


def aspects_of(stems: Collection[str]) -> set[str]:
    """Return the aspects of a picture that any of these stems belongs to."""
    return {aspect for stem in stems for aspect in _aspects_by_stem().get(stem, ())}


class Constraints:
    """The clauses of a sentence that keep, forbid or deny something."""

    def __init__(self, sentence: str) -> None:
        clauses = grammar.split_clauses(sentence)
        self.clauses = [clause.text for clause in clauses if clause.kind == "constraint"]
        each = [content_stems(clause) for clause in self.clauses]
        self._stems = set[str]().union(*each)
        self._aspects = aspects_of(self._stems)
        if self._aspects & AMBIENT_ASPECTS:
            self._aspects |= AMBIENT_ASPECTS
        is_known = all(each) and self._stems <= _aspects_by_stem().keys()
        is_sweeping = "scene" in self._aspects or any(map(_EXCEPTION.match, self.clauses))
        self._are_narrow = is_known and not is_sweeping

    def rule_out(self, stems: Collection[str]) -> bool:
        """Return whether a consequence with these stems could go against any of them."""
        if not self.clauses:
            return False
        own = aspects_of(stems)
        return not (self._are_narrow and own and own.isdisjoint(self._aspects))

    def names(self, words: str) -> bool:
        """Return whether they name something that these words do."""
        return not self._stems.isdisjoint(content_stems(words))

    def kept_things(self) -> Iterator[str]:
        """Yield the noun of each clause such as "keep the car"."""
        for clause in self.clauses:
            if (found := _KEEPING.fullmatch(clause.lower())) and _is_visible(found[1]):
                yield found[1]

    def forbidden_things(self) -> Iterator[str]:
        """Yield the noun of each clause such as "no umbrellas"."""
        for clause in self.clauses:
            thing = grammar.noun_of(grammar.denied_thing(clause))
            if thing and " " not in thing and aspects_of(content_stems(thing)):
                yield thing


def _is_visible(noun: str) -> bool:
    """Whether a judge could be asked if it is there, as it cannot of "the lighting"."""
    aspects = aspects_of(content_stems(noun))
    return bool(aspects) and aspects.isdisjoint({"light", "colour", "scene"})
