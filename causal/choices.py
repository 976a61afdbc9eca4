"""The choices and limits that menus and `--help` list. Nothing here may import torch."""

SEARCHES = ("off", "quick", "paper", "backprop")
RECIPES = ("default", "paper")
DEPTH_NAMES = ("off", "regions", "wide regions", "beyond regions", "everywhere")
DESCENDANT_MODES = ("drawn", "likeliest", "left to the model")

CHANGES = {"automatic": None, "things": False, "light": True}
"""What a composited edit is of, and so whether a change of colour all over it is meant."""

FORMATS = {"png": (".png",), "psd": (".psd",), "tiff": (".tif", ".tiff"), "jpeg": (".jpg", ".jpeg")}
"""Those that are written, with their endings. The first is the one that we give a file."""

INSTRUCTION_PATTERN = (
    "Make {what} {change}. Add {add}. Remove {remove}. Do not add {withhold}. "
    "Let {free} follow naturally. Keep {keep}."
)

DEFAULT_RETRIES = 2
MAX_RETRIES = 50
MAX_CANDIDATES = 16
DEFAULT_PAID_CALLS = 3
"""Enough for one picture and its default retries."""

SURVEY_COUNT = 100
"""How many pictures a model draws for each setting of the causes."""
SURVEY_STEPS = 24
