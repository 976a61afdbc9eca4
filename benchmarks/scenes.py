"""The paper's four scenes on your own SDXL checkpoint, with LPIPS beside the paper's table.

    python -m benchmarks.scenes CHECKPOINT --out output/scenes

As in the paper, the model generates the sources, and consequences are left to it. LPIPS only says
how far an edit strays, so look at the sheets too.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import torch
from PIL import Image
from torch import Tensor

from causal import BDCLS, DDS, SCENES, CausalError, SDEdit, Settings, World, make_plan, read_graph
from causal.figures.sheet import draw_sheet
from causal.model import Model
from causal.models.diffusers_models import load_model
from causal.models.lpips import LPIPS
from causal.pipeline import make_editor
from causal.plan import Plan
from causal.report import Report, paragraph, table

from .editors import Afresh

PAPER = {
    "sunny to rainy": (0.25, 0.36, 0.13, 0.16),
    "summer to fall": (0.33, 0.15, 0.14, 0.14),
    "store to garden": (0.71, 0.69, 0.66, 0.61),
    "skiing to surfing": (0.58, 0.55, 0.57, 0.47),
}
"""Pan and Bareinboim's mean LPIPS to the source over 120 edits, in the order of `editors`."""
SHOWN = 8


def editors(default: Settings, dds_rounds: int) -> dict[str, Settings]:
    return {
        "DDPM inversion": replace(default, method=BDCLS.ddpm_inversion()),
        "SDEdit": replace(default, method=SDEdit(), skip=0.4),
        "DDS": replace(default, method=DDS(dds_rounds), skip=0.05),
        "BD-CLS-Edit": default,
    }


def unsteered_plan(name: str, pictures: int, seed: int) -> Plan:
    """Neither prompt names a descendant."""
    scene = SCENES[name]
    world = World(read_graph(scene.graph))
    full = make_plan(world, scene.facts, scene.change)
    facts = ", ".join(f"{k} = {v}" for k, v in full.rows[0].facts.items() if k not in full.follows)
    return make_plan(
        world,
        facts,
        scene.change,
        scene=scene.scene,
        descendants="left to the model",
        pictures=pictures,
        seed=seed,
    )


def source_and_edits(
    model: Model, plan: Plan, number: int, settings: dict[str, Settings], generating: Settings
) -> Tensor:
    blank = torch.zeros(1, model.side, model.side, 3)
    # Another attempt, so that no editor is handed the very noise that made the source.
    generator = make_editor(model, plan, blank, generating, only=number).null().attempt(1)
    source = model.vae.decode(generator.run().latent)
    edits = (make_editor(model, plan, source, s, only=number).run() for s in settings.values())
    return torch.cat([source, *(model.vae.decode(edited.latent) for edited in edits)])


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="The paper's four scenes on an SDXL checkpoint.")
    parser.add_argument("model", help="an SDXL .safetensors file, a diffusers folder or a hub id")
    parser.add_argument("--out", type=Path, default=Path("output/scenes"))
    parser.add_argument("--pictures", type=int, default=8, help="for each scene; the paper has 120")
    parser.add_argument("--steps", type=int, default=38)
    parser.add_argument("--dds-rounds", type=int, default=DDS.rounds)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--weights", type=Path, default=Path("models"), help="for offline LPIPS")
    options = parser.parse_args(arguments)
    try:
        distance, model = LPIPS(options.weights), load_model(options.model)
    except CausalError as error:
        parser.error(str(error))
    default = replace(model.settings, steps=options.steps)
    settings = editors(default, options.dds_rounds)
    generating = replace(default, method=Afresh(), skip=0)
    options.out.mkdir(parents=True, exist_ok=True)
    rows = []
    for name, published in PAPER.items():
        plan, shown, distances = unsteered_plan(name, options.pictures, options.seed), [], []
        for number in range(options.pictures):
            made = source_and_edits(model, plan, number, settings, generating)
            distances.append(distance(made[:1].expand_as(made[1:]), made[1:]).tolist())
            shown += [made] if number < SHOWN else []
        ours = map(fmean, zip(*distances, strict=True))
        rows.append([name, *(f"{a:.2f} ({b:.2f})" for a, b in zip(ours, published, strict=True))])
        grid, title = torch.stack(shown), f"{name}: {', '.join(settings)}"
        sheet = draw_sheet(grid[:, 0], grid[:, 1:].flatten(0, 1), title)
        Image.fromarray(sheet).save(options.out / f"{name.replace(' ', '_')}.png")
    lead = paragraph(f"Mean LPIPS over {options.pictures} edits, with the paper's in brackets.")
    print(Report(lead, table(["Scene", *settings], rows)).markdown())


if __name__ == "__main__":
    main()
