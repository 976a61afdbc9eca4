"""The benchmarks' own logic, at small sizes. Nothing here is timed."""

import re

from PIL import Image

from benchmarks import experiments, scenes, theta_sign
from benchmarks.editors import ENTRIES
from benchmarks.referee import Referee
from causal.models import digits
from support.tiny_sdxl import save_tiny_sdxl
from support.vgg import provide_backbone


def test_forward_passes_find_the_sign_that_backpropagation_does():
    updates = theta_sign.measure(pictures=3, seed=2000, precisions=["fp32"])
    reference = updates[theta_sign.REFERENCE]
    large = reference.abs() > theta_sign.SMALLEST_UPDATE
    assert len(reference) == 120
    assert large.sum() >= 30
    assert (updates["fp32"] * reference > 0)[large].float().mean() >= 0.9


def test_the_experiments_tell_a_steered_editor_from_one_that_keeps_everything(digits_model):
    lab = experiments.Lab(
        digits_model, Referee(digits_model.judge), digits.packaged_handwriting(), 1, 3, 3000
    )
    chosen = [entry for entry in ENTRIES if entry.name in ("Steered", "SDEdit, 30% skipped")]
    outcomes = {entry.name: lab.run(entry) for entry in chosen}
    steered, sdedit = outcomes.values()
    assert steered.rates["Q1"].shown >= 2
    assert steered.rates["Drawn 1"].value == steered.rates["Set 2"].value == 1
    assert sdedit.rates["Q1"].shown == 0
    assert max(steered.means["Composition"]) < 0.01 < min(sdedit.means["Composition"])
    assert "0.722 to 0.833" in str(experiments.report(outcomes))
    assert experiments.draw(outcomes).std() > 0


def test_the_four_scenes_run_on_a_small_random_pipeline(tmp_path, capsys):
    save_tiny_sdxl(tmp_path / "sdxl")
    provide_backbone(tmp_path)
    small = ["--pictures", "1", "--steps", "3", "--dds-rounds", "2", "--weights", str(tmp_path)]
    scenes.main([str(tmp_path / "sdxl"), "--out", str(tmp_path / "out"), *small])

    cells = re.findall(r"(\d\.\d\d) \((\d\.\d\d)\)", capsys.readouterr().out)
    assert [float(paper) for _, paper in cells] == [v for row in scenes.PAPER.values() for v in row]
    assert any(float(ours) > 0 for ours, _ in cells)
    assert [Image.open(path).width > 800 for path in (tmp_path / "out").iterdir()] == [True] * 4
