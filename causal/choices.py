"""Menus that nodes and commands list at start-up, apart from the heavy modules behind them."""

DESCENDANT_MODES = ("drawn", "likeliest", "left to the model")

SEARCHES = ("off", "quick", "paper")

DEPTH_NAMES = ("off", "regions", "wide regions", "beyond regions", "everywhere")

HUB_JUDGES = (
    "google/siglip2-base-patch16-224",
    "google/siglip2-base-patch16-384",
    "google/siglip2-so400m-patch14-384",
)
"""The only judges that are ever downloaded. The first is the default."""

INSTRUCTION_PATTERN = (
    "Make {what} {change}. Add {add}. Remove {remove}. Do not add {withhold}. "
    "Let {free} follow naturally. Keep {keep}."
)
