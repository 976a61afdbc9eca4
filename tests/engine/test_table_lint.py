"""Tables that could be misread, and where their warnings show."""

from pathlib import Path

import pytest

from causal import CausalError, World, bound, make_plan, read_graph, read_table

SAVED = Path(__file__).parents[1] / "data" / "saved"
GRAPH = read_graph("weather -> umbrella")
COUNTS = (SAVED / "counts_named_n.csv").read_text(encoding="utf-8")
CONDITIONAL = "weather,umbrella,probability\nsunny,{},20%\nrainy,yes,80%"


def in_the_rain(table):
    world = World(GRAPH, read_table(table, GRAPH))
    return bound(world, given="", do="weather = rainy", query="umbrella = yes")


def test_a_column_named_n_counts_unless_it_numbers_the_rows():
    assert in_the_rain(COUNTS).lower == pytest.approx(0.8)
    found = in_the_rain("n,weather,umbrella\n1,rainy,no\n2,rainy,yes\n3,sunny,no")
    assert (found.lower, found.warnings) == (0.5, ())


@pytest.mark.parametrize("position", range(4))
@pytest.mark.parametrize("heading", ["people", "Anzahl", ""])
def test_counts_under_any_other_heading_are_warned_of(position, heading):
    rows = [line.split(",") for line in COUNTS.replace(",n\n", f",{heading}\n").splitlines()]
    table = "\n".join(",".join([*row[:position], row[3], *row[position:3]]) for row in rows)
    assert "may hold counts" in in_the_rain(table).warnings[0]


def test_the_warning_shows_wherever_the_numbers_do(command, garden_model):
    from causal import score_editor, scores_json
    from causal.metrics.rates import measure_rates
    from causal.metrics.scores import scores_report
    from causal.models import garden

    table = COUNTS.replace(",n\n", ",people\n")
    world = World(GRAPH, read_table(table, GRAPH))
    plan = make_plan(world, "umbrella = no", "weather = rainy")
    pictures = garden.pictures({"weather": "sunny", "age": "old", "umbrella": "no"}, 1)
    scores = score_editor(lambda given, *_: given, plan, pictures, judge=garden_model.judge)
    asked = "weather -> umbrella", "--do", "weather = rainy"
    shown = [
        *(world.report(), plan.report(), in_the_rain(table), measure_rates(plan)[1]),
        *(scores_report(scores), scores_json(scores)),
        *(
            command(c, *asked, *j, table=table)[1]
            for c in ("plan", "bound")
            for j in ([], ["--json"])
        ),
    ]
    assert [" ".join(str(each).split()).count("may hold counts") for each in shown] == [1] * 10


def test_conditional_chances_are_not_taken_for_shares():
    with pytest.raises(CausalError, match="look like conditional chances"):
        in_the_rain(CONDITIONAL.format("yes"))
    with pytest.raises(CausalError, match=r"add up to 1\.1.*conditional chances"):
        in_the_rain(CONDITIONAL.format("yes").replace("20", "30"))
    assert "conditional chances" in in_the_rain(CONDITIONAL.format("no")).warnings[0]


@pytest.mark.parametrize("name", ["attr_list.txt", "attr_list.csv"])
def test_celebas_layout(name):
    graph = read_graph("Smiling -> Mouth_Open")
    world = World(graph, read_table(SAVED / name, graph))
    found = bound(world, given="", do="Smiling = 1", query="Mouth_Open = 1")
    assert (found.lower, found.upper, found.warnings) == (*[pytest.approx(2 / 3)] * 2, ())


def test_an_ambiguous_count_gets_advice_that_can_be_followed():
    with pytest.raises(CausalError, match=r"Write it as 5520\. If it is a fraction"):
        in_the_rain("weather;umbrella;count\nrainy;yes;5,520")


def test_a_rule_that_misspells_the_tables_value_is_blamed():
    graph = read_graph("weather -> umbrella, mud\nmud = yes if weather = rainey")
    assert 'Line 2, column 24: this rule has "rainey"' in read_table(COUNTS, graph).warnings[0]


@pytest.mark.parametrize(
    "table",
    [
        "weather;umbrella;notes, if any\nrainy;no;a\nrainy;yes;b, c",
        "weather,umbrella,note\nrainy,no\nrainy,yes,it's 'fine' now",
        "weather,umbrella\nrainy,no\0\nrainy,yes",
        '"weather" "umbrella"\n"1" "rainy" "no"\n"2" "rainy" "yes"',
    ],
)
def test_separators_among_other_marks(table):
    assert in_the_rain(table).lower == 0.5
