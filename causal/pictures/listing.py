"""Finding the picture files in a folder. Planning uses this, so it must not import torch."""

import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from ..errors import CausalError

PICTURE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".jpe", ".webp", ".avif", ".bmp", ".gif", ".tif", ".tiff"),
    *(".heic", ".heif", ".hif", ".psd", ".psb"),
)
RAW_SUFFIXES = (
    *(".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".sr2", ".raf", ".orf", ".rw2"),
    *(".pef", ".srw", ".3fr", ".fff", ".iiq", ".rwl", ".x3f"),
)
_LISTED_SUFFIXES = (  # Unreadable pictures are listed too, so that they are reported, not ignored.
    *(".jxl", ".jp2", ".xcf", ".kra", ".svg", ".exr", ".hdr", ".tga", ".dds", ".ppm", ".pgm"),
    *PICTURE_SUFFIXES,
    *RAW_SUFFIXES,
)
_IGNORED_PREFIXES = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN")


def real_path(path: Path) -> Path:
    """Resolve links. Unlike `Path.resolve`, this does not raise on a loop of them."""
    return Path(os.path.realpath(path))


def normalize_name(name: str) -> str:
    """A file name for comparing: Windows ignores case, and macOS stores accents separately."""
    return unicodedata.normalize("NFC", name).casefold()


def list_pictures(folder: Path) -> list[Path]:
    """The pictures directly in a folder, in natural order, without hidden files."""
    return [file for file in _entries(folder) if file.suffix.lower() in _LISTED_SUFFIXES]


def walk_pictures(folder: Path, less: Path | None = None) -> list[Path]:
    """The pictures in a folder and its subfolders, except those in the subfolder `less`."""
    visited = {real_path(less)} if less else set()

    def walk(here: Path) -> Iterator[Path]:
        visited.add(real_path(here))
        entries = _entries(here)
        yield from (file for file in entries if file.suffix.lower() in _LISTED_SUFFIXES)
        for inner in filter(os.path.isdir, entries):
            if real_path(inner) not in visited:
                yield from walk(inner)

    return list(walk(folder))


def find_pictures(folder: Path, less: Path | None = None) -> list[Path]:
    """A folder's own pictures or, if it has none, those of its subfolders except `less`."""
    return list_pictures(folder) or walk_pictures(folder, less)


def _entries(folder: Path) -> list[Path]:
    def natural_order(file: Path) -> tuple[str, Path]:
        return re.sub("[0-9]+", lambda n: n[0].zfill(20), normalize_name(file.name)), file

    try:
        files = [file for file in folder.iterdir() if not file.name.startswith(_IGNORED_PREFIXES)]
    except OSError as error:
        raise CausalError(f"{folder} cannot be listed: {error.strerror}. Give a folder.") from error
    return sorted(files, key=natural_order)
