"""Users' files as text, and files that another program holds for a moment."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from ..errors import CausalError, needing

_UNICODE = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("utf-32", "utf-32-le", "utf-32-be"),
)
"""Guessing among the older encodings would now and then misread a file in silence."""
_WAITS = (0.02, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
_T = TypeVar("_T")


def patiently(action: Callable[..., _T], *arguments: Any) -> _T:
    """Tries for three seconds. On Windows, an antivirus or an indexer briefly holds a new file."""
    for seconds in _WAITS:
        with suppress(PermissionError):
            return action(*arguments)
        time.sleep(seconds)
    return action(*arguments)


def read_text(source: bytes | Path, what: str, most_bytes: int) -> str:
    """Decode UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    with needing("chardet"):
        import chardet
    data = source if isinstance(source, bytes) else _read_bytes(source, what, most_bytes + 1)
    if len(data) > most_bytes:
        raise CausalError(f"{what} is over the limit of {most_bytes // 10**6} MB. Make it smaller.")
    found = chardet.detect(data, include_encodings=_UNICODE, no_match_encoding="utf-8")
    try:
        return data.decode(found["encoding"] or "utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise CausalError(
            f"{what} is not UTF-8 or UTF-16 text, at line {line}. Save it as UTF-8 text "
            '(in a spreadsheet, as "CSV UTF-8").'
        ) from None


def _read_bytes(path: Path, what: str, count: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(count)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise CausalError(f'{what} "{path}" cannot be read: {cause}. Check the path.') from None
