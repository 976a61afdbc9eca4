"""Where the library says that a thing goes: an umbrella above a person, a reflection below."""

import re
from functools import cache
from typing import NamedTuple

from ..text.phrasing import fold
from .catalogue import builtin_catalogue, library_lines
from .sentences.grammar import noun_of

_CARRYING = re.compile(r"^(?:wearing|holding|carrying|with) ", re.I)
_PROPERTY = re.compile(r"^the (?:colou?r|size|shape) (?:of )?(?=the )|['’]s .*", re.I)
_COMPLEMENT = re.compile(r" (?:of|cast|curling|rising)\b.*", re.I)


class Relation(NamedTuple):
    """The position of a thing, relative to another that can be detected."""

    anchor: str  # What the detector looks for. Empty means the thing that causes this one.
    shares: tuple[float, float, float, float] | None  # Left, top, right, bottom, in anchor boxes.
    is_drawn: bool = True  # Whether it is drawn afresh, rather than altering what is there.


LIT_AREA = (-1.5, -1.0, 2.5, 2.0)  # What a lamp lights, relative to its box.
RELATIONS = {
    "above a person": Relation("person", (-0.5, -0.35, 1.5, 0.08)),
    "on a person's head": Relation("face", (-0.5, -0.9, 1.5, 0.25)),
    "on a person's eyes": Relation("face", (-0.1, 0.2, 1.1, 0.6)),
    "at a person's neck": Relation("face", (-0.4, 0.95, 1.4, 2.0)),
    "on a person's body": Relation("person", (-0.05, 0.18, 1.05, 0.7)),
    "at the foot of its thing": Relation("", (-0.6, 0.7, 1.6, 1.3)),
    "below its thing": Relation("", (-0.1, 1.0, 1.1, 2.1)),
    "above its thing": Relation("", (-0.3, -1.2, 1.3, 0.1)),
    "around its thing": Relation("", (-0.5, 0.4, 1.5, 1.4)),
    "lights the surroundings of its thing": Relation("", LIT_AREA, is_drawn=False),
    "in a mirror": Relation("mirror", (0, 0, 1, 1), is_drawn=False),
    "a quality": Relation("", None, is_drawn=False),
}


def thing_named(words: str) -> str:
    """Return the thing in a value's words: "red umbrella" for "holding a red umbrella"."""
    return _COMPLEMENT.sub("", noun_of(without_carrying(words)))


def without_carrying(words: str) -> str:
    """Return "an umbrella" for "holding an umbrella"."""
    return _CARRYING.sub("", words)


def owner_named(words: str) -> str:
    """Return the thing whose property the words name: "the lamp" for "the lamp's colour"."""
    return _PROPERTY.sub("", words)


def is_carried(words: str) -> bool:
    """Return whether the words describe something that is worn or held."""
    return bool(_CARRYING.match(words))


def gives_light(words: str) -> bool:
    """Return whether the words name a lamp or a flame."""
    kinds = (builtin_catalogue().things[kind] for kind in ("light", "flame"))
    return fold(thing_named(words)).endswith(tuple(term for kind in kinds for term in kind.terms))


def relation_of(words: str) -> Relation | None:
    """Look up where a thing goes, by its setting ("in the mirror") or else by its noun."""
    for phrase in (*re.findall(r" in the \w+$", words), thing_named(words)):
        for nouns, relation in _read_relations():
            if nouns.search(fold(phrase)):
                return relation
    return None


@cache
def _read_relations() -> list[tuple[re.Pattern[str], Relation]]:
    rows = (line.replace(" | ", "|").split(": ") for line in library_lines("places.txt") if line)
    return [(re.compile(rf"\b(?:{nouns})s?$"), RELATIONS[relation]) for nouns, relation in rows]
