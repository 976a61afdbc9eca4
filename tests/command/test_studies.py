"""The studies of 3D shapes and of faces, at the smallest size that runs all of their steps."""

import pytest
import torch

from benchmarks.papers import faces, shapes3d, study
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
