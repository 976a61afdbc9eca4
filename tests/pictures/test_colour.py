"""Models, editors and judges see sRGB, and their work returns to the photograph's own space."""

import struct
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from PIL.ExifTags import IFD

import causal
from benchmarks.compositing import night, oval, resized, through_jpeg, with_thing
from causal import SCENES, CausalError, Source
from causal.cli import main
from causal.models import garden
from causal.pictures.colour import to_rgb
from causal.pictures.decoding import read_source
from causal.pictures.files import encode_png, strip_private_metadata
from causal.pictures.fitting import judge_view
from causal.pictures.metadata import Metadata
from causal.pictures.tensors import to_levels
from support.colour_spaces import WIDE, convert, icc, on_screen, tiff_in
from support.photos import photo
from support.picture_files import by_pillow, raw_png

CAT, GREEN = photo("cat", (200, 300))[0], torch.tensor([[[0.12, 0.59, 0.27]]])
SUNNY = "weather = sunny, age = old, umbrella = no"
RAIN = causal.make_plan(
    causal.World(causal.read_graph(SCENES["garden"].graph)), SUNNY, "weather = rainy"
)


def saved_in(space, picture=CAT):
    return read_source(tiff_in(space, picture.numpy()), "photo.tif")


def levels_apart(one, other):
    return np.abs(np.asarray(one) - np.asarray(other)).max()


@pytest.mark.parametrize("space", WIDE)
def test_an_editor_and_a_judge_see_srgb_and_what_is_painted_looks_as_painted(space):
    source, given = saved_in(space), []

    def editor(pictures, *_):
        given.append(pictures[0])
        return [with_thing(pictures[0], GREEN)]

    (result,) = causal.edit(editor, RAIN, source).edits
    for seen in (*given, judge_view(source), to_rgb(causal.pictures.source.as_batch([source]))[0]):
        assert levels_apart(seen, CAT) < 1 / 255
    assert levels_apart(on_screen(result.pixels, space), 255 * with_thing(CAT, GREEN)) < 1
    assert np.array_equal(result.pixels[~oval(CAT)], source.pixels[~oval(CAT)])
    assert result.metadata.profile == icc(space)


def test_the_command_line_gives_one_look_from_every_space(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    picture = garden.pictures({"weather": "sunny", "age": "old", "umbrella": "no"}, 1, 3)[0]
    Path("graph").write_text(SCENES["garden"].graph)
    looks = []
    for at, space in enumerate(["sRGB", *WIDE]):
        Path("photo.tif").write_bytes(tiff_in(space, resized(picture, (96, 96)).numpy()))
        asked = ["--graph", "graph", "--do", "weather = rainy", "--model", "garden"]
        assert not main(["edit", "photo.tif", *asked, "--out", str(at)])
        result = read_source(Path(str(at), "photo_0.png").read_bytes(), "result")
        assert result.earlier["weather"] == "rainy"
        looks.append(on_screen(result.pixels, space))
    # The last bit of a number can tip a single pixel over one of the compositor's thresholds.
    apart = np.abs(np.stack(looks) - looks[0]).reshape(len(looks), -1)
    assert np.quantile(apart, 0.999, axis=1).max() < 1
    assert apart.max() < 4


@pytest.mark.parametrize("space", ["ProPhoto", "linear", "Adobe RGB"])
@pytest.mark.parametrize("kind", ["untagged sRGB", "sRGB chunk", "its own numbers"])
def test_an_edit_is_read_in_the_space_that_it_is_in(space, kind):
    source, truth = saved_in(space), with_thing(CAT, GREEN)
    edit = resized(truth, (150, 225))
    if kind == "its own numbers":
        edit = torch.from_numpy(convert(edit, "sRGB", space))
    chunks = [(b"sRGB", b"\0")] * (kind == "sRGB chunk")
    result = causal.composite(
        source, read_source(raw_png(to_levels(edit, np.uint16), *chunks), "edit")
    )
    inside, rest = oval(CAT, 0.12), ~oval(CAT, 0.2)
    assert np.array_equal(result.pixels[rest], source.pixels[rest])
    assert levels_apart(on_screen(result.pixels, space)[inside].mean(0), 255 * GREEN) < 4


def test_a_relit_colour_beyond_srgb_keeps_its_gamut():
    pixels = saved_in("ProPhoto").pixels.copy()
    pixels[50:150, 50:150, 0] //= 4
    source = Source(pixels, Metadata(icc("ProPhoto")))
    edit = through_jpeg(resized(0.9 * judge_view(source), (150, 225)), 95)
    patch = causal.composite(source, edit, change="light").pixels[60:140, 60:140].mean((0, 1))
    before, clipped = pixels[60:140, 60:140].mean((0, 1)), convert(edit[75, 75], "sRGB", "ProPhoto")
    assert patch[0] / patch[1] == pytest.approx(before[0] / before[1], rel=0.15)
    assert clipped[0] / clipped[1] > 1.5 * before[0] / before[1]


def test_a_new_light_is_not_mistaken_for_another_space():
    result = causal.composite(saved_in("linear"), resized(night(CAT), (150, 225)))
    assert np.abs(on_screen(result.pixels, "linear") - 255 * night(CAT).numpy()).mean() < 2


def declared(kind):
    """A file of CAT that names its space with no ICC profile."""
    space = {"EXIF": "Adobe RGB", "gAMA": "linear"}.get(kind, "Display P3")
    pixels = np.uint8(np.rint(255 * convert(CAT, "sRGB", space)))
    if kind == "EXIF":
        exif = Image.Exif()
        exif[IFD.Exif] = {0xA001: 65535, IFD.Interop: {1: "R03"}}
        return by_pillow(pixels, "JPEG", quality=98, exif=exif)
    if kind == "gAMA":
        points = struct.pack(">8I", 31270, 32900, 70800, 29200, 17000, 79700, 13100, 4600)
        return raw_png(pixels, (b"gAMA", struct.pack(">I", 100000)), (b"cHRM", points))
    curve = 16 if "PQ" in kind else 13
    if kind.startswith("cICP"):
        return raw_png(pixels, (b"cICP", bytes([12, curve, 0, 1])))
    start, mark, rest = by_pillow(pixels, "AVIF", quality=98).partition(b"colrnclx")
    return start + mark + struct.pack(">2H", 12, curve) + rest[4:]


@pytest.mark.parametrize("kind", ["EXIF", "gAMA", "cICP", "AVIF"])
def test_a_space_that_is_named_without_a_profile_looks_the_same_in_every_copy(kind):
    source = read_source(declared(kind), "photo")
    assert np.abs(source.pixels / 255 - CAT.numpy()).mean() > 3 / 255
    for data in (encode_png(source), strip_private_metadata(declared(kind), "photo")[0]):
        assert (judge_view(read_source(data, "copy")) - CAT).abs().mean() < 1.5 / 255


@pytest.mark.parametrize("kind", ["cICP, PQ", "AVIF, PQ"])
def test_hdr_is_refused_by_name(kind):
    with pytest.raises(CausalError, match=r"^photo is an HDR picture \(PQ\).*HDR output"):
        read_source(declared(kind), "photo")
