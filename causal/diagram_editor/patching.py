"""Changes a graph's text to say another graph, rewriting only the statements that must change."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from ..errors import CausalError
from ..graph import Factor, Graph, to_text
from ..graph.formats.language.outline import Said
from .document import Document
from .rewriting import Rewriter

_POSITION = re.compile(r"^(?:Line \d+, column \d+(?:, | and )?)+: ")


def patched(document: Document, old: Graph, new: Graph, renamed: Mapping[str, str]) -> str:
    """`old` is what the document says. Comments, blank lines and order all stay.

    The result is read back, so it is never kept unless it says exactly `new`.
    """
    as_read = cache(lambda: _meaning(_as_read(new)))
    for rewriter in (Rewriter(old, new, renamed, document.wired, keeps=k) for k in (True, False)):
        text = _rewritten(document.graph, document.read_outline(), rewriter)
        said = None
        with suppress(CausalError):
            said = _meaning(replace(document, graph=text).read_graph())
        if said == _meaning(new) or said == as_read():
            return text
    raise CausalError("That part of the graph comes from a Factor node. Change it on that node.")


def _as_read(graph: Graph) -> Graph:
    """Raises what reading it would, less the position in a text that nobody sees."""
    try:
        return Document(to_text(graph)).read_graph()
    except CausalError as error:
        message = _POSITION.sub("", str(error))
        raise CausalError(
            message[:1].upper() + message[1:] if message.startswith("the ") else message
        ) from None


def _meaning(graph: Graph) -> dict[str, object]:
    def of(factor: Factor) -> object:
        rules = Counter(
            (
                r.value,
                r.chance,
                r.verb,
                r.negated,
                frozenset((c, frozenset(v)) for c, v in r.conditions.items()),
            )
            for r in factor.rules
        )
        is_open = not factor.closed and set(factor.values) != {"no", "yes"}
        said = set(factor.values), is_open, factor.own_texts, factor.scale, factor.subject
        return factor.hidden, factor.causes, factor.partners, said, rules

    return {name: of(factor) for name, factor in graph.factors.items()}


def _rewritten(text: str, outline: Sequence[Said], rewriter: Rewriter) -> str:
    changes: dict[str, list[tuple[Said, str]]] = defaultdict(list)
    for said, now in rewriter.statements(outline):
        changes[said.span.line.place].append((said, now))
    lines: list[str] = []
    for number, line in enumerate(text.removesuffix("\n").split("\n") if text else [], 1):
        lines += _line(line, changes.get(f"Line {number}", []))
    lines += rewriter.missing()
    return "".join(f"{line}\n" for line in lines)


def _line(line: str, statements: Sequence[tuple[Said, str]]) -> Iterator[str]:
    """A line with its statements replaced. It goes if nothing is left of it."""
    if all(now == said.span.typed for said, now in statements):
        yield line
        return
    spans = sorted(((said.span, now) for said, now in statements), key=lambda pair: pair[0].start)
    typed, indent = spans[0][0].line.text, line[: len(line) - len(line.lstrip())]
    comment = typed[spans[-1][0].end :].lstrip("; \t")
    gap = re.search(r"\s*$", typed[: len(typed) - len(comment)])
    code = "; ".join(now for _, now in spans if now)
    if code or comment:
        yield indent + code + ((gap[0] or " ") if gap and code and comment else "") + comment
