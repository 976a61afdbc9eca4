"""Masks: their shapes and sizes, and where they let an edit change the picture."""

import torch.nn.functional as F
from torch import Tensor

from ..errors import CausalError
from .batch_index import BatchIndex


def as_masks(mask: Tensor, name: str) -> Tensor:
    """Masks x height x width in [0, 1], from any of the shapes that nodes give a mask."""
    if not mask.isfinite().all():
        raise CausalError(f"The {name} has non-finite values. Check what made it.")
    return mask.reshape(-1, *mask.shape[-2:]).float().cpu().clamp(0, 1)


def resize_masks(mask: Tensor, size: tuple[int, ...]) -> Tensor:
    """Averaged over each new pixel, so that solid white and black stay exactly 1 and 0."""
    return F.interpolate(mask[:, None], size, mode="area")[:, 0]


def free_region(
    latent: Tensor, rows: BatchIndex, noise_mask: Tensor | None, keep: Tensor | None
) -> Tensor | float:
    """White in `noise_mask` may change, white in `keep` stays, and keep wins."""

    def fitted(mask: Tensor, name: str) -> Tensor:
        size = latent.shape[-2:]
        small = rows.pick(resize_masks(as_masks(mask, name), size), name)
        return small.reshape(len(rows), *[1] * (latent.ndim - 3), *size).to(latent.device)

    free = 1.0 if noise_mask is None else fitted(noise_mask, "noise mask")
    return free if keep is None else free * (1 - fitted(keep, "keep mask"))


def mask_warnings(noise_mask: Tensor | None, keep: Tensor | None) -> list[str]:
    warnings = []
    if keep is not None and not keep.any():
        warnings.append("The keep mask is empty, so it keeps nothing. Paint what must stay.")
    if keep is not None and keep.min() >= 1:
        warnings.append("The keep mask is all white, so nothing can change. Paint only what stays.")
    if noise_mask is not None and not noise_mask.any():
        warnings.append("The noise mask is empty, so nothing can change. Paint what may change.")
    return warnings
