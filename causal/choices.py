"""Menus that nodes and commands list at start-up, apart from the heavy modules behind them."""

DESCENDANT_MODES = ("drawn", "likeliest", "left to the model")

SEARCHES = ("off", "quick", "paper")

DEPTH_NAMES = ("off", "regions", "wide regions", "beyond regions", "everywhere")

SIGLIP_JUDGES = (
    "google/siglip2-base-patch16-224",
    "google/siglip2-base-patch16-384",
    "google/siglip2-so400m-patch14-384",
)
ANSWERING_JUDGES = (
    "HuggingFaceTB/SmolVLM-500M-Instruct",
    "HuggingFaceTB/SmolVLM-256M-Instruct",
    "HuggingFaceTB/SmolVLM-Instruct",
)
"""The first is the best that was measured. The last has 2.2 billion weights."""
HUB_JUDGES = (*SIGLIP_JUDGES, *ANSWERING_JUDGES)
"""The only judges that are ever downloaded."""
JUDGE_HELP = (
    "own (a miniature's), photo (the best for photographs), siglip, a listed hub id or a folder"
)

SURVEY_COUNT, SURVEY_STEPS = 100, 24

INSTRUCTION_PATTERN = (
    "Make {what} {change}. Add {add}. Remove {remove}. Do not add {withhold}. "
    "Let {free} follow naturally. Keep {keep}."
)
