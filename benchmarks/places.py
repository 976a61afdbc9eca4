"""From a sentence alone, is the thing found, and does the crop hold its consequence?

    python -m benchmarks.places FOLDER

FOLDER has pictures/ and scenes.jsonl, whose lines have `before` (a file in pictures/), `sentence`,
and `thing_box` and `effect_box` as fractions x0, y0, x1, y1. A new thing has no `thing_box`.
Each photograph is cropped as it would be at 24 MP, since a small one is never cropped.
"""

import argparse
import json
import math
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import causal
from causal.models.detector import find_subject
from causal.pictures.inputs import as_sources
from causal.pictures.places import WHOLE, Rect
from causal.pipeline.facts import plan_sources
from causal.pipeline.places import PlaceFinder
from causal.text.report import Report, table

LEAST_CROP = 1024**2 / 24e6
"""SDXL's area, as a share of a 24 MP photograph."""
FOUND_OVERLAP = 0.5
HELD_SHARE = 0.9


class Outcome(NamedTuple):
    overlap: float | None
    """Intersection over union, of the place and the thing."""
    held: float
    """The share of the consequence's box that lies in the crop."""
    crop: float
    """Its share of the photograph."""


def outcome(folder: Path, scene: Mapping[str, Any]) -> Outcome:
    (source,) = as_sources(folder / "pictures" / scene["before"])
    draft = causal.say(scene["sentence"])
    request = causal.Request(
        causal.World(causal.read_graph(draft.graph)), draft.facts, draft.change
    )
    plan, (seen,) = plan_sources(request, [source], None)
    placer = PlaceFinder(plan, source, find_subject, seen.crops)
    crops = placer.crops_for(round(LEAST_CROP * math.prod(source.size)))
    crop = Rect.around([Rect.of(each.box, source.size) for each in crops.values()] or [WHOLE])
    place = next((placer.places[name] for name in plan.change if name in placer.places), None)
    effect, overlap = Rect(*scene["effect_box"]), None
    if scene["thing_box"]:
        thing, found = Rect(*scene["thing_box"]), place.outline if place else Rect(0, 0, 0, 0)
        shared = thing.shared_with(found).area
        overlap = shared / (thing.area + found.area - shared)
    return Outcome(overlap, effect.shared_with(crop).area / effect.area, crop.area)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--half", type=int, choices=(0, 1), help="settings were chosen on half 0")
    options = parser.parse_args(arguments)
    lines = (options.folder / "scenes.jsonl").read_text(encoding="utf-8").splitlines()
    outcomes = []
    for scene in map(json.loads, lines if options.half is None else lines[options.half :: 2]):
        outcomes.append(outcome(options.folder, scene))
        print(scene["sentence"], *(n and round(n, 2) for n in outcomes[-1]), file=sys.stderr)
    found = [each.overlap >= FOUND_OVERLAP for each in outcomes if each.overlap is not None]
    cropped = [each.crop for each in outcomes if each.crop < 1]
    row = (
        f"{sum(found)} of {len(found)}",
        f"{sum(each.held >= HELD_SHARE for each in outcomes)} of {len(outcomes)}",
        f"{len(cropped)}, to a median of {median(cropped or [1]):.0%}",
    )
    columns = "The thing is found", "The crop holds the consequence", "Cropped at all"
    print(Report(table(columns, [row])).markdown())


if __name__ == "__main__":
    main()
