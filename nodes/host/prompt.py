"""Reading the running prompt, which alone tells what lies upstream of a node."""

import importlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from comfy_execution.graph_utils import GraphBuilder

T = TypeVar("T", bound=Hashable)
Prompt = Mapping[str, dict[str, Any]]

HAND_OUT, CHECK = "CausalHandOutEdits", "CausalCheckEdits"
EDIT_NODES = ("CausalEdit", CHECK)
_LOADERS = ("LoadImage", "LoadImageOutput", "LoadImageMask")
_OUTPUT_SRGB = ("CausalFitPhoto", HAND_OUT)
_OUTPUT_UPRIGHT = (*_OUTPUT_SRGB, *EDIT_NODES, "CausalCompositeEdit", "CausalRestorePhoto")
REFERENCES = ("reference_1", "reference_2", "reference_3")
_NOT_ORIGINALS = {
    CHECK: ("edited",),
    "CausalCompositeEdit": ("edit", "take_mask"),
    HAND_OUT: REFERENCES,
}
"""Inputs whose files are not the originals of what the node puts out."""
_VALUE_TYPES = ("INT", "FLOAT", "STRING", "BOOLEAN", "COMBO")
"""Types of wire that carry nothing of a picture, though they may tell its size."""
_WITHOUT_A_MODEL = (
    *("ImageScale", "ImageScaleBy", "ImageScaleToTotalPixels", "ImageCrop", "ImageRotate"),
    *("ImageFlip", "ImageBatch", "ImageFromBatch", "JoinImageWithAlpha", "CausalFitPhoto"),
)


def walk(starts: Iterable[T], step: Callable[[T], Iterable[T]]) -> list[T]:
    """Return all that can be reached from `starts` by `step`, each once, nearest first."""
    found = list(starts)
    seen = set(found)
    for each in found:  # The list grows as it is read.
        found += (new := [other for other in dict.fromkeys(step(each)) if other not in seen])
        seen.update(new)
    return found


def prompt_of(node: Any) -> Prompt:
    """Return the prompt that a node is running in. It is empty if the node is not part of it."""
    prompt = node.hidden and node.hidden.prompt
    return prompt if prompt and node.hidden.unique_id in prompt else {}


def is_wire(value: Any, prompt: Prompt) -> bool:
    """Whether an input's value is a link, `[node id, output]`, and not a constant."""
    return isinstance(value, list) and len(value) == 2 and str(value[0]) in prompt


def wires_into(prompt: Prompt, node_id: str, only: str | None = None) -> dict[str, list[Any]]:
    """Return a node's wired inputs by name, or `only` one of them."""
    inputs = prompt[node_id]["inputs"] if prompt else {}
    return {k: wire for k, wire in inputs.items() if only in (None, k) and is_wire(wire, prompt)}


def nodes_behind(node: Any, name: str | None = None) -> dict[str, Any]:
    """Return the node and all that are upstream of it, or only those upstream of one input."""
    if not (prompt := prompt_of(node)):
        return {}
    own = node.hidden.unique_id
    starts = [own] if name is None else _feeders(prompt, own, name)
    return {each: prompt[each] for each in walk(starts, lambda each: _feeders(prompt, each))}


def _feeders(prompt: Prompt, node_id: str, only: str | None = None) -> list[str]:
    return [origin for origin, _ in wires_into(prompt, node_id, only).values()]


def follows_an_edit(node: Any, name: str) -> bool:
    """Whether Causal Edit or Check Edits lies upstream of this input."""
    return any(each["class_type"] in EDIT_NODES for each in nodes_behind(node, name).values())


def may_be_generated(node: Any, name: str) -> bool:
    """Whether any node behind this input could have run a model on its pictures."""
    kinds = {each["class_type"] for each in nodes_behind(node, name).values()}
    return not kinds or not kinds <= {*_LOADERS, *_WITHOUT_A_MODEL}


def node_class(kind: str) -> Any:
    """Return the host's class for a node id, or None if it has no such node."""
    return importlib.import_module("nodes").NODE_CLASS_MAPPINGS.get(kind)


class Load(NamedTuple):
    """A file that a Load Image node reads, and what happens to it on the way to an input."""

    file: str
    is_picture: bool
    """Whether the wire starts from the file's IMAGE, and not only from its MASK."""
    is_direct: bool
    """Whether no node lies between."""
    is_restored: bool
    """Whether it has passed through one of our nodes that set it upright."""
    is_srgb: bool
    """Whether the last of those put it in sRGB."""
    is_redrawn: bool
    """Whether it was last something other than a picture, such as a latent or a prompt."""


def loads_behind(node: Any, name: str) -> list[Load]:
    """Return each file upstream of this input, through any nodes, nearest first."""
    if not (prompt := prompt_of(node)):
        return []

    def further(path: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
        node_id, output, ours, is_redrawn = path
        kind = prompt[node_id]["class_type"]
        carried = output_type(kind, output)
        is_redrawn |= not ours and carried not in ("IMAGE", "MASK", None)
        wires = wires_into(prompt, node_id)
        restores = kind == "CausalCheckAndRetry" and "fit" in wires
        ours = ours or (kind if restores or kind in _OUTPUT_UPRIGHT else "")
        for key, wire in wires.items():
            if carried not in _VALUE_TYPES and key not in _NOT_ORIGINALS.get(kind, ()):
                yield *wire, ours, is_redrawn

    wires = wires_into(prompt, node.hidden.unique_id, name).values()
    first: list[tuple[Any, ...]] = [(*wire, "", False) for wire in wires]
    loads: dict[str, Load] = {}
    for at, (node_id, output, ours, is_redrawn) in enumerate(walk(first, further)):
        kind, file = prompt[node_id]["class_type"], prompt[node_id]["inputs"].get("image")
        if kind in _LOADERS and isinstance(file, str):
            is_picture = output == 0 and kind != "LoadImageMask"
            new = Load(file, is_picture, at == 0, bool(ours), ours in _OUTPUT_SRGB, is_redrawn)
            old = loads.get(file, new)
            either = (one or other for one, other in zip(old[1:-1], new[1:-1], strict=True))
            loads[file] = Load._make([file, *either, old.is_redrawn and is_redrawn])
    return list(loads.values())


def output_type(kind: str, output: int) -> str | None:
    """Return an output's type, or None if the host does not know the node or it takes any type."""
    types = getattr(node_class(kind), "RETURN_TYPES", ())
    found = str(types[output]) if isinstance(output, int) and output < len(types) else "*"
    return None if found in ("*", "COMFY_MATCHTYPE_V3") else found


@dataclass(frozen=True)
class EditorChain:
    """The artist's own nodes between Hand Out Edits and Check Edits."""

    prompt: Prompt
    start: str
    """The id of Hand Out Edits."""
    nodes: list[str]
    """Those that depend on it and lead to Check Edits. Loaders, for one, are not among them."""
    end: list[Any]
    """The wire into `edited`."""

    @classmethod
    def before(cls, node: Any) -> "EditorChain | None":
        """Find the chain of a Check Edits, if its edits come from just one Hand Out Edits."""
        return cls.of(prompt, node.hidden.unique_id) if (prompt := prompt_of(node)) else None

    @classmethod
    def of(cls, prompt: Prompt, check: str) -> "EditorChain | None":
        """The same, for the Check Edits with this id."""

        def step(each: str) -> list[str]:
            return [] if prompt[each]["class_type"] in (HAND_OUT, CHECK) else _feeders(prompt, each)

        end = wires_into(prompt, check).get("edited", [])
        upstream = walk(end[:1], step)
        starts = [each for each in upstream if prompt[each]["class_type"] == HAND_OUT]
        if len(starts) != 1:
            return None
        inside = sorted(each for each in upstream if starts[0] in walk([each], step)[1:])
        return cls(prompt, starts[0], inside, end)

    @property
    def candidates(self) -> int | None:
        """Those of Hand Out Edits, or None if a wire brings them."""
        value = self.prompt[self.start]["inputs"]["candidates"]
        return None if is_wire(value, self.prompt) else value

    @property
    def outputs_used(self) -> set[int]:
        """The positions of the outputs of Hand Out Edits that the editor takes."""
        return self.outputs_of(self.start)

    def outputs_of(self, node_id: str) -> set[int]:
        """Return the positions of a node's outputs that the editor takes or gives."""
        wires = (wire for each in self.nodes for wire in wires_into(self.prompt, each).values())
        return {output for origin, output in (self.end, *wires) if origin == node_id}

    def copy_into(
        self, graph: GraphBuilder, start: Any, tap: Callable[[list[Any], Any], Any] | None = None
    ) -> Any:
        """Add the editor to `graph`, fed by the node `start`. Returns the wire of its pictures.

        `tap` is given each wire of the editor with its copy, and returns what to use in its place.
        """
        copies = {n: graph.node(self.prompt[n]["class_type"], f"copy_{n}") for n in self.nodes}
        moved = copies | {self.start: start}

        def rewired(value: Any) -> Any:
            if not (is_wire(value, self.prompt) and value[0] in moved):
                return value
            copy = moved[value[0]].out(value[1])
            return tap(value, copy) if tap else copy

        for name, copy in moved.items():
            copy.set_override_display_id(name)  # So that progress shows on the artist's own node.
        for name, copy in copies.items():
            copy.inputs = {k: rewired(value) for k, value in self.prompt[name]["inputs"].items()}
        return rewired(self.end)
