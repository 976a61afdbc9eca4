"""A change to some factors, and what it reaches."""

from collections.abc import Mapping
from typing import NamedTuple

from ..errors import CausalError
from ..graph import Facts, Graph, read_facts
from ..graph.diagram import reachable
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


def read_change(source: str | Facts, world: World) -> dict[str, str]:
    change = read_facts(source, world.graph, "Change")
    if not change:
        raise CausalError("Change: say what to change, such as weather = rainy.")
    return change
