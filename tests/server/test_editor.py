"""The real editor, in headless Chromium. Screenshots go to output/screenshots."""

import base64
import json
import random
from itertools import combinations
from pathlib import Path

import pytest
from playwright.sync_api import expect

from causal.graph import read_graph
from scripts.browser import READY
from scripts.workflow import TEMPLATES, only, template, to_prompt
from support.artist import NODE, SCREENSHOTS, Artist, page_errors
from support.prompts import workflow_of

KEPT = Path(__file__).parents[1] / "data" / "compatibility" / "workflows"
RUN = """() => new Promise((resolve) => {
    for (const end of ["execution_success", "execution_error"]) {
        app.api.addEventListener(end, (event) => resolve(event.detail.exception_message ?? end));
    }
    setTimeout(() => resolve("no answer"), 600000);
    app.queuePrompt(0, 1);
})"""


@pytest.fixture
def page(editor_page):
    """Fails the test if the page logs an error."""
    with page_errors(editor_page) as errors:
        yield editor_page
    assert errors == []


def load(page, workflow):
    page.evaluate("(workflow) => app.loadGraphData(workflow, true, true, 'test')", workflow)


def queued_prompt(page):
    prompt = page.evaluate("async () => (await app.graphToPrompt()).output")
    return {k: {key: node[key] for key in ("class_type", "inputs")} for k, node in prompt.items()}


def without_histories(queued):
    """The page names each history as it queues the prompt."""
    for number, node in queued.items():
        if "history" in node["inputs"]:
            assert node["inputs"]["history"].endswith(f"/{number}")
            node["inputs"]["history"] = ""
    return queued


def report(page, kind):
    found = page.locator(f".causal-panel[data-node={kind}] .causal-report[data-freshness=fresh]")
    return found.text_content()


def set_widget(page, kind, name, value):
    find = f"({NODE})(type).widgets.find((widget) => widget.name === name)"
    script = (
        f"([type, name, value]) => {{ const w = {find}; w.value = value; w.callback?.(value) }}"
    )
    page.evaluate(script, [kind, name, value])


def screenshot(page, name):
    page.evaluate("() => app.extensionManager.command.execute('Comfy.Canvas.FitView')")
    page.wait_for_timeout(700)
    page.screenshot(path=SCREENSHOTS / f"{name}.png")


@pytest.mark.parametrize("name", sorted(path.stem for path in TEMPLATES.glob("*.json")))
def test_a_template_opens_whole_and_tidy(page, object_info, name):
    workflow = template(name)
    load(page, workflow)
    screenshot(page, name)
    queued, stored = without_histories(queued_prompt(page)), to_prompt(workflow, object_info)
    assert queued.keys() == stored.keys()
    for number, node in stored.items():  # A newer host may add inputs to its own nodes.
        is_ours = object_info[node["class_type"]]["category"] == "causal edit"
        assert node["inputs"].items() <= queued[number]["inputs"].items()
        assert not is_ours or node == queued[number]
    nodes = page.evaluate(
        """() => app.graph.nodes.map((node) => ({
            known: node.type in LiteGraph.registered_node_types,
            box: [...node.getBounding()],
            seeds: (node.widgets ?? []).filter((w) => w.name === "control_after_generate")
                .map((w) => w.value),
        }))"""
    )
    assert [node["known"] for node in nodes] == [True] * len(workflow["nodes"])
    assert {control for node in nodes for control in node["seeds"]} == {"fixed"}
    for (x, y, w, h), (u, v, s, t) in combinations((node["box"] for node in nodes), 2):
        assert x + w <= u or u + s <= x or y + h <= v or v + t <= y


def test_kept_workflows_still_open(page, object_info):
    paths = sorted(KEPT.parent.rglob("workflows/*.json"))
    assert paths
    for workflow in (json.loads(path.read_text(encoding="utf-8")) for path in paths):
        load(page, workflow)
        queued = without_histories(queued_prompt(page))
        for number, node in to_prompt(workflow, object_info).items():
            assert node["inputs"].items() <= queued[number]["inputs"].items()


def test_released_workflows_get_the_new_inputs_switched_off(page):
    load(page, json.loads((KEPT / "digits_demo.json").read_text(encoding="utf-8")))
    prompt = queued_prompt(page)
    kinds = ("CausalDemoLoader", "DDPMInvertNoise", "BDCLSEditSampler")
    loader, inversion, sampler = (prompt[only(prompt, kind)]["inputs"] for kind in kinds)
    assert (loader["world"], inversion["unguided"], sampler["depth"]) == ("digits", 0, "off")


def test_the_demo_loader_shows_the_chosen_worlds_facts(page):
    def shown():
        names = (
            f"() => ({NODE})('CausalDemoLoader').widgets.filter(w => !w.hidden).map(w => w.name)"
        )
        return set(page.evaluate(names)) & {"digit", "weather"}

    load(page, template("garden_demo"))
    assert shown() == {"weather"}
    set_widget(page, "CausalDemoLoader", "world", "digits")
    assert shown() == {"digit"}


def test_the_six_nodes_run_report_save_and_reload(page, server):
    load(page, template("garden_step_by_step"))
    set_widget(page, "CausalDemoLoader", "count", 1)
    set_widget(page, "BackdoorSet", "variations", 3)
    set_widget(page, "BackdoorSet", "scene", "a photo of {age}")
    page.evaluate(
        """() => { window.seen = [];
        for (const type of ["causal_report", "progress", "b_preview"])
            app.api.addEventListener(type, () => seen.push(type)); }"""
    )
    assert page.evaluate(RUN) == "execution_success"
    screenshot(page, "garden_step_by_step_after_a_run")
    seen = page.evaluate("seen")
    assert seen[0] == "causal_report"  # The cost is told before the first step.
    assert {"progress", "b_preview"} <= set(seen)
    kinds = ("BackdoorSet", "CounterfactualBound", "SoundnessMetrics")
    reports = [report(page, kind) for kind in kinds]
    assert "a photo of an old lady, a rainy day" in reports[0]
    assert "69.6% to 78.3%" in reports[1]
    assert "of 3 pass all three rules" in reports[2]
    assert page.get_by_text("of 3 pass all three rules").is_visible()
    drawn = page.locator("[data-node=CounterfactualBound] table").first
    assert not drawn.is_visible()
    page.locator("[data-node=CounterfactualBound] summary").click()
    assert drawn.is_visible()

    before = queued_prompt(page)
    saved = page.evaluate("() => JSON.stringify(app.graph.serialize())")
    sheet = max((server.base / "output").glob("garden_*.png"))
    drop_png = """async (data) => app.handleFile(new File(
        [Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], "a.png", { type: "image/png" }))"""
    for reload in (
        lambda: load(page, json.loads(saved)),
        lambda: page.evaluate(drop_png, base64.b64encode(sheet.read_bytes()).decode()),
    ):
        load(page, template("sdxl_step_by_step"))
        reload()
        page.wait_for_function(f"() => Boolean(({NODE})('CausalDemoLoader'))")
        assert queued_prompt(page) == before
    server.request("/free", {"free_memory": True})  # Or the second run would only replay the first.
    assert page.evaluate(RUN) == "execution_success"
    assert [report(page, kind) for kind in kinds] == reports


def test_markup_in_names_prompts_and_tables_stays_text(page, server):
    markup = "<img src=x onerror=window.injected=1> **b** [l](x) $x^$"
    load(page, workflow_of("digits_demo"))
    widgets = {
        ("CausalGraph", "text"): f'digit -> "{markup}"',
        ("CausalGraph", "table"): f"digit,{markup},<script>\n1,<b>a</b>,x\n7,<i>b</i>,y",
        ("CausalDemoLoader", "count"): 1,
        ("BackdoorSet", "variations"): 1,
        ("BackdoorSet", "facts"): "digit = 1",
        ("BackdoorSet", "scene"): "<script>window.injected=1</script>",
        ("DDPMInvertNoise", "steps"): 2,
    }
    for (kind, name), value in widgets.items():
        set_widget(page, kind, name, value)
    assert page.evaluate(RUN) == "execution_success"
    screenshot(page, "markup")
    for kind in ("CausalGraph", "BackdoorSet", "CounterfactualBound", "SoundnessMetrics"):
        assert markup in report(page, kind)
    assert "<script>window.injected=1</script>" in report(page, "BackdoorSet")
    assert "<i>b</i>" in report(page, "CausalGraph")
    assert (
        page.locator(".causal-report :is(a, b, i, strong), .causal-panel :is(img, script)").count()
        == 0
    )
    assert page.evaluate("window.injected") is None


@pytest.mark.parametrize(
    ("name", "kind", "passed_on"),
    [
        ("sdxl_read_check_retry", "CausalCheckAndRetry", "VAEDecode"),
        ("digits_demo", "SoundnessMetrics", "VAEDecode"),
        ("garden_any_editor", "CausalCheckEdits", "VAEDecode"),
        ("sdxl_any_photo", "CausalEdit", "LoadImage"),
    ],
)
def test_a_bypassed_check_passes_on_the_edits_and_a_bypassed_edit_the_photo(
    page, name, kind, passed_on
):
    load(page, json.loads((KEPT / f"{name}.json").read_text(encoding="utf-8")))
    page.evaluate(f"(type) => {{ ({NODE})(type).mode = 4 }}", kind)
    prompt = queued_prompt(page)
    wire = prompt[only(prompt, "SaveImage")]["inputs"]["images"]
    if prompt[wire[0]]["class_type"] == "CausalRestorePhoto":
        wire = prompt[wire[0]]["inputs"]["edited"]
    assert wire == [only(prompt, passed_on), 0]


def test_a_factor_is_titled_by_its_name_unless_it_has_a_title(page):
    load(page, {"nodes": [], "links": [], "last_node_id": 0, "last_link_id": 0, "version": 0.4})
    page.evaluate("() => { app.graph.add(LiteGraph.createNode('CausalFactor')) }")
    title = f"({NODE})('CausalFactor').title"
    set_widget(page, "CausalFactor", "name", "age")
    assert page.evaluate(title) == "Factor: age"
    page.evaluate(f"{title} = 'Mine'")
    set_widget(page, "CausalFactor", "name", "height")
    assert page.evaluate(title) == "Mine"


def test_a_wired_box_stays_on_show_and_is_not_edited(page):
    load(page, template("garden_demo"))
    page.evaluate(
        f"""() => {{
            const [text, plan] = [LiteGraph.createNode("PrimitiveString"), ({NODE})("CausalPlan")];
            app.graph.add(text);
            text.connect(0, plan, plan.findInputSlot("facts"));
        }}"""
    )
    panel = page.locator(".causal-panel[data-node=CausalPlan]")
    expect(panel).to_contain_text("Only a run can read the wired facts")
    shown = f"({NODE})('CausalPlan').widgets.filter((w) => !w.hidden).map((w) => w.name)"
    assert {"facts", "change"} & set(page.evaluate(shown)) == {"facts"}
    panel.locator("[data-name=age]").click()
    panel.get_by_role("button", name="now young").click()
    expect(panel).to_contain_text("The facts box is filled by a wire")


def test_the_pack_adds_little_to_the_page_before_its_nodes_are_used(page, server):
    fresh = page.context.browser.new_page()
    answers = []
    fresh.on("response", lambda answer: answers.append(answer))
    fresh.goto(server.url)
    fresh.wait_for_function(READY)
    loaded = [len(each.body()) for each in answers if "/Some-Other-Name/" in each.url]
    fresh.close()
    assert 5_000 < sum(loaded) < 100_000


def test_random_gestures_agree_with_the_text_and_all_undo(page, server):
    artist, rng = Artist(page, server, "random"), random.Random(5)
    artist.open("garden_demo")
    panel, boxes = artist.panel("CausalPlan"), ("graph", "facts", "change", "scene")
    artist.press(panel, "Enlarge")
    stage, factors = panel.locator(".causal-stage"), panel.locator(".causal-factor")

    def texts():
        page.evaluate("app.graphToPrompt()")  # It waits for every gesture to be applied.
        return [artist.widget("CausalPlan", box) for box in boxes]

    def some(found):
        expect(found.first).to_be_visible()
        return found.nth(rng.randrange(found.count()))

    gestures = [
        lambda n: (artist.drag(some(factors), stage, (0.97, 0.97)), artist.enter(f"new {n}")),
        lambda n: (artist.key("F2"), artist.enter(f"name {n}")),
        lambda n: artist.drag(some(factors), some(factors)),
        lambda n: artist.key(rng.choice(["h", "Delete"]) if factors.count() > 3 else "h"),
        lambda n: artist.click(some(panel.locator("button[data-role], button[title^=No]"))),
        lambda n: (artist.click(some(panel.get_by_label("Words for"))), artist.enter(f"w{n}")),
    ]
    history = [texts()]
    for turn in range(30):
        artist.click(some(factors))
        rng.choice(gestures)(turn)
        now = texts()
        history += [now] if now != history[-1] else []
        graph = read_graph(now[0]).factors
        assert {each.get_attribute("data-name") for each in factors.all()} == graph.keys()
        assert set(panel.locator("[data-arrow='->'] title").all_text_contents()) == {
            f"{cause} causes {name}" for name in graph for cause in graph[name].causes
        }
        assert "# they go together, and neither causes the other" in now[0]

    assert len(history) > 20
    artist.click(some(factors))
    for earlier in reversed(history[:-1]):
        artist.undo()
        assert texts() == earlier
    artist.key("Escape")
    expect(page.locator("body > .causal-panel")).to_have_count(0)


def test_a_surveys_table_moves_into_the_graph_and_travels_with_the_workflow(page, server):
    artist = Artist(page, server, "survey")
    artist.open("garden_survey")
    for name, value in (("count", 16), ("steps", 10)):
        artist.set_widget("CausalSurvey", name, value)
    artist.set_widget("CausalDemoLoader", "count", 1)
    artist.run()
    expect(artist.panel("CausalSurvey")).to_contain_text("64 of 64 pictures counted")
    artist.screenshot("survey")
    artist.press(artist.panel("CausalSurvey"), "Keep these chances")

    artist.open(page.evaluate("JSON.parse(JSON.stringify(app.graph.serialize()))"))
    prompt = queued_prompt(page)
    graph = only(prompt, "CausalGraph")
    assert prompt[graph]["inputs"]["table"].startswith("age,weather,umbrella,count")
    assert prompt[only(prompt, "CausalPlan")]["inputs"]["wired_graph"] == [graph, 0]
    expect(artist.panel("CausalGraph").locator("[data-name=umbrella]")).to_contain_text("%")
