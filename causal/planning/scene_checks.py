"""Warnings about scene text, which goes into both prompts."""

import re
from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches

from ..graph import Factor, Facts, Graph
from ..text.spelling import fold
from .prompts import PLACE, read_place, stands_alone

MOST_PLACES = 50

_NOT_WORDS = re.compile(r"<[^<>]*>|:\s*-?[\d.]+\s*\)")  # <lora:x> and the weight of (word:1.2)


def scene_warnings(graph: Graph, scene: str, changing: Collection[str], change: Facts) -> list[str]:
    """Warn of scene text that names a changing factor, since it goes into both prompts."""
    warnings = []
    fixed = PLACE.sub(lambda place: " " if read_place(graph, place)[0] else place[0], scene)
    words = _words(_NOT_WORDS.sub(" ", fixed))
    for name in changing:
        phrases = _phrases(graph.factors[name], by_name=name not in change)
        if said := next((phrase for phrase in phrases if _words(phrase) in words), None):
            warnings.append(
                f'The scene text says "{said}" in both prompts, but {name} is to change. '
                f"Write {{{name}}} in its place."
            )
    return warnings


def place_warnings(graph: Graph, scene: str, stated: Collection[str]) -> Iterator[str]:
    """Warn of each `{name}` that cannot be filled in from the facts."""
    places = {place["name"]: place for place in PLACE.finditer(scene)}
    for typed, place in list(places.items())[:MOST_PLACES]:
        factor, fallback = read_place(graph, place)
        name = typed.partition("|")[0].strip()
        if factor is None:
            names = {fold(each): each for each in graph.factors}
            near = get_close_matches(fold(name), names, 1, 0.8)
            if near or fallback or re.fullmatch(r"[^\W\d][\w -]*", typed):
                result = (
                    f'"{fallback}" is used' if fallback else "it stays in the prompts, in braces"
                )
                fix = (
                    f"Did you mean {{{names[near[0]]}}}?"
                    if near
                    else "Add it to the graph, or remove the braces."
                )
                yield f"The scene's {{{name}}} is not a factor, so {result}. {fix}"
        elif factor.name not in stated and fallback is None and not stands_alone(place):
            yield (
                f"The facts do not give {factor.name}, so the scene has a gap at {{{name}}}. State "
                f"it, or give words for when it is unknown, as in {{{name}|a person}}."
            )


def _phrases(factor: Factor, *, by_name: bool) -> Sequence[str]:
    """The ways to mention a factor. A bare number, letter, yes or no is too common to count."""
    values = () if factor.scale else factor.values
    phrases = [
        *map(factor.words, values),
        *values,
        *([factor.name] if by_name else []),
    ]
    return [p for p in phrases if re.search(r"[^\W\d_]{2}", p) and fold(p) not in ("yes", "no")]


def _words(text: str) -> str:
    return " " + " ".join(re.findall(r"\w+", fold(text))) + " "
