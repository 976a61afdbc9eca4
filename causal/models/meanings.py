"""The small text model that compares a sentence with the library's examples."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray

from ..errors import CausalError
from ..planning.catalogue import read_catalogue
from ..planning.saying.drafting import draft
from ..planning.saying.matching import Matcher
from ..planning.scenes import Scene
from .downloads import TEXT_MODEL
from .pretrained import MODELS, load_whole, loading

BATCH, MOST_TOKENS, MOST_REMEMBERED = 64, 128, 20_000


class SentenceModel:
    """It is 23 million weights, and runs on the CPU."""

    def __init__(self, network: Any, tokenizer: Any) -> None:
        self.network, self.tokenizer = network.eval().requires_grad_(False), tokenizer
        self._words = frozenset(tokenizer.get_vocab())
        self._vectors: dict[str, NDArray[np.float32]] = {}

    def knows(self, word: str) -> bool:
        return word in self._words

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        known = self._vectors = self._vectors if len(self._vectors) < MOST_REMEMBERED else {}
        new = sorted({text for text in texts if text not in known}, key=lambda t: (len(t), t))
        for first in range(0, len(new), BATCH):
            batch = new[first : first + BATCH]
            known.update(zip(batch, self._encoded(batch), strict=True))
        return np.stack([known[text] for text in texts])

    def _encoded(self, texts: Sequence[str]) -> NDArray[np.float32]:
        options = {"padding": True, "truncation": True, "max_length": MOST_TOKENS}
        inputs = self.tokenizer(texts, return_tensors="pt", **options)
        with torch.no_grad():
            tokens = self.network(**inputs).last_hidden_state
        return F.normalize((tokens * inputs["attention_mask"][..., None]).sum(1), dim=-1).numpy()


@lru_cache(maxsize=1)
def load_meanings(folders: tuple[Path, ...]) -> SentenceModel:
    """It is downloaded only if none of the folders has a copy."""
    with loading("The text model", [TEXT_MODEL], folders) as (transformers, source):
        network = load_whole(transformers.AutoModel, source).float()
        return SentenceModel(network, transformers.AutoTokenizer.from_pretrained(source))


def say(sentence: str, library: Sequence[Path] = (), folders: Sequence[Path] = (MODELS,)) -> Scene:
    """Draft the graph, the facts, the change and the scene for a sentence.

    `library` has folders of the artist's own causes, and `folders` may hold the text model.
    """
    catalogue = read_catalogue(map(Path, library))
    try:
        meanings = load_meanings(tuple(map(Path, folders)))
    except CausalError as error:
        only_names = f"{error} Until then, sentences are matched by their words alone."
        return draft(sentence, Matcher(catalogue, None), [only_names, *catalogue.skipped])
    return draft(sentence, Matcher(catalogue, meanings), catalogue.skipped)
