"""How much of a photograph's print comes back after an editor has made it unreadable.

python -m benchmarks.redaction FOLDER [--megapixels 24]
"""

import argparse
import math
import random
import string
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from torch import Tensor

from causal.pictures.compositing import composite_edit
from causal.pictures.source import Source
from causal.pictures.tensors import as_floats, resize_pictures, to_uint8
from causal.text.report import Report, table

from .compositing import finest, fog, night, read_photo, resized, through_jpeg

SHRINK = 4.8
"""From 24 megapixels to 1."""
PRINT_SIZES = (8, 14, 24, 48, 96)
"""In the photograph's pixels."""
LINE_PITCH = 1.4
QUALITY = 92
"""Of the JPEG that stands in for an editor's losses."""
SHEET = (0.3, 0.25, 0.7, 0.65)
"""The printed part's left, top, right and bottom, as shares of the picture."""
Redaction = Callable[[Tensor, float], Tensor]
"""Takes a picture, and how many of its pixels high the print is."""


def blurred(picture: Tensor, height: float) -> Tensor:
    radius = max(1.5, height / 3)
    return torch.from_numpy(ndimage.gaussian_filter(picture.numpy(), (radius, radius, 0)))


def pixelated(picture: Tensor, height: float) -> Tensor:
    blocks = [max(1, round(side / max(4, height * 0.7))) for side in picture.shape[:2]]
    small = resize_pictures(picture[None], blocks, "area")
    return resize_pictures(small, picture.shape[:2], "nearest")[0]


def erased(picture: Tensor, _: float) -> Tensor:
    return picture.flatten(0, 1).quantile(0.8, 0).expand_as(picture)


REDACTIONS: dict[str, Redaction] = {"Blur": blurred, "Pixelation": pixelated, "Erasure": erased}
LIGHTS: dict[str, Callable[[Tensor], Tensor]] = {
    "As it was": torch.clone,
    "Night": night,
    "Fog": fog,
}


def sheet_of(picture: Tensor, margin: float = 0) -> tuple[slice, slice]:
    (height, width), (left, top, right, bottom) = picture.shape[:2], SHEET
    rows = slice(round((top - margin) * height), round((bottom + margin) * height))
    return rows, slice(round((left - margin) * width), round((right + margin) * width))


def with_print(photo: Tensor, size: int, seed: int = 0) -> tuple[Tensor, Tensor]:
    """The photograph with a sheet of paper in it, and the sheet's ink from 0 to 1."""
    printed, rng = photo.clone(), random.Random(seed)
    height, width = printed[sheet_of(photo)].shape[:2]
    page, font = Image.new("L", (width, height)), ImageFont.load_default(size)
    for top in range(0, height - size, round(LINE_PITCH * size)):
        line = "".join(
            rng.choices(string.ascii_letters + string.digits + " " * 9, k=3 * width // size)
        )
        ImageDraw.Draw(page).text((0, top), line, 255, font)
    ink = as_floats(np.asarray(page))[..., None]
    printed[sheet_of(photo, 0.04)] = torch.tensor([0.88, 0.86, 0.8])
    printed[sheet_of(photo)] *= 1 - 0.8 * ink
    grain = 0.008 * torch.randn(*photo.shape[:2], 1, generator=torch.Generator().manual_seed(seed))
    return as_floats(to_uint8(printed + grain)), ink


def survival(result: Tensor, edit: Tensor, ink: Tensor, unredacted: Tensor) -> float:
    """The ink's finest detail in the result, beyond what the editor left of it, as a share of what
    it would be with no redaction."""
    pictures = result, resized(edit, result.shape), unredacted
    got, left, whole = ((finest(p[sheet_of(p)]) * finest(ink)).sum().item() for p in pictures)
    return (got - left) / whole


def trials(
    photo: Tensor, size: int, shrink: float = SHRINK, seed: int = 0
) -> Iterator[tuple[str, str, float]]:
    """For each redaction and light, the most that survives of the whole sheet or of two lines."""
    printed, ink = with_print(photo, size, seed)
    small = resized(printed, [round(side / shrink) for side in photo.shape[:2]])
    source, pitch = Source(to_uint8(printed)), round(LINE_PITCH * size)
    first = pitch * (len(ink) // pitch // 2)
    lines, ink_of_lines = slice(first, first + 2 * pitch), torch.zeros_like(ink)
    ink_of_lines[lines] = ink[lines]
    (rows, _), wide = sheet_of(printed), sheet_of(small, 0.015)
    top, bottom = ((rows.start + row) / shrink for row in (lines.start, lines.stop))
    parts = (wide, ink), ((slice(math.floor(top), math.ceil(bottom)), wide[1]), ink_of_lines)
    for (name, redact), (lit, light) in product(REDACTIONS.items(), LIGHTS.items()):
        shares = []
        for (part, hidden), unedited in product(parts, (None, through_jpeg(small, QUALITY))):
            edit = small.clone()
            edit[part] = redact(edit[part], size / shrink)
            edit = through_jpeg(light(edit), QUALITY)
            result = as_floats(composite_edit(source, edit, unedited).pixels)
            shares.append(survival(result, edit, hidden, light(printed)))
        yield name, lit, max(shares)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="real photographs, as JPEG")
    parser.add_argument("--megapixels", type=float, default=24)
    parser.add_argument("--shrink", type=float, default=SHRINK, help="of the edit's sides")
    parser.add_argument("--seed", type=int, default=1000, help="settings were tuned below 100")
    options, rows = parser.parse_args(), dict[tuple[str, str], list[str]]()
    paths = random.Random(options.seed).choices(
        sorted(options.folder.glob("*.jpg")), k=len(PRINT_SIZES)
    )
    height = round((options.megapixels * 1e6 / 1.5) ** 0.5)
    for size, path in zip(PRINT_SIZES, paths, strict=True):
        photo = resized(read_photo(path), (height, height * 3 // 2))
        for name, lit, share in trials(photo, size, options.shrink, options.seed):
            rows.setdefault((name, lit), []).append(f"{share:.1%}")
    header = "Redaction", "Light", *(f"{size} px" for size in PRINT_SIZES)
    print(Report(table(header, [(*key, *cells) for key, cells in rows.items()])).markdown())


if __name__ == "__main__":
    main()
