"""Draw a world into crops of your photographs, as a folder for `causal-edit train`.

    python -m benchmarks.photo_worlds.folders outdoors PHOTOS OUT --count 20000

A few dozen photographs are enough, since each ground is a tinted collage of two or three crops.
"""

import argparse
import random
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor

from causal.pictures.listing import PICTURE_SUFFIXES
from causal.pictures.tensors import to_uint8

from ..metadata import write_metadata
from .worlds import SIDE, WORLDS


@cache
def photographs(folder: Path) -> list[Image.Image]:
    files = sorted(path for path in folder.iterdir() if path.suffix.lower() in PICTURE_SUFFIXES)
    return [Image.open(path).convert("RGB") for path in files]


def crop(photo: Image.Image, rng: random.Random, least: float) -> Tensor:
    """A square of at least this share of the shorter side, mirrored half of the time."""
    side = round(min(photo.size) * rng.uniform(least, 1))
    x, y = (rng.randint(0, each - side) for each in photo.size)
    square = photo.resize((SIDE, SIDE), Image.Resampling.BICUBIC, (x, y, x + side, y + side))
    return torch.from_numpy(np.array(square)).permute(2, 0, 1).flip([2] * rng.randint(0, 1)) / 255


def _collage(photos: list[Image.Image], rng: random.Random) -> Tensor:
    def tinted() -> Tensor:
        part = crop(rng.choice(photos), rng, 0.35) ** rng.uniform(0.7, 1.3)
        order = rng.sample(range(3), 3) if rng.random() < 0.3 else [0, 1, 2]
        return part.mean(0).lerp(part[order], rng.uniform(0.4, 1.1)).clamp(0, 1)

    ground = tinted()
    for _ in range(rng.randint(0, 2)):
        stencil = Image.new("1", (SIDE, SIDE))
        corners = [(rng.randint(-64, SIDE + 64), rng.randint(-64, SIDE + 64)) for _ in range(4)]
        ImageDraw.Draw(stencil).polygon(corners, 1)
        ground = torch.where(torch.from_numpy(np.array(stencil)), tinted(), ground)
    return ground


def write_picture(name: str, photos: Path, out: Path, number: int) -> dict[str, str]:
    """Returns its row of the metadata."""
    world, rng, file = WORLDS[name], random.Random(f"{name} {number}"), f"{number:06}.png"
    values = world.sample(rng)
    picture, _ = world.render(_collage(photographs(photos), rng), values, rng.getrandbits(31))
    Image.fromarray(to_uint8(picture.movedim(0, 2))).save(out / file, compress_level=1)
    return {"file_name": file, **world.facts(values)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("world", choices=WORLDS)
    parser.add_argument("photos", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--count", type=int, default=20000)
    arguments = parser.parse_args()
    out, write = arguments.out, partial(write_picture, arguments.world, arguments.photos)
    out.mkdir(parents=True)
    with ProcessPoolExecutor(initializer=torch.set_num_threads, initargs=(1,)) as pool:
        rows = list(pool.map(partial(write, out), range(arguments.count), chunksize=50))
    write_metadata(out, rows)
    (out / "world.graph").write_text(WORLDS[arguments.world].graph, encoding="utf-8")


if __name__ == "__main__":
    main()
