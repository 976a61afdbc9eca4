"""The causal diagram: factors joined by arrows and by `<->`.

The backdoor set: what the prompts must name for an edit to keep what it should.

Every factor is a cause of the picture, so there is nothing to search. With X the changed factors
and hidden factors projected out, a set B is valid exactly when required <= B <= allowed:

    allowed  = labelled - X - descendants(X)
    required = district(X) + causes(district(X)) - X
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import networkx as nx

from ..errors import CausalError, did_you_mean
from ..text.phrasing import fold, listed
from .factor import Factor
from .names import without_article
from .rulebook import Rulebook, on_intervals


@dataclass(frozen=True)
class Graph:
    """Factors by name: causes before effects, then alphabetical, however the graph was written."""

    factors: Mapping[str, Factor]
    warnings: tuple[str, ...] = field(default=(), compare=False)
    """What may be a slip in the text that it was read from."""

    @classmethod
    def of(cls, factors: Iterable[Factor]) -> "Graph":
        """Put the factors in order. Raises networkx's NetworkXUnfeasible for a cycle."""
        named = {factor.name: factor for factor in factors}
        layers = nx.topological_generations(cls(named).directed)
        return cls({name: named[name] for layer in layers for name in sorted(layer, key=fold)})

    @property
    def arrows(self) -> list[tuple[str, str]]:
        return [(cause, name) for name, factor in self.factors.items() for cause in factor.causes]

    @property
    def links(self) -> list[tuple[str, str]]:
        """The `<->` pairs, each once."""
        pairs = ((a, b) for a, factor in self.factors.items() for b in factor.partners)
        return [(a, b) for a, b in pairs if fold(a) < fold(b)]

    @cached_property
    def directed(self) -> nx.DiGraph:
        directed = nx.DiGraph()
        directed.add_nodes_from(self.factors)
        directed.add_edges_from(self.arrows)
        return nx.freeze(directed)

    @cached_property
    def subjects(self) -> dict[str, str]:
        """Each factor's subject, or "" for the whole picture. An effect shares its causes'."""
        found: dict[str, str] = {}
        for name, factor in self.factors.items():
            inherited = {found[cause] for cause in factor.causes} - {""}
            found[name] = factor.subject or (min(inherited) if len(inherited) == 1 else "")
        return found

    @cached_property
    def conditional(self) -> set[str]:
        """The factors that only verbs speak of. Each matters in some pictures alone."""

        def has_only_verbs(name: str) -> bool:
            rules = self.factors[name].rules
            return bool(rules) and all(rule.verb for rule in rules)

        return {
            name
            for name, factor in self.factors.items()
            if not factor.partners
            and (
                has_only_verbs(name) if factor.causes else self.directed[name] and not factor.rules
            )
            and all(map(has_only_verbs, self.directed[name]))
        }

    def find(self, name: str) -> Factor | None:
        return self._spellings.get(fold(name))

    def factor(self, name: str, place: str) -> Factor:
        """The factor of that name in any spelling, or an error that starts with `place`."""
        factor = self.find(name)
        if factor is None:
            fix = did_you_mean(name, self.factors) or f" The graph has {listed(self.factors)}."
            cause = f" The graph also has a warning. {self.warnings[0]}" if self.warnings else ""
            raise CausalError(f'{place}: there is no factor "{name}".{fix}{cause}')
        return factor

    def rulebook(self, name: str) -> Rulebook:
        factor = self.factors[name]
        causes = {cause: self.factors[cause].values for cause in factor.causes}
        return Rulebook(on_intervals(factor, self.factors), causes)

    def ordered(self, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted(names, key=self._ranks.__getitem__))

    def descendants(self, names: Collection[str]) -> set[str]:
        """What the factors cause, directly or not, other than themselves."""
        return reachable(names, self.directed.successors) - set(names)

    def with_ancestors(self, names: Iterable[str]) -> set[str]:
        return reachable(names, lambda name: self.factors[name].causes)

    def district(self, names: Iterable[str], within: Collection[str] | None = None) -> set[str]:
        """The factors and all that chains of `<->` join to them, without leaving `within`."""
        inside = self.factors if within is None else within
        return reachable(
            names, lambda name: (p for p in self.factors[name].partners if p in inside)
        )

    def causes_of(self, names: Iterable[str]) -> set[str]:
        return {cause for name in names for cause in self.factors[name].causes}

    def classes_of(self, facts: Mapping[str, str]) -> dict[str, str]:
        """The facts as chances know them, with each number replaced by its interval."""
        return {name: self.factors[name].class_of(value) for name, value in facts.items()}

    def with_values(self, *assignments: Mapping[str, str]) -> "Graph":
        """The graph in which factors with an open list of values also know these."""
        factors = dict(self.factors)
        for assignment in assignments:
            for name, value in assignment.items():
                factors[name] = factors[name].with_values([value])
        return self if factors == self.factors else replace(self, factors=factors)

    def renamed(self, names: Mapping[str, str]) -> "Graph":
        """The graph with new names for some factors, wherever they are mentioned."""

        def now(name: str) -> str:
            return names.get(name, name)

        def renamed(factor: Factor) -> Factor:
            rules = (
                replace(
                    rule,
                    conditions={now(cause): values for cause, values in rule.conditions.items()},
                    negated=frozenset(map(now, rule.negated)),
                )
                for rule in factor.rules
            )
            causes, partners = tuple(map(now, factor.causes)), tuple(map(now, factor.partners))
            return replace(
                factor, name=now(factor.name), causes=causes, partners=partners, rules=tuple(rules)
            )

        return Graph.of(map(renamed, self.factors.values()))

    def latent_projection(self, hidden: Collection[str]) -> "Graph":
        """Remove these factors, replacing paths through them by arrows and `<->`."""
        if not hidden:
            return self
        # A factor's sources are itself and the hidden factors that reach it through hidden ones.
        sources: dict[str, set[str]] = {}
        for name, factor in self.factors.items():
            sources[name] = {name}.union(*(sources[c] for c in factor.causes if c in hidden))
        kept = sorted(set(self.factors).difference(hidden), key=fold)

        def projected(name: str) -> Factor:
            own = sources[name]
            shared = own.union(*(self.factors[source].partners for source in own))
            causes = sorted(self.causes_of(own).difference(hidden), key=fold)
            partners = (o for o in kept if o != name and not shared.isdisjoint(sources[o]))
            return replace(self.factors[name], causes=tuple(causes), partners=tuple(partners))

        return Graph.of(map(projected, kept))

    @cached_property
    def _spellings(self) -> dict[str, Factor]:
        """The factor "a dark sky" is also found as "dark sky"."""
        bare = {fold(without_article(name)): factor for name, factor in self.factors.items()}
        return bare | {fold(name): factor for name, factor in self.factors.items()}

    @cached_property
    def _ranks(self) -> dict[str, int]:
        return {name: rank for rank, name in enumerate(self.factors)}


def reachable(starts: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    """The transitive closure of `starts` under `neighbours`, including the starts."""
    found = set(starts)
    waiting = list(found)
    while waiting:
        new = set(neighbours(waiting.pop())) - found
        found |= new
        waiting.extend(new)
    return found


@dataclass(frozen=True)
class Backdoor:
    allowed: tuple[str, ...]
    """The labelled factors that do not follow the change. An edit names these, valid or not."""
    descendants: tuple[str, ...]
    unlabelled: tuple[str, ...]
    """Required factors that the facts must state."""
    entangled: tuple[str, ...]
    """Required factors that follow the change, which no label can fix."""
    reasons: Mapping[str, str]
    """Why each required factor is required, as words that follow its name."""

    @property
    def valid(self) -> bool:
        return not self.unlabelled and not self.entangled

    @property
    def factors(self) -> tuple[str, ...] | None:
        """The largest valid set, which may be empty; None if no set is valid."""
        return self.allowed if self.valid else None


def find_backdoor(graph: Graph, changed: Collection[str], labelled: Collection[str]) -> Backdoor:
    seen = graph.latent_projection(
        {name for name, factor in graph.factors.items() if factor.hidden}
    )
    descendants = seen.descendants(changed)
    district = seen.district(changed)
    required = (district | seen.causes_of(district)).difference(changed)
    allowed = set(labelled).difference(changed, descendants)
    return Backdoor(
        allowed=graph.ordered(allowed),
        descendants=graph.ordered(descendants),
        unlabelled=graph.ordered(required - allowed - descendants),
        entangled=graph.ordered(required & descendants),
        reasons={name: _reason(seen, name, changed, district) for name in graph.ordered(required)},
    )


def _reason(graph: Graph, name: str, changed: Collection[str], district: set[str]) -> str:
    effects = list(graph.directed.successors(name))
    if caused := [effect for effect in effects if effect in changed]:
        return f"causes {listed(caused)}"
    if partners := [partner for partner in graph.factors[name].partners if partner in changed]:
        return f"goes together with {listed(partners)}"
    through = name if name in district else next(e for e in effects if e in district)
    tied = f"is tied by <-> to {listed(graph.ordered(graph.district([through]) & set(changed)))}"
    return tied if through == name else f"causes {through}, which {tied}"
