"""The metadata that an edit keeps from its photograph, and reading and writing the credits in it.

Credits say who made a picture, and on what terms. Captions say what it shows and when, and are
written only on request, since they often name the location. Only FIELDS are ever read or written.
"""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from numpy.typing import NDArray
from PIL import ExifTags, Image

Credits = tuple[tuple[str, tuple[str, ...]], ...]  # each field's name in XMP, with its values


class Field(NamedTuple):
    """The kind of list that holds a field in XMP, if any, and its names in the older standards."""

    container: str = ""
    iim: int | None = None
    exif: int | None = None
    png: str | None = None


IPTC_RESOURCE = 1028  # the number of Photoshop's resource that holds IPTC-IIM records
SOURCE_TYPE = "Iptc4xmpExt:DigitalSourceType"
AI_EDITED = "http://cv.iptc.org/newscodes/digitalsourcetype/compositeWithTrainedAlgorithmicMedia"
_DATE = "photoshop:DateCreated"
_EXIF_DATE = "%Y:%m:%d %H:%M:%S"
CAPTIONS = {
    "dc:title": Field("Alt", 5, png="Title"),
    "dc:description": Field("Alt", 120, ExifTags.Base.ImageDescription, "Description"),
    "dc:subject": Field("Bag", 25),
    "photoshop:Headline": Field(iim=105),
    _DATE: Field(iim=55),
    "xmp:CreateDate": Field(),
}
FIELDS = {
    **CAPTIONS,
    "dc:creator": Field("Seq", 80, ExifTags.Base.Artist, "Author"),
    "dc:rights": Field("Alt", 116, ExifTags.Base.Copyright, "Copyright"),
    "photoshop:AuthorsPosition": Field(iim=85),
    "photoshop:Credit": Field(iim=110),
    "photoshop:Source": Field(iim=115),
    "xmpRights:Marked": Field(),
    "xmpRights:Owner": Field("Bag"),
    "xmpRights:UsageTerms": Field("Alt"),
    "xmpRights:WebStatement": Field(),
    "plus:DataMining": Field(),
    SOURCE_TYPE: Field(),
}
_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpRights": "http://ns.adobe.com/xap/1.0/rights/",
    "plus": "http://ns.useplus.org/ldf/xmp/1.0/",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
}


@dataclass(frozen=True)
class Metadata:
    """What a picture file says of itself. Its repr is part of the names of stored pictures."""

    profile: bytes | None = None  # an ICC profile, always one for RGB
    is_edited: bool = False  # whether a model has changed the picture
    colour_chunks: tuple[tuple[bytes, bytes], ...] = ()  # a PNG's, besides its profile
    dpi: tuple[float, float] | None = None
    credits: Credits = ()
    captions: Credits = field(default=(), repr=False)

    def with_captions(self) -> "Metadata":
        """The metadata for a file that is to have the captions too."""
        return replace(self, credits=self.credits + self.captions)

    def after(self, changed: NDArray[Any]) -> "Metadata":
        """The metadata after an edit, which changed the pixels where this mask is not 0."""
        return replace(self, is_edited=self.is_edited or bool(changed.any()))

    @property
    def declares_colours(self) -> bool:
        """Whether the file names a colour space, rather than leaving sRGB to be assumed."""
        return bool(self.profile or {b"sRGB", b"cICP"} & dict(self.colour_chunks).keys())

    @property
    def marked_credits(self) -> Credits:
        """The credits, with IPTC's term for "Edited using Generative AI" if that applies."""
        mark = {SOURCE_TYPE: (AI_EDITED,)} if self.is_edited else {}
        return tuple((dict(self.credits) | mark).items())


def shared_metadata(joined: Sequence[Metadata]) -> Metadata:
    """What is true of all these pictures. They count as edited if any of them is."""
    first = joined[0]
    same = {k: v for k, v in vars(first).items() if all(vars(each)[k] == v for each in joined)}
    credits = tuple(c for c in first.credits if all(c in each.credits for each in joined))
    return replace(Metadata(**same), credits=credits, is_edited=any(m.is_edited for m in joined))


def read_credits(image: Image.Image) -> dict[str, tuple[str, ...]]:
    """Read FIELDS from PNG text, EXIF, IPTC-IIM and XMP. A later one wins, unless damaged."""
    found: dict[str, tuple[str, ...]] = {}
    for read in (_from_png_text, _from_exif, _from_iim, _date_from_exif, _from_xmp):
        with suppress(Exception):  # Pillow's parsers raise many kinds.
            for name, value in read(image):
                texts = map(_clean_text, value if isinstance(value, list) else [value or ""])
                if values := tuple(filter(None, texts)):
                    found[name] = values
    if _DATE in found:  # IPTC-IIM writes a date with no hyphens, and XMP needs them.
        found[_DATE] = (re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", found[_DATE][0]),)
    return found


def _from_png_text(image: Image.Image) -> Iterator[tuple[str, Any]]:
    return ((name, image.info.get(known.png or "")) for name, known in FIELDS.items())


def _from_exif(image: Image.Image) -> Iterator[tuple[str, Any]]:
    for name, known in FIELDS.items():  # Pillow takes the bytes for Latin-1, and most are UTF-8.
        value = image.getexif().get(known.exif) if known.exif else None
        yield name, value.encode("latin-1") if isinstance(value, str) else value


def _date_from_exif(image: Image.Image) -> Iterator[tuple[str, Any]]:
    taken = image.getexif().get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
    yield _DATE, datetime.strptime(_clean_text(taken), _EXIF_DATE).isoformat()


def _from_iim(image: Image.Image) -> Iterator[tuple[str, Any]]:
    """Pillow's own parser takes only JPEG and TIFF files that it has opened itself."""
    data, records = image.info["photoshop"][IPTC_RESOURCE], defaultdict(list)
    while data.startswith(b"\x1c"):
        record, number, size = struct.unpack_from(">x2BH", data)
        records[record, number].append(data[5 : 5 + size])
        data = data[5 + size :]
    return ((name, records.get((2, known.iim))) for name, known in FIELDS.items())


def _from_xmp(image: Image.Image) -> Iterator[tuple[str, Any]]:
    packet = _clean_text(image.info.get("XML:com.adobe.xmp") or image.info["xmp"])
    # Inside an element no entity can be declared, so none can swell the text or name a file.
    root = ElementTree.fromstring(f"<xmp>{packet.replace('<?xml ', '<?ignored ')}</xmp>")
    for description in root.iterfind(".//rdf:RDF/*", _NAMESPACES):
        for name, known in FIELDS.items():
            prefix, tag = name.split(":")
            yield name, description.get(f"{{{_NAMESPACES[prefix]}}}{tag}")
            for element in description.findall(name, _NAMESPACES):
                items = [li.text or "" for li in element.findall("*/rdf:li", _NAMESPACES)]
                plain = element.get(f"{{{_NAMESPACES['rdf']}}}resource", element.text)
                yield name, (items if known.container in ("Seq", "Bag") else items[:1]) or plain


def _clean_text(value: str | bytes) -> str:
    """Decode the text of a field, and blank out the characters that XML forbids."""
    if isinstance(value, bytes):
        try:
            value = value.decode()
        except UnicodeDecodeError as error:  # A name is too short for chardet to tell code pages.
            value = error.object.decode("cp1252", "replace")
    return re.sub(r"[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", " ", value).strip()


def to_xmp(credits: Credits) -> str:
    """An XMP packet that holds the credits."""
    properties = ""
    for name, values in credits:
        kind = FIELDS[name].container
        start = '<rdf:li xml:lang="x-default">' if kind == "Alt" else "<rdf:li>"
        items = "".join(f"{start}{escape(value)}</rdf:li>" for value in values)
        body = f"<rdf:{kind}>{items}</rdf:{kind}>" if kind else escape("; ".join(values))
        properties += f"<{name}>{body}</{name}>"
    names = " ".join(f'xmlns:{prefix}="{address}"' for prefix, address in _NAMESPACES.items())
    return (
        '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'
        f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF {names}><rdf:Description rdf:about="">'
        f'{properties}</rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="r"?>'
    )


def to_exif(credits: Credits) -> Image.Exif:
    """The credits that EXIF has tags for, in UTF-8."""
    exif = Image.Exif()
    exif.update({tag: "; ".join(v).encode() for name, v in credits if (tag := FIELDS[name].exif)})
    with suppress(KeyError, ValueError):  # A date alone has no form in EXIF.
        taken = datetime.strptime(dict(credits)[_DATE][0][:19], "%Y-%m-%dT%H:%M:%S")
        exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: taken.strftime(_EXIF_DATE)}
    return exif
