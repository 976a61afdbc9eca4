"""Stores the history's pictures as PNG files that are named by their content."""

import io
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import ChunkStream

from ..errors import CausalError
from ..pictures.decoding import PNG_SIGNATURE, read_source
from ..pictures.files import atomic_write, encode_png, read_bytes
from ..pictures.metadata import Metadata
from ..pictures.source import Pixels, Source, pixel_digest
from ..pictures.tensors import white_level

_REDUCED_SIDES = {"preview": 1280, "thumbnail": 160}  # The longer side, in pixels.
_SIZES = ("full", *_REDUCED_SIDES)


class StoredPicture(NamedTuple):
    """A reference to a picture in the store."""

    name: str
    width: int
    height: int


class PictureStore:
    """A folder with each picture at full size, and a large one also as preview and thumbnail."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def put(
        self, pixels: Pixels, metadata: Metadata | None, before_new: Callable[[str], None]
    ) -> StoredPicture:
        """Store a picture or a mask. `before_new` gets a new one's name before it is written."""
        name, (height, width) = pixel_digest(pixels, metadata), pixels.shape[:2]
        if is_new := not self._file(name, "full").exists():
            before_new(name)
        if is_new or not all(map(_is_intact, self._existing_files(name))):
            reduced = pixels
            for size, side in _REDUCED_SIDES.items():
                if max(height, width) > side:
                    reduced = _shrink(reduced, side)
                    atomic_write(self._file(name, size), _encode(reduced, metadata))
            # It is written last, so that if it exists, all sizes do.
            atomic_write(self._file(name, "full"), _encode(pixels, metadata))
        return StoredPicture(name, width, height)

    def path(self, name: str, size: str = "full") -> Path:
        """Return a picture's file at a size. A small picture serves as its own preview."""
        if re.fullmatch("[0-9a-f]{32}", name) and size in _SIZES:
            for file in (self._file(name, size), self._file(name, "full")):
                if _is_intact(file):
                    return file
            if file.exists():
                raise CausalError("That picture's file in the history is damaged. Make it again.")
        raise CausalError("That picture is no longer in the history.")

    def read(self, name: str, size: str = "full") -> Source:
        """Load a picture with its metadata. A mask has three equal channels."""
        return read_source(read_bytes(path := self.path(name, size)), path.name)

    def disk_bytes(self, name: str) -> int:
        """Return the size of all of a picture's files."""
        return sum(file.stat().st_size for file in self._existing_files(name))

    def remove(self, name: str) -> bool:
        """Delete a picture, and return whether it is gone. Windows keeps a file that is open."""
        with suppress(OSError):
            for file in self._existing_files(name):
                file.unlink()
        return not self._existing_files(name)

    def _existing_files(self, name: str) -> list[Path]:
        return [file for size in _SIZES if (file := self._file(name, size)).exists()]

    def _file(self, name: str, size: str) -> Path:
        return self.folder / f"{name}.{size}.png"


def _is_intact(file: Path) -> bool:
    """Whether the PNG file exists, and each of its chunks matches its checksum."""
    with suppress(OSError, SyntaxError), file.open("rb") as data:
        data.seek(len(PNG_SIGNATURE))
        ChunkStream(data).verify()
        return True
    return False


def _shrink(pixels: Pixels, side: int) -> Pixels:
    if pixels.dtype != np.uint8:
        scale = np.float32(255 / white_level(pixels.dtype))
        pixels = np.stack([(row * scale).round().clip(0, 255).astype(np.uint8) for row in pixels])
    image = Image.fromarray(pixels)
    image.thumbnail((side, side), Image.Resampling.LANCZOS)
    return np.asarray(image)


def _encode(pixels: Pixels, metadata: Metadata | None) -> bytes:
    if pixels.ndim == 3:
        return encode_png(Source(pixels, metadata or Metadata()))
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()
