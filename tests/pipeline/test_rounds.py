"""The pipeline in rounds, for an editor that cannot be called."""

import gc
import weakref

import pytest
import torch

import causal
from causal.models import garden
from causal.pictures.inputs import as_sources
from causal.pipeline.edit import ExternalRun
from causal.pipeline.job import Job, Options
from causal.pipeline.report import result_report
from causal.pipeline.run import OutputCache

SCENE = causal.SCENES["garden"]
WORLD = causal.World(causal.read_graph(SCENE.graph))
SUNNY = garden.pictures({"weather": "sunny", "age": "old", "umbrella": "no"}, 1)
PLAN = causal.make_plan(WORLD, SCENE.facts, SCENE.change, variations=10)


def drawn(edit, **instead):
    values = {**edit.expected, **instead}
    indices = [garden.VALUES[name].index(values[name]) for name in garden.VALUES]
    return garden.render(torch.tensor([indices]), garden.sample_unnamed(1, 0))[0]


def forgetful(edit):
    return drawn(edit) if edit.seed % 2 else drawn(edit, umbrella="no")


def work(editor, judge=None, takes=None, can_retry=True, **job):
    """The result, and each round's requests."""
    run, ordered = ExternalRun(Job(as_sources(SUNNY), PLAN, **job), judge, takes), []
    while run.requests:
        ordered.append(run.requests)
        run.send([editor(request.edit) for request in run.requests])
    return run.result(can_retry), ordered


def test_rounds_give_what_a_function_gives(garden_model):
    def function(_pictures, edits, _attempt):
        return torch.stack([forgetful(edit) for edit in edits])

    expected = causal.edit(function, PLAN, SUNNY, judge=garden_model.judge, retries=3)
    result, ordered = work(forgetful, judge=garden_model.judge, options=Options(retries=3))
    assert len(ordered) > 1
    assert torch.equal(result.pictures, expected.pictures)
    assert result.attempts == expected.attempts


def test_a_retry_is_told_the_fault_and_has_a_new_seed(garden_model):
    def obedient(edit):
        return drawn(edit) if "missing" in edit.instruction else drawn(edit, umbrella="no")

    result, (first, second) = work(obedient, judge=garden_model.judge)
    assert [o.edit.label for o in second] == [
        row.label for row in PLAN.rows if row.drawn["umbrella"] == "yes"
    ]
    assert second[0].edit.instruction.startswith("The umbrella is missing.")
    assert len({order.edit.seed for order in [*first, *second]}) == len(first) + len(second)
    assert {verdict.outcome() for verdict in result.verdicts} == {"pass"}


def test_the_best_candidate_is_chosen_within_its_own_variation(garden_model):
    rounds = ExternalRun(Job(as_sources(SUNNY), PLAN, Options(candidates=3)), garden_model.judge)
    other = {"yes": "no", "no": "yes"}
    rounds.send(
        [
            picture
            for row in PLAN.rows
            for picture in (SUNNY[0], drawn(row, umbrella=other[row.drawn["umbrella"]]), drawn(row))
        ]
    )
    assert not rounds.requests
    assert [each.kept for each in rounds.result().edits] == [2] * 10


def test_a_request_orders_only_its_own_picture_once_the_takes_are_known(garden_model):
    terms = {"judge": garden_model.judge, "takes": OutputCache()}
    assert len(work(forgetful, **terms)[1]) > 1
    _, (_, (order,)) = work(forgetful, options=Options(again="2 gentler"), **terms)
    assert order.edit.variation == 1


def test_many_requests_hold_no_more_pictures_than_two(garden_model):
    def held(requests):
        made = []

        def editor(edit):
            made.append(weakref.ref(picture := drawn(edit).clone()))
            return picture

        takes = OutputCache()
        for count in range(1, requests + 1):
            work(editor, options=Options(again="2 again," * count), only=2, takes=takes)
        gc.collect()
        return sum(each() is not None for each in made)

    assert held(12) == held(2) == 3


def test_the_advice_on_a_failure_is_true(garden_model):
    def advice(**terms):
        result, _ = work(lambda edit: SUNNY[0], judge=garden_model.judge, only=2, **terms)
        return str(result_report(result))

    assert "Raise retries" in advice(options=Options(retries=0))
    for again in ("2 again", "2 stronger"):
        assert "More retries would not help" in advice(options=Options(retries=0, again=again))
    assert "again in their editor" in advice(options=Options(retries=0), can_retry=False)


def test_the_wrong_number_of_pictures_is_refused():
    with pytest.raises(causal.CausalError, match="10 edits, but 1 picture came in"):
        ExternalRun(Job(as_sources(SUNNY), PLAN)).send(list(SUNNY))


def test_a_switched_variation_is_ordered_anew_and_can_be_finished_alone():
    assert PLAN.rows[1].drawn == {"umbrella": "yes"}
    result, (first, second) = work(drawn, options=Options(again="2 umbrella = no"), only=2)
    assert [order.edit for order in first] == list(PLAN.rows)
    assert [order.edit.drawn for order in second] == [{"umbrella": "no"}]
    assert result.numbers == [2]
    assert (result.pictures[0] - drawn(second[0].edit)).abs().mean() < 0.02
