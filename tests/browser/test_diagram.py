"""The diagram editor, worked by mouse and keyboard. Screenshots go to output/screenshots."""

import re
from itertools import combinations

import pytest
from playwright.sync_api import expect

from causal.graph import read_graph
from causal.planning.answers import REQUEST
from causal.planning.catalogue import SCENES
from support.artist import NODE

PLAN, GRAPH = "CausalPlan", "CausalGraph"
EMPTY_CORNER = (0.92, 0.88)


def with_text(artist, **texts):
    panel = artist.open_empty(PLAN)
    for name, text in texts.items():
        artist.set_widget(PLAN, name, text)
    expect(panel.locator(".causal-factor").first).to_be_visible()
    return panel


def causes(artist):
    graph = read_graph(artist.widget(PLAN, "graph"))
    return {name: set(factor.causes) for name, factor in graph.factors.items()}


@pytest.mark.both_frontends
def test_five_factors_and_two_chances_take_at_most_20_gestures(artist, record_property):
    panel = artist.open_empty(PLAN)
    stage = panel.locator(".causal-stage")
    artist.click(stage, twice=True, at=EMPTY_CORNER)
    artist.enter("rain")
    for cause, effect in (("rain", "puddles"), ("puddles", "reflections"), ("rain", "umbrella")):
        artist.drag(artist.factor(cause), stage, EMPTY_CORNER)
        artist.enter(effect)
        expect(artist.factor(effect)).to_be_focused()
    artist.click(stage, twice=True, at=EMPTY_CORNER)
    artist.enter("old age")
    artist.drag(artist.factor("old age"), artist.factor("umbrella"))
    expect(panel.get_by_text("caused by old age")).to_be_attached()
    for factor, share in (("umbrella", 0.7), ("puddles", 0.9)):
        if factor != "umbrella":
            artist.click(artist.factor(factor))
        slider = panel.get_by_role("group", name=factor).get_by_role("slider").first
        artist.click(slider, at=(share, 0.5))
        expect(panel.locator("[data-is-set=true]")).to_have_count(1)
    artist.click(artist.factor("rain"))
    artist.press(panel, "change to yes")

    expect(artist.factor("rain")).to_have_attribute("data-role", "set")
    expect(artist.factor("old age")).to_have_attribute("data-role", "stays")
    expect(artist.factor("puddles")).to_have_text(re.compile(r"yes 9\d%"))
    expect(panel.locator(".causal-plan")).to_contain_text("puddles")
    artist.screenshot("five_factors")
    assert causes(artist) == {
        "rain": set(),
        "old age": set(),
        "puddles": {"rain"},
        "reflections": {"puddles"},
        "umbrella": {"rain", "old age"},
    }
    assert artist.widget(PLAN, "change") == "rain = yes"
    record_property("counted", (artist.gestures, artist.characters))
    assert artist.gestures <= 20
    assert artist.characters <= 120


def test_each_gesture_is_one_undo_step_and_comments_stay(artist):
    typed = "# Mine.\nweather -> umbrella, hat   # for now\nage\nweather: sunny, rainy\n"
    panel = with_text(artist, graph=typed, facts="weather = sunny", change="weather = rainy")
    page, texts = artist.page, [typed]

    def changed():
        find = f"(old) => ({NODE})('{PLAN}').widgets.find((w) => w.name === 'graph').value !== old"
        page.wait_for_function(find, arg=texts[-1])
        texts.append(artist.widget(PLAN, "graph"))
        assert "# Mine." in texts[-1]
        assert "# for now" in texts[-1]

    artist.click(artist.factor("weather"), twice=True)
    artist.enter("sky")
    changed()
    assert artist.widget(PLAN, "facts") == "sky = sunny"
    artist.click(panel.get_by_label("Words for rainy"))
    artist.enter("in a downpour")
    changed()
    expect(panel.locator(".causal-plan")).to_contain_text("in a downpour")
    artist.click(panel.get_by_label("Add a value"))
    artist.enter("foggy")
    changed()
    expect(panel.get_by_label("Add a value")).to_have_value("")
    page.keyboard.down("Shift")
    artist.drag(artist.factor("age"), artist.factor("sky"))
    page.keyboard.up("Shift")
    changed()
    assert read_graph(texts[-1]).factors["age"].partners == ("sky",)
    artist.click(artist.factor("age"))
    artist.press(panel, "Hidden")
    changed()
    expect(artist.factor("age")).to_have_attribute("data-role", "hidden")
    artist.click(artist.factor("hat"))
    artist.key("Delete")
    changed()
    assert causes(artist).keys() == {"sky", "umbrella", "age"}
    artist.click(artist.factor("umbrella"))
    slider = panel.get_by_role("slider").first
    slider.hover()
    artist.drag(slider, slider, start=(0.1, 0.5), at=(0.6, 0.5))
    changed()

    texts.pop()
    while texts:
        artist.undo()
        assert artist.widget(PLAN, "graph") == texts.pop()
    assert artist.widget(PLAN, "facts") == "weather = sunny"
    expect(artist.factor("hat")).to_be_visible()
    expect(panel.locator(":focus")).to_have_count(1)


def test_a_graph_can_be_made_by_keyboard_alone(artist):
    panel = artist.open_empty(PLAN)
    panel.get_by_role("button", name="Enlarge").focus()
    artist.key("Tab", "n")
    artist.enter("wind")
    expect(artist.factor("wind")).to_be_focused()
    artist.key("c", "n")
    artist.enter("waves")
    expect(artist.factor("waves")).to_be_focused()
    artist.key("n")
    artist.enter("spray")
    expect(artist.factor("spray")).to_be_focused()
    artist.key("ArrowUp", "ArrowRight", "c", "ArrowDown", "Enter")
    expect(panel.get_by_text("caused by waves")).to_be_attached()
    artist.key("F2")
    artist.enter("foam")
    expect(artist.factor("foam")).to_be_focused()
    while not panel.get_by_role("slider").first.evaluate("(it) => it === document.activeElement"):
        artist.key("Tab")
        assert artist.gestures < 50
    artist.key("PageUp", "PageUp", "ArrowRight")
    expect(panel.locator("output").first).to_have_text("21%")
    assert causes(artist) == {"wind": set(), "waves": {"wind"}, "foam": {"waves"}}


def test_a_mistake_shows_at_its_place_with_its_fix(artist):
    panel = with_text(artist, graph="a -> b\nb -> c")
    artist.drag(artist.factor("c"), artist.factor("a"))
    expect(panel.locator(".causal-error")).to_contain_text("cycle. If they only go together, draw")
    expect(artist.factor("c")).to_have_attribute("data-problem", "error")
    assert artist.widget(PLAN, "graph") == "a -> b\nb -> c"

    artist.press(panel, "Text")
    artist.click(panel.get_by_label("Graph", exact=True), at=(0.8, 0.8))
    artist.page.keyboard.type("\nc = yes: 120% if b = yes")
    expect(panel.locator(".causal-lines [data-problem]")).to_have_attribute("data-line", "3")
    expect(panel.locator(".causal-error")).to_contain_text("100%")
    artist.screenshot("mistake")
    artist.press(panel, "Show")
    artist.key("Delete")
    artist.click(panel.get_by_label("Change", exact=True))
    artist.page.keyboard.type("a = yes")
    artist.press(panel, "Diagram")
    assert "c = yes: 20% if" in artist.widget(PLAN, "graph")
    expect(artist.factor("c")).to_have_attribute("data-role", "follows")
    expect(panel.locator(".causal-error")).to_have_count(0)


def test_thirty_factors_fill_the_window_and_pan_and_zoom(artist):
    lines = (f"thing {n // 3} -> thing {n}" for n in range(1, 30))
    panel = with_text(artist, graph="\n".join(lines), change="thing 1 = yes")
    artist.press(panel, "Enlarge")
    assert panel.bounding_box() == {"x": 0, "y": 0, "width": 1366, "height": 768}
    artist.page.wait_for_timeout(200)
    artist.screenshot("thirty_factors")
    boxes = [each.bounding_box() for each in panel.locator(".causal-factor").all()]
    assert len(boxes) == 30
    assert min(box["height"] for box in boxes) > 30  # Of 42, so its text has 10 px.
    assert all(0 < box["x"] < 926 and 0 < box["y"] < 768 for box in boxes)
    for a, b in combinations(boxes, 2):
        assert abs(a["x"] - b["x"]) > a["width"] * 0.9 or abs(a["y"] - b["y"]) > a["height"]

    box, stage = artist.factor("thing 4"), panel.locator(".causal-stage")
    before = box.bounding_box()
    box.hover()
    artist.page.mouse.wheel(0, -300)
    artist.page.wait_for_timeout(200)
    zoomed = box.bounding_box()
    assert zoomed["width"] > 1.5 * before["width"]
    artist.drag(stage, stage, start=(0.005, 0.01), at=(0.105, 0.01))
    assert box.bounding_box()["x"] == pytest.approx(zoomed["x"] + 93, abs=2)
    artist.key("0")
    assert box.bounding_box() == pytest.approx(before, abs=0.1)
    artist.key("Escape")
    assert panel.bounding_box()["width"] < 700


def test_a_scene_is_added_to_the_typing_and_one_undo_takes_it_away(artist):
    panel = artist.open_empty(PLAN)
    artist.press(panel, "Text")
    artist.click(panel.get_by_label("Graph", exact=True))
    artist.page.keyboard.type("mine -> yours")
    artist.press(panel, "Scenes")
    expect(panel.get_by_role("button", name="snow")).to_be_visible()
    artist.screenshot("scenes")
    artist.press(panel, "snow")
    expect(artist.factor("snow")).to_contain_text("none → snowy")
    artist.screenshot("snow")
    assert artist.widget(PLAN, "change") == SCENES["snow"].change
    assert re.match(r"(?s)mine -> yours.*icicles", artist.widget(PLAN, "graph"))
    artist.key("Control+z")
    expect(artist.factor("snow")).to_have_count(0)
    expect(artist.factor("mine")).to_be_visible()
    assert artist.widget(PLAN, "facts") == ""


def test_a_request_is_copied_and_a_chat_models_reply_reads(artist):
    panel = artist.open_empty(PLAN)
    artist.press(panel, "Ask AI")
    artist.click(panel.get_by_label("Your edit"))
    artist.page.keyboard.type("A calm harbour. Make it a storm.")
    artist.press(panel, "Copy the request")
    copied = artist.page.evaluate("navigator.clipboard.readText()")
    assert copied == REQUEST + "A calm harbour. Make it a storm."
    artist.screenshot("ask")
    artist.click(panel.get_by_label("The reply"))
    artist.paste(
        "Sure! Here it is:\n\n```text\n# facts: sea = calm\n# change: sea = stormy\n"
        'sea: calm, stormy\nstormy brings: high waves, "<b>spray</b>" (usually)\n```\nEnjoy!'
    )
    expect(artist.factor("sea")).to_contain_text("calm → stormy")
    expect(artist.factor("<b>spray</b>")).to_contain_text("<b>spray</b>")
    expect(panel.locator(".causal-plan")).to_contain_text("<b>spray</b>, high waves")
    assert artist.page.evaluate("app.canvas.graph.nodes.length") == 1


def test_causal_graph_shows_wired_factors_and_its_planners_change(artist):
    artist.open("sdxl_wired_graph")
    artist.centre_on(GRAPH)
    panel = artist.panel(GRAPH)
    expect(artist.factor("weather")).to_contain_text("sunny → rainy")
    expect(artist.factor("habits")).to_have_attribute("data-role", "hidden")
    artist.click(artist.factor("age"))
    artist.press(panel, "now young")
    expect(artist.factor("age")).to_contain_text("young")
    assert artist.corrected("BackdoorSet", "own") == ["age = young"]
    artist.screenshot("wired")
    artist.press(panel, "Delete")
    expect(panel.locator(".causal-error")).to_contain_text("comes from a Factor node")

    artist.set_widget(GRAPH, "preset", "summer to fall")
    expect(artist.factor("season")).to_contain_text("summer → fall")
    expect(panel.locator(".causal-factor")).to_have_count(5)
    assert artist.widget("BackdoorSet", "scene") == SCENES["summer to fall"].scene
    assert artist.widget(GRAPH, "preset") == "copy a preset…"


def test_a_table_can_be_uploaded(artist):
    panel = artist.open_empty(GRAPH)
    artist.set_widget(GRAPH, "text", "rain -> hat")
    artist.press(panel, "Text")
    with artist.page.expect_file_chooser() as chooser:
        artist.press(panel, "Upload a table…")
    rows = b"rain,hat,count\nno,no,9\nno,yes,1\nyes,yes,7\nyes,no,3\n"
    chooser.value.set_files({"name": "hats.csv", "mimeType": "text/csv", "buffer": rows})
    expect(panel.locator(".causal-note")).to_contain_text("hats.csv")
    artist.run()
    expect(panel.locator(".causal-report")).to_contain_text("The table has 4 rows")
    assert (artist.server.base / "input" / "hats.csv").read_bytes() == rows

    artist.page.evaluate(
        f"""() => {{
            const plan = LiteGraph.createNode("{PLAN}");
            plan.pos = [2000, 0];
            app.graph.add(plan);
            ({NODE})("{GRAPH}").connect(0, plan, plan.findInputSlot("wired_graph"));
        }}"""
    )
    artist.set_widget(PLAN, "facts", "rain = no, hat = no")
    artist.set_widget(PLAN, "change", "rain = yes")
    artist.press(panel, "Diagram")
    hat = panel.locator("[data-name=hat]")
    expect(hat).to_contain_text("run for its rate")
    artist.run()
    expect(hat).to_contain_text("yes 67%")  # (70% - 10%) / 90%


def test_a_number_has_sliders_that_move_the_plan(artist):
    rules = "hair = grey: 70% if age > 55\nhair = grey: 5% if age <= 55"
    graph = f'age -> hair\nage: 18..90 "a {{}} year old"\nhair: brown, grey\n{rules}'
    panel = with_text(artist, graph=graph, facts="hair = brown")
    artist.click(artist.factor("age"))
    artist.click(panel.get_by_label("Type age now"))
    artist.enter("30")
    expect(panel.get_by_role("slider", name="age now")).to_have_value("30")
    artist.click(panel.get_by_role("slider", name="age change to"), at=(0.75, 0.5))
    expect(artist.factor("hair")).to_have_text(re.compile(r"grey 6\d%"))
    assert re.fullmatch(r"age = 7\d", artist.widget(PLAN, "change"))
    expect(panel.locator(".causal-plan")).to_contain_text("a 30 year old")
    artist.screenshot("number")
    artist.press(panel, "Enlarge")
    cut = panel.get_by_role("slider", name="cut 1 of age")
    artist.drag(cut, cut, start=(0.51, 0.5), at=(0.3, 0.5))
    expect(panel.get_by_label("Type cut 1 of age")).to_have_value(re.compile(r"3\d"))
    artist.click(artist.factor("hair"))
    expect(panel.locator(".causal-chance").first).to_contain_text("over 3")
    assert (
        len(
            re.findall(r'70% if age = "?over 3|5% if age = "?up to 3', artist.widget(PLAN, "graph"))
        )
        == 2
    )
    artist.key("Escape")


def test_25_factors_can_be_read_and_a_long_name_pushes_no_control_off_the_screen(artist):
    long = "the amount of water that stands in the street after a night of heavy rain"
    things = ", ".join(f"thing {n} (40%)" for n in range(23))
    graph = f"weather: dry, rainy\nrainy brings: {long}, {things}\n{long} -> thing 0"
    panel = with_text(artist, graph=graph, change="weather = rainy")
    expect(panel.locator(".causal-factor")).to_have_count(25)
    artist.screenshot("25_factors")
    room = panel.bounding_box()
    for box in (factor.bounding_box() for factor in panel.locator(".causal-factor").all()):
        assert room["x"] < box["x"] < room["x"] + room["width"] - box["width"]
        assert room["y"] < box["y"] < room["y"] + room["height"] - box["height"]
    artist.press(panel, "Enlarge")
    expect(artist.factor("weather")).to_be_visible()
    assert artist.factor("weather").bounding_box()["height"] > 33  # Of 42: its name has 11 px.
    artist.factor("weather").focus()
    artist.key("ArrowRight")
    artist.factor("thing 0").focus()
    artist.key("Enter")
    for control in panel.locator(".causal-inspector :is(button, output)").all():
        box = control.bounding_box()
        assert box["x"] + box["width"] <= 1366
    artist.screenshot("25_factors_enlarged")
    artist.key("Escape")


def test_what_a_gesture_takes_away_is_said_and_ctrl_z_works_wherever_the_caret_is(artist):
    scene = SCENES["garden"]
    panel = with_text(artist, graph=scene.graph, facts=scene.facts, change=scene.change)
    artist.click(artist.factor("umbrella"))
    expect(panel.locator(".causal-why")).to_contain_text("given that umbrella is no now")
    artist.paste("Dear Sam, see you at noon.")
    expect(panel.locator(".causal-error")).to_contain_text("has no graph")
    artist.click(panel.get_by_label("Name", exact=True))
    artist.enter("s")
    expect(artist.factor("umbrellas")).to_be_visible()
    artist.undo()
    expect(artist.factor("umbrella")).to_be_visible()
    assert artist.widget(PLAN, "graph") == scene.graph

    artist.click(artist.factor("age"))
    artist.key("Delete")
    expect(panel.locator(".causal-note")).to_contain_text("age = old and 4 chances of umbrella")
    artist.paste("wind -> waves")
    expect(panel.locator(".causal-note")).to_contain_text("has replaced the old one")
    artist.press(panel, "Text")
    for _ in range(2):
        artist.click(panel.get_by_label("Graph", exact=True))
        artist.undo()
    expect(panel.get_by_label("Graph", exact=True)).to_have_value(scene.graph)


def test_a_held_consequence_shows_in_the_diagram_and_survives_a_reload(artist):
    artist.open("garden_demo")
    artist.set_widget("CausalPlan", "hold", "umbrella")
    expect(artist.factor("umbrella")).to_contain_text("held at no")
    artist.open(artist.page.evaluate("JSON.parse(JSON.stringify(app.graph.serialize()))"))
    expect(artist.factor("umbrella")).to_contain_text("held at no")
    artist.screenshot("held")
