"""Counts, lists and excerpts for messages."""

from collections.abc import Iterable, Sequence

import numpy as np

from .spelling import tidy


def counted(count: int, noun: str) -> str:
    """`1 picture`, `8 pictures`, `200 passes`."""
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"


def listed(names: Iterable[str], most: int = 12) -> str:
    """`a`, `a and b`, `a, b and c`; a long list ends in `and 5 more`."""
    items = list(names)
    if len(items) > most:
        items[most - 1 :] = [f"{len(items) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def excerpt(text: str, length: int = 60) -> str:
    """The start of a text, short enough for a message."""
    text = tidy(text[: 4 * length])
    return text if len(text) <= length else text[: length - 1] + "…"


def with_spread(values: Sequence[float], places: int) -> str:
    """The mean, and the standard deviation if there are several."""
    mean = f"{np.mean(values):.{places}f}"
    return mean if len(values) < 2 else f"{mean} ± {np.std(values, ddof=1):.{places}f}"
