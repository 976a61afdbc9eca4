"""Reading, resizing and checking masks: floats from 0 to 1 of [count x] height x width."""

import math
from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor

from ..errors import CausalError
from .batch_index import BatchIndex

_NEARLY_BLACK = 0.05
_SOLID_PAINT = 0.5  # Paint this opaque counts in full. The mask editor's brush starts at 70%.
_ASPECT_TOLERANCE = 0.1  # between the logarithms of two ratios of width to height


def as_masks(mask: Tensor, name: str) -> Tensor:
    """Convert any of the shapes that nodes give a mask to count x height x width."""
    if not mask.isfinite().all():
        raise CausalError(f"The {name} has non-finite values. Check what made it.")
    return mask.reshape(-1, *mask.shape[-2:]).float().cpu().clamp(0, 1)


def paint_strength(mask: Tensor) -> Tensor:
    """How much a painted mask counts at each pixel: in full from half opacity on."""
    return (mask / _SOLID_PAINT).clamp_(max=1)


def painted_pixels(mask: Tensor, name: str) -> Tensor:
    """True where the first of these masks is painted to more than half strength."""
    return paint_strength(as_masks(mask, name)[0]) > 0.5


def resize_masks(mask: Tensor, size: Sequence[int]) -> Tensor:
    """Resize one mask or a batch by area, so that solid white and black stay exactly 1 and 0."""
    return F.adaptive_avg_pool2d(mask.unsqueeze(-3), (size[0], size[1])).squeeze(-3)


def masked_mean(values: Tensor, mask: Tensor | None) -> Tensor:
    """The mean of each map of count x height x width, over the mask's white. NaN if it has none."""
    if mask is None:
        return values.mean((1, 2))
    weights = resize_masks(mask, values.shape[1:]).to(values.device)
    return (values * weights).sum((1, 2)) / weights.sum((1, 2))


def editable_region(
    latent: Tensor, rows: BatchIndex, noise_mask: Tensor | None, keep: Tensor | None
) -> Tensor | float:
    """How free each cell of a latent is to change: white in `noise_mask`, less white in `keep`."""

    def fitted(mask: Tensor, name: str) -> Tensor:
        size = latent.shape[-2:]
        small = rows.pick(resize_masks(as_masks(mask, name), size), name)
        return small.reshape(len(rows), *[1] * (latent.ndim - 3), *size).to(latent.device)

    free = 1.0 if noise_mask is None else fitted(noise_mask, "noise mask")
    return free if keep is None else free * (1 - fitted(keep, "keep mask"))


def mask_from_alpha(picture: Tensor, name: str) -> Tensor:
    """Read a mask that is paint on a clear layer, or holes in a photograph as ComfyUI saves it.

    A cut-out, or black paint alone, could be meant either way, and is refused.
    """
    colours, opacity = picture[..., :3], picture[..., 3]
    is_solid = opacity > (opacity.min() + opacity.max()) / 2
    solid, clear = colours[is_solid], colours[~is_solid]
    if len(solid) and _is_paint(solid) and solid.max() > _NEARLY_BLACK:
        return colours.amax(-1) * opacity
    if len(solid) and not _is_paint(solid) and not _is_paint(clear):
        return 1 - opacity
    raise CausalError(
        f"{name} is in its transparency, and either part could be meant. Save it with no "
        "transparency, in white on black."
    )


def _is_paint(colours: Tensor) -> bool:
    """Whether nearly all are one colour, or black."""
    brightest = colours[colours.sum(-1).argmax()]
    distance = colours.amax(-1).minimum((colours - brightest).abs().amax(-1))
    return bool((distance < _NEARLY_BLACK).float().mean() > 0.9)


def same_aspect(size: Sequence[int], other: Sequence[int]) -> bool:
    """Whether two sizes have about the same ratio of width to height."""
    return abs(math.log(size[0] * other[1] / (size[1] * other[0]))) <= _ASPECT_TOLERANCE


def shape_warnings(mask: Tensor | None, size: Sequence[int], name: str) -> list[str]:
    """Warn of a mask that must be stretched to a picture of this size. Refuse one on its side."""
    if mask is None or mask.min() == mask.max() or same_aspect(mask.shape[-2:], size):
        return []
    sizes = f"The {name} is {mask.shape[-1]}x{mask.shape[-2]}"
    if same_aspect(mask.shape[-2:], size[::-1]):
        raise CausalError(
            f"{sizes}, which is the picture's shape on its side. A camera's rotation tag may have "
            "been lost: turn the mask, or save the picture upright and paint on that."
        )
    return [
        f"{sizes}, which is not the picture's shape, so it is stretched. Check that it was made "
        "for this picture."
    ]


def faint_mask_warning(mask: Tensor | None, name: str) -> str | None:
    """Warn of a mask that is nearly black, such as one saved as 0 and 1 out of 255."""
    if mask is None or not 0 < mask.max() < _NEARLY_BLACK:
        return None
    return (
        f"{name} is nearly black: its brightest value is {255 * mask.max():.0f} of 255, so it does "
        "next to nothing. Save it with white as 255."
    )


def mask_warnings(noise_mask: Tensor | None, keep: Tensor | None) -> list[str]:
    """Warn of masks that are faint or grey, or that let nothing change."""
    masks = (noise_mask, keep), ("The noise mask", "The keep mask")
    warnings = list(filter(None, map(faint_mask_warning, *masks)))
    if keep is not None and keep.max() >= _NEARLY_BLACK:
        if (keep[keep > keep.max() / 2] < 0.98).float().mean() > 0.25:
            warnings.append(
                "Most of the keep mask's paint is grey, so what is under it still changes in part. "
                "To keep it exactly, paint it solid white."
            )
        if keep.min() >= 1:
            warnings.append(
                "The keep mask is all white, so nothing can change. Paint only what stays."
            )
    if noise_mask is not None and not noise_mask.any():
        warnings.append("The noise mask is empty, so nothing can change. Paint what may change.")
    return warnings
