"""The facts that earlier edits left, and which of them a change ends, as sunshine does rain."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from ...errors import CausalError
from ...graph import Facts, Graph, facts_text, read_facts, read_graph, to_text
from ...graph.facts import typed_pairs
from ...text.phrasing import fold
from ..catalogue import Catalogue, Entry
from ..request import Request

_PLAIN_CHANGE = re.compile(r"change(?: \d+)?")


def fitting(facts: Facts, graph: Graph) -> dict[str, str]:
    """Those that this graph has a factor and a value for."""
    found: dict[str, str] = {}
    for name, value in facts.items():
        with suppress(CausalError):
            found |= read_facts({name: value}, graph, "Facts") if graph.find(name) else {}
    return found


def lasting(facts: Facts) -> dict[str, str]:
    """Without a draft's plain changes, whose factor means something else in the next draft."""
    return {n: v for n, v in facts.items() if not (v == "after" and _PLAIN_CHANGE.fullmatch(n))}


def ended_by(request: Request, left: Sequence[Facts], catalogue: Catalogue) -> list[Entry]:
    """The causes that some picture was `left` with, and that cannot hold after the change."""
    graph = request.world.graph
    pairs = typed_pairs(request.change, graph, "Change")
    change = {fold(name): fold(value) for name, value in pairs}
    decided = {*request.changed, *request.held, *graph.descendants(request.changed)}
    wanted = [c for c in catalogue.causes.values() if change.get(c.factor) == c.value]
    rivals = {rival.factor: rival for cause in wanted for rival in catalogue.rivals(cause)}
    return [
        rival
        for name, rival in rivals.items()
        if name not in decided and any(facts.get(name) == rival.value for facts in left)
    ]


def with_ending(request: Request, cause: Entry, catalogue: Catalogue) -> Request:
    """The request, which also takes the cause back to its `facts`, with all that it brought."""
    graph = request.world.graph
    lines = [*to_text(graph).splitlines(), *_new_lines(cause, request)]
    graph = read_graph(catalogue.completed(lines))
    back = read_facts({cause.factor: way_back(cause)}, graph, "Change")
    change = dict(typed_pairs(request.change, graph, "Change")) | back
    return replace(request, world=replace(request.world, graph=graph), change=facts_text(change))


def way_back(cause: Entry) -> str:
    return cause.one("facts").partition("=")[2].strip()


def _new_lines(cause: Entry, request: Request) -> Iterator[str]:
    graph = request.world.graph
    is_there = cause.factor in graph.factors and graph.descendants([cause.factor])
    # In full, since the graph may have a value of the same name.
    start, asked = "|".join(map(re.escape, (cause.factor, cause.value))), cause.one("change")
    for line in () if is_there else cause.lines:
        if not graph.find(line.partition(":")[0]):
            yield re.sub(rf"^(?:{start})(?=,| (?:brings|ends|may bring):)", asked, line)
