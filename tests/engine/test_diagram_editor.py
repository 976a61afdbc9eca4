"""Gestures change the text in place, and the view follows the text."""

import random
from dataclasses import replace
from unittest.mock import Mock

import pytest

from causal import CausalError, World, make_plan, read_graph
from causal.diagram_editor import patching
from causal.diagram_editor.document import Document
from causal.diagram_editor.gestures import apply_gesture, describe_losses
from causal.diagram_editor.view import build_view
from causal.graph.language.tokens import comment_of
from causal.planning.catalogue import EXAMPLES
from causal.text.boxes import read_places
from support.gestures import random_gesture, shows

NIGHT = """\
# Mine.
time: day "in daylight", night "at night"   # two are enough

night brings: a dark sky, lamps (usually), headlights (70%)  // guesses
time → mood, owls; pose
"""
START = Document(NIGHT, "time = day, pose = sitting  # seen", "time = night", "a street {time}")


def after(document, kind, **more):
    return apply_gesture(document, {"kind": kind, **more})


def factors(document):
    return {factor["name"]: factor for factor in build_view(document, plans=True)["factors"]}


@pytest.mark.parametrize(
    ("gesture", "old", "new"),
    [
        (
            {"kind": "chance", "factor": "headlights", "percent": "35"}
            | {"rule": "time = night brings: headlights = yes"},
            "(70%)",
            "(35%)",
        ),
        ({"kind": "delete", "factor": "lamps"}, " lamps (usually),", ""),
        ({"kind": "rename", "factor": "lamps", "name": "lit lamps"}, "lamps", "lit lamps"),
        (
            {"kind": "replace_value", "factor": "time", "value": "day", "name": "noon"},
            " day ",
            " noon ",
        ),
        (
            {"kind": "words", "factor": "time", "value": "night", "words": "late"},
            "at night",
            "late",
        ),
        ({"kind": "hide", "factor": "mood"}, "→ mood", "-> mood (hidden)"),
        (
            {"kind": "unjoin", "factor": "time", "arrow": "->", "other": "mood"},
            "→ mood, owls; pose\n",
            "-> owls; pose\nmood\n",
        ),
        (
            {"kind": "add", "name": "fog", "other": "time", "arrow": "->"},
            "→ mood, owls",
            "-> mood, owls, fog",
        ),
        (
            {"kind": "join", "factor": "pose", "arrow": "<->", "other": "time"},
            "; pose\n",
            "\npose <-> time\n",
        ),
    ],
)
def test_a_gesture_changes_only_its_own_words(gesture, old, new):
    assert apply_gesture(START, gesture).graph == NIGHT.replace(old, new)


def test_a_new_name_reaches_the_facts_the_change_and_the_scene():
    now = after(START, "rename", factor="time", name="hour")
    assert (now.facts, now.change) == ("hour = day, pose = sitting  # seen", "hour = night")
    assert now.scene == "a street {hour}"
    assert after(now, "delete", factor="hour").facts == "pose = sitting  # seen"


def test_the_view_has_the_roles_rates_and_words_of_the_plan():
    seen = build_view(START, plans=True)
    boxes = {f["name"]: (f["role"], f["summary"]) for f in seen["factors"]}
    assert boxes["time"] == ("set", "day → night")
    assert boxes["headlights"] == ("follows", "yes 70%")
    assert boxes["owls"] == ("follows", "left to the model")
    assert boxes["pose"] == ("stays", "sitting")
    asked = World(read_graph(NIGHT)), START.facts, START.change
    (row,) = make_plan(*asked, scene=START.scene, descendants="likeliest").rows
    assert (seen["plan"]["target"], seen["plan"]["instruction"]) == (
        row.target_prompt,
        row.instruction,
    )


def test_a_mistake_comes_with_its_place():
    (slip,) = build_view(replace(START, graph=NIGHT + "nigth ends: sun"), plans=True)["problems"]
    assert (slip["kind"], slip["box"], slip["line"], slip["column"]) == ("error", "graph", 6, 1)
    (slip,) = build_view(replace(START, change="time = dusk"), plans=True)["problems"]
    assert (slip["box"], slip["factor"]) == ("change", "time")


@pytest.mark.parametrize(
    ("gesture", "message"),
    [
        ({"kind": "join", "factor": "owls", "arrow": "->", "other": "time"}, "would be a cycle"),
        ({"kind": "rename", "factor": "owls", "name": "TIME"}, 'already a factor "time"'),
        ({"kind": "add", "name": " "}, "a name is empty"),
        ({"kind": "add", "name": ["x"]}, "must be text"),
        ({"kind": "chance", "factor": "owls", "rule": "x", "percent": "101"}, "0 to 100"),
        ({"kind": "fly"}, "Use one of"),
        ("add", "an object"),
    ],
)
def test_a_gesture_that_cannot_be_done_says_why(gesture, message):
    with pytest.raises(CausalError, match=message):
        apply_gesture(START, gesture)


def test_another_format_becomes_ours_and_keeps_its_comments():
    now = after(Document("digraph {\n a -> b // why\n}"), "add", name="c")
    assert now.graph == "# why\na -> b\nc\n"


def test_wired_factors_show_but_are_changed_on_their_own_nodes():
    wired = [{"name": "rain"}, {"name": "hat", "rules": "yes: 60% if rain = yes", "causes": [0]}]
    document = Document.from_json({"wired": wired, "change": "rain = yes"})
    assert factors(document)["hat"]["summary"] == "yes 60%"
    assert after(document, "add", name="mud", other="rain", arrow="->").graph == "rain -> mud\n"
    with pytest.raises(CausalError, match="comes from a Factor node"):
        after(document, "delete", factor="hat")


def test_a_chat_models_reply_is_read_fence_and_all():
    block = (
        "```text\n# facts: time = day\n# change: time = night\n# scene: a photo of a city street\n"
        'time: day "in daylight", night "at night"\nnight brings: a dark sky, lamps (usually)\n```'
    )
    reply = f"Sure! Here's a graph:\r\n\r\n{block}\n\n- **night brings**: lights, mostly.\nEnjoy!"
    pasted = after(Document(), "paste", text=reply)
    assert (pasted.facts, pasted.change) == ("time = day", "time = night")
    assert read_graph(pasted.graph) == read_graph(reply) == read_graph(block)
    seen = build_view(pasted, plans=True)
    assert (seen["problems"], seen["plan"]["source"]) == (
        [],
        "a photo of a city street, in daylight",
    )


@pytest.mark.parametrize("name", [*EXAMPLES, "fog", "seasons", "rust", "night", "nothing"])
def test_random_gestures_keep_text_and_diagram_agreed_and_comments_in_place(name, monkeypatch):
    own = {"night": START, "nothing": Document()}
    document = own[name] if name in own else after(Document(), "scene", name=name)
    comments = list(filter(None, map(comment_of, document.graph.split("\n"))))
    rng, done, rewriter = random.Random(name), 0, Mock(wraps=patching._Rewriter)
    monkeypatch.setattr(patching, "_Rewriter", rewriter)
    rewritten_whole = 0
    for _ in range(40):
        gesture = random_gesture(rng, factors(document))
        rewriter.reset_mock()
        try:
            document = apply_gesture(document, gesture)
        except CausalError as error:
            refusal = str(error)
        else:
            refusal, done = "", done + 1
            assert shows(factors(document), gesture), (gesture, document)
        rewritten_whole += rewriter.call_count > 1
        assert "Factor node" not in refusal, (gesture, document)
        assert list(filter(None, map(comment_of, document.graph.split("\n")))) == comments
    assert done >= 25
    assert rewritten_whole <= 2  # Seldom must the whole text be written anew.


def test_a_range_makes_a_number_and_what_no_longer_fits_goes():
    text = "age -> hair\nhair: brown, grey  # Mine.\n"
    made = after(Document(text), "add_value", factor="age", name="18..90")
    made = after(made, "numbers", factor="age", name="18..90", words="a {} year old")
    made = after(
        after(made, "now", factor="age", value="30"), "change_to", factor="age", value="80"
    )
    assert made.graph == f'{text}age: 18..90 "a {{}} year old"\n'
    assert build_view(made, plans=True)["plan"]["source"] == "a 30 year old"
    assert factors(made)["age"]["scale"].items() >= {"min": 18, "max": 90, "step": 1}.items()
    narrower = after(made, "numbers", factor="age", name="18..60")
    assert (narrower.facts, narrower.change) == ("age = 30", "")
    assert read_graph(after(made, "numbers", factor="age", name="").graph) == read_graph(text)
    for typed, message in (("young", "like 18..90"), ("90..18", "must rise")):
        with pytest.raises(CausalError, match=message):
            after(made, "numbers", factor="age", name=typed)


SKY = """\
time: day, night
sky: blue, grey, black
time -> sky
sky = blue: 100% if time = day
sky = blue: 20% if time = night; sky = grey: 20% if time = night; sky = black: 60% if time = night
"""
AGES = """\
age: 18..55..90
hair: brown, grey
age -> hair
hair = grey: 70% if age >= 55
hair = grey: 5% if age < 55
"""


@pytest.mark.parametrize(
    ("rule", "percent", "expected"),
    [
        ("sky = grey if time = day", "30", {"blue": 70, "grey": 30}),
        ("sky = blue if time = night", "60", {"blue": 60, "grey": 10, "black": 30}),
        ("sky = black if time = night", "0", {"blue": 50, "grey": 50, "black": 0}),
        ("sky = grey if time = night", "100", {"blue": 0, "grey": 100, "black": 0}),
    ],
)
def test_the_other_values_make_room_for_a_chance(rule, percent, expected):
    rows = factors(after(Document(SKY), "chance", factor="sky", rule=rule, percent=percent))
    own = (row for row in rows["sky"]["chances"] if row["rule"].endswith(rule[-5:]))
    assert {row["value"]: row["percent"] for row in own if row["percent"] is not None} == expected


@pytest.mark.parametrize(
    "gesture",
    [{"kind": "cut", "value": "55", "name": "60"}, {"kind": "numbers", "name": "18..60..90"}],
)
def test_chances_move_with_a_numbers_cut(gesture):
    moved = factors(apply_gesture(Document(AGES), gesture | {"factor": "age"}))
    assert moved["age"]["scale"]["cuts"] == ["60"]
    chances = {row["situation"]: row["percent"] for row in moved["hair"]["chances"]}
    assert chances == {"age is from 60": 70, "age is under 60": 5}


def test_a_cut_stays_between_its_neighbours_and_a_round_one_can_move():
    with pytest.raises(CausalError, match="between 18 and 90"):
        after(Document(AGES), "cut", factor="age", value="55", name="90")
    moved = after(Document("age: 18..90"), "cut", factor="age", value="40", name="33")
    assert factors(moved)["age"]["scale"]["cuts"] == ["33", "60", "80"]


@pytest.mark.parametrize(
    ("typed", "line"),
    [
        ("18-90", "x: 18..90"),
        ("-5 to 5", "x: -5..5"),
        ("a, b, c", "x: a, b, c"),
        ("1,2,3", "x: 1, 2, 3"),
    ],
)
def test_values_are_taken_as_meant(typed, line):
    assert after(Document("x"), "add_value", factor="x", name=typed).graph.splitlines()[-1] == line


def test_a_place_follows_its_factor_and_goes_with_it():
    placed = replace(START, places="Lamps = 1,2,30,40; owls = mask")
    renamed = after(placed, "rename", factor="lamps", name="lit lamps")
    assert read_places(renamed.places, ["m"]) == {"lit lamps": (1, 2, 30, 40), "owls": "m"}
    assert read_places(after(placed, "delete", factor="lamps").places, ["m"]) == {"owls": "m"}


def test_a_step_down_has_roles_and_is_replaced_or_renamed_whole():
    start = Document(AGES, "age = 60, hair = grey", "age -= 10")
    assert [each["role"] for each in factors(start).values()] == ["set", "follows"]
    assert factors(start)["age"]["summary"] == "60 → 50"
    assert after(start, "change_to", factor="age", value="30").change == "age = 30"
    assert after(start, "rename", factor="age", name="years").change == "years -= 10"


def test_a_gesture_that_was_made_before_renames_arrived_means_the_same():
    first = {"kind": "rename", "factor": "time", "name": "hour"}
    second = {"kind": "replace_value", "factor": "time", "value": "night", "name": "late"}
    since = [first, second | {"since": [first]}]
    renamed = apply_gesture(apply_gesture(Document(SKY), since[0]), since[1])
    assert after(renamed, "now", factor="time", value="night", since=since).facts == "hour = late"
    rule = "sky = black if time = night"
    moved = after(renamed, "chance", factor="sky", rule=rule, percent="80", since=since)
    assert "sky = black: 80% if hour = late" in moved.graph


@pytest.mark.parametrize(
    ("gesture", "lost"),
    [
        ({"kind": "hide", "factor": "pose"}, "the fact pose = sitting"),
        (
            {"kind": "unjoin", "factor": "time", "arrow": "->", "other": "lamps"},
            "1 chance of lamps",
        ),
        ({"kind": "delete", "factor": "time"}, "the fact time = day, the change time = night"),
        ({"kind": "delete", "factor": "owls"}, ""),
    ],
)
def test_what_else_a_gesture_removes_is_said(gesture, lost):
    note = describe_losses(START, apply_gesture(START, gesture), gesture["kind"])
    assert lost in note
    assert bool(note) == bool(lost)


@pytest.mark.parametrize("text", ["hello", "https://example.org/a?b=c", '{"nodes": []}', "1, 2, 3"])
def test_a_stray_paste_replaces_nothing(text):
    with pytest.raises(CausalError, match="Nothing was changed"):
        after(START, "paste", text=text, only_a_graph="yes")
