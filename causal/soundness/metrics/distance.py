"""How far apart two pictures are."""

from typing import Protocol

from torch import Tensor

from ...pictures.masks import resize_masks


class Distance(Protocol):
    def __call__(self, a: Tensor, b: Tensor, mask: Tensor | None = None, /) -> Tensor:
        """One number for each pair of pictures, over the white of the mask if there is one."""


def l1(a: Tensor, b: Tensor, mask: Tensor | None = None) -> Tensor:
    """The mean absolute difference on a 0 to 255 scale."""
    return masked_mean(255 * (a - b).abs().mean(-1), mask)


def masked_mean(values: Tensor, mask: Tensor | None) -> Tensor:
    """The mean of each map of count x height x width. An all-black mask gives NaN."""
    if mask is None:
        return values.mean((1, 2))
    weights = resize_masks(mask, values.shape[1:]).to(values.device)
    return (values * weights).sum((1, 2)) / weights.sum((1, 2))
