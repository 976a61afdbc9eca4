"""The gestures that change one part of a graph, its facts or its change."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple

from ..errors import CausalError, check_choice
from ..graph import Factor, Graph, Rule
from ..graph.names import clean_name
from ..graph.reading import to_graph_language
from ..numeric import Cut, Range, Scale, check_scale, number_text, read_number
from ..text.boxes import rename_places
from ..text.phrasing import fold, tidy
from .document import STEP_SIGNS, Document, parse_values, rewrite_values, shown_values, text_field
from .patching import patch_graph_text
from .sliders import chance_sliders, cuts_of, set_chance, slider_key

EDIT_KINDS = (
    *("add", "rename", "delete", "join", "unjoin", "hide", "add_value", "replace_value", "words"),
    *("chance", "now", "change_to", "numbers", "cut"),
)
_TEXT_FIELDS = {"words": "wording", "negative": "negatives", "question": "questions"}

_ValueMap = Callable[[str], str | None]  # Gives a value's replacement, or None to delete it.


class GraphEdit:
    """One gesture in progress. The method `_KIND` edits `factors`, and `apply` patches the text.

    Rules keep their `place` throughout, since that is how their text is found again.
    """

    def __init__(self, document: Document, gesture: Mapping[str, Any]) -> None:
        self.document, (self.gesture, self.missed_renames) = document, _catch_up(gesture)
        # Other formats have no syntax for values or chances, so they become our language first.
        self.source = replace(document, graph=to_graph_language(document.graph))
        self.graph = self.source.read_graph()
        self.facts = document.known_facts(self.graph)
        self.change = parse_values(document.change, self.graph)
        self.factors = dict(self.graph.factors)
        self.renamed: dict[str, str] = {}

    def apply(self, kind: str) -> Document:
        """Make the gesture, which is one of EDIT_KINDS, and return the new document."""
        getattr(self, f"_{kind}")()
        if kind in ("now", "change_to"):
            return self.document
        graph = Graph(self.factors).renamed(self.renamed)
        return replace(self.document, graph=patch_graph_text(self.source, graph, self.renamed))

    def _add(self) -> None:
        """Add the factor `name`, joined by `arrow` from `other` if there is one."""
        name = self._unused_name()
        self.factors[name] = Factor(name)
        if self._text("other"):
            self._connect(self._factor("other").name, name)

    def _rename(self) -> None:
        """Rename the factor in the graph, the facts, the change, the scene text and the places."""
        old = self._factor().name
        self.renamed[old] = new = self._unused_name(allowed=old)

        def rename(name: str) -> str:
            return new if fold(name) == fold(old) else name

        scene = re.sub(r"(?<=\{)[^{}|]{1,200}(?=[|}])", lambda m: rename(m[0]), self.document.scene)
        places = rename_places(self.document.places, rename)
        self.document = replace(self.document, scene=scene, places=places)
        self._map_stated_values(old, lambda value: value)

    def _delete(self) -> None:
        name = self._factor().name
        for other in self.graph.factors:
            self._remove_arrow(name, other)
            self._remove_link(name, other)
        del self.factors[name]
        self._map_stated_values(name, lambda _: None)

    def _join(self) -> None:
        self._connect(self._factor().name, self._factor("other").name)

    def _unjoin(self) -> None:
        one, other = self._factor().name, self._factor("other").name
        if self._text("arrow") == "<->":
            self._remove_link(one, other)
        else:
            self._remove_arrow(one, other)

    def _hide(self) -> None:
        """Hide the factor, which removes its fact and its change, or show it again."""
        factor = self._factor()
        self._update(factor.name, hidden=not factor.hidden)
        if not factor.hidden:
            self._map_stated_values(factor.name, lambda _: None)

    def _add_value(self) -> None:
        """Add the values in `name`. A range, as a factor's first value, makes it a number."""
        typed, had_values = self._text("name").strip(), self._factor().values
        if not had_values and _parse_range(typed):
            self._numbers()
            return
        name = self._listed_factor().name
        parts = [typed] if read_number(typed) is not None else re.split("[,，;]", typed)
        values = [part for part in parts if part.strip()] or [typed]
        if len(values) > 1 and not had_values:  # They replace the no and yes that were on offer.
            stated = self.facts.get(name), self.change.get(name)
            self._update(name, values=tuple(v for v in self.factors[name].values if v in stated))
        for value in values:
            factor = self.factors[name]
            if len(values) == 1 or not factor.find(value):
                self._update(name, values=(*factor.values, _unused_value(factor, value)))

    def _replace_value(self) -> None:
        """Rename `value` to `name`. With no name, delete it and the rules about it alone."""
        factor = self._listed_factor()
        old = factor.spell(self._text("value"), "The diagram")
        new = _unused_value(factor, self._text("name"), old) if "name" in self.gesture else None

        def convert(value: str) -> str | None:
            return new if value == old else value

        values = tuple(filter(None, map(convert, factor.values)))
        texts = {
            key: {convert(v): text for v, text in getattr(factor, key).items() if convert(v)}
            for key in (*_TEXT_FIELDS.values(), "instructions")
        }
        self._update(factor.name, values=values, closed=bool(values), **texts)
        self._map_rule_values(factor.name, convert)
        self._map_stated_values(factor.name, convert)

    def _words(self) -> None:
        """Set a value's `words`, `negative` or `question`. Empty text restores the default."""
        factor = self._listed_factor()
        value = factor.spell(self._text("value"), "The diagram")
        key = next((key for key in _TEXT_FIELDS if key in self.gesture), "words")
        text = tidy(self._text(key))
        if text and key == "question" and not text.endswith(("?", "？")):
            text += "?"
        texts = {v: old for v, old in getattr(factor, _TEXT_FIELDS[key]).items() if v != value}
        self._update(factor.name, **{_TEXT_FIELDS[key]: texts | ({value: text} if text else {})})

    def _chance(self) -> None:
        """Set the slider whose key is `rule` to `percent`. With no percent, delete its rule."""
        factor, percent = self._factor(), self._text("percent")
        if percent and not (re.fullmatch(r"[0-9]{1,3}", percent) and int(percent) <= 100):
            raise CausalError("A chance is a whole percentage, from 0 to 100.")
        sliders = chance_sliders(self.graph, factor, self.facts, self.change).values()
        rules = {_key_before(self.missed_renames, factor.name, s.rule): s.rule for s in sliders}
        rule = rules[check_choice("The chance", self._text("rule"), rules)]
        chance = int(percent) / 100 if percent else None
        self._update(factor.name, rules=set_chance(factor, rule, chance))

    def _now(self) -> None:
        """State a fact of the current photograph. One that is withdrawn goes from all of them."""
        name, value = self._factor().name, self._text("value")
        if self.document.photo:
            self._write_value("own", name, value)
        if not (self.document.photo and value):
            self._write_value("facts", name, value)

    def _change_to(self) -> None:
        self._write_value("change", self._factor().name, self._text("value"))

    def _numbers(self) -> None:
        """Make the factor a number with the range `name` or, if that is empty, a list again."""
        factor, typed = self._factor(), self._text("name").strip()
        name, old, scale = factor.name, factor.scale, _parse_range(typed)
        words = self._text("words") if "words" in self.gesture else old and old.words
        if typed and scale is None:
            raise CausalError("Write a range like 18..90, or with bins like 18..30..55..90.")
        scale = scale and check_scale(replace(scale, words=tidy(words or "")), "The diagram")
        if scale and old:
            moves = dict(zip(old.marks[1:-1], scale.marks[1:-1], strict=False))
            self._rescale(name, old, scale, moves if len(old.marks) == len(scale.marks) else {})
        else:  # The rules and texts for the other kind of value go.
            self._map_rule_values(name, lambda _: None)
            kept = ("hidden", "causes", "partners", "subject")
            self.factors[name] = Factor(name, **{key: getattr(factor, key) for key in kept})
            values = tuple(scale.intervals) if scale else ()
            self._update(name, scale=scale, values=values, closed=bool(scale))

        def keep_if_in_range(value: str) -> str | None:
            fits = scale and (scale.number(value) is not None or value.startswith(STEP_SIGNS))
            return value if fits else None

        self._map_stated_values(name, keep_if_in_range)

    def _cut(self) -> None:
        """Move the boundary between two of a number's bins from `value` to `name`."""
        factor, typed = self._factor(), self._text("value")
        scale, old, new = factor.scale, read_number(typed), read_number(self._text("name"))
        if scale is None or old is None or old not in (cuts := cuts_of(scale)):
            raise CausalError(f"{factor.name} is not cut at {typed}. Move one of its cuts.")
        low, _, high = [scale.low, *cuts, scale.high][cuts.index(old) :][:3]
        if new is None or not low < new < high:
            between = f"{number_text(low)} and {number_text(high)}"
            raise CausalError(f"That cut can move to a number between {between}.")
        edges = scale.marks[1:-1] or (() if scale.thresholds else cuts)
        marks = scale.low, *(new if edge == old else edge for edge in edges), scale.high
        self._rescale(factor.name, scale, replace(scale, marks=marks), {old: new})

    def _text(self, key: str) -> str:
        return text_field(self.gesture, key)

    def _factor(self, key: str = "factor") -> Factor:
        return self.graph.factor(self._text(key), "The diagram")

    def _listed_factor(self) -> Factor:
        """Declare the values that the diagram shows, as they must be before they are edited."""
        factor = self._factor()
        if factor.scale:
            raise CausalError(f"{factor.name} is a number. Remove its range to give it a list.")
        self._update(factor.name, values=shown_values(factor, self.facts, self.change), closed=True)
        return self.factors[factor.name]

    def _unused_name(self, allowed: str = "") -> str:
        name = clean_name(self._text("name"), "The factor")
        if (taken := self.graph.find(name)) and taken.name != allowed:
            raise CausalError(f'There is already a factor "{taken.name}". Choose another name.')
        return name

    def _update(self, name: str, **fields: Any) -> None:
        self.factors[name] = replace(self.factors[name], **fields)

    def _connect(self, one: str, other: str) -> None:
        if one == other:
            raise CausalError(f"{one} cannot be joined to itself. Draw to another factor.")
        if check_choice("The arrow", self._text("arrow"), ("->", "<->")) == "<->":
            self._update(one, partners=_sorted_with(self.factors[one].partners, other))
            self._update(other, partners=_sorted_with(self.factors[other].partners, one))
        elif other in self.graph.with_ancestors([one]):
            raise CausalError(
                f"{other} already causes {one}, so this would be a cycle. If they only go "
                'together, draw "goes together" instead.'
            )
        else:
            self._update(other, causes=_sorted_with(self.factors[other].causes, one))

    def _remove_arrow(self, cause: str, effect: str) -> None:
        """The rules that depend on the cause go with its arrow."""
        factor = self.factors[effect]
        rules = tuple(rule for rule in factor.rules if cause not in rule.conditions)
        self._update(effect, rules=rules, causes=tuple(n for n in factor.causes if n != cause))

    def _remove_link(self, *ends: str) -> None:
        for end in ends:
            partners = self.factors[end].partners
            self._update(end, partners=tuple(name for name in partners if name not in ends))

    def _rescale(self, name: str, was: Scale, scale: Scale, moves: dict[Decimal, Decimal]) -> None:
        """Give a number a new scale, and move the cuts in every rule that names one of `moves`."""

        def move(cut: Cut) -> Cut:
            return cut._replace(at=moves.get(cut.at, cut.at))

        def convert(value: str) -> str:
            old = Range.read(value)
            return value if old is None or (new := Range(*map(move, old))) == old else str(new)

        scale = scale.cut_by(Range(move(cut)) for cut in was.thresholds)
        self._update(name, scale=scale, values=tuple(scale.intervals))
        self._map_rule_values(name, convert)

    def _map_rule_values(self, name: str, convert: _ValueMap) -> None:
        for owner, factor in self.factors.items():
            rules = (_map_rule(owner, rule, name, convert) for rule in factor.rules)
            self._update(owner, rules=tuple(filter(None, rules)))

    def _map_stated_values(self, name: str, convert: _ValueMap) -> None:
        """Convert a factor's value in the facts and the change, and give it any new name."""
        for key in ("facts", "own", "change"):
            old = parse_values(getattr(self.document, key), self.graph).get(name)
            if old is not None and (convert(old) != old or self.renamed.get(name, name) != name):
                self._write_value(key, name, convert(old))

    def _write_value(self, key: str, name: str, value: str | None) -> None:
        edit = {name: (self.renamed.get(name, name), value) if value else None}
        text: Any = rewrite_values(getattr(self.document, key), self.graph, edit)
        self.document = replace(self.document, **{key: text})


def _sorted_with(names: Iterable[str], name: str) -> tuple[str, ...]:
    return tuple(sorted({*names, name}, key=fold))


def _parse_range(typed: str) -> Scale | None:
    """Accept 18..90, and also 18-90 and 18 to 90."""
    return Scale.read(re.sub(r"(?<=[0-9])\s*(?:[-–—]|to)\s*", "..", typed))


def _unused_value(factor: Factor, value: str, allowed: str = "") -> str:
    value = clean_name(value, "The value")
    if (taken := factor.find(value)) and taken != allowed:
        raise CausalError(f'{factor.name} already has the value "{taken}". Choose another name.')
    return value


def _map_rule(owner: str, rule: Rule, name: str, convert: _ValueMap) -> Rule | None:
    """Convert the factor `name`'s values in a rule of `owner`. Return None if it loses them all."""
    if owner == name:
        return replace(rule, value=value) if (value := convert(rule.value)) else None
    if name not in rule.conditions:
        return rule
    values = tuple(filter(None, map(convert, rule.conditions[name])))
    return replace(rule, conditions={**rule.conditions, name: values}) if values else None


class _Rename(NamedTuple):
    old: str
    new: str
    owner: str | None = None  # The factor whose value was renamed, or None if a factor was.

    def undo(self, name: str) -> str:
        return self.old if name == self.new else name


def _catch_up(gesture: Mapping[str, Any]) -> tuple[Mapping[str, Any], list[_Rename]]:
    """Update a gesture that was made while renames were on their way, and return those too.

    Its `since` lists the gestures that were applied after it was made, each with its own `since`.
    """
    since, renames = gesture.get("since", []), []
    if not isinstance(since, list) or not all(isinstance(each, Mapping) for each in since):
        raise CausalError("A gesture's since is a list of gestures.")
    for missed, _ in map(_catch_up, since):
        kind, factor, name = (text_field(missed, key) for key in ("kind", "factor", "name"))
        if kind == "rename":
            renames.append(_Rename(factor, tidy(name)))
        elif kind == "replace_value" and name:
            renames.append(_Rename(text_field(missed, "value"), tidy(name), factor))
    for old, new, owner in renames:
        if owner is None or fold(owner) == fold(text_field(gesture, "factor")):
            keys = ("factor", "other") if owner is None else ("value",)
            updates = {key: new for key in keys if fold(text_field(gesture, key)) == fold(old)}
            gesture = {**gesture, **updates}
    return gesture, renames


def _key_before(renames: list[_Rename], name: str, rule: Rule) -> str:
    """Return the key that a rule's slider had before these renames."""
    for rename in reversed(renames):
        undo, owner = rename.undo, rename.owner
        if owner is None:
            conditions = {undo(cause): values for cause, values in rule.conditions.items()}
            rule = replace(rule, conditions=conditions, negated=frozenset(map(undo, rule.negated)))
            name = undo(name)
        else:
            rule = _map_rule(name, rule, owner, undo) or rule
    return slider_key(name, rule)
