"""What each clause of a sentence asks for: a cause, a thing to add or remove, or a plain change."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal

from ...text.phrasing import NearSpellings, fold
from ..catalogue import Catalogue, Entry
from . import grammar
from .grammar import Nouns
from .topics import LIKELY, PLAINLY, Direction, Meanings, Topics, words_of

SAME_NOUN = 0.82
"""The cosine from which two nouns mean the same."""

_QUOTED = re.compile(r'"[^"]*"|“[^”]*”|(?<!\w)\'[^\']*\'(?!\w)|(?<=style of ).*')
"""Words that are only mentioned, and ask for nothing."""
_NO_THING = re.compile(
    r"\b(?:look|feel|vibes?|mood|style|effect|tint|tones?|grade|filter|grain|blur|vignette|"
    r"contrast|cut|haircut|hairstyle|tan|painting|drawing|sketch|cartoon|years?|decades?|scene|"
    r"version|treatment|hair|bun|ponytail|braids?|smile|grin|frown)$"
)
_topics_of = lru_cache(maxsize=2)(Topics)


@dataclass(frozen=True)
class Wish:
    kind: Direction | Literal["thing", "plain"]
    clause: str
    """As it was typed."""
    cause: Entry | None = None
    frame: Nouns = field(default_factory=Nouns)
    is_doubtful: bool = False


def _single(word: str) -> str:
    return re.sub(r"(.)\1", r"\1", word)


def _is_only_a_remark(wish: Wish) -> bool:
    """As "the bay feels empty" is, before "add a boat"."""
    return (wish.is_doubtful or wish.kind == "plain") and grammar.is_a_remark(wish.clause)


class Matcher:
    """With no `meanings`, only words that the library's examples have are understood."""

    def __init__(self, catalogue: Catalogue, meanings: Meanings | None) -> None:
        self.catalogue, self.meanings = catalogue, meanings
        self._topics = _topics_of(tuple(catalogue.causes.values()), meanings)
        self._names = self._topics.names
        self._known = self._topics.words.union(words_of(grammar.VERBS))
        names = [word for term in self._names.terms for word in term]
        self._undoubled = {_single(word): word for word in names}
        self._spellings = NearSpellings([*names, *sorted(self._known)])

    def wishes(self, sentence: str) -> list[Wish]:
        """A piece with no meaning of its own is read together with the one before it."""
        found: list[list[Wish]] = []
        for joint, piece in grammar.pieces(sentence):
            before = found[-1][-1] if found else None
            if before and (removal := grammar.referred_back(piece, before.clause)):
                found[-1] = self._of_clause(removal)
                continue
            is_whole = not found or grammar.has_a_verb(piece) or any(grammar.frame_of(piece))
            own = self._of_clause(piece) if is_whole else self._continued(found[-1][-1], piece)
            if found and (joined := self._joined(found[-1], joint + piece, own, is_whole)):
                found[-1] = joined
            else:
                found.append(own)
        wishes = [wish for each in found for wish in each]
        return [wish for wish in wishes if not _is_only_a_remark(wish)] or wishes

    def kind_of_thing(self, noun: str) -> str:
        """The name of the file in `things` that fits a noun."""
        kinds = {
            fold(t): name for name, kind in self.catalogue.things.items() for t in kind.all("is")
        }
        ends = (
            kind
            for term, kind in kinds.items()
            if re.search(rf"\b{re.escape(term)}s?$", fold(noun))
        )
        return next(ends, "") or self._same_as(noun, kinds) or "any"

    def _continued(self, last: Wish, piece: str) -> list[Wish]:
        """A piece with no verb, as in "remove the dog and the cat" or "cold and rainy"."""
        old, new = grammar.frame_of(last.clause) if last.kind != "thing" else last.frame
        is_new = re.match(r"(?i)an? ", piece)
        if grammar.continues_a_place(last.clause, piece):
            return []
        if bool(old) != bool(new) and grammar.is_a_noun_phrase(piece):
            return self._of_clause(f"{'remove' if old and not is_new else 'add'} {piece}")
        text = self._respelt(piece)
        own, named = self._of_causes(text, piece), self._names.in_a_clause(text)
        if not own and grammar.places_a_thing(piece):
            return self._of_clause(f"add {piece}")
        if not own and text.startswith(("in ", "as ")) and self._topics.is_plain(text):
            return [Wish("plain", piece)]
        is_long = len(words_of(piece)) > 3
        return [
            w for w in own if is_long or not w.is_doubtful or (w.cause and w.cause.name in named)
        ]

    def _joined(self, before: list[Wish], rest: str, own: list[Wish], is_whole: bool) -> list[Wish]:
        """The wishes of both pieces, if they are one clause. Otherwise, none."""
        last, clause = before[-1], before[-1].clause + rest
        causes, is_plain = {wish.cause for wish in own}, all(wish.kind == "plain" for wish in own)
        is_of_another = grammar.pointed_at(rest) not in ("", grammar.pointed_at(last.clause))
        if (
            last.cause
            and not is_of_another
            and (causes == {last.cause} or (is_plain and self._topics.only_turns(fold(rest))))
        ):
            again = [
                w for w in self._of_causes(self._respelt(clause), clause) if w.cause is last.cause
            ]
            wish = again[0] if again and len(before) == 1 else last
            return [*before[:-1], replace(wish, clause=clause)]
        if not own:
            is_long = len(words_of(rest)) > 2  # It may well be a wish of its own.
            return [replace(w, clause=clause, is_doubtful=w.is_doubtful or is_long) for w in before]
        is_vague = last.is_doubtful or (
            last.kind == "plain" and not grammar.has_an_object(last.clause)
        )
        is_a_lead_in = is_vague and not self._names.in_a_clause(self._respelt(last.clause))
        is_of_causes = None not in causes and (not is_whole or not grammar.has_a_verb(last.clause))
        whole = [
            replace(w, clause=clause, is_doubtful=w.is_doubtful or last.is_doubtful) for w in own
        ]
        return whole if is_a_lead_in and is_of_causes else []

    def _of_clause(self, clause: str) -> list[Wish]:
        text = self._respelt(clause)
        if not any(frame := grammar.frame_of(text)):
            causes = self._of_causes(text, clause)
            if not causes and grammar.places_a_thing(clause):
                return self._of_clause(f"add {clause}")
            if causes and (thing := grammar.thing_with(clause)):
                causes += [wish for wish in self._of_clause(f"add {thing}") if wish.kind == "thing"]
            return causes or [Wish("plain", clause)]
        nouns = [grammar.noun_of(phrase) for phrase in frame]
        old, new = map(self._causes_called, nouns)
        if old or new:
            term = next(iter(self._names.anywhere(text).values()), None)
            way = self._topics.direction(text, term, float(not old), float(bool(old)))[0]
            degree = way if way in ("more", "less") and not all(frame) else None
            going = [Wish(degree or "off", clause, each) for each in old]
            return going + [Wish(degree or "on", clause, each) for each in new]
        is_a_compound = any(map(self._names.anywhere, nouns))
        is_a_new_state = (
            re.search(r"\binto\b", text) and frame.old and self._names.in_a_clause(nouns[1])
        )
        is_a_pose = re.fullmatch(r"\w+ing(?: \w+)?", frame.old)
        is_a_look = _NO_THING.search(nouns[1]) and not text.startswith(("replace", "swap"))
        if is_a_new_state or is_a_pose or is_a_look:
            return self._of_causes(text, clause) or [Wish("plain", clause)]
        if not is_a_compound and (causes := self._of_causes(text, clause, PLAINLY)):
            return causes
        typed = grammar.frame_of(clause)
        return [Wish("thing", clause, frame=typed if any(typed) else frame)]

    def _of_causes(self, text: str, clause: str, needed: float = LIKELY) -> list[Wish]:
        return [
            Wish(direction, clause, self.catalogue.causes[name], is_doubtful=is_doubtful)
            for name, direction, is_doubtful in self._topics.of(text, needed)
        ]

    def _causes_called(self, noun: str) -> list[Entry]:
        """The causes that a noun phrase is a name of, if it is no thing."""
        names = self._names.in_a_noun(noun)
        is_a_word = self.meanings and self.meanings.knows(noun)  # Others are likened by spelling.
        if is_a_word and not names and self.kind_of_thing(noun) == "any":
            single = {term[0]: name for term, name in self._names.terms.items() if len(term) == 1}
            names = list(filter(None, [self._same_as(noun, single)]))
        return [self.catalogue.causes[name] for name in names]

    def _same_as(self, noun: str, meant: Mapping[str, str]) -> str:
        if self.meanings is None:
            return ""
        likeness = self.meanings(list(meant)) @ self.meanings([noun])[0]
        return list(meant.values())[likeness.argmax()] if likeness.max() >= SAME_NOUN else ""

    def _respelt(self, clause: str) -> str:
        """With slips of the keyboard mended. A known word with a new ending is no slip."""

        def respelt(found: re.Match[str]) -> str:
            forms = {word := found[0], re.sub(r"(?:s|r|y)$", "", word)}
            if not self.meanings or len(word) < 4 or forms & self._known:
                return word
            is_a_word = any(map(self.meanings.knows, forms)) or self._names.cause_of((word,))
            if is_a_word:
                return word
            return self._spellings.find(word) or self._undoubled.get(_single(word), word)

        return re.sub(r"\b[^\W\d_]+\b(?!')", respelt, _QUOTED.sub("some words", fold(clause)))
