"""What dagitty, DOT and Mermaid have in common: nodes with ids, and edges between them."""

from dataclasses import dataclass, field

from ...errors import CausalError
from ...text.phrasing import excerpt
from ...text.spelling import fold
from ..draft import Draft


@dataclass
class Sketch:
    """A diagram by node id. A label may come after a node's edges, so names are given last."""

    places: dict[str, str] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    hidden: set[str] = field(default_factory=set)
    edges: list[tuple[list[str], str, list[str], str]] = field(default_factory=list)

    def node(self, node: str, place: str) -> str:
        self.places.setdefault(node, place)
        return node

    def join(self, lefts: list[str], arrow: str, rights: list[str], place: str) -> None:
        if arrow not in ("->", "<-", "<->"):
            ends = (excerpt(", ".join(side)) for side in (lefts, rights))
            raise CausalError(
                f"{place}: the edge between {' and '.join(ends)} does not say which is the cause. "
                "Give it an arrowhead, or one at each end if they only go together."
            )
        self.edges.append((lefts, arrow, rights, place))

    def copy_to(self, draft: Draft) -> None:
        names = {node: self.labels.get(node) or node for node in self.places}
        owners: dict[str, str] = {}
        for node, place in self.places.items():
            draft.factor(names[node], place, hidden=node in self.hidden)
            if (first := owners.setdefault(fold(names[node]), node)) != node:
                raise CausalError(
                    f'{place}: the nodes "{excerpt(first)}" and "{excerpt(node)}" would both be '
                    f'the factor "{names[node]}", as letter case is ignored. Rename one.'
                )
        for lefts, arrow, rights, place in self.edges:
            draft.join((names[n] for n in lefts), arrow, (names[n] for n in rights), place)


def unreadable(form: str, text: str, position: int, example: str) -> CausalError:
    """The error for text that stops making sense at `position`."""
    rest = excerpt(text[position:].split("\n")[0], 30)
    problem = f'cannot be read from "{rest}" on' if rest else "stops short"
    line = text.count("\n", 0, position) + 1
    return CausalError(f"Line {line}: this {form} {problem}. It should look like: {example}")
