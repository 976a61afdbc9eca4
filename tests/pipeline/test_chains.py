"""Which facts an edit passes on, and what a later edit ends."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch

import causal
from causal.diagram_editor.document import Document
from causal.diagram_editor.gestures import apply_gesture
from causal.diagram_editor.view import build_view
from causal.models import garden
from causal.pictures.decoding import read_source
from causal.pictures.files import encode_png
from causal.pipeline.facts import parse_corrections, plan_sources
from causal.planning.catalogue import builtin_catalogue, read_catalogue, scene_of
from causal.planning.request import Request
from causal.planning.sentences.drafting import draft_scene
from causal.planning.sentences.matching import SentenceMatcher

KEPT = Path(__file__).parents[1] / "data" / "compatibility" / "f5ad64a"
OLD = {"weather": "sunny", "age": "old", "umbrella": "no"}
LADY = causal.Source.of(garden.pictures(OLD, 1)[0])
CAUSES = builtin_catalogue().causes


def request_of(scene, facts=""):
    world = causal.World(causal.read_graph(scene.graph))
    return Request(world, ", ".join(filter(None, (scene.facts, facts))), scene.change)


def said(sentence, picture, facts=""):
    def editor(pictures, *_):
        return torch.cat([1 - pictures[:, :8], pictures[:, 8:]], 1)

    scene = draft_scene(sentence, SentenceMatcher(builtin_catalogue(), None))
    return causal.edit(editor, request_of(scene, facts), picture).edits[0]


def through_a_file(result):
    return read_source(encode_png(result), "take.png")


@pytest.mark.parametrize("passed_on", [lambda result: result, through_a_file])
def test_sunshine_ends_the_rain_of_two_edits_ago(passed_on):
    rainy = said("make it rain", LADY, "setting = outdoors")
    assert rainy.facts["wet surfaces"] == "yes"
    sunny = said("make it sunny", passed_on(said("make her older", passed_on(rainy))))
    assert "Stop the rain" in sunny.edit.instruction
    shown = sunny.shows
    names = ("weather", "wet surfaces", "sunshine", "age")
    assert [shown[name] for name in names] == ["dry", "no", "sunny", "old"]


def test_every_cause_ends_each_of_its_rivals_and_only_where_one_was_left():
    for cause in CAUSES.values():
        request = request_of(scene_of(cause, builtin_catalogue()))
        for rival in builtin_catalogue().rivals(cause):
            left = replace(LADY, earlier={rival.factor: rival.value})
            ended, plain = plan_sources(request, [left, LADY], None)[0].rows
            assert ended.facts[rival.factor] == rival.value != ended.expected[rival.factor]
            assert plain.facts[rival.factor] == plain.expected[rival.factor]


def test_a_rival_that_the_graph_cannot_end_is_not_passed_on():
    world = causal.World(causal.read_graph("sunshine: none, sunny\nweather: rainy, foggy"))
    left = replace(LADY, earlier={"weather": "rainy"})
    result = causal.edit(lambda p, *_: 1 - p, Request(world, "", "sunshine = sunny"), left)
    assert result.edits[0].shows == {"sunshine": "sunny"}


def test_a_second_plain_change_is_not_taken_for_the_first():
    second = said("paint the door green", said("straighten the fence", LADY))
    assert second.edit.facts["change"] == "before"


@pytest.mark.parametrize("editor", [lambda p, *_: p, lambda p, *_: p * 0.8])
def test_a_fact_that_the_judge_disputed_is_not_passed_on(garden_model, editor):
    request = request_of(replace(causal.SCENES["garden"], facts="weather = sunny, age = young"))
    (take,) = causal.edit(editor, request, LADY, judge=garden_model.judge, retries=0).edits
    assert "the judge sees old" in take.warnings[0]
    assert "age" not in take.shows


def test_the_diagram_keeps_a_takes_facts_through_sentences_and_shows_what_ends():
    document = apply_gesture(Document(photo="a"), {"kind": "go_on", "facts": "weather = rainy"})
    for sentence in ("make her older", "make it sunny"):
        document = apply_gesture(document, {"kind": "say", "text": sentence})
    assert "Stop the rain" in build_view(document, plans=True)["plan"]["instruction"]
    assert "rain" not in build_view(replace(document, own=""), plans=True)["plan"]["instruction"]


@pytest.mark.parametrize("text", ["{", "[1]", '{"a": 1}', '{"a": {"box": 1}}', '{"a": {"b": ""}}'])
def test_damaged_corrections_are_named(text):
    with pytest.raises(causal.CausalError, match="corrections is damaged"):
        parse_corrections(text)


@pytest.mark.parametrize("name", ["saved_photo.png", "saved_take.png"])
def test_a_kept_picture_opens_with_its_facts(name):
    source = read_source((KEPT / name).read_bytes(), name)
    assert source.earlier == {"age": "old", "weather": "rainy", "umbrella": "yes"}


def test_kept_library_files_still_draft():
    matcher = SentenceMatcher(read_catalogue([KEPT / "library"]), None)
    for sentence, words in (
        ("make it hail", "hailstones on the ground"),
        ("make it rain", "puddles"),
        ("add a tractor", "tyre tracks behind the tractor"),
    ):
        assert words in causal.read_graph(draft_scene(sentence, matcher).graph).factors
