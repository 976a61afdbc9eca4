"""What a data set says of its pairs is true of them, and a bad row is named."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import causal
from causal.cli import main
from causal.datasets.edit_run import EditRun
from causal.datasets.labels import CLASS, LabelTransfer
from causal.datasets.manifest import Manifest
from causal.datasets.pairing import pair_edits
from causal.models import garden

GRAPH = causal.read_graph(causal.SCENES["garden"].graph)
QUICK = ["--steps", "1", "--depth", "off", "--retries", "0"]


def draw(weathers):
    for seed, (name, weather) in enumerate(weathers.items()):
        facts = {"weather": weather, "age": "old", "umbrella": "no"}
        causal.save_picture(garden.pictures(facts, 1, seed), f"in/{name}")


def rows(*files):
    paths = [Path("out", file) for file in files or ("metadata.jsonl", "failed.jsonl")]
    lines = (line for path in paths if path.exists() for line in path.read_text().splitlines())
    return {row["original_name"]: row for row in map(json.loads, lines)}


@pytest.mark.parametrize(
    ("sources", "classes"),
    [
        ({"sun": "sunny", "rain": "rainy"}, ["rain", "sun"]),
        ({"sunny": "sunny", "rainy": "rainy", "other": "sunny"}, ["rainy", "sunny", "rainy"]),
        ({"good": "sunny", "bad": "rainy"}, [None, None]),
    ],
)
def test_no_edit_stays_in_a_class_that_it_has_left(edit, capsys, sources, classes):
    draw({f"{folder}/a.png": weather for folder, weather in sources.items()})
    assert edit(*QUICK) == 0
    made = rows()
    for folder, label in zip(sources, classes, strict=True):
        row = made[f"{folder}/a.png"]
        assert (row["label"], row["source_label"]) == (label, folder)
        assert Path(row["file_name"]).parent.name == (label or "unknown")
        assert Path("out", row["file_name"]).is_file()
    assert f" of {len(sources)} pass" in capsys.readouterr().out
    assert edit(*QUICK) == 0
    assert "Wrote 0 pictures" in capsys.readouterr().out
    assert rows() == made


def test_columns_follow_the_edit_or_are_withheld_and_the_sources_are_kept(edit):
    draw({"a.png": "sunny", "b.png": "rainy"})
    Path("in/metadata.csv").write_text(
        "file_name,label,caption,isSunny,camera\na.png,Sun,Sunning,1,X\nb.png,Rain,Ann,0,Y\n"
    )
    assert edit(*QUICK) == 0
    names = ("label", "caption", "isSunny")
    one, other = rows()["a.png"], rows()["b.png"]
    assert [one[name] for name in (*names, "camera")] == ["Rain", None, None, "X"]
    assert [other[name] for name in names] == ["Sun", "Ann", None]
    assert [one[f"source_{name}"] for name in names] == ["Sun", "Sunning", 1]


def after(graph, factor, sources):
    """Each source is a class and a value. The first is edited, to the factor's last value."""
    change = {factor: graph.factors[factor].values[-1]}
    entries = [
        {"source": str(at), "source_class": label, "facts": {factor: old}, "expected": change}
        for at, (label, old) in enumerate(sources)
    ]
    return LabelTransfer(graph, entries).changed_labels(entries[0])


def test_a_class_is_withheld_only_if_it_goes_with_the_change():
    rng, weathers = np.random.default_rng(0), ["sunny", *["sunny", "rainy"] * 150]
    noisy = [(f"c{int((each == 'rainy') != (rng.random() < 0.1))}", each) for each in weathers]
    assert after(GRAPH, "weather", noisy) == {CLASS: None}
    assert after(GRAPH, "weather", [(f"c{rng.integers(100)}", each) for each in weathers]) == {}
    for classes in (["fair", "fair"], ["dry", "wet"]):  # No source shows another weather.
        assert after(GRAPH, "weather", [(each, "sunny") for each in classes]) == {CLASS: None}
    assert after(GRAPH, "weather", [("cat", "sunny"), ("dog", "sunny")]) == {}
    digits = causal.read_graph("digit: 0, 1, 2, 3, 4, 5, 6, 7, 8, 9")
    parity = [(["even", "odd"][at % 2], str(at % 10)) for at in range(40)]
    assert after(digits, "digit", parity) == {CLASS: None}


def test_a_mislabelled_source_is_set_apart_and_the_card_says_so(edit):
    draw({"sunny/right.png": "sunny", "sunny/wrong.png": "rainy"})
    assert edit() == 0
    assert list(rows("metadata.jsonl")) == ["sunny/right.png"]
    assert rows("failed.jsonl")["sunny/wrong.png"]["verdict"] == "fail"
    assert "are wrong: sunny/wrong.png" in Path("out/README.md").read_text(encoding="utf-8")
    faults = [entry["faults"] for entry in Manifest(Path("out")).entries()]
    assert faults == ["", "The facts say weather = sunny, but the judge sees rainy"]


def test_skipped_sources_are_not_held_in_memory(edit, monkeypatch, capsys):
    Path("in").mkdir()
    noise = np.random.default_rng(0).integers(0, 256, (400, 400, 3), "uint8")
    for at in range(24):
        Image.fromarray(noise).save(f"in/{at}.jpg", quality=100, subsampling=0)
    Path("in/metadata.csv").write_text("file_name\n" + "".join(f"{at}.jpg\n" for at in range(24)))
    held, run = [], EditRun.edit

    def measured(self, *arguments):
        tracemalloc.start()
        try:
            run(self, *arguments)
            held.append(tracemalloc.get_traced_memory()[0])
        finally:
            tracemalloc.stop()

    monkeypatch.setattr(EditRun, "edit", measured)
    assert edit("--judge", "none") == 2
    assert capsys.readouterr().err.count("needs the value that it has now") == 24
    assert held[0] < 8 * Path("in/0.jpg").stat().st_size


def test_a_source_whose_name_looks_like_an_edit_keeps_its_own(tmp_path):
    pairs = {"IMG": "IMG_0", "IMG_7": "IMG_7_0", "a": "a_edited", "a-2": "a-2_edited"}
    for name in (*pairs, *pairs.values()):
        (tmp_path / f"{name}.png").touch()
    found = pair_edits(tmp_path, tmp_path, None).edits
    assert {s.stem: [f.stem for f in files.values()] for s, files in found.items()} == {
        source: [made] for source, made in pairs.items()
    }


def test_a_row_with_no_fact_is_named(edit, capsys):
    Path("rows.csv").write_text("file_name,weather\na.jpg,sunny\nb.jpg,\nc.jpg,rainy\nTotal,\n")
    asked = ["plan", "--graph", "graph", "--metadata", "rows.csv", "--do"]
    assert main([*asked, "weather = other"]) == 2
    said = capsys.readouterr().err
    assert [name for name in ("a.jpg", "b.jpg", "c.jpg", "Total") if name in said] == [
        "b.jpg",
        "Total",
    ]
    draw({"a.png": "sunny", "b.png": "sunny"})
    Path("in/metadata.csv").write_text("file_name,weather\na.png,sunny\nb.png,\n")
    compared = ["compare", "in", "--graph", "graph", "--model", "garden", "--editors", "identity"]
    assert main([*compared, "--seeds", "1"]) == 0
    assert "left out: b.png" in capsys.readouterr().out
    assert main([*asked, "wether = other"]) == 2
    assert "a.jpg" not in capsys.readouterr().err


def test_a_sources_copy_has_no_hidden_colours(edit):
    Path("in/sunny").mkdir(parents=True)
    pixels = np.full((32, 32, 4), 255, "uint8")
    for name, hidden in (("a", (240, 30, 10, 0)), ("b", (0, 90, 0, 0))):
        pixels[:8] = hidden
        Image.fromarray(pixels).save(f"in/sunny/{name}.png")
    assert edit("--judge", "none", *QUICK) == 0
    assert len({copy.read_bytes() for copy in Path("out/sources/sunny").iterdir()}) == 1
