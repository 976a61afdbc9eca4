"""The miniature model's judge: a classifier, asked in the words that the model was trained on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from ...judging.judge import NumberQuestion, Question
from ...pictures.tensors import resize_pictures
from .networks import SMALL_JUDGE_SIDE, Numbers, words

Phrases = Mapping[str, Sequence[Sequence[str]]]
"""For each of the classifier's heads, in order, the wordings of each of its classes."""


@dataclass(frozen=True, eq=False)
class MiniJudge:
    network: nn.Module
    phrases: Phrases
    numbers: Numbers = field(default_factory=dict)
    """The outputs after the classes. Each runs from -1 to 1 over its number's range."""
    side: int = SMALL_JUDGE_SIDE
    """The side in pixels at which its network reads a picture."""

    def __str__(self) -> str:
        names = [*self.phrases, *self.numbers]
        return f"Miniature judge of {', '.join(names) or 'no named factor'}"

    def weigh(self, pictures: Tensor, questions: Mapping[str, Question]) -> dict[str, Tensor]:
        """Where several heads fit a question's words, the one of its own name answers."""
        sizes = [len(classes) for classes in self.phrases.values()]
        heads = self._outputs(pictures)[:, : sum(sizes)].split(sizes, 1) if sizes else ()
        answers, settled = {}, set()
        for logits, (head, classes) in zip(heads, self.phrases.items(), strict=True):
            for name, question in questions.items():
                if name not in settled and (members := _classes_of([*question.values()], classes)):
                    chances = logits.softmax(1)
                    answers[name] = torch.stack([chances[:, each].sum(1) for each in members], 1)
                    settled |= {name} & {head}
        return answers

    def measure(
        self, pictures: Tensor, questions: Mapping[str, NumberQuestion]
    ) -> dict[str, Tensor]:
        outputs = self.measure_unnamed(pictures).T
        return {
            name: own.low + (output + 1) / 2 * (own.high - own.low)
            for own, output in zip(self.numbers.values(), outputs, strict=False)
            for name, asked in questions.items()
            if words(asked.words) == words(own.words)
        }

    def measure_unnamed(self, pictures: Tensor) -> Tensor:
        """The numbers that it reads after its classes, such as where the garden's lady stands."""
        return self._outputs(pictures)[:, sum(map(len, self.phrases.values())) :]

    def _outputs(self, pictures: Tensor) -> Tensor:
        return self.network(as_judged(pictures, self.side).movedim(-1, 1))


def as_judged(pictures: Tensor, side: int) -> Tensor:
    return resize_pictures(pictures, (side, side), "area")


def _classes_of(texts: Sequence[str], classes: Sequence[Sequence[str]]) -> list[list[int]] | None:
    """The classes that each value stands for. One with no words takes all that are left."""
    if len(set(texts)) < len(texts):
        return None
    named = {text: _class_named(text, classes) for text in texts if text.strip()}
    rest = [at for at in range(len(classes)) if at not in named.values()]
    distinct = None not in named.values() and len(rest) + len(named) == len(classes)
    if not named or not distinct or len(texts) - len(named) > bool(rest):
        return None
    return [rest if (at := named.get(text)) is None else [at] for text in texts]


def _class_named(text: str, classes: Sequence[Sequence[str]]) -> int | None:
    """The one class with this very wording, or else with one that the text contains."""
    said = set(words(text))
    wordings = [(at, set(words(each))) for at, some in enumerate(classes) for each in some]
    exact = {at for at, own in wordings if own == said}
    named = exact or {at for at, own in wordings if own <= said}
    return named.pop() if len(named) == 1 else None
