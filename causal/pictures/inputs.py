"""Whatever is given to be edited, as sources: files, batches, earlier results and their masks.

Pictures that come from other people's code, checked before anything is read from them.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..errors import CausalError
from ..text.boxes import Box, read_box
from .batch_index import BatchIndex
from .colour import workable
from .files import read_bytes, read_source
from .masks import as_masks
from .metadata import Metadata
from .source import Source
from .tensors import as_picture, rgb, without_hidden

OVERSHOOT = 0.25
"""Resampling rings a little past 0 and 1. Further out, the pictures are on another scale."""


def as_pictures(given: Any, what: str) -> list[Tensor]:
    """RGB pictures of height x width x 3, from a batch or a list of batches, pictures or images."""
    items = given if isinstance(given, list | tuple) else [given]
    return [picture for item in items for picture in _batch(item, what)]


def image_source(image: Image.Image) -> Source:
    """With its transparency and its profile."""
    pixels = np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    pixels, profile = workable(pixels, image.info.get("icc_profile") or None)
    return Source(without_hidden(pixels), Metadata(profile))


def _batch(item: Any, what: str) -> Tensor:
    if isinstance(item, Image.Image):
        return as_picture(image_source(item).seen)
    batch = rgb(checked_batch(item, what))
    return batch if batch.min() >= 0 and batch.max() <= 1 else batch.clamp(0, 1)


def checked_batch(item: Any, what: str) -> Tensor:
    """Floats of count x height x width x channels, with any transparency and metadata."""
    if not isinstance(item, Tensor | np.ndarray):
        raise CausalError(f"{what} is a {type(item).__name__}. Give tensors or PIL images.")
    batch = item.detach() if isinstance(item, Tensor) else torch.from_numpy(item.copy())
    shape = " x ".join(map(str, batch.shape))
    batch = batch[None] if batch.ndim == 3 else batch
    if batch.ndim != 4 or batch.shape[-1] not in (1, 3, 4) or 0 in batch.shape:
        raise CausalError(
            f"{what} has the shape {shape}. Give count x height x width x channels; from channels "
            "first, use .movedim(-3, -1)."
        )
    batch = batch / 255 if batch.dtype == torch.uint8 else batch.float()
    if not batch.isfinite().all():
        raise CausalError(f"{what} has non-finite values. Run the model and VAE in bf16 or fp32.")
    least, most = batch.min().item(), batch.max().item()
    if least < -OVERSHOOT or most > 1 + OVERSHOOT:
        raise CausalError(
            f"{what} has values from {least:.3g} to {most:.3g}. Scale them to 0 to 1."
        )
    return batch


def as_sources(pictures: Any, keep: Tensor | None = None) -> list[Source]:
    """From a file's path, a source, a batch of pictures, or a list of any of them.

    `keep` has one mask for all the pictures, or one for each.
    """
    items = pictures if isinstance(pictures, list | tuple) else [pictures]
    sources = [source for item in items for source in _sources_in(item)]
    if not sources:
        raise CausalError("There is no picture to edit. Give at least one.")
    if keep is None:
        return sources
    masks = BatchIndex.of(len(sources)).pick(as_masks(keep, "keep mask"), "keep mask")
    return [replace(source, keep=mask) for source, mask in zip(sources, masks, strict=True)]


def pointed_at(sources: Sequence[Source], **asked: Any) -> list[Source]:
    """`within` or `places`: a box, a mask for all the pictures or for each, or a dict of those."""
    for field, given in asked.items():
        if given is None:
            continue
        each: list[dict[str, Box | Tensor]] = [dict(getattr(source, field)) for source in sources]
        for name, where in (given if isinstance(given, Mapping) else {"": given}).items():
            for own, one in zip(each, _for_each(where, len(sources), field), strict=True):
                own[name] = one
        changes: list[Any] = [{field: own} for own in each]
        sources = [replace(one, **own) for one, own in zip(sources, changes, strict=True)]
    return list(sources)


def _for_each(where: Any, count: int, field: str) -> list[Any]:
    if not isinstance(where, str) and np.ndim(where) > 1:
        what = "subject's mask" if field == "within" else "place's mask"
        return list(BatchIndex.of(count).pick(as_masks(torch.as_tensor(where), what), what))
    text = where if isinstance(where, str) else " ".join(map(str, np.ravel(where)))
    if (box := read_box(text)) is None:
        raise CausalError(
            f"Give {field} as a box of four numbers, x0, y0, x1, y1, or a mask tensor."
        )
    return [box] * count


def _sources_in(item: Any) -> Iterator[Source]:
    if isinstance(item, Source):
        yield item
    elif isinstance(item, str | Path):
        yield read_source(read_bytes(Path(item)), item)
    elif isinstance(item, Image.Image):
        yield image_source(item)
    else:
        yield from map(Source.of, checked_batch(item, "The source"))
