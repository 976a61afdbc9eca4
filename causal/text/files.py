"""Users' files as text."""

import json
from pathlib import Path

from ..errors import CausalError


def read_text(source: bytes | Path, what: str, most_bytes: int) -> str:
    """Decode UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    data = source if isinstance(source, bytes) else _read_bytes(source, what, most_bytes + 1)
    if len(data) > most_bytes:
        raise CausalError(f"{what} is over the limit of {most_bytes // 10**6} MB. Make it smaller.")
    try:
        return data.decode(json.detect_encoding(data))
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
