"""Draws a causal diagram as a picture, with each factor's role in a plan. Lengths are in points.

The layout is layered (Sugiyama's method), so that no line crosses a box. Each layer is a band that
holds only boxes and the straight lanes of lines that pass through, and lines bend between bands.
The browser lays out its own diagram with dagre, which a run without a browser cannot call.
"""

import math
import re
import textwrap
import unicodedata
from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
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
from ..text.phrasing import excerpt, pluralize
from .canvas import BLUE, DPI, GREY, INK, ORANGE, RED, Drawing, canvas, pixels

_BOX_GAP = 14.0
_LAYER_GAP = 56.0
_LANE_WIDTH = 9.0
_MAX_LANES = 6_000  # Beyond this many, the longest lines are left out.
_ORDERING_SWEEPS = 9
_NAME_FONT_SIZE = 11.0
_NOTE_FONT_SIZE = 8.5
_LINE_SPACING = 1.25  # In font sizes.
_PADDING = 7.0
_MARGIN = 16.0
_ARROWHEAD_LENGTH = 7.0
_MAX_PIXELS = 16_000_000
_MAX_SIDE_PIXELS = 16_000
_MIN_SIDE_PIXELS = 640

_Edge = tuple[str, str, str]  # Two factors, and `->` or `<->`.


class _Style(NamedTuple):
    """Roles differ in their word, outline and corners, so colour is never the only sign."""

    fill: str
    outline: str
    thickness: float = 1.0
    rounding: float = 0.0
    text: str = INK
    dashes: str = "solid"


_STYLES = {
    "": _Style("#f2f6fa", INK, rounding=4),
    "SET": _Style(BLUE, INK, thickness=2.5, text="white"),
    "FOLLOWS": _Style("#fdf0d5", ORANGE, thickness=2, rounding=11),
    "STAYS": _Style("white", GREY),
    "HIDDEN": _Style("white", GREY, thickness=1.3, rounding=4, text="#666666", dashes="dotted"),
}


class _Label(NamedTuple):
    name: str
    note: str
    style: _Style

    def heights(self) -> tuple[float, float]:
        name = len(self.name.splitlines()) * _NAME_FONT_SIZE * _LINE_SPACING
        return name, len(self.note.splitlines()) * _NOTE_FONT_SIZE * _LINE_SPACING


class Layout(NamedTuple):
    """Where a diagram's boxes and lines go."""

    boxes: Mapping[str, np.ndarray]  # The least and the greatest corner.
    curves: Mapping[_Edge, np.ndarray]  # A start, then three points for each cubic Bezier piece.

    def extent(self) -> np.ndarray:
        """Return the least and the greatest corner of the whole diagram."""
        points = np.vstack([*self.boxes.values(), *self.curves.values()])
        return np.array([points.min(0), points.max(0)])

    def transposed(self) -> "Layout":
        """Swap x and y, so that a layout from left to right runs downwards."""
        boxes = {name: corners[:, ::-1] for name, corners in self.boxes.items()}
        return Layout(boxes, {edge: points[:, ::-1] for edge, points in self.curves.items()})


def draw_diagram(graph: Graph, plan: Plan | None = None) -> Drawing:
    """Draw causes above or to the left of their effects, whichever shows the graph larger."""
    labels = {name: _label(factor, plan) for name, factor in graph.factors.items()}
    with canvas(1, 1) as figure:
        sizes = {name: _box_size(figure, label) for name, label in labels.items()}
        downwards = lay_out(graph, {name: size[::-1] for name, size in sizes.items()}).transposed()
        layouts = lay_out(graph, sizes), downwards
        layout = min(layouts, key=lambda each: max(np.ptp(each.extent(), axis=0) / (1.5, 1)))
        axes = _make_axes(figure, layout, _legend(graph, layout))
        _draw_lines(axes, layout)
        for name, label in labels.items():
            _draw_box(axes, layout.boxes[name], label)
        return pixels(figure)


def lay_out(graph: Graph, sizes: Mapping[str, tuple[float, float]]) -> Layout:
    """Place boxes of these widths and heights, with causes to the left of their effects."""
    depths = _assign_layers(graph)
    routes = _route_edges(graph, depths)
    lanes = {lane: lane[1] for route in routes.values() for lane in route[1:-1]}
    layers: list[list] = [[] for _ in range(max(depths.values()) + 1)]
    for node, depth in (depths | lanes).items():
        layers[depth].append(node)
    joined = nx.Graph(pair for route in routes.values() for pair in pairwise(route))
    ys = _centre_nodes(layers, joined, {name: size[1] + _BOX_GAP for name, size in sizes.items()})
    widths = np.array([max(sizes.get(node, (0, 0))[0] for node in layer) for layer in layers])
    rights = (widths + _LAYER_GAP).cumsum()
    bands = np.stack([rights - widths, rights], 1)

    def port(name: str, toward: Hashable, arrow: str) -> float:
        """Lines meet a box on the side that they come from, and `<->` beside `->`."""
        side = 0.3 * math.tanh((ys[toward] - ys[name]) / 80) + 0.18 * (arrow == "<->")
        return ys[name] + side * sizes[name][1]

    boxes = {
        name: np.stack([bands[depth], ys[name] + sizes[name][1] * np.array([-0.5, 0.5])], 1)
        for name, depth in depths.items()
    }
    curves = {}
    for (start, end, arrow), route in routes.items():
        first, last = port(start, route[1], arrow), port(end, route[-2], arrow)
        levels = [first, *(ys[lane] for lane in route[1:-1]), last]
        curves[start, end, arrow] = _curve(bands[depths[start] : depths[end] + 1], levels)
    return Layout(boxes, curves)


def _assign_layers(graph: Graph) -> dict[str, int]:
    """Put each factor after its causes and near its effects. Isolated ones fill further layers."""
    depths: dict[str, int] = {}
    for name, factor in graph.factors.items():
        if factor.partners or graph.directed.degree(name):
            depths[name] = max((depths[cause] + 1 for cause in factor.causes), default=0)
    for name in reversed(depths):
        effects = [depths[effect] for effect in graph.directed.successors(name)]
        if len(effects) > len(graph.factors[name].causes):
            depths[name] = min(effects) - 1
    isolated = [name for name in graph.factors if name not in depths]
    first, per_layer = max(depths.values(), default=-1) + 1, 2 + math.isqrt(len(isolated))
    return depths | {name: first + at // per_layer for at, name in enumerate(isolated)}


def _route_edges(graph: Graph, depths: Mapping[str, int]) -> dict[_Edge, list]:
    """Return each line's two ends, with a lane between them for every layer that it passes."""
    links = (sorted(pair, key=lambda name: (depths[name], name)) for pair in graph.links)
    edges = [*((a, b, "->") for a, b in graph.arrows), *((a, b, "<->") for a, b in links)]
    routes, lanes = {}, 0
    for edge in sorted(edges, key=lambda edge: depths[edge[1]] - depths[edge[0]]):
        passed = range(depths[edge[0]] + 1, depths[edge[1]])
        if (lanes := lanes + len(passed)) <= _MAX_LANES:
            routes[edge] = [edge[0], *((edge, depth) for depth in passed), edge[1]]
    return routes


def _centre_nodes(layers: list[list], joined: nx.Graph, heights: Mapping) -> dict[Hashable, float]:
    """Sweep to and fro, moving each node to its neighbours' mean, and then removing overlaps."""
    ys: dict[Hashable, float] = {}
    for sweep in range(_ORDERING_SWEEPS):
        for previous, layer in pairwise([[], *layers[:: -1 if sweep % 2 else 1]]):
            placed = set(previous)
            for node in layer:
                neighbours = [ys[other] for other in joined.adj.get(node, ()) if other in placed]
                ys[node] = fmean(neighbours or [ys.get(node, 0.0)])
            layer.sort(key=ys.__getitem__)
            sizes = np.array([heights.get(node, _LANE_WIDTH) for node in layer])
            packed = sizes.cumsum() - sizes / 2
            slack = [ys[node] for node in layer] - packed
            rising = np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]
            ys |= zip(layer, (packed + rising / 2).tolist(), strict=True)
    return ys


def _curve(bands: np.ndarray, ys: list[float]) -> np.ndarray:
    if len(bands) == 1:  # Both ends are in one layer, so it is an arc in front of that.
        side, crest = bands[0, 0], bands[0, 0] - min(_LAYER_GAP, 24 + np.ptp(ys) / 6)
        return np.stack([[side, crest, crest, side], np.repeat(ys, 2)], 1)
    points = []
    for x0, x1, (y0, y1) in zip(bands[:-1, 1], bands[1:, 0], pairwise(ys), strict=True):
        points += [(x0, y0)] * 3 + [((x0 + x1) / 2, y0), ((x0 + x1) / 2, y1), (x1, y1)]
    return np.array(points[2:])


def _label(factor: Factor, plan: Plan | None) -> _Label:
    name = _wrap(factor.name, columns=22, max_lines=4)
    if factor.hidden:
        return _Label(name, "hidden", _STYLES["HIDDEN"])
    if plan is None or factor.name not in plan.roles:
        return _Label(name, _wrap(str(factor.scale or ", ".join(factor.values))), _STYLES[""])
    role = plan.roles[factor.name].name
    old = _alternatives([row.facts.get(factor.name) for row in plan.rows])
    new = _alternatives([row.expected.get(factor.name) for row in plan.rows])
    values = old if role == "STAYS" or not (old or new) else f"{old or '?'} → {new or '?'}"
    if factor.name in plan.backdoor.unlabelled:
        values = "state it in the facts"
    return _Label(name, f"{role}\n{_wrap(values)}".strip(), _STYLES[role])


def _alternatives(values: Sequence[str | None]) -> str:
    return " / ".join(sorted({excerpt(v, 24) if v else "?" for v in values})) if any(values) else ""


def _wrap(text: str, columns: int = 30, max_lines: int = 2) -> str:
    """Lines break at spaces, underscores, hyphens and capitals. East Asian letters count double."""
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    width = round(columns / (1 + wide / max(1, len(text))))
    breakable = re.sub(r"(?<=_)|(?<=[a-z])(?=[A-Z])", "\v", text)
    lines = textwrap.wrap(breakable, width, replace_whitespace=False)
    return "\n".join(lines[:max_lines]).replace("\v", "") + "…" * (len(lines) > max_lines)


def _box_size(figure: Figure, label: _Label) -> tuple[float, float]:
    name = figure.text(0, 0, label.name, size=_NAME_FONT_SIZE, weight="bold")
    note = figure.text(0, 0, label.note, size=_NOTE_FONT_SIZE)
    width = max(text.get_window_extent().width for text in (name, note)) * 72 / DPI
    figure.texts.clear()
    return max(48.0, 1.04 * width + 2 * _PADDING + 4), sum(label.heights()) + 2 * _PADDING


def _legend(graph: Graph, layout: Layout) -> list[str]:
    lines = ["Dashed: they go together, through a cause that is not shown."] * bool(graph.links)
    if omitted := len(graph.arrows) + len(graph.links) - len(layout.curves):
        lines.append(f"Too many to draw: {pluralize(omitted, 'long arrow')} left out.")
    return lines


def _make_axes(figure: Figure, layout: Layout, legend: Sequence[str]) -> Axes:
    """Size the figure to the layout, and return axes in points that count from the top left."""
    (left, top), (right, bottom) = layout.extent()
    spare = max(0.0, 270 * bool(legend) - (right - left)) / 2 + _MARGIN
    left, right, top, foot = left - spare, right + spare, top - _MARGIN, bottom + _MARGIN
    bottom = foot + len(legend) * 2 * _NOTE_FONT_SIZE
    width, height = inches = (right - left) / 72, (bottom - top) / 72
    figure.set_size_inches(inches)
    sharp = max(DPI, min(2.5 * DPI, _MIN_SIDE_PIXELS / min(inches)))
    limit = min(_MAX_SIDE_PIXELS / max(inches), math.sqrt(_MAX_PIXELS / width / height))
    figure.set_dpi(min(sharp, limit))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(left, right), ylim=(bottom, top))
    axes.set_axis_off()
    axes.text(left + _MARGIN, foot, "\n".join(legend), size=_NOTE_FONT_SIZE, c="#666666", va="top")
    return axes


def _draw_lines(axes: Axes, layout: Layout) -> None:
    for arrow, colour, dashes in (("->", "#444444", "solid"), ("<->", RED, (0, (4, 2.5)))):
        curves = [curve.copy() for edge, curve in layout.curves.items() if edge[2] == arrow]
        steps = (1, -1) if arrow == "<->" else (1,)
        heads = [_cut_arrowhead(curve[::step]) for curve in curves for step in steps]
        paths = [Path(curve, [Path.MOVETO] + [Path.CURVE4] * (len(curve) - 1)) for curve in curves]
        style = {"facecolors": "none", "edgecolors": colour, "linestyles": [dashes]}
        axes.add_collection(PathCollection(paths, linewidths=1.1, **style), autolim=False)
        axes.add_collection(PolyCollection(heads, facecolors=colour, linewidths=0), autolim=False)


def _cut_arrowhead(points: np.ndarray) -> np.ndarray:
    """Return the triangle at a curve's end, and shorten the curve in place to meet its base."""
    tip = points[-1].copy()
    forward = (tip - points[-2]) / np.linalg.norm(tip - points[-2])
    points[-2:] -= _ARROWHEAD_LENGTH * forward
    sideways = 0.4 * _ARROWHEAD_LENGTH * forward[::-1] * (1, -1)
    return np.array([tip, points[-1] + sideways, points[-1] - sideways])


def _draw_box(axes: Axes, box: np.ndarray, label: _Label) -> None:
    style, (width, height), (x, y) = label.style, box[1] - box[0], box.mean(0)
    shape = f"round,pad=0,rounding_size={style.rounding}" if style.rounding else "square,pad=0"
    patch = FancyBboxPatch(box[0], width, height, shape, zorder=3)
    patch.set(fc=style.fill, ec=style.outline, lw=style.thickness, ls=style.dashes)
    axes.add_artist(patch)
    name_height, note_height = label.heights()
    text: dict[str, Any] = {"color": style.text, "ha": "center", "va": "center", "zorder": 4}
    axes.text(x, y - note_height / 2, label.name, size=_NAME_FONT_SIZE, weight="bold", **text)
    axes.text(x, y + name_height / 2 + 1, label.note, size=_NOTE_FONT_SIZE, **text)
