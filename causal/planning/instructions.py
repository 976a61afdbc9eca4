"""An edit in plain words, for editors that take an instruction.

A value's words are written for a prompt ("holding an umbrella"), so they are cut down to the
thing itself ("an umbrella") before they go into a sentence.

The wording of instructions: text with places such as {add}, filled in for each edit.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..choices import INSTRUCTION_PATTERN
from ..errors import CausalError, chosen
from ..graph import Factor, Facts, Graph
from ..graph.names import check_length, without_article
from ..text.phrasing import excerpt, fold, listed
from .roles import Role, Roles, with_role

PLACE_GROUPS = {"what": "change"} | {
    name: name for name in ("change", "add", "remove", "withhold", "free", "keep", "prompt")
}
"""Each place, and the group that it is filled with. {what} and {change} are filled together."""

_PLACE = re.compile(r"\{\s*(\w+)\s*\}")
_SENTENCE = re.compile(r".+?(?:[.!?]+[\"'”’)]*(?:\s+|$)|[。！？\n]\s*|$)", re.DOTALL)
_CLAUSE = re.compile(r".+?(?:[,;，；、]\s*|$)", re.DOTALL)

Fillings = Mapping[str, Sequence[Mapping[str, str]]]
"""For each group, the words of its places, once for each time that its sentence is said."""


class Pattern:
    """A sentence or clause is left out if it has nothing to say, and repeated for each change."""

    def __init__(self, text: str = "") -> None:
        check_length(text, "The instruction pattern")
        text = text.strip() or INSTRUCTION_PATTERN
        if not _groups(text):
            raise CausalError(
                "The instruction pattern has no place in braces, so every edit would get the same "
                f"words. Leave it empty, or start from this one: {INSTRUCTION_PATTERN}"
            )
        self.names_factors = any(name.lower() == "what" for name in _PLACE.findall(text))
        self.says_changes = "change" in _groups(text)
        self._sentences = [_pieces(sentence) for sentence in _SENTENCE.findall(text + " ")]

    def fill(self, fillings: Fillings) -> str:
        return "".join(_sentence(pieces, fillings) for pieces in self._sentences).strip(" \n,;")


class _Piece(NamedTuple):
    text: str
    group: str
    """Empty for fixed text."""


def _groups(text: str) -> list[str]:
    names = (name.lower() for name in _PLACE.findall(text))
    what = "A place in the instruction pattern"
    return list(dict.fromkeys(PLACE_GROUPS[chosen(what, name, PLACE_GROUPS)] for name in names))


def _pieces(sentence: str) -> list[_Piece]:
    texts = _CLAUSE.findall(sentence) if len(_groups(sentence)) > 1 else [sentence]
    for text in texts:
        if len(groups := _groups(text)) > 1:
            raise CausalError(
                f'The instruction pattern has {{{groups[0]}}} and {{{groups[1]}}} in one clause, "'
                f'{excerpt(text)}". Put a comma or a full stop between them, so that either can '
                "be left out."
            )
    return [_Piece(text, "".join(_groups(text))) for text in texts]


def _sentence(pieces: Sequence[_Piece], fillings: Fillings) -> str:
    groups = [piece.group for piece in pieces if piece.group]
    if groups and not any(fillings[group] for group in groups):
        return ""
    said = "".join(
        _filled(text, words)
        for text, group in pieces
        for words in (fillings[group] if group else [{}])
    )
    last = pieces[-1]
    if last.group and not fillings[last.group]:  # The sentence's ending went with its last clause.
        return (
            re.sub(r"[,;，；、]\s*$", "", said) + last.text[len(last.text.rstrip(".!?。！？ \n")) :]
        )
    return said


def _filled(text: str, words: Mapping[str, str]) -> str:
    return _PLACE.sub(lambda place: words[place[1].lower()], text)


_LEAD_IN = re.compile(
    r"^(?:wearing|holding|carrying|having|with|in|on|at|during|under(?= an? | the )) ", re.I
)
_IN_HAND = re.compile(r"(?:holding|carrying) (?!.*\b(?:in|on|over|under|with|hands?)\b)", re.I)
_WHOLE_PICTURE = re.compile(r"(?:on )?an? ", re.I)
"""Words that can follow "Make it", such as "on a rainy day" and "a young lady"."""
_LINK = re.compile(
    r"\b(?:an?|the|of|on|in|at|to|for|from|with|without|by|under|over|near|behind|his|her|their|"
    r"its|wearing|holding|carrying)\b|'s\b",
    re.I,
)
_OF_EVERYTHING = re.compile(r"time(?: of \w+)?|season|weather|temperature|condition|state", re.I)


def write_instruction(
    pattern: Pattern, graph: Graph, roles: Roles, before: Facts, after: Facts, prompt: str
) -> str:
    """What to change, add, remove and keep, to get from the values `before` to those `after`."""
    changes, own, lists = [], [], defaultdict[str, list[str]](list)
    for name in with_role(roles, Role.SET, Role.FOLLOWS, Role.STAYS):
        factor, old, new = graph.factors[name], before.get(name), after.get(name)
        place, words = _phrase(factor, roles[name], old, new)
        if pattern.says_changes and place != "keep" and new in factor.instructions and old != new:
            own.append(_as_sentence(factor.instructions[new or ""]))
        elif place == "change":
            changes.append(_change(factor, words, roles[name], pattern.names_factors))
        elif words:
            lists[place].append(words)
    if not lists["free"]:
        says_more = own or changes or any(lists.values())
        lists["keep"].append("everything else" if says_more else "everything")
    lists["prompt"] = [prompt] if prompt else []
    fillings: dict[str, list[dict[str, str]]] = defaultdict(list, change=changes)
    for place, items in lists.items():
        if items:
            fillings[place].append({place: _joined(list(dict.fromkeys(items)))})
    return " ".join([*dict.fromkeys(own), pattern.fill(fillings)]).strip()


def correction(factor: Factor, old: str | None, new: str) -> str:
    """A sentence for a retry, after an edit that did not show the value `new`."""
    place, words = _phrase(factor, Role.FOLLOWS, old, new)
    if place == "add":
        thing = _determined("the", _thing(factor, new))
        return _as_sentence(f"{thing} {'are' if _is_plural(thing) else 'is'} missing")
    if place in ("remove", "withhold"):
        return f"The result must not show {words}."
    if place == "keep":
        return f"Leave {words} exactly as in the original."
    change = _change(factor, words, Role.SET, names_factor=True)
    return f"Be sure to make {change['what']} {change['change']}."


def _is_plural(thing: str) -> bool:
    noun = _LINK.split(without_article(thing))[0].strip()
    return bool(re.search(r"[^sui]s$|\bpeople$", noun))


def _as_sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith(tuple(".!?。！？")) else ".")


def _phrase(factor: Factor, role: Role, old: str | None, new: str | None) -> tuple[str, str]:
    """The pattern's place that a factor belongs in, and its words there."""
    things = [value for value in factor.values if not _is_absence(factor, value)]
    optional = len(things) < len(factor.values)
    if new is None:
        if role is Role.FOLLOWS:
            return "free", _determined("any" if optional else "the", _name(factor))
        return "keep", "" if optional else _determined("the", _name(factor))
    if fold(new) in ("on", "off") and new not in factor.wording and role is not Role.STAYS:
        return "change", new  # A lamp that is switched off is still there.
    if not _is_absence(factor, new):
        if old == new or role is Role.STAYS:
            return "keep", _kept(factor, new, optional)
        if optional and (old is None or _is_absence(factor, old)):
            in_hand = " in hand" if _IN_HAND.match(factor.words(new)) else ""
            return "add", _thing(factor, new) + in_hand
        return "change", factor.short_words(new)
    if role is Role.STAYS:
        return "keep", ""  # Naming what is not there would invite it.
    if old is None:
        return "remove", " or ".join(_determined("any", _thing(factor, each)) for each in things)
    if _is_absence(factor, old):
        return "withhold", " or ".join(_thing(factor, each) for each in things)
    return "remove", _determined("the", _thing(factor, old))


def _joined(items: Sequence[str]) -> str:
    """ "any ice" and "any frost" become "any ice and frost"."""
    if all(item.startswith("any ") for item in items):
        items = [items[0], *(item.removeprefix("any ") for item in items[1:])]
    return listed(items, most=len(items))


def _change(factor: Factor, words: str, role: Role, names_factor: bool) -> dict[str, str]:
    """The words of {what} and {change}: "it" and "a rainy day", or "the ink" and "green"."""
    thing, name = _LEAD_IN.sub("", words), _name(factor)
    quality = _less_name(thing, name)
    is_whole = _WHOLE_PICTURE.match(words) and set(fold(name).split()).isdisjoint(
        fold(thing).split()
    )
    if role is Role.SET and (is_whole or _OF_EVERYTHING.fullmatch(name)):
        return {"what": "it", "change": thing}
    what = re.sub(r"(?i)(?:^| )age$", "", name) if not thing[:1].isdigit() else name
    return {
        "what": _determined("the", what or "subject"),
        "change": quality if names_factor else thing,
    }


def _kept(factor: Factor, value: str, optional: bool) -> str:
    """One word, such as "young", is no name for a thing. Brackets would be prompt weights."""
    thing = _thing(factor, value)
    is_a_name = optional or " " in thing or fold(_name(factor)) in fold(thing)
    return _determined("the", thing if is_a_name else _name(factor))


def _less_name(thing: str, name: str) -> str:
    """For the factor ink, "green ink" becomes "green". For sky, "a dark sky" becomes "dark".

    Only the noun that ends a plain run of adjectives is dropped: "a layer of snow" stays whole.
    """
    words, own = without_article(thing).split(), fold(name).split()
    if len(words) > 1 and fold(words[-1]) in own and not _LINK.search(" ".join(words[:-1])):
        return " ".join(words[:-1])
    return words[1] if len(words) == 2 and fold(thing.split()[0]) in own else thing


def _is_absence(factor: Factor, value: str) -> bool:
    return fold(value) in ("no", "none") or not factor.words(value)


def _thing(factor: Factor, value: str) -> str:
    words = factor.words(value)
    return _LEAD_IN.sub("", _name(factor) if words == factor.name else words)


def _name(factor: Factor) -> str:
    return factor.name.replace("_", " ")


def _determined(determiner: str, thing: str) -> str:
    return f"{determiner} {without_article(thing)}"
