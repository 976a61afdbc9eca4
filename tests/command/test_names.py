"""Files as people name them: which edit is whose, which file a row means, and what a cell says."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, PngImagePlugin

import causal
from causal.datasets.metadata import read_metadata
from causal.datasets.pairing import pair_edits
from causal.datasets.sources import labelled_sources, list_pictures
from causal.pictures.files import load_mask
from causal.pictures.registration import aligned

GRAPH = causal.read_graph(
    "weather: sunny, rainy\numbrella: no, yes\nweather -> umbrella\nage -> umbrella"
)


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(folder, names):
    for path in (Path(folder, name) for name in names.split("|")):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(path))


def paired(before, after):
    touch("before", before)
    touch("after", after)
    pairing = pair_edits(Path("before"), Path("after"), None)
    found = (
        f"{file.name}={source.relative_to('before').as_posix()}#{k}"
        for source, edits in pairing.edits.items()
        for k, file in edits.items()
    )
    return "|".join(found), " ".join(pairing.notes)


@pytest.mark.parametrize(
    ("before", "after", "wanted"),
    [
        ("x.jpg", "x_00004_.png|x_00005_.png", "x_00004_.png=x.jpg#0|x_00005_.png=x.jpg#1"),
        ("x.jpg", "x-1.png|x-2.png", "x-1.png=x.jpg#0|x-2.png=x.jpg#1"),
        ("x.jpg", "x_0.png|x_2.png", "x_0.png=x.jpg#0|x_2.png=x.jpg#2"),
        ("x.jpg", "x.png|x (2).png", "x.png=x.jpg#0|x (2).png=x.jpg#1"),
        ("x.jpg", "ComfyUI_00007_.png", "ComfyUI_00007_.png=x.jpg#0"),
        ("p10.png|p9.png", "p10.png|p9.png", "p9.png=p9.png#0|p10.png=p10.png#0"),
        ("x.png|x_1.png", "x.png|x_1.png", "x.png=x.png#0|x_1.png=x_1.png#0"),
        ("x.png|x_1.png", "x_0.png|x_1_0.png", "x_0.png=x.png#0|x_1_0.png=x_1.png#0"),
        ("x.png|x y.png", "x-r.png|x y-r.png", "x y-r.png=x y.png#0|x-r.png=x.png#0"),
        ("x.png|y.png", "new_X.png|new_y.png", "new_X.png=x.png#0|new_y.png=y.png#0"),
        ("x.png|x.jpg", "x.jpg_0.png|x.png_0.png", "x.jpg_0.png=x.jpg#0|x.png_0.png=x.png#0"),
        ("0.png|1.png", "0_1.png|1_0.png", "0_1.png=0.png#1|1_0.png=1.png#0"),
        ("a/x.png|b/x.png", "a/x.png|b/x_0.png", "x.png=a/x.png#0|x_0.png=b/x.png#0"),
    ],
)
def test_edits_find_their_sources(before, after, wanted):
    assert paired(before, after) == (wanted, "")


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        ("x.png|x_2.png", "x_2.png", "could be an edit of"),
        ("x.png|x.jpg", "x_0.png", "could be an edit of"),
        ("x.png|y.png", "causal_00001_.png", "has no source"),
        ("1.png|2.png", "causal_2.png", "has no source"),
        ("x.png|y.png", "x_mask.png|x_edited.png", "may be no edit"),
    ],
)
def test_a_doubt_is_refused_by_name(before, after, said):
    found, notes = paired(before, after)
    assert found == ""
    assert f"{after.split('|')[0]} {said}" in notes


def test_a_saved_workflow_says_which_picture_was_loaded():
    touch("before", "x.png|y.png")
    Path("after").mkdir()
    for number, name in enumerate(("y.png", "x.png"), 1):
        info = PngImagePlugin.PngInfo()
        info.add_text("prompt", json.dumps({"1": {"inputs": {"image": name, "seed": 1}}}))
        Image.new("RGB", (4, 4)).save(f"after/causal_0000{number}_.png", pnginfo=info)
    edits = pair_edits(Path("before"), Path("after"), None).edits
    assert [each[0].name for each in edits.values()] == ["causal_00002_.png", "causal_00001_.png"]


def found_for(files, rows, named=("in",), metadata="m.csv"):
    touch(".", files)
    Path(metadata).write_text("file,weather\n" + "".join(f"{row}\n" for row in rows), "utf-8")
    named, skipped = list(map(Path, named)), []
    listed = list_pictures(named, skipped.append)
    sources = labelled_sources(named, listed, Path(metadata), GRAPH, skipped.append, str)
    return [each.path.as_posix() for each in sources if each.path.exists()], " ".join(skipped)


@pytest.mark.parametrize(
    ("file", "row"),
    [
        ("in/v1.2.JPEG", "v1.2"),
        ("in/000042.jpg", "42"),
        ("in/cafe\u0301.webp", "CAFÉ.png"),
        ("in/dogs/a.png", r"C:\Users\ann\data\dogs\a.png"),
        ("in/dogs/a.png", "a.png"),
        ("in/my dog.png", "file:///home/ann/my%20dog.png"),
    ],
)
def test_a_row_finds_its_file(file, row):
    assert found_for(file, [f"{row},sunny"]) == ([file], "")


def test_a_row_never_labels_another_folders_file():
    files = "one/a.png|two/a.png"
    assert found_for(files, ["a.png,sunny"], ("one", "two"), "two/m.csv")[0] == ["two/a.png"]
    found, said = found_for(files, ["a.png,sunny"], ("one", "two"))
    assert (found, "could mean one/a.png and two/a.png" in said) == ([], True)
    assert found_for("in/val/b.png", ["train/b.png,sunny"])[0] == []
    found, said = found_for("in/c.png", ["/x/c.png,sunny", "/y/c.png,rainy"])
    assert (found, "could all mean in/c.png" in said) == ([], True)


@pytest.mark.parametrize(
    "text",
    [
        ",id,img_filename,place_filename,age,umbrella\n0,7,a.jpg,p.jpg,Old,1.0\n1,8,b.jpg,q.jpg,old,-1",
        "Bild;age;umbrella\r\na.jpg;old;WAHR\r\nb.jpg;OLD;FALSCH\r\n",
        '[{"name": "a.jpg", "attributes": {"age": "old", "umbrella": 1, "weather": NaN}},\n'
        ' {"name": "b.jpg", "attributes": {"age": "old", "umbrella": 0, "weather": "N/A"}}]',
        '{"a.jpg": {"age": "old", "umbrella": "Y"}, "b.jpg": {"age": "old", "umbrella": "N"}}',
        '{"path": {"0": "a.jpg", "1": "b.jpg"}, "age": {"0": "old", "1": "old"},'
        ' "umbrella": {"0": true, "1": false}}',
        '{"info": {}, "annotations": [{"image_id": 1, "bbox": [1, 2, 3, 4]}], "images": ['
        '{"id": 1, "file_name": "a.jpg", "age": "old", "umbrella": true},'
        '{"id": 2, "file_name": "b.jpg", "age": "old", "umbrella": false}]}',
    ],
)
def test_metadata_in_its_usual_shapes_gives_the_same_facts(text):
    Path("m").write_text(text, "utf-8-sig")
    assert [row[:2] for row in read_metadata(Path("m"), GRAPH, pytest.fail, str)] == [
        ("a.jpg", {"age": "old", "umbrella": "yes"}),
        ("b.jpg", {"age": "old", "umbrella": "no"}),
    ]


def test_json_lines_under_a_comment_are_not_taken_for_a_table():
    Path("m").write_text('# Mine\n{"file": "a.jpg", "age": "old"}\n{"file": "b.jpg"}\n')
    skipped = []
    rows = read_metadata(Path("m"), GRAPH, skipped.append, str)
    assert [row[:2] for row in rows] == [("a.jpg", {"age": "old"}), ("b.jpg", {})]
    assert skipped == ["m, line 1: it is not one JSON object."]


def test_other_columns_keep_their_types_and_a_row_for_each_box_becomes_lists():
    Path("m").write_text("file,age,id,x,w\na.jpg,old,007,1,0.5\na.jpg,old,007,2,0.5\nb,old,8,3,\n")
    assert [row.columns for row in read_metadata(Path("m"), GRAPH, pytest.fail, str)] == [
        {"id": "007", "x": [1, 2], "w": 0.5},
        {"id": "8", "x": [3], "w": None},
    ]


@pytest.mark.parametrize(("yes", "no"), [("True", "False"), ("1.0", "-1.0"), ("1", "0")])
def test_a_table_says_yes_and_no_in_any_code(yes, no):
    graph = causal.read_graph("rain: no, yes\nwet: no, yes\nrain -> wet")
    text = f"rain,wet\n{yes},{yes}\n{yes},{no}\n{yes},{no}\n{yes},{no}\n{no},{no}"
    world = causal.World(graph, causal.read_table(text, graph))
    assert causal.bound(world, given="", do="rain = yes", query="wet = yes").lower == 0.25
    with pytest.raises(causal.CausalError, match="both 0 and -1"):
        causal.read_table("rain,wet\n1,1\n0,0\n1,-1", graph)


def test_a_mask_may_be_in_its_transparency():
    def left_half(colours, left, right):
        alpha = np.where(np.arange(16) < 8, left, right)[None, :, None].repeat(16, 0)
        pixels = np.concatenate([np.broadcast_to(colours, (16, 16, 3)), alpha], -1)
        Image.fromarray(pixels.astype(np.uint8)).save("m.png")
        mask = load_mask(Path("m.png"))[0]
        return mask[:, :8].min().item(), mask[:, 8:].max().item()

    photo = np.random.default_rng(0).integers(256, size=(16, 16, 3))
    assert left_half(photo, 0, 255) == left_half([255, 0, 0], 255, 0) == (1, 0)
    for unclear in (photo * (np.arange(16) < 8)[:, None], [0, 0, 0]):
        with pytest.raises(causal.CausalError, match="in its transparency"):
            left_half(unclear, 255, 0)


@pytest.mark.parametrize(("pads", "colour"), [((0, 0, 8, 8), 0), ((0, 20, 0, 0), 1)])
def test_a_small_edit_with_bars_is_lined_up(pads, colour):
    source = torch.rand(32, 48, 3, generator=torch.manual_seed(0))
    barred = torch.nn.functional.pad(source, (0, 0, *pads), value=colour)
    before, after, _ = aligned(source, barred)
    torch.testing.assert_close(after, before, atol=1e-3, rtol=0)


def test_a_stretched_pictures_own_margin_is_no_bar():
    source = torch.zeros(32, 32, 3)
    source[8:24, 8:24] = 1
    before, after, _ = aligned(source, source.repeat_interleave(2, 1))
    torch.testing.assert_close(after, before)
