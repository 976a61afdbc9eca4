"""Does the check on stray change tell planted faults from true counterfactuals, in the garden?

python -m benchmarks.strays
"""

import argparse
from collections.abc import Sequence
from statistics import fmean

import torch
from torch import Tensor

from causal import SCENES, World, load_model, make_plan, read_graph, stray_changes
from causal.graph import facts_text
from causal.judging.asked import ChangeWords
from causal.judging.stray import find_stray
from causal.models import garden
from causal.models.model import Model
from causal.text.report import Report, table

CASES = {
    "Umbrella added": ("sunny old no", "rainy old yes"),
    "Umbrella withheld": ("sunny young no", "rainy young no"),
    "Umbrella removed": ("rainy old yes", "sunny old no"),
    "Made young": ("sunny old no", "sunny young no"),
}
LEAST_MOVE, MOST_MOVE = 2 / 18, 8 / 18
"""The lady's place runs over 18 pixels."""


def planted(unnamed: Tensor, seed: int) -> dict[str, Tensor]:
    """The five unnamed numbers of each kind of edit. A new coat is any colour, even a near one."""
    fresh, moved, recoloured = (
        garden.sample_unnamed(len(unnamed), seed),
        unnamed.clone(),
        unnamed.clone(),
    )
    inwards = torch.where(unnamed[:, 0] < 0.5, 1, -1)
    moved[:, 0] += inwards * (LEAST_MOVE + (MOST_MOVE - LEAST_MOVE) * fresh[:, 0])
    recoloured[:, 2:] = fresh[:, 2:]
    planted = {"Lady moved": moved, "Coat changed": recoloured, "Drawn afresh": fresh}
    return {"True counterfactual": unnamed, **planted}


def flagged(model: Model | None, case: str, count: int, seed: int) -> dict[str, float]:
    old, new = (dict(zip(garden.VALUES, side.split(), strict=True)) for side in CASES[case])
    change = {
        name: value for name, value in new.items() if value != old[name] or name == "umbrella"
    }
    kinds = planted(garden.sample_unnamed(count, seed), seed + 1)
    world = World(read_graph(SCENES["garden"].graph))
    plan = make_plan(world, facts_text(old), facts_text(change), variations=len(kinds), seed=seed)
    values = torch.tensor([[each.index(new[name]) for name, each in garden.VALUES.items()]] * count)
    edited = torch.stack([garden.render(values, each) for each in kinds.values()], 1).flatten(0, 1)
    sources, asked = garden.pictures(old, count, seed), ChangeWords.of(world.graph, plan.rows[0])
    if model is None:
        pairs = zip(sources.repeat_interleave(len(kinds), 0), edited, strict=True)
        found = [find_stray(*pair, asked=asked) for pair in pairs]
    else:
        found = stray_changes(model, plan, sources, edited)
    return {
        kind: fmean(not each.passed for each in found[at :: len(kinds)])
        for at, kind in enumerate(kinds)
    }


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edits", type=int, default=100, help="for each cell")
    parser.add_argument("--seed", type=int, default=2000, help="thresholds were set below 100")
    parser.add_argument(
        "--no-model", action="store_true", help="find each edit's place without one"
    )
    options = parser.parse_args(arguments)
    model = None if options.no_model else load_model("garden")
    found = {case: flagged(model, case, options.edits, options.seed) for case in CASES}
    rows = [(case, *(f"{share:.0%}" for share in each.values())) for case, each in found.items()]
    print(Report(table(("Flagged", *next(iter(found.values()))), rows)).markdown())


if __name__ == "__main__":
    main()
