"""Migrates API prompts from before an input existed. web/migrations.js migrates workflows."""

from typing import Any

WORLD_BEFORE_THE_INPUT = "digits"


def depth_meant(search: str) -> str:
    """Return the depth of a prompt that names none. See `migrate_inputs`."""
    return "regions" if search == "off" else "off"


def unguided_meant(steps: int) -> float:
    """Return the unguided share of a prompt that names none. See `migrate_inputs`."""
    return 0.0 if steps else -1.0


def migrate_inputs(class_type: str, inputs: dict[str, Any]) -> None:
    """Add to one node of a prompt, in place, the values that it implied by omitting an input."""
    if class_type == "CausalDemoLoader":
        inputs.setdefault("world", "digits")  # It was the only world.
    elif class_type == "BDCLSEditSampler" and inputs.get("search", "off") != "off":
        inputs.setdefault("depth", "off")  # The search is older than depth.
    elif class_type in ("DDPMInvertNoise", "CausalBaselineEditor") and inputs.get("steps"):
        inputs.setdefault("unguided", 0.0)  # The steps were chosen when all of them were guided.
