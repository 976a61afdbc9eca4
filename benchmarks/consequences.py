"""Can an edit add, withhold and remove a consequence? Both miniature worlds, ordinary and stiff.

    python -m benchmarks.consequences

Retries are chosen by each model's own judge, and every score comes from a referee.
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from causal import SCENES, Settings, World, make_plan, read_graph
from causal.editing.diffusion import DiffusionEditor, Schedule
from causal.graph import facts_text
from causal.judging.judge import Judge
from causal.judging.verdict import read_plan_factors
from causal.models import digits, garden
from causal.models.diffusers_backend import DiffusersBackend
from causal.models.loading import load_model
from causal.models.miniature.networks import MiniJudge
from causal.models.model import DISTILLED_SETTINGS, Model
from causal.pictures.tensors import to_uint8
from causal.pipeline.edit import edit_job, uncomposited_job
from causal.pipeline.editors import RecipeEditor
from causal.pipeline.recipes import make_editor
from causal.pipeline.result import Result
from causal.pipeline.scoring import make_uncomposited
from causal.planning.plan import Plan
from causal.planning.prompts import write_prompt
from causal.text.report import Report, paragraph, table
from scripts.digits_data import mnist_handwriting

from .distilling import distilled
from .papers.settings import AUTHORS_SETTINGS, PLAIN_MINIATURE_SETTINGS
from .referee import GardenReferee, Referee

STIFF_TOP, RETRIES, SHOWN = 600, 4, 8
TAUGHT = 100
"""The pictures of each kind that a distilled model learns from."""
GRAPHS = {
    "garden": SCENES["garden"].graph,
    "digits": SCENES["digits"].graph.replace('thin "thin bar"', 'thin ""'),
}
"""A thin bar has no words here, so that it plays an absence."""
CASES = {
    "garden": {
        "Added": ("sunny old no", "rainy old yes"),
        "Withheld": ("sunny old no", "rainy old no"),
        "Removed": ("rainy old yes", "sunny old no"),
    },
    "digits": {
        "Added": ("1 red red thin", "7 red red thick"),
        "Withheld": ("1 red red thin", "7 red red thin"),
        "Removed": ("0 green green thick", "0 red red thin"),
    },
}
"""Each factor's value before and after. The last factor is the consequence."""
DEFAULT, RETRIED = "Default", f"Default, up to {RETRIES} retries"
PLAIN, AUTHORS = "One depth, plain", "One depth, the authors' settings"
RECIPES: tuple[str, ...] = (PLAIN, AUTHORS, DEFAULT)


@dataclass(frozen=True, eq=False)
class StiffBackend(DiffusersBackend):
    """Is told no timestep above 600, where its pictures still show, as large ones do at SDXL's top.

    Timesteps keep their noise, so the same settings ask for the same levels as far as they can.
    """

    def schedule(
        self, steps: int, skip: float = 0.0, sigmas: Sequence[float] | None = None
    ) -> Schedule:
        asked = super().schedule(steps, skip, sigmas)
        top = min(round(asked.levels[0].time * (len(self.trained) - 1)), STIFF_TOP)
        timesteps = np.linspace(top, 0, len(asked) + 1).round()[:-1]
        within = super().schedule(steps, sigmas=[self.trained[int(t)] for t in timesteps])
        return replace(within, trained=self.trained[: STIFF_TOP + 1])


@dataclass(frozen=True)
class Cell:
    right: int
    """Edits in which the referee sees every factor as planned."""
    count: int
    passes: float
    drift: float | None
    shown: Tensor


@dataclass(frozen=True)
class Lab:
    world: str
    model: Model
    referee: Judge
    count: int
    seed: int
    handwriting: Tensor | None = None

    def stiff(self) -> "Lab":
        usual = self.model.backend
        assert isinstance(usual, DiffusersBackend)
        backend = StiffBackend(usual.unet, usual.trained, usual.predicts_v, usual.scale)
        return replace(self, model=replace(self.model, backend=backend))

    def distilled(self, steps: int) -> "Lab":
        """Of the garden."""
        graph = read_graph(GRAPHS["garden"])
        kinds = [dict(zip(garden.VALUES, k, strict=True)) for k in product(*garden.VALUES.values())]
        pictures = torch.cat([garden.pictures(kind, TAUGHT, at) for at, kind in enumerate(kinds)])
        captions = [write_prompt(graph, "", kind) for kind in kinds for _ in range(TAUGHT)]
        student = distilled(self.model, pictures, captions, steps)
        return replace(self, model=replace(student, settings=DISTILLED_SETTINGS))

    def run(self, case: str, recipe: str) -> Iterator[tuple[str, Cell]]:
        """The default recipe also gives the cell with retries, which start from its pictures."""
        plan, source, model = self.plan(case), self.sources(case), self.model
        editor = make_editor(model, plan, source, self._settings(recipe))
        if recipe != DEFAULT:
            editor = replace(editor, steering=None)  # Version 0.1 had no absent words.
        maker = DiffusionEditor(editor, model.vae, source)
        first, passes = make_uncomposited(maker, plan, source)
        yield recipe, self._cell(plan, first, passes)
        if recipe == DEFAULT and model.judge is not None:
            job = uncomposited_job(plan, source, RETRIES)
            retried = Result.collect(edit_job(job, RecipeEditor(maker, first), model.judge))
            yield RETRIED, self._cell(plan, retried.pictures, passes + retried.passes)

    def sources(self, case: str) -> Tensor:
        facts = self._values(case)[0]
        if self.world == "garden":
            return garden.pictures(facts, self.count, self.seed)
        return digits.pictures(facts, self.count, self.seed, self.handwriting)

    def _values(self, case: str) -> list[dict[str, str]]:
        names = garden.VALUES if self.world == "garden" else digits.VALUES
        return [dict(zip(names, side.split(), strict=True)) for side in CASES[self.world][case]]

    def plan(self, case: str) -> Plan:
        """Setting the consequence too gives the prompts of a row that drew it."""
        old, new = self._values(case)
        change = {k: v for k, v in new.items() if v != old[k] or k == list(new)[-1]}
        asked = World(read_graph(GRAPHS[self.world])), facts_text(old), facts_text(change)
        return make_plan(*asked, pictures=self.count, seed=self.seed)

    def _settings(self, recipe: str) -> Settings:
        one_depth = {PLAIN: PLAIN_MINIATURE_SETTINGS, AUTHORS: AUTHORS_SETTINGS}
        return one_depth.get(recipe, self.model.settings)

    def _cell(self, plan: Plan, pictures: Tensor, passes: int) -> Cell:
        pairs = zip(plan.rows, read_plan_factors(plan, self.referee, pictures), strict=True)
        right = sum(all(seen[k].shows(v) for k, v in row.expected.items()) for row, seen in pairs)
        drift = None
        if self.world == "garden" and isinstance(self.model.judge, MiniJudge):
            truth = garden.sample_unnamed(self.count, self.seed)
            drift = (self.model.judge.measure_unnamed(pictures) - truth).abs().mean().item()
        return Cell(right, self.count, passes / self.count, drift, pictures[:SHOWN])


def report(rows: dict[tuple[str, str], list[Cell]]) -> Report:
    lines = [
        (
            *key,
            *(f"{cell.right / cell.count:.0%}" for cell in cells),
            ", ".join(f"{cell.drift:.3f}" for cell in cells if cell.drift is not None),
            ", ".join(f"{cell.passes:.0f}" for cell in cells),
        )
        for key, cells in rows.items()
    ]
    retried = [
        cell.passes for (_, name), cells in rows.items() if name == RETRIED for cell in cells
    ]
    mean = [paragraph(f"With retries, {fmean(retried):.1f} passes an edit.")] if retried else []
    return Report(table(("World", "Recipe", *CASES["garden"], "Drift", "Passes"), lines), *mean)


def contact_sheet(lines: Sequence[Sequence[Tensor]]) -> Image.Image:
    strips = [torch.cat(list(torch.cat(list(line))), 1) for line in lines]
    sheet = Image.fromarray(to_uint8(torch.cat(strips)))
    return sheet.resize((2 * sheet.width, 2 * sheet.height), Image.Resampling.NEAREST)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Consequences added, withheld and removed.")
    parser.add_argument("--edits", type=int, default=100, help="for each cell")
    parser.add_argument("--seed", type=int, default=1000, help="settings were tuned below 100")
    parser.add_argument("--worlds", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--only", default="", help="run the recipes whose name holds this")
    parser.add_argument("--referee-steps", type=int, default=1500)
    parser.add_argument("--distil-steps", type=int, default=300, help="0 distils nothing")
    parser.add_argument("--out", type=Path, default=Path("output/consequences"), help="for sheets")
    options = parser.parse_args(arguments)
    options.out.mkdir(parents=True, exist_ok=True)
    rows: dict[tuple[str, str], list[Cell]] = {}
    for world in options.worlds:
        handwriting = mnist_handwriting() if world == "digits" else None
        referee: Judge = (
            GardenReferee.train(options.referee_steps)
            if handwriting is None
            else Referee.train(handwriting, options.referee_steps)
        )
        lab = Lab(world, load_model(world), referee, options.edits, options.seed, handwriting)
        labs = {world: (lab, RECIPES), f"{world}, stiff": (lab.stiff(), RECIPES)}
        if world == "garden" and options.distil_steps:
            labs["garden, distilled"] = lab.distilled(options.distil_steps), RECIPES[-1:]
        for label, (each, recipes) in labs.items():
            for recipe in (name for name in recipes if options.only in name):
                for case in CASES[world]:
                    for name, cell in each.run(case, recipe):
                        rows.setdefault((label, name), []).append(cell)
                        print(label, name, case, cell.right, cell.drift, sep="; ", file=sys.stderr)
        edits = [[c.shown for c in cells] for key, cells in rows.items() if world in key[0]]
        sources = [lab.sources(case)[:SHOWN] for case in CASES[world]]
        contact_sheet([sources, *edits]).save(options.out / f"{world}.png")
    print((Report(paragraph(f"{options.edits} edits a cell.")) + report(rows)).markdown())


if __name__ == "__main__":
    main()
