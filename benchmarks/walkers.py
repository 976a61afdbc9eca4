"""A world whose consequence hangs on its subject: a walker who wears a hat when it is cold.

The walker stands anywhere, in a coat of any colour, and so does a rock. No prompt names any of
that, so those numbers show how much an edit lets drift.
"""

import csv
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from causal.pictures.tensors import to_uint8

GRAPH = """\
weather: warm "a warm day", cold "a cold day"
hat: no "", yes "a hat"
weather -> hat
hat = yes: 75% if weather = cold
hat = yes: 20% if weather = warm
"""
VALUES = {"weather": ("warm", "cold"), "hat": ("no", "yes")}
SIDE, UNNAMED = 32, 6
PLACES = torch.tensor([[5.0, 27.0], [10.0, 21.0]])
"""The range of the walker's head, across and down."""
SKIES = torch.tensor([[0.9, 0.8, 0.5], [0.72, 0.82, 0.95]])
HAT = torch.tensor([0.25, 0.05, 0.45])


def render(factors: Tensor, unnamed: Tensor) -> Tensor:
    """Pictures of count x 32 x 32 x 3, from indices into `VALUES` and six numbers in [0, 1].

    Those are the walker's place across and down, the rock's place, and the coat's colour.
    """
    cold, hat = factors.T.float()[..., None, None, None]
    head = PLACES[:, 0] + unnamed[:, :2] * PLACES.diff().T
    across, down = head.T[..., None, None, None]
    y = torch.arange(SIDE).view(1, SIDE, 1, 1) + 0.5
    x = y.transpose(1, 2)

    def box(x0: Tensor, y0: Tensor | float, half_width: float, half_height: float) -> Tensor:
        sides = half_width - (x - x0).abs(), half_height - (y - y0).abs()
        return (sides[0] + 0.5).clamp(0, 1) * (sides[1] + 0.5).clamp(0, 1)

    face = (2.8 - torch.hypot(x - across, y - down)).clamp(0, 1)
    worn = box(across, down - 2.5, 4.5, 1).maximum(box(across, down - 5, 2.5, 2.5)) * hat
    layers = (
        (box(3 + 26 * unnamed[:, 2, None, None, None], 30, 3, 2), torch.tensor([0.35, 0.3, 0.3])),
        (box(across, down + 5.5, 3, 4), unnamed[:, None, None, 3:]),
        (face, torch.tensor([0.55, 0.33, 0.2])),
        (worn, HAT),
    )
    picture = SKIES[0].lerp(SKIES[1], cold)
    for cover, colour in layers:
        picture = picture + (colour - picture) * cover
    return picture


def sample_unnamed(count: int, seed: int) -> Tensor:
    return torch.rand(count, UNNAMED, generator=torch.Generator().manual_seed(seed))


def pictures(facts: Mapping[str, str], count: int, seed: int) -> Tensor:
    indices = [values.index(facts[name]) for name, values in VALUES.items()]
    return (
        render(torch.tensor([indices] * count), sample_unnamed(count, seed)) * 255
    ).round() / 255


def from_pixels(picture: Tensor) -> tuple[dict[str, str], Tensor]:
    """The facts and the six numbers of the nearest true picture, with no trained judge.

    A trace of a hat, or one that is not on the head, counts neither as one nor as none.
    """
    cold = (picture.flatten(0, 1).median(0).values - SKIES).norm(dim=1).argmin()
    best = torch.full((UNNAMED,), 0.5)

    def nearest(tried: Tensor) -> tuple[Tensor, Tensor]:
        """With a hat and without, and with the coat's colour read from where it would be."""
        tried = tried.clamp(0, 1).repeat(2, 1)
        across, down = (PLACES[:, 0] + tried[:, :2] * PLACES.diff().T).long().T
        tried[:, 3:] = sum(picture[down + y, across + x] for y in (4, 6) for x in (-1, 1)) / 4
        factors = torch.tensor([[cold, 0], [cold, 1]]).repeat_interleave(len(tried) // 2, 0)
        at = (render(factors, tried) - picture).square().sum((1, 2, 3)).argmin()
        return factors[at], tried[at]

    def varied(columns: list[int], *steps: Tensor) -> Tensor:
        grid = torch.cartesian_prod(*steps).view(-1, len(columns))
        return best + torch.zeros(len(grid), UNNAMED).index_copy(1, torch.tensor(columns), grid)

    span = partial(torch.linspace, -0.5, 0.5)
    _, best = nearest(varied([0, 1], span(15), span(8)))
    _, best = nearest(varied([2], span(79)))
    for width in (0.2, 0.04):
        factors, best = nearest(varied([0, 1], width * span(7) / 2, width * span(7)))
    body = render(factors[None] * torch.tensor([1, 0]), best[None])[0] != SKIES[cold]
    purple = int((((picture - HAT).norm(dim=2) < 0.3) & ~body.any(2)).sum())  # A hat has about 25.
    is_plain = purple >= 12 if factors[1] else purple <= 3
    hat = VALUES["hat"][factors[1]] if is_plain else "a trace"
    return {"weather": VALUES["weather"][cold], "hat": hat}, best


def write_folder(folder: Path, count: int, seed: int) -> None:
    luck = torch.rand(2, count, generator=torch.Generator().manual_seed(seed + 1))
    cold = luck[0] < 0.5
    factors = torch.stack([cold, luck[1] < torch.where(cold, 0.75, 0.2)], 1).long()
    folder.mkdir(parents=True)
    with (folder / "metadata.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["file_name", *VALUES])
        for at, picture in enumerate(render(factors, sample_unnamed(count, seed))):
            Image.fromarray(to_uint8(picture)).save(folder / f"{at:05}.png")
            shown = (values[i] for values, i in zip(VALUES.values(), factors[at], strict=True))
            writer.writerow([f"{at:05}.png", *shown])
    (folder / "walkers.graph").write_text(GRAPH, encoding="utf-8")
