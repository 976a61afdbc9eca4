"""Places through `causal.edit` and the command line: given, detected, related and cropped."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import causal
from benchmarks.photo_worlds.folders import crop
from benchmarks.photo_worlds.referee import referee
from benchmarks.photo_worlds.worlds import HARBOUR, OUTDOORS
from causal import CausalError, Source, World, make_plan, read_graph
from causal.cli import main
from causal.editing.diffusion.conditioning import Kind
from causal.models import garden
from causal.models.detector import find_subject
from causal.models.encoding import change_kinds
from causal.models.pretrained import NotLoaded
from causal.pictures.places import WHOLE, Place, Rect
from causal.pictures.tensors import to_uint8
from causal.pipeline.places import PlaceFinder
from causal.planning.catalogue import LIBRARY_FOLDER
from causal.planning.relations import RELATIONS
from causal.text.boxes import box_text, read_places
from support.photos import photo

GARDEN = causal.SCENES["garden"]
WORLD = World(read_graph(GARDEN.graph))
RAINY = {"weather": "rainy", "age": "old", "umbrella": "yes"}
CANOPY = (0, 0, 32, 9)
BLANK = Source(np.zeros((3000, 4000, 3), np.uint8))


def said(sentence, facts=""):
    scene = causal.say(sentence)
    stated = ", ".join(filter(None, [scene.facts, facts]))
    return make_plan(World(read_graph(scene.graph)), stated, scene.change, descendants="likeliest")


def seeing(**boxes):
    """A detector that sees these nouns."""
    return lambda _, words: [Rect(*b) for n, some in boxes.items() if n in words for b in some]


def ground():
    return crop(Image.fromarray(to_uint8(photo("cat")[0])), random.Random(0), 0.9)


def test_a_box_a_mask_and_the_command_line_make_the_same_edit(garden_model, tmp_path):
    source, plan = garden.pictures(RAINY, 1), make_plan(WORLD, RAINY, "umbrella = no")
    mask = torch.zeros(64, 64)
    mask[:18] = 1
    boxed, masked, unnamed = (
        causal.edit(garden_model, plan, source, places=places).edits[0]
        for places in ({"Umbrella": CANOPY}, {"umbrella": mask}, np.array(CANOPY))
    )
    assert (boxed.regions, boxed.place_boxes) == ("Places: umbrella by you.", {"umbrella": CANOPY})
    assert np.array_equal(boxed.pixels, masked.pixels)
    assert np.array_equal(boxed.pixels, unnamed.pixels)
    assert boxed.changed[:9].any() > boxed.changed[10:].any()

    causal.save_picture(source, tmp_path / "in.png")
    Image.fromarray(to_uint8(mask)).save(tmp_path / "a=b mask.png")
    (tmp_path / "g.graph").write_text(GARDEN.graph)
    asked = ["edit", str(tmp_path / "in.png"), "--graph", str(tmp_path / "g.graph")]
    asked += ["--given", "weather = rainy, age = old, umbrella = yes", "--do", "umbrella = no"]
    asked += ["--model", "garden", "--out"]
    wheres = f"umbrella={box_text(CANOPY)}", f"umbrella={tmp_path / 'a=b mask.png'}"
    for name, where in zip("ab", wheres, strict=True):
        assert main([*asked, str(tmp_path / name), "--place", where]) == 0
    entry = json.loads((tmp_path / "a" / "manifest.jsonl").read_text())
    assert (entry["place"], entry["places"]) == ({"umbrella": "0,0,32,9"}, {"umbrella": [*CANOPY]})
    assert len({(tmp_path / name / entry["file"]).read_bytes() for name in "ab"}) == 1
    assert main([*asked, str(tmp_path / "a"), "--place", "umbrella=0,0,9,9"]) == 2


def test_a_place_for_what_stays_protects_it(garden_model):
    source, plan = garden.pictures(RAINY, 1), make_plan(WORLD, RAINY, "umbrella = no")
    places = {"umbrella": (0, 0, 32, 32)}
    bare, kept = (
        causal.edit(garden_model, plan, source, places=places | more).edits[0]
        for more in ({}, {"age": (0, 20, 32, 32)})
    )
    assert bare.changed[20:].any() > kept.changed[20:].any()


@pytest.mark.parametrize(
    ("places", "message"),
    [
        ({"umbrela": CANOPY}, 'Did you mean "umbrella"'),
        ({"umbrella": (40, 0, 50, 9)}, "holds none of this 32x32"),
        ({"umbrella": (9, 9, 3, 3)}, "left, top, right, bottom"),
        ({"umbrella": (1, 2, 3)}, "four numbers"),
        ({"umbrella": torch.zeros(8, 8)}, "mask of umbrella is empty"),
        ({"umbrella": torch.full((8, 8), torch.nan)}, "non-finite"),
        (CANOPY, "Say whose place it is"),
    ],
)
def test_a_bad_place_is_named(garden_model, places, message):
    plan = make_plan(WORLD, RAINY, "weather = sunny, umbrella = no")
    with pytest.raises(CausalError, match=message):
        causal.edit(garden_model, plan, garden.pictures(RAINY, 1), places=places)


def test_another_editors_result_has_its_places():
    plan, source = make_plan(WORLD, RAINY, "umbrella = no"), garden.pictures(RAINY, 1)
    result = causal.edit(lambda pictures, *_: pictures, plan, source, places={"umbrella": CANOPY})
    assert (result.edits[0].place_boxes, result.warnings) == ({"umbrella": CANOPY}, [])


def test_places_are_read_as_people_type_them():
    first, second = object(), object()
    typed = "Dog = (1, 2, 3, 4); “the cat”=5;6;7;8\r\n\r\nhat = Mask 2;cap=mask;"
    expected = {"dog": (1, 2, 3, 4), "the cat": (5, 6, 7, 8), "hat": second, "cap": first}
    assert read_places(typed, [first, second]) == expected
    assert (read_places("", [first]), read_places("", [None])) == ({"": first}, {})
    for text, masks, message in (
        ("dog = mask", [None], "nothing is painted"),
        ("dog = mask 2", [first, second], "whose mask 1"),
        ("dog = left", [], "neither four numbers nor mask"),
    ):
        with pytest.raises(CausalError, match=message):
            read_places(text, masks)


def test_a_place_keeps_to_its_pixels_in_a_crop():
    mask = torch.zeros(40, 80)
    mask[10:20, 20:60] = torch.ones(10, 40).tril(15)
    place = Place.given("sail", mask, (400, 800))
    assert torch.equal(place.coverage((40, 80)), mask)
    assert torch.equal(place.seen_from(Rect(0.375, 0, 1, 0.5)).coverage((20, 50)), mask[:20, 30:])


@pytest.mark.parametrize(
    ("sentence", "facts", "expected"),
    [
        ("remove the bike", "", {"bike": "REMOVE"}),
        ("remove the ducks", "", {"ducks": "REMOVE"}),
        ("give her a hat", "", {"hat": "ADD"}),
        ("make her older", "", {"age": "ALTER", "wrinkles": "ALTER"}),
        ("make the car blue", "", {"change": "ALTER"}),
        ("move the hat to the left", "", {"hat": "ALTER"}),
        (
            "make it rain",
            "setting = outdoors, people = yes",
            {"weather": "LIGHT", "wet clothes": "LIGHT", "umbrellas": "ADD"},
        ),
    ],
)
def test_only_things_are_drawn_afresh(sentence, facts, expected):
    plan = said(sentence, facts)
    kinds = change_kinds(plan, plan.rows[0])
    assert {name: kinds.get(name) for name in expected} == {n: Kind[k] for n, k in expected.items()}


def test_every_relation_in_the_library_is_known():
    lines = (LIBRARY_FOLDER / "places.txt").read_text().splitlines()
    assert {x.split(": ")[1] for x in lines if x and not x.startswith("#")} == set(RELATIONS)


def test_what_is_to_come_is_placed_by_its_relation():
    people = [(0.1, 0.4, 0.2, 0.9), (0.6, 0.5, 0.7, 0.9)]
    plan = said("make it rain", "setting = outdoors, people = yes")
    placer = PlaceFinder(plan, BLANK, seeing(person=people))
    (place,) = placer.places.values()
    for umbrella, (left, top, right, _) in zip(place.rects, people, strict=True):
        assert umbrella.left < left < right < umbrella.right
        assert umbrella.top < top - 0.1 < top < umbrella.bottom < top + 0.05
    assert (place.origin, placer.crops_for(1024**2)) == ("by the library", {})


def test_a_small_removal_is_cropped_with_room_for_a_reflection_that_nobody_has_stated():
    plan = said("remove the vase")
    placer = PlaceFinder(plan, BLANK, seeing(vase=[(0.7, 0.3, 0.76, 0.5)]))
    kinds = change_kinds(plan, plan.rows[0], placer.places)
    assert kinds == {"vase": Kind.REMOVE, "a shadow cast by the vase": Kind.REMOVE}
    assert placer.places["vase"].origin == "by the detector"
    assert placer.places["a shadow cast by the vase"].bounds.bottom > 0.5
    left, top, right, bottom = placer.crops_for(1024**2)[""].box
    assert (left < 2800, top < 900, right > 3040, bottom > 2100) == (True,) * 4
    assert (right - left) * (bottom - top) < 4000 * 3000 / 2


def test_a_new_thing_takes_the_old_ones_place_and_a_moved_one_may_go_anywhere():
    detector = seeing(plant=[(0.4, 0.4, 0.5, 0.6)])
    places = PlaceFinder(said("replace the plant with an apple"), BLANK, detector).places
    assert places["apple"].rects == places["plant"].rects
    moving = PlaceFinder(said("move the vase down"), BLANK, seeing(vase=[(0.4, 0.4, 0.5, 0.6)]))
    assert moving.places["vase"].outline == (0.4, 0.4, 0.5, 0.6)
    assert (moving.places["vase"].bounds, moving.crops_for(1024**2)) == (WHOLE, {})


def test_without_the_detector_the_model_places_each_change():
    def missing(*_):
        raise NotLoaded("It could not be loaded.")

    placer = PlaceFinder(said("remove the bike"), BLANK, missing)
    assert (placer.places, len(placer.warnings)) == ({}, 1)


def test_a_local_edit_of_a_large_photograph_is_made_in_its_crop(garden_model):
    """With the garden model passed off as a large one, so that it is given a crop."""
    large = replace(garden_model, knows=None, side=400)
    large = replace(large, settings=replace(large.settings, steps=1, allow_oversize=False))
    seen = []

    class Watching:
        def decode(self, latent):
            small = garden_model.vae.decode(latent).movedim(3, 1)
            return torch.nn.functional.interpolate(small, 400).movedim(1, 3)

        def encode(self, pictures):
            seen.append(pictures.shape[1:3])
            return garden_model.vae.encode(pictures[:, :32, :32])

    photograph = Source(np.random.default_rng(0).integers(0, 255, (1200, 1600, 3), np.uint8))
    plan, places = make_plan(WORLD, RAINY, "umbrella = no"), {"umbrella": (1000, 100, 1100, 200)}
    (edit,) = causal.edit(replace(large, vae=Watching()), plan, photograph, places=places).edits
    assert (edit.boxes, seen) == ({"": (850, 0, 1250, 400)}, [(400, 400)])
    assert edit.changed[100:200, 1000:1100].any()
    assert edit.changed.sum() == edit.changed[70:230, 970:1130].sum()


@pytest.mark.xdist_group("photographs")
def test_the_detector_places_things_that_no_fixed_list_has():
    source = Source.of(photo("coffee")[0])
    saucer, spoon = (
        PlaceFinder(said(f"remove the {noun}"), source, find_subject).places[noun].bounds
        for noun in ("saucer", "spoon")
    )
    assert saucer.in_pixels(source.size) == pytest.approx((75, 65, 480, 390), abs=30)
    true = Rect.of((322, 65, 425, 328), source.size)
    assert spoon.shared_with(true).area > max(0.9 * true.area, 0.5 * spoon.area)
    assert "giraffe" not in PlaceFinder(said("remove the giraffe"), source, find_subject).places


@pytest.mark.parametrize("world", [OUTDOORS, HARBOUR], ids=lambda world: world.name)
def test_the_referee_takes_neither_a_recoloured_thing_nor_no_edit_for_a_removal(world):
    for case in world.cases.values():
        (source, masks), truth = (world.render(ground(), v, 3) for v in (case.old, case.new))
        assert all(referee(world, case, ground(), 3, truth[0]).right)
        assert not all(referee(world, case, ground(), 3, source).right)
    for colour in torch.cat([torch.eye(3), torch.zeros(1, 3), torch.ones(1, 3)])[..., None, None]:
        assert not referee(world, case, ground(), 3, truth[0].lerp(colour, masks[0])).right[1]


@pytest.mark.xdist_group("photographs")
def test_the_command_line_removes_a_thing_with_its_shadow_in_sdxls_latent_space(tmp_path):
    case = OUTDOORS.cases["the lady and her shadow go"]
    causal.save_picture(
        OUTDOORS.render(ground(), case.old, 3)[0].movedim(0, 2), tmp_path / "in.png"
    )
    (tmp_path / "g.graph").write_text(
        OUTDOORS.graph + "shadow = no if lady = no\numbrella = no if lady = no"
    )
    asked = ["--given", "weather = sunny, lady = yes, umbrella = no, shadow = yes"]
    asked += [
        "--do",
        "lady = no",
        "--graph",
        str(tmp_path / "g.graph"),
        "--out",
        str(tmp_path / "o"),
    ]
    assert (
        main(["edit", str(tmp_path / "in.png"), *asked, "--model", str(OUTDOORS.model_file)]) == 0
    )
    entry = json.loads((tmp_path / "o" / "manifest.jsonl").read_text())
    assert (entry["steps"], entry["cfg"]) == (19, 7.5)
    edit = causal.load_picture(tmp_path / "o" / entry["file"])[0].as_subclass(torch.Tensor)
    score = referee(OUTDOORS, case, ground(), 3, edit.movedim(2, 0))
    assert (score.right, entry["passes"] <= 30) == ([True] * 4, True)
    source = causal.load_picture(tmp_path / "in.png")[0].as_subclass(torch.Tensor)
    assert (edit == source).all(2).float().mean() > 0.7
