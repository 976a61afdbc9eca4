"""Results and reports on the nodes, from real runs of the garden model."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from causal import World, make_plan, read_graph
from causal.planning.catalogue import SCENES
from scripts.workflow import template
from support.artist import NODE
from support.viewer import EDIT, PLAN, cards, outputs, pixels, saved, small_demo


def test_a_scene_reaches_a_picture_in_five_clicks_and_it_is_the_largest_thing(artist):
    viewer, page, scene = small_demo(artist, 4), artist.page, SCENES["garden"]
    planned = make_plan(World(read_graph(scene.graph)), scene.facts, scene.change, variations=4)
    artist.press(artist.panel(PLAN), "Scenes")
    artist.press(artist.panel(PLAN), "garden")
    artist.run()
    expect(viewer.get_by_alt_text("After")).to_be_in_viewport(ratio=0.98)
    assert artist.gestures + 2 <= 5  # With the two that open a template.
    expect(viewer.locator("summary")).to_have_text("4 of 4 pass all three rules")
    assert cards(viewer).all_text_contents() == [
        f"{number} {'holding an' if row.drawn['umbrella'] == 'yes' else 'no'} umbrellapass"
        for number, row in enumerate(planned.rows, 1)
    ]
    sizes = [
        each.bounding_box()["width"]
        for each in page.locator(".causal-panel img, .lg-node img").all()
    ]
    assert viewer.get_by_alt_text("After").bounding_box()["width"] == pytest.approx(max(sizes))
    viewer.get_by_alt_text("After").evaluate("(picture) => picture.decode()")
    artist.screenshot("results")
    assert max(sizes) > 240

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


def test_one_variation_is_made_again_or_switched_and_saved_as_what_it_is(artist):
    viewer = small_demo(artist)
    artist.set_widget(EDIT, "control_after_generate", "increment")
    artist.run()
    expect(cards(viewer)).to_have_count(3)
    other, written = pixels(viewer), outputs(artist)
    artist.click(cards(viewer).nth(1))
    first_name, first, *_ = saved(artist, viewer)
    with artist.running():
        artist.press(viewer, "Stronger")
    expect(cards(viewer).nth(1)).to_contain_text("attempt 2 · stronger 1")
    expect(viewer).not_to_contain_text("Out of date")
    assert outputs(artist) == written + 1
    name, second, about, mask = saved(artist, viewer)
    assert not np.array_equal(first, second)
    assert (about["number"], about["change"]) == (2, {"weather": "rainy"})
    assert re.fullmatch(r"weather-rainy_2_holding-an-umbrella_stronger-1_\w{6}\.png", name)
    assert "2 stronger" in second.text["workflow"]
    assert (mask > 0)[(np.asarray(second) != pixels(viewer, "Before")).any(-1)].all()
    artist.click(viewer.locator("summary"))
    expect(viewer.get_by_role("row").last).to_have_text(re.compile(r"^22 \(kept\)stronger 1"))
    artist.click(viewer.locator("summary"))

    with artist.running():
        artist.press(viewer, "Reset")
    expect(cards(viewer).nth(1)).to_have_text("2 holding an umbrellapass")
    assert saved(artist, viewer)[0] == first_name
    with artist.running():
        artist.click(viewer.get_by_role("switch", name="umbrella"))
    expect(cards(viewer).nth(1)).to_have_text("2 no umbrellapass")
    expect(viewer.locator("summary")).to_have_text("3 of 3 pass all three rules")
    assert outputs(artist) == written + 3
    artist.click(cards(viewer).first)
    assert np.array_equal(pixels(viewer), other)

    artist.set_widget("CausalDemoLoader", "seed", 5)
    assert "2 umbrella = no" in artist.widget(EDIT, "again")
    artist.run()
    expect(cards(viewer).nth(1)).to_contain_text("holding an umbrella")


def test_check_edits_has_the_viewer_and_remakes_a_variation_with_the_artists_nodes(artist):
    artist.open("garden_any_editor")
    artist.set_widget("CausalDemoLoader", "count", 1)
    artist.set_widget(PLAN, "variations", 3)
    artist.run()
    viewer = artist.panel("CausalCheckEdits")
    expect(viewer.locator("summary")).to_contain_text("of 3 pass")
    expect(viewer.get_by_alt_text("After")).to_be_in_viewport(ratio=0.98)
    before = cards(viewer).all_text_contents()
    artist.click(cards(viewer).nth(1))
    with artist.running():
        artist.click(viewer.get_by_role("switch", name="umbrella"))
    expect(cards(viewer).nth(1)).to_contain_text("no umbrella")
    assert cards(viewer).all_text_contents()[::2] == before[::2]
    assert artist.widget("CausalCheckEdits", "again").startswith("2 umbrella = no @")
    artist.screenshot("any_editor")


def test_results_stay_with_their_node_and_only_what_is_out_of_date_is_marked(artist):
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
    expect(viewer).to_contain_text("Out of date. Changed since: corrections on Causal Plan.")
    artist.key("Control+z")
    expect(artist.factor("age")).to_contain_text("old")
    expect(viewer).to_contain_text("3 of 3 pass")
    artist.set_widget("SaveImage", "filename_prefix", "other")
    page.evaluate(f"({NODE})('{EDIT}').mode = 4")
    page.wait_for_timeout(300)
    expect(viewer).not_to_contain_text("Out of date")
    page.evaluate(f"({NODE})('{EDIT}').mode = 0")

    artist.set_widget(EDIT, "again", "the third")
    artist.run("execution_error")
    expect(viewer).to_contain_text("Out of date. Changed since: again on Causal Edit.")
    expect(viewer).to_contain_text("like this: 3 stronger")
    assert not page.evaluate(f"({NODE})('{EDIT}').widgets.find((w) => w.name === 'again').hidden")
    artist.close_dialogs()
    artist.screenshot("stale")
    artist.set_widget(EDIT, "again", "")
    expect(viewer.get_by_role("status")).to_have_count(0)

    artist.set_widget(PLAN, "variations", 200)
    with artist.running("execution_interrupted"):
        artist.press(page, "Run")
        expect(viewer).to_contain_text("Working")
        artist.server.request("/interrupt", {})
    artist.set_widget(PLAN, "variations", 3)
    expect(viewer).to_contain_text("3 of 3 pass")
    expect(viewer.get_by_role("status")).to_have_count(0)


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
    expect(artist.panel("CausalPlan")).to_contain_text("The editor is told")
    artist.run()
    expect(artist.page.get_by_text("Part of it did not run").last).to_be_visible()
    message = artist.page.get_by_text("sd_xl_base_1.0.safetensors was not found")
    expect(message.last).to_be_visible()
    artist.set_widget("CheckpointLoaderSimple", "ckpt_name", "another.safetensors")
    expect(artist.page.get_by_text("Part of it did not run")).to_have_count(0)


@pytest.mark.both_frontends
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
    artist.centre_on(sampler)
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
    artist.run()  # Now every node is cached, and sends nothing.
    page.wait_for_timeout(300)
    expect(page.locator("[data-freshness=stale]")).to_have_count(0)
    artist.set_widget(sampler, "strength", 0.5)
    expect(artist.panel(sampler)).to_contain_text("Out of date. Changed since: strength on")
    expect(artist.panel("DDPMInvertNoise").locator("[data-freshness=fresh]")).to_be_attached()


@pytest.mark.both_frontends
def test_new_nodes_have_fixed_seeds_and_boxes_that_can_be_read(artist):
    artist.open_empty("BackdoorSet")
    expect(artist.page.locator("textarea:visible")).to_have_count(3)
    # The host sizes the boxes when it next draws the node.
    artist.page.wait_for_function(
        """() => [...document.querySelectorAll("textarea")].filter((box) => box.checkVisibility())
            .every((box) => box.getBoundingClientRect().height > 30)"""
    )
    controls = artist.page.evaluate(
        """() => Object.entries(LiteGraph.registered_node_types)
            .filter(([, kind]) => kind.nodeData?.category === "causal edit")
            .flatMap(([name]) => LiteGraph.createNode(name).widgets ?? [])
            .filter(({ name }) => name === "control_after_generate").map(({ value }) => value)"""
    )
    assert len(controls) > 6
    assert set(controls) == {"fixed"}


def test_the_place_of_a_failed_consequence_is_outlined_and_named(artist):
    viewer = small_demo(artist, 1)
    artist.set_widget(PLAN, "descendants", "likeliest")
    artist.set_widget(PLAN, "places", "umbrella = 8,8,24,16")
    artist.set_widget(EDIT, "strength", 0)
    artist.run()
    outline = viewer.locator(".causal-outline")
    expect(outline).to_have_text("The picture does not show an umbrella.")
    box, whole = outline.bounding_box(), viewer.get_by_alt_text("After").bounding_box()
    assert (box["x"] - whole["x"]) / whole["width"] == pytest.approx(0.25, abs=0.01)
    assert box["height"] / whole["height"] == pytest.approx(0.25, abs=0.01)
    artist.screenshot("outline")
