"""Verdicts on photographs, by the real judge. The edits are made by hand."""

import json

import pytest
import torch

import causal
from benchmarks import verdicts
from benchmarks.frames import WARPS, warped
from benchmarks.pairs import read_pairs
from causal.judging.checker import Checker
from causal.pictures.saving import save_picture
from causal.pipeline.retry import Attempt, next_strength_step
from support.photos import photo

pytestmark = pytest.mark.xdist_group("photographs")
SOURCE = photo("astronaut")[0]
SUIT = (SOURCE[..., 0] > 1.5 * SOURCE[..., 1]) & (torch.arange(512)[:, None] > 230)


def verdict(judge, edit, graph, facts, change, source=SOURCE):
    plan = causal.make_plan(causal.World(causal.read_graph(graph)), facts, change)
    return Checker(plan, judge, {0: source})(plan.rows, [edit])[0]


def with_a_cat(picture):
    picture = picture.clone()
    picture[20:130, 330:495] = photo("cat", (110, 165))[0]
    return picture


def foggy(thickness):
    return SOURCE.lerp(torch.tensor(0.85), thickness)


def dressed_in(*colour):
    tones = SOURCE.amax(-1, keepdim=True) * torch.tensor(colour)
    return torch.where(SUIT[..., None], tones, SOURCE)


CAT = 'cat: no "", yes "a cat"\ncat = yes brings: moonlight', "cat = no", "cat = yes"
JUST_A_CAT = CAT[0].partition("\n")[0], *CAT[1:]


def test_a_zoomed_edit_passes_though_the_judge_is_unsure_of_moonlight(photo_judge):
    found = verdict(photo_judge, warped(with_a_cat(SOURCE), torch.tensor(WARPS["Zoom 4%"])), *CAT)
    assert (found.outcome(), next_strength_step([Attempt(verdict=found)])) == ("pass", None)
    assert found.summary == (
        "Confirmed: the cat is there and the rest stayed. Could not tell: moonlight. The frame "
        "moved by 2.0%."
    )


def test_a_missing_umbrella_fails_and_is_retried_stronger(photo_judge):
    graph = CAT[0].replace("moonlight", "an umbrella")
    edit = warped(with_a_cat(SOURCE), torch.tensor(WARPS["Zoom 4%"]))
    found = verdict(photo_judge, edit, graph, *CAT[1:])
    assert (found.faults, next_strength_step([Attempt(verdict=found)])) == (
        "the picture does not show an umbrella",
        1,
    )


def test_a_navy_suit_that_turns_green_fails_and_shows_where(photo_judge):
    navy, green = dressed_in(0.1, 0.15, 0.4), dressed_in(0.1, 0.35, 0.15)
    found = verdict(photo_judge, with_a_cat(green), *JUST_A_CAT, source=navy)
    assert (found.outcome(), found.failures) == ("fail", [])
    heat = found.stray.heat
    assert heat[len(heat) // 2 :].mean() > 10 * heat[: len(heat) // 3].mean()


def test_less_and_more_are_checked_for_their_order(photo_judge):
    thick, thin = foggy(0.8), foggy(0.4)

    def passes(words, source, edit):
        graph = f'step: no "", yes "{words}"'
        return verdict(photo_judge, edit, graph, "step = no", "step = yes", source).checks[0].passed

    assert (passes("thinner fog", thick, thin), passes("thinner fog", thin, thick)) == (True, False)
    assert (passes("thicker fog", thick, thin), passes("thicker fog", thin, thick)) == (False, True)
    number = 'fog: 0..100 "{}% fog"', "fog = 80", "fog = 40"
    assert verdict(photo_judge, thick, *number, thick).outcome() == "fail"


def test_the_benchmark_fails_the_unedited_source_and_the_reversed_pair(photo_judge, tmp_path):
    (tmp_path / "pairs").mkdir()
    for name, picture in (("a.png", SOURCE), ("b.png", with_a_cat(SOURCE))):
        save_picture(picture[None], tmp_path / "pairs" / name)
    line = {"before": "a.png", "after": "b.png", "scene": "a", "kind": "add", "note": "ignored"}
    line |= {"old_words": "", "new_words": "a cat", "happened": True, "rest_kept": True}
    (tmp_path / "pairs.jsonl").write_text(json.dumps(line))
    (trial,) = (verdicts.run(pair, photo_judge) for pair in read_pairs(tmp_path))
    assert [v.outcome() for v in (trial.edit, trial.unedited, trial.reverse)] == [
        "pass",
        "fail",
        "fail",
    ]
    assert "1 of 1" in verdicts.report([trial]).markdown()
