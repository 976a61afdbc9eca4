"""Reads and writes Mermaid flowcharts (mermaid.js.org/syntax/flowchart.html)."""

import html
import re
from collections.abc import Iterable

from .diagram import Graph, reachable
from .foreign import ForeignGraph, Scanner

_EXAMPLE = "flowchart LR; w[weather] --> u[umbrella]; age <--> w"
_HIDDEN_CLASS = re.compile(r"(?:^|,)(?:is[_-]?)?(?:hidden|latent|unobserved|unmeasured)", re.I)
_HIDDEN_MARK = re.compile(r"(?<=\S) ?\((?:hidden|latent|unobserved)\)$", re.IGNORECASE)
_LABEL_SETTING = re.compile(r"""\blabel:\s*(?:"([^"]*)"|'([^']*)'|([^,\n]*))""")

_GAP = r"(?:[\s;]|%%\{(?s:.{0,5000}?)\}%%|%%.*|# >.*)*"
_END = r"(?=[ \t]*(?:[;\n]|%%|\Z))"
_HEADER = r"(?i)(?:flowchart(?:-elk)?|graph)\b[ \t]*(?:T[BD]|BT|LR|RL)?"
_CLASS = r"class[ \t]+([^\s,;]+(?:,[ \t]*[^\s,;]+)*)[ \t]+([\w,-]+)"
_STYLING = (
    r"""(?:classDef|style|linkStyle|click|direction)[ \t]+\w(?:"[^"\n]*"|[^;\n])*"""
    r"|acc(?:Title|Descr)[ \t]*:.*|accDescr[ \t]*\{[^{}]*\}"
)
_SUBGRAPH = r'subgraph(?![\w.-])[ \t]*(?P<id>[^\[;\n]*)(?:\[(?P<title>"[^"]*"|[^\]\n]*)\])?[^;\n]*'
_NODE = r"""(?x)(?P<id>\w+(?:[-.]\w+)*)
    (?: [ \t]*(?:[\[({]{1,3}[/\\]?|>) (?:[ \t]*"(?P<quoted>[^"]*)"[ \t]*|
        (?P<label>[^\[\](){}"]*?(?:(?<=\w[ ])\([^\[\](){}"]{1,99}\)[^\[\](){}"]{0,99}?)?))
        [/\\]?[\])}]{1,3}
      | @\{(?P<settings>(?:"[^"]*"|[^{}"])*)\} )?
    (?: :::(?P<class>\w+(?:-\w+)*) )?"""
_BEFORE_EDGE = r"\s*(?=(?:\w+@)?<?(?:--|==|-\.|~~))"
# An o or x is a head only with a space or a label after it, so a node may be named `o`.
_EDGE = r"""(?x)(?:(?P<id>\w+)@)?(?P<back><)?
    (?: (?:--|==|-\.)(?![-=.>|]|[ox]\s) (?:[ \t]*"[^"]*"[ \t]*|(?:(?!--|==)[^\n]){1,200}?)
        (?:-{2,9}|={2,9}|\.{1,9}-)
      | -{2,} | ={2,} | -\.+- | (?P<invisible>~{3,}) )
    (?P<forth>>|[ox](?=[\s|]))?(?:[ \t]*\|(?:"[^"]*"|[^|\n]*)\|)?\s*"""


def read_mermaid(text: str) -> ForeignGraph:
    """Read a flowchart. An edge or a class on a subgraph applies to each node in it."""
    parser = _Parser(text)
    drawn, members = parser.parse(), parser.members
    locations = {node: at for node, at in drawn.locations.items() if not members.get(node)}

    def expand(nodes: Iterable[str]) -> list[str]:
        return sorted(reachable(nodes, lambda node: members.get(node, ())) & locations.keys())

    edges = [(expand(lefts), arrow, expand(rights), at) for lefts, arrow, rights, at in drawn.edges]
    return ForeignGraph(locations, drawn.labels, set(expand(drawn.hidden)), edges)


class _Parser(Scanner):
    """Mermaid's tokens depend on their context, so this tries patterns in turn."""

    def __init__(self, text: str) -> None:
        super().__init__(text, "Mermaid flowchart", _EXAMPLE)
        self.graph = ForeignGraph()
        self.edge_ids: set[str] = set()
        self.open: list[tuple[str, set[str]]] = [("", set())]  # subgraphs, with what they mention
        self.members: dict[str, set[str]] = {}  # of each subgraph that has been closed
        self.grouped: set[str] = set()

    def parse(self) -> ForeignGraph:
        self.take(_GAP)
        self.expect(_HEADER)
        while self.take(_GAP) and self.position < len(self.text):
            self.count_mention(len(self.open) - 1)
            if classed := self.take(_CLASS):
                if _HIDDEN_CLASS.search(classed[2]):
                    self.graph.hidden.update(node.strip() for node in classed[1].split(","))
            elif opened := self.take(_SUBGRAPH):
                name = opened["id"].strip(' "')
                self.graph.labels[name] = _label_text((opened["title"] or "").strip('"'))
                self.open.append((name, set()))
            elif self.take("end" + _END):
                self.close_subgraph()
            elif not self.take(_STYLING):
                self.chain()
        if len(self.open) > 1:
            raise self.error("a subgraph is never closed. Add a line that says end.")
        return self.graph

    def close_subgraph(self) -> None:
        """A node belongs to the first subgraph that closes around a mention of it."""
        if len(self.open) > 1:
            name, mentioned = self.open.pop()
            self.members.setdefault(name, set()).update(mentioned - self.grouped - {name})
            self.grouped |= mentioned - {name}
            self.open[-1][1].add(name)

    def chain(self) -> None:
        lefts = self.nodes()
        while self.take(_BEFORE_EDGE):
            location, edge, rights = self.location, self.expect(_EDGE), self.nodes()
            self.edge_ids.add(edge["id"])
            if not edge["invisible"]:
                arrow = f"{edge['back'] or ''}-{edge['forth'] or ''}"
                self.graph.edges.append((lefts, arrow, rights, location))
            lefts = rights
        self.take(r"[ \t]*")
        self.expect(_END)

    def nodes(self) -> list[str]:
        nodes = [self.node()]
        while self.take(r"[ \t]*&[ \t]*"):
            self.count_mention(0)
            nodes.append(self.node())
        return nodes

    def node(self) -> str:
        location, match = self.location, self.expect(_NODE)
        node, marks = match["id"], 0
        if node in self.edge_ids and match["settings"] is not None:
            return node  # These are an edge's settings.
        self.graph.locations.setdefault(node, location)
        self.open[-1][1].add(node)
        setting = _LABEL_SETTING.search(match["settings"] or "")
        if label := match["quoted"] or match["label"] or (setting and "".join(setting.groups(""))):
            name, marks = _HIDDEN_MARK.subn("", label.strip())
            self.graph.labels[node] = _label_text(name)
        if marks or _HIDDEN_CLASS.search(match["class"] or ""):
            self.graph.hidden.add(node)
        return node


def _label_text(label: str) -> str:
    """Strip a label's line breaks, emphasis and icons, and decode its entities."""
    if label.startswith("`"):
        label = re.sub(r"\*+|\b_+|_+\b", "", label.strip("`"))
    text = re.sub(r"(?i)</?(?!br)[a-z]\w*(?:\s[^<>]*)?/?>|\bfa[a-z]?:fa-[\w-]+", "", label)
    return re.sub(
        r"(?:&#?|#)(\d{1,7}|[a-z]{2,8});",
        lambda code: html.unescape(f"&{'#' * code[1].isdigit()}{code[1]};"),
        re.sub(r"(?i)<br\s*/?>|\\n", " ", text),
    ).strip()


def to_mermaid(graph: Graph) -> str:
    """Write the diagram as a flowchart. Names are labels with their punctuation escaped."""
    ids, lines = {name: f"f{number}" for number, name in enumerate(graph.factors, 1)}, []
    for name, factor in graph.factors.items():
        label = re.sub(r"[!-,/:-@\[-^`{-~]", lambda mark: f"#{ord(mark[0])};", name)
        lines.append(f'{ids[name]}["{label}"]' + ":::hidden" * factor.hidden)
    lines += [f"{ids[cause]} --> {ids[effect]}" for cause, effect in graph.arrows]
    lines += [f"{ids[a]} <-.-> {ids[b]}" for a, b in graph.links]
    if any(factor.hidden for factor in graph.factors.values()):
        lines.append("classDef hidden stroke-dasharray: 4 4")
    return "flowchart LR\n" + "".join(f"  {line}\n" for line in lines)
