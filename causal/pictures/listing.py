"""The picture files in a folder."""

from pathlib import Path

from ..errors import CausalError
from .files import ENDINGS, UNREAD_ENDINGS


def pictures_in(folder: Path) -> list[Path]:
    """In order of name, without hidden files or subfolders."""
    try:
        files = sorted(folder.iterdir())
    except OSError as error:
        raise CausalError(f"{folder} cannot be listed: {error.strerror}. Give a folder.") from error
    endings = ENDINGS + UNREAD_ENDINGS
    return [f for f in files if f.suffix.lower() in endings and not f.name.startswith(".")]
