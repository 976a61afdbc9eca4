"""Reads a graph: unwraps pasted text, detects its format, and merges it with any factor nodes."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from ..errors import CausalError
from ..text.phrasing import excerpt, fold, strip_invisible, tidy
from .builder import GraphBuilder, WordedValue, declare_factor
from .diagram import Graph
from .dot import read_dot
from .factor import Rule
from .foreign import ForeignGraph, read_gml
from .language.parser import Parsed, Parser, read_node_rules
from .language.tokens import Span, Vocabulary, numbered_lines, tokenize
from .language.values import read_values
from .mermaid import read_mermaid
from .names import check_length, clean_name
from .sentence import SENTENCE_PLACEHOLDER, Sentence
from .writing import to_text

WARNING_COMMENT = "# Please check: "  # starts a comment that is also shown as a warning
_SNIFFED_LENGTH = 2_000  # characters in which a refused format is looked for
_VALUES_EXAMPLE = 'Write values like this: no "empty hands", yes "holding an umbrella"'

_FENCE = re.compile(r"[ \t]*(?:(?:[-*]|\d+[.)]) +)?(?:```+|~~~+) ?[\w-]*[ \t]*")
STATEMENT = re.compile(  # what tells a line of the graph language from prose
    r"<?-+>|<-|[→←↔]|\w\s*!?=\s*\S|\b(?:brings?|ends?)\s*:|\w:.*\w\s+[\"“]", re.IGNORECASE
)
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
_read_dagitty = partial(read_dot, is_dagitty=True)
_READERS: dict[str, Callable[[str], ForeignGraph]] = {
    r"\A(?:dag|pdag|mag|pag)\b\s*(?:[\w.]+\s*)?\{": _read_dagitty,
    r"\A(?:strict\s+)?(?:di)?graph\b\s*(?:(?:[\w.-]+|<[^{]*>)\s*)?\{": read_dot,
    r"\A(?:(?:Creator|Version)\b.*\s+)*graph\s*\[\s*\w+\s": read_gml,
    r"\A(?:(?:flowchart(?:-elk)?|graph)[ \t]+(?:T[BD]|BT|LR|RL)\b(?![ \t]*[-<,:=])"
    r"|flowchart[ \t]*[;\n]|graph[ \t]*[;\n](?=(?s:.*)-->))": read_mermaid,
    # dagitty with no header, known by marks that our own language does not have
    r"\[(?:exposure|outcome|adjusted|unobserved|latent,|pos=)|->\s*\{|\}\s*<?-": _read_dagitty,
}
_REFUSED_FORMATS = {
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


@dataclass(frozen=True, eq=False)
class WiredFactor:
    """The output of a factor node: its widgets' text, and the factors wired into it.

    These compare by identity, as comparing shared causes again and again takes exponential time.
    """

    name: str
    values: str = ""
    rules: str = ""
    hidden: bool = False
    causes: tuple["WiredFactor", ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        """Check the widgets. Conditions wait for the whole graph, whose text may add causes."""
        name = clean_name(self.name, "Factor node")
        check_length(self.values + self.rules, self.location)
        values, rules = self.read_values([]), self.read_rules([])
        if values:
            factor = declare_factor(name, values, f"{self.location}, values")
            for rule in () if factor.scale else rules:
                factor.spell(rule.value, rule.location)

    @property
    def location(self) -> str:
        """What starts an error message about this node."""
        return f'Factor node "{excerpt(self.name)}"'

    def read_values(self, warnings: list[str]) -> list[WordedValue]:
        """Parse the values widget, adding to `warnings`."""
        lines = self._tokenize(self.values, "values", _VALUES_EXAMPLE)
        return [value for line in lines for value in read_values(line, warnings)]

    def read_rules(self, warnings: list[str]) -> list[Rule]:
        """Parse the rules widget, adding to `warnings`."""
        known, lines = _vocabulary([self, *self.causes]), self._tokenize(self.rules, "rules", "")
        return [r for line in lines for r in read_node_rules(line, self.name, known, warnings)]

    def _tokenize(self, text: str, widget: str, example: str) -> Iterator[Span]:
        for number, line in numbered_lines(text):
            if not line.lstrip().startswith(("#", "//")):
                yield tokenize(line, f"{self.location}, {widget} line {number}", example)


def with_causes(wired: Sequence[WiredFactor]) -> Iterator[WiredFactor]:
    """Yield the factor nodes and everything wired into them, each once."""
    waiting = list(dict.fromkeys(wired))
    seen = set(waiting)
    while waiting:
        factor = waiting.pop()
        yield factor
        waiting += [cause for cause in dict.fromkeys(factor.causes) if cause not in seen]
        seen.update(factor.causes)


def _vocabulary(factors: Iterable[WiredFactor]) -> Vocabulary:
    known = Vocabulary()
    for factor in factors:
        values = factor.read_values([])
        known.add_values(tidy(factor.name), values, declared=bool(values))
        known.whole_names.add(fold(factor.name))
    return known


def read_graph(text: str, wired: Sequence[WiredFactor] = ()) -> Graph:
    """Read the graph that a text and any factor nodes state together.

    The text may be in the graph language, dagitty, DOT, Mermaid or GML.
    """
    return parse_graph(text, wired)[0]


def parse_graph(text: str, wired: Sequence[WiredFactor] = ()) -> tuple[Graph, Sequence[Parsed]]:
    """Like `read_graph`, and also return the text's statements if it is in the graph language."""
    text, factors = _unwrap(text), list(with_causes(wired))
    builder = GraphBuilder(re.findall(rf"^{WARNING_COMMENT}(.+)", text, re.MULTILINE))
    statements: Sequence[Parsed] = ()
    if read := _foreign_reader(text):
        read(text).add_to(builder)
    else:
        statements = Parser(_vocabulary(factors), builder).parse(text)
    for factor in factors:
        name = builder.add_factor(factor.name, factor.location, hidden=factor.hidden)
        builder.join((cause.name for cause in factor.causes), "->", [name], factor.location)
        if values := factor.read_values(builder.warnings):
            builder.value_lists.append((name, values, factor.location))
        for rule in factor.read_rules(builder.warnings):
            builder.add_rule(name, rule)
    graph = builder.build()
    return _with_sentence(graph, Sentence.in_graph(text)), statements


def _with_sentence(graph: Graph, sentence: Sentence) -> Graph:
    """Put the sentence in place of each `say "{sentence}"`. With no sentence, those say nothing."""
    factors = dict(graph.factors)
    for name, factor in graph.factors.items():
        if SENTENCE_PLACEHOLDER in (own := factor.instructions).values():
            said = {
                v: sentence if text == SENTENCE_PLACEHOLDER else text for v, text in own.items()
            }
            factors[name] = replace(factor, instructions={v: s for v, s in said.items() if s})
    return graph if factors == graph.factors else replace(graph, factors=factors)


def to_graph_language(text: str) -> str:
    """Unwrap a pasted graph, and convert one in another format, with its comments put first."""
    text = re.sub("[\u2028\u2029]", "\n", _unwrap(text))
    if not _foreign_reader(text):
        return text
    found = _QUOTES_AND_COMMENTS.findall(text)
    comments = [each for each in found if each.startswith(("#", "//", "/*", "%%"))]
    lines = (line.strip("#/*% ") for comment in comments for line in comment.split("\n"))
    return "".join(f"# {line}\n" for line in lines if line) + to_text(read_graph(text))


def is_foreign_format(text: str) -> bool:
    """Return whether a text is dagitty, DOT, Mermaid or GML. Raises for a refused format."""
    return _foreign_reader(_unwrap(text)) is not None


def unfence(text: str) -> str:
    """Keep the first fenced block of Markdown, and comment out the rest. Line numbers stay.

    Later blocks tend to be alternatives. Statements beside a lone block are kept, if no prose is.
    """
    lines = text.split("\n")
    fences = [at for at, line in enumerate(lines) if _FENCE.fullmatch(line)]
    if len(fences) < 2:
        return text
    outside = [at for at, ln in enumerate(lines) if ln.strip() and not fences[0] <= at <= fences[1]]
    if len(fences) > 2 or not all(_is_statement(lines[at]) for at in outside):
        for at in outside:
            lines[at] = f"# > {lines[at]}"
    for at in fences:
        lines[at] = ""
    return "\n".join(lines)


def _is_statement(line: str) -> bool:
    is_plain = re.match(r"\s*[\w\"“]", line) and not line.rstrip().endswith((".", "!", "?", ":"))
    return bool(is_plain and STATEMENT.search(line[:400]))


def _unwrap(text: str) -> str:
    check_length(text, "The graph")
    text = unfence(re.sub(r"\r\n?", "\n", strip_invisible(text)))
    return _WRAPPING.sub(lambda wrapping: "\n" * wrapping[0].count("\n"), text)


def _foreign_reader(text: str) -> Callable[[str], ForeignGraph] | None:
    bare = _QUOTES_AND_COMMENTS.sub("", text).strip()
    for name, pattern in _REFUSED_FORMATS.items():
        if re.search(pattern, bare[:_SNIFFED_LENGTH], re.IGNORECASE):
            raise CausalError(
                f"The graph looks like {name}, which is not read. Export it as DOT, GML, a "
                "Mermaid flowchart or dagitty's dag { ... } code, or write its arrows like this: "
                "weather -> umbrella"
            )
    return next((read for start, read in _READERS.items() if re.search(start, bare, re.I)), None)
