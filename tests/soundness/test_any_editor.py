"""Plain functions as editors, in the garden, where the right answer can be drawn."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import causal
from causal.metrics.measuring import Scorer, Shard
from causal.models import garden
from causal.pictures.tensors import resize_pictures, to_uint8
from support.vgg import provide_backbone

SCENE = causal.SCENES["garden"]
PLAN = causal.make_plan(
    causal.World(causal.read_graph(SCENE.graph)),
    SCENE.facts,
    SCENE.change,
    variations=20,
    pictures=2,
)
SUNNY = garden.pictures(PLAN.rows[0].facts, 2)
UMBRELLAS = np.mean([row.drawn["umbrella"] == "yes" for row in PLAN.rows])


def nothing(pictures, edits, attempt):
    return pictures


def black(pictures, edits, attempt):
    return torch.zeros_like(pictures)


def truth(pictures, edits, attempt, seed=0):
    return torch.stack([garden.pictures(e.expected, 2, seed)[e.picture] for e in edits])


@pytest.fixture
def score(garden_model):
    return lambda editor, **options: causal.score_editor(
        editor, PLAN, SUNNY, **{"judge": garden_model.judge} | options
    )


def summary(scores):
    """Effectiveness by factor, the two round trips, and the rate's verdict."""
    trips = [d.editor for d in scores.distances if d.score.startswith(("Comp", "Rev"))]
    return {e.factor: e.editor for e in scores.effectiveness}, trips, scores.rates[0].verdict


def test_doing_nothing_wins_the_round_trips_and_fails_every_edit(score):
    scores = score(nothing)
    effective = {"weather": 0, "age": 1, "umbrella": pytest.approx(1 - UMBRELLAS)}
    assert summary(scores) == (effective, [0, 0], "outside")
    assert {verdict.outcome() for verdict in scores.verdicts} == {"fail"}
    assert scores.mean_drift == pytest.approx(0, abs=1e-6)


def test_black_pictures_lose_everything(score):
    scores = score(black)
    brightness = pytest.approx(255 * SUNNY.mean().item())
    assert summary(scores) == ({"weather": 0, "age": 0, "umbrella": 0}, [brightness] * 2, "outside")
    assert scores.mean_drift > 15


def test_the_true_garden_is_perfect(score):
    scores = score(truth, rounds=3, cycles=2)
    assert summary(scores) == ({"weather": 1, "age": 1, "umbrella": 1}, [0, 0], "consistent")
    assert scores.rates[0].measured.value == UMBRELLAS
    assert scores.mean_drift < score(lambda *given: truth(*given, seed=5)).mean_drift
    assert json.loads(json.dumps(causal.scores_json(scores)))["pictures"][-1]["outcome"] == "pass"


def test_another_lady_in_the_rain_passes_the_verdicts_and_loses_the_rest(score):
    lady = (SUNNY[:, 22:23] != SUNNY[:, 22:23].median(2, keepdim=True).values).any(-1).float()
    below_her_head = (
        lady * (torch.arange(32) > 19).view(32, 1) * (torch.arange(32) < 23).view(32, 1)
    )
    moved = score(lambda *given: truth(*given, seed=5), mask=below_her_head)
    effective, trips, _ = summary(moved)
    assert min(effective.values()) == 1
    assert min(trips) > 20
    assert moved.mean_drift > 20 > score(truth, mask=below_her_head).mean_drift


def test_each_round_and_cycle_runs_the_function_on_its_last_result(score):
    def fade(pictures, edits, attempt):
        return 0.9 * pictures

    _, trips, _ = summary(score(fade, rounds=3, cycles=2))
    assert trips == pytest.approx([255 * SUNNY.mean().item() * (1 - 0.9**n) for n in (3, 4)])


@pytest.mark.xdist_group("photographs")
def test_lpips_ranks_them_too(score, tmp_path):
    provide_backbone(tmp_path)
    options = {"distance": "lpips", "folder": tmp_path, "trip_edits": 2, "judge": None}
    true, dark = (
        {(d.score, d.distance): d.editor for d in score(editor, **options).distances}
        for editor in (truth, black)
    )
    assert true["Composition, 1 round", "LPIPS"] == pytest.approx(0, abs=1e-6)
    assert dark["Composition, 1 round", "LPIPS"] > 0.5
    assert 0 < true["Size of the edit", "LPIPS"] < dark["Size of the edit", "LPIPS"]


def test_large_pil_images_score_as_the_tensors_do(score):
    def enlarged(*given):
        pictures = (Image.fromarray(to_uint8(picture)) for picture in truth(*given))
        return [picture.resize((96, 96), Image.Resampling.NEAREST) for picture in pictures]

    effective, trips, rate = summary(score(enlarged))
    assert (min(effective.values()), rate) == (1, "consistent")
    assert trips == pytest.approx([0, 0], abs=1e-3)


def test_a_cropped_and_scaled_edit_is_lined_up_with_its_source():
    wide = torch.cat([SUNNY[:1], SUNNY[1:]], 2)
    middle = resize_pictures(wide[:, :, 16:48], (64, 64), "nearest")
    scores = Scorer().measure(Shard.of(PLAN.rows[:1], wide, None), middle)
    assert scores.distances[0].editor == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (lambda p: p[:1], "given 40 edits, and returned 1 picture"),
        (lambda p: p.movedim(-1, 1), "movedim"),
        (lambda p: 255 * p, "Scale them to 0 to 1"),
        (lambda p: 2 * p - 1, "Scale them to 0 to 1"),
        (lambda p: p * torch.nan, "non-finite"),
        (lambda p: None, "NoneType"),
    ],
)
def test_a_result_that_would_be_misread_is_refused(score, returned, message):
    with pytest.raises(causal.CausalError, match=message):
        score(lambda pictures, *_: returned(pictures))


def test_a_judge_that_gives_logits_is_refused(score):
    class Logits:
        def weigh(self, pictures, questions):
            return {"age": torch.tensor([[4.0, -3.0]]).repeat(len(pictures), 1)}

    with pytest.raises(causal.CausalError, match=r"about age.*add up to at most 1"):
        score(truth, judge=Logits())


def test_an_editor_that_draws_on_its_input_spoils_no_source(score):
    before = SUNNY.clone()
    assert summary(score(lambda pictures, *_: pictures.zero_())) == summary(score(black))
    assert torch.equal(before, SUNNY)


def test_retries_ask_a_function_for_more_and_keep_the_drawn_values(garden_model):
    asked = []

    def forgetful(pictures, edits, attempt):
        asked.extend(edits)
        shown = [e if e.rung > 1 else replace(e, expected=e.facts | e.change) for e in edits]
        return truth(pictures, shown, attempt)

    result = causal.edit(forgetful, PLAN, SUNNY, judge=garden_model.judge, retries=4)
    assert result.attempts == [2 * (row.drawn["umbrella"] == "yes") for row in PLAN.rows]
    assert torch.equal(result.pictures, truth(SUNNY, PLAN.rows, 0))
    assert len({edit.seed for edit in asked}) == len(asked) == 40 + 2 * 40 * UMBRELLAS


def test_the_scores_of_shards_add_up_to_those_of_the_whole(garden_model):
    edited = torch.cat(
        [truth(SUNNY, PLAN.rows[:7], 0), SUNNY[[0] * 13], torch.zeros(20, 32, 32, 3)]
    )
    scorer, sources = Scorer(PLAN, garden_model.judge), dict(enumerate(SUNNY))
    whole, first, rest = (
        scorer.measure(Shard(PLAN.rows[part], sources), edited[part])
        for part in (slice(40), slice(5), slice(5, 40))
    )
    assert str(causal.scores_report(first + rest)) == str(causal.scores_report(whole))
    assert str(causal.scores_report(rest)) != str(causal.scores_report(whole))
