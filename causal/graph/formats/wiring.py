"""Graphs built from factor nodes, whose input wires are their causes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ...text.phrasing import excerpt
from ...text.spelling import fold, tidy
from ..draft import Draft, WordedValues, factor_with_values
from ..names import check_length, checked_name
from ..rules import Rule
from .language.reading import read_rules, read_values
from .language.tokens import numbered_lines
from .language.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class WiredFactor:
    """What a factor node gives: its widgets' text and the factors wired into it.

    Factors compare by identity, as comparing shared causes again and again takes exponential time.
    """

    name: str
    values: str = ""
    rules: str = ""
    hidden: bool = False
    causes: tuple["WiredFactor", ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        """Check the widgets. Conditions wait for the whole graph, whose text may add causes."""
        name = checked_name(self.name, "Factor node")
        check_length(self.values + self.rules, self.place)
        values, rules = self.read_values([]), self.read_rules([])
        if values:
            factor = factor_with_values(name, values, f"{self.place}, values")
            for rule in () if factor.scale else rules:
                factor.spell(rule.value, rule.place)

    @property
    def place(self) -> str:
        return f'Factor node "{excerpt(self.name)}"'

    def read_values(self, warnings: list[str]) -> WordedValues:
        lines = self._lines(self.values, "values")
        return [value for line, place in lines for value in read_values(line, place, warnings)]

    def read_rules(self, warnings: list[str]) -> list[Rule]:
        known = vocabulary([self, *self.causes])
        lines = self._lines(self.rules, "rules")
        return [
            rule
            for line, place in lines
            for rule in read_rules(line, place, self.name, known, warnings)
        ]

    def _lines(self, text: str, widget: str) -> Iterator[tuple[str, str]]:
        for number, line in numbered_lines(text):
            if not line.lstrip().startswith(("#", "//")):
                yield line, f"{self.place}, {widget} line {number}"


def with_causes(wired: Sequence[WiredFactor]) -> Iterator[WiredFactor]:
    """The factors and everything wired into them, each once."""
    waiting = list(dict.fromkeys(wired))
    seen = set(waiting)
    while waiting:
        factor = waiting.pop()
        yield factor
        waiting += [cause for cause in dict.fromkeys(factor.causes) if cause not in seen]
        seen.update(factor.causes)


def vocabulary(factors: Iterable[WiredFactor]) -> Vocabulary:
    known = Vocabulary()
    for factor in factors:
        values = factor.read_values([])
        known.add_values(tidy(factor.name), values, declared=bool(values))
        known.stated.add(fold(factor.name))
    return known


def read_wired(factors: Iterable[WiredFactor], draft: Draft) -> None:
    for factor in factors:
        name = draft.factor(factor.name, factor.place, hidden=factor.hidden)
        draft.join((cause.name for cause in factor.causes), "->", [name], factor.place)
        if values := factor.read_values(draft.warnings):
            draft.values(name, values, factor.place)
        for rule in factor.read_rules(draft.warnings):
            draft.rule(name, rule)
