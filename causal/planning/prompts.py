"""Prompts from scene text and the words of factors' values."""

import re
from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches

from ..graph import Factor, Facts, Graph
from ..text.spelling import fold

# A factor's place in the scene, with the comma and spaces that go when it has nothing to say.
_PLACE = re.compile(r"(?P<lead>,? ?)\{(?P<name>[^{}]{1,200})\}")
_NOT_WORDS = re.compile(r"<[^<>]*>|:\s*-?[\d.]+\s*\)")  # <lora:x> and the weight of (word:1.2)


def write_prompt(graph: Graph, scene: str, values: Facts) -> str:
    """The scene with each `{factor}` filled in, then the words of the other values."""
    placed = set()

    def fill(place: re.Match[str]) -> str:
        factor = graph.find(place["name"])
        if factor is None:
            return place[0]
        placed.add(factor.name)
        words = words_for(graph, values, factor.name)
        if words:
            return place["lead"] + words
        ends_phrase = scene[place.end() : place.end() + 1] in ("", ",")
        return "" if ends_phrase else place["lead"].rstrip()

    text = _PLACE.sub(fill, scene).strip()
    if placed and scene.lstrip().startswith("{"):
        text = text.lstrip(", ")
    rest = [
        graph.factors[name].words(values[name]) for name in graph.ordered(values.keys() - placed)
    ]
    appended = ", ".join(filter(None, rest))
    if not (text and appended):
        return text or appended
    return f"{text} {appended}" if text.endswith(",") else f"{text}, {appended}"


def words_for(graph: Graph, values: Facts, name: str) -> str:
    """What a prompt says of one factor: nothing, if its value is unknown or is an absence."""
    return graph.factors[name].words(values[name]) if name in values else ""


def absent_words(graph: Graph, values: Facts, among: Collection[str]) -> str:
    """The words of the other values, for each of these factors whose own value has none.

    A prompt cannot say that something is not there, so these go into the negative.
    """
    stated = graph.ordered(values.keys() & among)
    absent = (graph.factors[name] for name in stated if not words_for(graph, values, name))
    phrases = (factor.words(value) for factor in absent for value in factor.values)
    return ", ".join(dict.fromkeys(filter(None, phrases)))


def scene_warnings(graph: Graph, scene: str, changing: Collection[str], change: Facts) -> list[str]:
    """Warn of scene text that names a changing factor, since it goes into both prompts."""
    warnings = list(_near_places(graph, scene))
    fixed = _PLACE.sub(lambda place: " " if graph.find(place["name"]) else place[0], scene)
    words = _words(_NOT_WORDS.sub(" ", fixed))
    for name in changing:
        phrases = _phrases(graph.factors[name], by_name=name not in change)
        if said := next((phrase for phrase in phrases if _words(phrase) in words), None):
            warnings.append(
                f'The scene text says "{said}" in both prompts, but {name} is to change. '
                f"Write {{{name}}} in its place."
            )
    return warnings


def _near_places(graph: Graph, scene: str) -> Iterator[str]:
    names = {fold(name): name for name in graph.factors}
    for typed in list(dict.fromkeys(place["name"] for place in _PLACE.finditer(scene)))[:50]:
        if not graph.find(typed) and (near := get_close_matches(fold(typed), names, 1, 0.8)):
            yield (
                f"The scene's {{{typed}}} is not a factor, so it stays as it is. "
                f"Did you mean {{{names[near[0]]}}}?"
            )


def _phrases(factor: Factor, *, by_name: bool) -> Sequence[str]:
    """The ways to mention a factor. A bare number, letter, yes or no is too common to count."""
    phrases = [
        *map(factor.words, factor.values),
        *factor.values,
        *([factor.name] if by_name else []),
    ]
    return [p for p in phrases if re.search(r"[^\W\d_]{2}", p) and fold(p) not in ("yes", "no")]


def _words(text: str) -> str:
    return " " + " ".join(re.findall(r"\w+", fold(text))) + " "
