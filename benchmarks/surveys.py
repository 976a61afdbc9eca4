"""With no chances typed, do a survey and a default edit give consequences at their true rates?

python -m benchmarks.surveys

The survey uses the model's own judge. The edits have no judge, and are scored by a referee.
"""

import argparse
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from causal import SCENES, World, bound, edit, load_model, make_plan, read_graph, survey
from causal.graph import Graph, facts_text
from causal.judging.judge import Judge
from causal.judging.verdict import read_plan_factors
from causal.models import digits, garden
from causal.research.survey import Sampling
from causal.text.report import Report, table
from scripts.digits_data import mnist_handwriting

from .referee import GardenReferee, Referee
from .tasks import TASKS, Task

GARDEN_TASKS = tuple(
    Task(
        {"weather": "sunny", "age": age, "umbrella": "no"},
        change={"weather": "rainy"},
        kept=("age",),
        queries={f"Umbrella, {age}": {"umbrella": "yes"}},
    )
    for age in garden.VALUES["age"]
)
HEADER = ("Outcome", "True bound", "Measured", "Kept", "Survey passes", "Survey seconds")


def without_chances(graph: Graph) -> Graph:
    return Graph.from_factors(replace(factor, rules=()) for factor in graph.factors.values())


def measure(
    world: str, task: Task, referee: Judge, count: int, edits: int, seed: int
) -> Iterator[tuple[str, ...]]:
    model, truth = load_model(world), read_graph(SCENES[world].graph)
    given, do = facts_text(task.facts), facts_text(task.change)
    assert model.judge is not None
    graph, start = without_chances(truth), time.perf_counter()
    learnt = survey(graph, model.judge, model, count=count, given=given, do=do, seed=seed)
    cost = (
        f"{Sampling(model, graph, count, given=given, do=do).passes:,}",
        f"{time.perf_counter() - start:.0f}",
    )
    print(learnt.report, file=sys.stderr)
    plan = make_plan(learnt.world, given, do, pictures=edits // 8, variations=8, seed=seed)
    sources = (garden if world == "garden" else digits).pictures(task.facts, plan.pictures, seed)
    seen = read_plan_factors(plan, referee, edit(model, plan, sources).pictures)
    kept = fmean(all(each[name].shows(task.facts[name]) for name in task.kept) for each in seen)
    for label, query in task.queries.items():
        true = bound(World(truth), given=given, do=do, query=query)
        rate = fmean(all(each[k].shows(v) for k, v in query.items()) for each in seen)
        yield label, f"{true.lower:.3f} to {true.upper:.3f}", f"{rate:.3f}", f"{kept:.1%}", *cost


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=800, help="the survey's, for each setting")
    parser.add_argument("--edits", type=int, default=200, help="for each task, in eights")
    parser.add_argument("--seed", type=int, default=2000)
    parser.add_argument(
        "--worlds", nargs="+", choices=("digits", "garden"), default=["digits", "garden"]
    )
    parser.add_argument("--referee-steps", type=int, default=1500)
    options = parser.parse_args(arguments)
    rows: list[tuple[str, ...]] = []
    for world in options.worlds:
        referee: Judge = (
            GardenReferee.train(options.referee_steps)
            if world == "garden"
            else Referee.train(mnist_handwriting(), options.referee_steps)
        )
        for task in GARDEN_TASKS if world == "garden" else TASKS:
            rows += measure(world, task, referee, options.count, options.edits, options.seed)
    print(Report(table(HEADER, rows)).markdown())


if __name__ == "__main__":
    main()
