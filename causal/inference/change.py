"""A change to some factors, and what it reaches."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from ..errors import CausalError
from ..graph import Facts, Graph
from ..graph.diagram import reachable
from ..graph.facts import spelt, typed_pairs
from ..text.phrasing import excerpt
from .world import World

_NUMBER = re.compile(r"[-+]?[0-9]{1,12}(?:\.[0-9]{1,12})?")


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


def read_change(source: str | Facts, world: World, facts: Sequence[Facts] = ()) -> dict[str, str]:
    """`facts` has those of each picture, which `age = +30` and `age -= 30` count from."""
    pairs = typed_pairs(source, world.graph, "Change")
    change = spelt((_absolute(*pair, world.graph, facts) for pair in pairs), world.graph, "Change")
    if not change:
        raise CausalError("Change: say what to change, such as weather = rainy.")
    return change


def _absolute(name: str, value: str, graph: Graph, facts: Sequence[Facts]) -> tuple[str, str]:
    """`+5` is itself if it is a known value, or if the old value has a sign too."""
    has_operator = name.endswith(("+", "-")) and not graph.find(name)
    name, step = (name[:-1], name[-1] + value) if has_operator else (name, value)
    factor = graph.factor(name, "Change")
    old = {each.get(factor.name, "") for each in facts}
    is_signed = any(each.startswith(("+", "-")) for each in old)
    if not has_operator and (not re.match(r"\+\s*\d", value) or factor.find(value) or is_signed):
        return name, value
    numbers = [*old, step.replace(" ", "")]
    if len(old) != 1 or not all(map(_NUMBER.fullmatch, numbers)):
        raise CausalError(
            f"Change: {excerpt(step)} counts from the present {factor.name}, so both must be plain "
            "numbers, and the facts must give one number for all pictures. State it, or write "
            "the new value itself."
        )
    return name, f"{sum(map(Decimal, numbers), Decimal()).normalize():f}"
