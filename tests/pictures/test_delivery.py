"""PSD, TIFF and JPEG files, the take mask, other aspect ratios and watermarks."""

import io
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from PIL.ExifTags import IFD, Base as Tag
from psd_tools import PSDImage

import causal
from benchmarks.layers import flatten_by_magick
from benchmarks.repairs import with_a_sticky_editor
from benchmarks.staged import Stage
from causal.cli import main
from causal.pictures.decoding import read_source
from causal.pictures.inputs import as_sources
from causal.pictures.metadata import Metadata
from causal.pictures.saving import encode_picture
from causal.pictures.source import Source
from causal.pictures.tensors import as_floats, resize_pictures, to_levels, to_uint8, white_level
from support import picture_files
from support.photos import photo, sand

STAGE = Stage(sand((320, 480)), "shadow")
FAR = np.s_[230:300, 340:440]


def removal(depth=np.uint8, **options):
    """The editor also takes a faint patch of light away, which compositing puts back."""
    lit = STAGE.render() * 0.9
    lit[FAR] += 0.015
    edit = resize_pictures(STAGE.render(None, None) * 0.9, (240, 360)).clamp(0, 1)
    source = Source(to_levels(lit, depth))
    return source, causal.composite(source, edit, change="things", **options)


def layers_of(path):
    return {layer.name: layer for layer in PSDImage.open(path)}


def flatten_by_psd_tools(path, like):
    from psd_tools.composite import composite

    colour, _, alpha = composite(PSDImage.open(path), force=True)
    return np.rint(np.dstack([colour, alpha]) * white_level(like.dtype))[..., : like.shape[-1]]


@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
def test_two_readers_flatten_a_psd_to_the_result(tmp_path, depth):
    source, result = removal(depth)
    causal.save_picture(result, path := tmp_path / "Result.PSD")
    for flat in (flatten_by_magick(path)[..., :3], flatten_by_psd_tools(path, result.pixels)):
        assert abs(flat.astype(int) - result.pixels).max() <= 1
    assert np.array_equal(as_sources(path)[0].pixels, result.pixels)
    under, over = layers_of(path).values()
    assert (under.name, over.name) == ("Photograph", "Edit")
    assert np.array_equal(to_levels(torch.tensor(under.toarray()[..., :3]), depth), source.pixels)
    mask = np.asarray(over.mask.topil().convert("L"))
    assert (mask.max(), mask[FAR].max()) == (255, 0)
    # Where the mask hides it, the layer is the edit, and no copy of the photograph.
    hidden = over.toarray()[FAR][..., :3] - source.pixels[FAR] / white_level(depth)
    assert hidden.mean() == pytest.approx(-0.015, abs=0.004)


def test_a_repair_is_a_layer_of_its_own(tmp_path):
    stage = Stage(sand((600, 1000)), "shadow")
    result = with_a_sticky_editor(stage, can_repair=True)
    causal.save_picture(result, path := tmp_path / "repaired.psd")
    assert [*layers_of(path)] == ["Photograph", "Edit", "Repair: a shadow cast by the crate"]
    assert abs(flatten_by_magick(path)[..., :3] - 255 * as_floats(result.pixels).numpy()).max() <= 1
    document = PSDImage.open(path)
    document[-1].visible = False
    without = np.asarray(document.composite(force=True).convert("RGB")).astype(int)
    assert abs(without - to_uint8(stage.render(None))).max() <= 1


def test_a_cut_outs_psd_and_tiff_keep_its_transparency_and_its_jpeg_is_on_white(tmp_path):
    alpha = torch.linspace(-0.2, 1.5, 480).clamp(0, 1).expand(320, -1)[..., None]
    cut_out = torch.cat([STAGE.render(), alpha], -1)
    result = causal.composite(cut_out, STAGE.render(None, None), change="things")
    for name in ("a.psd", "a.tif", "a.jpg", "a.png"):
        causal.save_picture(result, tmp_path / name)
    (wanted,) = as_sources(tmp_path / "a.png")
    assert np.array_equal(as_sources(tmp_path / "a.tif")[0].pixels, wanted.pixels)
    gaps = abs(flatten_by_psd_tools(tmp_path / "a.psd", wanted.pixels) - wanted.pixels)
    assert gaps[wanted.pixels[..., 3] > 0].max() <= 1
    assert np.asarray(Image.open(tmp_path / "a.jpg"))[:, :40].min() >= 254


@pytest.mark.parametrize("kind", ["psd", "tiff", "jpeg"])
def test_a_format_keeps_what_it_can_and_neither_the_place_nor_the_workflow(kind):
    source = read_source(picture_files.retouched_png(picture_files.levels()), "a.png")
    edited = replace(source, metadata=replace(source.metadata, is_edited=True), facts={"a": "b"})
    data = encode_picture(edited, kind, texts={"workflow": "a secret sentence"})
    assert not any(text in data for text in (picture_files.PLACE.encode(), b"secret", b"causal"))
    read = read_source(data, "saved")
    assert read.metadata == replace(edited.metadata, captions=())
    assert kind == "jpeg" or np.array_equal(read.pixels, source.pixels)


@pytest.mark.parametrize("kind", ["png", "psd", "tiff", "jpeg"])
def test_captions_are_kept_on_request_and_gps_never(kind):
    exif, caption = picture_files.camera_exif(), "Zoë & <friends> at dusk"
    exif[Tag.ImageDescription] = caption.encode()
    exif[IFD.Exif][Tag.DateTimeOriginal] = "2024:06:01 20:15:00"
    own = "<dc:subject><rdf:Bag><rdf:li>dusk</rdf:li><rdf:li>雪</rdf:li></rdf:Bag></dc:subject>"
    own += "<dc:title><rdf:Alt><rdf:li>Evening</rdf:li></rdf:Alt></dc:title></rdf:Description>"
    xmp = picture_files.XMP.split(b"<dc:description>")[0] + own.encode() + b"</rdf:RDF></x:xmpmeta>"
    file = picture_files.from_camera(picture_files.levels(dtype=np.uint8), exif=exif, xmp=xmp)
    source = read_source(file, "a.jpg")
    assert read_source(encode_picture(source, kind), "plain").metadata.captions == ()
    data = encode_picture(source, kind, captions=True)
    assert dict(read_source(data, "captioned").metadata.captions) == {
        "dc:title": ("Evening",),
        "dc:description": (caption,),
        "dc:subject": ("dusk", "雪"),
        "photoshop:DateCreated": ("2024-06-01T20:15:00",),
    }
    assert picture_files.PLACE.encode() not in data
    assert b"GPS" not in data
    assert kind == "psd" or not Image.open(io.BytesIO(data)).getexif().get_ifd(IFD.GPSInfo)


def test_what_a_format_cannot_hold_is_refused_by_name(tmp_path):
    long = Source(np.zeros((1, 30_001, 3), np.uint8))
    wordy = Source(long.pixels, Metadata(credits=(("xmpRights:UsageTerms", ("x" * 70_000,)),)))
    for picture, name, message in (
        (long, "a.psd", "cannot be over 30,000 pixels long. Save a TIFF"),
        (wordy, "a.jpg", "credits do not fit in a JPEG"),
        (long, "a.webp", r"ending in \.png, \.psd, \.tif or \.jpg"),
    ):
        with pytest.raises(causal.CausalError, match=message):
            causal.save_picture(picture, tmp_path / name)
    assert not [*tmp_path.iterdir()]


def test_the_command_takes_the_edit_under_a_mask_unless_it_is_kept(tmp_path):
    source, plain = removal()
    take, keep = torch.zeros(2, 320, 480, 3)
    take[FAR], keep[FAR[0], 420:] = 1, 1
    edit = Source(plain.layers[0].edit)
    for name, picture in {"photo": source, "edit": edit, "take": take, "keep": keep}.items():
        causal.save_picture(picture, tmp_path / f"{name}.png")
    files = [str(tmp_path / f"{name}.png") for name in ("photo", "edit", "take", "keep")]
    masks, out = ["--take", files[2], "--keep", files[3]], tmp_path / "out.tif"
    assert not main(["composite", *files[:2], *masks, "--change", "things", "--out", str(out)])
    made = as_sources(out)[0].pixels
    untaken = causal.composite(source, edit, change="things", keep=keep[..., 0])
    gain = made - untaken.pixels.astype(float)
    assert gain[230:300, 340:420].mean() == pytest.approx(-0.015 * 255, abs=1)
    gain[230:300, 340:420] = 0
    assert not gain.any()


def marked(picture):
    height, width = picture.shape[:2]
    picture = picture.clone()
    picture[height // 2 - 20 : height // 2 + 20, width // 2 - 20 : width // 2 + 20] = 1
    return picture


@pytest.mark.parametrize("how", ["cropped", "stretched", "extended"])
def test_an_edit_in_another_aspect_ratio_is_put_right(how):
    square = photo("astronaut")[0]
    source = square[85:426]
    edit = {"cropped": marked(source)[:, 85:426], "stretched": marked(source)}.get(how)
    edit = resize_pictures(marked(square) if edit is None else edit, (448, 448)).clamp(0, 1)
    result = as_floats(causal.composite(source, edit, change="things").pixels)
    assert (result - marked(source)).abs().mean() < 0.002


@pytest.mark.parametrize(
    ("position", "warning"),
    [((520, 365), "bottom right corner"), ((15, 12), "top left corner"), ((280, 200), None)],
)
def test_a_mark_in_a_corner_is_pointed_out(position, warning):
    source = photo("coffee", (400, 600))[0]
    edit = Image.fromarray(to_uint8(source * torch.tensor([1.1, 0.95, 0.8])))
    ImageDraw.Draw(edit).text(position, "made by AI", "white", font_size=14)
    notes = [note for note in causal.composite(source, edit).notes if "watermark" in note]
    assert [warning in note for note in notes] == [True] * bool(warning)
