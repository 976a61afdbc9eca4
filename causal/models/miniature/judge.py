"""Moved."""

from .networks import MiniJudge, Phrases, as_judged

__all__ = ["MiniJudge", "Phrases", "as_judged"]
