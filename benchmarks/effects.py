"""Is a leftover shadow, reflection or glow caught, and does compositing keep one that has gone?

python -m benchmarks.effects FOLDER [--places] [--compositing] [--scenes held-out] [--misses]
"""

import argparse
import json
import time
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import torch
from torch import Tensor

import causal
from causal.cli.judges import named_judge
from causal.judging.effects import changed_things, physical_effects
from causal.judging.judge import Judge
from causal.judging.verdict import Verdict
from causal.pictures.fitting import judge_view
from causal.pictures.inputs import as_sources
from causal.pictures.places import Place, Rect
from causal.pictures.registration import estimate_affine
from causal.pictures.source import Source
from causal.pictures.tensors import resize_pictures
from causal.pipeline.facts import plan_sources
from causal.pipeline.run import rank
from causal.planning.request import Request
from causal.text.files import read_text
from causal.text.report import Report, paragraph, table

GROUPS = {"remove": "Removals", "replace": "Removals", "move": "Moves", "add": "Additions"}
CELLS, PLAIN, PUT_BACK = (96, 96), 0.06, 0.1
Scene = dict[str, Any]


class Trial(NamedTuple):
    scene: str
    group: str
    file: str
    is_clean: bool
    verdict: Verdict | None
    put_back: float
    seconds: float


def read_scenes(folder: Path, which: str) -> list[Scene]:
    """Every third scene is held out. Set thresholds only on the others."""
    lines = read_text(folder / "scenes.jsonl", "The scenes", 10**8).splitlines()
    scenes = enumerate(map(json.loads, filter(str.strip, lines)))
    return [each for at, each in scenes if which in ("all", ("other", "held-out")[at % 3 == 2])]


def put_back(scene: Scene, source: Tensor, edit: Tensor, result: Tensor) -> float:
    """The share of the editor's change in the consequence's box that the result lacks."""
    lined_up = estimate_affine(source, edit).warp_pair(source, edit, source.shape[:2])[1]
    old, drawn, got = (resize_pictures(each, CELLS, "area") for each in (source, lined_up, result))
    inside, thing = (
        Place((Rect(*box),)).coverage(CELLS) > 0 if box else torch.zeros(CELLS, dtype=torch.bool)
        for box in (scene["effect_box"], scene["thing_box"])
    )
    wanted = drawn - old - (drawn - old)[~(inside | thing)].median(0).values  # Less any cast.
    size = wanted.abs().amax(-1) * (inside & ~thing if (inside & ~thing).any() else inside)
    plain = size >= min(PLAIN, size.max().item() / 2)
    kept = (
        ((got - old) * each)[plain].sum() / each[plain].square().sum()
        for each in (wanted, drawn - old)
    )
    return 1 - max(kept).item()


def labelled_places(scene: Scene, plan: Any, source: Source) -> dict[str, Any]:
    """The labelled boxes, as an artist would draw them for the plan's factors."""
    graph, row = plan.world.graph, plan.rows[0]
    kind = {"glow": "light"}.get(scene["effect"], scene["effect"])
    things = [name for name, t in changed_things(graph, row).items() if t.event != "comes"]
    effects = [each for each in physical_effects(graph, row) if each.kind == kind]
    effects.sort(key=lambda effect: effect.thing.event == "comes")
    boxes = dict.fromkeys(things[:1], scene["thing_box"])
    boxes |= {effect.factor: scene["effect_box"] for effect in effects[:1]}
    return {name: Rect(*box).in_pixels(source.size) for name, box in boxes.items() if box}


def run(folder: Path, scene: Scene, judge: Judge | None, has_places: bool) -> Iterator[Trial]:
    (source,) = as_sources(folder / "pictures" / scene["before"])
    said = causal.say(scene["sentence"])
    request = Request(causal.World(causal.read_graph(said.graph)), said.facts, said.change)
    plan = plan_sources(request, [source], judge, captions=False)[0]
    places = labelled_places(scene, plan, source) if has_places else None
    for output in scene["outputs"]:
        if output["label"] == "followed" or (judge and output["label"] == "left"):
            edit = judge_view(as_sources(folder / "pictures" / output["after"])[0])
            start = time.process_time()
            (made,) = causal.edit(
                lambda *_, edit=edit: edit[None],
                plan,
                source,
                judge=judge,
                places=places,
                retries=0,
            ).edits
            seconds = time.process_time() - start
            lost = put_back(scene, judge_view(source), edit, judge_view(made))
            group, is_clean = GROUPS.get(scene["action"], "Lights"), output["label"] == "followed"
            yield Trial(
                scene["scene"], group, output["after"], is_clean, made.verdict, lost, seconds
            )


def _share(hits: Sequence[bool]) -> str:
    return f"{sum(hits)} of {len(hits)}" if hits else ""


def _passes(trial: Trial) -> bool:
    return trial.verdict is not None and trial.verdict.outcome() == "pass"


def _row(name: str, trials: Sequence[Trial]) -> tuple[str, ...]:
    clean, left = ([t for t in trials if t.is_clean is side] for side in (True, False))
    pairs = [(one, other) for one, other in product(clean, left) if one.scene == other.scene]
    return (
        name,
        _share([_passes(t) for t in clean if t.verdict]),
        _share([t.verdict.fails for t in clean if t.verdict]),
        _share([_passes(t) for t in left]),
        _share([rank(one.verdict) < rank(other.verdict) for one, other in pairs]),
        _share([t.put_back > PUT_BACK for t in clean]),
    )


def report(trials: Sequence[Trial], lists_misses: bool) -> Report:
    names = sorted({t.group for t in trials})
    groups = {name: [t for t in trials if t.group == name] for name in names} | {"All": [*trials]}
    header = "Edits", "Clean pass", "Clean fail", "Leftovers pass", "Better chosen", "Put back"
    misses = [
        (
            t.file,
            "clean" if t.is_clean else "left",
            f"{t.put_back:.0%}",
            t.verdict.summary if t.verdict else "",
        )
        for t in trials
        if (t.verdict and _passes(t) != t.is_clean) or (t.is_clean and t.put_back > PUT_BACK)
    ]
    seconds = median(t.seconds for t in trials)
    return Report(
        table(header, [_row(*group) for group in groups.items()]),
        paragraph(f"Compositing and any verdict take a median of {seconds:.1f} CPU seconds."),
        *([table(("Edit", "Is", "Put back", "Verdict"), misses)] if lists_misses else []),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="with scenes.jsonl and pictures/")
    parser.add_argument("--scenes", choices=("held-out", "other", "all"), default="held-out")
    parser.add_argument("--places", action="store_true", help="give the labelled boxes as places")
    parser.add_argument("--compositing", action="store_true", help="use no judge, for speed")
    parser.add_argument("--misses", action="store_true", help="list what went wrong")
    given = parser.parse_args()
    judge = None if given.compositing else named_judge("photo", None)
    scenes = read_scenes(given.folder, given.scenes)
    trials = [t for scene in scenes for t in run(given.folder, scene, judge, given.places)]
    print(report(trials, given.misses).markdown())


if __name__ == "__main__":
    main()
