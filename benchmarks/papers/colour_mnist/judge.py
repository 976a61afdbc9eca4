"""The paper's two judges: a classifier of the digit, and a regressor of the hue."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from causal import NumberQuestion, Question

from .data import Rows
from .networks import BATCH, fit, reader

WIDTH = 64


@dataclass(frozen=True)
class Oracle:
    """Never unsure, as in the paper, so every edit counts."""

    digit: nn.Module
    hue: nn.Module

    @classmethod
    def train(cls, rows: Rows, steps: int) -> "Oracle":
        oracle = cls(reader(3, WIDTH, 10), reader(3, WIDTH // 2, 1))

        def loss() -> Tensor:
            pictures, digit, hue = rows.batch(BATCH)
            wrong = F.cross_entropy(oracle.digit(pictures), digit)
            return wrong + F.l1_loss(oracle.hue(pictures)[:, 0], hue)

        fit(nn.ModuleList([oracle.digit, oracle.hue]), loss, steps)
        return oracle

    @torch.no_grad()
    def weigh(self, pictures: Tensor, questions: Mapping[str, Question]) -> dict[str, Tensor]:
        certain = F.one_hot(self.digit(pictures.movedim(-1, 1)).argmax(1), 10).float()
        return {"digit": certain[:, [int(value) for value in questions["digit"]]]}

    @torch.no_grad()
    def measure(
        self, pictures: Tensor, questions: Mapping[str, NumberQuestion]
    ) -> dict[str, Tensor]:
        return {"hue": self.hue(pictures.movedim(-1, 1))[:, 0]}
