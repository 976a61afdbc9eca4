"""Colour management by LittleCMS, and ICC profiles for the ways that files declare their colours.

Models, editors and judges work in sRGB. A photograph keeps its own numbers: it is converted on its
way to them, and only the pixels that they changed are converted back. A profile of None is sRGB.
"""

import io
import struct
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import ImageCms
from torch import Tensor

from ..errors import UnsupportedFileError, requires
from .tensors import BACKDROP, Pixels, strips, white_level

_RELATIVE_COLORIMETRIC = 1
_NO_OPTIMIZE = 0x100  # LittleCMS's short cut for 16 bits errs by 9 of 255 near a gamut's edge.
_D65 = (0.3127, 0.329)
_GAMUTS = {  # By code in ITU-T H.273: a name, and x and y of white, red, green and blue.
    1: ("sRGB", (*_D65, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)),
    5: ("PAL", (*_D65, 0.64, 0.33, 0.29, 0.6, 0.15, 0.06)),
    6: ("SMPTE C", (*_D65, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07)),
    9: ("Rec. 2020", (*_D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046)),
    11: ("DCI-P3", (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06)),
    12: ("Display P3", (*_D65, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06)),
}
_GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}  # By code. Screens show other curves as sRGB's.
_HDR_CURVES = {16: "PQ", 18: "HLG"}
_PNG_UNIT = 100_000
_SRGB_PRIMARIES = {  # Under D50, in 65,536ths.
    b"rXYZ": (28578, 14581, 912),
    b"gXYZ": (25241, 46981, 6362),
    b"bXYZ": (9376, 3972, 46799),
}


def load_imagecodecs() -> Any:
    """Import the library that has LittleCMS at every depth, and decodes TIFF and 16-bit PNG."""
    with requires("imagecodecs"):
        import imagecodecs
    return imagecodecs


def to_rgb(pictures: Tensor) -> Tensor:
    """What a model sees: three channels of sRGB, in front of the backdrop, with no metadata."""
    profile = getattr(getattr(pictures, "metadata", None), "profile", None)
    pictures = pictures.as_subclass(Tensor).float().cpu()
    colours = pictures[..., :3] if pictures.shape[-1] >= 3 else pictures[..., :1]
    colours = colours.expand(*pictures.shape[:-1], 3)
    if not is_srgb(profile):
        rows = colours.detach().reshape(-1, *colours.shape[-2:]).numpy()
        colours = torch.from_numpy(convert_colours(rows, profile, None)).view(colours.shape)
    if pictures.shape[-1] == 4 and pictures[..., 3].min() < 1:
        return BACKDROP + pictures[..., 3:] * (colours - BACKDROP)
    return colours


@lru_cache(maxsize=8)
def is_srgb(profile: bytes | None) -> bool:
    """Whether the profile is within 1 of 255 of sRGB, as the many profiles of sRGB all are."""
    if profile is None:
        return True
    cube = np.moveaxis(np.mgrid[:256:17, :256:17, :256:17], 0, -1).reshape(16, -1, 3)
    return bool(abs(_transform(cube.astype(np.uint8), profile, None) - cube).max() <= 1)


def in_working_space(pixels: Pixels, profile: bytes | None) -> tuple[Pixels, bytes | None]:
    """The same picture and its profile, in a space that edits can be converted back to.

    A scanner's profile may convert only one way, so its picture is put in sRGB. A profile that
    converts neither way is damaged, and is ignored.
    """

    def converts(given: bytes | None, wanted: bytes | None) -> bool:
        with suppress(RuntimeError):
            return _transform(pixels[:1, :1, :3], given, wanted) is not None
        return False

    if profile is None or not converts(profile, None):
        return pixels, None
    if converts(None, profile):
        return pixels, profile
    return convert_colours(pixels, profile, None), None


def convert_colours(pixels: Pixels, given: bytes | None, wanted: bytes | None) -> Pixels:
    """Convert from one profile to another, at the same depth and with the same alpha."""
    if given == wanted or (is_srgb(given) and is_srgb(wanted)):
        return pixels
    result = np.array(pixels, order="C")

    def convert(rows: slice) -> None:
        result[rows, :, :3] = _transform(pixels[rows, :, :3], given, wanted)

    _for_each_strip(convert, pixels)
    return result


def return_to_profile(
    photo: Pixels, profile: bytes | None, before: Pixels, after: Pixels, kept: NDArray[np.uint8]
) -> Pixels:
    """Apply an edit from `before` to `after`, which are in sRGB, to the photograph's own numbers.

    What sRGB could not hold of a colour is added back, as far as `kept` says, from 0 to 255, that
    the pixel still shows the photograph's own thing.
    """
    result, white = photo.copy(), white_level(photo.dtype)

    def convert(rows: slice) -> None:
        if not (where := (before[rows] != after[rows]).any(-1)).any():
            return
        own, old, new = (each[rows][where][None, :, :3] for each in (photo, before, after))
        made = _transform(new, None, profile).astype(np.float32)
        if (clipped := ((old == 0) | (old == white)).any(-1)[0]).any():
            lost = own[:, clipped] - np.float32(_transform(old[:, clipped], None, profile))
            made[:, clipped] += lost * (kept[rows][where][clipped, None] / np.float32(255))
        result[rows][where, :3] = (np.rint(made) if white > 1 else made)[0].clip(0, white)

    _for_each_strip(convert, photo)
    return result


def _transform(colours: Pixels, given: bytes | None, wanted: bytes | None) -> Pixels:
    codecs = load_imagecodecs()
    made = codecs.cms_transform(
        np.ascontiguousarray(colours),
        *(profile or codecs.cms_profile("srgb") for profile in (given, wanted)),
        colorspace="rgb",
        outcolorspace="rgb",
        planar=False,
        intent=_RELATIVE_COLORIMETRIC,
        flags=0 if colours.dtype == np.uint8 else _NO_OPTIMIZE,
    )
    return made.clip(0, 1) if made.dtype.kind == "f" else made


def _for_each_strip(work: Callable[[slice], None], pixels: Pixels) -> None:
    with ThreadPoolExecutor() as pool:
        list(pool.map(work, strips(pixels.shape, 2**18)))


def colour_model(profile: bytes | None) -> str:
    """The profile's colour model, such as RGB, GRAY or CMYK. Empty if it is absent or damaged."""
    with suppress(Exception):
        return ImageCms.ImageCmsProfile(io.BytesIO(profile or b"")).profile.xcolor_space.strip()
    return ""


def adobe_rgb() -> bytes:
    """An ICC profile of Adobe RGB (1998)."""
    return _matrix_profile("Adobe RGB", (*_D65, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06), 563 / 256)


def profile_from_cicp(gamut: int, curve: int) -> bytes | None:
    """The profile for the H.273 codes of an AVIF, a HEIC or a PNG. HDR is refused."""
    if curve in _HDR_CURVES:
        raise UnsupportedFileError(
            f"is an HDR picture ({_HDR_CURVES[curve]}), and models edit only the ordinary range. "
            "Export it with HDR output switched off."
        )
    (name, points), gamma = _GAMUTS.get(gamut, _GAMUTS[1]), _GAMMAS.get(curve)
    return None if name == "sRGB" and gamma is None else _matrix_profile(name, points, gamma)


def profile_from_png(chunks: Mapping[bytes, bytes], embedded: bytes | None) -> bytes | None:
    """The profile that a PNG's colour chunks declare, in the standard's order of precedence."""
    if len(chunks.get(b"cICP", b"")) == 4:
        return profile_from_cicp(*chunks[b"cICP"][:2])
    if embedded or b"sRGB" in chunks:
        return embedded
    gamma = _PNG_UNIT / (int.from_bytes(chunks.get(b"gAMA", b""), "big") or _PNG_UNIT / 2.2)
    points = srgb = _GAMUTS[1][1]
    if len(chunks.get(b"cHRM", b"")) == 32:
        points = tuple(each / _PNG_UNIT for each in struct.unpack(">8I", chunks[b"cHRM"]))
    # The standard has sRGB files declare a gamma of 2.2.
    if abs(gamma - 2.2) >= 0.01 or not np.allclose(points, srgb, atol=0.002):
        with suppress(RuntimeError):  # LittleCMS refuses points that span no colours.
            return _matrix_profile("From the PNG", points, gamma)
    return None


def profile_from_grey(grey: bytes) -> bytes:
    """An RGB monitor profile with this grey profile's tone curve in each channel (ICC.1, 7.3)."""
    directory = grey[132 : 132 + 12 * int.from_bytes(grey[128:132], "big")]
    own = {name: grey[at : at + size] for name, at, size in struct.iter_unpack(">4s2I", directory)}
    tags = {name: own[name] for name in (b"desc", b"cprt", b"wtpt") if name in own}
    tags |= dict.fromkeys((b"rTRC", b"gTRC", b"bTRC"), own[b"kTRC"])
    tags |= {name: struct.pack(">4s4x3I", b"XYZ ", *xyz) for name, xyz in _SRGB_PRIMARIES.items()}
    table, body, start = struct.pack(">I", len(tags)), b"", 132 + 12 * len(tags)
    for name, tag in tags.items():
        table += struct.pack(">4s2I", name, start + len(body), len(tag))
        body += tag + bytes(-len(tag) % 4)
    header = struct.pack(">I8s8s64s44x", start + len(body), grey[4:12], b"mntrRGB ", grey[20:84])
    return header + table + body


def _matrix_profile(name: str, points: Sequence[float], gamma: float | None) -> bytes:
    """With no gamma, it has sRGB's curve."""
    x = np.linspace(0, 1, 1024)
    table = np.where(x <= 0.04045, x / 12.92, ((x + 0.055) / 1.055) ** 2.4)
    curve = {"gamma": gamma} if gamma else {"transferfunction": np.uint16(np.rint(65535 * table))}
    xyy = np.insert(np.reshape(points, (4, 2)), 2, 1, axis=1).ravel().tolist()
    made = load_imagecodecs().cms_profile("rgb", whitepoint=xyy[:3], primaries=xyy[3:], **curve)
    # LittleCMS writes a stock name, and the time, which would make equal profiles differ.
    stock = "RGB built-in"
    made = made.replace(stock.encode("utf-16-be"), name.ljust(len(stock)).encode("utf-16-be"))
    return made[:24] + struct.pack(">3H6x", 2020, 1, 1) + made[36:]
