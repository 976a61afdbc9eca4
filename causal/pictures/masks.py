"""Masks: their shapes and sizes, and where they let an edit change the picture."""

import math
from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor

from ..errors import CausalError
from .batch_index import BatchIndex

FAINTEST = 0.05
SOLID_PAINT = 0.5
"""The mask editor's brush is 70% opaque by default. From this opacity on, paint keeps in full."""
SAME_SHAPE = 0.1
"""How far, as a logarithm, two ratios of width to height may differ."""


def as_masks(mask: Tensor, name: str) -> Tensor:
    """Masks x height x width in [0, 1], from any of the shapes that nodes give a mask."""
    if not mask.isfinite().all():
        raise CausalError(f"The {name} has non-finite values. Check what made it.")
    return mask.reshape(-1, *mask.shape[-2:]).float().cpu().clamp(0, 1)


def solid(keep: Tensor) -> Tensor:
    """How much a painted keep mask holds each pixel. Fainter paint than solid holds it in part."""
    return (keep / SOLID_PAINT).clamp_(max=1)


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


def same_shape(size: Sequence[int], other: Sequence[int]) -> bool:
    return abs(math.log(size[0] * other[1] / (size[1] * other[0]))) <= SAME_SHAPE


def faintness(mask: Tensor, name: str) -> str | None:
    """What to say of a mask that is nearly black, such as one saved as 0 and 1 out of 255."""
    if not 0 < mask.max() < FAINTEST:
        return None
    return (
        f"{name} is nearly black: its brightest value is {255 * mask.max():.0f} of 255, so it does "
        "next to nothing. Save it with white as 255."
    )


def mask_in_alpha(picture: Tensor, name: str) -> Tensor:
    """Paint on a clear layer, or a photograph that is clear where it was painted, as ComfyUI's mask
    editor saves it. A cut-out, or black alone, could be meant either way."""
    colours, opacity = picture[..., :3], picture[..., 3]
    is_solid = opacity > (opacity.min() + opacity.max()) / 2
    solid_colours, clear_colours = colours[is_solid], colours[~is_solid]
    if len(solid_colours) and _is_paint(solid_colours) and solid_colours.max() > FAINTEST:
        return colours.amax(-1) * opacity
    if len(solid_colours) and not _is_paint(solid_colours) and not _is_paint(clear_colours):
        return 1 - opacity
    raise CausalError(
        f"{name} is in its transparency, and either part could be meant. Save it with no "
        "transparency, in white on black."
    )


def _is_paint(colours: Tensor) -> bool:
    """Whether nearly all are one colour, or black."""
    brightest = colours[colours.sum(-1).argmax()]
    off = colours.amax(-1).minimum((colours - brightest).abs().amax(-1))
    return bool((off < FAINTEST).float().mean() > 0.9)


def _is_mostly_grey(mask: Tensor) -> bool:
    painted = mask[mask > mask.max() / 2]
    return bool((painted < 0.98).float().mean() > 0.25)


def shape_warnings(mask: Tensor | None, size: Sequence[int], name: str) -> list[str]:
    """A mask is stretched over its picture. One that is on its side is refused."""
    if mask is None or mask.min() == mask.max() or same_shape(mask.shape[-2:], size):
        return []
    sizes = f"The {name} is {mask.shape[-1]}x{mask.shape[-2]}"
    if same_shape(mask.shape[-2:], size[::-1]):
        raise CausalError(
            f"{sizes}, which is the picture's shape on its side. A camera's rotation tag may have "
            "been lost: turn the mask, or save the picture upright and paint on that."
        )
    return [
        f"{sizes}, which is not the picture's shape, so it is stretched. Check that it was made "
        "for this picture."
    ]


def mask_warnings(noise_mask: Tensor | None, keep: Tensor | None) -> list[str]:
    masks = {"The noise mask": noise_mask, "The keep mask": keep}
    warnings = [w for name, m in masks.items() if m is not None and (w := faintness(m, name))]
    if keep is not None and keep.max() >= FAINTEST and _is_mostly_grey(keep):
        warnings.append(
            "Most of the keep mask's paint is grey, so what is under it still changes in part. To "
            "keep it exactly, paint it solid white."
        )
    if keep is not None and keep.min() >= 1:
        warnings.append("The keep mask is all white, so nothing can change. Paint only what stays.")
    if noise_mask is not None and not noise_mask.any():
        warnings.append("The noise mask is empty, so nothing can change. Paint what may change.")
    return warnings
