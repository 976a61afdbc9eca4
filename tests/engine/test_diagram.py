from itertools import combinations

import numpy as np
import pytest

from causal.figures import diagram as diagram_layout
from causal.figures.diagram import _legend, draw_diagram, lay_out
from causal.graph import read_graph
from causal.inference import World
from causal.planning.planner import make_plan


def random_layout(seed):
    rng = np.random.default_rng(seed)
    names = [f"f{number}" for number in range(30)]
    pairs = list(combinations(names, 2))
    lines = [f"{a} -> {b}" for a, b in pairs if rng.random() < 0.08]
    lines += [f"{a} <-> {b}" for a, b in pairs if rng.random() < 0.03]
    graph = read_graph("\n".join(names + lines))
    return graph, lay_out(graph, {name: tuple(rng.uniform(30, 160, 2)) for name in names})


def points_on(curve):
    t = np.linspace(0, 1, 40)[:, None]
    weights = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    return np.vstack([weights @ curve[at : at + 4] for at in range(0, len(curve) - 1, 3)])


@pytest.mark.parametrize("seed", range(10))
def test_no_line_crosses_a_box_and_no_boxes_overlap(seed):
    graph, layout = random_layout(seed)
    assert len(layout.curves) == len(graph.arrows) + len(graph.links)
    points = np.vstack([points_on(curve) for curve in layout.curves.values()])
    boxes = [layout.boxes[name] for name in graph.factors]
    for low, high in boxes:
        assert not ((points > low + 1e-6) & (points < high - 1e-6)).all(axis=1).any()
    for one, other in combinations(boxes, 2):
        assert (one[1] <= other[0]).any() or (other[1] <= one[0]).any()
    for cause, effect in graph.arrows:
        assert layout.boxes[cause][0, 0] < layout.boxes[effect][0, 0]


def test_past_the_limit_the_longest_lines_are_left_out_and_counted(monkeypatch):
    monkeypatch.setattr(diagram_layout, "_MAX_LANES", 5)
    graph, layout = random_layout(0)
    assert (omitted := len(graph.arrows) + len(graph.links) - len(layout.curves)) > 1
    assert f"{omitted} long arrows left out" in _legend(graph, layout)[-1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text", ["a", "a <-> b", '"$\\frac{$" -> 天気, "<b>" -> ' + "long " * 40, "u (hidden) -> a, b"]
)
def test_any_graph_gives_a_picture(text):
    picture = draw_diagram(read_graph(text))
    assert (picture.dtype, picture.shape[2]) == (np.uint8, 3)
    assert (picture[0, 0] == 255).all()
    assert picture.min() < 60


def test_a_plan_shows_its_roles():
    graph = read_graph("x -> y; z")
    plain, roles = draw_diagram(graph), draw_diagram(graph, make_plan(World(graph), "x=0", "x=1"))
    for colour in ((0, 114, 178), (230, 159, 0)):
        assert (roles == colour).all(axis=2).any()
        assert not (plain == colour).all(axis=2).any()
