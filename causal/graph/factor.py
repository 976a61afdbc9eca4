"""One variable of a causal graph: its values, their words for prompts, and its rules."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..errors import CausalError, did_you_mean
from ..numeric import PLACEHOLDER, Range, Scale, number_text, read_number
from ..text.phrasing import excerpt, fold, indefinite_article, join_and, without_article

MAX_VALUES = 100
TOLERANCE = 1e-9  # chances that differ by no more than this are equal
CHANCE_WORDS = {"usually": 0.9, "sometimes": 0.5, "rarely": 0.1}
BRINGS = "brings"
ENDS = "ends"
MAY_BRING = "may bring"

# Pairs of values that say that something is there, and that it is not.
YES_NO_PAIRS = (
    *(("yes", "no"), ("on", "off"), ("true", "false"), ("present", "absent"), ("with", "without")),
    *(("y", "n"), ("1", "0"), ("1", "-1"), ("+1", "-1")),
)
# How files code yes and no. Spreadsheets save TRUE and FALSE in their user's language.
_YES_NO_CODES = (
    ("yes", "y", "1", "+1", "true", "wahr", "vrai", "verdadero", "vero", "verdadeiro", "waar"),
    ("no", "n", "0", "-1", "false", "falsch", "faux", "falso", "onwaar"),
)
_DENIAL = re.compile(r"(?:no|without|not) [^,]+", re.IGNORECASE)
# Factors whose values make sense without the factor's name: "rainy", "winter", "skiing".
_CATEGORY = re.compile(
    r"(?:.* )?(?:weather|time|day|season|era|year|age|gender|sex|place|location|setting|scene|"
    r"surroundings|sport|activity|action|job|gear|pet|animal|species|drink|food|vehicle|object|"
    r"item|subject|person|type|kind|class|category)"
)
# Values that could describe anything, and so always need the factor's name.
_ADJECTIVE = re.compile(
    r"(?:.*[ -])?(?:red|orange|yellow|green|blue|purple|pink|brown|black|white|gr[ae]y|golden|"
    r"dark|light|bright|dim|pale|long|short|tall|big|small|large|thin|thick|wide|narrow|high|low|"
    r"medium|soft|hard|sharp|heavy|strong|weak|hot|cold|warm|cool|mild|wet|dry|full|empty|open|"
    r"closed|new|clear|clean|dirty|good|bad|fine|normal|early|late|few|many|some|other)"
)


@dataclass(frozen=True)
class Rule:
    """The chance of one value of a factor, when each cause in `conditions` has a listed value."""

    value: str
    chance: float = 1.0
    word: str = ""  # the key of CHANCE_WORDS that gave the chance, if one did
    conditions: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    location: str = field(default="", compare=False)
    negated: frozenset[str] = frozenset()  # causes that must have none of their listed values
    locations: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    compared: frozenset[str] = field(default=frozenset(), compare=False)  # names beside < or >
    verb: str = ""  # BRINGS, ENDS or MAY_BRING, if any; `chance` is then the chance that it acts

    def allows(self, cause: str, value: str | None) -> bool:
        """Return whether the conditions allow this value of a cause. None is an unnamed value."""
        listed = self.conditions.get(cause)
        return listed is None or (value in listed) != (cause in self.negated)

    def holds(self, known: Mapping[str, str]) -> bool | None:
        """Return whether the conditions hold, or None if that depends on an unknown cause."""
        if not all(self.allows(cause, known[cause]) for cause in self.conditions if cause in known):
            return False
        return self.conditions.keys() <= known.keys() or None

    def is_narrower_than(self, other: "Rule") -> bool:
        """Return whether `other` holds wherever this rule does, and in other situations too."""
        return self._implies(other) and not other._implies(self)

    def has_conditions_of(self, other: "Rule") -> bool:
        """Return whether both rules have the same conditions."""
        return (self.conditions, self.negated) == (other.conditions, other.negated)

    def location_of(self, word: str) -> str:
        """Return where a name or a value of the rule was typed, or else where the rule was."""
        return self.locations.get(fold(word), self.location)

    def _implies(self, other: "Rule") -> bool:
        return self.conditions.keys() >= other.conditions.keys() and all(
            cause in other.negated and set(values).issubset(self.conditions[cause])
            if cause in self.negated
            else all(other.allows(cause, value) for value in self.conditions[cause])
            for cause, values in other.conditions.items()
        )


@dataclass(frozen=True)
class Factor:
    """A variable of a causal graph, such as the weather. The mappings are keyed by its values."""

    name: str
    values: tuple[str, ...] = ()
    hidden: bool = False  # no picture shows it
    causes: tuple[str, ...] = ()
    partners: tuple[str, ...] = ()  # the factors joined to this one by <->
    wording: Mapping[str, str] = field(default_factory=dict)  # the artist's words for prompts
    rules: tuple[Rule, ...] = ()
    closed: bool = False  # `values` is complete; otherwise it grows with each value that is named
    negatives: Mapping[str, str] = field(default_factory=dict)  # words for the negative prompt
    questions: Mapping[str, str] = field(default_factory=dict)  # yes/no questions for a judge
    scale: Scale | None = None  # if it is a number; `values` then names the scale's intervals
    instructions: Mapping[str, str] = field(default_factory=dict)  # such as "Make it rain"
    subject: str = ""  # whom it belongs to, such as "the man on the left"; "" is the whole picture

    @property
    def own_texts(self) -> tuple[dict[str, str], ...]:
        """What the artist wrote for the values: wording, negatives, questions, instructions."""
        return tuple(map(dict, (self.wording, self.negatives, self.questions, self.instructions)))

    def words(self, value: str) -> str:
        """Return what a prompt says for a value. An absence, such as "no umbrella", gives ""."""
        value = self.find(value) or value
        if self.scale:
            number = self.scale.prompt_number(value)
            words = self.scale.words or f"{self.name.replace('_', ' ')} {PLACEHOLDER}"
            if self.scale.words and number[:1].isdigit() and indefinite_article(number) == "an":
                words = re.sub(r"\b([Aa])(?= \{\})", r"\1n", words)
            return words.replace(PLACEHOLDER, number)
        absent = is_absent(value, self.values, closed=self.closed)
        if value not in self.wording:
            return "" if absent else _default_words(self.name, value, self.values)
        return "" if absent and _DENIAL.fullmatch(self.wording[value]) else self.wording[value]

    def short_words(self, value: str) -> str:
        """Like `words`, for the middle of a phrase, where a value needs no factor's name added."""
        value, words = self.find(value) or value, self.words(value)
        if self.scale:
            return words if self.scale.words else self.scale.prompt_number(value)
        is_bare = words and value not in self.wording and not _is_present(value, self.values)
        return value if is_bare else words

    def negative_words(self, value: str) -> list[str]:
        """Return the negative prompt for a value: its own, or for an absence what is absent."""
        if own := self.negatives.get(self.find(value) or value):
            return [own]
        if self.words(value):
            return []
        others = list(filter(None, map(self.words, self.values)))
        if others or not is_absent(value, [value], closed=False):
            return others
        opposite = next((yes for yes, no in YES_NO_PAIRS if no == fold(value)), "yes")
        return [_default_words(self.name, opposite, [opposite])]

    def find(self, value: str) -> str | None:
        """Return the value as this factor spells it, or None if it has no such value."""
        if self.scale is None:
            return self._spellings.get(fold(value)) or self._yes_no_codes.get(fold(value))
        if (number := self.scale.number(value)) is not None:
            return number_text(number)
        interval = Range.read(fold(value))
        return self._spellings.get(self.scale.name_of(interval)) if interval else None

    def spell(self, value: str, location: str) -> str:
        """Like `find`, but return a new value as it is if the factor is open, and else raise."""
        found = self.find(value)
        if found is None and (self.closed or self.scale):
            raise CausalError(f"{location}: {self._why_invalid(value)}")
        return found or value

    def class_of(self, value: str) -> str:
        """Return which of `values` a value counts as: itself, or for a number its interval."""
        return self.scale.interval_of(value) if self.scale else value

    def example_of(self, value: str, was: str | None = None) -> str:
        """Return what to draw for one of `values`: itself, or for an interval a number in it."""
        return self.scale.number_in(value, was) if self.scale else value

    def with_values(self, named: Iterable[str]) -> "Factor":
        """Return the factor with these values added, if it is open. `yes` and `no` go in pairs."""
        spellings = dict(self._spellings)
        for value in named:
            spellings.setdefault(fold(value), value)
        if self.closed or len(spellings) == len(self.values):
            return self
        if spellings.keys() <= {"yes", "no"}:
            spellings = {"no": "no", "yes": "yes"} | spellings
        check_value_count(self.name, len(spellings))
        return replace(self, values=tuple(spellings[key] for key in sorted(spellings)))

    def _why_invalid(self, value: str) -> str:
        if self.scale is None:
            return (
                f'"{value}" is not a value of {self.name}, which has {join_and(self.values)}.'
                f"{did_you_mean(value, self.values)} Use one of those, or declare it among the "
                "factor's values."
            )
        span = f"{self.name} is a number from {self.scale.low:f} to {self.scale.high:f}"
        typed = excerpt(value)
        if read_number(value) is not None:
            return f"{span}, so it cannot be {typed}. Correct that, or widen the range."
        if Range.read(fold(value)):
            return (
                f'"{typed}" is not one of the intervals of {self.name}, which are '
                f"{join_and(self.values)}. Give a number or one of those, or state bins in the "
                "graph."
            )
        return f'{span}, and "{typed}" is not a plain number. Write digits and a point alone.'

    @cached_property
    def _yes_no_codes(self) -> dict[str, str]:
        """Other spellings of a yes/no factor's values. Beside 1 and 0, -1 is a third value."""
        pair: Sequence[str] = yes_and_no(self.values) or ()
        codes = {c: value for each, value in zip(_YES_NO_CODES, pair, strict=False) for c in each}
        return {code: value for code, value in codes.items() if code.isalpha() or pair[0].isalpha()}

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {fold(value): value for value in self.values}


def check_value_count(name: str, count: int) -> None:
    """Raise if a factor would have more than MAX_VALUES values."""
    if count > MAX_VALUES:
        raise CausalError(
            f"{name} has more than {MAX_VALUES} values. Group them into a few, such as "
            "young and old, or declare numbers as a range, such as age: 18..90"
        )


def yes_and_no(values: Sequence[str]) -> tuple[str, str] | None:
    """Return the value for yes and the value for no, if the values are one of YES_NO_PAIRS."""
    spellings = {fold(value): value for value in values}
    pair = next((pair for pair in YES_NO_PAIRS if spellings.keys() == set(pair)), None)
    return pair and (spellings[pair[0]], spellings[pair[1]])


def is_absent(value: str, values: Sequence[str], *, closed: bool) -> bool:
    """Return whether one of a factor's values says that the factor is not in the picture."""
    key, pair = fold(value), yes_and_no(values)
    if key in ("no", "none", "nothing", "absent") or (pair is not None and pair[1] == value):
        return True
    if key in ("off", "false"):
        return len(values) <= 2
    # An open list of two numbers may have more, so there 0 and -1 count only beside 1.
    return closed and len(values) == 2 and (key == "0" or (key == "-1" and "0" not in values))


def _is_present(value: str, values: Sequence[str]) -> bool:
    pair = yes_and_no(values)
    return fold(value) in ("yes", "true", "present") or (pair is not None and pair[0] == value)


def _default_words(name: str, value: str, values: Sequence[str]) -> str:
    """Word a value that the artist did not: `long` for shadows reads "long shadows"."""
    key, thing = fold(value), without_article(name.replace("_", " "))
    if key == "yes":
        return name
    if key in ("on", "off"):
        return f"{thing} {key}"
    if _is_present(value, values):
        return thing
    if not re.search(r"[^\W\d_]{2}", value) and value.isascii():  # a number or a letter
        return f"{thing} {value}"
    return f"{value} {thing}" if _needs_name(fold(thing), key) else value


def _needs_name(name: str, value: str) -> bool:
    is_a_word = re.fullmatch(r"[^\W\d_][^\d]{2,}", name)
    if not is_a_word or name.rstrip("s") in value or set(name.split()) & set(value.split()):
        return False
    if _ADJECTIVE.fullmatch(value) and value == without_article(value):
        return True
    return value.isascii() and " " not in value and not _CATEGORY.fullmatch(name)
