"""Noticing the small logo or line of text that some editors stamp in a corner of their pictures."""

import numpy as np
import torch

from ..registration import AffineTransform
from ..tensors import Pixels, scaled_size
from ..tuning import TUNING
from .planes import Planes, box_blur, dilate, luma, resize_to_planes

_SIDE = 384  # pixels along the shorter side, at which the pictures are compared
_MARK = (54, 110)  # rows and columns from the corner in which a watermark lies
_AROUND = (110, 165)  # the same for its surroundings, in which nothing may be new
_BORDER = 3  # pixels; what touches the picture's edge is a part of something larger
_CORNERS = {
    "top left": (1, 1),
    "top right": (1, -1),
    "bottom left": (-1, 1),
    "bottom right": (-1, -1),
}


def find_watermark(source: Planes, edit: Pixels, frame: AffineTransform) -> tuple[str, ...]:
    """Warn of each corner of an edit that has a few sharp outlines which are new, and are alone."""
    if min(edit.shape[:2]) < _SIDE or not frame.is_found:
        return ()
    size = scaled_size(edit.shape[:2], _SIDE / min(edit.shape[:2]))
    old, covered = frame.inverse.warp(torch.from_numpy(luma(source))[..., None], size)
    was, now = _edges(old[..., 0].numpy()), _edges(luma(resize_to_planes(edit, size)))
    is_new = now > TUNING.watermark_edge + 2 * dilate(was, 2)
    is_new &= ~dilate(~covered.numpy(), _BORDER)
    return tuple(
        f"The editor put a small mark in the {name} corner of its picture, which may be a "
        "watermark. Look there before you deliver the file."
        for name, (down, across) in _CORNERS.items()
        if _holds_a_mark(is_new[::down, ::across][: _AROUND[0], : _AROUND[1]])
    )


def _holds_a_mark(is_new: Planes) -> bool:
    inside = is_new[_BORDER : _MARK[0], _BORDER : _MARK[1]].sum()
    return bool(
        inside >= TUNING.watermark_pixels and inside >= TUNING.watermark_share * is_new.sum()
    )


def _edges(grey: Planes) -> Planes:
    return np.hypot(*np.gradient(box_blur(grey)))
