"""Brushing a stored take, placing things by hand, and one look for many photographs."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from psd_tools import PSDImage

import causal
from benchmarks import looks
from benchmarks.repairs import with_a_sticky_editor
from benchmarks.staged import Stage, StagedJudge
from causal.cli import main
from causal.history.recording import Origin, store_run
from causal.history.retouching import brush_take, edit_preview, export_take, look_of_take
from causal.history.store import History
from causal.models import garden
from causal.pictures.decoding import read_source
from causal.pictures.inputs import as_sources
from causal.pictures.places import Rect
from causal.pictures.source import Source
from causal.pictures.tensors import as_floats, to_uint8
from causal.pipeline.result import Result
from causal.planning.look import Look
from causal.text.boxes import Move, box_text, read_places
from support.photos import photo, sand

KEPT = Path(__file__).parents[1] / "data" / "compatibility"
GARDEN = causal.SCENES["garden"]
WORLD = causal.World(causal.read_graph(GARDEN.graph))
GARDEN_FACTS = causal.make_plan(WORLD, GARDEN.facts, GARDEN.change).rows[0].facts
STAGE = Stage(sand((600, 1000)), "shadow")
ABOUT = {"node": "node", "path": "1", "prompt": {}, "workflow": None, "seed": "0"}


def stroke(takes, rect, radius=0.03):
    middle = (rect.top + rect.bottom) / 2
    return {"takes": takes, "radius": radius, "points": [[rect.left, middle], [rect.right, middle]]}


def shown(history, run, number=1):
    take = history.take(run, number)[1]
    return take, history.album.read(take["after"]["name"]).pixels.astype(int)


def at(rect):
    return round(300 * (rect.top + rect.bottom)), round(500 * (rect.left + rect.right))


@pytest.fixture(scope="module")
def repaired():
    return with_a_sticky_editor(STAGE, can_repair=True)


@pytest.fixture
def stored(tmp_path, repaired):
    history, source = History(tmp_path), Source.of(STAGE.render())
    origin = Origin(0, [source], 1, "")
    return history, store_run(history, "node", origin, Result([repaired]), ABOUT, [])


def test_strokes_keep_take_and_are_undone_and_only_the_last_take_stays(stored):
    history, first = stored
    base, made = shown(history, first)
    crate, shadow = at(STAGE.box()), at(STAGE.effect_box())
    keep, take = (stroke(takes, STAGE.box()) for takes in (False, True))
    kept = brush_take(history, first, 1, [keep, stroke(False, STAGE.effect_box())])
    brushed, pixels = shown(history, kept)
    assert (brushed["verdict"], brushed["depth"]) == ("not checked", "brushed")
    for point in (crate, shadow):
        assert abs(pixels[point] - to_uint8(STAGE.render())[point]).max() <= 1
    assert np.array_equal(pixels[:, 700:], made[:, 700:])

    taken = brush_take(history, kept, 1, [keep, take, stroke(True, STAGE.effect_box())])
    for point in (crate, shadow):  # The repair stays on top of the edit, which had the shadow.
        assert abs(shown(history, taken)[1][point] - made[point]).max() <= 1
    assert [each["run"] for each in history.listing("node")["takes"]] == [taken, first]
    assert brush_take(history, taken, 1, []) == first
    assert [each["id"] for each in history.listing("node")["takes"]] == [base["id"]]


def test_a_brushed_take_saves_as_layers_after_its_first_take_was_cleared(stored):
    history, first = stored
    run = brush_take(history, first, 1, [stroke(False, STAGE.box())])
    history.clear("node")
    name, data = export_take(history, run, 1, "after", "psd")
    document = PSDImage.open(io.BytesIO(data))
    assert (name.endswith(".psd"), len(document)) == (True, 3)
    assert document[1].mask.topil().getpixel(at(STAGE.box())[::-1]) == 0
    flat = np.asarray(document.composite(force=True).convert("RGB"))
    assert abs(flat - shown(history, run)[1]).max() <= 1
    assert read_source(edit_preview(history, run, 1), "preview").size == (600, 1000)
    assert shown(history, brush_take(history, run, 1, []))[0]["verdict"] == "pass"


def test_a_starred_brushed_take_outlasts_the_next_stroke(stored):
    history, first = stored
    run = brush_take(history, first, 1, [keep := stroke(False, STAGE.box())])
    history.star(shown(history, run)[0]["id"], True)
    brush_take(history, run, 1, [keep, stroke(False, STAGE.effect_box())])
    assert [each["starred"] for each in history.listing("node")["takes"]] == [False, True, False]


@pytest.mark.parametrize("bad", [{"radius": 0}, {"points": []}, {"points": [[float("nan"), 0]]}])
def test_a_bad_stroke_changes_nothing(stored, bad):
    history, first = stored
    with pytest.raises(causal.CausalError, match="A stroke has no size"):
        brush_take(history, first, 1, [stroke(True, STAGE.box()) | bad])
    assert len(history.listing("node")["takes"]) == 1


@pytest.mark.parametrize("release", ["f5ad64a", "retouched"])
def test_a_kept_take_can_be_brushed_and_saved_as_layers(tmp_path, release):
    history = History(shutil.copytree(KEPT / release / "history", tmp_path / "history"))
    listed = history.listing(None)["takes"][0]
    run, number = listed["run"], listed["number"]
    everywhere = {"takes": False, "radius": 0.5, "points": [[0, 0], [1, 0], [0, 1], [1, 1]]}
    take, pixels = shown(history, brush_take(history, run, number, [everywhere]), number)
    assert abs(pixels - history.album.read(take["before"]["name"]).pixels).max() <= 1
    run = history.listing(None)["takes"][0]["run"]
    assert len(PSDImage.open(io.BytesIO(export_take(history, run, number, "after", "psd")[1]))) == 2


def said(sentence, **options):
    scene = causal.say(sentence)
    world = causal.World(causal.read_graph(scene.graph))
    return causal.make_plan(world, scene.facts, scene.change, descendants="likeliest", **options)


def by_hand(sentence, stage, source, made, place):
    """The editor gives its crop of `made`. Returns the result, and what the editor was told."""
    told, whole = [], to_uint8(source)

    def editor(pictures, edits, _):
        told.append(edits[0].instruction)
        (height, width), row = pictures.shape[1:3], to_uint8(pictures[0, 0])
        corners = np.lib.stride_tricks.sliding_window_view(whole, row[:24].shape, (1, 2))[:, :, 0]
        y, x = np.argwhere((corners == row[:24]).all((2, 3)))[0]
        return made[None, y : y + height, x : x + width]

    asked = {"places": {"crate": place}, "judge": StagedJudge(stage.kind), "retries": 0}
    return causal.edit(editor, said(sentence), source, **asked).edits[0], told[0]


@pytest.mark.parametrize(
    ("shift", "stays", "fault"),
    [
        (0.2, False, ""),
        (-0.15, False, "the crate is not where you drew the box"),
        (0.2, True, "the crate is still in the old place"),
    ],
)
def test_the_instruction_and_the_verdict_follow_a_dragged_box(shift, stays, fault):
    start, end = (STAGE.box(each).in_pixels((600, 1000)) for each in (0, 0.2))
    made = Stage(STAGE.render(0, None) if stays else STAGE.ground, "shadow").render(shift, shift)
    result, told = by_hand(
        "move the crate", STAGE, STAGE.render(), made, box_text(Move(start, end))
    )
    assert told.startswith("move the crate")
    assert told.endswith(
        "Move the crate to the right, so that it is at the middle of the picture, from 48% to 60% "
        "of the way across and from 41% to 60% of the way down."
    )
    assert result.verdict.faults.partition(";")[0] == fault


def test_a_new_thing_is_asked_for_in_a_crop_around_its_box():
    ground = sand((1500, 2500)) + 0.04 * torch.rand(1500, 2500, 3, generator=torch.manual_seed(0))
    stage = Stage(as_floats(to_uint8(ground)), "shadow")
    box = stage.box().in_pixels((1500, 2500))
    result, told = by_hand("add a crate", stage, stage.ground, stage.render(), box)
    crop = Rect.of(result.boxes[""], (1500, 2500))
    assert crop.area < 0.5
    assert crop.shared_with(stage.box()) == stage.box()
    assert "Put the crate at the middle of the picture, from 37% to 63% of the way across" in told
    assert "the crate is where you drew the box" in result.verdict.summary


def test_moves_are_read_as_people_type_them_and_must_be_moves():
    typed = "a = 1,2,3,4 -> 5,6,7,8; b = (1, 2, 3, 4) TO (5, 6, 7, 8)\r\nc = to 5,6,7,8"
    move = Move((1, 2, 3, 4), (5, 6, 7, 8))
    assert read_places(typed) == {"a": move, "b": move, "c": move._replace(start=None)}
    for half in ("a = 1,2,3 to 5,6,7,8", "a = 1,2,3,4 to"):
        with pytest.raises(causal.CausalError, match="neither four numbers nor mask"):
            read_places(half)
    with pytest.raises(causal.CausalError, match='or say "move the crate"'):
        by_hand("remove the crate", STAGE, STAGE.render(), STAGE.ground, box_text(move))


def test_a_shared_look_brings_the_grades_together():
    names = "coffee", "astronaut", "cat"
    photos = [Source(to_uint8(photo(name, (200, 300))[0])) for name in names]
    apart = looks.edit_shoot(photos)
    _, _, before, after, _ = map(float, looks.row(photos, apart, apart[1]))
    assert after < before / 4


def test_a_look_shares_its_consequences_but_only_with_its_own_change(stored):
    def umbrellas(look):
        plan = causal.make_plan(WORLD, GARDEN.facts, GARDEN.change, variations=12, look=look)
        return {row.drawn["umbrella"] for row in plan.rows}, " ".join(plan.warnings)

    kept = Look.from_text((KEPT / "retouched" / "look.json").read_text(encoding="utf-8"))
    assert umbrellas(None) == ({"yes", "no"}, "")
    assert umbrellas(kept) == ({"no"}, "")
    values, warning = umbrellas(look_of_take(*stored, 1))
    assert values == {"yes", "no"}
    assert warning == 'The shared look is of "remove the crate", so it is not used.'
    with pytest.raises(causal.CausalError, match="look is damaged"):
        Look.from_text('{"consequences": {}, "grade": [1], "of": ""}')


def test_a_folder_is_edited_to_the_look_of_a_chosen_layered_file(tmp_path):
    for number, picture in enumerate(garden.pictures(GARDEN_FACTS, 3)):
        causal.save_picture(picture, tmp_path / "in" / f"{number}.png")
    (graph := tmp_path / "garden.graph").write_text(GARDEN.graph, encoding="utf-8")
    asked = ["--graph", str(graph), "--given", GARDEN.facts, "--do", GARDEN.change]

    def edit(folder, *more):
        given = [str(tmp_path / "in"), "--model", "garden", "--out", str(tmp_path / folder)]
        assert not main(["edit", *given, *asked, "--steps", "4", *more])
        lines = (tmp_path / folder / "manifest.jsonl").read_text(encoding="utf-8").splitlines()
        return {entry["file"]: entry for entry in map(json.loads, lines)}

    first = edit("first", "--variations", "4", "--format", "psd")
    rare = next(name for name, entry in first.items() if entry["drawn"]["umbrella"] == "no")
    assert len(PSDImage.open(tmp_path / "first" / rare)) == 2
    pair = str(tmp_path / "in" / first[rare]["source"]), str(tmp_path / "first" / rare)
    shared = edit("shared", "--format", "jpeg", "--look", *pair)
    assert {name: entry["drawn"]["umbrella"] for name, entry in shared.items()} == {
        f"{number}_0.jpg": "no" for number in range(3)
    }
    assert as_sources(tmp_path / "shared" / "0_0.jpg")[0].metadata.is_edited
