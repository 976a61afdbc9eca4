"""Facts, boxes and places that hold for one photograph, which is known by a mark of its pixels."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..errors import CausalError
from ..graph import Facts, Graph
from ..graph.facts import parse_pairs
from ..graph.names import check_length
from ..pictures.source import Source
from ..planning.catalogue import Catalogue, builtin_catalogue
from ..planning.earlier_facts import applicable_facts
from ..planning.request import Request
from ..text.boxes import read_boxes, read_places


class Correction(NamedTuple):
    """What the artist has said of one photograph, as it was typed."""

    own: str = ""
    """Its facts. Those that a graph has no factor for wait for one that has."""
    box: str = ""
    places: str = ""

    def applied(self, source: Source, graph: Graph, masks: list[object]) -> Source:
        """`masks` are those that its places may name."""
        own = dict(parse_pairs(self.own, graph, "This photo"))
        places = read_places(self.places, masks) if self.places.strip() else {}
        return replace(
            source,
            facts={**source.facts, **applicable_facts(own, graph)},
            earlier={**source.earlier, **own},
            within={**read_boxes(self.box.splitlines()), **source.within},
            places={n: p for n, p in places.items() if not n or graph.find(n)} | {**source.places},
        )


@dataclass(frozen=True, eq=False)
class TiedRequest(Request):
    """A request that is planned on one node, and meets its photographs on another."""

    corrections: Mapping[str, Correction] = field(default_factory=dict)
    """By mark."""
    place_masks: list[object] = field(default_factory=list)
    catalogue: Callable[[], Catalogue] = builtin_catalogue
    disputed: dict[int, Facts] = field(default_factory=dict)
    """By picture, the facts that a judge denied when it was planned."""


def read_corrections(text: str) -> dict[str, Correction]:
    """A JSON object of marks, each with the fields of a `Correction`."""
    check_length(text, "corrections")
    try:
        found = {mark: Correction(**each) for mark, each in json.loads(text or "{}").items()}
        if all(isinstance(part, str) for each in found.values() for part in each):
            return found
    except (ValueError, TypeError, AttributeError, RecursionError):
        pass
    raise CausalError(
        "corrections is damaged. Only the diagram writes it: clear it, and run again."
    )
