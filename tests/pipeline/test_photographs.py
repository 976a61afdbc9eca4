"""`causal.edit`: photographs of any size in, and the same photographs out with their edits."""

import gc
import weakref

import numpy as np
import pytest
import torch
from PIL import Image

import causal
from causal.models import garden
from causal.pictures.tensors import as_picture, to_uint8
from causal.pipeline.edit import edit_job
from causal.pipeline.editors import FunctionEditor
from causal.pipeline.job import Job, Options
from causal.pipeline.report import result_report
from causal.pipeline.run import OutputCache
from support.photos import photo

SCENE = causal.SCENES["garden"]
WORLD = causal.World(causal.read_graph(SCENE.graph))
SUNNY = {"weather": "sunny", "age": "old", "umbrella": "no"}
RAIN = causal.make_plan(WORLD, SCENE.facts, SCENE.change)


def lady(size=(32, 32), **facts):
    small = Image.fromarray(to_uint8(garden.pictures(SUNNY | facts, 1)[0]))
    return as_picture(np.asarray(small.resize(size, Image.BICUBIC)))


def darken(pictures, edits, attempt):
    return 0.5 * pictures


def test_at_strength_0_every_pixel_comes_back_and_no_model_runs(garden_model):
    cat = photo("cat")
    result = causal.edit(garden_model, RAIN, cat, strength=0, judge=garden_model.judge)
    assert torch.equal(result.pictures, cat)
    assert (result.passes, result.changed.max()) == (0, 0)


def test_pictures_of_several_sizes_each_come_back_at_their_own(garden_model):
    sizes = [(96, 90), (96, 90), (40, 70)]
    result = causal.edit(garden_model, RAIN, [lady(size) for size in sizes], steps=2)
    assert [each.size[::-1] for each in result.edits] == sizes
    assert [each.edit.picture for each in result.edits] == [0, 1, 2]


def test_a_functions_small_edit_is_composited_and_that_is_what_the_judge_sees():
    def paint(pictures, edits, attempt):
        small = torch.nn.functional.avg_pool2d(pictures.movedim(-1, 1), 4).movedim(1, -1)
        small[:, 10:30, 10:30] = torch.tensor([1.0, 0.0, 1.0])
        return small

    class Watching:
        def weigh(self, pictures, questions):
            self.last = pictures
            return {}

    cat, judge, keep = photo("cat", (256, 384)), Watching(), torch.zeros(256, 384)
    keep[:, :60] = 0.7
    result = causal.edit(paint, RAIN, cat, keep=keep, judge=judge)
    differs = (result.pictures != cat).any(-1)[0]
    assert differs[45:115, 65:115].all()
    assert not differs[:, :60].any()
    assert not differs[160:].any()
    assert not differs[result.changed[0] == 0].any()
    assert torch.equal(judge.last, result.pictures)


def test_a_judge_reads_what_is_left_out_and_objects_to_what_is_wrong(garden_model):
    plan = causal.make_plan(WORLD, "umbrella = no", "weather = rainy", pictures=2)
    ladies = [lady(age="young"), lady(umbrella="yes")]
    result = causal.edit(darken, plan, ladies, judge=garden_model.judge, retries=0)
    assert [each.edit.facts for each in result.edits] == [SUNNY | {"age": "young"}, SUNNY]
    (warning,) = result.warnings
    assert warning.startswith("Picture 2: The facts say umbrella = no, but the judge sees yes.")


def test_a_request_waits_for_the_judge_to_read_the_old_value(garden_model):
    request = causal.Request(WORLD, "", "weather = other")
    ladies = [lady(), lady(weather="rainy")]
    result = causal.edit(darken, request, ladies, judge=garden_model.judge, retries=0)
    assert [each.edit.change["weather"] for each in result.edits] == ["rainy", "sunny"]
    with pytest.raises(causal.CausalError, match="needs the value that it has now"):
        causal.edit(darken, request, ladies)


def test_a_result_is_the_next_edits_source_with_its_facts(garden_model):
    rainy = causal.edit(garden_model, RAIN, lady())
    younger = causal.make_plan(WORLD, SCENE.facts, "age = young", descendants="likeliest")
    (second,) = causal.edit(garden_model, younger, rainy, judge=garden_model.judge).edits
    assert second.edit.facts == rainy.edits[0].edit.expected
    assert (second.facts["weather"], second.facts["age"]) == ("rainy", "young")
    assert second.verdict.outcome() == "pass"
    assert second.warnings[0].startswith("The edit before left weather = rainy, so that is used")
    assert all(text.startswith("The edit before left") for text in second.warnings)


def test_naming_one_option_changes_only_that_one(garden_model):
    usual = garden_model.settings.described()
    for option, value in {"steps": 2, "cfg": 2.0, "depth": "off", "negative": "blur"}.items():
        assert Options(**{option: value}).sampler_settings(garden_model.settings).described() == (
            usual | {option: value}
        )
    with pytest.raises(causal.CausalError, match="Only a model from load_model takes steps"):
        causal.edit(darken, RAIN, lady(), steps=3)


def test_the_report_says_what_was_used_and_what_placed_each_change(garden_model):
    plan = causal.make_plan(WORLD, SCENE.facts, "weather = rainy, umbrella = yes")
    report = str(result_report(causal.edit(garden_model, plan, lady(), cfg=3)))
    assert "steps 13, guidance 3," in report
    assert "Places: weather all over the picture; umbrella by the model." in report


def test_a_cache_wraps_any_editor():
    calls, cache = [], OutputCache()

    def counting(pictures, edits, attempt):
        calls.append([(edit.variation, attempt, edit.rung) for edit in edits])
        return darken(pictures, edits, attempt)

    plan = causal.make_plan(WORLD, SCENE.facts, SCENE.change, variations=2)
    for again, picture in (("", lady()), ("2 gentler", lady()), ("", lady(age="young"))):
        sources = [causal.Source.of(picture[0])]
        list(
            edit_job(
                Job(sources, plan, Options(again=again)), FunctionEditor(counting), None, cache
            )
        )
    assert calls == [[(0, 0, 0), (1, 0, 0)], [(1, 0, -1)], [(0, 0, 0), (1, 0, 0)]]


def test_no_result_is_held_once_it_is_yielded():
    plan = causal.make_plan(WORLD, SCENE.facts, SCENE.change, variations=3)
    results = edit_job(Job([causal.Source.of(lady()[0])], plan), FunctionEditor(darken))
    pixels = weakref.ref(next(results).pixels)
    gc.collect()
    assert pixels() is None


def test_a_change_that_the_judge_cannot_read_never_passes(garden_model):
    world = causal.World(causal.read_graph(SCENE.graph + "mood: calm, tense\n"))
    plan = causal.make_plan(world, SCENE.facts, "mood = tense")
    (verdict,) = causal.edit(lambda p, *_: p, plan, lady(), judge=garden_model.judge).verdicts
    assert verdict.outcome() == "partly checked"
