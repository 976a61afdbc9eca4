"""Ready-made scenes: each of the library's causes on its own, and the examples.

A file is a graph whose `# facts:`, `# change:` and `# scene:` lines suggest an edit, just as a chat
model is asked to write one.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from .catalogue import FOLDER, Catalogue, Entry, built_in

ANY_PHOTO = "a photo"

_SUGGESTION = re.compile(r"^# *(facts|change|scene)(?: to try)?: *(.*)\n?", re.I | re.M)


@dataclass(frozen=True)
class Scene:
    graph: str
    facts: str
    change: str
    scene: str = ""
    """The text that both prompts share."""


def split_suggestions(text: str) -> tuple[str, dict[str, str]]:
    """The graph without its suggestions, and the first facts, change and scene that it suggests."""
    graph = re.sub(r"\n{3,}", "\n\n", _SUGGESTION.sub("", text)).strip("\n") + "\n"
    return graph, {box.lower(): line.strip() for box, line in _SUGGESTION.findall(text)[::-1]}


def scene_of(cause: Entry, catalogue: Catalogue) -> Scene:
    texts = cause.one("facts"), cause.one("change"), cause.one("scene") or ANY_PHOTO
    return Scene(catalogue.completed(cause.lines), *texts)


def _examples() -> dict[str, Scene]:
    """`02-sunny-to-rainy.graph` is listed second, as "sunny to rainy"."""
    scenes = {}
    for file in sorted((FOLDER / "examples").glob("[0-9]*.graph")):
        graph, suggested = split_suggestions(file.read_text("utf-8"))
        scenes[" ".join(file.stem.split("-")[1:])] = Scene(graph, **suggested)
    return scenes


EXAMPLES: Mapping[str, Scene] = _examples()
"""The two embedded worlds, and Pan and Bareinboim's four scenes."""
EVERYDAY: Mapping[str, Scene] = {
    name: scene_of(cause, built_in()) for name, cause in built_in().causes.items()
}
SCENES: Mapping[str, Scene] = {**EXAMPLES, **EVERYDAY}
