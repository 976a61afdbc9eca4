"""`causal-edit edit --metadata`: facts for each picture, a data set out, and Ray's workers."""

import json
import select
import socket
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from PIL import Image

from causal import CausalError, load_picture
from causal.cli import main, parse
from causal.cli.edit import run_edit
from causal.datasets.manifest import Manifest
from causal.datasets.metadata import read_metadata
from causal.graph import read_graph
from causal.judging.questions import read_factors
from causal.models import garden
from causal.pictures.files import encode_png
from causal.planning.catalogue import SCENES
from support.loading import loaded

GRAPH = read_graph(SCENES["garden"].graph)
MIXED = {
    f"{weather}_{age}.png": {"weather": weather, "age": age, "umbrella": "no"}
    for weather, age in product(("sunny", "rainy"), ("old", "young"))
}
COMMAND = ["edit", "--graph", "graph", "--model", "garden", "--do", "weather = other"]
COMMAND += ["--judge", "none"]


@pytest.fixture
def edit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("graph").write_text(SCENES["garden"].graph)
    Path("in").mkdir()
    for seed, (name, facts) in enumerate(MIXED.items()):
        Path("in", name).write_bytes(encode_png(garden.pictures(facts, 1, seed)[0]))
    write_rows({"file_name": name} | facts for name, facts in MIXED.items())
    return lambda *more: main([*COMMAND, "--metadata", "in/rows.jsonl", "--out", "out", *more])


def write_rows(rows):
    Path("in/rows.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))


def entries(folder="out"):
    return {entry["file"]: entry for entry in Manifest(Path(folder)).entries()}


def assert_same(folder, other):
    ours, theirs = entries(folder), entries(other)
    assert ours.keys() == theirs.keys()
    for name, entry in ours.items():
        assert entry | {"sha256": ""} == theirs[name] | {"sha256": ""}
        one, two = (np.asarray(Image.open(Path(each, name)), int) for each in (folder, other))
        assert np.abs(one - two).max() <= 1


def test_mixed_pictures_keep_their_own_facts_and_load_as_pairs(edit, garden_model, capsys):
    assert edit("--variations", "2", "--judge", "own") == 0
    printed = capsys.readouterr().out
    assert " of 8 pass all three rules" in printed
    assert "umbrella = yes" in printed.split("Bound")[1]

    (rows,) = loaded("out").values()
    assert len(rows) == 8
    for row in rows:
        for picture, lead in ((row["image"], ""), (row["source"], "source_")):
            (seen,) = read_factors(garden_model.judge, load_picture(picture), GRAPH)
            assert {name: seen[name].value for name in seen} == {n: row[lead + n] for n in seen}
        assert row["age"] == row["source_age"]
        assert row["weather"] != row["source_weather"]


def test_given_and_a_judge_fill_gaps_and_bad_rows_are_named(edit, capsys):
    write_rows(
        [
            {"file_name": "sunny_old.png"},
            {"file_name": "sunny_young.png", "age": "old"},
            {"file_name": "rainy_old.png", "weather": "raniy"},
            {"file_name": "gone.png"},
        ]
    )
    assert edit("in", "--given", "umbrella = no", "--judge", "own", "--retries", "0") == 2
    errors = capsys.readouterr().err
    assert entries().keys() == {"sunny_old_0.png", "failed/sunny_young_0.png"}
    assert entries()["failed/sunny_young_0.png"]["seen"]["age"] == "young"
    assert entries()["sunny_old_0.png"]["facts"] == MIXED["sunny_old.png"]
    assert "sunny_young.png: The facts say age = old, but the judge sees young" in errors
    for said in ("line 3", 'Did you mean "rainy"', "gone.png", "rainy_young.png has no good row"):
        assert said in errors


def test_a_pictures_edits_depend_on_neither_order_nor_company(edit):
    assert edit("--steps", "3") == 0
    write_rows({"file_name": name} | MIXED[name] for name in reversed(MIXED))
    assert edit("--steps", "3", "--out", "piecewise", "in/rainy_old.png") == 0
    assert list(entries("piecewise")) == ["rainy_old_0.png"]
    assert edit("--steps", "3", "--out", "piecewise") == 0
    assert_same("out", "piecewise")


@pytest.mark.parametrize(
    "text",
    [
        "file_name,age,umbrella\na.png,old,no\nb c.png,,yes\n",
        "My ladies\n\nAge;File_Name;Umbrella;note\r\nOld;a.png;no;x\r\n;b c.png;TRUE;y\r\n;;;\r\n",
        "| file_name | age | umbrella |\n|---|---|---|\n| a.png | old | no |\n| b c.png | | yes |",
        '{"file_name": "./a.png", "age": "old", "umbrella": false}\n\n'
        '{"file_name": "b c.png", "age": null, "umbrella": true}',
    ],
)
def test_metadata_reads_as_people_save_it(text, tmp_path):
    (tmp_path / "rows").write_text(text, encoding="utf-16", newline="")
    assert [row[:2] for row in read_metadata(tmp_path / "rows", GRAPH, pytest.fail, str)] == [
        ("a.png", {"age": "old", "umbrella": "no"}),
        ("b c.png", {"umbrella": "yes"}),
    ]


def test_a_file_with_two_sets_of_facts_is_used_with_neither(tmp_path):
    (tmp_path / "rows").write_text("file_name,age\na.png,old\nb.png,old\na.png,young\nc.png\n")
    skipped = []
    assert [
        row.file_name for row in read_metadata(tmp_path / "rows", GRAPH, skipped.append, str)
    ] == ["b.png"]
    assert ["line 4: line 2" in skipped[0], "line 5" in skipped[1]] == [True, True]


def test_more_variations_and_more_files_leave_the_finished_ones_valid(edit):
    def run(variations):
        facts = ["--given", "weather = sunny, age = old, umbrella = no", "--steps", "1"]
        facts += ["--depth", "off", "--cfg", "1"]  # Only the draws matter here.
        assert main([*COMMAND, "in", "--out", "out", *facts, "--variations", variations]) == 0

    run("3")
    before = entries()
    Path("in/a_first.png").write_bytes(Path("in/sunny_old.png").read_bytes())
    run("10")
    assert before.items() <= entries().items()
    assert len({(entry["picture"], entry["variation"]) for entry in entries().values()}) == 50
    umbrellas = Counter(e["picture"] for e in entries().values() if e["drawn"]["umbrella"] == "yes")
    assert set(umbrellas.values()) <= {6, 7}


def test_the_manifest_is_appended_to_by_one_writer(edit, capsys):
    with Manifest.for_writing(Path("out")) as manifest:
        manifest.add({"file": "a.png"})
        first = manifest.path.stat().st_ino
        manifest.add({"file": "b.png"})
        assert manifest.path.stat().st_ino == first
        assert edit() == 2
        assert "Another run is writing" in capsys.readouterr().err
        with pytest.raises(CausalError, match="Another run"), Manifest.for_writing(Path("out")):
            pass
    assert list(entries()) == ["a.png", "b.png"]


def test_a_long_name_and_a_loop_of_links_are_named_and_skipped(edit, capsys):
    Path("in", "x" * 250 + ".png").write_bytes(Path("in/sunny_old.png").read_bytes())
    Path("in/loop.png").symlink_to("loop.png")
    assert main([*COMMAND, "in", "--out", "out", "--given", "weather = sunny", "--steps", "1"]) == 2
    errors = capsys.readouterr().err
    assert ["too long a name" in errors, "loop.png" in errors, len(entries())] == [True, True, 4]


def test_the_labels_never_replace_yours(edit, capsys):
    Path("in/rows.jsonl").rename("in/metadata.jsonl")
    assert edit("--metadata", "in/metadata.jsonl", "--out", "in") == 2
    assert "would replace" in capsys.readouterr().err


@pytest.fixture
def no_requests(monkeypatch):
    """Sends any web request to a socket of our own, and fails the test if one came."""
    with socket.create_server(("127.0.0.1", 0)) as trap:
        for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{trap.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.setenv(name, "127.0.0.1,localhost")
        yield
        assert select.select([trap], [], [], 0)[0] == []


def test_a_run_can_join_a_cluster(edit, no_requests):
    script = f"""
import subprocess, sys
from causal.datasets.pools import ray_session
with ray_session(1, None) as ray:
    address = ray.get_runtime_context().gcs_address
    flags = ["--metadata", "in/rows.jsonl", "--out", "ray", "--workers", "1", "--ray", address]
    subprocess.check_call([sys.executable, "-m", "causal", *{COMMAND}, *flags])
"""
    subprocess.check_call([sys.executable, "-c", script])
    assert edit() == 0
    assert_same("out", "ray")


def test_two_workers_give_the_same_edits_even_if_one_is_killed(edit, no_requests):
    rows = []
    for number, name in enumerate([*MIXED] * 4):
        Path(f"in/{number}.png").write_bytes(Path("in", name).read_bytes())
        rows.append({"file_name": f"{number}.png"} | MIXED[name])
    write_rows(rows)
    assert edit() == 0
    flags = ["--metadata", "in/rows.jsonl", "--out", "ray", "--workers", "2"]
    run = subprocess.Popen([sys.executable, "-m", "causal", *COMMAND, *flags])
    while run.poll() is None and not list(Path("ray").glob("*.png")):
        time.sleep(0.05)
    family = psutil.Process(run.pid).children(recursive=True)
    listening = (c for each in family for c in each.net_connections() if c.status == "LISTEN")
    addresses = {each.laddr.ip for each in listening}
    next(each for each in family if "_Actor" in " ".join(each.cmdline())).kill()
    assert run.wait() == 0
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert_same("out", "ray")


def test_a_killed_run_resumes_even_with_half_a_line(edit, capsys):
    assert edit("--out", "whole") == 0
    flags = ["--metadata", "in/rows.jsonl", "--out", "out"]
    with subprocess.Popen([sys.executable, "-m", "causal", *COMMAND, *flags]) as run:
        while run.poll() is None and not list(Path("out").glob("*.png")):
            time.sleep(0.01)
        run.kill()
    done = len(list(Path("out").glob("*.png")))
    with Path("out/manifest.jsonl").open("ab") as manifest:
        manifest.write(Path("whole/manifest.jsonl").read_bytes()[:200])
    Path("out/sources").mkdir(exist_ok=True)
    for folder in ("out", "out/sources"):
        Path(folder, f".{'a1' * 16}.partial").write_bytes(b"half a picture")
    assert edit() == 0
    assert list(Path("out").rglob("*.partial")) == []
    assert 0 < done < 4
    assert f"{done} done before" in capsys.readouterr().out
    assert_same("whole", "out")
    assert Path("out/metadata.jsonl").read_bytes() == Path("whole/metadata.jsonl").read_bytes()


def test_pictures_share_batches_and_one_that_fails_costs_the_others_nothing(edit, garden_model):
    sizes, spoilt = [], garden.pictures(MIXED["sunny_old.png"], 1, 99)

    def encode(pictures):
        sizes.append(len(pictures))
        is_spoilt = (pictures - spoilt).abs().flatten(1).amax(1) < 0.01
        return garden_model.vae.encode(pictures) / ~is_spoilt[:, None, None, None]

    for number in range(12):
        picture = spoilt if number == 8 else garden.pictures(MIXED["sunny_old.png"], 1, number)
        Path(f"in/{number}.png").write_bytes(encode_png(picture[0]))
    write_rows({"file_name": f"{n}.png"} | MIXED["sunny_old.png"] for n in range(12))
    vae = SimpleNamespace(encode=encode, decode=garden_model.vae.decode)
    flags = parse([*COMMAND, "--metadata", "in/rows.jsonl", "--out", "out", "--steps", "2"])
    with pytest.raises(CausalError, match="1 of 12 files"):
        run_edit(flags, lambda _: replace(garden_model, vae=vae))
    assert entries().keys() == {f"{number}_0.png" for number in range(12) if number != 8}
    assert (sizes[0], max(sizes) > 3) == (1, True)
