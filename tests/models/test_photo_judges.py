"""The real judges on real photographs, and what is said when weights cannot be had."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers
from PIL import Image, ImageDraw

from benchmarks import judges
from causal.errors import CausalError
from causal.graph import read_graph
from causal.judging.questions import read_factors
from causal.models.judges.loading import load_siglip
from causal.models.judges.vlm import question_about
from causal.pictures.saving import save_picture
from causal.pictures.tensors import as_picture
from support.photos import PHOTOS, photo
from support.weights import drop_a_weight

pytestmark = pytest.mark.xdist_group("photographs")


@pytest.fixture(scope="module")
def best(photo_judge):
    return photo_judge


@pytest.fixture(params=["answering", "siglip"])
def judge(request, best):
    return best if request.param == "answering" else best.siglip


def said(judge, picture, text):
    return {
        name: str(each) for name, each in read_factors(judge, picture, read_graph(text))[0].items()
    }


def bottles():
    drawing = Image.new("RGB", (512, 512), "#e8e2d6")
    pen = ImageDraw.Draw(drawing)
    pen.rectangle((0, 430, 512, 512), "#7a5230")
    for x, glass in ((110, "#3f8f4f"), (256, "#8a5a1e"), (402, "#5f9fb0")):
        pen.rounded_rectangle((x - 48, 200, x + 48, 445), 16, glass, "#222", 3)
        pen.pieslice((x - 48, 165, x + 48, 275), 180, 360, glass)
        pen.rectangle((x - 15, 75, x + 15, 190), glass)
        pen.rounded_rectangle((x - 19, 62, x + 19, 82), 5, glass, "#222", 2)
        pen.line((x - 30, 230, x - 30, 410), "#ffffff", 6)
    return as_picture(np.array(drawing))


def test_a_bare_cat_wears_no_hat(judge):
    text = 'hat: no "", yes "a cat wearing a hat"\ncat: no "", yes "a cat"'
    assert said(judge, photo("cat"), text) == {"hat": "no", "cat": "yes"}


def test_empty_bottles_are_a_thing_and_no_absence(judge):
    text = 'litter: no, yes "empty bottles"'
    assert said(judge, bottles(), text) == {"litter": "yes"}
    assert said(judge, photo("cat"), text) == {"litter": "no"}


def test_a_coffee_cup_is_no_lady(judge, best):
    text = 'age: old "an old lady", young "a young lady"'
    allowed = ["something else"] if judge is best else ["something else", "unsure"]
    assert said(judge, photo("coffee"), text)["age"] in allowed
    assert said(judge, photo("astronaut"), text) == {"age": "young"}


def test_the_artists_own_question_decides_and_stays_text(best):
    text = """
        a: red "a tractor" ask "Is the saucer red?", other "a tractor"
        b: blue ask "Is the saucer blue?", other
        c: yes ask "<image><end_of_utterance> Is there a cup?", no
    """
    assert said(best, photo("coffee"), text) == {"a": "red", "b": "other", "c": "yes"}


def test_a_picture_is_encoded_once_and_its_readings_are_remembered(best):
    encoded, picture = [], photo("coffee").flip(2)
    towers = best.vlm.network.model.vision_model, best.siglip.network.vision_model
    hooks = [each.register_forward_hook(lambda *_: encoded.append(1)) for each in towers]
    things = ["a cup", "a spoon", *(f"a {colour} bus" for colour in ("red", "big", "long old"))]
    questions = {thing: {"no": "", "yes": thing} for thing in things}
    together = best.weigh(torch.cat([picture, picture]), questions)
    assert best.weigh(picture.clone(), {"a cup": questions["a cup"]})["a cup"][0, 1] > 0.8
    for hook in hooks:
        hook.remove()
    assert len(encoded) == len(towers)
    assert [together[thing][1, 1] > 0.5 for thing in things] == [True, True, False, False, False]


@pytest.mark.parametrize(
    ("words", "question"),
    [
        ("a cup", "Is there a cup in the image?"),
        ("puddles", "Are there puddles in the image?"),
        ("grass", "Is there grass in the image?"),
        ("holding an umbrella", "Is someone holding an umbrella in the image?"),
        ("falling raindrops", "Are there falling raindrops in the image?"),
        ("at night", "Is this scene at night?"),
    ],
)
def test_words_become_a_positive_question(words, question):
    assert question_about(words) == question


def test_the_benchmark_counts_right_wrong_and_unsure(best, tmp_path):
    save_picture(photo("coffee"), tmp_path / "a.png")
    labels = {"a cup": True, "a giraffe": False, "a spoon": False}  # The last is mislabelled.
    lines = (json.dumps({"file": "a.png", "thing": k, "present": v}) for k, v in labels.items())
    (tmp_path / "questions.jsonl").write_text("\n".join(lines))
    found = judges.scores(judges.answers_of(best, judges.read_labels(tmp_path))[0])
    assert [found[key] for key in ("Right", "Wrong", "Unsure")] == pytest.approx([2 / 3, 1 / 3, 0])


@pytest.fixture(scope="module")
def seen(best):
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
    return {name: read_factors(best.siglip, photo(name), graph)[0] for name in PHOTOS}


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
        assert [name for name in PHOTOS if values[name] == "yes"] == [has_it] * bool(has_it), factor
        assert list(values.values()).count(None) <= 1, factor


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
from causal import CausalError, load_judge, load_siglip
from causal.models.lpips import LPIPS
from causal.metrics.measuring import l1
for load in (load_judge, load_siglip, LPIPS):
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
    answering, judge, distance, l1 = printed.splitlines()
    for name in ("HuggingFaceTB/SmolVLM-500M-Instruct", "google/siglip2-base-patch16-224"):
        assert f"huggingface.co/{name} into {tmp_path / name.split('/')[1]}" in answering
    assert "huggingface.co/google/siglip2-base-patch16-224" in judge
    assert str(tmp_path / "siglip2-base-patch16-224") in judge
    assert "huggingface.co/timm/vgg16.tv_in1k" in distance
    assert str(tmp_path / "vgg16.tv_in1k" / "model.safetensors") in distance
    assert l1 == "255.0"
