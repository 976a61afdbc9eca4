"""The compositor, on real photographs with edits whose full-size result is known."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image

from benchmarks.compositing import (
    finest,
    fog,
    ghost,
    grade,
    night,
    oval,
    psnr,
    resized,
    through_jpeg,
    with_thing,
)
from causal.pictures.compositing import composite_edit
from causal.pictures.source import Source
from causal.pictures.tensors import as_floats, to_levels, to_uint8
from support.photos import photo

DEPTHS = [np.uint8, np.uint16, np.float32]
COFFEE, CAT, ASTRONAUT = (photo(name)[0] for name in ("coffee", "cat", "astronaut"))
RED = torch.tensor([[[0.7, 0.2, 0.2]]])
FITTED = (128, 192)

both_ways = pytest.mark.parametrize("known", [True, False], ids=["unedited", "estimated"])


def noise(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def lossy(picture, size=FITTED):
    return through_jpeg(resized(picture, size))


def put_back(source, truth, known, size=FITTED):
    """The result and its mask, when an editor draws `truth` at a small size and with losses."""
    unedited = lossy(source, size) if known else None
    return checked(Source(to_uint8(source)), lossy(truth, size), unedited)


def checked(source, edited, unedited=None, **asked):
    """Every use also checks what the compositor always promises."""
    pixels, changed, *_ = composite_edit(source, edited, unedited, **asked)
    assert (pixels.shape, pixels.dtype) == (source.pixels.shape, source.pixels.dtype)
    assert (changed.shape, changed.dtype) == (source.size, np.uint8)
    assert np.array_equal(pixels[changed == 0], source.pixels[changed == 0])
    assert np.array_equal(pixels[..., 3:], source.pixels[..., 3:])
    assert np.isfinite(pixels).all()
    return as_floats(pixels[..., :3]), torch.from_numpy(changed)


def by_pillow(method):
    def resize(picture):
        return as_floats(np.asarray(Image.fromarray(to_uint8(picture)).resize((192, 128), method)))

    return resize


def by_torch(mode, size=FITTED):
    return lambda p: F.interpolate(p.movedim(-1, 0)[None], size, mode=mode)[0].movedim(0, -1)


IDLE_EDITORS = {
    "bicubic": lambda p: resized(p, FITTED),
    "lanczos": by_pillow(Image.Resampling.LANCZOS),
    "box": by_pillow(Image.Resampling.BOX),
    "area": by_torch("area"),
    "bilinear": by_torch("bilinear"),
    "tiny": by_torch("area", (32, 32)),
    "larger": lambda p: resized(p, (640, 832)),
    "soft": lambda p: resized(resized(p, (80, 120)), FITTED),
    "noisy": lambda p: (resized(p, FITTED) + 0.015 * noise(*FITTED, 3)).clamp(0, 1),
    "jpeg": lambda p: through_jpeg(resized(p, FITTED), 75),
}


@pytest.mark.parametrize("editor", IDLE_EDITORS)
@pytest.mark.parametrize("picture", [COFFEE, CAT], ids=["coffee", "cat"])
def test_an_editor_that_only_loses_quality_gives_every_pixel_back(picture, editor):
    _, changed = checked(Source(to_uint8(picture)), IDLE_EDITORS[editor](picture))
    assert not changed.any()


@pytest.mark.parametrize("editor", [by_torch("nearest"), through_jpeg], ids=["nearest", "jpeg"])
def test_an_editor_that_mangles_bold_edges_gives_nearly_every_pixel_back(editor):
    """The worst jagged edges and colour fringes are as strong as a small change, and are kept."""
    _, changed = checked(Source(to_uint8(ASTRONAUT)), editor(ASTRONAUT))
    assert (changed == 0).float().mean() > 0.99


@pytest.mark.parametrize("dtype", DEPTHS)
def test_a_vae_of_random_weights_gives_the_source_back_for_no_change(dtype):
    garbage = noise(*FITTED, 3).sigmoid()
    _, changed = checked(Source(to_levels(CAT, dtype)), garbage + 1e-5 * noise(*FITTED, 3), garbage)
    assert not changed.any()


@both_ways
@pytest.mark.parametrize("light", [night, fog, grade])
def test_a_change_of_light_keeps_the_sources_detail(light, known):
    truth = light(COFFEE)
    result, _ = put_back(COFFEE, truth, known)
    assert psnr(result, truth) > psnr(resized(lossy(truth), truth.shape), truth) + 6


@both_ways
def test_black_and_white_gets_no_colour_back(known):
    truth = ASTRONAUT.mean(-1, keepdim=True).expand(-1, -1, 3)
    result, _ = put_back(ASTRONAUT, truth, known, (128, 128))
    assert (result.amax(-1) - result.amin(-1)).mean() < 1.5 / 255


@both_ways
def test_a_new_thing_is_the_editors_and_the_rest_is_exact(known):
    truth = with_thing(COFFEE, CAT)
    result, changed = put_back(COFFEE, truth, known)
    inside = oval(COFFEE, 0.14)
    assert (changed[inside] == 255).all()
    assert not changed[~oval(COFFEE, 0.25)].any()
    assert psnr(result[inside], truth[inside]) > 27


def test_a_decoders_jitter_far_from_the_edit_is_no_change():
    unedited, edited = lossy(COFFEE), lossy(with_thing(COFFEE, CAT))
    edited += 0.3 * finest(unedited) * noise(*FITTED, 1) + 0.003 * noise(*FITTED, 3) + 0.003
    _, changed = checked(Source(to_uint8(COFFEE)), edited, unedited)
    assert changed[oval(COFFEE)].all()
    assert not changed[~oval(COFFEE, 0.25)].any()


@both_ways
@pytest.mark.parametrize("light", [torch.clone, night])
def test_a_removed_thing_leaves_no_ghost(light, known):
    source, inside = with_thing(CAT, ASTRONAUT), oval(CAT, 0.14)
    result, _ = put_back(source, light(CAT), known)
    careless = source + resized(lossy(light(CAT)) - lossy(source), CAT.shape)
    assert abs(ghost(result, source, inside)) < 0.03
    assert ghost(careless, source, inside) > 0.8


@both_ways
@pytest.mark.parametrize("strength", [0, 0.01, 0.03])
def test_a_new_thing_gets_the_photographs_grain(strength, known):
    grain = strength * noise(400, 600, 1)
    source = (resized(resized(COFFEE, (40, 60)), (400, 600)) * 0.8 + 0.1 + grain).clamp(0, 1)
    result, _ = put_back(source, with_thing(source, RED), known)
    found = finest(result)[oval(source, 0.1)].std().item()
    assert found == pytest.approx(finest(grain).std().item(), rel=0.25, abs=0.002)


def shadow(picture):
    down, across = (torch.linspace(-1, 1, side) for side in picture.shape[:2])
    return picture * (1 - 0.1 * torch.exp(-(down[:, None] ** 2 + across**2) / 0.1))[..., None]


def wire(picture):
    wired = picture.clone()
    wired[40:42, 60:120] *= 0.4
    return wired


def recoloured(picture):
    """At equal brightness."""
    return (picture + oval(picture)[..., None] * torch.tensor([-0.059, 0.03, 0])).clamp(0, 1)


def dimmed(picture):
    return 0.98 * picture


def blurred(picture):
    return resized(resized(picture, (40, 60)), picture.shape)


def half_blurred(picture):
    return torch.cat([blurred(picture)[:150], picture[150:]])


@both_ways
@pytest.mark.parametrize("edit", [dimmed, shadow, wire, recoloured, blurred, half_blurred])
@pytest.mark.parametrize("picture", [COFFEE, CAT], ids=["coffee", "cat"])
def test_a_faint_change_survives(picture, edit, known):
    """It is as strong in the result as the editor drew it, which for a wire is not in full."""
    truth = edit(picture)
    result, _ = put_back(picture, truth, known)
    drawn = resized(lossy(truth) - lossy(picture) + 0.5, picture.shape) - 0.5
    if edit is blurred:  # It also takes the detail that the editor never saw.
        drawn = resized(lossy(truth), picture.shape) - picture
    wanted = resized(truth, FITTED) - resized(picture, FITTED)
    kept, whole = (
        ((resized(change + 0.5, FITTED) - 0.5) * wanted).sum()
        for change in (result - picture, drawn)
    )
    assert kept / whole == pytest.approx(1, abs=0.2)


def warmed(picture, by):
    return (picture * torch.tensor([1 + by, 1, 1 - by])).clamp(0, 1)


def test_an_editors_slight_cast_is_taken_off_a_local_edit():
    truth = with_thing(CAT, RED)
    result, changed = put_back(CAT, warmed(truth, 0.04), known=False)
    assert not changed[~oval(CAT, 0.25)].any()
    # The cat has no such red, so the cast on it is extrapolated and not all of it goes.
    left = (result - truth)[oval(CAT, 0.1)].mean(0)
    assert left.abs().max() < (warmed(RED, 0.04) - RED).max() / 2


@pytest.mark.parametrize(
    ("truth", "known"),
    [
        (warmed(CAT, 0.04), False),
        (warmed(with_thing(CAT, RED), 0.25), False),
        (warmed(with_thing(CAT, RED), 0.04), True),
    ],
    ids=["the only change", "strong", "from our own sampler"],
)
def test_a_cast_that_may_be_meant_is_kept(truth, known):
    result, _ = put_back(CAT, truth, known)
    assert (result - truth)[~oval(CAT, 0.2)].mean(0).abs().max() < 0.004


@both_ways
def test_fog_leaves_no_patch_where_the_photograph_had_its_tone_already(known):
    _, changed = put_back(ASTRONAUT, fog(ASTRONAUT), known, (128, 128))
    assert (changed == 255).all()


@both_ways
def test_a_removed_thing_leaves_no_outline_of_its_sharpening_halo(known):
    sky = torch.full((400, 600, 3), 0.6)
    source = with_thing(sky, 0 * RED)
    source[oval(sky, 0.165) & ~oval(sky, 0.16)] += 0.03
    result, _ = put_back(source, sky, known)
    assert (result - sky).abs().max() < 0.01


@both_ways
@pytest.mark.parametrize("zoom", [0, 8])
def test_a_frame_that_was_meant_to_move_shows_no_second_set_of_edges(zoom, known):
    wide = ASTRONAUT[:, :500]
    moved = resized(ASTRONAUT[zoom : 512 - zoom, 12 : 512 - zoom], wide.shape)
    edited, unedited = (lossy(each, (128, 128)) for each in (moved, wide))
    result, _ = checked(Source(to_uint8(wide)), edited, unedited if known else None, lines_up=False)
    upscaled = resized(edited, wide.shape)
    assert psnr(result, moved) > psnr(upscaled, moved) - 0.5
    assert ghost(result, wide, finest(wide).abs().amax(-1) > 0.05) < 0.1


@pytest.mark.parametrize("size", [(128, 128), (400, 576)], ids=["scaled", "cut by a VAE"])
def test_the_photograph_fills_in_what_was_cropped_under_the_edits_light(size):
    left = 100 if size == (128, 128) else 12
    for truth, is_local in ((with_thing(COFFEE, RED), True), (night(COFFEE), False)):
        result, changed = checked(Source(to_uint8(COFFEE)), lossy(truth[:, left:-left], size))
        assert changed[:, np.r_[:left, -left:0]].any() != is_local
        assert psnr(result, truth) > 32


@pytest.mark.parametrize("size", [(128, 128), (256, 448), (64, 128)])
@pytest.mark.parametrize("edit", [night, lambda p: night(p).flip(0), lambda p: 0 * p])
def test_a_stretch_is_not_taken_for_a_crop(edit, size):
    _, changed = checked(Source(to_uint8(CAT)), lossy(edit(CAT), size))
    assert changed.float().mean(0).min() > 200
    assert changed.float().mean(1).min() > 200


@pytest.mark.parametrize(
    ("size", "dtype"), [((4, 6), np.uint8), ((400, 600), np.uint16), ((800, 1200), np.float32)]
)
def test_the_keep_mask_is_exact_where_white_and_blends_where_grey(size, dtype):
    keep = torch.tensor([1, 0.25, 0]).repeat_interleave(size[1] // 3).expand(size)
    pixels, edited = to_levels(COFFEE, dtype), lossy(night(COFFEE))
    free, _ = checked(Source(pixels), edited)
    result, changed = checked(Source(pixels, keep=keep), edited)
    assert not changed[:, :200].any()
    assert torch.allclose(result[:, 200:400], (free + COFFEE)[:, 200:400] / 2, atol=1 / 255)
    assert torch.equal(result[:, 400:], free[:, 400:])


def test_every_depth_gives_the_same_picture_each_time():
    edited = lossy(fog(with_thing(CAT, COFFEE)))
    results = [checked(Source(to_levels(CAT, dtype)), edited)[0] for dtype in [*DEPTHS, np.uint8]]
    assert torch.equal(results[0], results[3])
    assert (results[0] - results[2]).abs().max() < 0.51 / 255
    assert (results[1] - results[2]).abs().max() < 0.51 / 65535


@pytest.mark.parametrize("dtype", DEPTHS)
@both_ways
def test_what_a_lossless_editor_drew_comes_back_as_it_is(known, dtype):
    source = Source(to_levels(resized(CAT, (32, 32)), dtype))
    unedited = as_floats(source.pixels)
    edited = (unedited + 0.01 * noise(32, 32, 3)).clamp(0, 1)
    result, _ = checked(source, edited, unedited + 1e-6 if known else None)
    assert torch.equal(result, as_floats(to_levels(edited, dtype)))


def test_an_editor_that_pastes_at_full_size_is_left_alone():
    truth = as_floats(to_uint8(with_thing(COFFEE, RED)))
    assert torch.equal(checked(Source(to_uint8(COFFEE)), truth)[0], truth)


def test_a_tiny_edit_of_a_larger_picture_is_intact():
    source = ASTRONAUT[:400, :400]
    edited = with_thing(resized(source, (32, 32)), RED)
    result, changed = checked(Source(to_uint8(source)), edited)
    assert (result - RED)[oval(source, 0.1)].abs().mean() < 0.02
    assert not changed[~oval(source, 0.35)].any()


def test_an_edit_of_many_megapixels_keeps_its_own_detail_in_a_new_thing():
    source = resized(COFFEE, (1200, 1800))
    truth = with_thing(source, ASTRONAUT.repeat(3, 4, 1))
    result, changed = checked(Source(to_uint8(source)), through_jpeg(truth, 95))
    inside = oval(source, 0.14)
    assert psnr(result[inside], truth[inside]) > 33
    assert not changed[~oval(source, 0.2)].any()


@both_ways
@pytest.mark.parametrize("size", [(1, 1), (1, 9), (2, 3), (70, 1), (17, 5), (3, 3000)])
@pytest.mark.parametrize("fitted", [(1, 1), (8, 8), (64, 128)])
def test_any_size_with_alpha_from_inputs_that_cannot_be_written(size, fitted, known):
    pixels = to_uint8(0.2 + 0.1 * noise(*size, 4).sigmoid())
    pixels.flags.writeable = False
    with torch.inference_mode():
        edited, unedited = torch.full((*fitted, 3), 0.8), torch.full((*fitted, 3), 0.25)
    result, _ = checked(Source(pixels), edited, unedited if known else None)
    assert (result - 0.8).abs().max() < 0.1
    assert (edited == 0.8).all()
    assert (unedited == 0.25).all()
