"""Reading users' text files, and retrying file operations that Windows briefly refuses."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from ..errors import CausalError, requires

# Guessing among the legacy encodings would now and then misread a file in silence.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("utf-32", "utf-32-le", "utf-32-be"),
)
_RETRY_DELAYS_SECONDS = (0.02, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
_T = TypeVar("_T")


def read_text(source: bytes | Path, what: str, max_bytes: int) -> str:
    """Decode a file or its bytes as UTF-8, UTF-16 or UTF-32. Errors start with `what`."""
    with requires("chardet"):
        import chardet
    data = source if isinstance(source, bytes) else _read_bytes(source, what, max_bytes + 1)
    if len(data) > max_bytes:
        raise CausalError(f"{what} is over the limit of {max_bytes // 10**6} MB. Make it smaller.")
    found = chardet.detect(data, include_encodings=_ENCODINGS, no_match_encoding="utf-8")
    fix = 'Save it as UTF-8 text (in a spreadsheet, as "CSV UTF-8").'
    if found["encoding"] is None:
        raise CausalError(f"{what} is not UTF-8 or UTF-16 text, but binary data. {fix}")
    try:
        return data.decode(found["encoding"])
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise CausalError(f"{what} is not UTF-8 or UTF-16 text, at line {line}. {fix}") from None


def _read_bytes(path: Path, what: str, count: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(count)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise CausalError(f'{what} "{path}" cannot be read: {cause}. Check the path.') from None


def retry_if_locked(action: Callable[..., _T], *arguments: Any) -> _T:
    """Call `action`, retrying for 3 s while it is denied: Windows's antivirus locks new files."""
    for seconds in _RETRY_DELAYS_SECONDS:
        with suppress(PermissionError):
            return action(*arguments)
        time.sleep(seconds)
    return action(*arguments)
