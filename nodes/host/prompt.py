"""Which files a wire's pictures came from. Only the prompt tells.

The artist's own nodes between Hand Out Edits and Check Edits, and copies of them.
"""

import importlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from comfy_execution.graph_utils import GraphBuilder, is_link

LOADERS = ("LoadImage", "LoadImageOutput", "LoadImageMask")
TO_SRGB = ("CausalFitPhoto", "CausalHandOutEdits")
TO_OWN_SPACE = ("CausalEdit", "CausalCheckEdits", "CausalCompositeEdit", "CausalRestorePhoto")
"""These two kinds put out upright pictures: in sRGB for a model, or in the original's colours."""
EDITS = ("CausalEdit", "CausalCheckEdits")
MADE_ELSEWHERE = {"CausalCheckEdits": "edited", "CausalCompositeEdit": "edit"}
"""Inputs whose files are not the originals of what the node puts out."""
VALUES = ("INT", "FLOAT", "STRING", "BOOLEAN", "COMBO")
"""Types of wire that carry nothing of a picture, though they may tell its size."""
WITHOUT_A_MODEL = (
    *("ImageScale", "ImageScaleBy", "ImageScaleToTotalPixels", "ImageCrop", "ImageRotate"),
    *("ImageFlip", "ImageBatch", "ImageFromBatch", "JoinImageWithAlpha", "CausalFitPhoto"),
)


class Load(NamedTuple):
    file: str
    is_picture: bool
    """Whether the wire starts from the file's IMAGE, and not only from its MASK."""
    is_direct: bool
    is_restored: bool
    """Whether it has passed through one of our nodes that set it upright."""
    is_srgb: bool
    """Whether the last of those put it in sRGB."""
    is_redrawn: bool
    """Whether it was last something other than a picture, such as a latent or a prompt."""


def loads_behind(node: Any, name: str) -> list[Load]:
    """Each file upstream of this input, through any nodes, nearest first."""
    prompt = node.hidden and node.hidden.prompt
    if not prompt or node.hidden.unique_id not in prompt:
        return []
    first = prompt[node.hidden.unique_id]["inputs"].get(name)
    wires: list[tuple[Any, ...]] = [(*first, "", False)] if is_wire(first, prompt) else []
    loads: dict[str, Load] = {}
    for at, (node_id, output, ours, is_redrawn) in enumerate(wires):  # It grows as it is read.
        kind, inputs = prompt[node_id]["class_type"], prompt[node_id]["inputs"]
        if (carried := _type_of(kind, output)) in VALUES:
            continue
        if kind in LOADERS and isinstance(file := inputs.get("image"), str):
            is_picture = output == 0 and kind != "LoadImageMask"
            new = Load(file, is_picture, at == 0, bool(ours), ours in TO_SRGB, is_redrawn)
            old = loads.get(file, new)
            either = (one or other for one, other in zip(old[1:-1], new[1:-1], strict=True))
            loads[file] = Load._make([file, *either, old.is_redrawn and is_redrawn])
        is_redrawn |= not ours and carried not in ("IMAGE", "MASK", None)
        ours = ours or (kind if kind in (*TO_SRGB, *TO_OWN_SPACE) else "")
        for key, value in inputs.items():
            if is_wire(value, prompt) and key != MADE_ELSEWHERE.get(kind):
                wire = (*value, ours, is_redrawn)
                wires += [] if wire in wires else [wire]
    return list(loads.values())


def may_be_generated(node: Any, name: str) -> bool:
    """Whether any node behind this input could have run a model on its pictures."""
    kinds = {each["class_type"] for each in nodes_behind(node, name).values()}
    return not kinds or not kinds <= {*LOADERS, *WITHOUT_A_MODEL}


def node_class(kind: str) -> Any:
    """None if the host has no such node."""
    return importlib.import_module("nodes").NODE_CLASS_MAPPINGS.get(kind)


def _type_of(kind: str, output: int) -> str | None:
    """None for a node that the host does not know, and for an output that takes any type."""
    types = getattr(node_class(kind), "RETURN_TYPES", ())
    found = str(types[output]) if isinstance(output, int) and output < len(types) else "*"
    return None if found in ("*", "COMFY_MATCHTYPE_V3") else found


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


START, END = "CausalHandOutEdits", "CausalCheckEdits"
Prompt = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Loop:
    start: str
    """The id of Hand Out Edits."""
    nodes: Prompt
    """Those that depend on it and lead to Check Edits. Loaders, for one, are not among them."""
    end: list[Any]
    """The wire into `edited`."""
    candidates: int | None
    """Of Hand Out Edits. None if a wire brings them."""

    @classmethod
    def before(cls, node: Any) -> "Loop | None":
        """None unless the node's edits come from just one Hand Out Edits."""
        prompt, own = node.hidden and node.hidden.prompt, node.hidden and node.hidden.unique_id
        if not prompt or own not in prompt:
            return None
        end = prompt[own]["inputs"]["edited"]
        upstream = _upstream(prompt, end[0])
        starts = [each for each in upstream if prompt[each]["class_type"] == START]
        if len(starts) != 1:
            return None
        inside = {each for each in upstream if starts[0] in _upstream(prompt, each)[1:]}
        tries = prompt[starts[0]]["inputs"]["candidates"]
        nodes = {each: prompt[each] for each in sorted(inside)}
        return cls(starts[0], nodes, end, None if is_link(tries) else tries)

    @property
    def outputs_used(self) -> set[int]:
        """Of Hand Out Edits."""
        wires = [self.end, *(wire for node in self.nodes.values() for wire in _wires(node))]
        return {output for origin, output in wires if origin == self.start}

    def copied(self, graph: GraphBuilder, start: Any) -> list[Any]:
        """Add the editor to `graph`, fed by the node `start`. Returns the wire of its pictures."""
        start.set_override_display_id(self.start)
        copies = {
            name: graph.node(node["class_type"], f"copy_{name}")
            for name, node in self.nodes.items()
        }
        moved = copies | {self.start: start}

        def rewired(value: Any) -> Any:
            return moved[value[0]].out(value[1]) if is_link(value) and value[0] in moved else value

        for name, copy in copies.items():
            copy.set_override_display_id(name)  # So that progress shows on the artist's own node.
            copy.inputs = {key: rewired(value) for key, value in self.nodes[name]["inputs"].items()}
        return rewired(self.end)


def _upstream(prompt: Prompt, last: str) -> list[str]:
    """That node and those before it, as far back as any Hand Out Edits or Check Edits."""
    found = [last]
    for name in found:  # The list grows as it is read.
        if prompt[name]["class_type"] not in (START, END):
            origins = dict.fromkeys(origin for origin, _ in _wires(prompt[name]))
            found += [each for each in origins if each in prompt and each not in found]
    return found


def _wires(node: dict[str, Any]) -> Iterator[list[Any]]:
    return filter(is_link, node["inputs"].values())
