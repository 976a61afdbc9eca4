"""Pictures and masks as other programs save them."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

from causal import SCENES, CausalError, load_picture
from causal.cli import main
from causal.pictures.fitting import fit
from causal.pictures.masks import mask_warnings
from causal.pictures.tensors import resize_pictures, to_uint8
from support.photos import photo

SAVED = Path(__file__).parents[1] / "data" / "saved"


@pytest.mark.parametrize(
    ("name", "mean"), [("float_grey.tif", 127.5), ("g32low.tif", 12.5), ("g16white.tif", 12.5)]
)
def test_deep_greys_keep_their_brightness(name, mean):
    assert 255 * load_picture(SAVED / name).mean() == pytest.approx(mean, abs=0.1)


@pytest.mark.parametrize("value", [-0.5, 300.0, float("nan")])
def test_floats_on_an_unknown_scale_are_refused(tmp_path, value):
    Image.new("F", (4, 4), value).save(tmp_path / "a.tif")
    with pytest.raises(CausalError, match="where black is 0 and white is 1"):
        load_picture(tmp_path / "a.tif")


def test_16_bit_grey_keeps_its_transparency():
    alpha = load_picture(SAVED / "grey16_clear.png")[0, ..., 3]
    clear = np.asarray(Image.open(SAVED / "grey16_clear.png")) == 0
    assert clear.any()
    assert torch.equal(alpha, torch.tensor(~clear).float())


@pytest.mark.parametrize("ending", ["jpg", "png", "tif", "webp", "avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_rotation_tag_is_followed_as_pillow_follows_it(tmp_path, ending, orientation):
    exif, path = Image.Exif(), tmp_path / f"a.{ending}"
    exif[0x112] = orientation
    Image.fromarray(to_uint8(photo("cat", (16, 24))[0])).save(path, exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(path)))
    assert np.array_equal(to_uint8(load_picture(path)[0]), expected)


@pytest.fixture
def edit(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("graph").write_text(SCENES["garden"].graph)
    Path("in").mkdir()
    shutil.copy(SAVED / "photo.png", "in")

    def run(*more):
        asked = ["--graph", "graph", "--do", "weather = rainy", "--model", "garden"]
        code = main(["edit", "in", *asked, "--steps", "2", "--out", "out", *map(str, more)])
        return code, " ".join(capsys.readouterr().err.split())

    return run


def test_each_picture_in_a_folder_is_edited_or_named(edit):
    shutil.copy(SAVED / "bad_exif.jpg", "in")
    Image.open("in/photo.png").save("in/a.jfif")
    Image.open("in/photo.png").save("in/b.avif")
    Path("in/c.HEIC").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    code, said = edit()
    assert code == 2
    assert "c.HEIC cannot be read as a picture" in said
    written = {path.stem: Image.open(path).size for path in Path("out").glob("*.png")}
    assert written == dict.fromkeys(["photo_0", "a_0", "b_0"], (64, 48)) | {"bad_exif_0": (64, 96)}


@pytest.mark.parametrize(
    ("mask", "message"), [("mask_sideways.png", "on its side"), ("mask_zero_one.png", "1 of 255")]
)
def test_a_mask_that_cannot_work_names_the_cause(edit, mask, message):
    code, said = edit("--keep", SAVED / mask)
    assert (code, list(Path().glob("out/*.png"))) == (2, [])
    assert message in said


def test_a_mask_of_another_shape_is_stretched_with_a_warning_and_a_faint_one_is_warned_of():
    assert "stretched" in fit(photo("cat"), 64**2, keep=torch.eye(32)).warnings[0]
    assert fit(photo("cat"), 64**2, keep=torch.zeros(64, 64)).warnings == ()
    assert "nearly black" in mask_warnings(None, torch.eye(8) / 255)[0]


def test_another_fits_edits_are_refused_and_upscaled_ones_are_not():
    cat, coffee = (fit(photo(name, (200, 300)), 256**2) for name in ("cat", "coffee"))
    darker = resize_pictures(0.4 * cat.pictures, [2 * side for side in cat.pictures.shape[1:3]])
    assert cat.restore(darker).shape == (1, 200, 300, 3)
    for other in (fit(photo("astronaut"), 256**2), fit(photo("coffee"), 384**2)):
        with pytest.raises(CausalError, match="not edits of the photograph"):
            cat.restore(other.pictures)
    assert not cat.resembles(coffee.pictures)
