"""A reader for each kind of picture file. Each gives what is stored, and interprets none of it."""

import io
import re
import struct
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL import Image
from PIL.ExifTags import Base as Tag
from PIL.PngImagePlugin import PngStream

from ..errors import Unsupported, needing
from .colour import Pixels, codecs, from_codes, from_png_chunks
from .listing import RAW_ENDINGS
from .metadata import IPTC_RESOURCE
from .tensors import white_level

PILLOW_FORMATS = ["PNG", "JPEG", "WEBP", "BMP", "GIF"]
PILLOW_FORMATS += ["AVIF"] if ".avif" in Image.registered_extensions() else []
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")
COLOUR_CHUNKS = (b"cICP", b"sRGB", b"gAMA", b"cHRM")
MOST_PIXELS = 178_000_000
"""Pillow takes more for a file that was made to exhaust memory."""
TIFF_MODES = {0: "L", 1: "L", 2: "RGB", 3: "RGB", 5: "CMYK", 6: "YCbCr", 8: "LAB"}
"""By photometric interpretation, in Pillow's names."""
TIFF_MOSAICS = (32803, 34892)
TIFF_TEXTS = (Tag.Artist, Tag.Copyright)
TIFF_NUMBERS = (Tag.Orientation, Tag.XResolution, Tag.YResolution, Tag.ResolutionUnit)
PSD_MODES = {"BITMAP": "L", "GRAYSCALE": "L", "INDEXED": "RGB", "RGB": "RGB", "CMYK": "CMYK"}
PSD_RESOURCES = {"icc_profile": 1039, "exif": 1058, "xmp": 1060}
PSD_RESOLUTION = 1005
RAW = (
    "is a camera's raw file, which holds no finished picture. Develop it, and export a 16-bit TIFF."
)


@dataclass
class Stored:
    colours: Pixels
    """Height x width x the mode's channels, in 8 or 16 bits."""
    alpha: Pixels | None = None
    mode: str = "RGB"
    info: dict[Any, Any] = field(default_factory=dict)
    """Metadata, under the keys that Pillow uses."""
    is_upright: bool = False
    """Whether the decoder has already turned it as the file says."""
    colour_chunks: dict[bytes, bytes] = field(default_factory=dict)


def read_stored(data: bytes, name: str) -> Stored:
    """By its content. Only a raw file is also told by its name, since some pass for a TIFF."""
    if name.lower().endswith(RAW_ENDINGS):
        raise Unsupported(RAW)
    return next(read for start, read in READERS.items() if re.match(start, data, re.DOTALL))(data)


def _refuse_raw(_: bytes) -> Stored:
    raise Unsupported(RAW)


def _check_size(width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise Unsupported(
            f"has {width * height / 1e6:.0f} megapixels, and the limit is {MOST_PIXELS / 1e6:.0f}. "
            "Scale it down, or crop it to the part that you want to edit."
        )


@contextmanager
def _opened(data: bytes) -> Iterator[Image.Image]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        try:
            image = Image.open(io.BytesIO(data), formats=PILLOW_FORMATS)
        except Image.DecompressionBombError as error:
            _check_size(int(re.findall(r"\d+", str(error))[0]), 1)
            raise
    with image:
        _check_size(*image.size)
        yield image


def _read_by_pillow(data: bytes) -> Stored:
    with _opened(data) as image:
        image.load()
        mode = "CMYK" if image.mode == "CMYK" else "RGBA" if image.has_transparency_data else "RGB"
        pixels, info = np.asarray(image.convert(mode)), image.info
        if image.format in ("JPEG", "MPO") and not info.get("jfif_unit"):
            info.pop("dpi", None)  # Pillow guesses 72.
    return Stored(pixels, None, mode, info) if mode == "CMYK" else _split(pixels, "RGB", info)


def _read_avif(data: bytes) -> Stored:
    stored = _read_by_pillow(data)
    if codes := re.search(rb"colrnclx(....)", data.partition(b"mdat")[0], re.DOTALL):
        declared = from_codes(*struct.unpack(">2H", codes[1]))
        stored.info["icc_profile"] = stored.info.get("icc_profile") or declared
    return stored


def _read_png(data: bytes) -> Stored:
    """One bad chunk would stop a decoder, so it gets only the pixels."""
    kept, colours, at = [PNG_SIGNATURE], dict[bytes, bytes](), len(PNG_SIGNATURE)
    stream = PngStream(file := io.BytesIO(data))
    while at + 12 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        chunk, start, at = data[at : at + size + 12], at + 8, at + size + 12
        if kind in PIXEL_CHUNKS:
            kept.append(chunk)
        elif zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:], "big"):
            colours |= {kind: chunk[8:-4]} if kind in COLOUR_CHUNKS else {}
            with suppress(Exception):
                stream.call(kind, file.seek(start), size)
    width, height, bits = struct.unpack_from(">2IB", data, 16)
    _check_size(width, height)
    if bits == 16:  # Pillow would cut them to 8.
        pixels = np.atleast_3d(codecs().png_decode(b"".join(kept)))
        stored = _split(pixels, "RGB" if pixels.shape[-1] > 2 else "L", {})
    else:
        stored = _read_by_pillow(b"".join(kept))
    profile = from_png_chunks(colours, stream.im_info.get("icc_profile"))
    stored.info, stored.colour_chunks = stream.im_info | {"icc_profile": profile}, colours
    return stored


def _read_heif(data: bytes) -> Stored:
    with needing("pi-heif"):
        import pi_heif

    file = pi_heif.open_heif(data, convert_hdr_to_8bit=False)
    _check_size(*file.size)
    codes, pixels = file.info.get("nclx_profile"), np.atleast_3d(np.array(file))
    declared = codes and from_codes(codes["color_primaries"], codes["transfer_characteristics"])
    info = file.info | {"icc_profile": file.info.get("icc_profile") or declared}
    stored = _split(pixels, "RGB" if pixels.shape[-1] > 2 else "L", info, file.premultiplied_alpha)
    stored.is_upright = True
    return stored


def _read_tiff(data: bytes) -> Stored:
    with needing("tifffile", "imagecodecs"):
        import imagecodecs  # noqa: F401
        import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as file:
        first = file.pages.first
        pages: list[Any] = [*file.pages, *(first.pages or ())]
        if first.is_dng or any(page.photometric in TIFF_MOSAICS for page in pages):
            raise Unsupported(RAW)
        page: Any = max(pages, key=lambda each: each.size) if first.is_reduced else first
        _check_size(page.imagewidth, page.imagelength)
        # Planes x depth x height x width x samples, of which planes or samples are 1.
        samples = np.concatenate(page.asarray(squeeze=False)[:, 0], -1)
        info = _tiff_info({tag.code: tag for each in (first, page) for tag in each.tags}, data)
        kind, extras, palette = int(page.photometric), tuple(page.extrasamples), page.colormap
        if kind not in TIFF_MODES:
            raise ValueError(f"its colours are stored as {page.photometric.name}")
        mode = "RGB" if kind == 6 and page.compression in (6, 7) else TIFF_MODES[kind]
    if kind == 3:
        samples, extras = (palette.T[samples[..., 0].astype(int)] >> 8).astype(np.uint8), ()
    else:
        samples = _in_levels(samples, page.bitspersample)
    count = Image.getmodebands(mode)
    alphas = [count + at for at, meaning in enumerate(extras) if meaning][:1]
    pixels = samples if samples.shape[-1] == count else samples[..., [*range(count), *alphas]]
    stored = _split(pixels, mode, info, is_multiplied=1 in extras)
    stored.colours = ~stored.colours if kind == 0 else stored.colours
    return stored


def _tiff_info(tags: dict[int, Any], data: bytes) -> dict[Any, Any]:
    def raw(code: int) -> bytes:
        tag = tags.get(code)
        return data[tag.valueoffset : tag.valueoffset + tag.valuebytecount] if tag else b""

    exif = Image.Exif()
    exif.update({code: raw(code).rstrip(b"\0") for code in TIFF_TEXTS if code in tags})
    for code in tags.keys() & TIFF_NUMBERS:
        with suppress(Exception):
            value = tags[code].value
            exif[code] = value[0] / value[1] if isinstance(value, tuple) else int(value)
    return {
        "icc_profile": raw(Tag.InterColorProfile),
        "xmp": raw(Tag.XMLPacket),
        "photoshop": {IPTC_RESOURCE: raw(Tag.IPTCNAA)},
        "exif": exif.tobytes(),
    }


def _read_psd(data: bytes) -> Stored:
    with needing("psd-tools"):
        from psd_tools import PSDImage

    _check_size(*struct.unpack_from(">2I", data, 14))
    file: Any = PSDImage.open(io.BytesIO(data))
    if not file.has_preview():
        raise Unsupported(
            "holds only layers, and no merged picture. Save it with Maximize Compatibility on."
        )
    if not (mode := PSD_MODES.get(file.color_mode.name)):
        raise Unsupported(f"is in {file.color_mode.name.title()} mode. Convert it to RGB Color.")
    # It stores no ink as white, as it does no transparency.
    planes, alpha = file.numpy("color")[..., : Image.getmodebands(mode)], file.numpy("shape")
    planes = 1 - planes if mode == "CMYK" else planes
    levels = _in_levels(np.dstack([planes, alpha]) if alpha.min() < 1 else planes, 32)
    levels = levels if file.depth > 8 else (levels >> 8).astype(np.uint8)
    resource = file.image_resources.get_data
    info = {key: resource(code) for key, code in PSD_RESOURCES.items() if resource(code)}
    info["photoshop"] = {IPTC_RESOURCE: resource(IPTC_RESOURCE) or b""}
    if resolution := resource(PSD_RESOLUTION):
        info["dpi"] = resolution.horizontal / 65536, resolution.vertical / 65536
    stored = _split(levels, mode, info)
    stored.is_upright = True
    return stored


def _in_levels(samples: Pixels, bits: int) -> Pixels:
    """In 8 or 16 bits, from whole numbers of any depth or from floats."""
    if samples.dtype.kind == "u" and bits in (8, 16):
        return samples
    least, most = samples.min().item(), samples.max().item()
    if samples.dtype.kind == "f":
        white = 1
    elif bits > 16 and most <= 65535:  # Programs put 8 or 16 bits in such numbers.
        white = 255 if most <= 255 else 65535
    else:
        white = 2 ** (bits - (samples.dtype.kind == "i")) - 1
    if not (least > -white / 510 and most < white + white / 510):
        raise Unsupported(
            f"has values from {least:g} to {most:g}, where black is 0 and white is {white}. Tone "
            "map it, or convert it to 16 bits."
        )
    dtype = np.uint8 if bits < 8 else np.uint16
    return np.rint(samples.clip(0, white) * np.float32(white_level(dtype) / white)).astype(dtype)


def _split(pixels: Pixels, mode: str, info: dict[Any, Any], is_multiplied: bool = False) -> Stored:
    count = Image.getmodebands(mode)
    if pixels.shape[-1] == count:
        return Stored(pixels, None, mode, info)
    if is_multiplied:  # As Photoshop stores colours: times their alpha.
        white = white_level(pixels.dtype)
        for row in pixels:
            scale = white / row[:, count:].clip(1)
            row[:, :count] = (row[:, :count] * scale).round().clip(max=white)
    return Stored(pixels[..., :count], pixels[..., count], mode, info)


READERS: dict[bytes, Callable[[bytes], Stored]] = {
    re.escape(PNG_SIGNATURE): _read_png,
    rb"II\*\0....CR|IIR[OS]|IIU\0|FUJIFILM|....ftypcrx ": _refuse_raw,
    rb"II[*+]\0|MM\0[*+]": _read_tiff,
    rb"8BPS": _read_psd,
    rb"....ftyp(.{4}){0,6}avi[fs]": _read_avif,
    rb"....ftyp": _read_heif,
    rb"": _read_by_pillow,
}
"""By a pattern of the file's first bytes. The first that fits is used."""
