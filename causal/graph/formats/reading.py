"""Detects a graph text's format, reads it, and merges it with any wired factors."""

import re
from collections.abc import Callable, Sequence

from ...errors import CausalError
from ...text.spelling import visible
from ..diagram import Graph
from ..draft import Draft
from ..names import check_length
from .dot import read_dagitty, read_dot
from .fences import unfenced
from .foreign import Sketch
from .gml import read_gml
from .language.outline import Said
from .language.reading import read_language
from .language.writing import to_text
from .mermaid import read_mermaid
from .wiring import WiredFactor, read_wired, vocabulary, with_causes

SNIFFED = 2_000
CHECK = "# Please check: "
"""Starts a comment that is also shown as a warning, as the doubts of a draft are."""

# What surrounds a diagram copied from Markdown or R: fences, front matter, dagitty('...').
_WRAPPING = re.compile(
    r"^[ \t]*```[\w-]*[ \t]*$|\A\s*---\n(?:.*\n){0,50}?---$"
    r"|\A\s*(?:\w+[ \t]*(?:<-|=)[ \t]*)?(?:dagitty::)?dagitty\(\s*['\"]|(?<=\})\s*['\"]\s*\)\s*\Z",
    re.MULTILINE,
)
_QUOTES_AND_COMMENTS = re.compile(
    r"""["“](?:[^"“”\\\n]|\\.)*["”]?|(?<!\w)'[^'\n]*'|%%\{(?s:.{0,5000}?)\}%%"""
    r"""|(?:#|//|%%).*|/\*(?s:.*?)(?:\*/|\Z)"""
)
_FORMATS: dict[str, Callable[[str], Sketch]] = {
    r"\A(?:dag|pdag|mag|pag)\b\s*(?:[\w.]+\s*)?\{": read_dagitty,
    r"\A(?:strict\s+)?(?:di)?graph\b\s*(?:(?:[\w.-]+|<[^{]*>)\s*)?\{": read_dot,
    r"\A(?:(?:Creator|Version)\b.*\s+)*graph\s*\[\s*\w+\s": read_gml,
    r"\A(?:(?:flowchart(?:-elk)?|graph)[ \t]+(?:T[BD]|BT|LR|RL)\b(?![ \t]*[-<,:=])"
    r"|flowchart[ \t]*[;\n]|graph[ \t]*[;\n](?=(?s:.*)-->))": read_mermaid,
    # dagitty with no header, known by marks that our own language does not have
    r"\[(?:exposure|outcome|adjusted|unobserved|latent,|pos=)|->\s*\{|\}\s*<?-": read_dagitty,
}
_NOT_READ = {
    "dagitty's old format": (
        r"\A(?:\S+ (?-i:[1EOAU]{1,2})(?: @\S+)?[ \t]*\n){2,}|\A\S+ \w+ @-?[\d.]+,"
    ),
    "a Mermaid diagram that is not a flowchart": (
        r"\A(?-i:(?:sequence|class|state|er|requirement)Diagram(?:-v2)?|mindmap|gitGraph|\w+-beta)"
        r"[ \t]*\n"
    ),
    "XML, such as GraphML or draw.io's": r"\A<[?!]?[a-z]",
    "JSON": r"\A[\[{][\s\[{]*[:,\]}]",
    "PlantUML": r"\A@start",
    "Tetrad's graph text": r"\AGraph Nodes:",
    "BIF": r"\Anetwork\b[^\n]*\{",
    "Pajek's format": r"\A\*(?:vertices|network)\b",
    "TikZ": r"\\begin\{tikz|\A\\(?:node|draw)\b",
    "a bnlearn model string": r"\A(?:\[[^\[\]]+\]){2,}\Z",
    "a table of edges": (
        r"\A(?:source|from|cause|parent)[ \t]*[,;\t][ \t]*(?:target|to|effect|child)\b[^>:\n]*\n"
        r"[^>]*\Z"
    ),
    "an adjacency matrix": (r"\A(?:[^>\n]*\n)?(?:[\w.-]*(?:[,;\t ]+[01](?:\.0)?){2,}(?:\n|\Z)){2}"),
}


def read_graph(text: str, wired: Sequence[WiredFactor] = ()) -> Graph:
    """The graph that the text and the wired factors state together.

    The text may be in the graph language, dagitty, DOT, Mermaid or GML.
    """
    return read_outlined(text, wired)[0]


def read_outlined(text: str, wired: Sequence[WiredFactor] = ()) -> tuple[Graph, Sequence[Said]]:
    """The graph, and the text's statements if it is in the graph language."""
    text, draft, factors = _unwrapped(text), Draft(), list(with_causes(wired))
    draft.warnings += re.findall(rf"^{CHECK}(.+)", text, re.MULTILINE)
    outline: Sequence[Said] = ()
    if read := _reader(text):
        read(text).copy_to(draft)
    else:
        outline = read_language(text, draft, vocabulary(factors))
    read_wired(factors, draft)
    return draft.finish(), outline


def in_our_language(text: str) -> str:
    """The text unwrapped or, from another format, converted. Its comments then come first."""
    text = re.sub("[\u2028\u2029]", "\n", _unwrapped(text))
    if not _reader(text):
        return text
    found = _QUOTES_AND_COMMENTS.findall(text)
    comments = [each for each in found if each.startswith(("#", "//", "/*", "%%"))]
    lines = (line.strip("#/*% ") for comment in comments for line in comment.split("\n"))
    return "".join(f"# {line}\n" for line in lines if line) + to_text(read_graph(text))


def is_in_another_format(text: str) -> bool:
    return _reader(_unwrapped(text)) is not None


def _unwrapped(text: str) -> str:
    check_length(text, "The graph")
    text = unfenced(re.sub(r"\r\n?", "\n", visible(text)))
    return _WRAPPING.sub(lambda wrapping: "\n" * wrapping[0].count("\n"), text)


def _reader(text: str) -> Callable[[str], Sketch] | None:
    """None for the graph language."""
    bare = _QUOTES_AND_COMMENTS.sub("", text).strip()
    for name, pattern in _NOT_READ.items():
        if re.search(pattern, bare[:SNIFFED], re.IGNORECASE):
            raise CausalError(
                f"The graph looks like {name}, which is not read. Export it as DOT, GML, a "
                "Mermaid flowchart or dagitty's dag { ... } code, or write its arrows like this: "
                "weather -> umbrella"
            )
    found = (read for pattern, read in _FORMATS.items() if re.search(pattern, bare, re.IGNORECASE))
    return next(found, None)
