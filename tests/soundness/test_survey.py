"""Chances learnt from pictures, in Python and on the command line."""

import csv

import pytest
import torch

import causal
from benchmarks.surveys import without_chances
from causal.cli import main
from causal.graph import to_text
from causal.models import garden
from causal.pictures.files import encode_png
from causal.research.tally import Tally

GRAPH = without_chances(causal.read_graph(causal.SCENES["garden"].graph))
MIX = {"sunny old no": 5, "rainy old yes": 6, "rainy old no": 2, "rainy young no": 3}


def mixed():
    facts = (dict(zip(garden.VALUES, key.split(), strict=True)) for key in MIX)
    return torch.cat([garden.pictures(*each) for each in zip(facts, MIX.values(), strict=True)])


def counts(text):
    rows = csv.DictReader(text.splitlines())
    return {" ".join(row[name] for name in garden.VALUES): int(row["count"]) for row in rows}


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "g.graph").write_text(to_text(GRAPH))
    (tmp_path / "in").mkdir()
    for number, picture in enumerate(mixed()):
        (tmp_path / "in" / f"{number}.png").write_bytes(encode_png(picture))
    return lambda *more: main(["survey", "--graph", "g.graph", "--out", "t.csv", *more])


def test_a_folder_gives_its_counts_and_names_what_it_left_out(command, tmp_path, capsys):
    (tmp_path / "in" / "broken.png").write_text("no picture")
    (tmp_path / "in" / "black.png").write_bytes(encode_png(torch.zeros(32, 32, 3)))
    assert command("--pictures", "in", "--model", "garden") == 0
    printed = capsys.readouterr().out
    assert counts((tmp_path / "t.csv").read_text()) == MIX
    assert printed.startswith("The survey shows 18 pictures to the judge.")
    for said in ("16 of 18 pictures counted", "broken.png", "1 picture showed none", "41% to 93%"):
        assert said in printed
    question = ["--given", "weather = sunny, age = old, umbrella = no", "--do", "weather = rainy"]
    assert main(["bound", "--graph", "g.graph", "--table", "t.csv", *question]) == 0
    assert "75.0%" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "Give --pictures DIR"),
        (["--pictures", "in", "--count", "5"], "--count is for a model's pictures"),
        (["--pictures", "nowhere", "--model", "garden"], "cannot be listed"),
        (["--model", "garden", "--count", "0"], "Ask for 1 to"),
        (["--model", "digits"], "cannot read the words of"),
        (["--model", "garden", "--given", "wether = sunny"], 'Did you mean "weather"'),
        (["--model", "garden", "--out", "g.graph", "--replace"], "g.graph exists"),
    ],
)
def test_bad_options_are_explained(command, capsys, flags, message):
    assert command(*flags) == 2
    assert message in capsys.readouterr().err


def test_a_cancelled_survey_writes_what_it_counted(command, tmp_path, monkeypatch):
    add = Tally.add

    def until_ctrl_c(tally, *given):
        if tally.counts.total() == 7:
            raise KeyboardInterrupt
        add(tally, *given)

    monkeypatch.setattr(Tally, "add", until_ctrl_c)
    assert command("--pictures", "in", "--model", "garden") == 130
    assert sum(counts((tmp_path / "t.csv").read_text()).values()) == 7


def test_the_models_own_pictures_give_its_chances_with_no_consequence_named(garden_model):
    edit = {"given": "weather = sunny, age = old", "do": "weather = rainy"}
    found = causal.survey(GRAPH, garden_model.judge, garden_model, count=40, steps=12, **edit)
    seen = counts(found.csv)
    assert {key.rsplit(" ", 1)[0] for key in seen} == {"sunny old", "rainy old"}
    assert seen.get("sunny old yes", 0) < 8 < 20 < seen["rainy old yes"] < 36
    rate = causal.bound(found.world, **edit, query="umbrella = yes")
    assert rate.lower == pytest.approx(seen["rainy old yes"] / 40, abs=0.03)


class Squinting:
    """Leans the right way about the umbrella, but is never sure of one."""

    def __init__(self, judge):
        self.judge = judge

    def weigh(self, pictures, questions):
        answers = self.judge.weigh(pictures, questions)
        yes = answers["umbrella"][:, 1:] * 0.7
        return answers | {"umbrella": torch.cat([1 - yes, yes], 1)}


def test_unsure_pictures_are_counted_and_widen_the_interval(garden_model):
    found = causal.survey(GRAPH, Squinting(garden_model.judge), mixed())
    assert counts(found.csv) == MIX
    assert str(found.report).startswith("16 of 16 pictures counted, 6 unsure")
    assert "0% to 93%" in str(found.report)


def test_what_the_judge_cannot_read_is_named(garden_model):
    graph = causal.read_graph(to_text(GRAPH) + "weather -> puddles\npuddles -> splashes")
    found = causal.survey(graph, garden_model.judge, mixed())
    assert counts(found.csv) == MIX
    assert "Nothing was learnt of puddles and splashes" in str(found.report)
    with pytest.raises(causal.CausalError, match="cannot read wind and waves"):
        causal.survey(causal.read_graph("wind -> waves"), garden_model.judge, mixed())


@pytest.mark.parametrize("odd", ["=1+1", "+cmd, now", "-A1", "@sum", "'=1"])
def test_names_that_a_spreadsheet_would_run_are_written_as_text_and_read_back(odd):
    class Fixed:
        def weigh(self, pictures, questions):
            return {name: torch.tensor([[0.0, 1.0]] * len(pictures)) for name in questions}

    graph = causal.read_graph(f'"{odd}" -> b\n"{odd}": plain "a", "{odd}" "b"\nb: no, yes')
    found = causal.survey(graph, Fixed(), mixed()[:2])
    header, row = csv.reader(found.csv.splitlines())
    assert (header, row) == ([f"'{odd}", "b", "count"], [f"'{odd}", "yes", "2"])
    assert causal.read_table(found.csv, graph).values[odd] == ("plain", odd)


def test_a_survey_cannot_do_without_a_judge(command, capsys):
    assert command("--model", "garden", "--judge", "none") == 2
    assert 'There is no judge "none"' in capsys.readouterr().err


def test_a_factor_may_be_called_count(garden_model):
    graph = causal.read_graph(
        'weather: sunny "a sunny day", rainy "a rainy day"\n'
        'count: no "", yes "holding an umbrella"\nweather -> count'
    )
    kinds = ("sunny", "no"), ("rainy", "no"), ("rainy", "yes"), ("rainy", "yes"), ("rainy", "yes")
    drawn = (garden.pictures({"weather": w, "age": "old", "umbrella": u}, 1) for w, u in kinds)
    survey = causal.survey(graph, garden_model.judge, torch.cat(list(drawn)))
    world = causal.World(graph, causal.read_table(survey.csv, graph))
    found = causal.bound(world, given="", do="weather = rainy", query="count = yes")
    assert found.lower == pytest.approx(0.75)
