import re

import pytest

from causal.errors import CausalError
from causal.graph import read_graph
from causal.inference import World, bound, read_table
from causal.inference.tables import reading

GRAPH = read_graph("météo -> hat")
ROWS = [("sun", "no", 36), ("sun", "yes", 4), ("rain", "no", 15), ("rain", "yes", 45)]


def text(row="{},{},{}", header="météo,hat,count", scale=1):
    return "\n".join([header, *(row.format(a, b, count * scale) for a, b, count in ROWS)]) + "\n"


CLEAN = text()
SAVED = {
    "pasted": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r"),
    "decimal commas": text("{};{};{:.2f}", "météo;hat;probability", 0.01).replace(".", ","),
    "percent signs": text("{},{},{} %", "météo,hat,Probability"),
    "percentages": text(header="météo,hat,probability (%)"),
    "title": "A survey of météo and hat\nsep=,\n\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n,,\n\n"),
    "letter case": CLEAN.upper(),
    "spaces": CLEAN.replace(",", " ,\u00a0"),
    "quoted": text('"{}", "{}", "{}"'),
    "extra columns": text('7,{},"a, b",{},{},', "id,météo,note,hat,count,"),
    "count first": text("{2},{1},{0}", "count,hat,météo"),
    "thousands": text('{},{},"{:,}"', scale=1000),
    "markdown": text("| {} | {} | {} |", "| météo | hat | count |\n|---|:--|--:|"),
    "aligned": text("{:8}{:6}{}", "météo   hat   count"),
    "fenced": f"```csv\n{CLEAN}```",
    "full stops": CLEAN.replace("sun,no", "sun.,no"),
    "joined": CLEAN + CLEAN,
    "observations": "météo,hat\n" + "".join(f"{a},{b}\n" * count for a, b, count in ROWS),
}


@pytest.mark.parametrize("form", SAVED)
def test_tables_as_people_save_them(form):
    world = World(GRAPH, read_table(SAVED[form], GRAPH))
    found = bound(world, given="météo = sun, hat = no", do="météo = rain", query="hat = yes")
    assert (found.lower, found.upper) == pytest.approx((13 / 18, 5 / 6))
    assert [value.lower() for value in world.graph.factors["météo"].values] == ["rain", "sun"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\n \n", "The table is empty"),
        ("météo," * 10_000, "more than 50,000 characters"),
        ("sun,no,36", "has no header"),
        ("météo,hat,count\n", "no observations"),
        (text(scale=0), "no observations"),
        (text(header="meteo,hat,count"), 'no column for météo. Did you mean "meteo"?'),
        (text(header="météo,hats,count"), 'no column for hat. Did you mean "hats"?'),
        (text(header="météo,hat,hat"), "hat has two columns"),
        (text(header="météo,hat,people"), '"people" looks like counts'),
        (text(header="météo,hat,probability", scale=0.02), "add up to 2,"),
        (CLEAN + "sun,,3", "Table line 6: the cell for hat is empty"),
        (CLEAN + "sun,no,0,5", "Table line 6: it has 4 cells"),
        (CLEAN + "sun,no,-1", 'Table line 6: "-1" is not a count'),
        (CLEAN + "sun,no,nan", '"nan" is not a count'),
        (CLEAN + "sun,no,1e999", "is not a count"),
        (CLEAN + "sun,no,1.234", "could be 1234 or a little over 1"),
        (CLEAN + 'sun,"no' + " \n" * 100_000, "line 6 cannot be read. Look for a quotation mark"),
        ('météo,hat,note\nsun,no,"tall\nrain,yes,', "line 2 cannot be read"),
        (CLEAN + "".join(f"{n},no,1\n" for n in range(100)), "more than 100 values"),
        (CLEAN.encode("cp1252"), "not UTF-8 or UTF-16 text, at line 1"),
    ],
    ids=lambda value: repr(value[-25:]),
)
def test_bad_tables_name_the_cause(source, message):
    with pytest.raises(CausalError, match=re.escape(message)):
        read_table(source, GRAPH)


def test_declared_values_catch_typos():
    with pytest.raises(CausalError, match=r'Table line 4.*Did you mean "rainy"'):
        read_table(CLEAN, read_graph("météo -> hat\nmétéo: sun, rainy"))


@pytest.mark.parametrize("stray", ["rian", "**sun**", "N/A"])
def test_a_stray_value_is_warned_of(command, stray):
    question = ["--do", "météo = rain", "--query", "hat = yes"]
    assert "Warning" not in command("bound", "météo -> hat", *question, table=CLEAN)[1]
    out = command("bound", "météo -> hat", *question, table=f"{CLEAN}{stray},no,1")[1]
    assert f'Warning: The table counts "{stray}" as a value of météo' in out


def test_whole_numbers_saved_as_decimals_are_one_value():
    table = read_table("a\n1\n1.0\n0.00\n0.5", read_graph("a"))
    assert table.values == {"a": ("0", "0.5", "1")}


def test_too_many_rows_are_refused(monkeypatch):
    monkeypatch.setattr(reading, "MAX_TABLE_ROWS", 3)
    with pytest.raises(CausalError, match="limit of 3 rows"):
        read_table(CLEAN, GRAPH)


def test_rules_serve_the_factors_that_have_no_column():
    graph = read_graph("météo -> hat -> shade\nshade = yes if hat = yes\nshade = no\nhat = no")
    world = World(graph, read_table(SAVED["extra columns"], graph))
    found = bound(world, given="météo = sun, shade = no", do="météo = rain", query="shade = yes")
    assert (found.lower, found.upper) == pytest.approx((13 / 18, 5 / 6))
    assert "not used: id and note" in str(world.report())
    assert "replaces the rules for hat" in str(world.report())
