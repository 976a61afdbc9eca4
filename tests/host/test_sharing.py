"""What variations cost in ComfyUI, counted at the network, and that sharing changes no picture."""

import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.cost import SIX_CHANGES
from causal_edit.causal.editing.cache import StageCache
from causal_edit.causal.models.model import DISTILLED_SETTINGS, SDXL_SETTINGS
from causal_edit.causal.pictures.source import Source, as_batch
from causal_edit.causal.pipeline.edit import edit_job
from causal_edit.causal.pipeline.editors import SamplerEditor
from causal_edit.causal.pipeline.job import Job, Options
from causal_edit.causal.pipeline.recipes import make_editor
from causal_edit.causal.pipeline.run import OutputCache
from causal_edit.causal.planning.catalogue import SCENES
from causal_edit.nodes.host.model import whole_model
from scripts.host_nodes import call
from support.host_models import watch_calls

GARDEN = SCENES["garden"]


@pytest.fixture
def studio():
    """Returns a function that gives the edits and their passes, with one cache for all its runs."""
    model, clip, vae, _, pictures = call("CausalDemoLoader", world="garden", count=1)
    model, calls = watch_calls(model)
    whole, cache, outputs = whole_model(None, model, clip, vae), StageCache(), OutputCache()

    def run(scene, settings=SDXL_SETTINGS, again="", **planning):
        asked = {"graph": scene.graph, "facts": scene.facts, "change": scene.change} | planning
        plan, options = call("CausalPlan", **asked)[0], Options(settings=settings, again=again)
        calls.clear()
        job = Job([Source.of(pictures[0])], plan, options)
        edits = list(edit_job(job, SamplerEditor(whole, options, cache=cache), None, outputs))
        return edits, sum(len(x) for x, _, _ in calls)

    run.model, run.pictures = whole, pictures
    return run


def test_four_variations_of_six_changes_take_120_passes_and_a_fifth_32(studio):
    four, passes = studio(SIX_CHANGES, variations=4, seed=1)
    plan = four[0].plan
    assert len({name for row in plan.rows for name in plan.changed(row)}) == 6
    for edit in four:
        assert ("by the model" in edit.regions) == ("yes" in map(edit.edit.drawn.get, "abc"))
    assert sum(edit.passes for edit in four) == passes <= 120

    five, more = studio(SIX_CHANGES, variations=5, seed=1)
    assert five[4].edit.drawn not in [edit.edit.drawn for edit in four]
    assert 0 < more <= 32
    assert all(np.array_equal(a.pixels, b.pixels) for a, b in zip(four, five, strict=False))


def test_no_guided_call_leaves_its_tensors_for_the_garbage_collector(studio):
    estimates, alive = [], []

    def note(arguments):
        alive.append(sum(each() is not None for each in estimates))
        estimates.append(weakref.ref(arguments["cond_denoised"]))
        return arguments["denoised"]

    studio.model.backend.model.set_model_sampler_post_cfg_function(note)
    gc.disable()
    try:
        studio(GARDEN, descendants="likeliest", variations=1)
    finally:
        gc.enable()
    assert len(alive) > 20
    assert max(alive) <= 3


@pytest.mark.parametrize(("settings", "most"), [(SDXL_SETTINGS, 45), (DISTILLED_SETTINGS, 30)])
def test_one_edit_with_one_consequence(studio, settings, most):
    (edit,), passes = studio(GARDEN, settings, descendants="likeliest", variations=1)
    assert "umbrella by the model" in edit.regions
    assert passes <= most


@pytest.mark.parametrize("change", ["umbrella = yes", "age = young"])
def test_a_local_edit_takes_at_most_30_passes(studio, change):
    (edit,), passes = studio(replace(GARDEN, change=change), descendants="likeliest")
    assert "by the model" in edit.regions
    assert passes <= 30


def test_variations_with_the_same_draws_differ_and_each_is_the_same_alone(studio):
    certain = replace(GARDEN, change="weather = rainy, umbrella = yes")
    twins, passes = studio(certain, variations=4)
    assert torch.pdist(as_batch(twins).flatten(1), torch.inf).min() > 4 / 255
    assert passes <= 120

    editor = make_editor(studio.model, twins[0].plan, studio.pictures, SDXL_SETTINGS)
    alone = editor.select([2]).unshared().run().latent
    torch.testing.assert_close(editor.run().latent[2:3], alone, atol=2e-3, rtol=0)


def test_a_retry_and_a_new_chance_pay_only_for_what_is_new(studio):
    _, first = studio(GARDEN, variations=3)
    assert studio(GARDEN, variations=3)[1] == 0
    assert 0 < studio(GARDEN, variations=3, again="2 again")[1] <= 32 < first
    never = replace(GARDEN, change="weather = rainy, umbrella = no")
    assert 0 < studio(never, variations=3)[1] < first / 2
