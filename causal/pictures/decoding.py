"""Decoding picture files of every supported format: upright, at their own depth, with metadata."""

import io
import json
import re
import struct
import warnings
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageCms
from PIL.ExifTags import IFD, Base as Tag, Interop
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngStream

from ..errors import CausalError, UnsupportedFileError, requires
from . import colour
from .listing import RAW_SUFFIXES
from .metadata import AI_EDITED, CAPTIONS, IPTC_RESOURCE, SOURCE_TYPE, Metadata, read_credits
from .source import FACTS_KEY, Source
from .tensors import Pixels, apply_orientation, as_floats, clear_hidden_colours, to_uint8

PILLOW_FORMATS = ["PNG", "JPEG", "WEBP", "BMP", "GIF"]
PILLOW_FORMATS += ["AVIF"] if ".avif" in Image.registered_extensions() else []
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
ADOBE_RGB_INDEX = "R03"  # how a camera that is set to Adobe RGB says so in EXIF
_MAX_PIXELS = 178_000_000  # Pillow takes more for a file that was made to exhaust memory.
_RAW_SIGNATURE = re.compile(rb"(?s)II\*\0....CR|IIR[OS]|IIU\0|FUJIFILM|....ftypcrx ")
_RAW_MESSAGE = (
    "is a camera's raw file, which holds no finished picture. Develop it, and export a 16-bit TIFF."
)
# Pillow's modes, by a TIFF's photometric interpretation and by a PSD's colour mode.
_TIFF_MODES = {0: "L", 1: "L", 2: "RGB", 3: "RGB", 5: "CMYK", 6: "YCbCr", 8: "LAB"}
_PSD_MODES = {"BITMAP": "L", "GRAYSCALE": "L", "INDEXED": "RGB", "RGB": "RGB", "CMYK": "CMYK"}
_TIFF_MOSAICS = (32803, 34892)  # the photometric interpretations of raw sensor data
_TIFF_TEXTS = Tag.Artist, Tag.Copyright, Tag.ImageDescription
PSD_RESOURCES = {"icc_profile": 1039, "exif": 1058, "xmp": 1060}
PSD_RESOLUTION = 1005


@dataclass
class _Decoded:
    """What a file stores, before any of it is interpreted."""

    pixels: Pixels  # 8 or 16 bits of the mode's channels, and then perhaps alpha
    info: dict[Any, Any]  # metadata, under the keys that Pillow uses
    mode: str = ""  # Pillow's; if empty, grey or RGB by the number of channels
    is_upright: bool = False  # whether the decoder has already applied the orientation
    is_premultiplied: bool = False  # whether the colours are stored times their alpha
    is_negative: bool = False  # whether 0 is white
    colour_chunks: dict[bytes, bytes] = field(default_factory=dict)


def read_source(data: bytes, name: str | Path, keep_hidden: bool = False) -> Source:
    """Decode a file's bytes into upright RGB or RGBA of 8 or 16 bits. Errors quote `name`.

    The colours under full transparency are cleared. Only a mask may be read with `keep_hidden`.
    """
    try:
        decoded = _decode(data, str(name))
        header = Image.new("1", (1, 1))  # Pillow parses EXIF only as a part of some image.
        header.info = {key: value for key, value in decoded.info.items() if value}
        pixels, profile = _to_rgb_or_rgba(decoded, header)
    except UnsupportedFileError as error:
        raise UnsupportedFileError(f"{name} {error}") from error
    except CausalError:
        raise
    except Exception as error:  # Decoders raise many kinds on a damaged file.
        reason = "" if isinstance(error, Image.UnidentifiedImageError) else f" ({error})"
        raise CausalError(
            f"{name} cannot be read as a picture{' '.join(reason.splitlines())}. Save it again as "
            "PNG, TIFF or JPEG."
        ) from error
    turn = 1 if decoded.is_upright else exif_orientation(header)
    credits, dpi = read_credits(header), _dpi(header)
    if is_edited := credits.get(SOURCE_TYPE) == (AI_EDITED,):
        del credits[SOURCE_TYPE]
    captions = tuple((name, credits.pop(name)) for name in CAPTIONS if name in credits)
    chunks, credited = tuple(decoded.colour_chunks.items()), tuple(sorted(credits.items()))
    dpi = dpi[::-1] if dpi and turn >= 5 else dpi
    pixels = np.ascontiguousarray(apply_orientation(pixels, turn))
    return Source(
        pixels if keep_hidden else clear_hidden_colours(pixels),
        Metadata(profile, is_edited, chunks, dpi, credited, captions),
        earlier=_parse_facts(decoded.info.get(FACTS_KEY, "")),
    )


def exif_orientation(image: Image.Image) -> int:
    """The orientation tag, from 1 to 8. Unlike `exif_transpose`, this survives damaged tags."""
    with suppress(Exception):
        if (turn := image.getexif()[Tag.Orientation]) in range(1, 9):
            return int(turn)
    return 1


def _dpi(image: Image.Image) -> tuple[float, float] | None:
    with suppress(Exception):
        if not (dpi := image.info.get("dpi")):
            exif = image.getexif()
            units_per_inch = {2: 1, 3: 2.54}[exif.get(Tag.ResolutionUnit, 2)]
            dpi = [exif[tag] * units_per_inch for tag in (Tag.XResolution, Tag.YResolution)]
        if all(1 < each < 1e6 for each in dpi):  # A TIFF with none says 1.
            return round(float(dpi[0]), 1), round(float(dpi[1]), 1)
    return None


def _parse_facts(text: str) -> dict[str, str]:
    with suppress(ValueError, AttributeError, RecursionError):
        return {name: value for name, value in json.loads(text).items() if isinstance(value, str)}
    return {}


def _to_rgb_or_rgba(decoded: _Decoded, header: Image.Image) -> tuple[Pixels, bytes | None]:
    """The pixels with straight alpha, and their profile."""
    mode = decoded.mode or ("RGB" if decoded.pixels.shape[-1] > 2 else "L")
    colours, alpha = np.split(decoded.pixels, [Image.getmodebands(mode)], -1)
    if decoded.is_premultiplied and alpha.size:
        white = np.iinfo(alpha.dtype).max
        for row, opacity in zip(colours, alpha, strict=True):
            row[:] = (row * (white / opacity.clip(1))).round().clip(max=white)
    colours, profile = _to_rgb(~colours if decoded.is_negative else colours, mode, header)
    if not alpha.size:
        return colours, profile
    alpha = alpha if alpha.dtype == colours.dtype else to_uint8(as_floats(alpha))
    return np.dstack([colours, alpha]), profile


def _to_rgb(colours: Pixels, mode: str, header: Image.Image) -> tuple[Pixels, bytes | None]:
    """Greys keep their levels and get a profile to match. Inks and Lab become 8-bit sRGB."""
    profile = header.info.get("icc_profile", b"")
    model = colour.colour_model(profile)
    if mode in ("L", "RGB"):
        spread = colours.repeat(3, -1) if mode == "L" else colours
        if model == "RGB":
            return colour.in_working_space(spread, profile)
        if model != "GRAY":
            return spread, colour.adobe_rgb() if _declares_adobe_rgb(header) else None
        if profile[20:24] == b"XYZ ":
            return spread, colour.profile_from_grey(profile)
        colours, mode = colours[..., :1], "L"
    image = Image.frombytes(mode, colours.shape[1::-1], to_uint8(as_floats(colours)).tobytes())
    if model == {"L": "GRAY"}.get(mode, mode):
        profiles = io.BytesIO(profile), ImageCms.createProfile("sRGB")
        image = ImageCms.profileToProfile(image, *profiles, outputMode="RGB") or image
    return np.asarray(image.convert("RGB")), profile if model == "RGB" else None


def _declares_adobe_rgb(image: Image.Image) -> bool:
    with suppress(Exception):
        return image.getexif().get_ifd(IFD.Interop)[Interop.InteropIndex] == ADOBE_RGB_INDEX
    return False


def _decode(data: bytes, name: str) -> _Decoded:
    """The format is told by content. Only raw files also go by name, as some pass for TIFFs."""
    if name.lower().endswith(RAW_SUFFIXES) or _RAW_SIGNATURE.match(data):
        raise UnsupportedFileError(_RAW_MESSAGE)
    decoders: dict[bytes, Callable[[bytes], _Decoded]] = {
        re.escape(PNG_SIGNATURE): _decode_png,
        rb"\xff\xd8\xff": lambda data: _decode_opened(_Jpeg(io.BytesIO(data))),
        rb"II[*+]\0|MM\0[*+]": _decode_tiff,
        rb"8BPS": _decode_psd,
        rb"....ftyp(.{4}){0,6}avi[fs]": _decode_avif,
        rb"....ftyp": _decode_heif,
    }
    fitting = (decode for start, decode in decoders.items() if re.match(start, data, re.DOTALL))
    return next(fitting, _decode_by_pillow)(data)


def _check_size(width: int, height: int) -> None:
    if width * height > _MAX_PIXELS:
        raise UnsupportedFileError(
            f"has {width * height / 1e6:.0f} megapixels, and the limit is {_MAX_PIXELS / 1e6:.0f}. "
            "Scale it down, or crop it to the part that you want to edit."
        )


def _decode_by_pillow(data: bytes) -> _Decoded:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        try:
            image = Image.open(io.BytesIO(data), formats=PILLOW_FORMATS)
        except Image.DecompressionBombError as error:
            _check_size(int(re.findall(r"\d+", str(error))[0]), 1)
            raise
    return _decode_opened(image)


class _Jpeg(JpegImageFile):
    def _read_dpi_from_exif(self) -> None:
        """Skip this step of Pillow's. It guesses 72 dpi, and damaged EXIF makes it give up."""


def _decode_opened(image: Image.Image) -> _Decoded:
    with image:
        _check_size(*image.size)
        image.load()
        mode = "CMYK" if image.mode == "CMYK" else "RGBA" if image.has_transparency_data else "RGB"
        return _Decoded(np.asarray(image.convert(mode)), image.info, mode.removesuffix("A"))


def _decode_avif(data: bytes) -> _Decoded:
    decoded = _decode_by_pillow(data)
    if codes := re.search(rb"colrnclx(....)", data.partition(b"mdat")[0], re.DOTALL):
        declared = colour.profile_from_cicp(*struct.unpack(">2H", codes[1]))
        decoded.info["icc_profile"] = decoded.info.get("icc_profile") or declared
    return decoded


def _decode_png(data: bytes) -> _Decoded:
    """One bad chunk would stop a decoder, so it gets only the chunks that hold pixels."""
    kept, colours, at = [PNG_SIGNATURE], dict[bytes, bytes](), len(PNG_SIGNATURE)
    stream = PngStream(file := io.BytesIO(data))
    while at + 12 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        chunk, start, at = data[at : at + size + 12], at + 8, at + size + 12
        if kind in (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND"):
            kept.append(chunk)
        elif zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:], "big"):
            if kind in (b"cICP", b"sRGB", b"gAMA", b"cHRM"):
                colours[kind] = chunk[8:-4]
            with suppress(Exception):
                stream.call(kind, file.seek(start), size)
    width, height, bits = struct.unpack_from(">2IB", data, 16)
    _check_size(width, height)
    if bits == 16:  # Pillow would cut them to 8.
        pixels = np.atleast_3d(colour.load_imagecodecs().png_decode(b"".join(kept)))
    else:
        pixels = _decode_by_pillow(b"".join(kept)).pixels
    profile = colour.profile_from_png(colours, stream.im_info.get("icc_profile"))
    return _Decoded(pixels, stream.im_info | {"icc_profile": profile}, colour_chunks=colours)


def _decode_heif(data: bytes) -> _Decoded:
    with requires("pi-heif"):
        import pi_heif
    file = pi_heif.open_heif(data, convert_hdr_to_8bit=False)
    _check_size(*file.size)
    pixels, info = np.atleast_3d(np.array(file)), file.info
    if nclx := info.get("nclx_profile"):
        codes = nclx["color_primaries"], nclx["transfer_characteristics"]
        declared = colour.profile_from_cicp(*codes)
        info["icc_profile"] = info.get("icc_profile") or declared
    return _Decoded(pixels, info, is_upright=True, is_premultiplied=file.premultiplied_alpha)


def _decode_tiff(data: bytes) -> _Decoded:
    with requires("tifffile", "imagecodecs"):
        import imagecodecs  # noqa: F401
        import tifffile
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        first = file.pages.first
        pages: list[Any] = [*file.pages, *(first.pages or ())]
        if first.is_dng or any(page.photometric in _TIFF_MOSAICS for page in pages):
            raise UnsupportedFileError(_RAW_MESSAGE)
        page: Any = max(pages, key=lambda each: each.size) if first.is_reduced else first
        _check_size(page.imagewidth, page.imagelength)
        # Planes x depth x height x width x samples, of which planes or samples are 1.
        samples = np.concatenate(page.asarray(squeeze=False)[:, 0], -1)
        info = _tiff_info({tag.code: tag for each in (first, page) for tag in each.tags}, data)
        kind, extras, palette = page.photometric, tuple(page.extrasamples), page.colormap
    if kind not in _TIFF_MODES:
        raise ValueError(f"its colours are stored as {kind.name}")
    if kind == tifffile.PHOTOMETRIC.PALETTE:
        return _Decoded((palette.T[samples[..., 0].astype(int)] >> 8).astype(np.uint8), info)
    is_jpeg = kind == tifffile.PHOTOMETRIC.YCBCR and page.compression in (6, 7)
    mode, pixels = "RGB" if is_jpeg else _TIFF_MODES[kind], _to_levels(samples, page.bitspersample)
    if pixels.shape[-1] != (count := Image.getmodebands(mode)):
        alphas = [count + at for at, meaning in enumerate(extras) if meaning]
        pixels = pixels[..., [*range(count), *alphas[:1]]]
    is_negative = kind == tifffile.PHOTOMETRIC.MINISWHITE
    return _Decoded(pixels, info, mode, is_premultiplied=1 in extras, is_negative=is_negative)


def _tiff_info(tags: dict[int, Any], data: bytes) -> dict[Any, Any]:
    def raw(code: int) -> bytes:
        tag = tags.get(code)
        return data[tag.valueoffset : tag.valueoffset + tag.valuebytecount] if tag else b""

    exif = Image.Exif()
    exif.update({tag: raw(tag).rstrip(b"\0") for tag in _TIFF_TEXTS if tag in tags})
    with suppress(KeyError, TypeError):
        exif[IFD.Exif] = {Tag.DateTimeOriginal: tags[IFD.Exif].value["DateTimeOriginal"]}
    for code in (Tag.Orientation, Tag.XResolution, Tag.YResolution, Tag.ResolutionUnit):
        with suppress(Exception):
            value = tags[code].value
            exif[code] = value[0] / value[1] if isinstance(value, tuple) else int(value)
    return {
        "icc_profile": raw(Tag.InterColorProfile),
        "xmp": raw(Tag.XMLPacket),
        "photoshop": {IPTC_RESOURCE: raw(Tag.IPTCNAA)},
        "exif": exif.tobytes(),
    }


def _decode_psd(data: bytes) -> _Decoded:
    with requires("psd-tools"):
        from psd_tools import PSDImage
    _check_size(*struct.unpack_from(">2I", data, 14))
    file: Any = PSDImage.open(io.BytesIO(data))
    if not file.has_preview():
        raise UnsupportedFileError(
            "holds only layers, and no merged picture. Save it with Maximize Compatibility on."
        )
    if not (mode := _PSD_MODES.get(file.color_mode.name)):
        raise UnsupportedFileError(
            f"is in {file.color_mode.name.title()} mode. Convert it to RGB Color."
        )
    planes, alpha = file.numpy("color")[..., : Image.getmodebands(mode)], file.numpy("shape")
    planes = 1 - planes if mode == "CMYK" else planes  # A PSD stores no ink as white.
    pixels = _to_levels(np.dstack([planes, alpha]) if alpha.min() < 1 else planes, 32)
    pixels = pixels if file.depth > 8 else (pixels >> 8).astype(np.uint8)
    resource = file.image_resources.get_data
    info = {key: resource(code) for key, code in PSD_RESOURCES.items()}
    info["photoshop"] = {IPTC_RESOURCE: resource(IPTC_RESOURCE) or b""}
    if resolution := resource(PSD_RESOLUTION):
        info["dpi"] = resolution.horizontal / 65536, resolution.vertical / 65536
    return _Decoded(pixels, info, mode, is_upright=True)


def _to_levels(samples: Pixels, bits: int) -> Pixels:
    """Scale integers of any depth, or floats, to 8 or 16 bits."""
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
        raise UnsupportedFileError(
            f"has values from {least:g} to {most:g}, where black is 0 and white is {white}. Tone "
            "map it, or convert it to 16 bits."
        )
    dtype = np.uint8 if bits < 8 else np.uint16
    return np.rint(samples.clip(0, white) * np.float32(np.iinfo(dtype).max / white)).astype(dtype)
