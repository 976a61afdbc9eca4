"""A request that any chat model can answer with a graph. Its reply is pasted back as it is.

A chat model's reply as graph text: its first fenced block or, with none, the lines that read.
"""

import re
import unicodedata

from ..graph.formats.reading import STATEMENT, is_in_another_format, unfenced
from ..graph.names import check_length
from ..text.phrasing import fold, visible
from .scenes import split_suggestions

REQUEST = """\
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
