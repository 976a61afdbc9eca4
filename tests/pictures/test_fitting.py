"""Fitting photographs to a model, and restoring them."""

import pytest
import skimage.data
import torch
import torch.nn.functional as F
from skimage.registration import phase_cross_correlation

from causal.errors import CausalError
from causal.pictures.fitting import fit
from causal.pictures.tensors import as_picture, to_uint8


def test_a_12_megapixel_photo_comes_back_aligned_with_its_face_unchanged():
    small = as_picture(skimage.data.astronaut()).movedim(-1, 1)
    photo = as_picture(
        to_uint8(F.interpolate(small, (3000, 4000), mode="bilinear")[0].movedim(0, -1))
    )
    face = torch.zeros(1, 3000, 4000)
    face[:, 401:1103, 1305:2207] = 1
    fitted = fit(photo, 1024**2, keep=face)
    assert fitted.pictures.shape == (1, 896, 1152, 3)
    assert fitted.keep[0, 125:325, 380:630].min() == 1

    restored = fitted.restore(0.8 * fitted.pictures)
    assert restored.shape == photo.shape
    assert torch.equal(restored[face > 0], photo[face > 0])
    assert (restored[face == 0] - 0.8 * photo[face == 0]).abs().mean() < 1 / 255
    for corner in ((slice(-500, None),) * 2, (slice(500),) * 2):
        before, after = (p[0][corner][..., 0].numpy() for p in (photo, restored))
        shift, *_ = phase_cross_correlation(before, after, upsample_factor=10, normalization=None)
        assert abs(shift).max() <= 0.2


def test_variations_go_back_to_their_own_picture_with_its_alpha():
    photos = torch.rand(2, 30, 50, 4, generator=torch.Generator().manual_seed(0))
    fitted = fit(photos, 64**2, keep=torch.ones(8, 8))
    restored = fitted.restore(torch.zeros(6, *fitted.pictures.shape[1:]))
    assert torch.equal(restored, photos.repeat_interleave(3, 0))
    with pytest.raises(CausalError, match="3 edited pictures cannot be variations of the 2"):
        fitted.restore(torch.zeros(3, 64, 64, 3))


def test_a_picture_of_the_right_size_is_left_alone():
    picture = torch.rand(1, 32, 32, 3)
    fitted = fit(picture, 32**2, multiple=8)
    assert torch.equal(fitted.restore(fitted.pictures), picture)
