"""The history on the node, looking closely, and going on from a take."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect

from causal.models import garden
from causal.pictures.tensors import to_uint8
from support.artist import NODE
from support.viewer import EDIT, PLAN, cards, outputs, pixels, saved, small_demo

KEPT = Path(__file__).parents[1] / "data" / "compatibility" / "f5ad64a"


def lady(size):
    picture = garden.pictures({"weather": "sunny", "age": "old", "umbrella": "no"}, 1)[0]
    return Image.fromarray(to_uint8(picture)).resize(size, Image.BICUBIC)


def with_photograph(artist, name):
    """The demo, with Load Image where its note was."""
    viewer = small_demo(artist, 1)
    artist.page.evaluate(
        f"""() => {{
            const [note, edit] = ["MarkdownNote", "{EDIT}"].map({NODE});
            const loader = LiteGraph.createNode("LoadImage");
            loader.pos = [0, 90];
            app.graph.remove(note);
            ({NODE})("CausalDemoLoader").pos = [0, 600];
            app.graph.add(loader);
            loader.connect(0, edit, edit.findInputSlot("photo"));
            loader.connect(1, edit, edit.findInputSlot("keep_mask"));
        }}"""
    )
    artist.set_widget(EDIT, "retries", 0)
    artist.set_widget("LoadImage", "image", name)
    return viewer


def test_every_take_outlasts_a_reload_and_can_be_starred_compared_and_gone_back_to(artist):
    viewer, page = small_demo(artist, 2), artist.page
    artist.set_widget(EDIT, "seed", 21)
    artist.run()
    expect(cards(viewer)).to_have_count(2)
    first = pixels(viewer)
    artist.press(viewer, "Star")
    expect(cards(viewer).first).to_contain_text("★")
    for seed in (22, 23):
        artist.set_widget(EDIT, "seed", seed)
        artist.run()
    artist.reload()
    expect(viewer).to_contain_text("2 of 2 pass")
    expect(viewer).not_to_contain_text("Out of date")
    last = pixels(viewer)
    artist.press(viewer, "Compare")
    artist.press(viewer, "History")
    takes = cards(viewer, "History")
    expect(takes).to_have_count(6)
    artist.click(takes.nth(4))
    expect(viewer).to_contain_text("Out of date. Changed since: seed on Causal Edit.")
    assert np.array_equal(pixels(viewer), first)
    assert np.array_equal(pixels(viewer, re.compile("^1 of")), last)
    assert np.array_equal(saved(artist, viewer)[1], first)
    artist.screenshot("history")

    written = outputs(artist)
    with artist.running():
        artist.press(viewer, "Again")
    expect(takes).to_have_count(7)
    assert (outputs(artist), artist.widget(EDIT, "again")) == (written + 1, "")
    artist.press(viewer, "Starred")
    artist.click(takes)
    expect(viewer.get_by_role("button", name="Star", exact=True)).to_have_text("★")
    artist.press(viewer, "Use its settings")
    expect(viewer).not_to_contain_text("Out of date")
    assert artist.widget(EDIT, "seed") == 21
    size = viewer.get_by_role("spinbutton")
    size.fill("-1")
    size.press("Enter")
    expect(viewer).to_contain_text("in gigabytes, from 0 up")
    expect(size).to_have_value("10")
    artist.press(viewer, "Clear")
    expect(viewer).to_contain_text("Delete 4 takes with no star (4 of this node)?")
    artist.screenshot("clearing")
    artist.press(viewer, "Delete")
    artist.press(viewer, "Starred")
    expect(takes).to_have_count(3)  # The starred one, and the newest run.

    page.evaluate(f"({NODE})('{EDIT}').disconnectInput(({NODE})('{EDIT}').findInputSlot('judge'))")
    tabs = page.locator(".workflow-tab").count()
    expect(viewer).to_contain_text("the wiring of Causal Edit")
    artist.press(viewer, "Use its settings")
    expect(page.locator(".workflow-tab")).to_have_count(tabs + 1)
    expect(viewer).to_contain_text("pass")


def test_a_take_becomes_the_next_photograph_with_its_facts(artist):
    viewer, plan = small_demo(artist, 1), artist.panel(PLAN)
    artist.run()
    expect(viewer).to_contain_text("1 of 1 pass")
    rainy = pixels(viewer)
    artist.press(viewer, "Go on from here")
    expect(viewer).to_contain_text("now the photograph")
    assert artist.corrected(PLAN, "own") == ["age = old, weather = rainy, umbrella = yes"]
    assert (artist.widget(PLAN, "facts"), artist.widget(PLAN, "change")) == ("", "")
    take = artist.widget("LoadImage", "image")
    expect(artist.factor("weather")).to_contain_text("rainy")
    artist.set_widget("LoadImage", "image", "example.png")
    expect(artist.factor("weather").locator("span")).to_have_text("sunny, rainy")
    expect(viewer).not_to_contain_text("now the photograph")
    artist.set_widget("LoadImage", "image", take)
    expect(artist.factor("weather").locator("span")).to_have_text("rainy")
    artist.click(artist.factor("age"))
    artist.press(plan, "change to young")
    artist.run()
    expect(viewer).to_contain_text("age = young")
    assert np.array_equal(pixels(viewer, "Before"), rainy)
    _, picture, about, mask = saved(artist, viewer)
    assert (about["facts"]["weather"], about["verdict"]) == ("rainy", "pass")
    assert json.loads(picture.text["causal_facts"])["age"] == "young"
    assert (mask == 0).any()
    assert np.array_equal(np.asarray(picture)[mask == 0], rainy[mask == 0])
    artist.screenshot("chained")


def test_what_is_said_of_a_photograph_stays_with_it_and_a_failure_changes_nothing(artist):
    file, page = artist.server.base / "input" / "replaced.png", artist.page
    lady((64, 64)).save(file)
    viewer, plan = with_photograph(artist, file.name), artist.panel(PLAN)
    artist.click(artist.factor("age"))
    artist.press(plan, "now young")
    expect(artist.factor("age")).to_contain_text("young")
    artist.press(plan, "Where")
    box = plan.get_by_label("Box")
    box.fill("0,0,640,64")
    expect(plan).to_contain_text("0,0,640,64 is not inside this 64x64 photograph")
    box.fill("0,0,64,48")
    artist.run()
    expect(viewer.get_by_alt_text("After")).to_be_visible()
    about = saved(artist, viewer)[2]
    assert (about["facts"]["age"], about["boxes"]) == ("young", {"": [0, 0, 64, 48]})

    artist.press(viewer, "Compare")
    artist.set_widget("LoadImage", "image", "example.png")
    expect(box).to_have_value("")
    expect(viewer).to_contain_text("This take stays on the left")
    expect(viewer).to_contain_text("Out of date. Changed since: image on")
    artist.set_widget("LoadImage", "image", file.name)
    expect(box).to_have_value("0,0,64,48")
    expect(viewer).not_to_contain_text("Out of date")

    page.route("**/causal_edit/history/file?*", lambda route: route.fulfill(body=""))
    artist.press(viewer, "Save")
    expect(viewer).to_contain_text("ComfyUI did not answer")
    page.unroute("**/causal_edit/history/file?*")
    lady((64, 64)).transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(file)
    with artist.running("execution_error"):
        artist.press(viewer, "Stronger")
    expect(viewer).to_contain_text("1 was not made again. The photograph is no longer the one")
    expect(viewer).not_to_contain_text(re.compile("Out of date|Making it again"))
    assert artist.widget(EDIT, "again") == ""
    expect(box).to_have_value("")

    artist.close_dialogs()
    artist.press(viewer, "History")
    artist.press(viewer, "Clear")
    artist.press(viewer, "Everything…")
    expect(viewer).to_contain_text(
        re.compile(r"Delete \d+ takes?.*\(1 of this node.*nothing stays")
    )
    artist.press(viewer, "Delete")
    expect(viewer).to_contain_text("No takes.")
    assert not list((artist.server.base / "user").rglob("*.png"))


def test_an_older_workflows_box_stays_behind_with_its_photograph(artist):
    shutil.copytree(KEPT / "input", artist.server.base / "input", dirs_exist_ok=True)
    artist.open(json.loads((KEPT / "workflows" / "corrected_boxed_and_again.json").read_text()))
    artist.press(plan := artist.panel(PLAN), "Where")
    expect(box := plan.get_by_label("Box")).to_be_enabled()
    for file, typed in (("lady.png", "0,0,64,60"), ("example.png", ""), ("lady.png", "0,0,64,60")):
        artist.set_widget("LoadImage", "image", file)
        expect(box).to_have_value(typed)


def test_a_large_photograph_is_a_preview_until_it_is_zoomed_and_panned(artist):
    lady((1800, 1500)).save(artist.server.base / "input" / "large.jpg")
    viewer = with_photograph(artist, "large.jpg")
    artist.run()
    after, frame = viewer.get_by_alt_text("After"), viewer.locator(".causal-compare")
    assert pixels(viewer).shape[1] == 1280
    artist.press(viewer, "100%")
    expect(after).to_have_js_property("naturalWidth", 1800)
    start = after.bounding_box()
    assert start["width"] == pytest.approx(1800, abs=1)
    artist.drag(frame, frame, start=(0.8, 0.3), at=(0.5, 0.3))
    moved = 0.3 * frame.bounding_box()["width"]
    assert after.bounding_box()["x"] == pytest.approx(start["x"] - moved, abs=2)
    assert viewer.get_by_alt_text("Before").bounding_box() == after.bounding_box()
    artist.drag(frame, frame, start=(0.25, 0.3), at=(0.6, 0.3))
    expect(viewer.get_by_role("slider")).to_have_value(re.compile("59|60|61"))
    artist.key("+")
    expect(viewer.locator("output")).to_have_text("150%")
    artist.press(viewer, "Mask")
    mask = viewer.get_by_role("img", name="What changed")
    assert mask.bounding_box() == after.bounding_box()
    artist.screenshot("zoomed")
    frame.hover()
    artist.page.mouse.wheel(0, 3000)
    expect(after).to_have_js_property("naturalWidth", 1280)


@pytest.mark.parametrize("kind", ["turned.jpg", "cut_out.png"])
@pytest.mark.both_frontends
def test_what_is_painted_in_the_mask_editor_is_kept(artist, kind):
    name, page = f"{artist.name}_{kind}", artist.page
    file = artist.server.base / "input" / name
    if kind == "turned.jpg":
        (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
        lady((192, 256)).transpose(Image.Transpose.ROTATE_90).save(file, exif=exif, quality=95)
        source = np.rot90(np.asarray(Image.open(file)), -1)
    else:
        source = np.array(lady((200, 256)).convert("RGBA"))
        source[-20:, :, 3] = 0
        Image.fromarray(source).save(file)
        source[-20:, :, :3] = 128  # What it hid is gone.
    viewer = with_photograph(artist, name)
    page.wait_for_timeout(1000)
    title = f"""() => {{
        const [{{ pos }}, {{ scale, offset }}] = [({NODE})("LoadImage"), app.canvas.ds];
        return [(pos[0] + 150 + offset[0]) * scale, (pos[1] - 12 + offset[1]) * scale];
    }}"""
    page.mouse.click(*page.evaluate(title), button="right")
    artist.click(page.get_by_text(re.compile("Open in Mask ?Editor")).first)
    canvas = page.locator("[role=dialog] canvas").first
    page.wait_for_function("(canvas) => canvas.width < 300", arg=canvas.element_handle())
    page.wait_for_timeout(700)
    artist.drag(canvas, canvas, start=(0.1, 0.15), at=(0.3, 0.15))
    artist.screenshot(f"painted_{kind}")
    artist.press(page.get_by_role("dialog"), "Save")
    expect(canvas).to_have_count(0)
    artist.run()

    expect(viewer.get_by_alt_text("After")).to_be_visible()
    _, picture, _, mask = saved(artist, viewer)
    result = np.asarray(picture)
    assert result.shape == source.shape
    is_same = (result == source).all(-1)
    copy = file.parent / artist.widget("LoadImage", "image").removesuffix(" [input]")
    painted = np.asarray(Image.open(copy))[..., 3] < 128
    painted = painted if painted.shape == is_same.shape else np.rot90(painted, -1)
    sky = np.s_[: len(source) // 2]
    assert 200 < painted[sky].sum() < 3000
    assert is_same[painted].all()
    assert not mask[painted].any()
    assert is_same[sky][~painted[sky]].mean() < 0.3
    assert np.array_equal(result[..., 3:], source[..., 3:])
