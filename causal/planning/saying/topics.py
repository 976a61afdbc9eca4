"""Which causes a clause is about, and in which direction.

A text model is good at a clause's topic, and poor at its direction: to it, "stop the rain" is
much like "make it rain". So the direction is learnt apart, from clauses with the topic masked.

Which causes a clause names. In "snow leopard" and "fire hydrant", a name is only a modifier.

Sorting a clause into one of some groups, learnt from each group's examples.

This is kernel ridge regression. The kernel adds how near two phrases are in meaning to how many
rare words they share, so a telling word such as "freezer" counts though the rest is new.
"""

import math
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ...text.phrasing import fold
from ..catalogue import FOLDER, Entry
from .grammar import DETERMINER

WIDTH, WORDS, RIDGE = 0.5, 0.3, 0.1
"""The kernel's width in cosines, the weight of shared words, and the regularisation."""

_WORD = re.compile(r"[^\W_]+(?:'\w+)?")
_SCAFFOLD = re.compile(
    r"^(?:(?:make|turn|change|have|let|show|give|i want|i need|i'd like|want|it|this|that|should|"
    r"must|needs?|to|be|looks?|seem|appear|feel|like|as if|as though|so|it's|its|is|was|has|been|"
    r"there's|there|we|into|the (?:scene|photo|picture|image|shot)|shot|taken) )+(?=\w)"
)
"""Words that open any request, and say nothing of what it is for."""


class Meanings(Hashable, Protocol):
    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A unit vector for each text."""

    def knows(self, word: str) -> bool:
        """Whether it is a word, and so no slip of the keyboard."""


def words_of(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(fold(text)))


class Examples:
    def __init__(self, groups: Sequence[Sequence[str]], meanings: Meanings | None) -> None:
        self.meanings = meanings
        self.texts = [_core(text) for group in groups for text in group]
        counts = Counter(stem for text in self.texts for stem in _stems(text))
        self._places = {stem: at for at, stem in enumerate(counts)}
        self._rarity = np.log(len(self.texts) / np.array(list(counts.values()), np.float32))
        self._words = np.stack([self._word_vector(text) for text in self.texts])
        self._vectors = None if meanings is None else meanings(self.texts)
        targets = np.eye(len(groups)).repeat(list(map(len, groups)), axis=0)
        kernel = self._kernel(self.texts) + RIDGE * np.eye(len(self.texts))
        self._weights = np.linalg.solve(kernel, targets)

    def scores(self, clause: str) -> list[float]:
        """For each group: near 1 for one of its examples, and near 0 for another's."""
        return (self._kernel([_core(clause)]) @ self._weights)[0].tolist()

    def _kernel(self, texts: Sequence[str]) -> NDArray[np.float32]:
        shared = np.stack([self._word_vector(text) for text in texts]) @ self._words.T
        if self.meanings is None or self._vectors is None:
            return shared
        return np.exp((self.meanings(texts) @ self._vectors.T - 1) / WIDTH) + WORDS * shared

    def _word_vector(self, text: str) -> NDArray[np.float32]:
        """A word that no example has still lengthens it, and so lessens what is shared."""
        vector, stems = np.zeros(len(self._places), np.float32), _stems(text)
        known = [self._places[stem] for stem in stems if stem in self._places]
        vector[known] = self._rarity[known]
        unknown = (len(stems) - len(known)) * math.log(len(self.texts)) ** 2
        return vector / math.sqrt(float(vector @ vector) + unknown or 1)


def _core(text: str) -> str:
    return _SCAFFOLD.sub("", fold(text))


def _stems(text: str) -> list[str]:
    return list(
        dict.fromkeys(re.sub(r"(?<=\w{3})(?:ing|ed|es|s|y|e)$", "", w) for w in words_of(text))
    )


LONGEST_NAME = 4

_PART_OF_IT = re.compile(
    r"days?|mornings?|afternoons?|evenings?|nights?|time|season|weather|scene|sky|skies|glow|look|"
    r"feel|vibes?|mood|version|shot|photo|effect|conditions|atmosphere|landscape|colou?rs|hour|"
    r"damage|storm|decor\w*|decs|cover|foliage|lighting|clouds?|\w+where|outside|again"
)
"""Nouns that may follow a name and leave it the topic, as in "a snow scene"."""
_NO_NOUN = re.compile(
    r"\w+(?:ly|ing|ed|er|n't)|it|is|was|are|were|be|has|had|have|should|will|would|can|could|must|"
    r"to|in|on|at|of|with|over|from|for|and|or|as|by|into|up|down|out|off|away|back|through|across|"
    r"around|before|but|so|that|this|the|an?|just|now|all|like|instead|more|less|still|here|there|"
    r"today|tonight|when|while|until|than|too|if|near|behind|enough|light|looks|feels|needs?|"
    r"seems?|gets?|go|gone|stop|melt|thaw|lift|clear|disappear|fall|come|roll|blow|drop|burn|die|"
    r"ease|fade|settle|start|hit"
)
_QUALITY = ("y", "ed", "ing", "en", "al", "ict", "ast", "own")
"""Endings of adjectives. A snowy street is snowy, though a snow shovel is not."""


class Names:
    def __init__(self, causes: Iterable[Entry]) -> None:
        self.terms = {words_of(term): cause.name for cause in causes for term in cause.terms}

    def cause_of(self, run: tuple[str, ...]) -> str:
        """In any form: storms, foggier, snowed."""
        *first, last = run
        forms = last, re.sub("ier$", "y", last), re.sub(r"s$|(?<=\w{4})ed$", "", last)
        return next(filter(None, (self.terms.get((*first, form)) for form in forms)), "")

    def anywhere(self, text: str) -> dict[str, str]:
        """Each cause whose name is in the text, with that name."""
        return {self.cause_of(run): " ".join(run) for _, run, _ in self._runs(text)[::-1]}

    def in_a_clause(self, text: str) -> dict[str, str]:
        runs = (run for before, run, after in self._runs(text) if self._is_free(before, run, after))
        return {self.cause_of(run): " ".join(run) for run in list(runs)[::-1]}

    def in_a_noun(self, text: str) -> list[str]:
        runs = (run for _, run, after in self._runs(text) if self._heads_its_noun(after))
        return list(dict.fromkeys(map(self.cause_of, runs)))

    def _runs(self, text: str) -> list[tuple[str, tuple[str, ...], str]]:
        """Each name between its neighbours. The longest is taken."""
        words, found, at = ("", *words_of(re.sub(r"'s\b", " is", text)), ""), [], 1
        while at < len(words) - 1:
            runs = (words[at:-1][:length] for length in range(LONGEST_NAME, 0, -1))
            if run := next(filter(self.cause_of, runs), ()):
                found.append((words[at - 1], run, words[at + len(run)]))
            at += len(run) or 1
        return found

    def _heads_its_noun(self, after: str) -> bool:
        return bool(not after or _PART_OF_IT.fullmatch(after) or self.cause_of((after,)))

    def _is_free(self, before: str, run: tuple[str, ...], after: str) -> bool:
        is_a_verb = not before and re.fullmatch(rf"{DETERMINER}|him|them|every\w+", after)
        is_a_new_quality = run[-1].endswith(_QUALITY) and not re.fullmatch(DETERMINER, before)
        return bool(is_a_verb or is_a_new_quality or _NO_NOUN.fullmatch(after)) or (
            self._heads_its_noun(after)
        )


Direction = Literal["on", "off", "more", "less"]
DIRECTIONS: tuple[Direction, ...] = ("on", "off", "more", "less")

LIKELY, SURE, PLAINLY = 0.25, 0.45, 0.65
"""Scores of `Examples`: better than no cause; needs no second look; outweighs the grammar."""
UNCLEAR = 0.2
"""With a smaller lead over the next best, a cause or a direction is in doubt."""
NAMING, OWN_SHARE, CUE = 0.25, 0.6, 0.6
"""What counts extra: a cause's name for its topic; its own examples and a cue for a direction."""
STAND_IN = "fog"
"""Takes the place of any cause's name, so that the ways of asking are learnt once for all."""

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
"""Words that the text model hardly tells apart. `_` stands for the cause's name."""


class Topic(NamedTuple):
    cause: str
    direction: Direction
    is_doubtful: bool


class Topics:
    def __init__(self, causes: tuple[Entry, ...], meanings: Meanings | None) -> None:
        self.causes, self.names = {cause.name: cause for cause in causes}, Names(causes)
        own = [each for c in causes for each in (c.all("say") + c.terms, c.all("undo"))]
        ways: dict[str, list[str]] = {direction: [] for direction in DIRECTIONS}
        for direction, _, examples in (line.partition(": ") for line in _lines("directions.txt")):
            ways[direction] += examples.replace("_", STAND_IN).split(" | ")
        self._topics = Examples([*own, _lines("plain.txt")], meanings)
        self._directions = Examples(list(ways.values()), meanings)
        self._turning_words = set(words_of(" ".join(["but and then", *chain(*ways.values())])))
        self.words = self._turning_words.union(*map(words_of, self._topics.texts))

    def of(self, text: str, needed: float = LIKELY) -> list[Topic]:
        """The likeliest cause, and any others that the clause asks for. None for a plain change."""
        named, (ways, plain) = self.names.in_a_clause(text), self._scores(text)
        scores = {name: sum(ways[name]) + NAMING * (name in named) for name in ways}
        best = max(scores, key=scores.__getitem__)
        term = self.names.anywhere(text).get(best)
        is_a_modifier = term is not None and best not in named
        least = max(plain, PLAINLY if is_a_modifier else needed) - NAMING * (best in named)
        if scores[best] < least:
            return []
        direction, is_unclear = self.direction(text, term, *ways[best])
        rival = max(plain, *(scores[name] for name in scores.keys() - {best, *named}))
        is_weak = scores[best] - rival < UNCLEAR or scores[best] < SURE or is_a_modifier
        is_weak |= term is None and len(words_of(text)) == 1
        main = Topic(best, direction, is_unclear or is_weak)
        return [
            main,
            *self._also_named(text, main, named, ways),
            *self._left_over(text, main, named),
        ]

    def direction(
        self, text: str, term: str | None, on: float, off: float
    ) -> tuple[Direction, bool]:
        """The direction, and whether it is in doubt. `on` and `off` are the cause's own scores."""
        scores = np.array([on, off, 0, 0])
        marked = re.sub(rf"\b{term}\b", "_", " ".join(words_of(text)))
        if term and term.endswith("ier"):
            return "more", False
        if term:
            scores = OWN_SHARE * scores + self._directions.scores(marked.replace("_", STAND_IN))
        if switched := re.match(
            r"(?:switch|turn|put|flick) (?!.*\b(?:into|to)\b).*?\b(on|off|out)\b", marked
        ):
            scores[int(switched[1] != "on")] += CUE
        for direction, cue in _CUES.items():
            if (term or direction in ("more", "less")) and re.search(rf"\b(?:{cue})\b", marked):
                scores[DIRECTIONS.index(direction)] += CUE
        if re.search(r"(?<!\b[io]n )(?<!after )(?<!\bof )\b(?:the|this|that) _", marked):
            scores[0] -= UNCLEAR  # What is called "the rain" is there already.
        next_best, best = np.argsort(scores)[-2:]
        return DIRECTIONS[best], bool(scores[best] - scores[next_best] < UNCLEAR)

    def only_turns(self, text: str) -> bool:
        """Whether a clause gives nothing but a direction, as "tone it down" and "undo that" do."""
        marked, count = re.subn(r"\b(?:it|that)\b", f"the {STAND_IN}", text)
        is_bare = self._turning_words.issuperset(words_of(marked))
        return bool(count) and is_bare and max(self._directions.scores(marked)) >= SURE

    def is_plain(self, text: str) -> bool:
        return self._scores(text)[1] >= SURE

    def _scores(self, text: str) -> tuple[dict[str, tuple[float, float]], float]:
        """Each cause's, for itself and for its way back, and then that of a plain change."""
        *found, plain = self._topics.scores(text)
        return dict(zip(self.causes, zip(found[::2], found[1::2], strict=True), strict=True)), plain

    def _also_named(
        self, text: str, main: Topic, named: dict[str, str], ways: dict[str, tuple[float, float]]
    ) -> Iterator[Topic]:
        for name, term in named.items():
            is_a_verb = text.startswith(f"{term} the ")
            if not (
                name == main.cause or is_a_verb or self._describes(main.cause, name, term, text)
            ):
                is_gone = re.search(rf"\b(?:no|not|without)(?: \w+)? {term}\b", text)
                goes_too = main.direction == "off" and f"the {term}" in text
                yield Topic(
                    name, "off" if is_gone or goes_too else "on", sum(ways[name]) < UNCLEAR / 2
                )

    def _left_over(self, text: str, main: Topic, named: dict[str, str]) -> Iterator[Topic]:
        """What the clause asks for once the names are taken out: "empty streets at midnight"."""
        rest = re.sub(
            rf"(?:\b(?:at|in|on|by) (?:an? |the )?)?\b(?:{'|'.join(named.values())})\b", "", text
        )
        if main.cause in named and main.direction == "on" and len(words_of(rest)) > 1:
            ways, plain = self._scores(" ".join(rest.split()))
            best = max(ways, key=lambda name: sum(ways[name]))
            is_new = best not in named and not self._are_related(main.cause, best)
            if is_new and ways[best][0] >= max(SURE, plain):
                yield Topic(best, "on", True)

    def _are_related(self, one: str, other: str) -> bool:
        """Whether one is part of the other, or rules it out."""
        pairs = (self.causes[one], other), (self.causes[other], one)
        return any(name in cause.names("with") + cause.names("not with") for cause, name in pairs)

    def _describes(self, main: str, other: str, term: str, text: str) -> bool:
        """Whether a name only describes the main cause, as "evening" does in "evening sun"."""
        cause = self.causes[main]
        examples = [
            f" {' '.join(words_of(each))} " for each in cause.all("say") + cause.all("undo")
        ]
        if self._are_related(main, other):
            return other in cause.names("with") or any(f" {term} " in each for each in examples)
        pairs = re.findall(rf"(?=(\b\w+ {term}\b|\b{term} \w+))", " ".join(words_of(text)))
        telling = (
            p for p in pairs if not re.match(r"(?:an?|the|it|and|with) |.* (?:and|with)$", p)
        )
        return any(f" {pair} " in each for pair in telling for each in examples)


def _lines(file: str) -> list[str]:
    return [x for x in (FOLDER / file).read_text("utf-8").splitlines() if not x.startswith("#")]
