"""Reading factors from pictures. A judge is asked in the graph's own words, and may be unsure."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import groupby
from typing import NamedTuple, Protocol, runtime_checkable

import torch
from torch import Tensor

from ..errors import CausalError
from ..numeric import PLACE, Scale, number_text
from ..pictures.tensors import rgb

SURE = 0.8
"""A judge is believed when it gives a value at least this chance, or at most 1 less this."""

NEAR_ENOUGH = 0.1
"""A measured number passes within this share of its factor's range."""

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


class NumberQuestion(NamedTuple):
    low: float
    high: float
    words: str
    """With `{}` for the number, as in "a {} year old"."""


class Judge(Protocol):
    def weigh(self, pictures: Tensor, questions: Mapping[str, Question]) -> dict[str, Tensor]:
        """For each factor that it can judge, the chance of each value: pictures x values.

        Chances add up to less than 1 where the picture may show none of the values.
        """


@runtime_checkable
class Measures(Protocol):
    """A judge may also read numbers."""

    def measure(
        self, pictures: Tensor, questions: Mapping[str, NumberQuestion]
    ) -> dict[str, Tensor]:
        """For each factor that it can measure, a number for each picture."""


class Look(NamedTuple):
    """What a judge sees in a photograph beside its edit. Each is a small map of the frame."""

    unlike: Tensor | None = None
    """How much what is shown there has changed, from 0."""
    belongs: Tensor | None = None
    """How well the edit's words fit there, in standard deviations above unrelated words."""


@runtime_checkable
class Compares(Protocol):
    """A judge of photographs. Its readings of an edit are weighed against those of the source."""

    def compare(
        self, before: Tensor, after: Tensor, old: Sequence[str], new: Sequence[str]
    ) -> Look:
        """For two lined-up pictures, and the words of what may go and of what may come."""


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

    def denies(self, value: str) -> bool:
        return value in self.chances and self.shows(value) is False

    def error(self, value: str | None) -> float | None:
        """How far a measured number is from this one. None for a list of values."""
        return None

    def __str__(self) -> str:
        if self.value is not None:
            return self.value
        return "something else" if sum(self.chances.values()) <= 1 - SURE else "unsure"


@dataclass(frozen=True)
class Measurement(Reading):
    """A number that a judge read. Its chances are those of the intervals."""

    scale: Scale
    number: float | None
    """None for a blank picture."""

    @classmethod
    def of(cls, scale: Scale, number: float | None) -> "Measurement":
        value = cls({}, scale, number).value
        held = value and scale.interval_of(value)
        return cls({name: float(name == held) for name in scale.intervals}, scale, number)

    @property
    def value(self) -> str | None:
        return (
            None if self.number is None else number_text(self.scale.rounded(Decimal(self.number)))
        )

    def shows(self, value: str) -> bool:
        if (error := self.error(value)) is None:
            return self.chances.get(value) == 1
        return error <= NEAR_ENOUGH * float(self.scale.high - self.scale.low)

    def denies(self, value: str) -> bool:
        return not self.shows(value)

    def error(self, value: str | None) -> float | None:
        wanted = self.scale.number(value or "")
        return None if wanted is None or self.number is None else abs(self.number - float(wanted))


Readings = Mapping[str, Reading]
"""One picture's. A factor that the judge cannot read is absent."""


def ask(
    judge: Judge,
    pictures: Iterable[Tensor],
    questions: Mapping[str, Question],
    numbers: Mapping[str, Scale] | None = None,
) -> list[Readings]:
    """Ask the judge about each picture. They may differ in size."""
    readings: list[Readings] = []
    for _, run in groupby(pictures, lambda picture: picture.shape):
        batch = rgb(torch.stack(list(run)))
        # A classifier would pick some value even for the black picture of a failed editor.
        shows_anything = (batch.amax((1, 2)) - batch.amin((1, 2))).amax(1).cpu() > BLANK
        found = dict(_weighed(judge, batch, questions, shows_anything))
        if numbers and isinstance(judge, Measures):
            found |= _measured(judge, batch, numbers, shows_anything)
        readings += [{name: each[at] for name, each in found.items()} for at in range(len(batch))]
    return readings


_Answers = Iterator[tuple[str, list[Reading]]]


def _weighed(
    judge: Judge, batch: Tensor, questions: Mapping[str, Question], shown: Tensor
) -> _Answers:
    weighed = judge.weigh(batch, questions) if questions else {}
    for name, question in questions.items():
        if name in weighed:
            chances = _chances(name, weighed[name], (len(batch), len(question))) * shown[:, None]
            yield name, [Reading(dict(zip(question, row, strict=True))) for row in chances.tolist()]


def _measured(
    judge: Measures, batch: Tensor, scales: Mapping[str, Scale], shown: Tensor
) -> _Answers:
    questions = {name: number_question(name, scale) for name, scale in scales.items()}
    measured = judge.measure(batch, questions)
    for name in (name for name in scales if name in measured):
        numbers = torch.as_tensor(measured[name]).cpu().double()
        if numbers.shape != shown.shape or not numbers.isfinite().all():
            raise CausalError(
                f"The judge's measurement of {name} cannot be used. Return {len(batch)} finite "
                "numbers, one for each picture."
            )
        pairs = zip(numbers.tolist(), shown.tolist(), strict=True)
        yield name, [Measurement.of(scales[name], n if is_shown else None) for n, is_shown in pairs]


def number_question(name: str, scale: Scale) -> NumberQuestion:
    words = scale.words or f"{name.replace('_', ' ')} {PLACE}"
    return NumberQuestion(float(scale.low), float(scale.high), words)


def _chances(name: str, answer: Tensor, shape: tuple[int, int]) -> Tensor:
    chances = torch.as_tensor(answer).float().cpu()
    if chances.shape != shape or not ((chances >= 0).all() and (chances.sum(1) <= 1.01).all()):
        raise CausalError(
            f"The judge's answer about {name} cannot be used. Return chances of {shape[0]} x "
            f"{shape[1]} (pictures x values) that add up to at most 1 for each picture."
        )
    return chances
