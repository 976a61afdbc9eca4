"""From a sentence to a plan that fits the photograph, and pointing at a subject."""

import pytest
from playwright.sync_api import expect

from causal.text.boxes import read_box, read_places
from support.planner_server import GOOD, SENTENCE, scripted_server

PLAN = "CausalPlan"


def test_a_sentence_drafts_the_diagram_and_a_fact_decides_what_follows(artist):
    artist.open("sdxl_any_photo")
    panel = artist.panel(PLAN)
    artist.screenshot("any_photo")
    artist.click(panel.get_by_label("Say what to change"))
    artist.key("Control+a")
    artist.enter("turn it into a night shot")
    expect(panel).to_contain_text('This replaced the plan for "make it rain"', timeout=120_000)
    artist.press(panel, "Diagram")
    expect(artist.factor("time")).to_contain_text("day → night")
    expect(artist.factor("room lights")).to_have_count(0)

    setting = panel.locator("[data-fact=setting]")
    for value in ("outdoors", "indoors"):
        artist.click(setting)
        expect(setting).to_have_text(f"setting: {value}")
    expect(artist.factor("room lights")).to_have_attribute("data-role", "follows")
    expect(artist.factor("moonlight")).to_have_count(0)
    artist.screenshot("said")
    artist.click(panel.locator(".causal-unfold"))
    expect(artist.factor("moonlight")).to_contain_text("not here")
    artist.click(panel.locator(".causal-unfold"))

    artist.press(panel, "Where")
    photograph = panel.locator(".causal-photograph > svg")
    shown = photograph.bounding_box()
    across, down = (min(shown["width"], shown["height"]) / shown[s] for s in ("width", "height"))
    artist.drag(photograph, photograph, start=(0.5, 0.5), at=(0.5 - across / 4, 0.5 + down / 4))
    expect(panel.get_by_label("Box")).not_to_have_value("")
    expect(photograph.locator("rect[data-from=you]")).to_be_visible()
    assert read_box(*artist.corrected(PLAN, "box")) == pytest.approx((128, 256, 256, 384), abs=4)
    artist.screenshot("where")
    artist.undo()
    assert artist.corrected(PLAN, "box") == []

    panel.get_by_label("What to place").select_option("room lights")
    shown = photograph.bounding_box()
    across, down = (min(shown["width"], shown["height"]) / shown[s] for s in ("width", "height"))
    artist.drag(photograph, photograph, start=(0.5, 0.5), at=(0.5 + across / 4, 0.5 - down / 4))
    expect(panel.get_by_label("Places")).not_to_have_value("")
    expect(photograph.locator("text")).to_have_text("room lights")
    places = read_places(*artist.corrected(PLAN, "places"))
    assert places == {"room lights": pytest.approx((256, 128, 384, 256), abs=4)}
    artist.screenshot("place")
    artist.undo()
    assert artist.corrected(PLAN, "places") == []
    for _ in range(3):
        artist.undo()
    assert artist.widget(PLAN, "say") == "make it rain"
    assert artist.widget(PLAN, "change") == "weather = rainy"


def say(artist, sentence):
    panel = artist.panel(PLAN)
    artist.click(panel.get_by_label("Say what to change"))
    artist.key("Control+a")
    artist.enter(sentence)
    expect(panel.get_by_label("The instruction")).to_contain_text(sentence, timeout=120_000)
    return panel


def handing_out(artist):
    """Opens a template without its editor, and shows the instruction that an editor would get."""
    artist.open("sdxl_any_photo")
    artist.page.evaluate(
        """() => {
          const { graph } = app;
          const find = (type) => graph.nodes.find((node) => node.type === type);
          const kept = ["CausalPlan", "LoadImage"];
          for (const node of graph.nodes.filter(({ type }) => !kept.includes(type)))
            graph.remove(node);
          const [hand, shown] = ["CausalHandOutEdits", "PreviewAny"].map((type, at) => {
            const node = graph.add(LiteGraph.createNode(type));
            node.pos = [find("CausalPlan").pos[0] + 600, find("CausalPlan").pos[1] + 300 * at];
            return node;
          });
          find("CausalPlan").connect(0, hand, 0);
          find("LoadImage").connect(0, hand, 1);
          hand.connect(0, shown, 0);
        }"""
    )
    artist.set_widget(PLAN, "variations", 1)


def handed_out(artist):
    artist.run()
    (entry,) = artist.server.request("/history?max_items=1").values()
    return next(each["text"] for each in entry["outputs"].values() if "text" in each)


def test_an_unticked_suggestion_does_not_reach_the_editor(artist):
    handing_out(artist)
    panel, shadow = say(artist, "remove the bench"), "Leave no shadow of the removed bench."
    instruction = panel.get_by_label("The instruction")
    expect(instruction).to_contain_text(shadow)
    artist.click(panel.get_by_label(shadow))
    expect(instruction).not_to_contain_text(shadow)
    artist.undo()
    expect(instruction).to_contain_text(shadow)
    artist.click(panel.get_by_label(shadow))
    expect(instruction).not_to_contain_text(shadow)
    expect(panel.get_by_label(shadow)).not_to_be_checked()
    artist.screenshot("suggestions")
    (given,) = handed_out(artist)
    assert given == instruction.inner_text()
    assert given.startswith("remove the bench. Leave no reflection")


def test_a_warning_is_under_the_sentence_and_the_diagram_fits_its_node(artist):
    def is_inside(inner, outer):
        a, b = inner.bounding_box(), outer.bounding_box()
        sides = (("x", "width"), ("y", "height"))
        return all(b[at] <= a[at] and a[at] + a[size] <= b[at] + b[size] for at, size in sides)

    artist.open("sdxl_any_photo")
    panel = say(artist, "make it rain but keep her hair dry")
    assert is_inside(panel.get_by_text("are left out"), panel.locator(".causal-side-pane"))
    artist.screenshot("held")
    say(artist, "make it a rainy night")
    artist.press(panel, "Diagram")
    artist.click(panel.locator("[data-fact=setting]"))
    for name in ("people", "sky", "ground", "street"):
        artist.click(panel.locator(f"[data-fact={name}]"))
        expect(panel.locator(f"[data-fact={name}]")).to_contain_text("✓")
    artist.screenshot("rainy_night")
    boxes = panel.locator(".causal-factor").all()
    assert len(boxes) >= 15
    assert all(is_inside(box, panel.locator(".causal-stage")) for box in boxes)


def test_a_planners_answer_becomes_the_nodes_own_and_can_be_unticked(artist):
    def set_address(address):
        values = {"CausalEdit.Planner.Address": address, "CausalEdit.Planner.Model": "m"}
        for pair in values.items():
            artist.page.evaluate("(pair) => app.extensionManager.setting.set(...pair)", list(pair))

    with scripted_server(GOOD) as planner:
        set_address(planner.url)
        try:
            handing_out(artist)
            panel = say(artist, SENTENCE)
            expect(panel).to_contain_text("The planner is asked when you run.")
            assert "the cup's shadow" in handed_out(artist)[0]
        finally:
            set_address("")
    expect(panel).to_contain_text("The planner adds:")
    expect(panel).not_to_contain_text("Out of date")
    artist.screenshot("planned")
    assert read_places(*artist.corrected(PLAN, "places"))["cup"] == (128, 0, 384, 384)
    artist.click(panel.get_by_label("Leave a coffee ring"))
    expect(panel.get_by_label("The instruction")).not_to_contain_text("ring")
    artist.click(panel.get_by_label("Keep the spoon"))
    expected = f"{SENTENCE}. Remove the cup's shadow from the saucer."
    expect(panel.get_by_label("The instruction")).to_have_text(expected)
    assert (handed_out(artist), len(planner.asked)) == ([expected], 1)


def test_the_diagram_shows_what_the_judge_read_and_a_click_corrects_it(artist):
    artist.open("garden_demo")
    panel = artist.panel(PLAN)
    values = [x for x in artist.widget(PLAN, "graph").splitlines() if '"' in x]
    artist.set_widget(PLAN, "graph", "\n".join([*values, "rainy, old brings: umbrella"]))
    artist.set_widget(PLAN, "facts", "")
    artist.set_widget(PLAN, "variations", 1)
    age = panel.locator("[data-fact=age]")
    expect(age).to_have_text("age?")
    artist.centre_on(PLAN)
    artist.run()

    expect(age).to_have_text("age: old")
    expect(age).to_have_attribute("data-from", "judge")
    expect(artist.factor("umbrella")).to_contain_text("yes 100%")
    artist.screenshot("read")
    artist.click(age)
    expect(artist.factor("umbrella")).not_to_contain_text("yes")
    assert (artist.widget(PLAN, "facts"), artist.corrected(PLAN, "own")) == ("", ["age = young"])
    artist.set_widget("CausalDemoLoader", "seed", 99)
    expect(age).to_have_text("age?")


def test_a_library_file_that_is_skipped_is_named_among_the_scenes(artist):
    file = artist.server.base / "models" / "causal_edit" / "library" / "empty.graph"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch()
    try:
        artist.press(panel := artist.open_empty(PLAN), "Scenes")
        expect(panel).to_contain_text("skipped. empty.graph")
    finally:
        file.unlink()
