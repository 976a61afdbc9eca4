"""Anybody's edit put back with no plan: lined up, with no cast, and exact where nothing changed."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageCms

import causal
from benchmarks.compositing import night, oval, psnr, resized, through_jpeg, with_thing
from benchmarks.frames import WARPS, warped
from causal.cli import main
from causal.models import garden
from causal.pictures.registration import locate_edit
from causal.pictures.tensors import as_floats, to_uint8
from support.photos import photo

COFFEE, CAT, ASTRONAUT = (photo(name)[0] for name in ("coffee", "cat", "astronaut"))
BLUE = torch.tensor([[[0.15, 0.3, 0.8]]])


def tinted(picture):
    return (picture * torch.tensor([1.04, 1, 0.95]) + 0.01).clamp(0, 1)


def carelessly(truth, warp="Zoom 4%"):
    """As an instruction editor gives it back: moved, tinted, smaller and compressed."""
    moved = tinted(warped(truth, torch.tensor(WARPS[warp])))
    return through_jpeg(resized(moved, [side * 2 // 3 for side in moved.shape[:2]]))


def put_back(source, edit, **asked):
    result = causal.composite(source, edit, **asked)
    return as_floats(result.pixels), result


@pytest.mark.parametrize("warp", ["Zoom 4%", "Crop to 75%", "Bars"])
@pytest.mark.parametrize("source", [COFFEE, CAT, ASTRONAUT], ids=["coffee", "cat", "astronaut"])
def test_after_a_zoom_tint_and_downscale_the_rest_is_back_and_the_thing_is_the_editors(
    source, warp
):
    truth = with_thing(source, BLUE)
    pixels, result = put_back(source, carelessly(truth, warp))
    rest, thing = ~oval(source, 0.19), oval(source, 0.13)
    assert psnr(pixels[rest], source[rest]) > 45
    assert (pixels - truth)[thing].abs().mean() < 0.03
    assert (result.changed[thing] == 255).all()
    assert "it was put back" in result.notes[1]
    assert "colour cast" in result.notes[2]


def test_a_new_light_is_kept_and_reaches_what_the_zoom_cut_off():
    pixels, result = put_back(COFFEE, carelessly(night(COFFEE)))
    margin = np.r_[:8, -8:0]
    assert psnr(pixels, tinted(night(COFFEE))) > 33
    assert psnr(pixels[:, margin], tinted(night(COFFEE))[:, margin]) > 30
    assert result.changed.min() > 0


def test_saying_what_the_change_is_decides_whose_colours_the_result_has():
    edit = carelessly(with_thing(CAT, BLUE))
    rest = ~oval(CAT, 0.25)
    assert torch.equal(put_back(CAT, edit, change="things")[0][rest], CAT[rest])
    assert psnr(put_back(CAT, edit, change="light")[0][rest], tinted(CAT)[rest]) > 38
    with pytest.raises(causal.CausalError, match='Did you mean "things"'):
        put_back(CAT, edit, change="thing")


def test_a_thing_that_runs_off_a_zoomed_frame_is_not_cut_short():
    truth = COFFEE.clone()
    truth[250:, 80:180] = BLUE
    pixels, _ = put_back(COFFEE, carelessly(truth))
    assert (pixels[-6:, 95:165] - BLUE).abs().mean() < 0.04
    assert torch.equal(pixels[-6:, 260:], COFFEE[-6:, 260:])


def test_ten_local_edits_in_a_row_leave_the_rest_exact():
    latest, touched = COFFEE, torch.zeros(COFFEE.shape[:2], dtype=torch.bool)
    for step in range(10):
        top, left = 50 + 60 * (step // 5), 50 + 70 * (step % 5)
        truth = latest.clone()
        truth[top : top + 30, left : left + 30] = BLUE.roll(step % 2 * 2, -1)
        touched[top - 25 : top + 55, left - 25 : left + 55] = True
        latest, _ = put_back(latest, carelessly(truth))
        assert (latest - truth)[top + 5 : top + 25, left + 5 : left + 25].abs().mean() < 0.04
    assert torch.equal(latest[~touched], COFFEE[~touched])


def test_a_miniatures_frame_is_found_and_a_steady_one_is_left_alone():
    unnamed = garden.sample_unnamed(20, 4)
    sunny, rainy = (garden.render(torch.tensor([[n, 0, n]] * 20), unnamed) for n in (0, 1))
    zoom = torch.tensor(WARPS["Zoom 4%"])
    moved = []
    for source, edit in zip(sunny, rainy, strict=True):
        assert locate_edit(source, edit, (32, 32))[0].moved == 0
        zoomed = resized(warped(resized(edit, (256, 256)), zoom), (32, 32))
        moved.append(locate_edit(source, zoomed, (32, 32))[0].moved)
    assert sum(each == pytest.approx(0.02, abs=0.006) for each in moved) >= 15


def test_a_miniature_loses_a_cast_only_if_things_alone_were_to_change():
    sunny, held = (
        garden.render(torch.tensor([[0, 0, n]]), torch.ones(1, 5) / 2)[0] for n in (0, 1)
    )
    edit = held.lerp(torch.tensor([1, 0.7, 0.4]), 0.1)
    assert psnr(put_back(sunny, edit, change="things")[0], held) > 40
    assert psnr(put_back(sunny, edit)[0], edit) > 50


@pytest.fixture
def files(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(to_uint8(COFFEE)).save(
        tmp_path / "café.png", icc_profile=profile, dpi=(300, 300)
    )
    Image.fromarray(to_uint8(carelessly(with_thing(COFFEE, BLUE)))).save(tmp_path / "edit.webp")
    return [str(tmp_path / name) for name in ("café.png", "edit.webp", "out.png", "mask.png")]


def test_the_command_writes_the_result_and_its_mask(files, capsys):
    source, edit, out, mask = files
    assert not main(["composite", source, edit, "--out", out, "--mask", mask])
    assert "moved the frame by 2%" in " ".join(capsys.readouterr().out.split())
    with Image.open(out) as result, Image.open(source) as before, Image.open(mask) as changed:
        assert result.info["icc_profile"] == before.info["icc_profile"]
        assert result.info["dpi"] == before.info["dpi"]
        differs, is_marked = np.not_equal(result, before).any(-1), np.any(changed, -1)
    assert differs[oval(COFFEE, 0.13)].all()
    assert not differs[~is_marked].any()
    assert is_marked.mean() < 0.2


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (["--out", 0, "--replace"], "is one of the inputs"),
        (["--out", 2, "--mask", 2], "name the same file"),
        (["--out", 3], "add --replace"),
        (["--out", "result.bmp"], ".png"),
    ],
)
def test_the_command_loses_no_file(files, outputs, message, capsys, tmp_path):
    (tmp_path / "mask.png").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    flags = [files[each] if isinstance(each, int) else each for each in outputs]
    assert main(["composite", *files[:2], *flags])
    assert message in " ".join(capsys.readouterr().err.split())
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
