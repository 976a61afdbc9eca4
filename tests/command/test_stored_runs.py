"""Manifests and data sets that earlier releases wrote open whole, and resume."""

import json
import shutil
from pathlib import Path

import pytest

import causal
from causal.cli import main
from causal.datasets.manifest import Manifest
from causal.planning.catalogue import SCENES

KEPT = Path(__file__).parents[1] / "data" / "compatibility"
GARDEN = ["--graph", "graph", "--model", "garden", "--judge", "own", "--out", "out"]
SUNNY = "weather = sunny, age = old, umbrella = no"
RAINY = "weather = rainy, age = old, umbrella = yes"
FOLDER = ["in", "--given", SUNNY, "--do", "weather = rainy"]
DATA_SET = ["--metadata", "in/rows.csv", "--do", "weather = other"]


@pytest.fixture
def stored(tmp_path, monkeypatch):
    def copy(name, into="."):
        shutil.copytree(KEPT / name, tmp_path / into, dirs_exist_ok=True)
        monkeypatch.chdir(tmp_path)

    return copy


def contents():
    return {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}


@pytest.mark.parametrize("path", sorted(KEPT.rglob("manifest.jsonl")), ids=lambda p: p.parts[-3])
def test_every_line_opens_with_all_that_it_said(path):
    manifest = Manifest(path.parent)
    for line in map(json.loads, path.read_text().splitlines()):
        entry = manifest.verified_entry(line["file"])
        renamed = {"version", "source", "model", "verdict", "checkable_verdict"}
        assert {name: entry[name] for name in line.keys() - renamed}.items() <= line.items()
        assert entry["verdict"] == line.get("checkable_verdict", line.get("verdict", "not checked"))
        assert entry["model"] == (line["model"] or "digits")
        assert line["source"].endswith(entry["source"])


@pytest.mark.parametrize(
    ("name", "flags", "count"),
    [
        ("data_set", DATA_SET, 1),
        ("c3ee4ce/data_set", DATA_SET, 2),
        ("c3ee4ce/folder_run", [*FOLDER, "--variations", "2"], 4),
        ("0.2/data_set", DATA_SET, 2),
    ],
)
def test_a_finished_run_is_found_done_and_keeps_all_that_it_had(stored, capsys, name, flags, count):
    stored(name)
    before = contents()
    assert main(["edit", *flags, *GARDEN]) == 0
    said = f"Wrote 0 pictures to out; {count} done before.\n{count} of {count} pass"
    assert said in capsys.readouterr().out
    after = contents()
    if labels := before.pop(Path("out/metadata.jsonl"), None):  # A data set is brought up to date.
        old = map(json.loads, labels.splitlines())
        new = map(json.loads, after.pop(Path("out/metadata.jsonl")).splitlines())
        for was, now in zip(old, new, strict=True):
            assert now == was | {"original_name": now["original_name"]}
            assert Path("in", now["original_name"]).is_file()
        for path in (Path("out/README.md"), Path("out/review.html"), *Path("out/graphs").iterdir()):
            del after[path]
    assert after == before


@pytest.mark.parametrize(("name", "stem"), [("c3ee4ce", "train-a"), ("0.2", "Train-a")])
def test_a_flat_data_sets_further_variations_lie_beside_its_first(stored, name, stem):
    stored(f"{name}/data_set")
    assert main(["edit", *DATA_SET, *GARDEN, "--variations", "2"]) == 0
    assert Manifest(Path("out")).entry(f"{stem}_1.png")["source_copy"] == "sources/Train-a.png"


def test_a_data_set_without_its_graph_gets_it_from_a_run_that_edits_nothing(stored):
    def control():
        return causal.audit("out", lambda pictures: pictures[:, 0, 0, 2] > 0.8).control

    stored("0.2/data_set")
    with pytest.raises(causal.CausalError, match="Run its edit command again"):
        control()
    assert main(["edit", *DATA_SET, *GARDEN]) == 0
    assert control().sources == 2


def test_a_run_with_places_resumes(stored, capsys):
    stored("places/run")
    asked = ["in", "--given", RAINY, "--do", "umbrella = no", "--place", "umbrella=0,0,32,12"]
    assert main(["edit", *asked, *GARDEN]) == 0
    assert "Wrote 0 pictures to out; 1 done before." in capsys.readouterr().out


def test_further_variations_join_their_pictures(stored):
    stored("c3ee4ce/folder_run")
    before = contents()
    assert main(["edit", *FOLDER, *GARDEN, "--variations", "3"]) == 0
    del before[Path("out/manifest.jsonl")]
    assert before.items() <= contents().items()
    assert Manifest(Path("out")).verified_entry("b_2.png")["picture"] == 1


def test_a_run_from_before_depth_resumes_with_its_settings_named(stored, capsys):
    stored("edit", "out")
    scene = SCENES["digits"]
    Path("graph").write_text(scene.graph)
    asked = [
        "edit",
        "out/one.png",
        "--graph",
        "graph",
        "--given",
        scene.facts,
        "--do",
        scene.change,
    ]
    asked += ["--model", "digits", "--out", "out"]
    assert main(asked) == 2
    assert "steps 3, cfg 1.5, skip 0.0 and depth off" in capsys.readouterr().err
    assert main([*asked, "--steps", "3", "--cfg", "1.5", "--skip", "0", "--depth", "off"]) == 0
    assert "Wrote 0 pictures to out; 1 done before." in capsys.readouterr().out


def test_a_run_with_depth_and_verdicts_resumes(stored, capsys):
    stored("edit_by_region", "out")
    Path("graph").write_text(SCENES["garden"].graph)
    asked = ["out/a.png", "--given", RAINY, "--do", "weather = sunny, umbrella = no"]
    assert main(["edit", *asked, *GARDEN]) == 0
    assert "Wrote 0 pictures to out; 1 done before." in capsys.readouterr().out


def test_a_data_set_with_splits_and_a_failed_pair_resumes_and_is_audited(stored, capsys):
    stored("0.2/splits")
    pairs = {path: data for path, data in contents().items() if path.suffix in (".png", ".jsonl")}
    assert main(["edit", "in", "--do", "weather = other", *GARDEN]) == 0
    assert "Wrote 0 pictures to out; 3 done before.\n2 of 3 pass" in capsys.readouterr().out
    assert pairs.items() <= contents().items()
    found = causal.audit("out", lambda pictures: pictures[:, 0, 0, 2] > 0.8, by="site")
    assert (found.flip_rate, found.control.flip_rate) == (1, 0)
    assert found.by_column["site"].keys() == {"1", "3"}
