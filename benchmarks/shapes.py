"""A world that no embedded model knows, drawn into a folder with its metadata and its graph."""

import random
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from .metadata import write_metadata

GRAPH = """\
colour: red, green, blue
shape: disc, square
size: 4..10 "size {}"
ground: dark, pale
colour <-> shape
size -> ground
ground = pale: 80% if size > 7
ground = pale: 20% if size <= 7
"""
COLOURS, SIDE, GROUND_ROWS = ("red", "green", "blue"), 32, 4


def draw_facts(rng: random.Random) -> dict[str, str]:
    colour, size = rng.choice(COLOURS), round(rng.uniform(4, 10), 1)
    return {
        "colour": colour,
        "shape": "disc" if rng.random() < (0.8 if colour == "red" else 0.3) else "square",
        "size": f"{size:g}",
        "ground": "pale" if rng.random() < (0.8 if size > 7 else 0.2) else "dark",
    }


def render(facts: Mapping[str, str], rng: random.Random) -> Image.Image:
    """The size is the radius of a disc of the same area. No factor names the place."""
    down, across = np.mgrid[:SIDE, :SIDE] + 0.5
    offsets, size = (down - rng.uniform(11, 17), across - rng.uniform(11, 21)), float(facts["size"])
    if facts["shape"] == "disc":
        outside = np.hypot(*offsets) - size
    else:
        outside = np.abs(offsets).max(0) - size * np.sqrt(np.pi) / 2
    pixels = (0.5 - outside).clip(0, 1)[..., None] * np.eye(3)[COLOURS.index(facts["colour"])]
    pixels[-GROUND_ROWS:] = 0.8 if facts["ground"] == "pale" else 0.2
    return Image.fromarray((255 * pixels).round().astype(np.uint8))


def from_pixels(file: Path) -> tuple[dict[str, str], float, NDArray[np.float64]]:
    """The colour and the ground, the size, and the shape's centre, with no trained judge."""
    with Image.open(file) as image:
        pixels = np.asarray(image) / 255
    sky, is_pale = pixels[:-GROUND_ROWS], pixels[-GROUND_ROWS:].mean() > 0.5
    shape = np.argwhere(sky.max(-1) > 0.5)
    seen = {"colour": COLOURS[sky.sum((0, 1)).argmax()], "ground": "pale" if is_pale else "dark"}
    return seen, float(np.sqrt(len(shape) / np.pi)), shape.sum(0) / max(len(shape), 1)


def write_folder(folder: Path, count: int, seed: int) -> None:
    rng, rows = random.Random(seed), []
    folder.mkdir(parents=True)
    for number in range(count):
        rows.append({"file_name": f"{number:05}.png"} | draw_facts(rng))
        render(rows[-1], rng).save(folder / rows[-1]["file_name"])
    write_metadata(folder, rows)
    (folder / "shapes.graph").write_text(GRAPH, encoding="utf-8")
