"""Drafting a scene from a sentence, which a small model compares with the library's examples."""

import threading
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch.nn.functional as F
from numpy.typing import NDArray

from ..errors import CausalError
from ..planning.catalogue import Scene, read_catalogue
from ..planning.sentences.drafting import draft_scene
from ..planning.sentences.matching import SentenceMatcher
from .downloads import TEXT_MODEL
from .pretrained import MODELS, InferenceCache, load_whole, loading

_BATCH_TEXTS = 64
_MAX_TOKENS = 128
_CACHED_TEXTS = 20_000


class SentenceModel:
    """MiniLM, which has 23 million weights and runs on the CPU. Server threads may share it."""

    def __init__(self, network: Any, tokenizer: Any) -> None:
        self.network, self.tokenizer = network.eval().requires_grad_(False), tokenizer
        self._words = frozenset(tokenizer.get_vocab())
        self._vectors, self._lock = InferenceCache(_CACHED_TEXTS), threading.Lock()

    def knows(self, word: str) -> bool:
        """Whether the word is one token of the vocabulary."""
        return word in self._words

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A unit vector for each text."""
        by_length = sorted(texts, key=lambda text: (len(text), text))  # Batches need less padding.
        with self._lock:
            vectors = self._vectors.of_texts(by_length, self._embed)
        by_text = dict(zip(by_length, vectors, strict=True))
        return np.stack([by_text[text] for text in texts])

    def _embed(self, texts: Sequence[str]) -> Iterator[NDArray[np.float32]]:
        options = {"padding": True, "truncation": True, "max_length": _MAX_TOKENS}
        for at in range(0, len(texts), _BATCH_TEXTS):
            inputs = self.tokenizer(texts[at : at + _BATCH_TEXTS], return_tensors="pt", **options)
            tokens = self.network(**inputs).last_hidden_state * inputs["attention_mask"][..., None]
            yield from F.normalize(tokens.sum(1), dim=-1).numpy()


@lru_cache(maxsize=1)
def load_meanings(folders: tuple[Path, ...]) -> SentenceModel:
    """Load the sentence model. It is downloaded only if none of the folders has a copy."""
    with loading("The text model", [TEXT_MODEL], folders) as (transformers, source):
        network = load_whole(transformers.AutoModel, source).float()
        return SentenceModel(network, transformers.AutoTokenizer.from_pretrained(source))


def say(sentence: str, library: Sequence[Path] = (), folders: Sequence[Path] = (MODELS,)) -> Scene:
    """Draft the graph, the facts, the change and the scene for a sentence.

    `library` has folders of the artist's own causes, and `folders` may hold the text model.
    """
    catalogue = read_catalogue(map(Path, library))
    warnings = list(catalogue.skipped)
    try:
        meanings = load_meanings(tuple(map(Path, folders)))
    except CausalError as error:
        meanings = None
        warnings.insert(0, f"{error} Until then, sentences are matched by their words alone.")
    return draft_scene(sentence, SentenceMatcher(catalogue, meanings), warnings)
