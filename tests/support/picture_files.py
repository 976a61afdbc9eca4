"""Picture files as cameras and editors write them, made without the package's own writer."""

import io
import struct
import zlib

import numpy as np
from PIL import Image, ImageCms
from PIL.ExifTags import IFD, Base as Tag
from PIL.PngImagePlugin import putchunk

ARTIST, RIGHTS = "Zoë Müller", "© 2024 Müller & <Söhne>"
PLACE = "Lauterbrunnen"
"""Stands in every field that must not be copied."""
XMP = f"""<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/"
  xmlns:ps="http://ns.adobe.com/photoshop/1.0/" xmlns:exif="http://ns.adobe.com/exif/1.0/"
  ps:Credit="Alpine Press" ps:City="{PLACE}" exif:GPSLatitude="46,35.6N {PLACE}">
<dc:creator><rdf:Seq><rdf:li>{ARTIST}</rdf:li></rdf:Seq></dc:creator>
<dc:rights><rdf:Alt><rdf:li xml:lang="x-default">© 2024 Müller &amp; &lt;Söhne></rdf:li></rdf:Alt>
</dc:rights>
<dc:description><rdf:Alt><rdf:li xml:lang="x-default">{PLACE}</rdf:li></rdf:Alt></dc:description>
</rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>""".encode()
CREDITS = (
    ("dc:creator", (ARTIST,)),
    ("dc:rights", (RIGHTS,)),
    ("photoshop:Credit", ("Alpine Press",)),
)

_SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
PROFILE = _SRGB.replace(b"rXYZ", b"_XYZ").replace(b"gXYZ", b"rXYZ").replace(b"_XYZ", b"gXYZ")
"""sRGB with red and green swapped, so that any conversion shows."""


def levels(channels=3, dtype=np.uint16, size=(40, 56), seed=0):
    """A ramp under noise: it has a right way up, and uses every bit."""
    noise = np.random.default_rng(seed).random((*size, channels))
    ramp = np.add.outer(np.linspace(0, 0.5, size[0]), np.linspace(0, 0.2, size[1]))
    return (np.iinfo(dtype).max * (ramp[..., None] + 0.3 * noise)).astype(dtype)


def camera_exif(orientation=1):
    exif = Image.Exif()
    exif.update({Tag.Artist: ARTIST.encode(), Tag.Copyright: RIGHTS.encode()})
    exif.update({Tag.XResolution: 300, Tag.YResolution: 300, Tag.ResolutionUnit: 2})
    exif.update({Tag.Orientation: orientation, Tag.ImageDescription: PLACE})
    exif[IFD.GPSInfo] = {1: "N", 2: (46.0, 35.0, 36.0), 18: PLACE}
    exif[IFD.Exif] = {Tag.BodySerialNumber: PLACE, Tag.MakerNote: PLACE.encode()}
    return exif


def by_pillow(pixels, kind, **options):
    image, file = (
        Image.fromarray(pixels) if isinstance(pixels, np.ndarray) else pixels,
        io.BytesIO(),
    )
    image.save(file, kind, **options)
    return file.getvalue()


def from_camera(pixels, kind="JPEG", orientation=1, **options):
    about = {"exif": camera_exif(orientation).tobytes(), "xmp": XMP, "icc_profile": PROFILE}
    return by_pillow(pixels, kind, **about | options)


def raw_png(pixels, *chunks):
    """Of any depth and any number of channels."""
    (height, width, channels), file = pixels.shape, io.BytesIO()
    kind = {1: 0, 2: 4, 3: 2, 4: 6}[channels]
    header = struct.pack(">2I2B3x", width, height, 8 * pixels.itemsize, kind)
    rows = b"".join(b"\0" + row.astype(row.dtype.newbyteorder(">")).tobytes() for row in pixels)
    file.write(b"\x89PNG\r\n\x1a\n")
    for chunk in ((b"IHDR", header), *chunks, (b"IDAT", zlib.compress(rows)), (b"IEND", b"")):
        putchunk(file, *chunk)
    return file.getvalue()


def retouched_png(pixels, orientation=1):
    """With a profile, 300 dpi, credits and a place."""
    return raw_png(
        pixels,
        (b"iCCP", b"swapped\0\0" + zlib.compress(PROFILE)),
        (b"pHYs", struct.pack(">2IB", 11811, 11811, 1)),
        (b"eXIf", camera_exif(orientation).tobytes()[6:]),
        (b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + XMP),
        (b"tEXt", b"Comment\0" + PLACE.encode()),
    )
