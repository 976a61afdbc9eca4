"""Shadows, reflections and light are checked from the pixels, kept, and repaired."""

import random

import numpy as np
import pytest
import torch
from PIL import Image

import causal
from benchmarks import repairs
from benchmarks.frames import WARPS, warped
from benchmarks.photo_worlds.folders import crop
from benchmarks.photo_worlds.worlds import OUTDOORS
from benchmarks.staged import KINDS, Stage, StagedJudge
from causal.judging.effects import changed_things, physical_effects
from causal.models.planners import PlannerFailed
from causal.pictures.places import Rect
from causal.pictures.tensors import as_floats, to_uint8
from support.photos import photo, sand

GROUND, SAND = photo("coffee", (320, 480))[0], sand((320, 480))
FACE = Rect(0.33, 0.13, 0.55, 0.37)


def plan(sentence):
    scene = causal.say(sentence)
    return causal.make_plan(causal.World(causal.read_graph(scene.graph)), scene.facts, scene.change)


def untidy(picture):
    """With an editor's zoom, cast and noise."""
    noise = torch.randn(picture.shape, generator=torch.Generator().manual_seed(0))
    zoomed = warped(picture, torch.tensor(WARPS["Zoom 4%"]))
    return (zoomed * torch.tensor([1.01, 1, 0.985]) + 0.004 * noise).clamp(0, 1)


def edited(sentence, source, *made, judge, **options):
    def editor(_, __, attempt):
        return made[attempt][None]

    options |= {"judge": judge, "retries": 0, "candidates": len(made)}
    return causal.edit(editor, plan(sentence), source[None], **options).edits[0]


def cases(stage):
    """A sentence, the photograph, a clean edit, one with a leftover, and what to say of that."""
    the, kind, at = f"the {stage.noun}", stage.kind, stage.render
    left = f"{the}'s {kind} is still there"
    yield f"remove {the}", at(), at(None, None), at(None), left
    yield f"move {the} to the right", at(), at(0.5, 0.5), at(0.5), left
    if kind == "light":
        off, red = at(0, None, "off"), at(0, 0, "red")
        yield "switch off the lamp", at(), off, at(0, 0, "off"), left
        yield "turn on the lamp", off, at(), at(0, None), "the lamp's light is missing"
        only_the_lamp = torch.where(at(0, None) != at(None, None), red, at())
        yield "make the lamp red", at(), red, only_the_lamp, "the lamp's light has not changed"


CASES = {
    f"{case[0]}, {kind}": (stage, *case)
    for kind in KINDS
    for stage in [Stage(SAND if kind == "shadow" else GROUND, kind)]
    for case in cases(stage)
}


@pytest.mark.parametrize("name", CASES)
def test_from_the_sentence_alone_the_clean_edit_passes_and_a_leftover_is_named(name):
    stage, sentence, source, clean, left, fault = CASES[name]
    judge = StagedJudge(stage.kind)
    best = edited(sentence, source, untidy(left), untidy(clean), judge=judge)
    worse, better = (attempt.verdict for attempt in best.attempts)
    assert (best.kept, worse.faults, better.faults) == (1, fault, "")
    ((said, place),) = worse.outlines
    assert said == fault
    assert place.shared_with(stage.effect_box()).area > 0.4 * stage.effect_box().area


def test_a_new_things_shadow_is_checked_in_the_place_that_it_is_given():
    stage = Stage(GROUND, "shadow")
    places = {"a shadow cast by the crate": stage.effect_box().in_pixels(GROUND.shape[:2])}
    made = stage.render(0, None), stage.render()
    best = edited("add a crate", GROUND, *made, judge=StagedJudge("shadow"), places=places)
    assert best.attempts[0].verdict.faults == "the crate's shadow is missing"
    assert best.verdict.summary.startswith("Confirmed: the crate is there, the rest stayed and")
    assert best.verdict.outcome() == "pass"


def test_what_the_photograph_had_and_was_not_seen_to_go_does_not_pass():
    stage = Stage(photo("cat", (320, 480))[0], "shadow")
    source, gone = stage.render(0, None), stage.render(None, None)
    had, had_none = (
        edited("remove the crate", source, gone, judge=StagedJudge(kind)).verdict
        for kind in ("shadow", "light")
    )
    assert (had.outcome(), had_none.outcome()) == ("partly checked", "pass")
    assert had.summary.endswith("Could not tell: whether the crate's shadow is gone.")


def test_one_of_the_things_is_counted():
    stage = Stage(GROUND, "shadow")
    one = stage.render(0, None)
    two = Stage(one, "shadow").render(0.4, None)
    best = edited("remove one of the crates", two, GROUND, one, judge=StagedJudge("light"))
    assert best.attempts[0].verdict.faults == "2 of the crates are gone, and not 1"
    assert best.verdict.summary.startswith("Confirmed: 1 of the crates is gone")


def test_a_face_that_no_place_covers_must_stay():
    ground = photo("astronaut")[0]
    stage, judge = Stage(ground, "shadow"), StagedJudge("light", [FACE])
    source, other = stage.render(0.5, None), ground.clone()
    x0, y0, x1, y1 = FACE.in_pixels(ground.shape[:2])
    other[y0:y1, x0:x1] = ground[y0 + 8 : y1 + 8, x0:x1].flip(1)
    best = edited("remove the crate", source, other, ground, judge=judge)
    assert best.attempts[0].verdict.faults == "a face has changed that should have stayed"
    assert (best.kept, best.verdict.outcome()) == (1, "pass")


class Scripted:
    def __init__(self, reply):
        self.reply, self.asked = reply, []

    def write(self, request, picture):
        self.asked.append((request, picture))
        if isinstance(self.reply, Exception):
            raise self.reply
        return self.reply


@pytest.mark.parametrize(
    ("reply", "effect", "outcome"),
    [
        ("<think>Yes? Hardly.</think> **No**, a trace is left.", None, "fail"),
        ("Unsure.", None, "pass"),
        ("Nothing to say", None, "pass"),
        (PlannerFailed("could not be reached"), None, "pass"),
        ("Yes.", 0, "fail"),
    ],
)
def test_a_planner_has_the_last_word_unless_no_pixel_moved(reply, effect, outcome):
    stage, planner = Stage(SAND, "shadow"), Scripted(reply)
    made, judge = stage.render(None, effect), StagedJudge("shadow")
    result = edited("remove the crate", stage.render(), made, judge=judge, planner=planner)
    assert result.verdict.outcome() == outcome
    ((request, picture),) = planner.asked
    assert "% of its outlines are gone" in request
    assert max(picture.size) <= 904


def test_a_lamp_takes_its_faint_far_light_with_it_and_a_given_place_is_taken():
    stage = Stage(SAND, "light")
    far = torch.zeros(320, 480, 1)
    far[230:300, 340:440] = 0.02
    far = torch.nn.functional.avg_pool2d(far.movedim(2, 0), 21, 1, 10).movedim(0, 2)
    source, clean = stage.render() + far, untidy(stage.render(None, None))

    def left(sentence, **options):
        result = as_floats(edited(sentence, source, clean, judge=None, **options).pixels)
        return float((result - stage.render(None, None))[245:285, 360:420].mean() / 0.02)

    assert left("remove the crate") > 0.9
    assert abs(left("remove the lamp")) < 0.15
    places = {"a shadow cast by the crate": (325, 215, 455, 315)}
    assert abs(left("remove the crate", places=places)) < 0.15


@pytest.mark.parametrize("kind", KINDS)
def test_a_repair_finishes_what_retries_cannot(kind):
    stage = Stage(GROUND, kind, 1)
    retried, repaired = (repairs.with_a_sticky_editor(stage, way) for way in (False, True))
    assert (repairs.is_finished(stage, retried), len(retried.attempts)) == (False, 3)
    assert (repairs.is_finished(stage, repaired), len(repaired.attempts)) == (True, 2)
    record = repaired.to_record(1)
    assert (record["verdict"], record["depth"], record["is_mended"]) == ("pass", "repair", True)
    assert not repaired.changed[(repaired.pixels == to_uint8(stage.render())).all(-1)].all()
    assert repaired.changed[(repaired.pixels != to_uint8(stage.render())).any(-1)].all()


def test_our_sampler_repairs_a_shadow_in_its_place():
    ground = crop(Image.fromarray(to_uint8(photo("coffee")[0])), random.Random(0), 0.9)
    model = causal.load_model(OUTDOORS.model_file)
    result, leftover, is_gone = repairs.with_our_sampler(model, OUTDOORS, ground, 0)
    assert is_gone
    assert result.attempts[result.kept].repaired == ("shadow",)
    assert np.array_equal(to_uint8(as_floats(result.pixels))[:150], to_uint8(leftover)[:150])


@pytest.mark.parametrize(
    ("sentence", "things", "effects"),
    [
        ("make it rain", [], set()),
        ("remove the shadow", ["shadow"], set()),
        ("remove the tree and its reflection", ["tree"], {"shadow", "reflection"}),
        ("switch off the street lamp", ["street lamp"], {"light"}),
    ],
)
def test_things_and_their_effects_are_told_by_their_words(sentence, things, effects):
    made = plan(sentence)
    graph, row = made.world.graph, made.rows[0]
    assert [thing.noun for thing in changed_things(graph, row).values()] == things
    assert {effect.kind for effect in physical_effects(graph, row)} == effects
