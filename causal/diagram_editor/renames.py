"""A gesture may be made while a rename is still on its way, and so use the old name."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..errors import CausalError
from ..graph import Rule
from ..text.spelling import fold, tidy
from .document import text_of


@dataclass(frozen=True)
class Rename:
    factor: str
    old: str
    new: str
    is_of_value: bool

    def applied(self, gesture: Mapping[str, Any]) -> dict[str, Any]:
        keys = ["factor", "other"]
        if self.is_of_value:
            keys = ["value"] if fold(text_of(gesture, "factor")) == fold(self.factor) else []
        renamed = (key for key in keys if fold(text_of(gesture, key)) == fold(self.old))
        return {**gesture, **dict.fromkeys(renamed, self.new)}

    def undone(self, name: str, rule: Rule) -> tuple[str, Rule]:
        """A factor's name and one of its rules, as they were before."""

        def factor(now: str) -> str:
            return self.old if now == self.new and not self.is_of_value else now

        def value(owner: str, now: str) -> str:
            is_it = self.is_of_value and (owner, now) == (self.factor, self.new)
            return self.old if is_it else now

        conditions = {
            factor(cause): tuple(value(cause, each) for each in values)
            for cause, values in rule.conditions.items()
        }
        was = replace(rule, conditions=conditions, negated=frozenset(map(factor, rule.negated)))
        return factor(name), replace(was, value=value(name, rule.value))


def brought_up_to_date(gesture: Mapping[str, Any]) -> tuple[Mapping[str, Any], Sequence[Rename]]:
    """`since` lists the gestures that were applied after this one was made, each with its own."""
    renames = list(_renames(gesture.get("since", [])))
    for rename in renames:
        gesture = rename.applied(gesture)
    return gesture, renames


def _renames(since: Any) -> Iterator[Rename]:
    if not isinstance(since, list) or not all(isinstance(each, Mapping) for each in since):
        raise CausalError("A gesture's since is a list of gestures.")
    for sent in since:
        each, _ = brought_up_to_date(sent)
        kind, factor, name = (text_of(each, key) for key in ("kind", "factor", "name"))
        if kind == "rename":
            yield Rename(factor, factor, tidy(name), is_of_value=False)
        elif kind == "replace_value" and name:
            yield Rename(factor, text_of(each, "value"), tidy(name), is_of_value=True)
