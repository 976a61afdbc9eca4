"""Write the vectors of the library's examples. Run it after changing those, to keep start-up fast.

python -m scripts.embed_examples
"""

from collections.abc import Sequence

import numpy as np
from safetensors.numpy import save_file

from causal.models.meanings import EXAMPLE_VECTORS, Floats, load_meanings
from causal.models.pretrained import MODELS
from causal.planning.catalogue import builtin_catalogue
from causal.planning.sentences.matching import SentenceMatcher


class _Recorder:
    def __init__(self) -> None:
        self.texts: set[str] = set()

    def __call__(self, texts: Sequence[str]) -> Floats:
        self.texts.update(texts)
        return np.zeros((len(texts), 1), np.float32)

    def knows(self, word: str) -> bool:
        return True


def example_texts() -> list[str]:
    """All that the matcher embeds, whatever the sentence."""
    matcher = SentenceMatcher(builtin_catalogue(), recorder := _Recorder())
    matcher.kind_of_thing("object")
    return sorted({*recorder.texts, *matcher.places})


def main() -> None:
    texts = example_texts()
    vectors = np.stack(load_meanings((MODELS,)).embed(texts))
    levels = np.rint(127 * vectors / abs(vectors).max(1, keepdims=True)).astype(np.int8)
    save_file(dict(zip(texts, levels, strict=True)), EXAMPLE_VECTORS)


if __name__ == "__main__":
    main()
