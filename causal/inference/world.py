"""A graph together with the table, if any, that gives its chances."""

from dataclasses import dataclass, replace
from functools import cached_property

from ..errors import CausalError
from ..graph import CHANCE_WORDS, Factor, Facts, Graph
from ..graph.writing import percent
from ..text.phrasing import join_and, pluralize
from ..text.report import Block, Report, paragraph, table, warning
from .chances import Chances, interval_notes
from .tables.table import Table


@dataclass(frozen=True)
class World:
    graph: Graph
    """With a table, this also has the values that were learnt from it."""
    table: Table | None = None

    def __post_init__(self) -> None:
        if self.table is not None:
            object.__setattr__(self, "graph", _with_table_values(self.graph, self.table))

    @cached_property
    def chances(self) -> Chances:
        return Chances(self.graph, self.table)

    @property
    def warnings(self) -> tuple[str, ...]:
        tabled = self.table.values if self.table else ()
        unused = [name for name in tabled if self.graph.factors[name].rules]
        replaced = [f"The table replaces the rules for {join_and(unused)}."] if unused else []
        return (*self.doubts, *replaced)

    @property
    def doubts(self) -> tuple[str, ...]:
        """What may be wrong with the graph's text or the table."""
        return (*self.graph.warnings, *(self.table.warnings if self.table else ()))

    def with_values(self, *assignments: Facts) -> "World":
        """The world in which factors with no declared values also know these."""
        graph = self.graph.with_values(*assignments)
        return self if graph is self.graph else World(graph, self.table)

    def report(self) -> Report:
        graph = self.graph
        counts = [pluralize(len(graph.factors), "factor"), pluralize(len(graph.arrows), "arrow")]
        if graph.links:
            counts.append(f"{pluralize(len(graph.links), 'pair')} joined by <->")
        return Report(
            *map(warning, self.warnings),
            paragraph(f"The graph has {join_and(counts)}."),
            table(
                ["Factor", "Caused by", "Goes with", "Values", "Chances"],
                map(self._summary, graph.factors.values()),
            ),
            *chance_word_notes(graph),
            *map(paragraph, interval_notes(graph)),
            *self._table_notes(),
        )

    def __str__(self) -> str:
        data = f", a table of {pluralize(len(self.table.codes), 'row')}" if self.table else ""
        return f"Causal graph: {join_and(self.graph.factors)}{data}"

    def _summary(self, factor: Factor) -> list[str]:
        rules = pluralize(len(factor.rules), "rule") if factor.rules else ""
        return [
            f"{factor.name} (hidden)" if factor.hidden else factor.name,
            *(join_and(names) for names in (factor.causes, factor.partners)),
            str(factor.scale or join_and(factor.values)),
            "table" if self.table and factor.name in self.table.values else rules,
        ]

    def _table_notes(self) -> list[Block]:
        if self.table is None:
            return []
        notes: list[Block] = [
            paragraph(f"The table has {pluralize(len(self.table.codes), 'row')}.")
        ]
        if self.table.ignored:
            notes.append(paragraph(f"Columns that are not used: {join_and(self.table.ignored)}."))
        return notes


def chance_word_notes(graph: Graph) -> list[Block]:
    """What the chance words that the rules use stand for."""
    used = {rule.word for factor in graph.factors.values() for rule in factor.rules}
    meanings = [f'"{word}" is {percent(p)}' for word, p in CHANCE_WORDS.items() if word in used]
    return [paragraph(f"In the rules, {join_and(meanings)}.")] if meanings else []


def _with_table_values(graph: Graph, data: Table) -> Graph:
    factors = dict(graph.factors)
    for name, values in data.values.items():
        if name not in factors or (factors[name].closed and factors[name].values != values):
            raise CausalError(f"The table was read for a graph with another {name}. Read it again.")
        factors[name] = replace(factors[name], values=values, closed=True)
    return replace(graph, factors=factors)
