"""Sorting a clause into one of some groups, learnt from each group's examples.

This is kernel ridge regression. The kernel adds how near two phrases are in meaning to how many
rare words they share, so a telling word such as "freezer" counts though the rest is new.
"""

import math
import re
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ...text.spelling import fold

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
