"""Turns a counterfactual question into independent parts, each a product of mechanisms.

A factor can appear twice: as it is, and as it would be after the change. Both copies answer to
the same mechanism, which is what ties the two worlds together.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import networkx as nx

from ...graph.diagram import reachable
from ..chances import Assignment, ChanceRow, Chances, Gap, chance_range
from ..change import Variable, downstream
from ..verbs import SetChances

Term = Variable | int  # a value to sum over, or the code of one that is known
CodedSetChances = list[tuple[list[int], float]]  # SetChances, with codes for the values


class Copy(NamedTuple):
    """A factor in one of the two worlds."""

    name: str
    inputs: tuple[Term, ...]
    output: Term
    wanted: int | None  # the value that the query asks of it


class Slot(NamedTuple):
    """A factor under one setting of its inputs: one entry of its response function."""

    name: str
    setting: tuple[int, ...]


@dataclass(frozen=True)
class Mechanism:
    """One factor, or a district of factors that share what is unobserved about them."""

    chances: Chances
    inputs: Mapping[str, tuple[str, ...]]  # the members in order, with what each responds to
    copies: tuple[Copy, ...]

    @property
    def is_single(self) -> bool:
        """Whether it has one member."""
        return len(self.inputs) == 1

    @property
    def has_verbs(self) -> bool:
        """Whether a `brings` or `ends` rule sets any member."""
        return not self.chances.verbs.keys().isdisjoint(self.inputs)

    @property
    def is_queried(self) -> bool:
        """Whether the query asks about any of its copies."""
        return any(copy.wanted is not None for copy in self.copies)

    @cached_property
    def variables(self) -> list[Variable]:
        """The unknown inputs and outputs of its copies."""
        terms = (term for copy in self.copies for term in (*copy.inputs, copy.output))
        return list(dict.fromkeys(term for term in terms if isinstance(term, Variable)))

    def setting(self, slot: Slot) -> dict[str, int]:
        """Return a slot's inputs by name."""
        return dict(zip(self.inputs[slot.name], slot.setting, strict=True))

    def row(self, slot: Slot) -> ChanceRow:
        """Return the chance of each value in a slot."""
        return self.chances.row(slot.name, self.setting(slot))

    def gaps(self, slots: Iterable[Slot]) -> tuple[Gap, ...]:
        """Describe the chances that these slots lack. A factor with verbs needs none."""
        lacking = (s for s in slots if None in self.row(s) and s.name not in self.chances.verbs)
        return tuple(self.chances.gap(slot.name, self.setting(slot)) for slot in lacking)

    def tian_pearl(self, old: Slot, was: int, new: Slot, wanted: int) -> tuple[float, float]:
        """Bound P(new = wanted | old = was) as Tian and Pearl (2000) do.

        With p = P(old = was) and q = P(new = wanted), it is max(0, (p + q - 1) / p) to
        min(1, q / p). A missing chance is taken at its worst case.
        """
        p = chance_range(self.row(old), was)[0]
        least_q, most_q = chance_range(self.row(new), wanted)
        if p == 0:
            return float(least_q == 1), float(most_q > 0)
        return max(0.0, 1 - (1 - least_q) / p), min(1.0, most_q / p)

    def transition(self, old: Slot, was: int, new: Slot) -> CodedSetChances:
        """Return what a factor with verbs becomes, if it had the value `was` in the old slot."""
        shares = self.chances.transition(old.name, self.setting(old), was, self.setting(new))
        if shares is not None:
            return self.encode(old.name, shares)
        values = self.chances.codes(old.name)
        ends = [self.tian_pearl(old, was, new, value) for value in values]
        open_part = [value for value in values if ends[value][1]], 1 - sum(low for low, _ in ends)
        return [*(([value], ends[value][0]) for value in values), open_part]

    def encode(self, name: str, shares: SetChances) -> CodedSetChances:
        """Convert the sets of a member's values to codes."""
        values = self.chances.values[name]
        return [(sorted(map(values.index, each)), share) for each, share in shares.items()]


Part = tuple[Mechanism, ...]
"""Mechanisms that share variables, causes first. The bound is the product of the parts' bounds."""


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
        """Split the question into independent parts, using only the factors in `scope`."""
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
            return (
                graph.factors[name].causes
                if name in moving
                else chances.conditioning_set(name, scope)
            )

        copied = graph.causes_of(self.moved).union(self.query).difference(self.moved, self.change)
        changed_by_verbs = self.moved.intersection(chances.verbs)  # They start from the old value.
        factual = reachable(copied.union(self.facts, changed_by_verbs), inputs)
        unmoved = factual - moving
        for district in graph.districts(moving, moving) + graph.districts(unmoved, unmoved):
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
        return Mechanism(self.chances, inputs, tuple(copies))

    def _now(self, name: str) -> Term:
        return self.facts.get(name, Variable(name, False))

    def _after(self, name: str) -> Term:
        """Return a cause's term after the change. If the query fixes it, no other value counts."""
        if name in self.moved:
            return self.query.get(name, Variable(name, True))
        return self.change.get(name, self._now(name))
