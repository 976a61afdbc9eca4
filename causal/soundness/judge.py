"""Reading factors from pictures. A judge is asked in the graph's own words, and may be unsure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from torch import Tensor

from ..pictures import rgb
from ..report import counted

if TYPE_CHECKING:  # Models load, and sample, without the graph libraries.
    from ..graph import Graph

SURE = 0.8
"""A judge is believed when it gives a value at least this chance, or at most 1 less this."""

Question = Mapping[str, str]
"""One factor's values, each with the words that describe it."""


class Judge(Protocol):
    def weigh(self, pictures: Tensor, questions: Mapping[str, Question]) -> dict[str, Tensor]:
        """For each factor that it can judge, the chance of each value: pictures x values.

        Chances add up to less than 1 where the picture may show none of the values.
        """


@dataclass(frozen=True)
class Reading:
    """What a judge makes of one factor in one picture."""

    chances: Mapping[str, float]

    @property
    def value(self) -> str | None:
        """None when unsure."""
        return next((value for value, chance in self.chances.items() if chance >= SURE), None)

    def shows(self, value: str) -> bool | None:
        """None when unsure."""
        chance = self.chances[value]
        return True if chance >= SURE else False if chance <= 1 - SURE else None

    def __str__(self) -> str:
        if self.value is not None:
            return self.value
        return "something else" if sum(self.chances.values()) <= 1 - SURE else "unsure"


Readings = Mapping[str, Reading]
"""One picture's. A factor that the judge cannot read is absent."""


def read(judge: Judge, pictures: Tensor, graph: "Graph") -> list[Readings]:
    """Ask about every visible factor that has values."""
    questions = {
        name: {value: factor.words(value) for value in factor.values}
        for name, factor in graph.factors.items()
        if factor.values and not factor.hidden
    }
    weighed = judge.weigh(rgb(pictures), questions)
    answers = {name: chances.tolist() for name, chances in weighed.items()}
    return [
        {
            name: Reading(dict(zip(question, answers[name][at], strict=True)))
            for name, question in questions.items()
            if name in answers
        }
        for at in range(len(pictures))
    ]


def disagreements(readings: Sequence[Readings], facts: Sequence[Mapping[str, str]]) -> list[str]:
    """A sentence for each stated fact that the judge is sure a source picture does not show."""
    pictures: dict[tuple[str, str, str], list[int]] = {}
    for number, (seen, stated) in enumerate(zip(readings, facts, strict=True), 1):
        for name, value in stated.items():
            if name in seen and value in seen[name].chances and seen[name].shows(value) is False:
                instead = seen[name].value or "something else"
                pictures.setdefault((name, value, instead), []).append(number)
    return [
        f"The facts say {name} = {value}, but the judge sees {instead} in "
        f"{counted(len(numbers), 'source picture')} (number {', '.join(map(str, numbers))}). "
        "The facts are used as typed; correct them if they were written for another picture."
        for (name, value, instead), numbers in pictures.items()
    ]
