"""Undoes what Load Image and the mask editor do to a photograph.

Load Image turns transparency into a mask, just as it does paint. The mask editor saves a camera's
picture without its rotation tag. Only the prompt tells which file a wire came from.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ...causal.pictures.decoding import orientation
from ...causal.pictures.masks import as_masks
from ...causal.pictures.tensors import as_picture, resize_pictures, rgb, turned_upright
from .files import input_folder

MOST_SEARCHED = 500
"""How many of the input folder's newest files may be the original of a painted picture."""
FLAT = 2 / 255

TAKEN_FOR_PAINT = (
    "This file's transparent part has a picture under it, so it is taken for a keep mask. If it "
    "is a cut-out, unplug keep_mask, and put Join Image with Alpha before this node."
)


class Photo(NamedTuple):
    pictures: Tensor
    """With alpha, if the file had it."""
    keep: Tensor | None
    is_painted: bool = False
    warnings: tuple[str, ...] = ()


def as_loaded(
    node: Any, name: str, pictures: Tensor, keep: Tensor | None, *, alpha_may_be_paint: bool = True
) -> Photo:
    """`name` is the node's input for the pictures."""
    keep = None if keep is None or not keep.any() else as_masks(keep, "keep mask")
    file = _file_behind(node, name)
    if file is not None and "clipspace" in file:
        turn = _lost_orientation(rgb(pictures)[0])
        is_own = keep is not None and keep.shape[1:] == pictures.shape[1:3]
        keep = _turned(keep, turn) if keep is not None and is_own else keep
        return Photo(_turned(pictures, turn), keep, is_painted=True)
    is_alpha = file is not None and file == _file_behind(node, "keep_mask")
    if keep is None or not is_alpha or keep.shape != pictures.shape[:3]:
        return Photo(pictures, keep)
    under = rgb(pictures)[keep == 1]
    if alpha_may_be_paint and len(under) and (under - under.median(0).values).abs().mean() > FLAT:
        return Photo(pictures, keep, warnings=(TAKEN_FOR_PAINT,))
    return Photo(torch.cat([rgb(pictures), 1 - keep[..., None]], -1), (keep == 1).float())


def _file_behind(node: Any, name: str) -> str | None:
    """The file's name, if this input is wired straight from a Load Image."""
    with suppress(AttributeError, KeyError, TypeError):
        prompt = node.hidden.prompt
        loader = prompt[prompt[node.hidden.unique_id]["inputs"][name][0]]
        if loader["class_type"] == "LoadImage":
            return str(loader["inputs"]["image"])
    return None


def _turned(batch: Tensor, turn: int) -> Tensor:
    return torch.from_numpy(np.stack([turned_upright(each, turn) for each in batch.numpy()]))


def _lost_orientation(picture: Tensor) -> int:
    glance = resize_pictures(picture[None], (32, 32), "area")
    for file in _newest_inputs():
        with suppress(Exception), Image.open(file, formats=("JPEG", "WEBP")) as stored:
            if orientation(stored) > 1 and stored.size[::-1] == picture.shape[:2]:
                own = as_picture(np.asarray(stored.convert("RGB")))
                if (resize_pictures(own, (32, 32), "area") - glance).abs().mean() < 2 / 255:
                    return orientation(stored)
    return 1


def _newest_inputs() -> Iterator[Path]:
    files = (path for path in input_folder().glob("*") if path.is_file())
    yield from sorted(files, key=lambda path: -path.stat().st_mtime)[:MOST_SEARCHED]
