"""The interface of a judge, which reads factors from pictures, and the thresholds of judging."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import groupby
from typing import NamedTuple, Protocol, runtime_checkable

import torch
from torch import Tensor

from ..errors import CausalError
from ..numeric import PLACEHOLDER, Scale, number_text
from ..pictures.colour import to_rgb
from ..pictures.places import Rect

SURE = 0.8  # A judge is believed when a chance is at least this, or at most 1 less this.

Question = Mapping[str, str]  # one factor's values, each with the words that describe it


@dataclass(frozen=True)
class Tuning:
    """Empirical thresholds. Check a change with the benchmarks `verdicts` and `strays`."""

    number_tolerance: float = 0.1  # a measured number passes within this share of its range
    blank_range: float = 2.5 / 255  # a picture whose pixels span less shows no value at all

    # Comparing a photograph's edit with its source. Rises and falls are in log odds.
    confirming_rise: float = 1.5  # from here on, a change was made
    min_rise: float = 1.0  # below this, it was not
    degree_rise: float = 0.5  # both of those, for a number or for more or less of something
    min_log_odds: float = -4.0  # of the new value; below this, no rise confirms a change
    refuting_fall: float = 4.0  # shows that something which should stay has changed
    missing_chance: float = 0.03  # below this, a faint consequence is missing
    close_up_share: float = 0.3  # a change that takes less of the picture is also seen cropped

    # Shadows, reflections and light. Amounts are in log light; check with the benchmark `effects`.
    changed_light: float = 0.1  # beyond the editor's noise, from which a cell has changed
    usual_cast: float = 0.04  # the most of a change in brightness that is put down to the editor
    changed_place: float = 0.15  # share of a place's cells, from which something is new there
    min_beside: float = 0.2  # with less of its place beside its thing, all of it is measured
    outline_gone: float = 0.3  # share of an effect's edges that must go
    lost_beside: float = 0.06  # with no place, the edges that must go, as a share of the thing's
    emptied_part: float = 0.75  # the same where a dent or a distortion lies inside that box
    same_reflection: float = 0.42  # correlation of a reflection's edges with its thing's
    least_followed: float = 0.1  # of what passes; with less, a planner's yes is not believed
    same_box: float = 0.5  # intersection over union of two boxes around one thing
    same_face: float = 0.7  # correlation of a face's features
    light_followed: float = 0.13  # by which a lamp's surroundings must darken or brighten
    tint_followed: float = 0.2  # share of a lamp's change of colour that they must take
    switched_light: float = 0.3  # by which a lamp itself must darken or brighten
    lamp_range: float = 0.3  # below a lamp's brightest cells, down to which it gives light
    lit_lamp: float = 0.6  # by which a lit lamp outshines its surroundings
    lamp_falloff: float = 0.05  # by which those are brighter near it
    shadow_depth: float = 0.45  # by which a shadow is darker than the ground beside it
    min_shadow: float = 0.25  # its area, as a share of its thing's

    # Stray change: how much of what should have stayed may change.
    allowed_in_small: float = 0.04  # in a small picture
    allowed_in_mask: float = 0.05  # under a mask
    allowed_in_local: float = 0.12  # beside a local change
    allowed_in_wide: float = 0.13  # under a new light
    allowed_recoloured: float = 0.03  # in hue alone

    # Stray change: which cells count. Colours run from 0 to 1, and shares are of the picture.
    plain_change: float = 0.12  # difference in some channel from which a cell plainly changed
    min_chroma: float = 0.07  # a greyer cell has no hue
    same_hue: float = 0.2  # cosine below which two hues differ
    relit_change: float = 0.02  # median change that marks a new light, where words do not say
    redrawn_distance: float = 0.09  # if most patches are this unlike, all was drawn anew
    speck_share: float = 0.025  # a smaller patch in a small picture is ignored
    max_thing_in_small: float = 0.22  # a larger patch there is not taken for the edit itself
    max_thing: float = 0.45  # the same in a photograph


TUNING = Tuning()


class OwnQuestion(dict[str, str]):
    """A `Question` with the artist's own wording, for judges that can be asked in sentences."""

    def __init__(self, words: Question, asked: Mapping[str, str]) -> None:
        super().__init__(words)
        self.asked = asked  # yes-or-no questions, by the value that a yes stands for


class NumberQuestion(NamedTuple):
    """A number for a judge to measure, with its range."""

    low: float
    high: float
    words: str  # with {} for the number, as in "a {} year old"


def number_question(name: str, scale: Scale) -> NumberQuestion:
    """The question for a numeric factor. Its name stands in if it has no words."""
    words = scale.words or f"{name.replace('_', ' ')} {PLACEHOLDER}"
    return NumberQuestion(float(scale.low), float(scale.high), words)


class Judge(Protocol):
    """A model that reads the values of factors from pictures."""

    def weigh(self, pictures: Tensor, questions: Mapping[str, Question]) -> dict[str, Tensor]:
        """For each factor that it can judge, the chance of each value: pictures x values.

        Chances add up to less than 1 where the picture may show none of the values.
        """


@runtime_checkable
class MeasuringJudge(Protocol):
    """A judge that can also read numbers."""

    def measure(
        self, pictures: Tensor, questions: Mapping[str, NumberQuestion]
    ) -> dict[str, Tensor]:
        """For each factor that it can measure, a number for each picture."""


@runtime_checkable
class CaptioningJudge(Protocol):
    """A judge that can also say what a photograph shows."""

    def caption(self, picture: Tensor) -> str:
        """One short sentence, or "" if this judge cannot write."""


@runtime_checkable
class LocatingJudge(Protocol):
    """A judge that can also find things."""

    def locate(self, picture: Tensor, words: str) -> Sequence[Rect]:
        """A box for each such thing, with the one that the words mean first."""


class PatchComparison(NamedTuple):
    """Small maps of the frame, in which a judge compares a photograph with its edit."""

    unlike: Tensor | None = None  # how much what is shown there has changed, from 0
    belongs: Tensor | None = None  # how well the edit's words fit, in sigmas above other words


@runtime_checkable
class ComparingJudge(Protocol):
    """A judge of photographs. Its readings of an edit are weighed against those of the source."""

    def compare(
        self, before: Tensor, after: Tensor, old: Sequence[str], new: Sequence[str]
    ) -> PatchComparison:
        """Compare two lined-up pictures, given the words of what may go and of what may come."""


@dataclass(frozen=True)
class Reading:
    """A judge's chances for the values of one factor in one picture."""

    chances: Mapping[str, float]

    @property
    def value(self) -> str | None:
        """The value that the judge is sure of, if any."""
        return next((value for value, chance in self.chances.items() if chance >= SURE), None)

    def shows(self, value: str) -> bool | None:
        """Whether the picture shows this value, or None if the judge is unsure."""
        chance = self.chances[value]
        return True if chance >= SURE else False if chance <= 1 - SURE else None

    def denies(self, value: str) -> bool:
        """Whether the judge is sure that the picture does not show this value."""
        return value in self.chances and self.shows(value) is False

    def error(self, value: str | None) -> float | None:
        """How far a measured number is from this one. None if either is no number."""
        return None

    def __str__(self) -> str:
        if self.value is not None:
            return self.value
        return "something else" if sum(self.chances.values()) <= 1 - SURE else "unsure"


@dataclass(frozen=True)
class _Measurement(Reading):
    """A number that a judge read. Its chances are those of the scale's intervals."""

    scale: Scale
    number: float | None  # None for a blank picture

    @classmethod
    def of(cls, scale: Scale, number: float | None) -> "_Measurement":
        value = cls({}, scale, number).value
        interval = value and scale.interval_of(value)
        return cls({name: float(name == interval) for name in scale.intervals}, scale, number)

    @property
    def value(self) -> str | None:
        if self.number is None:
            return None
        return number_text(self.scale.rounded(Decimal(self.number)))

    def shows(self, value: str) -> bool:
        if (error := self.error(value)) is None:
            return self.chances.get(value) == 1
        return error <= TUNING.number_tolerance * float(self.scale.high - self.scale.low)

    def denies(self, value: str) -> bool:
        return not self.shows(value)

    def error(self, value: str | None) -> float | None:
        wanted = self.scale.number(value or "")
        return None if wanted is None or self.number is None else abs(self.number - float(wanted))


Readings = Mapping[str, Reading]  # one picture's, without the factors that the judge cannot read


def ask(
    judge: Judge,
    pictures: Iterable[Tensor],
    questions: Mapping[str, Question],
    numbers: Mapping[str, Scale] | None = None,
) -> list[Readings]:
    """Ask the judge about each picture, and check its answers. The pictures may differ in size."""
    readings: list[Readings] = []
    for _, run in groupby(pictures, lambda picture: picture.shape):
        batch, found = to_rgb(torch.stack(list(run))), dict[str, list[Reading]]()
        # A classifier would pick some value even for the black picture of a failed editor.
        is_shown = (batch.amax((1, 2)) - batch.amin((1, 2))).amax(1) > TUNING.blank_range
        weighed = judge.weigh(batch, questions) if questions else {}
        for name in filter(weighed.__contains__, questions):
            found[name] = _read_chances(name, questions[name], weighed[name], is_shown)
        if numbers and isinstance(judge, MeasuringJudge):
            measured = judge.measure(batch, {n: number_question(n, numbers[n]) for n in numbers})
            for name in filter(measured.__contains__, numbers):
                found[name] = _read_numbers(name, numbers[name], measured[name], is_shown)
        readings += [{name: each[at] for name, each in found.items()} for at in range(len(batch))]
    return readings


def _read_chances(name: str, values: Question, answer: Tensor, is_shown: Tensor) -> list[Reading]:
    chances, shape = torch.as_tensor(answer).float().cpu(), (len(is_shown), len(values))
    if chances.shape != shape or not ((chances >= 0).all() and (chances.sum(1) <= 1.01).all()):
        raise CausalError(
            f"The judge's answer about {name} cannot be used. Return chances of {shape[0]} x "
            f"{shape[1]} (pictures x values) that add up to at most 1 for each picture."
        )
    rows = (chances * is_shown[:, None]).tolist()
    return [Reading(dict(zip(values, row, strict=True))) for row in rows]


def _read_numbers(name: str, scale: Scale, answer: Tensor, is_shown: Tensor) -> list[Reading]:
    numbers = torch.as_tensor(answer).cpu().double()
    if numbers.shape != is_shown.shape or not numbers.isfinite().all():
        raise CausalError(
            f"The judge's measurement of {name} cannot be used. Return {len(is_shown)} finite "
            "numbers, one for each picture."
        )
    pairs = zip(numbers.tolist(), is_shown.tolist(), strict=True)
    return [_Measurement.of(scale, number if shown else None) for number, shown in pairs]
