"""Retries answer the fault that the judge found, on the trained garden model."""

from dataclasses import replace

import pytest
import torch

import causal
from causal.models import garden
from causal.pipeline.report import result_report
from support.retries import check_and_retry

WORLD = causal.World(causal.read_graph(causal.SCENES["garden"].graph))
RAINY = "weather = rainy, age = old, umbrella = yes"


def drawn(*values):
    return garden.pictures(dict(zip(garden.VALUES, values, strict=True)), 1, seed=5)


@pytest.mark.parametrize(
    ("facts", "shown", "rung"),
    [
        (RAINY, ("sunny", "old", "yes"), 1),
        (RAINY, ("rainy", "old", "no"), 1),
        (RAINY, ("sunny", "young", "no"), -1),
        (RAINY, ("sunny", "young", "yes"), 0),
        (RAINY.replace("yes", "no"), ("sunny", "old", "yes"), -1),
    ],
    ids=["not removed", "not set", "her age moved", "both", "not withheld"],
)
def test_the_fault_chooses_the_rung(garden_model, facts, shown, rung):
    model, plan = garden_model, causal.make_plan(WORLD, facts, "weather = sunny, umbrella = no")
    source = garden.pictures(plan.rows[0].facts, 1, seed=5)
    editor = causal.make_editor(model, plan, source)
    result = check_and_retry(editor, model.vae, plan, model.judge, source, drawn(*shown), 1)
    assert [attempt.strength_step for attempt in result.history[0]] == [0, rung]
    # Every factor is mended, but the verdict may still be "fail", and rightly: this lady slides by
    # a pixel and gains a shadow that the graph does not name, which is 4 to 7% of the picture.
    assert (result.attempts[0], result.verdicts[0].shortfalls) == (1, [])
    assert result.verdicts[0].stray.share < 0.08


def test_an_edit_that_is_too_shallow_is_mended_and_its_attempts_are_listed(garden_model):
    model = garden_model
    shallow = replace(model.settings, method=replace(model.settings.method, depth=None))
    plan = causal.make_plan(WORLD, RAINY, "weather = sunny, umbrella = no", pictures=3)
    source = garden.pictures(plan.rows[0].facts, 3)
    result = causal.edit(model, plan, source, shallow, judge=model.judge, retries=4)

    faults = [tried[0].verdict.faults for tried in result.history]
    assert faults == ["the picture still shows an umbrella"] * 3
    assert [verdict.outcome() for verdict in result.verdicts] == ["pass"] * 3
    report = str(result_report(result))
    assert "Retries mended 3 pictures" in report
    assert all(said in report for said in ("\n3 ", "as set", "stronger 1", "(kept)"))


def test_a_change_that_the_judge_is_unsure_of_is_retried_but_not_a_factor_it_never_read(
    garden_model,
):
    class Doubting:
        """Unsure of her age always, and of the umbrella in one picture."""

        def weigh(self, pictures, questions):
            answers = garden_model.judge.weigh(pictures, questions)
            answers["age"][:] = 0.5
            answers["umbrella"][(pictures == ghost).flatten(1).all(1)] = 0.5
            return answers

    good = drawn("sunny", "old", "no")
    ghost, source = good.lerp(drawn("sunny", "old", "yes"), 0.5), drawn("rainy", "old", "yes")
    plan = causal.make_plan(WORLD, RAINY, "weather = sunny, umbrella = no", variations=2)
    editor = causal.make_editor(garden_model, plan, source)
    edited = torch.cat([good, ghost])
    result = check_and_retry(editor, garden_model.vae, plan, Doubting(), source, edited, 2)
    assert [len(tried) for tried in result.history] == [1, 2]
    assert list(result.attempts) == [0, 1]


def test_the_reverse_edit_steers_away_from_what_the_source_lacked(garden_model):
    sunny = causal.SCENES["garden"].facts
    plan = causal.make_plan(WORLD, sunny, "weather = rainy, umbrella = yes", pictures=16)
    source = garden.pictures(plan.rows[0].facts, 16)
    editor = causal.make_editor(garden_model, plan, source)
    back = garden_model.vae.decode(editor.on(editor.run().latent).reverse().run().latent)
    question = {"umbrella": {"no": "", "yes": "holding an umbrella"}}
    assert garden_model.judge.weigh(back, question)["umbrella"][:, 0].mean() > 0.9


def test_an_umbrella_that_the_facts_do_not_mention_is_still_found_and_removed(garden_model):
    plan = causal.make_plan(
        WORLD, "weather = rainy, age = old", "weather = sunny", descendants="likeliest", pictures=8
    )
    source = garden.pictures({"weather": "rainy", "age": "old", "umbrella": "yes"}, 8)
    result = causal.edit(garden_model, plan, source, judge=garden_model.judge, retries=0)
    assert sum(verdict.outcome() == "pass" for verdict in result.verdicts) >= 6
