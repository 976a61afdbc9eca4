"""Boxes as people type them: `x0,y0,x1,y1`, with whom each is around if there are several."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ..errors import CausalError
from .phrasing import excerpt, fold, visible

Box = tuple[int, int, int, int]
"""Left, top, right and bottom in pixels of the upright picture. The last two are just outside."""

_NUMBER = r"\s*(-?\d{1,9}(?:\.\d+)?)\s*"
_BOX = re.compile(r"\s*[(\[]?" + r"[,;\s]".join([_NUMBER] * 4) + r"[)\]]?\s*")
_MASK = re.compile(r"mask ?(\d{1,3})?", re.IGNORECASE)
_NEXT_PLACE = re.compile(r"[\r\n]|;(?!\s*-?[\d.]+\s*(?:[;)\]\r\n]|$))")
"""A semicolon may also stand between a box's numbers."""


def split_subject(text: str) -> tuple[str, str]:
    """`the dog = 0,0,9,9` gives both sides. With no `=`, the subject is empty."""
    subject, _, rest = visible(text).rpartition("=")
    return fold(subject.strip(' "“”')), rest.strip()


def read_box(text: str) -> Box | None:
    """None unless it is four numbers."""
    if not (found := _BOX.fullmatch(text[:200])):
        return None
    left, top, right, bottom = (round(float(number)) for number in found.groups())
    return left, top, right, bottom


def read_boxes(lines: Iterable[str]) -> dict[str, Box]:
    boxes = {}
    for subject, text in map(split_subject, filter(str.strip, lines)):
        if (box := read_box(text)) is None:
            raise CausalError(
                f'Box: "{excerpt(text)}" is not four numbers. Write x0,y0,x1,y1 in pixels, such as '
                "400,0,1600,2000, or name whom it is around: the dog = 400,0,1600,2000"
            )
        boxes[subject] = box
    return boxes


def read_places(text: str, masks: Sequence[Any] = ()) -> dict[str, Any]:
    """`dog = 0,0,9,9; cat = mask 2`, on one line or several. A lone mask needs no naming.

    A mask that is None has nothing painted on it.
    """
    places: dict[str, Any] = {}
    unused = {number for number, mask in enumerate(masks, 1) if mask is not None}
    for name, where in map(split_subject, filter(str.strip, _NEXT_PLACE.split(text))):
        if named := _MASK.fullmatch(where):
            number = int(named[1] or 1)
            if not 1 <= number <= len(masks) or masks[number - 1] is None:
                raise CausalError(
                    f"Place: nothing is painted on {where}. Paint it, and wire it in."
                )
            places[name] = masks[number - 1]
            unused.discard(number)
        elif (box := read_box(where)) is None:
            raise CausalError(
                f'Place: "{excerpt(where)}" is neither four numbers nor mask. Write a name and '
                "x0,y0,x1,y1 in pixels, as in: umbrella = 40,10,200,90"
            )
        else:
            places[name] = box
    if unused and len(masks) > 1:
        raise CausalError(
            f"Place: say whose mask {min(unused)} is, as in: dog = mask {min(unused)}"
        )
    return places | ({"": masks[0]} if unused else {})


def renamed_places(text: str, rename: Callable[[str], str | None]) -> str:
    """The same places under other names. One whose name becomes None is left out."""
    pairs = map(split_subject, filter(str.strip, _NEXT_PLACE.split(text)))
    named = ((name and rename(name), where) for name, where in pairs)
    return "; ".join(f"{name} = " * bool(name) + where for name, where in named if name is not None)


def box_text(box: Box) -> str:
    return ",".join(map(str, box))


def boxes_text(boxes: Mapping[str, Box]) -> str:
    return "\n".join(f"{whom} = " * bool(whom) + box_text(box) for whom, box in boxes.items())
