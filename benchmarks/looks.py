"""Does a shared look bring a shoot's grades together?

python -m benchmarks.looks PHOTOS [--first 0] [--sheet FILE]

A mock editor makes six photographs golden, each with a cast, an exposure and a zoom of its own.
Spread is measured apart from the product's curves, in two ways. A shift is from the photograph, and
so differs between photographs even under exactly the same grade. An error is from that exact grade.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from skimage.color import rgb2lab
from torch import Tensor

import causal
from causal.pictures.inputs import as_sources
from causal.pictures.source import Source
from causal.pictures.tensors import as_floats, resize_pictures
from causal.text.report import Report, table

COUNT, GOLDEN = 6, torch.tensor([1.1, 0.96, 0.72])


def graded(picture: Tensor, seed: int) -> Tensor:
    cast, gamma = torch.randn(2, 3, generator=torch.Generator().manual_seed(seed))
    return (picture ** (1 + 0.15 * gamma[0]) * GOLDEN * (1 + 0.09 * cast)).clamp(0, 1)


def golden_editor(pictures: Tensor, edits: Sequence[Any], _: int) -> list[Tensor]:
    made = (graded(picture, edit.seed) for picture, edit in zip(pictures, edits, strict=True))
    return [resize_pictures(each[4:-4, 4:-4], each.shape[:2]).clamp(0, 1) for each in made]


def edit_shoot(photos: Sequence[Source], look: Any = None) -> Sequence[Any]:
    scene = causal.say("make it golden hour")
    world = causal.World(causal.read_graph(scene.graph))
    plan = causal.make_plan(world, scene.facts, scene.change, look=look)
    return causal.edit(golden_editor, plan, list(photos)).edits


def spread(pictures: Sequence[Source], references: Sequence[Any]) -> float:
    """The RMS distance, in CIELAB, of the pictures' mean shifts from the mean of those."""
    pairs = zip(pictures, references, strict=True)
    shifts = [(rgb2lab(picture.seen) - rgb2lab(other)).mean((0, 1)) for picture, other in pairs]
    return float(np.sqrt(np.var(shifts, 0).sum()))


def row(photos: Sequence[Source], apart: Sequence[Any], chosen: Any) -> list[str]:
    shared, own = edit_shoot(photos, causal.look_of(chosen)), [each.seen for each in photos]
    exact = [graded(as_floats(pixels), chosen.edit.seed).numpy() for pixels in own]
    spreads = (spread(edits, against) for against in (own, exact) for edits in (apart, shared))
    return [f"{each:.1f}" for each in (*spreads, spread([*map(Source, exact)], own))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path)
    parser.add_argument("--first", type=int, default=0, help="the position of the first to use")
    parser.add_argument("--sheet", type=Path, help="save the photographs and both rows of edits")
    given = parser.parse_args()
    photos = as_sources(sorted(given.photos.glob("*.jpg"))[given.first :][:COUNT])
    apart = edit_shoot(photos)
    rows = [(n, *row(photos, apart, chosen)) for n, chosen in enumerate(apart, 1)]
    header = "Look of", "Shifts, apart", "shared", "Errors, apart", "shared", "Shifts, exact"
    print(Report(table(header, rows)).markdown())
    if given.sheet:
        sheet = [
            torch.cat([resize_pictures(as_floats(each.seen), (240, 320)) for each in own], 1)
            for own in (photos, apart, edit_shoot(photos, causal.look_of(apart[0])))
        ]
        causal.save_picture(torch.cat(sheet).clamp(0, 1), given.sheet)


if __name__ == "__main__":
    main()
