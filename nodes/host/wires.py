"""Which files a wire's pictures came from. Only the prompt tells."""

from collections.abc import Mapping
from typing import Any, NamedTuple

LOADERS = ("LoadImage", "LoadImageOutput", "LoadImageMask")
RESTORERS = (
    "CausalEdit",
    "CausalFitPhoto",
    "CausalHandOutEdits",
    "CausalCheckEdits",
    "CausalCompositeEdit",
)
"""The nodes that put out what `as_loaded` gave them: upright, and in the original's colours."""
EDITS = ("CausalEdit", "CausalCheckEdits")
MADE_ELSEWHERE = {"CausalCheckEdits": "edited", "CausalCompositeEdit": "edit"}
"""Inputs whose files are not the originals of what the node puts out."""


class Load(NamedTuple):
    file: str
    is_picture: bool
    """Whether the wire starts from the file's IMAGE, and not only from its MASK."""
    is_direct: bool
    is_restored: bool
    """Whether it has passed through one of the RESTORERS."""


def loads_behind(node: Any, name: str) -> list[Load]:
    """Each file upstream of this input, through any nodes, nearest first."""
    prompt = node.hidden and node.hidden.prompt
    if not prompt or node.hidden.unique_id not in prompt:
        return []
    first = prompt[node.hidden.unique_id]["inputs"].get(name)
    wires = [(*first, False)] if is_wire(first, prompt) else []
    loads: dict[str, Load] = {}
    for at, (node_id, output, is_restored) in enumerate(wires):  # The list grows as it is read.
        kind, inputs = prompt[node_id]["class_type"], prompt[node_id]["inputs"]
        if kind in LOADERS and isinstance(file := inputs.get("image"), str):
            is_picture = output == 0 and kind != "LoadImageMask"
            known = loads.get(file, Load(file, False, at == 0, False))
            loads[file] = known._replace(
                is_picture=known.is_picture or is_picture,
                is_restored=known.is_restored or is_restored,
            )
        for key, value in inputs.items():
            if is_wire(value, prompt) and key != MADE_ELSEWHERE.get(kind):
                wire = (*value, is_restored or kind in RESTORERS)
                wires += [] if wire in wires else [wire]
    return list(loads.values())


def nodes_behind(node: Any, name: str | None = None) -> dict[str, Any]:
    """The node and all that are upstream of it, or only those upstream of one input."""
    prompt, own = node.hidden and node.hidden.prompt, node.hidden and node.hidden.unique_id
    if not prompt or own not in prompt:
        return {}
    first = prompt[own]["inputs"].get(name)
    found = [own] if name is None else [first[0]] if is_wire(first, prompt) else []
    for each in found:  # The list grows as it is read.
        origins = {value[0] for value in prompt[each]["inputs"].values() if is_wire(value, prompt)}
        found += sorted(origins.difference(found))
    return {each: prompt[each] for each in found}


def follows_an_edit(node: Any, name: str) -> bool:
    return any(each["class_type"] in EDITS for each in nodes_behind(node, name).values())


def is_wire(value: Any, prompt: Mapping[str, Any]) -> bool:
    return isinstance(value, list) and len(value) == 2 and str(value[0]) in prompt
