"""Menus that nodes list at start-up, kept apart from the heavy modules that act on them."""

DESCENDANT_MODES = ("drawn", "likeliest", "left to the model")

HUB_JUDGES = (
    "google/siglip2-base-patch16-224",
    "google/siglip2-base-patch16-384",
    "google/siglip2-so400m-patch14-384",
)
"""The only judges that are ever downloaded. The first is the default."""
