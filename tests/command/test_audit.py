"""An audit against classifiers whose dependence on the change is known."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import causal
from causal.cli import main
from causal.models import garden
from causal.pictures.tensors import resize_pictures
from causal.research.audit import AuditedPair, Flips
from causal.research.classifiers import classify_files, infer_threshold, to_label

pytestmark = pytest.mark.xdist_group("audit")
SUNNY = {"weather": "sunny", "age": "old", "umbrella": "no"}
OLD_LADY_OPENS_IT = 16 / 23


def make(base, pictures, *flags):
    (base / "in").mkdir(exist_ok=True)
    (base / "graph").write_text(causal.SCENES["garden"].graph)
    for at, picture in enumerate(pictures):
        causal.save_picture(picture, base / f"in/{at}.png")
    rows = (f"{at}.png,sunny,old,no,{'ab'[at % 2]}\n" for at in range(len(pictures)))
    (base / "in/metadata.csv").write_text("file_name,weather,age,umbrella,site\n" + "".join(rows))
    asked = [base / "in", "--graph", base / "graph", "--do", "weather = rainy", "--model", "garden"]
    assert main(["edit", *map(str, asked), "--out", str(base / "out"), *flags]) == 0
    return base / "out"


@pytest.fixture(scope="module")
def total(tmp_path_factory):
    return make(tmp_path_factory.mktemp("total"), garden.pictures(SUNNY, 40, 3))


def umbrella(pictures):
    return (pictures[:, :11, :, 0] - pictures[:, :11, :, 1] > 0.3).sum((1, 2)) > 20


def reading(model, name):
    factor = causal.read_graph(causal.SCENES["garden"].graph).factors[name]
    asked = {name: {value: factor.words(value) for value in factor.values}}
    return lambda pictures: model.judge.weigh(pictures, asked)[name]


def test_it_finds_a_planted_bias_and_clears_a_classifier_with_none(total, garden_model):
    biased = causal.audit(total, reading(garden_model, "weather"))
    assert (biased.flip_rate, biased.control.flip_rate, biased.finding) == (1, 0, "change")
    assert biased.by_column.keys() == {"site"}
    fair = causal.audit(total, reading(garden_model, "age"))
    assert (fair.flip_rate, fair.finding, fair.flipped) == (0, "clear", [])


def test_it_tells_a_total_effect_from_a_direct_one(total, tmp_path):
    whole = causal.audit(total, umbrella)
    assert 0.4 < whole.interval[0] < OLD_LADY_OPENS_IT < whole.interval[1] < 0.95
    rates = {name: each.flip_rate for name, each in whole.by_consequence.items()}
    assert rates == {"umbrella: no -> no": 0, "umbrella: no -> yes": 1}
    held = make(tmp_path, garden.pictures(SUNNY, 8, 3), "--hold", "umbrella")
    direct = causal.audit(held, umbrella, control=False)
    assert direct.flip_rate == 0
    assert direct.interval[1] < whole.interval[0]
    assert list(direct.by_change) == ["weather = rainy, holding umbrella"]


def test_a_classifier_that_only_detects_resampling_is_exposed(tmp_path):
    """The sources are larger than the model's pictures, and their pixels come in sharp blocks."""
    blocks = resize_pictures(garden.pictures(SUNNY, 10, 3), (64, 64), "nearest")

    def is_in_blocks(pictures):
        return (pictures[:, ::2] == pictures[:, 1::2]).flatten(1).all(1)

    found = causal.audit(make(tmp_path, blocks, "--judge", "none"), is_in_blocks)
    assert (found.flip_rate, found.control.flip_rate, found.finding) == (1, 1, "artefacts")


def test_the_command_prints_json_whatever_the_classifier_prints(total, tmp_path, capsys):
    (tmp_path / "c.py").write_text(
        "def blue(x):\n    print('hi')\n    return x[:, 0, 0, 2] - 0.8\n"
    )
    asked = ["audit", str(total), "--json", "--by", "site", "--classifier"]
    assert main([*asked, f"{tmp_path / 'c.py'}:blue"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert len(found["flipped"]) == found["flip_rate"] * found["pairs"] > 30
    assert all((total / pair["file"]).exists() for pair in found["flipped"])
    assert sum(each["sources"] for each in found["by_column"]["site"].values()) == found["sources"]
    assert main([*asked, f"{tmp_path / 'c.py'}:blu"]) == 2
    assert 'Did you mean "blue"' in capsys.readouterr().err


def test_a_transformers_classifier_is_named_by_its_folder(total, tmp_path):
    import transformers

    sizes = {"hidden_sizes": [4], "depths": [1], "embedding_size": 4}
    config = transformers.ResNetConfig(**sizes, id2label={0: "cat", 1: "dog"})
    network = transformers.ResNetForImageClassification(config)
    network.classifier[1].bias.data = torch.tensor([0.0, 1e4])
    network.save_pretrained(tmp_path)
    transformers.ConvNextImageProcessor(size={"shortest_edge": 32}).save_pretrained(tmp_path)
    found = causal.audit(total, str(tmp_path), control=False)
    assert "The classifier gave every picture the label dog." in found.warnings


@pytest.mark.parametrize(
    ("answer", "wanted"),
    [
        (np.array([[0.1, 0.9], [0.6, 0.4]]), ["1", "0"]),
        (torch.tensor([[0.7], [0.2]]), ["yes", "no"]),
        (torch.tensor([0.2, -3.5]), ["yes", "no"]),
        ([2, 0], ["2", "0"]),
        ({"a": torch.tensor([1.0, 0]), "b": torch.tensor([0.0, 1])}, ["a", "b"]),
        ([[{"label": "a", "score": 0.2}, {"label": "b", "score": 0.8}], {"a": 1}], ["b", "a"]),
    ],
)
def test_labels_and_scores_come_in_many_shapes(total, answer, wanted):
    answers = classify_files(lambda _: answer, [total / "sources/0.png"] * 2)
    assert [to_label(infer_threshold(answers), each) for each in answers] == wanted


@pytest.mark.parametrize("answer", [None, [1], [float("nan")] * 2])
def test_an_answer_that_is_neither_is_refused(total, answer):
    with pytest.raises(causal.CausalError, match="Return a label"):
        classify_files(lambda _: answer, [total / "sources/0.png"] * 2)


@pytest.mark.parametrize(
    ("scale", "shift"), [(100, 0), (3, 20), (-5, -1), (0.2, 0.1)], ids=["%", "+", "-", "small"]
)
def test_a_score_that_follows_the_change_is_never_cleared(total, garden_model, scale, shift):
    weather = reading(garden_model, "weather")
    with pytest.raises(causal.CausalError, match="Return the label itself"):
        causal.audit(total, lambda x: scale * weather(x)[:, 0] + shift, control=False)


def test_a_chance_that_ignores_the_change_is_cleared(total, garden_model):
    noise = torch.Generator().manual_seed(0)
    found = causal.audit(total, lambda x: 0.4 * torch.rand(len(x), generator=noise), control=False)
    assert found.finding == "clear"


def test_more_edits_of_the_same_sources_do_not_narrow_the_interval():
    pairs = [AuditedPair("", "", str(at), "a", "ab"[at < 3], None) for at in range(10)]
    assert Flips(pairs + pairs[:2] * 50).interval == pytest.approx((0.108, 0.603), abs=1e-3)
    with pytest.raises(causal.CausalError, match="not a data set"):
        causal.audit(Path(__file__).parent, umbrella)
