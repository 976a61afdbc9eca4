"""The real SigLIP and the real LPIPS, on real photographs."""

import os
import subprocess
import sys

import lpips
import pytest
import skimage.data
import torch
import torch.nn.functional as F

from causal.errors import CausalError
from causal.graph import read_graph
from causal.models.lpips import LPIPS
from causal.models.siglip import load_siglip
from causal.pictures import as_picture, rgb
from causal.soundness.judge import read
from support.vgg import save_random_backbone

pytestmark = pytest.mark.xdist_group("photographs")
PHOTOS = {
    "astronaut": skimage.data.astronaut,
    "cat": skimage.data.chelsea,
    "coffee": skimage.data.coffee,
    "photographer": lambda: skimage.data.camera()[..., None],
}


def photo(name, side=None):
    picture = rgb(as_picture(PHOTOS[name]()))
    return (
        F.interpolate(picture.movedim(-1, 1), (side, side), mode="area").movedim(1, -1)
        if side
        else picture
    )


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    graph = read_graph("""
        subject: person "a person", animal "an animal", drink "a hot drink"
        camera: no "no camera", yes "using a camera"
        spacesuit: no, yes
        umbrella: no "empty hands", yes "holding an umbrella"
        drink: tea "a cup of tea", also tea "a nice cup of tea"
        film: mono "a black and white photograph", colour "a colour photograph"
        blank: a "", b ""
        pose
    """)
    judge = load_siglip(folder=tmp_path_factory.mktemp("models"))
    return {name: read(judge, photo(name), graph)[0] for name in PHOTOS}


def test_siglip_reads_values_from_their_words(seen):
    subjects = {name: str(readings["subject"]) for name, readings in seen.items()}
    assert subjects == {
        "astronaut": "person",
        "cat": "animal",
        "coffee": "drink",
        "photographer": "person",
    }
    assert seen["photographer"]["film"].value == "mono"


def test_siglip_reads_absence_without_being_shown_a_negation(seen):
    for factor, has_it in (
        ("camera", "photographer"),
        ("spacesuit", "astronaut"),
        ("umbrella", None),
    ):
        values = {name: readings[factor].value for name, readings in seen.items()}
        assert values == {name: "yes" if name == has_it else "no" for name in PHOTOS}, factor


def test_siglip_says_unsure_or_nothing_when_the_words_do_not_decide(seen):
    assert str(seen["coffee"]["drink"]) == "unsure"
    assert not {"blank", "pose"} & seen["coffee"].keys()


def test_a_judge_comes_only_from_the_list_or_a_folder(tmp_path):
    with pytest.raises(CausalError, match="There is no judge in"):
        load_siglip("someone/else", tmp_path)


def test_offline_messages_say_what_to_download_and_where_and_l1_still_works(tmp_path):
    script = """
import sys, pathlib, torch
from causal import CausalError, load_siglip
from causal.models.lpips import LPIPS
from causal.soundness.distance import l1
for load in (load_siglip, LPIPS):
    try:
        load(folder=pathlib.Path(sys.argv[1]))
    except CausalError as error:
        print(error)
print(l1(torch.zeros(1, 2, 2, 3), torch.ones(1, 2, 2, 3)).item())
"""
    env = os.environ | {
        "HF_HUB_OFFLINE": "1",
        "HF_HOME": str(tmp_path),
        "HF_HUB_CACHE": str(tmp_path),
    }
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path], env=env, text=True)
    judge, distance, l1 = printed.splitlines()
    assert "huggingface.co/google/siglip2-base-patch16-224" in judge
    assert str(tmp_path / "siglip2-base-patch16-224") in judge
    assert "huggingface.co/timm/vgg16.tv_in1k" in distance
    assert str(tmp_path / "vgg16.tv_in1k" / "model.safetensors") in distance
    assert l1 == "255.0"


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_lpips_on_a_backbone_from_a_folder_equals_the_packages_own(tmp_path):
    """With a random backbone, so this checks the loading and the arithmetic, not the values."""
    torch.manual_seed(0)
    theirs = lpips.LPIPS(net="vgg", pnet_rand=True, verbose=False)
    save_random_backbone(tmp_path)  # From the same seed.
    ours, a = LPIPS(tmp_path), photo("cat", 96)
    b, left = a.clone(), torch.zeros(1, 96, 96)
    b[:, :, 72:], left[..., :24] = photo("coffee", 96)[:, :, 72:], 1

    expected = theirs(a.movedim(-1, 1), b.movedim(-1, 1), normalize=True).item()
    assert ours(a, b).item() == pytest.approx(expected, rel=1e-3)
    assert ours(a, a).item() == 0
    assert ours(a, b, left) < 0.2 * ours(a, b, 1 - left)


def test_trained_lpips_ranks_photographs_by_their_looks(tmp_path):
    try:
        distance = LPIPS(tmp_path)
    except CausalError as error:
        if "could not be downloaded" not in str(error):
            raise
        pytest.skip("the hub did not serve timm/vgg16.tv_in1k")
    cat = photo("cat", 128)
    nudged, other = (distance(cat, p).item() for p in (cat.roll(1, 2), photo("coffee", 128)))
    assert 0 < nudged < 0.3
    assert 0.5 < other < 1
