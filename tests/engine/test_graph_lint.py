"""No slip passes in silence."""

import random
import re
from pathlib import Path

import pytest

from benchmarks.drawn_rates import drawn_rate
from causal import CausalError, World, make_plan, read_graph
from causal.graph import facts_text
from causal.planning.catalogue import Scene, split_suggestions

RELEASED = Path(__file__).parents[1] / "data" / "compatibility" / "c3ee4ce" / "scenes"
TIME = "time: day, night\n"
HAT = "weather -> hat\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TIME + "nigth brings: stars", 'Line 2, column 1: .*Did you mean "night"'),
        (TIME + "nigth ends: sun, heat", 'Line 2, column 1: .*Did you mean "night"'),
        (TIME + "night brigns: stars", 'Line 2, column 1: .*"night brings:"'),
        (TIME + "night ends sharp shadows", "Line 2, column 1: .*needs brings: or ends:"),
        (TIME + "night: brings stars", 'Line 2, column 1: .*"night brings:"'),
        (TIME + "night: stars (usually)", "Line 2, column 14: .*write brings"),
        (TIME + "time brings: stars", "time = day or time = night"),
        (TIME + "  night brings: stars (usualy)", 'Line 2, column 23: .*Did you mean "usually"'),
        (TIME + "night brings: stars (70)", "column 21: .*needs a % sign"),
        (TIME + "night brings: stars 70%", "column 15: .*goes in brackets"),
        (TIME + "night brings: stars (70%) owls", "column 15: .*goes in brackets"),
        (TIME + "night brings: stars if clear", 'has "if" in it'),
        (TIME + "night brings:", "Line 2, column 14: .*stops short"),
        ("if time is night, sky is dark", "Line 1, column 1: .*no then"),
        (HAT + "hat = yes if weather = rainy 70%", "Line 2, column 30: a chance goes after"),
        (HAT + "hat red if weather = rainy", "Line 2, column 1: .*has no ="),
        ("hat: red\nhat = red: never", "Line 2, column 1: .*the only value"),
        (HAT + "hat = yes if rainy", 'Line 2, column 14: .*"rainy".*factor = value'),
        (HAT + "weather: sunny, rainy\nhat = yes if weather = rainey", "Line 3, column 24"),
        (HAT + "hat = yes if " + ", ".join(f"f{n} = 1" for n in range(5000)), "500 conditions"),
    ],
    ids=lambda text: text[-30:],
)
def test_errors_give_the_line_the_column_and_the_fix(text, message):
    with pytest.raises(CausalError, match=message):
        read_graph(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("weather -> shadows\nwether -> hat", 'Line 2, column 1: "wether" and "weather" .*alike'),
        ("digraph { a -> shadows; a -> shadow }", 'Line 1, column 30: "shadow" and "shadows"'),
        (HAT + "rain makes the street wet", "Line 2, column 1: .*looks like a sentence"),
        ("time is night -> sky is dark", "Line 1, column 1: .*looks like a sentence"),
        (HAT + "hat: yes if rainy, no", "Line 2, column 6: .*looks like part of a rule"),
        ("weather: sunny 70%, rainy 30%", "Line 1, column 10: .*looks like part of a rule"),
        (HAT + "hat = 70% if weather = rainy", "Line 2, column 7: .*looks like part of a rule"),
        (HAT + "hat = yes unless sunny", "Line 2, column 7: .*looks like part of a rule"),
        ("weather: sunny/rainy", "Line 1, column 10: .*Put commas"),
        ("weather -> hat and shadows", 'column 12: .*the factors "hat" and "shadows"'),
        ("milk and sugar -> taste", "column 1: .*one factor"),
        ("book ends: wooden, brass", 'column 1: .*a factor named "book ends"'),
        (TIME + "night: stars, owls", 'Line 2, column 1: .*"night brings:"'),
        (TIME + "night -> stars", "Line 2, column 1: .*also a value of time"),
        ("weather -> hat,\n  shadows", "Line 2, column 3: the line above ends in a comma"),
        (TIME + "night brings: stars; owls", "Line 2, column 22: a semicolon ends"),
        ("rain never causes dust", "Line 1, column 1: .*looks like a sentence"),
        ("weather hat\nage hat", "no arrows"),
        ('sky: clear "blue, no clouds", grey', 'Line 1, column 1: .*not "clouds"'),
        (
            "w -> a, b, c\na = 1 if w = rainey\nb = 1 if w = rainy\nc = 1 if w = rainy",
            'Line 2, column 14: this rule has "rainey"',
        ),
    ],
)
def test_warnings_do_too(text, message):
    world = World(read_graph(text))
    assert re.search(message, world.warnings[0])
    assert world.report().warnings[0].text == world.warnings[0]


def test_names_that_are_only_alike_get_no_warning():
    assert read_graph("night -> light, lamp 1, lamp 2, hat, cat, hot").warnings == ()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HAT + "hat = yes if weather = rainey", 'Line 2, column 24: this rule has "rainey".*rule'),
        (HAT + "rainy brings: puddles", "does not set the graph's own factor rainy"),
        ("weather\nstorm brings: puddles", "nothing follows from this change.*storm"),
        ("wether -> hat\nweather -> shadows", '"weather" and "wether"'),
    ],
)
def test_a_plan_shows_them(text, message):
    plan = make_plan(World(read_graph(text)), "weather = sunny", "weather = rainy")
    assert re.search(message, plan.warnings[0])


TOKEN = re.compile(r"[\w-]+|[^\w\s]")
KEYWORD = re.compile(
    r"%|\b(?:brings|ends|causes|if|then|otherwise|usually|sometimes|rarely|always|never)\b"
)


def slipped(text, rng):
    """The text with one token dropped, misspelt, or swapped with another on its line."""
    lines = text.splitlines()
    at = rng.choice([at for at, line in enumerate(lines) if line and not line.startswith("#")])
    line, tokens = lines[at], list(TOKEN.finditer(lines[at]))
    one, two = sorted(rng.sample(tokens, 2), key=re.Match.start) if tokens[1:] else tokens * 2
    token, word = (picked := rng.choice(tokens)), picked[0]
    cut = rng.randrange(len(word))
    misspelt = word[:cut] + rng.choice(["", word[cut] * 2, "e"]) + word[cut + 1 :]
    swapped = two[0] + line[one.end() : two.start()] + one[0]
    lines[at] = rng.choice(
        [
            line[: token.start()] + line[token.end() :],
            line[: token.start()] + misspelt + line[token.end() :],
            line[: one.start()] + swapped + line[two.end() :],
        ]
    )
    return "\n".join(lines)


def plainly_stated(text, facts, before):
    """A strict reading of the library's few forms, which shares no code with the parser.

    Returns the words of each value, and the chance of each phrase on the lines that the change
    brings into force.
    """
    phrase = r"[\w-]+(?: +[\w-]+)*"
    declaration, *lines = (line.strip() for line in text.splitlines() if not line.startswith("#"))
    name, values = declaration.split(":")
    item = rf' *({phrase})? *(?:"([^"]*)")? *(?:,|$)'
    assert re.fullmatch(f"(?:{item})+", values), text
    found = re.findall(item, values)
    words = {" ".join((v or w).split()): " ".join((w if v else "").split()) for v, w in found}
    chances, ((changed, now),) = {}, facts.items()
    for line in lines:
        form = re.fullmatch(r"(?:([\w ]+?) *(!?)= *)?([\w ]+?) +(bring|end)s? *:?(.*)", line)
        assert form, text
        held, holds = (
            (value in re.split(" +or +", form[3])) != bool(form[2])
            for value in (before[changed], now)
        )
        holds &= form[1] in (None, changed) and not held
        for each in filter(str.strip, form[5].split(",")):
            said = re.fullmatch(rf" *({phrase}) *(?:\( *(usually|\d+) *%? *\))? *", each)
            assert said, text
            name_of = re.sub(r"^and +", "", said[1])
            chance = {None: 1, "usually": 0.9}.get(said[2]) or int(said[2]) / 100
            if holds:
                chances[" ".join(name_of.split()), "yes" if form[4] == "bring" else "no"] = chance
    return words[now] if name.strip() == changed else now, chances


@pytest.mark.parametrize("file", sorted(RELEASED.glob("*.graph")), ids=lambda file: file.stem)
def test_one_slip_gives_the_same_plan_or_a_message_or_what_the_text_now_says(file):
    graph, suggested = split_suggestions(file.read_text("utf-8"))
    scene, rng, outcomes = (
        Scene(graph, **suggested),
        random.Random(file.stem.replace("-", " ")),
        set(),
    )

    def planned(text):
        return make_plan(World(read_graph(text)), scene.facts, scene.change, variations=4)

    original = planned(scene.graph)
    for _ in range(120):
        text = slipped(scene.graph, rng)
        try:
            plan = planned(text)
        except CausalError:
            outcomes.add("error")
            continue
        for row in plan.rows:
            assert not KEYWORD.search(f"{row.source_prompt} {row.target_prompt} {row.absent}"), text
        if plan.warnings or plan.rows == original.rows:
            outcomes.add("warning" if plan.warnings else "same")
            continue
        outcomes.add("another plan")
        words, chances = plainly_stated(text, plan.change, plan.rows[0].facts)
        assert words in plan.rows[0].target_prompt, text
        for (name, value), chance in chances.items():
            assert drawn_rate(plan, facts_text({name: value})) == pytest.approx(chance), text
        assert set(plan.follows) >= {name for name, _ in chances}
    assert outcomes >= {"error", "same", "another plan"}
