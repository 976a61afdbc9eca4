"""The picture of a causal diagram, with each factor's role in a plan. Lengths are in points.

A layered layout in which no line crosses a box (Sugiyama's method).

Points are (along, across): causes come before effects along the flow. Each layer is a band that
holds only boxes and the straight lanes of lines that pass through. Lines bend between bands.
"""

import math
import re
import textwrap
import unicodedata
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import sqrt
from statistics import fmean
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch
from matplotlib.path import Path

from ..graph import Factor, Graph
from ..planning.plan import Plan
from ..text.phrasing import counted, excerpt
from .canvas import BLUE, DPI, GREY, INK, ORANGE, RED, Drawing, canvas, pixels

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


NAME_SIZE, NOTE_SIZE, LINE_SPACING = 11.0, 8.5, 1.25
PADDING, MARGIN, HEAD = 7.0, 16.0, 7.0
WRAP, MOST_LINES = 22, 4
MOST_PIXELS, LONGEST_SIDE, SHORTEST_SIDE = 16_000_000, 16_000, 640


@dataclass(frozen=True)
class _Look:
    """Roles differ in their word, outline and corners, so colour is never the only sign."""

    fill: str
    outline: str
    thickness: float = 1.0
    rounding: float = 0.0
    text: str = INK
    dashes: str = "solid"


_LOOKS = {
    "": _Look("#f2f6fa", INK, rounding=4),
    "SET": _Look(BLUE, INK, thickness=2.5, text="white"),
    "FOLLOWS": _Look("#fdf0d5", ORANGE, thickness=2, rounding=11),
    "STAYS": _Look("white", GREY),
    "HIDDEN": _Look("white", GREY, thickness=1.3, rounding=4, text="#666666", dashes="dotted"),
}


@dataclass(frozen=True)
class _Label:
    name: str
    note: str
    look: _Look

    @property
    def heights(self) -> tuple[float, float]:
        name_lines, note_lines = len(self.name.splitlines()), len(self.note.splitlines())
        return name_lines * NAME_SIZE * LINE_SPACING, note_lines * NOTE_SIZE * LINE_SPACING


def draw_diagram(graph: Graph, plan: Plan | None = None) -> Drawing:
    """Causes come above or to the left of their effects, whichever shows the graph larger."""
    labels = {name: _label(factor, plan) for name, factor in graph.factors.items()}
    with canvas(1, 1) as figure:
        layout = _best_layout(graph, {name: _size(figure, label) for name, label in labels.items()})
        axes = _frame(figure, layout, _legend(graph, layout))
        _draw_lines(axes, layout)
        for name, label in labels.items():
            _draw_box(axes, layout.boxes[name], label)
        return pixels(figure)


def _label(factor: Factor, plan: Plan | None) -> _Label:
    name = _wrapped(factor.name, WRAP, MOST_LINES)
    if factor.hidden:
        return _Label(name, "hidden", _LOOKS["HIDDEN"])
    if plan is None or factor.name not in plan.roles:
        return _Label(
            name, _wrapped(str(factor.scale or ", ".join(factor.values)), WRAP + 8, 2), _LOOKS[""]
        )
    role = plan.roles[factor.name].name
    old = _either([row.facts.get(factor.name) for row in plan.rows])
    new = _either([row.expected.get(factor.name) for row in plan.rows])
    values = old if role == "STAYS" or not (old or new) else f"{old or '?'} → {new or '?'}"
    if factor.name in plan.backdoor.unlabelled:
        values = "state it in the facts"
    note = "\n".join(filter(None, [role, _wrapped(values, WRAP + 8, 2)]))
    return _Label(name, note, _LOOKS[role])


def _either(values: Sequence[str | None]) -> str:
    return " / ".join(sorted({excerpt(v, 24) if v else "?" for v in values})) if any(values) else ""


def _wrapped(text: str, width: int, most_lines: int) -> str:
    """Lines break at spaces, underscores, hyphens and capitals. East Asian letters count double."""
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    width = round(width / (1 + wide / max(1, len(text))))
    breakable = re.sub(r"(?<=_)|(?<=[a-z])(?=[A-Z])", "\v", text)
    lines = textwrap.wrap(breakable, width, replace_whitespace=False)
    lines = [line.replace("\v", "") for line in lines]
    return "\n".join(lines[:most_lines]) + "…" * (len(lines) > most_lines)


def _size(figure: Figure, label: _Label) -> tuple[float, float]:
    texts = [
        figure.text(0, 0, label.name, size=NAME_SIZE, weight="bold"),
        figure.text(0, 0, label.note, size=NOTE_SIZE),
    ]
    width = max(text.get_window_extent().width for text in texts) * 72 / DPI
    for text in texts:
        text.remove()
    return max(48.0, 1.04 * width + 2 * PADDING + 4), sum(label.heights) + 2 * PADDING


def _best_layout(graph: Graph, sizes: Mapping[str, tuple[float, float]]) -> Layout:
    """A layout whose points are the page's x and y."""
    downwards = lay_out(graph, {name: size[::-1] for name, size in sizes.items()}).transposed()
    layouts = lay_out(graph, sizes), downwards
    return min(layouts, key=lambda layout: max(np.ptp(layout.extent, axis=0) / (1.5, 1)))


def _legend(graph: Graph, layout: Layout) -> list[str]:
    lines = ["Dashed: they go together, through a cause that is not shown."] * bool(graph.links)
    if omitted := len(graph.arrows) + len(graph.links) - len(layout.curves):
        lines.append(f"Too many to draw: {counted(omitted, 'long arrow')} left out.")
    return lines


def _frame(figure: Figure, layout: Layout, legend: Sequence[str]) -> Axes:
    """Size the figure to the layout, and give axes in points that count from the top left."""
    (left, top), (right, bottom) = layout.extent
    spare = max(0.0, 270 * bool(legend) - (right - left)) / 2 + MARGIN
    left, right, top = left - spare, right + spare, top - MARGIN
    foot, bottom = bottom + MARGIN, bottom + MARGIN + len(legend) * 2 * NOTE_SIZE
    width, height = (right - left) / 72, (bottom - top) / 72
    figure.set_size_inches(width, height)
    sharp = max(DPI, min(2.5 * DPI, SHORTEST_SIDE / min(width, height)))
    figure.set_dpi(
        min(sharp, LONGEST_SIDE / max(width, height), sqrt(MOST_PIXELS / width / height))
    )
    axes = figure.add_axes((0, 0, 1, 1), xlim=(left, right), ylim=(bottom, top))
    axes.set_axis_off()
    axes.text(left + MARGIN, foot, "\n".join(legend), size=NOTE_SIZE, color="#666666", va="top")
    return axes


def _draw_lines(axes: Axes, layout: Layout) -> None:
    for arrow, colour, dashes in (("->", "#444444", "solid"), ("<->", RED, (0, (4, 2.5)))):
        paths, heads = [], []
        for curve in (curve for edge, curve in layout.curves.items() if edge[2] == arrow):
            points = np.array(curve)
            heads += [_take_head(points), *([_take_head(points[::-1])] if arrow == "<->" else [])]
            paths.append(Path(points, [Path.MOVETO] + [Path.CURVE4] * (len(points) - 1)))
        style = {"facecolors": "none", "edgecolors": colour, "linestyles": [dashes]}
        axes.add_collection(PathCollection(paths, linewidths=1.1, **style), autolim=False)
        axes.add_collection(PolyCollection(heads, facecolors=colour, linewidths=0), autolim=False)


def _take_head(points: np.ndarray) -> np.ndarray:
    """The triangle at a curve's end. The curve is shortened to meet its base."""
    tip = points[-1].copy()
    forward = (tip - points[-2]) / np.linalg.norm(tip - points[-2])
    points[-2:] -= HEAD * forward
    sideways = 0.4 * HEAD * forward[::-1] * (1, -1)
    return np.array([tip, points[-1] + sideways, points[-1] - sideways])


def _draw_box(axes: Axes, box: np.ndarray, label: _Label) -> None:
    look = label.look
    shape = f"round,pad=0,rounding_size={look.rounding}" if look.rounding else "square,pad=0"
    width, height = box[1] - box[0]
    patch = FancyBboxPatch(box[0], width, height, shape, zorder=3)
    patch.set(fc=look.fill, ec=look.outline, lw=look.thickness, ls=look.dashes)
    axes.add_artist(patch)
    x, y = box.mean(0)
    name_height, note_height = label.heights
    style: dict[str, Any] = {"color": look.text, "ha": "center", "va": "center", "zorder": 4}
    axes.text(x, y - note_height / 2, label.name, size=NAME_SIZE, weight="bold", **style)
    axes.text(x, y + name_height / 2 + 1, label.note, size=NOTE_SIZE, **style)
