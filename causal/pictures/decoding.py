"""Reading pictures as people save them: upright, at their own depth, and with their metadata."""

import io
import json
import struct
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from PIL.ExifTags import Base as Tag
from PIL.PngImagePlugin import PngStream

from ..errors import CausalError
from .credits import EDITED, SOURCE_TYPE, read_credits
from .metadata import Metadata
from .profiles import with_rgb_profile
from .source import FACTS_TEXT, Pixels, Source
from .tensors import turned_upright

FORMATS = ["PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF"]
FORMATS += ["AVIF"] if ".avif" in Image.registered_extensions() else []
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")
COLOUR_CHUNKS = (b"cICP", b"sRGB", b"gAMA", b"cHRM")


def read_source(data: bytes, name: str | Path) -> Source:
    """A picture file's bytes, upright, in RGB or RGBA of 8 or 16 bits."""
    try:
        data, info, colour_chunks = _split_png(data)
        with Image.open(io.BytesIO(data), formats=FORMATS) as stored:
            tiff_turn = orientation(stored) if stored.format == "TIFF" else 1
            stored.load()  # A TIFF turns itself upright here, and drops its tag.
            stored.info |= info
            credits, dpi, turn = read_credits(stored), _dpi(stored), orientation(stored)
            image, profile = with_rgb_profile(stored)
            pixels = np.ascontiguousarray(turned_upright(_pixels(image, data, tiff_turn), turn))
    except ImportError as error:
        raise CausalError(f"{name} has 16 bits, which need PyAV. Run: pip install av") from error
    except Exception as error:  # Decoders raise many kinds on a damaged file.
        reason = "" if isinstance(error, Image.UnidentifiedImageError) else f" ({error})"
        raise CausalError(
            f"{name} cannot be read as a picture{reason}. Save it again as PNG or JPEG."
        ) from error
    if is_edited := credits.get(SOURCE_TYPE) == (EDITED,):
        del credits[SOURCE_TYPE]
    dpi = dpi[::-1] if dpi and max(turn, tiff_turn) >= 5 else dpi
    credited = tuple(sorted(credits.items()))
    metadata = Metadata(profile, is_edited, colour_chunks, dpi, credited)
    return Source(pixels, metadata, earlier=_facts(info.get(FACTS_TEXT, "")))


def _facts(text: str) -> dict[str, str]:
    with suppress(ValueError, AttributeError, RecursionError):
        return {name: value for name, value in json.loads(text).items() if isinstance(value, str)}
    return {}


def orientation(image: Image.Image) -> int:
    """Pillow's `exif_transpose` rewrites every tag, and fails on a damaged one."""
    with suppress(Exception):
        if (turn := image.getexif()[Tag.Orientation]) in range(1, 9):
            return int(turn)
    return 1


def _dpi(image: Image.Image) -> tuple[float, float] | None:
    with suppress(Exception):
        is_guessed = image.format in ("JPEG", "MPO") and not image.info.get("jfif_unit")  # As 72.
        across, down = (not is_guessed and image.info.get("dpi")) or _exif_dpi(image.getexif())
        if all(1 < each < 1e6 for each in (across, down)):  # Pillow gives 1 for a TIFF with none.
            return round(float(across), 1), round(float(down), 1)
    return None


def _exif_dpi(exif: Image.Exif) -> list[float]:
    units_per_inch = {2: 1, 3: 2.54}[exif.get(Tag.ResolutionUnit, 2)]
    return [exif[tag] * units_per_inch for tag in (Tag.XResolution, Tag.YResolution)]


def _split_png(data: bytes) -> tuple[bytes, dict[Any, Any], tuple[tuple[bytes, bytes], ...]]:
    """A PNG's pixels, Pillow's `info` and the colour chunks. One bad chunk would stop Pillow."""
    if not data.startswith(PNG_SIGNATURE):
        return data, {}, ()
    kept, colours, at = [PNG_SIGNATURE], dict[bytes, bytes](), len(PNG_SIGNATURE)
    stream = PngStream(file := io.BytesIO(data))
    while at + 12 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        chunk, start, at = data[at : at + size + 12], at + 8, at + size + 12
        if kind in PIXEL_CHUNKS:
            kept.append(chunk)
        elif zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:], "big"):
            colours |= {kind: chunk[8:-4]} if kind in COLOUR_CHUNKS else {}
            with suppress(Exception):
                stream.call(kind, file.seek(start), size)
    return b"".join(kept), stream.im_info, tuple(colours.items())


def _pixels(image: Image.Image, data: bytes, tiff_turn: int) -> Pixels:
    tags = getattr(image, "tag_v2", {})
    bits = data[24] if image.format == "PNG" else tags.get(Tag.BitsPerSample, (8,))[0]
    if image.mode[0] in "IF":
        return _deep_grey(image, bits, tags)
    if bits == 16 and image.mode in ("RGB", "RGBA"):
        return turned_upright(_deep_colour(image, data, tags), tiff_turn)
    return np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))


def _deep_colour(image: Image.Image, data: bytes, tags: Any) -> Pixels:
    """Pillow would cut these 16 bits to 8, so FFmpeg decodes them."""
    import av

    if Tag.TileWidth in tags:  # FFmpeg would scramble them, with no error.
        raise ValueError("its 16 bits are stored in tiles")
    decoder: Any = av.CodecContext.create(str(image.format).lower(), "r")
    (frame,) = decoder.decode(av.Packet(data)) + decoder.decode(None)
    pixels = frame.to_ndarray(format="rgba64le" if image.has_transparency_data else "rgb48le")
    if tags.get(Tag.ExtraSamples) == (1,):  # Photoshop multiplies the colours by their alpha.
        for row in pixels:
            row[:, :3] = (row[:, :3] * (65535 / row[:, 3:].clip(1))).round().clip(max=65535)
    return pixels


def _deep_grey(image: Image.Image, bits: int, tags: Any) -> Pixels:
    """Grey of more than 8 bits, which `convert` would clip."""
    grey = np.asarray(image)
    if image.mode == "F":
        white = 1
    elif bits == 32:  # Nothing says what white is, and programs put 8 or 16 bits here.
        white = 255 if grey.max() <= 255 else 65535
    else:
        white = 2**bits - 1
    if not 0 <= grey.min() <= grey.max() <= white:
        raise ValueError(f"its greys run from {grey.min():g} to {grey.max():g}, not 0 to {white}")
    levels = np.rint(grey * np.float32(65535 / white)).astype(np.uint16)
    channels = [~levels if tags.get(Tag.PhotometricInterpretation) == 0 else levels] * 3
    if "transparency" in image.info:
        channels.append((grey != image.info["transparency"]) * np.uint16(65535))
    return np.dstack(channels)
