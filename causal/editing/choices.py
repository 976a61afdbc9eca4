"""The names of the sampler's settings, which the command line lists without importing torch."""

SEARCHES = ("off", "quick", "paper", "backprop")

RECIPES = ("default", "paper")

DEPTH_NAMES = ("off", "regions", "wide regions", "beyond regions", "everywhere")
