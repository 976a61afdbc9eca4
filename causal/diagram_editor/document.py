"""The texts that the diagram editor works on, and in-place edits of its facts and change.

Nothing but these texts is ever stored of a diagram.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import lru_cache
from typing import Any

from ..errors import CausalError
from ..graph import Factor, Facts, Graph, WiredFactor, facts_text
from ..graph.builder import MAX_FACTORS, EmptyGraphError
from ..graph.facts import applicable_facts, parse_pairs
from ..graph.language.parser import Parsed
from ..graph.language.tokens import comment_of
from ..graph.names import check_length, quote_if_needed
from ..graph.reading import parse_graph

EDITABLE_FIELDS = ("graph", "facts", "change", "scene", "say", "box", "places", "own", "omit")
_STEP_DOWN = "-="  # Starts the value of `age -= 10`, since `age = -10` is a number and no step.
STEP_SIGNS = ("+", _STEP_DOWN)

Pair = tuple[str, str]  # A factor's name and its value.


@dataclass(frozen=True)
class Document:
    """A node's texts, as the browser sends them. Most are named after Causal Plan's inputs."""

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
    omit: str = ""
    places: str = ""
    photo: str = ""  # The digest of the plan's photograph, if that is known.
    own: str = ""  # That photograph's own facts. They override `facts`, and may be of other graphs.
    read: str = ""  # The facts that a judge read in the last run. They are shown, but never stored.
    wired: tuple[WiredFactor, ...] = field(default=(), compare=False)  # Read-only Factor nodes.

    @classmethod
    def from_json(cls, sent: Any) -> "Document":
        """Validate what the browser sent. A wired factor's causes are positions in its list."""
        sent = _checked_mapping(sent)
        names = [each.name for each in fields(cls) if each.name in sent and each.name != "wired"]
        texts = {name: text_field(sent, name) for name in names}
        factors: list[WiredFactor] = []
        for each in map(_checked_mapping, _checked_list(sent.get("wired", []))):
            positions = _checked_list(each.get("causes", []))
            if not all(type(at) is int and 0 <= at < len(factors) for at in positions):
                raise CausalError("A wired factor's causes must be earlier ones in the list.")
            name, values, rules = (text_field(each, key) for key in ("name", "values", "rules"))
            causes = tuple(factors[at] for at in positions)
            factors.append(WiredFactor(name, values, rules, bool(each.get("hidden")), causes))
        return cls(**texts, wired=tuple(factors))

    def read_graph(self) -> Graph:
        """Parse the graph, with its wired factors. It may be empty."""
        return parse_cached(self.graph, self.wired)[0]

    def known_facts(self, graph: Graph) -> dict[str, str]:
        """Return the facts of any photograph, overridden by this photograph's own."""
        own = applicable_facts(parse_values(self.own, graph), graph)
        return parse_values(self.facts, graph) | own


@lru_cache(maxsize=8)
def parse_cached(text: str, wired: tuple[WiredFactor, ...]) -> tuple[Graph, Sequence[Parsed]]:
    """Return a graph and its statements. It is cached, since each gesture reads it three times."""
    try:
        return parse_graph(text, wired)
    except EmptyGraphError:  # A diagram starts empty, so here that is no error.
        return Graph({}), ()


def text_field(sent: Mapping[str, Any], key: str) -> str:
    """Return a JSON object's field, or "", after checking that it is text of a sane length."""
    text = sent.get(key, "")
    check_length(text, f"The {key}")
    return text


def _checked_mapping(sent: Any) -> Mapping[str, Any]:
    if not isinstance(sent, Mapping):
        raise CausalError(f"Send an object with named texts, not a {type(sent).__name__}.")
    return sent


def _checked_list(sent: Any) -> list[Any]:
    if not isinstance(sent, list) or len(sent) > MAX_FACTORS:
        raise CausalError(f"Send wired factors and their causes as lists of up to {MAX_FACTORS}.")
    return sent


def shown_values(factor: Factor, *assignments: Facts) -> tuple[str, ...]:
    """Return a factor's values with any that the assignments name, or else no and yes."""
    named = [each[factor.name] for each in assignments if factor.name in each]
    return factor.with_values(named).values or ("no", "yes")


def parse_values(text: str, graph: Graph) -> dict[str, str]:
    """Read facts or a change leniently, skipping mistakes, which are for the plan to report."""
    values = {}
    for name, value in (pair for line in text.split("\n") for pair in _parse_line(line, graph)):
        if factor := graph.find(name):
            is_step = factor.scale and value.startswith(STEP_SIGNS)
            values[factor.name] = value if is_step else factor.find(value) or value
    return values


def rewrite_values(text: str, graph: Graph, edits: Mapping[str, Pair | None]) -> str:
    """Replace, add or, for None, remove some factors' pairs. Other lines and comments stay."""
    pending, lines = dict(edits), []
    for line in text.split("\n"):
        pairs = _parse_line(line, graph)
        names = [factor.name if (factor := graph.find(name)) else name for name, _ in pairs]
        if edits.keys().isdisjoint(names):
            lines.append(line)
            continue
        new = (pending.pop(n, None) if n in edits else p for n, p in zip(names, pairs, strict=True))
        if rewritten := f"{_format_pairs(new)}  {comment_of(line)}".strip():
            lines.append(rewritten)
    text, added = "\n".join(lines).rstrip(), _format_pairs(pending.values())
    if not (text and added):
        return text or added
    ends_in_comment = comment_of(text.split("\n")[-1])
    return f"{text}\n{added}" if ends_in_comment else f"{text.rstrip(',;')}, {added}"


def _parse_line(line: str, graph: Graph) -> list[Pair]:
    """A step's sign is moved from the end of its name to the start of its value."""
    try:
        pairs = parse_pairs(line, graph, "")
    except CausalError:
        return []
    return [
        (name[:-1], {"+": "+", "-": _STEP_DOWN}[name[-1]] + value)
        if name.endswith(("+", "-")) and not graph.find(name)
        else (name, value)
        for name, value in pairs
    ]


def _format_pairs(pairs: Iterable[Pair | None]) -> str:
    return ", ".join(
        f"{quote_if_needed(name)} {_STEP_DOWN} {value.removeprefix(_STEP_DOWN)}"
        if value.startswith(_STEP_DOWN)
        else facts_text({name: value})
        for name, value in dict(filter(None, pairs)).items()
    )
