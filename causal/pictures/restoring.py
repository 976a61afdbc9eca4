"""Anybody's edit, put back into its photograph with no plan."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..errors import Mismatch, chosen
from .choices import CHANGES
from .fitting import keep_warnings, put_back
from .inputs import as_sources
from .profiles import converted
from .source import Source
from .tensors import as_floats, rgb, to_bytes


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
    made = put_back(source, _as_seen_over(source, edits[0]), None, is_wide, line_up)
    share = np.count_nonzero(made.changed) / made.changed.size
    amount = f"{max(share, 0.001):.1%} of the photograph changed." if share else "Nothing changed."
    return Restored(
        made.pixels,
        replace(source.metadata, is_edited=True),
        changed=made.changed,
        notes=(amount, *made.repairs, *keep_warnings(source)),
    )


def _as_seen_over(photo: Source, edit: Source) -> Tensor:
    """In the photograph's colours. An edit with no profile is taken to have them already."""
    colours, profile = as_floats(edit.pixels[..., :3]), edit.metadata.profile
    if profile not in (None, photo.metadata.profile):
        colours = as_floats(converted(to_bytes(colours), profile, photo.metadata.profile))
    if not edit.has_alpha or photo.has_alpha:
        return colours
    return torch.lerp(rgb(photo.resized(edit.size)), colours, as_floats(edit.pixels[..., 3:]))
