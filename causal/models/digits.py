"""Coloured digits under a bar (Pan and Bareinboim 2025, section 5.1): a world of known causes.

digit <-> ink, ink -> bar_color, digit -> bar_width, ink -> bar_width.
The handwriting is from MNIST (LeCun, Cortes and Burges).
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from ..errors import check_choice

DATA = Path(__file__).parent / "data"
MODEL_FILE = DATA / "digits.safetensors"
SIDE = 32  # of a picture, in pixels
STROKE_SIDE = 28  # of an MNIST digit, in pixels
BAR_HEIGHTS = (2, 5)  # thin and thick, in pixels

VALUES = {
    "digit": tuple(map(str, range(10))),
    "ink": ("red", "green"),
    "bar_color": ("red", "green"),
    "bar_width": ("thin", "thick"),
}


def packaged_handwriting() -> Tensor:
    """A few examples of each digit, as 10 x examples x 28 x 28 in [0, 1]."""
    with Image.open(DATA / "handwriting.png") as sheet:
        grey = torch.tensor(np.asarray(sheet)) / 255
    return grey.view(10, STROKE_SIDE, -1, STROKE_SIDE).transpose(1, 2)


def render(factors: Tensor, handwriting: Tensor, generator: torch.Generator) -> Tensor:
    """Draw 32 px pictures from indices into `VALUES`. No handwriting repeats until all is used."""
    count = len(factors)
    digit, ink, bar_color, bar_width = factors.T
    examples = handwriting.shape[1]
    turn = F.one_hot(digit, 10).cumsum(0).gather(1, digit[:, None])[:, 0]
    example = torch.randperm(examples, generator=generator)[turn % examples]
    strokes = F.pad(handwriting[digit, example][:, None], (2, 2, 4, 0))
    warp = torch.eye(2, 3) + (torch.rand(count, 2, 3, generator=generator) - 0.5) * 0.14
    grid = F.affine_grid(warp, list(strokes.shape), align_corners=False)
    strokes = F.grid_sample(strokes, grid, align_corners=False).movedim(1, -1)
    colors = torch.eye(3)[:, None, None]
    height = torch.tensor(BAR_HEIGHTS)[bar_width]
    bar = torch.arange(SIDE).view(SIDE, 1, 1) < height.view(count, 1, 1, 1)
    return torch.where(bar, colors[bar_color], strokes * colors[ink])


def pictures(
    facts: Mapping[str, str], count: int, seed: int = 0, handwriting: Tensor | None = None
) -> Tensor:
    """Draw different pictures that all show these facts, in 8-bit levels as if read from files."""
    indices = [v.index(check_choice(name, facts.get(name, ""), v)) for name, v in VALUES.items()]
    handwriting = packaged_handwriting() if handwriting is None else handwriting
    generator = torch.Generator().manual_seed(seed)
    drawn = render(torch.tensor([indices] * count), handwriting, generator)
    return (drawn * 255).round() / 255
