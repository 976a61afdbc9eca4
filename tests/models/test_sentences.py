"""One sentence becomes a plan, by the real text model."""

import json
import random
import re
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F
from safetensors.numpy import load_file
from transformers import AutoModel, AutoTokenizer

import causal
from benchmarks import sentences
from causal import CausalError, World, make_plan, read_graph, say
from causal.cli import main
from causal.diagram_editor.document import Document
from causal.diagram_editor.gestures import Library, apply_gesture, describe_replacement
from causal.diagram_editor.view import build_view
from causal.graph import facts_text
from causal.graph.facts import applicable_facts
from causal.models import meanings
from causal.models.pretrained import MODELS, find_model
from causal.pictures.inputs import as_sources
from causal.pipeline.facts import plan_sources
from causal.pipeline.recipes import check_words
from causal.planning.catalogue import builtin_catalogue
from scripts.embed_examples import example_texts
from scripts.environment import ROOT
from support.photos import photo

pytestmark = pytest.mark.xdist_group("photographs")
LIBRARY = Library(builtin_catalogue, say)
DRY = "water = no, mirror = no, reflections = no"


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
        ("could you take the traffic cone out?", {"traffic cone": "no"}),
        ("replace the mug with a glass", {"mug": "no", "glass": "yes"}),
        ("remove the red awning", {"red awning": "no"}),
        ("change the scene from winter to summer", {"winter": "no", "summer": "yes"}),
        ("make it snow and remove the trees", {"snow": "snowy", "this trees": "no"}),
        ("Move the dog to the right", {"dog": "moved"}),
        ("remove the window", {"this window": "no"}),
    ],
)
def test_a_sentence_gives_its_change_with_no_doubt(sentence, change):
    made = plan(sentence)
    assert (made.change, made.world.warnings) == (change, ())


def test_most_sentences_are_understood_and_none_is_taken_for_another_cause():
    trials = sentences.run(sentences.SENTENCES)
    assert len(trials) == 100
    assert sum(each.is_right for each in trials) >= 65
    assert [each.sentence for each in trials if each.is_misread] == []


@pytest.mark.parametrize(
    "sentence",
    [
        *("make her raincoat red", 'write "it\'s {night}, # now" on the sign', "把帽子变成红色"),
        *("keep the snow", "not so dark", "do not make him older", "summer and winter", "?!"),
        *("make her lipstick rust coloured", "stage the living room", "Make the bench wet."),
        *("Mach es nicht Winter", "make the older brother smile", "Add a fire in the fireplace"),
        *("remove all the cars except the blue one", "make it rain, and change nothing else"),
        *("make him five years older", "it was raining that day", "remove the watermark"),
        "two  spaces,\n# a -> b\n```\nand a fence",
        "First " + "sharpen the detail and fix the colours, " * 100 + "and that is all",
    ],
    ids=lambda sentence: sentence[:40],
)
def test_in_doubt_the_editor_gets_the_sentence_and_nothing_else(sentence):
    assert {row.instruction for row in plan(sentence, variations=4).rows} == {sentence}


def test_no_mixture_of_words_is_refused_or_loses_the_sentence():
    rng = random.Random(0)
    words = [
        "make",
        "it",
        "remove",
        "add",
        "the",
        "a",
        "rain",
        "snow",
        "night",
        "trees",
        "people",
        "lamp",
        "no",
        "not",
        "keep",
        "but",
        "and",
        ",",
        ".",
        "of",
        "on",
        "left",
        "man",
        "older",
        "move",
        "turn",
        "off",
        '"',
        "(",
        ")",
        "=",
        "->",
        "{x}",
        "50%",
        "brings",
        "if",
        "or",
        "yes",
        "red",
        "to",
        "with",
        "é",
        "雪",
        ":",
        "#",
    ]
    for _ in range(150):
        sentence = " ".join(rng.choices(words, k=rng.randint(1, 9)))
        assert plan(sentence).rows[0].instruction.startswith(sentence)


@pytest.mark.parametrize(
    ("sentence", "never", "still"),
    [
        ("make it rain but keep her hair dry", "wet|dry|umbrella", "clouds"),
        ("make it rain, but no umbrellas", "umbrella", "clouds"),
        ("make it night, but don't remove the car", "vehicle|headlights", "dark|Darken"),
        ("make it sunset, leave the people alone", "people|skin|deserted", "long shadows"),
        ("make it snow and remove the trees", "branches", "a layer of snow"),
        ("remove the tree and its reflection", "reflection", "shadow"),
    ],
)
def test_nothing_is_added_against_the_sentence(sentence, never, still):
    scene = say(sentence)
    graph = read_graph(scene.graph)
    there = dict.fromkeys(("people", "sky", "ground", "vehicles", "trees", "water"), "yes")
    facts = applicable_facts(there | {"setting": "outdoors", "time": "day"}, graph)
    made = plan(sentence, facts_text(facts), variations=12)
    added = " ".join(row.instruction.removeprefix(sentence) for row in made.rows)
    assert not re.search(never, added)
    assert re.search(still, added)


def test_what_is_forbidden_or_kept_is_held_in_the_prompts():
    assert "umbrellas" in plan("make it rain, but no umbrellas").rows[0].absent
    (row,) = plan("make it night, but don't remove the car").rows
    assert "a car" in row.source_prompt
    assert "a car" in row.target_prompt


@pytest.mark.parametrize(
    ("sentence", "given", "said", "unsaid"),
    [
        ("take the dog away", "water = yes", "shadow of the removed dog", "mirror"),
        ("take the dog away", "water = yes", "reflection of the removed dog", "held up"),
        ("take the dog away", DRY, "shadow", "reflection"),
        ("move the dog to the right", "", "reflection of the dog with it", "Keep"),
        ("move the dog to the right", DRY, "shadow of the dog with it", "reflection"),
        ("add a boat", "water = yes, mirror = yes", "reflection of the new boat", "Keep"),
        ("add a boat", "", "shadow", "reflection"),
        ("remove the lamp", "", "light that the removed lamp cast", "dent"),
        ("switch the headlights off", "", "glow", "shadow"),
        ("remove the bike", "people = yes", "must rest on something else", "dent"),
        ("remove the bike", "people = no", "shadow", "held up"),
        ("put a bowling ball on the pillow", "", "sink in", "held up"),
        ("stop the rain", "", "grey light", "umbrella|headlights"),
    ],
)
def test_physics_is_said_only_where_the_photograph_can_have_it(sentence, given, said, unsaid):
    (row,) = plan(sentence, given, descendants="likeliest").rows
    assert row.instruction.startswith(f"{sentence}. ")
    assert said in row.instruction
    assert not re.search(unsaid, row.instruction)


@pytest.mark.parametrize(
    ("sentence", "before", "after"),
    [
        ("whiten his teeth", "teeth", "white teeth"),
        ("change the red car to blue", "a red car", "a blue car"),
        ("Open the door", "a door", "an open door"),
        ("make it look like a watercolour", "", "a watercolour"),
        ("drizzle honey over the pancakes", "", ""),
    ],
)
def test_prompts_describe_and_never_instruct(sentence, before, after):
    made = plan(sentence)
    prompts = [", ".join(filter(None, ["a photo", words])) for words in (before, after)]
    assert [made.rows[0].source_prompt, made.rows[0].target_prompt] == prompts
    assert bool(check_words(made, None)) == (not after)


@pytest.mark.parametrize(
    ("sentence", "scene"),
    [
        ("remove the dog", "a photo of a bench in a park on a sunny day"),
        ("make it night", "a photo of a dog sitting on a bench in a park"),
    ],
)
def test_both_prompts_have_the_judges_caption_without_what_changes(sentence, scene):
    class Captioning:
        def weigh(self, pictures, questions):
            return {}

        def caption(self, picture):
            return "In this image we can see a dog sitting on a bench in a park on a sunny day."

    (row,) = plan_sources(plan(sentence), as_sources(photo("cat")), Captioning())[0].rows
    assert row.source_prompt.split(", ")[0] == row.target_prompt.split(", ")[0] == scene


def test_a_retry_and_a_subjects_part_start_with_the_sentence_too():
    sentence = "make the man on the left older and the woman on the right younger"
    made = plan(sentence, variations=20)
    assert sorted(made.subjects) == ["the man on the left", "the woman on the right"]
    assert sorted(made.change.values()) == ["old", "young"]
    assert [row.drawn.get("age spots of the man on the left") for row in made.rows].count(
        "yes"
    ) == 8
    own = made.select_subject("the woman on the right").rows[0].instruction
    assert re.fullmatch(f"{sentence}.* change only the woman on the right.", own)

    class Blind:
        def weigh(self, pictures, questions):
            return {"dog": torch.tensor([[0.0, 1.0]]).expand(len(pictures), 2)}

    asked = []
    causal.edit(
        lambda p, e, _: asked.extend(e) or p, plan("remove the dog"), photo("cat"), judge=Blind()
    )
    assert all(each.instruction.startswith("remove the dog. ") for each in asked)
    assert "must not show the dog" in asked[1].instruction


def test_another_editor_sees_all_whom_the_sentence_speaks_of():
    made, seen = plan("make the man on the left older and the woman on the right younger"), []
    causal.edit(lambda p, *_: seen.append(p.shape) or p, made, photo("astronaut"))
    assert seen == [photo("astronaut").shape]


def test_a_suggestion_can_be_unticked_and_an_offered_one_ticked():
    def shown(document):
        view = build_view(document, plans=True, library=LIBRARY)
        return {each["text"]: each for each in view["suggestions"]}, view["plan"]["instruction"]

    def tick(document, text, on):
        names = "\n".join(shown(document)[0][text]["names"])
        return apply_gesture(document, {"kind": "tick", "names": names, "on": on}, LIBRARY)

    dog = apply_gesture(Document(), {"kind": "say", "text": "remove the cat"}, LIBRARY)
    text = "Leave no reflection of the removed cat."
    rows, instruction = shown(unticked := tick(dog, text, ""))
    assert (rows[text]["is_on"], instruction) == (
        False,
        "remove the cat. " + text.replace("reflection", "shadow"),
    )
    assert tick(unticked, text, "yes") == dog

    sentence = "make it rain slightly"
    rain = apply_gesture(dog, {"kind": "say", "text": sentence}, LIBRARY)
    rows, instruction = shown(rain)
    assert (instruction, any(row["is_on"] for row in rows.values())) == (sentence, False)
    assert rows["Add puddles."]["needs"] == "outdoors and ground"
    assert (
        shown(tick(rain, "Add soft grey light.", "yes"))[1] == f"{sentence}. Add soft grey light."
    )


def test_a_new_sentence_says_what_it_replaced():
    def note(before):
        after = apply_gesture(before, {"kind": "say", "text": "make it night"}, LIBRARY)
        return describe_replacement(before, after, LIBRARY)

    rain = apply_gesture(Document(), {"kind": "say", "text": "make it rain"}, LIBRARY)
    assert note(Document()) == ""
    assert note(Document("a -> b")).startswith("This replaced the diagram")
    assert note(rain).startswith('This replaced the plan for "make it rain". ')
    assert "with your changes" in note(apply_gesture(rain, {"kind": "add", "name": "hat"}))


@pytest.mark.parametrize("sentence", [" \n", "a " * 9999], ids=len)
def test_only_an_empty_or_an_endless_sentence_is_refused(sentence):
    with pytest.raises(CausalError, match="Say: write what to change in up to 10,000"):
        say(sentence)


def test_the_text_model_is_that_of_transformers_and_the_shipped_vectors_are_its_own():
    model, folder = (
        meanings.load_meanings((MODELS,)),
        find_model("", [meanings.TEXT_MODEL], [MODELS]),
    )
    shipped, examples = load_file(meanings.EXAMPLE_VECTORS), example_texts()
    assert sorted(shipped) == examples, "Run python -m scripts.embed_examples"
    texts = ["a sentence that no example has", "naïve 雪", *examples[::200]]
    inputs = AutoTokenizer.from_pretrained(folder)(texts, padding=True, return_tensors="pt")
    tokens = AutoModel.from_pretrained(folder)(**inputs).last_hidden_state.detach()
    expected = F.normalize((tokens * inputs["attention_mask"][..., None]).sum(1)).numpy()
    assert model(texts[:2]) == pytest.approx(expected[:2], abs=1e-5)
    assert (model(texts) * expected).sum(1).min() > 0.9999


def test_a_sentence_is_read_without_torch():
    code = "import causal, sys; causal.say('make it pour'); sys.exit('torch' in sys.modules)"
    assert subprocess.call([sys.executable, "-c", code], cwd=ROOT) == 0


def test_with_no_text_model_names_still_work_and_it_says_what_to_download(tmp_path):
    (tmp_path / meanings.TEXT_MODEL.partition("/")[2]).mkdir()
    scene = causal.say("make it rain", folders=[tmp_path])
    assert scene.change == "weather = rainy"
    assert f"huggingface.co/{meanings.TEXT_MODEL}" in read_graph(scene.graph).warnings[0]


def test_a_new_sentence_keeps_what_the_artist_stated_and_wrote():
    first = apply_gesture(Document(), {"kind": "say", "text": "make it rain"}, LIBRARY)
    first = apply_gesture(first, {"kind": "now", "factor": "setting", "value": "indoors"})
    own = Document(**vars(first) | {"scene": "my kitchen"})
    second = apply_gesture(own, {"kind": "say", "text": "make it night"}, LIBRARY)
    assert (second.facts, second.scene) == ("time = day, setting = indoors", "my kitchen")


def test_the_command_plans_from_a_sentence_and_an_artists_own_cause(tmp_path, capsys):
    own = '# change: tide = low\n# say: let the tide go out\ntide: high "", low "at low tide"\n'
    (tmp_path / "low-tide.graph").write_text(own + "low, water brings: wet sand\n")
    asked = ["--say", "the tide has gone out", "--library", str(tmp_path), "--given", "water = yes"]
    assert main(["plan", *asked, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["drawn"] == [{"wet sand": "yes"}]
    assert main(["plan", *asked, "--do", "tide = low"]) == 2
    assert "either --say" in capsys.readouterr().err
