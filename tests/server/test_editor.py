"""The real editor, in headless Chromium. Screenshots go to output/screenshots."""

import base64
import json
from itertools import combinations
from pathlib import Path

import pytest

from causal.planning.scenes import SCENES
from scripts.environment import ROOT
from scripts.workflow import TEMPLATES, only, template, to_prompt

pytestmark = pytest.mark.xdist_group("server")
KEPT = Path(__file__).parents[1] / "data" / "compatibility" / "workflows"
SCREENSHOTS = ROOT / "output" / "screenshots"
# The editor asks for optional files of its own, and for a registry that the host blocks.
HOSTS_OWN = ("404", "Content Security Policy", "ERR_NAME_NOT_RESOLVED", "ERR_BLOCKED")
RUN = """() => new Promise((resolve) => {
    for (const end of ["execution_success", "execution_error"]) {
        app.api.addEventListener(end, (event) => resolve(event.detail.exception_message ?? end));
    }
    setTimeout(() => resolve("no answer"), 600000);
    app.queuePrompt(0, 1);
})"""
NODE = "(type) => app.graph.nodes.find((node) => node.type === type)"


@pytest.fixture
def page(editor_page):
    """Fails the test if the page logs an error."""
    errors = []

    def logged(message):
        ours = "/extensions/" in message.location["url"]
        if message.type == "error" and (ours or not any(s in message.text for s in HOSTS_OWN)):
            errors.append(message.text)

    def raised(error):
        errors.append(str(error))

    editor_page.on("console", logged)
    editor_page.on("pageerror", raised)
    yield editor_page
    editor_page.remove_listener("console", logged)
    editor_page.remove_listener("pageerror", raised)
    assert errors == []


def load(page, workflow):
    page.evaluate("(workflow) => app.loadGraphData(workflow, true, true, 'test')", workflow)


def queued_prompt(page):
    prompt = page.evaluate("async () => (await app.graphToPrompt()).output")
    return {k: {key: node[key] for key in ("class_type", "inputs")} for k, node in prompt.items()}


def report(page, kind):
    return page.evaluate(f"(type) => ({NODE})(type).causalReport.textContent", kind)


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
    assert queued_prompt(page) == to_prompt(workflow, object_info)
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
    paths = sorted(KEPT.glob("*.json"))
    assert paths
    for workflow in (json.loads(path.read_text(encoding="utf-8")) for path in paths):
        load(page, workflow)
        queued = queued_prompt(page)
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


def test_the_demo_runs_reports_saves_and_reloads(page, server):
    load(page, template("garden_demo"))
    set_widget(page, "BackdoorSet", "variations", 3)
    set_widget(page, "BackdoorSet", "scene", "a photo of {age}")
    page.evaluate(
        """() => { window.seen = [];
        for (const type of ["causal_report", "progress", "b_preview"])
            app.api.addEventListener(type, () => seen.push(type)); }"""
    )
    assert page.evaluate(RUN) == "execution_success"
    screenshot(page, "garden_demo_after_a_run")
    seen = page.evaluate("seen")
    assert seen[0] == "causal_report"  # The cost is told before the first step.
    assert {"progress", "b_preview"} <= set(seen)
    kinds = ("BackdoorSet", "CounterfactualBound", "SoundnessMetrics")
    reports = [report(page, kind) for kind in kinds]
    assert "a photo of an old lady, a rainy day" in reports[0]
    assert "69.6% to 78.3%" in reports[1]
    assert "of 12 pass all three rules" in reports[2]
    assert page.get_by_text("of 12 show what was drawn").is_visible()

    before = queued_prompt(page)
    saved = page.evaluate("() => JSON.stringify(app.graph.serialize())")
    sheet = max((server.base / "output").glob("garden_*.png"))
    drop_png = """async (data) => app.handleFile(new File(
        [Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], "a.png", { type: "image/png" }))"""
    for reload in (
        lambda: load(page, json.loads(saved)),
        lambda: page.evaluate(drop_png, base64.b64encode(sheet.read_bytes()).decode()),
    ):
        load(page, template("sdxl_summer_to_fall"))
        reload()
        page.wait_for_function(f"() => Boolean(({NODE})('CausalDemoLoader'))")
        assert queued_prompt(page) == before
    server.request("/free", {"free_memory": True})  # Or the second run would only replay the first.
    assert page.evaluate(RUN) == "execution_success"
    assert [report(page, kind) for kind in kinds] == reports


def test_markup_in_names_prompts_and_tables_stays_text(page, server):
    markup = "<img src=x onerror=window.injected=1> **b** [l](x) $x^$"
    load(page, template("digits_demo"))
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
    assert page.locator(".causal-report :is(img, script, a, b, i, strong)").count() == 0
    assert page.evaluate("window.injected") is None


def test_a_preset_copies_its_text_and_asks_before_replacing_yours(page):
    def graph_inputs():
        prompt = queued_prompt(page)
        return prompt[only(prompt, "CausalGraph")]["inputs"]

    load(page, template("digits_demo"))
    unchosen = graph_inputs()["preset"]
    set_widget(page, "CausalGraph", "text", "mine -> yours")
    for answer, expected in (
        ("Cancel", "mine -> yours"),
        ("Confirm", SCENES["summer to fall"].graph),
    ):
        set_widget(page, "CausalGraph", "preset", "summer to fall")
        button = page.get_by_role("dialog").get_by_role("button", name=answer)
        button.click()
        button.wait_for(state="detached")
        assert graph_inputs()["text"].startswith(expected)
        assert graph_inputs()["preset"] == unchosen
