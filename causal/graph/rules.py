"""Rules, which give the chance of a factor's value under conditions on its causes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from ..text.spelling import fold
from .names import quote_if_needed

CHANCE_WORDS = {"usually": 0.9, "sometimes": 0.5, "rarely": 0.1}
TOLERANCE = 1e-9


@dataclass(frozen=True)
class Rule:
    """The chance of one value, when each factor in `conditions` has one of the values listed."""

    value: str
    chance: float = 1.0
    word: str = ""
    """The key of CHANCE_WORDS that gave the chance, if one did."""
    conditions: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    place: str = field(default="", compare=False)
    negated: frozenset[str] = frozenset()
    """The causes that must have none of the values listed, as with `!=`."""
    places: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    """Where each name and value was typed, by its folded spelling."""
    compared: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    """The names that were typed beside < or >, and so must be numbers."""

    def allows(self, cause: str, value: str | None) -> bool:
        if cause not in self.conditions:
            return True
        return (value in self.conditions[cause]) != (cause in self.negated)

    def has_conditions_of(self, other: "Rule") -> bool:
        return (self.conditions, self.negated) == (other.conditions, other.negated)

    def place_of(self, word: str) -> str:
        return self.places.get(fold(word), self.place)


def percent(chance: float) -> str:
    return f"{100 * chance:.12f}".rstrip("0").rstrip(".") + "%"


def condition_text(conditions: Mapping[str, Sequence[str]], negated: Collection[str] = ()) -> str:
    """` if a = b or c, d = e`, or nothing."""
    options = {cause: " or ".join(map(quote_if_needed, each)) for cause, each in conditions.items()}
    parts = (
        f"{quote_if_needed(cause)} {'!=' if cause in negated else '='} {text}"
        for cause, text in options.items()
    )
    return " if " + ", ".join(parts) if conditions else ""


def rule_text(name: str, rule: Rule) -> str:
    """The rule as a line of the graph language."""
    chance = "" if rule.chance == 1 else f": {rule.word or percent(rule.chance)}"
    outcome = f"{quote_if_needed(name)} = {quote_if_needed(rule.value)}"
    return outcome + chance + condition_text(rule.conditions, rule.negated)
