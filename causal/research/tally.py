"""Counts of what a judge saw, as a table that a graph can take its chances from."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from torch import Tensor

from ..errors import CausalError
from ..graph import Facts, Graph
from ..inference.tables.header import COUNT_HEADINGS
from ..judging.judge import SURE, Judge, Readings
from ..judging.questions import read
from ..metrics.rates import Rate
from ..text.phrasing import listed
from ..text.report import as_text

NONE_OF_THESE = "showed none of the values of {}"
DISOBEYED = "did not show the {} that was asked for"


def consequences(graph: Graph) -> list[str]:
    """The visible factors that have a visible cause."""
    factors = graph.factors
    visible = (factor for factor in factors.values() if not factor.hidden)
    return [f.name for f in visible if any(not factors[cause].hidden for cause in f.causes)]


def with_visible_causes(graph: Graph, names: Iterable[str]) -> tuple[str, ...]:
    return graph.ordered(n for n in graph.with_ancestors(names) if not graph.factors[n].hidden)


def surveyed_graph(graph: Graph) -> Graph:
    """A factor with no values is there or is not, as the diagram shows it."""
    if not consequences(graph):
        raise CausalError(
            "The graph has no arrows between visible factors, so it has no chances to learn. "
            "Draw what causes what, such as: weather -> umbrella"
        )
    needed = with_visible_causes(graph, consequences(graph))
    return graph.with_values({name: "yes" for name in needed if not graph.factors[name].values})


@dataclass
class Tally:
    graph: Graph
    judge: Judge
    columns: tuple[str, ...] = ()
    """Settled by the first picture: all that the judge can read, with all its causes."""
    counts: Counter[tuple[tuple[str, ...], frozenset[str]]] = field(default_factory=Counter)
    """By the columns' values, and the columns that the judge was unsure of."""
    left_out: Counter[str] = field(default_factory=Counter)
    """By the reason."""
    unreadable: list[str] = field(default_factory=list)
    """A sentence for each file."""

    def add(self, pictures: Iterable[Tensor], asked: Facts | None = None) -> None:
        """`asked` is what a model was told to draw. It stands unless the judge denies it."""
        for seen in read(self.judge, pictures, self.graph):
            self.columns = self.columns or self._readable({*seen, *(asked or ())})
            self._count(seen, asked or {})

    @property
    def counted(self) -> int:
        return self.counts.total()

    @property
    def unsure(self) -> int:
        return sum(count for (_, doubts), count in self.counts.items() if doubts)

    def rates(self, name: str) -> Iterator[tuple[Facts, str, int, Rate]]:
        """For each situation and value: how many were counted as it, and how many surely."""
        causes = [cause for cause in self.columns if cause in self.graph.factors[name].causes]
        groups: dict[tuple[str, ...], Counter[tuple[str, bool]]] = defaultdict(Counter)
        for (values, doubts), count in self.counts.items():
            row = dict(zip(self.columns, values, strict=True))
            is_sure = doubts.isdisjoint([name, *causes])
            groups[tuple(row[cause] for cause in causes)][row[name], is_sure] += count
        values = self.graph.factors[name].values
        for situation, found in sorted(groups.items()):
            unsure = sum(count for (_, is_sure), count in found.items() if not is_sure)
            for value in values[1:] if len(values) == 2 else values:
                rate = Rate(found[value, True], found.total(), unsure)
                counted_as = found[value, True] + found[value, False]
                yield dict(zip(causes, situation, strict=True)), value, counted_as, rate

    def csv(self) -> str:
        if not self.counts:
            reasons = listed(f"{count} {why}" for why, count in self.left_out.items())
            reasons = reasons or " ".join(self.unreadable[:3]).rstrip(".")
            raise CausalError(
                f"No picture could be counted: {reasons or 'there were none'}. Check that the "
                "values' words describe what these pictures show."
            )
        rows: Counter[tuple[str, ...]] = Counter()
        for (values, _), count in self.counts.items():
            rows[values] += count
        first = min(rows)
        for at, name in enumerate(self.columns):
            # A factor with no list of its own takes its values from the table.
            for value in () if self.graph.factors[name].closed else self.graph.factors[name].values:
                if all(row[at] != value for row in rows):
                    rows[(*first[:at], value, *first[at + 1 :])] = 0
        text = io.StringIO()
        heading = min(name for name in COUNT_HEADINGS if not self.graph.find(name))
        lines = [(*self.columns, heading), *((*row, str(rows[row])) for row in sorted(rows))]
        csv.writer(text, lineterminator="\n").writerows(map(as_text, line) for line in lines)
        return text.getvalue()

    def _readable(self, known: set[str]) -> tuple[str, ...]:
        wanted = consequences(self.graph)
        able = [
            name for name in wanted if known.issuperset(with_visible_causes(self.graph, [name]))
        ]
        if not able:
            unread = [name for name in with_visible_causes(self.graph, wanted) if name not in known]
            raise CausalError(
                f"The judge cannot read {listed(unread)}, so no chance can be learnt. Give each "
                "value words that describe it, or use another judge."
            )
        return with_visible_causes(self.graph, able)

    def _count(self, seen: Readings, asked: Mapping[str, str]) -> None:
        """An unsure reading counts as its likeliest value. Dropping it would bias the chances."""
        values, doubts = [], set()
        for name in self.columns:
            if name in asked:
                if name in seen and seen[name].shows(asked[name]) is False:
                    self.left_out[DISOBEYED.format(name)] += 1
                    return
                values.append(self.graph.factors[name].class_of(asked[name]))
                continue
            chances = seen[name].chances
            if sum(chances.values()) <= 1 - SURE:
                self.left_out[NONE_OF_THESE.format(name)] += 1
                return
            values.append(max(chances, key=chances.__getitem__))
            if seen[name].value is None:
                doubts.add(name)
        self.counts[tuple(values), frozenset(doubts)] += 1
