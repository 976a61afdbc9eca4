"""Second judges of the miniature worlds, so that retried edits are not scored by their chooser."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from causal.judging.judge import Question
from causal.models import digits, garden
from causal.models.miniature.networks import MiniJudge
from scripts.digits_data import PHRASES
from scripts.train_miniature import draw_digits, train_judge

THIN, THICK = digits.BAR_HEIGHTS
BATCH, SEED = 96, 7
GARDEN_PHRASES = {
    "weather": [["sunny day", "sunny"], ["rainy day", "rainy"]],
    "age": [["old lady"], ["young lady"]],
    "umbrella": [["no umbrella", "empty hands"], ["holding umbrella", "open umbrella"]],
}
"""For each value of each factor, the wordings that the garden model was trained on."""


@dataclass(frozen=True)
class Referee:
    """Reads ink and bar from pixels, and the digit with a classifier of its own. Never unsure."""

    classifier: MiniJudge

    @classmethod
    def train(cls, handwriting: Tensor, steps: int) -> "Referee":
        return cls(train_judge(PHRASES, draw_digits(handwriting), steps, BATCH, SEED))

    def weigh(self, pictures: Tensor, questions: Mapping[str, Question]) -> dict[str, Tensor]:
        def greener(region: Tensor) -> Tensor:
            return region[..., 1].sum((1, 2)) > region[..., 0].sum((1, 2))

        found = {
            "digit": _likeliest(self.classifier, pictures)["digit"],
            "ink": greener(pictures[:, THICK + 1 :]),
            "bar_color": greener(pictures[:, :THIN]),
            "bar_width": pictures[:, THIN:THICK].amax(-1).mean((1, 2)) > 0.5,
        }
        return _certain(found, digits.VALUES, questions)


@dataclass(frozen=True)
class GardenReferee:
    """Reads the umbrella from its red pixels, and the rest with a classifier of its own.

    A trace of an umbrella counts neither as one nor as none.
    """

    classifier: MiniJudge

    @classmethod
    def train(cls, steps: int) -> "GardenReferee":
        def draw(factors: Tensor, generator: torch.Generator) -> Tensor:
            unnamed = torch.rand(len(factors), garden.UNNAMED, generator=generator)
            return garden.render(factors, unnamed)

        return cls(train_judge(GARDEN_PHRASES, draw, steps, BATCH, SEED))

    def weigh(self, pictures: Tensor, questions: Mapping[str, Question]) -> dict[str, Tensor]:
        sky = pictures[:, :12]
        red = (sky[..., 0] - sky[..., 1:].amax(-1) > 0.3).sum((1, 2))  # An umbrella has about 53.
        found = _likeliest(self.classifier, pictures) | {"umbrella": red >= 30}
        answers = _certain(found, garden.VALUES, questions)
        answers["umbrella"] *= ((red <= 3) | (red >= 30))[:, None]
        return answers


def _likeliest(classifier: MiniJudge, pictures: Tensor) -> dict[str, Tensor]:
    questions = {
        name: {wordings[0]: wordings[0] for wordings in classes}
        for name, classes in classifier.phrases.items()
    }
    return {name: each.argmax(1) for name, each in classifier.weigh(pictures, questions).items()}


def _certain(
    found: Mapping[str, Tensor],
    values: Mapping[str, tuple[str, ...]],
    questions: Mapping[str, Question],
) -> dict[str, Tensor]:
    answers = {}
    for name, question in questions.items():
        certain = F.one_hot(found[name].long(), len(values[name])).to(torch.float32)
        answers[name] = certain[:, [values[name].index(value) for value in question]]
    return answers
