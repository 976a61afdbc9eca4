"""Text as people type it: tidied for showing, and folded for comparing."""

import re
import unicodedata
from functools import lru_cache

# Control characters, lone surrogates and invisible marks that arrive with pasted text.
_UNSEEN = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069"
    "\ud800-\udfff\ufeff]"
)


def visible(text: str) -> str:
    return _UNSEEN.sub("", text)


@lru_cache(maxsize=4096)
def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", visible(text)).split())


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """The same for every spelling of a name: `Bar_Color`, `bar color`, `BAR  COLOR`."""
    plain = unicodedata.normalize("NFKC", visible(name)).replace("’", "'")
    return " ".join(plain.casefold().replace("_", " ").split())
