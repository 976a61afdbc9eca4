"""Ready-made scenes, read from the files in `library`. They serve the presets, docs and tests.

A file is a graph whose `# facts:`, `# change:` and `# scene:` lines suggest an edit, just as a chat
model is asked to write one. `01-day-to-night.graph` is listed first, as "day to night".
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

_SUGGESTION = re.compile(r"^# *(facts|change|scene)(?: to try)?: *(.*)\n?", re.I | re.M)


@dataclass(frozen=True)
class Scene:
    graph: str
    facts: str
    change: str
    scene: str = ""
    """The text that both prompts share."""


def split_suggestions(text: str) -> tuple[str, dict[str, str]]:
    """The graph without its suggestions, and the facts, change and scene that it suggests."""
    graph = re.sub(r"\n{3,}", "\n\n", _SUGGESTION.sub("", text)).strip("\n") + "\n"
    return graph, {box.lower(): line.strip() for box, line in _SUGGESTION.findall(text)}


def _read_scenes(folder: str) -> dict[str, Scene]:
    scenes = {}
    for file in sorted((Path(__file__).parent / "library" / folder).glob("[0-9]*.graph")):
        graph, suggested = split_suggestions(file.read_text("utf-8"))
        scenes[" ".join(file.stem.split("-")[1:])] = Scene(graph, **suggested)
    return scenes


EVERYDAY: Mapping[str, Scene] = _read_scenes("everyday")
"""Edits in the short form. None names a subject, so each fits any picture."""
SCENES: Mapping[str, Scene] = {**_read_scenes("examples"), **EVERYDAY}
"""The examples are the two embedded worlds, and Pan and Bareinboim's four scenes."""
