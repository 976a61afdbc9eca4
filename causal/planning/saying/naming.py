"""Which causes a clause names. In "snow leopard" and "fire hydrant", a name is only a modifier."""

import re
from collections.abc import Iterable

from ..catalogue import Entry
from .examples import words_of
from .grammar import DETERMINER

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
