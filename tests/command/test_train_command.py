"""`causal-edit train`, on a world that no embedded model knows."""

import gzip
import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import causal
from benchmarks import shapes
from causal.cli import main
from causal.judging.questions import read_factors
from causal.models.miniature.training import Painter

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
        (seen,) = read_factors(
            judge, causal.load_picture(Path("out", row["source_file_name"])), GRAPH
        )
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
    (seen,) = read_factors(model.judge, torch.rand(1, 32, 32, 3), GRAPH)
    assert (seen["colour"].value, seen["size"].value) == ("green", "8")
    assert [model.knows(word) for word in ("square", "umbrella")] == [True, False]


@pytest.mark.xdist_group("photographs")
def test_a_kept_miniature_in_a_latent_space_loads(tmp_path):
    """Its weights were set to 0, so that it is small."""
    file, kept = tmp_path / "kept.safetensors", KEPT / "places/in_sdxls_latent_space.safetensors.gz"
    file.write_bytes(gzip.decompress(kept.read_bytes()))
    model = causal.load_model(file)
    assert (model.side, model.settings.cfg, model.knows("shadow")) == (256, 7.5, True)
    assert model.vae.encode(torch.rand(1, 64, 64, 3)).shape == (1, 4, 8, 8)


def test_a_stopped_run_resumes_to_the_same_file_and_another_run_is_refused(
    train, capsys, monkeypatch
):
    monkeypatch.setattr("causal.research.train._STEPS_PER_SAVE", 1)
    assert train("--steps", "3") == 0
    whole, learn = load_file("m.safetensors"), Painter.learn

    def interrupted(self, *batch):
        if self.done == 2:
            raise KeyboardInterrupt
        return learn(self, *batch)

    with monkeypatch.context() as patch:
        patch.setattr(Painter, "learn", interrupted)
        assert train("--steps", "3", "--replace") != 0
    assert train("--steps", "3", "--resume", "--size", "16") == 2
    assert "was trained at --size 32" in capsys.readouterr().err
    assert train("--steps", "3", "--resume") == 0
    assert "Going on from step 2" in capsys.readouterr().out
    assert all(torch.equal(whole[name], each) for name, each in load_file("m.safetensors").items())
    assert train("--steps", "3", "--resume") == 2
    assert "has had 3 steps" in capsys.readouterr().err


@pytest.mark.xdist_group("photographs")
def test_a_miniature_in_sdxls_latent_space_encodes_its_pictures_once(train, monkeypatch):
    shapes.write_folder(Path("few"), 8, seed=3)
    asked = ["train", "few", "--graph", "in/shapes.graph", "--out", "m.safetensors", *BRIEFLY]
    asked += ["--vae", "stabilityai/sdxl-vae", "--size", "64"]
    assert main(asked) == 0
    monkeypatch.setattr("causal.research.train.miniature_vae", lambda *_: pytest.fail("again"))
    assert main([*asked, "--resume", "--steps", "2"]) == 0
    model = causal.load_model("m.safetensors")
    assert (model.side, model.vae.encode(torch.rand(1, 64, 64, 3)).shape) == (64, (1, 4, 8, 8))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--size", "256"], "Larger pictures need --vae"),
        (["--vae", "stabilityai/sdxl-vae", "--size", "100"], "multiple of 32 from 64 to 512"),
        (["--vae", "someone/else"], "Use stabilityai/sdxl-vae"),
    ],
)
def test_a_size_or_a_vae_that_cannot_be_used_is_refused(train, capsys, flags, message):
    assert train(*flags) == 2
    assert message in " ".join(capsys.readouterr().err.split())
