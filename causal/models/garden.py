"""A lady in a garden (Pan and Bareinboim 2025, example 2): a world of known causes.

weather -> umbrella, age -> umbrella, age <-> weather. No prompt names where the lady and the tree
stand, or the colour of her coat, so those five numbers show how much an edit lets drift.
"""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from ..errors import check_choice

MODEL_FILE = Path(__file__).parent / "data" / "garden.safetensors"
SIDE = 32  # of a picture, in pixels
UNNAMED = 5  # the numbers in a picture that no prompt names

VALUES = {"weather": ("sunny", "rainy"), "age": ("old", "young"), "umbrella": ("no", "yes")}


def render(factors: Tensor, unnamed: Tensor) -> Tensor:
    """Draw 32 px pictures from indices into `VALUES` and five numbers in [0, 1].

    Those are the lady's place, the tree's place, and her coat's red, green and blue.
    """
    rainy, young, umbrella = factors.T.float()[..., None, None, None]
    lady, tree = 7 + 18 * unnamed[:, 0, None, None, None], 3 + 26 * unnamed[:, 1, None, None, None]
    y = torch.arange(SIDE).view(1, SIDE, 1, 1) + 0.5
    x = y.transpose(1, 2)

    def rgb(*channels: float) -> Tensor:
        return torch.tensor(channels)

    def disc(centre_x: Tensor | float, centre_y: float, radius: float) -> Tensor:
        return (radius + 0.5 - torch.hypot(x - centre_x, y - centre_y)).clamp(0, 1)

    def box(centre_x: Tensor, half_width: float, top: float, bottom: float) -> Tensor:
        return (half_width + 0.5 - (x - centre_x).abs()).clamp(0, 1) * (y > top) * (y < bottom)

    layers = {
        "grass": ((y > 23).float(), rgb(0.35, 0.7, 0.25).lerp(rgb(0.22, 0.45, 0.25), rainy)),
        "sun": (disc(27, 4, 2.5) * (1 - rainy), rgb(1.0, 0.9, 0.2)),
        "trunk": (box(tree, 1, 12, 25), rgb(0.4, 0.25, 0.1)),
        "crown": (disc(tree, 10, 4), rgb(0.05, 0.35, 0.1)),
        "shadow": (box(lady + 2, 4.5, 29, 31) * (1 - rainy), rgb(0.12, 0.3, 0.1)),
        "coat": (box(lady, 2.5, 19, 30), unnamed[:, None, None, 2:]),
        "hair": (disc(lady, 15, 3.3), rgb(0.95, 0.95, 0.95).lerp(rgb(0.1, 0.05, 0.0), young)),
        "face": (disc(lady, 16.8, 1.8), rgb(0.95, 0.72, 0.58)),
        "umbrella": (disc(lady, 11, 6.5) * (y < 10) * umbrella, rgb(0.9, 0.08, 0.15)),
    }
    picture = rgb(0.45, 0.72, 1.0).lerp(rgb(0.5, 0.53, 0.6), rainy)
    for cover, colour in layers.values():
        picture = picture + (colour - picture) * cover
    return picture


def sample_unnamed(count: int, seed: int) -> Tensor:
    """The five unnamed numbers of each picture of `pictures(facts, count, seed)`."""
    return torch.rand(count, UNNAMED, generator=torch.Generator().manual_seed(seed))


def pictures(facts: Mapping[str, str], count: int, seed: int = 0) -> Tensor:
    """Draw different pictures that all show these facts, in 8-bit levels as if read from files."""
    indices = [v.index(check_choice(name, facts.get(name, ""), v)) for name, v in VALUES.items()]
    drawn = render(torch.tensor([indices] * count), sample_unnamed(count, seed))
    return (drawn * 255).round() / 255
