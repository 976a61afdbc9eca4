"""The miniature model's judge: a classifier, asked in the words that the model was trained on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor, nn

from ..soundness.judge import Question
from .digits import SIDE
from .mini_networks import words

Phrases = Mapping[str, Sequence[Sequence[str]]]
"""For each of the classifier's heads, in order, the wordings of each of its classes."""


@dataclass(frozen=True, eq=False)
class MiniJudge:
    network: nn.Module
    phrases: Phrases

    def __str__(self) -> str:
        return f"Miniature judge of {', '.join(self.phrases) or 'no named factor'}"

    def weigh(self, pictures: Tensor, questions: Mapping[str, Question]) -> dict[str, Tensor]:
        pixels = F.interpolate(pictures.movedim(-1, 1), (SIDE, SIDE), mode="area")
        sizes = [len(classes) for classes in self.phrases.values()]
        heads = self.network(pixels)[:, : sum(sizes)].split(sizes, 1) if sizes else ()
        answers = {}
        for logits, classes in zip(heads, self.phrases.values(), strict=True):
            for name, question in questions.items():
                asked = [_class_named(text, classes) for text in question.values()]
                if None not in asked and len(set(asked)) == len(asked):
                    answers[name] = logits.softmax(1)[:, asked]
        return answers


def _class_named(text: str, classes: Sequence[Sequence[str]]) -> int | None:
    """The one class with a wording that the text contains."""
    said = set(words(text))
    named = [
        i for i, wordings in enumerate(classes) if any(set(words(w)) <= said for w in wordings)
    ]
    return named[0] if len(named) == 1 else None
