"""Choosing a consequence's value in one variation, in place of the one that was drawn."""

from dataclasses import replace

from ..editing.planned_edit import PlannedEdit
from ..errors import CausalError
from ..graph import Facts
from ..inference.consequences.drawing import Consequences
from ..inference.consequences.group import fixed_rng
from ..text.phrasing import listed
from .making import planner_for
from .plan import Plan


def switchable(plan: Plan, row: PlannedEdit) -> dict[str, list[str]]:
    """The values that each of the row's consequences can take. A number has one an interval."""
    graph = plan.world.graph
    names = graph.ordered(planner_for(plan.request, row.change).moving(row.facts))
    factors = (graph.factors[name] for name in names)
    return {
        each.name: [each.example_of(value, row.drawn.get(each.name)) for value in each.values]
        for each in factors
        if len(each.values) > 1
    }


def switched(plan: Plan, row: PlannedEdit, values: Facts) -> PlannedEdit:
    """What these values cause in turn takes its likeliest value. All else stays as drawn."""
    new = {name for name, value in values.items() if value != row.drawn.get(name)}
    if not new:
        return row
    graph, planner = plan.world.graph, planner_for(plan.request, row.change)
    if others := new - (moving := planner.moving(row.facts)):
        raise CausalError(
            f"again: {listed(graph.ordered(others))} does not follow from this change. Put it in "
            f"the change, or switch one of: {listed(graph.ordered(moving)) or 'nothing'}."
        )
    below = (graph.descendants(new) & row.drawn.keys()) - values.keys()
    drawn = {name: value for name, value in row.drawn.items() if name not in below} | dict(values)
    if below:
        causes = {n: v for n, v in drawn.items() if n in graph.with_ancestors(below)}
        following = Consequences(plan.world.chances, row.facts, {**row.change, **causes})
        (likeliest,), _ = following.draw(1, fixed_rng(), likeliest=True)
        for name in below & likeliest.keys():
            drawn[name] = graph.factors[name].example_of(likeliest[name], row.facts.get(name))
    drawn = {name: drawn[name] for name in graph.ordered(drawn)}
    return replace(planner.edit(row.facts, drawn, row.picture, row.variation), replaces=row)
