"""The backdoor set: what the prompts must name for an edit to keep what it should.

Every factor is a cause of the picture, so there is nothing to search. With X the changed factors
and hidden factors projected out, a set B is valid exactly when required <= B <= allowed:

    allowed  = labelled - X - descendants(X)
    required = district(X) + causes(district(X)) - X
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from ..text.phrasing import listed
from .diagram import Graph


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
