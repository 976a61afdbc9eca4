"""What a file came with is written back, apart from where it was taken."""

import copy
import io
import pickle
import struct
import sys
from dataclasses import replace

import numpy as np
import pytest
import tifffile
import torch
from PIL import Image, ImageCms
from PIL.ExifTags import IFD, Base as Tag

from causal import CausalError, load_picture, save_picture
from causal.pictures.colour import to_rgb
from causal.pictures.decoding import read_source
from causal.pictures.files import encode_png, strip_private_metadata
from causal.pictures.inputs import as_pictures
from causal.pictures.metadata import Metadata
from causal.pictures.source import Source, as_batch
from support.picture_files import (
    ARTIST,
    CREDITS,
    PLACE,
    PROFILE,
    RIGHTS,
    XMP,
    by_pillow,
    from_camera,
    levels,
    raw_png,
    retouched_png,
)

ALL = Metadata(PROFILE, dpi=(300, 300), credits=CREDITS)
AS_READ = replace(ALL, captions=(("dc:description", ("Lauterbrunnen",)),))  # Saved only if asked.
BYTES = levels(dtype=np.uint8)
SRGB = ImageCms.createProfile("sRGB")


def read(data):
    return read_source(data, "a")


def tiff(pixels, **options):
    tifffile.imwrite(file := io.BytesIO(), pixels, **{"photometric": "rgb"} | options)
    return file.getvalue()


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("picked", [[0, 0, 0], [0, 0, 0, 1], [0, 1, 2], [0, 1, 2, 3]], ids=str)
def test_every_bit_of_a_png_is_read_and_written(dtype, picked):
    pixels = levels(max(picked) + 1, dtype)
    source = read(raw_png(pixels))
    for each in (source, read(encode_png(source))):
        assert each.pixels.dtype == dtype
        assert np.array_equal(each.pixels, pixels[..., picked])


@pytest.mark.parametrize(
    "options", [{}, {"compression": "zlib", "predictor": True, "byteorder": ">"}], ids=str
)
@pytest.mark.parametrize("channels", [3, 4])
def test_every_bit_of_a_tiff_is_read_upright_with_its_metadata(channels, options):
    pixels = levels(channels)
    tags = [(Tag.Orientation, "H", 1, 6), (Tag.XMLPacket, "B", len(XMP), XMP)]
    about = {"extratags": tags, "iccprofile": PROFILE, "resolution": (300, 150)}
    source = read(tiff(pixels, **about, **options))
    assert np.array_equal(source.pixels, np.rot90(pixels, -1))
    assert source.metadata == replace(AS_READ, dpi=(150, 300))


def test_photoshops_extra_channels_are_transparency_only_when_they_say_so():
    pixels = levels(4)
    assert np.array_equal(read(tiff(pixels, extrasamples=[0])).pixels, pixels[..., :3])
    pixels[..., 3], multiplied = 65535 // 3, pixels // 3
    multiplied[..., 3] = pixels[..., 3]
    assert np.abs(read(tiff(multiplied, extrasamples=[1])).pixels - pixels.astype(int)).max() <= 2


def test_16_bits_that_cannot_be_read_are_refused_and_never_cut(monkeypatch):
    with pytest.raises(CausalError, match="cannot be read as a picture"):
        read(raw_png(levels())[:-2000])
    monkeypatch.setitem(sys.modules, "imagecodecs", None)
    with pytest.raises(CausalError, match="pip install imagecodecs"):
        read(raw_png(levels()))
    assert read(encode_png(Source(BYTES))).size == (40, 56)


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "AVIF", "PNG"])
def test_credits_profile_and_resolution_are_written_back_without_the_place(kind):
    data = retouched_png(levels(), 6) if kind == "PNG" else from_camera(BYTES, kind, 6)
    source = read(data)
    assert (source.size, source.metadata) == ((56, 40), AS_READ)
    written = encode_png(source)
    assert PLACE.encode() in data
    assert PLACE.encode() not in written
    assert read(written).metadata == ALL
    seen = Image.open(io.BytesIO(written))
    assert (seen.size, seen.info["icc_profile"]) == ((40, 56), PROFILE)
    assert seen.info["dpi"] == pytest.approx((300, 300), abs=0.01)
    assert (seen.info["Author"], seen.info["Copyright"]) == (ARTIST, RIGHTS)
    assert set(seen.getexif()) == {Tag.Artist, Tag.Copyright}


def iim_jpeg():
    fields = {80: ARTIST, 116: RIGHTS, 90: PLACE}
    texts = {number: text.encode("cp1252") for number, text in fields.items()}
    records = b"".join(struct.pack(">3BH", 28, 2, n, len(t)) + t for n, t in texts.items())
    block = b"Photoshop 3.0\08BIM\4\4\0\0" + struct.pack(">I", len(records)) + records
    return by_pillow(BYTES, "JPEG", extra=b"\xff\xed" + struct.pack(">H", len(block) + 2) + block)


@pytest.mark.parametrize(
    "data",
    [
        iim_jpeg(),
        from_camera(BYTES, xmp=b""),
        from_camera(BYTES, xmp=XMP[:400]),
        by_pillow(BYTES, "TIFF", artist=ARTIST.encode(), copyright=RIGHTS.encode()),
        raw_png(
            BYTES,
            (b"tEXt", f"Author\0{ARTIST}".encode("latin-1")),
            (b"tEXt", f"Copyright\0{RIGHTS}".encode("latin-1")),
        ),
    ],
    ids=["IIM", "EXIF", "EXIF beside damaged XMP", "TIFF", "PNG text"],
)
def test_credits_are_found_in_each_older_standard(data):
    assert read(data).metadata.credits == CREDITS[:2]


def test_xmp_cannot_declare_entities():
    declared = b'<!DOCTYPE x [<!ENTITY a "swollen">]><x:xmpmeta'
    xmp = XMP.replace(b"<x:xmpmeta", declared).replace(b"Alpine Press", b"&a;")
    assert read(by_pillow(BYTES, "JPEG", xmp=xmp)).metadata.credits == ()


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("data", [retouched_png(levels()), from_camera(BYTES)], ids=["PNG", "JPEG"])
def test_damaged_metadata_never_stops_a_picture(data):
    pixels, random = read(data).pixels, np.random.default_rng(0)
    for start, length in ((b"MM\0*", 300), (b"<?xpacket", 700), (b"swapped", 200), (b"acsp", 500)):
        for _ in range(10 * (start in data)):
            damaged = np.frombuffer(data, np.uint8).copy()
            damaged[data.index(start) + random.integers(0, length, 6)] = random.integers(9, 256, 6)
            assert np.array_equal(read(encode_png(read(damaged.tobytes()))).pixels, pixels)


def test_an_edit_is_marked_and_stays_marked():
    assert b"DigitalSourceType" not in encode_png(Source(BYTES, ALL))
    written = encode_png(Source(BYTES, replace(ALL, is_edited=True)))
    assert b"digitalsourcetype/compositeWithTrainedAlgorithmicMedia<" in written
    assert read(strip_private_metadata(written, "a")[0]).metadata == replace(ALL, is_edited=True)


def test_a_pngs_own_colour_chunks_are_kept():
    chunks = ((b"gAMA", struct.pack(">I", 100000)), (b"cICP", bytes([12, 13, 0, 1])))
    written = encode_png(read(raw_png(BYTES, *chunks)))
    assert Image.open(io.BytesIO(written)).info["gamma"] == 1
    assert b"cICP\x0c\x0d\0\1" in written


def profile(kind, **tags):
    table, body, start = b"", b"", 132 + 12 * len(tags)
    for name, tag in tags.items():
        table += struct.pack(">4s2I", name.encode(), start + len(body), len(tag))
        body += tag
    header = struct.pack(">I4xI12s12x4s28x", start + len(body), 0x02100000, kind, b"acsp")
    return (header + PROFILE[68:80]).ljust(128, b"\0") + struct.pack(">I", len(tags)) + table + body


def on_screen(data):
    image = Image.open(io.BytesIO(data))
    own = io.BytesIO(image.info["icc_profile"]) if image.info.get("icc_profile") else SRGB
    return np.asarray(ImageCms.profileToProfile(image, own, SRGB, outputMode="RGB")).astype(int)


def inks():
    """A press on which cyan and black darken, magenta reddens and yellow yellows."""
    c, m, y, k = np.indices((2,) * 4).reshape(4, -1)
    lab = np.stack([250 - 60 * c - 150 * k, 128 + 40 * m, 128 + 40 * y], 1).astype("u1").tobytes()
    head = struct.pack(">4s4x3Bx9I", b"mft1", 4, 3, 2, *65536 * np.eye(3, dtype=int).ravel())
    return profile(b"prtrCMYKLab ", A2B0=head + bytes(range(256)) * 4 + lab + bytes(range(256)) * 3)


def test_a_profile_that_converts_one_way_or_none_does_not_stop_an_edit():
    r, g, b = np.indices((2,) * 3).reshape(3, -1)
    lab = np.stack([80 * (r + g + b), 128 + 40 * r, 128 - 40 * b], 1).astype("u1").tobytes()
    head = struct.pack(">4s4x3Bx9I", b"mft1", 3, 3, 2, *65536 * np.eye(3, dtype=int).ravel())
    table = head + bytes(range(256)) * 3 + lab + bytes(range(256)) * 3
    scanned = by_pillow(BYTES, "TIFF", icc_profile=profile(b"scnrRGB Lab ", A2B0=table))
    assert read(scanned).metadata.profile is None
    assert np.abs(read(scanned).pixels - on_screen(scanned)).max() <= 2
    empty = read(by_pillow(BYTES, "TIFF", icc_profile=profile(b"mntrRGB XYZ ")))
    assert empty.metadata.profile is None
    assert np.array_equal(empty.pixels, BYTES)


LINEAR = struct.pack(">4s4xIH2x", b"curv", 1, 256)


@pytest.mark.parametrize(
    ("mode", "icc"),
    [("L", profile(b"mntrGRAYXYZ ", kTRC=LINEAR)), ("CMYK", inks())],
    ids=["grey", "CMYK"],
)
def test_grey_and_cmyk_look_the_same_in_rgb(mode, icc):
    image = Image.fromarray(BYTES).convert(mode)
    data = by_pillow(image, "TIFF", icc_profile=icc)
    assert np.abs(on_screen(data) - np.asarray(image.convert("RGB"))).mean() > 20
    assert np.abs(on_screen(encode_png(read(data))) - on_screen(data)).max() <= 2


@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"restart_marker_rows": 1}], ids=str
)
def test_a_jpeg_is_copied_without_its_place_or_what_follows_it(options):
    data = from_camera(BYTES, orientation=6, comment=PLACE, **options) + from_camera(BYTES)
    copied, ending = strip_private_metadata(data, "a")
    assert (ending, len(copied) < len(data) / 2) == (".jpg", True)
    assert PLACE.encode() not in copied
    assert IFD.GPSInfo not in Image.open(io.BytesIO(copied)).getexif()
    assert np.array_equal(read(copied).pixels, read(data).pixels)
    assert read(copied).metadata == ALL


def test_a_copy_gains_no_resolution_or_rotation_that_the_jpeg_lacked():
    exif = Image.Exif()
    exif[Tag.Orientation] = 0
    copied, _ = strip_private_metadata(by_pillow(BYTES, "JPEG", exif=exif), "a")
    assert (read(copied).size, read(copied).metadata) == ((40, 56), Metadata())


@pytest.fixture
def photo(tmp_path):
    (tmp_path / "a.png").write_bytes(retouched_png(levels()))
    return load_picture(tmp_path / "a.png")


@pytest.mark.parametrize(
    "change",
    [
        lambda photo: photo,
        lambda photo: next(iter(0.9 * photo.flip(2) + 0.01)),
        lambda photo: torch.cat([torch.zeros(photo.shape), photo])[1, 5:],
        lambda photo: photo.clone().mul_(0.5),
        lambda photo: pickle.loads(pickle.dumps(photo)),
        copy.deepcopy,
    ],
)
def test_a_loaded_picture_carries_its_metadata_to_the_saved_one(tmp_path, photo, change):
    save_picture(change(photo), tmp_path / "b.png")
    saved = read((tmp_path / "b.png").read_bytes())
    assert (saved.metadata, saved.pixels.dtype) == (ALL, np.uint16)
    assert (as_batch([saved]) - change(photo)).abs().max() < 0.51 / 65535


def test_joined_pictures_keep_only_what_they_share(photo):
    other = as_batch([Source(BYTES, Metadata(PROFILE, is_edited=True, credits=CREDITS[:1]))])
    joined = Source.of(torch.cat([other, photo])[1])
    assert joined.metadata == Metadata(PROFILE, is_edited=True, credits=CREDITS[:1])
    assert np.array_equal(joined.pixels, levels())


def test_an_opaque_picture_joins_a_transparent_one():
    assert as_batch([Source(BYTES), Source(levels(4))])[0, ..., 3].eq(1).all()


def test_models_and_judges_get_plain_tensors(photo):
    plain = (to_rgb(photo), *as_pictures(photo, "photo"), photo.mean(), photo > 0)
    assert {type(each) for each in plain} == {torch.Tensor}


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_plain_tensor_gets_the_fewest_bits_that_hold_it(dtype):
    picture = to_rgb(as_batch([Source(levels(dtype=dtype))]))[0]
    assert Source.of(picture).pixels.dtype == dtype
    picture[-1, -1] = 0.123456
    assert np.array_equal(Source.of(picture).pixels, picture.numpy())
