"""Finding the file that a wire's picture came from, and the mark that identifies a photograph.

The browser finds marks by the same rule in web/diagram_editor/photographs.mjs, before any run.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from ...causal.editing.diffusion.conditioning import digest_of
from ...causal.errors import CausalError, UnsupportedFileError
from ...causal.pictures.decoding import read_source
from ...causal.pictures.files import read_bytes
from ...causal.pictures.metadata import Metadata
from ...causal.pictures.registration import outlines
from ...causal.pictures.source import Pixels, Source, pixel_digest
from ...causal.pictures.tensors import apply_orientation, as_floats
from .files import file_version, input_file
from .mask_editor import Original, find_original, is_painted
from .prompt import Load, loads_behind, node_class

SAME_VIEW = 0.8
"""The least correlation of outlines between a picture and a scaled or recoloured copy of it."""
_CLEARLY_CLOSER = 0.05
"""In correlation. One orientation must beat the upright one by so much."""
_COMPARED_SIDE = 512
"""About how many pixels of each side are compared, to tell which picture a wire shows."""
_MARK_DIGITS = 16
NO_ORIGINAL = (
    "The picture that this mask was painted on is not in ComfyUI's input folder, so its rotation, "
    "transparency, 16 bits, profile and credits are unknown. Load it with Load Image, and paint "
    "on it there."
)


class _HostDecoding(NamedTuple):
    """What Load Image makes of a file. Newer hosts decode JPEG otherwise, and mirror nothing."""

    digest: bytes
    turn: int


class Origin(NamedTuple):
    """A file upstream of an input, as we read it ourselves."""

    load: Load
    original: Original
    path: Path

    @property
    def turn(self) -> int:
        """The EXIF orientation that the wire still needs."""
        if self.load.is_restored:
            return 1
        return self.original.turn if is_painted(self.path) else self.host_decoding.turn

    @property
    def host_decoding(self) -> _HostDecoding:
        """What Load Image makes of the file."""
        return _host_decoding(self.load.file, self.path, *file_version(self.path))

    @property
    def metadata(self) -> Metadata:
        """The metadata of the wire's pictures."""
        own = self.original.source.metadata
        return replace(own, profile=None, colour_chunks=()) if self.load.is_srgb else own

    def similarity_to(self, picture: Tensor) -> float:
        """Return how well a picture from the wire correlates with the file."""
        pixels = apply_orientation(picture.float().cpu().numpy(), self.turn)
        return similarity(pixels, self.original.source.pixels)


def picture_origins(node: Any, name: str, count: int, warnings: list[str]) -> list[Origin]:
    """Read the picture files behind an input that carries `count` pictures."""
    loads = (load for load in loads_behind(node, name) if load.is_picture)
    # A batch straight from Load Image is an animation, of which only the first frame is read here.
    return read_origins((x._replace(is_direct=x.is_direct and count == 1) for x in loads), warnings)


def read_origins(loads: Iterable[Load], warnings: list[str]) -> list[Origin]:
    """Read files, and warn of any that cannot be read. One that Load Image misreads is refused."""
    origins = []
    for load in loads:
        try:
            path = input_file(load.file.removesuffix(" [input]"))
            if path is None:
                raise CausalError(f"{load.file} is not in ComfyUI's input folder. Copy it there.")
            origins.append(Origin(load, _original(path, *file_version(path)), path))
        except UnsupportedFileError:
            raise
        except OSError:
            warnings.append(NO_ORIGINAL)
        except CausalError as error:
            warnings.append(f"Transparency, 16 bits, profile and credits are not kept: {error}")
    return origins


def closest_origin(picture: Tensor, origins: Sequence[Origin]) -> Origin | None:
    """Of several files upstream, return the one that this picture shows."""
    if len(origins) > 1:
        return max(origins, key=lambda origin: origin.similarity_to(picture))
    return next(iter(origins), None)


def similarity(*pictures: Pixels) -> float:
    """Return the correlation of two pictures' outlines, whatever their sizes."""
    side = _COMPARED_SIDE
    small = (each[:: len(each) // side + 1, :: each.shape[1] // side + 1, :3] for each in pictures)
    first, second = (outlines(as_floats(each)[None])[0] for each in small)
    return float(first @ second)


def mark_of(node: Any, name: str, source: Source) -> str:
    """Return the mark of the one file behind this input, or else of the source's own pixels."""
    files = [load.file for load in loads_behind(node, name) if load.is_picture]
    return (len(files) == 1 and mark_of_file(files[0])) or pixel_digest(source.pixels)[
        :_MARK_DIGITS
    ]


def mark_of_file(name: str) -> str:
    """Return a digest of a file's pixels, or "". A painted copy has the mark of its original."""
    with suppress(OSError, CausalError):
        if path := input_file(name.removesuffix(" [input]")):
            return _mark(path, *file_version(path))
    return ""


@lru_cache(maxsize=256)
def _mark(path: Path, *version: int) -> str:
    try:
        source = _original(path, *version).source
    except FileNotFoundError:
        source = read_source(read_bytes(path), path.name)
    return pixel_digest(source.pixels)[:_MARK_DIGITS]


@lru_cache(maxsize=16)
def _host_decoding(file: str, path: Path, *version: int) -> _HostDecoding:
    picture = node_class("LoadImage")().load_image(file)[0][0].float().cpu()
    upright = _original(path, *version).source.pixels
    scores = [similarity(apply_orientation(picture.numpy(), n), upright) for n in range(1, 9)]
    is_upright = scores[0] > max(scores) - _CLEARLY_CLOSER or max(scores) < SAME_VIEW
    return _HostDecoding(digest_of(picture), 1 if is_upright else 1 + int(np.argmax(scores)))


@lru_cache(maxsize=2)
def _original(path: Path, *_version: int) -> Original:
    if not is_painted(path):
        return Original(read_source(read_bytes(path), path.name))
    if (original := find_original(path)) is None:
        raise FileNotFoundError(path)  # Raised, so that it is looked for again on the next run.
    return original
