"""Facts left by earlier edits: which still apply, and which a change ends (sunshine ends rain)."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ..graph import Facts, facts_text, read_facts, read_graph, to_text
from ..graph.facts import parse_pairs
from ..text.phrasing import fold
from .catalogue import Catalogue, LibraryEntry
from .request import Request
from .sentences.constraints import Constraints

_RELATIVE_VALUES = ("before", "after", "unmoved", "moved")


def lasting_facts(facts: Facts) -> dict[str, str]:
    """Drop those such as `change = after`, which mean something else in each sentence's graph."""
    return {name: value for name, value in facts.items() if value not in _RELATIVE_VALUES}


def causes_ended_by(
    request: Request, earlier: Sequence[Facts], catalogue: Catalogue
) -> list[LibraryEntry]:
    """Return the causes that some picture's earlier facts show, and that the change rules out."""
    graph = request.world.graph
    if Constraints(graph.sentence).clauses:  # It may keep that very thing.
        return []
    change = {fold(n): fold(value) for n, value in parse_pairs(request.change, graph, "Change")}
    decided = {*request.changed, *request.held, *graph.descendants(request.changed)}
    wanted = [c for c in catalogue.causes.values() if change.get(c.factor) == c.value]
    rivals = {rival.factor: rival for cause in wanted for rival in catalogue.rivals(cause)}
    return [
        rival
        for name, rival in rivals.items()
        if name not in decided and any(facts.get(name) == rival.value for facts in earlier)
    ]


def also_ending(request: Request, cause: LibraryEntry, catalogue: Catalogue) -> Request:
    """Extend a request so that it also undoes a cause, with all of that cause's effects."""
    graph = request.world.graph
    lines = to_text(graph).splitlines()
    if cause.factor not in graph.factors or not graph.descendants([cause.factor]):
        # `rainy` is written as `weather = rainy`, since the graph may have a value of that name.
        names = "|".join(map(re.escape, (cause.factor, cause.value)))
        start = re.compile(rf"^(?:{names})(?=,| (?:brings|ends|may bring):)")
        new = (line for line in cause.graph_lines if not graph.find(line.partition(":")[0]))
        lines += [start.sub(cause.header("change"), line) for line in new]
    graph = read_graph(catalogue.graph_text(lines))
    undoing = read_facts({cause.factor: cause.usual_value}, graph, "Change")
    change = dict(parse_pairs(request.change, graph, "Change")) | undoing
    return replace(request, world=replace(request.world, graph=graph), change=facts_text(change))
