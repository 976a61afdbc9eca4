"""A MODEL, CLIP and VAE as one model, with the settings that suit its family and its LoRAs."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ...causal.editing.diffusion import Settings
from ...causal.models.model import Model, family_settings, miniature_settings
from .backend import HostBackend
from .conditioning import TextEncoder
from .prompt import Prompt, is_wire, prompt_of, walk, wires_into

WEAKEST_LORA = 0.25
"""Below this strength, a speed LoRA leaves the model in need of its usual steps and guidance."""

_CARRIES_MODEL = re.compile(r"model|lora|pipe|ctx|^any|^input|^on_(true|false)$")
_NAMES_MODEL = re.compile(r"(ckpt|unet|model|gguf)_(name|path)\d*")
_NAMES_LORA = re.compile(r"lora(?:_name)?(_\d+)?")
_STRENGTHS = "strength_model", "lora_model_strength", "model_weight", "strength"


def model_files(prompt: Prompt, node_id: str) -> tuple[list[str], list[str]]:
    """Return the checkpoints, and the LoRAs that are switched on, upstream of a node's `model`."""

    def live_inputs(each: str) -> dict[str, Any]:
        inputs = {key: _value(value, prompt) for key, value in prompt[each]["inputs"].items()}
        if isinstance(switch := inputs.get("switch"), bool):
            inputs.pop("on_false" if switch else "on_true", None)
        return inputs

    def feeders(each: str) -> list[str]:
        inputs = live_inputs(each).items()
        return [v[0] for key, v in inputs if _CARRIES_MODEL.search(key) and is_wire(v, prompt)]

    files, loras = list[str](), list[str]()
    first = [origin for origin, _ in wires_into(prompt, node_id, "model").values()]
    for inputs in map(live_inputs, walk(first, feeders)):
        files += [v for k, v in inputs.items() if _NAMES_MODEL.fullmatch(k) and isinstance(v, str)]
        loras += _loras(inputs)
    return files, loras


def _value(given: Any, prompt: Mapping[str, Any]) -> Any:
    """A wire from a primitive node stands for that node's value."""
    return prompt[given[0]]["inputs"].get("value", given) if is_wire(given, prompt) else given


def _loras(inputs: Mapping[str, Any]) -> Iterator[str]:
    """Yield the LoRAs in a node's inputs. Stacks number theirs, or hold a record for each."""
    for key, value in inputs.items():
        if isinstance(value, dict) and value.get("on"):
            yield from _loras(value)
        elif isinstance(value, str) and (named := _NAMES_LORA.fullmatch(key)):
            number = named[1] or ""
            strength = next((inputs[s + number] for s in _STRENGTHS if s + number in inputs), 1)
            is_weak = isinstance(strength, int | float) and strength < WEAKEST_LORA
            if not is_weak and inputs.get(f"switch{number}") != "Off":
                yield value


@dataclass(frozen=True, eq=False)
class StillVAE:
    """A VAE for still pictures. A video VAE, such as Wan's, would take a batch for one clip."""

    vae: Any

    def encode(self, pictures: Tensor) -> Tensor:
        batches = pictures.split(1) if self.vae.latent_dim == 3 else [pictures]
        return torch.cat([self.vae.encode(batch) for batch in batches])

    def decode(self, latent: Tensor) -> Tensor:
        return self.vae.decode(latent).flatten(0, -4)


def whole_model(node: Any, model: Any, clip: Any, vae: Any) -> Model:
    """Return a running node's MODEL, CLIP and VAE as a `Model`."""
    parts = HostBackend(model), StillVAE(vae), TextEncoder(clip), default_settings(node, model)
    return Model(*parts, *native_size(model), knows=getattr(clip, "knows", None))


def native_size(model: Any) -> tuple[int, int]:
    """Return the side that a model was trained at, and what sides should be a multiple of."""
    backend = HostBackend(model)
    return backend.native_side, backend.miniature_space.multiple if backend.miniature_space else 64


def default_settings(node: Any, model: Any) -> Settings:
    """Return the settings for the model on a node's `model` input, by its classes and files."""
    if space := HostBackend(model).miniature_space:
        return miniature_settings(has_vae=bool(space.vae))
    config = model.model.model_config
    parts = model.model, config, model.get_model_object("model_sampling")
    kinds = {kind.__name__ for part in parts for kind in type(part).__mro__}
    if "Flux2" in kinds and not config.unet_config.get("guidance_embed"):
        kinds.add("Klein")  # It shares its classes with Flux.2 dev.
    files, loras = model_files(prompt_of(node), node.hidden and node.hidden.unique_id)
    return family_settings(kinds, files, loras if model.patches else [])
