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

from ..errors import chosen

DATA = Path(__file__).parent / "data"
MODEL_FILE = DATA / "digits.safetensors"
SIDE, STROKE_SIDE = 32, 28
BAR_HEIGHTS = (2, 5)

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
    """Pictures of these factors, count x 32 x 32 x 3. Handwriting repeats only once all is used."""
    count = len(factors)
    digit, ink, bar_color, bar_width = factors.T
    examples = handwriting.shape[1]
    turn = F.one_hot(digit, 10).cumsum(0).gather(1, digit[:, None])[:, 0]
    chosen = torch.randperm(examples, generator=generator)[turn % examples]
    strokes = F.pad(handwriting[digit, chosen][:, None], (2, 2, 4, 0))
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
    """Different pictures that all show these facts, in 8-bit levels as if read from files."""
    for name, values in VALUES.items():
        chosen(name, facts.get(name, ""), values)
    factors = torch.tensor([[values.index(facts[name]) for name, values in VALUES.items()]] * count)
    handwriting = packaged_handwriting() if handwriting is None else handwriting
    drawn = render(factors, handwriting, torch.Generator().manual_seed(seed))
    return (drawn * 255).round() / 255
