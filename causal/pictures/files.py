"""Reading pictures as people save them, and writing files whole or not at all."""

import errno
import io
import os
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from PIL import ExifTags, Image
from PIL.PngImagePlugin import PngInfo
from torch import Tensor

from ..errors import CausalError
from .masks import faintness
from .metadata import Metadata
from .source import Source, as_batch
from .tensors import as_floats, as_picture, resize_pictures, rgb, to_bytes

FIRST_ENDINGS = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".gif", ".tif", ".tiff")
"""Those that version 0.1 took. They come first in a folder, so that its runs can resume."""
ENDINGS = (*FIRST_ENDINGS, ".jfif", ".jpe", ".avif")
UNREAD_ENDINGS = (
    *(".heic", ".heif", ".hif", ".jxl", ".jp2", ".psd", ".xcf", ".kra", ".svg", ".exr", ".hdr"),
    *(".tga", ".dds", ".ppm", ".pgm", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf"),
)
"""Pictures that must be saved in another format first. In a folder they are named, not ignored."""
FORMATS = (
    "PNG",
    "JPEG",
    "WEBP",
    "BMP",
    "GIF",
    "TIFF",
    *(["AVIF"] if ".avif" in Image.registered_extensions() else []),
)

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""By EXIF orientation. Pillow's `exif_transpose` rewrites every tag, and fails on a damaged one."""


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise CausalError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def read_source(data: bytes, name: str | Path) -> Source:
    """A picture file's bytes, upright, in RGB or RGBA."""
    try:
        with Image.open(io.BytesIO(data), formats=FORMATS) as stored:
            stored.load()  # A TIFF turns itself upright here, and drops its tag.
            turn = _UPRIGHT.get(stored.getexif().get(ExifTags.Base.Orientation, 1))
            is_rgb = stored.mode in ("RGB", "RGBA", "P")
            profile = stored.info.get("icc_profile") if is_rgb else None
            image = _grey_in_bytes(stored) if stored.mode[0] in "IF" else stored
            image = image.convert("RGBA" if image.has_transparency_data else "RGB")
            image = image if turn is None else image.transpose(turn)
    except Exception as error:  # Pillow's decoders raise many kinds on a damaged file.
        reason = "" if isinstance(error, Image.UnidentifiedImageError) else f" ({error})"
        raise CausalError(
            f"{name} cannot be read as a picture{reason}. Save it again as PNG or JPEG."
        ) from error
    return Source(np.asarray(image), Metadata(profile))


def _grey_in_bytes(image: Image.Image) -> Image.Image:
    """Grey of 16 or 32 bits, which `convert` would clip."""
    grey, tags = np.asarray(image), getattr(image, "tag_v2", {})
    bits = tags.get(ExifTags.Base.BitsPerSample, (16,))[0]
    if image.mode == "F":
        white = 1
    elif bits == 32:  # Nothing says what white is, and programs put 8 or 16 bits here.
        white = 255 if grey.max() <= 255 else 65535
    else:
        white = 2**bits - 1
    if not 0 <= grey.min() <= grey.max() <= white:
        raise ValueError(f"its greys run from {grey.min():g} to {grey.max():g}, not 0 to {white}")
    levels = grey / white
    if tags.get(ExifTags.Base.PhotometricInterpretation) == 0:  # White is zero.
        levels = 1 - levels
    result = Image.fromarray((255 * levels).round().astype("u1"))
    if "transparency" in image.info:
        result.putalpha(Image.fromarray(grey != image.info["transparency"]))
    return result


def load_picture(path: str | Path) -> Tensor:
    """A picture file as a batch of one, upright, in RGB or RGBA."""
    return as_batch([read_source(read_bytes(Path(path)), path)])


def load_mask(path: Path) -> Tensor:
    """White on black, as a batch of one. Where the file is transparent, the mask is black."""
    picture = load_picture(path)
    opacity = picture[..., 3] if picture.shape[-1] == 4 else torch.ones(())
    mask = rgb(picture).mean(-1) * opacity
    if faint := faintness(mask, f"The mask {path}"):
        raise CausalError(faint)
    return mask


def save_picture(picture: Tensor, path: str | Path) -> None:
    """Write one picture as PNG."""
    if Path(path).suffix.lower() != ".png" or not (picture.ndim == 3 or len(picture) == 1):
        raise CausalError(f"{path} cannot be written. Give one picture, and a name ending in .png.")
    write_whole(Path(path), png(picture if picture.ndim == 3 else picture[0]))


def png(
    picture: Tensor | Source,
    texts: Mapping[str, str] | None = None,
    *,
    quick: bool = False,
) -> bytes:
    """`quick` gives a larger file sooner."""
    buffer, info = io.BytesIO(), PngInfo()
    for key, text in (texts or {}).items():
        info.add_text(key, text)
    profile = None
    if isinstance(picture, Source):
        picture, profile = as_floats(picture.pixels), picture.metadata.profile
    Image.fromarray(to_bytes(picture)).save(
        buffer, "PNG", icc_profile=profile, pnginfo=info, compress_level=1 if quick else -1
    )
    return buffer.getvalue()


def lost_orientation(picture: Tensor, files: Iterable[Path]) -> int:
    """The EXIF orientation of the file whose stored pixels this picture has; 1 if there is none."""
    glance = resize_pictures(picture[None], (32, 32), "area")
    for file in files:
        with suppress(Exception), Image.open(file, formats=("JPEG", "WEBP")) as stored:
            turn = stored.getexif().get(ExifTags.Base.Orientation, 1)
            if turn in _UPRIGHT and stored.size[::-1] == picture.shape[:2]:
                own = resize_pictures(
                    as_picture(np.asarray(stored.convert("RGB"))), (32, 32), "area"
                )
                if (own - glance).abs().mean() < 2 / 255:
                    return turn
    return 1


def write_whole(path: Path, data: bytes | Iterable[bytes]) -> None:
    """Written beside the path and then renamed, so that a crash leaves the old file or the new."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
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
