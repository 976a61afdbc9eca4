"""The brush, layers, moving a box, a shared look and the paid editor's limit, by a real mouse."""

import json
import re

import numpy as np
import pytest
from playwright.sync_api import expect
from psd_tools import PSDImage

import causal
from benchmarks.brush import CHECK_A_FILE
from benchmarks.staged import Stage
from causal.pictures.tensors import resize_pictures, to_uint8
from support.photos import sand
from support.viewer import PLAN, cards, pixels, small_demo

CHECK = "CausalCheckEdits"
GLOW = np.s_[255:275, 370:410]


@pytest.mark.both_frontends
def test_a_leftover_glow_is_brushed_away_and_saved_as_layers(artist):
    stage, folder = Stage(sand((320, 480)) * 0.8, "shadow"), artist.server.base / "input"
    clean, lit = stage.render(None, None), stage.render()
    lit[240:290, 350:430] += 0.02
    causal.save_picture(lit, folder / "lit.png")
    causal.save_picture(resize_pictures(clean, (240, 360)).clamp(0, 1), folder / "clean.png")
    artist.open_empty(CHECK)
    artist.page.evaluate(CHECK_A_FILE, ["lit.png", "clean.png", "crate"])
    artist.run()
    viewer = artist.panel(CHECK)

    def glow(picture):
        return (picture[GLOW][..., :3] - to_uint8(clean)[GLOW].astype(float)).mean()

    def paint():
        surface = viewer.locator(".causal-brush [data-ready=true]")
        expect(surface).to_be_visible()
        artist.drag(surface, surface, (440 / 480, 265 / 320), (340 / 480, 265 / 320))
        expect(viewer.locator(".causal-take-summary")).to_contain_text("Brushed by hand")
        expect(viewer.get_by_role("button", name="Save")).to_be_enabled()

    assert glow(first := pixels(viewer)) > 4
    artist.press(viewer, "Brush")
    viewer.get_by_label("Brush size").fill("120")
    paint()
    artist.press(viewer, "Undo")
    expect(viewer.locator(".causal-take-summary")).not_to_contain_text("Brushed")
    assert np.array_equal(pixels(viewer), first)
    paint()
    assert abs(glow(brushed := pixels(viewer))) < 1
    assert np.array_equal(brushed[:120], first[:120])
    artist.screenshot("brush")

    viewer.get_by_label("File format").select_option("psd")
    ((name, path),) = artist.downloads(viewer, "Save", 1)
    document = PSDImage.open(path)
    assert (name[-4:], [layer.name for layer in document]) == (".psd", ["Photograph", "Edit"])
    assert document[1].mask.topil().getpixel((390, 265)) == 255
    flat = np.asarray(document.composite(force=True).convert("RGB"))
    assert abs(flat - brushed.astype(int)).max() <= 1


def test_a_things_box_is_dragged_to_where_it_should_go(artist):
    causal.save_picture(sand((300, 400)), artist.server.base / "input" / "sand.png")
    artist.open("qwen_image_edit")
    artist.close_dialogs()
    artist.set_widget("LoadImage", "image", "sand.png")
    artist.set_widget(PLAN, "say", "")
    artist.set_widget(PLAN, "graph", 'crate: unmoved "a crate", moved "a moved crate"')
    artist.set_widget(PLAN, "facts", "crate = unmoved")
    artist.set_widget(PLAN, "change", "crate = moved")
    panel = artist.panel(PLAN)
    artist.centre_on(PLAN)
    artist.press(panel, "Where")
    panel.get_by_label("What to place").select_option("crate")
    surface = panel.locator(".causal-photograph svg")
    artist.drag(surface, surface, (0.45, 0.6), (0.35, 0.4))
    typed = panel.get_by_label("Places", exact=True)
    expect(typed).to_have_value(re.compile(r"^crate = [\d,]+$"))
    artist.drag(surface, surface, (0.6, 0.5), (0.4, 0.5))
    expect(typed).to_have_value(re.compile(" to "))
    (text,) = artist.corrected(PLAN, "places")
    start, end = np.reshape([*map(int, re.findall(r"\d+", text))], (2, 4))
    assert (end - start).tolist() == [end[0] - start[0], 0] * 2
    assert end[0] > start[2]
    artist.screenshot("move")


def test_a_chosen_takes_look_goes_to_every_picture_until_it_is_switched_off(artist):
    viewer = small_demo(artist, 4)
    artist.run()
    artist.click(cards(viewer).filter(has_text="no umbrella").first)
    artist.press(viewer, "Share look")
    expect(viewer.get_by_role("button", name="Share look")).to_have_attribute(
        "aria-pressed", "true"
    )
    assert json.loads(artist.widget(PLAN, "look"))["consequences"]["umbrella"] == "no"
    artist.run()
    expect(cards(viewer).filter(has_text="holding an umbrella")).to_have_count(0)
    artist.press(viewer, "Share look")
    assert artist.widget(PLAN, "look") == ""


@pytest.mark.both_frontends
def test_the_paid_template_says_its_most_calls_before_any_run(artist):
    artist.open("nano_banana_pro")
    viewer = artist.panel(CHECK)
    expect(viewer).to_contain_text("Run makes at most 3 paid calls to Nano Banana Pro")
    artist.screenshot("paid")
    artist.set_widget(CHECK, "max_calls", 1)
    expect(viewer).to_contain_text("at most 1 paid call to")
