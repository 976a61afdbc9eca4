"""Reading a graph's factors from pictures, and comparing them with the facts that were stated."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from ..graph import Factor, Facts, Graph, read_facts
from ..text.phrasing import join_and, pluralize
from ..text.report import Report, table, warning
from .judge import Judge, OwnQuestion, Question, Readings, ask


def read_factors(
    judge: Judge, pictures: Iterable[Tensor], graph: Graph, names: Container[str] | None = None
) -> list[Readings]:
    """Ask about every visible factor that has values, or about those of them that are named."""
    visible = [f for f in graph.factors.values() if f.values and not f.hidden]
    visible = [factor for factor in visible if names is None or factor.name in names]
    questions = {factor.name: _question(factor) for factor in visible if not factor.scale}
    return ask(judge, pictures, questions, {f.name: f.scale for f in visible if f.scale})


def _question(factor: Factor) -> Question:
    words = {value: factor.words(value) for value in factor.values}
    return OwnQuestion(words, factor.questions) if factor.questions else words


def sure_facts(seen: Readings) -> dict[str, str]:
    """The values that the judge is sure of, by factor."""
    return {name: each.value for name, each in seen.items() if each.value is not None}


class Dispute(NamedTuple):
    """A stated fact that the judge is sure a source picture does not show."""

    picture: int
    factor: str
    stated: str
    seen: str

    def warning(self, where: str = "") -> str:
        """The warning for the user. `where` may name the pictures."""
        return (
            f"The facts say {self.factor} = {self.stated}, but the judge sees {self.seen}{where}. "
            "The facts are used as typed; correct them if they were written for another picture."
        )


def find_disputes(picture: int, seen: Readings, facts: Facts) -> list[Dispute]:
    """The facts of this picture that its readings deny."""
    denied = (name for name in facts if name in seen and seen[name].denies(facts[name]))
    return [Dispute(picture, n, facts[n], seen[n].value or "something else") for n in denied]


def dispute_warnings(disputes: Iterable[Dispute]) -> list[str]:
    """One warning for each distinct dispute, which lists the pictures that have it."""
    pictures: dict[Dispute, list[str]] = {}
    for dispute in dict.fromkeys(disputes):
        pictures.setdefault(dispute._replace(picture=0), []).append(str(dispute.picture + 1))
    return [
        each.warning(
            f" in {pluralize(len(numbers), 'source picture')} (number {join_and(numbers)})"
        )
        for each, numbers in pictures.items()
    ]


def disagreements(readings: Sequence[Readings], facts: Sequence[Facts]) -> list[str]:
    """The warnings for all disputes, given each picture's readings and facts."""
    pairs = enumerate(zip(readings, facts, strict=True))
    return dispute_warnings(each for at, pair in pairs for each in find_disputes(at, *pair))


@dataclass(frozen=True)
class FactsRead:
    """What a judge read from some pictures, with the facts that the user typed for them all."""

    visible: tuple[str, ...]  # the names of the factors
    typed: Facts
    readings: Sequence[Readings]

    @property
    def facts(self) -> list[dict[str, str]]:
        """For each picture, what the judge is sure of. Typed facts win."""
        return [sure_facts(seen) | dict(self.typed) for seen in self.readings]

    def report(self) -> Report:
        """A table of each picture's facts, under a warning for each dispute."""
        typed = {name: f"{value} (typed)" for name, value in self.typed.items()}
        rows = [
            ", ".join(f"{n}: {typed.get(n, seen.get(n, 'not checked'))}" for n in self.visible)
            for seen in self.readings
        ]
        objections = disagreements(self.readings, [self.typed] * len(self.readings))
        return Report(*map(warning, objections), table(("Picture", "Facts"), enumerate(rows, 1)))

    def __str__(self) -> str:
        return f"Facts read from {pluralize(len(self.readings), 'picture')}"


def read_picture_facts(
    graph: Graph, judge: Judge, pictures: Iterable[Tensor], typed: str = ""
) -> FactsRead:
    """Have the judge read every visible factor. `typed` is the text of the facts already known."""
    stated = read_facts(typed, graph, "Facts")
    visible = tuple(name for name, factor in graph.factors.items() if not factor.hidden)
    return FactsRead(visible, stated, read_factors(judge, pictures, graph.with_values(stated)))
