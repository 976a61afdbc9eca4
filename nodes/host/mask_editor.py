"""Finds the original of a picture that the mask editor saved, and puts the paint on that.

The editor's copy has 8 bits, the mask for alpha, no metadata and no rotation tag, and the browser
has converted it to sRGB. Nothing in it names the original, so that is found by its pixels. Beside
clipspace-painted-masked-N.png lie clipspace-mask-N.png, which is the picture without any colour
painted on it, and clipspace-paint-N.png, which is that colour alone.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ...causal.pictures.colour import convert_colours
from ...causal.pictures.decoding import PILLOW_FORMATS, exif_orientation, read_source
from ...causal.pictures.files import read_bytes
from ...causal.pictures.listing import PICTURE_SUFFIXES
from ...causal.pictures.source import Pixels, Source
from ...causal.pictures.tensors import STRIP_ROWS, apply_orientation, white_level
from .files import input_folder, is_input

PREFIX = "clipspace-"
MERGED = "clipspace-painted-masked-"
FORMATS = [*PILLOW_FORMATS, "TIFF"]
MAX_SEARCHED_FILES = 500
"""How many of the input folder's newest pictures may be the original."""
BROWSER_ERROR = 4
"""In levels of 255. Chromium's conversion of a profile came within 1 of LittleCMS's."""
SAMPLED = np.s_[::37, ::37]


class Original(NamedTuple):
    """A file as it really is, with how Load Image's picture of it differs."""

    source: Source
    turn: int = 1
    """The EXIF orientation that Load Image's picture and mask still need."""
    is_converted: bool = False
    """Whether Load Image's picture is in sRGB, and no longer in the source's profile."""


def is_painted(path: Path) -> bool:
    """Whether the mask editor saved this file."""
    return path.name.startswith(PREFIX)


def find_original(copy: Path) -> Original | None:
    """Find a painted copy's original, and add any colour, turn or flip made in the editor."""
    plain = _layer(copy, "mask")
    plain = _rgba(copy) if plain is None else plain
    for file in _candidate_files(plain):
        with suppress(Exception):  # The folder may hold any kind of damaged file.
            if found := _match(file, plain):
                return _painted(found, copy)
    return None


def _rgba(path: Path) -> Pixels:
    with Image.open(path, formats=FORMATS) as image:
        return np.asarray(image.convert("RGBA"))


def _layer(copy: Path, kind: str) -> Pixels | None:
    path = copy.with_name(copy.name.replace(MERGED, f"{PREFIX}{kind}-"))
    return _rgba(path) if path != copy and is_input(path) else None


def _candidate_files(plain: Pixels) -> list[Path]:
    """List the input files of this size, those with the closest transparency first.

    A cut-out and its whole photograph may have the same colours, but the mask starts from alpha.
    """
    mask, misfits = plain[SAMPLED][..., 3], {}
    for file in _newest_inputs():
        with suppress(Exception), Image.open(file, formats=FORMATS) as image:
            if sorted(image.size) == sorted(plain.shape[:2]):
                has_alpha = image.has_transparency_data and image.size == plain.shape[1::-1]
                alpha = _rgba(file)[SAMPLED][..., 3] if has_alpha else 255
                misfits[file] = np.count_nonzero(mask != alpha)
    return sorted(misfits, key=misfits.__getitem__)


def _newest_inputs() -> list[Path]:
    files = (path for path in input_folder().rglob("*") if path.suffix.lower() in PICTURE_SUFFIXES)
    usable = (path for path in files if not is_painted(path) and is_input(path))
    return sorted(usable, key=lambda path: -path.stat().st_mtime)[:MAX_SEARCHED_FILES]


def _match(file: Path, plain: Pixels) -> Original | None:
    """Every pixel must agree, or an earlier version of the picture could take its place."""
    with Image.open(file, formats=FORMATS) as image:
        stored = np.asarray(image.convert("RGB"))
        tag, own_profile = exif_orientation(image), image.info.get("icc_profile")
    for shown, profile in _views(own_profile):
        if _agree(apply_orientation(stored, shown), plain[..., :3], profile):
            source = read_source(read_bytes(file), file.name)
            if shown == 1:
                return Original(source, tag)
            unturned = apply_orientation(source.pixels, {6: 8, 8: 6}.get(tag, tag))
            return Original(replace(source, pixels=apply_orientation(unturned, shown)))
    return None


def _views(profile: bytes | None) -> Iterator[tuple[int, bytes | None]]:
    """Each orientation in which the editor may have saved a picture, and from which profile."""
    for turn in range(1, 9):
        yield turn, None
        if profile and profile[16:20] == b"RGB ":
            yield turn, profile


def _agree(stored: Pixels, shown: Pixels, profile: bytes | None) -> bool:
    def is_close(part: tuple[slice, ...]) -> bool:
        own = convert_colours(stored[part], profile, None)
        return bool(np.abs(own.astype(np.int16) - shown[part]).max() <= limit)

    if stored.shape != shown.shape:
        return False
    limit = BROWSER_ERROR if profile else 0
    strips = ((slice(top, top + STRIP_ROWS),) for top in range(0, len(stored), STRIP_ROWS))
    return is_close(SAMPLED) and all(map(is_close, strips))


def _painted(original: Original, copy: Path) -> Original:
    source, layer = original.source, _layer(copy, "paint")
    pixels, profile = np.array(source.pixels, order="C"), source.metadata.profile
    white = white_level(pixels.dtype)
    if layer is not None and layer[..., 3].any():
        layer = apply_orientation(layer, original.turn)
        where = layer[..., 3] > 0
        colour = convert_colours(layer[where][None, :, :3], None, profile)[0] / np.float32(255)
        opacity = layer[where][:, 3:] / np.float32(255)
        pixels[where, :3] = np.rint(opacity * colour * white + (1 - opacity) * pixels[where, :3])
    seen = apply_orientation(_rgba(copy), original.turn)[SAMPLED][..., :3]
    own = pixels[SAMPLED][..., :3] / white * 255
    as_it_is, as_srgb = (
        np.abs(own - x).mean() for x in (seen, convert_colours(seen, None, profile))
    )
    return Original(replace(source, pixels=pixels), original.turn, bool(as_srgb < as_it_is))
