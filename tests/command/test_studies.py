"""The studies of 3D shapes and of faces, at the smallest size that runs all of their steps."""

import csv
from types import SimpleNamespace

import pytest
import skimage.data
import torch
from PIL import Image

from benchmarks.papers import face_labels, faces, shapes3d, study
from causal import load_picture

SCENE = dict.fromkeys(shapes3d.PAINTED, "red") | {"shape": "cube", "size": "1", "angle": "0"}


@pytest.mark.parametrize(
    ("change", "pixel"),
    [({"object": "cyan"}, (16, 16)), ({"wall": "cyan"}, (11, 4)), ({"floor": "cyan"}, (30, 4))],
)
def test_each_hue_of_the_shapes_paints_its_own_surface_alone(change, pixel):
    changed = (shapes3d.render(SCENE | change) != shapes3d.render(SCENE)).any(-1)
    assert [at for at in ((16, 16), (11, 4), (30, 4), (1, 1)) if changed[at]] == [pixel]


def test_a_study_trains_with_the_command_and_measures_from_the_truth(tmp_path, monkeypatch):
    monkeypatch.setattr(study, "BATCH", 2)
    shapes3d.write_folders(tmp_path, train=60, test=1)
    own = study.Study(tmp_path, shapes3d.GRAPH, 1, 1, shapes3d.truth)
    editors = {"VAE": own.vae(), "identity": "identity", "exact": shapes3d.truth}
    figures = own.compare("shape", "shape = other", editors)
    errors = [study.mean_of(each, "from the truth") for each in figures.values()]
    assert errors[0] > errors[1] > 0.5 > errors[2]
    assert load_picture(tmp_path / "shape.png").std() > torch.tensor(0.1)
    assert "From the truth" in shapes3d.summary(dict.fromkeys(shapes3d.VALUES, figures)).markdown()


def test_the_table_of_faces_counts_an_unsure_edit_as_not_shown_and_marks_a_rate_outside():
    rate = {"mean": 0.1, "bound": (0.5, 0.6), "verdict": "outside"}
    ours = {"set": {"mean": 1}, "unsure": {"mean": 0.25}, "rates": {"hair = grey": rate}}
    text = faces.summary({"Older": {"ours": ours}}).markdown()
    assert all(cell in text for cell in ("75%", "0.10", "*", "0.50 to 0.60"))


def test_faces_are_split_by_person_and_only_their_age_is_read_from_their_names(tmp_path):
    labeller = SimpleNamespace(labels=lambda files, varied: [{"smiling": "no"}] * len(files))
    for number, age in enumerate([25, 70, 45, 30, 81, 10, 22, 60]):
        Image.new("RGB", (40, 50), (age, 0, 0)).save(tmp_path / f"{age}_1_2_{number}.jpg")
    face_labels.write_folders(tmp_path / "work", labeller, tmp_path, count=6, test=2)
    years = {}
    for part in ("test", "train"):
        with (tmp_path / "work" / part / "metadata.csv").open(encoding="utf-8") as lines:
            rows = list(csv.DictReader(lines))
        assert {*rows[0]} == {"file_name", "age", "smiling"}
        reds = [255 * load_picture(tmp_path / "work" / part / r["file_name"])[..., 0] for r in rows]
        years[part] = [round(red.mean().item()) for red in reds]
        assert [row["age"] == "old" for row in rows] == [each > 50 for each in years[part]]
    assert (len(years["test"]), len(years["train"])) == (2, 8)  # Those are also mirrored.
    assert not {*years["test"]} & {*years["train"]}


def test_the_labeller_tells_a_smiling_face_from_a_serious_one(tmp_path):
    crops = skimage.data.astronaut()[40:200, 140:300], skimage.data.camera()[70:210, 160:300]
    files = [tmp_path / "smiling.png", tmp_path / "serious.png"]
    for crop, file in zip(crops, files, strict=True):
        Image.fromarray(crop).save(file)
    labels = face_labels.Labeller().labels(files, slice(None))
    assert [each["smiling"] for each in labels] == ["yes", "no"]
