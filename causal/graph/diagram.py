"""The causal graph, with its arrows and `<->` links, and the backdoor sets of a change to it."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import networkx as nx

from ..errors import CausalError, did_you_mean
from ..text.phrasing import fold, join_and, without_article
from .factor import Factor, Rule
from .sentence import Sentence


@dataclass(frozen=True)
class Graph:
    """Factors by name: causes before effects, then alphabetical, however the graph was written."""

    factors: Mapping[str, Factor]
    warnings: tuple[str, ...] = field(default=(), compare=False)  # likely mistakes in its text

    @classmethod
    def from_factors(cls, factors: Iterable[Factor]) -> "Graph":
        """Sort factors into a graph. Raises networkx's NetworkXUnfeasible for a cycle."""
        named = {factor.name: factor for factor in factors}
        layers = nx.topological_generations(cls(named).directed)
        return cls({name: named[name] for layer in layers for name in sorted(layer, key=fold)})

    @property
    def arrows(self) -> list[tuple[str, str]]:
        """The (cause, effect) pairs."""
        return [(cause, name) for name, factor in self.factors.items() for cause in factor.causes]

    @property
    def links(self) -> list[tuple[str, str]]:
        """The `<->` pairs, each once."""
        return [(a, b) for a, f in self.factors.items() for b in f.partners if fold(a) < fold(b)]

    @cached_property
    def directed(self) -> nx.DiGraph:
        """The arrows as a frozen networkx graph. `directed[name]` holds a factor's effects."""
        directed = nx.empty_graph(self.factors, nx.DiGraph)
        directed.add_edges_from(self.arrows)
        return nx.freeze(directed)

    @cached_property
    def subjects(self) -> dict[str, str]:
        """Each factor's subject, or "" for the whole picture. An effect inherits its causes'."""
        found: dict[str, str] = {}
        for name, factor in self.factors.items():
            inherited = {found[cause] for cause in factor.causes} - {""}
            found[name] = factor.subject or (min(inherited) if len(inherited) == 1 else "")
        return found

    @cached_property
    def conditional(self) -> set[str]:
        """The factors that only `brings` and `ends` lines mention, which few pictures involve."""
        by_verbs = {n for n, f in self.factors.items() if f.rules and all(r.verb for r in f.rules)}
        roots = {n for n, f in self.factors.items() if self.directed[n] and not f.rules}
        return {
            name
            for name, factor in self.factors.items()
            if name in (by_verbs if factor.causes else roots)
            and by_verbs.issuperset(self.directed[name])
            and not factor.partners
        }

    @cached_property
    def sentence(self) -> Sentence:
        """The sentence that the graph was drafted from. It is empty if there is none."""
        said = (text for f in self.factors.values() for text in f.instructions.values())
        return next((text for text in said if isinstance(text, Sentence)), Sentence())

    def find(self, name: str) -> Factor | None:
        """Look a factor up in any letter case, with or without its article."""
        return self._spellings.get(fold(name))

    def factor(self, name: str, location: str) -> Factor:
        """Like `find`, but raise an error that starts with `location` if there is none."""
        factor = self.find(name)
        if factor is None:
            fix = did_you_mean(name, self.factors) or f" The graph has {join_and(self.factors)}."
            cause = f" The graph also has a warning. {self.warnings[0]}" if self.warnings else ""
            raise CausalError(f'{location}: there is no factor "{name}".{fix}{cause}')
        return factor

    def ordered(self, names: Iterable[str]) -> tuple[str, ...]:
        """Sort names into the graph's order."""
        return tuple(sorted(names, key=self._ranks.__getitem__))

    def descendants(self, names: Collection[str], blocked: Collection[str] = ()) -> set[str]:
        """Return what else the factors cause, directly or not, by paths that avoid `blocked`."""
        found = reachable(names, lambda name: (e for e in self.directed[name] if e not in blocked))
        return found.difference(names)

    def with_ancestors(self, names: Iterable[str]) -> set[str]:
        """Return the factors and all that causes them, directly or not."""
        return reachable(names, lambda name: self.factors[name].causes)

    def causes_of(self, names: Iterable[str]) -> set[str]:
        """Return the direct causes of the factors."""
        return {cause for name in names for cause in self.factors[name].causes}

    def district(self, names: Iterable[str], within: Collection[str]) -> set[str]:
        """Return the factors and all that chains of `<->` join to them without leaving `within`."""
        return reachable(names, lambda n: (p for p in self.factors[n].partners if p in within))

    def districts(self, names: Iterable[str], within: Collection[str]) -> list[tuple[str, ...]]:
        """Return the distinct districts of the factors, each in the graph's order."""
        return list(dict.fromkeys(self.ordered(self.district([name], within)) for name in names))

    def value_mentions(self, name: str) -> list[tuple[str, Rule]]:
        """Return each value of a factor that a rule sets or depends on, with that rule."""
        rules = (rule for effect in self.directed[name] for rule in self.factors[effect].rules)
        as_cause = [(value, rule) for rule in rules for value in rule.conditions.get(name, ())]
        return [(rule.value, rule) for rule in self.factors[name].rules] + as_cause

    def classes_of(self, facts: Mapping[str, str]) -> dict[str, str]:
        """Return the facts with each number replaced by the name of its interval."""
        return {name: self.factors[name].class_of(value) for name, value in facts.items()}

    def with_values(self, *assignments: Mapping[str, str]) -> "Graph":
        """Return the graph with these values added to the factors that have an open list."""
        factors = dict(self.factors)
        for assignment in assignments:
            factors |= {name: factors[name].with_values([v]) for name, v in assignment.items()}
        return self if factors == self.factors else replace(self, factors=factors)

    def renamed(self, names: Mapping[str, str]) -> "Graph":
        """Return the graph with new names for some factors, wherever they are mentioned."""

        def new(name: str) -> str:
            return names.get(name, name)

        def rename_rule(rule: Rule) -> Rule:
            conditions = {new(cause): values for cause, values in rule.conditions.items()}
            return replace(rule, conditions=conditions, negated=frozenset(map(new, rule.negated)))

        def rename_factor(old: Factor) -> Factor:
            causes, partners = tuple(map(new, old.causes)), tuple(map(new, old.partners))
            rules = tuple(map(rename_rule, old.rules))
            return replace(old, name=new(old.name), causes=causes, partners=partners, rules=rules)

        return Graph.from_factors(map(rename_factor, self.factors.values()))

    def latent_projection(self, hidden: Collection[str]) -> "Graph":
        """Remove these factors, replacing paths through them by arrows and `<->`."""
        if not hidden:
            return self
        # A factor's sources are itself and the hidden factors that reach it through hidden ones.
        sources: dict[str, set[str]] = {}
        for name, factor in self.factors.items():
            sources[name] = {name}.union(*(sources[c] for c in factor.causes if c in hidden))
        kept = sorted(set(self.factors).difference(hidden), key=fold)

        def project(name: str) -> Factor:
            own = sources[name]
            shared = own.union(*(self.factors[source].partners for source in own))
            causes = sorted(self.causes_of(own).difference(hidden), key=fold)
            partners = (o for o in kept if o != name and not shared.isdisjoint(sources[o]))
            return replace(self.factors[name], causes=tuple(causes), partners=tuple(partners))

        return Graph.from_factors(map(project, kept))

    @cached_property
    def _spellings(self) -> dict[str, Factor]:
        bare = {fold(without_article(name)): factor for name, factor in self.factors.items()}
        return bare | {fold(name): factor for name, factor in self.factors.items()}

    @cached_property
    def _ranks(self) -> dict[str, int]:
        return {name: rank for rank, name in enumerate(self.factors)}


def reachable(starts: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    """Return the transitive closure of `starts` under `neighbours`, including the starts."""
    found = set(starts)
    waiting = list(found)
    while waiting:
        new = set(neighbours(waiting.pop())) - found
        found |= new
        waiting.extend(new)
    return found


@dataclass(frozen=True)
class Backdoor:
    """What the prompts must name for an edit to keep what it should. See `find_backdoor`."""

    allowed: tuple[str, ...]  # labelled factors that do not follow the change; an edit names these
    descendants: tuple[str, ...]
    unlabelled: tuple[str, ...]  # required factors that the facts do not state
    entangled: tuple[str, ...]  # required factors that follow the change, which no label can fix
    reasons: Mapping[str, str]  # why each required factor is required, as words after its name

    @property
    def valid(self) -> bool:
        """Whether `allowed` is a backdoor set."""
        return not self.unlabelled and not self.entangled

    @property
    def factors(self) -> tuple[str, ...] | None:
        """The largest valid set, which may be empty; None if no set is valid."""
        return self.allowed if self.valid else None


def find_backdoor(graph: Graph, changed: Collection[str], labelled: Collection[str]) -> Backdoor:
    """Find the backdoor sets for a change, given the factors that the facts state.

    Every factor is a cause of the picture, so there is nothing to search. With X the changed
    factors and hidden factors projected out, a set B is valid exactly if required <= B <= allowed:

        allowed  = labelled - X - descendants(X)
        required = district(X) + causes(district(X)) - X
    """
    observed = graph.latent_projection({n for n, factor in graph.factors.items() if factor.hidden})
    descendants = observed.descendants(changed)
    district = observed.district(changed, observed.factors)
    required = (district | observed.causes_of(district)).difference(changed)
    allowed = set(labelled).difference(changed, descendants)
    return Backdoor(
        allowed=graph.ordered(allowed),
        descendants=graph.ordered(descendants),
        unlabelled=graph.ordered(required - allowed - descendants),
        entangled=graph.ordered(required & descendants),
        reasons={n: _why_required(observed, n, changed, district) for n in graph.ordered(required)},
    )


def _why_required(graph: Graph, name: str, changed: Collection[str], district: set[str]) -> str:
    if caused := [effect for effect in graph.directed[name] if effect in changed]:
        return f"causes {join_and(caused)}"
    if partners := [partner for partner in graph.factors[name].partners if partner in changed]:
        return f"goes together with {join_and(partners)}"
    through = next(each for each in (name, *graph.directed[name]) if each in district)
    joined = graph.ordered(graph.district([through], district).intersection(changed))
    tied = f"is tied by <-> to {join_and(joined)}"
    return tied if through == name else f"causes {through}, which {tied}"
