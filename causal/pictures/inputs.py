"""Checking and converting the pictures that callers and their editors give us."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..errors import CausalError
from ..text.boxes import read_box, read_place
from .batch_index import BatchIndex
from .colour import in_working_space, to_rgb
from .decoding import read_source
from .files import read_bytes
from .masks import as_masks
from .metadata import Metadata
from .source import Source
from .tensors import as_floats, clear_hidden_colours

_OVERSHOOT = 0.25  # Resampling rings past 0 and 1. Further out, pictures are on another scale.


def as_sources(pictures: Any, keep: Tensor | None = None) -> list[Source]:
    """Convert a path, a source, a PIL image, a batch, or a list of any of them.

    `keep` has one mask for all the pictures, or one for each.
    """
    sources = []
    for item in pictures if isinstance(pictures, list | tuple) else [pictures]:
        if isinstance(item, Source):
            sources.append(item)
        elif isinstance(item, str | Path):
            sources.append(read_source(read_bytes(Path(item)), item))
        elif isinstance(item, Image.Image):
            sources.append(_from_pillow(item))
        else:
            sources += map(Source.of, _checked_batch(item, "The source"))
    if not sources:
        raise CausalError("There is no picture to edit. Give at least one.")
    if keep is None:
        return sources
    masks = _mask_for_each(keep, len(sources), "keep mask")
    return [replace(source, keep=mask) for source, mask in zip(sources, masks, strict=True)]


def as_pictures(given: Any, what: str) -> list[Tensor]:
    """Convert a batch, or a list of batches, pictures or PIL images, to single RGB tensors."""
    pictures: list[Tensor] = []
    for item in given if isinstance(given, list | tuple) else [given]:
        if isinstance(item, Image.Image):
            pictures.append(as_floats(_from_pillow(item).seen))
        else:
            batch = to_rgb(_checked_batch(item, what))
            pictures += list(batch if batch.min() >= 0 and batch.max() <= 1 else batch.clamp(0, 1))
    return pictures


def with_regions(sources: Sequence[Source], **fields: Any) -> list[Source]:
    """Add to each source's `within` or `places`: a box, a batch of masks, or a dict of those."""
    for field, given in fields.items():
        if given is None:
            continue
        for name, where in (given if isinstance(given, Mapping) else {"": given}).items():
            pairs = zip(sources, _region_for_each(where, len(sources), field), strict=True)
            updates: list[Any] = [{field: {**getattr(s, field), name: r}} for s, r in pairs]
            sources = [replace(s, **update) for s, update in zip(sources, updates, strict=True)]
    return list(sources)


def _region_for_each(where: Any, count: int, field: str) -> list[Any]:
    if not isinstance(where, str) and np.ndim(where) > 1:
        name = "subject's mask" if field == "within" else "place's mask"
        return _mask_for_each(torch.as_tensor(where), count, name)
    text = where if isinstance(where, str) else " ".join(map(str, np.ravel(where)))
    if box := read_box(text) if field == "within" else read_place(text):
        return [box] * count
    raise CausalError(f"Give {field} as a box of four numbers, x0, y0, x1, y1, or a mask tensor.")


def _mask_for_each(masks: Tensor, count: int, name: str) -> list[Tensor]:
    return list(BatchIndex.of(count).pick(as_masks(masks, name), name))


def _from_pillow(image: Image.Image) -> Source:
    pixels = np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    pixels, profile = in_working_space(pixels, image.info.get("icc_profile") or None)
    return Source(clear_hidden_colours(pixels), Metadata(profile))


def _checked_batch(item: Any, what: str) -> Tensor:
    """Floats of count x height x width x channels, with any transparency and metadata."""
    if not isinstance(item, Tensor | np.ndarray):
        raise CausalError(f"{what} is a {type(item).__name__}. Give tensors or PIL images.")
    batch = item.detach() if isinstance(item, Tensor) else torch.from_numpy(item.copy())
    batch = batch[None] if batch.ndim == 3 else batch
    if batch.ndim != 4 or batch.shape[-1] not in (1, 3, 4) or 0 in batch.shape:
        raise CausalError(
            f"{what} has the shape {' x '.join(map(str, item.shape))}. Give count x height x "
            "width x channels; from channels first, use .movedim(-3, -1)."
        )
    batch = batch / 255 if batch.dtype == torch.uint8 else batch.float()
    if not batch.isfinite().all():
        raise CausalError(f"{what} has non-finite values. Run the model and VAE in bf16 or fp32.")
    low, high = batch.min().item(), batch.max().item()
    if low < -_OVERSHOOT or high > 1 + _OVERSHOOT:
        raise CausalError(f"{what} has values from {low:.3g} to {high:.3g}. Scale them to 0 to 1.")
    return batch
