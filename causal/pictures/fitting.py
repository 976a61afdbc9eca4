"""Fitting photographs to a model's size, and restoring edits to them: `fit` and `composite`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..choices import CHANGES
from ..errors import AlignmentError, MismatchError, check_choice
from .colour import convert_colours, is_srgb, to_rgb
from .compositing import Composite, composite_edit
from .compositing.planes import resize_to_planes
from .grades import Grade, regrade
from .inputs import as_sources
from .layer_stack import paint
from .masks import (
    as_masks,
    mask_warnings,
    paint_strength,
    resize_masks,
    same_aspect,
    shape_warnings,
)
from .registration import outlines
from .source import Source, as_batch
from .tensors import Pixels, as_floats, scaled_size, to_uint8
from .tuning import TUNING

_VIEW_AREA = 1024**2  # pixels
_AREA_TOLERANCE = 1.25  # a picture within this factor of a model's area need not be scaled
_LIGHT_NOTES = {
    False: "It was taken as a change of things, so the photograph keeps its own light.",
    True: "It was taken as a change of light, so the result has the edit's light.",
}


@dataclass(frozen=True, eq=False)
class FittedPhotos:
    """Photographs scaled for a model, with the originals that their edits are restored to."""

    sources: Sequence[Source]
    pictures: Tensor
    keep: Tensor | None  # at the fitted size: white on what is to be kept or is transparent

    def __str__(self) -> str:
        before, after = (f"{w}x{h}" for h, w in (self.sources[0].size, self.pictures.shape[1:3]))
        return f"{before} fitted to {after}"

    @property
    def warnings(self) -> tuple[str, ...]:
        """The warnings about the sources' keep masks."""
        return tuple(dict.fromkeys(text for each in self.sources for text in keep_warnings(each)))

    def restore(self, edited: Tensor, unedited: Tensor | None = None) -> Tensor:
        """The results of `composites`, as a batch that carries the photographs' metadata."""
        made, each = self.composites(edited, unedited), len(edited) // len(self.sources)
        own = [source.metadata for source in self.sources for _ in range(each)]
        pairs = zip(made, own, strict=True)
        return as_batch([Source(new.pixels, old.after(new.changed)) for new, old in pairs])

    def composites(self, edited: Tensor, unedited: Tensor | None = None) -> list[Composite]:
        """Composite each edit into its photograph. A photograph's variations follow one another.

        `unedited` is the fitted pictures after the editor's VAE, which tells its losses from edits.
        """
        count, size, fitted = len(self.sources), edited.shape[1:3], self.pictures.shape[1:3]
        if len(edited) % count:
            raise MismatchError(
                f"{len(edited)} edited pictures cannot be variations of the {count} that were "
                "fitted. Give the same number of edits for each."
            )
        has_shape = same_aspect(size, fitted) or same_aspect(size, self.sources[0].size)
        if size != fitted and not (has_shape and self.resembles(edited)):
            raise MismatchError(
                f"These {size[1]}x{size[0]} pictures are not edits of the photograph that was "
                f"fitted to {fitted[1]}x{fitted[0]}."
            )
        round_trips: list[Tensor | None] = [None] * count
        if unedited is not None and unedited.shape[1:3] == size:
            round_trips = list(to_rgb(unedited))
        pairs = zip(np.repeat(range(count), len(edited) // count), to_rgb(edited), strict=True)
        return [composite_edit(self.sources[at], edit, round_trips[at]) for at, edit in pairs]

    def resembles(self, edited: Tensor) -> bool:
        """Whether the edits have the photographs' outlines, on average."""
        sources = outlines(self.pictures).repeat_interleave(len(edited) // len(self.pictures), 0)
        return (sources * outlines(to_rgb(edited))).sum(1).mean().item() >= TUNING.same_outlines


def fit(pictures: Any, area: float, multiple: int = 64, keep: Tensor | None = None) -> FittedPhotos:
    """Scale pictures to about `area` pixels, with sides that are multiples of `multiple`.

    Nothing is cropped. The slight stretch that this takes is undone by `FittedPhotos.restore`.
    """
    sources = as_sources(pictures, keep)
    if len({source.size for source in sources}) > 1:
        raise MismatchError("These pictures differ in size. Fit each one alone.")
    size = fitted_size(sources[0].size, area, multiple)
    small = torch.stack([_resized(source.seen, size) for source in sources])
    masks = torch.zeros(len(sources), *size)
    for mask, source in zip(masks, sources, strict=True):
        if source.has_alpha:
            mask[:] = _resized(source.pixels[..., 3:], size)[..., 0] == 0
        if source.keep is not None:
            mask[:] = mask.maximum(resize_masks(paint_strength(source.keep), size))
    return FittedPhotos(sources, small, masks if masks.any() else None)


def fitted_size(size: Sequence[int], area: float, multiple: int) -> tuple[int, ...]:
    """The height and width that `fit` gives a picture of this size."""
    ratio = area / math.prod(size)
    if 1 / _AREA_TOLERANCE <= ratio <= _AREA_TOLERANCE and not any(n % multiple for n in size):
        return tuple(size)
    return tuple(max(1, round(side * math.sqrt(ratio) / multiple)) * multiple for side in size)


def judge_view(source: Source) -> Tensor:
    """What a judge is shown: sRGB of at most a megapixel, and grey where it is transparent."""
    size = scaled_size(source.size, min(1, math.sqrt(_VIEW_AREA / math.prod(source.size))))
    view = _resized(source.pixels, size, "area").numpy()
    return to_rgb(torch.from_numpy(convert_colours(view, source.metadata.profile, None)))


def _resized(pixels: Pixels, size: Sequence[int], kernel: str = "cubic") -> Tensor:
    planes = resize_to_planes(pixels, size, kernel, channels=pixels.shape[-1])
    return torch.from_numpy(planes).movedim(0, -1).contiguous()


def keep_warnings(source: Source) -> list[str]:
    """Warn of a keep mask that has the wrong shape, or is faint, grey or all white."""
    if source.keep is None:
        return []
    stretched = shape_warnings(source.keep, source.size, "keep mask")
    return [*stretched, *mask_warnings(None, paint_strength(source.keep))]


@dataclass(frozen=True, eq=False, kw_only=True)
class Restored(Source):
    """A photograph with an edit put back into it."""

    changed: NDArray[np.uint8]  # height x width; where it is 0, the pixels are the photograph's
    notes: tuple[str, ...]  # sentences on how much changed, and on what was put right
    verdict: Any = None  # if a sentence and a judge were given


def restore(
    photo: Any,
    edit: Any,
    *,
    keep: Tensor | None = None,
    change: str = "automatic",
    line_up: bool = True,
    has_a_lamp: bool = False,
    take: Tensor | None = None,
    grade: Grade | None = None,
) -> Restored:
    """Put any editor's edit back into its photograph. Each is a path, a tensor or a result.

    `change` is "things" to keep the photograph's light, and "light" to take the edit's. Under the
    mask `take`, the edit is taken whatever it shows, unless `keep` covers that too.
    """
    is_wide = CHANGES[check_choice("change", change, CHANGES)]
    photos, edits = as_sources(photo, keep), as_sources(edit)
    if len(photos) + len(edits) > 2:
        raise MismatchError("Give one photograph and one edit of it at a time.")
    (source,) = photos
    try:
        picture, is_wide = regrade(source, _layer_over(source, edits[0]), grade, is_wide)
        made = composite_edit(source, picture, None, is_wide, line_up, has_a_lamp=has_a_lamp)
    except AlignmentError as error:
        raise AlignmentError(
            f"{error} Give an edit of this photograph. To use it as it is, switch lining up off."
        ) from error
    made = made if take is None else _taking(source, made, take)
    share = np.count_nonzero(made.changed) / made.changed.size
    amount = f"{max(share, 0.001):.1%} of the photograph changed." if share else "Nothing changed."
    note = [] if is_wide is not None or made.took_light is None else [_LIGHT_NOTES[made.took_light]]
    stretched = [] if take is None else shape_warnings(take, source.size, "take mask")
    return Restored(
        made.pixels,
        source.metadata.after(made.changed),
        earlier={} if share else source.shows,
        layers=made.layers,
        changed=made.changed,
        notes=(amount, *made.repairs, *note, *made.warnings, *keep_warnings(source), *stretched),
    )


def _taking(source: Source, made: Composite, take: Tensor) -> Composite:
    if len(masks := as_masks(take, "take mask")) > 1:
        raise MismatchError(f"There are {len(masks)} take masks for one edit. Give one.")
    taken = resize_masks(paint_strength(masks[0]), source.size)
    if source.keep is not None:
        taken *= 1 - resize_masks(paint_strength(source.keep), source.size)
    layered = Source(made.pixels, source.metadata, layers=made.layers)
    painted = paint(layered, to_uint8(taken), np.zeros(source.size, np.uint8))
    (layer,) = painted.layers
    return made._replace(pixels=painted.pixels, changed=layer.mask, layers=(layer,))


def _layer_over(photo: Source, edit: Source) -> Tensor:
    """The edit in sRGB. Where it is more transparent than the photograph, that shows through."""
    if _has_lost_profile(photo, edit):
        edit = replace(edit, metadata=photo.metadata)
    colours = as_floats(edit.in_srgb[..., :3])
    if not edit.has_alpha:
        return colours
    under, opacity = _resized(photo.in_srgb, edit.size), as_floats(edit.pixels[..., 3:])
    if photo.has_alpha:
        opacity = (opacity / under[..., 3:].clamp(min=1e-3)).clamp(max=1)
    return to_rgb(torch.cat([under[..., :3].lerp(colours, opacity), under[..., 3:]], -1))


def _has_lost_profile(photo: Source, edit: Source) -> bool:
    """An editor that ignores profiles gives back the photograph's own numbers, with no tag.

    That is believed only if they clearly fit better than sRGB. Quantiles of tones are compared, so
    that a moved frame does not matter.
    """
    if edit.metadata.declares_colours or is_srgb(photo.metadata.profile):
        return False

    def tones(pixels: Pixels) -> Tensor:
        step = max(pixels.shape[:2]) // 256 + 1
        colours = as_floats(pixels[::step, ::step, :3]).flatten(0, 1)
        with_hues = torch.cat([colours, colours - colours.roll(1, 1)], 1)
        return with_hues.quantile(torch.linspace(0.05, 0.95, 19), 0)

    gaps = (tones(edit.pixels) - tones(each) for each in (photo.pixels, photo.in_srgb))
    as_own, as_srgb = (gap.abs().median(0).values.mean().item() for gap in gaps)
    return as_own < min(TUNING.clearly_better * as_srgb, TUNING.max_misfit)
