"""API prompts from before an input existed. web/migrations.js does the same for workflows."""

WORLD_BEFORE_THE_INPUT = "digits"
"""Load Demo Model had only this world, so a prompt that names none still means it."""
