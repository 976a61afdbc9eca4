"""The embedded miniature worlds, by name."""

from collections.abc import Mapping
from types import ModuleType

from .. import digits, garden

WORLDS: Mapping[str, ModuleType] = {"garden": garden, "digits": digits}
"""Each has `MODEL_FILE`, `VALUES` and `pictures(facts, count, seed)`."""
