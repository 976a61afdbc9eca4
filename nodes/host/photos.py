"""Gives a wire's pictures back what Load Image and the mask editor took from them.

Load Image drops a file's metadata, may cut it to 8 bits, and turns its transparency into a mask,
just as it does paint. mask_editor.py says what that does.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...causal.errors import CausalError
from ...causal.pictures.alignment import outlines
from ...causal.pictures.decoding import read_source
from ...causal.pictures.files import read_bytes
from ...causal.pictures.fitting import view_of
from ...causal.pictures.masks import as_masks, resize_masks, same_shape
from ...causal.pictures.profiles import converted
from ...causal.pictures.source import Pixels, Source
from ...causal.pictures.tensors import STRIP, as_floats, to_bytes, to_levels, turned_upright
from .carried import with_facts
from .files import input_file
from .mask_editor import Original, is_painted, original_of
from .wires import Load, follows_an_edit, loads_behind

SAME_VIEW = 0.8
"""The least correlation of outlines between a picture and a scaled or recoloured copy of it."""
ONE_LEVEL = 1.01 / 255
GLANCED = 512
"""About how many pixels of each side are looked at, to tell which picture a wire shows."""

NO_ORIGINAL = (
    "The picture that this mask was painted on is not in ComfyUI's input folder, so its rotation, "
    "transparency, 16 bits, profile and credits are unknown. Load it with Load Image, and paint "
    "on it there."
)
LOST_ALPHA = (
    "The file has transparency, but a node on the way has changed what the picture shows, so the "
    "edit is opaque. To keep transparency, put Join Image with Alpha before this node."
)


class Loaded(NamedTuple):
    sources: list[Source]
    warnings: list[str]


class Origin(NamedTuple):
    load: Load
    original: Original

    @property
    def turn(self) -> int:
        """The EXIF orientation that the wire still needs."""
        return 1 if self.load.is_restored else self.original.turn


def as_loaded(
    node: Any, name: str, pictures: Tensor, keep_mask: Tensor | None, mask_name: str = "keep_mask"
) -> Loaded:
    """The names are those of the node's inputs. A source's `keep` is only what was painted."""
    warnings: list[str] = []
    origins = _picture_origins(node, name, len(pictures), warnings)
    masks = _one_each(keep_mask, len(pictures))
    mask_origins = [] if masks[0] is None else _origins(loads_behind(node, mask_name), [])
    sources, is_chained = [], follows_an_edit(node, name)
    for picture, mask in zip(pictures, masks, strict=True):
        origin = _likest(picture, origins)
        source = _restored(picture, origin)
        if origin and origin.original.source.has_alpha and not source.has_alpha:
            source = _with_alpha(source, origin.original.source, warnings)
        keep = None if mask is None else _paint(mask, mask_origins, source, origin)
        sources.append(replace(with_facts(source) if is_chained else source, keep=keep))
    return Loaded(sources, list(dict.fromkeys(warnings)))


def all_loaded(
    node: Any, name: str, batches: Sequence[Tensor], keep_masks: Sequence[Tensor] = ()
) -> Loaded:
    """For a node that takes lists. There may be one mask for all the pictures, or one for each."""
    masks = [mask for batch in keep_masks for mask in as_masks(batch, "keep mask")]
    check_mask_count(len(masks), sum(map(len, batches)))
    each, sources, warnings = cycle(masks), [], []
    for batch in batches:
        own = torch.stack(list(islice(each, len(batch)))) if masks else None
        loaded = as_loaded(node, name, batch, own)
        sources += loaded.sources
        warnings += loaded.warnings
    return Loaded(sources, list(dict.fromkeys(warnings)))


def pointed(node: Any, sources: list[Source], photo: Tensor, within: Tensor | None) -> list[Source]:
    """The sources, each with what is painted in the node's `within`, if anything is."""
    if within is None:
        return sources
    masks = (each.keep for each in as_loaded(node, "photo", photo, within, "within").sources)
    pairs = zip(sources, masks, strict=True)
    return [each if mask is None else replace(each, within={"": mask}) for each, mask in pairs]


def as_seen(node: Any, pictures: Tensor) -> list[Tensor]:
    """A node's input `pictures`, as a judge is shown them."""
    return [view_of(source) for source in as_loaded(node, "pictures", pictures, None).sources]


def as_delivered(node: Any, name: str, pictures: Tensor, warnings: list[str]) -> Iterator[Source]:
    """Finished pictures, one at a time, with the metadata and the depth of their originals."""
    origins = _picture_origins(node, name, len(pictures), warnings)
    for picture in pictures:
        origin = _likest(picture, origins)
        source = _restored(picture, origin)
        if origin and source.pixels.dtype.kind == "f":
            source = _at_depth(source, origin.original.source.pixels.dtype)
        yield source


def _picture_origins(node: Any, name: str, count: int, warnings: list[str]) -> list[Origin]:
    loads = (load for load in loads_behind(node, name) if load.is_picture)
    # A batch straight from Load Image is an animation, of which only the first frame is read here.
    return _origins([x._replace(is_direct=x.is_direct and count == 1) for x in loads], warnings)


def _origins(loads: Sequence[Load], warnings: list[str]) -> list[Origin]:
    """A file that cannot be read leaves its wire as it is."""
    origins = []
    for load in loads:
        try:
            path = input_file(load.file.removesuffix(" [input]"))
            if path is None:
                raise CausalError(f"{load.file} is not in ComfyUI's input folder. Copy it there.")
            original = _original(path, path.stat().st_mtime_ns, path.stat().st_size)
            origins.append(Origin(load, original))
        except OSError:
            warnings.append(NO_ORIGINAL)
        except CausalError as error:
            warnings.append(f"Transparency, 16 bits, profile and credits are not kept: {error}")
    return origins


@lru_cache(maxsize=2)
def _original(path: Path, *_version: int) -> Original:
    if not is_painted(path):
        return Original(read_source(read_bytes(path), path.name))
    if (original := original_of(path)) is None:
        raise FileNotFoundError(path)  # Raised, so that it is looked for again on the next run.
    return original


def _likest(picture: Tensor, origins: Sequence[Origin]) -> Origin | None:
    """Of several files upstream, the one that this picture shows."""

    def likeness(origin: Origin) -> float:
        return _likeness(turned_upright(pixels, origin.turn), origin.original.source.pixels)

    pixels = picture.float().cpu().numpy()
    return max(origins, key=likeness) if len(origins) > 1 else next(iter(origins), None)


def _likeness(*pictures: Pixels) -> float:
    glances = (
        each[:: len(each) // GLANCED + 1, :: each.shape[1] // GLANCED + 1, :3] for each in pictures
    )
    first, second = (outlines(as_floats(each)[None])[0] for each in glances)
    return float(first @ second)


def _restored(picture: Tensor, origin: Origin | None) -> Source:
    """The file itself if the wire holds its pixels, and otherwise the wire's, with its metadata."""
    if origin is None:
        return Source.of(picture)
    load, (file, _, is_converted) = origin
    if load.is_direct:
        return file
    pixels = Source.of(picture).pixels
    if origin.turn != 1 and not _was_turned(pixels, origin):
        pixels = np.ascontiguousarray(turned_upright(pixels, origin.turn))
    if not load.is_restored and _is_file(pixels, file, is_converted):
        return file
    if is_converted and not load.is_restored:
        levels = to_bytes(as_floats(pixels))
        pixels = np.dstack(
            [converted(levels[..., :3], None, file.metadata.profile), levels[..., 3:]]
        )
    return _at_depth(Source(pixels, file.metadata), np.result_type(pixels, file.pixels))


def _was_turned(pixels: Pixels, origin: Origin) -> bool:
    """Whether a node on the way has already set the sideways picture upright."""
    upright = origin.original.source.pixels
    as_it_is, turned = (_likeness(turned_upright(pixels, t), upright) for t in (1, origin.turn))
    return as_it_is > max(turned, SAME_VIEW)


def _is_file(pixels: Pixels, file: Source, is_converted: bool) -> bool:
    """Whether every pixel is the file's to within 8 bits, as after a switch or a batch."""
    if is_converted or pixels.shape[:2] != file.size or pixels.shape[-1] > file.pixels.shape[-1]:
        return False
    strips = (
        np.s_[top : top + STRIP, :, : pixels.shape[-1]] for top in range(0, len(pixels), STRIP)
    )
    gaps = (as_floats(pixels[strip]) - as_floats(file.pixels[strip]) for strip in strips)
    return all(gap.abs().max() < ONE_LEVEL for gap in gaps)


def _at_depth(source: Source, depth: np.dtype[Any]) -> Source:
    if source.pixels.dtype == depth:
        return source
    strips = np.array_split(source.pixels, len(source.pixels) // STRIP + 1)
    return replace(source, pixels=np.concatenate([to_levels(as_floats(s), depth) for s in strips]))


def _with_alpha(source: Source, file: Source, warnings: list[str]) -> Source:
    """The file's transparency, if the picture still shows the same view."""
    alpha = as_floats(file.pixels[..., 3])
    if alpha.min() == 1:
        return source
    if _likeness(source.pixels, file.pixels) < SAME_VIEW:
        warnings.append(LOST_ALPHA)
        return source
    fitted = to_levels(resize_masks(alpha[None], source.size)[0], source.pixels.dtype)
    return replace(source, pixels=np.dstack([source.pixels, fitted]))


def _one_each(mask: Tensor | None, count: int) -> Sequence[Tensor | None]:
    if mask is None or not mask.any():
        return [None] * count
    masks = as_masks(mask, "keep mask")
    check_mask_count(len(masks), count)
    return list(masks.expand(count, -1, -1))


def check_mask_count(masks: int, pictures: int) -> None:
    if masks not in (0, 1, pictures):
        raise CausalError(
            f"There are {masks} masks for {pictures} pictures. Give one mask for them all, "
            "or one for each."
        )


def _paint(
    mask: Tensor, origins: Sequence[Origin], source: Source, shown: Origin | None
) -> Tensor | None:
    """A mask upright, and without the picture's own transparency, which Load Image puts in it."""
    own = [each for each in origins if shown and each.load.file == shown.load.file]
    if not (own or len(origins) == 1):
        return mask
    origin = (own or origins)[0]
    turned = torch.from_numpy(turned_upright(mask.numpy(), origin.turn).copy())
    is_upright = same_shape(mask.shape, source.size) and not same_shape(turned.shape, source.size)
    mask, file = mask if is_upright else turned, origin.original.source
    if own and source.has_alpha and file.has_alpha and mask.shape == file.size:
        mask = mask * ((mask + as_floats(file.pixels[..., 3]) - 1).abs() > ONE_LEVEL)
    return mask if mask.any() else None
