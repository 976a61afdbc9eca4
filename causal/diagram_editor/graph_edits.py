"""What each gesture does to a graph. Rules keep their places, by which their text is found."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

from ..errors import CausalError, chosen
from ..graph import CHANCE_WORDS, Factor, Graph, Rule
from ..graph.names import checked_name
from ..graph.rules import BRINGS, MAY_BRING, TOLERANCE
from ..numeric import Scale
from ..text.phrasing import fold, tidy
from .sliders import with_cuts_moved


def unused_name(graph: Graph, name: str, but: str = "") -> str:
    name = checked_name(name, "The factor")
    if (taken := graph.find(name)) and taken.name != but:
        raise CausalError(f'There is already a factor "{taken.name}". Choose another name.')
    return name


def delete_factor(graph: Graph, name: str) -> Graph:
    others = (factor for factor in graph.factors.values() if factor.name != name)
    return Graph.of(_without_partner(_without_cause(factor, name), name) for factor in others)


def join(graph: Graph, one: Factor, arrow: str, other: Factor) -> Graph:
    if one is other:
        raise CausalError(f"{one.name} cannot be joined to itself. Draw to another factor.")
    if chosen("The arrow", arrow, ("->", "<->")) == "<->":
        ends = ((one, other.name), (other, one.name))
        return _with(graph, *(replace(f, partners=_adding(f.partners, n)) for f, n in ends))
    if one.name in graph.descendants([other.name]):
        raise CausalError(
            f"{other.name} already causes {one.name}, so this would be a cycle. If they only go "
            'together, draw "goes together" instead.'
        )
    return _with(graph, replace(other, causes=_adding(other.causes, one.name)))


def unjoin(graph: Graph, one: Factor, arrow: str, other: Factor) -> Graph:
    """Rules that depend on a cause go with its arrow."""
    if arrow == "<->":
        return _with(graph, _without_partner(one, other.name), _without_partner(other, one.name))
    return _with(graph, _without_cause(other, one.name))


def hide(graph: Graph, factor: Factor, hidden: bool) -> Graph:
    return _with(graph, replace(factor, hidden=hidden))


def add_value(graph: Graph, factor: Factor, value: str) -> Graph:
    return _with(graph, replace(factor, values=(*factor.values, _unused_value(factor, value))))


def set_scale(graph: Graph, factor: Factor, scale: Scale | None) -> Graph:
    """Give a factor a range, or with None take it away. Rules for the other kind of value go."""
    if scale and factor.scale:
        old, new = factor.scale.marks[1:-1], scale.marks[1:-1]
        moves = dict(zip(old, new, strict=True)) if len(old) == len(new) else {}
        return with_cuts_moved(graph, factor, scale, moves)

    def kept(rule: Rule) -> Rule | None:
        return None if factor.name in rule.conditions else rule

    graph = _with(graph, *(_with_rules(each, kept) for each in graph.factors.values()))
    bare = Factor(factor.name, (), factor.hidden, factor.causes, factor.partners)
    factor = replace(bare, subject=factor.subject)
    values = tuple(scale.intervals) if scale else ()
    return _with(graph, replace(factor, scale=scale, values=values, closed=bool(scale)))


def set_text(graph: Graph, factor: Factor, value: str, kind: str, text: str) -> Graph:
    """`kind` is wording, negatives or questions. With no text, the value gets the usual one."""
    text = tidy(text)
    if text and kind == "questions" and not text.endswith(("?", "？")):
        text += "?"
    own: Any = {key: old for key, old in getattr(factor, kind).items() if key != value}
    return _with(graph, replace(factor, **{kind: own | ({value: text} if text else {})}))


def replace_value(graph: Graph, factor: Factor, old: str, new: str | None) -> Graph:
    """Rename a value, or with None delete it and the rules that are about it alone."""
    new = new if new is None else _unused_value(factor, new, but=old)

    def now(values: Sequence[str]) -> tuple[str, ...]:
        return tuple(filter(None, (new if value == old else value for value in values)))

    def rekeyed(words: Mapping[str, str]) -> dict[str, str]:
        return {key: text for value, text in words.items() for key in now([value])}

    def in_conditions(rule: Rule) -> Rule | None:
        if factor.name not in rule.conditions:
            return rule
        values = now(rule.conditions[factor.name])
        return (
            replace(rule, conditions={**rule.conditions, factor.name: values}) if values else None
        )

    own = replace(
        _with_rules(factor, lambda r: next((replace(r, value=v) for v in now([r.value])), None)),
        values=now(factor.values),
        wording=rekeyed(factor.wording),
        negatives=rekeyed(factor.negatives),
        questions=rekeyed(factor.questions),
        instructions=rekeyed(factor.instructions),
        closed=bool(now(factor.values)),
    )
    return _with(graph, *(_with_rules(each, in_conditions) for each in graph.factors.values()), own)


def set_chance(graph: Graph, factor: Factor, rule: Rule, chance: float | None) -> Graph:
    """Give `rule` this chance, adding it if the factor has none like it. None deletes it."""

    def is_it(other: Rule) -> bool:
        return (other.value, other.verb) == (rule.value, rule.verb) and other.has_conditions_of(
            rule
        )

    def changed(other: Rule) -> Rule | None:
        if not is_it(other):
            return other
        word = other.word if CHANCE_WORDS.get(other.word) == chance else ""
        verb = BRINGS if other.verb == MAY_BRING else other.verb  # With a chance, it is asked for.
        return None if chance is None else replace(other, chance=chance, word=word, verb=verb)

    rules = factor.rules if any(map(is_it, factor.rules)) else (*factor.rules, rule)
    factor = _with_rules(replace(factor, rules=rules), changed)
    return _with(graph, factor if chance is None else _making_room(factor, rule, chance))


def _making_room(factor: Factor, rule: Rule, chance: float) -> Factor:
    """The other values' chances in that situation share what is left, in their old proportions."""
    if rule.verb not in ("", BRINGS):
        return factor
    others = [
        each
        for each in factor.rules
        if each.value != rule.value and each.verb == rule.verb and each.has_conditions_of(rule)
    ]
    room, total = 1 - chance, sum(each.chance for each in others)
    is_complete = not rule.verb and len(others) + 1 == len(factor.values)
    if not others or abs(total - room) <= TOLERANCE or (total < room and not is_complete):
        return factor
    shares = [each.chance / total if total else 1 / len(others) for each in others]
    ends = [0, *(round(100 * room * share) for share in accumulate(shares))]
    new = {
        id(r): (end - start) / 100 for r, (start, end) in zip(others, pairwise(ends), strict=True)
    }
    return _with_rules(
        factor, lambda r: replace(r, chance=new[id(r)], word="") if id(r) in new else r
    )


def listing(graph: Graph, factor: Factor, values: Sequence[str]) -> tuple[Graph, Factor]:
    """The factor with these values as its whole list, which it needs before they can be edited."""
    factor = replace(factor, values=tuple(values), closed=True)
    return _with(graph, factor), factor


def _with(graph: Graph, *factors: Factor) -> Graph:
    return Graph.of({**graph.factors, **{factor.name: factor for factor in factors}}.values())


def _with_rules(factor: Factor, change: Callable[[Rule], Rule | None]) -> Factor:
    return replace(factor, rules=tuple(filter(None, map(change, factor.rules))))


def _adding(names: Sequence[str], name: str) -> tuple[str, ...]:
    return tuple(sorted({*names, name}, key=fold))


def _without_cause(factor: Factor, cause: str) -> Factor:
    factor = _with_rules(factor, lambda rule: None if cause in rule.conditions else rule)
    return replace(factor, causes=tuple(name for name in factor.causes if name != cause))


def _without_partner(factor: Factor, partner: str) -> Factor:
    return replace(factor, partners=tuple(name for name in factor.partners if name != partner))


def _unused_value(factor: Factor, value: str, but: str = "") -> str:
    value = checked_name(value, "The value")
    if (taken := factor.find(value)) and taken != but:
        raise CausalError(f'{factor.name} already has the value "{taken}". Choose another name.')
    return value
