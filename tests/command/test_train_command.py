"""`causal-edit train`, on a world that no embedded model knows."""

import gzip
import json
from pathlib import Path

import pytest
import torch

import causal
from benchmarks import shapes
from causal.cli import main
from causal.soundness.judging.questions import read

KEPT = Path(__file__).parents[1] / "data" / "compatibility"
GRAPH = causal.read_graph(shapes.GRAPH)
BRIEFLY = ["--steps", "1", "--judge-steps", "10", "--batch", "2"]


@pytest.fixture
def train(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shapes.write_folder(Path("in"), 200, seed=3)
    return lambda *more: main(
        ["train", "in", "--graph", "in/shapes.graph", "--out", "m.safetensors", *BRIEFLY, *more]
    )


def test_its_judge_reads_new_pictures_and_its_model_makes_a_data_set(train, capsys):
    assert train("--judge-steps", "150", "--batch", "16") == 0
    assert "A constant guess" in capsys.readouterr().out
    shapes.write_folder(Path("new"), 6, seed=4)
    asked = ["--graph", "in/shapes.graph", "--metadata", "new/metadata.csv", "--do", "size = other"]
    using = ["--model", "m.safetensors", "--judge", "own", "--retries", "0", "--steps", "1"]
    assert main(["edit", *asked, *using, "--out", "out"]) == 0
    assert "Absolute error" in capsys.readouterr().out

    judge, errors = causal.load_model("m.safetensors").judge, []
    for row in map(json.loads, Path("out/metadata.jsonl").read_text().splitlines()):
        (seen,) = read(judge, causal.load_picture(Path("out", row["source_file_name"])), GRAPH)
        assert seen["colour"].value == row["source_colour"]
        assert f"size {row['size']:g}" in row["prompt"]
        errors.append(abs(seen["size"].number - row["source_size"]))
    assert sum(errors) / 6 < 0.5  # A constant guess is off by 1.5.


def test_the_seed_decides_the_file_and_no_other_file_is_replaced(train, capsys):
    def weights():
        return causal.load_model("m.safetensors").encode_text("red").context

    assert train() == 0
    first = weights()
    assert train() == 2
    assert "--replace" in capsys.readouterr().err
    assert train("--replace") == 0
    assert torch.equal(weights(), first)
    assert train("--replace", "--seed", "1") == 0
    assert not torch.equal(weights(), first)
    Path("m.safetensors").write_text("Something else of mine.")
    assert train("--replace") == 2
    assert Path("m.safetensors").read_text() == "Something else of mine."


def test_bad_pictures_and_values_that_never_occur_are_named(train, capsys):
    Path("in/00003.png").write_text("Not a picture.")
    Path("in/shapes.graph").write_text(shapes.GRAPH.replace("blue", "blue, pink"))
    assert train() == 2
    errors = capsys.readouterr().err
    assert ["00003.png" in errors, "No picture has colour = pink" in errors] == [True, True]
    asked = ["--graph", "in/shapes.graph", "--given", "colour = red", "--do", "colour = pink"]
    assert main(["edit", "in/00000.png", *asked, "--model", "m.safetensors", "--out", "o"]) == 2
    assert "pink" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("disc, square", 'disc "a thing", square "the thing"', "cannot tell shape"),
        ("dark, pale", 'dark "red colour", pale', "Both colour and ground"),
        ('"size {}"', '"{}"', "by the words around it"),
        ("disc,", f'disc "{" ".join("bcdefghjklmnpqrstuv")}",', "Shorten"),
    ],
)
def test_words_that_a_miniature_cannot_learn_are_refused(train, capsys, old, new, message):
    Path("in/shapes.graph").write_text(shapes.GRAPH.replace(old, new))
    assert train() == 2
    assert message in " ".join(capsys.readouterr().err.split())
    assert not Path("m.safetensors").exists()


def test_a_kept_miniature_with_a_number_loads(tmp_path):
    """Its weights are zeros, but for the judge's last biases."""
    file = tmp_path / "kept.safetensors"
    file.write_bytes(gzip.decompress((KEPT / "with_a_number.safetensors.gz").read_bytes()))
    model = causal.load_model(str(file))
    (seen,) = read(model.judge, torch.rand(1, 32, 32, 3), GRAPH)
    assert (seen["colour"].value, seen["size"].value) == ("green", "8")
    assert [model.knows(word) for word in ("square", "umbrella")] == [True, False]
