"""Edits that are redacted, turned, cut out or flattened, and cut-outs that hide colours."""

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import ndimage

import causal
from benchmarks.compositing import ghost, oval, psnr, resized, through_jpeg, with_thing
from benchmarks.redaction import blurred, sheet_of, trials, with_print
from causal import SCENES, CausalError, Source
from causal.models import garden
from causal.pictures.decoding import read_source
from causal.pictures.files import encode_png
from causal.pictures.tensors import apply_orientation, as_floats, to_uint8
from support.photos import photo
from support.picture_files import raw_png

COFFEE, CAT = (photo(name)[0] for name in ("coffee", "cat"))
BLUE = torch.tensor([[[0.15, 0.3, 0.8]]])
TRUTH, INSIDE, REST = with_thing(COFFEE, BLUE), oval(COFFEE, 0.13), ~oval(COFFEE, 0.19)
WORLD = causal.World(causal.read_graph(SCENES["garden"].graph))
SUNNY = "weather = sunny, age = old, umbrella = no"
RAIN = causal.make_plan(WORLD, SUNNY, "weather = rainy")


def check_only_the_thing_changed(result):
    pixels = as_floats(result.pixels[..., :3])
    assert torch.equal(pixels[REST], COFFEE[REST])
    assert (pixels[INSIDE] - BLUE).abs().mean() < 0.02


@pytest.mark.parametrize("size", [9, 26])
def test_no_redaction_is_undone_under_any_light(size):
    assert max(share for *_, share in trials(resized(CAT, (700, 1050)), size)) < 0.01


def test_a_blur_of_print_that_only_a_full_size_edit_shows_is_kept():
    printed, _ = with_print(resized(COFFEE, (1400, 2100)), 7)
    edit, sheet = printed.clone(), sheet_of(printed)
    edit[sheet] = blurred(edit[sheet], 3)
    result = as_floats(causal.composite(printed, through_jpeg(edit, 90)).pixels)
    where = torch.zeros(printed.shape[:2], dtype=torch.bool)
    where[sheet] = True
    assert ghost(result, printed, where) < ghost(edit, printed, where) + 0.01


def test_removing_the_only_textured_thing_leaves_its_plain_ground_exact():
    ground = as_floats(to_uint8(blurred(COFFEE, 90)))
    result = causal.composite(with_thing(ground, COFFEE), through_jpeg(resized(ground, (300, 450))))
    assert (result.changed[~oval(COFFEE, 0.22)] == 0).all()


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_turned_or_mirrored_edit_is_set_right(orientation):
    edit = apply_orientation(to_uint8(resized(TRUTH, (300, 450))), orientation).copy()
    result = causal.composite(COFFEE, edit, change="things")
    check_only_the_thing_changed(result)
    assert "and it was set right" in result.notes[1]


def test_an_enlarged_cut_out_goes_back_to_its_place():
    result = causal.composite(COFFEE, resized(TRUTH[140:340, 100:380], (500, 700)))
    pixels = as_floats(result.pixels)
    assert psnr(pixels[REST], COFFEE[REST]) > 45
    assert not result.changed[:, 380:].any()
    assert (pixels[INSIDE] - BLUE).abs().mean() < 0.02
    assert "shows 23% of the photograph" in result.notes[1]


def test_another_picture_is_refused_and_costs_no_other_variation():
    with pytest.raises(CausalError, match=r"does not line up.*switch lining up off"):
        causal.composite(COFFEE, CAT)
    assert causal.composite(COFFEE, CAT, line_up=False).changed.min() == 255
    plan = causal.make_plan(WORLD, SUNNY, "weather = rainy", variations=2)
    lost, made = causal.edit(lambda *_: [CAT, TRUTH], plan, COFFEE).edits
    assert (lost.changed.any(), lost.metadata.is_edited) == (False, False)
    assert "Variation 1 is not edited" in " ".join(lost.warnings)
    assert made.changed[INSIDE].all()


@pytest.mark.parametrize("gap", [4, 8, 14])
def test_a_thing_near_a_cropped_edge_gets_no_copy_in_the_margin(gap):
    truth = COFFEE.clone()
    truth[250:300, 36 + gap : 90] = truth[60:110, :90] = BLUE
    result = causal.composite(COFFEE, through_jpeg(truth[24:-24, 36:-36], 95))
    assert torch.equal(as_floats(result.pixels)[220:330, :34], COFFEE[220:330, :34])


@pytest.mark.parametrize(
    ("truth", "said"), [(TRUTH, "change of things"), (0.5 * COFFEE, "change of light")]
)
def test_automatic_says_what_it_chose(truth, said):
    edit = resized(truth, (300, 450))
    assert said in causal.composite(COFFEE, edit).notes[-1]
    assert "change of" not in " ".join(causal.composite(COFFEE, edit, change="light").notes)


@pytest.mark.parametrize("side", [64, 256])
def test_an_upscaled_edit_of_a_miniature_is_the_editors_picture(side):
    sunny, rainy = (
        garden.render(torch.tensor([[n, 0, n]]), torch.ones(1, 5) / 2)[0] for n in (0, 1)
    )
    edit = resized(rainy, (side, side))
    (result,) = causal.edit(lambda *_: [edit], RAIN, sunny).edits
    assert (as_floats(result.pixels) - resized(edit, (32, 32))).abs().max() < 0.01


def test_each_of_a_functions_pictures_is_used_at_its_own_size():
    plan = causal.make_plan(WORLD, SUNNY, "weather = rainy", variations=2)
    striped = with_thing(
        COFFEE, (torch.arange(600) // 4 % 2).float().expand(3, 400, -1).movedim(0, 2)
    )
    _, second = causal.edit(lambda *_: [resized(striped, (64, 96)), striped], plan, COFFEE).edits
    assert torch.equal(as_floats(second.pixels), striped)


def test_a_layer_over_an_opaque_photograph_with_alpha_changes_only_its_paint():
    layer = np.dstack([to_uint8(TRUTH * oval(COFFEE)[..., None]), to_uint8(oval(COFFEE))])
    with_alpha = Image.fromarray(to_uint8(COFFEE)).convert("RGBA")
    check_only_the_thing_changed(
        causal.composite(with_alpha, Image.fromarray(layer).resize((450, 300)))
    )


def cut_out(hidden):
    down, across = np.ogrid[:400, :600]
    disc = np.float32(((down - 210) / 180) ** 2 + ((across - 280) / 260) ** 2 < 1)
    alpha = np.uint8(255 * ndimage.gaussian_filter(disc, 2))
    return np.dstack([np.where(alpha[..., None], to_uint8(COFFEE), np.uint8(hidden)), alpha])


@pytest.mark.parametrize("backdrop", [0.0, 1.0, None], ids=["black", "white", "alpha dropped"])
@pytest.mark.parametrize("light", [1, 0.6])
def test_a_flattened_cut_out_gets_no_fringe(backdrop, light):
    pixels = cut_out(0)
    alpha = as_floats(pixels[..., 3:])
    flat = light * TRUTH * (alpha > 0)
    flat = flat if backdrop is None else backdrop + alpha * (flat - backdrop)
    result = causal.composite(pixels, resized(flat, (300, 450)))
    edge = ((alpha > 0.3) & (alpha < 1))[..., 0]
    error = (as_floats(result.pixels[..., :3]) - light * COFFEE)[edge].abs()
    assert error.max() == 0 if light == 1 else error.mean() < 0.025
    assert (as_floats(result.pixels[..., :3])[INSIDE] - light * BLUE).abs().mean() < 0.02


def test_nobody_gets_the_colours_under_full_transparency():
    got = []

    def editor(pictures, *_):
        got.append(pictures.numpy().tobytes())
        return 0.8 * pictures

    for hidden in ((0, 0, 0), (240, 30, 10)):
        pixels = cut_out(hidden)
        for given in (
            read_source(raw_png(pixels), "a"),
            as_floats(pixels),
            Image.fromarray(pixels),
        ):
            result = causal.edit(editor, RAIN, given)
            got += [result.pictures.numpy().tobytes(), encode_png(Source(pixels))]
    assert len(set(got)) == 3


def test_facts_go_with_the_pixels_through_tensors_and_files(tmp_path):
    result = causal.edit(lambda pictures, *_: 0.8 * pictures, RAIN, COFFEE)
    for picture, weather in (
        (result.edits[0], "rainy"),
        (result.pictures[0], "rainy"),
        (1.2 * result.pictures, None),
    ):
        causal.save_picture(picture, tmp_path / "a.png")
        causal.save_picture(causal.load_picture(tmp_path / "a.png"), tmp_path / "b.png")
        assert read_source((tmp_path / "b.png").read_bytes(), "b").earlier.get("weather") == weather
