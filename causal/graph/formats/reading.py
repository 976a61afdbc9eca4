"""Detects a graph text's format, reads it, and merges it with any wired factors.

Graphs pasted from a chat or a page, in a Markdown fence with talk around it.

Graphs built from factor nodes, whose input wires are their causes.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ...errors import CausalError
from ...text.phrasing import excerpt, fold, tidy, visible
from ..diagram import Graph
from ..draft import Draft, WordedValues, factor_with_values
from ..language.reading import read_language, read_rules, read_values
from ..language.statements import Said
from ..language.tokens import Vocabulary, numbered_lines
from ..language.writing import to_text
from ..names import check_length, checked_name
from ..rules import Rule
from .dot import read_dagitty, read_dot
from .foreign import Sketch, read_gml
from .mermaid import read_mermaid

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


@dataclass(frozen=True, eq=False)
class WiredFactor:
    """What a factor node gives: its widgets' text and the factors wired into it.

    Factors compare by identity, as comparing shared causes again and again takes exponential time.
    """

    name: str
    values: str = ""
    rules: str = ""
    hidden: bool = False
    causes: tuple["WiredFactor", ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        """Check the widgets. Conditions wait for the whole graph, whose text may add causes."""
        name = checked_name(self.name, "Factor node")
        check_length(self.values + self.rules, self.place)
        values, rules = self.read_values([]), self.read_rules([])
        if values:
            factor = factor_with_values(name, values, f"{self.place}, values")
            for rule in () if factor.scale else rules:
                factor.spell(rule.value, rule.place)

    @property
    def place(self) -> str:
        return f'Factor node "{excerpt(self.name)}"'

    def read_values(self, warnings: list[str]) -> WordedValues:
        lines = self._lines(self.values, "values")
        return [value for line, place in lines for value in read_values(line, place, warnings)]

    def read_rules(self, warnings: list[str]) -> list[Rule]:
        known = vocabulary([self, *self.causes])
        lines = self._lines(self.rules, "rules")
        return [
            rule
            for line, place in lines
            for rule in read_rules(line, place, self.name, known, warnings)
        ]

    def _lines(self, text: str, widget: str) -> Iterator[tuple[str, str]]:
        for number, line in numbered_lines(text):
            if not line.lstrip().startswith(("#", "//")):
                yield line, f"{self.place}, {widget} line {number}"


def with_causes(wired: Sequence[WiredFactor]) -> Iterator[WiredFactor]:
    """The factors and everything wired into them, each once."""
    waiting = list(dict.fromkeys(wired))
    seen = set(waiting)
    while waiting:
        factor = waiting.pop()
        yield factor
        waiting += [cause for cause in dict.fromkeys(factor.causes) if cause not in seen]
        seen.update(factor.causes)


def vocabulary(factors: Iterable[WiredFactor]) -> Vocabulary:
    known = Vocabulary()
    for factor in factors:
        values = factor.read_values([])
        known.add_values(tidy(factor.name), values, declared=bool(values))
        known.stated.add(fold(factor.name))
    return known


def read_wired(factors: Iterable[WiredFactor], draft: Draft) -> None:
    for factor in factors:
        name = draft.factor(factor.name, factor.place, hidden=factor.hidden)
        draft.join((cause.name for cause in factor.causes), "->", [name], factor.place)
        if values := factor.read_values(draft.warnings):
            draft.values(name, values, factor.place)
        for rule in factor.read_rules(draft.warnings):
            draft.rule(name, rule)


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
