"""The part that each factor plays in an edit (Pan and Bareinboim 2025, theorem 1)."""

from collections.abc import Collection, Mapping
from enum import Enum

from ..graph import Graph


class Role(Enum):
    """What an edit does to a factor."""

    SET = "set"  # The change names it.
    STAYS = "stays"  # The change does not cause it.
    FOLLOWS = "follows"  # It descends from a factor that is set.


Roles = Mapping[str, Role]


def find_roles(graph: Graph, change: Collection[str]) -> Roles:
    """Return the role of each visible factor, in the graph's order."""
    descendants = graph.descendants(change)
    return {
        name: Role.SET if name in change else Role.FOLLOWS if name in descendants else Role.STAYS
        for name, factor in graph.factors.items()
        if not factor.hidden
    }


def with_role(roles: Roles, *wanted: Role) -> tuple[str, ...]:
    """Return the factors that have the first role, then those that have the next."""
    return tuple(name for role in wanted for name in roles if roles[name] is role)
