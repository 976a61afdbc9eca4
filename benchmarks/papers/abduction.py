"""Monteiro et al.'s curve of effectiveness against composition, for our own editor.

    python -m benchmarks.papers.abduction

Its latents are the noise maps, level by level. The noisiest are abducted from the picture, and the
rest are drawn afresh. With none, not even the deep levels', the edit is a new picture.
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path

from PIL import Image

from causal import BDCLS, Depth, Settings, load_model
from causal.editing.diffusion.batch import Output, SamplerJob, SamplerState
from causal.editing.diffusion.bdcls import PathPoint, SourcePath, Step
from causal.editing.diffusion.schedule import CLEAN
from causal.figures.canvas import BLUE, ORANGE, Drawing, canvas, pixels
from causal.metrics.measuring import l1
from causal.models.model import Model
from causal.pipeline.recipes import make_editor
from causal.text.report import Report, table
from scripts.digits_data import mnist_handwriting

from ..consequences import DEFAULT, Lab
from ..referee import Referee
from .editors import Afresh

FRESH_STREAM = 99
DEPTH = Depth(everywhere=3)
"""The whole picture goes by inversion, since a place that is drawn afresh abducts nothing."""
CASE = "Removed"
Point = tuple[int, float, float]
"""The levels abducted, the share of edits as planned, and composition."""


@dataclass(frozen=True)
class PartlyAbducted(BDCLS):
    abducted: int = 0
    """How many of the schedule's levels follow the source's own noise."""

    def changing(self, job: SamplerJob) -> Sequence[int]:
        return range(len(job))

    def __call__(self, state: SamplerState) -> Output:
        levels, fresh = state.setup.schedule.levels, state.noise(FRESH_STREAM)
        offset = self.deep_offset(state)
        end = PathPoint(CLEAN, state.latent, state.latent)
        path = chain(SourcePath(levels).points(state), [end])
        for at, (here, there) in enumerate(pairwise(path)):
            offset = Step(state, here, there, offset)(1.0, is_final=True)
            if at >= self.abducted:
                k, level = here.level.k(there.level), there.level
                mean = k * here.x / here.level.signal + (1 - k) * here.denoised
                drawn = level.signal * mean + here.level.sigma_up(level) * next(fresh)
                offset = offset + (drawn - there.x) / level.signal
        return Output(state.latent + offset, offset.new_ones(len(offset), len(levels)))


def abducting(model: Model) -> dict[int, Settings]:
    """The model's settings, by how many levels they abduct."""
    usual = model.settings
    levels = len(model.backend.schedule(usual.steps, usual.skip))
    return {0: replace(usual, method=Afresh(), skip=0)} | {
        DEPTH.levels + n: replace(usual, method=PartlyAbducted(depth=DEPTH, abducted=n))
        for n in range(0, levels + 1, 2)
    }


def curve(lab: Lab) -> list[Point]:
    model, source, points = lab.model, lab.sources(CASE), []
    for abducted, settings in abducting(model).items():
        _, cell = next(replace(lab, model=replace(model, settings=settings)).run(CASE, DEFAULT))
        null = make_editor(model, lab.plan(CASE), source, settings).null().run()
        composition = l1(source, model.vae.decode(null.latent), None).mean().item()
        points.append((abducted, cell.right / cell.count, composition))
    return points


def draw(curves: dict[str, list[Point]]) -> Drawing:
    with canvas(6, 3.6) as figure:
        figure.set_layout_engine("constrained")
        axes = figure.subplots()
        for (name, points), colour in zip(curves.items(), (BLUE, ORANGE), strict=True):
            _, right, composition = zip(*points, strict=True)
            axes.plot(composition, right, "o-", color=colour, label=name)
        axes.set(xlabel="Composition (L1), which grows as fewer levels are abducted")
        axes.set(ylabel="Edits as planned", ylim=(0, 1.04))
        axes.grid(alpha=0.3)
        axes.legend()
        return pixels(figure)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pictures", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--referee-steps", type=int, default=1500)
    parser.add_argument("--figure", type=Path, default=Path("output/abduction.png"))
    options = parser.parse_args(arguments)
    handwriting = mnist_handwriting()
    referee = Referee.train(handwriting, options.referee_steps)
    lab = Lab("digits", load_model("digits"), referee, options.pictures, options.seed, handwriting)
    curves = {"Digits": curve(lab), "Digits, stiff": curve(lab.stiff())}
    rows = [(name, n, f"{a:.0%}", f"{b:.1f}") for name in curves for n, a, b in curves[name]]
    print(Report(table(("World", "Abducted", "As planned", "Composition"), rows)).markdown())
    options.figure.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(draw(curves)).save(options.figure)


if __name__ == "__main__":
    main()
