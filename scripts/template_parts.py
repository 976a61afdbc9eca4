"""What a template is made of: nodes, their wires, and the groups that they stand in."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from causal.models.judges import ANSWERING_JUDGES


class Wire(NamedTuple):
    node: str
    output: int = 0


@dataclass(frozen=True)
class Node:
    kind: str
    inputs: dict[str, Any] = field(default_factory=dict)
    """Wires, and the widgets that differ from their defaults."""
    height: int = 0
    """0 is as small as the node can be."""
    title: str = ""
    muted: bool = False
    models: list[dict[str, str]] = field(default_factory=list)
    """The files that the editor offers to download: each one's name, url and directory."""


@dataclass(frozen=True)
class Group:
    title: str
    """With none, its nodes stand in no frame."""
    columns: list[tuple[int, list[str]]]
    """Each column's width and nodes, from the top."""
    starts_a_row: bool = False
    is_folded: bool = False
    """Whether its nodes become one subgraph."""


@dataclass(frozen=True)
class Template:
    nodes: dict[str, Node]
    groups: list[Group]

    def changed(self, name: str, **inputs: Any) -> "Template":
        node = replace(self.nodes[name], inputs=self.nodes[name].inputs | inputs)
        return self.adding(**{name: node})

    def adding(self, **nodes: Node) -> "Template":
        return Template(self.nodes | nodes, self.groups)

    def grouped(self, *groups: Group) -> "Template":
        """Nodes that stand in no group are dropped."""
        placed = [name for group in groups for _, names in group.columns for name in names]
        return Template({name: self.nodes[name] for name in placed}, list(groups))


def loader(kind: str, others: dict[str, Any] | None = None, **files: str) -> Node:
    """Each file is given as its repository on Hugging Face, a colon, and its path there."""
    models = []
    for repository, path in (file.split(":") for file in files.values()):
        url = f"https://huggingface.co/{repository}/resolve/main/{path}"
        models.append({"name": path.rpartition("/")[2], "url": url, "directory": FOLDERS[kind]})
    names = {key: model["name"] for key, model in zip(files, models, strict=True)}
    return Node(kind, names | (others or {}), models=models)


def note(text: str, height: int) -> Node:
    return Node("MarkdownNote", {"text": text}, height, "Read me")


def terms(name: str) -> str:
    """A note's first paragraph."""
    return f"**{TERMS[name]}**\n\n"


def save_photo(pictures: Wire, height: int) -> Node:
    return Node("CausalSavePhoto", {"pictures": pictures, "filename_prefix": "causal"}, height)


CHANGE_THESE = "Change these"
FOLDERS = {
    "CheckpointLoaderSimple": "checkpoints",
    "UNETLoader": "diffusion_models",
    "LoraLoaderModelOnly": "loras",
    "CLIPLoader": "text_encoders",
    "DualCLIPLoader": "text_encoders",
    "VAELoader": "vae",
}
SDXL = loader(
    "CheckpointLoaderSimple",
    ckpt_name="stabilityai/stable-diffusion-xl-base-1.0:sd_xl_base_1.0.safetensors",
)
_SDXL_TERMS = "Needs ComfyUI 0.3.75 and 7 GB of files. Licence: CreativeML Open RAIL++-M."
TERMS = {
    "sdxl_any_photo": _SDXL_TERMS,
    "sdxl_step_by_step": _SDXL_TERMS,
    **dict.fromkeys(
        ("qwen_image_2_1_edit", "qwen_image_2_1_planner"),
        "Needs ComfyUI 0.37 and 18 GB of files. Licence: Qwen Research, non-commercial only.",
    ),
    "nano_banana_pro": "Needs ComfyUI 0.3.75 and a Comfy account. Each call costs credits, and "
    "uploads your photograph.",
    "qwen_image_edit": "Needs ComfyUI 0.3.75 and 32 GB of files. Licence: Apache 2.0.",
    "flux_2_klein": "Needs a ComfyUI with Klein, such as 0.33, and 12.5 GB of files. Licence: "
    "Apache 2.0.",
    "flux_kontext": "Needs ComfyUI 0.3.75 and 18 GB of files. Licence: FLUX.1 dev, non-commercial "
    "only.",
}
"""They are on the thumbnail too, since the host offers a template's files as soon as it opens."""
JUDGE = {"name": ANSWERING_JUDGES[0]}
