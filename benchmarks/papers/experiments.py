"""The papers' experiments on the digits world, through the product's own pipeline.

    python -m benchmarks.papers.experiments

Every score comes from the referee, never from the judge that chooses retries.
"""

import argparse
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import fmean

import torch
from PIL import Image
from torch import Tensor

from benchmarks.drawn_rates import drawn_rate
from causal.editing.interface import Editor
from causal.figures.canvas import BLUE, GREEN, RED, Drawing, canvas, pixels
from causal.inference import Bound, bound
from causal.judging.judge import Readings
from causal.judging.verdict import read_plan_factors
from causal.metrics.measuring import RoundTrips
from causal.metrics.rates import Rate
from causal.metrics.scores import Scores
from causal.models import digits
from causal.models.loading import load_model
from causal.models.model import Model
from causal.pipeline.edit import edit
from causal.pipeline.recipes import make_editor
from causal.pipeline.scoring import score, score_editor
from causal.text.report import Report, paragraph, table
from scripts.digits_data import mnist_handwriting

from ..referee import Referee
from ..tasks import DIAGRAM, TASKS, Task
from .editors import ENTRIES, Entry
from .rivals import RIVALS

TRIPS = RoundTrips(composition=1, reversibility=1, rows=10)
SHARES = ("Set 1", "Set 2", "Kept 1", "Kept 2", "Drawn 1", "Drawn 2")
MEANS = ("Composition", "Reversibility", "Passes")


@dataclass
class Outcome:
    rates: dict[str, Rate] = field(default_factory=dict)
    means: dict[str, list[float]] = field(default_factory=lambda: {name: [] for name in MEANS})

    def add_rates(self, task: Task, number: int, seen: Sequence[Readings]) -> None:
        wanted = {f"Set {number}": task.change, **task.queries}
        wanted[f"Kept {number}"] = {name: task.facts[name] for name in task.kept}
        self.rates |= {name: _rate(seen, [each] * len(seen)) for name, each in wanted.items()}

    def add_means(self, scores: Scores) -> None:
        for name, distance in zip(MEANS[:2], scores.distances[1:], strict=True):
            assert distance.editor is not None
            self.means[name].append(distance.editor)


@dataclass(frozen=True)
class Lab:
    model: Model
    referee: Referee
    handwriting: Tensor
    pictures: int
    variations: int
    seed: int

    def run(self, entry: Entry) -> Outcome:
        """The wrong diagrams are tried on task 1 alone, as in the paper."""
        outcome, lab = Outcome(), self
        if entry.most_pictures:
            lab = replace(self, pictures=min(self.pictures, entry.most_pictures), variations=1)
        for number, task in enumerate(TASKS if entry.diagram == DIAGRAM else TASKS[:1], 1):
            lab._run_task(entry, task, number, outcome)
        return outcome

    def run_rival(self, make: Callable[[Model], Editor]) -> Outcome:
        """A plain function is told every fact, and no consequence."""
        torch.manual_seed(self.seed)
        outcome, rival = Outcome(), make(self.model)
        for number, task in enumerate(TASKS, 1):
            plan = task.plan(self.pictures, self.variations, self.seed, is_drawn=False)
            source = digits.pictures(task.facts, self.pictures, self.seed, self.handwriting)
            scores = score_editor(rival, plan, source, trip_edits=TRIPS.rows)
            outcome.add_rates(task, number, read_plan_factors(plan, self.referee, scores.edited))
            outcome.add_means(scores)
        return outcome

    def _run_task(self, entry: Entry, task: Task, number: int, outcome: Outcome) -> None:
        model, named = self.model, entry.named or tuple(task.change)
        plan = task.plan(self.pictures, self.variations, self.seed, named, entry.diagram)
        source = digits.pictures(task.facts, self.pictures, self.seed, self.handwriting)
        result = edit(model, plan, source, entry.settings, judge=model.judge, retries=entry.retries)
        seen = read_plan_factors(plan, self.referee, result.pictures)
        outcome.add_rates(task, number, seen)
        if entry.steered:
            outcome.rates[f"Drawn {number}"] = _rate(seen, (row.drawn for row in plan.rows))
        editor = make_editor(model, plan, source, entry.settings)
        trips = replace(TRIPS, rows=2) if entry.most_pictures else TRIPS
        outcome.add_means(score(editor, model.vae, source, result.pictures, trips=trips))
        outcome.means["Passes"].append(result.passes / len(plan.rows))


def _rate(seen: Sequence[Readings], wanted: Iterable[Mapping[str, str]]) -> Rate:
    pairs = zip(seen, wanted, strict=True)
    return Rate(sum(all(s[k].shows(v) for k, v in w.items()) for s, w in pairs), len(seen))


def true_bounds() -> dict[str, tuple[Bound, float | None]]:
    """Each query's bound, and its exact rate under the model that steered edits are drawn from."""
    found = {}
    for task in TASKS:
        plan = task.plan(1, 1, 0)
        for name, query in task.queries.items():
            allowed = bound(plan.world, given=task.facts, do=task.change, query=query)
            found[name] = allowed, drawn_rate(plan, query)
    return found


def report(outcomes: Mapping[str, Outcome]) -> Report:
    bounds = true_bounds()

    def share(rate: Rate | None) -> str:
        return "" if rate is None else f"{rate.value:.3f}"

    def with_interval(rate: Rate | None) -> str:
        return "" if rate is None else "{} ({:.2f}-{:.2f})".format(share(rate), *rate.interval)

    rates = [[n, *(with_interval(o.rates.get(q)) for q in bounds)] for n, o in outcomes.items()]
    rates.append(["Bound", *(f"{b.lower:.3f} to {b.upper:.3f}" for b, _ in bounds.values())])
    rates.append(["The drawn model", *(f"{exact:.3f}" for _, exact in bounds.values())])
    others = [
        [
            name,
            *(share(o.rates.get(s)) for s in SHARES),
            *(f"{fmean(o.means[m]):.1f}" if o.means[m] else "" for m in MEANS),
        ]
        for name, o in outcomes.items()
    ]
    return Report(table(["Editor", *bounds], rates), table(["Editor", *SHARES, *MEANS], others))


def draw(outcomes: Mapping[str, Outcome]) -> Drawing:
    panels = {name: (each.lower, each.upper) for name, (each, _) in true_bounds().items()}
    panels["Kept 1"] = 0.95, 1.0
    titles = ("Q1: bar thickens", "Q2: bar reddens", "Q3: bar thins", "Ink and bar colour kept")
    with canvas(10, 1.2 + 0.28 * len(outcomes)) as figure:
        figure.set_layout_engine("constrained")
        row = figure.subplots(1, len(panels), sharey=True)
        for axes, (name, (lower, upper)), title in zip(row, panels.items(), titles, strict=True):
            axes.axvspan(lower, upper, color=BLUE, alpha=0.15, linewidth=0)
            for y, outcome in enumerate(outcomes.values()):
                if rate := outcome.rates.get(name):
                    inside = lower - 1e-9 <= rate.value <= upper + 1e-9
                    colour, marker = (GREEN, "o") if inside else (RED, "x")
                    axes.plot(rate.interval, (y, y), color=colour)
                    axes.plot(rate.value, y, marker, color=colour)
            axes.set_title(title, fontsize=10)
            axes.set(xlim=(-0.04, 1.04), ylim=(len(outcomes) - 0.5, -0.5))
            axes.set_yticks(range(len(outcomes)), list(outcomes))
            axes.grid(axis="y", alpha=0.3)
        legend = "Band: the bound, or 95% kept. Dot: inside it; cross: outside. Line: 95% interval."
        figure.supxlabel(legend, fontsize=9)
        return pixels(figure)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="The papers' experiments on the digits world.")
    parser.add_argument("--pictures", type=int, default=20, help="for each task")
    parser.add_argument("--variations", type=int, default=10)
    parser.add_argument("--seed", type=int, default=1000, help="settings were tuned below 100")
    parser.add_argument("--only", default="", help="run the editors whose name holds this")
    parser.add_argument("--referee-steps", type=int, default=1500)
    parser.add_argument("--figure", type=Path, default=Path("output/experiments.png"))
    options = parser.parse_args(arguments)
    handwriting = mnist_handwriting()
    referee = Referee.train(handwriting, options.referee_steps)
    lab = Lab(
        load_model("digits"),
        referee,
        handwriting,
        options.pictures,
        options.variations,
        options.seed,
    )
    runs = {entry.name: partial(lab.run, entry) for entry in ENTRIES}
    runs |= {name: partial(lab.run_rival, make) for name, make in RIVALS.items()}
    outcomes = {}
    for name, run in runs.items():
        if options.only in name:
            outcomes[name] = outcome = run()
            print(name, {k: r.value for k, r in outcome.rates.items()}, file=sys.stderr)
    edits = paragraph(f"{options.pictures * options.variations} edits a task, in most rows.")
    print((Report(edits) + report(outcomes)).markdown())
    options.figure.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(draw(outcomes)).save(options.figure)


if __name__ == "__main__":
    main()
