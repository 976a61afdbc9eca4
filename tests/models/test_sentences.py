"""One sentence becomes a plan, by the real text model."""

import json
import re

import pytest

import causal
from benchmarks import sentences
from causal import CausalError, World, make_plan, read_graph, say
from causal.cli import main
from causal.diagram_editor.document import Document
from causal.diagram_editor.gestures import Library, apply_gesture
from causal.models import meanings
from causal.planning.catalogue import builtin_catalogue

pytestmark = pytest.mark.xdist_group("photographs")


def plan(sentence, given="", **options):
    scene = say(sentence)
    facts = f"{scene.facts}, {given}"
    return make_plan(
        World(read_graph(scene.graph)), facts, scene.change, scene=scene.scene, **options
    )


@pytest.mark.parametrize(
    ("sentence", "change"),
    [
        ("make it a rainy night", {"weather": "rainy", "time": "night"}),
        ("thaw the snow", {"snow": "none"}),
        ("take the dog away", {"dog": "no"}),
        ("Swap the dog for a cat, and let it snow!", {"dog": "no", "cat": "yes", "snow": "snowy"}),
        ("a bit less fog please", {"less fog": "yes"}),
        ("heavier rain", {"more rain": "yes"}),
        ("remove the fire hydrant and the van", {"fire hydrant": "no", "van": "no"}),
        ("switch the lamp on", {"lamp": "on"}),
        ("turn the lamp off", {"lamp": "off"}),
        ("a thunderstorm", {"storm": "stormy", "weather": "rainy"}),
        ("lose the badge, thanks", {"badge": "no"}),
        ("that bin spoils the view, can you take it out?", {"bin": "no"}),
        ("would you mind replacing the mug with a glass", {"mug": "no", "glass": "yes"}),
        ("remove the window", {"this window": "no"}),
    ],
)
def test_a_sentence_gives_its_change_with_no_doubt(sentence, change):
    made = plan(sentence)
    assert (made.change, made.world.warnings) == (change, ())


def test_sentences_that_set_nothing_in_the_matcher_are_mostly_right():
    trials = sentences.run(sentences.HELD_OUT)
    assert len(trials) == 100
    assert sum(each.is_right for each in trials) >= 90


@pytest.mark.parametrize(
    "sentence",
    ["make her raincoat red", 'write "it\'s {night}, # now" on the sign', "把帽子变成红色"],
)
def test_what_matches_nothing_goes_to_the_editor_as_typed_and_says_so(sentence):
    made = plan(sentence)
    assert made.follows == ()
    assert made.rows[0].instruction.lower().startswith(sentence)
    assert "knows no consequences" in made.warnings[0]


def test_a_thing_brings_its_shadow_and_reflection_and_takes_them_away():
    (gone,) = plan("take the dog away", "water = yes, mirror = no, people = no").rows
    assert gone.instruction.startswith("Remove the dog, and fill in the background. Remove any ")
    assert "a shadow cast by the dog" in gone.absent
    assert "reflection of the dog in the water" in gone.instruction
    assert not re.search("mirror|lead", gone.instruction)
    assert "a shadow cast by the bench" in plan("add a bench").rows[0].target_prompt
    assert plan("remove the watermark").follows == ()


def test_words_beyond_the_causes_names_reach_the_editor():
    assert "A rainy night in Tokyo." in plan("a rainy night in Tokyo").rows[0].instruction
    assert plan("make it rain").rows[0].instruction.count("rain") == 1


def test_each_subject_has_its_own_factors_and_draws():
    made = plan("make the man on the left older and make the man on the right older", variations=20)
    assert made.subjects == ("the man on the left", "the man on the right")
    left, right = (
        [row.drawn.get(f"age spots of {whom}") for row in made.rows] for whom in made.subjects
    )
    assert left.count("yes") == right.count("yes") == 8
    assert left != right
    own = made.select_subject("the man on the right").rows[0]
    assert "right" in own.instruction
    assert "left" not in own.instruction


@pytest.mark.parametrize(
    ("sentence", "message"),
    [("summer and winter", "cannot both"), (" ?! ", "Say"), ("a " * 999, "1,000")],
)
def test_what_cannot_be_drafted_is_refused(sentence, message):
    with pytest.raises(CausalError, match=message):
        say(sentence)


def test_with_no_text_model_names_still_work_and_it_says_what_to_download(tmp_path):
    (tmp_path / meanings.TEXT_MODEL.partition("/")[2]).mkdir()
    scene = causal.say("make it rain", folders=[tmp_path])
    assert scene.change == "weather = rainy"
    assert f"huggingface.co/{meanings.TEXT_MODEL}" in read_graph(scene.graph).warnings[0]


def test_a_new_sentence_keeps_what_the_artist_stated_and_wrote():
    library = Library(builtin_catalogue, say)
    first = apply_gesture(Document(), {"kind": "say", "text": "make it rain"}, library)
    first = apply_gesture(first, {"kind": "now", "factor": "setting", "value": "indoors"})
    own = Document(**vars(first) | {"scene": "my kitchen"})
    second = apply_gesture(own, {"kind": "say", "text": "make it night"}, library)
    assert (second.facts, second.scene) == ("time = day, setting = indoors", "my kitchen")


def test_the_command_plans_from_a_sentence_and_an_artists_own_cause(tmp_path, capsys):
    own = '# change: tide = low\n# say: let the tide go out\ntide: high "", low "at low tide"\n'
    (tmp_path / "low-tide.graph").write_text(own + "low, water brings: wet sand\n")
    asked = ["--say", "the tide has gone out", "--library", str(tmp_path), "--given", "water = yes"]
    assert main(["plan", *asked, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["drawn"] == [{"wet sand": "yes"}]
    assert main(["plan", *asked, "--do", "tide = low"]) == 2
    assert "either --say" in capsys.readouterr().err
