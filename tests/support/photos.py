"""Real photographs, from scikit-image."""

import skimage.data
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
