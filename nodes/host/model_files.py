"""The names of the files behind a node's model wire, read from the running prompt."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from .wires import is_wire

WEAKEST_LORA = 0.25
"""Below this strength, a speed LoRA leaves the model in need of its usual steps and guidance."""

_CARRIES_MODEL = re.compile(r"model|lora|pipe|ctx|^any|^input|^on_(true|false)$")
_NAMES_MODEL = re.compile(r"(ckpt|unet|model|gguf)_(name|path)\d*")
_NAMES_LORA = re.compile(r"lora(?:_name)?(_\d+)?")
_STRENGTHS = "strength_model", "lora_model_strength", "model_weight", "strength"


def model_files(prompt: Mapping[str, Any], node_id: str) -> tuple[list[str], list[str]]:
    """The checkpoints, and the LoRAs that are switched on, upstream of the node's `model`."""
    files: list[str] = []
    loras: list[str] = []
    seen = set()
    waiting = [prompt.get(node_id, {}).get("inputs", {}).get("model")]
    while waiting:
        link = waiting.pop()
        if not is_wire(link, prompt) or link[0] in seen:
            continue
        seen.add(link[0])
        inputs = {key: _value(each, prompt) for key, each in prompt[link[0]]["inputs"].items()}
        if isinstance(switch := inputs.get("switch"), bool):
            inputs.pop("on_false" if switch else "on_true", None)
        files += [v for k, v in inputs.items() if _NAMES_MODEL.fullmatch(k) and isinstance(v, str)]
        loras += _loras(inputs)
        waiting += [value for key, value in inputs.items() if _CARRIES_MODEL.search(key)]
    return files, loras


def _value(given: Any, prompt: Mapping[str, Any]) -> Any:
    """A wire from a primitive node stands for that node's value."""
    return prompt[given[0]]["inputs"].get("value", given) if is_wire(given, prompt) else given


def _loras(inputs: Mapping[str, Any]) -> Iterator[str]:
    """Stock loaders name one. Stacks number theirs, or hold a record for each."""
    for key, value in inputs.items():
        if isinstance(value, dict) and value.get("on"):
            yield from _loras(value)
        elif isinstance(value, str) and (named := _NAMES_LORA.fullmatch(key)):
            number = named[1] or ""
            strength = next((inputs[s + number] for s in _STRENGTHS if s + number in inputs), 1)
            is_weak = isinstance(strength, int | float) and strength < WEAKEST_LORA
            if not is_weak and inputs.get(f"switch{number}") != "Off":
                yield value
