"""The package as others install it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import causal
from benchmarks import shapes
from causal.judging.questions import read_factors
from causal.models import digits
from causal.pictures.files import encode_png, load_picture
from scripts.environment import ROOT

SCENE = causal.SCENES["digits"]


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "-q", *map(str, arguments)], check=True)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a git repository of its own."""
    folder = tmp_path_factory.mktemp("repository")
    for part in ("causal", "nodes"):
        shutil.copytree(ROOT / part, folder / part, ignore=shutil.ignore_patterns("__pycache__"))
    for part in ("__init__.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / part, folder)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-C", folder]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Test"]):
        subprocess.run([*git, *command], check=True)
    return folder


def test_installed_elsewhere_every_command_runs(repository, tmp_path, digits_model):
    """pip builds a wheel from the repository, and installs that."""
    site = tmp_path / "site"
    pip("install", "--no-deps", "--no-compile", "--target", site, f"git+{repository.as_uri()}")
    assert {path.name for path in site.iterdir() if path.suffix != ".dist-info"} == {
        "bin",
        "causal",
    }
    facts = {"digit": "1", "ink": "red", "bar_color": "red", "bar_width": "thin"}
    (tmp_path / "one.png").write_bytes(encode_png(digits.pictures(facts, 1)[0]))
    (tmp_path / "graph").write_text(SCENE.graph)

    where = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}, "text": True}
    imported = subprocess.check_output(
        [sys.executable, "-c", "import causal; print(causal.__file__)"], **where
    )
    assert Path(imported.strip()).is_relative_to(site)
    question = ["--graph", "graph", "--given", SCENE.facts, "--do", SCENE.change]
    command = shutil.which("causal-edit", path=site / "bin")
    subprocess.run(
        [command, "edit", "one.png", *question, "--model", "digits", "--out", "out"],
        check=True,
        **where,
    )
    seven = load_picture(tmp_path / "out" / "one_0.png")
    assert (
        read_factors(digits_model.judge, seven, causal.read_graph(SCENE.graph))[0]["digit"].value
        == "7"
    )

    shapes.write_folder(tmp_path / "shapes", 8, seed=0)
    (tmp_path / "mine.py").write_text("def red(pictures, *_): return pictures[..., 0].mean((1, 2))")
    (tmp_path / "rows.csv").write_text("file_name,digit\none.png,1\n")
    labelled = ["--metadata", "rows.csv", "--model", "digits"]
    others = [
        ["library", "rain"],
        ["composite", "one.png", "out/one_0.png", "--out", "out/whole.png"],
        ["edit", *question, *labelled, "--out", "pairs"],
        ["audit", "pairs", "--classifier", "mine.py:red"],
        ["compare", ".", "--graph", "graph", *labelled, "--editors", "identity", "--out", "table"],
        ["plan", *question],
        ["bound", *question],
        ["score", *question, "--before", ".", "--after", "out", "--model", "digits"],
        ["survey", *question, "--model", "digits", "--count", "2", "--out", "chances.csv"],
        ["train", "shapes", "--graph", "shapes/shapes.graph", "--out", "m.safetensors"],
    ]
    others[-1] += ["--steps", "1", "--judge-steps", "10", "--batch", "2"]
    in_one_process = f"import sys, causal.cli; sys.exit(max(map(causal.cli.main, {others})))"
    subprocess.run([sys.executable, "-c", in_one_process], check=True, **where)
    for made in ("m.safetensors", "pairs/review.html", "table/comparison.png"):
        assert (tmp_path / made).exists()
    listed = subprocess.check_output([command, "--help"], **where)
    assert set(re.findall(r"^    (\w+)", listed, re.MULTILINE)) == {each[0] for each in others}


def test_the_requirements_never_name_what_the_host_owns():
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    wanted = [Requirement(line) for line in lines if not line.startswith("#")]
    assert {each.name for each in wanted} == {
        "cachetools",
        "chardet",
        "clevercsv",
        "imagecodecs",
        "lpips",
        "matplotlib",
        "networkx",
        "openai",
        "pi-heif",
        "psd-tools",
        "tifffile",
        "timm",
    }
    assert {spec.operator for each in wanted for spec in each.specifier} == {">="}


def test_the_exports_are_frozen_and_documented():
    promised = """BDCLS DDS SCENES SEARCH_EFFORTS CausalError SDEdit Settings World bound edit
        load_model load_siglip make_editor make_plan read_graph read_table score DEPTHS Depth fit
        Distance Editor Judge Plan PlannedEdit Question Result Scores Verdict load_picture
        save_picture score_editor scores_json scores_report EditResult Request Source"""
    assert set(promised.split()) <= set(causal.__all__)
    manual = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    for name in causal.__all__:
        assert getattr(causal, name) is not None
        assert f"`{name}" in manual


def test_the_registrys_archive_has_the_pack_and_nothing_that_calls_pip():
    def files(*options):
        listed = subprocess.check_output(["git", "ls-files", "--cached", *options], cwd=ROOT)
        return set(listed.decode().splitlines())

    shipped = files() - files("--ignored", "--exclude-from=.comfyignore")
    code = [name for name in shipped if name.endswith(".py")]
    assert {name.split("/")[0] for name in code} == {"__init__.py", "causal", "nodes"}
    assert {"requirements.txt", "web/vendor/dagre.mjs", "workflows/garden_demo.json"} <= shipped
    texts = {name: (ROOT / name).read_text(encoding="utf-8") for name in code}
    assert [name for name in code if "subprocess" in texts[name]] == ["causal/models/downloads.py"]
    assert not re.search(r"\bpip\b", texts["causal/models/downloads.py"])


@pytest.mark.parametrize(
    ("ours", "package", "module"),
    [("dagre", "@dagrejs/dagre", "dist/dagre.esm.js"), ("preact", "preact", "dist/preact.mjs")],
)
def test_a_vendored_library_is_its_pinned_package_with_its_licence(ours, package, module):
    for ending, theirs in ((".mjs", module), (".LICENSE", "LICENSE")):
        kept = ROOT / "web" / "vendor" / f"{ours}{ending}"
        assert kept.read_bytes() == (ROOT / "node_modules" / package / theirs).read_bytes()
