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
            is_a_socket = options and options[0].get("forceInput")
            if (isinstance(kind, list) or kind in WIDGET_TYPES) and not is_a_socket:
                yield name
                if options and options[0].get("control_after_generate"):
                    yield None


def to_prompt(workflow: dict[str, Any], object_info: dict[str, Any]) -> dict[str, Any]:
    """Muted nodes, and wires from them, are left out. `object_info` is the server's."""
    every, links = unfolded(workflow)
    nodes = {
        number: node
        for number, node in every.items()
        if node["mode"] == ACTIVE and node["type"] not in EDITOR_ONLY
    }
    wires = {link: wire for link, wire in links.items() if wire[0] in nodes}
    prompt = {}
    for number, node in nodes.items():
        slots = widget_slots(object_info[node["type"]])
        values = zip(slots, node.get("widgets_values") or (), strict=False)
        inputs = {name: value for name, value in values if name is not None}
        wired = {i["name"]: (number.rpartition(":")[0], i.get("link")) for i in node["inputs"]}
        inputs |= {name: [*wires[link]] for name, link in wired.items() if link in wires}
        prompt[number] = {"class_type": node["type"], "inputs": inputs}
    return prompt


def unfolded(workflow: dict[str, Any]) -> tuple[dict[str, Any], dict[tuple[str, int], list[Any]]]:
    """The nodes by id, with one level of subgraphs opened, and where each link starts.

    A link is known by the id of the subgraph node that it is in, if any, and its own number.
    """
    nodes = {str(node["id"]): node for node in workflow["nodes"]}
    links = {("", link[0]): [str(link[1]), link[2]] for link in workflow["links"]}
    for subgraph in workflow.get("definitions", {}).get("subgraphs", ()):
        (host,) = (number for number, node in nodes.items() if node["type"] == subgraph["id"])
        sockets = {each["name"]: each.get("link") for each in nodes.pop(host)["inputs"]}
        nodes |= {f"{host}:{node['id']}": node for node in subgraph["nodes"]}
        for link in subgraph["links"]:
            wire = [f"{host}:{link['origin_id']}", link["origin_slot"]]
            if link["origin_id"] == subgraph["inputNode"]["id"]:
                wire = links["", sockets[subgraph["inputs"][link["origin_slot"]]["name"]]]
            if link["target_id"] == subgraph["outputNode"]["id"]:
                leaving = [host, link["target_slot"]]
                links = {key: wire if each == leaving else each for key, each in links.items()}
            links[host, link["id"]] = wire
    return nodes, links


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
