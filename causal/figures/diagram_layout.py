"""A layered layout in which no line crosses a box (Sugiyama's method).

Points are (along, across): causes come before effects along the flow. Each layer is a band that
holds only boxes and the straight lanes of lines that pass through. Lines bend between bands.
"""

import math
from collections.abc import Hashable, Mapping
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

import networkx as nx
import numpy as np

from ..graph import Graph

Edge = tuple[str, str, str]
"""Two factors and `->` or `<->`."""

BOX_GAP, LANE, LAYER_GAP = 14.0, 9.0, 56.0
MAX_LANES, SWEEPS = 6_000, 9


class Layout(NamedTuple):
    boxes: Mapping[str, np.ndarray]
    """The least and the greatest corner."""
    curves: Mapping[Edge, np.ndarray]
    """A start, then three points for each cubic Bezier piece. Of too many, the shortest."""

    @property
    def extent(self) -> np.ndarray:
        points = np.vstack([*self.boxes.values(), *self.curves.values()])
        return np.array([points.min(0), points.max(0)])

    def transposed(self) -> "Layout":
        boxes = {name: box[:, ::-1] for name, box in self.boxes.items()}
        return Layout(boxes, {edge: curve[:, ::-1] for edge, curve in self.curves.items()})


def lay_out(graph: Graph, sizes: Mapping[str, tuple[float, float]]) -> Layout:
    """Place boxes of these (length, breadth)."""
    depths = _depths(graph)
    routes = _routes(graph, depths)
    lanes = {lane: lane[1] for route in routes.values() for lane in route[1:-1]}
    layers: list[list] = [[] for _ in range(max(depths.values()) + 1)]
    for node, depth in (depths | lanes).items():
        layers[depth].append(node)
    joined = nx.Graph(pair for route in routes.values() for pair in pairwise(route))
    middles = _middles(layers, joined, {name: size[1] + BOX_GAP for name, size in sizes.items()})
    lengths = np.array([max(sizes.get(n, (0, 0))[0] for n in layer) for layer in layers])
    ends = (lengths + LAYER_GAP).cumsum()
    bands = np.stack([ends - lengths, ends], 1)

    def port(name: str, toward: Hashable, arrow: str) -> float:
        """Lines meet a box on the side that they come from, and a link beside an arrow."""
        side = 0.3 * math.tanh((middles[toward] - middles[name]) / 80) + 0.18 * (arrow == "<->")
        return middles[name] + side * sizes[name][1]

    boxes = {
        name: np.stack([bands[depth], middles[name] + sizes[name][1] * np.array([-0.5, 0.5])], 1)
        for name, depth in depths.items()
    }
    curves = {}
    for (start, end, arrow), route in routes.items():
        across = [port(start, route[1], arrow), *map(middles.__getitem__, route[1:-1])]
        passed = bands[depths[start] : depths[end] + 1]
        curves[start, end, arrow] = _curve(passed, [*across, port(end, route[-2], arrow)])
    return Layout(boxes, curves)


def _depths(graph: Graph) -> dict[str, int]:
    """Each factor lies after its causes, and then as near to its effects as that allows. Those
    with no lines fill further layers."""
    depths: dict[str, int] = {}
    for name, factor in graph.factors.items():
        if factor.partners or graph.directed.degree(name):
            depths[name] = max((depths[cause] + 1 for cause in factor.causes), default=0)
    for name in reversed(depths):
        effects = [depths[effect] for effect in graph.directed.successors(name)]
        if len(effects) > len(graph.factors[name].causes):
            depths[name] = min(effects) - 1
    loose = [name for name in graph.factors if name not in depths]
    first, each = max(depths.values(), default=-1) + 1, 2 + math.isqrt(len(loose))
    return depths | {name: first + at // each for at, name in enumerate(loose)}


def _routes(graph: Graph, depths: Mapping[str, int]) -> dict[Edge, list]:
    """Each line's two ends, with a lane between them for every layer that it passes."""
    links = (sorted(pair, key=lambda name: (depths[name], name)) for pair in graph.links)
    edges = [*((a, b, "->") for a, b in graph.arrows), *((a, b, "<->") for a, b in links)]
    routes, lanes = {}, 0
    for edge in sorted(edges, key=lambda edge: depths[edge[1]] - depths[edge[0]]):
        passed = range(depths[edge[0]] + 1, depths[edge[1]])
        if (lanes := lanes + len(passed)) <= MAX_LANES:
            routes[edge] = [edge[0], *((edge, depth) for depth in passed), edge[1]]
    return routes


def _middles(layers: list[list], joined: nx.Graph, breadths: Mapping) -> dict[Hashable, float]:
    """Back and forth, put everything near its neighbours in the last layer, and then part them."""
    middles: dict[Hashable, float] = {}
    for sweep in range(SWEEPS):
        for last, layer in pairwise([[], *layers[:: -1 if sweep % 2 else 1]]):
            placed = set(last)
            for node in layer:
                near = [middles[other] for other in joined.adj.get(node, ()) if other in placed]
                middles[node] = fmean(near or [middles.get(node, 0.0)])
            layer.sort(key=middles.__getitem__)
            widths = np.array([breadths.get(node, LANE) for node in layer])
            packed = widths.cumsum() - widths / 2
            slack = [middles[node] for node in layer] - packed
            rising = np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]
            middles |= zip(layer, (packed + rising / 2).tolist(), strict=True)
    return middles


def _curve(bands: np.ndarray, across: list[float]) -> np.ndarray:
    if len(bands) == 1:  # An arc before the layer.
        side, crest = bands[0, 0], bands[0, 0] - min(LAYER_GAP, 24 + np.ptp(across) / 6)
        return np.stack([[side, crest, crest, side], np.repeat(across, 2)], 1)
    points = []
    for leave, arrive, (here, there) in zip(
        bands[:, 1], bands[1:, 0], pairwise(across), strict=False
    ):
        halfway = (leave + arrive) / 2
        points += [(leave, here)] * 3 + [(halfway, here), (halfway, there), (arrive, there)]
    return np.array(points[2:])
