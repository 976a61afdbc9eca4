"""A chat model's reply, with all that such models put around a graph."""

import pytest

from causal import CausalError, World, make_plan, read_graph
from causal.diagram_editor.document import Document
from causal.diagram_editor.gestures import apply_gesture
from causal.planning.chat import read_reply

GRAPH = """time: day "in daylight", night "at night"
night brings: a dark sky, glowing lamps (usually)
night ends: sharp shadows
"""
BODY = f"# facts: time = day\n# change: time = night\n# scene: a photo of a street\n{GRAPH}"
BLOCK = f"```\n{BODY}```\n"
MERMAID = "```mermaid\nflowchart LR\n  rain --> umbrella\n```\n"


@pytest.mark.parametrize(
    "reply",
    [
        f"Here you go 🌙\n{BLOCK}Hope that helps 😊",
        f"**Causal graph**\n\n{BLOCK}",
        f"## Night\n{BLOCK}\n## Another idea\n```\nrain brings: puddles\n```",
        f"{BLOCK}\n```\n# change: rain = yes\nrain brings: puddles\n```",
        f"{BLOCK}\nScene: I assumed a city.\n# Scene: a field",
        BLOCK.replace("shadows", "shadows ✨"),
        f"Sure! Here is a graph:\n\n{BODY}\nNote: these are guesses, so adjust them\nEnjoy 🎉",
        "**Graph**\nFacts: time = day\nChange: time = night\nScene: a photo of a street\n"
        + "".join(f"- {line}\n" for line in GRAPH.splitlines())
        + "Set time = night and you are done!\nScene: feel free to change it.",
        BODY,
        f"<think>\nMaybe:\n```\nrain -> mud\n```\n</think>\n{BLOCK}",
        "1. The graph:\n" + "".join(f"    {line}\n" for line in BLOCK.splitlines()) + "2. Run it.",
        f"Here is a graph in which night brings lamps -> try it.\n\n{BODY}\nI hope that helps!",
        f"Here you go:\n{BODY}",
    ],
)
def test_only_the_graph_is_read(reply):
    text, suggested = read_reply(reply)
    assert (read_graph(text), read_graph(text).warnings) == (read_graph(GRAPH), ())
    assert suggested == {
        "facts": "time = day",
        "change": "time = night",
        "scene": "a photo of a street",
    }


def test_loose_chances_are_read():
    text, _ = read_reply("rain brings: mud (~80%), puddles (often), hats (60-70%), fog (usually)")
    chances = {name: f.rules[0].chance for name, f in read_graph(text).factors.items() if f.rules}
    assert chances == {"mud": 0.8, "puddles": 0.75, "hats": 0.65, "fog": 0.9}


@pytest.mark.parametrize("reply", ["Sorry, I cannot help with that.", "Hello", "<think>a -> b", ""])
def test_a_reply_with_no_graph_replaces_nothing(reply):
    with pytest.raises(CausalError, match="Nothing was changed"):
        apply_gesture(Document("a -> b"), {"kind": "paste", "text": reply})


def test_talk_stays_as_comments_and_a_plain_graph_stays_whole():
    assert "# > Hope that helps" in read_reply(f"{BLOCK}Hope that helps")[0]
    assert read_reply("a -> b\npose\nhair: long, short\n")[0] == "a -> b\npose\nhair: long, short\n"
    assert read_graph("```\na -> b\n```\nb -> c").arrows == [("a", "b"), ("b", "c")]


@pytest.mark.parametrize(
    ("text", "effect"),
    [
        (f"**Causal graph**\n\n{MERMAID}", "umbrella"),
        (f"Here is the graph:\n\n{MERMAID}", "umbrella"),
        ("flowchart LR\n rain --> U[\"<span style='color:red'>Umbrella</span>\"]", "Umbrella"),
        ("flowchart TD\n  rain --> U[Umbrella (open)]", "Umbrella (open)"),
    ],
)
def test_mermaid_as_chat_models_write_it(text, effect):
    for each in (text, read_reply(text)[0]):
        assert read_graph(each).arrows == [("rain", effect)]


def test_a_mermaid_label_can_mark_a_hidden_factor():
    assert read_graph('flowchart LR\n M["Mood (hidden)"] --> umbrella').factors["Mood"].hidden


@pytest.mark.parametrize(
    ("text", "facts", "change", "sentence"),
    [
        (
            'snow: thick "a thick layer of snow", thin "a thin layer of snow"',
            "",
            "snow = thin",
            "Make the snow a thin layer of snow.",
        ),
        (
            'left man age: 18..90 "a {} year old man on the left"',
            "left man age = 20",
            "left man age = +30",
            "Make the left man a 50 year old man on the left.",
        ),
        (
            'snow: 0..100 "{} cm of snow"',
            "snow = 40",
            "snow = -50%",
            "Make the snow 20 cm of snow.",
        ),
        ('sky: dull, blue "a blue sky" say "clear the sky"', "", "sky = blue", "Clear the sky."),
    ],
)
def test_an_instruction_never_cuts_the_artists_words(text, facts, change, sentence):
    (row,) = make_plan(World(read_graph(text)), facts, change).rows
    assert row.instruction == f"{sentence} Keep everything else."


def test_a_share_of_an_unknown_number_asks_for_it():
    with pytest.raises(CausalError, match="State it in the facts"):
        make_plan(World(read_graph("snow: 0..100")), "", "snow = -50%")
