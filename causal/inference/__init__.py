"""Chances from rules and tables, bounds on counterfactuals, and drawing consequences."""

from .bounds import Bound, ImpossibleFacts, bound, bounds_report, descendant_bounds
from .table import Table
from .table_reading import read_table
from .world import World

__all__ = [
    "Bound",
    "ImpossibleFacts",
    "Table",
    "World",
    "bound",
    "bounds_report",
    "descendant_bounds",
    "read_table",
]
