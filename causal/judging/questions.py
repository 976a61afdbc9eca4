"""Asking a judge about a graph's factors, and comparing its answers with the stated facts.

Filling in the facts from the source pictures.
"""

import re
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from ..graph import Factor, Facts, Graph, read_facts
from ..text.phrasing import counted, listed
from ..text.report import Report, table, warning
from .judge import Judge, OwnQuestion, Question, Readings, ask


def read(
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


class Dispute(NamedTuple):
    """A stated fact that the judge is sure a source picture does not show."""

    picture: int
    factor: str
    stated: str
    seen: str

    def warning(self, where: str = "") -> str:
        return (
            f"The facts say {self.factor} = {self.stated}, but the judge sees {self.seen}{where}. "
            "The facts are used as typed; correct them if they were written for another picture."
        )


def disputes_in(warnings: Iterable[str]) -> list[str]:
    """The first sentence of each `Dispute.warning`. Manifests hold disputes in no other form."""
    found = (re.match(r"(The facts say .+, but the judge sees .+?)\. The", w) for w in warnings)
    return [each[1] for each in found if each]


def sure_facts(seen: Readings) -> dict[str, str]:
    return {name: each.value for name, each in seen.items() if each.value is not None}


def find_disputes(picture: int, seen: Readings, facts: Facts) -> list[Dispute]:
    return [
        Dispute(picture, name, value, seen[name].value or "something else")
        for name, value in facts.items()
        if name in seen and seen[name].denies(value)
    ]


def dispute_warnings(disputes: Iterable[Dispute]) -> list[str]:
    pictures: dict[Dispute, list[str]] = {}
    for dispute in dict.fromkeys(disputes):
        pictures.setdefault(dispute._replace(picture=0), []).append(str(dispute.picture + 1))
    return [
        each.warning(f" in {counted(len(numbers), 'source picture')} (number {listed(numbers)})")
        for each, numbers in pictures.items()
    ]


def disagreements(readings: Sequence[Readings], facts: Sequence[Facts]) -> list[str]:
    """Warnings for these pictures, in order."""
    pairs = enumerate(zip(readings, facts, strict=True))
    return dispute_warnings(each for at, pair in pairs for each in find_disputes(at, *pair))


@dataclass(frozen=True)
class ReadFacts:
    visible: tuple[str, ...]
    typed: Facts
    readings: Sequence[Readings]

    @property
    def facts(self) -> list[dict[str, str]]:
        """For each picture, what the judge is sure of. Typed facts win."""
        return [sure_facts(seen) | dict(self.typed) for seen in self.readings]

    def report(self) -> Report:
        def said(name: str, seen: Readings) -> str:
            if name in self.typed:
                return f"{name}: {self.typed[name]} (typed)"
            return f"{name}: {seen.get(name, 'not checked')}"

        lines = (", ".join(said(name, seen) for name in self.visible) for seen in self.readings)
        objections = disagreements(self.readings, [self.typed] * len(self.readings))
        return Report(*map(warning, objections), table(("Picture", "Facts"), enumerate(lines, 1)))

    def __str__(self) -> str:
        return f"Facts read from {counted(len(self.readings), 'picture')}"


def read_pictures(
    graph: Graph, judge: Judge, pictures: Iterable[Tensor], typed: str = ""
) -> ReadFacts:
    stated = read_facts(typed, graph, "Facts")
    visible = tuple(name for name, factor in graph.factors.items() if not factor.hidden)
    return ReadFacts(visible, stated, read(judge, pictures, graph.with_values(stated)))
