"""The history's pictures: files named by their content, each with a preview and a thumbnail."""

import hashlib
import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import ChunkStream

from ..errors import CausalError
from ..pictures.files import png, write_whole
from ..pictures.formats import PNG_SIGNATURE
from ..pictures.metadata import Metadata
from ..pictures.source import Pixels, Source
from ..pictures.tensors import white_level

SIDES = {"thumbnail": 160, "preview": 1280}
FULL = "full"
_NAME = re.compile("[0-9a-f]{32}")


class Picture(NamedTuple):
    name: str
    width: int
    height: int


def name_of(pixels: Pixels, metadata: Metadata | None = None) -> str:
    digest = hashlib.sha256(repr((pixels.shape, pixels.dtype.name, metadata)).encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.hexdigest()[:32]


class Album:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def put(
        self, pixels: Pixels, metadata: Metadata | None, announce: Callable[[str], None]
    ) -> Picture:
        """A mask has no channels. The full size is written last, and stands for all three.

        `announce` gets the name of a new picture before any of it is written.
        """
        name, (height, width) = name_of(pixels, metadata), pixels.shape[:2]
        if is_new := not self._file(name, FULL).exists():
            announce(name)
        if is_new or not all(map(_is_whole, self._files(name))):
            small = pixels
            for size, side in reversed(SIDES.items()):
                if max(height, width) > side:
                    small = _shrunk(small, side)
                    write_whole(self._file(name, size), _encoded(small, metadata))
            write_whole(self._file(name, FULL), _encoded(pixels, metadata))
        return Picture(name, width, height)

    def path(self, name: str, size: str = FULL) -> Path:
        """A picture that is small already serves as its own preview."""
        if _NAME.fullmatch(name) and size in (*SIDES, FULL):
            for file in (self._file(name, size), self._file(name, FULL)):
                if _is_whole(file):
                    return file
            if file.exists():
                raise CausalError("That picture's file in the history is damaged. Make it again.")
        raise CausalError("That picture is no longer in the history.")

    def bytes_of(self, name: str) -> int:
        return sum(file.stat().st_size for file in self._files(name))

    def remove(self, name: str) -> bool:
        """Whether it is gone. Windows keeps a file that is being sent."""
        with suppress(OSError):
            for file in self._files(name):
                file.unlink()
        return not any(self._files(name))

    def _files(self, name: str) -> Iterator[Path]:
        return filter(Path.exists, (self._file(name, size) for size in (FULL, *SIDES)))

    def _file(self, name: str, size: str) -> Path:
        return self.folder / f"{name}.{size}.png"


def _is_whole(file: Path) -> bool:
    """Whether it is there, and every chunk of it matches its checksum."""
    try:
        with file.open("rb") as data:
            data.seek(len(PNG_SIGNATURE))
            ChunkStream(data).verify()
    except (OSError, SyntaxError):
        return False
    return True


def _shrunk(pixels: Pixels, side: int) -> Pixels:
    if pixels.dtype != np.uint8:
        scale = np.float32(255 / white_level(pixels.dtype))
        pixels = np.stack([(row * scale).round().clip(0, 255).astype(np.uint8) for row in pixels])
    image = Image.fromarray(pixels)
    image.thumbnail((side, side), Image.Resampling.LANCZOS)
    return np.asarray(image)


def _encoded(pixels: Pixels, metadata: Metadata | None) -> bytes:
    if pixels.ndim == 3:
        return png(Source(pixels, metadata or Metadata()))
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()
