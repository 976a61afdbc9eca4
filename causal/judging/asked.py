"""What an edit was asked to change, in words, and what those say of where it may show."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..editing.planned_edit import PlannedEdit
from ..graph import Graph

UNDER_ANY_LIGHT, IN_ANY_SEASON = ("the sky",), ("snow", "grass", "foliage")
"""What may be drawn anew, where the source shows it."""

_AMBIENCE = re.compile(
    r"\b(?:day|night|time|morning|evening|dawn|dusk|sunset|sunrise|weather|season|spring|summer|"
    r"autumn|fall|winter|\w*light|lighting|sunshine|darkness|shadows|colou?rs|"
    r"photo|photograph|picture|style|look)$",
    re.I,
)
_AIR = re.compile(
    r"\b(?:air|fog|mist|haze|smog|rain|snow|\w*storm|sun|cloud|overcast|sky|hour|glow|tint)"
    r"(?:s|ing|[gn]?y)?$",
    re.I,
)
_ARTICLE = r"(?:an?|one|some|the|his|her|their)\b"
_ACTION = re.compile(
    rf"\w{{2,}}ing (?:{_ARTICLE}|(?:in|on|at|with|under|up|down|to)\b)|(?:wear|hold|carry)ing\b",
    re.I,
)
_SEASON = re.compile(r"\b(?:spring|summer|autumn|fall|winter|snow(?:y|ing)?)(?: \w+)?$", re.I)
_FAINT = re.compile(r"\b(?:light|shadow|reflection|layer|blanket|background) \w+ ", re.I)


def is_ambience(words: str) -> bool:
    return bool(_AMBIENCE.search(words))


def is_a_thing(words: str) -> bool:
    """Rather than a setting, a light or a quality, of which every picture has one."""
    return bool(re.match(_ARTICLE, words, re.I)) and not is_ambience(words)


def is_an_action(words: str) -> bool:
    return bool(_ACTION.match(words))


def is_wide(words: str) -> bool:
    """Whether it is light, weather or a season, which may show anywhere."""
    return is_ambience(words) or bool(_AIR.search(words))


def is_solid(words: str) -> bool:
    """Whether it is plainly there or not, unlike puddles or a rim of light."""
    is_one_thing = is_a_thing(words) or is_an_action(words)
    return is_one_thing and not (is_wide(words) or _FAINT.search(words))


@dataclass(frozen=True)
class Asked:
    """With no words, the pictures alone tell a change of light from a local one."""

    old: tuple[str, ...] = ()
    new: tuple[str, ...] = ()
    """The words of the things that may go, and of those that may come."""
    things: int = 0
    """How many factors those words are of."""
    is_wide: bool | None = None
    """None if the words do not say."""

    @classmethod
    def of(cls, graph: Graph, edit: PlannedEdit) -> "Asked":
        changes = dict(_changes(graph, edit))
        wide = {name for name, (old, new) in changes.items() if any(map(is_wide, (*old, *new)))}
        local = [pair for name, pair in changes.items() if name not in wide]
        own = [w for name in edit.change for side in changes.get(name, ()) for w in side]
        is_a_season = any(_SEASON.search(words) and is_wide(words) for words in own)
        scenery = (*UNDER_ANY_LIGHT, *(IN_ANY_SEASON if is_a_season else ())) if wide else ()
        return cls(
            (*scenery, *(words for old, _ in local for words in old)),
            tuple(words for _, new in local for words in new),
            len(local) + is_a_season,
            True if wide else False if own and all(map(is_solid, own)) else None,
        )


def _changes(graph: Graph, edit: PlannedEdit) -> Iterator[tuple[str, tuple[list[str], list[str]]]]:
    for name in dict.fromkeys([*edit.change, *edit.drawn, *edit.free]):
        factor, was, now = graph.factors[name], edit.facts.get(name), edit.expected.get(name)
        if was is None or was != now:
            old, new = (
                list(filter(None, map(factor.words, [value] if value else factor.values)))
                for value in (was, now)
            )
            yield name, ([words for words in old if words not in new or not now], new)
