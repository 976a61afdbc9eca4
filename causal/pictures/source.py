"""A photograph as it came: its pixels at their own size and depth, and all that belongs to it."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from ..text.boxes import Box
from .colour import Pixels, converted
from .metadata import Metadata, shared_metadata
from .tensors import (
    as_floats,
    as_stored,
    flattened,
    resize_pictures,
    to_bytes,
    white_level,
    without_hidden,
)

FACTS_TEXT = "causal_facts"
"""The text of a PNG that holds what the edits so far have left in it, as a JSON object."""

FINGERPRINTED = 512
"""About how many pixels of each side go into a fingerprint."""

KnownFacts = Mapping[bytes, Mapping[str, str]]
"""By the fingerprint of the pixels that they are true of."""


@dataclass(frozen=True, eq=False)
class Source:
    pixels: Pixels
    metadata: Metadata = field(default_factory=Metadata)
    keep: Tensor | None = None
    """Height x width, of any size: white on what must come back pixel for pixel."""
    facts: Mapping[str, str] = field(default_factory=dict)
    """What is known to be true of this picture. It wins over the plan's facts."""
    key: int | None = None
    """What its draws and its noise come from. None is its position among the pictures."""
    within: Mapping[str, Box | Tensor] = field(default_factory=dict)
    """Where to edit, by subject: a box, or a mask of any size. "" names no subject."""
    earlier: Mapping[str, str] = field(default_factory=dict)
    """What earlier edits left in it. It only fills in facts that nobody states."""
    places: Mapping[str, Any] = field(default_factory=dict)
    """Where each factor shows, or is to show: a `Place`, or as given, a box or a mask."""

    @classmethod
    def of(cls, picture: Tensor) -> "Source":
        """From height x width x channels. A plain tensor gets the fewest bits that hold it."""
        picture = picture.expand(-1, -1, 3) if picture.shape[-1] == 1 else picture
        if not isinstance(picture, PhotoTensor):
            return cls(without_hidden(as_stored(picture)))
        pixels = without_hidden(as_stored(picture.as_subclass(Tensor), picture.depth))
        earlier = picture.known.get(fingerprint(pixels), {}) if picture.known else {}
        return cls(pixels, picture.metadata, earlier=earlier)

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def has_alpha(self) -> bool:
        return self.pixels.shape[-1] == 4

    @property
    def shows(self) -> dict[str, str]:
        """All that is known to be true of these pixels, which a PNG of them records."""
        return {**self.earlier, **self.facts}

    @cached_property
    def in_srgb(self) -> Pixels:
        """With its alpha. They are its own pixels if it is in sRGB already."""
        return converted(self.pixels, self.metadata.profile, None)

    @property
    def seen(self) -> Pixels:
        """As models and editors get it: RGB in sRGB, in front of the backdrop."""
        return flattened(self.in_srgb)


def resized_pixels(pixels: Pixels, size: Sequence[int], mode: str = "bicubic") -> Tensor:
    """Height x width x channels as floats. It goes channel by channel, to spare memory."""
    channels = (as_floats(each[None, ..., None]) for each in np.moveaxis(pixels, -1, 0))
    return torch.cat([resize_pictures(each, size, mode)[0] for each in channels], -1)


def fingerprint(pixels: Pixels) -> bytes:
    """Of a sample of the colours, at 8 bits, so it outlasts a change of depth."""
    step = max(pixels.shape[:2]) // FINGERPRINTED + 1
    return hashlib.sha256(to_bytes(as_floats(pixels[::step, ::step, :3])).tobytes()).digest()


class PhotoTensor(Tensor):
    """Float pictures that hand their file's metadata and depth on to pictures made from them."""

    metadata = Metadata()
    depth: np.dtype[Any] = np.dtype(np.uint8)
    known: KnownFacts = MappingProxyType({})

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = Tensor.__torch_function__(func, (), args, kwargs)
        given = tree_leaves((args, kwargs))
        origins = [
            (each.metadata, each.depth, each.known) for each in given if isinstance(each, cls)
        ]
        if type(result) is tuple:
            return tuple(_carrying(each, origins) for each in result)
        return _carrying(result, origins)

    def __deepcopy__(self, memo: Any) -> Tensor:
        return self.clone()


def _carrying(value: Any, origins: Sequence[tuple[Metadata, np.dtype[Any], KnownFacts]]) -> Any:
    """A result that cannot be a picture, such as a mean or a comparison, stays plain."""
    if not (isinstance(value, Tensor) and value.ndim >= 3 and value.is_floating_point()):
        return value
    photo = value if isinstance(value, PhotoTensor) else value.as_subclass(PhotoTensor)
    metadata, depths, known = zip(*origins, strict=True)
    photo.metadata, photo.depth = shared_metadata(metadata), np.result_type(*depths)
    photo.known = {mark: facts for each in known for mark, facts in each.items()}
    return photo


def as_batch(sources: Sequence[Source]) -> Tensor:
    """Sources of one size as count x height x width x channels, with the metadata they share.

    If their colour spaces differ, the batch is in sRGB.
    """
    is_mixed = len({source.metadata.profile for source in sources}) > 1
    batch = torch.ones(len(sources), *sources[0].size, 3 + any(s.has_alpha for s in sources))
    for row, source in zip(batch.numpy(), sources, strict=True):
        own = row[..., : source.pixels.shape[-1]]
        pixels = source.in_srgb if is_mixed else source.pixels
        np.divide(pixels, white_level(pixels.dtype), out=own, dtype=np.float32)
    known = {fingerprint(source.pixels): source.shows for source in sources if source.shows}
    return _carrying(batch, [(source.metadata, source.pixels.dtype, known) for source in sources])
