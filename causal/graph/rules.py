"""Rules, which give the chance of a factor's value under conditions on its causes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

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


def percent(chance: float) -> str:
    return f"{100 * chance:.12f}".rstrip("0").rstrip(".") + "%"


def condition_text(conditions: Mapping[str, Sequence[str]]) -> str:
    """` if a = b or c, d = e`, or nothing."""
    options = {cause: " or ".join(map(quote_if_needed, each)) for cause, each in conditions.items()}
    parts = (f"{quote_if_needed(cause)} = {text}" for cause, text in options.items())
    return " if " + ", ".join(parts) if conditions else ""


def rule_text(name: str, rule: Rule) -> str:
    """The rule as a line of the graph language."""
    chance = "" if rule.chance == 1 else f": {rule.word or percent(rule.chance)}"
    outcome = f"{quote_if_needed(name)} = {quote_if_needed(rule.value)}"
    return outcome + chance + condition_text(rule.conditions)
