"""The check on what no factor names."""

import pytest
import torch

import causal
from benchmarks import strays
from causal.judging.stray import find_stray
from causal.judging.verdict import headline
from causal.models import garden
from causal.pictures.tensors import resize_pictures
from support.photos import PHOTOS, photo

RAINY = {"weather": "rainy", "age": "old", "umbrella": "yes"}
SUNNY = RAINY | {"weather": "sunny", "umbrella": "no"}
WORLD = causal.World(causal.read_graph(causal.SCENES["garden"].graph))
ACROSS = torch.linspace(0, 1, 192)[None, :, None]
LIGHTS = {
    "dusk": lambda p: 0.4 * p * torch.tensor([0.8, 0.9, 1.2]),
    "haze": lambda p: 0.5 * p + 0.4,
    "gamma": lambda p: p**2,
    "greyed": lambda p: p.lerp(p.mean(-1, keepdim=True), 0.7),
    "from one side": lambda p: p * (0.35 + 0.65 * ACROSS),
}


@pytest.mark.parametrize("name", PHOTOS)
def test_a_change_of_light_passes_and_a_moved_subject_does_not(name):
    source, stays = photo(name, (160, 192))[0], torch.ones(1, 1)
    moved = source.clone()
    moved[30:130, 60:160] = source[30:130, 30:130]
    for light, relit in LIGHTS.items():
        assert find_stray(source, relit(source), stays).passed, light
    assert not find_stray(source, moved, stays).passed
    assert not find_stray(source, LIGHTS["gamma"](moved), stays).passed
    heat = resize_pictures(find_stray(source, moved, stays).heat[None, ..., None], (160, 192))[0]
    assert heat[30:130, 60:160].mean() > 10 * heat[:, :50].mean()
    stays = torch.ones(160, 192)
    stays[25:135, 55:165] = 0
    assert find_stray(source, moved, stays).passed


def test_planted_faults_are_flagged_and_true_counterfactuals_are_not(garden_model):
    found = strays.flagged(garden_model, "Umbrella removed", 12, seed=4000)
    assert found["True counterfactual"] <= 1 / 12
    assert found["Lady moved"] == 1
    assert found["Coat changed"] >= 0.75


class MovesHerUnlessGentle:
    """Removes the umbrella by the true mechanism, but at first also moves the lady."""

    def __init__(self, unnamed):
        self.unnamed, self.rungs = unnamed, []

    def __call__(self, pictures, edits, attempt):
        self.rungs.append(edits[0].rung)
        shift = torch.tensor([0.4, 0, 0, 0, 0]) * (edits[0].rung >= 0)
        return garden.render(torch.tensor([[0, 0, 0]]), (self.unnamed + shift) % 1)

    def regions(self, edits):
        above_her_head = torch.zeros(32, 32)
        above_her_head[:11] = 1
        return [above_her_head] * len(edits)


def test_a_stray_change_fails_the_verdict_and_is_retried_gentler(garden_model):
    source = garden.pictures(RAINY, 1, 3)
    plan = causal.make_plan(WORLD, RAINY, "weather = sunny, umbrella = no")
    editor = MovesHerUnlessGentle(garden.sample_unnamed(1, 3))
    result = causal.edit(editor, plan, source, judge=garden_model.judge, retries=3)

    first, second = (attempt.verdict for attempt in result.history[0])
    assert (first.outcome(), first.failures) == ("fail", [])
    assert first.faults.endswith("of the picture changed where nothing should")
    assert headline([first]) == "0 of 1 pass all three rules, 1 fail"
    assert (second.outcome(), result.attempts, editor.rungs) == ("pass", [1], [0, -1])


def test_our_editor_finds_the_regions_on_its_way_and_a_free_consequence_is_checked_too(
    garden_model,
):
    source, judge = garden.pictures(RAINY, 2), garden_model.judge
    plan = causal.make_plan(WORLD, RAINY, "weather = sunny", pictures=2)
    checked = causal.edit(garden_model, plan, source, judge=judge, retries=0)
    more = checked.passes - causal.edit(garden_model, plan, source).passes
    assert 0 < more <= 4 * len(source)  # Only the weather's map is made for the check.
    assert all(verdict.stray for verdict in checked.verdicts)

    free = causal.make_plan(
        WORLD, RAINY, "weather = sunny", pictures=2, descendants="left to the model"
    )
    for step, passes in ((0, True), (0.4, False)):
        place = (garden.sample_unnamed(2, 0) + torch.tensor([step, 0, 0, 0, 0])) % 1
        edited = garden.render(torch.zeros(2, 3), place)
        found = causal.stray_changes(garden_model, free, source, edited)
        assert [stray.passed for stray in found] == [passes] * 2


def test_a_garden_drawn_afresh_fails_with_no_model_or_mask_and_warns_with_no_judge(garden_model):
    """One in twenty passes: by chance, all that differs is one patch with the umbrella."""
    source = garden.pictures(RAINY, 40)
    plan = causal.make_plan(WORLD, RAINY, "weather = sunny, umbrella = no")

    def edit(seed, **judge):
        made = garden.pictures(SUNNY, 40, seed)
        return causal.edit(lambda _, e, __: made[[r.picture for r in e]], plan, source, **judge)

    for seed, strayed in ((0, range(3)), (9, range(36, 41))):
        verdicts = edit(seed, judge=garden_model.judge, retries=0).verdicts
        assert not any(verdict.failures for verdict in verdicts)
        failed = [verdict.outcome() == "fail" for verdict in verdicts]
        assert sum(failed) in strayed
        warned = ["where nothing should" in " ".join(e.warnings) for e in edit(seed).edits]
        assert warned == failed


def test_a_navy_coat_that_turns_green_fails(garden_model):
    navy, green = (torch.tensor([[0.5, 0.1, *c]]) for c in ((0, 0.05, 0.35), (0, 0.4, 0.1)))
    source = garden.render(torch.tensor([[1, 0, 1]]), navy)
    plan = causal.make_plan(WORLD, RAINY, "weather = sunny, umbrella = no")
    for coat, outcome in ((navy, "pass"), (green, "fail")):
        made = garden.render(torch.tensor([[0, 0, 0]]), coat)
        result = causal.edit(
            lambda *_, m=made: m, plan, source, judge=garden_model.judge, retries=0
        )
        assert result.verdicts[0].outcome() == outcome


def test_retries_stop_when_a_gentler_attempt_strays_as_much(garden_model):
    plan = causal.make_plan(WORLD, RAINY, "weather = sunny, umbrella = no")
    source, afresh = garden.pictures(RAINY, 1), garden.pictures(SUNNY, 1, 9)
    result = causal.edit(lambda *_: afresh, plan, source, judge=garden_model.judge, retries=4)
    assert [attempt.strength_step for attempt in result.history[0]] == [0, -1]
