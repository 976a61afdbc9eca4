import re

import pytest

from causal.errors import CausalError
from causal.graph import read_facts, read_graph, to_text
from causal.inference import World


def chances(text, name, **causes):
    known = World(read_graph(text)).chances
    return dict(zip(known.values[name], known.row(name, known.encode(causes)), strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "a -> b -> c",
        "c <- b <- a",
        "a→b\nc ← B",
        "a --> b; b => c;",
        "a –> b,\r\n\r\n\tb\u00a0->\u00a0c  # a comment",
        "\ufeffa -> b // a comment\r“b” -> 'c'",
        "```\na -> b -> c\n```",
    ],
)
def test_spellings_of_a_chain(text):
    assert read_graph(text).arrows == [("a", "b"), ("b", "c")]


def test_names_may_have_spaces_accents_and_other_scripts():
    graph = read_graph(
        "Time of Day -> lumie\u0300re, 天気，size (cm)\nLUMIÈRE -> t-shirt <-> time_of_day\n"
        "天気：晴れ “sunny”，雨\n天気 ＝ 雨：７２％ if time of day = late night"
    )
    assert list(graph.factors) == ["Time of Day", "lumière", "size (cm)", "天気", "t-shirt"]
    assert graph.links == [("t-shirt", "Time of Day")]
    assert graph.factors["天気"].rules[0].chance == 0.72
    assert graph.factors["天気"].rules[0].conditions == {"Time of Day": ("late night",)}


def test_order_does_not_depend_on_how_the_graph_was_written():
    one, other = read_graph("z -> b, a\ny -> a"), read_graph("a <- y\nb <- z -> a")
    assert list(one.factors) == list(other.factors) == ["y", "z", "a", "b"]
    assert one == other


def test_words_of_values():
    factor = read_graph(r'hat: no, yes, cap "a \(red\) cap, #1", bare "", top hat').factors["hat"]
    words = [factor.words(value) for value in factor.values]
    assert words == ["", "hat", r"a \(red\) cap, #1", "", "top hat"]


def test_and_separates_conditions_but_may_be_part_of_a_value():
    graph = read_graph("a, b -> c\nc = salt and pepper IF a = black and white or red AND b = 1")
    (rule,) = graph.factors["c"].rules
    assert rule.value == "salt and pepper"
    assert rule.conditions == {"a": ("black and white", "red"), "b": ("1",)}


GEAR = "weather, age -> gear\nweather: sun, rain\nage: old, young\ngear: none, coat, umbrella\n"


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("gear = coat if weather = rain", [0, 1, 0]),
        ("gear = coat: 30%\ngear = none: 12,5 %", [0.125, 0.3, 0.575]),
        ("gear = coat: 30%", [None, 0.3, None]),
        ("gear = coat: never\ngear = none: usually", [0.9, 0, 0.1]),
        ("gear = none\ngear = coat if weather = rain", [0, 1, 0]),
        ("gear = none\ngear = coat: 70% if weather = rain", [0.3, 0.7, 0]),
        (
            "gear = coat: 5% if age = old, weather = rain\ngear = coat if age = old",
            [None, 0.05, None],
        ),
        ("gear = coat: 1% if age = old or young\ngear = coat if age = old", [0, 1, 0]),
        ("gear = coat: usually\ngear = none: sometimes", [5 / 14, 9 / 14, 0]),
        ("gear = none: 33%\ngear = coat: 33%\ngear = umbrella: 33%", [1 / 3] * 3),
        ("gear = coat if weather = sun", [None] * 3),
    ],
)
def test_what_rules_say_of_an_old_person_in_the_rain(rules, expected):
    row = chances(GEAR + rules, "gear", weather="rain", age="old")
    assert list(row.values()) == pytest.approx(expected)


def test_a_more_specific_rule_settles_a_conflict():
    clash = GEAR + "gear = coat if weather = rain\ngear = none if age = old\n"
    with pytest.raises(CausalError, match=r"Line 5.* and Line 6.*weather = rain, age = old"):
        read_graph(clash)
    settled = clash + "gear = umbrella if weather = rain, age = old"
    assert chances(settled, "gear", weather="rain", age="old")["umbrella"] == 1


def test_undeclared_yes_brings_no():
    assert chances("a -> b\nb = yes: 75%", "b") == {"no": 0.25, "yes": 0.75}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "The graph is empty"),
        ("a -> b\nb -> c\nc -> a", "Line 3, column 3: c -> a closes the cycle a -> b -> c -> a"),
        ("a -> A", "Line 1, column 3: a -> a is a cycle"),
        ("a -> b\n\nb ->", 'Line 3, column 5: "b ->" stops short'),
        ("a -- b", "Write arrows like this"),
        ("a - b", "Write arrows like this"),
        ('a: x "words', "Close the quotation marks"),
        ('"" -> b', "Line 1, column 1: a name is empty"),
        ("a: x, X", 'Line 1, column 1: a has the value "X" twice'),
        ("a: x, y\na: x, z", "Line 2, column 1 give a different values"),
        ("weather -> b\nwether: x, y", 'no arrow names "wether". Did you mean "weather"?'),
        (GEAR + "gaer = coat", 'column 1: there is no factor "gaer". Did you mean "gear"?'),
        (GEAR + "gear = caot", 'Did you mean "coat"?'),
        (GEAR + "gear = coat if weather = rainy", 'Did you mean "rain"?'),
        (GEAR + "age = old if weather = sun", "Add the arrow weather -> age"),
        (GEAR + "gear = coat if gear = none", "cannot depend on gear itself"),
        (GEAR + "gear = coat if age = old, age = young", "write age = a or b"),
        (GEAR + "gear = coat if age = old or weather = sun", "Write a rule like this"),
        (GEAR + "gear = coat: 0.72", "needs a % sign, as in 72%"),
        (GEAR + "gear = coat: 120%", "Line 5, column 14: the chance 120% is impossible"),
        (GEAR + "gear = coat: nan%", "is not a chance"),
        (GEAR + "gear = coat: usualy", 'Did you mean "usually"?'),
        (GEAR + "gear = coat: 70%\ngear = none: 40%", "add up to 110%"),
        (GEAR + "age = old: 20%\nage = young: 40%", "add up to 60%"),
        (GEAR + "gear = coat: 70%\ngear = coat: 40%", "Line 5, column 1 and Line 6, column 1"),
        ("x" * 201, "over 200 characters"),
        ("#" * 500_001, "the limit is 500,000"),
        (", ".join(f"f{n}" for n in range(501)), "more than 500 factors"),
        ("a: " + ", ".join(map(str, range(101))), "more than 100 values"),
        (" -> ".join(",".join(f"{s}{n}" for n in range(80)) for s in "ab"), "5,000 arrows"),
        ("a\n" + "a = x\n" * 501, "more than 500 rules for a"),
    ],
    ids=lambda text: text[-30:],
)
def test_bad_graphs_name_the_cause(text, message):
    with pytest.raises(CausalError, match=re.escape(message)):
        read_graph(text)


def test_facts_take_the_graphs_spelling():
    facts = read_facts("GEAR: “Coat”,\n\n Weather=SUN;", read_graph(GEAR), "Facts")
    assert list(facts.items()) == [("weather", "sun"), ("gear", "coat")]


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ("sun", "factor = value"),
        ("weather = sun age = old", "factor = value"),
        ("wether = sun", 'Did you mean "weather"?'),
        ("weather = sun, weather = rain", "both sun and rain"),
        ("mood = good", "mood is hidden"),
    ],
)
def test_bad_facts_name_the_cause(facts, message):
    with pytest.raises(CausalError, match="^Facts: .*" + re.escape(message)):
        read_facts(facts, read_graph(GEAR + "mood (hidden)"), "Facts")


def test_written_rules_read_as_they_were_typed():
    text = "a -> b\n\nb = x: rarely if a = 1 or 2\nb = x: 0.7% if a = 3\n"
    assert to_text(read_graph(text)) == text
