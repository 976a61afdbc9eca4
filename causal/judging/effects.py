"""The things that an edit changes, and their physical effects: shadows, reflections and the like.

They are recognised by their words, so the library's, a planner's and the artist's own are alike.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..editing.planned_edit import PlannedEdit
from ..graph import Factor, Graph
from ..pictures.places import Place, Rect, names_a_side
from ..planning.relations import owner_named, thing_named
from ..text.phrasing import is_plural, without_article
from .asked import ChangeWords, is_a_thing, is_wide

Event = Literal["goes", "comes", "moves", "goes off", "comes on", "changes"]
Kind = Literal["support", "refraction", "dent", "reflection", "shadow", "light", "other"]

_KINDS: dict[Kind, str] = {
    "support": r"a rest for what",
    "refraction": r"clear view|refract\w*|magnified",
    "dent": r"dents?|hollow",
    "reflection": r"reflect\w*|mirror image",
    "shadow": r"shadows?|shade",
    "light": r"\w*light|glow",
}
_EVENTS: dict[str | None, Event] = {"moved": "moves", "off": "goes off", "on": "comes on"}
_DONE = {  # singular and plural
    "goes": ("is gone", "are gone"),
    "comes": ("is there", "are there"),
    "moves": ("has moved", "have moved"),
    "goes off": ("is off", "are off"),
    "comes on": ("is on", "are on"),
}
_STATE = re.compile(r"^(?:lit|unlit|glowing) ")
_COUNTS = ("one", "two", "three", "four", "five")
_COUNTED = re.compile(rf"({'|'.join(_COUNTS)}|[1-5]) (?:of (?:the|those|these) |more )?", re.I)
_SURFACE = re.compile(r" (?:on|in|across) the \w+$")


@dataclass(frozen=True)
class Thing:
    """Something that the edit removes, adds, moves or alters."""

    factor: str
    words: str  # to find it by
    event: Event
    count: int | None = None  # how many of them, if the words say

    @property
    def noun(self) -> str:
        """What to call it, with no article."""
        return _STATE.sub("", thing_named(self.words))

    @property
    def is_one_of_several(self) -> bool:
        """Whether the words pick it out from others like it, which are to stay."""
        return bool(self.count) or names_a_side(self.words)

    @property
    def done(self) -> str:
        """A clause on its having changed as it was told, or "" if its own words say that best."""
        noun, is_several = self.noun, is_plural(self.noun)
        which = f"{self.count} of the {noun}" if self.count and is_several else f"the {noun}"
        forms = _DONE.get(self.event)
        return f"{which} {forms[is_several and self.count != 1]}" if forms else ""


@dataclass(frozen=True)
class Effect:
    """A consequence of a thing's change that shows in one place."""

    factor: str
    kind: Kind
    thing: Thing
    event: Literal["goes", "comes", "changes"]  # What a moved thing leaves behind must go.
    words: str  # the plan's own, if it has any

    @property
    def leaves(self) -> bool:
        """Whether it is a shadow or the like that must go, which no small judge can read."""
        return self.event == "goes" and self.kind != "other"

    @property
    def name(self) -> str:
        """What an artist calls it, such as "the chair's shadow"."""
        noun = self.thing.noun
        if self.kind == "other":
            return f"the {without_article(self.factor)}"
        if self.kind == "support":
            return f"what the {noun} held up"
        what = "distortion" if self.kind == "refraction" else self.kind
        owner = f"the {noun}'{'' if is_plural(noun) else 's'}"
        return f"{owner} {'glow' if noun.endswith(what) else what}"

    def described(self, has_followed: bool) -> str:
        """A clause on how it came out, such as "the chair's shadow is still on the floor"."""
        if self.kind == "support":
            state = "has come to rest" if has_followed else "is still in mid-air"
        elif self.event == "goes":
            surface = _SURFACE.search(self.words)
            state = "is gone" if has_followed else f"is still{surface[0] if surface else ' there'}"
        elif self.event == "comes":
            state = "shows" if has_followed else "is missing"
        else:
            state = "has changed" if has_followed else "has not changed"
        return f"{self.name} {state}"


class Expected(NamedTuple):
    """What a plan tells `composite_edit`, under the names of its parameters."""

    is_wide: bool | None
    places: tuple[Place, ...]
    has_a_lamp: bool


def changed_things(graph: Graph, edit: PlannedEdit) -> dict[str, Thing]:
    """By factor, the things that an edit sets. Weather and styles are none."""
    things = {}
    for name, value in edit.change.items():
        factor, was = graph.factors[name], edit.facts.get(name)
        if was is None or was == value or factor.scale:
            continue
        old, new = factor.words(was), factor.words(value)
        event = _EVENTS.get(value, "changes" if old and new else "goes" if old else "comes")
        words = owner_named(new if event == "comes" else old)
        is_said = graph.sentence and ("yes" in factor.values or value in _EVENTS)
        if words and (is_said or is_a_thing(words)) and (value in _EVENTS or not is_wide(words)):
            counted = _COUNTED.match(words)
            count = counted and (int(n) if (n := counted[1]).isdigit() else _number(n))
            words = words[counted.end() :] if counted else words
            things[name] = Thing(name, words, event, count or None)
    owners = {name for name, thing in things.items() if not _is_an_effect(thing)}
    return {name: things[name] for name in things if name in owners or not owners}


def physical_effects(graph: Graph, edit: PlannedEdit) -> list[Effect]:
    """The effects that the edit's things are to take with them, or to bring."""
    things, effects = changed_things(graph, edit), []
    for name in dict.fromkeys([*edit.change, *edit.drawn]):
        factor, value = graph.factors[name], edit.expected.get(name)
        if name in things or value is None or value == edit.facts.get(name) or factor.scale:
            continue
        owners = [t for n, t in things.items() if name in graph.descendants({n})]
        words = next(
            filter(None, map(factor.words, [edit.facts.get(name, value), *factor.values])), ""
        )
        kind = _kind_of(f"{name} {words}")
        if name in edit.change:  # As in "remove the tree and its reflection".
            owners = [*things.values()] if kind != "other" and len(things) == 1 else []
        if owners and (event := _event(factor, edit, owners[0])):
            effects.append(Effect(name, kind, owners[0], event, words))
    return effects


def expected_change(graph: Graph, edit: PlannedEdit, places: Mapping[str, Place]) -> Expected:
    """What compositing may expect of an edit, from its plan."""
    changing = {n for n in (*edit.change, *edit.drawn) if edit.expected.get(n) != edit.facts.get(n)}
    taken = tuple(place for name, place in places.items() if name in changing and place.is_given)
    has_a_lamp = any(effect.kind == "light" for effect in physical_effects(graph, edit))
    return Expected(ChangeWords.of(graph, edit).is_wide, taken, has_a_lamp)


def destinations(graph: Graph, edit: PlannedEdit, places: Mapping[str, Place]) -> dict[str, Rect]:
    """By factor, where the artist has put each thing that is to move, or is new."""
    found = {}
    for name, place in places.items():
        factor, old, new = graph.factors[name], edit.facts.get(name), edit.expected.get(name)
        if place.origin == "by you" and new and new != old and not factor.scale:
            is_new = factor.words(new) and not (old and factor.words(old))
            if place.surrounding or (is_new and not is_wide(factor.words(new))):
                found[name] = place.rects[-1]
    return found


def _event(
    factor: Factor, edit: PlannedEdit, thing: Thing
) -> Literal["goes", "comes", "changes"] | None:
    value, was = edit.expected[factor.name], edit.facts.get(factor.name)
    if not any(map(factor.words, factor.values)):  # It names what must happen, and not a thing.
        if value != "yes":
            return None
        if thing.event in ("comes", "comes on"):
            return "comes"
        return "changes" if thing.event == "changes" else "goes"
    if not factor.words(value):  # A new thing's shadow that was not drawn was never there.
        return "goes" if was or thing.event not in ("comes", "comes on") else None
    return "changes" if was and factor.words(was) else "comes"


def _kind_of(words: str) -> Kind:
    """The kind that is named first: "light from the lamp shade" is light."""
    found = [
        (match.start(), kind)
        for kind, pattern in _KINDS.items()
        if (match := re.search(rf"\b(?:{pattern})\b", words, re.I))
    ]
    return min(found)[1] if found else "other"


def _is_an_effect(thing: Thing) -> bool:
    return thing.event not in _EVENTS.values() and _kind_of(thing.noun.split()[-1]) != "other"


def _number(word: str) -> int:
    return _COUNTS.index(word.lower()) + 1
