"""The benchmarks' own logic, at small sizes. Nothing here is timed."""

import json
import re
import zipfile

import pytest
from PIL import Image

from benchmarks import consequences, experiments, rungs, scenes, theta_sign
from benchmarks.editors import ENTRIES
from benchmarks.referee import GardenReferee, Referee
from causal.choices import SIGLIP_JUDGES
from causal.models import digits
from causal.soundness.distance import l1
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


@pytest.mark.xdist_group("photographs")
def test_a_checkpoint_is_measured_into_one_file(tmp_path, capsys):
    save_tiny_sdxl(tmp_path / "sdxl")
    provide_backbone(tmp_path)
    small = ["--pictures", "1", "--steps", "3", "--dds-rounds", "2", "--weights", str(tmp_path)]
    small += ["--judge", SIGLIP_JUDGES[0]]
    scenes.main([str(tmp_path / "sdxl"), "--out", str(tmp_path / "out"), *small])

    cells = re.findall(r"(\d\.\d\d) \((\d\.\d\d)\)", capsys.readouterr().out)
    assert [float(paper) for _, paper in cells] == [v for row in scenes.PAPER.values() for v in row]
    assert any(float(ours) > 0 for ours, _ in cells)
    (file,) = (tmp_path / "out").iterdir()
    with zipfile.ZipFile(file) as archive:
        results = json.loads(archive.read("results.json"))
        sheets = [Image.open(archive.open(n)).width for n in archive.namelist() if ".jpg" in n]
        assert str(tmp_path) not in archive.read("report.md").decode() + str(results)
    assert len(results["rungs"]) == 6 * 7
    for line in results["rungs"]:
        assert line["right"] + line["wrong"] + line["unsure"] + line["unfit sources"] == 1
    assert len(sheets) > 4
    assert min(sheets) > 800


def test_the_rungs_count_what_a_trained_model_does(garden_model):
    case = rungs.Case(
        "garden",
        "removed",
        "weather = rainy, age = old, umbrella = yes",
        "weather = sunny, umbrella = no",
        "umbrella",
    )
    model, plan = garden_model, case.plan(pictures=2, seed=3000)
    lines = rungs.climb(case, model, model.judge, l1, plan, model.settings).as_json()
    assert [line["edits"] for line in lines] == [2] * 7
    assert lines[0]["right"] < lines[3]["right"] == lines[-1]["right"] == 2
    assert 0 < lines[2]["deep share"] < 0.2 < lines[-1]["deep share"] == 1


def test_the_consequences_benchmark_tells_the_default_from_the_release(garden_model):
    lab = consequences.Lab("garden", garden_model, GardenReferee(garden_model.judge), 4, 3000)
    for each in (lab, lab.stiff()):
        cells = dict(each.run("Removed", consequences.DEFAULT))
        assert cells[consequences.RETRIED].right == 4
    ((_, released),) = lab.stiff().run("Removed", consequences.RELEASED)
    assert released.right <= 1
    schedule = lab.stiff().model.backend.schedule(12)
    assert schedule.noisier(8).sigma == schedule.sigmas[0] == garden_model.backend.trained[600]
