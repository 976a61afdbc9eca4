"""Migrates miniature files from before they stored the names of their judge's classes."""

import json
from collections.abc import Mapping

_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_DIGITS_JUDGE = {
    "digit": [[f"digit {d}", f"digit {name}", name, str(d)] for d, name in enumerate(_DIGITS)],
    "ink": [["red ink"], ["green ink"]],
    "bar_color": [["red bar"], ["green bar"]],
    "bar_width": [["thin bar"], ["thick bar"]],
}


def upgraded_metadata(about: Mapping[str, str]) -> dict[str, str]:
    """Add the class names if missing. Only the digits model was released without them."""
    is_digits = {*_DIGITS, "ink", "bar"} <= set(json.loads(about["vocabulary"]))
    return {"judge": json.dumps(_DIGITS_JUDGE if is_digits else {}), **about}
