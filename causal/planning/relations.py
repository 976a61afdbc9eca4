"""Where the library says that a thing goes: an umbrella above a person, a reflection below."""

import re
from functools import cache
from typing import NamedTuple

from ..text.phrasing import fold
from .catalogue import FOLDER, built_in
from .saying.grammar import noun_of

_CARRYING = re.compile(r"(?:wearing|holding|carrying|with) ", re.IGNORECASE)
_OF = re.compile(r" (?:of|cast|curling|rising)\b.*", re.IGNORECASE)


class Relation(NamedTuple):
    anchor: str
    """What the detector looks for. Empty is the thing that causes this one."""
    shares: tuple[float, float, float, float] | None
    """The place's left, top, right and bottom, as shares of the anchor's box."""
    is_drawn: bool = True
    """Whether it is drawn afresh, and not an alteration of what is there."""


LIT = (-1.5, -1.0, 2.5, 2.0)
"""What a lamp lights, as shares of its box."""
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
    "lights the surroundings of its thing": Relation("", LIT, is_drawn=False),
    "in a mirror": Relation("mirror", (0, 0, 1, 1), is_drawn=False),
    "a quality": Relation("", None, is_drawn=False),
}


def thing_named(words: str) -> str:
    """ "holding a red umbrella" gives "red umbrella", and "a shadow cast by the dog" "shadow"."""
    return _OF.sub("", noun_of(_CARRYING.sub("", words, 1) if _CARRYING.match(words) else words))


def is_carried(words: str) -> bool:
    return bool(_CARRYING.match(words))


def relation_of(words: str) -> Relation | None:
    """By the noun that the words end in, whether it is one or several."""
    setting = re.search(r" in the \w+$", words)
    for noun in (fold(setting[0]) if setting else "", fold(thing_named(words))):
        for nouns, relation in _library():
            if nouns.search(noun):
                return relation
    return None


def gives_light(words: str) -> bool:
    """Whether the library has it among the kinds of thing that bring light."""
    kinds = (built_in().things[kind] for kind in ("light", "flame"))
    return fold(thing_named(words)).endswith(tuple(term for kind in kinds for term in kind.terms))


@cache
def _library() -> list[tuple[re.Pattern[str], Relation]]:
    lines = (FOLDER / "places.txt").read_text("utf-8").splitlines()
    rows = (line.split(": ") for line in lines if line and not line.startswith("#"))
    return [
        (re.compile(rf"\b(?:{nouns.replace(' | ', '|')})s?$"), RELATIONS[relation])
        for nouns, relation in rows
    ]
