"""Miniatures: models of small worlds, small enough to embed and to train."""

from .. import digits, garden

WORLDS = {"garden": garden, "digits": digits}  # each has `MODEL_FILE`, `VALUES` and `pictures`
