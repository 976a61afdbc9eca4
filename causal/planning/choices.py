"""What a plan may be asked for. Menus list these at start-up, so nothing heavy is imported."""

DESCENDANT_MODES = ("drawn", "likeliest", "left to the model")

INSTRUCTION_PATTERN = (
    "Make {what} {change}. Add {add}. Remove {remove}. Do not add {withhold}. "
    "Let {free} follow naturally. Keep {keep}."
)
