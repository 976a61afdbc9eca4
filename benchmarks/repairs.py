"""Do repairs finish what plain retries cannot, and leave the rest exact?

    python -m benchmarks.repairs PHOTOS [--count 10]

A sticky editor removes a thing and leaves its effect. Then our sampler is given such a leftover in
each photographic world, with its place, and the world's referee says whether it went.
"""

import argparse
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import causal
from causal.judging.judge import Question
from causal.models.model import Model
from causal.pictures.inputs import as_sources, with_regions
from causal.pictures.tensors import as_floats, resize_pictures
from causal.pipeline.edit import edit_job
from causal.pipeline.editors import FunctionEditor, SamplerEditor
from causal.pipeline.job import Job, Options
from causal.pipeline.result import EditResult
from causal.pipeline.takes import EditOutput, EditRequest
from causal.text.report import Report, table

from .photo_worlds.__main__ import RememberingVAE
from .photo_worlds.folders import crop, photographs
from .photo_worlds.referee import referee
from .photo_worlds.worlds import WORLDS, Case, PhotoWorld
from .staged import KINDS, Stage, StagedJudge, sticky_edit

REMOVAL = Case("removed", (0, 1, 0, 1), (0, 0, 0, 0))
LEFTOVER = (0, 0, 0, 1)


def with_a_sticky_editor(stage: Stage, can_repair: bool) -> EditResult:
    def edit(pictures: Tensor, edits: Sequence[Any], _: int) -> Tensor:
        return sticky_edit(stage, pictures[0], edits[0].instruction)[None]

    scene, editor = causal.say(f"remove the {stage.noun}"), FunctionEditor(edit)
    editor.can_repair = can_repair
    plan = causal.make_plan(causal.World(causal.read_graph(scene.graph)), scene.facts, scene.change)
    job = Job(as_sources(stage.render()[None]), plan, detector=None)
    return next(edit_job(job, editor, StagedJudge(stage.kind)))


def is_finished(stage: Stage, result: EditResult) -> bool:
    """Whether nine tenths of the effect are gone, by the truth and not by the verdict."""
    clean = stage.render(None, None)
    error, whole = (
        (each - clean).square().sum() for each in (as_floats(result.pixels), stage.render(None))
    )
    return bool(error < 0.01 * whole)


class _RefereeJudge:
    """Reads the last factor, which is the effect, as the world's referee does."""

    def __init__(self, world: PhotoWorld, ground: Tensor, seed: int) -> None:
        self.world, self.ground, self.seed = world, ground, seed

    def is_gone(self, picture: Tensor) -> bool:
        return bool(
            referee(self.world, REMOVAL, self.ground, self.seed, picture.movedim(2, 0)).right[-1]
        )

    def weigh(self, pictures: Tensor, questions: Mapping[str, Question]) -> dict[str, Tensor]:
        gone = torch.tensor([float(self.is_gone(picture)) for picture in pictures])
        return {[*self.world.factors][-1]: torch.stack([gone, 1 - gone], 1)}


class _LeavingSampler(SamplerEditor):
    """Our sampler, but that its first attempt is this picture."""

    first: Tensor

    def edit(self, requests: Sequence[EditRequest]) -> list[EditOutput]:
        return super().edit(requests) if requests[0].repair else [EditOutput(self.first)]


def with_our_sampler(
    model: Model, world: PhotoWorld, ground: Tensor, seed: int
) -> tuple[EditResult, Tensor, bool]:
    """The result, the leftover that it began from, and whether the referee finds that gone."""
    picture, masks = world.render(ground, REMOVAL.old, seed)
    editor, judge = _LeavingSampler(model, Options()), _RefereeJudge(world, ground, seed)
    editor.first = world.render(ground, LEFTOVER, seed)[0].movedim(0, 2)
    sources = with_regions(as_sources(picture.movedim(0, 2)[None]), places=world.boxes(masks))
    result = next(edit_job(Job(sources, world.plan(REMOVAL), is_final=True), editor, judge))
    return result, editor.first, judge.is_gone(as_floats(result.pixels))


def rows(grounds: Sequence[Tensor]) -> Iterator[tuple[str, ...]]:
    def share(hits: Sequence[bool]) -> str:
        return f"{sum(hits)} of {len(hits)}"

    for kind in KINDS:
        large = (resize_pictures(each.movedim(0, 2), (512, 512)).clamp(0, 1) for each in grounds)
        stages = [Stage(ground, kind, seed) for seed, ground in enumerate(large)]
        done = (
            [is_finished(s, with_a_sticky_editor(s, way)) for s in stages] for way in (False, True)
        )
        yield f"Sticky editor, {kind}", *map(share, done)
    for world in WORLDS.values():
        model = causal.load_model(world.model_file)
        model = replace(model, vae=RememberingVAE(model.vae))
        made = [with_our_sampler(model, world, each, seed)[2] for seed, each in enumerate(grounds)]
        yield f"Our sampler, {world.name}", "", share(made)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path)
    parser.add_argument("--count", type=int, default=10, help="photographs for each row")
    given, rng = parser.parse_args(), random.Random(0)
    grounds = [crop(photo, rng, 0.9) for photo in photographs(given.photos)[: given.count]]
    header = "Leftover", "Finished by plain retries", "By repairs"
    print(Report(table(header, [*rows(grounds)])).markdown())


if __name__ == "__main__":
    main()
