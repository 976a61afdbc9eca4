"""Prompts from scene text and the words of factors' values.

Scene text, which goes into both prompts: its choices, its LoRA tags, and warnings about it.
"""

import random
import re
from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches

from ..graph import Factor, Facts, Graph
from ..text.phrasing import excerpt, fold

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
