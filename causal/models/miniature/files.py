"""The file format of miniature models: a small SDXL-shaped UNet, its text encoder and a judge.

A safetensors file holds `model.text.*`, `model.unet.*` under diffusers' names, and `judge.*`. Its
metadata is JSON: `vocabulary`, `unet` (diffusers' settings), `judge` (`Phrases`) and, optionally,
`numbers` (for each factor, its least and greatest value and its words) and `space` (`LatentSpace`).
The UNet predicts v on Stable Diffusion's noise schedule.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ...errors import CausalError
from ...judging.judge import NumberQuestion
from ...migrations.miniatures import upgraded_metadata
from ...pictures.files import atomic_write
from .networks import WIDTH, LatentSpace, MiniJudge, TextEncoder, classifier, judge_side

UNET_SETTINGS: dict[str, Any] = {  # for diffusers, at 32 px
    "sample_size": 16,
    "in_channels": 12,
    "out_channels": 12,
    "block_out_channels": [64, 64, 64],
    "layers_per_block": 1,
    "attention_head_dim": [2, 2, 2],
    "cross_attention_dim": WIDTH,
    "down_block_types": ["DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"],
    "up_block_types": ["CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"],
    "use_linear_projection": True,
    "addition_embed_type": "text_time",
    "addition_time_embed_dim": 256,
    "projection_class_embeddings_input_dim": WIDTH + 6 * 256,
}


def unet_settings(space: LatentSpace) -> dict[str, Any]:
    """The UNet's settings for a latent space, which decides only its size and its channels."""
    channels = dict.fromkeys(("in_channels", "out_channels"), space.channels)
    return UNET_SETTINGS | channels | {"sample_size": space.side // space.stride}


@dataclass(frozen=True, eq=False)
class Miniature:
    """The contents of a miniature's file."""

    text: TextEncoder
    unet_weights: Mapping[str, Tensor]  # each back end builds the UNet in its own way
    judge: MiniJudge
    space: LatentSpace = field(default_factory=LatentSpace)

    def save(self, path: Path) -> None:
        """Write the file, with its weights in fp16."""
        parts = {
            "model.text.": self.text.state_dict(),
            "model.unet.": self.unet_weights,
            "judge.": self.judge.network.state_dict(),
        }
        tensors = {
            prefix + name: (tensor.half() if tensor.is_floating_point() else tensor).contiguous()
            for prefix, weights in parts.items()
            for name, tensor in weights.items()
        }
        metadata: dict[str, Any] = {"vocabulary": [*self.text.ids], "judge": self.judge.phrases}
        metadata |= {"unet": unet_settings(self.space), "space": asdict(self.space)}
        metadata |= {"numbers": self.text.numbers} if self.text.numbers else {}
        as_json = {key: json.dumps(value) for key, value in metadata.items()}
        atomic_write(path, save(tensors, as_json))


def is_miniature(path: Path) -> bool:
    """Whether a path is a safetensors file with a miniature's metadata."""
    try:
        with safe_open(path, "pt") as file:
            return "vocabulary" in (file.metadata() or {})
    except (OSError, SafetensorError):
        return False


def load_miniature(path: Path) -> Miniature:
    """Read a miniature's file, which may be from an earlier release."""
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        return _assemble(upgraded_metadata(metadata), tensors)
    except (OSError, SafetensorError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise CausalError(
            f"{path} is not a whole miniature model ({type(error).__name__}: {error}). "
            "Copy the file again, or make one with causal-edit train."
        ) from error


def _assemble(metadata: Mapping[str, str], tensors: Mapping[str, Tensor]) -> Miniature:
    def part(prefix: str) -> dict[str, Tensor]:
        return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}

    space = LatentSpace(**json.loads(metadata.get("space", "{}")))
    if json.loads(metadata["unet"]) != unet_settings(space):
        raise ValueError("its UNet has other settings than the miniature's")
    vocabulary = json.loads(metadata["vocabulary"])
    outputs = len(tensors[f"judge.{len(classifier(1, space.side)) - 1}.bias"])
    ranges = dict(json.loads(metadata.get("numbers", "{}")))
    numbers = {name: NumberQuestion(*each) for name, each in ranges.items()}
    text, network = TextEncoder(vocabulary, numbers), classifier(outputs, space.side)
    for module, prefix in ((text, "model.text."), (network, "judge.")):
        module.load_state_dict(part(prefix))
        module.eval().requires_grad_(False)
    judge = MiniJudge(network, json.loads(metadata["judge"]), numbers, judge_side(space.side))
    return Miniature(text, part("model.unet."), judge, space)
