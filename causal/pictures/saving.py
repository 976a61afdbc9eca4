"""Saving a result for delivery: as PNG, as TIFF or JPEG, or with its layers as PSD."""

import io
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import ExifTags, Image, ImageCms
from torch import Tensor

from ..choices import FORMATS
from ..errors import CausalError, check_choice, requires
from .decoding import PSD_RESOLUTION, PSD_RESOURCES
from .files import atomic_write, encode_png
from .layer_stack import history_of_pixels, masked_layers
from .metadata import Metadata, to_exif, to_xmp
from .source import Source
from .tensors import Pixels, as_floats, clear_hidden_colours, strips, to_stored_depth, to_uint8

_JPEG_QUALITY = 95
_MAX_SIDES = {"psd": 30_000, "jpeg": 65_500}  # pixels
_MAX_PSD_BYTES = 2**31
_MAX_LAYER_NAME = 120  # characters


def save_picture(picture: Tensor | Source, path: str | Path, *, captions: bool = False) -> None:
    """Write one picture in the format that its ending names, with its depth, profile and credits.

    With `captions`, it also keeps its title, caption, keywords and dates.
    """
    if isinstance(picture, Tensor) and picture.ndim == 4 and len(picture) == 1:
        picture = picture[0]
    if isinstance(picture, Tensor) and picture.ndim != 3:
        raise CausalError(f"{path} cannot be written. Give one picture at a time.")
    source = picture if isinstance(picture, Source) else Source.of(picture)
    atomic_write(Path(path), encode_picture(source, format_of(path), captions))


def format_of(path: str | Path) -> str:
    """Return the one of FORMATS that a file's ending names."""
    for name, endings in FORMATS.items():
        if Path(path).suffix.lower() in endings:
            return name
    raise CausalError(f"{path} cannot be written. Give a name ending in .png, .psd, .tif or .jpg.")


def encode_picture(
    source: Source, kind: str, captions: bool = False, texts: Mapping[str, str] | None = None
) -> bytes:
    """Encode a picture in one of FORMATS. Only a PNG holds its facts, and any other `texts`."""
    source = replace(source, metadata=source.metadata.with_captions()) if captions else source
    if check_choice("format", kind, FORMATS) == "png":
        return encode_png(source, texts)
    if max(source.size) > _MAX_SIDES.get(kind, np.inf):
        raise CausalError(
            f"A {kind.upper()} cannot be over {_MAX_SIDES[kind]:,} pixels long. Save a TIFF."
        )
    layers = [layer._replace(under=_in_levels(layer.under)) for layer in source.layers]
    source = replace(source, pixels=_in_levels(source.pixels), layers=layers)
    file = io.BytesIO()
    {"psd": _write_psd, "tiff": _write_tiff, "jpeg": _write_jpeg}[kind](source, file)
    return file.getvalue()


def _in_levels(pixels: Pixels) -> Pixels:
    is_float = pixels.dtype.kind == "f"
    return clear_hidden_colours(
        to_stored_depth(torch.tensor(pixels), np.uint8) if is_float else pixels
    )


def _profile(metadata: Metadata) -> bytes | None:
    """Only a PNG can say that it is in sRGB without a profile."""
    if metadata.profile or not metadata.declares_colours:
        return metadata.profile
    return ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def _write_jpeg(source: Source, file: io.BytesIO) -> None:
    """A cut-out is put on white."""
    pixels, credits = np.empty((*source.size, 3), np.uint8), source.metadata.marked_credits
    for rows in strips(source.size):
        strip = as_floats(source.pixels[rows])
        pixels[rows] = to_uint8(
            1 + (strip[..., :3] - 1) * strip[..., 3:] if source.has_alpha else strip
        )
    options: dict[str, Any] = {"quality": _JPEG_QUALITY, "subsampling": "4:4:4"}
    options |= {"icc_profile": _profile(source.metadata), "dpi": source.metadata.dpi or (0, 0)}
    if credits:
        options |= {"exif": to_exif(credits), "xmp": to_xmp(credits).encode()}
    try:
        Image.fromarray(pixels).save(file, "JPEG", **options)
    except ValueError as error:
        raise CausalError(f"The credits do not fit in a JPEG: {error}. Save a TIFF.") from error


def _write_tiff(source: Source, file: io.BytesIO) -> None:
    with requires("tifffile", "imagecodecs"):
        import tifffile
    credits, dpi = source.metadata.marked_credits, source.metadata.dpi
    texts = {tag: text for tag, text in to_exif(credits).items() if isinstance(text, bytes)}
    description = texts.pop(ExifTags.Base.ImageDescription, None)
    tags = [(tag, "s", 0, text, True) for tag, text in texts.items()]
    if credits:
        xmp = to_xmp(credits).encode()
        tags.append((ExifTags.Base.XMLPacket, "B", len(xmp), xmp, True))
    tifffile.imwrite(
        file,
        source.pixels,
        photometric="rgb",
        extrasamples=["unassalpha"] if source.has_alpha else None,
        compression="adobe_deflate",
        compressionargs={"level": 1},
        predictor=True,
        iccprofile=_profile(source.metadata),
        resolution=dpi,
        resolutionunit="inch" if dpi else None,
        description=description,
        extratags=tags,
        metadata=None,
        software=False,
    )


def _write_psd(source: Source, file: io.BytesIO) -> None:
    """The photograph is the bottom layer. A cut-out's edits are clipped to it."""
    with requires("psd-tools"):
        from psd_tools import PSDImage
        from psd_tools.api.layers import PixelLayer
        from psd_tools.constants import Tag
        from psd_tools.psd.tagged_blocks import TaggedBlocks
    if not hasattr(PixelLayer, "create_mask_from_array"):  # Python 3.10 gets a release that reads.
        raise CausalError(
            "Writing a PSD takes psd-tools 1.29, on Python 3.11 or later. Run pip install -U "
            "psd-tools, or save a TIFF."
        )
    layered = sum(layer.under[..., 0].nbytes * 4 for layer in source.layers)
    if 2 * source.pixels.nbytes + layered > _MAX_PSD_BYTES:
        raise CausalError("These layers are more than the 2 GB that a PSD holds. Save a TIFF.")
    document = PSDImage.fromarray(source.pixels)
    if source.pixels.dtype == np.uint16:  # Photoshop keeps such layers in a block of their own.
        blocks = document.low_level.layer_and_mask_information.tagged_blocks = TaggedBlocks()
        blocks.set_data(Tag.LAYER_16)
    name = "Photograph" if source.layers else "Picture"
    photograph, *pictures = history_of_pixels(source)
    PixelLayer.fromarray(photograph, document, name)
    for name, left, top, pixels, mask in masked_layers(source, pictures):
        layer = PixelLayer.fromarray(pixels, document, name[:_MAX_LAYER_NAME], top, left)
        layer.create_mask_from_array(mask)
        layer.clipping = source.has_alpha
    _add_psd_resources(document.image_resources, source.metadata)
    # `save` would blend the layers again, for a picture that we have.
    document.low_level.write(file)


def _add_psd_resources(resources: Any, metadata: Metadata) -> None:
    from psd_tools.psd.image_resources import ImageResource, ResoulutionInfo

    found: dict[int, Any] = {PSD_RESOURCES["icc_profile"]: _profile(metadata)}
    if credits := metadata.marked_credits:
        found[PSD_RESOURCES["xmp"]] = to_xmp(credits).encode()
    if metadata.dpi:  # In fixed point, and with inches as every unit.
        across, down = (round(each * 2**16) for each in metadata.dpi)
        found[PSD_RESOLUTION] = ResoulutionInfo(across, 1, 1, down, 1, 1)
    resources.update(
        {key: ImageResource(key=key, data=data) for key, data in found.items() if data}
    )
