"""`causal-edit edit`: the flags, judges and retries."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from causal.cli import main
from causal.models import garden
from causal.pictures.files import encode_png
from causal.planning.catalogue import SCENES

RAINY = {"weather": "rainy", "age": "old", "umbrella": "yes"}
CLEARING = [
    "--given",
    "weather = rainy, age = old, umbrella = yes",
    "--do",
    "weather = sunny, umbrella = no",
]


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Runs the command on a.png, a lady under an umbrella, with the garden's graph."""
    monkeypatch.chdir(tmp_path)
    Path("graph").write_text(SCENES["garden"].graph)
    Path("a.png").write_bytes(encode_png(garden.pictures(RAINY, 1)[0]))
    return lambda *more: main(
        ["edit", "a.png", "--graph", "graph", *CLEARING, "--out", "out", *more]
    )


def lines():
    return [json.loads(line) for line in Path("out/manifest.jsonl").read_text().splitlines()]


def shows_red(name):
    sky = np.asarray(Image.open(name)).astype(int)[:12]
    return (sky[..., 0] - sky[..., 1] > 80).any()


def test_by_default_the_umbrella_goes(edit, capsys):
    Path("garden").mkdir()  # A folder of that name is not taken for the model.
    assert edit("--model", "garden") == 0
    (line,) = lines()
    assert (line["depth"], line["absent"]) == ("regions", "holding an umbrella")
    assert (line["verdict"], line["attempt"]) == ("not checked", 0)
    assert shows_red("a.png")
    assert not shows_red("out/a_0.png")
    printed = capsys.readouterr().out
    assert all(
        said in printed
        for said in ("Editing on: ", "steps 13, guidance 4", "umbrella by the model")
    )


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (("--cfg", "3"), (13, 3, 0.4, "regions")),
        (("--steps", "13"), (13, 4, 0.4, "regions")),
        (("--skip", "0.9"), (13, 4, 0.9, "regions")),
        (("--search", "off"), (13, 4, 0.4, "regions")),
        (("--depth", "off"), (13, 4, 0.4, "off")),
        (("--steps", "2", "--depth", "everywhere"), (2, 4, 0.4, "everywhere")),
    ],
)
def test_a_flag_changes_only_its_own_setting(edit, flags, expected):
    assert edit("--model", "garden", *flags) == 0
    assert tuple(lines()[0][name] for name in ("steps", "cfg", "skip", "depth")) == expected


def test_a_judge_checks_and_retries_and_a_later_picture_too(edit, capsys):
    Path("in").mkdir()
    for name, picture in zip("bc", garden.pictures(RAINY, 2, seed=1), strict=True):
        Path("in", f"{name}.png").write_bytes(encode_png(picture))
    shallow = ["--model", "garden", "--skip", "0.5", "--depth", "off", "--judge", "own"]
    asked = ["edit", "in", "--graph", "graph", *CLEARING, "--out", "out", *shallow]
    assert main([*asked, "--retries", "0"]) == 0
    first = lines()
    assert [(line["verdict"], line["attempt"]) for line in first] == [("fail", 0)] * 2
    assert "0 of 2 pass" in capsys.readouterr().out

    assert main([*asked, "--retries", "4", "--replace"]) == 0
    for line, before in zip(lines(), first, strict=True):
        assert (line["verdict"], line["faults"]) == ("pass", "")
        assert line["attempt"] > 0
        assert line["passes"] > 1.5 * before["passes"]
        assert not shows_red(Path("out", line["file"]))


def test_candidates_are_made_and_a_run_resumes_only_with_as_many(edit, capsys):
    asked = ["--model", "garden", "--steps", "3", "--judge", "own", "--retries", "0"]
    assert edit(*asked) == 0
    (older,) = lines()
    assert older.pop("candidates") == 1
    Path("out/manifest.jsonl").write_text(f"{json.dumps(older)}\n")
    assert edit(*asked, "--candidates", "1") == 0
    assert "1 done before" in capsys.readouterr().out
    assert edit(*asked, "--candidates", "3") == 2
    assert "it was made with candidates 1" in capsys.readouterr().err

    assert edit(*asked, "--candidates", "3", "--replace") == 0
    (line,) = lines()
    assert line["candidates"] == 3
    assert line["passes"] > 1.5 * older["passes"]
    assert edit(*asked, "--candidates", "3") == 0
    assert "1 done before" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "required: --model"),
        (("--model", "digits"), 'cannot read "sunny"'),
        (("--model", "digits"), "Use an SDXL checkpoint"),
        (("--model", "garden", "--retries", "2"), "needs a judge"),
        (("--model", "garden", "--judge", "own", "--retries", "-1"), "retries is -1"),
        (("--model", "garden", "--candidates", "2"), "--candidates needs a judge"),
        (("--model", "garden", "--judge", "own", "--candidates", "0"), "candidates is 0"),
        (("--model", "garden", "--judge", "mine"), 'no judge "mine"'),
        (("--model", "garden", "--steps", "100000000"), "Use 1 to 1,000"),
    ],
)
def test_refusals(edit, capsys, flags, message):
    assert edit(*flags) == 2
    assert message in capsys.readouterr().err
    assert not Path("out").exists()


def test_a_consequence_that_the_model_cannot_read_gets_a_warning(edit, capsys):
    Path("graph").write_text(
        SCENES["garden"].graph + "weather -> bees\nbees = yes if weather = sunny"
    )
    assert edit("--model", "garden", "--steps", "1") == 0
    assert (
        'Warning: This model cannot change bees: it cannot read "bees"' in capsys.readouterr().err
    )


def test_an_edit_that_never_fits_in_memory_gets_one_message(edit, capsys, monkeypatch):
    def full(*_, **__):
        raise torch.cuda.OutOfMemoryError

    monkeypatch.setattr("torch.nn.functional.group_norm", full)
    assert edit("--model", "garden", "--variations", "2") == 2
    assert "Even one edit does not fit" in capsys.readouterr().err
