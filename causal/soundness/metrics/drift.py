"""How much of a picture changed that should not have."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from ...pictures.tensors import resize_pictures
from .distance import l1

ALLOWED_SHARE = 0.25
"""Without a mask, so much of the picture, where it changed most, is taken to be the edit."""
LONGEST_SIDE = 256
REFITS = 3


def drift(source: Tensor, edited: Tensor, keep: Tensor | None = None) -> float:
    """L1 on a 0 to 255 scale, for one pair of aligned batches of one.

    With a mask it is over the white. Without one it is an estimate: the edit's colours are mapped
    onto the source's, which undoes a change of light, and the worst pixels are left out.
    """
    if keep is not None:
        return l1(source, edited, keep).item()
    scale = min(1, LONGEST_SIDE / max(source.shape[1:3]))
    size = [max(1, round(side * scale)) for side in source.shape[1:3]]
    wanted, given = (
        resize_pictures(p, size, "area").flatten(0, 2).double() for p in (source, edited)
    )
    given = F.pad(given, (0, 1), value=1)
    kept = torch.arange(len(given))
    for _ in range(REFITS):  # Least trimmed squares. From edit to source, so a blank fits badly.
        colour_map = torch.linalg.lstsq(given[kept], wanted[kept], rcond=1e-6, driver="gelsd")
        errors = (given @ colour_map.solution - wanted).abs().mean(1)
        kept = errors.argsort(stable=True)[: math.ceil((1 - ALLOWED_SHARE) * len(errors))]
    return 255 * errors[kept].mean().item()
