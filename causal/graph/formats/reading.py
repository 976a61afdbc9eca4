"""Detects a graph text's format, reads it, and merges it with any wired factors."""

import re
from collections.abc import Callable, Sequence

from ...text.spelling import visible
from ..diagram import Graph
from ..draft import Draft
from .dot import read_dagitty, read_dot
from .foreign import Sketch
from .language import check_length, read_language
from .mermaid import read_mermaid
from .wiring import WiredFactor, read_wired

# What surrounds a diagram copied from Markdown or R: fences, front matter, dagitty('...').
_WRAPPING = re.compile(
    r"^[ \t]*```[\w-]*[ \t]*$|\A\s*---\n(?:.*\n){0,50}?---$"
    r"|\A\s*(?:\w+[ \t]*(?:<-|=)[ \t]*)?(?:dagitty::)?dagitty\(\s*['\"]|(?<=\})\s*['\"]\s*\)\s*\Z",
    re.MULTILINE,
)
_QUOTES_AND_COMMENTS = re.compile(
    r"""["“](?:[^"“”\\\n]|\\.)*["”]?|(?<!\w)'[^'\n]*'|(?:#|//|%%).*|/\*(?s:.*?)(?:\*/|\Z)"""
)
_FORMATS: dict[str, Callable[[str], Sketch]] = {
    r"\A(?:dag|pdag|mag|pag)\b\s*(?:[\w.]+\s*)?\{": read_dagitty,
    r"\A(?:strict\s+)?(?:di)?graph\b\s*(?:[\w.]+\s*)?\{": read_dot,
    r"\A(?:(?:flowchart(?:-elk)?|graph)[ \t]+(?:T[BD]|BT|LR|RL)\b(?![ \t]*[-<,:=])"
    r"|flowchart[ \t]*[;\n]|graph[ \t]*\n(?=(?s:.*)-->))": read_mermaid,
    # dagitty with no header, known by marks that our own language does not have
    r"\[(?:exposure|outcome|adjusted|unobserved|latent,|pos=)|->\s*\{|\}\s*<?-": read_dagitty,
}


def read_graph(text: str, wired: Sequence[WiredFactor] = ()) -> Graph:
    """The graph that the text and the wired factors state together.

    The text may be in the graph language, dagitty, DOT or Mermaid.
    """
    check_length(text, "The graph")
    text = re.sub(r"\r\n?", "\n", visible(text))
    text = _WRAPPING.sub(lambda wrapping: "\n" * wrapping[0].count("\n"), text)
    bare = _QUOTES_AND_COMMENTS.sub("", text).strip()
    draft = Draft()
    for pattern, read in _FORMATS.items():
        if re.search(pattern, bare, re.IGNORECASE):
            read(text).copy_to(draft)
            break
    else:
        read_language(text, draft)
    read_wired(wired, draft)
    return draft.finish()
