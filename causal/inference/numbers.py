"""Chances know a number only by its interval. What follows from that, and how to say it."""

from collections.abc import Collection, Iterator

from ..graph import Facts, Graph
from ..graph.diagram import reachable
from ..text.phrasing import listed
from .chances import Chances


def untold(chances: Chances, facts: Facts, change: Facts) -> set[str]:
    """What a change inside one interval may move: the effects whose chances do not mention it."""
    graph = chances.graph

    def effects(name: str) -> Iterator[str]:
        return (effect for effect in graph.directed.successors(name) if effect not in change)

    def is_told(effect: str, cause: str) -> bool:
        rules = graph.factors[effect].rules
        return effect in chances.tabled or any(cause in rule.conditions for rule in rules)

    nudged = _nudged(graph, facts, change)
    return reachable((e for name in nudged for e in effects(name) if not is_told(e, name)), effects)


def same_interval_warnings(chances: Chances, facts: Facts, change: Facts) -> Iterator[str]:
    graph = chances.graph
    for name in _nudged(graph, facts, change):
        held = set(graph.directed.successors(name)) - untold(chances, facts, change) - set(change)
        if held:
            yield (
                f'The old and the new {name} are both in the interval "'
                f'{graph.factors[name].class_of(change[name])}", so the change does not affect '
                f"{listed(graph.ordered(held))}. If it should, put a threshold between them."
            )


def interval_notes(graph: Graph, among: Collection[str] | None = None) -> Iterator[str]:
    for name, factor in graph.factors.items():
        if factor.scale and graph.directed.degree(name) and (among is None or name in among):
            yield (
                f"Chances treat {name} as {len(factor.values)} intervals, cut at "
                f"{factor.scale.how_cut}: {'; '.join(factor.values)}. Numbers in one interval "
                "count as the same."
            )


def _nudged(graph: Graph, facts: Facts, change: Facts) -> list[str]:
    """The numbers that change, but stay in their interval."""
    new = graph.classes_of(change)
    changed = (name for name in change if facts.get(name, change[name]) != change[name])
    return [name for name in changed if graph.factors[name].class_of(facts[name]) == new[name]]
