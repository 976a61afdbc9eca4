"""The picture files in a folder.

The endings of picture files. Planning reads them too, so this must not import torch.
"""

import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from ..errors import CausalError

RAW_ENDINGS = (
    *(".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".sr2", ".raf", ".orf", ".rw2"),
    *(".pef", ".srw", ".3fr", ".fff", ".iiq", ".rwl", ".x3f"),
)
ENDINGS = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".jpe", ".webp", ".avif", ".bmp", ".gif", ".tif", ".tiff"),
    *(".heic", ".heif", ".hif", ".psd", ".psb"),
)
UNREAD_ENDINGS = (
    *(".jxl", ".jp2", ".xcf", ".kra", ".svg", ".exr", ".hdr", ".tga", ".dds", ".ppm", ".pgm"),
    *RAW_ENDINGS,
)
"""Pictures that must be saved in another format first. In a folder they are named, not ignored."""


_LITTER = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN")


def real_path(path: Path) -> Path:
    """Unlike `Path.resolve`, it does not raise on a loop of links."""
    return Path(os.path.realpath(path))


def folded(name: str) -> str:
    """Windows ignores letter case in file names, and macOS stores accents apart from letters."""
    return unicodedata.normalize("NFC", name).casefold()


def pictures_in(folder: Path) -> list[Path]:
    """In order of name, with 2 before 10, and without hidden files or subfolders."""
    return list(filter(_is_picture, _contents(folder)))


def pictures_under(folder: Path, less: Path | None = None) -> list[Path]:
    """With those of its subfolders, but for the subfolder `less`."""
    seen = {real_path(less)} if less else set()

    def walk(here: Path) -> Iterator[Path]:
        seen.add(real_path(here))
        contents = _contents(here)
        yield from filter(_is_picture, contents)
        for inner in filter(os.path.isdir, contents):
            if real_path(inner) not in seen:
                yield from walk(inner)

    return list(walk(folder))


def pictures_of(folder: Path, less: Path | None = None) -> list[Path]:
    """Its own, or if it has none, those of its subfolders."""
    return pictures_in(folder) or pictures_under(folder, less)


def _is_picture(file: Path) -> bool:
    return file.suffix.lower() in ENDINGS + UNREAD_ENDINGS


def _contents(folder: Path) -> list[Path]:
    try:
        files = [file for file in folder.iterdir() if not file.name.startswith(_LITTER)]
    except OSError as error:
        raise CausalError(f"{folder} cannot be listed: {error.strerror}. Give a folder.") from error
    return sorted(files, key=lambda file: (re.sub("[0-9]+", _padded, folded(file.name)), file))


def _padded(number: re.Match[str]) -> str:
    return number[0].zfill(20)
