"""Drafting a scene from a sentence, which a small model compares with the library's examples.

Importing torch and transformers takes longer than all else that a sentence needs. So the model runs
in NumPy, and the vectors of the built-in examples ship with the package.
"""

import json
import threading
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from scipy.special import erf, softmax

from ..errors import CausalError, requires
from ..planning.catalogue import Scene, read_catalogue
from ..planning.sentences.drafting import draft_scene
from ..planning.sentences.matching import SentenceMatcher
from .downloads import TEXT_MODEL, WEIGHTS
from .pretrained import MODELS, InferenceCache, find_model, unavailable

EXAMPLE_VECTORS = Path(__file__).with_name("example_vectors.safetensors")
"""By text, in 8 bits. `python -m scripts.embed_examples` writes it. Other texts are computed."""
_MAX_TOKENS = 128
_CACHED_TEXTS = 20_000

Floats = NDArray[np.float32]


class SentenceModel:
    """MiniLM: a BERT with 23 million weights, and mean pooling. Server threads may share it."""

    def __init__(self, folder: Path) -> None:
        with requires("tokenizers"):
            from tokenizers import Tokenizer
        self._config = json.loads((folder / "config.json").read_bytes())
        self._weights = load_file(folder / WEIGHTS)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        self._vectors, self._lock = InferenceCache(_CACHED_TEXTS), threading.Lock()
        self._examples = load_file(EXAMPLE_VECTORS)
        self.embed(["a test"])  # A copy that lacks a weight fails now.

    def knows(self, word: str) -> bool:
        """Whether the word is one token of the vocabulary."""
        return self._tokenizer.token_to_id(word) is not None

    def __call__(self, texts: Sequence[str]) -> Floats:
        """A unit vector for each text."""
        new = [text for text in texts if text not in self._examples]
        with self._lock:
            made = dict(zip(new, self._vectors.of_texts(new, self.embed), strict=True))
        vectors = np.array([made.get(t, self._examples.get(t)) for t in texts], np.float32)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def embed(self, texts: Sequence[str]) -> list[Floats]:
        """Run the network on each text. Those with equally many tokens share a batch."""
        tokens = [each.ids for each in self._tokenizer.encode_batch(list(texts))]
        order = sorted(range(len(texts)), key=lambda at: len(tokens[at]))
        batches = (list(same) for _, same in groupby((tokens[at] for at in order), len))
        vectors = (vector for batch in batches for vector in self._encode(np.array(batch)))
        by_position = dict(zip(order, vectors, strict=True))
        return [by_position[at] for at in range(len(texts))]

    def _encode(self, tokens: NDArray[np.int64]) -> Iterator[Floats]:
        words, positions, types = (
            self._weights[f"embeddings.{name}_embeddings.weight"]
            for name in ("word", "position", "token_type")
        )
        x = self._norm(words[tokens] + positions[: tokens.shape[1]] + types[0], "embeddings")
        heads = (*tokens.shape, self._config["num_attention_heads"], -1)
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            query, key, value = (
                self._linear(x, f"{layer}.attention.self.{name}").reshape(heads).swapaxes(1, 2)
                for name in ("query", "key", "value")
            )
            attention = softmax(query @ key.swapaxes(2, 3) / query.shape[3] ** 0.5, axis=3)
            mixed = (attention @ value).swapaxes(1, 2).reshape(x.shape)
            x = self._add_and_norm(x, mixed, f"{layer}.attention.output")
            wide = self._linear(x, f"{layer}.intermediate.dense")
            x = self._add_and_norm(x, wide * (1 + erf(wide / 2**0.5)) / 2, f"{layer}.output")
        return iter(x.mean(1))

    def _linear(self, x: Floats, name: str) -> Floats:
        rows = x.reshape(-1, x.shape[-1]) @ self._weights[f"{name}.weight"].T
        return rows.reshape(*x.shape[:-1], -1) + self._weights[f"{name}.bias"]

    def _add_and_norm(self, x: Floats, update: Floats, name: str) -> Floats:
        return self._norm(x + self._linear(update, f"{name}.dense"), name)

    def _norm(self, x: Floats, name: str) -> Floats:
        spread = np.sqrt(x.var(-1, keepdims=True) + self._config["layer_norm_eps"])
        gain, bias = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return (x - x.mean(-1, keepdims=True)) / spread * gain + bias


@lru_cache(maxsize=1)
def load_meanings(folders: tuple[Path, ...]) -> SentenceModel:
    """Load the sentence model. It is downloaded only if none of the folders has a copy."""
    asked = "The text model", [TEXT_MODEL], folders
    folder = find_model(*asked)
    try:
        return SentenceModel(folder)
    except CausalError:
        raise
    except Exception as error:  # Each of its three files has a reader with errors of its own.
        raise unavailable(*asked, type(error).__name__) from error


def draft_from_library(
    sentence: str,
    library: Sequence[Path] = (),
    folders: Sequence[Path] = (MODELS,),
    warnings: Sequence[str] = (),
) -> Scene:
    """Draft a scene from the library, with the artist's own files. It gives these warnings too."""
    catalogue = read_catalogue(map(Path, library))
    warnings = [*warnings, *catalogue.skipped]
    try:
        meanings = load_meanings(tuple(map(Path, folders)))
    except CausalError as error:
        meanings = None
        warnings.insert(0, f"{error} Until then, sentences are matched by their words alone.")
    return draft_scene(sentence, SentenceMatcher(catalogue, meanings), warnings)
