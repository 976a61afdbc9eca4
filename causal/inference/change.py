"""A change to some factors, and what it reaches."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..errors import CausalError
from ..graph import Facts, Graph
from ..graph.diagram import reachable
from ..graph.facts import spelt, typed_pairs
from ..numeric.ranges import number_text, read_number
from ..text.phrasing import excerpt
from .numbers import untold
from .world import World


class Variable(NamedTuple):
    """A factor as it is now, or as it would be after the change."""

    name: str
    after: bool


def downstream(graph: Graph, facts: Mapping[str, object], change: Mapping[str, object]) -> set[str]:
    """What a change can reach. A factor that is set to its old value reaches nothing."""
    changed = [name for name, value in change.items() if facts.get(name) != value]
    reached = reachable(
        changed, lambda n: (e for e in graph.directed.successors(n) if e not in change)
    )
    return reached.difference(change)


def moving_factors(world: World, facts: Facts, change: Facts) -> set[str]:
    """What may differ after the change. A number acts by its interval if the chances say how."""
    graph = world.graph
    reached = downstream(graph, graph.classes_of(facts), graph.classes_of(change))
    has_numbers = any(graph.factors[name].scale for name in change)
    return reached | untold(world.chances, facts, change) if has_numbers else reached


def read_change(source: str | Facts, world: World, facts: Sequence[Facts] = ()) -> dict[str, str]:
    """`facts` has those of each picture, which `age = +30` and `age -= 30` count from."""
    pairs = typed_pairs(source, world.graph, "Change")
    change = spelt((_absolute(*pair, world.graph, facts) for pair in pairs), world.graph, "Change")
    if not change:
        raise CausalError("Change: say what to change, such as weather = rainy.")
    return change


def _absolute(name: str, value: str, graph: Graph, facts: Sequence[Facts]) -> tuple[str, str]:
    """In a list of values, `+5` is itself if it is one of them, or if the old one has a sign."""
    has_operator = name.endswith(("+", "-")) and not graph.find(name)
    name, step = (name[:-1], name[-1] + value) if has_operator else (name, value)
    factor = graph.factor(name, "Change")
    old = {each.get(factor.name, "") for each in facts}
    is_listed = factor.find(value) or any(each.startswith(("+", "-")) for each in old)
    if not has_operator and (
        not re.match(r"\+\s*\.?\d", value) or (is_listed and not factor.scale)
    ):
        if factor.scale and value.startswith("-") and not factor.find(value):
            raise CausalError(
                f"Change: {factor.name} cannot be {excerpt(value)}. To count down from its present "
                f"value, write {name} -= {excerpt(value[1:])}"
            )
        return name, value
    numbers = [n for n in map(read_number, [*old, step.replace(" ", "")]) if n is not None]
    if len(old) != 1 or len(numbers) != 2:
        raise CausalError(
            f"Change: {excerpt(step)} counts from the present {factor.name}, so both must be plain "
            "numbers, and the facts must give one number for all pictures. State it, or write "
            "the new value itself."
        )
    return name, number_text(numbers[0] + numbers[1])
