"""The prompt that asks any chat model for a graph, and the parser of its reply."""

import re
import unicodedata

from ..graph.names import check_length
from ..graph.reading import STATEMENT, is_foreign_format, unfence
from ..text.phrasing import fold, strip_invisible
from .catalogue import split_suggestions

CHAT_PROMPT = """\
Draft a small causal graph for editing a picture. Reply with one fenced block in this form:

```
# facts: time = day
# change: time = night
# scene: a photo of a city street
time: day "in daylight", night "at night"
night brings: a dark sky, glowing street lamps (usually), car headlights (70%)
night ends: sharp shadows
```

- The fourth line names the one thing that I change, with its values and the words for each.
- "brings" lists what would visibly follow from the change, and "ends" what would go. Give three \
to seven in all, as short noun phrases for an image prompt, with commas between them.
- A chance in brackets is usually, sometimes, rarely or a percentage. Leave it out for always.
- Do not list what stays the same, and do not write "no" or "not" in a phrase.
- The scene describes my picture, without anything that changes.

My picture and the edit that I want: """

_MARKDOWN = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+|\*\*|__|`")
_SUGGESTION = re.compile(r"\s*(?:facts|change|scene)\s*:", re.I)
_VALUE_LIST = re.compile(r"\s*([^:]+):((?:[^,]+,)+[^,]+)")
_BLANK_OR_COMMENT = re.compile(r"\s*(?:#|//|$)")
_SENTENCE_END = (".", "!", "?", ":")
_SCANNED_CHARACTERS = 400  # Of each line, to bound the time of the search for a statement.


def read_reply(text: str) -> tuple[str, dict[str, str]]:
    """Return a reply's graph, and the facts, change and scene that it suggests.

    The graph is the first fenced block or, with none, the whole reply with its prose commented out.
    """
    check_length(text, "The reply")
    text = re.sub(r"\r\n?", "\n", strip_invisible(text))
    block = unfence(text)
    if is_foreign_format(block):
        return split_suggestions(block)
    lines = [_strip_emoji(line) for line in block.split("\n")]
    if block == text and (lines != text.split("\n") or any(map(_is_prose, lines))):
        lines = _comment_out_prose([_MARKDOWN.sub("", line) for line in lines])
    return split_suggestions("\n".join(lines))


def _has_statement(line: str) -> bool:
    return bool(STATEMENT.search(line[:_SCANNED_CHARACTERS]))


def _is_prose(line: str) -> bool:
    if _BLANK_OR_COMMENT.match(line):
        return False
    is_sentence = line.rstrip().endswith(_SENTENCE_END) or len(line.split()) > 6
    is_graph = _has_statement(line) or (_VALUE_LIST.fullmatch(line) and "." not in line)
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
        # Prose may quote a statement, as in "Set time = night and you are done!"
        is_sentence = line.rstrip().endswith(_SENTENCE_END)
        is_remark = is_sentence and not re.search(r"(?:brings?|ends) ?:.", line)
        return line if is_used or (_has_statement(line) and not is_remark) else f"# > {line}"

    return list(map(convert, lines))


def _strip_emoji(line: str) -> str:
    while line and (unicodedata.category(line[-1]) in ("So", "Sk") or line[-1] in "\ufe0f\u200d"):
        line = line[:-1].rstrip()
    return line
