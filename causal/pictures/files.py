"""Loading pictures, writing files safely, and PNGs with credits but no private metadata."""

import errno
import io
import json
import os
import re
import struct
import uuid
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np
import torch
from PIL import Image
from PIL.ExifTags import IFD, Base as Tag
from PIL.PngImagePlugin import PngInfo, putchunk
from torch import Tensor

from ..errors import CausalError
from ..text.files import retry_if_locked
from .decoding import ADOBE_RGB_INDEX, PNG_SIGNATURE, exif_orientation, read_source
from .masks import faint_mask_warning, mask_from_alpha
from .metadata import FIELDS, Metadata, to_exif, to_xmp
from .source import FACTS_KEY, Source, as_batch
from .tensors import as_picture, clear_hidden_colours, strips, to_uint8

_JPEG_MARKER = re.compile(rb"\xff[^\0\xd0-\xd8\xff]")
# The segments that hold pixels, the resolution and colours.
_JPEG_KEPT = re.compile(rb"(?s)\xff([\xc0-\xdf]|\xe0\0\x10JFIF|\xe2..ICC_PROFILE|\xee\0\x0eAdobe)")
_WRITE_ADVICE = {
    errno.EACCES: "Close any program that has it open, or choose a folder that is yours",
    errno.ENOSPC: "Make room, or choose another folder",
    errno.ENAMETOOLONG: "Use a shorter name",
}


def load_picture(path: str | Path) -> Tensor:
    """Load a picture file as a batch of one, upright, in RGB or RGBA. It carries its metadata."""
    return as_batch([read_source(read_bytes(Path(path)), path)])


def load_mask(path: Path) -> Tensor:
    """Load a mask as a batch of one. It may be white on black, or in the file's transparency."""
    picture = as_picture(read_source(read_bytes(path), path, keep_hidden=True).pixels)
    has_alpha = picture.shape[-1] == 4 and picture[..., 3].min() < 1
    mask = mask_from_alpha(picture, f"The mask {path}") if has_alpha else picture[..., :3].mean(-1)
    if warning := faint_mask_warning(mask, f"The mask {path}"):
        raise CausalError(warning)
    return mask


def read_bytes(path: Path) -> bytes:
    """Read a file, or raise a CausalError that says why it cannot be read."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise CausalError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def atomic_write(path: Path, data: bytes | Iterable[bytes]) -> None:
    """Write beside the path and then rename, so that a crash leaves the old file or the new."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            os.fsync(file.fileno())
        retry_if_locked(partial.replace, path)
    except OSError as error:
        raise write_error(path, error) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def write_error(path: Path, error: OSError) -> CausalError:
    """The error to show for a failed write, with advice that fits its cause."""
    advice = _WRITE_ADVICE.get(error.errno or 0, "Choose another folder")
    return CausalError(f"{path} cannot be written: {error.strerror}. {advice}.")


def encode_png(picture: Tensor | Source, texts: Mapping[str, str] | None = None) -> bytes:
    """Encode a picture with its metadata, facts and `texts`. Unlike Pillow, this writes 16 bits."""
    source = picture if isinstance(picture, Source) else Source.of(picture)
    (height, width), is_deep = source.size, source.pixels.dtype == np.uint16
    # Grain does not repeat, so a search for more than runs takes long and gains nothing.
    file, packer = io.BytesIO(), zlib.compressobj(strategy=zlib.Z_RLE)
    file.write(PNG_SIGNATURE)
    header = (width, height, 16 if is_deep else 8, 6 if source.has_alpha else 2)
    putchunk(file, b"IHDR", struct.pack(">2I2B3x", *header))
    facts = {FACTS_KEY: json.dumps(source.shows)} if source.shows else {}
    _write_png_metadata(file, source.metadata, {**facts, **(texts or {})})
    for rows in strips(source.size):
        strip = clear_hidden_colours(source.pixels[rows])
        strip = to_uint8(torch.tensor(strip)) if strip.dtype.kind == "f" else strip
        levels = strip.astype(">u2" if is_deep else "u1", order="C").view("u1")
        steps = np.diff(levels, axis=1, prepend=np.uint8(0)).reshape(len(strip), -1)
        if packed := packer.compress(np.insert(steps, 0, 1, axis=1).data):  # PNG's Sub filter.
            putchunk(file, b"IDAT", packed)
    putchunk(file, b"IDAT", packer.flush())
    putchunk(file, b"IEND")
    return file.getvalue()


def add_png_texts(data: bytes, texts: Mapping[str, str]) -> bytes:
    """Add text chunks to a PNG from `encode_png`, without compressing its pixels again."""
    file, after_header = io.BytesIO(), len(PNG_SIGNATURE) + 25
    _write_png_metadata(file, Metadata(), texts)
    return b"".join([data[:after_header], file.getvalue(), memoryview(data)[after_header:]])


def _write_png_metadata(file: IO[bytes], metadata: Metadata, texts: Mapping[str, str]) -> None:
    info, credits = PngInfo(), metadata.marked_credits
    for kind, data in metadata.colour_chunks:
        info.add(kind, data)
    if metadata.profile:
        info.add(b"iCCP", b"ICC Profile\0\0" + zlib.compress(metadata.profile))
    if metadata.dpi:
        info.add(b"pHYs", struct.pack(">2IB", *(round(each / 0.0254) for each in metadata.dpi), 1))
    if exif := to_exif(credits):
        info.add(b"eXIf", exif.tobytes().removeprefix(b"Exif\0\0"))
    if credits:
        info.add_itxt("XML:com.adobe.xmp", to_xmp(credits))
    named = {key: "; ".join(values) for name, values in credits if (key := FIELDS[name].png)}
    for key, text in {**named, **texts}.items():
        info.add_text(key, text)
    for kind, data, *_ in info.chunks:
        putchunk(file, kind, data)


def strip_private_metadata(data: bytes, name: str | Path) -> tuple[bytes, str]:
    """Copy a picture file with only what `read_source` reads, so no GPS. Returns the suffix too.

    A JPEG keeps its compressed pixels and its orientation tag. Anything else becomes a PNG.
    """
    source = read_source(data, name)
    if data.startswith(b"\xff\xd8"):
        with suppress(OverflowError):  # Credits may be too long for a segment.
            return b"".join(_public_jpeg_segments(data, source.metadata)), ".jpg"
    return encode_png(source), ".png"


def _public_jpeg_segments(data: bytes, metadata: Metadata) -> Iterator[bytes]:
    """It stops at the picture's end, after which phones put previews and films."""
    exif, xmp = to_exif(metadata.credits), to_xmp(metadata.marked_credits).encode()
    exif[Tag.Orientation] = turn = exif_orientation(Image.open(io.BytesIO(data)))
    if metadata.profile and b"ICC_PROFILE\0" not in data:  # The camera said so only in EXIF.
        exif[IFD.Exif] = {Tag.ColorSpace: 0xFFFF, IFD.Interop: {1: ADOBE_RGB_INDEX}}
    if metadata.dpi:
        exif[Tag.XResolution], exif[Tag.YResolution] = metadata.dpi[:: -1 if turn >= 5 else 1]
        exif[Tag.ResolutionUnit] = 2
    yield b"\xff\xd8"
    for segment in (exif.tobytes(), b"http://ns.adobe.com/xap/1.0/\0" + xmp):
        yield b"\xff\xe1" + (len(segment) + 2).to_bytes(2, "big") + segment
    end = 2
    while (marker := _JPEG_MARKER.search(data, end)) and marker[0] != b"\xff\xd9":
        end = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2], "big")
        if marker[0] == b"\xff\xda":  # A scan's pixels run on to the next marker.
            end = after.start() if (after := _JPEG_MARKER.search(data, end)) else len(data)
        if _JPEG_KEPT.match(data, marker.start()):
            yield data[marker.start() : end]
    yield b"\xff\xd9"
