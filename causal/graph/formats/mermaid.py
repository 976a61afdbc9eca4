"""Reads and writes Mermaid flowcharts."""

import html
import re

from ..diagram import Graph
from .foreign import Sketch, unreadable

_EXAMPLE = "flowchart LR; w[weather] --> u[umbrella]; age <--> w"
_HIDDEN_CLASSES = {"hidden", "latent"}

_GAP = re.compile(r"(?:[\s;]|%%.*)*")
_END = re.compile(r"[ \t]*(?:[;\n]|%%|\Z)")
_HEADER = re.compile(r"(?:flowchart(?:-elk)?|graph)\b[ \t]*(?:T[BD]|BT|LR|RL)?", re.IGNORECASE)
_CLASS = re.compile(r"class[ \t]+([^\s,;]+(?:,[ \t]*[^\s,;]+)*)[ \t]+([\w-]+)")
_STYLING = re.compile(
    r"(?:classDef|style|linkStyle|click|direction)[ \t]+\w[^;\n]*|acc(?:Title|Descr)[ \t]*:.*"
    r"|accDescr[ \t]*\{[^{}]*\}|end(?=[ \t]*(?:[;\n]|%%|\Z))"
)
_SUBGRAPH = re.compile(r"subgraph\b[ \t]*([\w-]*)[^;\n]*")
_NODE = re.compile(
    r"""[ \t]*(?P<id>\w+(?:[-.]\w+)*)
    (?: [ \t]*(?:[\[({]{1,3}[/\\]?|>) (?:"(?P<quoted>[^"]*)"|(?P<label>[^\[\](){}"\n]*?))
        [/\\]?[\])}]{1,3}
      | @\{(?P<settings>[^{}]*)\} )?
    (?: :::(?P<class>\w+) )?""",
    re.VERBOSE,
)
_AND = re.compile(r"[ \t]*&")
# An o or x is an arrowhead only with a space after it, so a node may be named `o`.
_EDGE = re.compile(
    r"""\s*(?:\w+@)?(?P<back><)?
    (?: (?:--|==|-\.)[ \t][^\n>]{1,200}?(?:-{2,9}|={2,9}|\.{1,9}-) | -{2,} | ={2,} | -\.+-
      | (?P<unseen>~{3,}) )
    (?P<forth>>)?(?:[ox](?=\s))?(?:[ \t]*\|[^|\n]*\|)?\s*""",
    re.VERBOSE,
)


class _MermaidReader:
    """A cursor over the text. Mermaid's tokens depend on their context, so it tries patterns."""

    def __init__(self, text: str) -> None:
        self.text, self.position, self.line = text, 0, 1
        self.sketch = Sketch()

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.position):
            self.position, self.line = match.end(), self.line + match[0].count("\n")
        return match

    def need(self, pattern: re.Pattern[str]) -> re.Match[str]:
        if match := self.take(pattern):
            return match
        raise unreadable("Mermaid flowchart", self.text, self.position, _EXAMPLE)

    def statement(self) -> None:
        if classed := self.take(_CLASS):
            if classed[2] in _HIDDEN_CLASSES:
                self.sketch.hidden.update(node.strip() for node in classed[1].split(","))
        elif not (self.take(_STYLING) or self.take(_SUBGRAPH)):
            self.chain()

    def chain(self) -> None:
        lefts = self.nodes()
        while edge := self.take(_EDGE):
            rights = self.nodes()
            if not edge["unseen"]:
                arrow = f"{edge['back'] or ''}-{edge['forth'] or ''}"
                self.sketch.join(lefts, arrow, rights, f"Line {self.line}")
            lefts = rights
        if not _END.match(self.text, self.position):
            self.need(_END)

    def nodes(self) -> list[str]:
        nodes = [self.node()]
        while self.take(_AND):
            nodes.append(self.node())
        return nodes

    def node(self) -> str:
        match = self.need(_NODE)
        node = self.sketch.node(match["id"], f"Line {self.line}")
        setting = re.search(r'label:\s*"([^"]*)"', match["settings"] or "")
        if label := match["quoted"] or match["label"] or (setting and setting[1]):
            self.sketch.labels[node] = _unescaped(label)
        if match["class"] in _HIDDEN_CLASSES:
            self.sketch.hidden.add(node)
        return node


def read_mermaid(text: str) -> Sketch:
    reader = _MermaidReader(text)
    reader.take(_GAP)
    reader.need(_HEADER)
    while reader.take(_GAP) and reader.position < len(text):
        reader.statement()
    return reader.sketch


def _unescaped(label: str) -> str:
    text = re.sub(r"<br\s*/?>", " ", label.strip("`"))
    return re.sub(
        r"(?:&#?|#)(\d{1,7}|[a-z]{2,8});",
        lambda code: html.unescape(f"&{'#' * code[1].isdigit()}{code[1]};"),
        text,
    )


def to_mermaid(graph: Graph) -> str:
    """The diagram alone. Names are labels with their punctuation escaped, so they stay text."""
    ids = {name: f"f{number}" for number, name in enumerate(graph.factors, 1)}
    lines = [
        f'{ids[name]}["{_escaped(name)}"]' + ":::hidden" * factor.hidden
        for name, factor in graph.factors.items()
    ]
    lines += [f"{ids[cause]} --> {ids[effect]}" for cause, effect in graph.arrows]
    lines += [f"{ids[a]} <-.-> {ids[b]}" for a, b in graph.links]
    if any(factor.hidden for factor in graph.factors.values()):
        lines.append("classDef hidden stroke-dasharray: 4 4")
    return "flowchart LR\n" + "".join(f"  {line}\n" for line in lines)


def _escaped(name: str) -> str:
    return re.sub(r"[!-,/:-@\[-^`{-~]", lambda mark: f"#{ord(mark[0])};", name)
