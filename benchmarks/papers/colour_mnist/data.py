"""Digits in one hue each, where the hue may go with the digit."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

SPREAD, HUE_BINS = 0.05, 5
PARENTS = 11
"""How many numbers a network is given for a digit and a hue."""


def coloured(strokes: Tensor, hue: Tensor) -> Tensor:
    """HSV at full saturation, with the strokes as its value: count x 3 x 28 x 28."""
    turn = (torch.tensor([5, 3, 1]) + 6 * hue[:, None]) % 6
    colour = 1 - torch.minimum(turn, 4 - turn).clamp(0, 1)
    return strokes[:, None] * colour[..., None, None]


def parents(digit: Tensor, hue: Tensor) -> Tensor:
    """Scaled up, so that a short training learns to heed them."""
    return torch.cat([4 * F.one_hot(digit, 10), 4 * hue[:, None] - 2], 1)


@dataclass(frozen=True, eq=False)
class Rows:
    handwriting: Tensor
    """10 x examples x 28 x 28."""
    digit: Tensor
    example: Tensor
    hue: Tensor
    weights: Tensor
    """How often training draws each row."""

    @classmethod
    def draw(cls, handwriting: Tensor, count: int, outliers: float | None) -> "Rows":
        """Confounded, but for a share of `outliers` that take any hue. None is unconfounded."""
        at = torch.arange(count)
        digit, example = at % 10, at // 10 % handwriting.shape[1]
        leads = digit[torch.randperm(count)] if outliers is None else digit
        hue = (leads / 10 + 0.05 + SPREAD * torch.randn(count)) % 1
        hue = torch.where(torch.rand(count) < (outliers or 0), torch.rand(count), hue)
        return cls(handwriting, digit, example, hue, torch.ones(count))

    def intervened(self) -> "Rows":
        """The simulated intervention: weighted toward the product of the marginals."""
        band = (self.hue * HUE_BINS).long().clamp(max=HUE_BINS - 1)
        digits, bands, cells = (
            each.bincount()[each] for each in (self.digit, band, self.digit * HUE_BINS + band)
        )
        return Rows(self.handwriting, self.digit, self.example, self.hue, digits * bands / cells)

    def pictures(self, at: Tensor) -> Tensor:
        return coloured(self.handwriting[self.digit[at], self.example[at]], self.hue[at])

    def batch(self, size: int) -> tuple[Tensor, Tensor, Tensor]:
        """Pictures, digits and hues. A shift of up to a pixel makes up a little for few digits."""
        at = torch.multinomial(self.weights, size, replacement=True)
        shifted = self.pictures(at).roll(torch.randint(-1, 2, (2,)).tolist(), (2, 3))
        return shifted, self.digit[at], self.hue[at]
