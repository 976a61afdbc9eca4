"""Graphs pasted from a chat or a page, in a Markdown fence with talk around it."""

import re

_FENCE = re.compile(r"[ \t]*(?:```+|~~~+)[\w-]*[ \t]*")
_TALK = re.compile(r"[^#>=\n]*\w[^#>=\n]*[.!?:][*_\s]*")


def unfenced(text: str) -> str:
    """The text less its fences. Any talk around them becomes comments. Lines keep their numbers.

    Only the first fenced block is then the graph, since later ones tend to be alternatives.
    """
    lines = text.split("\n")
    fences = [at for at, line in enumerate(lines) if _FENCE.fullmatch(line)]
    if len(fences) < 2:
        return text
    before, after = lines[: fences[0]], lines[fences[1] + 1 :]
    has_talk = any(_TALK.fullmatch(line[:400]) for line in before + after)
    for at, line in enumerate(lines):
        is_outside = at < fences[0] or at > fences[1]
        if _FENCE.fullmatch(line):
            lines[at] = ""
        elif has_talk and is_outside and line.strip() and not line.startswith("#"):
            lines[at] = f"# {line}"
    return "\n".join(lines)
