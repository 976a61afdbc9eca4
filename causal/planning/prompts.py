"""Writes prompts from the scene text and the words of factors' values, and checks that text.

Scene text may hold placeholders (`{age}`, or `{age|a person}` with a fallback) and random choices
(`{red|blue}`).
"""

import random
import re
from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches

from ..graph import Factor, Facts, Graph
from ..text.phrasing import excerpt, fold

_MAX_WARNINGS = 50  # Of each kind.
_PLACEHOLDER = re.compile(r"(?P<separator>,? ?)\{(?P<name>[^{}]{1,200})\}")
_NAME_AND_FALLBACK = re.compile(r"\s*\w+\s*\|\s*(?:an?|the|some\w*)\b[^|]*", re.I)
_PROMPT_WEIGHT = re.compile(r":\s*-?[\d.]+\s*\)")  # The end of (word:1.2).
_LORA_TAG = re.compile(r",? ?<(?:lora|lyco|hypernet):([^<>:]*)[^<>]*>", re.I)


def write_prompt(graph: Graph, scene: str, values: Facts) -> str:
    """Fill in the scene's placeholders, and append the words of the remaining values."""
    used = set()

    def fill(placeholder: re.Match[str]) -> str:
        factor, words = _parse_placeholder(graph, placeholder)
        if factor is None and words is None:
            return placeholder[0]
        if factor is not None:
            used.add(factor.name)
        if factor is not None and factor.name in values:
            words_of = factor.words if _stands_alone(placeholder) else factor.short_words
            words = words_of(values[factor.name])
        if words:
            return placeholder["separator"] + words
        return "" if _ends_phrase(placeholder) else placeholder["separator"].rstrip()

    text = _PLACEHOLDER.sub(fill, scene).strip()
    if used and scene.lstrip().startswith("{"):
        text = text.lstrip(", ")
    unused = (words_for(graph, values, name) for name in graph.ordered(values.keys() - used))
    rest = ", ".join(filter(None, unused))
    return f"{text.removesuffix(',')}, {rest}" if text and rest else text or rest


def words_for(graph: Graph, values: Facts, name: str) -> str:
    """Return what a prompt says of one factor: nothing, if its value is unknown or an absence."""
    return graph.factors[name].words(values[name]) if name in values else ""


def absent_words(graph: Graph, values: Facts, among: Collection[str]) -> str:
    """Return the negative prompt for some factors' values, as a prompt cannot deny anything."""
    names = graph.ordered(values.keys() & among)
    phrases = (p for name in names for p in graph.factors[name].negative_words(values[name]))
    return ", ".join(dict.fromkeys(phrases))


def move_to_front(phrases: Sequence[str], prompt: str) -> str:
    """Start the prompt with these phrases. One that is part of a longer phrase also stays there."""
    first = [item for phrase in phrases for item in phrase.split(", ") if item]
    return ", ".join([*first, *(item for item in prompt.split(", ") if item not in first)])


def _parse_placeholder(graph: Graph, braces: re.Match[str]) -> tuple[Factor | None, str | None]:
    """Return the factor and fallback of `{age|a person}`. A choice, `{red|blue}`, has neither."""
    name, bar, fallback = braces["name"].partition("|")
    if (factor := graph.find(braces["name"])) or not bar:
        return factor, None
    factor = None if "|" in fallback else graph.find(name)
    has_fallback = factor or _NAME_AND_FALLBACK.fullmatch(braces["name"])
    return factor, fallback.strip() if has_fallback else None


def _stands_alone(placeholder: re.Match[str]) -> bool:
    """Return whether it is a whole item between commas, rather than part of a phrase."""
    starts_phrase = placeholder.start() == 0 or "," in placeholder["separator"]
    return starts_phrase and _ends_phrase(placeholder)


def _ends_phrase(placeholder: re.Match[str]) -> bool:
    return placeholder.string[placeholder.end() : placeholder.end() + 1] in ("", ",")


def expand_scene(graph: Graph, scene: str, seed: int) -> tuple[str, list[str]]:
    """Resolve each `{red|blue}` by the seed and drop LoRA tags. Return the text and warnings."""
    scene = _resolve_choices(graph, scene, random.Random(seed))
    warnings = [
        f'A tag in the scene cannot load the LoRA "{excerpt(name)}", so it was left out. Put a '
        "Load LoRA node on the model's wire. Outside ComfyUI, use a checkpoint with it merged in."
        for name in _LORA_TAG.findall(scene)[:_MAX_WARNINGS]
    ]
    return _LORA_TAG.sub("", scene).lstrip(", ") if warnings else scene, warnings


def _resolve_choices(graph: Graph, scene: str, rng: random.Random) -> str:
    """Choices may hold other choices and placeholders, so each open brace has a list of options."""
    stack = [[""]]
    for piece in re.split(r"([{|}])", scene):
        if piece == "{":
            stack.append([""])
        elif piece == "|" and len(stack) > 1:
            stack[-1].append("")
        elif piece == "}" and len(stack) > 1:
            options = stack.pop()
            typed = "{" + "|".join(options) + "}"
            braces = _PLACEHOLDER.fullmatch(typed)
            is_kept = len(options) == 1 or (braces and any(_parse_placeholder(graph, braces)))
            is_typo = len(options) == 2 and _similar_factor(graph, options[0])
            stack[-1][-1] += typed if is_kept or is_typo else rng.choice(options).strip()
        else:
            stack[-1][-1] += piece
    return "{".join(map("|".join, stack))


def _similar_factor(graph: Graph, name: str) -> str | None:
    names = {fold(each): each for each in graph.factors}
    return next(map(names.get, get_close_matches(fold(name), names, n=1, cutoff=0.8)), None)


def fixed_text_warnings(
    graph: Graph, scene: str, affected: Collection[str], change: Facts
) -> Iterator[str]:
    """Warn where the scene text describes an affected factor, since it goes into both prompts."""
    fixed = _PLACEHOLDER.sub(lambda m: " " if _parse_placeholder(graph, m)[0] else m[0], scene)
    words = _spaced_words(_PROMPT_WEIGHT.sub(" ", fixed))
    for name in affected:
        factor = graph.factors[name]
        values = () if factor.scale else factor.values
        for phrase in [*map(factor.words, values), *values, *([] if name in change else [name])]:
            # A bare number, letter, yes or no is too common to count.
            is_distinctive = re.search(r"[^\W\d_]{2}", phrase) and fold(phrase) not in ("yes", "no")
            if is_distinctive and _spaced_words(phrase) in words:
                yield (
                    f'The scene text says "{phrase}" in both prompts, but {name} is to change. '
                    f"Write {{{name}}} in its place."
                )
                break


def _spaced_words(text: str) -> str:
    return " " + " ".join(re.findall(r"\w+", fold(text))) + " "


def placeholder_warnings(graph: Graph, scene: str, known: Collection[str]) -> Iterator[str]:
    """Warn of each `{name}` that cannot be filled in from the known facts."""
    placeholders = {match["name"]: match for match in _PLACEHOLDER.finditer(scene)}
    for typed, placeholder in list(placeholders.items())[:_MAX_WARNINGS]:
        factor, fallback = _parse_placeholder(graph, placeholder)
        name = typed.partition("|")[0].strip()
        if factor is None:
            similar = _similar_factor(graph, name)
            result = f'"{fallback}" is used' if fallback else "it stays in the prompts, in braces"
            problem = f"The scene's {{{name}}} is not a factor, so {result}."
            if similar:
                yield f"{problem} Did you mean {{{similar}}}?"
            elif fallback or re.fullmatch(r"[^\W\d][\w -]*", typed):
                yield f"{problem} Add it to the graph, or remove the braces."
        elif factor.name not in known and fallback is None and not _stands_alone(placeholder):
            yield (
                f"The facts do not give {factor.name}, so the scene has a gap at {{{name}}}. State "
                f"it, or give words for when it is unknown, as in {{{name}|a person}}."
            )
