"""Scene text, which goes into both prompts: its choices, its LoRA tags, and warnings about it."""

import random
import re
from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches

from ..graph import Factor, Facts, Graph
from ..text.phrasing import excerpt
from ..text.spelling import fold
from .prompts import PLACE, read_place, stands_alone

MOST_PLACES = 50

_WEIGHT = re.compile(r":\s*-?[\d.]+\s*\)")  # of (word:1.2)
_LORA_TAG = re.compile(r",? ?<(?:lora|lyco|hypernet):([^<>:]*)[^<>]*>", re.IGNORECASE)


def read_scene(graph: Graph, scene: str, seed: int) -> tuple[str, list[str]]:
    """The scene with each `{red|blue}` chosen by the seed and with no LoRA tags, and warnings."""
    scene = _chosen(graph, scene, random.Random(seed))
    warnings = [
        f'A tag in the scene cannot load the LoRA "{excerpt(name)}", so it was left out. Put a '
        "Load LoRA node on the model's wire. Outside ComfyUI, use a checkpoint with it merged in."
        for name in _LORA_TAG.findall(scene)[:MOST_PLACES]
    ]
    return _LORA_TAG.sub("", scene).lstrip(", ") if warnings else scene, warnings


def _chosen(graph: Graph, scene: str, rng: random.Random) -> str:
    """Choices may hold other choices and factors' places. Each open brace has a list of options."""
    opened = [[""]]
    for piece in re.split(r"([{|}])", scene):
        if piece == "{":
            opened.append([""])
        elif piece == "|" and len(opened) > 1:
            opened[-1].append("")
        elif piece == "}" and len(opened) > 1:
            options = opened.pop()
            typed = "{" + "|".join(options) + "}"
            place = PLACE.fullmatch(typed)
            is_place = len(options) == 1 or (place and any(read_place(graph, place)))
            is_slip = len(options) == 2 and _near_factor(graph, options[0])
            opened[-1][-1] += typed if is_place or is_slip else rng.choice(options).strip()
        else:
            opened[-1][-1] += piece
    return "{".join(map("|".join, opened))


def _near_factor(graph: Graph, name: str) -> str | None:
    names = {fold(each): each for each in graph.factors}
    return next(map(names.get, get_close_matches(fold(name), names, 1, 0.8)), None)


def scene_warnings(graph: Graph, scene: str, changing: Collection[str], change: Facts) -> list[str]:
    """Warn of scene text that names a changing factor, since it goes into both prompts."""
    warnings = []
    fixed = PLACE.sub(lambda place: " " if read_place(graph, place)[0] else place[0], scene)
    words = _words(_WEIGHT.sub(" ", fixed))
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
            near = _near_factor(graph, name)
            if near or fallback or re.fullmatch(r"[^\W\d][\w -]*", typed):
                result = (
                    f'"{fallback}" is used' if fallback else "it stays in the prompts, in braces"
                )
                fix = (
                    f"Did you mean {{{near}}}?"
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
