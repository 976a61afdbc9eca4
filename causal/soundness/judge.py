"""Reading factors from pictures. A judge is asked in the graph's own words, and may be unsure."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Protocol

import torch
from torch import Tensor

from ..errors import CausalError
from ..pictures.tensors import rgb

SURE = 0.8
"""A judge is believed when it gives a value at least this chance, or at most 1 less this."""

BLANK = 2.5 / 255
"""A picture whose pixels all lie this close together shows no value of any factor."""

Question = Mapping[str, str]
"""One factor's values, each with the words that describe it."""


class OwnQuestion(dict[str, str]):
    """A `Question` with the artist's own wording, for judges that can be asked in sentences."""

    def __init__(self, words: Question, asked: Mapping[str, str]) -> None:
        super().__init__(words)
        self.asked = asked
        """Yes-or-no questions, by the value that a yes stands for."""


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


def ask(
    judge: Judge, pictures: Iterable[Tensor], questions: Mapping[str, Question]
) -> list[Readings]:
    """Ask the judge about each picture. They may differ in size."""
    batches = (rgb(torch.stack(list(run))) for _, run in groupby(pictures, lambda p: p.shape))
    return [seen for batch in batches for seen in _read_batch(judge, batch, questions)]


def _read_batch(judge: Judge, batch: Tensor, questions: Mapping[str, Question]) -> list[Readings]:
    weighed = judge.weigh(batch, questions)
    # A classifier would pick some value even for the black picture that a failed editor returns.
    shows_anything = (batch.amax((1, 2)) - batch.amin((1, 2))).amax(1, keepdim=True) > BLANK
    answers = {
        name: (_chances(name, weighed[name], (len(batch), len(question))) * shows_anything).tolist()
        for name, question in questions.items()
        if name in weighed
    }
    return [
        {
            name: Reading(dict(zip(questions[name], chances[at], strict=True)))
            for name, chances in answers.items()
        }
        for at in range(len(batch))
    ]


def _chances(name: str, answer: Tensor, shape: tuple[int, int]) -> Tensor:
    chances = torch.as_tensor(answer).float().cpu()
    if chances.shape != shape or not ((chances >= 0).all() and (chances.sum(1) <= 1.01).all()):
        raise CausalError(
            f"The judge's answer about {name} cannot be used. Return chances of {shape[0]} x "
            f"{shape[1]} (pictures x values) that add up to at most 1 for each picture."
        )
    return chances
