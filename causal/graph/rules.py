"""Rules, which give the chance of a factor's value under conditions on its causes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..text.phrasing import fold
from .names import quote_if_needed, quote_in_a_phrase

CHANCE_WORDS = {"usually": 0.9, "sometimes": 0.5, "rarely": 0.1}
TOLERANCE = 1e-9
BRINGS, ENDS, MAY_BRING = "brings", "ends", "may bring"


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
    verb: str = ""
    """In the short form: BRINGS, ENDS or MAY_BRING. `chance` is then the chance that it acts."""

    def allows(self, cause: str, value: str | None) -> bool:
        if cause not in self.conditions:
            return True
        return (value in self.conditions[cause]) != (cause in self.negated)

    def holds(self, known: Mapping[str, str]) -> bool | None:
        """None if that depends on a cause that is not known."""
        if not all(self.allows(cause, known[cause]) for cause in self.conditions if cause in known):
            return False
        return self.conditions.keys() <= known.keys() or None

    def is_within(self, other: "Rule") -> bool:
        """Whether `other` holds wherever this rule does."""
        return self.conditions.keys() >= other.conditions.keys() and all(
            self._implies(other, cause) for cause in other.conditions
        )

    def _implies(self, other: "Rule", cause: str) -> bool:
        own, others = set(self.conditions[cause]), other.conditions[cause]
        if cause in other.negated:
            return own.issuperset(others) if cause in self.negated else own.isdisjoint(others)
        return cause not in self.negated and own.issubset(others)

    def about(self, value: str, verb: str) -> "Rule":
        return replace(self, value=value, verb=verb)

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
    chance = "" if rule.chance == 1 else rule.word or percent(rule.chance)
    outcome = f"{quote_if_needed(name)} = {quote_if_needed(rule.value)}"
    conditions = condition_text(rule.conditions, rule.negated)
    if rule.verb:
        return f"{conditions.removeprefix(' if ')} {rule.verb}: {phrase_text(name, rule)}"
    return outcome + (chance and f": {chance}") + conditions


def phrase_text(name: str, rule: Rule, *, is_short: bool = False) -> str:
    """What follows a verb: `sky = dark (70%)`. If it `is_short`, a yes goes without saying."""
    outcome = quote_in_a_phrase(name)
    outcome += "" if is_short and rule.value == "yes" else f" = {quote_in_a_phrase(rule.value)}"
    return outcome if rule.chance == 1 else f"{outcome} ({rule.word or percent(rule.chance)})"
