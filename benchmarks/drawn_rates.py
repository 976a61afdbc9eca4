"""The exact rate at which a plan draws an outcome, to hold beside the outcome's bound."""

import numpy as np

from causal.graph import Facts, read_facts
from causal.inference.budget import TooMuchWork
from causal.inference.change import reach_of
from causal.inference.consequences.drawing import Consequences
from causal.inference.consequences.group import Findings, fixed_rng
from causal.inference.consequences.network import LOST, UNKNOWN
from causal.planning.plan import Plan

POPULATION = 20_000


def drawn_rate(plan: Plan, query: str | Facts) -> float | None:
    """For the first picture, under the model that draws. None if the prompts leave it open."""
    graph, row = plan.world.graph, plan.rows[0]
    wanted = graph.classes_of(read_facts(query, graph, "Query"))
    is_drawn, expected = plan.request.descendants == "drawn", graph.classes_of(row.expected)
    moving = reach_of(plan.world, row.facts, row.change).moving if is_drawn else set()
    settled = wanted.keys() - moving
    if any(expected.get(name, wanted[name]) != wanted[name] for name in settled):
        return 0.0
    drawn = {name: value for name, value in wanted.items() if name in moving}
    named = all(value in graph.factors[name].values for name, value in drawn.items())
    if not named or not settled <= row.expected.keys():
        return None
    return _rate(Consequences(plan.world.chances, row.facts, row.change), drawn)


def _rate(consequences: Consequences, query: Facts) -> float | None:
    """Exact, unless it takes more than POPULATION outcomes at once: then that many sample it."""
    if not consequences.unquantified.isdisjoint(query):
        return None
    rate, wanted, findings = 1.0, consequences.chances.encode(query), Findings()
    for group in (group for group in consequences.groups(wanted) if group.outputs):
        try:
            population = group.population(POPULATION, POPULATION, fixed_rng(), findings)
        except TooMuchWork:
            return None
        values = population.members[:, list(group.outputs.values())]
        is_left_alone = [name in consequences.chances.verbs for name in group.outputs]
        if ((values == LOST) | ((values == UNKNOWN) & ~np.array(is_left_alone))).any():
            return None
        hits = (values == [wanted[name] for name in group.outputs]).all(axis=1)
        rate *= float(population.weights[hits].sum() / population.weights.sum())
    return rate
