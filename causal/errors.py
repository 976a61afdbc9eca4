"""The one error that bad input raises."""

from collections.abc import Iterable
from difflib import get_close_matches


class CausalError(ValueError):
    """Input that cannot be used. The message names the cause and the fix."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the nearest known name, led by a space; empty if none is near."""
    by_folded = {option.casefold(): option for option in known}
    near = get_close_matches(name.casefold(), by_folded, n=1)
    return f' Did you mean "{by_folded[near[0]]}"?' if near else ""
