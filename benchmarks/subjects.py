"""Edits of one of two ladies in a large picture: is she changed, and the other left exactly?"""

import argparse

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

import causal
from causal.judging.questions import read_factors
from causal.models import garden
from causal.pictures.tensors import to_uint8
from causal.text.boxes import Box

SCENE = causal.SCENES["garden"]
SUNNY = {"weather": "sunny", "age": "old", "umbrella": "no"}
CHANGES = ("weather = rainy", "umbrella = yes", "age = young")


def two_gardens(seed: int, side: int) -> tuple[NDArray[np.uint8], list[Box]]:
    """Side by side on grey, with a border. At a side of 1920 it has 12 million pixels."""
    gap = side // 24
    picture = Image.new("RGB", (2 * side + 2 * gap, round(side * 25 / 16)), "grey")
    boxes = [(x, side // 4, x + side, side // 4 + side) for x in (gap // 2, side + gap * 3 // 2)]
    for box, small in zip(boxes, garden.pictures(SUNNY, 2, seed), strict=True):
        picture.paste(
            Image.fromarray(to_uint8(small)).resize((side, side), Image.Resampling.NEAREST), box
        )
    return np.array(picture), boxes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", type=int, default=25)
    parser.add_argument("--variations", type=int, default=4)
    parser.add_argument("--side", type=int, default=1920)
    flags, model = parser.parse_args(), causal.load_model("garden")
    assert model.judge is not None
    world, right, exact = causal.World(causal.read_graph(SCENE.graph)), 0, 0
    for seed in range(flags.pictures):
        pixels, boxes = two_gardens(seed, flags.side)
        left, top, far, bottom = box = boxes[seed % 2]
        change = CHANGES[seed % len(CHANGES)]
        plan = causal.make_plan(world, SUNNY, change, variations=flags.variations, seed=seed)
        for result in causal.edit(model, plan, causal.Source(pixels), within=box).edits:
            crop = Image.fromarray(result.pixels[top:bottom, left:far])
            small = torch.tensor(np.array(crop.resize((32, 32), Image.Resampling.BOX))) / 255
            (seen,) = read_factors(model.judge, [small], world.graph)
            right += all(seen[name].value == value for name, value in result.edit.expected.items())
            result.pixels[top:bottom, left:far] = pixels[top:bottom, left:far]
            exact += np.array_equal(result.pixels, pixels)
    print(
        f"Of {flags.pictures * flags.variations} edits with no judge or retry, {right} show what "
        f"was planned, and {exact} leave every pixel outside the box."
    )


if __name__ == "__main__":
    main()
