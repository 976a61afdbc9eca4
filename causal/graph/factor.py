"""One variable of a causal diagram, with its values, their words and its rules."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..errors import CausalError, did_you_mean
from ..numeric.ranges import Range, number_text, read_number
from ..numeric.scale import Scale
from ..text.phrasing import excerpt, listed
from ..text.spelling import fold
from .rules import Rule
from .wording import absence_words, default_words, is_absent, is_denial, is_present, other_codes

MAX_VALUES = 100


@dataclass(frozen=True)
class Factor:
    name: str
    values: tuple[str, ...] = ()
    hidden: bool = False
    causes: tuple[str, ...] = ()
    partners: tuple[str, ...] = ()
    """The factors joined to this one by `<->`."""
    wording: Mapping[str, str] = field(default_factory=dict)
    rules: tuple[Rule, ...] = ()
    closed: bool = False
    """Whether `values` is the whole list. If not, it grows with every value that is named."""
    negatives: Mapping[str, str] = field(default_factory=dict)
    """The words that the artist gave values for the negative prompt."""
    questions: Mapping[str, str] = field(default_factory=dict)
    """The artist's own questions for a judge, by the value that a yes stands for."""
    scale: Scale | None = None
    """If it is a number. Facts then give the number, and `values` names its intervals."""
    instructions: Mapping[str, str] = field(default_factory=dict)
    """The artist's own sentence for a change to each value, such as "Make it rain"."""
    subject: str = ""
    """Whom it belongs to, such as "the man on the left", if not to the whole picture."""

    @property
    def own_texts(self) -> tuple[dict[str, str], ...]:
        """All that the artist wrote about its values."""
        return tuple(map(dict, (self.wording, self.negatives, self.questions, self.instructions)))

    def words(self, value: str) -> str:
        """What a prompt says for a value. An absence has no words."""
        value = self.find(value) or value
        if self.scale:
            named = f"{self.name.replace('_', ' ')} {self.scale.said(value)}"
            return self.scale.filled(value) or named
        if value not in self.wording:
            return default_words(self.name, value, self.values, closed=self.closed)
        words = self.wording[value]
        return (
            "" if is_denial(words) and is_absent(value, self.values, closed=self.closed) else words
        )

    def short_words(self, value: str) -> str:
        """For the middle of a phrase, where a bare value needs no name: "a 30 year old"."""
        value, words = self.find(value) or value, self.words(value)
        if self.scale:
            return words if self.scale.words else self.scale.said(value)
        is_bare = words and value not in self.wording and not is_present(value, self.values)
        return value if is_bare else words

    def negative_words(self, value: str) -> list[str]:
        """What to steer away from: its own negative words, or for an absence the other values'."""
        if own := self.negatives.get(self.find(value) or value):
            return [own]
        if self.words(value):
            return []
        others = list(filter(None, map(self.words, self.values)))
        return others or absence_words(self.name, value)

    def find(self, value: str) -> str | None:
        """The value as this factor spells it."""
        if self.scale is None:
            return self._spellings.get(fold(value)) or self._codes.get(fold(value))
        if (number := self.scale.number(value)) is not None:
            return number_text(number)
        asked = Range.read(fold(value))
        return self._spellings.get(self.scale.name_of(asked)) if asked else None

    def class_of(self, value: str) -> str:
        """Which of `values` it counts as: itself, or for a number its interval."""
        return self.scale.interval_of(value) if self.scale else value

    def example_of(self, value: str, was: str | None = None) -> str:
        """What a picture is asked to show for one of `values`: itself, or a number inside it."""
        return self.scale.number_in(value, was) if self.scale else value

    def spell(self, value: str, place: str) -> str:
        """Like `find`, but a new value is kept if the list is open and refused if it is closed."""
        found = self.find(value)
        if found is None and self.scale:
            raise CausalError(f"{place}: {self._not_on_scale(self.scale, value)}")
        if found is None and self.closed:
            raise CausalError(
                f'{place}: "{value}" is not a value of {self.name}, which has '
                f"{listed(self.values)}.{did_you_mean(value, self.values)} "
                "Use one of those, or declare it among the factor's values."
            )
        return found or value

    def with_values(self, named: Iterable[str]) -> "Factor":
        """The factor with these values too. Naming `yes` or `no` brings the other."""
        spellings = dict(self._spellings)
        for value in named:
            spellings.setdefault(fold(value), value)
        if self.closed or len(spellings) == len(self.values):
            return self
        if spellings.keys() <= {"yes", "no"}:
            spellings = {"no": "no", "yes": "yes"} | spellings
        check_value_count(self.name, len(spellings))
        return replace(self, values=tuple(spellings[key] for key in sorted(spellings)))

    def _not_on_scale(self, scale: Scale, value: str) -> str:
        runs = f"{self.name} is a number from {scale.low:f} to {scale.high:f}"
        if read_number(value) is not None:
            return f"{runs}, so it cannot be {excerpt(value)}. Correct that, or widen the range."
        if Range.read(fold(value)):
            return (
                f'"{excerpt(value)}" is not one of the intervals of {self.name}, which are '
                f"{listed(self.values)}. Give a number or one of those, or state bins in the graph."
            )
        return (
            f'{runs}, and "{excerpt(value)}" is not a plain number. Write digits and a point alone.'
        )

    @cached_property
    def _codes(self) -> dict[str, str]:
        return other_codes(self.values)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {fold(value): value for value in self.values}


def check_value_count(name: str, count: int) -> None:
    if count > MAX_VALUES:
        raise CausalError(
            f"{name} has more than {MAX_VALUES} values. Group them into a few, such as "
            "young and old, or declare numbers as a range, such as age: 18..90"
        )
