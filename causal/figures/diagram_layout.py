"""A layered layout in which no line crosses a box (Sugiyama's method).

Positions are (along, across): causes come before effects along the flow. Each layer is a band
that holds only boxes and the straight lanes of lines that pass through. Lines bend between bands.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import inf, sqrt
from statistics import fmean

import numpy as np

from ..graph import Graph

Point = tuple[float, float]
Edge = tuple[str, str, str]
"""Two factors and `->` or `<->`."""

BOX_GAP, LANE, LAYER_GAP = 14.0, 7.0, 44.0
MAX_LANES = 6_000
SWEEPS = 8


@dataclass(frozen=True)
class Box:
    along: float
    across: float
    length: float
    breadth: float


@dataclass(frozen=True)
class Layout:
    boxes: Mapping[str, Box]
    curves: Mapping[Edge, Sequence[Point]]
    """A start, then three points for each cubic Bezier piece."""
    omitted: int
    """How many of the longest lines were left out, of a graph with too many to draw."""

    @property
    def extent(self) -> tuple[Point, Point]:
        """The least and the greatest corner."""
        points = [point for curve in self.curves.values() for point in curve]
        for box in self.boxes.values():
            points += [(box.along, box.across), (box.along + box.length, box.across + box.breadth)]
        along, across = zip(*points, strict=True)
        return (min(along), min(across)), (max(along), max(across))


class Layering:
    """Which layer each factor is in and their order there, neither of which depends on sizes."""

    def __init__(self, graph: Graph) -> None:
        self.depths = _depths(graph)
        self.loose = [name for name in graph.factors if name not in self.depths]
        edges = [(a, b, "->") for a, b in graph.arrows]
        edges += [(min(p, key=self._key), max(p, key=self._key), "<->") for p in graph.links]
        self.routes = self._routes(edges)
        self.omitted = len(edges) - len(self.routes)
        self.neighbours: dict[Hashable, list[Hashable]] = defaultdict(list)
        self.levels: dict[Hashable, int] = {}
        for (start, end, _), route in self.routes.items():
            self.levels |= {node: self.depths[start] + at for at, node in enumerate(route)}
            self.levels[end] = self.depths[end]
            for a, b in pairwise(route):
                self.neighbours[a].append(b)
                self.neighbours[b].append(a)
        self.levels.update(self.depths.items())
        self.layers = self._ordered()

    def _key(self, name: str) -> tuple[int, str]:
        return self.depths[name], name

    def _routes(self, edges: list[Edge]) -> dict[Edge, list[Hashable]]:
        """Each line's two ends, with a lane between them for every layer that it passes."""
        routes: dict[Edge, list[Hashable]] = {}
        lanes = 0
        for edge in sorted(edges, key=lambda e: self.depths[e[1]] - self.depths[e[0]]):
            passed = range(self.depths[edge[0]] + 1, self.depths[edge[1]])
            lanes += len(passed)
            if lanes <= MAX_LANES:
                routes[edge] = [edge[0], *((edge, level) for level in passed), edge[1]]
        return routes

    def _ordered(self) -> list[list[Hashable]]:
        """Sort each layer by where its neighbours are, back and forth, and keep the best."""
        layers: list[list[Hashable]] = [
            [] for _ in range(max(self.levels.values(), default=-1) + 1)
        ]
        for node, level in self.levels.items():
            layers[level].append(node)
        places = {
            node: (at + 0.5) / len(layer) for layer in layers for at, node in enumerate(layer)
        }
        tried = []
        for sweep in range(2 * SWEEPS):
            step = -1 if sweep % 2 else 1
            for layer in layers[::step]:
                layer.sort(key=lambda node: self._pull(node, step, places))
                places |= {node: (at + 0.5) / len(layer) for at, node in enumerate(layer)}
            tried.append((self._crossings(layers, places), [list(layer) for layer in layers]))
        return min(tried, key=lambda attempt: attempt[0])[1]

    def _pull(self, node: Hashable, step: int, places: Mapping[Hashable, float]) -> float:
        ahead = self.levels[node] + step
        behind = [places[other] for other in self.neighbours[node] if self.levels[other] != ahead]
        return fmean(behind or [places[node]])

    def _crossings(self, layers: list[list[Hashable]], places: Mapping[Hashable, float]) -> int:
        count = 0
        for layer in layers:
            pairs = ((a, b) for a in layer for b in self.neighbours[a])
            lines = [(places[a], places[b]) for a, b in pairs if self.levels[b] > self.levels[a]]
            starts, ends = np.array(lines).reshape(-1, 2).T
            count += int(((starts[:, None] < starts) & (ends[:, None] > ends)).sum())
        return count


def _depths(graph: Graph) -> dict[str, int]:
    """Each factor lies after its causes, and then as near to its effects as that allows."""
    depths: dict[str, int] = {}
    for name, factor in graph.factors.items():
        if factor.partners or graph.directed.degree(name):
            depths[name] = max((depths[cause] + 1 for cause in factor.causes), default=0)
    for name in reversed(depths):
        effects = [depths[effect] for effect in graph.directed.successors(name)]
        if len(effects) > len(graph.factors[name].causes):
            depths[name] = min(effects) - 1
    for name in depths:
        if not graph.directed.degree(name):
            depths[name] = min(depths[partner] for partner in graph.factors[name].partners)
    return depths


def lay_out(layering: Layering, sizes: Mapping[str, Point]) -> Layout:
    """Place boxes of these (length, breadth)."""
    breadths = {n: sizes[n][1] + BOX_GAP if isinstance(n, str) else LANE for n in layering.levels}
    middles = _middles(layering, breadths)
    _straighten(layering, breadths, middles)
    bands = _bands(layering, sizes, middles)
    boxes = {}
    for name, depth in layering.depths.items():
        (start, end), breadth = bands[depth], sizes[name][1]
        boxes[name] = Box(start, middles[name] - breadth / 2, end - start, breadth)
    ports = _ports(layering, boxes, middles)
    curves = {edge: _curve(edge, layering, bands, middles, ports) for edge in layering.routes}
    joined = Layout(boxes, curves, layering.omitted)
    return Layout(boxes | _shelved(layering.loose, sizes, joined), curves, layering.omitted)


def _middles(layering: Layering, breadths: Mapping[Hashable, float]) -> dict[Hashable, float]:
    """Move everything towards its neighbours, keeping each layer's order and spacing."""
    middles: dict[Hashable, float] = dict.fromkeys(layering.levels, 0.0)
    for sweep in range(3 * SWEEPS):
        for layer in layering.layers[:: -1 if sweep % 2 else 1]:
            widths = np.array([breadths[node] for node in layer])
            packed = widths.cumsum() - widths / 2
            wishes = [
                fmean(middles[n] for n in layering.neighbours[node] or [node]) for node in layer
            ]
            middles |= zip(layer, (packed + _rising(list(wishes - packed))).tolist(), strict=True)
    return middles


def _straighten(
    layering: Layering, breadths: Mapping[Hashable, float], middles: dict[Hashable, float]
) -> None:
    """Line up each line's lanes, in runs as long as their neighbours in each layer allow."""
    beside = [pair for layer in layering.layers for pair in pairwise(layer)]
    below, above = {b: a for a, b in beside}, dict(beside)

    def limit(lane: Hashable, side: Mapping[Hashable, Hashable], sign: int) -> float:
        if lane not in side:
            return -sign * inf
        return middles[side[lane]] + sign * (breadths[side[lane]] + LANE) / 2

    for route in [*layering.routes.values()] * 2:
        run: list[Hashable] = []
        low, high = -inf, inf
        for lane in route[1:-1]:
            least, most = limit(lane, below, 1), limit(lane, above, -1)
            if least > high or most < low:
                run, low, high = [], -inf, inf
            run, low, high = [*run, lane], max(low, least), min(high, most)
            middles |= dict.fromkeys(run, min(max(middles[run[0]], low), high))


def _rising(values: list[float]) -> list[float]:
    """The nearest sequence that never falls (pool adjacent violators)."""
    pools: list[tuple[float, int]] = []
    for value in values:
        total, count = value, 1
        while pools and pools[-1][0] / pools[-1][1] > total / count:
            earlier, more = pools.pop()
            total, count = total + earlier, count + more
        pools.append((total, count))
    return [total / count for total, count in pools for _ in range(count)]


def _bands(
    layering: Layering, sizes: Mapping[str, Point], middles: Mapping[Hashable, float]
) -> list[Point]:
    """Where each layer starts and ends. Lines that travel far across get more room to bend."""
    bands, end = [], 0.0
    for layer in layering.layers:
        pairs = ((a, b) for a in layer for b in layering.neighbours[a])
        before = [(a, b) for a, b in pairs if layering.levels[b] <= layering.levels[a]]
        travel = max((abs(middles[a] - middles[b]) for a, b in before), default=0)
        start = end + LAYER_GAP + min(2 * LAYER_GAP, travel / 10)
        end = start + max((sizes[node][0] for node in layer if isinstance(node, str)), default=0)
        bands.append((start, end))
    return bands


def _ports(
    layering: Layering, boxes: Mapping[str, Box], middles: Mapping[Hashable, float]
) -> dict[tuple[Edge, Hashable], float]:
    """Where each line meets each of its boxes: spread over the side, in an order that untangles."""
    sides: dict[tuple[str, bool], list[tuple[tuple[float, float], Edge]]] = defaultdict(list)
    for edge, route in layering.routes.items():
        for name, other in ((edge[0], route[1]), (edge[1], route[-2])):
            rise, offset = (
                layering.levels[other] - layering.depths[name],
                middles[other] - middles[name],
            )
            order = (0.0, offset) if rise else (float(np.sign(offset)), -offset)  # arcs go outside
            sides[name, rise > 0].append((order, edge))
    ports: dict[tuple[Edge, Hashable], float] = {}
    for (name, _), lines in sides.items():
        spacing = min(2 * LANE, boxes[name].breadth / (len(lines) + 0.5))
        for at, (_, edge) in enumerate(sorted(lines)):
            ports[edge, name] = middles[name] + spacing * (at - (len(lines) - 1) / 2)
    return ports


def _curve(
    edge: Edge,
    layering: Layering,
    bands: Sequence[Point],
    middles: Mapping[Hashable, float],
    ports: Mapping[tuple[Edge, Hashable], float],
) -> list[Point]:
    route, first = layering.routes[edge], layering.depths[edge[0]]
    across = [ports.get((edge, node), middles[node]) for node in route]
    if first == layering.depths[edge[1]]:
        side, room = bands[first][0], bands[first][0] - (bands[first - 1][1] if first else 0)
        crest = side - min(room, 24 + abs(across[1] - across[0]) / 6)
        return [(side, across[0]), (crest, across[0]), (crest, across[1]), (side, across[1])]
    points = [(bands[first][1], across[0])]
    for level, (here, there) in enumerate(pairwise(across), first):
        leave, arrive = bands[level][1], bands[level + 1][0]
        halfway = (leave + arrive) / 2
        points += [points[-1], (leave, here), (leave, here)] * (level > first)
        points += [(halfway, here), (halfway, there), (arrive, there)]
    return points


def _shelved(names: Sequence[str], sizes: Mapping[str, Point], joined: Layout) -> dict[str, Box]:
    """Factors with no lines go in rows after the last layer."""
    (_, low), (along, high) = joined.extent if joined.boxes else ((0.0, 0.0), (0.0, 0.0))
    area = sum((sizes[name][0] + BOX_GAP) * (sizes[name][1] + BOX_GAP) for name in names)
    length = max((sizes[name][0] for name in names), default=0)
    boxes, across, along = {}, low, along + 2 * BOX_GAP
    for name in names:
        if across > low and across + sizes[name][1] > max(high, low + sqrt(area)) + BOX_GAP:
            along, across = along + length + BOX_GAP, low
        boxes[name] = Box(along, across, length, sizes[name][1])
        across += sizes[name][1] + BOX_GAP
    return boxes
