"""The plans that some sentences give for some photographs, to read beside the pictures.

    python -m benchmarks.plans FOLDER/*.jpg

A plan's consequences are all that any of its variations would add.
"""

import argparse
import time
from pathlib import Path
from statistics import median

from causal import World, read_graph, say
from causal.judging.judge import Judge
from causal.models.judges.loading import load_judge
from causal.pictures.inputs import as_sources
from causal.pictures.source import Source
from causal.pipeline.facts import plan_sources
from causal.planning.request import Request
from causal.text.report import Report, paragraph, table

SENTENCES = (
    "make it rain",
    "make it night",
    "make it winter",
    "make it look long abandoned",
    "take the dog away",
)
VARIATIONS = 10


def consequences(sentence: str, source: Source, judge: Judge) -> str:
    scene = say(sentence)
    world = World(read_graph(scene.graph))
    request = Request(world, scene.facts, scene.change, scene.scene, VARIATIONS)
    plan = plan_sources(request, [source], judge)[0]
    drawn = {pair for row in plan.rows for pair in row.drawn.items()}
    added = {name for name, value in drawn if value != "no"}
    gone = {name for name, _ in drawn} - added
    return ", ".join([*sorted(added), *(f"no {name}" for name in sorted(gone))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", nargs="+", type=Path)
    parser.add_argument("--say", nargs="+", default=SENTENCES, metavar="SENTENCE")
    arguments = parser.parse_args()
    judge, rows, first, later = load_judge(), [], list[float](), list[float]()
    say(arguments.say[0])
    for photo in arguments.photos:
        (source,) = as_sources(photo)
        for at, sentence in enumerate(arguments.say):
            start = time.process_time()
            rows.append((photo.stem, sentence, consequences(sentence, source, judge)))
            (later if at else first).append(time.process_time() - start)
    took = (
        f"A photograph's first plan takes {median(first):.1f} CPU s, and at most {max(first):.1f}."
    )
    took += f" Each later one takes {median(later):.1f}." if later else ""
    print(
        Report(paragraph(took), table(("Photograph", "Sentence", "Consequences"), rows)).markdown()
    )


if __name__ == "__main__":
    main()
