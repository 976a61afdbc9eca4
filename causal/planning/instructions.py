"""An edit in plain words, for editors that take an instruction.

A value's words are written for a prompt ("holding an umbrella"), so they are cut down to the
thing itself ("an umbrella") before they go into a sentence.
"""

import re
from collections import defaultdict

from ..graph import Factor, Facts, Graph
from ..text.phrasing import listed
from ..text.spelling import fold
from .pattern import Pattern
from .roles import Role, Roles, with_role

_LEAD_IN = re.compile(r"^(?:wearing|holding|carrying|having|with|in|on|at|under|during) ", re.I)
_IN_HAND = re.compile(r"(?:holding|carrying) (?!.*\b(?:in|on|over|under|with|hands?)\b)", re.I)
_ARTICLE = re.compile(r"^(?:an?|the|some|his|her|their|its) ", re.I)
_WHOLE_PICTURE = re.compile(r"(?:on )?an? ", re.I)
"""Words that can follow "Make it", such as "on a rainy day" and "a young lady"."""


def write_instruction(
    pattern: Pattern, graph: Graph, roles: Roles, before: Facts, after: Facts, prompt: str
) -> str:
    """What to change, add, remove and keep, to get from the values `before` to those `after`."""
    changes, lists = [], defaultdict[str, list[str]](list)
    for name in with_role(roles, Role.SET, Role.FOLLOWS, Role.STAYS):
        factor, old, new = graph.factors[name], before.get(name), after.get(name)
        place, words = _phrase(factor, roles[name], old, new)
        if place == "change":
            changes.append(_change(factor, words, roles[name], pattern.names_factors))
        elif words:
            lists[place].append(words)
    if not lists["free"]:
        lists["keep"].append("everything else" if changes or any(lists.values()) else "everything")
    lists["prompt"] = [prompt] if prompt else []
    fillings: dict[str, list[dict[str, str]]] = defaultdict(list, change=changes)
    for place, items in lists.items():
        if items:
            fillings[place].append({place: listed(dict.fromkeys(items), most=len(items))})
    return pattern.fill(fillings)


def _phrase(factor: Factor, role: Role, old: str | None, new: str | None) -> tuple[str, str]:
    """The pattern's place that a factor belongs in, and its words there."""
    things = [value for value in factor.values if not _is_absence(factor, value)]
    optional = len(things) < len(factor.values)
    if new is None:
        if role is Role.FOLLOWS:
            return "free", _determined("any" if optional else "the", _name(factor))
        return "keep", "" if optional else _determined("the", _name(factor))
    if not _is_absence(factor, new):
        if old == new or role is Role.STAYS:
            return "keep", _kept(factor, new, optional)
        if optional and (old is None or _is_absence(factor, old)):
            in_hand = " in hand" if _IN_HAND.match(factor.words(new)) else ""
            return "add", _thing(factor, new) + in_hand
        return "change", factor.words(new)
    if role is Role.STAYS:
        return "keep", ""  # Naming what is not there would invite it.
    if old is None:
        return "remove", " or ".join(_determined("any", _thing(factor, each)) for each in things)
    if _is_absence(factor, old):
        return "withhold", " or ".join(_thing(factor, each) for each in things)
    return "remove", _determined("the", _thing(factor, old))


def _change(factor: Factor, words: str, role: Role, names_factor: bool) -> dict[str, str]:
    """The words of {what} and {change}: "it" and "a rainy day", or "the ink" and "green"."""
    thing, name = _LEAD_IN.sub("", words), _name(factor)
    if role is Role.SET and _WHOLE_PICTURE.match(words):
        return {"what": "it", "change": thing}
    if names_factor:
        thing = _less_name(thing, name)
    return {"what": _determined("the", name), "change": thing}


def _kept(factor: Factor, value: str, optional: bool) -> str:
    thing, name = _thing(factor, value), _name(factor)
    if optional or fold(name) in fold(thing):
        return _determined("the", thing)
    return f"{_determined('the', name)} ({thing})"


def _less_name(thing: str, name: str) -> str:
    """ "green ink" becomes "green" for the factor ink. A phrase with an article stays whole."""
    words, own = thing.split(), fold(name).split()
    if _ARTICLE.match(thing) or len(words) < 2:
        return thing
    if fold(words[-1]) in own:
        return " ".join(words[:-1])
    return " ".join(words[1:]) if len(words) == 2 and fold(words[0]) in own else thing


def _is_absence(factor: Factor, value: str) -> bool:
    return fold(value) in ("no", "none") or not factor.words(value)


def _thing(factor: Factor, value: str) -> str:
    words = factor.words(value)
    return _LEAD_IN.sub("", _name(factor) if words == factor.name else words)


def _name(factor: Factor) -> str:
    return factor.name.replace("_", " ")


def _determined(determiner: str, thing: str) -> str:
    return f"{determiner} {_ARTICLE.sub('', thing)}"
