"""The short form and rules in words have the arrows, values and chances of their long forms."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from causal import CausalError, World, make_plan, read_graph
from causal.graph import Graph, WiredFactor, to_text
from causal.graph.language.values import Chance

TIME = 'time: day "in daylight", night "at night"\n'
NIGHT = f"""{TIME}\
night brings: a dark sky, glowing street lamps (usually), car headlights (70%)
night ends: sharp shadows
"""
UMBRELLA = "weather, age -> umbrella\n"
RULE = UMBRELLA + "umbrella = yes: usually if weather = rainy, age = old"
LAMPS = TIME + "time -> lamps\nlamps: no, yes\nlamps = yes"


def plan(text, facts, change, **options):
    return make_plan(World(read_graph(text)), facts, change, **options)


def without_verbs(graph):
    """With each verb as the plain rule that has its chance. test_verbs.py has what they add."""

    def plain(rule):
        chance = Chance(rule.chance, rule.word)
        amount, word = chance.opposite() if rule.verb == "ends" else chance
        return replace(rule, chance=amount, word=word, verb="")

    return Graph.from_factors(
        replace(f, rules=tuple(map(plain, f.rules))) for f in graph.factors.values()
    )


def test_each_phrase_is_a_factor_with_its_arrow_and_rule():
    phrases = {"a dark sky": "", "glowing street lamps": ": usually", "car headlights": ": 70%"}
    lines = (
        f"time -> {name}; {name}: no, yes; {name} = yes{chance} if time = night\n"
        for name, chance in (phrases | {"sharp shadows": ": never"}).items()
    )
    assert without_verbs(read_graph(NIGHT)) == read_graph(TIME + "".join(lines))


def test_three_lines_and_a_change_make_a_plan():
    made = plan(NIGHT, "", "time is night", scene="a city street", variations=10)
    assert (made.warnings, made.gaps, made.inferred) == ((), (), ("time",))
    assert made.rows[0].source_prompt == "a city street, in daylight"
    counts = Counter(name for row in made.rows for name in row.drawn if row.drawn[name] == "yes")
    assert counts == {"a dark sky": 10, "glowing street lamps": 9, "car headlights": 7}
    row = next(row for row in made.rows if len(row.drawn) == 4)
    assert row.target_prompt == (
        "a city street, at night, a dark sky, car headlights, glowing street lamps"
    )
    assert row.instruction == (
        "Make it night. Add a dark sky, car headlights and glowing street lamps. "
        "Remove any sharp shadows. Keep everything else."
    )


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        (TIME + "time = night brings: lamps", LAMPS + " if time = night"),
        (TIME + "time is night brings: lamps", LAMPS + " if time = night"),
        (TIME + "Night Brings lamps.", LAMPS + " if time = night"),
        (TIME + "at night brings: lamps(7,5 %)", LAMPS + ": 7.5% if time = night"),
        (TIME + "night ends: lamps (usually)", LAMPS + ": rarely if time = night"),
        (TIME + "night ends: lamps (70%)", LAMPS + ": 30% if time = night"),
        (TIME + "day brings: no lamps", LAMPS + ": never if time = day"),
        (TIME + "day or night brings: lamps", LAMPS + " if time = day or night"),
        (TIME + "time != day brings: lamps", LAMPS + " if time != day"),
        (TIME + "if night then lamps (usually)", LAMPS + ": usually if time = night"),
        ("night brings: lamps\n" + TIME, LAMPS + " if time = night"),
        (
            TIME + 'night brings: lamps "lit lamps" (rarely)',
            LAMPS.replace("no, yes", 'no, yes "lit lamps"') + ": rarely if time = night",
        ),
        (
            TIME + "night brings: lamps (usually) and stars, and owls",
            TIME + "night brings: lamps (usually), stars, owls",
        ),
        (
            "rain brings: an umbrella\numbrella: no, yes\nage -> umbrella",
            "rain, age -> umbrella; rain: no, yes; umbrella: no, yes; umbrella = yes if rain = yes",
        ),
        (
            TIME + 'sky: blue, dark "a dark sky"; lamps: off, on\nnight brings: a dark sky, lamps',
            TIME + 'sky: blue, dark "a dark sky"; lamps: off, on\ntime -> sky, lamps\n'
            "sky = dark if time = night; lamps = on if time = night",
        ),
        (
            TIME + "lamps bring: moths\nnight brings: lamps",
            LAMPS + " if time = night\nlamps -> moths; moths: no, yes; moths = yes if lamps = yes",
        ),
        ("rain causes umbrella", "rain -> umbrella"),
        ("rain and wind cause mud; wind -> dust", "rain -> mud; wind -> mud, dust"),
        ("weather -> umbrella, hat, and shadows", "weather -> umbrella, hat, shadows"),
        (UMBRELLA + "weather and age -> hat", "weather, age -> umbrella, hat"),
        ("weather: sunny or rainy", "weather: sunny, rainy"),
        ('weather: sunny "a", foggy or rainy "b"', 'weather: sunny "a", foggy, rainy "b"'),
        ("if time is night then sky is dark", "time -> sky; sky = dark if time = night"),
        (
            "if time is night, then sky is dark and lamps are on: 70%",
            "time -> sky, lamps; sky = dark if time = night; lamps = on: 70% if time = night",
        ),
        (UMBRELLA + "umbrella = usually yes if weather = rainy, age = old", RULE),
        (UMBRELLA + "umbrella = yes (usually) when weather = rainy, age = old", RULE),
        (UMBRELLA + "umbrella is usually yes if weather is rainy and age is old", RULE),
        (UMBRELLA + "umbrella is yes: usually if weather is rainy, age is old", RULE),
        (UMBRELLA + "umbrella = yes 70% if age = old", UMBRELLA + "umbrella = yes: 70% if age=old"),
        (UMBRELLA + "umbrella = no if age is not old", UMBRELLA + "umbrella = no if age ≠ old"),
        (RULE + "\numbrella = no otherwise", RULE + "\numbrella = no"),
        (RULE + "\notherwise umbrella is no", RULE + "\numbrella = no"),
        (RULE + ", otherwise no", RULE + "\numbrella = no"),
        (RULE + " else umbrella = yes: 5%", RULE + "\numbrella = yes: 5%"),
    ],
)
def test_it_is_read_as_meant(text, meaning):
    graph = read_graph(text)
    assert without_verbs(graph) == without_verbs(read_graph(meaning))
    assert graph == read_graph(to_text(graph))
    assert graph.warnings == ()


def test_an_ambiguous_value_is_settled_by_naming_its_factor():
    text = "sky: light, dark\nhair: fair, dark\n{} brings: stars"
    with pytest.raises(CausalError, match=r"Line 3, column 1.*sky = dark or hair = dark"):
        read_graph(text.format("dark"))
    assert read_graph(text.format("sky = dark")).arrows == [("sky", "stars")]


@pytest.mark.parametrize("values", ["", "weather: sunny, rainy, snowy"])
def test_not_equal_covers_every_other_value_even_one_that_only_the_change_names(values):
    text = f"weather -> hat\n{values}\nhat = yes if weather != sunny\nhat = no otherwise\n"
    assert plan(text, "weather = sunny", "weather = snowy").rows[0].drawn == {"hat": "yes"}
    assert plan(text, "weather = rainy", "weather = sunny").rows[0].drawn == {"hat": "no"}
    narrower = text + "hat = no if weather = snowy"
    assert plan(narrower, "weather = sunny", "weather = snowy").rows[0].drawn == {"hat": "no"}


def test_the_short_form_and_factor_nodes_know_each_others_values():
    time = WiredFactor("time", "day, night")
    sky = WiredFactor("sky", rules="dark if time is night, otherwise blue", causes=(time,))
    made = make_plan(World(read_graph("night brings: stars", [sky])), "", "time = night")
    assert made.rows[0].drawn == {"sky": "dark", "stars": "yes"}


def test_facts_may_use_is_and_leave_out_an_article():
    made = plan(NIGHT, "time is day and dark sky is no", "time is night")
    assert made.rows[0].facts == {"time": "day", "a dark sky": "no"}


@pytest.mark.parametrize(
    ("text", "factors"),
    [
        ("shampoo -> split ends\nsplit ends: few, many", {"shampoo": 0, "split ends": 2}),
        ("loose ends: no, yes", {"loose ends": 2}),
        ("rear end: small, large", {"rear end": 2}),
        ("root causes -> cause of death", {"root causes": 0, "cause of death": 0}),
        ("film -> black and white", {"film": 0, "black and white": 0}),
        ("tea -> milk and sugar\nmilk and sugar: no, yes", {"tea": 0, "milk and sugar": 2}),
        ("door is open -> draught\ndoor is open = yes: 9%", {"door is open": 2, "draught": 0}),
        ("x -> y\ny = something else: 9% if x = 1", {"x": 1, "y": 1}),
        ("age: under 18, 18 or over", {"age": 2}),
        ("visits: never, sometimes, always\nvisits = never", {"visits": 3}),
        ("cocoa: 70%, 85%\ncocoa = 70%", {"cocoa": 2}),
        ("x -> hair\nhair = split ends: 50% if x = 1", {"x": 1, "hair": 1}),
        ('"rain causes mud" -> "a and b"', {"rain causes mud": 0, "a and b": 0}),
    ],
)
def test_names_that_hold_a_keyword_stay_names(text, factors):
    graph = read_graph(text)
    assert {name: len(factor.values) for name, factor in graph.factors.items()} == factors
    assert graph.warnings == ()
    assert read_graph(to_text(graph)) == graph


@pytest.mark.parametrize("text", ["flowchart\nzebra", "flowchart LR, zebra", '"graph TD"; zebra'])
def test_a_graph_that_starts_like_another_format_reads_back(text):
    graph = read_graph("zebra\n" + text)
    assert read_graph(to_text(graph)) == graph


def test_the_kept_short_form_still_has_all_of_its_kept_long_form():
    kept = Path(__file__).parents[1] / "data" / "compatibility"
    short, full = (
        read_graph((kept / f"{name}.graph").read_text(encoding="utf-8"))
        for name in ("short_form", "short_form_in_full")
    )
    assert (without_verbs(short), short.warnings) == (full, ())
