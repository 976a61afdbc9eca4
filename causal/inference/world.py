"""A graph together with the table, if any, that gives its chances."""

from dataclasses import dataclass, replace
from functools import cached_property

from ..errors import CausalError
from ..graph import CHANCE_WORDS, Factor, Facts, Graph
from ..graph.writing import percent
from ..text.phrasing import join_and, pluralize
from ..text.report import Block, Report, paragraph, table, warning
from .chances import Chances, Table, interval_notes


@dataclass(frozen=True)
class World:
    """A causal graph, and any table of observations that gives its chances."""

    graph: Graph  # with a table, this also has the values that were learnt from it
    table: Table | None = None

    def __post_init__(self) -> None:
        """Close the list of values of each factor that has a column."""
        if self.table is None:
            return
        factors = dict(self.graph.factors)
        for name, values in self.table.values.items():
            if name not in factors or (factors[name].closed and factors[name].values != values):
                raise CausalError(
                    f"The table was read for a graph with another {name}. Read it again."
                )
            factors[name] = replace(factors[name], values=values, closed=True)
        object.__setattr__(self, "graph", replace(self.graph, factors=factors))

    @cached_property
    def chances(self) -> Chances:
        """Each factor's conditional probabilities."""
        return Chances(self.graph, self.table)

    @property
    def warnings(self) -> tuple[str, ...]:
        """The `doubts`, and a notice of any rules that the table replaces."""
        tabled = self.table.values if self.table else ()
        unused = [name for name in tabled if self.graph.factors[name].rules]
        replaced = [f"The table replaces the rules for {join_and(unused)}."] if unused else []
        return (*self.doubts, *replaced)

    @property
    def doubts(self) -> tuple[str, ...]:
        """Warnings of likely mistakes in the graph's text or in the table."""
        return (*self.graph.warnings, *(self.table.warnings if self.table else ()))

    def with_values(self, *assignments: Facts) -> "World":
        """Return the world with these values added to the factors that have an open list."""
        graph = self.graph.with_values(*assignments)
        return self if graph is self.graph else World(graph, self.table)

    def report(self) -> Report:
        """Summarise the factors, their chances and the table for the user."""
        graph = self.graph
        counts = [pluralize(len(graph.factors), "factor"), pluralize(len(graph.arrows), "arrow")]
        if graph.links:
            counts.append(f"{pluralize(len(graph.links), 'pair')} joined by <->")
        notes = list(interval_notes(graph))
        if self.table:
            notes.append(f"The table has {pluralize(len(self.table.codes), 'row')}.")
            if self.table.ignored:
                notes.append(f"Columns that are not used: {join_and(self.table.ignored)}.")
        return Report(
            *map(warning, self.warnings),
            paragraph(f"The graph has {join_and(counts)}."),
            table(
                ["Factor", "Caused by", "Goes with", "Values", "Chances"],
                map(self._summary, graph.factors.values()),
            ),
            *chance_word_notes(graph),
            *map(paragraph, notes),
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


def chance_word_notes(graph: Graph) -> list[Block]:
    """Return a note that gives the percentage of each chance word that the rules use."""
    used = {rule.word for factor in graph.factors.values() for rule in factor.rules}
    meanings = [f'"{word}" is {percent(p)}' for word, p in CHANCE_WORDS.items() if word in used]
    return [paragraph(f"In the rules, {join_and(meanings)}.")] if meanings else []
