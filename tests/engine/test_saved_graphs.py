"""Graph files as other programs write them, and Graphviz itself as the reference for DOT."""

import json
import random
import subprocess
from pathlib import Path

import networkx as nx
import pytest

from causal import CausalError, read_graph
from causal.graph import to_text
from causal.text.files import read_text

SAVED = Path(__file__).parents[1] / "data" / "saved"


def read(source):
    path = SAVED / source[:40]
    return read_graph(path.read_text(encoding="utf-8") if path.is_file() else source)


@pytest.mark.parametrize(
    ("source", "meaning"),
    [
        ("comma_list.dot", "weather -> umbrella, shadows"),
        ("comma_attributes.dot", "mood (hidden), taste (hidden) -> pose -> shadow"),
        ("causal_learn_dag.dot", "weather, age -> umbrella"),
        ("no_arrowhead.dot", "age <-> weather -> umbrella"),
        ("invisible_edge.dot", "weather -> umbrella; pose"),
        ("node_default.dot", "mood (hidden) -> pose, hat"),
        ("group_edge.mmd", "age, gender -> hair"),
        ("edge_id.mmd", "weather -> umbrella"),
        ("edge_label_break.mmd", "weather -> umbrella"),
        ("small.gml", "weather -> umbrella"),
        ("digraph { a; node [observed=no]; a -> u }", "a -> u (hidden)"),
        ('digraph { "wea" + "ther" -> <<b>h</b>at>; s [style=invis] }', "weather -> hat"),
        ("digraph { {a b} [observed=no]; a -> b }", "a -> b"),
        ("dag { x -> y, z -> w }", "x -> y; z -> w"),
        ('graph LR\n a--so-->b\n b -. then .-> c\n c =="x--y"==> d', "a -> b -> c -> d"),
        ('graph LR\n a["`**old** age`"] --> b@{ label: hat, shape: rect }', "old age -> hat"),
        (
            "graph TD\n w --> out\n subgraph out [All]\n a\n subgraph in\n b\n end; end; in --> z",
            "w -> a, b; b -> z",
        ),
        ("%%{init: {\n 'theme': 'dark'\n}}%%\ngraph LR\n a --> b", "a -> b"),
    ],
)
def test_they_are_read_as_drawn(source, meaning):
    assert read(source) == read_graph(meaning)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("causal_learn_cpdag.dot", "Line 7.*between weather and umbrella.*settled direction"),
        ("causal_learn_pag.dot", "Line 7.*between weather and umbrella.*settled direction"),
        ("same_label.mmd", "the same label"),
        ("legacy.dagitty", "dagitty's old format"),
        ("digraph { a -> b [lhead=cluster_1] }", "an edge to a cluster"),
        ("digraph { a -> b } digraph { c -> d }", "a second graph"),
        ("digraph {" + ("{" * 19 + "}" * 19) * 13_000 + "}", "the limit"),
        ("graph LR\n a --x b", "does not say which is the cause"),
        ("graph [ node [ id 0 ] ]", "GML graph is undirected"),
        ("graph [ directed 1 edge [ source 0 ] ]", "GML graph cannot be read"),
        ("stateDiagram-v2\n a --> b", "not a flowchart"),
        ('<?xml version="1.0"?><graphml/>', "XML"),
        ('{"nodes": ["a"], "edges": []}', "JSON"),
        ("@startuml\na --> b\n@enduml", "PlantUML"),
        ("Graph Nodes:\na;b\n\nGraph Edges:\n1. a --> b", "Tetrad"),
        ("[a][b|a]", "bnlearn"),
        ("source,target\nweather,umbrella", "a table of edges"),
        (",a,b\na,0,1\nb,0,0", "an adjacency matrix"),
    ],
    ids=lambda text: text[:30],
)
def test_what_is_not_read_is_refused_by_name(source, message):
    with pytest.raises(CausalError, match=message):
        read(source)


def test_gml_from_networkx_keeps_what_is_unobserved():
    graph = nx.DiGraph([("météo", "hat"), ("u", "hat")])
    graph.nodes["u"]["observed"] = "no"
    assert read_graph("\n".join(nx.generate_gml(graph))) == read_graph("météo, u (hidden) -> hat")


@pytest.mark.parametrize("form", ["8", "8-sig", "16", "16-le", "16-be", "32", "32-le", "32-be"])
@pytest.mark.parametrize("text", ["a -> b", "天気 -> 傘\n", "météo -> “hat”\r\n\x1a"])
def test_every_form_of_unicode_is_decoded(text, form):
    assert read_text(text.encode(f"utf-{form}"), "The graph", 1000) == text


class RandomDot:
    """Edges mostly run from a low number to a high one, so that few graphs have a cycle."""

    def __init__(self, seed):
        self.rng = random.Random(seed)

    def pick(self, *choices):
        return self.rng.choice(choices)

    def node(self, layer):
        n = 3 * layer + self.rng.randrange(3)
        spelt = self.pick(f"n{n}", f"n{n}", f'"n{n}"', f'"n" + "{n}"', f"<n{n}>")
        return spelt + self.pick("", "", "", ":p", ":p:ne")

    def end(self, layer):
        nodes = [self.node(layer) for _ in range(self.pick(1, 1, 2, 3))]
        group = self.pick("{", "subgraph {", f"SubGraph s{layer} {{")
        return self.pick(", ".join(nodes), group + self.pick(" ", "; ", ", ").join(nodes) + "}")

    def attributes(self, *choices):
        chosen = self.rng.sample(choices, self.pick(1, 1, 2))
        return "[" + self.pick(" ", ", ", ";", "][").join(chosen) + "]"

    def statement(self, depth):
        of_edge = self.attributes(
            *("style=invis", 'style="bold,dashed"', "style=solid", "dir=both", "dir=forward"),
            *("arrowtail=none", "arrowhead=vee", 'label="a -> b; ]"', "key=k", "weight=2.5"),
            *("arrowhead=none style=dashed", "label=<<i>x</i>>", "dir=back"),
        )
        of_node = self.attributes("observed=no", "observed=yes", "shape=box")
        layers = sorted(self.rng.sample(range(4), self.pick(2, 2, 3)))
        chain = self.pick(" -> ", "->", " /* -> x */ ->\n").join(map(self.end, layers))
        inner = "{" + self.body(depth + 1) + "}" if depth < 2 and self.pick(0, 1) else "rankdir=LR"
        return self.pick(
            *(
                chain,
                chain,
                chain + of_edge,
                chain + of_edge,
                inner,
                f"{self.end(layers[0])}{of_node}",
            ),
            *(f"edge {of_edge}", f"NODE{of_node}", "graph [label=x]", "// n1 -> n0\n a=b"),
        )

    def body(self, depth=0):
        return "".join(self.statement(depth) + self.pick(";", "\n", " ") for _ in range(4))


def as_graphviz_reads(text):
    """The graph in our language, from the attributes that `dot` gives each node and edge."""
    done = subprocess.run(
        ["dot", "-Tdot_json"], input=text, capture_output=True, text=True, check=True
    )
    found = json.loads(done.stdout)
    nodes = {each["_gvid"]: each for each in found.get("objects", [])[found["_subgraph_cnt"] :]}
    lines = [n["name"] + (" (hidden)" if n.get("observed") == "no" else "") for n in nodes.values()]
    for edge in (edge for edge in found.get("edges", []) if edge.get("style") != "invis"):
        direction = edge.get("dir") or "forward"
        tail = direction != "forward" and edge.get("arrowtail") != "none"
        head = direction != "back" and edge.get("arrowhead") != "none"
        plain = "<->" if "dashed" in edge.get("style", "") else "--"
        arrow = "<" * tail + "-" + ">" * head if tail or head else plain
        lines.append(f"{nodes[edge['tail']]['name']} {arrow} {nodes[edge['head']]['name']}")
    return "\n".join(lines)


def test_generated_dot_files_are_read_as_graphviz_reads_them():
    def result(text):
        try:
            return read_graph(text)
        except CausalError:  # An edge with no heads, or a cycle.
            return None

    arrows = 0
    for seed in range(200):
        maker = RandomDot(seed)
        text = maker.pick("digraph", "strict digraph G", 'DiGraph "a b"') + "{" + maker.body() + "}"
        expected = result(as_graphviz_reads(text))
        assert result(text) == expected, text
        arrows += len(expected.arrows) if expected else 0
    assert arrows > 500


def test_the_kept_graph_with_verbs_and_a_subject_opens_whole():
    kept = Path(__file__).parents[1] / "data" / "compatibility" / "0.2"
    graph = read_graph((kept / "verbs_and_subjects.graph").read_text("utf-8"))
    verbs = {
        name: [(r.verb, r.chance) for r in f.rules] for name, f in graph.factors.items() if f.rules
    }
    assert verbs == {
        "a rainbow": [("may bring", 1)],
        "glare": [("ends", 0.9)],
        "puddles": [("brings", 0.7)],
        "wrinkles": [("brings", 1)],
    }
    assert graph.factors["weather"].instructions == {
        "dry": "Stop the rain",
        "rainy": "Make it rain",
    }
    assert {name for name, whom in graph.subjects.items() if whom} == {"age", "wrinkles"}
    assert graph.warnings == ("A doubt that the draft had.",)
    assert read_graph(to_text(graph)) == graph
