"""Works out what each clause asks for: a cause, something done to a thing, or a plain change.

A wrong reading makes the edit worse than the bare sentence, so a doubtful one counts as none.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from ...text.phrasing import TypoIndex, fold
from ..catalogue import Catalogue, LibraryEntry
from . import grammar
from .constraints import aspect_words, aspects_of, content_stems
from .topics import (
    DECISIVE_SCORE,
    SURE_SCORE,
    Direction,
    TextEmbedder,
    Topic,
    TopicClassifier,
    words_of,
)

_SYNONYM_COSINE = 0.82  # From here, two nouns mean the same.
_SOLID_MARGIN = 0.05  # In cosine. A noun must be so much nearer to a solid thing than to a mark.
_MAX_NOUN_WORDS = 4
BODILESS = ("mark", "worn")  # Kinds of thing with no shadow of their own.
_QUOTED = re.compile(r'"[^"]*"|“[^”]*”|(?<!\w)\'[^\']*\'(?!\w)|(?<=style of ).*')
_PURPOSE = re.compile(r" (?:for|so|because|since|to match|instead of|rather than) .*")
_FROM_TO = re.compile(r"(?:from|^(?:change|turn|convert)|^)(?P<old>.+?) (?:in)?to (?P<new>.+)")
_OBJECT = re.compile(rf"\b{grammar.DETERMINER} ((?:(?!{grammar.PREPOSITION}\b)[\w'-]+ ?){{1,4}})")
_LOCAL = re.compile(rf"\b(?:on|onto|to|in|from|off|around|of) {grammar.DETERMINER} (.+)")
_SETTING = re.compile(r" (?:in|over|across) (?:the )?\w+$")
_FILLER = (
    "show see want wants client like would could can what how i we i'd love let give get rid stop "
    "take out into set day more less much heavy heavier really here there now version look if were "
    "has had go gone"
)
_ONLY_A_COLOUR = re.compile(r"^(?:paint|dye|(?:re)?colou?r|tint) |\b(?:colou?red|toned|themed)\b")
_NO_NOUN = re.compile(
    rf"^{grammar.PREPOSITION} |[^\w -]|"
    r"\b(?:it|them|him|her|me|us|ones?|(?:some|any|every)\w+|and|or|is|if|no|of)$"
)
_PEOPLE = re.compile(r"\b(?:him|her|his|she|he|them|me|i|us)\b")
_ASPECT_BY_OWNER = {  # What a cause's `of` header requires its clause to name.
    "the person": "people",
    "the vehicle": "vehicles",
    "the plants": "plants",
    "the food": "food",
}
_PLACE_ASPECTS = {"scene", "sky", "weather"}
_cached_classifier = lru_cache(maxsize=2)(TopicClassifier)


class Intent(NamedTuple):
    """One thing that a sentence asks for. With neither a cause nor an action, it is plain."""

    clause: str
    cause: LibraryEntry | None = None
    direction: Direction = "on"
    action: grammar.Action | None = None
    guess: str = ""  # A cause that a plain change may be meant as.


class SentenceMatcher:
    """Matches sentences to the library. With no embedder, it goes by shared words alone."""

    def __init__(self, catalogue: Catalogue, embedder: TextEmbedder | None) -> None:
        self.catalogue, self.embedder = catalogue, embedder
        self._topics = _cached_classifier(tuple(catalogue.causes.values()), embedder)
        self.names = self._topics.names
        self._known_words = self._topics.words.union(words_of(grammar.VERBS))
        names = [word for term in self.names.terms for word in term]
        self._spellings = TypoIndex([*names, *sorted(self._known_words)])
        self.places = aspect_words("scene")
        things = catalogue.things.values()
        self._kinds = {fold(term): each.name for each in things for term in each.header_items["is"]}

    def intents(self, sentence: str) -> list[Intent]:
        """Return what a sentence asks for. Its constraints and remarks ask for nothing."""
        intents: list[Intent] = []
        for kind, clause in grammar.split_clauses(sentence):
            own = self._read_clause(clause) if kind == "request" else []
            # In "stop the rain and the wind", nothing of the second piece says that it is to end.
            goes_on = intents and intents[-1].direction != "on" and not grammar.has_verb(clause)
            intents += [Intent(clause)] if goes_on and own else own
        plain = [each.clause for each in intents if not (each.cause or each.action)]
        return [i if self._stands_beside(i, plain) else Intent(i.clause) for i in intents]

    def _stands_beside(self, intent: Intent, plain: list[str]) -> bool:
        """Beside clauses that were not read, a cause must be named, and they must not name it."""
        if not (intent.cause and plain):
            return True
        own, *others = (
            self.names.in_clause(self._correct_typos(c)) for c in (intent.clause, *plain)
        )
        return intent.cause.name in own and not any(intent.cause.name in each for each in others)

    def has_details(self, intent: Intent) -> bool:
        """Return whether a cause's clause says more than the cause, where it is and whose it is."""
        text = self._correct_typos(intent.clause)
        if subject := grammar.subject_of(text):
            text = text.lower().replace(subject, "")
        text = _SETTING.sub("", _PURPOSE.sub("", text))
        text = _OBJECT.sub("", text, 1) if intent.cause and intent.cause.header("of") else text
        return grammar.is_softened(text) or bool(self._unexplained(text, intent.cause))

    def _unexplained(self, text: str, cause: LibraryEntry | None) -> set[str]:
        """Return the stems that are in no example of the cause, and name no cause or place."""
        headers = cause.header_items if cause else {}
        known = (text for key in ("say", "undo", "is") for text in headers.get(key, ()))
        others = self.names.anywhere(text).values()
        stems = content_stems(text) - content_stems(" ".join([*known, *others, *self.places]))
        return {stem for stem in stems if not stem.isdigit()} - content_stems(_FILLER)

    def kind_of_thing(self, noun: str) -> str:
        """Return the library's kind of thing for a noun: "mark" if it may have no body at all."""
        noun = fold(noun)
        if self.names.in_noun(noun):  # Snow on one roof casts no shadow.
            return "mark"
        fitting = [
            term for term in self._kinds if re.search(rf"\b{re.escape(term)}(?:e?s)?$", noun)
        ]
        if fitting or self.embedder is None:
            return self._kinds[max(fitting, key=len)] if fitting else "any"
        head = noun.split()[-1]
        if not any(map(self.embedder.knows, (head, head.removesuffix("s")))):
            return "mark"  # The model would go by its spelling.
        cosines = self.embedder(list(self._kinds)) @ self.embedder([head])[0]
        if cosines.max() >= _SYNONYM_COSINE:
            return list(self._kinds.values())[cosines.argmax()]
        is_mark = [kind in BODILESS for kind in self._kinds.values()]
        margin = cosines[[not each for each in is_mark]].max() - cosines[is_mark].max()
        return "any" if margin >= _SOLID_MARGIN else "mark"

    def _read_clause(self, clause: str) -> list[Intent]:
        text = _PURPOSE.sub("", self._correct_typos(clause)) or fold(clause)
        first, space, rest = clause.partition(" ")
        action = grammar.parse_action(self._correct_typos(first) + space + rest)
        if action is None:
            return self._read_causes(text, clause)
        if self._causes_named(action):
            causes = self._read_causes(text, clause)
            # "Add a fire in the fireplace" puts a thing in a place, and sets nothing on fire.
            is_placed = action.verb == "add" and _LOCAL.search(text)
            cause = causes[0].cause
            if action.verb not in ("add", "remove") or (
                cause and not (is_placed and cause.header("of"))
            ):
                return causes
        nouns = [noun_for(phrase) for phrase in action[1:] if phrase]
        if not all(nouns):
            return [Intent(clause)]
        if action.verb == "transform" and self.kind_of_thing(nouns[0]) in BODILESS:
            return [Intent(clause)]
        is_switched = action.verb.startswith("switch")
        if is_switched and re.search(r"\blights?$", nouns[0], re.I):
            return [Intent(clause, action=action)]
        if is_switched and self.kind_of_thing(nouns[0]) not in ("light", "flame"):
            return self._read_causes(text, clause)
        if is_switched and fold(nouns[0]) == "lamp" and not grammar.subject_of(clause):
            lamp = self.catalogue.cause("lamp switched on")
            return [Intent(clause, lamp, "on" if action.verb == "switch on" else "off")]
        return [Intent(clause, action=action)]

    def _read_causes(self, text: str, clause: str) -> list[Intent]:
        ended: list[str] = []
        if (turn := _FROM_TO.search(text)) and all(map(self.names.in_clause, turn.groups())):
            ended, text = list(self.names.in_clause(turn["old"])), turn["new"]  # winter to summer
        if subject := grammar.subject_of(text):  # Where he stands says nothing of the cause.
            text = text.replace(subject, f"the {grammar.noun_of(subject)}")
        if not (topics := self._topics.classify(text)):
            return [Intent(clause)]
        if _ONLY_A_COLOUR.search(text) or self.is_foreign(text):
            return [Intent(clause)]
        wide = [each for each in topics if not self.catalogue.causes[each.cause].header("of")]
        topics = wide if wide and wide[0].direction == "off" else topics  # "melt the snow"
        if not all(self._is_sure(topic, text) for topic in topics) or 0 < len(wide) < len(topics):
            is_likely = topics[0].direction == "on" and topics[0].score >= SURE_SCORE
            return [Intent(clause, guess=topics[0].cause if is_likely else "")]
        asked = [*((name, "off") for name in ended), *(topic[:2] for topic in topics)]
        return [Intent(clause, self.catalogue.causes[name], way) for name, way in asked]

    def _is_sure(self, topic: Topic, text: str) -> bool:
        """Whether the classifier is sure, and the clause is about what such a cause happens to."""
        cause = self.catalogue.causes[topic.cause]
        is_named = topic.cause in self.names.in_clause(text)
        is_paraphrase = topic.score >= DECISIVE_SCORE and len(self._unexplained(text, cause)) < 2
        if topic.is_doubtful or not (is_named or is_paraphrase):
            return False
        term = re.escape(self.names.anywhere(text).get(topic.cause, "-"))
        if cause.header("of") and topic.direction == "on" and re.search(rf"\bthe {term} \w", text):
            return False  # "The older brother" is there already.
        names = content_stems(" ".join(self.names.anywhere(text).values()))
        found = _OBJECT.search(text)
        stems = content_stems(found[1]) - names if found else set()
        if aspect := _ASPECT_BY_OWNER.get(cause.header("of")):
            is_pronoun = aspect == "people" and _PEOPLE.search(text) and not stems
            return bool(is_pronoun or aspect in aspects_of(stems or content_stems(text) - names))
        if not stems and (found := _LOCAL.search(text)):
            stems = content_stems(found[1]) - names
        # Weather and light belong to a whole scene, and not to a dress or to one roof.
        is_local = found and stems and not self._is_a_place(found[1], stems)
        is_own_word = not is_named and stems <= content_stems(f"{cause.text} {_FILLER}")
        return bool(cause.header("of") or not is_local or is_own_word)

    def _is_a_place(self, phrase: str, stems: set[str]) -> bool:
        """Whether a noun phrase names a whole scene, as a room or a harbour does."""
        if (aspects := aspects_of(stems)) or self.embedder is None:
            return not aspects.isdisjoint(_PLACE_ASPECTS)
        noun = self.embedder([grammar.noun_of(phrase.strip()).rpartition(" ")[2]])[0]
        as_place, as_thing = (self.embedder(x) @ noun for x in (self.places, list(self._kinds)))
        return bool(as_place.max() > as_thing.max())

    def is_foreign(self, text: str) -> bool:
        """Return whether over a third of the words are not English, as far as we can tell."""
        words, embedder = words_of(text), self.embedder
        unknown = [w for w in words if w not in self._known_words and not self.names.cause_of((w,))]
        if embedder is not None:
            unknown = [word for word in unknown if len(word) < 4 or not embedder.knows(word)]
        return 3 * len(unknown) > len(words)

    def _causes_named(self, action: grammar.Action) -> bool:
        """Whether the thing that is added or removed is a cause, as in "add some fog"."""
        nouns = (fold(grammar.noun_of(phrase)) for phrase in action[1:])
        return action.verb != "move" and any(map(self.names.in_noun, nouns))

    def _correct_typos(self, clause: str) -> str:
        """Correct typos, and mask quoted words, which ask for nothing."""

        def correct(found: re.Match[str]) -> str:
            forms = {word := found[0], re.sub(r"(?:s|r|y)$", "", word)}
            if not self.embedder or len(word) < 4 or forms & self._known_words:
                return word
            if any(map(self.embedder.knows, forms)) or self.names.cause_of((word,)):
                return word
            return self._spellings.find(word) or word

        return re.sub(r"\b[^\W\d_]+\b(?!')", correct, _QUOTED.sub("some words", fold(clause)))


def noun_for(phrase: str) -> str:
    """Return the noun that names a phrase's thing in a graph, or "" if it has no plain one."""
    noun = re.sub(r".*'s? ", "", grammar.noun_of(phrase))
    is_plain = noun and len(noun.split()) <= _MAX_NOUN_WORDS and not _NO_NOUN.search(fold(noun))
    return noun if is_plain and content_stems(noun) else ""
