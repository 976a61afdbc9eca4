"""A photograph to edit: its pixels at their own size and depth, and all that belongs to them."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils._pytree import tree_leaves

from ..text.boxes import Box
from .colour import convert_colours
from .metadata import Metadata, shared_metadata
from .tensors import (
    Pixels,
    as_floats,
    clear_hidden_colours,
    flatten_alpha,
    to_stored_depth,
    to_uint8,
    white_level,
)

FACTS_KEY = "causal_facts"  # of the PNG text that holds a picture's known facts, as JSON
_FINGERPRINT_SIDE = 512  # pixels

_FactsByFingerprint = Mapping[str, Mapping[str, str]]


class EditLayer(NamedTuple):
    """One picture of an editor's, as it was blended into a box of a result."""

    box: Box
    under: Pixels  # what the box held before
    mask: NDArray[np.uint8]  # over the box: 0 where that stayed, and 255 where the edit was taken
    edit: Pixels | None = None  # as the editor made it: sRGB, of any size and not lined up
    name: str = "Edit"
    took_light: bool = False  # if not, its colour cast was taken off
    lines_up: bool = True
    is_repair: bool = False

    @property
    def window(self) -> tuple[slice, slice]:
        """The rows and columns of its box."""
        return slice(self.box[1], self.box[3]), slice(self.box[0], self.box[2])


@dataclass(frozen=True, eq=False)
class Source:
    """One picture to edit. Its masks are height x width, of any size, and stretched over it."""

    pixels: Pixels
    metadata: Metadata = field(default_factory=Metadata)
    keep: Tensor | None = None  # white on what must come back pixel for pixel
    facts: Mapping[str, str] = field(default_factory=dict)  # these win over the plan's facts
    key: int | None = None  # seeds its draws and noise; by default its position in the batch
    within: Mapping[str, Box | Tensor] = field(default_factory=dict)
    """Where to edit, as a box or a mask for each subject. "" names no subject."""
    earlier: Mapping[str, str] = field(default_factory=dict)
    """The facts that earlier edits left in it. They fill in only those that nobody states."""
    places: Mapping[str, Any] = field(default_factory=dict)
    """Where each factor shows, or is to show: a `Place`, a box or a mask."""
    layers: Sequence[EditLayer] = ()
    """If it is the result of an edit, what that laid over the photograph, from the bottom up."""

    @classmethod
    def of(cls, picture: Tensor) -> "Source":
        """Convert height x width x channels. A plain tensor gets the fewest bits that hold it."""
        picture = picture.expand(-1, -1, 3) if picture.shape[-1] == 1 else picture
        if not isinstance(picture, PhotoTensor):
            return cls(clear_hidden_colours(to_stored_depth(picture)))
        pixels = clear_hidden_colours(to_stored_depth(picture.as_subclass(Tensor), picture.depth))
        earlier = picture.known.get(fingerprint(pixels), {}) if picture.known else {}
        return cls(pixels, picture.metadata, earlier=earlier)

    @property
    def size(self) -> tuple[int, int]:
        """The height and the width in pixels."""
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def has_alpha(self) -> bool:
        """Whether the pixels have an alpha channel."""
        return self.pixels.shape[-1] == 4

    @property
    def shows(self) -> dict[str, str]:
        """All the facts that are known of these pixels, which a PNG of them records."""
        return {**self.earlier, **self.facts}

    @cached_property
    def in_srgb(self) -> Pixels:
        """The pixels in sRGB, with their alpha. They are not copied if they are in sRGB already."""
        return convert_colours(self.pixels, self.metadata.profile, None)

    @property
    def seen(self) -> Pixels:
        """The pixels as models and editors get them: in sRGB, in front of the backdrop."""
        return flatten_alpha(self.in_srgb)


def pixel_digest(pixels: Pixels, metadata: Metadata | None = None) -> str:
    """Identify an array by 32 hex digits. Histories and workflows store them, so they are fixed."""
    digest = hashlib.sha256(repr((pixels.shape, pixels.dtype.name, metadata)).encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.hexdigest()[:32]


def fingerprint(pixels: Pixels) -> str:
    """The digest of a sample of the colours at 8 bits, which outlasts a change of depth."""
    step = max(pixels.shape[:2]) // _FINGERPRINT_SIDE + 1
    return pixel_digest(to_uint8(as_floats(pixels[::step, ::step, :3])))


def as_batch(sources: Sequence[Source]) -> Tensor:
    """Stack sources of one size, with the metadata that they share. Mixed spaces become sRGB."""
    is_mixed = len({source.metadata.profile for source in sources}) > 1
    batch = torch.ones(len(sources), *sources[0].size, 3 + any(s.has_alpha for s in sources))
    for row, source in zip(batch.numpy(), sources, strict=True):
        pixels = source.in_srgb if is_mixed else source.pixels
        channels = row[..., : pixels.shape[-1]]
        np.divide(pixels, white_level(pixels.dtype), out=channels, dtype=np.float32)
    known = {fingerprint(source.pixels): source.shows for source in sources if source.shows}
    return _inherit(batch, [(source.metadata, source.pixels.dtype, known) for source in sources])


class PhotoTensor(Tensor):
    """Float pictures that pass their file's metadata, depth and facts on to those made of them."""

    metadata = Metadata()
    depth: np.dtype[Any] = np.dtype(np.uint8)
    known: _FactsByFingerprint = MappingProxyType({})

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = Tensor.__torch_function__(func, (), args, kwargs)
        photos = (each for each in tree_leaves((args, kwargs)) if isinstance(each, cls))
        origins = [(photo.metadata, photo.depth, photo.known) for photo in photos]
        if type(result) is tuple:
            return tuple(_inherit(each, origins) for each in result)
        return _inherit(result, origins)

    def __deepcopy__(self, memo: Any) -> Tensor:
        return self.clone()


def _inherit(value: Any, origins: Sequence[tuple[Metadata, Any, _FactsByFingerprint]]) -> Any:
    """A result that cannot be a picture, such as a mean or a comparison, stays a plain tensor."""
    if not (isinstance(value, Tensor) and value.ndim >= 3 and value.is_floating_point()):
        return value
    photo = value if isinstance(value, PhotoTensor) else value.as_subclass(PhotoTensor)
    metadata, depths, known = zip(*origins, strict=True)
    photo.metadata, photo.depth = shared_metadata(metadata), np.result_type(*depths)
    photo.known = {digest: facts for each in known for digest, facts in each.items()}
    return photo
