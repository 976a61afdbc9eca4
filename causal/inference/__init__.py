"""Chances from rules and tables, bounds on counterfactuals, and drawing consequences."""

from ..errors import requires

with requires("networkx", "scipy"):
    from .bounds.queries import Bound, ImpossibleFacts, bound, bounds_report, descendant_bounds
    from .chances import Table
    from .tables.reading import read_table
    from .world import World
