"""Prompts that SDXL can use, from bare values, coded values and unknown facts."""

import pytest

from causal import CausalError, World, bound, make_plan, read_graph
from causal.graph import to_text


def plan(text, facts, change, **options):
    return make_plan(World(read_graph(text)), facts, change, **options)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("street_lamps: off, on", ["", "street lamps on"]),
        ("fan: off, low, high", ["fan off", "low fan", "high fan"]),
        ("Mouth_Open: -1, 1", ["", "Mouth Open"]),
        ("smiling: 0, 1", ["", "smiling"]),
        ("glasses: FALSE, TRUE", ["", "glasses"]),
        ("children: 0, 1, 2", ["children 0", "children 1", "children 2"]),
        ("age: 30, 60", ["age 30", "age 60"]),
        (
            "shadows: long, dappled, very short",
            ["long shadows", "dappled shadows", "very short shadows"],
        ),
        ("weather: sunny, clear", ["sunny", "clear weather"]),
        ("time of day: day, night", ["day", "night"]),
        ("gear: none, coat, ski suit", ["", "coat", "ski suit"]),
        ("hat: top hat, sunhat", ["top hat", "sunhat"]),
        ('umbrella: no "no umbrella", yes "an umbrella"', ["", "an umbrella"]),
    ],
)
def test_the_words_of_values(text, words):
    (factor,) = read_graph(text).factors.values()
    assert list(map(factor.words, factor.values)) == words


def test_bare_values_make_a_usable_prompt_and_instruction():
    text = (
        "if time is night then lamps are on and sky is dark and sun is false\n"
        "time -> shadows\nshadows = soft if time = night"
    )
    facts = "time = day, lamps = off, shadows = long, sky = blue, sun = TRUE"
    (row,) = plan(text, facts, "time = night", scene="a street").rows
    assert row.source_prompt == "a street, day, long shadows, blue sky, sun"
    assert row.target_prompt == "a street, night, lamps on, soft shadows, dark sky"
    assert (row.absent, row.reverse_absent) == ("sun", "lamps on")
    assert row.instruction == (
        "Make it night. Make the lamps on. Make the shadows soft. Make the sky dark. "
        "Remove the sun. Keep everything else."
    )


def test_a_values_own_negative_words_are_steered_away_from():
    text = 'sky: grey "a grey sky" not "sun", clear "a clear sky" not "clouds, haze"'
    made = plan(text, "", "sky = clear")
    (row,) = made.rows
    assert (row.target_prompt, row.absent, row.reverse_absent) == (
        "a clear sky",
        "clouds, haze",
        "sun",
    )
    assert made.absences(row) == {"sky": "clouds, haze"}
    assert read_graph(to_text(made.world.graph)) == made.world.graph


@pytest.mark.parametrize(
    ("scene", "facts", "start", "warning"),
    [
        ("a photo of {age|a person} standing", "", "a photo of a person standing", None),
        ("a photo of {age|a person} standing", "age = old", "a photo of old standing", None),
        ("a {age} year old woman", "age = 30", "a 30 year old woman", None),
        ("a woman, {age}, smiling", "age = 30", "a woman, age 30, smiling", None),
        ("a photo of {age} standing", "", "a photo of standing", "as in {age|a person}"),
        ("a photo of {who|a person}", "", "a photo of a person", "{who} is not a factor"),
        ("a photo of {who}", "", "a photo of {who}", "{who} is not a factor"),
    ],
)
def test_places_in_the_scene(scene, facts, start, warning):
    made = plan("rain -> hat; age", facts, "rain = yes", scene=scene)
    assert made.rows[0].source_prompt == start
    assert [warning in each for each in made.warnings] == ([True] if warning else [])


@pytest.mark.parametrize(
    ("facts", "change", "new"),
    [
        ("age = 30", "age = +30", "60"),
        ("age = 30", "age += 0.5", "30.5"),
        ("age = 50", "age -= 30", "20"),
        ("age = -5", "age = +5", "+5"),
        ("age = 5", "age = -5", "-5"),
    ],
)
def test_a_change_may_count_from_the_old_number(facts, change, new):
    assert plan("age -> hair", facts, change).change == {"age": new}
    world = World(read_graph("age -> hair"))
    assert bound(world, given=facts, do=change, query={"age": new}).lower == 1


@pytest.mark.parametrize(
    ("facts", "change", "message"),
    [
        ("age = young", "age = +30", "both must be plain numbers"),
        ("", "age = +30", "both must be plain numbers"),
        ("age = 30", "age = +30 years", "both must be plain numbers"),
        ([["age = 30"]], "age = 60", "Facts: give text.*not a list"),
        ("age = 30", None, "Change: give text.*not a NoneType"),
        ({"age": None}, "age = 60", "Facts: 'age' is set to None"),
        ({"age": [30, 40]}, "age = 60", "one value"),
    ],
)
def test_what_cannot_be_a_value_is_refused(facts, change, message):
    with pytest.raises(CausalError, match=message):
        plan("age -> hair", facts, change)
