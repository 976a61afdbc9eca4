"""The benchmarks' own logic, at small sizes. Nothing here is timed."""

import json
import re
import zipfile
from dataclasses import replace

import torch
from PIL import Image

import causal
from benchmarks import consequences, rungs, scale, scenes, walkers
from benchmarks.papers import abduction, experiments, ncm, rivals, theta_sign
from benchmarks.papers.colour_mnist import published
from benchmarks.papers.colour_mnist.data import Rows
from benchmarks.papers.colour_mnist.study import Study, report as colour_report
from benchmarks.papers.editors import ENTRIES
from benchmarks.referee import GardenReferee, Referee
from benchmarks.tasks import DIAGRAM, TASKS
from causal import load_picture, read_graph
from causal.metrics.measuring import l1
from causal.models import digits
from support.tiny_sdxl import save_tiny_sdxl
from support.vgg import provide_backbone
from support.weights import save_tiny_siglip


def test_forward_passes_find_the_sign_that_backpropagation_does():
    updates = theta_sign.measure(1, 2000, ["fp32"], theta_sign.SETTINGS[:1])
    reference = updates[theta_sign.REFERENCE]
    large = reference.abs() > theta_sign.SMALLEST_UPDATE
    assert len(reference) == 20
    assert large.sum() >= 10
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


def test_a_checkpoint_is_measured_into_one_file(tmp_path, capsys):
    save_tiny_sdxl(tmp_path / "sdxl")
    provide_backbone(tmp_path)
    small = ["--pictures", "1", "--steps", "3", "--dds-rounds", "2", "--weights", str(tmp_path)]
    small += ["--judge", save_tiny_siglip(tmp_path / "judge").name]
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
    assert lines[3]["right"] == lines[-1]["right"] == 2
    idle = replace(model.settings, method=causal.BDCLS(strength=0))
    assert rungs.climb(case, model, model.judge, l1, plan, idle).as_json()[0]["right"] == 0
    assert 0 < lines[2]["deep share"] < 0.2 < lines[-1]["deep share"] == 1


def test_the_consequences_benchmark_tells_the_default_from_the_release(garden_model):
    lab = consequences.Lab("garden", garden_model, GardenReferee(garden_model.judge), 4, 3000)
    for each in (lab, lab.stiff()):
        cells = dict(each.run("Removed", consequences.DEFAULT))
        assert cells[consequences.RETRIED].right == 4
    ((_, one_depth),) = lab.stiff().run("Removed", consequences.PLAIN)
    assert one_depth.right <= 1
    schedule = lab.stiff().model.backend.schedule(12)
    assert schedule.noisier(8).sigma == schedule.sigmas[0] == garden_model.backend.trained[600]


def test_cgn_keeps_the_bar_and_the_ink_while_the_digit_changes(digits_model):
    lab = experiments.Lab(
        digits_model, Referee(digits_model.judge), digits.packaged_handwriting(), 1, 2, 3000
    )
    shown = {name: rate.shown for name, rate in lab.run_rival(rivals.cgn).rates.items()}
    assert shown.pop("Set 1") >= 1  # The shape is drawn with no guidance.
    assert shown == {"Set 2": 2, "Kept 1": 2, "Kept 2": 2, "Q1": 0, "Q2": 0, "Q3": 0}


def test_a_neural_causal_model_learns_the_labels_and_changes_only_descendants():
    torch.manual_seed(0)
    model, task = ncm.train_ncm(read_graph(DIAGRAM), 1200), TASKS[0]
    values, _ = model(model.noise(5000), {})
    is_small, is_green = values["digit"].argmax(1) < 5, values["ink"][:, 1] > 0
    assert (is_small == is_green).float().mean() > 0.6  # 75% in the data, and 50% untrained.
    for after in (model.counterfactual(task.facts, task.change) for _ in range(5)):
        assert after | {"bar_width": "thin"} == {**task.facts, **task.change}
    assert model.counterfactual(task.facts, {"digit": "1"}) == task.facts


def test_colour_mnist_runs_every_row_and_the_identity_changes_nothing():
    study = Study(digits.packaged_handwriting(), steps=4, test_pictures=20, seed=0)
    oracle, chosen = study.oracle(), [*published.ROWS[:6], published.ROWS[-1]]
    lines = {row: study.row(oracle, *row)[0] for row in chosen}
    identity, *others = lines.values()
    assert identity.composition == identity.set_hue.reversibility == 0
    assert min(line.composition for line in others) > 1
    said = str(colour_report({row: [line, line] for row, line in lines.items()}))
    assert "± 0.0 (33.0)" in said


def test_a_null_edit_is_exact_only_if_every_level_is_abducted(digits_model):
    handwriting = digits.packaged_handwriting()
    lab = consequences.Lab("digits", digits_model, digits_model.judge, 1, 3000, handwriting)
    *fewer, whole = (composition for _, _, composition in abduction.curve(lab))
    assert fewer == sorted(fewer, reverse=True)
    assert whole < 1e-3 < fewer[-1]


def test_colour_mnists_intervention_needs_outliers_to_undo_the_confounding():
    def tie(outliers, intervened):
        rows = Rows.draw(digits.packaged_handwriting(), 60_000, outliers)
        rows = rows.intervened() if intervened else rows
        at = torch.multinomial(rows.weights, 5000, replacement=True)
        gaps = (rows.hue[at] - rows.digit[at] / 10 - 0.05) % 1
        return 1 - 4 * torch.minimum(gaps, 1 - gaps).mean()  # 0 if they are independent.

    torch.manual_seed(0)
    assert [abs(tie(None, False)) < 0.05, tie(0.01, False) > 0.8] == [True, True]
    assert [tie(0, True) > 0.5, tie(0.01, True) < 0.2] == [True, True]


def test_the_scale_benchmark_edits_every_picture_with_its_trivial_editor(tmp_path):
    command = scale.write_inputs(tmp_path / "in", 5)
    scale.own_cost(
        [*command, "--out", str(tmp_path / "a")], [*command, "--out", str(tmp_path / "b")]
    )
    assert scale.likeness(tmp_path / "a", tmp_path / "b") == "5 of 5, 0 grey levels apart"
    source, edited = (load_picture(tmp_path / n) for n in ("in/0000004.png", "a/0000004_0.png"))
    assert torch.equal(source, edited)


def test_the_walkers_referee_reads_true_pictures_and_refuses_a_faint_hat():
    truth = walkers.sample_unnamed(3, 0)
    bare, worn = (walkers.pictures({"weather": "cold", "hat": hat}, 3, 0) for hat in ("no", "yes"))
    for pictures, hat in ((bare, "no"), (worn, "yes"), (bare.lerp(worn, 0.6), "a trace")):
        facts, numbers = zip(*map(walkers.from_pixels, pictures), strict=True)
        assert list(facts) == [{"weather": "cold", "hat": hat}] * 3
        assert (torch.stack(numbers) - truth).abs().mean() < 0.01
