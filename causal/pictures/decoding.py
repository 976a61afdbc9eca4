"""Reading pictures as people save them: upright, at their own depth, and with their metadata."""

import io
import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms
from PIL.ExifTags import IFD, Base as Tag, Interop

from ..errors import CausalError, Unsupported
from .colour import Pixels, adobe_rgb, colour_model, spread_over_rgb, workable
from .formats import Stored, read_stored
from .metadata import EDITED, SOURCE_TYPE, Metadata, read_credits
from .source import FACTS_TEXT, Source
from .tensors import as_floats, to_bytes, turned_upright, without_hidden

ADOBE_RGB_INDEX = "R03"
"""How a camera that is set to Adobe RGB says so in EXIF."""


def read_source(data: bytes, name: str | Path) -> Source:
    """A picture file's bytes, upright, in RGB or RGBA of 8 or 16 bits."""
    source = read_with_hidden(data, name)
    return replace(source, pixels=without_hidden(source.pixels))


def read_with_hidden(data: bytes, name: str | Path) -> Source:
    """With the colours under its transparency, which only a mask may be read from."""
    try:
        stored = read_stored(data, str(name))
        about = Image.new("1", (1, 1))
        about.info = {key: value for key, value in stored.info.items() if value}
        colours, profile = _in_rgb(stored, about)
    except Unsupported as error:
        raise Unsupported(f"{name} {error}") from error
    except CausalError:
        raise
    except Exception as error:  # Decoders raise many kinds on a damaged file.
        reason = "" if isinstance(error, Image.UnidentifiedImageError) else f" ({error})"
        raise CausalError(
            f"{name} cannot be read as a picture{' '.join(reason.splitlines())}. Save it again as "
            "PNG, TIFF or JPEG."
        ) from error
    turn, credits, dpi = (
        1 if stored.is_upright else orientation(about),
        read_credits(about),
        _dpi(about),
    )
    pixels = colours if stored.alpha is None else np.dstack([colours, stored.alpha])
    if is_edited := credits.get(SOURCE_TYPE) == (EDITED,):
        del credits[SOURCE_TYPE]
    chunks, credited = tuple(stored.colour_chunks.items()), tuple(sorted(credits.items()))
    return Source(
        np.ascontiguousarray(turned_upright(pixels, turn)),
        Metadata(profile, is_edited, chunks, dpi[::-1] if dpi and turn >= 5 else dpi, credited),
        earlier=_facts(stored.info.get(FACTS_TEXT, "")),
    )


def _in_rgb(stored: Stored, about: Image.Image) -> tuple[Pixels, bytes | None]:
    """Greys keep their levels and get a profile to match. Inks and Lab are converted to sRGB."""
    colours, profile = stored.colours, about.info.get("icc_profile", b"")
    model = colour_model(profile)
    if stored.mode in ("L", "RGB"):
        spread = colours.repeat(3, -1) if stored.mode == "L" else colours
        if model == "RGB":
            return workable(spread, profile)
        if model != "GRAY":
            return spread, adobe_rgb() if _is_adobe_rgb(about) else None
        if profile[20:24] == b"XYZ ":
            return spread, spread_over_rgb(profile)
        colours, stored.mode = colours[..., :1], "L"
    levels = to_bytes(as_floats(colours))
    image = Image.frombytes(stored.mode, levels.shape[1::-1], levels.tobytes())
    if model == {"L": "GRAY"}.get(stored.mode, stored.mode):
        srgb = ImageCms.createProfile("sRGB")
        image = (
            ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
        )
    if stored.alpha is not None:
        stored.alpha = to_bytes(as_floats(stored.alpha))
    return np.asarray(image.convert("RGB")), profile if model == "RGB" else None


def _is_adobe_rgb(image: Image.Image) -> bool:
    with suppress(Exception):
        return image.getexif().get_ifd(IFD.Interop)[Interop.InteropIndex] == ADOBE_RGB_INDEX
    return False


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
        across, down = image.info.get("dpi") or _exif_dpi(image.getexif())
        if all(1 < each < 1e6 for each in (across, down)):  # A TIFF with none says 1.
            return round(float(across), 1), round(float(down), 1)
    return None


def _exif_dpi(exif: Image.Exif) -> list[float]:
    units_per_inch = {2: 1, 3: 2.54}[exif.get(Tag.ResolutionUnit, 2)]
    return [exif[tag] * units_per_inch for tag in (Tag.XResolution, Tag.YResolution)]
