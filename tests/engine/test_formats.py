import re
from contextlib import suppress
from itertools import combinations

import pytest
from hypothesis import given, settings, strategies as st

from causal.errors import CausalError
from causal.graph import WiredFactor, read_graph, to_dagitty, to_mermaid, to_text
from causal.graph.names import quote
from causal.inference import World
from causal.planning.catalogue import SCENES
from causal.planning.planner import make_plan
from causal.text.phrasing import fold, tidy


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("dag { X -> Y -> Z }", "X -> Y -> Z"),
        ("X [exposure]\nY [outcome]\nX -> Y", "X -> Y"),
        ("X -> {Y Z}", "X -> Y, Z"),
        ('dag{bb="0,0,1,1"\n"my age" [adjusted,pos="1,-2"]\n"my age"->b b<-c}', "my age -> b <- c"),
        ("dag {u [latent]; u -> {x y}; x <-> edge}", "u (hidden) -> x, y; x <-> edge"),
        ("g <- dagitty('dag {\n a -> b\n}')", "a -> b"),
        ("digraph G {\n a -> b;\n\n\n}\n", "a -> b"),
        ('/* c */ strict digraph "my graph" { rankdir=LR; node [shape=box]; a:n -> b }', "a -> b"),
        ('digraph { a -> b; a [label="old\\nage"]; b [label=<<b>hat</b>>] }', "old age -> hat"),
        ("digraph { a -> b [dir=both]; b -> c [dir=back] }", "a <-> b <- c"),
        ("digraph { subgraph s { edge [dir=none style=dashed] a -> b } b -> c }", "a <-> b -> c"),
        ('digraph { U [observed="no"]; U -> {a, b} }', "U (hidden) -> a, b"),
        ("graph TD; A-->B; B-->C", "A -> B -> C"),
        ("flowchart LR\n o --> a\n o --> b\n x-->o", "x -> o -> a, b"),
        ("graph LR\n subgraph s [S]\n front_end --> end_user\n end", "front_end -> end_user"),
        (
            'flowchart\n a(["my age"]) & b{hat} -- why --> c((c)) -.->|so| d',
            "my age, hat -> c -> d",
        ),
        ("flowchart TB\n a <--> b ==> c ~~~ d\n class a hidden", "a (hidden) <-> b -> c; d"),
        ("```mermaid\n%% c\ngraph LR\n a --> b %% c\n style a fill:#f9f\n```", "a -> b"),
        ("---\ntitle: T\n---\nflowchart LR\n  a[it's] --> b", "it's -> b"),
        ("graph -> dag\nflowchart -> dag", "dag <- graph, flowchart"),
    ],
)
def test_other_formats(text, meaning):
    assert read_graph(text) == read_graph(meaning)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dag {\n a -- b }", "Line 2, column 4: the edge between a and b does not say"),
        ("pag { a @-> b }", "does not say which is the cause"),
        ("graph { a -- b }", "does not say which is the cause"),
        ("graph LR\n a --- b", "Line 2, column 4: the edge between a and b"),
        ("dag {\n a -> b\n", "Line 2, column 8: this dagitty code stops short"),
        ("digraph {\n a -> ;\n}", 'Line 2, column 7: this DOT graph cannot be read from ";"'),
        ("graph LR\n a --> b\n b -> c", "Line 3, column 4: this Mermaid flowchart cannot be read"),
        ("dag { x -> y; X -> z }", "letter case is ignored"),
        ("digraph " + "{" * 5000 + "}" * 5000, "more than 20 deep"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_diagrams_name_the_cause(text, message):
    with pytest.raises(CausalError, match=re.escape(message)):
        read_graph(text)


AWKWARD = ["end", "o", "if", "a or b", "subgraph", "graph", "a -> b", "#1", "%% x", "```", "&amp;"]
MARKS = list("ab é天\"“”'’\\`<>[]{}()|;:,=#%&/*-_.")
NAMES = (st.sampled_from(AWKWARD) | st.text(MARKS, min_size=1, max_size=6)).map(tidy).filter(fold)


@st.composite
def diagrams(draw):
    names = list(map(quote, draw(st.lists(NAMES, min_size=1, max_size=5, unique_by=fold))))
    lines = [name + draw(st.sampled_from(["", " (hidden)"])) for name in names]
    for a, b in combinations(names, 2):
        lines += [f"{a} {arrow} {b}" for arrow in draw(st.sets(st.sampled_from(["->", "<->"])))]
    return read_graph("\n".join(lines))


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(diagrams())
def test_export_then_import_gives_the_same_graph(graph):
    for export in (to_text, to_dagitty, to_mermaid):
        assert read_graph(export(graph)) == graph


@pytest.mark.parametrize("scene", SCENES)
def test_our_own_export_keeps_values_and_rules(scene):
    graph = read_graph(SCENES[scene].graph)
    assert read_graph(to_text(graph)) == graph


def test_mermaid_export_holds_no_markup():
    assert "<img" not in to_mermaid(read_graph('"<img src=x onerror=alert(1)>" -> b'))


PIECES = ["dag {", "digraph {", "graph LR\n", "a", "b ", " if ", " or ", "->", "-->", "5%", *MARKS]


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.lists(st.sampled_from([*PIECES, "\n", "\0", "\ud800"]), max_size=12).map("".join))
def test_any_text_gives_a_graph_or_a_message(text):
    with suppress(CausalError):
        assert read_graph(text).factors


def test_wired_and_typed_graphs_give_the_same_plan():
    weather, age = WiredFactor("weather", "sunny, rainy"), WiredFactor("age", "old\nyoung")
    rules = "yes: usually if weather = rainy\n# a note\nUmbrella = yes: rarely if weather = sunny"
    umbrella = WiredFactor("umbrella", 'no "empty hands", yes', rules, causes=(weather, age))
    wired = read_graph("weather -> shadows", [umbrella])
    typed = read_graph(
        "age -> umbrella <- weather -> shadows\nweather: sunny, rainy\nage: old, young\n"
        'umbrella: no "empty hands", yes\n'
        "umbrella = yes: usually if weather = rainy\numbrella = yes: rarely if weather = sunny"
    )
    assert wired == typed
    one, other = (
        make_plan(World(graph), "weather = sunny, age = old", "weather = rainy", variations=16)
        for graph in (wired, typed)
    )
    assert one.rows == other.rows


def test_a_hidden_factor_wired_to_two_others_confounds_them():
    mood = WiredFactor("mood", hidden=True)
    graph = read_graph("", [WiredFactor("x", causes=(mood,)), WiredFactor("age", causes=(mood,))])
    assert make_plan(World(graph), "x = 0, age = old", "x = 1").backdoor.factors == ("age",)
    assert make_plan(World(graph), "x = 0", "x = 1").backdoor.unlabelled == ("age",)


def test_shared_causes_are_read_once():
    pair = ()
    for level in range(60):
        pair = tuple(WiredFactor(f"{side}{level}", causes=pair) for side in "ab")
    assert len(read_graph("", pair).arrows) == 4 * 59


@pytest.mark.parametrize(
    ("widgets", "message"),
    [
        ((" ",), "Factor node: a name is empty"),
        (("hat", 'no, yes "a hat'), 'Factor node "hat", values line 1'),
        (("hat", "no, yes", "no\nyess: usually"), 'Factor node "hat", rules line 2: "yess"'),
        (("hat", "", "yes: 120%"), 'Factor node "hat", rules line 1: the chance'),
        (("hat", "", "coat = yes"), 'Factor node "hat", rules line 1'),
    ],
)
def test_a_wired_factor_checks_its_widgets(widgets, message):
    with pytest.raises(CausalError, match=re.escape(message)):
        WiredFactor(*widgets)


def test_a_wired_rule_on_a_missing_wire_names_the_arrow():
    with pytest.raises(CausalError, match=r'"hat", rules line 1.*Add the arrow age -> hat'):
        read_graph("age", [WiredFactor("hat", rules="yes if age = old")])
