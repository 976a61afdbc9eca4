"""The names of the sampler's settings, which the command line lists without importing torch.

The options of compositing, for the command line's help, which must not wait for torch.

What a plan may be asked for. Menus list these at start-up, so nothing heavy is imported.

How many pictures a model draws for each setting of the causes, and in how many steps.
"""

SEARCHES = ("off", "quick", "paper", "backprop")

RECIPES = ("default", "paper")

DEPTH_NAMES = ("off", "regions", "wide regions", "beyond regions", "everywhere")


CHANGES = {"automatic": None, "things": False, "light": True}
"""What an edit is of, and so whether a change of colour all over it is meant."""


DESCENDANT_MODES = ("drawn", "likeliest", "left to the model")

INSTRUCTION_PATTERN = (
    "Make {what} {change}. Add {add}. Remove {remove}. Do not add {withhold}. "
    "Let {free} follow naturally. Keep {keep}."
)


SURVEY_COUNT, SURVEY_STEPS = 100, 24
