"""Reading pictures as people save them, and writing files whole or not at all."""

import io
import os
import uuid
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from ..errors import CausalError
from .tensors import as_picture, rgb, to_bytes

ENDINGS = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".gif", ".tif", ".tiff")
FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF")


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise CausalError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def read_picture(data: bytes, name: str | Path) -> tuple[Tensor, bytes | None]:
    """A batch of one, upright, RGB or RGBA, and its colour profile if that still applies."""
    try:
        with Image.open(io.BytesIO(data), formats=FORMATS) as stored:
            image = ImageOps.exif_transpose(stored)
            is_rgb = image.mode in ("RGB", "RGBA", "P")
            profile = image.info.get("icc_profile") if is_rgb else None
            if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white.
                image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype("u1"))
            image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        reason = "" if isinstance(error, Image.UnidentifiedImageError) else f" ({error})"
        raise CausalError(
            f"{name} cannot be read as a picture{reason}. Save it again as PNG or JPEG."
        ) from error
    return as_picture(np.asarray(image)), profile


def load_picture(path: str | Path) -> Tensor:
    """A picture file as a batch of one, upright, in RGB or RGBA."""
    return read_picture(read_bytes(Path(path)), path)[0]


def load_mask(path: Path) -> Tensor:
    """White on black, as a batch of one. Where the file is transparent, the mask is black."""
    picture = load_picture(path)
    opacity = picture[..., 3] if picture.shape[-1] == 4 else torch.ones(())
    return rgb(picture).mean(-1) * opacity


def save_picture(picture: Tensor, path: str | Path) -> None:
    """Write one picture as PNG."""
    if Path(path).suffix.lower() != ".png" or not (picture.ndim == 3 or len(picture) == 1):
        raise CausalError(f"{path} cannot be written. Give one picture, and a name ending in .png.")
    write_whole(Path(path), png(picture if picture.ndim == 3 else picture[0]))


def png(picture: Tensor, profile: bytes | None = None) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(to_bytes(picture)).save(buffer, "PNG", icc_profile=profile)
    return buffer.getvalue()


def write_whole(path: Path, data: bytes) -> None:
    """Written beside the path and then renamed, so that a crash leaves the old file or the new."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise CausalError(
            f"{path} cannot be written: {error.strerror}. Make room, or choose another folder."
        ) from error
    finally:
        with suppress(OSError):
            partial.unlink()
