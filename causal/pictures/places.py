"""Places: where in one photograph a factor shows, or is to show, as rectangles or a mask."""

import math
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..errors import CausalError
from ..text.boxes import Box, Move, box_text
from .masks import painted_pixels

_MAX_MASK_SIDE = 1024  # pixels; a place's mask is reduced to this


class Rect(NamedTuple):
    """A rectangle in coordinates that run from 0 to 1 across a picture."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def of(cls, box: Sequence[int], size: Sequence[int]) -> "Rect":
        """Convert a box in the pixels of a picture of this height and width."""
        return cls(*(edge / side for edge, side in zip(box, [*size[::-1]] * 2, strict=True)))

    @classmethod
    def around(cls, rects: Iterable["Rect"]) -> "Rect":
        """The smallest rectangle that holds all of these."""
        lefts, tops, rights, bottoms = zip(*rects, strict=True)
        return cls(min(lefts), min(tops), max(rights), max(bottoms))

    @property
    def width(self) -> float:
        """The share of the picture's width that it spans."""
        return self.right - self.left

    @property
    def height(self) -> float:
        """The share of the picture's height that it spans."""
        return self.bottom - self.top

    @property
    def area(self) -> float:
        """The share of the picture's area, or 0 if the rectangle is empty."""
        return max(self.width, 0) * max(self.height, 0)

    def shared_with(self, other: "Rect") -> "Rect":
        """The overlap of the two rectangles, which may be empty."""
        return Rect(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def part(self, shares: Sequence[float]) -> "Rect":
        """The rectangle whose sides lie at these shares of this one's, which may pass 0 and 1."""
        starts, sides = self[:2] * 2, (self.width, self.height) * 2
        return Rect(*(a + b * n for a, b, n in zip(starts, sides, shares, strict=True)))

    def seen_from(self, frame: "Rect") -> "Rect":
        """This rectangle in the coordinates of `frame`: the inverse of `frame.part`."""
        starts, sides = frame[:2] * 2, (frame.width, frame.height) * 2
        return Rect(*((n - a) / b for a, b, n in zip(starts, sides, self, strict=True)))

    def in_pixels(self, size: Sequence[int]) -> Box:
        """The smallest box of whole pixels that holds it, clipped to a picture of this size."""
        sides = zip(self.shared_with(WHOLE), [*size[::-1]] * 2, strict=True)
        left, top, right, bottom = (round(share * side, 6) for share, side in sides)
        return math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)


WHOLE = Rect(0, 0, 1, 1)
SIDE_KEYS: dict[str, Callable[[Rect], float]] = {  # sort keys that put the box meant first
    "left": lambda box: box.left + box.right,
    "right": lambda box: -box.left - box.right,
    "middle|cent(?:re|er)": lambda box: abs(box.left + box.right - 1),
    "top|highest|upper": lambda box: box.top + box.bottom,
    "bottom|lowest|lower": lambda box: -box.top - box.bottom,
    "back|background|farthest|furthest|smallest": lambda box: box.area,
    "front|foreground|nearest|largest|biggest": lambda box: -box.area,
}
SIDE = re.compile(rf"\b(?:far |({'|'.join(SIDE_KEYS)})(?:-?most|[- ]hand)?\b)", re.IGNORECASE)


def names_a_side(words: str) -> bool:
    """Whether words pick one of several things by position or size, as "on the left" does."""
    return any(SIDE.findall(words))


@dataclass(frozen=True, eq=False)
class Place:
    """One or more rectangles, or one rectangle with a mask."""

    rects: tuple[Rect, ...]
    mask: Tensor | None = None  # stretched over the one rectangle, and white inside
    origin: str = "by you"  # who or what placed it, as a report says
    surrounding: int = 0  # so many last rectangles are only where it sheds light or may move
    is_move: bool = False  # whether its last rectangle is where the artist has put it

    @classmethod
    def given(cls, name: str, where: Box | Move | Tensor, size: Sequence[int]) -> "Place":
        """Convert a box in the pixels of a picture of this size, or a mask of any size."""
        if isinstance(where, Move):
            rects = tuple(cls.given(name, box, size).bounds for box in where if box)
            return cls(rects, surrounding=len(rects) - 1, is_move=True)
        if not isinstance(where, Tensor):
            if not (rect := Rect.of(where, size).shared_with(WHOLE)).area:
                raise CausalError(
                    f"The place of {name}, {box_text(where)}, holds none of this {size[1]}x"
                    f"{size[0]} picture. Write left, top, right, bottom in pixels."
                )
            return cls((rect,))
        painted = painted_pixels(where, f"mask of {name}")
        if not painted.any():
            raise CausalError(f"The mask of {name} is empty. Paint white on its place.")
        rows, columns = (painted.any(axis).nonzero()[:, 0].tolist() for axis in (1, 0))
        box = columns[0], rows[0], columns[-1] + 1, rows[-1] + 1
        part = painted[box[1] : box[3], box[0] : box[2]].float()
        smaller = [min(side, _MAX_MASK_SIDE) for side in part.shape]
        return cls((Rect.of(box, painted.shape),), F.adaptive_max_pool2d(part[None], smaller)[0])

    @property
    def is_given(self) -> bool:
        """Whether it is from the artist, a planner or a verdict, which have seen the photograph."""
        return self.origin in ("by you", "as planned", "for repair")

    @property
    def bounds(self) -> Rect:
        """The rectangle around the whole place."""
        return Rect.around(self.rects)

    @property
    def outline(self) -> Rect:
        """The rectangle around the factor itself, without its surroundings."""
        return Rect.around(self.rects[: len(self.rects) - self.surrounding])

    @cached_property
    def key(self) -> Hashable:
        """A cache key that is equal for equal places."""
        return self.rects, None if self.mask is None else hash(self.mask.numpy().tobytes())

    def seen_from(self, frame: Rect) -> "Place":
        """The same place in a crop of its picture."""
        return replace(self, rects=tuple(rect.seen_from(frame) for rect in self.rects))

    def coverage(self, size: Sequence[int]) -> Tensor:
        """A mask of the whole picture at this size: 1 wherever the place touches."""
        covered = torch.zeros(*size)
        for rect in (rect for rect in self.rects if rect.shared_with(WHOLE).area):
            left, top, right, bottom = rect.in_pixels(size)
            window = covered[top:bottom, left:right]
            if self.mask is None:
                window[:] = 1
            elif window.numel():
                x0, y0, x1, y1 = WHOLE.seen_from(rect).in_pixels(self.mask.shape)
                window[:] = F.adaptive_max_pool2d(self.mask[None, y0:y1, x0:x1], window.shape)[0]
        return covered
