"""Picture files on disk, which are written whole or not at all.

Writing pictures with what they came with, and with nothing that tells where they were taken.
"""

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

import numpy as np
import torch
from PIL import Image
from PIL.ExifTags import IFD, Base as Tag
from PIL.PngImagePlugin import PngInfo, putchunk
from torch import Tensor

from ..errors import CausalError
from ..text.files import patiently
from .decoding import ADOBE_RGB_INDEX, orientation, read_source, read_with_hidden
from .formats import PNG_SIGNATURE
from .masks import faintness, mask_in_alpha
from .metadata import EDITED, FIELDS, SOURCE_TYPE, Credits, Metadata, as_exif, as_xmp
from .source import FACTS_TEXT, Source, as_batch
from .tensors import STRIP, as_floats, to_bytes, without_hidden

JPEG_MARKER = re.compile(rb"\xff[^\0\xd0-\xd8\xff]")
JPEG_KEPT = re.compile(rb"(?s)\xff([\xc0-\xdf]|\xe0\0\x10JFIF|\xe2..ICC_PROFILE|\xee\0\x0eAdobe)")
"""The segments that hold pixels, the resolution and colours."""


def png(picture: Tensor | Source, texts: Mapping[str, str] | None = None) -> bytes:
    """With its facts, and in 16 bits if the picture has them, which Pillow cannot write."""
    source = picture if isinstance(picture, Source) else Source.of(picture)
    (height, width), is_deep = source.size, source.pixels.dtype == np.uint16
    # Grain does not repeat, so a search for more than runs takes long and gains nothing.
    file, packer = io.BytesIO(), zlib.compressobj(strategy=zlib.Z_RLE)
    file.write(PNG_SIGNATURE)
    header = (width, height, 16 if is_deep else 8, 6 if source.has_alpha else 2)
    putchunk(file, b"IHDR", struct.pack(">2I2B3x", *header))
    facts = {FACTS_TEXT: json.dumps(source.shows)} if source.shows else {}
    for kind, data, *_ in _png_info(source.metadata, {**facts, **(texts or {})}).chunks:
        putchunk(file, kind, data)
    for top in range(0, height, STRIP):
        strip = without_hidden(source.pixels[top : top + STRIP])
        strip = to_bytes(torch.tensor(strip)) if strip.dtype.kind == "f" else strip
        levels = strip.astype(">u2" if is_deep else "u1", order="C").view("u1")
        steps = np.diff(levels, axis=1, prepend=np.uint8(0)).reshape(len(strip), -1)
        if packed := packer.compress(np.insert(steps, 0, 1, axis=1).data):  # PNG's Sub filter.
            putchunk(file, b"IDAT", packed)
    putchunk(file, b"IDAT", packer.flush())
    putchunk(file, b"IEND")
    return file.getvalue()


def with_texts(data: bytes, texts: Mapping[str, str]) -> bytes:
    """One of our own PNGs with further texts. Its pixels are not packed again."""
    file, after_header = io.BytesIO(), len(PNG_SIGNATURE) + 25
    for kind, text, *_ in _png_info(Metadata(), texts).chunks:
        putchunk(file, kind, text)
    return b"".join([data[:after_header], file.getvalue(), memoryview(data)[after_header:]])


def _png_info(metadata: Metadata, texts: Mapping[str, str]) -> PngInfo:
    info, credits = PngInfo(), _marked_credits(metadata)
    for kind, data in metadata.colour_chunks:
        info.add(kind, data)
    if metadata.profile:
        info.add(b"iCCP", b"ICC Profile\0\0" + zlib.compress(metadata.profile))
    if metadata.dpi:
        info.add(b"pHYs", struct.pack(">2IB", *(round(each / 0.0254) for each in metadata.dpi), 1))
    if exif := as_exif(credits):
        info.add(b"eXIf", exif.tobytes().removeprefix(b"Exif\0\0"))
    if credits:
        info.add_itxt("XML:com.adobe.xmp", as_xmp(credits))
    named = {key: "; ".join(values) for name, values in credits if (key := FIELDS[name].png)}
    for key, text in {**named, **texts}.items():
        info.add_text(key, text)
    return info


def _marked_credits(metadata: Metadata) -> Credits:
    mark = {SOURCE_TYPE: (EDITED,)} if metadata.is_edited else {}
    return tuple((dict(metadata.credits) | mark).items())


def without_place(data: bytes, name: str | Path) -> tuple[bytes, str]:
    """A copy of a picture file that holds only what `read_source` reads, and the copy's ending.

    A JPEG keeps its compressed pixels and its rotation tag. Anything else becomes a PNG.
    """
    source = read_source(data, name)
    if data.startswith(b"\xff\xd8"):
        with suppress(OverflowError):  # Credits may be too long for a segment.
            return b"".join(_jpeg_without_place(data, source.metadata)), ".jpg"
    return png(source), ".png"


def _jpeg_without_place(data: bytes, metadata: Metadata) -> Iterator[bytes]:
    """It stops at the picture's end, after which phones put previews and films."""
    exif, xmp = as_exif(metadata.credits), as_xmp(_marked_credits(metadata)).encode()
    exif[Tag.Orientation] = turn = orientation(Image.open(io.BytesIO(data)))
    if metadata.profile and b"ICC_PROFILE\0" not in data:  # The camera said so only in EXIF.
        exif[IFD.Exif] = {Tag.ColorSpace: 0xFFFF, IFD.Interop: {1: ADOBE_RGB_INDEX}}
    if metadata.dpi:
        exif[Tag.XResolution], exif[Tag.YResolution] = metadata.dpi[:: -1 if turn >= 5 else 1]
        exif[Tag.ResolutionUnit] = 2
    yield b"\xff\xd8"
    for segment in (exif.tobytes(), b"http://ns.adobe.com/xap/1.0/\0" + xmp):
        yield b"\xff\xe1" + (len(segment) + 2).to_bytes(2, "big") + segment
    end = 2
    while (marker := JPEG_MARKER.search(data, end)) and marker[0] != b"\xff\xd9":
        end = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2], "big")
        if marker[0] == b"\xff\xda":  # A scan's pixels run on to the next marker.
            end = after.start() if (after := JPEG_MARKER.search(data, end)) else len(data)
        if JPEG_KEPT.match(data, marker.start()):
            yield data[marker.start() : end]
    yield b"\xff\xd9"


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise CausalError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def load_picture(path: str | Path) -> Tensor:
    """A picture file as a batch of one, upright, in RGB or RGBA. It carries its metadata."""
    return as_batch([read_source(read_bytes(Path(path)), path)])


def load_mask(path: Path) -> Tensor:
    """White on black, as a batch of one. The file may also have its mask in its transparency."""
    picture = as_floats(read_with_hidden(read_bytes(path), path).pixels[None])
    mask = picture[..., :3].mean(-1)
    if picture.shape[-1] == 4 and picture[..., 3].min() < 1:
        mask = mask_in_alpha(picture, f"The mask {path}")
    if faint := faintness(mask, f"The mask {path}"):
        raise CausalError(faint)
    return mask


def save_picture(picture: Tensor | Source, path: str | Path) -> None:
    """Write one picture as PNG, at the depth and with the metadata that it came with."""
    if isinstance(picture, Tensor) and picture.ndim == 4 and len(picture) == 1:
        picture = picture[0]
    if Path(path).suffix.lower() != ".png" or (isinstance(picture, Tensor) and picture.ndim != 3):
        raise CausalError(f"{path} cannot be written. Give one picture, and a name ending in .png.")
    write_whole(Path(path), png(picture))


def write_whole(path: Path, data: bytes | Iterable[bytes]) -> None:
    """Written beside the path and then renamed, so that a crash leaves the old file or the new."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            os.fsync(file.fileno())
        patiently(partial.replace, path)
    except OSError as error:
        raise write_error(path, error) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def write_error(path: Path, error: OSError) -> CausalError:
    fixes = {
        errno.EACCES: "Close any program that has it open, or choose a folder that is yours",
        errno.ENOSPC: "Make room, or choose another folder",
        errno.ENAMETOOLONG: "Use a shorter name",
    }
    fix = fixes.get(error.errno or 0, "Choose another folder")
    return CausalError(f"{path} cannot be written: {error.strerror}. {fix}.")
