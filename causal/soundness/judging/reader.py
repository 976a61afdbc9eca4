"""Filling in the facts from the source pictures."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from torch import Tensor

from ...graph import Facts, Graph, read_facts
from ...text.phrasing import counted
from ...text.report import Report, table, warning
from .judge import Judge, Readings
from .questions import disagreements, read, sure_facts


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
