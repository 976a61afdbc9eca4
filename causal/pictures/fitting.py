"""Fitting photographs to a model's size, and putting the edits back into them.

Anybody's edit, put back into its photograph with no plan.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..choices import CHANGES
from ..errors import Mismatch, Unplaceable, chosen
from .alignment import LEAST_LIKENESS, outlines
from .batch_index import BatchIndex
from .colour import Pixels, converted, is_srgb
from .compositing import Composite, composite as composite_pixels
from .inputs import as_sources
from .masks import mask_warnings, resize_masks, same_shape, shape_warnings, solid
from .source import Source, as_batch, resized_pixels
from .tensors import as_floats, rgb

VIEW_AREA = 1024**2
NEAR_AREA = 1.25
"""A picture within this factor of the area, whose sides suit the model, is not scaled."""


@dataclass(frozen=True, eq=False)
class FittedPhotos:
    sources: Sequence[Source]
    pictures: Tensor
    keep: Tensor | None
    """At the fitted size: white on what is painted to be kept, and on what is transparent."""

    def __str__(self) -> str:
        before, after = (f"{w}x{h}" for h, w in (self.sources[0].size, self.pictures.shape[1:3]))
        return f"{before} fitted to {after}"

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(text for each in self.sources for text in keep_warnings(each)))

    def restore(self, edited: Tensor, unedited: Tensor | None = None) -> Tensor:
        """The edits composited into their photographs, as `composites` describes."""
        each = len(edited) // len(self.sources)
        made = enumerate(self.composites(edited, unedited))
        own = [source.metadata for source in self.sources]
        return as_batch([Source(n.pixels, own[at // each].after(n.changed)) for at, n in made])

    def composites(self, edited: Tensor, unedited: Tensor | None = None) -> list[Composite]:
        """Each photograph may have any number of variations, which follow one another.

        `unedited` is the fitted pictures after the editor's VAE. It tells what the VAE lost from
        what the edit changed.
        """
        count = len(self.sources)
        if len(edited) % count:
            raise Mismatch(
                f"{len(edited)} edited pictures cannot be variations of the {count} that were "
                "fitted. Give the same number of edits for each."
            )
        self._check_size(edited)
        is_alike = unedited is not None and unedited.shape[1:3] == edited.shape[1:3]
        rows = zip(BatchIndex.of(count, len(edited) // count).keys, rgb(edited), strict=True)
        floors = list(rgb(unedited)) if unedited is not None and is_alike else [None] * count
        return [put_back(self.sources[at], picture, floors[at]) for (at, _), picture in rows]

    def _check_size(self, edited: Tensor) -> None:
        """Edits of another size must still show the photograph, as upscaled ones do."""
        size, fitted = edited.shape[1:3], self.pictures.shape[1:3]
        if size == fitted:
            return
        shapes = (fitted, self.sources[0].size)
        if not any(same_shape(size, shape) for shape in shapes) or not self.resembles(edited):
            raise Mismatch(
                f"These {size[1]}x{size[0]} pictures are not edits of the photograph that was "
                f"fitted to {fitted[1]}x{fitted[0]}."
            )

    def resembles(self, edited: Tensor) -> bool:
        """Whether the edits have the photographs' layout, on average."""
        sources = outlines(self.pictures).repeat_interleave(len(edited) // len(self.pictures), 0)
        return (sources * outlines(rgb(edited))).sum(1).mean().item() >= LEAST_LIKENESS


def fit(pictures: Any, area: float, multiple: int = 64, keep: Tensor | None = None) -> FittedPhotos:
    """Scale to about `area` pixels, with sides that are multiples of `multiple`.

    Nothing is cropped. The slight stretch that this takes is undone by `FittedPhotos.restore`.
    """
    sources = as_sources(pictures, keep)
    if len({source.size for source in sources}) > 1:
        raise Mismatch("These pictures differ in size. Fit each one alone.")
    size = fitted_size(sources[0].size, area, multiple)
    small = torch.stack([resized_pixels(source.seen, size) for source in sources])
    held = torch.stack([_held(source, size) for source in sources])
    return FittedPhotos(sources, small, held if held.any() else None)


def fitted_size(size: Sequence[int], area: float, multiple: int) -> tuple[int, ...]:
    times = area / math.prod(size)
    if 1 / NEAR_AREA <= times <= NEAR_AREA and not any(side % multiple for side in size):
        return tuple(size)
    return tuple(max(1, round(side * math.sqrt(times) / multiple)) * multiple for side in size)


def put_back(
    source: Source,
    edited: Tensor,
    unedited: Tensor | None,
    is_wide: bool | None = None,
    lines_up: bool = True,
) -> Composite:
    """One edit in its photograph, with what is painted to be kept."""
    keep = None if source.keep is None else solid(source.keep)
    return composite_pixels(source, edited, unedited, is_wide, lines_up, keep)


def view_of(source: Source) -> Tensor:
    """What a judge is shown: sRGB of at most a megapixel, and grey where it is transparent."""
    scale = min(1, math.sqrt(VIEW_AREA / math.prod(source.size)))
    view = resized_pixels(source.pixels, [max(1, round(n * scale)) for n in source.size], "area")
    return rgb(torch.from_numpy(converted(view.numpy(), source.metadata.profile, None)))


def keep_warnings(source: Source) -> list[str]:
    if source.keep is None:
        return []
    stretched = shape_warnings(source.keep, source.size, "keep mask")
    return [*stretched, *mask_warnings(None, solid(source.keep))]


def _held(source: Source, size: tuple[int, ...]) -> Tensor:
    held = torch.zeros(size)
    if source.has_alpha:
        held = (resized_pixels(source.pixels[..., 3:], size)[..., 0] == 0).float()
    if source.keep is None:
        return held
    return held.maximum(resize_masks(solid(source.keep)[None], size)[0])


CHOICES = {
    False: "It was taken as a change of things, so the photograph keeps its own light.",
    True: "It was taken as a change of light, so the result has the edit's light.",
}
COMPARED_SIDE = 256
TONES = torch.linspace(0.05, 0.95, 19)
CLEARLY = 0.8
MOST_MISFIT = 0.04
"""An edit whose tones are further than this from the photograph's says nothing of its space."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Restored(Source):
    changed: NDArray[np.uint8]
    """Height x width. Wherever it is 0, the pixels are the photograph's."""
    notes: tuple[str, ...]
    """Sentences on how much changed, and on what was put right."""


def composite(
    photo: Any,
    edit: Any,
    *,
    keep: Tensor | None = None,
    change: str = "automatic",
    line_up: bool = True,
) -> Restored:
    """One photograph and one edit of it, each a file's path, a tensor or an earlier result.

    `change` is "things" to keep the photograph's light, and "light" to take the edit's.
    """
    is_wide = CHANGES[chosen("change", change, CHANGES)]
    photos, edits = as_sources(photo, keep), as_sources(edit)
    if len(photos) + len(edits) > 2:
        raise Mismatch("Give one photograph and one edit of it at a time.")
    (source,) = photos
    try:
        made = put_back(source, _as_seen_over(source, edits[0]), None, is_wide, line_up)
    except Unplaceable as error:
        raise Unplaceable(
            f"{error} Give an edit of this photograph. To use it as it is, switch lining up off."
        ) from error
    share = np.count_nonzero(made.changed) / made.changed.size
    amount = f"{max(share, 0.001):.1%} of the photograph changed." if share else "Nothing changed."
    chose = [] if is_wide is not None or made.took_light is None else [CHOICES[made.took_light]]
    return Restored(
        made.pixels,
        source.metadata.after(made.changed),
        earlier={} if share else source.shows,
        changed=made.changed,
        notes=(amount, *made.repairs, *chose, *keep_warnings(source)),
    )


def _as_seen_over(photo: Source, edit: Source) -> Tensor:
    """In sRGB. Where the edit is clearer than the photograph, that shows through it."""
    if not (edit.metadata.declares_colours or is_srgb(photo.metadata.profile)):
        edit = _in_likelier_space(photo, edit)
    colours = as_floats(edit.in_srgb[..., :3])
    if not edit.has_alpha:
        return colours
    under, opacity = resized_pixels(photo.in_srgb, edit.size), as_floats(edit.pixels[..., 3:])
    if photo.has_alpha:
        opacity = (opacity / under[..., 3:].clamp(min=1e-3)).clamp(max=1)
    return rgb(torch.cat([under[..., :3].lerp(colours, opacity), under[..., 3:]], -1))


def _in_likelier_space(photo: Source, edit: Source) -> Source:
    """An editor that ignores profiles gives back the photograph's own numbers, with no tag.

    That is believed only if they clearly fit better than sRGB. Tones are compared in order of size,
    so that a moved frame does not matter.
    """

    def tones(pixels: Pixels) -> Tensor:
        step = max(pixels.shape[:2]) // COMPARED_SIDE + 1
        colours = as_floats(pixels[::step, ::step, :3]).flatten(0, 1)
        return torch.cat([colours, colours - colours.roll(1, 1)], 1).quantile(TONES, 0)

    as_own, as_srgb = (
        (tones(edit.pixels) - tones(each)).abs().median(0).values.mean()
        for each in (photo.pixels, photo.in_srgb)
    )
    is_own = as_own < CLEARLY * as_srgb and as_own < MOST_MISFIT
    return replace(edit, metadata=photo.metadata) if is_own else edit
