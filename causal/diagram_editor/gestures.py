"""Applies one gesture to a document. A gesture is named texts, such as kind, factor and name.

A gesture may be made while a rename is still on its way, and so use the old name.

Saying what a gesture took away besides what it was aimed at.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..errors import CausalError, chosen
from ..graph import Factor, Graph, Rule, facts_text
from ..graph.formats.reading import in_our_language
from ..graph.names import checked_name
from ..numeric import Scale, checked_scale, read_number
from ..text.boxes import renamed_places
from ..text.phrasing import counted, fold, listed, tidy
from . import graph_edits as edits
from .document import (
    DOWN,
    Document,
    facts_in,
    restated,
    shown_values,
    stated,
    text_of,
    with_place_renamed,
)
from .patching import patched
from .sliders import chance_rows, move_cut, row_key
from .starting import OUR_LIBRARY, WHOLE, Library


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


WITH_LOSSES = ("delete", "unjoin", "hide", "replace_value", "numbers", "add_value")


def losses(before: Document, after: Document, kind: str) -> str:
    """A sentence, or nothing."""
    if kind not in WITH_LOSSES:
        return ""
    try:
        old, new = before.read_graph(), after.read_graph()
    except CausalError:
        return ""
    lost = []
    for box, name in (("facts", "fact"), ("change", "change")):
        was, now = stated(getattr(before, box), old), stated(getattr(after, box), new)
        lost += [f"the {name} {facts_text({n: was[n]})}" for n in was if n not in now]
    rules = [Counter({n: len(f.rules) for n, f in each.factors.items()}) for each in (old, new)]
    lost += [f"{counted(count, 'chance')} of {n}" for n, count in (rules[0] - rules[1]).items()]
    return f"That also removed {listed(lost, 6)}. Ctrl+Z undoes it." if lost else ""


_TEXTS = {"words": "wording", "negative": "negatives", "question": "questions"}


def apply_gesture(document: Document, gesture: Any, library: Library = OUR_LIBRARY) -> Document:
    if not isinstance(gesture, Mapping):
        raise CausalError("A gesture is an object with a kind.")
    kind = chosen("The gesture", text_of(gesture, "kind"), [*WHOLE, *_PARTS])
    if kind in WHOLE:
        made = WHOLE[kind](document, gesture, library)
    else:
        made = _PARTS[kind](_Gesture(document, gesture))
    return _with_living_places(made) if made.places and made.graph != document.graph else made


def _with_living_places(document: Document) -> Document:
    """A place goes when its factor does."""
    try:
        graph = document.read_graph()
    except CausalError:
        return document
    kept = renamed_places(document.places, lambda name: name if graph.find(name) else None)
    return replace(document, places=kept)


class _Gesture:
    def __init__(self, document: Document, sent: Mapping[str, Any]) -> None:
        self.document, (self.sent, self.renames) = document, brought_up_to_date(sent)
        # Other formats have no place for values or chances, so they become our language first.
        self.source = replace(document, graph=in_our_language(document.graph))
        self.graph = self.source.read_graph()
        self.facts, self.change = (
            facts_in(document, self.graph),
            stated(document.change, self.graph),
        )

    def text(self, key: str) -> str:
        return text_of(self.sent, key)

    def factor(self, key: str = "factor") -> Factor:
        return self.graph.factor(self.text(key), "The diagram")

    def listed(self) -> tuple[Graph, Factor]:
        factor = self.factor()
        if factor.scale:
            raise CausalError(f"{factor.name} is a number. Remove its range to give it a list.")
        return edits.listing(self.graph, factor, shown_values(factor, self.facts, self.change))

    def saying(self, graph: Graph, renamed: Mapping[str, str] | None = None) -> Document:
        return replace(self.document, graph=patched(self.source, self.graph, graph, renamed or {}))

    def restating(
        self, document: Document, name: str, pair: Callable[[str], tuple[str, str] | None]
    ) -> Document:
        """`pair` gives the factor's new name and value from its old value, in facts and change."""
        texts: dict[str, Any] = {
            box: restated(getattr(document, box), self.graph, {name: pair(values[name])})
            for box in ("facts", "own", "change")
            if name in (values := stated(getattr(self.document, box), self.graph))
            and pair(values[name]) != (name, values[name])
        }
        return replace(document, **texts)

    def add(self) -> Document:
        """With `other`, the new factor is joined from that one."""
        name = edits.unused_name(self.graph, self.text("name"))
        graph = Graph.of([*self.graph.factors.values(), Factor(name)])
        if self.text("other"):
            other = graph.factors[self.factor("other").name]
            graph = edits.join(graph, other, self.text("arrow"), graph.factors[name])
        return self.saying(graph)

    def rename(self) -> Document:
        old = self.factor().name
        new = edits.unused_name(self.graph, self.text("name"), but=old)
        document = self.saying(self.graph.renamed({old: new}), {old: new})
        document = replace(document, scene=with_place_renamed(document.scene, self.graph, old, new))
        places = renamed_places(document.places, lambda name: new if name == fold(old) else name)
        return self.restating(replace(document, places=places), old, lambda value: (new, value))

    def delete(self) -> Document:
        name = self.factor().name
        return self.restating(
            self.saying(edits.delete_factor(self.graph, name)), name, lambda _: None
        )

    def join(self) -> Document:
        ends = self.factor(), self.text("arrow"), self.factor("other")
        return self.saying(edits.join(self.graph, *ends))

    def unjoin(self) -> Document:
        ends = self.factor(), self.text("arrow"), self.factor("other")
        return self.saying(edits.unjoin(self.graph, *ends))

    def hide(self) -> Document:
        factor = self.factor()
        document = self.saying(edits.hide(self.graph, factor, not factor.hidden))
        return document if factor.hidden else self.restating(document, factor.name, lambda _: None)

    def numbers(self) -> Document:
        """`name` is the range, or empty for none. A fact or change that no longer fits goes."""
        factor, typed = self.factor(), self.text("name").strip()
        words = self.text("words") if "words" in self.sent else factor.scale and factor.scale.words
        scale = _range_in(typed)
        if typed and scale is None:
            raise CausalError("Write a range like 18..90, or with bins like 18..30..55..90.")
        if scale:
            scale = checked_scale(replace(scale, words=tidy(words or "")), "The diagram")
        document = self.saying(edits.set_scale(self.graph, factor, scale))

        def pair(value: str) -> tuple[str, str] | None:
            fits = scale and (scale.number(value) is not None or value.startswith(("+", DOWN)))
            return (factor.name, value) if fits else None

        return self.restating(document, factor.name, pair)

    def add_value(self) -> Document:
        """Commas part several. A range, typed as a factor's first value, makes it a number."""
        typed = self.text("name").strip()
        if not self.factor().values and _range_in(typed):
            return self.numbers()
        graph, factor = self.listed()
        parts = [typed] if read_number(typed) is not None else re.split("[,，;]", typed)
        names = [name for name in parts if name.strip()] or [typed]
        if len(names) > 1 and not self.factor().values:  # In place of the no and yes on offer.
            named = {each[factor.name] for each in (self.facts, self.change) if factor.name in each}
            kept = [value for value in factor.values if value in named]
            graph, factor = edits.listing(graph, factor, kept)
        for name in names:
            if len(names) == 1 or not graph.factors[factor.name].find(name):
                graph = edits.add_value(graph, graph.factors[factor.name], name)
        return self.saying(graph)

    def replace_value(self) -> Document:
        """With no name, the value is deleted."""
        graph, factor = self.listed()
        old = factor.spell(self.text("value"), "The diagram")
        new = checked_name(self.text("name"), "The value") if "name" in self.sent else None
        document = self.saying(edits.replace_value(graph, factor, old, new))

        def pair(value: str) -> tuple[str, str] | None:
            now = new if value == old else value
            return None if now is None else (factor.name, now)

        return self.restating(document, factor.name, pair)

    def words(self) -> Document:
        graph, factor = self.listed()
        value = factor.spell(self.text("value"), "The diagram")
        key = next((key for key in _TEXTS if key in self.sent), "words")
        return self.saying(edits.set_text(graph, factor, value, _TEXTS[key], self.text(key)))

    def chance(self) -> Document:
        """`rule` is a row's own text from the view. With no percent, the rule is deleted."""
        factor, percent = self.factor(), self.text("percent")
        if percent and not (re.fullmatch(r"[0-9]{1,3}", percent) and int(percent) <= 100):
            raise CausalError("A chance is a whole percentage, from 0 to 100.")
        chance = int(percent) / 100 if percent else None
        rows = chance_rows(self.graph, factor, self.facts, self.change).values()
        rules = {self._key_as_seen(factor.name, row.rule): row.rule for row in rows}
        rule = rules[chosen("The chance", self.text("rule"), rules)]
        return self.saying(edits.set_chance(self.graph, factor, rule, chance))

    def _key_as_seen(self, name: str, rule: Rule) -> str:
        for rename in reversed(self.renames):
            name, rule = rename.undone(name, rule)
        return row_key(name, rule)

    def cut(self) -> Document:
        return self.saying(move_cut(self.graph, self.factor(), *map(self.text, ("value", "name"))))

    def now(self) -> Document:
        """A fact is stated of the photograph in sight. One that is taken back goes everywhere."""
        facts, own = self.document.facts, self._stating(self.document.own)
        if not self.document.photo:
            return replace(self.document, facts=self._stating(facts))
        kept = facts if self.text("value") else self._stating(facts)
        return replace(self.document, facts=kept, own=own)

    def change_to(self) -> Document:
        return replace(self.document, change=self._stating(self.document.change))

    def _stating(self, text: str) -> str:
        name, value = self.factor().name, self.text("value")
        return restated(text, self.graph, {name: (name, value) if value else None})


def _range_in(typed: str) -> Scale | None:
    """Also as people write one: 18-90, or 18 to 90."""
    return Scale.read(re.sub(r"(?<=[0-9])\s*(?:[-–—]|to)\s*", "..", typed))


_PARTS: Mapping[str, Callable[[_Gesture], Document]] = {
    method.__name__: method
    for method in (
        *(_Gesture.add, _Gesture.rename, _Gesture.delete, _Gesture.join, _Gesture.unjoin),
        *(_Gesture.hide, _Gesture.add_value, _Gesture.replace_value, _Gesture.words),
        *(_Gesture.chance, _Gesture.now, _Gesture.change_to, _Gesture.numbers, _Gesture.cut),
    )
}
