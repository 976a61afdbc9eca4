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

from causal.models.meanings import load_meanings
from causal.models.pretrained import MODELS
from causal.planning.catalogue import builtin_catalogue
from causal.planning.sentences.drafting import draft_scene
from causal.planning.sentences.matching import Intent, SentenceMatcher
from causal.text.report import Report, paragraph, table

SENTENCES = Path(__file__).with_suffix(".jsonl")
SHORT_NAMES = {"day to night": "night"}


class Trial(NamedTuple):
    sentence: str
    got: str
    is_right: bool
    is_misread: bool
    """Whether it was taken for something that it does not mean. To be left plain is not that."""
    seconds: float


def fits(wish: Intent, meant: str) -> bool:
    kind, _, what = meant.lower().partition(":")
    if wish.cause is not None:
        return (kind, what) == (wish.direction, SHORT_NAMES.get(wish.cause.name, wish.cause.name))
    if wish.action is None or wish.action.verb not in ("add", "remove", "replace", "transform"):
        return kind == "plain"
    nouns = {"add": ["", what], "remove": [what, ""], "replace": what.split(">")}.get(kind)
    return nouns is not None and all(
        bool(noun) == bool(phrase) and noun.removesuffix("s") in phrase.lower()
        for noun, phrase in zip(nouns, wish.action[1:], strict=True)
    )


def run(file: Path) -> list[Trial]:
    matcher, trials = SentenceMatcher(builtin_catalogue(), load_meanings((MODELS,))), []
    for line in map(json.loads, file.read_text("utf-8").splitlines()):
        start, wishes = time.perf_counter(), matcher.intents(line["say"])
        draft_scene(line["say"], matcher)
        meant = [each.split("|") for each in line["means"]]
        causes = [wish for wish in wishes if wish.cause]
        is_misread = not all(any(fits(w, m) for each in meant for m in each) for w in causes)
        is_met = all(any(fits(*pair) for pair in product(wishes, each)) for each in meant)
        got = ", ".join(f"{w.direction}: {w.cause.name}" if w.cause else w.clause for w in wishes)
        seconds = time.perf_counter() - start
        trials.append(Trial(line["say"], got, is_met and not is_misread, is_misread, seconds))
    return trials


def report(trials: Sequence[Trial], lists_misses: bool) -> Report:
    missed, seconds = [each for each in trials if not each.is_right], [t.seconds for t in trials]
    rows = [(t.sentence, t.got, "misread" if t.is_misread else "") for t in missed]
    return Report(
        paragraph(
            f"Of {len(trials)}, {len(trials) - len(missed)} give all of the intended change, and "
            f"{sum(each.is_misread for each in trials)} a wrong cause. The others are left as they "
            f"were typed. A draft takes {median(seconds):.2f} s, and at most {max(seconds):.2f} s."
        ),
        *([table(("Sentence", "Read as", ""), rows)] if lists_misses else []),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Sentences against their intended changes.")
    parser.add_argument("file", nargs="?", type=Path, default=SENTENCES)
    parser.add_argument("--misses", action="store_true", help="list those that are misread")
    arguments = parser.parse_args()
    print(report(run(arguments.file), arguments.misses).markdown())


if __name__ == "__main__":
    main()
