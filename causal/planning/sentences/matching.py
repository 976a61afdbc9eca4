"""Works out what each clause asks for: a cause, a thing to add or remove, or a plain change."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Literal, NamedTuple

from ...text.phrasing import TypoIndex, fold
from ..catalogue import Catalogue, LibraryEntry
from . import grammar
from .topics import DECISIVE_SCORE, LIKELY_SCORE, Direction, TextEmbedder, TopicClassifier, words_of

_SYNONYM_COSINE = 0.82  # From here, two nouns mean the same.
_ONLY_QUOTED = re.compile(r'"[^"]*"|“[^”]*”|(?<!\w)\'[^\']*\'(?!\w)|(?<=style of ).*')
_NOT_AN_OBJECT = re.compile(
    r"\b(?:look|feel|vibes?|mood|style|effect|tint|tones?|grade|filter|grain|blur|vignette|"
    r"contrast|cut|haircut|hairstyle|tan|painting|drawing|sketch|cartoon|years?|decades?|scene|"
    r"version|treatment|hair|bun|ponytail|braids?|smile|grin|frown)$"
)
_cached_classifier = lru_cache(maxsize=2)(TopicClassifier)


class Intent(NamedTuple):
    """One thing that a sentence asks for. Its kind is a direction if it has a cause."""

    kind: Direction | Literal["thing", "plain"]
    clause: str  # As it was typed.
    cause: LibraryEntry | None = None
    swap: grammar.Swap = grammar.Swap()  # For the kind "thing".
    is_doubtful: bool = False


class SentenceMatcher:
    """Matches sentences to the library. With no embedder, it goes by shared words alone."""

    def __init__(self, catalogue: Catalogue, embedder: TextEmbedder | None) -> None:
        self.catalogue, self.embedder = catalogue, embedder
        self._topics = _cached_classifier(tuple(catalogue.causes.values()), embedder)
        self._names = self._topics.names
        self._known_words = self._topics.words.union(words_of(grammar.VERBS))
        names = [word for term in self._names.terms for word in term]
        self._by_single_letters = {_undouble(word): word for word in names}
        self._spellings = TypoIndex([*names, *sorted(self._known_words)])

    def intents(self, sentence: str) -> list[Intent]:
        """Return what a sentence asks for. A piece that means nothing alone joins the last one."""
        clauses: list[list[Intent]] = []
        for separator, piece in grammar.split_clauses(sentence):
            if clauses and (removal := grammar.resolve_removal(piece, clauses[-1][-1].clause)):
                clauses[-1] = self._read_clause(removal)
                continue
            is_whole = not clauses or grammar.has_verb(piece) or any(grammar.parse_swap(piece))
            own = self._read_clause(piece) if is_whole else self._read_piece(clauses[-1][-1], piece)
            if clauses and (merged := self._merge(clauses[-1], separator + piece, own, is_whole)):
                clauses[-1] = merged
            else:
                clauses.append(own)
        intents = [intent for clause in clauses for intent in clause]
        return [intent for intent in intents if not _is_remark(intent)] or intents

    def kind_of_thing(self, noun: str) -> str:
        """Return the name of the library's thing that fits a noun, or "any"."""
        things = self.catalogue.things.values()
        kinds = {fold(term): thing.name for thing in things for term in thing.header_items["is"]}
        fitting = (kinds[t] for t in kinds if re.search(rf"\b{re.escape(t)}s?$", fold(noun)))
        return next(fitting, "") or self._look_up_synonym(noun, kinds) or "any"

    def _read_clause(self, clause: str) -> list[Intent]:
        text = self._correct_typos(clause)
        if not any(swap := grammar.parse_swap(text)):
            causes = self._read_causes(text, clause)
            if not causes and grammar.places_thing(clause):
                return self._read_clause(f"add {clause}")
            if causes and (thing := grammar.accompanying_thing(clause)):
                causes += [one for one in self._read_clause(f"add {thing}") if one.kind == "thing"]
            return causes or [Intent("plain", clause)]
        old_noun, new_noun = map(grammar.noun_of, swap)
        old, new = self._causes_named(old_noun), self._causes_named(new_noun)
        if old or new:
            term = next(iter(self._names.anywhere(text).values()), "")
            direction, _ = self._topics.direction(text, term, float(not old), float(bool(old)))
            degree = direction if direction in ("more", "less") and not all(swap) else None
            ending = [Intent(degree or "off", clause, cause) for cause in old]
            return ending + [Intent(degree or "on", clause, cause) for cause in new]
        is_state = re.search(r"\binto\b", text) and swap.old and self._names.in_clause(new_noun)
        is_pose = re.fullmatch(r"\w+ing(?: \w+)?", swap.old)
        is_style = _NOT_AN_OBJECT.search(new_noun) and not text.startswith(("replace", "swap"))
        if is_state or is_pose or is_style:
            return self._read_causes(text, clause) or [Intent("plain", clause)]
        is_compound = self._names.anywhere(old_noun) or self._names.anywhere(new_noun)
        if not is_compound and (causes := self._read_causes(text, clause, DECISIVE_SCORE)):
            return causes
        typed = grammar.parse_swap(clause)
        return [Intent("thing", clause, swap=typed if any(typed) else swap)]

    def _read_piece(self, last: Intent, piece: str) -> list[Intent]:
        """Read a piece with no verb, as in "remove the dog and the cat" or "cold and rainy"."""
        old, new = last.swap if last.kind == "thing" else grammar.parse_swap(last.clause)
        if grammar.continues_place(last.clause, piece):
            return []
        if bool(old) != bool(new) and grammar.is_noun_phrase(piece):
            is_removal = old and not re.match(r"(?i)an? ", piece)
            return self._read_clause(f"{'remove' if is_removal else 'add'} {piece}")
        text = self._correct_typos(piece)
        own, named = self._read_causes(text, piece), self._names.in_clause(text)
        if not own and grammar.places_thing(piece):
            return self._read_clause(f"add {piece}")
        if not own and text.startswith(("in ", "as ")) and self._topics.is_plain(text):
            return [Intent("plain", piece)]
        if len(words_of(piece)) > 3:
            return own
        return [
            one for one in own if not one.is_doubtful or (one.cause and one.cause.name in named)
        ]

    def _merge(
        self, before: list[Intent], rest: str, own: list[Intent], is_whole: bool
    ) -> list[Intent]:
        """Return the intents of two pieces if they are one clause, and otherwise none."""
        last, clause = before[-1], before[-1].clause + rest
        causes, is_plain = {one.cause for one in own}, all(one.kind == "plain" for one in own)
        has_same_subject = grammar.subject_of(rest) in ("", grammar.subject_of(last.clause))
        if last.cause and has_same_subject:
            is_direction = is_plain and self._topics.is_only_direction(fold(rest))
            if is_direction or causes == {last.cause}:
                reread = self._read_causes(self._correct_typos(clause), clause)
                same = (one for one in reread if one.cause is last.cause and len(before) == 1)
                return [*before[:-1], next(same, last)._replace(clause=clause)]
        if not own:  # A long piece may well be a request of its own.
            return _with_clause(before, clause, in_doubt=len(words_of(rest)) > 2)
        is_vague = last.is_doubtful or (
            last.kind == "plain" and not grammar.has_object(last.clause)
        )
        is_lead_in = is_vague and not self._names.in_clause(self._correct_typos(last.clause))
        has_causes = None not in causes and not (is_whole and grammar.has_verb(last.clause))
        return _with_clause(own, clause, last.is_doubtful) if is_lead_in and has_causes else []

    def _read_causes(self, text: str, clause: str, min_score: float = LIKELY_SCORE) -> list[Intent]:
        return [
            Intent(direction, clause, self.catalogue.causes[name], is_doubtful=is_doubtful)
            for name, direction, is_doubtful in self._topics.classify(text, min_score)
        ]

    def _causes_named(self, noun: str) -> list[LibraryEntry]:
        """Return the causes that a noun phrase is a name or a synonym of."""
        names = self._names.in_noun(noun)
        is_word = self.embedder and self.embedder.knows(noun)  # Others are embedded by spelling.
        if is_word and not names and self.kind_of_thing(noun) == "any":
            by_word = {term[0]: name for term, name in self._names.terms.items() if len(term) == 1}
            names = list(filter(None, [self._look_up_synonym(noun, by_word)]))
        return [self.catalogue.causes[name] for name in names]

    def _look_up_synonym(self, noun: str, table: Mapping[str, str]) -> str:
        if self.embedder is None:
            return ""
        cosines = self.embedder(list(table)) @ self.embedder([noun])[0]
        return list(table.values())[cosines.argmax()] if cosines.max() >= _SYNONYM_COSINE else ""

    def _correct_typos(self, clause: str) -> str:
        """Correct typos, and mask quoted words, which ask for nothing."""

        def correct(found: re.Match[str]) -> str:
            forms = {word := found[0], re.sub(r"(?:s|r|y)$", "", word)}
            if not self.embedder or len(word) < 4 or forms & self._known_words:
                return word
            if any(map(self.embedder.knows, forms)) or self._names.cause_of((word,)):
                return word
            return self._spellings.find(word) or self._by_single_letters.get(_undouble(word), word)

        return re.sub(r"\b[^\W\d_]+\b(?!')", correct, _ONLY_QUOTED.sub("some words", fold(clause)))


def _with_clause(intents: list[Intent], clause: str, in_doubt: bool) -> list[Intent]:
    return [one._replace(clause=clause, is_doubtful=one.is_doubtful or in_doubt) for one in intents]


def _is_remark(intent: Intent) -> bool:
    """Return whether it only sets the scene, as "the bay feels empty" does before "add a boat"."""
    return (intent.is_doubtful or intent.kind == "plain") and grammar.is_remark(intent.clause)


def _undouble(word: str) -> str:
    return re.sub(r"(.)\1", r"\1", word)
