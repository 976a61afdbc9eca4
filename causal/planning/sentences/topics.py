"""Classifies a clause by its topic, which is a cause in the library, and by its direction.

A text model is good at a clause's topic, and poor at its direction: to it, "stop the rain" is
much like "make it rain". So the direction is learnt apart, from clauses with the topic masked.
"""

import math
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain
from typing import Literal, NamedTuple, Protocol, get_args

import numpy as np
from numpy.typing import NDArray

from ...text.phrasing import fold
from ..catalogue import LibraryEntry, library_lines
from .grammar import DETERMINER

Direction = Literal["on", "off", "more", "less"]
_DIRECTIONS: tuple[Direction, ...] = get_args(Direction)

_KERNEL_WIDTH = 0.5  # In cosine distance.
_SHARED_WORD_WEIGHT = 0.3
_RIDGE = 0.1  # The regularisation.
# These are on the scale of the classifier's scores, which run from about 0 to 1.
_LIKELY_SCORE = 0.25  # From here, a cause is a better reading than none.
SURE_SCORE = 0.45  # From here, a cause that the clause names is not in doubt.
DECISIVE_SCORE = 0.6  # From here, nor is one that it does not name.
_CLEAR_MARGIN = 0.2  # With a smaller lead over the next best, a cause or direction is in doubt.
_NAME_BONUS = 0.25  # For a cause that the clause names.
_CUE_BONUS = 0.6  # For a direction whose cue words the clause has.
_OWN_EXAMPLE_WEIGHT = 0.6  # Of a cause's own examples for the direction, beside the general ones.
_MASK_WORD = "fog"  # Stands for any cause's name, so that directions are learnt once for all.
_MAX_NAME_WORDS = 4

# Words that open any request, and say nothing of what it is for.
_OPENING = re.compile(
    r"^(?:(?:make|turn|change|have|let|show|give|i want|i need|i'd like|want|it|this|that|should|"
    r"must|needs?|to|be|looks?|seem|appear|feel|like|as if|as though|so|it's|its|is|was|has|been|"
    r"there's|there|we|into|the (?:scene|photo|picture|image|shot)|shot|taken) )+(?=\w)"
)
# Nouns that may follow a cause's name and leave it the topic, as in "a snow scene".
_GENERIC_NOUN = re.compile(
    r"days?|mornings?|afternoons?|evenings?|nights?|time|season|weather|scene|sky|skies|glow|look|"
    r"feel|vibes?|mood|version|shot|photo|effect|conditions|atmosphere|landscape|colou?rs|hour|"
    r"damage|storm|decor\w*|decs|cover|foliage|lighting|clouds?|\w+where|outside|again"
)
_NOT_A_NOUN = re.compile(
    r"\w+(?:ly|ing|ed|er|n't)|it|is|was|are|were|be|has|had|have|should|will|would|can|could|must|"
    r"to|in|on|at|of|with|over|from|for|and|or|as|by|into|up|down|out|off|away|back|through|across|"
    r"around|before|but|so|that|this|the|an?|just|now|all|like|instead|more|less|still|here|there|"
    r"today|tonight|when|while|until|than|too|if|near|behind|enough|light|looks|feels|needs?|"
    r"seems?|gets?|go|gone|stop|melt|thaw|lift|clear|disappear|fall|come|roll|blow|drop|burn|die|"
    r"ease|fade|settle|start|hit"
)
_ADJECTIVE_ENDINGS = ("y", "ed", "ing", "en", "al", "ict", "ast", "own")
# Wordings that the text model hardly tells apart. `_` stands for the cause's name.
_CUES: dict[Direction, str] = {
    "on": r"(?:needs? to|has to|should|must) (?:be|look) (?:\w+ly |very |all )?_$|^with _",
    "off": r"(?:no|never|without|stop|lift|end|undo|fix|de|un|none of)(?: the| more| that)? _|"
    r"(?:not|\w+n'?t)(?: be| look| been| want| to| an?| the| any)* _(?!.* enough)|^_ to \w+$|"
    r"no longer|any ?more|_ \w+ off|_(?:'s| has| is)? (?:stopped|gone|over$)|"
    r"(?:completely|entirely|altogether)$",
    "more": r"(?<!no )(?<!any )more(?! of an? | like )|(?:heav|strong|thick|deep|hard|dens)i?er|"
    r"_ still|even _|up a notch|(?:not|\w+n't) .*enough",
    "less": r"less|fewer|(?:light|thinn|gentl|soft|weak|mild|faint|subtl)er|half(?! an? )|"
    r"eas(?:y|ier)|too \w+|bit much|over(?:did|done|cooked)|soften|lower|down to",
}


class TextEmbedder(Hashable, Protocol):
    """A text model that maps similar meanings to nearby vectors."""

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return a unit vector for each text."""

    def knows(self, word: str) -> bool:
        """Return whether the word is in the vocabulary, and so is not a typo."""


def words_of(text: str) -> tuple[str, ...]:
    """Return the text's words, in lower case."""
    return tuple(re.findall(r"[^\W_]+(?:'\w+)?", fold(text)))


class _KernelClassifier:
    """Kernel ridge regression on groups of example phrases.

    The kernel adds how near two phrases are in meaning to how many rare words they share, so a
    telling word such as "freezer" counts though the rest is new.
    """

    def __init__(self, groups: Sequence[Sequence[str]], embedder: TextEmbedder | None) -> None:
        self.embedder = embedder
        self.texts = [_OPENING.sub("", fold(text)) for group in groups for text in group]
        counts = Counter(stem for text in self.texts for stem in stems_of(text))
        self._columns = {stem: at for at, stem in enumerate(counts)}
        self._rarity = np.log(len(self.texts) / np.array(list(counts.values()), np.float32))
        self._word_vectors = np.stack([self._word_vector(text) for text in self.texts])
        self._embeddings = None if embedder is None else embedder(self.texts)
        targets = np.eye(len(groups)).repeat(list(map(len, groups)), axis=0)
        kernel = self._kernel(self.texts) + _RIDGE * np.eye(len(self.texts))
        self._weights = np.linalg.solve(kernel, targets)

    def scores(self, clause: str) -> list[float]:
        """Score each group: near 1 for one of its examples, and near 0 for another's."""
        return (self._kernel([_OPENING.sub("", fold(clause))]) @ self._weights)[0].tolist()

    def _kernel(self, texts: Sequence[str]) -> NDArray[np.float32]:
        shared = np.stack([self._word_vector(text) for text in texts]) @ self._word_vectors.T
        if self.embedder is None or self._embeddings is None:
            return shared
        cosines = self.embedder(texts) @ self._embeddings.T
        return np.exp((cosines - 1) / _KERNEL_WIDTH) + _SHARED_WORD_WEIGHT * shared

    def _word_vector(self, text: str) -> NDArray[np.float32]:
        """Return IDF weights. Unknown words count towards the norm, and so lessen the overlap."""
        vector, stems = np.zeros(len(self._columns), np.float32), stems_of(text)
        known = [self._columns[stem] for stem in stems if stem in self._columns]
        vector[known] = self._rarity[known]
        unknown = (len(stems) - len(known)) * math.log(len(self.texts)) ** 2
        return vector / math.sqrt(float(vector @ vector) + unknown or 1)


def stems_of(text: str) -> list[str]:
    """Return the text's words without their endings, each once."""
    stems = (re.sub(r"(?<=\w{3})(?:ing|ed|es|s|y|e)$", "", word) for word in words_of(text))
    return list(dict.fromkeys(stems))


class CauseNames:
    """Finds causes' names in text. In "snow leopard" and "fire hydrant", one is only a modifier."""

    def __init__(self, causes: Iterable[LibraryEntry]) -> None:
        self.terms = {words_of(term): cause.name for cause in causes for term in cause.terms}

    def cause_of(self, words: tuple[str, ...]) -> str:
        """Return the cause that the words name in any form (storms, foggier, snowed), or ""."""
        *first, last = words
        forms = last, re.sub("ier$", "y", last), re.sub(r"s$|(?<=\w{4})ed$", "", last)
        return next(filter(None, (self.terms.get((*first, form)) for form in forms)), "")

    def anywhere(self, text: str) -> dict[str, str]:
        """Map each cause that the text names, even as a modifier, to the words that name it."""
        return {self.cause_of(name): " ".join(name) for _, name, _ in self._find(text)[::-1]}

    def in_clause(self, text: str) -> dict[str, str]:
        """Map each cause that a clause names, other than as a modifier, to its words."""
        names = [found[1] for found in self._find(text) if self._is_no_modifier(*found)]
        return {self.cause_of(name): " ".join(name) for name in names[::-1]}

    def in_noun(self, text: str) -> list[str]:
        """Return the causes whose name is the head of a noun phrase."""
        names = (name for _, name, after in self._find(text) if self._is_head(after))
        return list(dict.fromkeys(map(self.cause_of, names)))

    def _find(self, text: str) -> list[tuple[str, tuple[str, ...], str]]:
        """Return each name, the longest where they overlap, between the words on either side."""
        words, found, at = ("", *words_of(re.sub(r"'s\b", " is", text)), ""), [], 1
        while at < len(words) - 1:
            candidates = (words[at:-1][:length] for length in range(_MAX_NAME_WORDS, 0, -1))
            if name := next(filter(self.cause_of, candidates), ()):
                found.append((words[at - 1], name, words[at + len(name)]))
            at += len(name) or 1
        return found

    def _is_head(self, after: str) -> bool:
        return bool(not after or _GENERIC_NOUN.fullmatch(after) or self.cause_of((after,)))

    def _is_no_modifier(self, before: str, name: tuple[str, ...], after: str) -> bool:
        """An adjective counts: a snowy street is snowy, though a snow shovel is not."""
        is_verb = not before and re.fullmatch(rf"{DETERMINER}|him|them|every\w+", after)
        is_quality = name[-1].endswith(_ADJECTIVE_ENDINGS) and not re.fullmatch(DETERMINER, before)
        return bool(is_verb or is_quality or _NOT_A_NOUN.fullmatch(after) or self._is_head(after))


class Topic(NamedTuple):
    """A cause that a clause asks for, and the direction in which it is to change."""

    cause: str
    direction: Direction
    is_doubtful: bool
    score: float = 0


class TopicClassifier:
    """Learns topics from each cause's example sentences, and directions from directions.txt."""

    def __init__(self, causes: tuple[LibraryEntry, ...], embedder: TextEmbedder | None) -> None:
        self.causes, self.names = {cause.name: cause for cause in causes}, CauseNames(causes)
        groups = [
            g for c in causes for g in (c.header_items["say"] + c.terms, c.header_items["undo"])
        ]
        examples: dict[str, list[str]] = {direction: [] for direction in _DIRECTIONS}
        for direction, _, text in (row.partition(": ") for row in library_lines("directions.txt")):
            examples[direction] += text.replace("_", _MASK_WORD).split(" | ")
        self._topics = _KernelClassifier([*groups, library_lines("plain.txt")], embedder)
        self._directions = _KernelClassifier(list(examples.values()), embedder)
        self.words = set(words_of(" ".join(chain(self._topics.texts, *examples.values()))))

    def classify(self, text: str) -> list[Topic]:
        """Return the likeliest cause and any others that a clause asks for. It may ask for none."""
        named, (on_off, plain) = self.names.in_clause(text), self._scores(text)
        scores = {name: sum(on_off[name]) + _NAME_BONUS * (name in named) for name in on_off}
        best = max(scores, key=scores.__getitem__)
        term = self.names.anywhere(text).get(best, "")
        is_modifier = bool(term) and best not in named
        threshold = max(plain, DECISIVE_SCORE if is_modifier else _LIKELY_SCORE)
        if scores[best] < threshold - _NAME_BONUS * (best in named):
            return []
        direction, is_unclear = self.direction(text, term, *on_off[best])
        rival = max(plain, *(scores[name] for name in scores.keys() - {best, *named}))
        is_close = best not in named and scores[best] - rival < _CLEAR_MARGIN
        is_weak = is_close or scores[best] < SURE_SCORE or is_modifier
        is_weak |= not term and len(words_of(text)) == 1
        topics = [Topic(best, direction, is_unclear or is_weak, scores[best])]
        for name, words in named.items():
            is_verb = text.startswith(f"{words} the ")
            if not (name == best or is_verb or self._only_describes(best, name, words, text)):
                is_denied = re.search(rf"\b(?:no|not|without)(?: \w+)? {words}\b", text)
                is_off = is_denied or (direction == "off" and f"the {words}" in text)
                is_doubtful = sum(on_off[name]) < _CLEAR_MARGIN / 2
                topics.append(Topic(name, "off" if is_off else "on", is_doubtful))
        return topics

    def direction(self, text: str, term: str, on: float, off: float) -> tuple[Direction, bool]:
        """Return the direction and whether it is in doubt, given the cause's name and scores."""
        if term.endswith("ier"):
            return "more", False
        scores = np.array([on, off, 0, 0])
        masked = " ".join(words_of(text))
        if term:
            masked = re.sub(rf"\b{term}\b", "_", masked)
            general = self._directions.scores(masked.replace("_", _MASK_WORD))
            scores = _OWN_EXAMPLE_WEIGHT * scores + general
        switch = r"(?:switch|turn|put|flick) (?!.*\b(?:into|to)\b).*?\b(on|off|out)\b"
        if switched := re.match(switch, masked):
            scores[int(switched[1] != "on")] += _CUE_BONUS
        for direction, cue in _CUES.items():
            if (term or direction in ("more", "less")) and re.search(rf"\b(?:{cue})\b", masked):
                scores[_DIRECTIONS.index(direction)] += _CUE_BONUS
        if re.search(r"(?<!\b[io]n )(?<!after )(?<!\bof )\b(?:the|this|that) _", masked):
            scores[0] -= _CLEAR_MARGIN  # What is called "the rain" is there already.
        next_best, best = np.argsort(scores)[-2:]
        return _DIRECTIONS[best], bool(scores[best] - scores[next_best] < _CLEAR_MARGIN)

    def _scores(self, text: str) -> tuple[dict[str, tuple[float, float]], float]:
        """Return each cause's scores for "on" and "off", and the score of a plain change."""
        *found, plain = self._topics.scores(text)
        return dict(zip(self.causes, zip(found[::2], found[1::2], strict=True), strict=True)), plain

    def _are_related(self, one: str, other: str) -> bool:
        """Return whether one cause is part of the other, or rules it out."""
        pairs = (self.causes[one], other), (self.causes[other], one)
        return any(name in c.related("with") + c.related("not with") for c, name in pairs)

    def _only_describes(self, main: str, other: str, term: str, text: str) -> bool:
        """Return whether a name only describes the main cause, as in "evening sun"."""
        cause = self.causes[main]
        sentences = cause.header_items["say"] + cause.header_items["undo"]
        examples = [f" {' '.join(words_of(sentence))} " for sentence in sentences]
        if self._are_related(main, other):
            return other in cause.related("with") or any(f" {term} " in each for each in examples)
        pairs = re.findall(rf"(?=(\b\w+ {term}\b|\b{term} \w+))", " ".join(words_of(text)))
        pairs = [p for p in pairs if not re.match(r"(?:an?|the|it|and|with) |.* (?:and|with)$", p)]
        return any(f" {pair} " in each for pair in pairs for each in examples)
