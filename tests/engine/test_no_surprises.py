"""A rare draw, a hidden class, a bad library file and a licence are each said or honoured."""

import json
import re

import pytest

import causal
from causal.cli import main
from causal.inference import bound
from causal.metrics.rates import Comparison, Rate
from scripts.workflow import TEMPLATES

WORLD = causal.World(causal.read_graph(causal.SCENES["garden"].graph))
ASKED = "weather = rainy, age = old, umbrella = yes", "weather = sunny"


def test_a_lone_variation_says_if_it_is_rare_and_draws_keep_their_rate():
    plans = [causal.make_plan(WORLD, *ASKED, seed=seed) for seed in range(100)]
    kept = [plan.rows[0].drawn == {"umbrella": "yes"} for plan in plans]
    assert 4 < sum(kept) < 20
    assert ["umbrella = yes (about 1" in " ".join(plan.warnings) for plan in plans] == kept
    for more in ({"variations": 20}, {"pictures": 20}, {"descendants": "likeliest"}):
        assert not causal.make_plan(WORLD, *ASKED, seed=kept.index(True), **more).warnings


@pytest.mark.parametrize(
    ("shown", "total", "verdict"),
    [(1, 1, "too few"), (0, 1, "too few"), (2, 3, "too few"), (4, 4, "outside")],
)
def test_a_few_samples_are_outside_the_bound_only_beyond_doubt(shown, total, verdict):
    limits = bound(WORLD, given=ASKED[0], do=ASKED[1], query="umbrella = yes")
    assert Comparison((limits,), Rate(shown, total)).verdict == verdict


@pytest.mark.parametrize(
    "marked",
    ["u:::Latent", "u:::HIDDEN", "u:::unobserved", "u:::latentVar", "class u grey,Latent"],
)
def test_a_mermaid_class_hides_a_factor_however_it_is_spelt(marked):
    graph = causal.read_graph(f"flowchart LR\n u --> a:::notHidden\n {marked}")
    assert [name for name, factor in graph.factors.items() if factor.hidden] == ["u"]


def test_bad_library_files_are_skipped_by_name(tmp_path, capsys):
    files = {"empty.graph": b"", "latin.graph": "# change: thé = oui".encode("latin-1")}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    (tmp_path / "folder.graph").mkdir()
    for command in (["library"], ["plan", "--say", "make it rain"]):
        assert main([*command, "--library", str(tmp_path)]) == 0
        said = "".join(capsys.readouterr())
        assert "weather = rainy" in said
        assert all(name in said for name in (*files, "folder.graph"))


@pytest.mark.parametrize("path", sorted(TEMPLATES.glob("*.json")), ids=lambda path: path.stem)
def test_a_template_that_offers_files_starts_with_their_host_and_licence(path):
    nodes = json.loads(path.read_text(encoding="utf-8"))["nodes"]
    (note,) = (node["widgets_values"][0] for node in nodes if node["type"] == "MarkdownNote")
    offers_files = any("models" in node["properties"] for node in nodes)
    assert bool(re.match(r"\*\*Needs .*ComfyUI.* Licence: ", note)) == offers_files
    assert ("non-commercial" in note) == path.stem.startswith(("qwen_image_2_1", "flux_kontext"))
