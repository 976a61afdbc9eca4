"""Does the forward-only theta update point the way that fp32 backpropagation's does?

    python -m benchmarks.papers.theta_sign

Along real edits of the digits model, every searched step of every picture is one pair. Each
precision computes its update from the same offset and theta, with its own source path.
"""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from causal.editing.diffusion import BDCLS, LatentEditor, Meter, Settings, ThetaSearch
from causal.editing.diffusion.backend import Loaded
from causal.editing.diffusion.batch import SamplerJob
from causal.editing.diffusion.bdcls import PathPoint, Step
from causal.editing.diffusion.conditioning import Theta
from causal.models import digits
from causal.models.loading import load_model
from causal.models.model import Model
from causal.pipeline.recipes import make_editor
from causal.text.report import Report, paragraph, table

from ..tasks import TASKS
from .settings import AUTHORS_SETTINGS, BACKPROP_SEARCH, QUICK_SEARCH

PRECISIONS = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
SETTINGS = (
    AUTHORS_SETTINGS,
    Settings(steps=30, cfg=2, skip=0, method=QUICK_SEARCH),
)
SMALLEST_UPDATE = 0.02
REFERENCE = "backpropagation"


@dataclass(frozen=True)
class Comparing(ThetaSearch):
    """The default search, which also notes the update that each precision would make."""

    denoisers: dict[str, Loaded] = field(default_factory=dict)
    updates: dict[str, list[Tensor]] = field(default_factory=dict)

    def improve(self, step: Step, first: Theta, nudged: bool) -> Tensor:
        theta = step.state.for_each_row(first)
        slopes = {REFERENCE: BACKPROP_SEARCH.gradient(step, theta, step.pull(nudged))}
        for name, model in self.denoisers.items():
            state = replace(step.state, model=model)
            here, there = (
                PathPoint(p.level, p.x, state.denoise(p.x, p.level, 0.0))
                for p in (step.here, step.there)
            )
            other = replace(step, state=state, here=here, there=there)
            slopes[name] = self.gradient(other, theta, other.pull(nudged))
        for name, slope in slopes.items():
            self.updates[name].append(-step.rate * slope.cpu())
        return super().improve(step, theta, nudged)


def denoiser(model: Model, editor: LatentEditor) -> Loaded:
    setup = replace(editor.setup, backend=model.backend)
    (only,) = SamplerJob.of(setup, editor.target, editor.steering).run(
        lambda state: state.model, Meter()
    )
    return only


def measure(
    pictures: int, seed: int, precisions: list[str], recipes: Sequence[Settings] = SETTINGS
) -> dict[str, Tensor]:
    exact = load_model("digits")
    models = {name: load_model("digits", dtype=PRECISIONS[name]) for name in precisions}
    updates: dict[str, list[Tensor]] = defaultdict(list)
    for settings in recipes:
        for task in TASKS:
            plan = task.plan(pictures, 1, seed, named=("digit", "ink"))
            editor = make_editor(exact, plan, digits.pictures(task.facts, pictures, seed), settings)
            denoisers = {name: denoiser(model, editor) for name, model in models.items()}
            assert isinstance(editor.method, BDCLS)
            quick = editor.method.search
            search = Comparing(quick.share, quick.iterations, denoisers=denoisers, updates=updates)
            replace(editor, method=replace(editor.method, search=search)).run()
    return {name: torch.cat(parts) for name, parts in updates.items()}


def report(updates: dict[str, Tensor]) -> Report:
    reference = updates[REFERENCE]
    large = reference.abs() > SMALLEST_UPDATE
    ratios = {name: (u / reference)[large] for name, u in updates.items() if name != REFERENCE}
    rows = [
        (
            name,
            f"{(r > 0).sum()} of {len(r)}",
            f"{(r > 0).float().mean():.1%}",
            f"{(r - 1).abs().median():.0%}",
        )
        for name, r in ratios.items()
    ]
    return Report(
        paragraph(f"{len(reference)} pairs, {large.sum()} with an update above {SMALLEST_UPDATE}."),
        table(("Forward passes in", "Same sign", "Share", "Median error in size"), rows),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Forward-only theta updates against backprop.")
    parser.add_argument("--pictures", type=int, default=4, help="for each task and setting")
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=list(PRECISIONS))
    arguments = parser.parse_args()
    print(report(measure(arguments.pictures, arguments.seed, arguments.precisions)).markdown())


if __name__ == "__main__":
    main()
