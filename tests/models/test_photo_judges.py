"""The real SigLIP on real photographs, and what is said when weights cannot be had."""

import os
import subprocess
import sys

import pytest
import transformers

from causal.errors import CausalError
from causal.graph import read_graph
from causal.models.siglip import load_siglip
from causal.soundness.questions import read
from support.photos import PHOTOS, photo
from support.weights import drop_a_weight

pytestmark = pytest.mark.xdist_group("photographs")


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


def test_half_a_judge_is_refused(tmp_path):
    small = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    config = transformers.SiglipConfig(text_config=small, vision_config=small)
    transformers.SiglipModel(config).save_pretrained(tmp_path / "holed")
    with pytest.raises(CausalError, match=f"lacks the weight {drop_a_weight(tmp_path / 'holed')}"):
        load_siglip("holed", tmp_path)

    transformers.SiglipVisionModel(config.vision_config).save_pretrained(tmp_path / "vision")
    transformers.SiglipImageProcessor().save_pretrained(tmp_path / "vision")
    with pytest.raises(CausalError, match=r"siglip_vision_model.*text and picture halves"):
        load_siglip("vision", tmp_path)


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
