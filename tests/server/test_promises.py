"""Stored workflows keep loading: inputs and their order are only ever added to."""

import json
import urllib.request
from pathlib import Path

import pytest

from causal.planning.catalogue import SCENES
from scripts.environment import ROOT
from scripts.workflow import (
    EDITOR_ONLY,
    TEMPLATES,
    only,
    template,
    to_prompt,
    unfolded,
    widget_slots,
)

KEPT = Path(__file__).parents[1] / "data" / "compatibility"
STEP_BY_STEP = {"sunny to rainy": "sdxl_step_by_step", "garden": "garden_step_by_step"}
FILE_MENUS = ("table_file", "folder", "miniature")


@pytest.fixture(scope="module")
def ours(object_info):
    return {k: node for k, node in object_info.items() if node["category"] == "causal edit"}


def interface(node):
    def described(name, kind, options):
        kept = {key: options[key] for key in ("min", "max") if key in options}
        menu = [] if name in FILE_MENUS else options.get("options", [])
        return {"type": kind, **kept, **({"options": menu} if menu else {})}

    sections = {
        section: {
            name: described(name, *spec) for name, spec in node["input"].get(section, {}).items()
        }
        for section in ("required", "optional")
    }
    outputs = [list(pair) for pair in zip(node["output_name"], node["output"], strict=True)]
    return {**sections, "widgets": list(widget_slots(node)), "outputs": outputs}


def test_ids_inputs_and_widget_order_are_only_added_to(ours):
    kept = (json.loads(path.read_text(encoding="utf-8")) for path in KEPT.glob("nodes*.json"))
    frozen = [pair for interfaces in kept for pair in interfaces.items()]
    assert dict(frozen).keys() == ours.keys(), "Add a file for a new node. Never remove a node."
    for node_id, then in frozen:
        now = interface(ours[node_id])
        assert now["required"].keys() == then["required"].keys(), "New inputs must be optional."
        # Earlier files list this socket among the widgets, though the editor saves no value for it.
        then["widgets"] = [name for name in then["widgets"] if name != "reply"]
        for ordered in ("widgets", "outputs"):
            assert now[ordered][: len(then[ordered])] == then[ordered], node_id
        for section in ("required", "optional"):
            for name, was in then[section].items():
                spec = now[section][name]
                assert set(was.pop("options", ())) <= set(spec.pop("options", ())), (node_id, name)
                assert spec["type"] == was["type"], (node_id, name)
                assert spec.get("min", 0) <= was.get("min", 0), (node_id, name)
                assert spec.get("max", 0) >= was.get("max", 0), (node_id, name)


@pytest.mark.parametrize("path", sorted(KEPT.rglob("workflows/*.json")), ids=lambda path: path.stem)
def test_every_value_in_a_kept_workflow_still_reaches_a_fitting_input(path, object_info, ours):
    workflow = json.loads(path.read_text(encoding="utf-8"))
    nodes = unfolded(workflow)[0].values()
    for node in nodes:
        node["mode"] = 0
    prompt = to_prompt(workflow, object_info)
    assert len(prompt) == sum(node["type"] not in EDITOR_ONLY for node in nodes)
    types = {"INT": int, "FLOAT": int | float, "STRING": str, "BOOLEAN": bool, "COMBO": str}
    for node in (node for node in prompt.values() if node["class_type"] in ours):
        taken = interface(ours[node["class_type"]])
        assert taken["required"].keys() <= node["inputs"].keys()
        for name, value in node["inputs"].items():
            spec = (taken["required"] | taken["optional"])[name]
            if isinstance(value, list):
                assert (
                    object_info[prompt[value[0]]["class_type"]]["output"][value[1]] == spec["type"]
                )
            else:
                assert isinstance(value, types[spec["type"]])
                assert value in spec.get("options", [value])


def test_every_node_input_and_output_has_help(server, ours):
    for node_id, node in ours.items():
        page = (ROOT / "web" / "docs" / f"{node_id}.md").read_text(encoding="utf-8")
        folder = node["python_module"].split(".")[1]
        with urllib.request.urlopen(
            f"{server.url}/extensions/{folder}/docs/{node_id}.md"
        ) as served:
            assert served.read().decode() == page
        assert node["description"]
        assert all(node["output_tooltips"])
        for name, (_, options) in (
            node["input"]["required"] | node["input"].get("optional", {})
        ).items():
            assert options["tooltip"], (node_id, name)
            assert f"`{name.rstrip('1234')}" in page, (node_id, name)


def test_templates_are_listed_with_thumbnails_and_hold_the_current_scenes(server, object_info):
    names = sorted(path.stem for path in TEMPLATES.glob("*.json"))
    assert names in map(sorted, server.request("/api/workflow_templates").values())
    assert names == sorted(path.stem for path in TEMPLATES.glob("*.jpg"))
    for name, file in STEP_BY_STEP.items():
        scene = SCENES[name]
        prompt = to_prompt(template(file), object_info)
        assert prompt[only(prompt, "CausalGraph")]["inputs"]["text"] == scene.graph
        assert prompt[only(prompt, "BackdoorSet")]["inputs"]["facts"] == scene.facts


def test_there_are_at_most_twelve_templates_and_the_first_for_sdxl_has_six_nodes_and_a_note():
    assert len(list(TEMPLATES.glob("*.json"))) <= 12
    assert len(template(min(TEMPLATES.glob("sdxl*.json")).stem)["nodes"]) <= 7


@pytest.mark.parametrize("path", sorted(TEMPLATES.glob("*.json")), ids=lambda path: path.stem)
def test_a_template_has_a_note_and_a_link_for_every_model_file(path):
    nodes = unfolded(template(path.stem))[0].values()
    assert sum(node["type"] in EDITOR_ONLY for node in nodes) == 1
    for node in nodes:
        files = {v for v in node.get("widgets_values") or () if str(v).endswith(".safetensors")}
        models = node["properties"].get("models", [])
        assert {model["name"] for model in models} == files
        assert all(m["url"].endswith(f"/{m['name']}") and m["directory"] for m in models)
