"""Counts what a judge sees in a survey's pictures, as a table of chances and as a report."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from torch import Tensor

from ..errors import CausalError
from ..graph import Facts, Graph, facts_text
from ..inference.tables.header import COUNT_HEADINGS
from ..judging.judge import SURE, Judge, Readings
from ..judging.questions import read_factors
from ..metrics.rates import Rate
from ..text.phrasing import join_and, pluralize
from ..text.report import Report, escape_formula, heading, paragraph, table, warning

_MAX_REPORT_ROWS = 200
_MAX_UNSURE_SHARE = 0.2  # Of the pictures, before the report warns.


def consequences(graph: Graph) -> list[str]:
    """Return the visible factors that have a visible cause."""
    visible = {name: factor for name, factor in graph.factors.items() if not factor.hidden}
    return [name for name, factor in visible.items() if visible.keys() & factor.causes]


def with_visible_causes(graph: Graph, names: Iterable[str]) -> tuple[str, ...]:
    """Return these factors and their visible ancestors, in the graph's order."""
    return graph.ordered(n for n in graph.with_ancestors(names) if not graph.factors[n].hidden)


def surveyed_graph(graph: Graph) -> Graph:
    """Check that a graph has chances to learn, and make factors with no values yes or no."""
    if not consequences(graph):
        raise CausalError(
            "The graph has no arrows between visible factors, so it has no chances to learn. "
            "Draw what causes what, such as: weather -> umbrella"
        )
    needed = with_visible_causes(graph, consequences(graph))
    return graph.with_values({name: "yes" for name in needed if not graph.factors[name].values})


class Tally:
    """The running counts of a survey."""

    def __init__(self, graph: Graph, judge: Judge) -> None:
        self.graph, self.judge = graph, judge
        self.columns: tuple[str, ...] = ()  # The factors that the judge reads in the first picture.
        # By the columns' values, and the set of columns that the judge was unsure of.
        self.counts = Counter[tuple[tuple[str, ...], frozenset[str]]]()
        self.left_out = Counter[str]()  # By the reason.
        self.unreadable: list[str] = []  # A sentence for each file.

    def add(self, pictures: Iterable[Tensor], asked: Facts) -> None:
        """Count pictures. `asked` is what a model was told to draw, and stands unless denied."""
        for seen in read_factors(self.judge, pictures, self.graph):
            self.columns = self.columns or self._learnable_columns({*seen, *asked})
            self._count(seen, asked)

    def csv(self) -> str:
        """Return the counts as a table that `read_table` takes."""
        if not self.counts:
            reasons = join_and(f"{count} {why}" for why, count in self.left_out.items())
            reasons = reasons or " ".join(self.unreadable[:3]).rstrip(".")
            raise CausalError(
                f"No picture could be counted: {reasons or 'there were none'}. Check that the "
                "values' words describe what these pictures show."
            )
        rows = Counter(values for values, _ in self.counts.elements())
        first = min(rows)
        for at, name in enumerate(self.columns):
            # A factor with no list of its own takes its values from the table, so all must appear.
            for value in () if self.graph.factors[name].closed else self.graph.factors[name].values:
                if all(row[at] != value for row in rows):
                    rows[(*first[:at], value, *first[at + 1 :])] = 0
        header = *self.columns, min(name for name in COUNT_HEADINGS if not self.graph.find(name))
        lines, text = [header, *((*row, str(rows[row])) for row in sorted(rows))], io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(map(escape_formula, line) for line in lines)
        return text.getvalue()

    def report(self, *, from_model: bool) -> Report:
        """Return the chances with their intervals, and warnings about what was left out."""
        wanted, kept = consequences(self.graph), self.counts.total()
        rows = [row for name in wanted if name in self.columns for row in self._chance_rows(name)]
        total = kept + self.left_out.total() + len(self.unreadable)
        unsure = sum(count for (_, doubts), count in self.counts.items() if doubts)
        warnings = [
            f"Left out: {pluralize(n, 'picture')} {why}." for why, n in self.left_out.items()
        ]
        warnings += [f"Left out: {why}" for why in self.unreadable[:_MAX_REPORT_ROWS]]
        if unread := join_and(name for name in wanted if name not in self.columns):
            warnings.append(f"Nothing was learnt of {unread}: the judge cannot read it or a cause.")
        if unsure > _MAX_UNSURE_SHARE * kept:
            warnings.append(
                "The judge was often unsure. Give the values plainer words, or a question."
            )
        note = "An unsure picture counts as its likeliest value, and widens the interval both ways."
        if from_model:
            note += " The causes were asked for equally often, so state them in an edit's facts."
        if len(rows) > _MAX_REPORT_ROWS:
            note += f" {len(rows) - _MAX_REPORT_ROWS} more chances are in the table."
        header = ("Outcome", "When", "Chance", "95% interval", "Pictures", "Unsure")
        return Report(
            heading(f"{kept:,} of {pluralize(total, 'picture')} counted, {unsure:,} unsure"),
            *map(warning, warnings),
            table(header, rows[:_MAX_REPORT_ROWS]),
            paragraph(note),
        )

    def _learnable_columns(self, known: set[str]) -> tuple[str, ...]:
        graph, wanted = self.graph, consequences(self.graph)
        learnable = [
            name for name in wanted if known.issuperset(with_visible_causes(graph, [name]))
        ]
        if not learnable:
            unread = [name for name in with_visible_causes(graph, wanted) if name not in known]
            raise CausalError(
                f"The judge cannot read {join_and(unread)}, so no chance can be learnt. Give each "
                "value words that describe it, or use another judge."
            )
        return with_visible_causes(graph, learnable)

    def _count(self, seen: Readings, asked: Facts) -> None:
        """An unsure reading counts as its likeliest value. Dropping it would bias the chances."""
        values, doubts = [], set()
        for name in self.columns:
            if name in asked:
                if name in seen and seen[name].shows(asked[name]) is False:
                    self.left_out[f"did not show the {name} that was asked for"] += 1
                    return
                values.append(self.graph.factors[name].class_of(asked[name]))
                continue
            chances = seen[name].chances
            if sum(chances.values()) <= 1 - SURE:
                self.left_out[f"showed none of the values of {name}"] += 1
                return
            values.append(max(chances, key=chances.__getitem__))
            if seen[name].value is None:
                doubts.add(name)
        self.counts[tuple(values), frozenset(doubts)] += 1

    def _chance_rows(self, name: str) -> Iterator[tuple[object, ...]]:
        """Yield a row of the report for each setting of a factor's causes, and each value."""
        factor = self.graph.factors[name]
        causes = [cause for cause in self.columns if cause in factor.causes]
        groups: dict[tuple[str, ...], Counter[tuple[str, bool]]] = defaultdict(Counter)
        for (values, doubts), count in self.counts.items():
            row = dict(zip(self.columns, values, strict=True))
            is_sure = doubts.isdisjoint([name, *causes])
            groups[tuple(row[cause] for cause in causes)][row[name], is_sure] += count
        for setting, found in sorted(groups.items()):
            when, total = facts_text(dict(zip(causes, setting, strict=True))), found.total()
            unsure = sum(count for (_, is_sure), count in found.items() if not is_sure)
            for value in factor.values[1:] if len(factor.values) == 2 else factor.values:
                count = found[value, True] + found[value, False]
                low, high = Rate(found[value, True], total, unsure).interval
                chance, interval = f"{count / total:.0%}", f"{low:.0%} to {high:.0%}"
                yield f"{name} = {value}", when, chance, interval, f"{count} of {total}", unsure
