"""Real photographs, from scikit-image."""

import skimage.data
import torch
import torch.nn.functional as F

from causal.pictures.colour import to_rgb
from causal.pictures.tensors import as_picture

PHOTOS = {
    "astronaut": skimage.data.astronaut,
    "cat": skimage.data.chelsea,
    "coffee": skimage.data.coffee,
    "photographer": lambda: skimage.data.camera()[..., None],
}


def photo(name, size=None):
    picture = to_rgb(as_picture(PHOTOS[name]()))
    if size is None:
        return picture
    return F.interpolate(picture.movedim(-1, 1), size, mode="area").movedim(1, -1)


def sand(size):
    """Height x width x RGB of even ground, on which a shadow stands out."""
    gravel = to_rgb(as_picture(skimage.data.gravel()[..., None])).movedim(-1, 1)
    texture = F.interpolate(gravel, size, mode="bilinear")[0].movedim(0, -1)
    return (0.55 + 0.3 * texture) * torch.tensor([1, 0.9, 0.72])
