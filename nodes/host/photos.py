"""Gives a wire's pictures back what Load Image and the mask editor took from them.

Load Image drops a file's metadata, may cut it to 8 bits, and turns its transparency into a mask,
just as it does paint. mask_editor.py says what that does.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...causal.editing.diffusion.conditioning import digest_of
from ...causal.errors import CausalError, UnsupportedFileError
from ...causal.pictures.colour import convert_colours
from ...causal.pictures.compositing import transfer_alpha
from ...causal.pictures.decoding import read_source
from ...causal.pictures.files import read_bytes
from ...causal.pictures.fitting import judge_view
from ...causal.pictures.masks import as_masks, same_aspect
from ...causal.pictures.metadata import Metadata
from ...causal.pictures.registration import outlines
from ...causal.pictures.source import Pixels, Source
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
from .carried import with_facts
from .files import input_file, version_of
from .mask_editor import Original, is_painted, original_of
from .prompt import Load, follows_an_edit, loads_behind, may_be_generated, node_class

SAME_VIEW = 0.8
"""The least correlation of outlines between a picture and a scaled or recoloured copy of it."""
CLEARLY_LIKER = 0.05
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
    path: Path

    @property
    def turn(self) -> int:
        """The EXIF orientation that the wire still needs."""
        if self.load.is_restored:
            return 1
        return self.original.turn if is_painted(self.path) else self.hosts_copy.turn

    @property
    def hosts_copy(self) -> "HostsCopy":
        return _hosts_copy(self.load.file, self.path, *version_of(self.path))

    @property
    def metadata(self) -> Metadata:
        """Of the wire's pictures."""
        own = self.original.source.metadata
        return replace(own, profile=None, colour_chunks=()) if self.load.is_srgb else own


class HostsCopy(NamedTuple):
    """What Load Image makes of a file. Newer hosts decode JPEG otherwise, and mirror nothing."""

    digest: bytes
    turn: int


def teach_load_image_heic() -> None:
    """Load Image opens files with Pillow, which needs a plugin for them."""
    with suppress(ImportError):
        import pi_heif

        pi_heif.register_heif_opener()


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
        source = _with_alpha(_restored(picture, origin), origin, warnings)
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
    return [judge_view(source) for source in as_loaded(node, "pictures", pictures, None).sources]


def as_delivered(node: Any, name: str, pictures: Tensor, warnings: list[str]) -> Iterator[Source]:
    """Finished pictures, one at a time, with the metadata and the depth of their originals."""
    origins = _picture_origins(node, name, len(pictures), warnings)
    has_a_model = may_be_generated(node, name)
    for picture in pictures:
        origin = _likest(picture, origins)
        if (
            origin
            and origin.load.is_redrawn
            and _likeness_to(picture, origin) < TUNING.same_outlines
        ):
            origin = None  # The file was only a reference for a new picture.
        source = _with_alpha(_restored(picture, origin), origin, warnings)
        if origin and source.pixels.dtype.kind == "f":
            source = _at_depth(source, origin.original.source.pixels.dtype)
        is_untouched = origin and np.array_equal(source.pixels, origin.original.source.pixels)
        if has_a_model and not is_untouched:
            source = with_facts(replace(source, metadata=replace(source.metadata, is_edited=True)))
        yield source


def profile_of(node: Any, name: str) -> bytes | None:
    """Of an editor's pictures. One that was given Load Image's numbers gives back the same kind."""
    return next((each.metadata.profile for each in _picture_origins(node, name, 0, [])), None)


def in_srgb(picture: Tensor, profile: bytes | None) -> Tensor:
    return torch.from_numpy(convert_colours(picture.float().cpu().numpy(), profile, None))


def _picture_origins(node: Any, name: str, count: int, warnings: list[str]) -> list[Origin]:
    loads = (load for load in loads_behind(node, name) if load.is_picture)
    # A batch straight from Load Image is an animation, of which only the first frame is read here.
    return _origins([x._replace(is_direct=x.is_direct and count == 1) for x in loads], warnings)


def _origins(loads: Sequence[Load], warnings: list[str]) -> list[Origin]:
    """A file that cannot be read leaves its wire alone. One that Load Image misreads is refused."""
    origins = []
    for load in loads:
        try:
            path = input_file(load.file.removesuffix(" [input]"))
            if path is None:
                raise CausalError(f"{load.file} is not in ComfyUI's input folder. Copy it there.")
            origins.append(Origin(load, original_at(path), path))
        except UnsupportedFileError:
            raise
        except OSError:
            warnings.append(NO_ORIGINAL)
        except CausalError as error:
            warnings.append(f"Transparency, 16 bits, profile and credits are not kept: {error}")
    return origins


def original_at(path: Path) -> Original:
    """Read once for all who ask. It raises FileNotFoundError for a painted copy that has none."""
    return _original(path, *version_of(path))


@lru_cache(maxsize=16)
def _hosts_copy(file: str, path: Path, *version: int) -> HostsCopy:
    picture = node_class("LoadImage")().load_image(file)[0][0].float().cpu()
    upright = _original(path, *version).source.pixels
    likenesses = [_likeness(apply_orientation(picture.numpy(), n), upright) for n in range(1, 9)]
    is_upright = likenesses[0] > max(likenesses) - CLEARLY_LIKER or max(likenesses) < SAME_VIEW
    return HostsCopy(digest_of(picture), 1 if is_upright else 1 + int(np.argmax(likenesses)))


@lru_cache(maxsize=2)
def _original(path: Path, *_: int) -> Original:
    if not is_painted(path):
        return Original(read_source(read_bytes(path), path.name))
    if (original := original_of(path)) is None:
        raise FileNotFoundError(path)  # Raised, so that it is looked for again on the next run.
    return original


def _likest(picture: Tensor, origins: Sequence[Origin]) -> Origin | None:
    """Of several files upstream, the one that this picture shows."""
    if len(origins) > 1:
        return max(origins, key=lambda origin: _likeness_to(picture, origin))
    return next(iter(origins), None)


def _likeness_to(picture: Tensor, origin: Origin) -> float:
    pixels = apply_orientation(picture.float().cpu().numpy(), origin.turn)
    return _likeness(pixels, origin.original.source.pixels)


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
    load, (file, _, is_converted), path = origin
    if load.is_direct:
        return file
    is_plain = not (load.is_restored or is_painted(path))
    if is_plain and digest_of(picture.float().cpu()) == origin.hosts_copy.digest:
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
    as_it_is, turned = (_likeness(apply_orientation(pixels, t), upright) for t in (1, origin.turn))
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
    return all(gap.abs().max() < ONE_LEVEL for gap in gaps)


def _at_depth(source: Source, depth: np.dtype[Any]) -> Source:
    if source.pixels.dtype == depth:
        return source
    strips = np.array_split(source.pixels, len(source.pixels) // STRIP_ROWS + 1)
    return replace(source, pixels=np.concatenate([to_levels(as_floats(s), depth) for s in strips]))


def _with_alpha(source: Source, origin: Origin | None, warnings: list[str]) -> Source:
    """The file's transparency, if the picture still shows the same view."""
    if origin is None or source.has_alpha or not (file := origin.original.source).has_alpha:
        return source
    if file.pixels[..., 3].min() == white_level(file.pixels.dtype):
        return source
    cut_out = transfer_alpha(file.pixels, source.pixels)
    if _likeness(cut_out, file.pixels) < SAME_VIEW:
        warnings.append(LOST_ALPHA)
        return source
    return replace(source, pixels=cut_out)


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
    turned = torch.from_numpy(apply_orientation(mask.numpy(), origin.turn).copy())
    is_upright = same_aspect(mask.shape, source.size) and not same_aspect(turned.shape, source.size)
    mask, file = mask if is_upright else turned, origin.original.source
    if own and source.has_alpha and file.has_alpha and mask.shape == file.size:
        mask = mask * ((mask + as_floats(file.pixels[..., 3]) - 1).abs() > ONE_LEVEL)
    return mask if mask.any() else None
