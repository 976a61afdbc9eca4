"""Is a watermark in a corner pointed out, and how often is one seen where there is none?

python -m benchmarks.watermarks FOLDER

The edits are those of the held-out scenes in a folder that `benchmarks.verdicts` reads.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from causal.pictures.compositing.planes import as_planes
from causal.pictures.compositing.watermarks import find_watermark
from causal.pictures.registration import estimate_affine
from causal.pictures.tensors import Pixels, to_uint8
from causal.text.report import Report, table

from .pairs import read_pairs

MARKS = "nothing", "a star", "text"


def stamped(pixels: Pixels, mark: str) -> Pixels:
    """In translucent white, at the size and position that such marks have in 1024 pixels."""
    picture = Image.fromarray(pixels)
    (width, height), unit = picture.size, max(picture.size) / 1024
    pen = ImageDraw.Draw(picture, "RGBA")
    if mark == "a star":
        tips = np.tile([24, 7], 4) * unit * np.exp(1j * np.pi / 4 * np.arange(8))
        middle = complex(width - 56 * unit, height - 56 * unit)
        pen.polygon([(tip.real, tip.imag) for tip in middle + tips], (255, 255, 255, 140))
    elif mark == "text":
        position = 20 * unit, height - 45 * unit
        pen.text(position, "AI generated", (255, 255, 255, 200), font_size=24 * unit)
    return np.asarray(picture)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="with pairs.jsonl")
    pairs = [pair for pair in read_pairs(parser.parse_args().folder) if pair.is_held_out]
    found = Counter[str]()
    for photo, edit in (pair.pictures() for pair in pairs):
        source, frame = as_planes(photo.numpy()), estimate_affine(photo, edit)
        found.update(m for m in MARKS if find_watermark(source, stamped(to_uint8(edit), m), frame))
    rows = [(mark, f"{found[mark]} of {len(pairs)}") for mark in MARKS]
    print(Report(table(("Stamped with", "Pointed out"), rows)).markdown())


if __name__ == "__main__":
    main()
