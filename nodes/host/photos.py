"""Gives a wire's pictures back what Load Image and the mask editor took from them.

Load Image drops a file's metadata, may cut it to 8 bits, and turns its transparency into a mask,
just as it does paint. mask_editor.py says what that does.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import cycle, repeat
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...causal.editing.diffusion.conditioning import digest_of
from ...causal.errors import CausalError, requires
from ...causal.pictures.colour import convert_colours
from ...causal.pictures.compositing import transfer_alpha
from ...causal.pictures.masks import as_masks, same_aspect
from ...causal.pictures.source import Pixels, Source, fingerprint
from ...causal.pictures.tensors import (
    STRIP_ROWS,
    apply_orientation,
    as_floats,
    clear_hidden_colours,
    to_levels,
    to_uint8,
    white_level,
)
from ...causal.pictures.tuning import TUNING
from .mask_editor import is_painted
from .origins import SAME_VIEW, Origin, closest_origin, picture_origins, read_origins, similarity
from .prompt import follows_an_edit, loads_behind, may_be_generated

_ONE_LEVEL = 1.01 / 255
LOST_ALPHA = (
    "The file has transparency, but a node on the way has changed what the picture shows, so the "
    "edit is opaque. To keep transparency, put Join Image with Alpha before this node."
)
_LAYERS = "causal_layers"
_REMEMBERED_EDITS = 16384


class LoadedSources(NamedTuple):
    """An input's pictures as sources, with warnings of anything that could not be given back."""

    sources: list[Source]
    warnings: list[str]


def register_heic_opener() -> None:
    """Let Load Image open HEIC files, for which Pillow needs a plugin."""
    with suppress(ImportError):
        import pi_heif

        pi_heif.register_heif_opener()


def load_sources(
    node: Any,
    name: str,
    batches: Sequence[Tensor],
    *masks: Tensor | None,
    mask_name: str = "keep_mask",
) -> LoadedSources:
    """Turn the pictures on a node's input into sources, whose `keep` is what was painted.

    There may be one mask for all the pictures, or one for each. The names are those of inputs.
    """
    each_mask = _one_mask_each(masks, sum(map(len, batches)))
    mask_origins = read_origins(loads_behind(node, mask_name), []) if each_mask else []
    sources, warnings = list[Source](), list[str]()
    is_chained, next_mask = follows_an_edit(node, name), cycle(each_mask or [None])
    for batch in batches:
        origins = picture_origins(node, name, len(batch), warnings)
        for picture, mask in zip(batch, next_mask, strict=False):
            origin = closest_origin(picture, origins)
            source = _with_alpha(_restored(picture, origin), origin, warnings)
            keep = None if mask is None else _paint(mask, mask_origins, source, origin)
            sources.append(replace(_with_facts(source) if is_chained else source, keep=keep))
    return LoadedSources(sources, list(dict.fromkeys(warnings)))


def painted_masks(
    node: Any, name: str, pictures: Tensor, mask: Tensor, mask_name: str
) -> list[Tensor | None]:
    """Return what is painted on each picture, upright, or None where nothing is."""
    loaded = load_sources(node, name, [pictures], mask, mask_name=mask_name)
    return [source.keep for source in loaded.sources]


def load_for_saving(
    node: Any, name: str, pictures: Tensor, warnings: list[str]
) -> Iterator[Source]:
    """Yield finished pictures one at a time, with the metadata and depth of their originals."""
    origins = picture_origins(node, name, len(pictures), warnings)
    has_a_model, stacks = may_be_generated(node, name), getattr(pictures, _LAYERS, repeat(()))
    for picture, layers in zip(pictures, stacks, strict=False):
        origin = closest_origin(picture, origins)
        if origin and origin.load.is_redrawn:  # The file may be only a reference for a new picture.
            origin = origin if origin.similarity_to(picture) >= TUNING.same_outlines else None
        source = _with_alpha(_restored(picture, origin), origin, warnings)
        if origin and source.pixels.dtype.kind == "f":
            source = _at_depth(source, origin.original.source.pixels.dtype)
        is_untouched = origin and np.array_equal(source.pixels, origin.original.source.pixels)
        if has_a_model and not is_untouched:
            source = _with_facts(replace(source, metadata=replace(source.metadata, is_edited=True)))
        is_alike = all(_levels(each.under) == _levels(source.pixels) for each in layers)
        yield replace(source, layers=layers if is_alike else ())


def _levels(pixels: Pixels) -> tuple[Any, int]:
    return pixels.dtype, pixels.shape[-1]


def with_layers(pictures: Tensor, results: Iterable[Any]) -> Tensor:
    """Let Save Photo find the layers of an output. They last as long as the host caches it."""
    setattr(pictures, _LAYERS, [each.layers for each in results])
    return pictures


def editor_pictures_to_srgb(node: Any, name: str) -> Callable[[Tensor], Tensor]:
    """Return the conversion to sRGB of the pictures that an editor gives to this input.

    An editor that was given Load Image's numbers returns them in that file's colour space.
    """
    profile = next((each.metadata.profile for each in picture_origins(node, name, 0, [])), None)
    return lambda picture: torch.from_numpy(
        convert_colours(picture.float().cpu().numpy(), profile, None)
    )


def remember_facts(edits: Iterable[Source]) -> None:
    """Keep what these edits show, for any node further on that is given the same pixels."""
    _edit_facts().update((fingerprint(each.pixels), each.shows) for each in edits)


@cache
def _edit_facts() -> MutableMapping[str, Mapping[str, str]]:
    """What recent edits show, by their pixels' fingerprint, since a wire carries nothing else."""
    with requires("cachetools"):  # The nodes import this module at start-up.
        from cachetools import LRUCache
    return LRUCache(_REMEMBERED_EDITS)


def _with_facts(source: Source) -> Source:
    if (facts := _edit_facts().get(fingerprint(source.pixels))) is None:
        return source
    return replace(source, facts=facts, metadata=replace(source.metadata, is_edited=True))


def _restored(picture: Tensor, origin: Origin | None) -> Source:
    """Return the file itself if the wire holds its pixels, or else the wire's with its metadata."""
    if origin is None:
        return Source.of(picture)
    load, (file, _, is_converted), path = origin
    if load.is_direct:
        return file
    is_plain = not (load.is_restored or is_painted(path))
    if is_plain and digest_of(picture.float().cpu()) == origin.host_decoding.digest:
        return file
    pixels = Source.of(picture).pixels
    if origin.turn != 1 and not _was_turned(pixels, origin):
        pixels = np.ascontiguousarray(apply_orientation(pixels, origin.turn))
    if not load.is_restored and _is_file(pixels, file, is_converted):
        return file
    if is_converted and not load.is_restored:
        levels = to_uint8(as_floats(pixels))
        pixels = np.dstack(
            [convert_colours(levels[..., :3], None, file.metadata.profile), levels[..., 3:]]
        )
    return _at_depth(Source(pixels, origin.metadata), np.result_type(pixels, file.pixels))


def _was_turned(pixels: Pixels, origin: Origin) -> bool:
    """Whether a node on the way has already set the sideways picture upright."""
    upright = origin.original.source.pixels
    as_it_is, turned = (similarity(apply_orientation(pixels, t), upright) for t in (1, origin.turn))
    return as_it_is > max(turned, SAME_VIEW)


def _is_file(pixels: Pixels, file: Source, is_converted: bool) -> bool:
    """Whether every pixel is the file's to within 8 bits, as after a switch or a batch."""
    if is_converted or pixels.shape[:2] != file.size or pixels.shape[-1] > file.pixels.shape[-1]:
        return False
    strips = (
        np.s_[top : top + STRIP_ROWS, :, : pixels.shape[-1]]
        for top in range(0, len(pixels), STRIP_ROWS)
    )
    if file.has_alpha and pixels.shape[-1] == 3:
        pixels = clear_hidden_colours(np.dstack([pixels, file.pixels[..., 3] > 0]))[..., :3]
    gaps = (as_floats(pixels[strip]) - as_floats(file.pixels[strip]) for strip in strips)
    return all(gap.abs().max() < _ONE_LEVEL for gap in gaps)


def _at_depth(source: Source, depth: np.dtype[Any]) -> Source:
    if source.pixels.dtype == depth:
        return source
    strips = np.array_split(source.pixels, len(source.pixels) // STRIP_ROWS + 1)
    return replace(source, pixels=np.concatenate([to_levels(as_floats(s), depth) for s in strips]))


def _with_alpha(source: Source, origin: Origin | None, warnings: list[str]) -> Source:
    """Add the file's transparency, if the picture still shows the same view."""
    if origin is None or source.has_alpha or not (file := origin.original.source).has_alpha:
        return source
    if file.pixels[..., 3].min() == white_level(file.pixels.dtype):
        return source
    cut_out = transfer_alpha(file.pixels, source.pixels)
    if similarity(cut_out, file.pixels) < SAME_VIEW:
        warnings.append(LOST_ALPHA)
        return source
    return replace(source, pixels=cut_out)


def _one_mask_each(batches: Sequence[Tensor | None], pictures: int) -> list[Tensor]:
    """Check the number of masks. Returns none at all if nothing is painted on any."""
    given = [batch for batch in batches if batch is not None]
    if not any(batch.any() for batch in given):
        return []
    masks = [mask for batch in given for mask in as_masks(batch, "keep mask")]
    if len(masks) not in (1, pictures):
        raise CausalError(
            f"There are {len(masks)} masks for {pictures} pictures. Give one mask for them all, "
            "or one for each."
        )
    return masks


def _paint(
    mask: Tensor, origins: Sequence[Origin], source: Source, shown: Origin | None
) -> Tensor | None:
    """Turn a mask upright, and take out the picture's own transparency, which Load Image adds."""
    own = [each for each in origins if shown and each.load.file == shown.load.file]
    if not (own or len(origins) == 1):
        return mask
    origin = (own or origins)[0]
    turned = torch.from_numpy(apply_orientation(mask.numpy(), origin.turn).copy())
    is_upright = same_aspect(mask.shape, source.size) and not same_aspect(turned.shape, source.size)
    mask, file = mask if is_upright else turned, origin.original.source
    if own and source.has_alpha and file.has_alpha and mask.shape == file.size:
        mask = mask * ((mask + as_floats(file.pixels[..., 3]) - 1).abs() > _ONE_LEVEL)
    return mask if mask.any() else None
