"""Changing the shipped workflows before they are queued, and reading what they give."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

from scripts.workflow import only, template, to_prompt

REPORT = "causal_report"
OTHERS = Path(__file__).parents[1] / "data" / "workflows"
"""Workflows of the nodes that no template has."""


def workflow_of(name):
    path = OTHERS / f"{name}.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else template(name)


def prompt_of(name, object_info, **changes):
    """`changes` maps a node's type to the inputs to set on it, or to None to remove it."""
    prompt = to_prompt(workflow_of(name), object_info)
    for kind, inputs in changes.items():
        if inputs is None:
            del prompt[only(prompt, kind)]
        else:
            prompt[only(prompt, kind)]["inputs"] |= inputs
    return prompt


def small_demo(object_info, **changes):
    """One picture, two variations, few steps and no metrics."""
    small = {
        "CausalDemoLoader": {"count": 1},
        "BackdoorSet": {"variations": 2},
        "DDPMInvertNoise": {"steps": 4},
        "SoundnessMetrics": None,
        "SaveImage": None,
    }
    merged = {kind: (small.get(kind) or {}) | inputs for kind, inputs in changes.items()}
    return prompt_of("digits_demo", object_info, **small | merged)


def saving(prompt, kind, output=0):
    inputs = {"images": [only(prompt, kind), output], "filename_prefix": "test"}
    return prompt | {"saved": {"class_type": "SaveImage", "inputs": inputs}}


def pictures(server, shown):
    paths = (server.base / i["type"] / i["subfolder"] / i["filename"] for i in shown["images"])
    return np.stack([np.asarray(Image.open(path)) for path in paths]).astype(int)


def finished(shown):
    """What a node showed in the end, if it expanded on the way."""
    return shown.get("causal_finished", [shown])[0]


def report_text(shown):
    return "\n".join(block.get("text") or str(block["rows"]) for block in finished(shown)[REPORT])
