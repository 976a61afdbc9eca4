"""The wording of instructions: text with places such as {add}, filled in for each edit."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..errors import CausalError, chosen
from ..graph.names import check_length
from ..text.phrasing import excerpt
from .choices import INSTRUCTION_PATTERN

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
