"""A chat model's reply as graph text: its first fenced block or, with none, the lines that read."""

import re
import unicodedata

from ..graph.formats.fences import STATEMENT, unfenced
from ..graph.formats.reading import is_in_another_format
from ..graph.names import check_length
from ..text.spelling import fold, visible
from .scenes import split_suggestions

_MARKUP = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+|\*\*|__|`")
_SUGGESTION = re.compile(r"\s*(?:facts|change|scene)\s*:", re.IGNORECASE)
_VALUES = re.compile(r"\s*([^:]+):((?:[^,]+,)+[^,]+)")


def read_reply(text: str) -> tuple[str, dict[str, str]]:
    """The graph, with any talk as comments, and the facts, change and scene that it suggests."""
    check_length(text, "The reply")
    text = re.sub(r"\r\n?", "\n", visible(text))
    block = unfenced(text)
    if is_in_another_format(block):
        return split_suggestions(block)
    lines = [_without_emoji(line) for line in block.split("\n")]
    if block == text:
        is_clean = lines == text.split("\n") and not any(map(_is_talk, lines))
        lines = lines if is_clean else _those_that_read([_MARKUP.sub("", line) for line in lines])
    return split_suggestions("\n".join(lines))


def _is_talk(line: str) -> bool:
    if not line.strip() or line.lstrip().startswith(("#", "//")):
        return False
    is_prose = line.rstrip().endswith((".", "!", "?", ":")) or len(line.split()) > 6
    return bool(_MARKUP.search(line) or _SUGGESTION.match(line)) or (is_prose and not _reads(line))


def _reads(line: str) -> bool:
    return bool(STATEMENT.search(line[:400])) or bool(_VALUES.fullmatch(line) and "." not in line)


def _those_that_read(lines: list[str]) -> list[str]:
    """A bare list of values counts only if a statement uses it: "Note: a, b" looks the same."""
    used = fold(" ".join(line for line in lines if STATEMENT.search(line[:400])))

    def read(line: str) -> str:
        if not line.strip() or line.lstrip().startswith(("#", "//")):
            return line
        if _SUGGESTION.match(line):
            return f"# {line.strip()}"
        listed = _VALUES.fullmatch(line)
        names = [listed[1], *listed[2].split(",")] if listed else []
        is_used = any(re.search(rf"\b{re.escape(fold(name))}\b", used) for name in names)
        is_statement = STATEMENT.search(line[:400]) and not _is_a_remark(line)
        return line if is_statement or is_used else f"# > {line}"

    return list(map(read, lines))


def _is_a_remark(line: str) -> bool:
    """Talk about the graph, as in: Set time = night and you are done!"""
    return line.rstrip().endswith((".", "!", "?", ":")) and not re.search(
        r"(?:brings?|ends) ?:.", line
    )


def _without_emoji(line: str) -> str:
    while line and (unicodedata.category(line[-1]) in ("So", "Sk") or line[-1] in "\ufe0f\u200d"):
        line = line[:-1].rstrip()
    return line
