"""Pointing at a subject: it is edited and judged in its crop, and the rest keeps every pixel."""

import json

import numpy as np
import pytest
import torch
from PIL import Image

import causal
from benchmarks.subjects import two_gardens
from causal import CausalError, World, make_plan, read_graph
from causal.cli import main
from causal.judging.questions import read_factors
from causal.models.detector import find_subject
from causal.pipeline.report import result_report
from support.photos import photo

GARDEN = causal.SCENES["garden"]
TWO = """
"the left lady" has: left age
"the right lady" has: right age
weather: sunny "a sunny day", rainy "a rainy day"
left age: old "an old lady", young "a young lady"
right age: old "an old lady", young "a young lady"
left age = young brings: left hat (50%)
right age = young brings: right hat (50%)
"""
NOISE = (
    torch.rand(1, 120, 200, 3, generator=torch.Generator().manual_seed(0)).mul(255).round() / 255
)


def inverting(calls):
    def editor(pictures, edits, attempt):
        calls.extend(zip(pictures, edits, strict=True))
        return 1 - pictures

    return editor


def simple():
    return make_plan(World(read_graph("hat: no, yes")), "", "hat = yes")


def test_a_box_is_exactly_what_the_editor_sees_and_all_that_changes():
    calls = []
    result = causal.edit(inverting(calls), simple(), NOISE, within=(20, 10, 120, 120))
    assert torch.equal(calls[0][0], NOISE[0, 10:, 20:120])
    differs = (result.pictures != NOISE).any(-1)[0]
    assert differs[10:, 20:120].float().mean() > 0.95
    assert differs.sum() == differs[10:, 20:120].sum()
    assert not differs[result.changed[0] == 0].any()
    assert torch.allclose(result.pictures[0, 14:, 24:116], 1 - NOISE[0, 14:, 24:116], atol=1e-6)
    assert "in the box 20,10,120,120" in str(result_report(result))


def test_a_mask_of_any_size_gets_a_margin_and_a_keep_mask_still_holds():
    calls, mask, keep = [], torch.zeros(60, 100), torch.zeros(120, 200)
    mask[20:40, 40:60], keep[50:60, 90:100] = 1, 1
    result = causal.edit(inverting(calls), simple(), NOISE, within=mask, keep=keep)
    assert result.edits[0].boxes == {"": (70, 30, 130, 90)}
    differs = (result.pictures != NOISE).any(-1)[0]
    assert differs[34:44, 74:126].all()
    assert not differs[50:60, 90:100].any()
    assert differs.sum() == differs[30:90, 70:130].sum()


@pytest.mark.parametrize(
    ("within", "message"),
    [
        ((0, 0, 201, 50), "inside this 200x120"),
        ((50, 50, 10, 10), "left, top, right"),
        ((1, 2, 3), "four numbers"),
        (torch.zeros(12, 20), "mask is empty"),
        ({"the dog": (0, 0, 50, 50)}, "no change is of that subject"),
    ],
)
def test_a_place_that_cannot_be_is_refused(within, message):
    with pytest.raises(CausalError, match=message):
        causal.edit(inverting([]), simple(), NOISE, within=within)


def test_each_subject_is_edited_in_its_own_crop_after_the_whole_picture():
    change = "weather = rainy, left age = young, right age = young"
    plan, calls = make_plan(World(read_graph(TWO)), "", change, variations=2), []
    boxes = {"The left lady": (0, 0, 80, 120), "the right lady": (120, 0, 200, 120)}
    result = causal.edit(inverting(calls), plan, NOISE, within=boxes)
    whole, left, right = (edit for _, edit in calls if edit.variation == 0)
    assert (whole.change, whole.drawn) == ({"weather": "rainy"}, {})
    assert (left.change, right.change) == ({"left age": "young"}, {"right age": "young"})
    assert left.source_prompt == "an old lady, a rainy day"
    assert {**left.drawn, **right.drawn} == result.edits[0].edit.drawn
    assert torch.allclose(
        result.pictures[:, :, :70], NOISE[:, :, :70], atol=1e-6
    )  # Twice inverted.
    assert torch.allclose(result.pictures[:, :, 80:120], 1 - NOISE[:, :, 80:120], atol=1e-6)


def test_the_command_changes_the_chosen_lady_alone_and_judges_her_in_her_crop(
    tmp_path, garden_model
):
    pixels, boxes = two_gardens(seed=1, side=160)
    Image.fromarray(pixels).save(tmp_path / "two.png")
    (tmp_path / "graph").write_text(GARDEN.graph)
    left, top, right, bottom = boxes[1]
    asked = [
        "edit",
        str(tmp_path / "two.png"),
        "--graph",
        str(tmp_path / "graph"),
        "--model",
        "garden",
    ]
    asked += ["--do", "umbrella = yes", "--judge", "own", "--out", str(tmp_path / "out")]
    assert main([*asked, "--within", ",".join(map(str, boxes[1]))]) == 0

    edited = np.array(Image.open(tmp_path / "out" / "two_0.png"))
    crop = Image.fromarray(edited[top:bottom, left:right]).resize((32, 32), Image.Resampling.BOX)
    (seen,) = read_factors(
        garden_model.judge, [torch.tensor(np.array(crop)) / 255], read_graph(GARDEN.graph)
    )
    assert seen["umbrella"].value == "yes"
    edited[top:bottom, left:right] = pixels[top:bottom, left:right]
    assert (edited == pixels).all()
    entry = json.loads((tmp_path / "out" / "manifest.jsonl").read_text())
    assert (entry["verdict"], entry["facts"]["weather"]) == ("pass", "sunny")
    assert main([*asked, "--within", ",".join(map(str, boxes[0]))]) == 2  # Another edit's folder.


@pytest.mark.xdist_group("photographs")
def test_the_detector_finds_a_subject_by_its_side_and_spares_its_neighbour():
    (one,) = photo("astronaut")
    pair = torch.cat([one, one.flip(1)], 1)
    plan = make_plan(
        World(read_graph('hat: no, yes\n"the lady on the right" has: hat')), "", "hat = yes"
    )
    result = causal.edit(inverting([]), plan, pair[None])
    changed, half = result.changed[0] > 0, one.shape[1]
    assert changed[:, half + half // 2].float().mean() > 0.8
    assert not changed[:, : half * 2 // 3].any()
    assert find_subject(pair, "the left woman")[0].right <= 0.5
    assert find_subject(pair, "the giraffe on the left") == []
