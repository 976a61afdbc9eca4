"""What an edit was asked to change, in words, and whether those name a thing or a light."""

import re
from dataclasses import dataclass

from ..editing.planned_edit import PlannedEdit
from ..graph import Factor, Graph

_CHANGES_WITH_LIGHT = ("the sky",)  # may be drawn anew under any new light
_CHANGES_WITH_SEASON = ("snow", "grass", "foliage")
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
    """Whether the words name a time, a light, a season or a style."""
    return bool(_AMBIENCE.search(words))


def is_a_thing(words: str) -> bool:
    """Whether the words name an object, not a setting or quality that every picture has one of."""
    return bool(re.match(_ARTICLE, words, re.I)) and not is_ambience(words)


def is_an_action(words: str) -> bool:
    """Whether the words name something that a subject does, such as "holding a cup"."""
    return bool(_ACTION.match(words))


def is_wide(words: str) -> bool:
    """Whether the words name a light, weather or a season, which may show anywhere."""
    return is_ambience(words) or bool(_AIR.search(words))


def is_solid(words: str) -> bool:
    """Whether the words name what is plainly there or not, unlike puddles or a rim of light."""
    is_one_thing = is_a_thing(words) or is_an_action(words)
    return is_one_thing and not (is_wide(words) or _FAINT.search(words))


@dataclass(frozen=True)
class ChangeWords:
    """The words of an edit's change. With none, the pictures alone tell a light from a thing."""

    old: tuple[str, ...] = ()  # of the things that may go
    new: tuple[str, ...] = ()  # of the things that may come
    things: int = 0  # how many factors those words are of
    is_wide: bool | None = None  # whether the change may show anywhere, if the words say

    @classmethod
    def of(cls, graph: Graph, edit: PlannedEdit) -> "ChangeWords":
        """Gather the words of every factor whose value the edit may change."""
        old, new = {}, {}
        for name in dict.fromkeys([*edit.change, *edit.drawn, *edit.free]):
            factor, was, now = graph.factors[name], edit.facts.get(name), edit.expected.get(name)
            if was is None or was != now:
                new[name] = _words(factor, now)
                old[name] = [w for w in _words(factor, was) if w not in new[name] or not now]
        local = [name for name in new if not any(map(is_wide, old[name] + new[name]))]
        has_wide = len(local) < len(new)
        own = [words for name in edit.change if name in new for words in old[name] + new[name]]
        is_a_season = any(_SEASON.search(words) and is_wide(words) for words in own)
        scenery = _CHANGES_WITH_LIGHT * has_wide + _CHANGES_WITH_SEASON * is_a_season
        # A change with no words at all may be anything, such as a new grade.
        is_local = all(old[n] + new[n] for n in edit.change if n in new) and all(map(is_solid, own))
        return cls(
            (*scenery, *(words for name in local for words in old[name])),
            tuple(words for name in local for words in new[name]),
            len(local) + is_a_season,
            True if has_wide else False if own and is_local else None,
        )


def _words(factor: Factor, value: str | None) -> list[str]:
    """The words of this value or, if it is unknown, those of every value."""
    return list(filter(None, map(factor.words, [value] if value else factor.values)))
