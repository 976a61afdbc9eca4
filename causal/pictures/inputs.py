"""Whatever is given to be edited, as sources: files, batches, earlier results and their masks."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor

from ..errors import CausalError
from .batch_index import BatchIndex
from .files import read_bytes, read_source
from .given import as_pictures
from .masks import as_masks
from .source import Source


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


def _sources_in(item: Any) -> Iterator[Source]:
    if isinstance(item, Source):
        yield item
    elif isinstance(item, str | Path):
        yield read_source(read_bytes(Path(item)), item)
    else:
        checked = as_pictures(item, "The source")
        # The checked pictures have lost their alpha and their metadata.
        is_whole = isinstance(item, Tensor) and item.is_floating_point()
        yield from map(Source.of, item.reshape(-1, *item.shape[-3:]) if is_whole else checked)
