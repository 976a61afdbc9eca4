"""The digits world, the model file format, and training."""

import json

import pytest
import torch
from safetensors.torch import load_file, save_file

from benchmarks.referee import GardenReferee, Referee
from benchmarks.tasks import DIAGRAM
from causal import SCENES, World, edit, fit, make_editor, make_plan
from causal.errors import CausalError
from causal.graph import read_graph
from causal.judging.questions import read_factors
from causal.models import digits, garden
from causal.models.loading import load_model
from causal.models.miniature.files import UNET_SETTINGS, Miniature, load_miniature
from causal.models.miniature.networks import TextEncoder, classifier
from scripts.digits_data import PHRASES, sample_factors
from scripts.train_miniature import draw_digits, train_judge, train_model

GRAPH = read_graph(DIAGRAM)


def test_the_demos_rules_are_the_worlds_true_chances():
    sample = sample_factors(400_000, torch.Generator().manual_seed(0))
    columns = dict(zip(digits.VALUES, sample.T, strict=True))

    def among(name, values):
        return torch.isin(
            columns[name], torch.tensor([digits.VALUES[name].index(v) for v in values])
        )

    rules = [(factor.name, rule) for factor in GRAPH.factors.values() for rule in factor.rules]
    assert len(rules) == 6
    for name, rule in rules:
        meets = torch.stack([among(*condition) for condition in rule.conditions.items()]).all(0)
        share = among(name, [rule.value])[meets].float().mean().item()
        assert share == pytest.approx(rule.chance, abs=0.01)


def test_the_judge_and_the_referee_read_rendered_pictures(digits_model):
    generator = torch.Generator().manual_seed(0)
    factors = torch.stack([torch.randint(n, (200,), generator=generator) for n in (10, 2, 2, 2)], 1)
    pictures = digits.render(factors, digits.packaged_handwriting(), generator)
    for judge in (digits_model.judge, Referee(digits_model.judge)):
        seen = read_factors(judge, pictures, GRAPH)
        for (name, values), truth in zip(digits.VALUES.items(), factors.T.tolist(), strict=True):
            right = sum(s[name].value == values[t] for s, t in zip(seen, truth, strict=True))
            assert right >= (195 if name == "digit" else 200), name


def test_the_judge_goes_by_words_not_names(digits_model):
    graph = read_graph('n: a "the number seven", b "1"\nink: red, green\nbar: x "a thick bar"')
    facts = {"digit": "7", "ink": "red", "bar_color": "red", "bar_width": "thin"}
    (seen,) = read_factors(digits_model.judge, digits.pictures(facts, 1), graph)
    assert {name: str(reading) for name, reading in seen.items()} == {
        "n": "a",
        "ink": "red",  # With no words of its own, the value reads "red ink".
        "bar": "something else",
    }


def test_a_file_with_another_vocabulary_and_judge_loads(tmp_path):
    weights = {k: v for k, v in load_file(digits.MODEL_FILE).items() if k.startswith("model.unet.")}
    weights |= {
        f"model.text.{k}": v for k, v in TextEncoder(["sunny", "rainy"]).state_dict().items()
    }
    weights |= {f"judge.{k}": v for k, v in classifier(7).state_dict().items()}
    about = {"vocabulary": '["sunny", "rainy"]', "unet": json.dumps(UNET_SETTINGS)}
    save_file(weights, tmp_path / "garden.safetensors", about)
    model = load_model(tmp_path / "garden.safetensors")
    assert not torch.equal(model.encode_text("sunny").pooled, model.encode_text("rainy").pooled)
    assert read_factors(model.judge, torch.zeros(1, 32, 32, 3), GRAPH) == [{}]


def test_training_learns_and_writes_a_file_that_loads(tmp_path):
    handwriting = digits.packaged_handwriting()
    text, unet = train_model(handwriting, steps=2, batch=2)
    judge = train_judge(PHRASES, draw_digits(handwriting), steps=60, batch=32)
    Miniature(text, unet, judge).save(tmp_path / "new")
    loaded = load_miniature(tmp_path / "new")
    assert loaded.text.ids == load_miniature(digits.MODEL_FILE).text.ids
    assert all(torch.equal(loaded.unet_weights[k], v.half()) for k, v in unet.items())
    facts = {"digit": "7", "ink": "green", "bar_color": "red", "bar_width": "thick"}
    (seen,) = read_factors(loaded.judge, digits.pictures(facts, 1), GRAPH)
    assert (seen["bar_color"].value, seen["ink"].value) == ("red", "green")


@pytest.mark.parametrize("size", [0, 100, 3_000_000])
def test_a_cut_off_file_is_named(tmp_path, size):
    path = tmp_path / "cut.safetensors"
    path.write_bytes(digits.MODEL_FILE.read_bytes()[:size])
    with pytest.raises(CausalError, match=r"cut\.safetensors is not a whole miniature model"):
        load_miniature(path)
    with pytest.raises(CausalError, match=r"cut\.safetensors cannot be read.*Download it again"):
        load_model(path)


def test_the_gardens_judge_reads_an_absence_and_what_no_prompt_names(garden_model):
    generator = torch.Generator().manual_seed(0)
    factors, unnamed = (
        torch.randint(2, (100, 3), generator=generator),
        garden.sample_unnamed(100, 1),
    )
    pictures = garden.render(factors, unnamed)
    for judge in (garden_model.judge, GardenReferee(garden_model.judge)):
        seen = read_factors(judge, pictures, read_graph(SCENES["garden"].graph))
        for (name, values), truth in zip(garden.VALUES.items(), factors.T.tolist(), strict=True):
            assert [s[name].value for s in seen] == [values[t] for t in truth]
    assert (garden_model.judge.measure_unnamed(pictures) - unnamed).abs().mean() < 0.02


def test_a_value_with_no_words_is_all_the_other_classes(digits_model):
    graph = read_graph('n: other "", seven "digit 7"\nm: a "", b ""\nk: a "", b "", c "digit 1"')
    facts = {"digit": "3", "ink": "red", "bar_color": "red", "bar_width": "thin"}
    (seen,) = read_factors(digits_model.judge, digits.pictures(facts, 1), graph)
    assert {name: reading.value for name, reading in seen.items()} == {"n": "other"}


def test_the_bare_sampler_refuses_an_unfitted_photograph_and_unknown_words_at_once(garden_model):
    scene = SCENES["garden"]
    plan = make_plan(World(read_graph(scene.graph)), scene.facts, scene.change)
    photograph = torch.zeros(1, 1, 1, 3).expand(1, 3000, 4000, 3)
    with pytest.raises(CausalError, match=r"3 times the area.*causal\.fit"):
        make_editor(garden_model, plan, photograph)
    fitted = fit(photograph[:, :300, :400], garden_model.side**2, garden_model.multiple)
    assert fitted.restore(edit(garden_model, plan, fitted.pictures).pictures).shape[1:3] == (
        300,
        400,
    )
    with pytest.raises(CausalError, match='cannot read "rainy"'):
        edit(load_model("digits"), plan, fitted.pictures)
