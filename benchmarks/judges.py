"""How often judges are right about photographs: `python -m benchmarks.judges FOLDER`.

FOLDER holds the pictures, and questions.jsonl with a line for each question, such as
{"file": "kitchen.jpg", "thing": "a cup", "present": true}
"""

import argparse
import json
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.stats import mannwhitneyu

from causal import CausalError, load_judge, load_picture
from causal.judging.judge import Judge, Reading, ask
from causal.models.judges import ANSWERING_JUDGES, SIGLIP_JUDGES
from causal.text.files import read_text
from causal.text.report import Report, table

BINS = 5
Labels = dict[Path, dict[str, bool]]


class Answer(NamedTuple):
    reading: Reading
    present: bool


def read_labels(folder: Path) -> Labels:
    labels: Labels = defaultdict(dict)
    text = read_text(folder / "questions.jsonl", "The questions", 10**8)
    for number, line in enumerate(text.splitlines(), 1):
        try:
            if line.strip():
                each = json.loads(line)
                if not (isinstance(each["present"], bool) and each["thing"].strip()):
                    raise TypeError
                labels[folder / each["file"]][each["thing"]] = each["present"]
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            message = f"Line {number} of the questions needs a file, a thing, and true or false."
            raise CausalError(message) from error
    if not labels:
        raise CausalError(f"{folder} has no questions in its questions.jsonl.")
    return labels


def answers_of(judge: Judge, labels: Labels) -> tuple[list[Answer], float]:
    """Also the CPU seconds for each photograph, after a first call that warms the judge up."""
    answers, seconds = [], 0.0
    ask(judge, load_picture(next(iter(labels))).flip(1), {"": {"no": "", "yes": "a thing"}})
    for file, things in labels.items():
        picture, start = load_picture(file), time.process_time()
        (seen,) = ask(judge, picture, {thing: {"no": "", "yes": thing} for thing in things})
        seconds += time.process_time() - start
        unread = Reading({"no": 0.5, "yes": 0.5})
        answers += [Answer(seen.get(thing, unread), present) for thing, present in things.items()]
    return answers, seconds / len(labels)


def scores(answers: Sequence[Answer]) -> dict[str, float]:
    said = [answer.reading.shows("yes") for answer in answers]
    chance = np.array([answer.reading.chances["yes"] for answer in answers])
    present = np.array([answer.present for answer in answers])
    bins = np.minimum(chance * BINS, BINS - 1).astype(int)
    pairs = present.sum() * (~present).sum()
    return {
        "Right": fmean(each == truth for each, truth in zip(said, present, strict=True)),
        "Wrong": fmean(each == (not truth) for each, truth in zip(said, present, strict=True)),
        "Unsure": fmean(each is None for each in said),
        "AUC": mannwhitneyu(chance[present], chance[~present]).statistic / pairs
        if pairs
        else np.nan,
        "Brier": float(np.mean((chance - present) ** 2)),
        "Calibration error": np.abs(np.bincount(bins, chance - present)).sum() / len(answers),
    }


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--judges", nargs="+", default=[*ANSWERING_JUDGES[:2], SIGLIP_JUDGES[0]])
    options = parser.parse_args(arguments)
    labels, rows = read_labels(options.folder), []
    for name in options.judges:
        answers, seconds = answers_of(load_judge(name), labels)
        found = scores(answers)
        rows.append((name, *(f"{each:.3f}" for each in found.values()), f"{seconds:.1f}"))
    print(f"{len(answers)} questions about {len(labels)} photographs.")
    print(Report(table(("Judge", *found, "CPU seconds each"), rows)).markdown())


if __name__ == "__main__":
    main()
