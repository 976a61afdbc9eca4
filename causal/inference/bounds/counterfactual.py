"""Turns a counterfactual question into independent parts, each a product of mechanisms.

A factor can appear twice: as it is, and as it would be after the change. Both copies answer to
the same mechanism, which is what ties the two worlds together.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import networkx as nx

from ...graph import Graph
from ...graph.diagram import reachable
from ..chances import Assignment, Chances
from ..change import Variable, downstream

Term = Variable | int
"""A value to sum over, or the code of one that is known."""


class Copy(NamedTuple):
    """A factor in one of the two worlds."""

    name: str
    inputs: tuple[Term, ...]
    output: Term
    wanted: int | None
    """The value that the query asks of it."""


@dataclass(frozen=True)
class Mechanism:
    """One factor, or a district of factors that share what is unobserved about them."""

    inputs: Mapping[str, tuple[str, ...]]
    """The members in order, each with the factors that it responds to."""
    copies: tuple[Copy, ...]

    @property
    def variables(self) -> list[Variable]:
        terms = (term for copy in self.copies for term in (*copy.inputs, copy.output))
        return list(dict.fromkeys(term for term in terms if isinstance(term, Variable)))


Part = tuple[Mechanism, ...]
"""Mechanisms that share variables, causes first. The bound is the product of the parts' bounds."""


def is_asked(part: Part) -> bool:
    return any(copy.wanted is not None for mechanism in part for copy in mechanism.copies)


class Counterfactual:
    """P(query after the change | facts). The query names no factor that the change sets."""

    def __init__(
        self, chances: Chances, facts: Assignment, change: Assignment, query: Assignment
    ) -> None:
        self.chances, self.facts, self.change, self.query = chances, facts, change, query
        self.graph = graph = chances.graph
        reached = downstream(graph, facts, change)
        self.moved = reachable(
            reached.intersection(query), lambda n: reached.intersection(graph.factors[n].causes)
        )
        self.ancestral = graph.with_ancestors([*facts, *query])
        # Other members of a district carry information too, if a table has them.
        self.whole = self.ancestral | chances.tabled

    def parts(self, scope: set[str]) -> list[Part]:
        """The parts, when only the factors in `scope` are taken into account."""
        by_first = {next(iter(m.inputs)): m for m in self._mechanisms(scope)}
        mechanisms = [by_first[name] for name in self.graph.ordered(by_first)]
        sources = {copy.output: at for at, m in enumerate(mechanisms) for copy in m.copies}
        needs = nx.DiGraph()
        needs.add_nodes_from(reversed(range(len(mechanisms))))
        for at, mechanism in enumerate(mechanisms):
            pairs = (sorted((at, sources[variable])) for variable in mechanism.variables)
            needs.add_edges_from((late, early) for early, late in pairs if early != late)
        # Depth first, a variable is summed out soon after it appears.
        order = {at: place for place, at in enumerate(nx.dfs_postorder_nodes(needs))}
        groups = (sorted(g, key=order.__getitem__) for g in nx.weakly_connected_components(needs))
        return [tuple(mechanisms[at] for at in group) for group in groups]

    def _mechanisms(self, scope: set[str]) -> Iterator[Mechanism]:
        graph, chances = self.graph, self.chances
        moving = graph.district(self.moved, scope)

        def inputs(name: str) -> tuple[str, ...]:
            return graph.factors[name].causes if name in moving else chances.given(name, scope)

        copied = graph.causes_of(self.moved).union(self.query).difference(self.moved, self.change)
        changed_by_verbs = self.moved.intersection(chances.verbs)  # They start from the old value.
        factual = reachable(copied.union(self.facts, changed_by_verbs), inputs)
        for district in _districts(graph, moving) + _districts(graph, factual - moving):
            if moving.isdisjoint(district) and chances.tabled.issuperset(district):
                # Only its observed distribution matters, and the table gives that one by one.
                yield from (self._mechanism({name: inputs(name)}, factual) for name in district)
            else:
                yield self._mechanism({n: graph.factors[n].causes for n in district}, factual)

    def _mechanism(self, inputs: Mapping[str, tuple[str, ...]], factual: set[str]) -> Mechanism:
        copies = []
        for name, causes in inputs.items():
            wanted = self.query.get(name)
            if name in factual:
                asked = None if name in self.moved else wanted
                copies.append(Copy(name, tuple(map(self._now, causes)), self._now(name), asked))
            if name in self.moved:
                after = tuple(map(self._after, causes))
                copies.append(Copy(name, after, Variable(name, True), wanted))
        return Mechanism(inputs, tuple(copies))

    def _now(self, name: str) -> Term:
        return self.facts.get(name, Variable(name, False))

    def _after(self, name: str) -> Term:
        """A moved cause that the query fixes is as good as known: no other value scores."""
        if name in self.moved:
            return self.query.get(name, Variable(name, True))
        return self.change.get(name, self._now(name))


def _districts(graph: Graph, names: set[str]) -> list[tuple[str, ...]]:
    return list(dict.fromkeys(graph.ordered(graph.district([name], names)) for name in names))
