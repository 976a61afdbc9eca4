"""Moved."""

from . import WORLDS

__all__ = ["WORLDS"]
