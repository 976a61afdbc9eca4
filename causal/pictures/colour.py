"""Colour management, by LittleCMS. Models, editors and judges work in sRGB.

A photograph keeps its own numbers. It is converted on its way to them, and only the pixels that
they changed are converted back.

One ICC profile for RGB, from any of the ways in which a file declares its colours.
"""

import io
import struct
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ImageCms

from ..errors import Unsupported, needing

Pixels = NDArray[Any]
"""Height x width x RGB or RGBA: uint8, uint16, or float32 from 0 to 1."""

PIXELS_AT_ONCE = 2**18
RELATIVE_COLORIMETRIC = 1
NO_SHORT_CUTS = 0x100
"""LittleCMS's flag. Its short cut for 16 bits errs by 9 levels of 255 near the edge of a gamut."""
SAME_SPACE = 1
"""In levels of 255: the most by which the many profiles of sRGB differ."""


def codecs() -> Any:
    """The library that has LittleCMS at every depth, and the decoders of TIFF and 16-bit PNG."""
    with needing("imagecodecs"):
        import imagecodecs

    return imagecodecs


@lru_cache(maxsize=8)
def is_srgb(profile: bytes | None) -> bool:
    """None stands for sRGB."""
    if profile is None:
        return True
    cube = np.moveaxis(np.mgrid[:256:17, :256:17, :256:17], 0, -1).reshape(16, -1, 3)
    return bool(abs(_transformed(cube.astype(np.uint8), profile, None) - cube).max() <= SAME_SPACE)


def workable(pixels: Pixels, profile: bytes | None) -> tuple[Pixels, bytes | None]:
    """The same picture in a space that edits can return to.

    A scanner's profile may convert only one way, so its picture is put in sRGB. A profile that
    converts neither way is damaged, and is ignored.
    """

    def converts(given: bytes | None, wanted: bytes | None) -> bool:
        with suppress(RuntimeError):
            return _transformed(pixels[:1, :1, :3], given, wanted) is not None
        return False

    if profile is None or not converts(profile, None):
        return pixels, None
    return (
        (pixels, profile) if converts(None, profile) else (converted(pixels, profile, None), None)
    )


def converted(pixels: Pixels, given: bytes | None, wanted: bytes | None) -> Pixels:
    """From one profile to another, at the same depth and with the same alpha."""
    if given == wanted or (is_srgb(given) and is_srgb(wanted)):
        return pixels
    result = np.array(pixels, order="C")

    def convert(rows: slice) -> None:
        result[rows, :, :3] = _transformed(pixels[rows, :, :3], given, wanted)

    _in_strips(convert, pixels)
    return result


def returned(
    photo: Pixels, profile: bytes | None, before: Pixels, after: Pixels, kept: NDArray[np.uint8]
) -> Pixels:
    """An edit from `before` to `after`, which are in sRGB, carried over to the photograph.

    What sRGB could not hold of a colour is added back, as far as `kept` says, from 0 to 255, that
    the pixel still shows the photograph's own thing.
    """
    result = photo.copy()
    white = np.iinfo(photo.dtype).max if photo.dtype.kind == "u" else 1

    def carry_over(rows: slice) -> None:
        where = (before[rows] != after[rows]).any(-1)
        if not where.any():
            return
        own, old, new = (each[rows][where][None, :, :3] for each in (photo, before, after))
        made = _transformed(new, None, profile).astype(np.float32)
        if (clipped := ((old == 0) | (old == white)).any(-1)[0]).any():
            lost = own[:, clipped] - np.float32(_transformed(old[:, clipped], None, profile))
            made[:, clipped] += lost * (kept[rows][where][clipped, None] / np.float32(255))
        result[rows][where, :3] = (np.rint(made) if white > 1 else made)[0].clip(0, white)

    _in_strips(carry_over, photo)
    return result


def _transformed(colours: Pixels, given: bytes | None, wanted: bytes | None) -> Pixels:
    made = codecs().cms_transform(
        np.ascontiguousarray(colours),
        *(profile or codecs().cms_profile("srgb") for profile in (given, wanted)),
        colorspace="rgb",
        outcolorspace="rgb",
        planar=False,
        intent=RELATIVE_COLORIMETRIC,
        flags=0 if colours.dtype == np.uint8 else NO_SHORT_CUTS,
    )
    return made.clip(0, 1) if made.dtype.kind == "f" else made


def _in_strips(work: Callable[[slice], None], pixels: Pixels) -> None:
    step = max(1, PIXELS_AT_ONCE // pixels.shape[1])
    with ThreadPoolExecutor() as pool:
        list(pool.map(work, (slice(top, top + step) for top in range(0, len(pixels), step))))


SRGB_PRIMARIES = {
    b"rXYZ": (28578, 14581, 912),
    b"gXYZ": (25241, 46981, 6362),
    b"bXYZ": (9376, 3972, 46799),
}
"""Under D50, in 65,536ths."""
D65 = (0.3127, 0.329)
GAMUTS = {
    1: ("sRGB", (*D65, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)),
    5: ("PAL", (*D65, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06)),
    6: ("SMPTE C", (*D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07)),
    9: ("Rec. 2020", (*D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046)),
    11: ("DCI-P3", (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06)),
    12: ("Display P3", (*D65, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06)),
}
"""By their codes in ITU-T H.273: a name, and x and y of white, red, green and blue."""
GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}
"""By code. Screens show the other curves of ordinary pictures as they show sRGB's."""
HDR_CURVES = {16: "PQ", 18: "HLG"}
ADOBE_RGB = "Adobe RGB", (*D65, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06), 563 / 256
PNG_UNIT = 100_000


def colour_model(profile: bytes | None) -> str:
    """Such as RGB, GRAY or CMYK. It is empty for a profile that is absent or damaged."""
    with suppress(Exception):
        return ImageCms.ImageCmsProfile(io.BytesIO(profile or b"")).profile.xcolor_space.strip()
    return ""


def adobe_rgb() -> bytes:
    return _matrix_profile(*ADOBE_RGB)


def from_codes(gamut: int, curve: int) -> bytes | None:
    """For the codes of an AVIF, a HEIC or a PNG's cICP chunk. None is sRGB."""
    if curve in HDR_CURVES:
        raise Unsupported(
            f"is an HDR picture ({HDR_CURVES[curve]}), and models edit only the ordinary range. "
            "Export it with HDR output switched off."
        )
    name, points = GAMUTS.get(gamut, GAMUTS[1])
    is_srgb = name == "sRGB" and curve not in GAMMAS
    return None if is_srgb else _matrix_profile(name, points, GAMMAS.get(curve))


def from_png_chunks(chunks: Mapping[bytes, bytes], embedded: bytes | None) -> bytes | None:
    """In the order of precedence that the PNG standard gives."""
    if len(chunks.get(b"cICP", b"")) == 4:
        return from_codes(*chunks[b"cICP"][:2])
    if embedded or b"sRGB" in chunks:
        return embedded
    gamma = PNG_UNIT / (int.from_bytes(chunks.get(b"gAMA", b""), "big") or PNG_UNIT / 2.2)
    points = GAMUTS[1][1]
    if len(chunks.get(b"cHRM", b"")) == 32:
        points = tuple(each / PNG_UNIT for each in struct.unpack(">8I", chunks[b"cHRM"]))
    is_srgb_curve = abs(gamma - 2.2) < 0.01  # The standard has sRGB files declare this gamma.
    if is_srgb_curve and np.allclose(points, GAMUTS[1][1], atol=0.002):
        return None
    with suppress(RuntimeError):  # LittleCMS refuses points that span no colours.
        return _matrix_profile("From the PNG", points, gamma)
    return None


def _matrix_profile(name: str, points: Sequence[float], gamma: float | None) -> bytes:
    """With no gamma, it has sRGB's curve."""
    x = np.linspace(0, 1, 1024)
    table = np.where(x <= 0.04045, x / 12.92, ((x + 0.055) / 1.055) ** 2.4)
    curve = {"gamma": gamma} if gamma else {"transferfunction": np.uint16(np.rint(65535 * table))}
    xyy = np.insert(np.reshape(points, (4, 2)), 2, 1, axis=1).ravel().tolist()
    made = codecs().cms_profile("rgb", whitepoint=xyy[:3], primaries=xyy[3:], **curve)
    # LittleCMS writes a stock name, and the time, which would make equal profiles differ.
    stock = "RGB built-in"
    made = made.replace(stock.encode("utf-16-be"), name.ljust(len(stock)).encode("utf-16-be"))
    return made[:24] + struct.pack(">3H6x", 2020, 1, 1) + made[36:]


def spread_over_rgb(grey: bytes) -> bytes:
    """A monitor's profile that has this grey profile's tone curve in each channel (ICC.1, 7.3)."""
    entries = struct.iter_unpack(
        ">4s2I", grey[132 : 132 + 12 * int.from_bytes(grey[128:132], "big")]
    )
    own = {name: grey[start : start + size] for name, start, size in entries}
    tags = {name: own[name] for name in (b"desc", b"cprt", b"wtpt") if name in own}
    tags |= dict.fromkeys((b"rTRC", b"gTRC", b"bTRC"), own[b"kTRC"])
    tags |= {name: struct.pack(">4s4x3I", b"XYZ ", *xyz) for name, xyz in SRGB_PRIMARIES.items()}
    table, body, start = struct.pack(">I", len(tags)), b"", 132 + 12 * len(tags)
    for name, tag in tags.items():
        table += struct.pack(">4s2I", name, start + len(body), len(tag))
        body += tag + bytes(-len(tag) % 4)
    header = struct.pack(">I8s8s64s44x", start + len(body), grey[4:12], b"mntrRGB ", grey[20:84])
    return header + table + body
