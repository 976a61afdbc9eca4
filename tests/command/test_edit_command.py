"""`causal-edit edit` on real files, with the embedded model."""

import io
import json
import shutil
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from causal.cli import main
from causal.graph import read_graph
from causal.judging.questions import read_factors
from causal.judging.stray import Stray
from causal.models import digits
from causal.pictures.colour import to_rgb
from causal.pictures.decoding import read_source
from causal.pictures.files import encode_png, load_picture
from causal.pictures.tensors import as_picture, to_uint8
from causal.planning.catalogue import SCENES
from support.tiny_sdxl import save_tiny_sdxl

SCENE = SCENES["digits"]
ONES = digits.pictures({"digit": "1", "ink": "red", "bar_color": "red", "bar_width": "thin"}, 3)


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Runs the command in a folder that holds in/a.png and in/b.png."""
    monkeypatch.chdir(tmp_path)
    Path("graph").write_text(SCENE.graph)
    Path("in").mkdir()
    for name, picture in zip("ab", ONES, strict=False):
        Path("in", f"{name}.png").write_bytes(encode_png(picture))
    question = ["--graph", "graph", "--given", SCENE.facts, "--do", SCENE.change]
    return lambda *more: main(
        ["edit", *question, "--out", "out", "--steps", "3", "--model", "digits", *more]
    )


def manifest():
    return [json.loads(line) for line in Path("out/manifest.jsonl").read_text().splitlines()]


def files(folder="out"):
    return {p.name: (p.read_bytes(), p.stat().st_mtime_ns) for p in Path(folder).iterdir()}


def test_a_folder_of_1s_becomes_7s_with_a_manifest(edit, digits_model, monkeypatch):
    calls, network = [], type(digits_model.backend.unet)
    forward = network.forward
    monkeypatch.setattr(
        network, "forward", lambda self, x, *a, **k: calls.append(x) or forward(self, x, *a, **k)
    )
    assert edit("in", "--variations", "2", "--steps", "12", "--judge", "own", "--seed", "4") == 0
    entries = manifest()
    assert [entry["file"] for entry in entries] == ["a_0.png", "a_1.png", "b_0.png", "b_1.png"]
    assert files().keys() == {"manifest.jsonl", *(entry["file"] for entry in entries)}
    assert sum(entry["passes"] for entry in entries) == sum(map(len, calls))
    for entry in entries:
        picture = load_picture(Path("out", entry["file"]))
        (seen,) = read_factors(digits_model.judge, picture, read_graph(SCENE.graph))
        assert (seen["digit"].value, seen["bar_width"].value) == ("7", entry["drawn"]["bar_width"])
        assert entry["seed"] == 4
        assert "digit 1" in entry["source_prompt"]
        assert "digit 7" in entry["target_prompt"]


def test_a_warning_about_a_later_variation_is_printed_too(edit, capsys, monkeypatch):
    strays = cycle([Stray(0, torch.zeros(1, 1)), Stray(0.5, torch.ones(1, 1))])
    monkeypatch.setattr("causal.pipeline.takes.find_stray", lambda *_, **__: next(strays))
    assert edit("in/a.png", "--variations", "2") == 0
    assert "a.png: In variation 2, 50% of the picture changed" in capsys.readouterr().err


def test_it_resumes_and_makes_a_lost_file_again(edit, capsys):
    assert edit("in", "--variations", "2") == 0
    before, lost = files(), np.asarray(Image.open("out/b_1.png")).astype(int)
    Path("out/b_1.png").unlink()
    assert edit("in", "--variations", "2") == 0
    assert "Wrote 1 picture to out; 3 done before." in capsys.readouterr().out
    assert {k for k, v in files().items() if v != before[k]} == {"b_1.png", "manifest.jsonl"}
    assert np.abs(np.asarray(Image.open("out/b_1.png")) - lost).max() <= 1
    assert len(manifest()) == 4


@pytest.mark.parametrize("other", [("--seed", "1"), ("--cfg", "2"), ("--do", "digit = 4")])
def test_other_results_are_neither_taken_as_done_nor_lost(edit, capsys, other):
    assert edit("in/a.png") == 0
    before = files()
    assert edit("in/a.png", *other) == 2
    assert "add --replace" in capsys.readouterr().err
    assert files() == before
    assert edit("in/a.png", *other, "--replace") == 0
    assert files()["a_0.png"][0] != before["a_0.png"][0]
    assert len(manifest()) == 1


def test_it_never_writes_over_a_source_or_edits_its_own_edits(edit, capsys):
    shutil.copy("in/b.png", "in/a_0.png")
    before = files("in")
    for _ in range(2):
        assert edit("in", "--out", "in", "--replace") == 2
        assert "would replace" in capsys.readouterr().err
        assert before.items() <= files("in").items()
        assert files("in").keys() - before.keys() == {"a_0_0.png", "b_0.png", "manifest.jsonl"}


def test_it_goes_on_past_bad_files_and_says_so(edit, capsys):
    Path("in/0 text.png").write_text("not a picture")
    Path("in/1 cut.png").write_bytes(encode_png(ONES[0])[:200])
    Image.open("in/a.png").save("in/a.tiff")
    assert edit("in", "absent.png") == 2
    errors = capsys.readouterr().err
    assert [name in errors for name in ("0 text.png", "1 cut.png", "absent.png")] == [True] * 3
    assert "3 of 6 files could not be edited" in errors
    assert "Traceback" not in errors
    assert files().keys() == {"a-png_0.png", "a-tiff_0.png", "b_0.png", "manifest.jsonl"}


def test_a_failed_write_leaves_no_partial_file(edit, monkeypatch, capsys):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    assert edit("in") == 2
    assert "No space left on device" in capsys.readouterr().err
    assert files() == {}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--steps", "0"), "steps is 0"),
        (("--strength", "nan"), "strength is nan"),
        (("--search", "fast"), "invalid choice"),
        (("--model", "absent.safetensors"), "does not exist"),
        (("--out", "graph"), "Give --out a folder"),
        (("--keep", "graph"), "cannot be read as a picture"),
    ],
)
def test_bad_options_give_one_message(edit, capsys, options, message):
    assert edit("in", *options) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_damaged_manifest_is_named_and_left_alone(edit, capsys):
    assert edit("in/a.png") == 0
    with Path("out/manifest.jsonl").open("a") as file:
        file.write('{"file": "b_')
    before = files()
    assert edit("in") == 2
    assert "manifest.jsonl, line 2" in capsys.readouterr().err
    assert files() == before


def test_a_large_turned_photo_comes_back_upright_with_its_kept_region_and_alpha(edit, capsys):
    upright = Image.open("in/a.png").resize((400, 300))
    upright.putalpha(Image.linear_gradient("L").resize(upright.size))
    exif = Image.Exif()
    exif[0x0112] = 6
    upright.transpose(Image.Transpose.ROTATE_90).save("photo.png", exif=exif)
    keep = np.zeros((300, 400), np.uint8)
    keep[150:] = 255
    Image.fromarray(keep).save("keep.png")
    assert edit("photo.png", "--keep", "keep.png") == 0
    assert "photo.png: The picture is edited at 32 px" in capsys.readouterr().err
    changed = np.asarray(Image.open("out/photo_0.png")) != np.asarray(upright)
    assert changed[:150, :, :3].any()
    assert not changed[150:].any()
    assert not changed[..., 3].any()


@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        ("L", "PNG"),
        ("LA", "PNG"),
        ("P", "GIF"),
        ("P", "PNG"),
        ("I;16", "PNG"),
        ("CMYK", "TIFF"),
        ("RGB", "JPEG"),
    ],
)
def test_every_kind_of_file_gives_the_same_greys(mode, kind):
    greys, stored = np.arange(256, dtype=np.uint8).reshape(16, 16), io.BytesIO()
    image = Image.fromarray(greys.astype(np.uint16) * 257 if mode == "I;16" else greys)
    image.convert(mode).save(stored, kind, **({"quality": 100} if kind == "JPEG" else {}))
    picture = as_picture(read_source(stored.getvalue(), "").pixels)
    assert np.abs(to_uint8(to_rgb(picture))[0] - greys[..., None].astype(int)).max() <= 1


def test_it_edits_with_a_diffusers_sdxl_folder(edit):
    save_tiny_sdxl("sdxl")
    for out, strength in (("still", "0"), ("out", "1")):
        assert edit("in/a.png", "--model", "sdxl", "--strength", strength, "--out", out) == 0
    assert Image.open("out/a_0.png").size == (32, 32)
    assert files()["a_0.png"][0] != files("still")["a_0.png"][0]
    assert np.array_equal(Image.open("still/a_0.png"), Image.open("in/a.png"))
    assert (manifest()[0]["cfg"], manifest()[0]["depth"]) == (7.5, "regions")
