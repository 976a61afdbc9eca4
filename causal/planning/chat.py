"""Finds the graph in a chat model's reply, among its thoughts, prose and Markdown."""

import re
import unicodedata

from ..graph.language.values import ALL_CHANCE_WORDS, estimate_chance
from ..graph.names import check_length
from ..graph.reading import STATEMENT, is_foreign_format, unfence
from ..graph.writing import percent
from ..text.phrasing import fold, strip_invisible
from .catalogue import split_suggestions

_MARKDOWN = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+|\*\*|__|`")
_SUGGESTION = re.compile(r"\s*(?:facts|change|scene)\s*:", re.I)
_VALUE_LIST = re.compile(r"\s*([^:]+):((?:[^,]+,)+[^,]+)")
_BLANK_OR_COMMENT = re.compile(r"\s*(?:#|//|$)")
_THOUGHTS = re.compile(r"\A.*</(?:think|thinking|reasoning)>|<(?:think|thinking)>.*", re.S | re.I)
_BRACKETS = re.compile(r"\(([^()\n]{1,40})\)(?=[ \t]*(?:,|$))", re.MULTILINE)
_SENTENCE_END = (".", "!", "?", ":")
_SCANNED_CHARACTERS = 400  # Of each line, to bound the time of the search for a statement.


def without_thoughts(reply: str) -> str:
    """Drop what a reasoning model thought aloud, even if that was cut off or has no start tag."""
    return _THOUGHTS.sub("", reply)


def read_reply(text: str) -> tuple[str, dict[str, str]]:
    """Return a reply's graph, and the facts, change and scene that it suggests.

    The graph is the first fenced block or, with none, the whole reply with its prose commented out.
    """
    check_length(text, "The reply")
    text = re.sub(r"\r\n?", "\n", strip_invisible(without_thoughts(text)))
    block = unfence(text)
    if is_foreign_format(block):
        return split_suggestions(block)
    typed = [line.strip() for line in block.split("\n")]
    lines = list(map(_strip_emoji, typed))
    if block == text and (lines != typed or any(map(_is_prose, lines))):
        lines = _comment_out_prose([_MARKDOWN.sub("", line) for line in lines])
    return split_suggestions("\n".join(map(_with_plain_chances, lines)))


def _with_plain_chances(line: str) -> str:
    """Turn `(~80%)` and `(often)` into chances that the graph language has."""

    def plain(found: re.Match[str]) -> str:
        chance = None if fold(found[1]) in ALL_CHANCE_WORDS else estimate_chance(found[1])
        return found[0] if chance is None else f"({percent(chance)})"

    return _BRACKETS.sub(plain, line) if re.search(r"(?:brings?|ends?) ?:", line) else line


def _has_statement(line: str) -> bool:
    return bool(STATEMENT.search(line[:_SCANNED_CHARACTERS]))


def _is_remark(line: str) -> bool:
    """Prose may quote a statement, as in "Set time = night and you are done!"."""
    return line.endswith(_SENTENCE_END) and not re.search(r"(?:brings?|ends) ?:.", line)


def _is_prose(line: str) -> bool:
    if _BLANK_OR_COMMENT.match(line):
        return False
    is_sentence = line.rstrip().endswith(_SENTENCE_END) or len(line.split()) > 6
    is_graph = _has_statement(line) or (_VALUE_LIST.fullmatch(line) and "." not in line)
    is_graph = is_graph and not _is_remark(line)
    return bool(_MARKDOWN.search(line) or _SUGGESTION.match(line) or (is_sentence and not is_graph))


def _comment_out_prose(lines: list[str]) -> list[str]:
    statements = fold(" ".join(filter(_has_statement, lines)))

    def convert(line: str) -> str:
        if _BLANK_OR_COMMENT.match(line):
            return line
        if _SUGGESTION.match(line):
            return f"# {line.strip()}"
        # A list of values counts only if a statement uses it, since "Note: a, b" looks the same.
        values = _VALUE_LIST.fullmatch(line)
        names = [values[1], *values[2].split(",")] if values else []
        is_used = any(re.search(rf"\b{re.escape(fold(name))}\b", statements) for name in names)
        return line if is_used or (_has_statement(line) and not _is_remark(line)) else f"# > {line}"

    return list(map(convert, lines))


def _strip_emoji(line: str) -> str:
    while line and (unicodedata.category(line[-1]) in ("So", "Sk") or line[-1] in "\ufe0f\u200d"):
        line = line[:-1].rstrip()
    return line
