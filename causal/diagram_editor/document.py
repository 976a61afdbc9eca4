"""The texts that a diagram editor works on. Nothing else of a diagram is ever stored.

The facts and the change as the diagram sees them, and changes to their text.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import lru_cache
from typing import Any

from ..errors import CausalError
from ..graph import Factor, Facts, Graph, WiredFactor, facts_text
from ..graph.draft import MAX_FACTORS, EmptyGraph
from ..graph.facts import typed_pairs
from ..graph.formats.reading import read_outlined
from ..graph.language.statements import Said
from ..graph.language.tokens import comment_of
from ..graph.names import check_length, quote_if_needed
from ..planning.saying.endings import fitting

EDITED = ("graph", "facts", "change", "scene", "say", "box", "places", "own")
"""The texts that a gesture may change."""


@dataclass(frozen=True)
class Document:
    graph: str = ""
    facts: str = ""
    change: str = ""
    scene: str = ""
    pattern: str = ""
    descendants: str = "drawn"
    table: str = ""
    say: str = ""
    box: str = ""
    hold: str = ""
    places: str = ""
    photo: str = ""
    """The mark of the photograph that the plan is given, if that is known."""
    own: str = ""
    """The facts of that photograph alone. They win over `facts`, and may be of other graphs."""
    read: str = ""
    """The facts that a judge read in the last run. They are shown, and never stored."""
    wired: tuple[WiredFactor, ...] = field(default=(), compare=False)
    """From Factor nodes. They show in the diagram, and are changed on their own nodes."""

    @classmethod
    def from_json(cls, sent: Any) -> "Document":
        """Each of `wired` gives its causes as positions earlier in that list."""
        names = [each.name for each in fields(cls) if each.name != "wired"]
        sent = _mapping(sent)
        texts = {name: text_of(sent, name) for name in names if name in sent}
        factors: list[WiredFactor] = []
        for each in map(_mapping, _short_list(sent.get("wired", []))):
            causes = _short_list(each.get("causes", []))
            if not all(type(at) is int and 0 <= at < len(factors) for at in causes):
                raise CausalError("A wired factor's causes must be earlier ones in the list.")
            name, values, rules = (text_of(each, key) for key in ("name", "values", "rules"))
            wires = tuple(factors[at] for at in causes)
            factors.append(WiredFactor(name, values, rules, bool(each.get("hidden")), wires))
        return cls(**texts, wired=tuple(factors))

    def read_graph(self) -> Graph:
        return _read(self.graph, self.wired)[0]

    def read_outline(self) -> Sequence[Said]:
        return _read(self.graph, self.wired)[1]


@lru_cache(maxsize=8)
def _read(text: str, wired: tuple[WiredFactor, ...]) -> tuple[Graph, Sequence[Said]]:
    """A gesture's text is read to check it, to show it, and to take the next gesture."""
    try:
        return read_outlined(text, wired)
    except EmptyGraph:  # A diagram starts empty, so here that is no error.
        return Graph({}), ()


def text_of(sent: Mapping[str, Any], key: str) -> str:
    text = sent.get(key, "")
    check_length(text, f"The {key}")
    return text


def _mapping(sent: Any) -> Mapping[str, Any]:
    if not isinstance(sent, Mapping):
        raise CausalError(f"Send an object with named texts, not a {type(sent).__name__}.")
    return sent


def _short_list(sent: Any) -> list[Any]:
    if not isinstance(sent, list) or len(sent) > MAX_FACTORS:
        raise CausalError(f"Send wired factors and their causes as lists of up to {MAX_FACTORS}.")
    return sent


YES_NO = ("no", "yes")
DOWN = "-="
"""Starts the value of `age -= 10`, since `age = -10` is a number and no step."""


def stated(text: str, graph: Graph) -> dict[str, str]:
    """What can be made of the text, by factor. A mistake in it is the plan's to report."""
    found = {}
    for line in text.split("\n"):
        with suppress(CausalError):
            for name, value in _pairs(line, graph):
                if factor := graph.find(name):
                    is_step = factor.scale and value.startswith(("+", DOWN))
                    found[factor.name] = value if is_step else factor.find(value) or value
    return found


def facts_in(document: Document, graph: Graph) -> dict[str, str]:
    """Those of any photograph, and over them this one's own."""
    return stated(document.facts, graph) | fitting(stated(document.own, graph), graph)


def shown_values(factor: Factor, *assignments: Facts) -> tuple[str, ...]:
    """Its values, with any that only the facts or the change name. With none, no and yes."""
    named = [each[factor.name] for each in assignments if factor.name in each]
    return factor.with_values(named).values or YES_NO


def restated(text: str, graph: Graph, changes: Mapping[str, tuple[str, str] | None]) -> str:
    """The text with these factors' pairs replaced, added or, for None, removed.

    Lines that name none of them stay as they are, and so do comments.
    """
    waiting, lines = dict(changes), []
    for line in text.split("\n"):
        pairs = []
        with suppress(CausalError):
            pairs = _pairs(line, graph)
        names = [factor.name if (factor := graph.find(name)) else name for name, _ in pairs]
        if changes.keys().isdisjoint(names):
            lines.append(line)
            continue
        now = (
            waiting.pop(n, None) if n in changes else p for n, p in zip(names, pairs, strict=True)
        )
        if rewritten := f"{_text(now)}  {comment_of(line)}".strip():
            lines.append(rewritten)
    text, added = "\n".join(lines).rstrip(), _text(waiting.values())
    if not (text and added):
        return text or added
    return (
        f"{text}\n{added}" if comment_of(text.split("\n")[-1]) else f"{text.rstrip(',;')}, {added}"
    )


def _pairs(line: str, graph: Graph) -> list[tuple[str, str]]:
    """A step's sign goes from the end of its name to the start of its value."""
    return [
        (name[:-1], {"+": "+", "-": DOWN}[name[-1]] + value)
        if name.endswith(("+", "-")) and not graph.find(name)
        else (name, value)
        for name, value in typed_pairs(line, graph, "")
    ]


def _text(pairs: Iterable[tuple[str, str] | None]) -> str:
    return ", ".join(
        f"{quote_if_needed(name)} {DOWN} {value.removeprefix(DOWN)}"
        if value.startswith(DOWN)
        else facts_text({name: value})
        for name, value in dict(filter(None, pairs)).items()
    )


def with_place_renamed(scene: str, graph: Graph, old: str, new: str) -> str:
    def renamed(place: re.Match[str]) -> str:
        factor = graph.find(place[0])
        return new if factor and factor.name == old else place[0]

    return re.sub(r"(?<=\{)[^{}|]{1,200}(?=[|}])", renamed, scene)
