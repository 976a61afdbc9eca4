"""Migrates API prompts from before an input existed. web/migrations.js migrates workflows."""

from typing import Any


def migrate_inputs(class_type: str, inputs: dict[str, Any]) -> None:
    """Add to one node of a prompt, in place, the values that it implied by omitting an input."""
    if class_type == "CausalDemoLoader":
        inputs.setdefault("world", "digits")  # It was the only world.
    elif class_type == "BDCLSEditSampler" and inputs.get("search", "off") != "off":
        inputs.setdefault("depth", "off")  # The search is older than depth.
    elif class_type in ("DDPMInvertNoise", "CausalBaselineEditor") and inputs.get("steps"):
        inputs.setdefault("unguided", 0.0)  # The steps were chosen when all of them were guided.
