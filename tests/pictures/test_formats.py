"""The files that photographers have: TIFF of every kind, HEIC, PSD, and what must be refused."""

import io
import struct
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from causal import CausalError
from causal.pictures.decoding import read_source
from causal.pictures.fitting import judge_view
from causal.pictures.tensors import to_uint8
from support.colour_spaces import convert
from support.photos import photo
from support.picture_files import CREDITS, PROFILE, XMP, by_pillow, levels, raw_png

SAVED = Path(__file__).parents[1] / "data" / "saved"
DEEP, CAT = levels(5), photo("cat", (64, 96))[0]


def tiff(*pages):
    with tifffile.TiffWriter(file := io.BytesIO(), bigtiff=pages[0][1].pop("big", False)) as writer:
        for pixels, options in pages:
            writer.write(pixels, **{"photometric": "rgb", "metadata": None} | options)
    return file.getvalue()


def read(data, name="photo"):
    return read_source(data, name)


@pytest.mark.parametrize(
    ("stored", "options", "channels"),
    [
        (DEEP[..., :3], {"tile": (16, 16)}, [0, 1, 2]),
        (DEEP[..., :3], {"big": True}, [0, 1, 2]),
        (DEEP[..., :3], {"compression": "zstd"}, [0, 1, 2]),
        (DEEP[..., :3], {"compression": "lzw", "predictor": True}, [0, 1, 2]),
        (np.moveaxis(DEEP[..., :3], -1, 0), {"planarconfig": "separate"}, [0, 1, 2]),
        (DEEP, {"extrasamples": [0, 0]}, [0, 1, 2]),
        (DEEP, {"extrasamples": [0, 2]}, [0, 1, 2, 4]),
        (DEEP[..., :2], {"photometric": "minisblack", "extrasamples": [2]}, [0, 0, 0, 1]),
        (np.float32(DEEP[..., :3] / 65535), {}, [0, 1, 2]),
    ],
    ids=["tiles", "big", "zstd", "lzw", "planes", "selections", "alpha last", "grey", "floats"],
)
def test_every_bit_of_any_tiff_is_read(stored, options, channels):
    assert np.array_equal(read(tiff((stored, dict(options)))).pixels, DEEP[..., channels])


@pytest.mark.parametrize(
    ("mode", "compression"),
    [(m, "tiff_lzw") for m in ("1", "P", "LAB", "CMYK")] + [("RGB", "jpeg"), ("YCbCr", "jpeg")],
)
def test_a_tiff_in_another_mode_looks_as_pillow_shows_it(mode, compression):
    data = by_pillow(Image.fromarray(to_uint8(CAT)).convert(mode), "TIFF", compression=compression)
    expected = np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))
    assert np.abs(read(data).pixels.astype(int) - expected).max() <= 2


def test_a_preview_that_comes_first_is_passed_over():
    full = DEEP[..., :3]
    for layout in ({}, {"subifds": 1}):
        data = tiff((full[::4, ::4], {"subfiletype": 1} | layout), (full, {}))
        assert np.array_equal(read(data).pixels, full)


def test_a_raw_file_is_refused_whatever_its_name():
    preview = DEEP[::4, ::4, :3], {"subfiletype": 1, "subifds": 1}
    nef, plain = tiff(preview, (DEEP[..., 0], {"photometric": 32803})), tiff((DEEP[..., :3], {}))
    dng = tiff((DEEP[..., :3], {"extratags": [(50706, 1, 4, (1, 4, 0, 0), True)]}))
    cr3 = b"\0\0\0\x18ftypcrx " + bytes(99)
    for data, name in ((nef, "a.tif"), (dng, "a.tif"), (cr3, "a.heic"), (plain, "a.ARW")):
        with pytest.raises(CausalError, match=f"^{name} is a camera's raw file.*Develop it"):
            read(data, name)


@pytest.mark.parametrize("kind", ["PNG", "GIF", "PSD"])
def test_a_picture_of_200_megapixels_is_told_the_limit(kind):
    sides = 16320, 12240
    data = {
        "PNG": raw_png(DEEP[..., :3])[:16] + struct.pack(">2I", *sides) + bytes(99),
        "GIF": b"GIF89a" + struct.pack("<2H", *sides) + by_pillow(to_uint8(CAT), "GIF")[10:],
        "PSD": b"8BPS" + struct.pack(">H6xH2I", 1, 3, *sides) + bytes(99),
    }[kind]
    with pytest.raises(CausalError, match=r"has 200 megapixels, and the limit is 178\. Scale"):
        read(data)


def test_a_phones_heic_is_upright_with_its_profile_and_credits():
    source = read((SAVED / "phone.heic").read_bytes())
    assert np.abs(source.pixels / 255 - CAT.numpy()).mean() < 0.01
    assert source.metadata.profile[100:] == PROFILE[100:]  # Its header has the time.
    assert source.metadata.credits == CREDITS


def test_a_heic_of_10_bits_keeps_them_and_its_space_unless_it_is_hdr():
    source = read((SAVED / "deep_p3.heic").read_bytes())
    assert len(np.unique(source.pixels)) > 500
    assert np.abs(judge_view(source).numpy() - convert(CAT, "Display P3", "sRGB")).mean() < 0.005
    with pytest.raises(CausalError, match="is an HDR picture"):
        read((SAVED / "hdr.heic").read_bytes())


def psd(pixels, mode=3, **resources):
    """A flattened file, by Adobe's specification."""
    height, width, channels = pixels.shape
    head = struct.pack(
        ">4sH6xH2I2HI", b"8BPS", 1, channels, height, width, 8 * pixels.itemsize, mode, 0
    )
    blocks = b"".join(
        struct.pack(">4sH2xI", b"8BIM", int(key[1:]), len(data)) + data + bytes(len(data) % 2)
        for key, data in resources.items()
    )
    planes = np.moveaxis(pixels, -1, 0).astype(pixels.dtype.newbyteorder(">")).tobytes()
    return head + struct.pack(">I", len(blocks)) + blocks + bytes(6) + planes


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_psds_merged_picture_has_its_depth_and_metadata(dtype):
    pixels, dpi = levels(3, dtype), struct.pack(">I2H", 300 << 16, 1, 1) * 2
    source = read(psd(pixels, r1005=dpi, r1039=PROFILE, r1060=XMP))
    assert source.pixels.dtype == dtype
    assert np.array_equal(source.pixels, pixels)
    about = source.metadata
    assert (about.profile, about.credits, about.dpi) == (PROFILE, CREDITS, (300, 300))


def test_a_psd_in_inks_is_not_a_negative_and_one_with_no_merged_picture_is_refused():
    inks = 255 - np.asarray(Image.fromarray(to_uint8(CAT)).convert("CMYK"))
    assert np.array_equal(read(psd(inks, mode=4)).pixels, to_uint8(CAT))
    with pytest.raises(CausalError, match="Maximize Compatibility"):
        read(psd(to_uint8(CAT), r1057=struct.pack(">I?3I", 1, False, 0, 0, 1)))
