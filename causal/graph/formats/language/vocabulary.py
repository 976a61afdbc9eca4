"""The names and values that a graph's text uses, which settle what its other lines mean."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ....text.spelling import NearSpellings, fold
from ...draft import WordedValue
from ...names import without_article


@dataclass
class Vocabulary:
    """Every key is folded."""

    stated: set[str] = field(default_factory=set)
    """Names that are surely whole: they are quoted, wired, or given a value."""
    in_arrows: set[str] = field(default_factory=set)
    names: dict[str, str] = field(default_factory=dict)
    """The first spelling of each factor."""
    values: dict[str, dict[str, WordedValue]] = field(default_factory=dict)
    declared: set[str] = field(default_factory=set)
    """The factors whose `values` are the whole list."""
    _owners: dict[str, dict[str, str]] = field(default_factory=dict)
    _bare_names: dict[str, str] = field(default_factory=dict)
    _near: NearSpellings = field(default_factory=NearSpellings)

    def add_name(self, name: str) -> str:
        self._near.add(name)
        self._bare_names.setdefault(fold(without_article(name)), name)
        return self.names.setdefault(fold(name), name)

    def add_values(self, name: str, values: Iterable[WordedValue], *, declared: bool) -> None:
        """What a rule names adds nothing to a declared list."""
        if fold(name) in self.declared and not declared:
            return
        name, known = self.add_name(name), self.values.setdefault(fold(name), {})
        if declared:
            self.declared.add(fold(name))
        values = list(values)
        for each in values:
            known.setdefault(fold(each.value), each)
        # A value's own name wins over another value's words.
        spellings = [(v.value, v.value) for v in values] + [(v.words, v.value) for v in values]
        for spelling, value in spellings:
            if spelling:
                self._near.add(spelling)
                self._owners.setdefault(fold(without_article(spelling)), {}).setdefault(name, value)

    def factor(self, name: str) -> str | None:
        """The factor of this name, with or without an article."""
        return self.names.get(fold(name)) or self._bare_names.get(fold(without_article(name)))

    def is_number(self, name: str) -> bool:
        return any(v.scale for v in self.values.get(fold(self.factor(name) or ""), {}).values())

    def declares(self, name: str, value: str) -> bool:
        return fold(name) in self.declared and fold(value) in self.values[fold(name)]

    def owners(self, text: str) -> dict[str, str]:
        """Each factor that has this value, or a value with these words, and that value."""
        return self._owners.get(fold(without_article(text)), {})

    def mentions(self, folded: str) -> bool:
        """Whether some line uses this name. It is known before any line is read in full."""
        return folded in self.stated or folded in self.in_arrows

    def near(self, text: str) -> str | None:
        """A name, value or wording that is one slip away."""
        return self._near.find(text)
