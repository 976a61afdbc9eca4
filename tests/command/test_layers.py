"""The layout's rules. `scripts/test.py` runs import-linter; this shows that it can fail."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import causal
from scripts.environment import ROOT

PACKAGE = ROOT / "causal"


@pytest.mark.parametrize(
    ("file", "planted", "complaint"),
    [
        ("editing/interface.py", "causal.planning.plan", "not allowed to import causal.planning"),
        ("graph/diagram.py", "causal.models.loading", "not allowed to import causal.models"),
        ("planning/plan.py", "causal.cli.options", "not allowed to import causal.cli"),
        ("editing/planned_edit.py", "causal.graph.names", "not allowed to import causal.graph"),
        ("planning/roles.py", "torch", "not allowed to import torch"),
        ("judging/judge.py", "causal.judging.verdict", "No cycles BROKEN"),
        ("stray.py", "math", "not listed as layers: - causal.stray"),
    ],
)
def test_a_planted_import_is_caught(tmp_path, file, planted, complaint):
    ignored = shutil.ignore_patterns("data", "__pycache__")
    shutil.copytree(PACKAGE, tmp_path / "causal", ignore=ignored)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    with (tmp_path / "causal" / file).open("a") as source:
        source.write(f"\n\ndef later():\n    import {planted}\n")
    linted = subprocess.run(
        [Path(sys.executable).with_name("lint-imports"), "--no-cache"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    assert linted.returncode == 1
    assert complaint in " ".join(linted.stdout.split())


def test_no_module_shadows_an_export():
    assert {path.stem for path in PACKAGE.iterdir()}.isdisjoint(causal.__all__)
