"""One variable of a causal diagram, with its values, their words and its rules.

Words for a value that the artist gave none: `long` for shadows reads "long shadows".
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..errors import CausalError, did_you_mean
from ..numeric import Range, Scale, number_text, read_number
from ..text.phrasing import excerpt, fold, listed
from .names import without_article
from .rules import Rule

OPPOSITES = (
    ("yes", "no"),
    ("on", "off"),
    ("true", "false"),
    ("present", "absent"),
    ("with", "without"),
    ("y", "n"),
    ("1", "0"),
    ("1", "-1"),
    ("+1", "-1"),
)
"""Ways to code that something is there, and that it is not."""
_CODES = (
    ("yes", "y", "1", "+1", "true", "wahr", "vrai", "verdadero", "vero", "verdadeiro", "waar"),
    ("no", "n", "0", "-1", "false", "falsch", "faux", "falso", "onwaar"),
)
"""Spreadsheets save TRUE and FALSE in their user's language."""

_DENIAL = re.compile(r"(?:no|without|not) [^,]+", re.IGNORECASE)
_CATEGORY = re.compile(
    r"(?:.* )?(?:weather|time|day|season|era|year|age|gender|sex|place|location|setting|scene|"
    r"surroundings|sport|activity|action|job|gear|pet|animal|species|drink|food|vehicle|object|"
    r"item|subject|person|type|kind|class|category)"
)
"""Factors whose values say what they are of: "rainy", "winter", "skiing"."""
_QUALITY = re.compile(
    r"(?:.*[ -])?(?:red|orange|yellow|green|blue|purple|pink|brown|black|white|gr[ae]y|golden|"
    r"dark|light|bright|dim|pale|long|short|tall|big|small|large|thin|thick|wide|narrow|high|low|"
    r"medium|soft|hard|sharp|heavy|strong|weak|hot|cold|warm|cool|mild|wet|dry|full|empty|open|"
    r"closed|new|clear|clean|dirty|good|bad|fine|normal|early|late|few|many|some|other)"
)
"""Values that could be said of anything."""


def yes_and_no(values: Sequence[str]) -> tuple[str, str] | None:
    """The two values, if they say that something is there and that it is not."""
    spellings = {fold(value): value for value in values}
    pair = next((pair for pair in OPPOSITES if spellings.keys() == set(pair)), None)
    return pair and (spellings[pair[0]], spellings[pair[1]])


def other_codes(values: Sequence[str]) -> dict[str, str]:
    """For two values that say yes and no, the other ways in which files say so.

    Beside a value that is a number, another number is a third value.
    """
    pair = yes_and_no(values)
    if pair is None:
        return {}
    codes = {code: value for each, value in zip(_CODES, pair, strict=True) for code in each}
    return {code: v for code, v in codes.items() if code.isalpha() or pair[0].isalpha()}


def is_present(value: str, values: Sequence[str]) -> bool:
    """Whether a value only says that its factor is there."""
    pair = yes_and_no(values)
    return fold(value) in ("yes", "true", "present") or (pair is not None and pair[0] == value)


def is_absent(value: str, values: Sequence[str], *, closed: bool) -> bool:
    """An open list of two numbers may have more, so there 0 and -1 count only beside 1."""
    key, pair = fold(value), yes_and_no(values)
    if key in ("no", "none", "nothing", "absent") or (pair is not None and pair[1] == value):
        return True
    if key in ("off", "false"):
        return len(values) <= 2
    return closed and len(values) == 2 and (key == "0" or (key == "-1" and "0" not in values))


def is_denial(words: str) -> bool:
    """Whether words only say what is not there, as "no umbrella" does."""
    return bool(_DENIAL.fullmatch(words))


def default_words(name: str, value: str, values: Sequence[str], *, closed: bool) -> str:
    key, thing = fold(value), without_article(name.replace("_", " "))
    if is_absent(value, values, closed=closed):
        return ""
    if key == "yes":
        return name
    if key in ("on", "off"):
        return f"{thing} {key}"
    if is_present(value, values):
        return thing
    if not re.search(r"[^\W\d_]{2}", value) and value.isascii():  # A number or a letter.
        return f"{thing} {value}"
    return f"{value} {thing}" if _needs_name(fold(thing), key) else value


def absence_words(name: str, value: str) -> list[str]:
    """What an absence is the absence of, when the factor has no other value to say it."""
    opposite = next((yes for yes, no in OPPOSITES if no == fold(value)), "yes")
    is_coded = is_absent(value, [value], closed=False)
    return [default_words(name, opposite, [opposite], closed=False)] if is_coded else []


def _needs_name(name: str, value: str) -> bool:
    is_a_word = re.fullmatch(r"[^\W\d_][^\d]{2,}", name)
    if not is_a_word or name.rstrip("s") in value or set(name.split()) & set(value.split()):
        return False
    if _QUALITY.fullmatch(value) and value == without_article(value):
        return True
    return value.isascii() and " " not in value and not _CATEGORY.fullmatch(name)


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
