"""API prompts from before an input existed. web/migrations.js does the same for workflows."""

WORLD_BEFORE_THE_INPUT = "digits"
"""Load Demo Model had only this world, so a prompt that names none still means it."""


def depth_meant(search: str) -> str:
    """A prompt that searches and names no depth is from when edits had only the one."""
    return "regions" if search == "off" else "off"


def unguided_meant(steps: int) -> float:
    """A prompt that sets its steps and has no `unguided` is from when all of them were guided."""
    return 0.0 if steps else -1.0
