"""Finding the frame of an edit that was zoomed, shifted, stretched, cropped or padded."""

import pytest
import torch

from benchmarks.frames import WARPS, missed_by, warped
from causal.pictures.registration import aligned, estimate_affine
from causal.pictures.tensors import resize_pictures
from support.photos import photo


@pytest.mark.parametrize("warp", WARPS)
@pytest.mark.parametrize("name", ["astronaut", "coffee"])
def test_a_known_warp_under_another_light_comes_back_to_half_a_pixel(name, warp):
    assert missed_by(photo(name)[0], torch.tensor(WARPS[warp])) < 0.5


def test_a_steady_picture_is_left_alone_whatever_its_size_light_or_new_things():
    source = photo("coffee")[0]
    edit = 1 - resize_pictures(source, (300, 452))
    edit[40:200, 60:220] = photo("cat", (160, 160))[0]
    frame = estimate_affine(source, edit)
    assert (frame.moved, str(frame)) == (0, "the frame is steady")


def test_it_says_how_far_the_frame_moved_or_that_there_is_none():
    source = photo("astronaut")[0]
    zoomed = warped(source, torch.tensor(WARPS["Zoom 4%"]))
    assert str(estimate_affine(source, zoomed)) == "the frame moved by 2.0%"
    assert "cannot be lined up" in str(estimate_affine(source, photo("coffee")[0]))


@pytest.mark.parametrize("size", [(1, 1), (32, 32), (100, 3000), (300, 300)])
def test_a_tiny_thin_or_blank_picture_is_steady(size):
    blank = torch.full((*size, 3), 0.5)
    frame = estimate_affine(blank, blank / 2)
    assert (frame.is_found, frame.moved) == (True, 0)


@pytest.mark.parametrize("warp", ["Bars", "Crop to 75%"])
def test_distances_are_taken_over_what_both_pictures_show(warp):
    source = photo("coffee")[0]
    before, after, _ = aligned(source, warped(source, torch.tensor(WARPS[warp])))
    assert (before - after).abs().mean() < 0.015
    assert before.numel() == pytest.approx(
        source.numel() * (1 if warp == "Bars" else 0.565), rel=0.02
    )
