"""What Load Image and the mask editor take from a photograph is given back, and saved."""

import io
import json
from pathlib import Path
from types import SimpleNamespace

import folder_paths
import numpy as np
import pytest
import tifffile
import torch
from comfy.cli_args import args
from PIL import Image, ImageCms

import nodes
from causal_edit.causal.errors import CausalError
from causal_edit.causal.pictures.decoding import read_source
from causal_edit.causal.pictures.fitting import fit
from causal_edit.causal.pictures.tensors import as_floats, to_levels, to_uint8
from causal_edit.nodes.host.origins import NO_ORIGINAL
from causal_edit.nodes.host.photos import LOST_ALPHA, load_sources
from scripts.host_nodes import call, registry
from support.colour_spaces import WIDE, icc, on_screen, tiff_in
from support.photos import photo
from support.picture_files import CREDITS, PLACE, PROFILE, from_camera, raw_png, retouched_png

CAT, COFFEE = (to_uint8(photo(name, (96, 128))[0]) for name in ("cat", "coffee"))
DEEP = CAT * np.uint16(256) + np.random.default_rng(0).integers(0, 256, CAT.shape, np.uint16)
ALPHA = np.repeat(np.uint16([0, 100, 255, 255]) * 257, 32)[None].repeat(96, 0)
CUT_OUT = np.dstack([DEEP, ALPHA])
CLEARED = np.dstack([np.where(ALPHA[..., None], DEEP, np.uint16(32768)), ALPHA])
"""With grey in place of the colours that it hides."""
STROKE = np.s_[10:30, 70:90]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "input" / "clipspace").mkdir(parents=True)
    for kind in ("input", "output"):
        monkeypatch.setattr(folder_paths, f"{kind}_directory", str(tmp_path / kind))
    return tmp_path / "input"


def paint(folder, name, *, frontend="new", colour=None, turn=None):
    """The files that the mask editors of frontends 1.32 ("old") and 1.62 were seen to save."""
    stored = Image.open(folder / name)
    raw = stored.convert("RGBA")
    raw.info = {}
    srgb, profile = ImageCms.createProfile("sRGB"), stored.info.get("icc_profile")
    shown = ImageCms.profileToProfile(raw, io.BytesIO(profile), srgb) if profile else raw
    shown = np.array(shown if turn is None else shown.transpose(turn))
    layer = np.zeros_like(shown)
    layer[40:50, 40:60] = colour or 0
    shown[(*STROKE, 3)] = 77  # The brush is 70% opaque.
    merged = np.where(layer[..., 3:], np.dstack([layer[..., :3], shown[..., 3]]), shown)
    plain = shown if frontend == "new" else np.dstack([np.asarray(raw)[..., :3], shown[..., 3]])
    for kind, pixels in {"mask": plain, "paint": layer, "painted-masked": merged}.items():
        Image.fromarray(pixels).save(folder / "clipspace" / f"clipspace-{kind}-1.png")
    return "clipspace/clipspace-painted-masked-1.png [input]"


def prompt_of(files, through=(), name="photo"):
    """Load Image, these nodes in a row, and ours, whose mask is straight from the first file."""
    prompt = {file: {"class_type": "LoadImage", "inputs": {"image": file}} for file in files}
    wires = {f"{name}{at or ''}": [file, 0] for at, file in enumerate(files)}
    for kind in through:
        prompt[kind], wires = {"class_type": kind, "inputs": wires}, {name: [kind, 0]}
    return prompt | {"ours": {"inputs": wires | {"keep_mask": [files[0], 1]}}}


def loaded(file, *, masked=True, through=(), change=lambda pictures: pictures, warnings=()):
    pictures, mask = call("LoadImage", image=file)
    node = SimpleNamespace(
        hidden=SimpleNamespace(prompt=prompt_of([file], through), unique_id="ours")
    )
    (source,), said = load_sources(node, "photo", [change(pictures)], mask if masked else None)
    assert said == list(warnings)
    return source


def halved(pictures):
    size = {"width": pictures.shape[2] // 2, "height": pictures.shape[1] // 2}
    return call("ImageScale", image=pictures, upscale_method="area", crop="disabled", **size)[0]


def stroke(size, turns=0):
    keep = np.zeros(size)
    keep[STROKE] = 178 / 255
    return pytest.approx(np.rot90(keep, turns), abs=1e-6)


@pytest.mark.parametrize("masked", [True, False])
@pytest.mark.parametrize("through", [(), ("Switch",)])
def test_a_cut_out_has_its_16_bits_transparency_and_metadata(folder, masked, through):
    (folder / "a.png").write_bytes(retouched_png(CUT_OUT))
    source = loaded("a.png", masked=masked, through=through)
    assert np.array_equal(source.pixels, CLEARED)
    assert (source.metadata.profile, source.metadata.credits) == (PROFILE, CREDITS)
    assert source.keep is None


def test_16_bit_grey_is_read_from_the_file(folder):
    (folder / "a.png").write_bytes(raw_png(DEEP[..., :1]))
    assert np.array_equal(loaded("a.png").pixels, DEEP[..., [0, 0, 0]])


def test_another_nodes_work_is_never_replaced_by_the_file(folder):
    def retouched(pictures):
        pictures[0, 50, 101] += 3 / 255
        return pictures

    (folder / "a.png").write_bytes(retouched_png(CUT_OUT))
    source = loaded("a.png", through=["Retouch"], change=retouched)
    pixels = to_levels(as_floats(source.pixels), np.uint16)  # A newer host gives 16 bits as floats.
    assert (pixels[50, 101, :3] / 257 - DEEP[50, 101] / 257) == pytest.approx([3, 3, 3], abs=1)
    assert np.array_equal(pixels[..., 3], ALPHA)
    assert source.metadata.credits == CREDITS


def test_transparency_follows_a_scaled_picture_and_not_a_cropped_one(folder):
    (folder / "a.png").write_bytes(retouched_png(CUT_OUT))
    scaled = loaded("a.png", through=["ImageScale"], change=halved)
    assert torch.equal(as_floats(scaled.pixels[..., 3]), as_floats(ALPHA[::2, ::2]))
    assert scaled.keep is None
    crop = {"through": ["ImageCrop"], "change": lambda pictures: pictures[:, 9:, 12:]}
    assert not loaded("a.png", masked=False, **crop, warnings=[LOST_ALPHA]).has_alpha


@pytest.mark.parametrize("frontend", ["old", "new"])
def test_a_painted_cut_out_is_told_from_files_like_it(folder, frontend):
    (folder / "a.png").write_bytes(retouched_png(CUT_OUT))
    (folder / "uncut.png").write_bytes(retouched_png(DEEP))
    retouched = CUT_OUT.copy()
    retouched[50, 101, :3] //= 2
    (folder / "retouched.png").write_bytes(retouched_png(retouched))
    for name, pixels in (("a.png", CLEARED), ("uncut.png", DEEP)):
        source = loaded(paint(folder, name, frontend=frontend))
        assert np.array_equal(source.pixels, pixels)
        assert source.keep.numpy() == stroke((96, 128))
        assert source.metadata.profile == PROFILE


def test_painted_colour_stays_and_looks_as_it_did_in_the_editor(folder):
    (folder / "a.png").write_bytes(retouched_png(DEEP))
    expected = DEEP.copy()
    expected[40:50, 40:60] = (0, 65535, 0)  # Red, in a profile that swaps it with green.
    assert np.array_equal(loaded(paint(folder, "a.png", colour=(255, 0, 0, 255))).pixels, expected)


@pytest.fixture
def upright(folder):
    """The pixels of phone.jpg, which is stored on its side."""
    data = from_camera(np.rot90(CAT).copy(), orientation=6, quality=95)
    (folder / "phone.jpg").write_bytes(data)
    return read_source(data, "").pixels


@pytest.mark.parametrize(
    ("through", "change", "expected"),
    [
        ((), lambda pictures: pictures, lambda pictures: pictures),
        (["ImageScale"], halved, halved),
        (["ImageRotate"], lambda pictures: pictures.rot90(-1, (1, 2)), lambda pictures: pictures),
    ],
)
def test_a_masked_phone_photo_is_upright_in_its_own_colours(
    folder, upright, through, change, expected
):
    source = loaded(paint(folder, "phone.jpg"), through=through, change=change)
    assert (as_floats(source.pixels) - expected(as_floats(upright)[None])).abs().max() < 2 / 255
    assert source.keep.numpy() == stroke((128, 96), -1)


def test_a_second_edit_takes_the_firsts_picture_as_it_is_and_turns_the_mask(folder):
    (folder / "a.png").write_bytes(retouched_png(np.rot90(CUT_OUT), orientation=6))
    first = np.dstack([np.where(ALPHA[..., None], DEEP // 2, np.uint16(32768)), ALPHA])
    wire = {"through": ["CausalEdit"], "change": lambda _: as_floats(first)[None]}
    second = loaded(paint(folder, "a.png"), **wire)
    assert np.array_equal(second.pixels, first)
    assert second.keep.numpy() == stroke((128, 96), -1)


def test_a_photo_set_upright_in_the_editor_is_not_turned_again(folder, upright):
    source = loaded(paint(folder, "phone.jpg", turn=Image.Transpose.ROTATE_270))
    assert np.array_equal(source.pixels, upright)
    assert source.keep.numpy() == stroke((96, 128))


def test_a_lost_original_is_warned_of_until_it_is_back(folder, upright):
    copy = paint(folder, "phone.jpg")
    away = (folder / "phone.jpg").rename(folder.parent / "phone.jpg")
    assert loaded(copy, warnings=[NO_ORIGINAL]).keep.numpy() == stroke((128, 96))
    (folder / "pasted").mkdir()
    away.rename(folder / "pasted" / "image.jpg")
    assert np.array_equal(loaded(copy).pixels, upright)


@pytest.mark.parametrize("name", ["../a.png", "{}/a.png", "a.png [output]"])
def test_nothing_outside_the_input_folder_is_read(folder, name):
    (folder.parent / "output").mkdir()
    for place in (folder.parent, folder.parent / "output"):
        (place / "a.png").write_bytes(retouched_png(DEEP))
    hidden = SimpleNamespace(prompt=prompt_of([name.format(folder.parent)]), unique_id="ours")
    (source,), (said,) = load_sources(SimpleNamespace(hidden=hidden), "photo", [photo("cat")])
    assert source.metadata.credits == ()
    assert "not in ComfyUI's input folder" in said


def test_masks_are_one_for_all_or_one_for_each():
    node, masks = SimpleNamespace(hidden=None), torch.rand(3, 8, 8)
    pictures = torch.rand(2, 8, 8, 3)
    for given, expected in ((masks[0], masks[[0, 0]]), (masks[:2], masks[:2])):
        sources = load_sources(node, "photo", [pictures], given).sources
        assert torch.equal(torch.stack([source.keep for source in sources]), expected)
    with pytest.raises(CausalError, match="3 masks for 2 pictures"):
        load_sources(node, "photo", [pictures], masks)


def saved(pictures, files, prefix="rain/a", through=("CausalEdit",)):
    node = type("Clone", (registry()["CausalSavePhoto"],), {})
    prompt = prompt_of(files, through, "pictures")
    node.hidden = SimpleNamespace(prompt=prompt, unique_id="ours", extra_pnginfo={"workflow": "é"})
    output = folder_paths.get_output_directory()
    images = node.execute(pictures, prefix).ui["images"]
    return [Path(output, image["subfolder"], image["filename"]) for image in images]


def read(path):
    data = path.read_bytes()
    assert PLACE.encode() not in data
    return read_source(data, path)


def test_each_saved_edit_has_the_depth_and_metadata_of_its_own_original(folder):
    (folder / "cat.png").write_bytes(retouched_png(DEEP))
    (folder / "coffee.png").write_bytes(raw_png(COFFEE))
    edits = 0.7 * torch.cat([as_floats(COFFEE)[None], as_floats(DEEP)[None]])
    coffee, cat = map(read, saved(edits, ["cat.png", "coffee.png"]))
    assert (coffee.pixels.dtype, coffee.metadata.credits) == (np.uint8, ())
    assert (cat.metadata.credits, cat.metadata.profile) == (CREDITS, PROFILE)
    assert (as_floats(cat.pixels) - edits[1]).abs().max() < 0.51 / 65535
    assert (cat.metadata.is_edited, coffee.metadata.is_edited) == (True, True)


def test_the_workflow_is_saved_unless_metadata_is_disabled(folder, upright, monkeypatch):
    (path,) = saved(photo("cat", (8, 8)), ["phone.jpg"])
    assert json.loads(Image.open(path).info["workflow"]) == "é"
    monkeypatch.setattr(args, "disable_metadata", True)
    (path,) = saved(photo("cat", (8, 8)), ["phone.jpg"])
    assert not {"prompt", "workflow"} & Image.open(path).info.keys()
    assert read(path).metadata.credits == CREDITS


@pytest.mark.parametrize("prefix", ["a", "a%batch_num%", "%width%/a"])
def test_saving_never_writes_over_a_file(folder, upright, prefix):
    paths = [
        path for _ in range(2) for path in saved(torch.rand(2, 8, 8, 3), ["phone.jpg"], prefix)
    ]
    assert len({read(path).pixels.tobytes() for path in paths}) == 4


@pytest.mark.parametrize("prefix", ["../a", "..\\a", "{}/a", "C:a", "", "%date:yyyy%", "a" * 300])
def test_a_prefix_that_names_no_file_in_the_output_folder_is_refused(folder, upright, prefix):
    with pytest.raises(CausalError, match=r"filename_prefix|shorter name"):
        saved(torch.rand(1, 8, 8, 3), ["phone.jpg"], prefix.format(folder.parent))
    assert not list(folder.parent.rglob("*.png"))


@pytest.mark.parametrize(
    ("through", "is_own", "is_marked"),
    [
        ([], True, False),
        (["ImageScale"], True, False),
        (["VAEEncode", "VAEDecode"], True, True),
        (["GetImageSize", "EmptyLatentImage", "VAEDecode"], False, True),
        (["CLIPVisionEncode", "KSampler", "VAEDecode"], False, True),
    ],
    ids=["untouched", "scaled", "image to image", "only its size", "only a reference"],
)
def test_only_a_files_own_picture_has_its_credits_and_only_a_models_is_marked(
    folder, through, is_own, is_marked
):
    (folder / "a.png").write_bytes(retouched_png(DEEP))
    picture = call("LoadImage", image="a.png")[0]
    picture = as_floats(COFFEE)[None] if not is_own else halved(picture) if through else picture
    about = read(*saved(picture, ["a.png"], through=through)).metadata
    assert (about.credits == CREDITS, about.profile == PROFILE) == (is_own, is_own)
    assert about.is_edited == is_marked


def test_hidden_colours_do_not_show_after_an_upscale(folder):
    def doubled(pictures):
        size = {"width": 256, "height": 192, "crop": "disabled"}
        return call("ImageScale", image=pictures, upscale_method="bicubic", **size)[0]

    results = []
    for name, hidden in (("a.png", (0, 0, 0, 0)), ("b.png", (65535, 0, 65535, 0))):
        (folder / name).write_bytes(raw_png(np.where(ALPHA[..., None], CUT_OUT, np.uint16(hidden))))
        taken = loaded(name, masked=False, through=["ImageScale"], change=doubled)
        kept = read(*saved(doubled(call("LoadImage", image=name)[0]), [name], "a", ["ImageScale"]))
        results.append(torch.stack([as_floats(taken.pixels), as_floats(kept.pixels)]))
    assert (results[0] - results[1]).abs().max() < 1e-3


def test_a_host_that_decodes_otherwise_and_mirrors_nothing_still_gives_the_file(
    folder, monkeypatch
):
    """As Load Image does in ComfyUI 0.33."""
    (folder / "mirrored.jpg").write_bytes(data := from_camera(CAT, orientation=2))
    stored = as_floats(np.asarray(Image.open(io.BytesIO(data))))[None]
    stored[:, ::2, ::2] *= 0.9
    mask = torch.zeros(1, 96, 128)
    mask[(0, *STROKE)] = 1
    monkeypatch.setattr(nodes.LoadImage, "load_image", lambda _, image: (stored, mask))
    source = loaded("mirrored.jpg", through=["Switch"])
    assert np.array_equal(source.pixels, read_source(data, "").pixels)
    assert torch.equal(source.keep, mask[0].flip(1))


def test_a_raw_files_thumbnail_is_refused_and_a_heic_is_loaded(folder):
    tifffile.imwrite(folder / "a.tif", CAT, extratags=[(50706, 1, 4, (1, 4, 0, 0), True)])
    with pytest.raises(CausalError, match="camera's raw file"):
        loaded("a.tif")
    registry()
    heic = Path(__file__).parents[1] / "data" / "saved" / "phone.heic"
    (folder / "a.heic").write_bytes(heic.read_bytes())
    assert loaded("a.heic").metadata.credits == CREDITS


@pytest.mark.parametrize("space", WIDE)
def test_a_fitted_picture_is_srgb_and_a_restored_one_is_in_its_own_space(folder, space):
    (folder / "a.tif").write_bytes(tiff_in(space, CAT / 255))
    fitted = fit(loaded("a.tif"), 96 * 128, 32)
    assert (fitted.pictures[0] - as_floats(CAT)).abs().max() < 1 / 255
    edit = 0.8 * fitted.pictures
    plain = read(*saved(edit, ["a.tif"], through=["CausalFitPhoto", "VAEEncode", "VAEDecode"]))
    assert plain.metadata.profile is None
    restored = fitted.restore(edit).as_subclass(torch.Tensor)
    whole = read(*saved(restored, ["a.tif"], through=["CausalFitPhoto", "CausalRestorePhoto"]))
    assert whole.metadata.profile == icc(space)
    assert np.abs(on_screen(whole.pixels, space) - 0.8 * CAT).max() < 1


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_jpeg_behind_another_node_is_the_upright_file(folder, orientation):
    (folder / "a.jpg").write_bytes(data := from_camera(COFFEE, orientation=orientation))
    assert np.array_equal(loaded("a.jpg", through=["Switch"]).pixels, read_source(data, "").pixels)
