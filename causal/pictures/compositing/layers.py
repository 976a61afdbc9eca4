"""The small layers that turn a source into its edit, and their enlargement a strip at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..source import Pixels
from .cast import cast_of
from .changes import changed_share
from .finish import finish_of, sharpened
from .light import jitter, light_of, with_colour
from .losses import agreement, softened, texture_of
from .planes import Enlarger, Planes, as_planes, luma, ramp, resized, sampled, strips, ycc

Strip = tuple[slice, Planes, Planes]
"""Some rows, the edit there at the source's size, and how much of it to take."""


class Layers(NamedTuple):
    """The edit is base + gain * source + strength * grain, and `share` of it is taken."""

    share: Planes
    base: Planes
    gain: Planes
    strength: Planes
    grain: Planes
    colour: Planes | None
    """How much of the source's colour goes into that sum, if not all."""
    new: Planes | None
    """How much of the edit itself to add, if it has more detail than `base` can hold."""

    def enlarged(self, pixels: Pixels, edit: Pixels) -> Iterator[Strip]:
        size = pixels.shape[:2]
        cubic, linear = (Enlarger(self.share.shape, size, each) for each in ("cubic", "linear"))
        whole = Enlarger(edit.shape, size, "cubic")
        grain = self.grain.take(range(size[1]), 2, mode="wrap")
        for rows in strips(size):
            share = linear(self.share, rows)
            if not share.any():
                continue
            picture = as_planes(pixels[rows])
            if self.colour is not None:
                picture = with_colour(picture, linear(self.colour, rows))
            picture *= cubic(self.gain, rows)
            picture += cubic(self.base, rows)
            picture += linear(self.strength, rows) * grain.take(np.r_[rows], 1, mode="wrap")
            if self.new is not None:
                picture += cubic(self.new, rows) * whole(np.moveaxis(edit, -1, 0), rows)
            yield rows, picture.clip(0, 1, out=picture), share


def layers_of(pixels: Pixels, fitted: Planes, edit: Pixels, unedit: Pixels | None) -> Layers | None:
    """At the size of `fitted`, the reduced source. There are none if nothing changed."""
    size = fitted.shape[1:]
    after = sampled(edit, size)
    cast = cast_of(fitted, after) if unedit is None else None
    if cast is not None:
        after -= cast
    before = softened(fitted, after) if unedit is None else sampled(unedit, size)
    loss = None if unedit is None else ycc(before - softened(fitted, before))
    texture, trust = texture_of(before), min(agreement(fitted, before), agreement(before, after))
    share = changed_share(before, after, texture, trust, loss)
    if not share.any():
        return None
    same, gain, nearby_gain, colour = light = light_of(before, after, share)
    finish = finish_of(pixels, after, before)
    before = with_colour(before, colour)
    base = same * (after - gain * before - jitter(before, after, light, texture, trust))
    large = (np.minimum(pixels.shape[:2], edit.shape[:2]) > 1.25 * np.array(size)).any()
    if not large:
        base += (1 - same) * sharpened(after, finish.sharpening)
    elif cast is not None:
        base -= (1 - same) * cast
    tone, missing = luma(after), np.sqrt((1 - same**2).clip(0))
    strength = resized(finish.strength, size) * nearby_gain.clip(0, 1.5) * missing
    strength *= ramp(np.minimum(tone, 1 - tone), 0, 0.04)  # Black and white have no grain.
    faded, new = colour if colour.min() < 0.99 else None, 1 - same if large else None
    return Layers(share, base, same * gain, strength, finish.grain, faded, new)
