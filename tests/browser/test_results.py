"""Results and reports on the nodes, from real runs of the garden model."""

import json

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from causal import World, make_plan, read_graph
from causal.planning.scenes import SCENES
from scripts.workflow import template
from support.artist import NODE

pytestmark = pytest.mark.xdist_group("browser")
EDIT, PLAN = "CausalEdit", "CausalPlan"


def small_demo(artist, variations=3):
    artist.open("garden_demo")
    artist.set_widget("CausalDemoLoader", "count", 1)
    artist.set_widget(PLAN, "variations", variations)
    return artist.panel(EDIT)


def test_a_scene_reaches_a_picture_in_five_clicks_and_it_is_the_largest_thing(artist):
    viewer, page, scene = small_demo(artist, 4), artist.page, SCENES["garden"]
    planned = make_plan(World(read_graph(scene.graph)), scene.facts, scene.change, variations=4)
    artist.press(artist.panel(PLAN), "Scenes")
    artist.press(artist.panel(PLAN), "garden")
    artist.run()
    expect(viewer.get_by_alt_text("After")).to_be_in_viewport(ratio=0.98)
    assert artist.gestures + 2 <= 5  # With the two that open a template.
    expect(viewer.locator("summary")).to_have_text("4 of 4 pass all three rules")
    cards = viewer.get_by_role("group", name="Variations").get_by_role("button")
    assert cards.all_text_contents() == [
        f"{number} {'holding an' if row.drawn['umbrella'] == 'yes' else 'no'} umbrella"
        "pass · 1 attempt"
        for number, row in enumerate(planned.rows, 1)
    ]
    sizes = [
        each.bounding_box()["width"]
        for each in page.locator(".causal-panel img, .lg-node img").all()
    ]
    assert viewer.get_by_alt_text("After").bounding_box()["width"] == pytest.approx(max(sizes))
    assert max(sizes) > 240
    viewer.get_by_alt_text("After").evaluate("(picture) => picture.decode()")
    artist.screenshot("results")

    slider = viewer.get_by_role("slider")
    artist.drag(slider, slider, start=(0.25, 0.5), at=(0.8, 0.5))
    edge = viewer.locator(".causal-divider").bounding_box()["x"]
    assert edge == pytest.approx(artist.point(slider, (0.8, 0))[0], abs=5)
    artist.press(viewer, "Enlarge")
    artist.press(viewer, "Stray change")
    expect(viewer.get_by_alt_text("Stray change")).to_be_visible()
    assert viewer.get_by_alt_text("After").bounding_box()["height"] > 600
    artist.screenshot("results_enlarged")
    artist.key("Escape")


def test_one_variation_is_made_again_stronger_and_saved_as_what_it_is(artist):
    viewer = small_demo(artist)
    artist.set_widget(EDIT, "control_after_generate", "increment")
    artist.run()
    cards = viewer.get_by_role("group", name="Variations").get_by_role("button")

    def saved(at):
        artist.click(cards.nth(at))
        with artist.page.expect_download() as download:
            artist.press(viewer, "Save")
        return download.value.suggested_filename, Image.open(download.value.path())

    (_, other), (_, first) = saved(0), saved(1)
    with artist.running():
        artist.press(viewer, "Stronger")
    expect(cards.nth(1)).to_contain_text("2 attempts · stronger 1")
    (_, other_after), (name, second) = saved(0), saved(1)
    assert np.array_equal(other, other_after)
    assert not np.array_equal(first, second)
    about = json.loads(second.text["causal_edit"])
    assert (about["number"], about["change"]) == (2, {"weather": "rainy"})
    assert name == f"weather-rainy_2_{about['caption'].replace(' ', '-')}_stronger-1.png"
    assert "2 stronger" in second.text["workflow"]
    with artist.running():
        artist.press(viewer, "Reset")
    expect(cards.nth(1)).to_contain_text("1 attempt")


def test_check_edits_has_the_viewer_and_remakes_a_variation_with_the_artists_nodes(artist):
    artist.open("garden_any_editor")
    artist.set_widget("CausalDemoLoader", "count", 1)
    artist.set_widget(PLAN, "variations", 3)
    artist.run()
    viewer = artist.panel("CausalCheckEdits")
    expect(viewer.locator("summary")).to_contain_text("of 3 pass")
    expect(viewer.get_by_alt_text("After")).to_be_in_viewport(ratio=0.98)
    cards = viewer.get_by_role("group", name="Variations").get_by_role("button")
    before = cards.all_text_contents()
    artist.click(cards.nth(1))
    with artist.running():
        artist.press(viewer, "Stronger")
    expect(cards.nth(1)).not_to_have_text(before[1])
    assert cards.all_text_contents()[::2] == before[::2]
    assert artist.widget("CausalCheckEdits", "again") == "2 stronger"
    artist.screenshot("any_editor")


def test_results_stay_with_their_node_and_go_stale_when_a_run_fails(artist):
    viewer, page = small_demo(artist), artist.page
    artist.set_widget(EDIT, "seed", 7)
    home = artist.tab
    with artist.running():
        artist.press(page, "Run")
        artist.open("garden_demo")
    expect(viewer).to_contain_text("Press Run")
    artist.click(page.locator(".workflow-tab", has_text=home).first)
    expect(viewer).to_contain_text("3 of 3 pass")

    artist.click(artist.factor("age"))
    artist.press(artist.panel(PLAN), "now young")
    expect(artist.factor("age")).to_contain_text("young")
    artist.key("Control+z")
    expect(artist.factor("age")).to_contain_text("old")
    expect(viewer).to_contain_text("3 of 3 pass")
    expect(viewer).not_to_contain_text("Out of date")

    artist.set_widget(EDIT, "again", "the third")
    artist.run("execution_error")
    expect(viewer).to_contain_text("Out of date")
    expect(viewer).to_contain_text("like this: 3 stronger")
    artist.key("Escape")
    artist.screenshot("stale")


def test_the_samplers_settings_show_when_asked_for_and_stay_once_set(artist):
    def shown():
        labels = (
            f"({NODE})('{EDIT}').widgets.filter((w) => !w.hidden).map((w) => w.label ?? w.name)"
        )
        return {"depth", "guidance", "steps", "negative"} & set(artist.page.evaluate(labels))

    viewer = artist.open_empty(EDIT)
    assert shown() == {"depth"}
    artist.press(viewer, "Settings")
    assert shown() == {"depth", "guidance", "steps", "negative"}
    artist.set_widget(EDIT, "steps", 30)
    artist.screenshot("settings")
    artist.press(viewer, "Settings")
    assert shown() == {"depth", "steps"}


def test_a_missing_file_is_named(artist):
    workflow = template("sdxl_any_photo")
    for node in workflow["nodes"]:
        node["mode"] = 2 * (node["type"] == "CausalJudgeLoader")  # Muted: it is slow to load.
    artist.open(workflow)
    expect(artist.factor("weather")).to_contain_text("dry → rainy")
    artist.run()
    message = artist.page.get_by_text("sd_xl_base_1.0.safetensors was not found")
    expect(message.last).to_be_visible()
    artist.click(artist.page.get_by_role("button", name="Close").last)


def test_in_a_subgraph_a_node_forecasts_reports_and_keeps_no_preview(artist):
    workflow = template("garden_step_by_step")
    workflow["nodes"] = [n | {"mode": 2 * (n["type"] == "SaveImage")} for n in workflow["nodes"]]
    artist.open(workflow)
    page, sampler = artist.page, "BDCLSEditSampler"
    artist.set_widget("CausalDemoLoader", "count", 1)
    artist.set_widget("BackdoorSet", "variations", 2)
    artist.set_widget("DDPMInvertNoise", "seed", len(artist.name))
    artist.screenshot("step_by_step")
    for name in ("facts", "change", "scene"):
        label = page.locator(f"div[data-causal-label={name}]").or_(
            page.get_by_text(name, exact=True)
        )
        # Nodes 2.0 also keeps a hidden copy of each box, so the order of the matches is not fixed.
        expect(label.filter(visible=True).first).to_be_visible()
    page.evaluate(
        f"""() => {{
            const inner = ["DDPMInvertNoise", "{sampler}"].map({NODE});
            const {{ subgraph }} = app.canvas.graph.convertToSubgraph(new Set(inner));
            app.canvas.setGraph(subgraph);
        }}"""
    )
    page.wait_for_timeout(500)
    page.evaluate(f"app.canvas.centerOnNode(({NODE})('{sampler}'))")
    with artist.running():
        artist.press(page, "Run")
        forecast = page.locator(".causal-report[data-freshness=waiting]", has_text="passes")
        expect(forecast.first).to_be_attached()
    expect(artist.panel(sampler).locator("[data-freshness=fresh]")).to_contain_text("passes")
    assert not any(":" in key for key in page.evaluate("Object.keys(app.nodePreviewImages)"))
    page.wait_for_timeout(500)
    # The host draws the preview again for a moment, until the panel's next look drops it.
    page.wait_for_function(f"() => !({NODE})('DDPMInvertNoise').imgs?.length")
    artist.screenshot("subgraph")
