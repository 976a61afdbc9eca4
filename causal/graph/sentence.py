"""The artist's sentence, as a graph's text stores it.

The sentence stands once, in a comment. Each value that it asks for has `say "{sentence}"`, so the
sentence leads the instruction for just as long as the change is the one that it asked for.
"""

import re

from ..text.phrasing import strip_invisible

SENTENCE_PLACEHOLDER = "{sentence}"
_SENTENCE_HEADER = "# Drafted from: "
OFFERED_HEADER = "# Only offered: "
_PHOTOGRAPH_HEADER = "# Planned for the photograph: "


class Sentence(str):
    """An instruction that the artist typed. Nothing may reword it, or come before it."""

    photograph = ""
    """The mark of the photograph that a planner drafted the graph for, if one did."""
    offered: tuple[str, ...] = ()
    """Consequences that are in doubt. Nothing is said of one until its comment is removed."""

    @classmethod
    def typed(cls, text: str, photograph: str = "") -> "Sentence":
        """Return the text without outer spaces, blank lines or invisible characters."""
        lines = map(str.strip, strip_invisible(text).splitlines())
        sentence = cls("\n".join(filter(None, lines)))
        sentence.photograph = photograph
        return sentence

    @classmethod
    def in_graph(cls, text: str) -> "Sentence":
        """Return the sentence that a graph's text was drafted from. It is empty if none was."""
        lines, marks, offered = (
            re.findall(rf"^{header}(.*)", text, re.MULTILINE)
            for header in (_SENTENCE_HEADER, _PHOTOGRAPH_HEADER, OFFERED_HEADER)
        )
        sentence = cls.typed("\n".join(lines), "".join(marks[:1]).strip())
        sentence.offered = tuple(map(str.strip, offered))
        return sentence

    def header(self) -> list[str]:
        """Return the comments that start a graph which was drafted from this sentence."""
        lines = [_SENTENCE_HEADER + line for line in self.splitlines()]
        lines += [_PHOTOGRAPH_HEADER + self.photograph] if self.photograph else []
        return lines + [OFFERED_HEADER + name for name in self.offered]
