"""How often a typed sentence gives the intended change.

A file has a line of JSON for each sentence: {"say": "thaw the snow", "means": ["off:snow"]}. An
item is on:, off:, more: or less: and a cause; add:dog, remove:dog or replace:dog>cat; or plain.
Readings that are equally right have | between them.
"""

import argparse
import json
import time
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from statistics import median
from typing import NamedTuple

from causal.errors import CausalError
from causal.graph import read_graph
from causal.inference import World
from causal.models.meanings import load_meanings
from causal.models.pretrained import MODELS
from causal.planning.catalogue import builtin_catalogue
from causal.planning.planner import make_plan
from causal.planning.sentences.drafting import draft_scene
from causal.planning.sentences.matching import Intent, SentenceMatcher
from causal.text.report import Report, paragraph, table

HELD_OUT = Path(__file__).with_suffix(".jsonl")
SHORT_NAMES = {"day to night": "night"}


class Trial(NamedTuple):
    sentence: str
    got: str
    is_right: bool
    has_warned: bool
    """Whether the artist is told of a doubt, of a plain change or of a refusal."""
    seconds: float


def fits(wish: Intent, meant: str) -> bool:
    kind, _, what = meant.lower().partition(":")
    if wish.cause is not None:
        return (kind, what) == (wish.kind, SHORT_NAMES.get(wish.cause.name, wish.cause.name))
    if wish.kind == "plain":
        return kind == "plain"
    nouns = {"add": ["", what], "remove": [what, ""], "replace": what.split(">")}.get(kind)
    return nouns is not None and all(
        bool(noun) == bool(phrase) and noun.removesuffix("s") in phrase.lower()
        for noun, phrase in zip(nouns, wish.swap, strict=True)
    )


def is_right(wishes: Sequence[Intent], means: Sequence[str]) -> bool:
    """Every wish is meant, and every meaning is met. One of two right readings may come as both."""
    options = [each.split("|") for each in means]
    return all(any(fits(wish, m) for each in options for m in each) for wish in wishes) and all(
        any(fits(*pair) for pair in product(wishes, each)) for each in options
    )


def run(file: Path) -> list[Trial]:
    matcher, trials = SentenceMatcher(builtin_catalogue(), load_meanings((MODELS,))), []
    matcher.intents("make it rain")  # The examples are encoded once.
    for line in map(json.loads, file.read_text("utf-8").splitlines()):
        start, wishes = time.perf_counter(), matcher.intents(line["say"])
        got = ", ".join(f"{w.kind}: {w.cause.name if w.cause else w.clause}" for w in wishes)
        try:
            scene = draft_scene(line["say"], matcher)
            graph = read_graph(scene.graph)
            make_plan(World(graph), scene.facts, scene.change, scene=scene.scene)
            right, warned = is_right(wishes, line["means"]), bool(graph.warnings)
        except CausalError as error:
            got, right, warned = str(error), False, True
        trials.append(Trial(line["say"], got, right, warned, time.perf_counter() - start))
    return trials


def report(trials: Sequence[Trial], lists_misses: bool) -> Report:
    wrong, seconds = [each for each in trials if not each.is_right], [t.seconds for t in trials]
    rows = [(t.sentence, t.got, "warned" if t.has_warned else "silent") for t in wrong]
    return Report(
        paragraph(
            f"{len(trials) - len(wrong)} of {len(trials)} give the intended change, and "
            f"{sum(not each.has_warned for each in wrong)} a wrong one in silence. From sentence "
            f"to plan takes {median(seconds):.2f} s, and at most {max(seconds):.2f} s."
        ),
        *([table(("Sentence", "Read as", ""), rows)] if lists_misses else []),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Sentences against their intended changes.")
    parser.add_argument("file", nargs="?", type=Path, default=HELD_OUT)
    parser.add_argument("--misses", action="store_true", help="list those that are misread")
    arguments = parser.parse_args()
    print(report(run(arguments.file), arguments.misses).markdown())


if __name__ == "__main__":
    main()
