"""A second judge of the digits world, so that retried edits are not scored by their chooser."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from causal.models import digits
from causal.models.mini_judge import MiniJudge
from causal.soundness.judge import Question
from scripts.train_miniature import train_judge

THIN, THICK = digits.BAR_HEIGHTS


@dataclass(frozen=True)
class Referee:
    """Reads ink and bar from pixels, and the digit with a classifier of its own. Never unsure."""

    classifier: MiniJudge

    @classmethod
    def train(cls, handwriting: Tensor, steps: int) -> "Referee":
        return cls(train_judge(handwriting, steps, batch=96, seed=7))

    def weigh(self, pictures: Tensor, questions: Mapping[str, Question]) -> dict[str, Tensor]:
        def greener(region: Tensor) -> Tensor:
            return region[..., 1].sum((1, 2)) > region[..., 0].sum((1, 2))

        all_digits = {"digit": {value: value for value in digits.VALUES["digit"]}}
        found = {
            "digit": self.classifier.weigh(pictures, all_digits)["digit"].argmax(1),
            "ink": greener(pictures[:, THICK + 1 :]),
            "bar_color": greener(pictures[:, :THIN]),
            "bar_width": pictures[:, THIN:THICK].amax(-1).mean((1, 2)) > 0.5,
        }
        answers = {}
        for name, question in questions.items():
            values = digits.VALUES[name]
            certain = F.one_hot(found[name].long(), len(values)).to(torch.float32)
            answers[name] = certain[:, [values.index(value) for value in question]]
        return answers
