"""Graphs pasted from a chat or a page, in a Markdown fence with talk around it."""

import re

_FENCE = re.compile(r"[ \t]*(?:```+|~~~+) ?[\w-]*[ \t]*")
STATEMENT = re.compile(
    r"<?-+>|<-|[→←↔]|\w\s*!?=\s*\S|\b(?:brings?|ends?)\s*:|\w:.*\w\s+[\"“]", re.I
)
"""What marks a line as the graph language, and not as talk."""


def unfenced(text: str) -> str:
    """The first fenced block, with what lies around it as comments. Lines keep their numbers.

    Later blocks tend to be alternatives. Statements beside a lone block count, if no talk does.
    """
    lines = text.split("\n")
    fences = [at for at, line in enumerate(lines) if _FENCE.fullmatch(line)]
    if len(fences) < 2:
        return text
    outside = [
        at for at, line in enumerate(lines) if line.strip() and not fences[0] <= at <= fences[1]
    ]
    is_graph = len(fences) == 2 and all(_is_statement(lines[at]) for at in outside)
    for at in () if is_graph else outside:
        lines[at] = f"# > {lines[at]}"
    for at in fences:
        lines[at] = ""
    return "\n".join(lines)


def _is_statement(line: str) -> bool:
    is_plain = re.match(r"\s*[\w\"“]", line) and not line.rstrip().endswith((".", "!", "?", ":"))
    return bool(is_plain and STATEMENT.search(line[:400]))
