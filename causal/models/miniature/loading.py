"""Moved."""

from importlib import import_module
from typing import Any

miniature_vae: Any = import_module("..loading", __package__).miniature_vae
