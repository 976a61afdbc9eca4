"""Turning a workflow in the editor's format into the prompt that the editor would queue."""

import json
from collections.abc import Iterator
from typing import Any

from .environment import ROOT

TEMPLATES = ROOT / "workflows"
WIDGET_TYPES = ("INT", "FLOAT", "STRING", "BOOLEAN", "COMBO")
EDITOR_ONLY = ("Note", "MarkdownNote")
ACTIVE = 0


def template(name: str) -> dict[str, Any]:
    return json.loads((TEMPLATES / f"{name}.json").read_text(encoding="utf-8"))


def widget_slots(node_info: dict[str, Any]) -> Iterator[str | None]:
    """The input behind each saved widget value, or None for one that the editor adds itself."""
    for section in ("required", "optional"):
        for name in node_info["input_order"].get(section, ()):
            kind, *options = node_info["input"][section][name]
            if isinstance(kind, list) or kind in WIDGET_TYPES:
                yield name
                if options and options[0].get("control_after_generate"):
                    yield None


def to_prompt(workflow: dict[str, Any], object_info: dict[str, Any]) -> dict[str, Any]:
    """Muted nodes, and wires from them, are left out. `object_info` is the server's."""
    nodes = {
        node["id"]: node
        for node in workflow["nodes"]
        if node["mode"] == ACTIVE and node["type"] not in EDITOR_ONLY
    }
    wires = {link[0]: [str(link[1]), link[2]] for link in workflow["links"] if link[1] in nodes}
    prompt = {}
    for number, node in nodes.items():
        slots = widget_slots(object_info[node["type"]])
        values = zip(slots, node.get("widgets_values") or (), strict=False)
        inputs = {name: value for name, value in values if name is not None}
        inputs |= {i["name"]: wires[i["link"]] for i in node["inputs"] if i.get("link") in wires}
        prompt[str(number)] = {"class_type": node["type"], "inputs": inputs}
    return prompt


def only(prompt: dict[str, Any], class_type: str) -> str:
    """The id of the one node of this type."""
    (found,) = (number for number, node in prompt.items() if node["class_type"] == class_type)
    return found


def with_sheet(prompt: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
    """Adds a node that checks Causal Edit's pictures. Also gives the wire of its sheet."""
    edit = only(prompt, "CausalEdit")
    wires = prompt[edit]["inputs"]
    inputs = {"edited": [edit, 0], "source": wires["photo"], "judge": wires["judge"]}
    check = {"class_type": "CausalCheckEdits", "inputs": inputs | {"plan": [edit, 3]}}
    return prompt | {"sheet": check}, ["sheet", 2]
