"""Prompts from scene text and the words of factors' values."""

import re
from collections.abc import Collection, Sequence

from ..graph import Factor, Facts, Graph

PLACE = re.compile(r"(?P<lead>,? ?)\{(?P<name>[^{}]{1,200})\}")
"""A factor's place in the scene, with the comma and space that go when it has nothing to say."""

_WORD_THEN_PHRASE = re.compile(r"\s*\w+\s*\|\s*(?:an?|the|some\w*)\b[^|]*", re.IGNORECASE)


def read_place(graph: Graph, place: re.Match[str]) -> tuple[Factor | None, str | None]:
    """The factor and the fallback of `{age|a person}`. A choice, `{red|blue}`, has neither."""
    name, bar, fallback = place["name"].partition("|")
    if (whole := graph.find(place["name"])) or not bar:
        return whole, None
    factor = None if "|" in fallback else graph.find(name)
    return factor, fallback.strip() if factor or _WORD_THEN_PHRASE.fullmatch(
        place["name"]
    ) else None


def stands_alone(place: re.Match[str]) -> bool:
    """Whether a place is a whole item between commas, rather than part of a phrase."""
    return (place.start() == 0 or "," in place["lead"]) and _ends_phrase(place)


def _ends_phrase(place: re.Match[str]) -> bool:
    return place.string[place.end() : place.end() + 1] in ("", ",")


def write_prompt(graph: Graph, scene: str, values: Facts) -> str:
    """The scene with each `{factor}` filled in, then the words of the other values."""
    placed = set()

    def fill(place: re.Match[str]) -> str:
        factor, words = read_place(graph, place)
        if factor is None and words is None:
            return place[0]
        if factor is not None:
            placed.add(factor.name)
        if factor is not None and factor.name in values:
            say = factor.words if stands_alone(place) else factor.short_words
            words = say(values[factor.name])
        if words:
            return place["lead"] + words
        return "" if _ends_phrase(place) else place["lead"].rstrip()

    text = PLACE.sub(fill, scene).strip()
    if placed and scene.lstrip().startswith("{"):
        text = text.lstrip(", ")
    rest = [
        graph.factors[name].words(values[name]) for name in graph.ordered(values.keys() - placed)
    ]
    appended = ", ".join(filter(None, rest))
    if not (text and appended):
        return text or appended
    return f"{text} {appended}" if text.endswith(",") else f"{text}, {appended}"


def led_by(phrases: Sequence[str], prompt: str) -> str:
    """The prompt with these phrases moved to its start. One inside a sentence also stays there."""
    first = [item for phrase in phrases for item in phrase.split(", ") if item]
    return ", ".join([*first, *(item for item in prompt.split(", ") if item not in first)])


def words_for(graph: Graph, values: Facts, name: str) -> str:
    """What a prompt says of one factor: nothing, if its value is unknown or is an absence."""
    return graph.factors[name].words(values[name]) if name in values else ""


def absent_words(graph: Graph, values: Facts, among: Collection[str]) -> str:
    """The negative words of these factors' values, since a prompt cannot say what is not."""
    stated = graph.ordered(values.keys() & among)
    phrases = (p for name in stated for p in graph.factors[name].negative_words(values[name]))
    return ", ".join(dict.fromkeys(phrases))
