"""How long does each format take on a 24 MP file, and do other programs flatten the PSD to our PNG?

python -m benchmarks.layers PHOTO [--bits 16]

The readers are ImageMagick and, if it is installed, GIMP. Both blend the layers themselves.
"""

import argparse
import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

import causal
from causal.choices import FORMATS
from causal.pictures.inputs import as_sources
from causal.pictures.source import Source
from causal.pictures.tensors import Pixels, as_floats, resize_pictures, to_levels
from causal.text.report import Report, table
from scripts.environment import find_magick

from .staged import Stage

SIZE, EDIT_SIZE = (4000, 6000), (832, 1248)


def flatten_by_magick(psd: Path) -> Pixels:
    """The first picture in a PSD is the stored flat one, which must not be used."""
    flat = psd.with_suffix(".magick.tif")
    steps = "-delete", "0", "-background", "none", "-flatten", "-compress", "none"
    subprocess.run([str(find_magick()), psd, *steps, flat], check=True)
    return as_sources(flat)[0].pixels


def flatten_by_gimp(psd: Path) -> Pixels:
    """Photoshop blends in the file's own gamma, which GIMP calls perceptual."""
    flat = psd.with_suffix(".gimp.tif")
    given, made = (json.dumps(str(path)) for path in (psd, flat))
    script = f"""(let* ((image (car (gimp-file-load RUN-NONINTERACTIVE {given} {given}))))
        (file-tiff-save RUN-NONINTERACTIVE image (car (gimp-image-flatten image))
            {made} {made} 0))"""
    command = "gimp-console", "-i", "-d", "-f", "-b", script, "-b", "(gimp-quit 0)"
    subprocess.run(command, check=True, capture_output=True)
    return as_sources(flat)[0].pixels


def large_edit(photo: Path, depth: type) -> tuple[Source, torch.Tensor]:
    """A lamp in the photograph at 24 MP with grain, and a tinted edit at 1 MP that removes it."""
    stage = Stage(resize_pictures(as_floats(as_sources(photo)[0].seen), EDIT_SIZE), "light")
    large = resize_pictures(stage.render().clamp(0, 1), SIZE)
    large += 0.01 * torch.randn(large.shape, generator=torch.Generator().manual_seed(0))
    edit = stage.render(None, None) * torch.tensor([1.03, 1, 0.97])
    return Source(to_levels(large, depth)), edit.clamp(0, 1)


def rows(result: Source, folder: Path) -> Iterator[tuple[str, str, str, str]]:
    seconds = {}
    for name, (ending, *_) in FORMATS.items():
        start, path = time.process_time(), folder / f"result{ending}"
        causal.save_picture(result, path)
        seconds[name] = time.process_time() - start
        took = f"{seconds[name]:.1f} ({seconds[name] / seconds['png']:.1f} x PNG)"
        gap = _gap(as_sources(path)[0].pixels, result.pixels) if name != "jpeg" else ""
        yield name, took, f"{path.stat().st_size / 1e6:.0f}", gap
    readers = {"ImageMagick": flatten_by_magick}
    readers |= {"GIMP": flatten_by_gimp} if shutil.which("gimp-console") else {}
    for name, flatten in readers.items():
        yield (
            f"psd, flattened by {name}",
            "",
            "",
            _gap(flatten(folder / "result.psd"), result.pixels),
        )


def _gap(read: Pixels, made: Pixels) -> str:
    return str(np.abs(read[..., :3].astype(np.int32) - made).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photo", type=Path)
    parser.add_argument("--bits", type=int, choices=(8, 16), default=8)
    given = parser.parse_args()
    photo, edit = large_edit(given.photo, np.uint8 if given.bits == 8 else np.uint16)
    result = causal.composite(photo, edit, change="things")
    with tempfile.TemporaryDirectory() as folder:
        header = "File", "CPU seconds", "MB", "Largest difference in levels"
        print(Report(table(header, [*rows(result, Path(folder))])).markdown())


if __name__ == "__main__":
    main()
