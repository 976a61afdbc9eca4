"""Colour profiles: whatever a picture is converted to, its colours must look the same."""

import io
import struct
from contextlib import suppress
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

SRGB_PRIMARIES = {
    b"rXYZ": (28578, 14581, 912),
    b"gXYZ": (25241, 46981, 6362),
    b"bXYZ": (9376, 3972, 46799),
}
"""Under D50, in 65,536ths."""


def with_rgb_profile(image: Image.Image) -> tuple[Image.Image, bytes | None]:
    """Greys keep their levels and get a profile to match. Inks are converted to sRGB."""
    profile = image.info.get("icc_profile", b"")
    with suppress(Exception):  # Pillow refuses a profile that is absent, damaged or unsuitable.
        opened = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if profile[16:20] == b"RGB " and image.mode != "CMYK":
            return image, profile
        if profile[16:24] == b"GRAYXYZ ":
            return image, _spread_over_rgb(profile)
        srgb = ImageCms.createProfile("sRGB")
        return ImageCms.profileToProfile(image, opened, srgb, outputMode="RGB") or image, None
    return image, None


def converted(
    colours: NDArray[np.uint8], given: bytes | None, wanted: bytes | None
) -> NDArray[np.uint8]:
    """Height x width x RGB, from one profile to another. None is sRGB."""
    if given == wanted:
        return colours
    return np.asarray(_transform(given, wanted).apply(Image.fromarray(colours)))


@lru_cache(maxsize=4)
def _transform(given: bytes | None, wanted: bytes | None) -> ImageCms.ImageCmsTransform:
    ends = (io.BytesIO(end) if end else ImageCms.createProfile("sRGB") for end in (given, wanted))
    return ImageCms.buildTransform(next(ends), next(ends), "RGB", "RGB")


def _spread_over_rgb(grey: bytes) -> bytes:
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
