"""The package as others install it, and the rules that its layout keeps."""

import ast
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import causal
from causal.models import digits
from causal.picture_files import png, read_picture
from causal.soundness.judge import read
from scripts.environment import ROOT

SCENE = causal.SCENES["digits"]
LAYERS = {
    "graph": set(),
    "inference": {"graph"},
    "editing": set(),
    "soundness": {"editing", "graph", "inference"},
    "models": {"editing", "soundness"},
    "figures": {"graph", "soundness"},
}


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


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_installed_elsewhere_the_command_makes_a_7(repository, route, tmp_path, digits_model):
    source = f"git+{repository.as_uri()}"
    if route == "wheel":
        pip("wheel", "--no-deps", "--wheel-dir", tmp_path, repository)
        (source,) = tmp_path.glob("*.whl")
        tops = {name.split("/")[0] for name in zipfile.ZipFile(source).namelist()}
        assert {top for top in tops if not top.endswith(".dist-info")} == {"causal"}
    site = tmp_path / "site"
    pip("install", "--no-deps", "--target", site, source)
    facts = {"digit": "1", "ink": "red", "bar_color": "red", "bar_width": "thin"}
    (tmp_path / "one.png").write_bytes(png(digits.pictures(facts, 1)[0]))
    (tmp_path / "graph").write_text(SCENE.graph)

    where = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}, "text": True}
    imported = subprocess.check_output(
        [sys.executable, "-c", "import causal; print(causal.__file__)"], **where
    )
    assert Path(imported.strip()).is_relative_to(site)
    question = ["--graph", "graph", "--given", SCENE.facts, "--do", SCENE.change]
    command = shutil.which("causal-edit", path=site / "bin")
    subprocess.run([command, "edit", "one.png", *question, "--out", "out"], check=True, **where)
    seven, _ = read_picture((tmp_path / "out" / "one_0.png").read_bytes(), "")
    assert read(digits_model.judge, seven, causal.read_graph(SCENE.graph))[0]["digit"].value == "7"


def test_the_requirements_never_name_what_the_host_owns():
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    wanted = [Requirement(line) for line in lines if not line.startswith("#")]
    assert {each.name for each in wanted} == {"lark", "lpips", "matplotlib", "networkx"}
    assert {spec.operator for each in wanted for spec in each.specifier} == {">="}


def test_the_exports_are_frozen_and_documented():
    promised = """BDCLS DDS SCENES SEARCH_EFFORTS CausalError SDEdit Settings World bound edit
        load_model load_siglip make_editor make_plan read_graph read_table score"""
    assert set(promised.split()) <= set(causal.__all__)
    manual = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    for name in causal.__all__:
        assert getattr(causal, name) is not None
        assert f"`{name}" in manual


def test_the_manuals_example_runs(tmp_path):
    manual = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    example = manual.split("```python\n")[1].split("```")[0]
    printed = subprocess.check_output([sys.executable, "-c", example], cwd=tmp_path, text=True)
    assert printed.splitlines() == ["umbrella = yes: 69.6% to 78.3%", "['pass', 'pass']"]


def test_imports_point_one_way():
    package = ROOT / "causal"
    for path in package.rglob("*.py"):
        layer, absolute, siblings = path.relative_to(package).parts[0], set(), set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                absolute |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.module and node.level != 1:
                (siblings if node.level else absolute).add(node.module.split(".")[0])
        assert not absolute & {"causal", "comfy", "comfy_api", "folder_paths", "nodes"}, path
        assert ("diffusers" in absolute) == (path.name == "diffusers_models.py"), path
        if layer in LAYERS:
            assert siblings & {*LAYERS, "cli", "pipeline"} <= LAYERS[layer], path
