"""No run loses a user's file or an earlier run's labels, or publishes a place or a path."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import ExifTags, Image

from causal.cli import main
from causal.models import garden
from causal.models.miniature.files import load_miniature
from causal.pictures.files import encode_png
from causal.planning.catalogue import SCENES
from support.loading import loaded

SUNNY = {"weather": "sunny", "age": "old", "umbrella": "no"}
QUICK = ["--model", "garden", "--steps", "1", "--depth", "off", "--judge", "none"]


@pytest.fixture
def edit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("graph").write_text(SCENES["garden"].graph)
    rows("a.png", "b.png")
    asked = ["--graph", "graph", "--do", "weather = other", "--metadata", "in/rows.csv"]
    return lambda *more: main(["edit", *asked, *QUICK, "--out", "out", *map(str, more)])


def rows(*names, weather="sunny"):
    """Writes the metadata, and a picture for each name that has none."""
    for seed, path in enumerate(Path("in", name) for name in names):
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.write_bytes(encode_png(garden.pictures(SUNNY, 1, seed)[0]))
    Path("in/rows.csv").write_text(
        "file_name,weather\n" + "".join(f"{n},{weather}\n" for n in names)
    )


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def labels():
    return [json.loads(line) for line in Path("out/metadata.jsonl").read_text().splitlines()]


def test_a_folder_with_sources_of_its_own_is_refused(edit, capsys):
    Path("out/sources").mkdir(parents=True)
    Path("out/sources/a.png").write_bytes(b"mine")
    assert edit("--replace") == 2
    assert "already holds a.png" in capsys.readouterr().err
    assert contents("out") == {Path("out/sources/a.png"): b"mine"}


def test_a_source_whose_row_is_bad_is_not_written_over(edit, capsys):
    rows("a.png", "a_0.png")
    Path("in/rows.csv").write_text("file_name,weather\na.png,sunny\na_0.png,sunyy\n")
    before = contents("in")
    assert edit("--out", "in", "--replace") == 2
    assert "would replace" in capsys.readouterr().err
    assert contents("in") == before


@pytest.mark.parametrize("out", ["in/a.png", "graph"])
def test_a_survey_replaces_nothing_but_a_table(edit, out):
    before = contents(".")
    asked = ["survey", "--graph", "graph", "--pictures", "in", "--model", "garden", "--replace"]
    assert main([*asked, "--out", out]) == 2
    assert contents(".") == before


def test_a_refused_run_changes_nothing_and_says_what_differs(edit, capsys):
    assert edit() == 0
    before = contents("out")
    assert edit("--seed", "1", "--cfg", "2") == 2
    assert "it was made with seed 0 and cfg 4" in capsys.readouterr().err
    assert contents("out") == before


@pytest.mark.parametrize("change", ["weather=other", "Weather = Rainy"])
def test_changes_compare_by_their_meaning(edit, capsys, change):
    assert edit() == 0
    before = contents("out")
    assert edit("--do", change) == 0
    assert "Wrote 0 pictures to out; 2 done before." in capsys.readouterr().out
    assert contents("out") == before


def test_other_facts_are_another_edit(edit, capsys):
    assert edit() == 0
    assert edit("--given", "age = old") == 2
    assert "other facts" in capsys.readouterr().err


def test_earlier_pairs_keep_their_labels(edit):
    assert edit() == 0
    first = labels()
    assert edit("in/b.png") == 0
    assert labels() == first
    rows("c.png", weather="rainy")
    Path("graph").write_text(SCENES["garden"].graph + "pose\n")
    assert edit() == 0
    assert labels()[:2] == [row | {"pose": None, "source_pose": None} for row in first]
    assert (labels()[2]["file_name"], labels()[2]["weather"]) == ("c_0.png", "sunny")


def test_an_edit_that_is_replaced_without_metadata_gets_its_new_labels(edit):
    assert edit() == 0
    asked = ["--graph", "graph", "--given", "weather = sunny", "--do", "age = young", *QUICK]
    assert main(["edit", "in/a.png", *asked, "--out", "out", "--replace"]) == 0
    assert [(row["weather"], row["age"]) for row in labels()] == [
        ("sunny", "young"),
        ("rainy", None),
    ]


def test_a_source_that_has_changed_leaves_older_pairs_their_own_copy(edit):
    assert edit("in/a.png", "--variations", "2") == 0
    old = Image.open("in/a.png").tobytes()
    shutil.copy("in/b.png", "in/a.png")
    assert edit("in/a.png", "--replace") == 0
    copies = [Image.open(Path("out", row["source_file_name"])).tobytes() for row in labels()]
    assert copies == [Image.open("in/b.png").tobytes(), old]


def test_a_copy_that_no_pair_needs_any_more_does_not_stop_the_next_run(edit, capsys):
    assert edit("in/a.png") == 0
    shutil.copy("in/b.png", "in/a.png")
    assert edit("in/a.png", "--replace") == 0
    assert edit("in/a.png") == 0
    assert "1 done before" in capsys.readouterr().out
    assert len(labels()) == 1


def test_every_pair_loads_with_its_labels_whatever_the_names(edit):
    names = "train/a.png", "test/b.png", "steam_train.png", "val2.png", "dev.png", "contest.png"
    rows(*names)
    Path("graph").write_text(SCENES["garden"].graph + "source: web, scan\nlabel: good, bad\n")
    assert edit("--given", "source = web, label = good") == 0
    (split,) = loaded("out").values()
    wanted = {"weather": "rainy", "label": "good", "source_label": "good"}
    wanted |= {"source_label_label": "web", "source_source_label_label": "web"}
    assert [wanted.items() <= row.items() for row in split] == [True] * len(names)
    assert {Image.open(row["source"]).size for row in split} == {(32, 32)}


def test_other_weights_under_the_same_name_make_another_edit(edit, capsys):
    mini = load_miniature(garden.MODEL_FILE)
    mini.save(Path("mine.safetensors"))
    assert edit("--model", "mine.safetensors") == 0
    shutil.copy("mine.safetensors", "renamed.safetensors")
    assert edit("--model", "renamed.safetensors") == 0
    assert "2 done before" in capsys.readouterr().out

    mini.unet_weights["conv_out.bias"].add_(0.1)
    mini.save(Path("mine.safetensors"))
    assert edit("--model", "mine.safetensors") == 2
    assert "other weights" in capsys.readouterr().err
    assert edit("--model", "mine.safetensors", "--replace") == 0
    assert "Wrote 2 pictures" in capsys.readouterr().out


def test_a_data_set_has_no_place_and_no_path(edit, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Copyright] = "Ann Lee"
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSAreaInformation] = b"Elm Street"
    Image.open("in/a.png").save("in/phone.jpg", exif=exif)
    assert b"Elm Street" in Path("in/phone.jpg").read_bytes()
    rows(tmp_path / "in" / "phone.jpg")
    model = shutil.copy(garden.MODEL_FILE, tmp_path / "mine.safetensors")
    assert edit(tmp_path / "in" / "phone.jpg", "--model", model, "--out", tmp_path / "out") == 0
    written = contents("out")
    assert sum(b"Ann Lee" in data for data in written.values()) == 2
    for secret in (b"Elm Street", tmp_path.name.encode()):
        assert [path for path, data in written.items() if secret in data] == []


def test_a_row_reaches_only_the_folders_of_the_run(edit, tmp_path, capsys):
    rows("../private/me.png", tmp_path / "private" / "you.png", "a.png")
    assert edit() == 2
    assert capsys.readouterr().err.count("outside the folders of this run") == 2
    assert [row["file_name"] for row in labels()] == ["a_0.png"]
    assert edit("private") == 0
    assert len(labels()) == 3


def test_a_folders_edits_depend_on_neither_order_nor_company(edit):
    def made(*named, out):
        asked = ["--graph", "graph", "--do", "weather = rainy", *QUICK, "--out", out]
        assert main(["edit", *named, *asked]) == 0
        return Path(out, "b_0.png").read_bytes()

    alone = made("in", out="first")
    rows("0.png")
    assert made("in", out="second") == made("in/b.png", "in/a.png", out="third") == alone
