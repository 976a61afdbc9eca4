"""Measure an SDXL checkpoint, and write one file that can be sent to us.

    python -m benchmarks.scenes CHECKPOINT

The model generates the sources. One part counts the consequences that are added, withheld and
removed at each rung of the retries. The other puts LPIPS on the paper's four scenes beside its
table, with consequences left to the model. The file holds no path and no picture of yours.
"""

import argparse
import io
import json
import platform
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from PIL import Image

from causal import BDCLS, DDS, SCENES, CausalError, SDEdit, Settings, World, make_plan, read_graph
from causal.figures.canvas import Drawing
from causal.figures.sheet import draw_sheet
from causal.metrics.measuring import Distance
from causal.models.judges import ANSWERING_JUDGES
from causal.models.judges.loading import load_judge
from causal.models.loading import load_model
from causal.models.lpips import LPIPS
from causal.models.model import PAPER_SETTINGS, Model
from causal.pictures.files import atomic_write
from causal.pipeline.recipes import make_editor
from causal.planning.plan import Plan
from causal.text.report import Report, heading, table

from .papers.editors import generate
from .papers.settings import AUTHORS_SETTINGS
from .rungs import CASES, SHOWN, climb

PAPER = {
    "sunny to rainy": (0.25, 0.36, 0.13, 0.16),
    "summer to fall": (0.33, 0.15, 0.14, 0.14),
    "store to garden": (0.71, 0.69, 0.66, 0.61),
    "skiing to surfing": (0.58, 0.55, 0.57, 0.47),
}
"""Pan and Bareinboim's mean LPIPS to the source over 120 edits, in the order of `editors`."""
RECIPES = {"authors": AUTHORS_SETTINGS, "paper": PAPER_SETTINGS}
PARTS = ("rungs", "paper")
Line = dict[str, Any]


def editors(one_depth: Settings, dds_rounds: int) -> dict[str, Settings]:
    return {
        "DDPM inversion": replace(one_depth, method=BDCLS.ddpm_inversion()),
        "SDEdit": replace(one_depth, method=SDEdit(), skip=0.4),
        "DDS": replace(one_depth, method=DDS(dds_rounds), skip=0.05),
        "BD-CLS-Edit": one_depth,
    }


def unsteered_plan(name: str, pictures: int, seed: int) -> Plan:
    """Neither prompt names a descendant."""
    scene = SCENES[name]
    return make_plan(
        World(read_graph(scene.graph)),
        scene.facts,
        scene.change,
        scene=scene.scene,
        descendants="left to the model",
        pictures=pictures,
        seed=seed,
    )


def beside_the_paper(
    model: Model, distance: Distance, settings: dict[str, Settings], pictures: int, seed: int
) -> Iterator[tuple[Line, Drawing]]:
    for name, published in PAPER.items():
        plan, shown, distances = unsteered_plan(name, pictures, seed), [], []
        for number in range(pictures):
            source = generate(model, plan, number, settings["BD-CLS-Edit"])
            runs = (
                make_editor(model, plan, source, s, only=number).run() for s in settings.values()
            )
            edits = torch.cat([model.vae.decode(run.latent) for run in runs])
            distances.append(distance(source.expand_as(edits), edits).tolist())
            shown += [(source, edits)] if number < SHOWN else []
        ours = map(fmean, zip(*distances, strict=True))
        cells = (f"{a:.2f} ({b:.2f})" for a, b in zip(ours, published, strict=True))
        before, after = map(torch.cat, zip(*shown, strict=True))
        sheet = draw_sheet(before, after, f"{name}: {', '.join(settings)}")
        yield {"scene": name, **dict(zip(settings, cells, strict=True))}, sheet


@dataclass
class Findings:
    """Written again after every addition, so that a run that is cut short still leaves its file."""

    path: Path
    about: Line
    parts: dict[str, list[Line]] = field(default_factory=dict)
    sheets: dict[str, bytes] = field(default_factory=dict)

    def add(self, part: str, lines: Sequence[Line], name: str, sheet: Drawing | None) -> None:
        self.parts.setdefault(part, []).extend(lines)
        if sheet is not None:
            picture = io.BytesIO()
            Image.fromarray(sheet).save(picture, "JPEG", quality=90)
            self.sheets[f"{part} {name}.jpg".replace(" ", "_")] = picture.getvalue()
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr("report.md", self.report().markdown())
            archive.writestr("results.json", json.dumps({**self.about, **self.parts}, indent=1))
            for file, data in self.sheets.items():
                archive.writestr(file, data)
        atomic_write(self.path, packed.getvalue())

    def report(self) -> Report:
        titles = {"rungs": "Consequences at each rung", "paper": "Mean LPIPS, and the paper's"}
        report = Report(table(("Run", ""), self.about.items()))
        for part, lines in self.parts.items():
            rows = ([*line.values()] for line in lines)
            report += Report(heading(titles[part]), table([*lines[0]], rows))
        return report


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Measure an SDXL checkpoint.")
    add = parser.add_argument
    add("model", help="an SDXL .safetensors file, a diffusers folder or a hub id")
    add("--out", type=Path, default=Path("output/scenes"), help="the folder for results.zip")
    add("--pictures", type=int, default=8, help="for each scene and case; the paper has 120")
    add("--parts", nargs="+", choices=PARTS, default=PARTS)
    add("--judge", default=ANSWERING_JUDGES[0], help="a listed judge, or a folder in --weights")
    add("--recipe", choices=RECIPES, default="authors", help="paper takes 60 times as long")
    add("--steps", type=int, help="default: each recipe's own")
    add("--dds-rounds", type=int, default=DDS.rounds)
    add("--seed", type=int, default=0)
    add("--weights", type=Path, default=Path("models"), help="for an offline LPIPS or judge")
    options = parser.parse_args(arguments)
    try:
        findings = measure(options)
    except CausalError as error:
        parser.error(str(error))
    print(f"{findings.report().markdown()}\n\nAll of it, with the sheets, is in {findings.path}.")


def measure(options: argparse.Namespace) -> Findings:
    distance, model = LPIPS(options.weights), load_model(options.model)
    default, one_depth = (
        replace(each, steps=options.steps or each.steps)
        for each in (model.settings, RECIPES[options.recipe])
    )
    about = {
        "model": Path(options.model).name,
        "device": model.device,
        "system": f"{platform.system()}, torch {torch.__version__}",
        "judge": options.judge,
        "pictures": options.pictures,
        "seed": options.seed,
        "settings": default.described(),
        "recipe beside the paper's figures": f"{options.recipe} ({one_depth})",
    }
    findings = Findings(options.out / "results.zip", about)
    if "rungs" in options.parts:
        judge = load_judge(options.judge, options.weights)
        for case in CASES:
            plan = case.plan(options.pictures, options.seed)
            outcome = climb(case, model, judge, distance, plan, default)
            findings.add("rungs", outcome.as_json(), f"{case.scene} {case.kind}", outcome.sheet)
    if "paper" in options.parts:
        compared = editors(one_depth, options.dds_rounds), options.pictures, options.seed
        for line, sheet in beside_the_paper(model, distance, *compared):
            findings.add("paper", [line], line["scene"], sheet)
    return findings


if __name__ == "__main__":
    main()
